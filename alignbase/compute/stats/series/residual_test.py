"""The test of `encoding.residual_test` on a continuous recording, with penalties from held-out stretches."""

from collections.abc import Sequence

import numpy as np

from alignbase.compute.stats.encoding.residual_test import ResidualRidge
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.parallel import mapping
from alignbase.compute.stats.series.channels import channel_blocks, detrended_in_runs, read_block
from alignbase.compute.stats.series.fitting import FoldRegression
from alignbase.compute.stats.series.layers import threads_for
from alignbase.compute.stats.series.penalties import PenaltyChoice, choose_penalties
from alignbase.compute.stats.series.predictors import SeriesBand, WeightedBands
from alignbase.compute.stats.series.stretches import StretchScores, StretchSums
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.time_folds import TimeFolds

MOST_COMPONENTS = 500


class ResidualSeries:
    """A recording, with some controls to regress out of it and out of any band."""

    def __init__(self, controls: Sequence[SeriesBand], series: TimeSeries, folds: TimeFolds) -> None:
        self._controls = WeightedBands.of(controls, np.ones((1, len(controls))))
        self._series = series
        self._folds = folds
        self._threads = threads_for(len(series.clock), sum(band.width for band in controls))
        self._choices = self._penalties(series.values)

    def _penalties(self, values: np.ndarray) -> list[PenaltyChoice]:
        with mapping(self._threads) as in_parallel:
            return choose_penalties(self._controls, values, self._folds, in_parallel)

    def correlation(self, band: SeriesBand) -> LinearScores:
        """Correlate the held-out residuals with their prediction from the band's, as one layer."""
        folds = self._folds
        # The components come from all samples, since they use nothing of the recording.
        whole = folds.holding_out(np.zeros(len(folds.fold), dtype=bool))
        (spectrum,) = WeightedBands.of([band], np.ones((1, 1))).spectra(whole, [0])
        components = np.ascontiguousarray(spectrum.vectors.T[-MOST_COMPONENTS:], np.float32)
        lengths = np.sqrt(spectrum.values[-MOST_COMPONENTS:])
        if not len(components):
            n_people = len(self._series.names)
            return LinearScores(np.zeros((n_people, 1)), np.zeros((len(folds.tested_groups), n_people, 1)))
        choices = self._penalties(components)

        def sums(fold: int) -> StretchSums:
            regression = FoldRegression(self._controls, folds, fold, choices[fold])
            fitted, held_out = regression.residuals(components, slice(None), folds.clock.run)
            return self._fold_sums(fold, ResidualRidge(fitted.T * lengths, held_out.T * lengths))

        with mapping(self._threads) as in_parallel:
            scores = StretchScores(StretchSums.joined(list(in_parallel(sums, range(len(folds))))), folds)
        return scores.by_participant(scores.r, scores.r_influence, self._series.owner)

    def _fold_sums(self, fold: int, ridge: ResidualRidge) -> StretchSums:
        folds = self._folds
        values = self._series.values
        regression = FoldRegression(self._controls, folds, fold, self._choices[fold])
        runs = folds.clock.run[regression.split.test]
        parts = []
        for channels in channel_blocks(values):
            fitted, held_out = regression.residuals(read_block(values, channels), channels, folds.clock.run)
            measured = detrended_in_runs(held_out, runs)
            predicted = detrended_in_runs(ridge.predict(fitted.T).T, runs)
            parts.append(StretchSums.of(measured, predicted, folds.group[regression.split.test]))
        return StretchSums.joined(parts, axis=1)
