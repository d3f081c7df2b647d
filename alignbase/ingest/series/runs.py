"""One participant's files as runs on a timeline's clock."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from alignbase.errors import InputError, listing
from alignbase.ingest.brain.layout import Recording
from alignbase.ingest.brain.recordings import joined_sides
from alignbase.ingest.series.cleaning import clean, decimated
from alignbase.ingest.series.clocks import MOST_MISSING
from alignbase.ingest.series.formats import SeriesFormat, SeriesPart, read_parts
from alignbase.ingest.series.stories import are_numbered
from alignbase.labelled.cortex import Subcortex
from alignbase.labelled.grids import Grid
from alignbase.labelled.series import SAME_TIME, Clock, RecordedRun
from alignbase.labelled.sides import SIDES

MIN_SAMPLES = 8
MAX_SAMPLES = 2_000_000
# No two measurements correlate so highly.
_SAME_RECORDING = 0.999


@dataclass(frozen=True)
class RunSettings:
    """A target's keys of the same names, and what its timeline says.

    `stories` are the timeline's runs, which `are_in_order` unless a pattern found their files. With a
    `trigger`, a run stops at its story's entry in `ends`.
    """

    stories: Sequence[str]
    interval: float | None = None
    start: Sequence[float] | Mapping[str, float] = ()
    runs: Sequence[str] = ()
    run_lengths: Sequence[int] = ()
    trigger: str | Mapping[str, str] | None = None
    ends: Sequence[float] = ()
    repeats: bool = False
    crop: Sequence[float] | None = None
    decimate: int | None = None
    high_pass: float | None = None
    are_in_order: bool = True


@dataclass(frozen=True, eq=False)
class _Run:
    """`story` is None until it is known."""

    recording: Recording
    story: str | None
    start: float = 0

    def cut(self, first: int, last: int, where: str = "") -> "_Run":
        whole = self.recording
        return replace(
            self, recording=replace(whole, array=whole.array[first:last], where=where or whole.where)
        )


@dataclass(frozen=True, eq=False)
class PersonSeries:
    """One participant's cleaned runs.

    Attributes
    ----------
    clock : Clock
    runs : list of ndarray, each (n_samples, n_columns)
        The mean of a run's repeats.
    repeats : list of int
    channels : DataFrame
        The `column` of each channel that has values, its name under `channel`, its `x`, `y` and `z`, and the
        variance among repeats as `noise`.
    space : str
        What the channels' names are names in. Participants with the same can be compared channel by channel.
    grid : Grid, optional
    subcortex : Subcortex, optional
    regions : mapping of str to ndarray
        The names of each region's channels.
    n_dropped, n_censored : int
        The channels without values, and the samples.
    stated_interval : float, optional
        The files' interval, where the study gives another.
    """

    clock: Clock
    runs: list[np.ndarray]
    repeats: list[int]
    channels: pl.DataFrame
    space: str
    grid: Grid | None = None
    subcortex: Subcortex | None = None
    regions: Mapping[str, np.ndarray] = field(default_factory=dict)
    n_dropped: int = 0
    n_censored: int = 0
    stated_interval: float | None = None

    def rows(self, columns: np.ndarray) -> np.ndarray:
        """Return some channels' samples in all runs, shape (n_columns, n_samples)."""
        return np.hstack([run.take(columns, axis=1).T for run in self.runs])


# A file's parts, and the timeline's run that its name gives.
FileParts = tuple[list[SeriesPart], str | None]


def read_people(
    paths: Sequence[Path], sides: Sequence[str], stories: Sequence[str | None], given: SeriesFormat
) -> dict[str, list[FileParts]]:
    """Read one participant's files, or arrays that hold several. A path may have a hemisphere and a story."""
    if set(sides) == set(SIDES):
        given = replace(given, anatomy=replace(given.anatomy, has_two_sides=True))
        left, right = ([row for row, own in enumerate(sides) if own == side] for side in SIDES)
        if [stories[row] for row in left] != [stories[row] for row in right]:
            raise InputError(f"{paths[0]} and its other files need both hemispheres of each run.")
        files = [
            (_both_sides(paths[a], paths[b], given), stories[a]) for a, b in zip(left, right, strict=True)
        ]
    else:
        files = [(read_parts(path, given), story) for path, story in zip(paths, stories, strict=True)]
    people: dict[str, list[FileParts]] = {}
    for parts, story in files:
        for name in dict.fromkeys(part.recording.name for part in parts):
            people.setdefault(name, []).append(
                ([part for part in parts if part.recording.name == name], story)
            )
    if any(len(own) != len(files) for own in people.values()):
        raise InputError(f"{paths[0]} and its other runs hold different numbers of participants.")
    return people


