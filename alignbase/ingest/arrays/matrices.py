"""Splitting files' arrays into one labelled matrix for each participant or layer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from alignbase.errors import InputError
from alignbase.ingest.arrays.array_files import Array
from alignbase.ingest.arrays.axes import AXES, STACKS, Kind, axes_in_file, axis_named, guess_axes
from alignbase.ingest.arrays.stacks import with_part_names
from alignbase.ingest.arrays.variables import Variables, check_one_kind, named_positions
from alignbase.ingest.files import MAX_ARRAY_BYTES, check_size, distinct_names, in_series
from alignbase.ingest.labels import PAIR_LIST, check_item_count, row_labels
from alignbase.ingest.missing_codes import MissingCodes
from alignbase.ingest.tables.spreadsheets import as_text

# Wider matrices hold activations or voxels, and are not searched for codes for no answer.
_MAX_SCALES = 1_000


@dataclass(frozen=True, eq=False)
class Matrix:
    """One participant or layer. `name` is "" if the file gives none, and `where` locates it in messages.

    `values` is items × features, items × items or pairs or, for responses, a DataArray with coordinates.
    An RDM movie has its `times` as a last axis.
    """

    name: str
    where: str
    items: tuple[str, ...]
    values: Any
    times: np.ndarray | None = None

    @property
    def is_condensed(self) -> bool:
        """Whether an RDM is a vector of pairs."""
        return bool(self.values.ndim == (1 if self.times is None else 2))


def read_each(paths: Sequence[Path], read: Callable[[Path], list[Matrix]]) -> list[Matrix]:
    """Read the files, in the order of their numbers if they are a series, and give each matrix a name."""
    files = dict(zip(distinct_names(paths), paths, strict=True))
    parts = {file: read(files[file]) for file in in_series(list(files))}
    matrices = [each for part in parts.values() for each in part]
    if _are_named(matrices):
        return matrices
    matrices = []
    for file, part in parts.items():
        is_named = _are_named(part)
        for number, each in enumerate(part, 1):
            inner = each.name if is_named else str(number).zfill(len(str(len(part))))
            matrices.append(replace(each, name=f"{file}/{inner}" if len(part) > 1 else file))
    return matrices


def _are_named(matrices: Sequence[Matrix]) -> bool:
    return len({each.name for each in matrices} - {""}) == len(matrices)


def split_matrices(
    path: Path,
    found: Variables,
    items: Sequence[str] | None,
    axes: Sequence[str],
    kind: Kind,
    alone: bool,
    keep_runs: bool = False,
    codes: MissingCodes | None = None,
) -> list[Matrix]:
    """Load one matrix for each participant or layer. `alone` is true of an only file.

    Runs are averaged or, with `keep_runs`, become trials. Before that, `codes` blanks and tallies the values.
    """
    join: Callable[[Any], np.ndarray] = np.concatenate if keep_runs and "run" in axes else _mean
    arrays = found.arrays.values()
    for array in arrays:
        check_item_count(path, 0 if axes or any(array.dims) else _least_items(array.shape, kind))
    check_size(path, 8 * sum(array.size for array in arrays), MAX_ARRAY_BYTES)
    repeats = "trial" in (axes or [axis_named(dim) for array in arrays for dim in array.dims])
    own_labels: Sequence[list[str] | None] = found.labels or [None]
    label_lists = [row_labels(path, own, items, repeats) for own in own_labels]
    several, only_runs = len(arrays) > 1, "run" in axes and not set(axes) & set(STACKS)

    names, stack = [], []
    for number, (name, array) in enumerate(found.arrays.items()):
        where = f"{path}, {name!r}" if name else str(path)
        labels = label_lists[number if len(label_lists) == len(arrays) else 0]
        if kind == "rdms" and len(labels) < 3:
            raise InputError(f"{path}: an RDM needs at least 3 items, and this has {len(labels)}.")
        stated = axes or axes_in_file(where, array, labels, kind)
        named = stated or found.axes or guess_axes(path, where, array, len(labels), kind, several)
        values = _arranged(path, where, array, _fitted(where, array, named, several), len(labels))
        # Runs that stand alone may have names for `key` to choose among, so they are averaged below.
        part = list(values[0][:, None]) if only_runs else list(values)
        if len(part) > 1 and (several or not (alone or only_runs)):
            _check_stack_is_named(where, stated)
        if (
            len(part) > 1
            and not stated
            and {each.size for each in found.coordinates("time")} & {*array.squeezed}
        ):
            raise InputError(f"{where} is stored with times, so its stack may be time points. Set `axes`.")
        numbered = [f"{name} {place}" if name else "" for place in range(1, len(part) + 1)]
        names += [name] if len(part) == 1 else numbered
        stack += part
    if len(label_lists) not in (1, len(stack)):
        raise InputError(f"{path} has {len(label_lists)} lists of labels for {len(stack)} matrices.")

    found = with_part_names(path, found, len(stack), stated)
    chosen = named_positions(path, found.names, len(stack), found.unused_key)
    if kind == "rdms" and found.names and not found.unused_key:
        check_one_kind(path, found.names, listed=True)
    names, matrices = found.names or names, []
    for place in chosen:
        where = f"{path}, {names[place] or place + 1!r}" if len(stack) > 1 or names[place] else str(path)
        runs = stack[place]
        if codes is not None:
            runs = codes.blanked(runs)
            if kind == "rdms" or (runs.ndim == 3 and runs.shape[2] <= _MAX_SCALES):
                codes.tally(where, runs, is_square=kind == "rdms" and runs.ndim - ("time" in named) == 3)
        matrices.append(Matrix(names[place], where, label_lists[place % len(label_lists)], join(runs)))
    if only_runs:
        if len({(each.items, each.values.shape) for each in matrices}) > 1:
            raise InputError(f"{path}: runs are averaged, so they need one shape and one order of items.")
        matrices = [Matrix("", str(path), matrices[0].items, join([each.values for each in matrices]))]
    if len(matrices) > 1 and not alone:
        _check_stack_is_named(str(path), stated)
    if kind == "rdms" and "time" in named:
        return [replace(x, times=_coordinate(path, found, x, "time", x.values.shape[-1])) for x in matrices]
    if kind != "responses":
        return matrices
    return [_with_coordinates(path, found, each, "trial" in named) for each in matrices]


def _with_coordinates(path: Path, found: Variables, matrix: Matrix, trials: bool) -> Matrix:
    """Label a participant's channels, times, trials and runs as the file does, or else number them from 1."""
    values, n_runs = matrix.values, len(matrix.values) // len(matrix.items)
    dims = ("trial" if trials or n_runs > 1 else "item", "channel", "time")[: values.ndim]
    coords: dict[str, Any] = {
        x: _coordinate(path, found, matrix, x, n) for x, n in zip(dims, values.shape, strict=True)
    }
    runs = [
        each.load(path, text=True).ravel() for each in found.coordinates("run") if each.size == len(values)
    ]
    if n_runs > 1 or (trials and runs):
        labels = np.arange(len(values)) // len(matrix.items) + 1 if n_runs > 1 else runs[0]
        coords["run"] = "trial", list(map(as_text, labels.tolist()))
    array = xr.DataArray(values, coords | {"item": (dims[0], list(matrix.items) * n_runs)}, dims)
    if n_runs > 1:  # a run that lacks an item has NaN for it
        array = array.isel(trial=~np.isnan(values).all(axis=tuple(range(1, values.ndim))))
    return replace(matrix, items=tuple(dict.fromkeys(array["item"].to_numpy().tolist())), values=array)


