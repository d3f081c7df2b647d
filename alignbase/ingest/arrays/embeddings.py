"""Precomputed embeddings: a matrix of items × features for each of a model's layers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import xarray as xr

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import SUFFIXES, open_tree
from alignbase.ingest.arrays.item_files import read_item_files
from alignbase.ingest.arrays.matrices import Matrix, read_each, split_matrices
from alignbase.ingest.arrays.variables import select
from alignbase.ingest.arrays.word_vectors import is_word_vectors, read_word_vectors
from alignbase.ingest.labels import absent, common_items
from alignbase.ingest.missing_codes import Missing, MissingCodes
from alignbase.ingest.tables.layouts import table_of_features
from alignbase.labelled.arrays import Embeddings, Stack
from alignbase.labelled.items import short_forms


def read_embeddings(
    paths: Sequence[Path],
    *,
    items: Sequence[str] | None = None,
    key: Sequence[str] = (),
    axes: Sequence[str] = (),
    wanted: Sequence[str] | None = None,
    missing: Missing = None,
    shared: bool = False,
) -> Embeddings:
    """Read every layer that `key` selects in each file, with the items in the first file's order.

    `items` labels the rows of files that carry no labels. From a GloVe or word2vec file only the words that
    are `wanted` and in `items` are kept, less those that it lacks; other files are read whole. Files must
    have the same items, unless `shared` asks for those that they share. Files whose names differ only in a
    number are taken in its order. Files that hold one item each are stacked. An item that has a code in
    `missing` is left out.
    """
    codes = MissingCodes(missing)

    def read(path: Path) -> list[Matrix]:
        if is_word_vectors(path):
            return [_word_vectors(path, items, wanted, key, axes)]
        if path.suffix.lower() not in SUFFIXES:
            found = table_of_features(path, key, items, axes, codes.texts)
        else:
            found = select(path, open_tree(path), key, items, "embeddings")
        return split_matrices(path, found, items, axes, "embeddings", len(paths) == 1, codes=codes)

    matrices = read_item_files(paths, items, key, axes) or read_each(paths, read)
    codes.check()
    if missing:
        matrices = [_complete_items(matrix, codes) for matrix in matrices]
    for each in matrices:
        check_finite(each.where, each.items, each.values)
    return aligned(matrices, shared, "layer")


def _word_vectors(
    path: Path,
    items: Sequence[str] | None,
    wanted: Sequence[str] | None,
    key: Sequence[str],
    axes: Sequence[str],
) -> Matrix:
    if axes and list(axes) != ["item", "feature"]:
        raise InputError(f"{path} has a word and its vector on each line, so `axes` cannot be {list(axes)}.")
    words = items if wanted is None else wanted
    if items is not None and wanted is not None:
        unlisted = set(absent(wanted, items))
        words = [word for word in wanted if word not in unlisted]
        if not words:
            raise InputError(f"`items` for {path} has none of the study's items, such as {wanted[0]!r}.")
    if words is not None:
        words = [short_forms(word)[-1] for word in words]
    return Matrix("", str(path), *read_word_vectors(path, words, key))


def _complete_items(matrix: Matrix, codes: MissingCodes) -> Matrix:
    is_complete = ~np.isnan(codes.blanked(matrix.values)).any(axis=1)
    if not is_complete.any():
        raise InputError(
            f"{matrix.where} has a missing value for every item. Remove features that lack many."
        )
    return replace(
        matrix, items=tuple(compress(matrix.items, is_complete)), values=matrix.values[is_complete]
    )


def aligned(matrices: Sequence[Matrix], shared: bool, axis: Stack) -> Embeddings:
    """Join the matrices, as floats and with their items in the first one's order."""
    kept = common_items([(each.where, each.items) for each in matrices], shared)
    arrays: list[xr.DataArray] = []
    for each in matrices:
        is_narrow = each.values.dtype.kind == "f" and each.values.dtype.itemsize <= 4
        values = each.values.astype(np.float32 if is_narrow else np.float64, copy=False)
        arrays += Embeddings(each.items, [""], [values], axis).select(kept).arrays
    return Embeddings(kept, [each.name for each in matrices], arrays, axis)


def check_finite(where: str, items: Sequence[str], values: np.ndarray | xr.DataArray) -> None:
    """Refuse NaN and infinity, and name the items whose rows have them. A DataArray labels its own rows."""
    labels = values["item"].to_numpy().tolist() if isinstance(values, xr.DataArray) else items
    if broken := list(compress(labels, (not np.isfinite(row).all() for row in np.asarray(values)))):
        raise InputError(f"{where} has missing or infinite values for {listing(broken)}.")
