"""Stacks and cells that hold something other than participants: regions, or single trials."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import Array, Tree
from alignbase.ingest.arrays.axes import STACKS, axis_named
from alignbase.ingest.arrays.stored_labels import part_names
from alignbase.ingest.arrays.variables import Variables
from alignbase.ingest.labels import is_counter


def with_part_names(path: Path, found: Variables, count: int, axes: Sequence[str]) -> Variables:
    """Name `count` matrices by a list such as roi_names, of which `key` must then choose."""
    is_stated = bool({*STACKS, "run"} & set(axes)) and not found.unused_key
    if found.names or is_stated or not (parts := part_names(found.beside, count)):
        return found
    variable, names = parts
    if not found.unused_key:
        raise InputError(
            f"{path} has a matrix for each of its {variable!r}, {listing(names, 40)}, and these are not "
            "participants or layers. Add one of them to the end of `key`. If that list is of something else, "
            'name the stack "participant" or "layer" in `axes`.'
        )
    return replace(found, names=names)


def with_cells_stacked(path: Path, found: Variables, axes: Sequence[str]) -> Variables:
    """Join a cell array with a matrix for each trial, as FieldTrip's, if `axes` describes the whole."""
    cells = list(found.arrays.values())
    rows = [position for position, axis in enumerate(axes) if axis in ("trial", "item")]
    is_cell_array = len(cells) > 1 and is_counter(list(found.arrays))
    if not (is_cell_array and rows) or set(axes) & {*STACKS, "run"} or len(cells[0].shape) != len(axes) - 1:
        return found
    if odd := [cell for cell in cells if cell.shape != cells[0].shape]:
        raise InputError(f"{path} has trials of {cells[0]} and of {odd[0]}. Cut them to one length first.")
    beside = dict(found.beside)
    for name, node in found.beside.items():
        if axis_named(name) == "time" and isinstance(node, list) and len(node) == len(cells):
            beside[name] = _common_times(path, node)
    labels = [own for own in found.labels if len(own) == len(cells)]
    if found.labels and not labels:  # FieldTrip's `label` names the channels
        beside["channel"] = found.labels[0]
    values = np.stack([cell.load(path) for cell in cells], axis=rows[0])
    return replace(found, arrays={"": Array.of(values)}, labels=labels, beside=beside)


def _common_times(path: Path, cells: Sequence[Tree]) -> Array:
    first, *others = (cell.load(path).ravel() for cell in cells if isinstance(cell, Array))
    if not all(times.shape == first.shape and np.allclose(times, first, atol=1e-6) for times in others):
        raise InputError(f"{path} has trials at different times. Cut them to one span first.")
    return Array.of(first)
