from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from rsatoolbox.rdm import compare
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import alignbase
from alignbase.compute.stats import Design, Resampling
from alignbase.errors import InputError
from alignbase.labelled.arrays import RDMs
from alignbase.measures import declared_measures, optional_measure
from tests.compute.stats.support import (
    PEER_NAMES,
    RDM_MEASURES,
    SCORES_ONLY,
    World,
    layer_pairs,
    plain_score,
    rdms,
    reordered,
    scored,
)

FULL = Resampling(permutations=99, bootstrap=50, seed=0)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_real_scores_equal_rsatoolbox(real, measure):
    model, target = real
    tables = scored(model, target, measure)
    group = compare(model.values, target.values.mean(axis=0), PEER_NAMES[measure])[:, 0]
    each = compare(model.values, target.values, PEER_NAMES[measure])
    np.testing.assert_allclose(tables["scores"]["score"], group, atol=1e-9)
    np.testing.assert_allclose(tables["participant_scores"]["score"], each.ravel(), atol=1e-9)
    np.testing.assert_allclose(tables["scores"]["participant_mean"], each.mean(axis=1), atol=1e-9)
    assert tables["best_layers"]["layer"][0] == group.argmax() + 1


def test_the_papers_p_is_scipys(real):
    model, target = real
    expected = [spearmanr(layer, target.values.mean(axis=0)).pvalue for layer in model.values]
    np.testing.assert_allclose(scored(model, target)["scores"]["p_paper"], expected, rtol=1e-6)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_category_rdms_equal_brute_force(measure):
    labels = np.random.default_rng(0).integers(3, size=(2, 14, 1))
    first, second = (pdist(each, "hamming") for each in labels)
    smooth = World(14).rdms(1).values[0]
    for target in (second, smooth):
        expected = [plain_score(measure, layer, target) for layer in (first, smooth)]
        scores = scored(rdms(first, smooth), rdms(target), measure)["scores"]
        np.testing.assert_allclose(scores["score"], expected, atol=1e-12)


_TIED_WITH_HOLES = st.lists(
    st.sampled_from([0.0, 1.0, 1.0, 2.0, 2.5, -1.0, np.nan]), min_size=15, max_size=15
)


@given(_TIED_WITH_HOLES, _TIED_WITH_HOLES, st.sampled_from(RDM_MEASURES))
def test_any_ties_and_holes_give_the_plain_score_or_a_reason(x, y, measure):
    x, y = np.array(x), np.array(y)
    assume(not np.isnan(y).all())
    tables = scored(rdms(x), rdms(y), measure, FULL)
    row = tables["scores"].row(0, named=True)
    if row["reason"]:
        assert row["score"] is None
        assert np.isnan(plain_score("spearman", x, y)) or row["n_pairs"] < 3
    else:
        assert row["score"] == pytest.approx(plain_score(measure, x, y), abs=1e-12)
        assert -1 <= row["ci_low"] <= row["score"] <= row["ci_high"] <= 1
        assert 0 < row["p"] <= 1
        assert None not in tables["best_layers"].select("p", "ci_low", "ci_high").row(0)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_only_pairs_that_all_have_are_scored_and_counted(measure):
    world = World(10)
    model, target = world.rdms(1, 1), world.rdms(1, 1, 1)
    model.values[0, :4] = target.values[0, 3:6] = target.values[2, 20] = np.nan
    scores = scored(model, target, measure, FULL)["scores"]
    expected = [plain_score(measure, layer, target.values.mean(axis=0)) for layer in model.values]
    np.testing.assert_allclose(scores["score"], expected, atol=1e-12)
    assert scores["n_pairs"].to_list() == [45 - 7, 45 - 4]


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_a_constant_layer_has_a_reason_and_is_never_best(measure):
    target = World(10).rdms(1)
    # Both other layers score below 0, the score that a constant layer would most likely be given.
    opposed = [-target.values[0] + np.random.default_rng(seed).random(45) for seed in (1, 2)]
    tables = scored(rdms(np.ones(45), *opposed), target, measure, FULL)
    without = scored(rdms(*opposed), target, measure, FULL)
    first = tables["scores"].row(0, named=True)
    assert "constant" in first["reason"]
    assert (first["score"], first["p"], first["ci_low"], first["p_gap"]) == (None,) * 4
    assert tables["scores"]["score"].max() < 0
    assert tables["best_layers"]["layer"][0] == without["best_layers"]["layer"][0] + 1
    assert tables["best_layers"].drop("layer").equals(without["best_layers"].drop("layer"))


