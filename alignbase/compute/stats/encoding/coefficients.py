"""The weights and the predictions of a layer's ridge regressions, which scoring alone never keeps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alignbase.compute.stats.encoding.blocks import ScaledBlock
from alignbase.compute.stats.encoding.devices import Device
from alignbase.compute.stats.encoding.ridge import Features, RidgePath, Spectrum
from alignbase.compute.stats.series.penalties import choose_penalties
from alignbase.compute.stats.series.predictors import OneLayer
from alignbase.labelled.fit_inputs import FitInputs
from alignbase.labelled.folds import Split
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.time_folds import TimeFolds
from alignbase.labelled.trials import item_means

_BLOCK_VALUES = 2**23


class Solution(NamedTuple):
    """One fold's fit to some columns of the responses, in their own unit.

    Attributes
    ----------
    columns : slice
    measured, predicted : ndarray, shape (n_test, n_columns)
    mean, penalties : ndarray, shape (n_columns,)
        The training mean, and scikit-learn's `alpha`.
    along : ndarray, shape (rank, n_columns)
        The coefficients of the `Spectrum`'s vectors.
    """

    columns: slice
    measured: np.ndarray
    predicted: np.ndarray
    mean: np.ndarray
    penalties: np.ndarray
    along: np.ndarray


class RidgeFits:
    """Fits a layer again, with the penalties that `encode_layers` or `encode_series` chose.

    Attributes
    ----------
    splits : list of Split
        The folds', and last one that trains on all rows.
    responses : list of ndarray, each (n_rows, n_columns)
        Side by side they are all participants' channels, each with its time points adjacent.
    """

    def __init__(self, inputs: FitInputs) -> None:
        self._inputs = inputs
        self._features = Features(inputs.features, inputs.standardize)
        folds = inputs.folds
        self.splits = [*folds.splits, folds.holding_out(np.zeros(len(folds.fold), dtype=bool))]
        target = inputs.responses
        self._series_penalties = None
        if isinstance(target, TimeSeries):
            assert isinstance(folds, TimeFolds)
            self.responses = [target.values.T]
            layer = OneLayer(self._features, inputs.penalties)
            errors = np.nan_to_num(
                [choice.errors[0] for choice in choose_penalties(layer, target.values, folds, map)]
            )
            self._series_penalties = layer.penalties[
                np.vstack([errors, errors.sum(axis=0)[None]]).argmin(axis=1)
            ]
        else:
            means = (item_means(array, target.items) for array in target.arrays)
            self.responses = [values.reshape(len(values), -1) for values in means]

    def solve(self, number: int) -> tuple[Spectrum, Iterator[Solution]]:
        """Decompose the features in one of the `splits`, and yield its fit to each block of columns."""
        split = self.splits[number]
        spectrum = Spectrum.of(self._features, split)
        return spectrum, self._solutions(number, spectrum)

    def _solutions(self, number: int, spectrum: Spectrum) -> Iterator[Solution]:
        split = self.splits[number]
        groups = self._inputs.folds.training_groups(split)
        if self._series_penalties is None:
            path = RidgePath(spectrum, groups, split.training_sets, self._inputs.penalties, Device())
        for columns, values in self._blocks():
            fitted, held_out, mean = split.centred(values)
            if self._series_penalties is None:
                penalties = ScaledBlock.of(split, values).predict(path, Device()).penalties
                measured = held_out + mean
            else:
                penalties = self._series_penalties[number, columns]
                measured = values[split.test]
            along = spectrum.vectors.T @ fitted / (spectrum.values[:, None] + penalties)
            yield Solution(columns, measured, spectrum.held_out @ along + mean, mean, penalties, along)

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        step = max(_BLOCK_VALUES // max(self._inputs.features.shape), 64)
        start = 0
        for values in self.responses:
            for first in range(0, values.shape[1], step):
                block = values[:, first : first + step]
                yield slice(start, start + block.shape[1]), block
                start += block.shape[1]

    def held_out_features(self, split: Split) -> np.ndarray:
        """Return the features that a fold predicts from, which lack the offset of any set of runs."""
        _, held_out, mean = split.centred(self._inputs.features)
        return held_out + mean

    def weights(self, number: int) -> Iterator[tuple[Solution, np.ndarray, np.ndarray]]:
        """Yield each `Solution` of a split with its weights, (n_features, n_columns), and its intercepts."""
        split = self.splits[number]
        spectrum, solutions = self.solve(number)
        _, _, feature_means = split.centred(self._inputs.features)
        for solution in solutions:
            weights = self._features.weights(split, spectrum.vectors @ solution.along)
            yield solution, weights, solution.mean - feature_means @ weights
