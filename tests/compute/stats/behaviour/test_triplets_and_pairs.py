"""Sparse RDMs, triplets and ratings against SciPy and brute force."""

from collections import Counter, defaultdict
from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.distance import squareform
from scipy.stats import permutation_test, spearmanr
from sklearn.linear_model import LogisticRegression

from alignbase.compute import stats
from alignbase.compute.stats.behaviour.ratings import bradley_terry
from alignbase.compute.stats.shapes.validity import rank_tests
from alignbase.labelled.triplets import Triplets
from tests.compute.stats.support import (
    RDM_MEASURES,
    World,
    numbered,
    plain_score,
    random_triplets,
    rdms,
    reordered,
    scored,
    thinned,
)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_sparse_p_counts_every_order_of_the_complete_side(measure):
    world, exact = World(6), stats.Resampling(1000, 0, 0)
    whole, sparse = world.rdms(1), thinned(world.rdms(1), [0, 3, 5, 8, 9, 13, 14])
    orders = map(list, permutations(range(6)))
    null = np.array([plain_score(measure, reordered(whole.values[0], x), sparse.values[0]) for x in orders])
    for model, target in ((whole, sparse), (sparse, whole)):
        row = scored(model, target, measure, exact)["scores"].row(0, named=True)
        assert (row["score"], row["p"]) == pytest.approx((null[0], (null >= null[0] - 1e-12).mean()))


def test_pairs_that_share_no_item_have_the_errors_of_independent_ones():
    first, second = np.triu_indices(600, 1)
    kept = (first % 2 == 0) & (second == first + 1)
    target, model = thinned(World(600).rdms(1), kept), World(600, seed=1).rdms(1)
    row = scored(model, target, resampling=stats.Resampling(0, 2000, 0))["scores"].row(0, named=True)
    assert row["ci_high"] - row["ci_low"] == pytest.approx(
        2 * 1.96 / np.sqrt(300), rel=0.2
    )  # √3 without the correction


def test_two_sparse_rdms_are_tested_by_the_bootstrap():
    world, kept = World(60), np.arange(0, 1770, 15)
    tables = scored(
        *(thinned(world.rdms(0.5), kept) for _ in range(2)), resampling=stats.Resampling(99, 99, 0)
    )
    assert max(tables["scores"]["p"][0], tables["best_layers"]["p"][0]) < 0.001


@pytest.mark.parametrize("task", ["reference", "odd-one-out"])
def test_accuracy_equals_a_loop_with_ties_shared(task):
    target, model = random_triplets(9, 200, task), rdms(World(9).rdms(1, 2).values.round(), np.ones(36))

    def credit(square, a, b, c):
        options = [square[a, b], square[a, c], square[b, c]][: target.n_options]
        return (options[0] == min(options)) / options.count(min(options))

    tables = scored(model, target, "triplets", stats.Resampling(0, 50, 0))
    expected = [np.mean([credit(squareform(x), *row) for row in target.members]) for x in model.values[:2]]
    assert tables["scores"]["score"].to_list() == [*map(pytest.approx, expected), None]
    assert "constant" in tables["scores"]["reason"][2]
    assert tables["best_layers"]["layer"][0] == np.argmax(expected) + 1


def test_a_layer_that_lacks_a_pair_has_no_accuracy():
    model = World(6).rdms(1)
    model.values[0, 2] = np.nan
    tables = scored(model, random_triplets(6, 50, "reference"), "triplets", stats.Resampling(0, 50, 0))
    assert "no distance" in tables["scores"]["reason"][0] and tables["best_layers"].is_empty()


def test_a_few_choices_that_are_all_predicted_prove_little():
    target = Triplets(numbered(4), np.array([[0, 1, 2], [0, 1, 3], [1, 2, 3]]), "reference")
    tables = scored(rdms(np.arange(6)), target, "triplets", stats.Resampling(0, 50, 0))
    for name in ("scores", "best_layers"):
        assert tables[name]["p"][0] == pytest.approx(1 / 8) and tables[name]["ci_low"][0] < 0.5


def test_guesses_on_few_triplets_have_the_binomial_error():
    target = random_triplets(500, 2000, "reference")
    tables = scored(World(500).rdms(1), target, "triplets", stats.Resampling(0, 2000, 0))
    low, high = tables["scores"]["ci_low", "ci_high"].row(0)
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 2000), rel=0.2)


@pytest.mark.parametrize("task", ["reference", "odd-one-out"])
def test_ceilings_equal_a_loop(task):
    target, answers = random_triplets(7, 120, task), defaultdict(list)
    for a, b, c in target.members:
        answers[frozenset((a, b, c)), a if task == "reference" else None].append(c)
    repeated, lower = [each for each in answers.values() if len(each) > 1], []
    for each in repeated:
        for answer in each:
            votes = Counter(each) - Counter([answer])
            top = [option for option, n in votes.items() if n == max(votes.values())]
            lower.append((answer in top) / len(top))
    row = stats.triplet_ceiling(target).row(0, named=True)
    assert (row["n_distinct"], row["n_repeated"]) == (len(answers), len(repeated))
    assert row["ceiling_lower"] == pytest.approx(np.mean(lower))
    assert row["ceiling_upper"] == pytest.approx(sum(max(Counter(x).values()) for x in repeated) / len(lower))


def test_reliability_predicts_how_well_mean_ratings_match_the_truth():
    rng = np.random.default_rng(0)
    truth, (unit, rater) = rng.normal(size=2000), np.nonzero(rng.random((2000, 40)) < 0.4)
    value = truth[unit] + 3 * rng.normal(size=len(unit))
    reached = spearmanr(truth, np.bincount(unit, value) / np.bincount(unit)).statistic
    assert np.sqrt(stats.split_half_reliability(unit, rater, value, rng)) == pytest.approx(reached, abs=0.04)
    assert np.isnan(stats.split_half_reliability(unit, 0 * rater, value, rng))


def test_bradley_terry_equals_logistic_regression():
    chosen, other, _ = random_triplets(6, 40, "reference").members.T
    rows = np.vstack([np.eye(6)[chosen] - np.eye(6)[other], np.eye(6), np.eye(6)])
    fit = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10)
    fit.fit(rows, [1] * 46 + [0] * 6, sample_weight=[1] * 40 + [0.5] * 12)
    np.testing.assert_allclose(bradley_terry(chosen, other, 6), fit.coef_[0], atol=1e-4)


def test_the_match_with_people_equals_scipy():
    scores, people = np.random.default_rng(0).normal(size=(2, 6)).round(1)
    found = rank_tests(scores[None], people, stats.Resampling(1000, 0, 0))
    test = permutation_test(
        [scores], lambda x: spearmanr(x, people).statistic, permutation_type="pairings", alternative="greater"
    )
    assert (found["rho"][0], found["p"][0]) == pytest.approx((test.statistic, test.pvalue))
