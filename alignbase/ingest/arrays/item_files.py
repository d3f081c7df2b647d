"""Features that were saved as one file for each item, as Net2Brain saves them."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import SUFFIXES, Array, open_tree
from alignbase.ingest.arrays.matrices import Matrix, split_matrices
from alignbase.ingest.arrays.variables import Variables, select
from alignbase.ingest.files import MAX_ARRAY_BYTES, check_size, distinct_names
from alignbase.ingest.labels import absent, check_item_count, same_items
from alignbase.labelled.items import MIN_ITEMS, PICTURE_SUFFIXES, SOUND_SUFFIXES, item_key


def read_item_files(
    paths: Sequence[Path], items: Sequence[str] | None, key: Sequence[str], axes: Sequence[str]
) -> list[Matrix] | None:
    """Stack each variable of the files as a layer, or return None if they are not one for each item.

    A file's name is its item. Its arrays are flattened, unless `axes` describes them once they are stacked.
    """
    if len(paths) < MIN_ITEMS or any(path.suffix.lower() not in SUFFIXES for path in paths):
        return None
    labels, first = _labels(paths, items), _variables(paths[0], key)
    if first.labels or not _holds_one_item(first, labels, items):
        return None
    check_item_count(paths[0].parent, len(paths))
    if items and not same_items(labels, items):
        sides = (("a file", absent(labels, items)), ("`items`", absent(items, labels)))
        raise InputError(
            f"{paths[0]} and the {len(paths) - 1:,} other files seem to hold one item each, so their names "
            "must be the items."
            + "".join(f" Only {side} has {listing(only)}." for side, only in sides if only)
        )
    if axes and axes[0] != "item":
        raise InputError(
            f"{paths[0]} and the other files hold one item each, so `axes` must start with 'item'."
        )
    files = {path: _variables(path, key).arrays for path in paths}
    shapes = {name: array.squeezed for name, array in first.arrays.items()}
    for path, arrays in files.items():
        if {name: array.squeezed for name, array in arrays.items()} != shapes:
            raise InputError(
                f"{path} holds {_described(arrays)}, but {paths[0].name} holds {_described(first.arrays)}. "
                "Every item needs the same layers and shapes: average over tokens or positions that vary."
            )
    check_size(paths[0].parent, 8 * len(paths) * sum(map(math.prod, shapes.values())), MAX_ARRAY_BYTES)
    stacks = {
        name: Array.of(_stack(files, name).reshape(len(paths), *(shape if axes else [-1])))
        for name, shape in shapes.items()
    }
    found = Variables(stacks, [labels], first.names, first.unused_key)
    return split_matrices(paths[0].parent, found, None, axes or ["item", "feature"], "embeddings", True)


def _variables(path: Path, key: Sequence[str]) -> Variables:
    return select(path, open_tree(path), key, None, "embeddings")


def _labels(paths: Sequence[Path], items: Sequence[str] | None) -> list[str]:
    """Name the files' items. otter.jpg.npy stands for otter, unless `items` has otter.jpg."""
    names = distinct_names(paths)
    if items and set(map(item_key, names)) == set(map(item_key, items)):
        return names
    return [
        x.rpartition(".")[0] if x.lower().endswith(PICTURE_SUFFIXES + SOUND_SUFFIXES) else x for x in names
    ]


def _holds_one_item(found: Variables, labels: Sequence[str], items: Sequence[str] | None) -> bool:
    shapes = [array.shape for array in found.arrays.values()]
    if items and same_items(labels, items):
        return True
    if items and any(len(items) in shape for shape in shapes):
        return False
    return len(labels) == len(items or ()) or all(len(shape) == 1 or shape[:1] == (1,) for shape in shapes)


def _described(arrays: dict[str, Array]) -> str:
    return listing(f"{name} {array}".strip() for name, array in arrays.items())


def _stack(files: dict[Path, dict[str, Array]], name: str) -> np.ndarray:
    """Fill one matrix row by row, as float64 only if some file has that."""
    stack = np.zeros((len(files), next(iter(files.values()))[name].size), dtype=np.float32)
    for row, (path, arrays) in enumerate(files.items()):
        values = arrays[name].load(path).ravel()
        stack = stack.astype(np.result_type(stack, values), copy=False)
        stack[row] = values
    return stack