def test_a_constant_participant_is_left_out_of_the_mean_of_scores():
    world = World(10)
    model, people = world.rdms(1), world.rdms(1, 1)
    tables = scored(model, rdms(np.ones(45), *people.values), resampling=FULL)
    each = [plain_score("spearman", model.values[0], person) for person in people.values]
    assert tables["participant_scores"]["score"].to_list() == [None, *map(pytest.approx, each)]
    assert tables["scores"]["participant_mean"][0] == pytest.approx(np.mean(each))


@pytest.mark.parametrize(
    ("value", "reason"), [(1.0, "constant"), (np.nan, "no distance"), (np.inf, "infinite")]
)
def test_an_unusable_target_gives_every_layer_its_reason(value, reason):
    tables = scored(World(10).rdms(1, 1), rdms(np.full(45, value)), resampling=FULL)
    assert all("target" in text and reason in text for text in tables["scores"]["reason"])
    assert tables["scores"]["score"].null_count() == 2
    assert tables["best_layers"].is_empty()


def test_the_baseline_is_the_score_with_every_item_out_of_place():
    world = World(12)
    model, target = world.rdms(0.5), world.rdms(0.5, 0.5)
    order = Design.of(target, FULL).derangement()
    assert sorted(order) == list(range(12))
    assert (order != np.arange(12)).all()
    expected = plain_score("spearman", model.values[0], reordered(target.values.mean(axis=0), order))
    assert scored(model, target, resampling=FULL)["scores"]["baseline"][0] == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_layer_by_layer_scores_equal_brute_force(measure):
    world = World(9)
    first, second = world.rdms(1, 1, 1), world.rdms(1, 2)
    first.values[0], first.values[1, :3], second.values[1, 2:7] = 1, np.nan, np.nan
    scores = layer_pairs(first, second, measure)
    assert scores.shape == (3, 2)
    assert np.isnan(scores[0]).all()
    expected = [[plain_score(measure, a, b) for b in second.values] for a in first.values[1:]]
    assert scores[1:] == pytest.approx(np.array(expected))


def test_items_in_another_order_are_refused():
    model = World(6).rdms(1)
    with pytest.raises(InputError, match="same items in the same order"):
        scored(model, RDMs(model.items[::-1], model.names, model.values))


def test_an_unknown_measure_lists_the_known_ones():
    with pytest.raises(InputError, match=r"'tau-a'.*not 'kendall'"):
        optional_measure("kendall")


@pytest.mark.parametrize("setting", [{"permutations": -1}, {"bootstrap": 1}, {"over": "voxels"}])
def test_impossible_settings_are_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        replace(FULL, **setting)


def test_fewer_than_one_neighbour_is_refused_by_name():
    vectors = World(6).embeddings(1)
    with pytest.raises(InputError, match="neighbours"):
        alignbase.score(vectors, vectors, measure="mutual-knn", neighbours=0)


@pytest.mark.parametrize("resampling", [FULL, SCORES_ONLY, replace(FULL, over="participants")])
def test_progress_adds_up_to_one(resampling):
    world, steps = World(10), []
    holed = world.rdms(1, 1)
    holed.values[0, 0] = np.nan
    target = world.rdms(1, 1)
    design = Design.of(target, resampling)
    declared_measures()["spearman"].score([holed, rdms(np.ones(45))], target, design, steps.append)
    assert sum(steps) == pytest.approx(1)
