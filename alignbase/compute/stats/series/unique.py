"""The variance of a continuous recording that only one of several feature spaces explains."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.encoding.banded import band_weights, unique_rows
from alignbase.compute.stats.encoding.ridge import Features
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.parallel import Advance, mapping, no_progress
from alignbase.compute.stats.series.fitting import fit_series
from alignbase.compute.stats.series.layers import participant_scores, threads_for
from alignbase.compute.stats.series.penalties import choose_penalties
from alignbase.compute.stats.series.predictors import SeriesBand, WeightedBands
from alignbase.compute.stats.series.residual_test import ResidualSeries
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.time_folds import TimeFolds


def _r2(model: WeightedBands, series: TimeSeries, folds: TimeFolds) -> LinearScores:
    with mapping(threads_for(len(series.clock), sum(band.width for band in model.bands))) as in_parallel:
        choices = choose_penalties(model, series.values, folds, in_parallel)
        fit = fit_series(model, series.values, folds, choices, in_parallel)
    return participant_scores(fit, series, folds)[1]


def series_beyond_controls(
    layers: Iterable[Features],
    n_layers: int,
    controls: Sequence[Sequence[Features]],
    series: TimeSeries,
    folds: TimeFolds,
    design: Design,
    advance: Advance = no_progress,
) -> pl.DataFrame:
    """Compute the held-out R² that each layer adds to the controls, and test it against 0, one-sided.

    Parameters
    ----------
    layers : iterable of Features
        Each of shape (n_samples, n_delays × n_features).
    n_layers : int
    controls : sequence of sequence of Features
        Each control's layers.
    series : TimeSeries
    folds : TimeFolds
    design : Design
        The target's `Design.for_held_out`, which deals the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    DataFrame
        Rows of the table `controlled_fits`.
    """
    held = list(map(SeriesBand, controls))
    weights = band_weights(1 + len(held))
    beyond = ResidualSeries(held, series, folds)
    with_layers = []
    residual = []
    for layer in layers:
        band = SeriesBand([layer])
        model = WeightedBands.of([band, *held], weights)
        with_layers.append(_r2(model, series, folds))
        residual.append(beyond.correlation(band))
        advance(1 / n_layers)
    reduced = _r2(model.without(0), series, folds)
    rows = unique_rows(
        LinearScores.joined(with_layers), reduced, LinearScores.joined(residual), design, folds
    )
    return rows.with_columns(layer=np.arange(len(with_layers)) + 1)


def series_unique_to_each(
    bands: Sequence[Sequence[Features]],
    series: TimeSeries,
    folds: TimeFolds,
    design: Design,
    advance: Advance = no_progress,
) -> pl.DataFrame:
    """Compute the held-out R² that is lost without each band, and test it against 0, one-sided.

    Parameters
    ----------
    bands : sequence of sequence of Features
        Each model's layers.
    series, folds, design, advance
        As for `series_beyond_controls`.

    Returns
    -------
    DataFrame
        Rows of the table `banded_fits`, one for each band.
    """
    whole = WeightedBands.of(list(map(SeriesBand, bands)), band_weights(len(bands)))
    scores = []
    for model in (whole, *map(whole.without, range(len(bands)))):
        scores.append(_r2(model, series, folds))
        advance(1 / (1 + len(bands)))
    residual = [
        ResidualSeries(whole.without(position).bands, series, folds).correlation(band)
        for position, band in enumerate(whole.bands)
    ]
    rows = unique_rows(
        scores[0], LinearScores.joined(scores[1:]), LinearScores.joined(residual), design, folds
    )
    return rows.drop("p_best", strict=False).with_columns(position=np.arange(len(bands)) + 1)