def _both_sides(left: Path, right: Path, given: SeriesFormat) -> list[SeriesPart]:
    ours, theirs = (read_parts(path, given) for path in (left, right))
    if len(ours) != len(theirs):
        raise InputError(f"{left} and {right} hold different participants or runs.")
    return [
        replace(part, recording=joined_sides(part.recording, other.recording))
        for part, other in zip(ours, theirs, strict=True)
    ]


def person_series(name: str, files: Sequence[FileParts], settings: RunSettings) -> PersonSeries:
    """Cut a participant's files into runs, put those on the timeline, and clean them in place."""
    interval, stated = _interval([part for parts, _ in files for part in parts], settings.interval)
    by_file = [[run for part in parts for run in _split(part, story, settings)] for parts, story in files]
    runs = [_cropped(run, interval, settings) for run in _placed(by_file, settings)]
    if not (runs := [run for run in runs if len(run.recording.array) or not settings.crop]):
        raise InputError(
            f"`crop` leaves nothing of {files[0][0][0].recording.where}. Give it in the timeline's seconds."
        )
    runs.sort(key=lambda run: (list(settings.stories).index(run.story or ""), run.start))
    recordings, n_channels = _on_shared_channels([run.recording for run in runs])
    # The mean of several samples stands at their middle.
    lead = interval * ((settings.decimate or 1) - 1) / 2
    interval *= settings.decimate or 1
    repeated: dict[tuple[str, float], list[np.ndarray]] = {}
    varies = np.ones(recordings[0].array.shape[1], dtype=bool)
    n_censored = 0
    for run, recording in zip(runs, recordings, strict=True):
        _check_unbroken(recording)
        values = recording.array.to_numpy()
        values = (
            decimated(values, settings.decimate)
            if settings.decimate
            else np.require(values, requirements="W")
        )
        if not MIN_SAMPLES <= len(values) <= MAX_SAMPLES:
            remedy = (
                "If its dimensions are in another order, set `axes`"
                if len(values) < MIN_SAMPLES
                else "Set `decimate`"
            )
            raise InputError(
                f"{recording.where} has {len(values):,} samples, and a run needs {MIN_SAMPLES} to "
                f"{MAX_SAMPLES:,}. {remedy}."
            )
        is_zero = not values.any()
        own_varies, censored = clean(recording.where, values, interval, settings.high_pass)
        if not own_varies.any():
            raise InputError(
                f"The participant {name!r} has no signal: {recording.where} is "
                f"{'all zeros' if is_zero else 'constant'}. Name them in `exclude_participants`."
            )
        if not (varies := varies & own_varies).any():
            raise InputError(f"The participant {name!r} has no channel with a signal in every run.")
        n_censored += censored
        earlier = repeated.setdefault((run.story or "", round(run.start + lead, 9)), [])
        _check_repeat(recording.where, values, earlier)
        earlier.append(values)
    means, noise = _averaged(list(repeated.values()))
    first = recordings[0]
    clock = Clock(
        interval, tuple(RecordedRun(*key, len(mean)) for key, mean in zip(repeated, means, strict=True))
    )
    is_numbered = first.array["channel"].dtype.kind == "i"
    return PersonSeries(
        clock,
        means,
        list(map(len, repeated.values())),
        _channel_table(first, noise).filter(varies),
        first.grid.to_json() if first.grid else f"{n_channels} columns" if is_numbered else "names",
        first.grid,
        first.subcortex,
        first.regions,
        n_channels - int(varies.sum()),
        n_censored,
        stated,
    )


def _check_unbroken(recording: Recording) -> None:
    """Refuse a run from which a stretch was cut, since all later samples would be too early."""
    for sample in np.flatnonzero(recording.array.coords.get("follows_cut", [])):
        if sample:
            raise InputError(
                f"{recording.where} was cut or joined before its sample {sample + 1:,}, so the later ones "
                "are off the timeline. Mark bad stretches in place of removing them. If two runs meet "
                "there, give `run_lengths` or a `trigger`."
            )


