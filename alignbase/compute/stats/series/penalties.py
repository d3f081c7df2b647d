"""Choosing each channel's penalty on held-out stretches.

Generalised cross-validation takes samples to be independent, and so picks far too small a penalty here.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from alignbase.compute.stats.encoding.mixture import NEGLIGIBLE, empirical_prior
from alignbase.compute.stats.encoding.ridge import Spectrum
from alignbase.compute.stats.series.channels import centred_in_runs, channel_blocks, read_block, spans_of
from alignbase.compute.stats.series.predictors import Predictors
from alignbase.labelled.time_folds import InnerFit, TimeFolds

# Eigenvalues within this share of a decade are shrunk alike while penalties are compared.
_BIN_WIDTH = 0.5
_BYTES_IN_CACHE = 8 * 2**20
_SAMPLED_CHANNELS = 1000
InParallel = Callable[..., Iterator[Any]]


class _Validation:
    """One inner fit's squared errors under every penalty, for the price of about one prediction.

    Under the penalty α, the prediction is the sum over eigenvectors k of h_k z_k / (e_k + α), where h_k is a
    column of `Spectrum.held_out` and z_k the responses along the eigenvector. Within a bin of eigenvalues
    around e, 1 / (e_k + α) is within a third of √(e / e_k) / (e + α). So each bin's part is predicted
    once, and each penalty only weighs the parts. The final fit is exact.
    """

    def __init__(self, spectrum: Spectrum, fit: InnerFit, runs: np.ndarray, penalties: np.ndarray) -> None:
        self._fit = fit
        self._runs = runs[fit.split.test]
        bins = np.floor(np.log10(spectrum.values) / _BIN_WIDTH)
        self._bins = spans_of(bins)
        middles = np.array([np.exp(np.log(spectrum.values[own]).mean()) for own in self._bins])
        factors = middles / (middles + penalties[:, None])
        # The measured responses are the last part, with the weight −1.
        weights = np.column_stack([factors, -np.ones(len(penalties))])
        self._pair_weights = np.einsum("ab,ac->bca", weights, weights).reshape(-1, len(penalties))
        self._vectors = spectrum.vectors.astype(np.float32)
        held_out = (
            spectrum.held_out.T
            / np.sqrt(spectrum.values * middles[np.unique(bins, return_inverse=True)[1]])[:, None]
        )
        self._held_out = [
            centred_in_runs(held_out[:, rows], self._runs[rows]).astype(np.float32)
            for rows, _ in fit.validations
        ]

    def errors(self, values: np.ndarray, channels: slice) -> list[np.ndarray]:
        """Return the errors on each validation set, each of shape (n_channels, n_penalties)."""
        responses = read_block(values, channels)
        split = self._fit.split
        along = responses.take(split.train, axis=1) @ self._vectors
        found = []
        for (rows, _), held_out in zip(self._fit.validations, self._held_out, strict=True):
            measured = centred_in_runs(responses.take(split.test[rows], axis=1), self._runs[rows])
            step = max(_BYTES_IN_CACHE // (4 * (len(self._bins) + 1) * max(len(rows), 1)), 16)
            some = (slice(start, start + step) for start in range(0, len(along), step))
            products = np.vstack([self._products(along[own], held_out, measured[own]) for own in some])
            found.append(products @ self._pair_weights)
        return found

    def _products(self, along: np.ndarray, held_out: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """Multiply each channel's parts with each other, shape (n_channels, n_parts²)."""
        parts = np.empty((len(along), len(self._bins) + 1, measured.shape[1]), np.float32)
        for number, own in enumerate(self._bins):
            np.matmul(along[:, own], held_out[own], out=parts[:, number])
        parts[:, -1] = measured
        return (parts @ parts.transpose(0, 2, 1)).reshape(len(parts), -1)


