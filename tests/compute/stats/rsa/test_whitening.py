"""The whitened measures against rsatoolbox, which forms the pairs' covariance."""

import numpy as np
import pytest
from rsatoolbox.inference import boot_noise_ceiling
from rsatoolbox.rdm import RDMs as PeerRDMs
from rsatoolbox.rdm import compare

from alignbase.compute.stats import Design, Resampling
from tests.compute.stats.support import WHITENED, World, ceiling_of, reordered, scored

pytestmark = pytest.mark.parametrize("measure", WHITENED)


def assert_equals_rsatoolbox(model, target, measure):
    tables = scored(model, target, measure)
    group = compare(model.values, target.values.mean(axis=0), WHITENED[measure])[:, 0]
    people = compare(model.values, target.values, WHITENED[measure])
    np.testing.assert_allclose(tables["scores"]["score"], group, atol=1e-6)
    np.testing.assert_allclose(tables["participant_scores"]["score"], people.ravel(), atol=1e-6)


def test_real_scores_equal_rsatoolbox(images, measure):
    assert_equals_rsatoolbox(*images, measure)


def test_scores_with_missing_pairs_equal_rsatoolbox(measure):
    world = World(14)
    model, target = world.rdms(1, 3), world.rdms(1, 1, 2)
    model.values[:, [0, 5, 40]] = target.values[:, [0, 5, 40]] = np.nan
    assert_equals_rsatoolbox(model, target, measure)


def test_ceilings_equal_rsatoolbox(measure):
    target = World(14).rdms(1, 1, 2, 2)
    row = ceiling_of(target, measure).row(0, named=True)
    expected = boot_noise_ceiling(PeerRDMs(target.values), WHITENED[measure])
    assert (row["lower"], row["upper"]) == pytest.approx(expected, abs=1e-6)


def test_p_counts_the_permutations_that_score_as_high(measure):
    model, target = World(10, seed=2).rdms(1), World(10, seed=1).rdms(2, 2)
    resampling = Resampling(permutations=99, bootstrap=0, seed=0)
    row = scored(model, target, measure, resampling)["scores"].row(0, named=True)
    mean = target.values.mean(axis=0)
    orders = Design.of(target, resampling).permutations()[1:]
    null = compare(model.values, np.array([reordered(mean, order) for order in orders]), WHITENED[measure])
    assert 0.02 < row["p"] == pytest.approx((1 + (null >= row["score"]).sum()) / 100)
