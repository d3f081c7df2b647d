"""The meaning of an array's dimensions: from `axes`, else from the file's names, else from its shape."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import Array
from alignbase.ingest.labels import LABEL_NAMES, PAIR_LIST

Kind = Literal["rdms", "embeddings", "responses"]

SPATIAL_AXES = ("x", "y", "z")
# Each axis, with what files call it. Arrays are transposed into this order.
AXES = {
    "participant": "participant|subject|subj|sub",
    "layer": "layer",
    "run": "run",
    "item": "|".join((*LABEL_NAMES, "image")),
    "trial": "trial|presentation",
    "pair": "pair",
    "feature": "feature|unit",
    "channel": "channel|chan|ch|voxel|sensor|electrode|vertex|vertices|neuroid",
    # A variable called X or Y is data, so these are known only from `axes`.
    **dict.fromkeys(SPATIAL_AXES, ""),
    "time": "time|latency|latencies",
}
STACKS = ("participant", "layer")
_NOT_IN_MODELS = {
    "time": "Save the mean over a window of time, or make each time point a model of its own",
    "trial": "Save the mean of each item's trials; whole runs can be given as `run`, and are averaged",
}


def axis_named(name: str) -> str:
    """Return the axis that a file's dimension or variable is named for, such as ch_names, or else ""."""
    ending = r"s?(_?(\d|[abij]|id|name|bin|point)s?)?"
    return next(
        (axis for axis, words in AXES.items() if words and re.fullmatch(f"({words}){ending}", name.lower())),
        "",
    )


def axes_problem(axes: Sequence[str], kind: Kind, stacks: Sequence[str] = STACKS) -> str | None:
    """Return why `axes` cannot describe arrays of this kind, stacked along one of `stacks`, if it cannot."""
    if unknown := [axis for axis in axes if axis not in AXES]:
        return f"`axes` has {listing(unknown)}, but takes only {listing(AXES)}"
    is_movie = kind == "rdms" and "participant" in stacks
    for axis, remedy in _NOT_IN_MODELS.items():
        if axis in axes and kind != "responses" and not (is_movie and axis == "time"):
            others = " and a target's `rdms`" * (axis == "time")
            return f"the axis {axis!r} is read only in `responses`{others}. {remedy}"
    spatial = sorted(axis for axis in axes if axis in SPATIAL_AXES)
    if spatial and (
        kind != "responses" or spatial != list(SPATIAL_AXES) or {"channel", "feature"} & set(axes)
    ):
        return "'x', 'y' and 'z' go together, once each, in place of the 'channel' of `responses`"
    core = [axis for axis in axes if axis not in (*stacks, "run", "time", *SPATIAL_AXES)]
    if kind == "rdms":
        fits, needed = core in (["item", "item"], ["pair"]), "'item' twice or 'pair' once"
    else:
        fits = [axis for axis in core if axis not in ("feature", "channel")] in (["item"], ["trial"])
        needed = "'item' once (in responses, or 'trial'), beside 'feature' or 'channel'"
    if axes and (not fits or max(sum(map(axes.count, stacks)), axes.count("run"), axes.count("time")) > 1):
        return f"`axes` must have {needed}, and may add one {stacks[0]!r} and one 'run'"
    return None


def axes_in_file(where: str, array: Array, labels: Sequence[str], kind: Kind) -> Sequence[str]:
    """Return the axes as the file names them, or none if it does not name them all."""
    dims = [dim for dim, length in zip(array.dims, array.shape, strict=False) if length != 1]
    axes = list(map(axis_named, dims))
    if "item" not in axes and len(set(labels)) == len(labels):
        axes = ["item" if axis == "trial" else axis for axis in axes]
    if not all(axes) and not {"time", "trial", "run"} & set(axes):
        return ()
    unknown = [dim for dim, axis in zip(dims, axes, strict=True) if not axis]
    if problem := f"{unknown[0]!r} is no known axis" if unknown else axes_problem(axes, kind):
        raise InputError(
            f"{where} has the dimensions {listing(dims)}: {problem}. `axes` overrides the names."
        )
    return axes


def guess_axes(path: Path, where: str, array: Array, size: int, kind: Kind, several: bool) -> Sequence[str]:
    """Return the axes that the shape implies, for an array of `size` items that may be one of `several`."""
    if kind == "rdms":
        return _guess_rdm_axes(path, where, array, size)
    if array.shape in ((size,), (1, size)) and not several:
        return ["item"]
    if kind == "embeddings" and len(array.shape) > 2 and array.shape[0] == size:
        flattened = ["item", *["feature"] * (len(array.shape) - 1)]
        # Three axes may be items × tokens × features as well as items × layers × features.
        if size not in array.shape[1:] and (len(array.shape) > 3 or 1 in array.shape):
            return flattened
        layered = ["layer", "item"] if array.shape[1] == size else ["item", "layer"]
        raise InputError(
            f"{where} has shape {array}, which may or may not hold layers. Say which with `axes`: "
            f"{json.dumps(flattened)} flattens each item's tokens or positions, and "
            f"{json.dumps([*layered, *flattened[2:]])} keeps layers apart."
        )
    if len(array.shape) in (2, 3) and array.shape[-2] == size:
        return ["layer", "item", "feature"][-len(array.shape) :]
    raise InputError(
        f"{where} has shape {array}, but must be {size:,} items × features, or layers × {size:,} × "
        "features. "
        + ("Name its dimensions with `axes`." if size in array.shape else "Check the labels.")
        + (" Set `key` to choose among the file's arrays." if several else "")
    )


def _guess_rdm_axes(path: Path, where: str, array: Array, size: int) -> Sequence[str]:
    shape, pairs = array.squeezed, math.comb(size, 2)
    if shape in ((size, size), (pairs,)):
        return ["item", "item"] if len(shape) == 2 else ["pair"]
    if len(shape) == 2 and shape.count(pairs) == 1:
        return ["participant", "pair"] if shape[1] == pairs else ["pair", "participant"]
    if len(shape) == 3 and (size, size) in (shape[1:], shape[:2]):
        first = shape[1:] == (size, size)
        if first and shape[0] == size:  # in a cube, only symmetry tells NumPy's layout from MATLAB's
            cube = array.load(path).reshape(shape).astype(np.float32)
            last_two, first_two = (np.nansum(np.abs(cube - cube.swapaxes(1, axis))) for axis in (2, 0))
            first = last_two <= first_two
        return ["participant", "item", "item"] if first else ["item", "item", "participant"]
    raise InputError(
        f"{where} has shape {array}, but an RDM of {size:,} items is {size} × {size}, or {pairs:,} "
        "pairs. Check that the labels belong to this file, or name its dimensions with `axes`."
        + (f" {PAIR_LIST}" if shape[1:] == (3,) else "")
    )
