"""A participant's files, of any format, as labelled responses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from alignbase.errors import InputError
from alignbase.ingest.brain.kinds import ARRAYS, Kind, kind_of
from alignbase.ingest.brain.layout import Layout, Recording, as_run, joined_runs, on_one_clock, only
from alignbase.ingest.brain.marks import RUN, runs_in, side_in, without_side
from alignbase.ingest.brain.responses import answered, check_measured
from alignbase.ingest.brain.spaces import vertex_names
from alignbase.ingest.brain.trials import Trials, with_their_trials
from alignbase.labelled.sides import SIDES


def read_recordings(paths: Sequence[Path], sides: Sequence[str], layout: Layout) -> list[Recording]:
    """Read one participant's files, or arrays that may hold several. `sides` has each file's hemisphere."""
    kind = kind_of(paths[0], layout)
    kind.check_keys(paths[0], layout)
    if set(sides) == set(SIDES):
        layout = replace(layout, anatomy=replace(layout.anatomy, has_two_sides=True))
        left, right = (
            _runs(kind, [path for path, own in zip(paths, sides, strict=True) if own == side], layout)
            for side in SIDES
        )
        ours, theirs = ([_person(recording) for recording in side] for side in (left, right))
        if len(ours) != len(theirs) or (len(ours) > 1 and ours != theirs):
            raise InputError(f"{left[0].where} and {right[0].where} hold different participants.")
        found = list(map(joined_sides, left, right))
    else:
        found = _with_sides_joined(_runs(kind, paths, layout))
    if layout.missing:
        found = [replace(own, array=answered(own.where, own.array)) for own in found]
    return list(map(_without_unmeasured, found))


def _runs(kind: Kind, paths: Sequence[Path], layout: Layout) -> list[Recording]:
    """Read the files that hold the trials between them, and join those."""
    if not layout.tables:
        listed = None if layout.items is None else Trials("`items`", layout.items)
        return _with_runs_joined(kind.read(paths, listed, layout))
    if kind is ARRAYS and len(paths) == 1 and len(layout.tables) > 1:  # a table for each participant in it
        return kind.read(paths, None, layout)
    groups = with_their_trials(paths, layout.tables, layout.columns)
    parts = [kind.read(files, trials, layout) for files, trials in groups]
    if len(parts) == 1:
        return _with_runs_joined(parts[0])
    return [joined_runs([only(files[0], found) for (files, _), found in zip(groups, parts, strict=True)])]


def _with_runs_joined(recordings: list[Recording]) -> list[Recording]:
    """Join a file's variables that are named as runs, such as run1 and run2."""
    people: dict[str, list[Recording]] = {}
    for recording in recordings:
        people.setdefault(RUN.sub("", recording.name).strip("_-./ "), []).append(recording)
    if len(people) == len(recordings) or not all(RUN.search(recording.name) for recording in recordings):
        return recordings

    def run_of(part: Recording) -> Recording:
        return as_run(part, " ".join(f"{word} {number}" for word, number in runs_in(part.name).items()))

    return [replace(joined_runs(list(map(run_of, parts))), name=name) for name, parts in people.items()]


def _with_sides_joined(recordings: list[Recording]) -> list[Recording]:
    """Join a file's variables that are named as pairs of hemispheres, such as lh and rh."""
    people: dict[str, dict[str, Recording]] = {}
    for recording in recordings:
        people.setdefault(_person(recording), {})[side_in(recording.name)] = recording
    if 2 * len(people) != len(recordings) or any(own.keys() != SIDES.keys() for own in people.values()):
        return recordings
    return [joined_sides(own["L"], own["R"]) for own in people.values()]


def _person(recording: Recording) -> str:
    return without_side(recording.name).strip("_-./ ")


def joined_sides(left: Recording, right: Recording) -> Recording:
    """Join the channels of two hemispheres. An array's numbered columns are vertices, which count from 0."""
    both = f"{left.where} and {right.where}"
    if left.grid or right.grid:
        raise InputError(f"{both} are volumes, so they are not joined as hemispheres. Give each a target.")
    if len(left.array) != len(right.array):
        raise InputError(f"{both} have different numbers of trials.")
    arrays = on_one_clock([left, right])
    if arrays[0].dims[0] == "item" and {*arrays[0]["item"].to_numpy()} == {*arrays[1]["item"].to_numpy()}:
        arrays[1] = arrays[1].sel(item=arrays[0]["item"])
    for name in ("item", "run"):
        if not np.array_equal(*(array.coords.get(name, []) for array in arrays)):
            raise InputError(f"{both} differ in the {name}s of their trials.")
    for number, side in enumerate(SIDES):
        channels = arrays[number]["channel"].to_numpy()
        if channels.dtype.kind == "i":
            channels = channels - 1
        if not all(":" in str(channel) for channel in channels):  # as a surface's names have
            arrays[number] = arrays[number].assign_coords(channel=vertex_names(side, channels))
    return replace(
        left,
        name=_person(left),
        array=xr.concat(arrays, "channel", coords="minimal", compat="override", join="override"),
        regions=_joined_regions(left.regions, right.regions),
        dropped=None if left.dropped is None else left.dropped + (right.dropped or 0),
    )


def _joined_regions(*sides: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    names = dict.fromkeys(name for regions in sides for name in regions)
    return {name: np.concatenate([regions[name] for regions in sides if name in regions]) for name in names}


def _without_unmeasured(recording: Recording) -> Recording:
    """Drop the voxels that lie outside the brain in any trial, or are 0 in all, and count them."""
    if recording.dropped is not None:
        return recording
    values = recording.array.to_numpy()
    others = (0, *range(2, values.ndim))
    is_nan = np.isnan(values)
    if (blank := is_nan.all(axis=tuple(range(1, values.ndim)))).any() and values.size:
        raise InputError(
            f"{recording.where} is NaN throughout for a trial of "
            f"{recording.array['item'][blank.argmax()].item()!r}. To leave a trial out, give it no item."
        )
    is_placed = "x" in recording.array.coords or recording.array["channel"].dtype.kind != "i"
    empty = is_nan.any(axis=others) | ~values.any(axis=others) if is_placed else is_nan.all(axis=others)
    array = recording.array.isel(channel=~empty) if empty.any() else recording.array
    if not array.shape[1]:
        raise InputError(
            f"{recording.where} has no channel with values in its mask or atlas: all are 0 or NaN."
        )
    check_measured(recording.where, array)
    return replace(recording, array=array, dropped=int(empty.sum()))
