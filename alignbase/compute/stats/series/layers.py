"""Every layer of a model as an encoding model of a continuous recording."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alignbase.compute.stats.encoding.held_out import HeldOutScores
from alignbase.compute.stats.encoding.layers import false_discoveries
from alignbase.compute.stats.encoding.ridge import Features
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.compute.stats.numerics.parallel import THREADS, Advance, mapping, no_progress
from alignbase.compute.stats.series.ceilings import series_ceilings
from alignbase.compute.stats.series.fitting import SeriesFit, Traces, fit_series
from alignbase.compute.stats.series.penalties import InParallel, PenaltyChoice, choose_penalties
from alignbase.compute.stats.series.predictors import OneLayer, Predictors
from alignbase.compute.stats.series.stretches import StretchScores
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.significance import ALPHA
from alignbase.labelled.time_folds import TimeFolds

# A thread holds several copies of the features, in float64.
_THREAD_BYTES = 1.2e9


def threads_for(n_samples: int, width: int) -> int:
    """Count the fits that may run at once. A single one has the threads of the linear algebra."""
    return int(np.clip(_THREAD_BYTES // (24 * n_samples * min(width, n_samples)), 1, THREADS))


@dataclass(frozen=True, eq=False)
class LayerFit:
    """What is kept of one layer's fit.

    Attributes
    ----------
    r, r2, detrended_r : LinearScores
        Each participant's means over channels.
    channels : dict of ndarray, each (n_channels,)
        `r`, `r2`, `penalty` and `p`. NaN where a channel or the layer never varies.
    r_by_fold, inner_errors : ndarray, shape (n_folds,)
        The mean r, and the squared error that the training samples expect.
    r_by_delay : list of float
        The mean r of a fit with each delay alone.
    traces : DataFrame
        The rows of `predicted_series`.
    """

    r: LinearScores
    r2: LinearScores
    detrended_r: LinearScores
    channels: dict[str, np.ndarray]
    r_by_fold: np.ndarray
    inner_errors: np.ndarray
    r_by_delay: list[float]
    traces: pl.DataFrame


def fit_layer(
    layer: Features, series: TimeSeries, folds: TimeFolds, penalties: Sequence[float] = (), n_delays: int = 0
) -> LayerFit:
    """Predict every channel from one layer's delayed features.

    Parameters
    ----------
    layer : Features
        Of shape (n_samples, n_delays × n_features), delay by delay.
    series : TimeSeries
    folds : TimeFolds
    penalties : sequence of float
        Those to choose from. By default they follow the features' scale.
    n_delays : int
        If above 0, each delay is also fitted alone, with the penalties that were chosen for all together.

    Returns
    -------
    LayerFit
    """
    predictors = OneLayer(layer, penalties)
    with mapping(threads_for(*layer.values.shape)) as in_parallel:
        choices = choose_penalties(predictors, series.values, folds, in_parallel)
        fit = fit_series(predictors, series.values, folds, choices, in_parallel)
        r, r2 = participant_scores(fit, series, folds)
        r_by_delay = [float(r.mean[0])] * n_delays
        for number, values in enumerate(np.hsplit(layer.values, n_delays) if n_delays > 1 else ()):
            alone = OneLayer(replace(layer, values=values), predictors.penalties.tolist())
            r_by_delay[number] = _mean_r(alone, series, folds, choices, in_parallel)
    scores = StretchScores(fit.sums, folds)
    detrended = StretchScores(fit.detrended, folds)
    chosen = [predictors.penalties[np.nan_to_num(choice.errors[0]).argmin(axis=0)] for choice in choices]
    channels = {
        "r": scores.r,
        "r2": scores.r2,
        "penalty": np.exp(np.log(chosen).mean(axis=0)),
        "p": np.maximum(scores.p, detrended.p),
    }
    is_scored = scores.is_scored & fit.varies
    n_scored = np.bincount(series.owner, scores.is_scored).clip(1)
    weights = scores.is_scored / n_scored[series.owner] / len(series.names)
    return LayerFit(
        r,
        r2,
        detrended.by_participant(detrended.r, detrended.r_influence, series.owner),
        {name: np.where(is_scored, values, np.nan) for name, values in channels.items()},
        np.bincount(folds.fold_of_stretch, fit.sums.r_terms @ weights),
        np.array([choice.errors[0].min(axis=0) @ weights for choice in choices]),
        r_by_delay,
        _traces(fit, series, folds),
    )


def participant_scores(
    fit: SeriesFit, series: TimeSeries, folds: TimeFolds
) -> tuple[LinearScores, LinearScores]:
    """Return each participant's r and R², which are NaN if the features never vary."""
    scores = StretchScores(fit.sums, folds)
    r = scores.by_participant(scores.r, scores.r_influence, series.owner)
    r2 = scores.by_participant(scores.r2, scores.r2_influence, series.owner)
    if not fit.varies:
        r.scores[:] = np.nan
        r2.scores[:] = np.nan
    return r, r2


def _mean_r(
    predictors: Predictors,
    series: TimeSeries,
    folds: TimeFolds,
    choices: Sequence[PenaltyChoice],
    in_parallel: InParallel,
) -> float:
    r, _ = participant_scores(
        fit_series(predictors, series.values, folds, choices, in_parallel), series, folds
    )
    return float(r.mean[0])


