"""One file of a continuous recording, of any format, as samples × channels."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.ingest.arrays.array_files import Array
from alignbase.ingest.arrays.axes import SPATIAL_AXES, axis_named
from alignbase.ingest.brain.array_spaces import placed
from alignbase.ingest.brain.epochs import FIF_SUFFIXES, good_channels
from alignbase.ingest.brain.images import is_image, open_image
from alignbase.ingest.brain.kinds import other_parts
from alignbase.ingest.brain.layout import Recording
from alignbase.ingest.brain.regions import Anatomy
from alignbase.ingest.brain.volumes import channels_to_read
from alignbase.ingest.files import MAX_ARRAY_BYTES, MAX_TABLE_BYTES, check_size, reading
from alignbase.ingest.series.matrices import is_table, read_number_table, read_variables

RAW_SUFFIXES = (*FIF_SUFFIXES, ".edf", ".bdf", ".vhdr", ".set")
_AXES = ("participant", "run", "time", "channel", *SPATIAL_AXES)
_SECONDS = re.compile(r"(times?|t|seconds|onset)([\W_]*(s|secs?|seconds)\W*)?")
# What EEGLAB, MNE and BrainVision's recorder leave where samples are missing.
_CUT = re.compile(r"(EDGE )?boundary$|New Segment")


@dataclass(frozen=True)
class SeriesFormat:
    """The keys of a target that say what to take from a file."""

    key: Sequence[str] = ()
    axes: Sequence[str] = ()
    channels: Sequence[str] = ()
    anatomy: Anatomy = field(default_factory=Anatomy)
    has_trigger: bool = False


@dataclass(frozen=True, eq=False)
class SeriesPart:
    """One participant's samples in one file or along one `run` axis.

    Attributes
    ----------
    recording : Recording
        Its array is (n_samples, n_channels). A sample that is marked as bad is NaN, and one after a gap
        has the coordinate `follows_cut`.
    interval : float, optional
        In seconds, where the file says.
    marks : mapping of str to list of int
        The samples at which each annotation or trigger code occurs.
    first_time : float
        What a table's column of times begins with.
    """

    recording: Recording
    interval: float | None = None
    marks: Mapping[str, list[int]] = field(default_factory=dict)
    first_time: float = 0

    def named(self, channels: Sequence[str]) -> "SeriesPart":
        array = self.recording.array.assign_coords(channel=list(channels))
        return replace(self, recording=replace(self.recording, array=array))

    def samples_of(self, mark: str) -> list[int]:
        """Find a trigger. "S 1" also stands for BrainVision's "Stimulus/S  1"."""
        alike = (own for name, own in self.marks.items() if name.split("/")[-1].split() == mark.split())
        return self.marks.get(mark) or [sample for samples in alike for sample in samples]


def is_raw(path: Path) -> bool:
    return path.name.lower().endswith(RAW_SUFFIXES)


def series_parts(path: Path) -> list[Path]:
    """List the files that are opened with this one."""
    if path.suffix.lower() != ".vhdr":
        return other_parts(path)
    with reading(path, "a BrainVision header", MAX_TABLE_BYTES):
        names = re.findall(rb"(?im)^(?:Data|Marker)File=(.+?)\s*$", path.read_bytes())
    named = [path.parent / os.fsdecode(name) for name in names]
    # MNE falls back on these, where all three files were renamed.
    beside = [path.with_suffix(suffix) for suffix in (".eeg", ".vmrk")]
    return [part for part in dict.fromkeys([*named, *beside]) if part.exists()]


def read_parts(path: Path, given: SeriesFormat) -> list[SeriesPart]:
    """Read a file. Only arrays can hold several participants or runs."""
    if is_image(path):
        kind, taken, read = "a brain image", {"mask", "atlas", "mesh"}, _image
    elif is_raw(path):
        kind, taken, read = "a continuous MNE recording", {"channels", "trigger"}, _raw
    else:
        kind, taken, read = "an array", {"key", "axes", "mask", "atlas", "mesh"}, _arrays
    keys = {
        "key": given.key,
        "axes": given.axes,
        "channels": given.channels,
        "mask": given.anatomy.masks,
        "atlas": given.anatomy.atlases,
        "mesh": given.anatomy.mesh,
        "trigger": given.has_trigger,
    }
    if unused := [key for key, value in keys.items() if value and key not in taken]:
        raise InputError(f"`{unused[0]}` has no effect on {path}, which is read as {kind}. Leave it out.")
    return list(read(path, given))


