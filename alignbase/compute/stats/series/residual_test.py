"""The test of `encoding.residual_test` on a continuous recording, with penalties from held-out stretches."""

from collections.abc import Sequence

import numpy as np

from alignbase.compute.stats.encoding.residual_test import ResidualRidge, apart_from
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.parallel import mapping
from alignbase.compute.stats.series.channels import (
    centred_in_runs,
    channel_blocks,
    detrended_in_runs,
    read_block,
)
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
        self._of_controls = self._ridges(self._controls)

    def _penalties(self, values: np.ndarray) -> list[PenaltyChoice]:
        with mapping(self._threads) as in_parallel:
            return choose_penalties(self._controls, values, self._folds, in_parallel)

    def _ridges(self, bands: WeightedBands) -> list[ResidualRidge]:
        """Make each fold's regression from what the controls leave of some bands."""
        folds = self._folds
        # The components come from all samples, since they use nothing of the recording.
        (spectrum,) = bands.spectra(folds.holding_out(np.zeros(len(folds.fold), dtype=bool)), [0])
        components = np.ascontiguousarray(spectrum.vectors.T[-MOST_COMPONENTS:], np.float32)
        lengths = np.sqrt(spectrum.values[-MOST_COMPONENTS:])
        if not len(components):
            return [
                ResidualRidge(np.zeros((len(own.train), 0)), np.zeros((len(own.test), 0)))
                for own in folds.splits
            ]
        choices = self._penalties(components)

        def ridge(fold: int) -> ResidualRidge:
            regression = FoldRegression(self._controls, folds, fold, choices[fold])
            fitted, held_out = regression.residuals(components, slice(None), folds.clock.run)
            return ResidualRidge(fitted.T * lengths, held_out.T * lengths)

        with mapping(self._threads) as in_parallel:
            return list(in_parallel(ridge, range(len(folds))))

    def correlation(self, band: SeriesBand) -> LinearScores:
        """Correlate the held-out residuals with their prediction from the band's, as one layer."""
        ridges = self._ridges(WeightedBands.of([band], np.ones((1, 1))))
        with mapping(self._threads) as in_parallel:
            sums = list(in_parallel(self._fold_sums, range(len(ridges)), ridges))
        scores = StretchScores(StretchSums.joined(sums), self._folds)
        return scores.by_participant(scores.r, scores.r_influence, self._series.owner)

    def _fold_sums(self, fold: int, ridge: ResidualRidge) -> StretchSums:
        folds = self._folds
        values = self._series.values
        regression = FoldRegression(self._controls, folds, fold, self._choices[fold])
        test = regression.split.test
        runs = folds.clock.run[test]
        parts = []
        for channels in channel_blocks(values):
            responses = read_block(values, channels)
            fitted, held_out = regression.residuals(responses, channels, folds.clock.run)
            predictions = (
                ridge.predict(fitted.T).T,
                regression.predict(responses, channels),
                self._of_controls[fold].predict(fitted.T).T,
            )
            of_band, *known = (detrended_in_runs(centred_in_runs(own, runs), runs).T for own in predictions)
            measured = detrended_in_runs(held_out, runs)
            parts.append(StretchSums.of(measured, apart_from(of_band, known).T, folds.group[test]))
        return StretchSums.joined(parts, axis=1)
