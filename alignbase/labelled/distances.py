"""Distances between items, with ties where floating-point rounding would invent an order."""

from typing import Literal

import numpy as np

from alignbase.labelled.arrays import Embeddings, RDMs, pair_places
from alignbase.labelled.items import LARGE_FROM
from alignbase.labelled.trials import item_means
from alignbase.labelled.wide import allocate, feature_blocks, release, row_blocks, spill_folder

Distance = Literal["cosine", "correlation", "euclidean"]

# Batching and averaging in float32 move a vector by about a millionth of its length.
SAME_VECTOR = 1e-5
# Sums taken in another order differ in the last few of a float64's 53 bits.
KEPT_BITS = 42
# A spread this small, relative to the values, is float32 rounding.
SAME_DISTANCE = 5e-7
# Above this size, `pdist` takes seconds where a matrix product takes none.
WIDE_VALUES = 2**24


def compute_rdms(embeddings: Embeddings, distance: Distance) -> RDMs:
    """One RDM for each matrix: SciPy's `pdist`, except that rounding noise becomes exact ties.

    A matrix for which the distance is undefined (an all-zero row under cosine, a constant row under
    correlation, a value that is not finite) gives NaN throughout.
    """
    embeddings.require_matrices("An RDM")
    size = len(embeddings.items)
    values = np.empty((len(embeddings.names), size * (size - 1) // 2))
    for row, matrix in zip(values, embeddings.values, strict=True):
        row[:] = _distances(matrix, distance)
    return RDMs(embeddings.items, embeddings.names, values, embeddings.axis)


def standardized(embeddings: Embeddings) -> Embeddings:
    """Z-score each feature over the items. One that varies only by rounding becomes 0."""
    arrays = []
    for array in embeddings.arrays:
        values = array.to_numpy()
        if "trial" in array.dims or not spill_folder(values):
            of_items = item_means(array, embeddings.items).astype(np.float64)
            mean, spread = of_items.mean(axis=0), of_items.std(axis=0)
        else:
            moments = [(block.mean(axis=0), block.std(axis=0)) for block in feature_blocks(values)]
            mean, spread = map(np.concatenate, zip(*moments, strict=True))
        rounding = SAME_DISTANCE if array.dtype == np.float32 else 2.0**-KEPT_BITS
        rounding = max(rounding, len(values) * np.finfo(float).eps)  # That of the mean grows with the rows.
        scale = np.where(spread > rounding * np.abs(mean), spread, np.inf)
        scaled = allocate(values.shape, np.float64, spill_folder(values))
        for rows in row_blocks(scaled):
            scaled[rows] = (values[rows] - mean) / scale
            release(values)
        arrays.append(array.copy(data=scaled))
    return Embeddings(embeddings.items, embeddings.names, arrays, embeddings.axis)


def degenerate_reason(values: np.ndarray) -> str | None:
    """Why one condensed RDM cannot be scored, or None if it can."""
    missing = np.isnan(values)
    present = values[~missing] if missing.any() else values
    if len(values) and not len(present):
        return "no distance is defined, as when an item's vector is all zero"
    if len(present) < 3:
        return "fewer than 3 pairs of items have a distance"
    if not np.isfinite(ends := np.array([present.min(), present.max()])).all():
        return "a distance is infinite"
    if np.ptp(ends) <= SAME_DISTANCE * np.abs(ends).max():
        return "constant: all pairs of items are equally far apart"
    return None


def _distances(matrix: np.ndarray, distance: Distance) -> np.ndarray | float:
    from scipy.spatial.distance import pdist

    if not matrix.size:
        return np.nan
    low, high, means, lengths = np.hstack([_row_summaries(matrix[rows]) for rows in row_blocks(matrix)])
    has_direction = (low < high) | ((high != 0) & (distance == "cosine"))
    if not np.isfinite([low, high]).all() or (distance != "euclidean" and not has_direction.all()):
        return np.nan
    if matrix.size > WIDE_VALUES or (len(matrix) >= LARGE_FROM and matrix.shape[1] > 32):
        values = _from_products(matrix, distance, means[:, None] * (distance == "correlation"))
    else:
        values = pdist(matrix.astype(np.float64), distance)
    if distance == "euclidean":
        for part in np.split(values, range(2**20, len(values), 2**20)):
            fraction, exponent = np.frexp(part)
            np.ldexp(_rounded(fraction), exponent, out=part)
        return _merge_twins(values, SAME_VECTOR * lengths)
    return _merge_twins(_rounded(values), np.full(len(matrix), SAME_VECTOR**2 / 2))


def _row_summaries(rows: np.ndarray) -> np.ndarray:
    """Return each row's least value, greatest value, mean and length."""
    with np.errstate(invalid="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
        return np.array([rows.min(axis=1), rows.max(axis=1), rows.mean(axis=1, dtype=np.float64), lengths])


def _from_products(matrix: np.ndarray, distance: Distance, means: np.ndarray) -> np.ndarray:
    """Compute the distances from inner products, which add up over blocks of features."""
    from scipy.linalg.blas import dsyrk

    size = len(matrix)
    kernel = np.zeros((size, size), order="F")
    for block in feature_blocks(matrix):
        # Taking off the first item keeps whole numbers whole, and so their ties.
        block -= block[0].copy() if distance == "euclidean" else means
        kernel = dsyrk(1, block.T, beta=1, c=kernel, trans=1, lower=1, overwrite_c=1)
    squares, values = kernel.diagonal().copy(), np.empty(size * (size - 1) // 2)
    for item, row in enumerate(_rows_of(values, size)):
        products, others = kernel[item + 1 :, item], squares[item + 1 :]
        if distance == "euclidean":
            row[:] = np.sqrt((squares[item] + others - 2 * products).clip(0))
        else:
            row[:] = (1 - products / np.sqrt(squares[item] * others)).clip(0, 2)
    return values


def _rows_of(condensed: np.ndarray, size: int) -> list[np.ndarray]:
    """Return views of each item's pairs with the later items."""
    return np.split(condensed, np.cumsum(np.arange(size - 1, 1, -1)))


def _rounded(values: np.ndarray) -> np.ndarray:
    values *= 2.0**KEPT_BITS
    np.rint(values, out=values)
    values /= 2.0**KEPT_BITS
    return values


def _merge_twins(distances: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """Give items that are within `tolerance` of an earlier item that item's distances."""
    if not (distances <= tolerance.max()).any():
        return distances
    size = len(tolerance)
    twin, is_first = np.arange(size), np.ones(size, dtype=bool)
    for item, row in enumerate(_rows_of(distances, size)):
        later = item + 1 + np.flatnonzero((row <= tolerance[item + 1 :]) & is_first[item + 1 :])
        twin[later], is_first[later] = twin[item], False
    for item in np.flatnonzero(~is_first).tolist():
        others = np.delete(np.arange(size), item)
        source = np.where(
            twin[others] == twin[item], 0, distances[pair_places(twin[item], twin[others], size)]
        )
        distances[pair_places(item, others, size)] = source
    return distances
