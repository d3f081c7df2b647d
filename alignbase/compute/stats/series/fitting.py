"""Predicting the held-out samples of each fold, and scoring them stretch by stretch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from alignbase.compute.stats.series.channels import (
    centred_in_runs,
    channel_blocks,
    detrended_in_runs,
    read_block,
)
from alignbase.compute.stats.series.penalties import InParallel, PenaltyChoice
from alignbase.compute.stats.series.predictors import Predictors
from alignbase.compute.stats.series.stretches import StretchSums
from alignbase.labelled.time_folds import TimeFolds


class FoldRegression:
    """One fold's ridge regressions, on the kernels that count."""

    def __init__(self, predictors: Predictors, folds: TimeFolds, fold: int, choice: PenaltyChoice) -> None:
        self.split = folds.split(fold)
        self._choice = choice
        self._kernels = []
        self.varies = False
        for spectrum in predictors.spectra(self.split, choice.candidates):
            self.varies |= bool(len(spectrum.values))
            shrinkage = spectrum.values / (spectrum.values + predictors.penalties[:, None])
            parts = spectrum.vectors, shrinkage, (spectrum.held_out / spectrum.values).T
            self._kernels.append([np.ascontiguousarray(part, np.float32) for part in parts])

    def predict(self, responses: np.ndarray, channels: slice) -> np.ndarray:
        """Predict these channels' held-out samples, less the training mean. (n_channels, n_test)."""
        predicted = np.zeros((len(responses), len(self.split.test)), np.float32)
        for weights, _, held_out in self._weights(responses, channels):
            predicted += weights @ held_out
        return predicted

    def residuals(
        self, responses: np.ndarray, channels: slice, runs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what the fit leaves of the training and of the held-out samples, centred in their `runs`."""
        train = self.split.train
        test = self.split.test
        fitted = responses.take(train, axis=1)
        held_out = responses.take(test, axis=1)
        for weights, vectors, of_held_out in self._weights(responses, channels):
            fitted -= weights @ vectors.T
            held_out -= weights @ of_held_out
        return centred_in_runs(fitted, runs[train]), centred_in_runs(held_out, runs[test])

    def _weights(self, responses: np.ndarray, channels: slice) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield each kernel's weights on its eigenvectors, and those in the training and held-out rows."""
        # The eigenvectors are orthogonal to the intercepts, so the responses need no centring.
        trained = responses.take(self.split.train, axis=1)
        for (vectors, shrinkage, held_out), shares in zip(
            self._kernels, self._choice.shares(channels), strict=True
        ):
            yield (trained @ vectors) * (shares.T.astype(np.float32) @ shrinkage), vectors, held_out


class Traces(NamedTuple):
    """Held-out samples of the mean over all channels, and of one `channel`. Each of shape (n_test,)."""

    mean_measured: np.ndarray
    mean_predicted: np.ndarray
    measured: np.ndarray
    predicted: np.ndarray


@dataclass(frozen=True, eq=False)
class SeriesFit:
    """The result of `fit_series`.

    Attributes
    ----------
    sums, detrended : StretchSums
        The second are without the linear trend of each run's part of a fold. Where features and responses
        both drift, the training samples on a fold's two sides give that trend away, across any gap.
    varies : bool
        Whether the features vary in any fold.
    traces : list of Traces
        One for each fold.
    channel : int
        The channel of the traces. It scores best in the first fold.
    """

    sums: StretchSums
    detrended: StretchSums
    varies: bool
    traces: list[Traces]
    channel: int


def fit_series(
    predictors: Predictors,
    values: np.ndarray,
    folds: TimeFolds,
    choices: Sequence[PenaltyChoice],
    in_parallel: InParallel,
) -> SeriesFit:
    """Fit each fold, and score its predictions. They and the responses lose each run's mean in the fold.

    Parameters
    ----------
    predictors : Predictors
    values : ndarray of float32, shape (n_channels, n_samples)
    folds : TimeFolds
    choices : sequence of PenaltyChoice
        One for each fold.
    in_parallel : callable
        A `map` that keeps the order.

    Returns
    -------
    SeriesFit
    """
    sums: list[StretchSums] = []
    detrended = []
    traces = []
    varies = False
    channel = 0
    for fold in in_parallel(partial(_fit_fold, predictors, values, folds), range(len(folds)), choices):
        if not sums:
            channel = int(fold.sums.r_terms.sum(axis=0).argmax())
        sums.append(fold.sums)
        detrended.append(fold.detrended)
        varies |= fold.regression.varies
        measured, predicted = _held_out(fold.regression, values, folds, slice(channel, channel + 1))
        traces.append(Traces(fold.mean_measured, fold.mean_predicted, measured[0], predicted[0]))
    return SeriesFit(StretchSums.joined(sums), StretchSums.joined(detrended), varies, traces, channel)


class _FittedFold(NamedTuple):
    regression: FoldRegression
    sums: StretchSums
    detrended: StretchSums
    mean_measured: np.ndarray
    mean_predicted: np.ndarray


def _fit_fold(
    predictors: Predictors, values: np.ndarray, folds: TimeFolds, fold: int, choice: PenaltyChoice
) -> _FittedFold:
    regression = FoldRegression(predictors, folds, fold, choice)
    stretches = folds.group[regression.split.test]
    runs = folds.clock.run[regression.split.test]
    means = np.zeros((2, len(stretches)))
    sums = []
    detrended = []
    for channels in channel_blocks(values):
        measured, predicted = _held_out(regression, values, folds, channels)
        means += np.array([measured.sum(axis=0), predicted.sum(axis=0)]) / len(values)
        sums.append(StretchSums.of(measured, predicted, stretches))
        detrended.append(
            StretchSums.of(detrended_in_runs(measured, runs), detrended_in_runs(predicted, runs), stretches)
        )
    return _FittedFold(
        regression, StretchSums.joined(sums, axis=1), StretchSums.joined(detrended, axis=1), *means
    )


def _held_out(
    regression: FoldRegression, values: np.ndarray, folds: TimeFolds, channels: slice
) -> Iterator[np.ndarray]:
    """Yield some channels' measured samples, and then the predicted ones."""
    responses = read_block(values, channels)
    test = regression.split.test
    for samples in (responses.take(test, axis=1), regression.predict(responses, channels)):
        yield centred_in_runs(samples, folds.clock.run[test])