def _coordinate(path: Path, found: Variables, matrix: Matrix, dim: str, length: int) -> np.ndarray:
    offered = found.coordinates(dim)
    vectors = (each.load(path, text=dim != "time").ravel() for each in offered if each.size == length)
    fitting = [vector for vector in vectors if len(np.unique(vector[vector == vector])) == length]
    if dim == "time" and not fitting and any(each.size > 1 for each in offered):
        raise InputError(
            f"{matrix.where} has {length:,} time points, but its {offered[0].size:,} times do not give "
            "each a number of its own. Check `axes`."
        )
    return fitting[0] if fitting else np.arange(1, length + 1)


def _check_stack_is_named(where: str, axes: Sequence[str]) -> None:
    if not set(axes) & set(STACKS):
        raise InputError(
            f"{where} holds a stack of matrices, and is one of several. Say with `axes` what each dimension "
            'is, such as ["run", "item", "item"] or ["run", "item", "channel"] for runs, which are averaged. '
            'Other names are "participant", "layer", "pair", "feature", "time" and "trial".'
        )


def _least_items(shape: tuple[int, ...], kind: Kind) -> int:
    if kind != "rdms":
        return shape[-2] if len(shape) > 1 else 0
    longest = max(shape, default=0)
    return longest if shape.count(longest) > 1 else math.isqrt(2 * longest) + 1


