"""The variance over raters against the jackknife, and that of both units against independent judgements."""

import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.spatial.distance import squareform

from alignbase.compute import stats
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.rater_sums import BUCKETS
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from alignbase.labelled.arrays import RDMs, pair_places
from alignbase.labelled.raters import Raters, Ratings
from alignbase.labelled.triplets import Triplets
from tests.compute.stats.support import (
    RDM_MEASURES,
    World,
    layer_scores,
    numbered,
    plain_score,
    random_triplets,
    rdms,
    thinned,
)

OVER_RATERS = stats.Resampling(0, 2000, 0, "participants")
OVER_BOTH = stats.Resampling(0, 2000, 0)


def with_raters(triplets, rater):
    return Triplets(triplets.items, triplets.members, triplets.task, Raters(numbered(rater.max() + 1), rater))


def error(scores, over):
    return scores.estimates(scores.scored).over(over).standard_error()[0]


def jackknife_error(without_each):
    return np.sqrt((len(without_each) - 1) * np.var(without_each))


def mean_of(n_items, rater, pair, values):
    ends = np.array(np.triu_indices(n_items, 1))
    counts = np.bincount(pair, minlength=ends.shape[1])
    means = np.bincount(pair, values, len(counts)) / np.where(counts, counts, np.nan)
    ratings = Ratings(Raters(numbered(rater.max() + 1), rater), ends[:, pair], values)
    return RDMs(numbered(n_items), ["mean"], means[None], "participant", ratings)


def leaning_raters(n_raters, share):
    """Two models, and raters who mix them in their own way and each rate this share of the pairs."""
    rng = np.random.default_rng(0)
    a, b = (World(30, seed).rdms(0) for seed in (1, 2))
    rater, pair = np.nonzero(rng.random((n_raters, a.values.size)) < share)
    leanings = rng.normal(0.5, 0.4, n_raters)[rater]
    values = leanings * a.values[0, pair] + (1 - leanings) * b.values[0, pair] + rng.normal(0, 0.5, len(pair))
    return a, b, (rater, pair, values)


def without_each(ratings):
    rater = ratings[0]
    return [mean_of(30, *(column[rater != out] for column in ratings)) for out in range(rater.max() + 1)]


def test_choices_keep_their_raters_when_items_are_selected():
    target = with_raters(random_triplets(8, 300, "reference"), np.arange(300) % 5)

    def rows(triplets):
        names = np.array(triplets.raters.names)[triplets.raters.positions]
        return sorted(zip(map(tuple, np.array(triplets.items)[triplets.members]), names, strict=True))

    some = target.keep(target.raters.positions != 2).select(["5", "1", "2", "7"])
    assert rows(some) == [row for row in rows(target) if {*row[0]} <= {*some.items} and row[1] != "2"]
    assert some.raters.names == ("0", "1", "3", "4")
    assert target.keep(target.raters.positions == 2).raters is None


def test_ratings_follow_their_items():
    _, _, ratings = leaning_raters(5, 0.3)
    some = mean_of(30, *ratings).select(numbered(30)[20:3:-1])
    pair = pair_places(*some.ratings.ends, len(some.items))
    again = mean_of(len(some.items), some.raters.positions, pair, some.ratings.values)
    np.testing.assert_allclose(again.values, some.values)


@pytest.mark.parametrize("n_raters", [3, 40, 2 * BUCKETS])
def test_the_error_of_an_accuracy_over_raters_is_the_jackknife_s(n_raters):
    rng = np.random.default_rng(0)
    rater = np.r_[:n_raters, rng.choice(n_raters, 9000, p=rng.dirichlet(np.full(n_raters, 3)))]
    target = with_raters(random_triplets(20, len(rater), "reference"), rater)
    model = World(20).rdms(1)
    reference, near, far = target.members.T
    square = squareform(model.values[0])
    is_hit = square[reference, near] < square[reference, far]
    accuracies = (is_hit.sum() - np.bincount(rater, is_hit)) / (len(rater) - np.bincount(rater))
    (scores,) = layer_scores([model], target, "triplets", OVER_RATERS)
    assert scores.values[0] == pytest.approx(is_hit.mean())
    assert error(scores, "participants") == pytest.approx(jackknife_error(accuracies), rel=0.06)


