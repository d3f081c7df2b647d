"""Ridge regression with a penalty for each channel, from one eigendecomposition for all of them.

Kernels and their eigenvectors are float64, since one feature of a language model can be a thousand times
larger than the rest. The products with the channels, which take the time, are float32.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from alignbase.compute.stats.encoding.devices import Device
from alignbase.labelled.distances import SAME_DISTANCE
from alignbase.labelled.folds import Split, deal
from alignbase.labelled.wide import FEATURE_BLOCK, release

# Default penalties reach this far beyond the largest and the smallest eigenvalue, in steps of half a decade.
MARGIN = 100
STEP = 0.5
MOST_PENALTIES = 31
INNER_FOLDS = 5
CONFIDENCE = 0.9
_ROUNDING = 1e-11
_TINY = 1e-20


@dataclass(frozen=True, eq=False)
class Features:
    """The predictors of one layer.

    Attributes
    ----------
    values : ndarray, shape (n_items, n_features)
    standardize : bool
        Whether to divide each feature by its standard deviation over the training items.
    is_bounded : bool
        Whether to keep each held-out value within the range of the training items.
    """

    values: np.ndarray
    standardize: bool = False
    is_bounded: bool = False

    def blocks(self, split: Split) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training and the held-out rows of some features at a time, scaled by the former alone."""
        for start in range(0, self.values.shape[1], FEATURE_BLOCK):
            fitted, held_out, _ = self._scaled(split, slice(start, start + FEATURE_BLOCK))
            yield fitted, held_out

    def _scaled(self, split: Split, columns: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the centred training and held-out rows, and the factor that each column has got."""
        rounding = SAME_DISTANCE if self.values.dtype == np.float32 else _ROUNDING
        fitted, held_out, mean = split.centred(self.values[:, columns])
        release(self.values)
        if self.is_bounded:
            held_out = held_out.clip(fitted.min(axis=0), fitted.max(axis=0))
        spread = np.sqrt(np.einsum("ij,ij->j", fitted, fitted) / len(fitted))
        factor = 1 / np.where(spread > rounding * np.abs(mean), spread if self.standardize else 1, np.inf)
        fitted *= factor
        return fitted, held_out * factor, factor

    def weights(self, split: Split, dual: np.ndarray) -> np.ndarray:
        """Turn the training rows' coefficients, (n_train, n_channels), into the unscaled features'."""
        starts = range(0, self.values.shape[1], FEATURE_BLOCK)
        blocks = (self._scaled(split, slice(start, start + FEATURE_BLOCK)) for start in starts)
        return np.vstack([(fitted * factor).T @ dual for fitted, _, factor in blocks])

    def kernel(self, split: Split) -> np.ndarray:
        """Return the inner products with the training items, shape (n_train + n_test, n_train)."""
        n_train = len(split.train)
        kernel = np.zeros((n_train + len(split.test), n_train))
        for fitted, held_out in self.blocks(split):
            kernel[:n_train] += fitted @ fitted.T
            kernel[n_train:] += held_out @ fitted.T
        return kernel


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigendecomposition of a centred kernel, without its empty directions.

    Attributes
    ----------
    values : ndarray, shape (rank,)
    vectors : ndarray, shape (n_train, rank)
    held_out : ndarray, shape (n_test, rank)
        The held-out items' inner products with the training items, times `vectors`.
    """

    values: np.ndarray
    vectors: np.ndarray
    held_out: np.ndarray

    @classmethod
    def of_kernel(cls, kernel: np.ndarray) -> "Spectrum":
        """Decompose a result of `Features.kernel`."""
        values, vectors = eigenvectors(kernel[: kernel.shape[1]])
        return cls(values, vectors, kernel[kernel.shape[1] :] @ vectors)

    @classmethod
    def of(cls, features: Features, split: Split) -> "Spectrum":
        """Decompose the items' kernel or, if that is smaller, the features' covariance."""
        if features.values.shape[1] >= len(split.train):
            return cls.of_kernel(features.kernel(split))
        return cls.of_columns(*map(np.hstack, zip(*features.blocks(split), strict=True)))

    @classmethod
    def of_columns(cls, fitted: np.ndarray, held_out: np.ndarray) -> "Spectrum":
        """Decompose the covariance of centred features, given their training and their held-out rows."""
        values, axes = eigenvectors(fitted.T @ fitted)
        return cls(values, fitted @ (axes / np.sqrt(values)), held_out @ (axes * np.sqrt(values)))


def eigenvectors(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues that are more than rounding, in ascending order, and their vectors."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _ROUNDING * values[-1]
    return values[kept], vectors[:, kept]


class Prediction(NamedTuple):
    """Held-out responses without the training mean, shape (n_test, n_channels), and what each channel's
    training items chose and expect: its penalty, and its squared error."""

    values: np.ndarray
    penalties: np.ndarray
    errors: np.ndarray


class Regression(Protocol):
    """What one fold has learnt from the features. Its `rank` is 0 if they never vary."""

    rank: int

    def predict(self, responses: Any, squares: Any) -> Prediction:
        """Take the centred training responses and their sums of squares, in float32 on the device."""


class RidgePath:
    """The ridge regressions of one fold under every penalty, with unpenalised intercepts.

    Each channel takes the penalty with the least error by generalised cross-validation (Golub, Heath and
    Wahba 1979). That is too hopeful for related items, so whole groups are then left out instead.

    Parameters
    ----------
    spectrum : Spectrum
        Of the training items' kernel.
    groups, run_sets : ndarray of int, shape (n_train,)
        The training items' groups, and the number of each one's intercept.
    penalties : sequence of float
        The alphas to choose from, as in scikit-learn. By default they span the eigenvalues.
    device : Device
    """

    def __init__(
        self,
        spectrum: Spectrum,
        groups: np.ndarray,
        run_sets: np.ndarray,
        penalties: Sequence[float],
        device: Device,
    ) -> None:
        size, self.rank = spectrum.vectors.shape
        self._device = device
        scale = spectrum.values.sum() / size or 1.0
        self._n_groups = len(np.unique(groups))
        by_group = 1 < self._n_groups < size and len(penalties) != 1
        low, high = np.log10(spectrum.values[[0, -1]] * [1 / MARGIN, MARGIN]) if self.rank else (0, 0)
        default = 10 ** np.arange(high, low - STEP / 2, -STEP * (1 + by_group))
        # The largest comes first, so that it wins a tie.
        self.penalties = np.sort(penalties)[::-1] if len(penalties) else default
        left = self.penalties[:, None] / (spectrum.values + self.penalties[:, None])
        self._dof = size - (run_sets.max() + 1)
        self._unspanned = max(self._dof - self.rank, 0)
        dof = self._unspanned + left.sum(axis=1, keepdims=True)
        # With about as many features as items, a small penalty's error rests on a few directions, and is
        # often lowest by luck. So penalties are compared by an upper confidence bound of their errors.
        directions = np.square(dof) / (self._unspanned + np.square(left).sum(axis=1, keepdims=True))
        self._bound = self._moved(np.square(size / dof) * directions / special.chdtri(directions, CONFIDENCE))
        self._basis = self._moved(spectrum.vectors.T)
        self._held_out = self._moved(spectrum.held_out / scale)
        self._shrinkage = self._moved(scale / (spectrum.values[:, None] + self.penalties))
        self._left = self._moved(left)
        self._log_determinant = -np.log(left).sum(axis=1, keepdims=True)
        inner = deal(groups, min(INNER_FOLDS, self._n_groups)) if by_group else groups
        self._left_out = [
            self._moved(_leaving_out(spectrum.vectors, shares, inner, run_sets))
            for shares in left
            if by_group
        ]

    def _moved(self, array: np.ndarray) -> Any:
        return self._device.put(np.ascontiguousarray(array, dtype=np.float32))

    def rotate(self, responses: Any, squares: Any) -> tuple[Any, np.ndarray, Callable[[], np.ndarray]]:
        """Fit every penalty.

        Parameters
        ----------
        responses, squares : array of float32, shape (n_train, n_channels) and (n_channels,)
            The centred responses and their sums of squares, on the device.

        Returns
        -------
        weights : array, shape (rank, n_channels)
            The responses along the eigenvectors.
        errors : ndarray, shape (n_penalties, n_channels)
            The estimated squared errors.
        evidence : callable
            Gives the log marginal likelihoods in that shape, or for related items a stand-in from the errors.
        """
        weights = self._basis @ responses
        get = self._device.get
        power = weights * weights
        outside = (squares - power.sum(0)).clip(0) * bool(self._unspanned)
        if self._left_out:
            errors = np.array([get(((matrix @ responses) ** 2).sum(0)) for matrix in self._left_out])
            return weights, errors, lambda: -self._n_groups / 2 * np.log(errors + _TINY)

        def evidence() -> np.ndarray:
            misfit = np.log(get(self._left @ power + outside) + _TINY)
            return -(self._dof * misfit + self._log_determinant) / 2

        return weights, get(self._bound * (self._left**2 @ power + outside)), evidence

    def blend(self, weights: Any, shares: np.ndarray) -> np.ndarray:
        """Predict the held-out items, with a share of each penalty for each channel. Overwrites `weights`."""
        weights *= self._shrinkage @ self._moved(shares)
        return self._device.get(self._held_out @ weights)

    def predict(self, responses: Any, squares: Any) -> Prediction:
        weights, errors, _ = self.rotate(responses, squares)
        chosen = errors.argmin(axis=0)
        shares = np.arange(len(errors))[:, None] == chosen
        return Prediction(self.blend(weights, shares), self.penalties[chosen], errors.min(axis=0))

    def _together(self, outputs: np.ndarray) -> tuple[Any, Any]:
        """Return the held-out rows' factors under the penalty that suits all outputs, and the weights."""
        values = self._moved(outputs)
        weights, errors, _ = self.rotate(values, (values * values).sum(0))
        return self._held_out * self._shrinkage[:, int(errors.sum(axis=1).argmin())], weights

    def predict_together(self, outputs: np.ndarray) -> np.ndarray:
        """Predict centred outputs of shape (n_train, n_columns) with the one penalty that suits all best."""
        factors, weights = self._together(outputs)
        return self._device.get(factors @ weights)

    def hat_matrix(self, outputs: np.ndarray) -> np.ndarray:
        """Return the matrix by which `predict_together` multiplies these outputs, (n_test, n_train)."""
        return self._device.get(self._together(outputs)[0] @ self._basis)

    def residuals(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit each column with its own penalty. Return its training residuals and held-out predictions."""
        values = self._moved(centred)
        weights, errors, _ = self.rotate(values, (values * values).sum(0))
        shares = np.arange(len(errors))[:, None] == errors.argmin(axis=0)
        fitted = self._basis.T @ (weights * (1 - self._left.T @ self._moved(shares)))
        return self._device.get(values - fitted), self.blend(weights, shares)


def _leaving_out(
    vectors: np.ndarray, left: np.ndarray, folds: np.ndarray, run_sets: np.ndarray
) -> np.ndarray:
    """Return the matrix that turns responses into their errors under fits that leave out each fold."""
    intercepts = (run_sets[:, None] == run_sets) / np.bincount(run_sets)[run_sets]
    residuals = np.eye(len(folds)) - intercepts - (vectors * (1 - left)) @ vectors.T
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        own = residuals[np.ix_(rows, rows)]
        # Nothing tells the intercept of a set that is left out whole, so its errors are those about its mean.
        is_whole = ~np.isin(run_sets[rows], run_sets[folds != fold])
        own += intercepts[np.ix_(rows, rows)] * is_whole
        residuals[rows] = np.linalg.solve(own, residuals[rows])
    return residuals
