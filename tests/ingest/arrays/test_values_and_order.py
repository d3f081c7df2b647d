import numpy as np
import pytest
import scipy.io
from scipy.spatial.distance import pdist, squareform

from alignbase import as_rdms
from alignbase.errors import InputError


def points(size, seed=0):
    return np.random.default_rng(seed).normal(size=(size, 6))


def lower(pairs):
    square = squareform(pairs, checks=False)
    return square[np.tril_indices(len(square), -1)]


@pytest.mark.parametrize("size", [20, 400])
@pytest.mark.parametrize("diagonal", [0, np.nan, None])
def test_similarities_without_their_diagonal_are_caught(size, diagonal):
    distances = pdist(points(size), "correlation")
    given = 1 - distances
    if diagonal is not None:
        given = squareform(given)
        np.fill_diagonal(given, diagonal)
    with pytest.raises(InputError, match='values = "similarity"'):
        as_rdms(given, range(size))
    read = as_rdms(given, range(size), values="similarity").values[0]
    np.testing.assert_allclose(read, distances - distances.min(), atol=1e-12)
    np.testing.assert_array_equal(
        as_rdms(given, range(size), values="dissimilarity").values[0], 1 - distances
    )


def test_similarities_count_down_from_their_diagonal():
    read = as_rdms(np.corrcoef(points(5)), range(5), values="similarity")
    np.testing.assert_allclose(read.values[0], pdist(points(5), "correlation"))


def test_a_diagonal_of_distances_between_runs_is_ignored():
    pairs = pdist(points(8)) - 2
    assert as_rdms(squareform(pairs) - 1.5 * np.eye(8), range(8)).values.tolist() == [pairs.tolist()]
    high = squareform(pairs) + 9 * np.eye(8)
    with pytest.raises(InputError, match='values = "dissimilarity"'):
        as_rdms(high, range(8))
    assert as_rdms(high, range(8), values="dissimilarity").values.tolist() == [pairs.tolist()]


@pytest.mark.parametrize("size", [20, 400])
@pytest.mark.parametrize("sign", [1, -1])
def test_lower_triangles_are_caught(size, sign):
    pairs = sign * pdist(points(size))
    pairs[::17] = np.nan
    with pytest.raises(InputError, match='order = "lower"'):
        as_rdms(lower(pairs), range(size))
    for order, given in (("lower", lower(pairs)), ("upper", pairs)):
        read = as_rdms(given, range(size), order=order, values="dissimilarity")
        np.testing.assert_array_equal(read.values[0], pairs)


def cross_validated(rng, size):
    products = rng.normal(size=(size, 30)) @ rng.normal(size=(30, size))
    own = products.diagonal()
    return squareform(own[:, None] + own - products - products.T, checks=False)


def offsets(values):
    return squareform(np.add.outer(values, values), checks=False)


SOUND = {
    "noise": lambda rng, size: rng.random(size * (size - 1) // 2),
    "cross-validated noise": cross_validated,
    "noise of unequal size": lambda rng, size: pdist(
        rng.normal(size=(size, 300)) * rng.random((size, 1)) ** 0.3
    ),
    "an offset for each item": lambda rng, size: offsets(np.sort(rng.normal(size=size))),
    "categories": lambda rng, size: pdist(np.sort(rng.integers(3, size=size))[:, None], "hamming"),
    "an odd one out": lambda rng, size: offsets(np.arange(size) == rng.integers(size)),
}


@pytest.mark.parametrize("kind", SOUND)
@pytest.mark.parametrize("size", [4, 8, 20, 60])
def test_noise_and_models_pass(kind, size):
    rng = np.random.default_rng(size)
    stack = np.array([SOUND[kind](rng, size) for _ in range(25)])
    np.testing.assert_array_equal(as_rdms(stack, range(size)).values, stack)


@pytest.mark.parametrize(("name", "variable"), [("model", "Models"), ("behav", "rdms_behav_92")])
def test_real_rdms_pass_and_their_negatives_do_not(real_data, name, variable):
    for rdm in scipy.io.loadmat(real_data / f"images92/92_{name}RDMs.mat")[variable]["RDM"].ravel():
        pairs = rdm.ravel() if 1 in rdm.shape else squareform(rdm, checks=False)
        np.testing.assert_array_equal(as_rdms(pairs, range(92)).values[0], pairs)
        with pytest.raises(InputError, match="similarity"):
            as_rdms(-1.0 * pairs, range(92))