def _traces(fit: SeriesFit, series: TimeSeries, folds: TimeFolds) -> pl.DataFrame:
    clock = series.clock
    rows = np.concatenate([np.flatnonzero(folds.fold == fold) for fold in range(len(folds))])
    columns = dict(zip(Traces._fields, np.hstack(fit.traces), strict=True))
    return pl.DataFrame(
        {
            "run": pl.Series(clock.story[rows].tolist(), dtype=pl.String),
            "time": clock.time[rows],
            "sample": rows + 1,
            "fold": folds.fold[rows] + 1,
            **columns,
        }
    ).with_columns(
        position=pl.lit(series.channels["position"][fit.channel], pl.Int64),
        channel=pl.lit(series.channels["channel"][fit.channel], pl.String),
    )


def encode_series(
    layers: Iterable[Features],
    n_layers: int,
    series: TimeSeries,
    folds: TimeFolds,
    delays: Sequence[float],
    penalties: Sequence[float] = (),
    advance: Advance = no_progress,
) -> tuple[HeldOutScores, Frames]:
    """Predict every channel of a continuous recording from every layer, by cross-validated ridge regression.

    Parameters
    ----------
    layers : iterable of Features
        Each of shape (n_samples, n_delays × n_features). One is in memory at a time.
    n_layers : int
    series : TimeSeries
    folds : TimeFolds
    delays : sequence of float
        In seconds, in the order of the features.
    penalties : sequence of float
        Those to choose from. By default they follow the features' scale.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    held_out : HeldOutScores
        What the inference on r needs.
    frames : dict of DataFrame
        "channels" and "encoding_fits" as from `encode_layers`, "delay_fits" with a row for each layer and
        delay, and "traces" with one for each layer and held-out sample.
    """
    fits = []
    for layer in layers:
        fits.append(fit_layer(layer, series, folds, penalties, len(delays)))
        advance(1 / n_layers)
    held_out = held_out_scores(fits, series)
    r = held_out.linear
    r2 = LinearScores.joined([fit.r2 for fit in fits])
    detrended = np.where(np.isnan(r.scores), np.nan, np.hstack([fit.detrended_r.scores for fit in fits]))
    channels = _channel_rows(fits, series, series_ceilings(series, folds))
    by_participant = channels.group_by("position", "layer", maintain_order=True).agg(
        ceiling=pl.col("ceiling").mean().clip(0, 1),
        n_channels=pl.len(),
        n_scored=pl.col("r").count(),
        n_significant=(pl.col("q") < ALPHA).sum(),
    )
    frames = {
        "channels": channels,
        "encoding_fits": by_participant.hstack(
            to_frame(r=r.scores.ravel(), r2=r2.scores.ravel(), detrended_r=detrended.ravel())
        ).with_columns(
            participant=pl.col("position"),
            n_folds=len(folds),
            n_held_out=int(np.count_nonzero(folds.fold >= 0)),
            n_groups=len(folds.tested_groups),
        ),
        "delay_fits": to_frame(
            layer=np.arange(len(fits)).repeat(len(delays)) + 1,
            delay=np.tile(delays, len(fits)).astype(float),
            r=np.ravel([fit.r_by_delay for fit in fits]),
        ),
        "traces": pl.concat(
            fit.traces.with_columns(layer=pl.lit(number, pl.Int64)) for number, fit in enumerate(fits, 1)
        ),
    }
    return held_out, frames


def held_out_scores(fits: Sequence[LayerFit], series: TimeSeries) -> HeldOutScores:
    """Put the layers' r side by side."""
    r = LinearScores.joined([fit.r for fit in fits])
    detrended = LinearScores.joined([fit.detrended_r for fit in fits])
    return HeldOutScores(r, len(series.clock), _nested(fits, r), detrended)


def _nested(fits: Sequence[LayerFit], r: LinearScores) -> float:
    """Average the r of the layer that each fold's training samples pick. NaN with a fixed penalty."""
    errors = np.array([fit.inner_errors for fit in fits])
    if np.isnan(errors).any() or np.isnan(r.mean).all():
        return np.nan
    picks = np.where(np.isnan(r.mean)[:, None], np.inf, errors).argmin(axis=0)
    return float(np.mean([fits[layer].r_by_fold[fold] for fold, layer in enumerate(picks)]))


def _channel_rows(fits: Sequence[LayerFit], series: TimeSeries, ceilings: np.ndarray) -> pl.DataFrame:
    """Lay out the scores by participant, layer and channel. `q` is over a person's channels and layers."""
    by_name = {name: np.array([fit.channels[name] for fit in fits]) for name in fits[0].channels}
    ceilings = np.where(np.isnan(by_name["r"]).all(axis=0), np.nan, ceilings)
    parts = []
    for person in range(len(series.names)):
        rows = np.flatnonzero(series.owner == person)
        numbers = {name: values[:, rows] for name, values in by_name.items()}
        numbers["q"] = false_discoveries(numbers["p"])
        each_layer = np.tile(rows, len(fits))
        scores = to_frame(
            layer=np.arange(len(fits)).repeat(len(rows)) + 1,
            time=np.full(len(each_layer), np.nan),
            **{name: values.ravel() for name, values in numbers.items()},
            ceiling=ceilings[each_layer],
        )
        parts.append(series.channels.select("channel", "x", "y", "z", "position")[each_layer].hstack(scores))
    return pl.concat(parts)
