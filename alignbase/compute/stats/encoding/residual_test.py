"""Testing whether a band predicts anything that some controls do not.

The gain in held-out R² is a poor statistic for that. A band that adds nothing still costs a little, so the
gain's null lies below 0 (Clark and West 2007). Here the controls are regressed out of both the band and the
responses, within each fold's training rows. What is left of the band then predicts what is left of the
responses, and under the null their held-out correlation averages 0.

A ridge regression leaves some of the controls in both residuals, most of all where they have more features
than there are rows. So a band's prediction counts only apart from two of the controls' own: that of the
responses, and that of the residuals from what is left of the controls themselves.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from scipy.optimize import brentq

from alignbase.compute.stats.encoding.blocks import Fitting, ScaledBlock, unit_columns
from alignbase.compute.stats.encoding.cross_validation import channel_blocks_of
from alignbase.compute.stats.encoding.influence import group_influence, inflation_of
from alignbase.compute.stats.encoding.ridge import RidgePath, Spectrum
from alignbase.compute.stats.encoding.training_noise import Alignment, channel_terms
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.parallel import THREADS, mapping
from alignbase.labelled.folds import Split
from alignbase.labelled.transfer import TransferFolds

# A band's kernel in a fold, as `Features.kernel` gives it.
KernelOf = Callable[[Split], np.ndarray]
# Of a band's variance, or of a z-scored channel. Less than this is what rounding leaves of the controls.
_NOTHING_LEFT = 1e-8
_ROUNDING = 1e-6
# Of the length of a prediction.
_SAME_PREDICTION = 1e-3


class ResidualRidge:
    """The ridge regression from what is left of a band in one fold.

    Its penalty leaves about as many degrees of freedom as the square root of the band's rank. That depends on
    no response, favours the band's main directions, and lets no single feature take over.

    Parameters
    ----------
    fitted, held_out : ndarray, shape (n_train or n_test, n_components)
        The residuals of the band's principal components, whose sum of squares was 1 in the training rows.
    """

    def __init__(self, fitted: np.ndarray, held_out: np.ndarray) -> None:
        self._vectors = np.zeros((len(fitted), 0), np.float32)
        self._held_out = np.zeros((len(held_out), 0), np.float32)
        if np.square(fitted).sum() > _NOTHING_LEFT:
            spectrum = Spectrum.of_columns(fitted.astype(np.float64), held_out.astype(np.float64))
            self._vectors = spectrum.vectors.astype(np.float32)
            self._held_out = (spectrum.held_out / (spectrum.values + _penalty(spectrum.values))).astype(
                np.float32
            )

    def predict(self, residuals: np.ndarray) -> np.ndarray:
        """Predict the held-out rows from the training rows' residuals, shape (n_train, n_channels)."""
        return self._held_out @ (self._vectors.T @ residuals)

    @cached_property
    def hat_matrix(self) -> np.ndarray:
        return self._held_out @ self._vectors.T


def _penalty(eigenvalues: np.ndarray) -> float:
    def excess(log_penalty: float) -> float:
        return (eigenvalues / (eigenvalues + np.exp(log_penalty))).sum() - np.sqrt(len(eigenvalues)) + 0.5

    return float(np.exp(brentq(excess, np.log(eigenvalues.min()) - 10, np.log(eigenvalues.max()) + 20)))


def apart_from(values: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """Make each column of (n_rows, n_channels) orthogonal to the same column of `others`, and of length 1."""
    least = _SAME_PREDICTION / np.sqrt(len(values))
    axes: list[np.ndarray] = []
    for own in (*others, values):
        own, _ = unit_columns(own, 0)
        for axis in axes:
            own -= axis * np.einsum("ij,ij->j", axis, own)
        axes.append(unit_columns(own, least)[0])
    return axes[-1]


def _residual_ridge(kernel: np.ndarray, controls: RidgePath) -> ResidualRidge:
    band = Spectrum.of_kernel(kernel)
    lengths = np.sqrt(band.values)
    left, predicted = controls.residuals(band.vectors)
    return ResidualRidge(left * lengths, band.held_out / lengths - predicted * lengths)


def residual_correlations(
    bands: Sequence[KernelOf], controls: Sequence[KernelOf], responses: Sequence[np.ndarray], fitting: Fitting
) -> LinearScores:
    """Correlate the held-out residuals of each channel with their prediction from each band's residuals.

    Parameters
    ----------
    bands, controls : sequence of callable
        Each gives a kernel with a trace of 1. The controls' are added up.
    responses : sequence of ndarray, each (n_items, n_channels)
        One for each participant.
    fitting : Fitting
        The folds and the device.

    Returns
    -------
    LinearScores
        The mean over folds and channels, with the bands in the place of layers.
    """
    folds = fitting.folds
    is_transfer = isinstance(folds, TransferFolds)
    terms = np.zeros((len(folds.fold), len(responses), len(bands)))
    of_training = []
    threads = THREADS if fitting.device.is_thread_safe else 1
    with fitting.device.full_precision(), mapping(threads) as in_parallel:
        for split in folds.splits:
            kernel = np.sum([control(split) for control in controls], axis=0)
            spectrum = Spectrum.of_kernel(kernel)
            path = RidgePath(spectrum, folds.training_groups(split), split.training_sets, (), fitting.device)
            ridges = list(in_parallel(lambda band: _residual_ridge(band(split), path), bands))  # noqa: B023
            of_block = partial(_terms, path, _residual_ridge(kernel, path), ridges, split, is_transfer)
            by_person = [
                sum(in_parallel(of_block, (values[:, block] for block in channel_blocks_of(values))))
                / values.shape[1]
                for values in responses
            ]
            terms[split.test], own = np.split(np.stack(by_person, axis=1), [len(split.test)])
            of_training.append(own)
    r = terms.sum(axis=0) / len(folds)
    influence = inflation_of(folds) * group_influence(terms, folds)
    return LinearScores(
        r, Alignment.of(of_training, folds).widened(r, influence) if is_transfer else influence
    )


def _terms(
    path: RidgePath,
    of_controls: ResidualRidge,
    ridges: Sequence[ResidualRidge],
    split: Split,
    with_training: bool,
    responses: np.ndarray,
) -> np.ndarray:
    """Return each held-out item's terms in r, summed over these channels, shape (n_test, n_bands).

    With `with_training`, the training rows' terms in the `Alignment` follow.
    """
    block = ScaledBlock.of(split, responses)
    left, predicted = path.residuals(block.fitted)
    measured, _ = unit_columns(split.detrended(block.held_out - predicted), _ROUNDING)
    known = [split.detrended(predicted), split.detrended(of_controls.predict(left))]
    predictions = (apart_from(split.detrended(ridge.predict(left)), known) for ridge in ridges)
    terms = np.column_stack([np.vecdot(measured, own) for own in predictions])
    if not with_training:
        return terms
    measured = apart_from(measured, known)
    of_training = [channel_terms(ridge.hat_matrix, left, measured).sum(axis=1) for ridge in ridges]
    return np.vstack([terms, np.column_stack(of_training)])
