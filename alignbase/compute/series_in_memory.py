"""A continuous recording and its models' delayed features, prepared as a study prepares them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from alignbase.compute import stats
from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.time_folds import TimeFolds, gap_in_samples, make_time_folds
from alignbase.labelled.timeline import EventVectors

Delays = float | Sequence[float] | Mapping[str, float]


@dataclass(frozen=True, eq=False)
class DelayedLayers:
    """A model's layers, each of which is delayed when it is asked for. `weights` are from `delay_weights`."""

    model: EventVectors
    weights: Sequence[Any]
    resampling: str
    standardize: bool

    def layer(self, position: int) -> "stats.Features":
        from alignbase.labelled.delays import delayed

        return stats.Features(delayed(self.model.values[position], self.weights), self.standardize)

    def __iter__(self) -> Iterator["stats.Features"]:
        return map(self.layer, range(len(self.model.names)))


@dataclass(frozen=True, eq=False)
class PreparedSeries:
    bands: list[DelayedLayers]
    delays: list[float]
    folds: TimeFolds


def prepare_series(
    models: Sequence[Any],
    target: TimeSeries,
    delays: Delays | None = None,
    folds: Any = 5,
    gap: float | None = None,
    test_runs: Sequence[object] | str = (),
    resampling: Any = None,
    standardize: bool = False,
) -> PreparedSeries:
    """Check the arguments of `encode`, and make the folds."""
    require("analysis", "An encoding model")
    from alignbase.ingest.series.clocks import check_fit
    from alignbase.ingest.series.in_memory import ONLY_RUN
    from alignbase.ingest.series.stories import named_alike
    from alignbase.ingest.study.series_settings import DelaySpan, check_delays, listed_delays
    from alignbase.labelled.delays import Resampler, default_resampler, delay_weights

    if not all(isinstance(model, EventVectors) for model in models):
        raise InputError("A time series needs vectors with times: wrap the features in alignbase.as_events.")
    if resampling not in (None, *get_args(Resampler)):
        raise InputError(f"resampling must be one of {listing(get_args(Resampler))}, not {resampling!r}.")
    if delays is None or not np.size(np.asarray(delays)):
        raise InputError("A time series needs `delays`, in seconds, such as [2, 4, 6, 8] for fMRI.")
    if gap is not None and not 0 <= gap < np.inf:
        raise InputError(f"gap must be 0 or more seconds, not {gap!r}.")
    held_out = [str(run) for run in np.asarray(test_runs).ravel().tolist()]
    if not isinstance(folds, int | np.integer | str) or (held_out and folds != 5):
        raise InputError(
            'The `folds` of a time series are a number or "run", and have no effect on `test_runs`.'
        )
    clock = target.clock
    try:
        given = DelaySpan(**delays) if isinstance(delays, Mapping) else tuple(np.atleast_1d(delays).tolist())
        check_delays(given)
        listed = listed_delays(given, clock.interval)
        n_gap = stats.default_gap(target, listed) if gap is None else gap_in_samples(gap, clock.interval)
        dealt = make_time_folds(clock, n_gap, folds if isinstance(folds, str) else int(folds), held_out)
    except (InputError, ValueError) as error:
        raise InputError(f"{str(error)[0].upper()}{str(error)[1:]}.") from error
    stories = list(dict.fromkeys(run.story for run in clock.runs))

    def band(model: EventVectors) -> DelayedLayers:
        events = model.events
        if not set(stories) <= set(events.stories) or stories == [ONLY_RUN]:
            events = named_alike(events, stories, "The `runs` of as_events and of as_time_series")
        places = tuple(f"Event {number:,}" for number in range(1, len(events) + 1))
        check_fit(events, places, clock, cropped_at=np.inf, is_recorded=False)
        resampler = resampling or default_resampler(events, clock.interval)
        return DelayedLayers(model, delay_weights(events, clock, listed, resampler), resampler, standardize)

    return PreparedSeries(list(map(band, models)), listed, dealt)
