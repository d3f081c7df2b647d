"""The searchlight in a space that is no grid, against brute force."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl
import pytest
import xarray as xr
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from alignbase.compute import stats
from alignbase.compute.stats.maps.searchlight import _peaks
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.crossnobis import Dissimilarity
from tests.compute.stats.support import World, numbered, reordered

N_VERTICES = 30
RADIUS = 2


@dataclass(frozen=True)
class Ring:
    """Vertices 1 mm apart on a flattened ring. Its sides almost touch, as the banks of a sulcus do."""

    size: int

    def numbers(self, labels):
        return labels

    def describe(self, channels):
        return pl.DataFrame({"vertex": channels})

    def places(self, channels):
        along = np.minimum(channels, self.size - channels)
        return np.array([along, 0.1 * (channels > self.size / 2), np.zeros(len(channels))])

    def neighbours_among(self, channels):
        def within(centres, radius):
            steps = np.abs(centres[:, None] - channels)
            return [np.flatnonzero(row <= radius) for row in np.minimum(steps, self.size - steps)]

        return within


def search(model, responses, vertices, resampling):
    """Each participant has the `responses` of their own `vertices`."""
    arrays = [
        xr.DataArray(values[:, own], {"channel": own}, ("item", "channel"))
        for values, own in zip(responses, vertices, strict=True)
    ]
    target = Embeddings(model.items, numbered(len(arrays)), arrays, "participant")
    searchlight = stats.Searchlight(Ring(N_VERTICES), RADIUS, Dissimilarity("euclidean"))
    (frames,) = stats.searchlight_maps([model], [], target, searchlight, stats.Design.of(target, resampling))
    return frames


def test_scores_and_p_equal_brute_force_along_the_ring():
    world = World(5)
    model = world.rdms(0.5, 2)
    responses = world.rng.normal(size=(2, 5, N_VERTICES))
    responses[..., :6] += 2 * world.signal
    vertices = [np.arange(N_VERTICES), np.delete(np.arange(N_VERTICES), [7, 8, 29])]
    centres = vertices[1]
    frames = search(model, responses, vertices, stats.Resampling(1000, 0, 0))

    def rdm_around(centre, values, own):
        near = [(centre + step) % N_VERTICES for step in range(-RADIUS, RADIUS + 1)]
        return pdist(values[:, np.intersect1d(near, own)])

    local = [
        rdm_around(centre, values, own)
        for values, own in zip(responses, vertices, strict=True)
        for centre in centres
    ]

    def group_map(order):
        layers = [reordered(layer, list(order)) for layer in model.values]
        single = spearmanr(layers, local, axis=1).statistic[:2, 2:]
        return single.reshape(2, len(responses), len(centres)).mean(axis=1).ravel()

    null = np.array([group_map(order) for order in permutations(range(5))])
    found = frames["map"]
    assert found["voxel"].to_list() == [*centres, *centres]
    np.testing.assert_array_equal(found["x", "y", "z"][: len(centres)], Ring(N_VERTICES).places(centres).T)
    np.testing.assert_allclose(found["rho"], null[0], atol=1e-6)
    np.testing.assert_allclose(found["p"], (null.max(axis=1)[:, None] >= null[0] - 1e-9).mean(axis=0))


def test_effects_that_face_each_other_across_the_ring_are_two_peaks():
    world = World(20)
    signal = world.signal[:, :5]
    responses = world.rng.normal(size=(1, 20, N_VERTICES))
    responses[..., 5:10] = signal + 0.1 * responses[..., 5:10]
    responses[..., 21:26] = signal + 0.3 * responses[..., 21:26]
    model = world.rdms(0).with_values(pdist(signal)[None])
    peaks = search(model, responses, [np.arange(N_VERTICES)], stats.Resampling(99, 0, 0))["map_peaks"]
    assert peaks["x", "y"].to_numpy() == pytest.approx(Ring(N_VERTICES).places(np.array([7, 23]))[:2].T)


def test_a_test_that_is_significant_off_the_peak_gets_a_row():
    rho = 0.5 - np.abs(np.arange(N_VERTICES) - 7) / 100
    p_participants = np.where(np.isin(np.arange(N_VERTICES), [9, 10]), 0.01, 0.3)
    layer = pl.DataFrame({"voxel": range(N_VERTICES), "rho": rho, "p_participants": p_participants})
    neighbours = Ring(N_VERTICES).neighbours_among(np.arange(N_VERTICES))
    peaks = _peaks(layer.with_columns(p=0.01), neighbours, RADIUS)
    assert peaks["rank", "voxel"].rows() == [(1, 7), (2, 9)]
