from itertools import combinations

import numpy as np
import pytest
from rsatoolbox.util.inference_util import extract_variances, t_tests
from scipy import stats as scipy_stats

from alignbase.compute.stats import Resampling, compare_models, score_tables
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.max_statistic import ErrorDistribution, gaps_to_best
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from alignbase.compute.stats.inference.selection_bias import Debiased
from alignbase.compute.stats.rsa.paper import paper_difference_p
from alignbase.errors import InputError
from tests.compute.stats.support import World, layer_scores, rdms, scored

BOOTSTRAP = Resampling(permutations=0, bootstrap=1000, seed=0)


def compared(a, b):
    return compare_models(a, b).row(0, named=True)


def test_single_layers_get_the_t_test_of_rsatoolbox(real):
    model, target = real
    layers = layer_scores([rdms(layer) for layer in model.values], target, "spearman", BOOTSTRAP)
    covariances = [
        np.cov([layer.draws[kind][:, 0] for layer in layers]) for kind in ("both", "participants", "items")
    ]
    variances = extract_variances(np.array(covariances), False, len(target.names), len(target.items))[1]
    scores, dof = np.array([layer.values[0] for layer in layers]), len(target.names) - 1
    expected = t_tests(scores[None], variances, dof)
    for (a, b), variance in zip(combinations(range(3), 2), variances, strict=True):
        row = compared([layers[a]], [layers[b]])
        difference, margin = scores[a] - scores[b], scipy_stats.t.ppf(0.975, dof) * np.sqrt(variance)
        assert row["p"] == pytest.approx(expected[a, b], rel=1e-4)
        assert (row["ci_low"], row["ci_high"]) == pytest.approx(
            (difference - margin, difference + margin), abs=1e-5
        )
        assert row["p_paper"] == paper_difference_p(scores[a], scores[b], model.values.shape[1])


@pytest.mark.parametrize("dof", [1, 2, 5, 15, 179, 999])
def test_an_error_without_bias_or_skew_is_students_t(dof):
    tail = ErrorDistribution(np.zeros(1), np.ones(1), np.full(1, 1e-6), dof)
    for chance in (0.4, 0.025, 1e-4, 1e-7):
        value = scipy_stats.t.isf(chance, dof)
        assert tail.sf(np.array([value])) == pytest.approx(chance, rel=1e-3)
    assert tail.isf(0.025) == pytest.approx(scipy_stats.t.isf(0.025, dof), rel=1e-4)


@pytest.mark.parametrize("dof", [1, 2, 15, 999])
@pytest.mark.parametrize(("bias", "skew"), [(0.5, 0.1), (3, 0.5), (8, 1), (20, 0.3)])
def test_the_critical_value_inverts_the_tail(dof, bias, skew):
    tail = ErrorDistribution(np.array([bias], dtype=float), np.ones(1), np.array([skew], dtype=float), dof)
    assert tail.sf(tail.isf(0.025)) == pytest.approx(0.025, rel=1e-3)


@pytest.mark.parametrize("layers", [3, 12, 33])
@pytest.mark.parametrize("n_items", [16, 180])
def test_gaps_between_independent_layers_follow_tukeys_distribution(layers, n_items):
    scheme = BootstrapScheme("items", n_items, 1, 10_000)
    draws = np.random.default_rng(0).normal(size=(scheme.n_draws, layers)) * np.sqrt(1 - 1 / n_items)
    tukey = scipy_stats.studentized_range(layers, n_items - 1)
    values = np.zeros(layers)
    values[1:3] = -tukey.isf(0.05), -tukey.isf(0.005)
    p = gaps_to_best(Estimates.of(values, {"items": draws}, scheme)).p
    # Doubling a one-sided tail errs on the safe side, most with few degrees of freedom.
    assert 0.05 <= p[1] < 0.075
    assert 0.005 <= p[2] < 0.01


def test_holm_over_200_pairs_is_within_reach_of_1000_draws():
    """A count of draws could give no p under 2 / 1,001, and Holm's first step needs 0.05 / 200."""
    world = World(60)
    good, poor = layer_scores(
        [world.rdms(*[0.3] * 12), world.rdms(*[4] * 12)], world.rdms(*[1] * 16), "spearman", BOOTSTRAP
    )
    assert 0 < compared([good], [poor])["p"] < 0.05 / 200


def test_the_p_of_an_overwhelming_difference_is_not_zero():
    world = World(150)
    target, resampling = world.rdms(0), Resampling(0, 400, 0)
    same, opposite = layer_scores([target, rdms(-target.values)], target, "spearman", resampling)
    row = compared([same], [opposite])
    assert 0 < row["p"] < 1e-12
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((2, 2), abs=1e-5)


@pytest.fixture(scope="module")
def models():
    world = World(30)
    layers = [(0.5, 0.6, 2), (0.8, 0.9, 1, 3), (1.5,), (2, 2), (0.7,), (4, 5)]
    return layer_scores(
        [world.rdms(*noises) for noises in layers], world.rdms(*[1] * 8), "spearman", BOOTSTRAP
    )


