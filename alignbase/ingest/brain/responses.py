"""Brain responses: items or trials × channels, perhaps × time, read one file at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import SUFFIXES, Array, Tree, open_tree, texts
from alignbase.ingest.arrays.embeddings import aligned, check_finite
from alignbase.ingest.arrays.matrices import read_each, split_matrices
from alignbase.ingest.arrays.stacks import with_cells_stacked
from alignbase.ingest.arrays.variables import Variables, select
from alignbase.ingest.brain.images import IMAGE_SUFFIXES
from alignbase.ingest.missing_codes import Missing, MissingCodes
from alignbase.ingest.tables.layouts import table_of_features
from alignbase.labelled.arrays import Embeddings


def read_responses(
    path: Path,
    *,
    items: Sequence[str] | None = None,
    key: Sequence[str] = (),
    axes: Sequence[str] = (),
    atlas: str | None = None,
    missing: Missing = None,
    shared: bool = False,
    alone: bool = True,
    keep_runs: bool = False,
) -> Embeddings:
    """Read one participant's responses, or several stacked. `atlas` picks voxels in Pereira et al.'s files.

    Channels that are NaN throughout are dropped, and counted in each array's attribute `dropped`.
    """
    coords: dict[str, Any] = {}
    codes = MissingCodes(missing)
    tree = open_tree(path) if path.suffix.lower() in SUFFIXES else None
    if isinstance(tree, dict) and {"examples", "keyConcept", "meta"} <= set(tree) and (atlas or not key):
        found, coords = _pereira_network(path, tree, atlas)
    elif atlas is not None:
        raise InputError(
            f"{path} lacks Pereira's examples, keyConcept and meta, so `atlas` does not apply, unless it is "
            f"an image: {', '.join(IMAGE_SUFFIXES)}."
        )
    elif path.suffix.lower() in SUFFIXES:
        found = with_cells_stacked(path, select(path, tree, key, items, "responses"), axes)
    else:
        found = table_of_features(path, key, items, axes, codes.texts)
    matrices = read_each(
        [path], lambda _: split_matrices(path, found, items, axes, "responses", alone, keep_runs, codes)
    )
    codes.check()
    read, kept = aligned(matrices, shared, "participant"), []
    for name, array in zip(read.names, read.arrays, strict=True):
        where = f"{path}, {name!r}" if len(matrices) > 1 else str(path)
        empty = np.isnan(array.to_numpy()).all(axis=(0, *range(2, array.ndim)))
        if empty.all():
            raise InputError(f"{where} has no values, only NaN.")
        used = array.assign_coords(coords).isel(channel=~empty if empty.any() else slice(None))
        check_measured(where, answered(where, used) if missing else used)
        kept.append(used.assign_attrs(dropped=int(empty.sum())))
    return Embeddings(read.items, read.names, kept, "participant")


def answered(where: str, array: xr.DataArray) -> xr.DataArray:
    """Leave out the rows that lack a value which other rows have."""
    is_blank = np.isnan(array.to_numpy()).reshape(len(array), -1)
    is_complete = ~(is_blank & ~is_blank.all(axis=0)).any(axis=1)
    if not is_complete.any():
        raise InputError(f"{where} has a missing value in every row. Remove channels that lack many.")
    return array[is_complete]


def check_measured(where: str, array: xr.DataArray) -> None:
    """Refuse a row with a value that is missing or infinite, or with none but 0."""
    check_finite(where, (), array)
    if silent := array["item"][~array.to_numpy().any(axis=(*range(1, array.ndim),))].to_numpy().tolist():
        raise InputError(f"{where}: every voxel is zero for {listing(silent)}, so nothing was measured.")


def _pereira_network(path: Path, tree: Tree, atlas: str | None) -> tuple[Variables, dict[str, Any]]:
    """Return an atlas's responses, and its voxels' columns and places in the file."""
    meta, examples = tree["meta"], tree["examples"]
    for name in ("meta", "examples", "keyConcept"):
        if isinstance(tree[name], InputError):
            raise tree[name]
    atlases = texts(path, meta.get("atlases")) if isinstance(meta, dict) else None
    regions = meta.get("roiColumns") if atlases else None
    if not atlases or not isinstance(regions, list) or len(regions) != len(atlases):
        raise InputError(f"{path}: meta must have atlases, and roiColumns for each of them.")
    if atlas not in atlases:
        problem = "needs an atlas" if atlas is None else f"has no atlas {atlas!r}"
        raise InputError(f"{path} {problem}. Set `atlas` to one of {listing(atlases, 40)}.")
    # A voxel in two regions counts twice, as in the concept paper.
    columns = np.array(_numbers(path, regions[atlases.index(atlas)]))
    voxels = examples.shape[-1]
    if not columns.size or columns.min() < 1 or columns.max() > voxels or (columns % 1).any():
        raise InputError(f"{path}: the atlas {atlas!r} must list voxel columns from 1 to {voxels:,}.")
    columns = columns.astype(np.int64)
    coords: dict[str, Any] = {"channel": columns}
    if isinstance(places := meta.get("colToCoord"), Array) and places.shape == (voxels, 3):
        xyz = places.load(path)[columns - 1].astype(np.int64)
        coords |= {name: ("channel", xyz[:, axis]) for axis, name in enumerate("xyz")}
    values = Array.of(examples.load(path)[:, columns - 1])
    return Variables({"": values}, [texts(path, tree["keyConcept"]) or []]), coords


def _numbers(path: Path, node: Tree) -> list[float]:
    if isinstance(node, list):
        return [number for child in node for number in _numbers(path, child)]
    return node.load(path).ravel().tolist() if isinstance(node, Array) else []
