"""Putting participants on one clock, and checking that a timeline fits it."""

from collections.abc import Mapping

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.labelled.series import Clock, RecordedRun
from alignbase.labelled.timeline import Events

# A run may be this much shorter in one participant than in another. All are cut to the shortest.
MOST_MISSING = 0.05
# A scan is often stopped a little before the stimulus ends, and goes on for a while after it.
_EVENTS_BEYOND_SECONDS = 10
_SILENCE_SECONDS = 45
_SILENT_SHARE = 0.1


def common_clock(clocks: Mapping[str, Clock], shared: bool) -> Clock:
    """Return the samples that all participants have. With `shared`, runs that some lack are left out."""
    (first, reference), *_ = clocks.items()
    lengths = {}
    for name, clock in clocks.items():
        if not np.isclose(clock.interval, reference.interval, rtol=1e-5, atol=0):
            raise InputError(
                f"The participant {first!r} has a sample every {reference.interval:g} s, and {name!r} every "
                f"{clock.interval:g} s. Resample them to one rate, or give each group a target."
            )
        lengths[name] = {(run.story, run.start): run.n_samples for run in clock.runs}
    runs = []
    for story, start in dict.fromkeys(key for own in lengths.values() for key in own):
        sizes = {name: own.get((story, start), 0) for name, own in lengths.items()}
        if lacking := [name for name, size in sizes.items() if not size]:
            if shared:
                continue
            raise InputError(
                f"The run {story!r} is missing for {listing(lacking)}. Name them in `exclude_participants`, "
                "or set shared_items = true to keep the runs that all have."
            )
        shortest, longest = (pick(sizes, key=sizes.__getitem__) for pick in (min, max))
        if sizes[shortest] < (1 - MOST_MISSING) * sizes[longest]:
            raise InputError(
                f"The run {story!r} has {sizes[shortest]:,} samples for {shortest!r}, and "
                f"{sizes[longest]:,} for {longest!r}. Name one in `exclude_participants` or, if all begin "
                "together, `crop` them."
            )
        runs.append(RecordedRun(story, start, sizes[shortest]))
    if not runs:
        raise InputError("The participants have no run in common. Give each group a target.")
    return Clock(reference.interval, tuple(runs))


def check_fit(
    events: Events, places: tuple[str, ...], clock: Clock, cropped_at: float, is_recorded: bool
) -> None:
    """Refuse events beyond the recording, and a recording far beyond its events. `places` names their rows.

    Either shows a wrong unit, `interval`, `start` or `axes`, with which a fit would find nothing. Nothing
    after `cropped_at` need have been recorded.
    """
    causes = "Check that the times are in seconds, and the target's `interval`, `start` and `axes`"
    for story in dict.fromkeys(run.story for run in clock.runs):
        runs = [run for run in clock.runs if run.story == story]
        begin = min(run.start for run in runs)
        end = max(run.start + run.n_samples * clock.interval for run in runs)
        n_samples = sum(run.n_samples for run in runs)
        recorded = f"{n_samples:,} samples of {clock.interval:g} s, from {begin:g} to {end:g} s"
        rows = np.flatnonzero(events.story == events.stories.index(story))
        times = events.offset if is_recorded else events.onset
        for row in rows[np.minimum(times[rows], cropped_at) > end + _EVENTS_BEYOND_SECONDS]:
            raise InputError(
                f"{places[row]}: the time {times[row]:g} lies beyond the recording, which has {recorded}. "
                f"{causes}. If only a part was recorded, set crop = [{begin:g}, {end:g}]."
            )
        first = rows[0]
        last = rows[events.offset[rows].argmax()]
        allowed = max(_SILENCE_SECONDS, _SILENT_SHARE * (end - begin))
        is_apart = events.offset[last] <= begin or events.onset[first] >= end
        for row, time, silence in (
            (last, f"ends at {events.offset[last]:g}", end - events.offset[last]),
            (first, f"begins at {events.onset[first]:g}", events.onset[first] - begin),
        ):
            if silence > allowed or (is_apart and silence > 0):
                raise InputError(
                    f"{places[row]}: the timeline {time}, but the recording has {recorded}. {causes}. If "
                    f"nothing was presented in the rest, set crop = [{events.onset[first]:g}, "
                    f"{events.offset[last]:g}]."
                )
