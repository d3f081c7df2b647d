"""What the readers of recordings are given, and what they return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import xarray as xr

from alignbase.errors import InputError
from alignbase.ingest.brain.regions import Anatomy
from alignbase.ingest.brain.row_names import check_names_agree
from alignbase.ingest.brain.trials import Trials, check_rows_fit_files, check_series
from alignbase.ingest.missing_codes import Missing
from alignbase.ingest.timing import Timing, check_same_times
from alignbase.labelled.cortex import Subcortex
from alignbase.labelled.grids import Grid


@dataclass(frozen=True)
class Layout:
    """What a study says about one participant's files. `items` labels the rows where no table does.

    `network` is an `atlas` that is no image. `alone`, `shared` and `keep_runs` are `read_responses`'s.
    """

    tables: Sequence[Path] = ()
    anatomy: Anatomy = field(default_factory=Anatomy)
    items: Sequence[str] | None = None
    key: Sequence[str] = ()
    axes: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    channels: Sequence[str] = ()
    timing: Timing = field(default_factory=Timing)
    missing: Missing = None
    network: str | None = None
    alone: bool = True
    shared: bool = False
    keep_runs: bool = False

    @property
    def keys(self) -> list[str]:
        """The study's keys that it was made of. `columns` that describe a `trials` table go with that."""
        given = {
            "trials": self.tables,
            "items": self.items,
            "key": self.key,
            "axes": self.axes,
            "columns": self.columns and not self.tables,
            "channels": self.channels,
            "missing": self.missing is not None,
            "mask": self.anatomy.masks,
            "atlas": self.anatomy.atlases,
            "mesh": self.anatomy.mesh,
            "network": self.network,
            **vars(self.timing),
        }
        return [key for key, value in given.items() if value]


@dataclass(frozen=True, eq=False)
class Recording:
    """One participant's responses. `name` is the one that the file gives, if it holds several.

    `regions` lists the channels of each region of an atlas. `dropped` counts the channels without values,
    once they have been dropped.
    """

    where: str
    array: xr.DataArray
    name: str = ""
    grid: Grid | None = None
    regions: Mapping[str, np.ndarray] = field(default_factory=dict)
    dropped: int | None = None
    subcortex: Subcortex | None = None


def where_of(paths: Sequence[Path]) -> str:
    return f"{paths[0]} with {len(paths) - 1:,} more files" if len(paths) > 1 else str(paths[0])


def timed(recording: Recording, timing: Timing) -> Recording:
    array = recording.array
    own_times = array["time"].to_numpy() if "time" in array.dims else None
    values, times = timing.apply(recording.where, array.to_numpy(), own_times)
    coords = {name: coord for name, coord in array.coords.items() if name != "time"}
    if times is not None:
        coords["time"] = xr.DataArray(times, dims="time")
    return replace(recording, array=xr.DataArray(values, coords, array.dims[: values.ndim]))


def on_one_clock(parts: Sequence[Recording]) -> list[xr.DataArray]:
    """Return the arrays with the first one's times, which may differ from the others' by rounding."""
    if "time" not in parts[0].array.dims:
        return [part.array for part in parts]
    check_same_times([(part.where, part.array["time"].to_numpy()) for part in parts])
    return [part.array.assign_coords(time=parts[0].array["time"]) for part in parts]


def as_run(recording: Recording, run: str) -> Recording:
    """Make the labelled rows of a file or variable the trials of its run."""
    array = recording.array
    own_runs = array["run"].to_numpy().tolist() if "run" in array.coords else None
    trials = Trials(recording.where, array["item"].to_numpy().tolist(), own_runs).in_run(run)
    coords = {name: coord for name, coord in array.coords.items() if coord.dims != array.dims[:1]}
    rows = xr.DataArray(array.to_numpy(), coords, ("trial", *array.dims[1:]))
    return replace(recording, array=trials.label(rows, recording.where))


def only(path: Path, recordings: Sequence[Recording]) -> Recording:
    if len(recordings) > 1:
        raise InputError(f"{path} holds several participants, and is one of several runs. Set `key`.")
    return recordings[0]


def under_one_table(
    paths: Sequence[Path], parts: Sequence[Recording], trials: Trials, own_labels: Sequence[str]
) -> Recording:
    """Join files whose rows one table labels, if their names, lengths and labels agree with it."""
    where = where_of(paths)
    check_series(paths, trials)
    check_rows_fit_files(trials, paths, [len(part.array) for part in parts])
    check_names_agree(trials, own_labels, where)
    whole = joined_runs(parts)
    return replace(whole, where=where, array=trials.label(whole.array, where))


def joined_runs(parts: Sequence[Recording]) -> Recording:
    """Join the trials of several files, on the channels that all of them have."""
    first = parts[0]
    if len(parts) == 1:
        return first
    widths = [part.array.shape[1] + (part.dropped or 0) for part in parts]
    for part, width in zip(parts, widths, strict=True):
        is_numbered = not part.grid and part.array["channel"].dtype.kind == "i"
        is_moved = first.grid and not (part.grid and first.grid.matches(part.grid))
        if is_moved or (is_numbered and width != widths[0]) or part.array.dims != first.array.dims:
            raise InputError(f"{part.where} has another grid or other channels than {first.where}.")
    array = xr.concat(on_one_clock(parts), "trial", join="inner", coords="minimal", compat="override")
    return replace(
        first, array=array, dropped=None if first.dropped is None else max(widths) - array.shape[1]
    )
