"""Contrasts of people's own scores, and trends, against SciPy."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats as scipy_stats

from alignbase.compute import stats
from alignbase.measures import declared_measures
from tests.compute.stats.inference.test_contrast_is_comparison import N_ITEMS, layouts, made_up
from tests.compute.stats.support import SCORES_ONLY, World, layer_scores, options_of, plain_score, rdms

RESAMPLING = stats.Resampling(0, 100, 0)
CASES = [
    (name, layout)
    for name, measure in declared_measures().items()
    if measure.target != "triplets"
    for layout in layouts(measure)[:3]
]


def own_scores(model, target, resampling=RESAMPLING):
    design = stats.Design.of(target, resampling)
    (people,) = stats.score_participants(declared_measures()["spearman"].score, [model], target, design)
    return people


def group(people, numbers, layers=(1,)):
    return stats.GroupMember.of({number: people[number] for number in numbers}, layers)


def row(a, b, statistic="score"):
    return stats.contrast([a], [b], statistic).row(0, named=True)


def trend(found):
    return found["trend"].row(0, named=True)


@pytest.fixture(scope="module")
def study():
    """16 people's scores with three layers, by the product and by SciPy."""
    world = World(20)
    model = world.rdms(1, 0.2, 2)
    target = world.rdms(*np.linspace(0.5, 2, 16))
    plain = [[plain_score("spearman", layer, person) for layer in model.values] for person in target.values]
    return own_scores(model, target), np.array(plain)


@pytest.mark.parametrize(("name", "layout"), CASES)
def test_under_every_measure_it_is_welchs_test_of_the_participants_scores(name, layout):
    measure = declared_measures()[name]
    models, target, folds = made_up(measure, layout, 11, seed=1)
    resampling = stats.Resampling(0, 12, 0, large_from=N_ITEMS if layout == "large" else 500)
    design = measure.design_for(stats.Design.of(target, resampling, folds))
    scorer = partial(measure.score, **options_of(measure))
    given = [] if measure.fitted_by else target
    (whole,) = scorer(models[:1], given, design)
    (people,) = stats.score_participants(scorer, models[:1], given, design)
    people = stats.read_own_scores(stats.own_scores_frame(people))

    if measure.is_held_out and not measure.fitted_by:  # each person gets weights of their own
        alone = (rdms(values) for values in target.values)
        scores = np.array(
            [scorer(models[:1], own, stats.Design.of(own, SCORES_ONLY))[0].values[0] for own in alone]
        )
    else:
        # The participants' mean, in the draws of items, is known to the measure too.
        drawn = (whole.participants.draws or whole.draws)["items"]
        np.testing.assert_allclose(
            np.mean([person.draws["items"] for person in people], axis=0), drawn, atol=1e-5
        )
        scores = whole.participants.scores[:, 0]
    expected = scipy_stats.ttest_ind(scores[:5], scores[5:], equal_var=False)
    found = row(group(people, range(5)), group(people, range(5, 11)))
    assert (found["value_a"], found["value_b"]) == pytest.approx((scores[:5].mean(), scores[5:].mean()))
    assert found["p_participants"] == pytest.approx(expected.pvalue, rel=1e-4)
    assert found["se"] >= found["se_participants"]


def test_over_participants_the_interval_is_welchs():
    world = World(20)
    people = own_scores(
        world.rdms(1), world.rdms(*[1] * 9, *[2] * 5), replace(RESAMPLING, over="participants")
    )
    scores = [person.values[0] for person in people]
    expected = scipy_stats.ttest_ind(scores[:9], scores[9:], equal_var=False).confidence_interval()
    found = row(group(people, range(9)), group(people, range(9, 14)))
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(expected, rel=1e-4)
    assert "p_items" not in found


def test_among_the_same_people_it_is_the_paired_test(study):
    people, plain = study
    found = row(group(people, range(16), [1]), group(people, range(16), [3]))
    assert found["p_participants"] == pytest.approx(scipy_stats.ttest_rel(*plain.T[::2]).pvalue, rel=1e-3)


def test_groups_that_overlap_have_the_covariance_of_those_in_both(study):
    people, plain = study
    a = plain[:12, 0] - plain[:12, 0].mean()
    b = plain[6:, 2] - plain[6:, 2].mean()
    variance = a.var(ddof=1) / 12 + b.var(ddof=1) / 10 - 2 * a[6:] @ b[:6] / np.sqrt(12 * 11 * 10 * 9)
    found = row(group(people, range(12), [1]), group(people, range(6, 16), [3]))
    assert found["se_participants"] == pytest.approx(np.sqrt(variance), rel=1e-4)


