"""Events and continuous recordings that are already in memory, under the same checks as files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.ingest.brain.regions import Anatomy
from alignbase.ingest.series.clocks import common_clock
from alignbase.ingest.series.event_vectors import stacked_layers
from alignbase.ingest.series.formats import series_axes_problem, split_series
from alignbase.ingest.series.runs import RunSettings, person_series
from alignbase.ingest.series.timelines import check_times
from alignbase.labelled.dependence import numbered
from alignbase.labelled.series import TimeSeries, with_counterparts
from alignbase.labelled.timeline import Events, EventVectors

_ARGUMENT = Path("The array")  # what messages name in place of a file
# The name of a timeline's only run.
ONLY_RUN = "all"


def _is_list_of_arrays(values: Any) -> bool:
    return (
        isinstance(values, list | tuple)
        and len(values) > 0
        and np.ndim(values[0]) >= 1
        and hasattr(values[0], "shape")
    )


def _refuse_mapping(values: object) -> None:
    if isinstance(values, Mapping):
        raise InputError("Give the arrays as a list, and their keys as `names`.")


def _names(names: Iterable[object] | None, count: int) -> tuple[str, ...]:
    given = tuple(map(str, range(1, count + 1) if names is None else names))
    if len(set(given)) != count or len(given) != count:
        raise InputError(
            f"There are {count} matrices, which need as many different names, not {listing(given)}."
        )
    return given


def as_events(
    values: ArrayLike,
    onsets: ArrayLike,
    offsets: ArrayLike | None = None,
    *,
    runs: Iterable[object] | None = None,
    names: Iterable[str] | None = None,
    axes: Sequence[str] = (),
) -> EventVectors:
    """Give a model's vectors their times in a story or a film.

    Parameters
    ----------
    values : array_like of shape ([n_layers,] n_events, n_features), or a list of matrices
        One matrix for each layer.
    onsets, offsets : array_like of shape (n_events,)
        In seconds, in order within each run. Without offsets, events have no duration.
    runs : iterable of length n_events, optional
        Each event's run, where there are several.
    names : iterable of str, optional
        The layers. By default "1", "2"...
    axes : sequence of str, optional
        A name for each dimension, with "item" for the events.

    Returns
    -------
    EventVectors
    """
    _refuse_mapping(values)
    onset = np.asarray(onsets, float)
    offset = onset if offsets is None else np.asarray(offsets, float)
    labels = [ONLY_RUN] * onset.size if runs is None else list(map(str, runs))
    if not onset.shape == offset.shape == (len(labels),) or not (
        len(labels) and np.isfinite([onset, offset]).all()
    ):
        raise InputError("`onsets`, `offsets` and `runs` must each have a value for every event.")
    events = Events(tuple(dict.fromkeys(labels)), numbered(labels), onset, offset)
    check_times(events, [f"Event {number:,}" for number in range(1, len(events) + 1)])
    arrays: Any = values if _is_list_of_arrays(values) and np.ndim(values[0]) == 2 else [values]  # type: ignore[index]
    is_event = np.ones(len(events), bool)
    layers = [
        layer
        for array in arrays
        for layer in stacked_layers(str(_ARGUMENT), np.asarray(array), axes, is_event)
    ]
    return EventVectors(events, _names(names, len(layers)), tuple(layers))


def as_time_series(
    values: ArrayLike,
    interval: float,
    *,
    start: float | Sequence[float] = 0,
    run_lengths: Sequence[int] = (),
    runs: Sequence[object] = (),
    repeats: bool = False,
    high_pass: float | None = None,
    names: Iterable[str] | None = None,
    axes: Sequence[str] = (),
) -> TimeSeries:
    """Put continuous recordings on a timeline's clock, and z-score each channel within each run.

    Parameters
    ----------
    values : array_like of shape (n_samples, n_channels), or a list of such arrays
        One for each participant. Data frames are matched by their columns' names.
    interval : float
        The seconds between samples.
    start : float or sequence of float
        The timeline's time at a run's first sample, or one for each run.
    run_lengths : sequence of int, optional
        The samples in each run, where an array holds several.
    runs : sequence, optional
        The run of `as_events` that each of those is of. By default all are of its only one.
    repeats : bool
        Whether to average runs that have the same name and start.
    high_pass : float, optional
        Drifts below this frequency, in Hz, are removed.
    names : iterable of str, optional
        The participants. By default "1", "2"...
    axes : sequence of str, optional
        A name for each dimension of an array, such as ``["time", "participant"]``.

    Returns
    -------
    TimeSeries
    """
    require("analysis", "A time series")
    if not (0 < interval <= 60 and (high_pass is None or high_pass > 0) and np.isfinite(start).all()):
        raise InputError(
            "`interval` and `start` are in seconds and `high_pass` in Hz, and only `start` may be 0 or less."
        )
    if problem := series_axes_problem(axes):
        raise InputError(f"{problem[0].upper()}{problem[1:]}.")
    _refuse_mapping(values)
    files = []
    arrays: Any = values if _is_list_of_arrays(values) else [values]
    for array in arrays:
        # A copy, since cleaning overwrites it.
        copy = np.ma.filled(np.ma.array(array, dtype=np.float32, copy=True), np.nan)
        parts = list(split_series(_ARGUMENT, copy, axes, Anatomy()))
        if not axes and all(isinstance(name, str) for name in getattr(array, "columns", [None])):
            parts = [part.named(list(array.columns)) for part in parts]
        owners = dict.fromkeys(part.recording.name for part in parts)
        files += [[part for part in parts if part.recording.name == owner] for owner in owners]
    listed = list(map(str, runs))
    settings = RunSettings(
        list(dict.fromkeys(listed)) or [ONLY_RUN],
        interval,
        np.atleast_1d(start).astype(float).tolist(),
        listed,
        list(run_lengths),
        repeats=repeats,
        high_pass=high_pass,
    )
    people = {
        name: person_series(name, [(parts, None)], settings)
        for name, parts in zip(_names(names, len(files)), files, strict=True)
    }
    clock = common_clock({name: person.clock for name, person in people.items()}, shared=False)
    channels = pl.concat(
        person.channels.with_columns(position=pl.lit(position, pl.Int64))
        for position, person in enumerate(people.values(), 1)
    )
    rows = [
        person.rows(person.channels["column"].to_numpy()).take(person.clock.samples_of(clock), axis=1)
        for person in people.values()
    ]
    return TimeSeries(
        clock,
        tuple(people),
        np.vstack(rows),
        with_counterparts(channels.drop("column"), [person.space for person in people.values()]),
        np.array([person.repeats for person in people.values()]),
    )
