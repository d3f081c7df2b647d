import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.spatial.distance import squareform

from alignbase.compute.stats import Design, Member, Resampling, compare_models, contrast, paired_designs
from alignbase.compute.stats.inference.differences import pair_share
from alignbase.measures import declared_measures
from alignbase.power import Pilot
from tests.compute.stats.support import (
    World,
    layer_scores,
    plain_attenuation,
    plain_score,
    rdms,
    sized_design,
)

BOOTSTRAP = Resampling(0, 200, 0)


def row(a, b, statistic="score"):
    return contrast(a, b, statistic).row(0, named=True)


def between_targets(model, targets, people, resampling=BOOTSTRAP):
    """Contrast a model's first layer on one target with the same on another."""
    designs = paired_designs([Design.of(target, resampling) for target in targets], people)
    spearman = declared_measures()["spearman"]
    sides = (
        [Member(*spearman.score([model], target, design), [1])]
        for target, design in zip(targets, designs, strict=True)
    )
    return row(*sides)


@pytest.mark.parametrize("over", ["both", "items", "participants"])
def test_on_one_target_it_is_the_comparison_of_models(over):
    world, resampling = World(20), Resampling(0, 100, 0, over)
    a, b, target = world.rdms(0.5, 1, 0.6), world.rdms(2, 2), world.rdms(*[1] * 6)
    first, second = layer_scores([a, b], target, resampling=resampling)
    expected = compare_models([first], [second])
    found = row([Member(first, [1, 2, 3])], [Member(second, [1, 2])])
    columns = expected.drop("p_paper").row(0, named=True)
    assert {name: found[name] for name in columns} == pytest.approx(columns, rel=1e-4)


def test_participants_are_paired_by_label_whatever_their_order():
    world = World(20)
    model, first, second = world.rdms(1), world.rdms(0.3, 3, 1, 2, 0.5), world.rdms(0.4, 3, 1, 2, 0.7)
    resampling = Resampling(0, 100, 0, "participants")
    found = between_targets(model, [first, rdms(second.values[::-1])], ["abcde", "edcba"], resampling)
    draws = [
        np.array(
            [
                plain_score("spearman", model.values[0], counts @ people)
                for counts in Design.of(first, resampling).participant_counts
            ]
        )
        / plain_attenuation("spearman", people, resampling)
        for people in (first.values, second.values)
    ]
    differences = draws[0] - draws[1]
    error = np.std(differences, ddof=1) * np.sqrt(5 / 4)
    assert (found["se"], found["n_participants"]) == (pytest.approx(error, rel=1e-3), 5)
    assert found["p"] == pytest.approx(2 * scipy_stats.t.sf(abs(found["difference"]) / error, 4), rel=1e-3)


def test_groups_share_the_draws_of_their_common_members_and_are_never_empty():
    groups = ["abcdefgh", "hz", "m"]
    designs = [sized_design(Resampling(0, 500, 0), 4, len(group)) for group in groups]
    first, second, alone = (design.participant_counts for design in paired_designs(designs, groups))
    np.testing.assert_array_equal(first[:, 7], second[:, 0])
    assert set(first.sum(axis=1) + second[:, 1]) == {9}
    assert second.sum(axis=1).min() == alone.min() == alone.max() == 1


def test_sides_average_their_members_best_among_the_chosen_layers_and_depth_weighs_them():
    world = World(20)
    model, target = world.rdms(0.2, 1, 3, 2, 9), world.rdms(1)
    scores = np.array([plain_score("spearman", layer, target.values[0]) for layer in model.values])
    layers, reversed_layers = layer_scores([model, rdms(model.values[::-1])], target, resampling=BOOTSTRAP)
    found = row([Member(layers, [1]), Member(layers, [2, 3])], [Member(layers, [4, 5])])
    assert (found["value_a"], found["value_b"]) == pytest.approx(
        ((scores[0] + scores[1:3].max()) / 2, scores[3:].max())
    )
    assert "p_participants" not in found
    forward, backward = Member(layers, range(1, 6)), Member(reversed_layers, range(1, 6))
    found = row([forward], [backward], "depth")
    depth = np.average(np.linspace(0, 1, 5), weights=scores.clip(0))
    assert (found["value_a"], found["value_b"], found["adjusted_difference"]) == pytest.approx(
        (depth, 1 - depth, 2 * depth - 1)
    )
    assert "fewer than two layers" in row([forward], [Member(layers, [1])], "depth")["reason"]


def test_a_group_against_one_rdm_is_resampled_on_the_groups_side():
    world = World(20)
    model, targets = world.rdms(1), [world.rdms(*[1] * 5), world.rdms(1)]
    found = between_targets(model, targets, [range(5), [9]])
    (scores,) = layer_scores([model], targets[0], "spearman", BOOTSTRAP)
    assert found["se_participants"] == pytest.approx(
        scores.draws["participants"].std(ddof=1) * np.sqrt(5 / 4), rel=1e-4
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
    rng, counts = np.random.default_rng(0), sized_design(Resampling(0, 2000, 0), 60).item_counts
    noise = squareform(rng.normal(size=1770))
    in_pairs, of_items = np.einsum("di,ij,dj->d", counts, noise, counts), counts @ rng.normal(size=60)
    assert pair_share(in_pairs - in_pairs.mean(), counts) > 0.85
    assert pair_share(of_items - of_items.mean(), counts) == 0
    assert Pilot(50, 1, 0.04, 0.04, None, 1).error(100, 1) == pytest.approx(0.02)