def _fitted(where: str, array: Array, axes: Sequence[str], several: bool) -> list[tuple[str, int]]:
    """Return each dimension's name and length. Dimensions of length 1 need no name."""
    stacked = [axis for axis in axes if axis in (*STACKS, "run")]
    readings = [list(axes)]
    # A file's variables can be the outer axis, and a file may hold just one participant or layer.
    if stacked and (several or stacked[-1] == stacked[0] != "run"):
        outer = min(stacked, key=lambda axis: axis == "run")
        readings.append([axis for axis in axes if axis != outer])
    for names in readings:
        for shape in (array.shape, array.squeezed):
            if len(shape) == len(names):
                return list(zip(names, shape, strict=True))
    raise InputError(f"{where} has shape {array}, but `axes` names {len(axes)} dimensions.")


def _arranged(
    path: Path, where: str, array: Array, dimensions: list[tuple[str, int]], size: int
) -> np.ndarray:
    """Load the values as participants (or layers) × runs × one matrix."""
    for axis, length in dimensions:
        if (
            length != {"item": size, "trial": size, "pair": math.comb(size, 2)}.get(axis, length)
            or not length
        ):
            raise InputError(
                f"{where} has shape {array}, whose {axis!r} axis does not fit {size:,} item labels. "
                "Check `axes`, and that the labels belong to this file."
            )
    axes, shape = zip(*dimensions, strict=True)
    order = np.argsort(list(map(list(AXES).index, axes)), stable=True)
    values = array.load(path).reshape(shape).transpose(order)
    lengths = dict(dimensions)
    count = math.prod(lengths.get(axis, 1) for axis in STACKS)
    if "pair" in axes and "time" not in axes:
        _refuse_counters(where, values.reshape(-1, lengths["pair"]), size)
    matrix = [size] * ("pair" not in axes) + [-1] + [lengths.get("time", 1)] * ("time" in axes)
    return values.reshape(count, lengths.get("run", 1), *matrix)


def _refuse_counters(where: str, vectors: np.ndarray, size: int) -> None:
    """Refuse rows or columns that number the pairs or their items, which would pass for participants."""
    for vector in vectors if len(vectors) > 1 and size > 3 else ():
        if vector[0] in (0, 1) and (np.diff(vector.astype(np.float64)) == 1).all():
            raise InputError(f"{where} has a row or column that counts the pairs. Save it without.")
    for ends in (vectors[:2], vectors[-2:]) if len(vectors) > 2 and size > 3 else ():
        is_whole = not (ends % 1).any() and len(np.unique(ends)) == size
        if is_whole and np.unique(np.sort(ends, axis=0), axis=1).shape == ends.shape:
            raise InputError(f"{where} has two rows or columns that number the items. {PAIR_LIST}")


def _mean(runs: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Average each value over the runs that have it."""
    if len(runs) == 1:
        return runs[0]
    with np.errstate(invalid="ignore"):
        total = sum(np.where(np.isnan(run), 0, run).astype(np.float64) for run in runs)
        return np.asarray(total / sum(~np.isnan(run) for run in runs))
