"""Ridge regression of distances on each feature's squared differences, without the pairs × features matrix.

Call that matrix A. It has (x_if − x_jf)² in the row of the pair (i, j) and the column of the feature f. A
product with it takes only items × items matrices, and AᵀA follows from the features' covariance.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import eigh_tridiagonal

MOST_STEPS = 500
_USUAL_STEPS = 50
_STEPS_BETWEEN_CHECKS = 5
_WIDEST_GRAM = 4096
_BLOCK_VALUES = 2**21


def weighted_distances(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Σ_f w_f (x_if − x_jf)² for features of shape (n_items, n_features). (n_items, n_items)."""
    distances = (features * (-2 * weights)) @ features.T
    halves = distances.diagonal() / 2
    distances -= halves[:, None]
    distances -= halves
    return distances


class PairRegression:
    """The regression on some items' known pairs, with an intercept.

    Parameters
    ----------
    features : ndarray, shape (n_items, n_features)
    is_known : ndarray of bool, shape (n_items, n_items)
        Symmetric, and False on the diagonal.
    """

    def __init__(self, features: np.ndarray, is_known: np.ndarray) -> None:
        self._features = features - features.mean(axis=0)
        self._squares = np.square(self._features)
        self._is_known = is_known
        self.n_pairs = np.count_nonzero(is_known) // 2

    def centred(self, distances: np.ndarray) -> np.ndarray:
        """Take the known pairs' mean off a square RDM, and set all other entries to 0."""
        known = np.where(self._is_known, distances, 0)
        known -= self._is_known * (known.sum() / max(2 * self.n_pairs, 1))
        return known

    def transposed_times(self, distances: np.ndarray) -> np.ndarray:
        """Return Aᵀd = (D 1)ᵀ X² − diag(Xᵀ D X), for a square RDM with 0 for the unknown pairs."""
        products = np.einsum("if,if->f", self._features, distances @ self._features)
        return distances.sum(axis=1) @ self._squares - products

    def solve(self, centred: np.ndarray, penalties: np.ndarray, tolerance: float) -> np.ndarray:
        """Return the weights for a `centred` RDM under each penalty, shape (n_penalties, n_features)."""
        return _shifted_solutions(self._gram_times, self.transposed_times(centred), penalties, tolerance)

    def _gram_times(self, weights: np.ndarray) -> np.ndarray:
        if self._gram is not None:
            return self._gram @ weights
        return self.transposed_times(self.centred(weighted_distances(self._features, weights)))

    @cached_property
    def _gram(self) -> np.ndarray | None:
        """AᵀA of the centred columns, or None if products with A and Aᵀ cost less."""
        size, width = self._features.shape
        n_missing = size * (size - 1) // 2 - self.n_pairs
        n_rows = 2 * size + min(n_missing, self.n_pairs) + 6 * _USUAL_STEPS
        if width > _WIDEST_GRAM or n_rows * width > 4 * _USUAL_STEPS * size**2:
            return None
        if n_missing > self.n_pairs:
            gram = self._gram_of(self._is_known)
        else:
            # Over all pairs of centred features it is n QᵀQ + s sᵀ + 2 (XᵀX)², with Q = X² and s = Qᵀ1.
            rows = np.vstack([np.sqrt(size) * self._squares, self._squares.sum(axis=0)])
            gram = 2 * np.square(self._features.T @ self._features)
            gram += rows.T @ rows
            if n_missing:
                gram -= self._gram_of(~self._is_known)
        totals = self.transposed_times(self._is_known.astype(np.float64))
        gram -= np.outer(totals, totals / max(self.n_pairs, 1))
        return gram

    def _gram_of(self, is_included: np.ndarray) -> np.ndarray:
        """Add up AᵀA over some pairs, a few of them at a time."""
        first, second = np.nonzero(np.triu(is_included, 1))
        width = self._features.shape[1]
        gram = np.zeros((width, width))
        step = _BLOCK_VALUES // width
        for start in range(0, len(first), step):
            block = slice(start, start + step)
            rows = np.square(self._features[first[block]] - self._features[second[block]])
            gram += rows.T @ rows
        return gram


def _shifted_solutions(
    times: Callable[[np.ndarray], np.ndarray], right: np.ndarray, shifts: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solve (G + α I) w = b for all shifts α at once, by Lanczos's method, given products with G.

    It stops once every residual is within `tolerance` of |b|. The result has the shape (n_shifts, len(b)).
    """
    length = np.linalg.norm(right)
    if not length:
        return np.zeros((len(shifts), len(right)))
    basis = np.empty((min(MOST_STEPS, len(right)), len(right)))
    diagonal = []
    beside: list[float] = []
    following = right / length
    for size in range(1, len(basis) + 1):
        basis[size - 1] = following
        following = times(following)
        along = basis[:size] @ following
        following -= along @ basis[:size]
        following -= (basis[:size] @ following) @ basis[:size]
        diagonal.append(along[-1])
        remaining = float(np.linalg.norm(following))
        is_last = size == len(basis) or remaining <= tolerance * shifts.min()
        if is_last or size % _STEPS_BETWEEN_CHECKS == 0:
            values, vectors = eigh_tridiagonal(np.array(diagonal), np.array(beside))
            coefficients = (vectors[0] / (values + shifts[:, None])) @ vectors.T
            if is_last or remaining * np.abs(coefficients[:, -1]).max() <= tolerance:
                break
        beside.append(remaining)
        following /= remaining
    return length * coefficients @ basis[:size]