def _labelled(values: np.ndarray, coords: Mapping[str, Any]) -> xr.DataArray:
    return xr.DataArray(values, coords, ("sample", "channel"))


def _image(path: Path, given: SeriesFormat) -> Iterator[SeriesPart]:
    image = open_image(path)
    if image.n_rows == 1:
        raise InputError(
            f"{path} holds one volume or map. Join a run's into one file, as nilearn's concat_imgs does."
        )
    columns, regions = channels_to_read(image, [image], given.anatomy)
    check_size(path, 4 * len(columns) * image.n_rows, MAX_ARRAY_BYTES)
    values = np.empty((image.n_rows, len(columns)), np.float32)
    for number, row in enumerate(image.rows()):
        values[number] = row[columns]
    array = _labelled(values, image.coordinates(columns))
    yield SeriesPart(
        Recording(str(path), array, grid=image.grid, regions=regions, subcortex=image.subcortex),
        image.interval,
    )


def _raw(path: Path, given: SeriesFormat) -> Iterator[SeriesPart]:
    require("brain", f"Reading {path.name}")
    import mne

    with (
        reading(path, "a continuous recording", MAX_ARRAY_BYTES),
        mne.use_log_level("error"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", RuntimeWarning)  # about file names and sensors' places
        raw = mne.io.read_raw(path)
        names = good_channels(path, raw, given.channels)
        check_size(path, 8 * len(names) * raw.n_times, MAX_ARRAY_BYTES)
        if raw.info["projs"]:
            raw.load_data().apply_proj()  # as MNE does for epochs
        values = raw.get_data(names, reject_by_annotation="NaN")
        # A large offset would leave float32 few digits for the signal.
        values -= np.nan_to_num(values[:, np.isnan(values[0]).argmin(), None])
        marks = _marks(raw) if given.has_trigger else {}
        cuts, _ = mne.events_from_annotations(
            raw, event_id=lambda name: 1 if _CUT.match(name) else None, regexp=None
        )
    follows_cut = np.isin(np.arange(raw.n_times), cuts[:, 0] - raw.first_samp)
    array = _labelled(values.T.astype(np.float32), {"channel": names, "follows_cut": ("sample", follows_cut)})
    yield SeriesPart(Recording(str(path), array), 1 / raw.info["sfreq"], marks)


def _marks(raw: Any) -> dict[str, list[int]]:
    import mne

    marks: dict[str, list[int]] = {}
    events, codes = mne.events_from_annotations(raw, event_id=None, regexp=None)
    for name, code in codes.items():
        marks[str(name)] = (events[events[:, 2] == code, 0] - raw.first_samp).tolist()
    if "stim" in raw.get_channel_types():
        events = mne.find_events(raw, shortest_event=1, initial_event=True)
        for code in np.unique(events[:, 2]):
            marks.setdefault(str(code), (events[events[:, 2] == code, 0] - raw.first_samp).tolist())
    return marks


def _arrays(path: Path, given: SeriesFormat) -> Iterator[SeriesPart]:
    if is_table(path):
        yield from _table(path, given)
        return
    variables = read_variables(path, given.key)
    if len(variables) > 1:
        raise InputError(f"{path} has several arrays. Set `key` to one of {listing(variables, 30)}.")
    (node,) = variables.values()
    if isinstance(node, Array):
        yield from split_series(path, node.load(path), given.axes or _own_axes(node), given.anatomy)
        return
    stack, *axes = map(axis_named, given.axes or [""])
    if stack not in ("participant", "run"):
        raise InputError(
            f"{path} has {len(node)} cells. Begin `axes` with 'participant' or 'run' to say what they are."
        )
    for number, cell in enumerate(node, 1):
        for part in split_series(path, cell.load(path), axes, given.anatomy):
            name = str(number) if stack == "participant" else part.recording.name
            yield SeriesPart(replace(part.recording, where=f"{path}, {stack} {number}", name=name))


def _own_axes(array: Array) -> Sequence[str]:
    named = [_axis(dim) for dim in array.dims]
    return named if named and all(axis in _AXES for axis in named) else ()


def _axis(name: str) -> str:
    if name.lower() in ("sample", "samples", "volume", "tr"):
        return "time"
    return name.lower() if name.lower() in SPATIAL_AXES else axis_named(name).replace("feature", "channel")


def series_axes_problem(axes: Sequence[str]) -> str | None:
    named = list(map(_axis, axes))
    spatial = {*named} & {*SPATIAL_AXES}
    is_valid = {*named} <= {*_AXES} and len({*named}) == len(named) and "time" in named
    if axes and not (is_valid and (not spatial or (len(spatial) == 3 and "channel" not in named))):
        return (
            "the `axes` of a time series are 'time', and perhaps 'channel' (or 'x', 'y' and 'z'), "
            "'participant' and 'run'"
        )
    return None


def split_series(
    path: Path, values: np.ndarray, axes: Sequence[str], anatomy: Anatomy
) -> Iterator[SeriesPart]:
    """Split an array into each participant's runs. Without `axes` it is samples × channels."""
    shape = values.shape
    if len(axes) != values.ndim:
        values = values.squeeze()
    named = list(map(_axis, axes)) or ["time", "channel"][: values.ndim]
    if len(named) != values.ndim:
        raise InputError(
            f"{path} is {' × '.join(map(str, shape))}. Name its dimensions with `axes`, as in "
            '["participant", "time", "channel"].'
        )
    shape = values.shape
    values = values.transpose([named.index(axis) for axis in _AXES if axis in named])
    for place, axis in enumerate(("participant", "run")):
        values = values if axis in named else np.expand_dims(values, place)
    for person, run in np.ndindex(values.shape[:2]):
        samples = values[person, run].reshape(values.shape[2], -1)
        if samples.dtype != np.float32:
            samples = samples.astype(np.float32)
        numbers = zip(("participant", "run"), (person, run), strict=True)
        where = ", ".join([str(path), *(f"{axis} {number + 1}" for axis, number in numbers if axis in named)])
        array = _labelled(samples, {"channel": np.arange(1, samples.shape[1] + 1)})
        recording = Recording(where, array, str(person + 1) if values.shape[0] > 1 else "")
        yield SeriesPart(placed(recording, path, named, shape, anatomy))


def _table(path: Path, given: SeriesFormat) -> Iterator[SeriesPart]:
    table = read_number_table(path, given.key)
    if table.headings is None:
        is_channel = ~_are_counters(table.values) | bool(given.axes)
        yield from split_series(path, table.values[:, is_channel], given.axes, given.anatomy)
        return
    headings = [heading.lower() for heading in table.headings]
    if unsplit := [heading for heading in headings if axis_named(heading) in ("participant", "run")]:
        raise InputError(
            f"{path} has the column {unsplit[0]!r}. Save each participant's runs in files of their own."
        )
    timed = [column for column, heading in enumerate(headings) if _SECONDS.fullmatch(heading)]
    interval = _interval_of(path, table.values[:, timed[0]]) if timed else None
    first_time = float(table.values[0, timed[0]]) if timed else 0
    kept = [column for column in np.flatnonzero(~_are_counters(table.values)) if column not in timed]
    names = [table.headings[column] for column in kept]
    if not names or len(set(names)) < len(names):
        raise InputError(f"{path} needs a column for each channel, each with a heading of its own.")
    axes = list(map(_axis, given.axes))
    if axes not in ([], ["time", "channel"], ["time", "participant"]):
        raise InputError(f"{path} has a header, so its rows are the samples. Leave `axes` out.")
    for part in split_series(path, table.values[:, kept], axes, given.anatomy):
        if "participant" in axes:
            owner = names[int(part.recording.name or 1) - 1]
            part = replace(part, recording=replace(part.recording, name=owner))
        elif not (given.anatomy.files or given.anatomy.mesh):
            part = part.named(names)
        yield replace(part, interval=interval, first_time=first_time)


def _are_counters(values: np.ndarray) -> np.ndarray:
    """Mark the columns that rise in equal steps. They count volumes or time, under whatever heading."""
    steps = np.diff(values, axis=0)
    if len(steps) < 2:
        return np.zeros(values.shape[1], dtype=bool)
    return (steps.min(axis=0) > 0) & (steps.max(axis=0) < 1.3 * steps.min(axis=0))


def _interval_of(path: Path, times: np.ndarray) -> float:
    """Take the step of a column of times."""
    interval = (times[-1] - times[0]) / max(len(times) - 1, 1)
    is_even = np.abs(times - times[0] - interval * np.arange(len(times))) <= 0.3 * interval
    if not (interval > 0 and is_even.all()):
        row = int(np.argmax(~(np.abs(np.diff(times) - np.nanmedian(np.diff(times))) <= 0.5 * interval))) + 2
        raise InputError(
            f"{path}: the times do not rise in equal steps at sample {row:,}. Keep every sample of one run."
        )
    return float(interval)