def test_swapping_sides_mirrors_the_result_and_intervals_agree_with_p(models):
    verdicts = set()
    for a, b in combinations(models, 2):
        forward, backward = compared([a], [b]), compared([b], [a])
        assert forward["difference"] == a.values.max() - b.values.max()
        assert (backward["p"], -backward["ci_high"]) == pytest.approx((forward["p"], forward["ci_low"]))
        assert forward["ci_low"] < forward["difference"] < forward["ci_high"]
        assert (forward["p"] < 0.05) == (forward["ci_low"] * forward["ci_high"] > 0)
        verdicts.add(forward["p"] < 0.05)
    assert verdicts == {True, False}


def test_a_model_does_not_differ_from_itself(models):
    for model in models:
        row = compared([model], [model])
        assert (row["difference"], row["p_paper"]) == (0, 1)
        assert row["p"] > 0.99


def test_a_family_is_the_mean_of_its_members_best_scores(models):
    tops = np.array([model.values.max() for model in models])
    row = compared(models[:2], [models[3], models[5]])
    assert row["difference"] == pytest.approx(tops[:2].mean() - tops[[3, 5]].mean())
    assert row["p"] < 0.05
    assert "p_paper" not in row


def test_gaps_are_from_the_best_layer_and_agree_with_their_intervals(models):
    tables = score_tables(models[1])
    scores = tables["scores"]
    np.testing.assert_allclose(scores["gap"], scores["score"].max() - scores["score"])
    others = scores.drop_nulls("p_gap")
    assert others["layer"].to_list() == [n for n in (1, 2, 3, 4) if n != tables["best_layers"]["layer"][0]]
    assert (others["p_gap"] < 0.05).to_list() == (others["gap_ci_low"] > 0).to_list() == [False, False, True]


def test_more_layers_to_pick_from_lower_the_interval_of_the_best_score():
    world = World(30)
    tables = scored(world.rdms(*[1] * 12), world.rdms(1), resampling=BOOTSTRAP)
    best = tables["best_layers"].row(0, named=True)
    assert best["ci_low"] < tables["scores"]["ci_low"][best["layer"] - 1] - 0.02


@pytest.mark.parametrize(("draws", "people"), [(2, 1), (2, 2), (3, 3), (100, 2)])
def test_the_fewest_draws_and_participants_still_give_intervals(draws, people):
    world, resampling = World(10), Resampling(0, draws, 0)
    a, b = layer_scores(
        [world.rdms(*[1] * 8), world.rdms(1, 1)], world.rdms(*[1] * people), "spearman", resampling
    )
    row = compared([a], [b])
    assert row["ci_low"] < row["difference"] < row["ci_high"]
    tables = score_tables(a)
    assert tables["best_layers"]["ci_low"][0] < a.values.max() < tables["best_layers"]["ci_high"][0]
    assert tables["scores"]["gap_ci_low"].null_count() == 1


def test_a_model_without_a_score_gives_an_empty_comparison(models):
    (constant,) = layer_scores([rdms(np.ones(435))], World(30).rdms(1, 1), resampling=BOOTSTRAP)
    assert set(compared([models[0]], [constant]).values()) == {None}


def test_models_scored_on_other_items_are_refused():
    a, b = (layer_scores([World(size).rdms(1)], World(size).rdms(2))[0] for size in (8, 9))
    with pytest.raises(InputError, match="same items"):
        compared([a], [b])


def test_the_adjusted_score_is_data_fission_and_unbiased_among_equal_layers():
    rng, scheme = np.random.default_rng(0), BootstrapScheme("items", 10**6, 1, 500)
    draws, found = rng.normal(size=(500, 12)), []
    errors = (draws - draws.mean(axis=0)) / draws.std(axis=0) * draws.std(axis=0, ddof=1)
    for scores in rng.normal(size=(300, 12)):
        debiased = Debiased.of(Estimates.of(scores, {"items": draws}, scheme))
        found.append([debiased.cautious().values[0], scores.max()])
    picked = [(scores - error)[(scores + error).argmax()] for error in (*errors, *-errors)]
    assert found[-1][0] == pytest.approx(np.mean(picked), abs=1e-4)
    adjusted, plain = np.mean(found, axis=0)
    assert abs(adjusted) < 0.15 and plain > 1.5


def test_further_layers_do_not_make_a_model_differ_from_its_own_best_one():
    """Their best layers are the same, so the paired error between those two is 0."""
    for seed in range(5):
        world = World(30, seed)
        deep, target = world.rdms(*[1] * 6), world.rdms(*[1] * 8)
        (whole,) = layer_scores([deep], target, resampling=BOOTSTRAP)
        (best,) = layer_scores([rdms(deep.values[whole.best])], target, resampling=BOOTSTRAP)
        row = compared([whole], [best])
        assert row["difference"] == 0 > row["adjusted_difference"]
        assert min(row["p"], row["p_items"]) > 0.05
