"""How well anything could predict a continuous recording: from repeated runs, or else from other people."""

import numpy as np

from alignbase.compute.stats.series.channels import centred_in_runs, channel_blocks, read_block
from alignbase.compute.stats.series.stretches import StretchSums
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.time_folds import TimeFolds


def ceiling_kind(series: TimeSeries) -> str | None:
    """Say where a recording's ceilings come from, if it has any."""
    if (series.repeats > 1).any(axis=1).all():
        return "repeats"
    return "inter-subject correlation" if series.channels["counterpart"].is_duplicated().any() else None


def series_ceilings(series: TimeSeries, folds: TimeFolds) -> np.ndarray:
    """Estimate each channel's noise ceiling, on the samples that are scored.

    Parameters
    ----------
    series : TimeSeries
    folds : TimeFolds

    Returns
    -------
    ndarray, shape (n_channels,)
        If everyone has a repeated run, √(1 − σ² mean(1 / n) / v), where σ² is the variance among repeats, n
        a sample's number of repeats, and v the variance within folds. Otherwise the channel's correlation
        with the mean of the same channel in the other participants, scored as a prediction is. NaN if
        there is neither.
    """
    kind = ceiling_kind(series)
    if kind is None:
        return np.full(len(series.values), np.nan)
    return _from_repeats(series, folds) if kind == "repeats" else _from_others(series, folds)


def _from_repeats(series: TimeSeries, folds: TimeFolds) -> np.ndarray:
    runs = series.clock.run
    tests = [np.flatnonzero(folds.fold == fold) for fold in range(len(folds))]
    squares = np.zeros(len(series.values))
    for channels in channel_blocks(series.values):
        responses = read_block(series.values, channels)
        for test in tests:
            squares[channels] += np.square(centred_in_runs(responses[:, test], runs[test])).sum(axis=1)
    noise_shares = (1 / series.repeats[:, runs[np.concatenate(tests)]]).sum(axis=1)[series.owner]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(np.clip(1 - series.channels["noise"].to_numpy() * noise_shares / squares, 0, 1))


def _from_others(series: TimeSeries, folds: TimeFolds) -> np.ndarray:
    place = series.channels["counterpart"].to_numpy()
    by_place = np.argsort(place, stable=True)
    n_people = np.bincount(place)
    ceilings = np.full(len(place), np.nan)
    # Blocks of whole places, so that each holds everyone's channel.
    ends = np.cumsum(n_people)
    cuts = {ends[np.searchsorted(ends, block.stop)] for block in channel_blocks(series.values)}
    for rows in np.split(by_place, sorted(cuts)[:-1]):
        responses = read_block(series.values, slice(None))[rows]
        _, first_rows, own = np.unique(place[rows], return_index=True, return_inverse=True)
        others = np.add.reduceat(responses, first_rows)[own] - responses
        r = np.zeros(len(rows))
        for fold in range(len(folds)):
            test = np.flatnonzero(folds.fold == fold)
            measured, predicted = (
                centred_in_runs(x[:, test], series.clock.run[test]) for x in (responses, others)
            )
            r += StretchSums.of(measured, predicted, np.zeros(len(test), int)).r_terms[0]
        ceilings[rows] = np.where(n_people[place[rows]] > 1, r / len(folds), np.nan)
    return ceilings
