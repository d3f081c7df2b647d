"""Dissimilarity matrices from files, square or condensed, alone or stacked."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from alignbase.errors import InputError
from alignbase.ingest.arrays.array_files import SUFFIXES, Array, Tree, is_data, open_tree
from alignbase.ingest.arrays.matrices import Matrix, read_each, split_matrices
from alignbase.ingest.arrays.triangles import check_dissimilarities, check_order
from alignbase.ingest.arrays.variables import select
from alignbase.ingest.labels import check_item_count, common_items
from alignbase.ingest.missing_codes import Missing, MissingCodes
from alignbase.ingest.tables.layouts import table_of_rdms
from alignbase.ingest.tables.pair_lists import read_pair_lists
from alignbase.ingest.timing import Timing, check_same_times
from alignbase.labelled.arrays import RDMMovies, RDMs
from alignbase.labelled.wide import each_row, stack_rows

Values = Literal["similarity", "dissimilarity"]
Order = Literal["upper", "lower"]

# As shares of the largest value. A float32 Euclidean distance from a vector to itself can reach 1e-3.
_ASYMMETRY, _DIAGONAL = 1e-5, 2e-3


def read_rdms(
    paths: Sequence[Path],
    *,
    items: Sequence[str] | None = None,
    key: Sequence[str] = (),
    axes: Sequence[str] = (),
    values: Values | None = None,
    order: Order | None = None,
    missing: Missing = None,
    shared: bool = False,
    timing: Timing | None = None,
    spill: Path | None = None,
) -> RDMs | RDMMovies:
    """Read every RDM that `key` selects in each file, with the items in the first one's order.

    `items` labels the rows of files that carry no labels. RDMs must have the same items, unless `shared`
    asks for those that they share. Files whose names differ only in a number are taken in its order.
    Only with a `timing` may they be movies. Lists of pairs give an RDM for each file or participant. Large
    RDMs are kept in the folder `spill`, if there is one. `missing` has the codes for no answer.
    """
    if not axes and (
        listed := read_pair_lists(paths, items=items, key=key, values=values, order=order, missing=missing)
    ):
        return listed.rdms()
    codes = MissingCodes(missing)
    is_condensed: list[bool] = []

    def read(path: Path) -> list[Matrix]:
        if path.suffix.lower() in SUFFIXES:
            tree = _without_condensed_copy(path, open_tree(path), key)
            # Beside a movie, as beside responses, a vector called times is no data.
            found = select(path, tree, key, items, "responses" if "time" in axes else "rdms")
        else:
            found = table_of_rdms(path, key, items, axes, codes.texts)
        matrices = split_matrices(path, found, items, axes, "rdms", len(paths) == 1, codes=codes)
        is_condensed.extend(matrix.is_condensed for matrix in matrices)
        frames = (_frames(each, values, order, timing) for each in matrices)
        return [replace(x, values=stack_rows(x.values, len(x.values), spill)) for x in frames]

    rdms = read_each(paths, read)
    codes.check()
    check_order_applies(str(paths[0]), order, any(is_condensed))
    kept = common_items([(each.where, each.items) for each in rdms], shared)
    rows = (RDMs(x.items, [""] * len(x.values), x.values).select(kept).values for x in rdms)
    names, times = [each.name for each in rdms], [(x.where, x.times) for x in rdms if x.times is not None]
    if not times:
        return RDMs(
            kept, names, stack_rows((row for each in rows for row in each_row(each)), len(rdms), spill)
        )
    for still in (each for each in rdms if each.times is None):
        raise InputError(f"{times[0][0]} has RDMs over time, but {still.where} does not.")
    check_same_times(times)
    return RDMMovies(kept, names, times[0][1], np.array(list(rows)))


def check_order_applies(where: str, order: Order | None, is_condensed: bool) -> None:
    if order and not is_condensed:
        raise InputError(
            f"{where} is square, and `order` has no effect on it. Leave `order` out: whichever triangle "
            "holds the values is read."
        )


def _frames(rdm: Matrix, values: Values | None, order: Order | None, timing: Timing | None) -> Matrix:
    """Condense an RDM into one row, or a movie into one for each time point."""
    if rdm.times is not None and timing is None:
        raise InputError(
            f"{rdm.where} has RDMs over time, which only a target can have. Choose one with `key`."
        )
    array, times = (timing or Timing()).apply(rdm.where, rdm.values, rdm.times)
    if times is None:
        return replace(rdm, values=condensed(replace(rdm, values=array), values, order)[None], times=None)
    condensed(
        replace(rdm, values=array.mean(axis=-1)), values, order
    )  # single time points are too noisy to check
    stills = (replace(rdm, values=each) for each in np.moveaxis(array, -1, 0))
    rows = [condensed(each, values or "dissimilarity", order or "upper") for each in stills]
    return replace(rdm, values=np.array(rows), times=times)


def _without_condensed_copy(path: Path, tree: Tree, key: Sequence[str]) -> Tree:
    """Drop the condensed form from a file that holds one RDM both square and condensed."""
    if key or not isinstance(tree, dict):
        return tree
    arrays = {name: node for name, node in tree.items() if isinstance(node, Array) and is_data(node)}
    if len(arrays) != 2:
        return tree
    (copy, vector), (_, square) = sorted(arrays.items(), key=lambda entry: entry[1].size)
    size = square.shape[0]
    if square.shape != (size, size) or vector.size != math.comb(size, 2):
        return tree
    check_item_count(path, size)
    upper = square.load(path)[~np.tri(size, dtype=bool)]
    same = np.array_equal(upper, vector.load(path).ravel(), equal_nan=True)
    return {name: node for name, node in tree.items() if not (same and name == copy)}


def condensed(rdm: Matrix, values: Values | None, order: Order | None) -> np.ndarray:
    """Return an RDM's dissimilarities in SciPy's order. Where `values` or `order` is None, check it."""
    matrix, size = rdm.values, len(rdm.items)
    if matrix.ndim == 1 and order == "lower":
        starts = np.arange(size) * (np.arange(size) - 1) // 2
        matrix = np.concatenate([matrix[starts[item + 1 :] + item] for item in range(size - 1)])
    pairs = _pairs(rdm.where, matrix, rdm.items)
    if matrix.ndim == 1 and order is None:
        check_order(rdm.where, pairs, size)
    diagonal = np.diagonal(matrix).astype(np.float64) if matrix.ndim == 2 else np.zeros(0)
    if values == "similarity":
        return diagonal[np.isfinite(diagonal)].max(initial=np.nanmax(pairs)) - pairs
    if values is None:
        # Distances between runs leave a diagonal, but one that lies below most pairs.
        nonzero = np.abs(diagonal) > _DIAGONAL * max(np.nanmax(pairs), -np.nanmin(pairs))
        if nonzero.any() and (high := nonzero & (diagonal >= np.nanmedian(pairs))).any():
            raise InputError(
                f"{rdm.where} has {diagonal[high][0]:g} on its diagonal, at {rdm.items[high.argmax()]!r}, "
                'where an RDM has 0. If it is a similarity matrix, set values = "similarity". If larger '
                'means less alike, set values = "dissimilarity", and the diagonal is ignored.'
            )
        check_dissimilarities(rdm.where, pairs, size)
    return pairs


def _is_unfilled(triangle: np.ndarray, other: np.ndarray) -> bool:
    """Whether a triangle is blank, or is constant while the other varies, as after numpy.triu."""
    if np.isnan(triangle).all():
        return True
    return bool((triangle == triangle[0]).all() and np.fmin.reduce(other) < np.fmax.reduce(other))


def _pairs(where: str, matrix: np.ndarray, items: Sequence[str]) -> np.ndarray:
    """Return the values above the diagonal, which must be finite and mirror those below it."""
    size = len(items)
    if matrix.ndim == 1:
        upper = lower = matrix.astype(np.float64)
    else:
        above = ~np.tri(size, dtype=bool)
        upper, lower = (half[above].astype(np.float64, copy=False) for half in (matrix, matrix.T))
        if _is_unfilled(lower, upper):
            lower = upper
        elif _is_unfilled(upper, lower):
            upper = lower

    def pair(faults: np.ndarray) -> tuple[str, int]:
        index = int(faults.argmax())
        row = int(np.searchsorted(np.cumsum(np.arange(size - 1, 0, -1)), index, side="right"))
        return f"{items[row]!r} and {items[index - row * (2 * size - row - 3) // 2 + 1]!r}", index

    if np.isnan(upper).all():
        raise InputError(f"{where} has no values, only NaN.")
    if (infinite := np.isinf(upper) | np.isinf(lower)).any():
        raise InputError(
            f"{where}: the distance between {pair(infinite)[0]} is infinite. Use NaN if missing."
        )
    if matrix.ndim == 1:
        return upper

    scale = max(np.nanmax(upper), -np.nanmin(upper))
    if (unequal := (np.abs(upper - lower) > _ASYMMETRY * scale) | (np.isnan(upper) != np.isnan(lower))).any():
        between, index = pair(unequal)
        raise InputError(
            f"{where} is not symmetric: {between} are {upper[index]:g} apart above the diagonal "
            f"and {lower[index]:g} below it."
        )
    return upper
