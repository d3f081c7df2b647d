import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.spatial.distance import squareform

from alignbase.compute.stats import Member, Resampling, compare_models, contrast, score_models
from alignbase.compute.stats.inference.contrasts import paired_counts
from alignbase.compute.stats.inference.differences import pair_share
from alignbase.power import Pilot
from tests.stats.support import World, plain_attenuation, plain_score, rdms

BOOTSTRAP = Resampling(0, 200, 0)


def row(a, b, targets, people, statistic="score", resampling=BOOTSTRAP):
    return contrast(a, b, targets, people, statistic, "spearman", resampling).row(0, named=True)


@pytest.mark.parametrize("over", ["both", "items", "participants"])
def test_on_one_target_it_is_the_comparison_of_models(over):
    world, resampling = World(20), Resampling(0, 100, 0, over)
    a, b, target = world.rdms(0.5, 1, 0.6), world.rdms(2, 2), world.rdms(*[1] * 6)
    expected = compare_models(
        *([each] for each in score_models([a, b], target, "spearman", resampling)), resampling
    )
    found = row(
        [Member(a, 0, [1, 2, 3])], [Member(b, 0, [1, 2])], [target], [range(6)], resampling=resampling
    )
    columns = expected.drop("p_paper").row(0, named=True)
    assert {name: found[name] for name in columns} == pytest.approx(columns, rel=1e-4)


def test_participants_are_paired_by_label_whatever_their_order():
    world = World(20)
    model, first, second = world.rdms(1), world.rdms(0.3, 3, 1, 2, 0.5), world.rdms(0.4, 3, 1, 2, 0.7)
    sides, resampling = (
        ([Member(model, 0, [1])], [Member(model, 1, [1])]),
        Resampling(0, 100, 0, "participants"),
    )
    found = row(*sides, [first, rdms(second.values[::-1])], ["abcde", "edcba"], resampling=resampling)
    draws = [
        np.array(
            [
                plain_score("spearman", model.values[0], counts @ people)
                for counts in resampling.bootstrap_counts("participants", 5)
            ]
        )
        / plain_attenuation("spearman", people, resampling)
        for people in (first.values, second.values)
    ]
    differences = draws[0] - draws[1]
    error = np.std(differences, ddof=1) * np.sqrt(5 / 4)
    assert (found["se"], found["paired_participants"]) == (pytest.approx(error, rel=1e-3), 5)
    assert found["p"] == pytest.approx(2 * scipy_stats.t.sf(abs(found["difference"]) / error, 4), rel=1e-3)


def test_groups_share_the_draws_of_their_common_members_and_are_never_empty():
    first, second, alone = paired_counts(Resampling(0, 500, 0), "participants", ["abcdefgh", "hz", "m"])
    np.testing.assert_array_equal(first[:, 7], second[:, 0])
    assert set(first.sum(axis=1) + second[:, 1]) == {9}
    assert second.sum(axis=1).min() == alone.min() == alone.max() == 1


def test_sides_average_their_members_best_among_the_chosen_layers_and_depth_weighs_them():
    world = World(20)
    model, target = world.rdms(0.2, 1, 3, 2, 9), world.rdms(1)
    scores = np.array([plain_score("spearman", layer, target.values[0]) for layer in model.values])
    found = row(
        [Member(model, 0, [1]), Member(model, 0, [2, 3])], [Member(model, 0, [4, 5])], [target], [[0]]
    )
    assert (found["value_a"], found["value_b"]) == pytest.approx(
        ((scores[0] + scores[1:3].max()) / 2, scores[3:].max())
    )
    assert "p_participants" not in found
    forward, backward = Member(model, 0, range(1, 6)), Member(rdms(model.values[::-1]), 0, range(1, 6))
    found = row([forward], [backward], [target], [[0]], "depth")
    depth = np.average(np.linspace(0, 1, 5), weights=scores.clip(0))
    assert (found["value_a"], found["value_b"], found["adjusted_difference"]) == pytest.approx(
        (depth, 1 - depth, 2 * depth - 1)
    )
    assert (
        "fewer than two layers" in row([forward], [Member(model, 0, [1])], [target], [[0]], "depth")["reason"]
    )


def test_a_group_against_one_rdm_is_resampled_on_the_groups_side():
    world = World(20)
    model, targets = world.rdms(1), [world.rdms(*[1] * 5), world.rdms(1)]
    found = row([Member(model, 0, [1])], [Member(model, 1, [1])], targets, [range(5), [9]])
    (tables,) = score_models([model], targets[0], "spearman", BOOTSTRAP)
    assert found["se_participants"] == pytest.approx(
        tables["draws"]["participants"].std() * np.sqrt(5 / 4), rel=1e-4
    )


def test_a_plan_is_the_smallest_study_with_that_power():
    # The parts are 9 for items, 4 for participants and 3 for both, in ten-thousandths.
    pilot = Pilot(50, 10, 0.04, np.sqrt(12e-4), np.sqrt(7e-4))
    assert pilot.error(100, 40) ** 2 == pytest.approx(9e-4 / 2 + 4e-4 / 4 + 3e-4 / 8)

    def power(items, people):
        dof = min(items, people) - 1
        return scipy_stats.nct.sf(scipy_stats.t.ppf(0.975, dof), dof, 0.08 / pilot.error(items, people))

    plan = pilot.plan(0.08)
    assert plan["items"] == 5 * plan["participants"]
    assert (
        power(plan["items"] - 5, plan["participants"] - 1) < 0.8 < power(plan["items"], plan["participants"])
    )
    assert power(plan["items_alone"], 10) == pytest.approx(0.8, abs=0.005)
    assert plan["participants_alone"] is None  # the items' part alone is too large
    assert plan["power_now"] == pytest.approx(power(50, 10))
    alone = Pilot(50, 1, 0.04, 0.04, None).plan(0.08)
    assert (alone["items"], alone["participants"]) == (alone["items_alone"], None)
    sizes = np.array([-1, 0]) + alone["items"]
    powers = scipy_stats.nct.sf(scipy_stats.t.ppf(0.975, sizes - 1), sizes - 1, 2 * np.sqrt(sizes / 50))
    assert powers[0] < 0.8 < powers[1]


def test_the_share_of_pairs_is_1_for_noise_in_pairs_and_0_for_effects_of_items():
    rng, counts = np.random.default_rng(0), Resampling(0, 2000, 0).bootstrap_counts("items", 60)
    noise = squareform(rng.normal(size=1770))
    in_pairs, of_items = np.einsum("di,ij,dj->d", counts, noise, counts), counts @ rng.normal(size=60)
    assert pair_share(in_pairs - in_pairs.mean(), counts) > 0.85
    assert pair_share(of_items - of_items.mean(), counts) == 0
    assert Pilot(50, 1, 0.04, 0.04, None, 1).error(100, 1) == pytest.approx(0.02)