def _check_repeat(where: str, values: np.ndarray, earlier: Sequence[np.ndarray]) -> None:
    for other in earlier:
        shorter, longer = sorted([len(values), len(other)])
        if shorter < (1 - MOST_MISSING) * longer:
            raise InputError(
                f"{where} has {len(values):,} samples, and another repeat of it has {len(other):,}. Leave "
                "out the one that was cut short."
            )
        some = slice(None, None, max(values.shape[1] // 100, 1))
        if np.corrcoef(values[:shorter, some].ravel(), other[:shorter, some].ravel())[0, 1] > _SAME_RECORDING:
            raise InputError(f"{where} is a copy of another run, and no repeat. Narrow the pattern.")


def _interval(parts: Sequence[SeriesPart], given: float | None) -> tuple[float, float | None]:
    """Return the interval and, if the study's overrules another, that of the files."""
    stated = [part for part in parts if part.interval]
    for first, part in pairwise(stated):
        if not np.isclose(first.interval or 0, part.interval or 0, rtol=1e-5, atol=0) and not given:
            raise InputError(
                f"{first.recording.where} has a sample every {first.interval:g} s, and "
                f"{part.recording.where} every {part.interval:g} s. Resample them to one rate."
            )
    if given:
        return given, next(
            (part.interval for part in stated if abs((part.interval or 0) / given - 1) > 1e-5), None
        )
    for part in (part for part in parts if not part.interval):
        raise InputError(
            f"{part.recording.where} does not say how far apart its samples are. Set `interval`, in seconds."
        )
    return parts[0].interval or 0, None


def _split(part: SeriesPart, story: str | None, settings: RunSettings) -> Iterator[_Run]:
    whole = _Run(part.recording, story)
    where = part.recording.where
    if part.first_time and not settings.start:
        raise InputError(
            f"{where}: its times begin at {part.first_time:g}, which may or may not be on the timeline's "
            "clock. Set `start` to the timeline's time at its first sample."
        )
    n_samples = len(part.recording.array)
    if settings.run_lengths:
        if sum(settings.run_lengths) != n_samples:
            raise InputError(
                f"{where} has {n_samples:,} samples, but `run_lengths` add up to "
                f"{sum(settings.run_lengths):,}."
            )
        edges = np.cumsum([0, *settings.run_lengths]).tolist()
        for number, (first, last) in enumerate(pairwise(edges), 1):
            yield whole.cut(first, last, f"{where}, run {number}")
    elif trigger := settings.trigger:
        wanted: Sequence[tuple[str | None, str]] = (
            [(story, trigger)] if isinstance(trigger, str) else list(trigger.items())
        )
        begins = sorted((sample, own or "") for own, mark in wanted for sample in part.samples_of(mark))
        if not begins:
            raise InputError(
                f"{where} has no trigger {listing(mark for _, mark in wanted)}. It has "
                f"{listing(part.marks, 30) or 'none'}."
            )
        for (first, own), (last, _) in pairwise([*begins, (n_samples, "")]):
            yield replace(whole.cut(first, last, f"{where}, from sample {first + 1:,}"), story=own or None)
    else:
        yield whole


def _placed(by_file: Sequence[Sequence[_Run]], settings: RunSettings) -> list[_Run]:
    """Give each run its story and its start."""
    runs = [run for own in by_file for run in own]
    stories = _stories(runs, len(by_file), settings)
    starts = _starts(runs, stories, settings)
    runs = [
        replace(run, story=story, start=start)
        for run, story, start in zip(runs, stories, starts, strict=True)
    ]
    seen: dict[tuple[str | None, float], _Run] = {}
    for run in runs:
        if (first := seen.setdefault((run.story, run.start), run)) is not run and not settings.repeats:
            raise InputError(
                f"{first.recording.where} and {run.recording.where} both begin at {run.start:g} s of "
                f"{run.story!r}. If the stimulus was repeated, set repeats = true. If they are parts of it, "
                "give `start` a time for each run."
            )
    return runs


def _has_runs(runs: Sequence[_Run]) -> str:
    return f"{runs[0].recording.where} is of a participant with {len(runs)} run{'s' if runs[1:] else ''}"


def _stories(runs: Sequence[_Run], n_files: int, settings: RunSettings) -> Sequence[str]:
    named = [run.story for run in runs]
    if len(settings.stories) == 1:
        return [settings.stories[0]] * len(runs)
    if settings.runs:
        if len(settings.runs) != len(runs):
            raise InputError(f"{_has_runs(runs)}, but `runs` names {len(settings.runs)}.")
        # A number such as run-2 may count the scans, and not the stories.
        for run, listed in zip(runs, settings.runs, strict=True):
            if run.story not in (None, listed) and not are_numbered(settings.stories):
                raise InputError(
                    f"{run.recording.where} is named after {run.story!r}, but `runs` gives it {listed!r}. It "
                    "follows the order of the files' names. Leave it out."
                )
        return settings.runs
    if all(named):
        return list(filter(None, named))
    if any(named) or n_files > 1 or len(runs) != len(settings.stories):
        raise InputError(
            f"{runs[named.index(None)].recording.where} is not named after one of the timeline's "
            f"runs: {listing(settings.stories)}. Name each file so, or list the timeline's run for each in "
            "`runs`. If a file holds several runs, give their numbers of samples as `run_lengths`."
        )
    if not settings.are_in_order:
        raise InputError(
            f"{_has_runs(runs)}, but the timeline's files do not say in which order "
            f"{listing(settings.stories)} were presented. List them in that order in `runs`."
        )
    return settings.stories


def _starts(runs: Sequence[_Run], stories: Sequence[str], settings: RunSettings) -> Sequence[float]:
    start = settings.start
    if isinstance(start, Mapping):
        if lacking := [story for story in stories if story not in start]:
            raise InputError(f"`start` has no time for the run {listing(dict.fromkeys(lacking))}.")
        return [start[story] for story in stories]
    if len(start) < 2:
        return [start[0] if start else 0] * len(runs)
    if len(start) != len(runs):
        raise InputError(f"{_has_runs(runs)}, but `start` has {len(start)} times.")
    in_order = list(dict.fromkeys(stories))
    if not settings.runs and in_order != [story for story in settings.stories if story in in_order]:
        raise InputError(
            "`start` could follow the order of the timeline's runs or that of the files, "
            f"{listing(in_order)}. Name each run, as in start = "
            f"{{ {json.dumps(in_order[0])} = {start[0]:g} }}."
        )
    return start


def _cropped(run: _Run, interval: float, settings: RunSettings) -> _Run:
    low, high = settings.crop or (-np.inf, np.inf)
    if settings.trigger:
        high = min(high, settings.ends[list(settings.stories).index(run.story or "")])
    times = run.start + interval * np.arange(len(run.recording.array))
    first, last = np.searchsorted(times, np.array([low, high]) - SAME_TIME * interval).tolist()
    return replace(run.cut(first, last), start=round(run.start + first * interval, 9))


def _on_shared_channels(recordings: Sequence[Recording]) -> tuple[list[Recording], int]:
    """Keep the channels that all runs have, and count those that any has."""
    first = recordings[0]
    names = [recording.array["channel"].to_numpy() for recording in recordings]
    for recording, own in zip(recordings, names, strict=True):
        is_moved = first.grid and not (recording.grid and first.grid.matches(recording.grid))
        is_numbered = not recording.grid and own.dtype.kind == "i"
        if is_moved or (is_numbered and len(own) != len(names[0])) or not np.isin(own, names[0]).any():
            if not len(own):
                raise InputError(
                    f"{recording.where} has no signal: it is all zeros. Name it in `exclude_participants`."
                )
            raise InputError(f"{recording.where} has another grid or other channels than {first.where}.")
    if all(np.array_equal(own, names[0]) for own in names):
        return list(recordings), len(names[0])
    shared = names[0][np.isin(names[0], reduce(np.intersect1d, names))]
    cut = [replace(recording, array=recording.array.sel(channel=shared)) for recording in recordings]
    return cut, len(reduce(np.union1d, names))


def _averaged(repeated: Sequence[Sequence[np.ndarray]]) -> tuple[list[np.ndarray], np.ndarray]:
    """Average each run's repeats, and estimate each channel's variance among them."""
    means = []
    squares = np.zeros(repeated[0][0].shape[1])
    dof = 0
    for repeats in repeated:
        length = min(map(len, repeats))
        if len(repeats) == 1:
            means.append(repeats[0])
            continue
        means.append(reduce(np.add, (own[:length] for own in repeats)) / np.float32(len(repeats)))
        for own in repeats:
            squares += np.square(own[:length] - means[-1]).sum(axis=0, dtype=np.float64)
        dof += length * (len(repeats) - 1)
    return means, squares / (dof or np.nan)


def _channel_table(recording: Recording, noise: np.ndarray) -> pl.DataFrame:
    array = recording.array
    places = {
        axis: array[axis].to_numpy() if axis in array.coords else np.full(len(noise), np.nan)
        for axis in "xyz"
    }
    names = pl.Series(array["channel"].to_numpy().tolist()).cast(pl.String)
    table = pl.DataFrame({"column": np.arange(len(noise)), "channel": names, **places, "noise": noise})
    return table.cast(dict.fromkeys("xyz", pl.Float64)).fill_nan(None)
