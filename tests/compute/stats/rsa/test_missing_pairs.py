"""Participants who lack different pairs, and sparse models, against SciPy and brute force."""

from itertools import permutations

import numpy as np
import pytest
import xarray as xr
from scipy.stats import rankdata

from alignbase.compute import stats
from alignbase.labelled.arrays import Embeddings, RDMMovies
from alignbase.labelled.crossnobis import Dissimilarity, response_rdms
from alignbase.labelled.grids import Grid
from tests.compute.stats.support import (
    World,
    ceiling_of,
    layer_scores,
    numbered,
    plain_score,
    rdms,
    reordered,
    scored,
    thinned,
)

DRAWS = stats.Resampling(199, 199, 0)


def uneven(world, share, n_people=5):
    """Each participant has a random share of the pairs, and an offset."""
    people = world.rdms(*[1] * n_people)
    is_known = world.rng.random(people.values.shape) < share
    return people.with_values(np.where(is_known, people.values + 5 * np.arange(n_people)[:, None], np.nan))


def least_squares_means(people):
    person, pair = np.nonzero(~np.isnan(people.values))
    n_people, n_pairs = people.values.shape
    columns = np.hstack([np.eye(n_pairs)[pair], np.eye(n_people)[person]])
    means = np.linalg.lstsq(columns, people.values[person, pair])[0][:n_pairs]
    return np.where(np.isin(np.arange(n_pairs), pair), means, np.nan)


def over_time(model, people, resampling, controls=()):
    movies = RDMMovies(people.items, people.names, np.array([0.0]), people.values[:, None])
    return stats.score_over_time([model], controls, movies, stats.Design.of(movies, resampling))[0]


def test_participants_who_share_few_pairs_are_scored_on_all_that_any_has():
    world = World(14)
    people = uneven(world, 0.4)
    model = world.rdms(0.2)
    means = least_squares_means(people)
    own = [plain_score("spearman", model.values[0], rdm) for rdm in people.values]
    tables = scored(model, people, resampling=DRAWS)
    for row in (
        tables["scores"].row(0, named=True),
        over_time(model, people, DRAWS)["time_scores"].row(0, named=True),
    ):
        assert row["score"] == pytest.approx(plain_score("spearman", model.values[0], means))
        assert row["participant_mean"] == pytest.approx(np.mean(own))
        assert row["ci_low"] < row["score"] < row["ci_high"] and row["p"] < 0.05
    assert tables["scores"]["n_pairs"][0] == np.count_nonzero(~np.isnan(means))
    assert tables["participant_scores"]["score"].to_list() == pytest.approx(own)


def test_participants_who_share_most_pairs_are_scored_on_those():
    world = World(14)
    people = uneven(world, 0.95)
    model = world.rdms(1)
    expected = plain_score("spearman", model.values[0], people.values.mean(axis=0))
    assert scored(model, people)["scores"]["score"][0] == pytest.approx(expected)


def test_offsets_of_people_with_items_of_their_own_make_no_categories():
    first, second = np.triu_indices(20, 1)
    noise = np.random.default_rng(0).normal(size=len(first))
    people = rdms(np.where(second < 10, noise, np.nan), np.where(first >= 10, noise + 100, np.nan))
    assert abs(scored(rdms(first >= 10), people, "pearson")["scores"]["score"][0]) < 1e-9
    assert ceiling_of(people, resampling=DRAWS).to_dicts() == [{"n_participants": 2}]


def test_the_ceiling_sets_each_participant_against_those_who_have_their_pairs():
    people = uneven(World(20), 0.5)
    z = np.ma.masked_invalid(people.values)
    z = (z - z.mean(axis=1, keepdims=True)) / z.std(axis=1, keepdims=True)
    others = [z[np.arange(5) != person].mean(axis=0).filled(np.nan) for person in range(5)]
    row = ceiling_of(people, "pearson", DRAWS).row(0, named=True)
    assert row["lower"] == pytest.approx(
        np.mean(list(map(plain_score, ["pearson"] * 5, people.values, others)))
    )
    pool = z.mean(axis=0).filled(np.nan)
    assert row["upper"] == pytest.approx(
        np.mean([plain_score("pearson", rdm, pool) for rdm in people.values])
    )
    assert row["reliable"]


