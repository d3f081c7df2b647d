"""A design's draws, alone and paired with those of other targets."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import poisson

from alignbase.compute.stats import Design, Resampling, paired_designs
from alignbase.compute.stats.inference.units import Units, paired_units
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.folds import make_folds
from tests.compute.stats.support import World, random_triplets, sized_design, thinned

RESAMPLING = Resampling(permutations=30, bootstrap=400, seed=5)


def design_for(items, n_participants=1):
    design = sized_design(RESAMPLING, len(items), n_participants)
    return replace(design, labels=tuple(items))


def paired(items, people):
    designs = [design_for(labels, len(group)) for labels, group in zip(items, people, strict=True)]
    return paired_designs(designs, people)


def all_draws(design):
    pair_weights = design.pair_weights(np.array([0, 1]), np.array([2, 3]), slice(0, 20))
    return [design.item_counts, design.participant_counts, design.permutations(), pair_weights]


def assert_same_draws(first, second):
    assert first.scheme == second.scheme
    for own, other in zip(all_draws(first), all_draws(second), strict=True):
        np.testing.assert_array_equal(own, other)


def some_designs():
    target = World(24).rdms(1, 1, 1)
    folds = make_folds(target.items, 3, groups=[item // 2 for item in range(24)])
    return {
        "complete": Design.of(target, replace(RESAMPLING, over="participants", large_from=7)),
        "sparse": Design.of(thinned(target, np.arange(0, 276, 5)), RESAMPLING),
        "triplets": Design.of(random_triplets(24, 100, "reference"), RESAMPLING),
        "held out": Design.of(target, RESAMPLING, folds).for_held_out(),
        "paired": paired(["abcde", "gfedc"], ["xyz", "zw"])[1],
    }


@pytest.mark.parametrize("name", some_designs())
def test_a_stored_design_deals_the_same_draws(name):
    design = some_designs()[name]
    stored = Design.from_json(design.to_json())
    assert stored == design
    assert hash(stored) == hash(design)
    assert_same_draws(stored, design)


def test_only_sparse_lists_and_triplets_draw_pairs():
    drawn = {name: design.scheme.drawn for name, design in some_designs().items()}
    assert drawn == {
        "complete": ("participants",),
        "sparse": ("pairs", "cells", "items", "participants", "both"),
        "triplets": ("pairs", "items"),
        "held out": ("items", "participants", "both"),
        "paired": ("items", "participants", "both"),
    }
    assert "pairs" not in some_designs()["sparse"].for_vectors().scheme.drawn


def test_held_out_scores_resample_the_tested_groups():
    target = World(24).rdms(1)
    groups = [f"passage {item // 3}" for item in range(24)]
    folds = make_folds(target.items, groups=groups, split=["train"] * 15 + ["test"] * 9)
    design = Design.of(target, RESAMPLING, folds).for_held_out()
    assert design.labels == ("passage 5", "passage 6", "passage 7")
    assert design.item_counts.shape == (400, 3)


def test_a_design_sees_that_one_participant_lacks_most_pairs():
    complete = World(24).rdms(1, 1)
    sparse = thinned(complete, np.arange(0, 276, 5))
    mixed = RDMs(complete.items, complete.names, np.array([complete.values[0], sparse.values[1]]))
    assert not Design.of(complete, RESAMPLING).sparse_dof
    assert Design.of(sparse, RESAMPLING).sparse_dof and not Design.of(sparse, RESAMPLING).raters
    # Each pair is then averaged over those who have it, as raters' are.
    assert Design.of(mixed, RESAMPLING).sparse_dof and Design.of(mixed, RESAMPLING).raters == mixed.names


def test_shared_items_and_people_count_alike_in_paired_targets():
    first, second = paired(["abcdef", "hgFED"], ["wxyz", "zvx"])
    np.testing.assert_array_equal(first.item_counts[:, [5, 4, 3]], second.item_counts[:, 2:])
    np.testing.assert_array_equal(first.participant_counts[:, [3, 1]], second.participant_counts[:, [0, 2]])
    every_item = np.hstack([first.item_counts, second.item_counts[:, :2]])
    assert (every_item.sum(axis=1) == 8).all()
    np.testing.assert_allclose(every_item.mean(axis=0), 1, atol=0.15)


def test_targets_of_one_size_that_share_nothing_are_not_paired_by_position():
    first, second = paired(["abcdefghij", "klmnopqrst"], ["abcdefgh", "ijklmnop"])
    for name in ("item_counts", "participant_counts"):
        by_position = np.corrcoef(getattr(first, name).ravel(), getattr(second, name).ravel())[0, 1]
        assert abs(by_position) < 0.12


def test_targets_with_the_same_items_and_people_keep_their_own_draws():
    for design in paired(["abcde"] * 2, ["xyz"] * 2):
        assert_same_draws(design, design_for("abcde", 3))


def test_units_take_their_places_in_one_pool_and_a_single_one_stays_out():
    first, alone, second = paired_units(["abc", "a", "dca"])
    assert (first.places.tolist(), second.places.tolist()) == ([0, 1, 2], [3, 2, 0])
    assert first.pool_size == second.pool_size == 4
    assert alone == Units(1)


def test_pair_weights_are_poisson_with_a_mean_and_variance_of_1_and_uncorrelated():
    """Pairs that share an item, and those that close a triangle or a square, are among them."""
    n_draws = 10_000
    design = sized_design(Resampling(0, n_draws, 0), 6)
    weights = design.pair_weights(*np.triu_indices(6, 1), slice(0, n_draws))
    np.testing.assert_allclose(weights.mean(axis=1), 1, atol=0.04)
    np.testing.assert_allclose(weights.var(axis=1), 1, atol=0.07)
    np.testing.assert_allclose(np.corrcoef(weights), np.eye(15), atol=0.04)
    shares = np.bincount(weights.astype(int).ravel())[:5] / weights.size
    np.testing.assert_allclose(shares, poisson.pmf(np.arange(5), 1), atol=0.005)


def test_a_pair_has_the_same_weight_in_paired_targets_and_in_any_block_of_draws():
    first, second = paired(["abcdef", "hgfed"], ["x", "x"])
    # The pairs d-e and d-f, which the second target lists the other way round.
    in_first = first.pair_weights(np.array([0, 3, 3]), np.array([1, 4, 5]), slice(0, 100))[1:]
    in_second = second.pair_weights(np.array([3, 2]), np.array([4, 4]), slice(40, 100))
    np.testing.assert_array_equal(in_first[:, 40:], in_second)
    assert (in_first[0] != in_first[1]).any()
