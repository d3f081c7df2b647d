from itertools import permutations

import numpy as np
import pytest

from alignbase.compute.stats import Design, Resampling
from tests.compute.stats.support import (
    RDM_MEASURES,
    World,
    plain_score,
    rdms,
    reordered,
    scored,
    sized_design,
)


def assert_p_counts_the_orders(model, target, measure, resampling, orders):
    mean = target.values.mean(axis=0)
    null = np.nan_to_num(
        [
            [
                plain_score(measure, layer + 0 * mean, reordered(mean + 0 * layer, order))
                for layer in model.values
            ]
            for order in orders
        ]
    )
    tables = scored(model, target, measure, resampling)
    np.testing.assert_allclose(tables["scores"]["p"], (null >= null[0] - 1e-12).mean(axis=0))
    assert tables["best_layers"]["p"][0] == pytest.approx((null.max(axis=1) >= null[0].max() - 1e-12).mean())


@pytest.mark.parametrize("measure", RDM_MEASURES)
@pytest.mark.parametrize("kind", ["smooth", "tied", "holed"])
def test_five_items_equal_full_enumeration(measure, kind):
    world = World(5)
    model, target = world.rdms(0.5, 1, 3), world.rdms(1, 1)
    if kind == "tied":
        model, target = rdms(model.values.round()), rdms(target.values > np.median(target.values))
    if kind == "holed":
        model.values[1, 0] = target.values[0, 7] = np.nan
    orders = [list(order) for order in permutations(range(5))]
    assert_p_counts_the_orders(model, target, measure, Resampling(10_000, 0, 0), orders)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_items_that_one_side_has_no_distance_for_take_no_part(measure):
    world, resampling = World(7), Resampling(10_000, 0, 0)
    model, target = world.rdms(1, 2), world.rdms(1, 1)
    first, second = np.triu_indices(7, 1)
    model.values[:, (first == 1) | (second == 1)] = target.values[0, (first == 4) | (second == 4)] = np.nan
    whole = scored(model, target, measure, resampling)
    cut = scored(*(side.select(["0", "2", "3", "5", "6"]) for side in (model, target)), measure, resampling)
    np.testing.assert_allclose(whole["scores"]["p"], cut["scores"]["p"])
    assert whole["best_layers"]["p"][0] == pytest.approx(cut["best_layers"]["p"][0])


@pytest.mark.parametrize("measure", ["spearman", "pearson", "rho-a", "cosine"])
def test_real_p_equals_a_plain_loop_over_the_same_orders(images, measure):
    model, target = images
    # Shuffled, so that p is not simply the smallest possible.
    model = rdms(*(reordered(layer, np.random.default_rng(1).permutation(92)) for layer in model.values))
    resampling = Resampling(60, 0, 0)
    assert_p_counts_the_orders(
        model, target, measure, resampling, Design.of(target, resampling).permutations()
    )


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_p_is_never_zero(measure):
    model = World(30).rdms(0)
    tables = scored(model, model, measure, Resampling(199, 0, 0))
    assert tables["scores"]["score"][0] == pytest.approx(1)
    assert tables["scores"]["p"][0] == tables["best_layers"]["p"][0] == 1 / 200


def test_orders_are_uniform_and_start_with_the_true_one():
    orders = sized_design(Resampling(4000, 0, 0), 8).permutations()
    assert orders[0].tolist() == list(range(8))
    assert (np.sort(orders, axis=1) == np.arange(8)).all()
    visits = (orders[1:, :, None] == np.arange(8)).mean(axis=0)
    np.testing.assert_allclose(visits, 1 / 8, atol=0.02)