def test_a_searchlight_scores_each_participant_on_the_pairs_that_their_runs_allow():
    world = World(12)
    method = Dissimilarity("crossnobis")
    arrays = []
    for _ in range(4):
        runs, items = np.nonzero(world.rng.random((5, 12)).argsort(axis=0) < 3)
        values = world.signal[items] + world.rng.normal(0, 0.5, (len(items), 6))
        labels = {"item": ("trial", items.astype(str)), "run": ("trial", runs.astype(str))}
        arrays.append(xr.DataArray(values, labels | {"channel": np.arange(6)}, ("trial", "channel")))
    target = Embeddings(numbered(12), numbered(4), arrays, "participant")
    model = world.rdms(0.5)
    whole_region = stats.Searchlight(Grid((3, 2, 1), np.eye(4), space=0), 10, method)
    (found,) = stats.searchlight_maps([model], [], target, whole_region, stats.Design.of(target, DRAWS))
    own = np.vstack([response_rdms(array, target.items, method) for array in arrays])
    assert np.isnan(own).any(axis=0).mean() > 0.5
    expected = np.mean([plain_score("spearman", model.values[0], rdm) for rdm in own])
    assert found["map"]["rho"].to_list() == pytest.approx([expected] * 6, abs=1e-6)
    assert found["map"]["p"].max() == 1 / 200


@pytest.mark.parametrize("kept", [[0, 3, 5, 8, 9, 13, 14], [0, 1, 2, 3, 5, 6, 8, 9, 11, 13, 14]])
def test_a_time_course_with_missing_pairs_counts_every_order_of_the_model(kept):
    world = World(6)
    model = world.rdms(1)
    target = thinned(world.rdms(1), kept)
    ranks = target.values[0].copy()
    ranks[kept] = rankdata(ranks[kept])
    orders = map(list, permutations(range(6)))
    null = np.array([plain_score("pearson", reordered(rankdata(model.values[0]), x), ranks) for x in orders])
    found = over_time(model, target, stats.Resampling(1000, 0, 0))["time_scores"]
    assert found["p"][0] == pytest.approx((null >= null[0] - 1e-9).mean())


@pytest.mark.parametrize("is_related", [True, False])
def test_a_time_course_on_two_sparse_rdms_finds_only_a_related_model(is_related):
    kept = np.arange(0, 1770, 7)
    model = thinned(World(60, seed=int(not is_related)).rdms(0.3), kept)
    found = over_time(model, thinned(World(60).rdms(1), kept), DRAWS)["time_scores"]
    assert (found["p"][0] < 0.05) == is_related


def test_it_does_not_matter_which_side_lacks_the_pairs():
    world = World(40)
    kept = np.arange(0, 780, 6)
    model, control, target = (world.rdms(1) for _ in range(3))

    def intervals(model, control, target):
        design = stats.Design.of(target, DRAWS)
        (controlled,) = stats.controlled_scores([model], [control], target, design)
        parts = stats.partition_variance([model, control], "ab", target, design)
        (partial,) = stats.partial_scores([(model, control)], target, design)
        return [*controlled["ci_low"], *parts["ci_low"], *partial["partial_scores"]["partial_ci_low"]]

    expected = intervals(model, control, thinned(target, kept))
    assert intervals(thinned(model, kept), control, target) == pytest.approx(expected)
    assert intervals(model, thinned(control, kept), target) == pytest.approx(expected)
    expected = scored(model, thinned(target, kept), resampling=DRAWS)["scores"]["ci_low"][0]
    assert scored(thinned(model, kept), target, resampling=DRAWS)["scores"]["ci_low"][0] == pytest.approx(
        expected
    )
    course = over_time(thinned(model, kept), target, DRAWS)
    assert course["time_scores"]["ci_low"][0] == pytest.approx(expected)


def test_a_sparse_model_changes_no_comparison_of_others_and_equals_its_contrast():
    world = World(30)
    target = world.rdms(1, 1, 1)
    models = [world.rdms(1), world.rdms(2), thinned(world.rdms(1), np.arange(0, 435, 4))]
    a, b, sparse = layer_scores(models, target, resampling=DRAWS)
    rows = stats.compare_all([[a], [b], [sparse]])
    assert rows["p"][0] == stats.compare_models([a], [b])["p"][0]
    assert rows["p"][1] == stats.contrast([stats.Member(a, [1])], [stats.Member(sparse, [1])])["p"][0]
    courses = [over_time(models[place], target, DRAWS)["best"] for place in (0, 2)]
    assert stats.compare_courses(*courses)["difference"][0] == pytest.approx(rows["difference"][1])