def test_a_group_of_four_has_three_degrees_of_freedom(study):
    people, plain = study
    t = scipy_stats.ttest_ind(plain[:12, 0], plain[12:, 0], equal_var=False).statistic
    found = row(group(people, range(12)), group(people, range(12, 16)))
    assert found["p_participants"] == pytest.approx(2 * scipy_stats.t.sf(abs(t), 3), rel=1e-4)


def test_each_group_has_its_best_layer_and_the_depth_of_its_mean_scores(study):
    people, plain = study
    sides = group(people, range(10), [1, 2, 3]), group(people, range(10, 16), [1, 2, 3])
    means = plain[:10].mean(axis=0), plain[10:].mean(axis=0)
    found = row(*sides)
    assert (found["value_a"], found["value_b"]) == pytest.approx([mean.max() for mean in means])
    depths = [np.average([0, 0.5, 1], weights=mean.clip(0)) for mean in means]
    assert row(*sides, "depth")["difference"] == pytest.approx(depths[0] - depths[1])


def test_a_person_without_a_score_is_left_out_and_a_lacking_pair_counts_for_nobody():
    world = World(20)
    model = world.rdms(1)
    distances = world.rdms(*[1] * 5).values.copy()
    distances[0] = 1
    distances[1, :20] = np.nan
    member = group(own_scores(model, rdms(distances)), range(5))
    expected = [plain_score("spearman", model.values[0, 20:], person[20:]) for person in distances[1:]]
    assert list(member.people) == [1, 2, 3, 4]
    assert member.own_values("score") == pytest.approx(expected)


def test_people_who_share_few_pairs_are_scored_on_their_own():
    world = World(20)
    model = world.rdms(1)
    distances = world.rdms(*[1] * 10).values.copy()
    is_rated = world.rng.random(distances.shape) < 0.4
    people = own_scores(model, rdms(np.where(is_rated, distances, np.nan)))
    scores = [
        plain_score("spearman", model.values[0, own], x[own])
        for x, own in zip(distances, is_rated, strict=True)
    ]
    expected = scipy_stats.ttest_ind(scores[:5], scores[5:], equal_var=False)
    found = row(group(people, range(5)), group(people, range(5, 10)))
    assert found["p_participants"] == pytest.approx(expected.pvalue, rel=1e-4)


def test_a_trend_over_people_is_spearmans_at_the_layer_that_is_best_for_all(study):
    people, plain = study
    ages = np.random.default_rng(0).integers(20, 28, 16).astype(float) + np.arange(16) // 4
    ages[3] = np.nan
    known = ~np.isnan(ages)
    expected = scipy_stats.spearmanr(ages[known], plain[known, plain[known].mean(axis=0).argmax()])
    found = trend(stats.trend_over_participants([group(people, range(16), [1, 2, 3])], ages))
    assert (found["n"], found["rho"]) == (15, pytest.approx(expected.statistic))
    assert found["p_participants"] == pytest.approx(expected.pvalue)
    assert found["p"] >= found["p_participants"]
    assert found["ci_low"] < found["rho"] < found["ci_high"]


def test_a_trend_over_few_people_counts_their_orders(study):
    people, plain = study
    ages = np.array([1.0, 3, 2, 4, 4, 6])
    expected = scipy_stats.permutation_test(
        (plain[:6, 0],),
        lambda scores: abs(scipy_stats.spearmanr(ages, scores).statistic),
        permutation_type="pairings",
        alternative="greater",
    )
    found = trend(stats.trend_over_participants([group(people, range(6))], ages))
    assert found["p_participants"] == pytest.approx(expected.pvalue)
    assert "only 3" in trend(stats.trend_over_participants([group(people, range(3))], ages))["reason"]


def test_models_in_perfect_order_are_a_trend_only_if_the_items_can_tell_the_ends_apart():
    world = World(40)
    target = world.rdms(*[1] * 12)
    first, equal, poor = world.rdms(1, 1, 6).values

    def along(last, start, stop):
        models = [rdms(((1 - share) * first + share * last)[None]) for share in np.linspace(start, stop, 10)]
        scored = layer_scores(models, target, resampling=RESAMPLING)
        return trend(
            stats.trend_over_models([[stats.Member(scores, [1])] for scores in scored], np.arange(10.0))
        )

    # Halfway between two equally good models, the true score is level.
    drifting = along(equal, 0.495, 0.505)
    assert abs(drifting["rho"]) > 0.8 and drifting["p"] > 0.05
    assert drifting["ci_low"] < 0 < drifting["ci_high"]
    worsening = along(poor, 0, 0.5)
    assert worsening["rho"] < -0.9 and worsening["p"] < 0.05 and worsening["ci_high"] < 0