@pytest.mark.parametrize("choices_each", [1, 4, 100])
def test_a_crowd_s_guesses_are_not_counted_twice(choices_each):
    target = with_raters(random_triplets(400, 8000, "reference"), np.arange(8000) // choices_each)
    (scores,) = layer_scores([World(400).rdms(1)], target, "triplets", OVER_BOTH)
    assert error(scores, "both") == pytest.approx(np.sqrt(0.25 / 8000), rel=0.2)  # √2 without the cells


def test_the_noise_of_participants_on_one_list_is_not_counted_twice():
    rng = np.random.default_rng(0)
    kept = rng.choice(200 * 199 // 2, 600, replace=False)
    target = thinned(rdms(*rng.normal(size=(60, 200 * 199 // 2))), kept)
    (scores,) = layer_scores([World(200).rdms(1)], target, "pearson", stats.Resampling(0, 500, 0))
    assert error(scores, "participants") == pytest.approx(1 / np.sqrt(600), rel=0.1)
    assert error(scores, "both") == pytest.approx(error(scores, "items"), rel=0.1)


@pytest.mark.parametrize("measure", RDM_MEASURES)
@pytest.mark.parametrize("share", [0.02, 0.5])
def test_the_error_of_a_score_over_raters_is_near_the_jackknife_s(measure, share):
    model, _, ratings = leaning_raters(40, share)
    target = mean_of(30, *ratings)
    (scores,) = layer_scores([model], target, measure, OVER_RATERS)
    jackknife = [plain_score(measure, model.values[0], mean.values[0]) for mean in without_each(ratings)]
    assert scores.values[0] == pytest.approx(plain_score(measure, model.values[0], target.values[0]))
    assert error(scores, "participants") == pytest.approx(jackknife_error(jackknife), rel=0.25)


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_controls_and_partitions_draw_the_raters_too(share):
    a, b, ratings = leaning_raters(40, share)

    def rows(target, resampling):
        design = stats.Design.of(target, resampling)
        (controlled,) = stats.controlled_scores([a], [b], target, design)
        parts = stats.partition_variance([a, b], "ab", target, design).rename({"variance": "score"})
        return controlled.row(0, named=True), parts.row(0, named=True)

    jackknife = [
        [row["score"] for row in rows(mean, stats.Resampling(0, 0, 0))] for mean in without_each(ratings)
    ]
    target = mean_of(30, *ratings)
    critical = scipy_stats.t.ppf(0.975, stats.Design.of(target, OVER_RATERS).scheme.dof)
    for row, values in zip(rows(target, OVER_RATERS), np.transpose(jackknife), strict=True):
        assert (row["score"] - row["ci_low"]) / critical == pytest.approx(jackknife_error(values), rel=0.25)


def test_a_few_raters_who_did_most_of_the_work_count_as_few():
    rater = np.r_[np.arange(3000) % 3, 3:200]
    design = stats.Design.of(with_raters(random_triplets(50, len(rater), "reference"), rater), OVER_BOTH)
    assert (design.scheme.n_participants, design.scheme.dof) == (200, 2)


@pytest.mark.parametrize("of_raters", [0, 1, 100])
def test_the_critical_value_lies_between_those_of_items_and_of_raters(of_raters):
    scheme = BootstrapScheme("both", n_items=41, n_participants=3, n_draws=1000, sparse_dof=40)
    variances = {"items": 1, "participants": of_raters}
    signs = np.resize([1, -1], 1000) * np.sqrt(0.999)
    errors = np.array([[np.sqrt(variances.get(name, 0)) * signs] for name in scheme.drawn])
    squares = (
        (1 + 3 / 40) * scipy_stats.t.ppf(0.975, 40) ** 2,
        1.5 * of_raters * scipy_stats.t.ppf(0.975, 2) ** 2,
    )
    estimate = Estimates(np.sqrt([sum(squares)]), errors, scheme)
    assert estimate.interval()[0][0] == pytest.approx(0, abs=1e-6)
    assert estimate.p()[0] == pytest.approx(0.05)
