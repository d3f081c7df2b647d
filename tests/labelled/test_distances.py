import numpy as np
import pytest
from scipy.spatial.distance import pdist

from alignbase.labelled.distances import compute_rdms, degenerate_reason
from tests.compute.stats.support import World, embeddings

DISTANCES = ["cosine", "correlation", "euclidean"]


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_distances_equal_scipy(distance, scale):
    matrix = (scale * World(12).features(1)).astype(np.float32)
    expected = pdist(matrix.astype(float), distance)
    np.testing.assert_allclose(compute_rdms(embeddings(matrix), distance).values[0], expected, rtol=1e-10)


@pytest.mark.parametrize("distance", DISTANCES)
def test_vectors_that_differ_only_by_rounding_make_a_constant_rdm(distance):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=64) * (1 + 1e-7 * rng.normal(size=(10, 64)))
    assert "constant" in degenerate_reason(compute_rdms(embeddings(matrix), distance).values[0])


@pytest.mark.parametrize("distance", DISTANCES)
def test_twin_items_are_tied_in_every_distance(distance):
    matrix = World(8).features(1)
    matrix[5] = matrix[2] * (1 + 1e-7 * np.arange(6))
    square = compute_rdms(embeddings(matrix), distance).square()
    assert (square[5] == square[2]).all()
    assert len(np.unique(square)) == 1 + 7 * 6 // 2


@pytest.mark.parametrize(
    ("distance", "row"), [("cosine", 0.0), ("correlation", 3.0), ("euclidean", np.nan), ("cosine", np.inf)]
)
def test_an_undefined_distance_spoils_only_its_own_matrix(distance, row):
    good, bad = World(6).features(1), World(6).features(1)
    bad[3] = row
    values = compute_rdms(embeddings(bad, good), distance).values
    assert np.isnan(values[0]).all()
    assert [degenerate_reason(each) is None for each in values] == [False, True]


@pytest.mark.parametrize("distance", ["cosine", "correlation", "euclidean"])
def test_a_wide_matrix_gives_the_same_distances_and_ties_block_by_block(monkeypatch, distance):
    rng = np.random.default_rng(0)
    smooth, whole = 1000 + rng.normal(size=(12, 50)).astype(np.float32), rng.integers(2, size=(12, 50))
    smooth[5] = smooth[2]
    arrays = embeddings(smooth, whole.astype(np.float32))
    expected = compute_rdms(arrays, distance).values
    monkeypatch.setattr("alignbase.labelled.distances.WIDE_VALUES", 0)
    monkeypatch.setattr("alignbase.labelled.wide.FEATURE_BLOCK", 7)
    found = compute_rdms(arrays, distance).values
    assert found == pytest.approx(expected, abs=1e-11)
    assert [len(set(row)) for row in found] == [len(set(row)) for row in expected]