@dataclass(frozen=True, eq=False)
class PenaltyChoice:
    """What one fold's training samples say of the kernels and penalties.

    Attributes
    ----------
    errors : ndarray, shape (n_candidates, n_penalties, n_channels)
        The squared errors on the inner folds.
    log_prior : ndarray, shape (n_candidates, n_penalties), optional
        Where kernels and penalties are averaged. Otherwise each channel takes its best penalty.
    n_independent : float
        About how many independent samples are behind an error.
    """

    errors: np.ndarray
    log_prior: np.ndarray | None = None
    n_independent: float = 0

    @classmethod
    def averaging(cls, errors: np.ndarray, n_independent: float) -> "PenaltyChoice":
        sample = errors[..., :: errors.shape[-1] // _SAMPLED_CHANNELS + 1]
        prior = empirical_prior(_evidence(sample, n_independent).reshape(-1, sample.shape[-1]))
        return cls(errors, np.log(prior).reshape(errors.shape[:2]), n_independent)

    @property
    def candidates(self) -> list[int]:
        """The kernels that count."""
        if self.log_prior is None:
            return [0]
        return np.flatnonzero(np.exp(self.log_prior).sum(axis=1) > NEGLIGIBLE).tolist()

    def shares(self, channels: slice) -> np.ndarray:
        """Weigh the `candidates` and penalties for each channel, as (n_kept, n_penalties, n_channels)."""
        errors = self.errors[self.candidates][..., channels]
        if self.log_prior is None:
            return np.arange(errors.shape[1])[:, None] == errors.argmin(axis=1, keepdims=True)
        posterior = _evidence(errors, self.n_independent) + self.log_prior[self.candidates][..., None]
        return special.softmax(posterior, axis=(0, 1))


def _evidence(errors: np.ndarray, n_independent: float) -> np.ndarray:
    """Return the Gaussian log likelihood of errors whose variance is unknown."""
    return -n_independent / 2 * np.log(np.maximum(errors, 1e-20, dtype=np.float64))


def choose_penalties(
    predictors: Predictors, values: np.ndarray, folds: TimeFolds, in_parallel: InParallel
) -> list[PenaltyChoice]:
    """Validate every kernel and penalty within each fold's training samples.

    Parameters
    ----------
    predictors : Predictors
    values : ndarray of float32, shape (n_channels, n_samples)
    folds : TimeFolds
    in_parallel : callable
        A `map` that keeps the order.

    Returns
    -------
    list of PenaltyChoice
        One for each fold. With one kernel and one penalty, nothing is validated and the errors are NaN.
    """
    shape = len(folds), len(predictors), len(predictors.penalties), len(values)
    if shape[1:3] == (1, 1):
        return [PenaltyChoice(own) for own in np.full(shape, np.nan, np.float32)]
    errors = np.zeros(shape, np.float32)
    n_validated = np.zeros(len(folds))
    found = in_parallel(partial(_inner_errors, predictors, values, folds.clock.run), folds.inner_fits)
    for fit, of_fit in zip(folds.inner_fits, found, strict=True):
        for (rows, served), own in zip(fit.validations, of_fit, strict=True):
            errors[served] += own
            n_validated[served] += len(rows)
    if not predictors.is_averaged:
        return list(map(PenaltyChoice, errors))
    # Samples that are half a gap apart are nearly independent.
    n_independent = n_validated / max(folds.gap / 2, 1)
    return list(map(PenaltyChoice.averaging, errors, n_independent))


def _inner_errors(predictors: Predictors, values: np.ndarray, runs: np.ndarray, fit: InnerFit) -> np.ndarray:
    """Return one inner fit's errors, shape (n_validations, n_candidates, n_penalties, n_channels)."""
    errors = np.empty(
        (len(fit.validations), len(predictors), len(predictors.penalties), len(values)), np.float32
    )
    for candidate, spectrum in enumerate(predictors.spectra(fit.split, range(len(predictors)))):
        validation = _Validation(spectrum, fit, runs, predictors.penalties)
        for channels in channel_blocks(values):
            errors[:, candidate, :, channels] = np.transpose(validation.errors(values, channels), (0, 2, 1))
    return errors
