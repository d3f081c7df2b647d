"""Embeddings, responses and RDMs as xarray arrays with named dimensions.

The dimensions are `layer`, `participant`, `item`, `trial`, `feature`, `channel`, `time` and `pair`.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import xarray as xr

from alignbase.errors import InputError, listing
from alignbase.hashing import canonical_json
from alignbase.labelled.items import canonical_order, item_key, positions
from alignbase.labelled.raters import Raters, Ratings, levelled, share_few_pairs
from alignbase.labelled.wide import allocate, each_row, release, row_blocks, spill_folder, take_rows

Stack = Literal["layer", "participant"]
SPARSE_SHARE = 0.5


def pair_places(first: Any, second: Any, n_items: int) -> np.ndarray:
    """Return where pairs of different items, given by their positions, are in a condensed RDM."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * n_items - low - 3) // 2 + high - 1


def require_same_items(*arrays: Any) -> None:
    """Raise InputError for arrays whose items, or the order of those, differ."""
    if len({tuple(map(item_key, array.items)) for array in arrays}) > 1:
        raise InputError("Models and targets must hold the same items in the same order")


def are_sparse(degrees: np.ndarray) -> bool:
    """Whether most pairs are missing among the items that are in any, given each item's number of pairs."""
    return bool(degrees.sum() / 2 < SPARSE_SHARE * math.comb(np.count_nonzero(degrees), 2))


class Embeddings:
    """A model's embeddings in each layer, or each participant's responses.

    Layers differ in features, and participants in channels and trials, so each is an array of its own.

    Parameters
    ----------
    items : sequence of str
        The items' labels.
    names : sequence of str
        The layers or participants.
    values : sequence of ndarray, each (n_items, n_features), or of xarray.DataArray
        A DataArray's first dimension is `item`, in the order of `items`, or `trial`, with an `item`
        coordinate. `feature` or `channel` comes next, and then `time` if there is one.
    axis : {"layer", "participant"}
        What `names` are.

    Attributes
    ----------
    arrays : tuple of xarray.DataArray
        One for each name, with its coordinates.
    """

    raters = None

    def __init__(
        self,
        items: Sequence[str],
        names: Sequence[str],
        values: Sequence[np.ndarray | xr.DataArray],
        axis: Stack = "layer",
    ) -> None:
        self.items, self.names, self.axis = tuple(items), tuple(names), axis
        dims = "item", "feature" if axis == "layer" else "channel"
        labels = np.array(self.items, dtype=object)
        index = xr.Coordinates({"item": labels})

        def labelled(values: np.ndarray | xr.DataArray) -> xr.DataArray:
            array = values if isinstance(values, xr.DataArray) else xr.DataArray(values, dims=dims)
            if "item" in array.dims:
                return array.assign_coords(index)
            return array.assign_coords(
                item=("trial", labels[positions(self.items, array["item"].to_numpy())])
            )

        self.arrays = tuple(map(labelled, values))
        self.values: tuple[np.ndarray, ...] = tuple(array.to_numpy() for array in self.arrays)

    def __repr__(self) -> str:
        return f"<Embeddings: {len(self.names)} {self.axis}s × {len(self.items)} items>"

    @property
    def dims(self) -> tuple[str, ...]:
        return self.axis, *map(str, self.arrays[0].dims)

    def sparse_degrees(self) -> None:
        """Vectors lack no pair."""

    def require_matrices(self, use: str) -> None:
        """Raise InputError, naming the `use`, if the arrays have trials or time points."""
        if extra := sorted({"trial", "time"} & {dim for array in self.arrays for dim in array.dims}):
            raise InputError(
                f"{use} needs one vector for each item, but these responses have the axis {listing(extra)}. "
                "In Python, average or select along it in `arrays`, and pass the result to as_embeddings."
            )

    def select(self, items: Sequence[str]) -> "Embeddings":
        """Return the given items, or their trials, in the given order."""
        rows = positions(self.items, items)
        if "trial" not in self.dims and np.array_equal(rows, np.arange(len(self.items))):
            return self
        place = np.full(len(self.items), -1)
        place[rows] = np.arange(len(rows))

        def take(array: xr.DataArray) -> xr.DataArray:
            if "item" in array.dims:
                if spill_folder(array.data):
                    return xr.DataArray(
                        take_rows(array.data, rows), array[0].drop_vars("item").coords, array.dims
                    )
                return array.isel(item=rows)
            places = place[positions(self.items, array["item"].to_numpy())]
            return array.isel(trial=np.argsort(places, kind="stable")[np.count_nonzero(places < 0) :])

        return Embeddings(
            [self.items[row] for row in rows], self.names, list(map(take, self.arrays)), self.axis
        )


class RDMs:
    """One representational dissimilarity matrix for each layer or participant.

    Parameters
    ----------
    items : sequence of str
        The items' labels.
    names : sequence of str
        The layers or participants.
    values : ndarray of shape (n_names, n_pairs)
        Float64, with pairs in SciPy's condensed order. NaN marks a missing pair.
    axis : {"layer", "participant"}
        What `names` are.
    ratings : Ratings, optional
        What one RDM of means was averaged from, where people rated different pairs.

    Attributes
    ----------
    array : xarray.DataArray
        The values, with the dimensions `axis` and `pair`.
    """

    def __init__(
        self,
        items: Sequence[str],
        names: Sequence[str],
        values: np.ndarray,
        axis: Stack = "layer",
        ratings: Ratings | None = None,
    ) -> None:
        self.ratings = ratings
        self.items, self.names, self.axis, self.dims = tuple(items), tuple(names), axis, (axis, "pair")
        self.array = xr.DataArray(values, {axis: np.array(self.names, dtype=object)}, self.dims)
        self.values: np.ndarray = self.array.to_numpy()

    def __repr__(self) -> str:
        return f"<RDMs: {len(self.names)} {self.axis}s × {len(self.items)} items>"

    def select(self, items: Sequence[str]) -> "RDMs":
        """Return the given items, in the given order."""
        rows, size = positions(self.items, items), len(self.items)
        if np.array_equal(rows, np.arange(size)):
            return self
        values = allocate(
            (len(self.names), len(rows) * (len(rows) - 1) // 2), float, spill_folder(self.values)
        )
        for some in row_blocks(self.values):
            start, old, new = 0, self.values[some], values[some]
            for position, row in enumerate(rows[:-1]):
                places = pair_places(row, rows[position + 1 :], size)
                new[:, start : start + len(places)] = old[:, places]
                start += len(places)
            release(values)
        ratings = self.ratings
        if ratings:
            place = np.full(size, -1)
            place[rows] = np.arange(len(rows))
            ratings = ratings.moved(place)
        return RDMs([self.items[row] for row in rows], self.names, values, self.axis, ratings)

    @property
    def pooled(self) -> "RDMs":
        """Return what a target is scored by: itself or, if its participants share few pairs, their means."""
        return self._means or self

    @cached_property
    def _means(self) -> "RDMs | None":
        if (
            not share_few_pairs(~np.isnan(row) for row in each_row(self.values))
            or np.isinf(self.values).any()
        ):
            return None
        means, ratings = levelled(self.values, self.names, len(self.items))
        return RDMs(self.items, ["mean"], means[None], self.axis, ratings)

    @property
    def raters(self) -> Raters | None:
        ratings = self.pooled.ratings
        return ratings.raters if ratings else None

    def sparse_degrees(self) -> np.ndarray | None:
        """Count the pairs of each item that every RDM has, if they `are_sparse` or have `ratings`."""
        if self._means:
            return self._means.sparse_degrees()
        is_rated = np.ones(self.values.shape[1], dtype=bool)
        for row in each_row(self.values):
            is_rated &= ~np.isnan(row)
        if is_rated.all() and not self.ratings:
            return None
        is_paired = np.zeros((len(self.items),) * 2, dtype=bool)
        is_paired[~np.tri(len(self.items), dtype=bool)] = is_rated
        degrees = is_paired.sum(axis=0) + is_paired.sum(axis=1)
        return degrees if self.ratings or are_sparse(degrees) else None

    def with_values(self, values: np.ndarray, names: Sequence[str] | None = None) -> "RDMs":
        return RDMs(self.items, names or self.names, values, self.axis, self.ratings)

    def square(self, index: int = 0) -> np.ndarray:
        """Return one RDM as a symmetric matrix of shape (n_items, n_items)."""
        matrix = np.zeros((len(self.items),) * 2)
        matrix[~np.tri(len(self.items), dtype=bool)] = self.values[index]
        return matrix + matrix.T

    def hashes(self) -> list[str]:
        """Return a SHA-256 for each RDM that ignores its file's format, row order and spelling of labels."""
        ordered = self.select(canonical_order(self.items))
        labels = canonical_json([item_key(item) for item in ordered.items]).encode()
        hashes = []
        for row in each_row(ordered.values):
            hasher = hashlib.sha256(labels)
            for part in np.split(row, range(2**20, len(row), 2**20)):
                # NaN and zero each have several bit patterns.
                hasher.update(np.where(np.isnan(part), np.nan, part + 0.0).astype("<f8").data)
            hashes.append(hasher.hexdigest())
        return hashes


class RDMMovies:
    """Each participant's RDM at each time point.

    Parameters
    ----------
    items, names : sequence of str
        The items' labels, and the participants.
    times : ndarray of shape (n_times,)
    values : ndarray of shape (n_names, n_times, n_pairs)
        As in `RDMs`.
    """

    axis, dims = "participant", ("participant", "time", "pair")

    def __init__(
        self, items: Sequence[str], names: Sequence[str], times: np.ndarray, values: np.ndarray
    ) -> None:
        self.items, self.names, self.times, self.values = tuple(items), tuple(names), times, values

    def select(self, items: Sequence[str]) -> "RDMMovies":
        """Return the given items, in the given order."""
        rows = self.values.reshape(-1, self.values.shape[2])
        cut = RDMs(self.items, [""] * len(rows), rows).select(items)
        return RDMMovies(cut.items, self.names, self.times, cut.values.reshape(*self.values.shape[:2], -1))

    def with_values(self, values: np.ndarray, names: Sequence[str] | None = None) -> "RDMMovies":
        return RDMMovies(self.items, names or self.names, self.times, values)

    @cached_property
    def own_pairs(self) -> np.ndarray:
        """Mark the pairs that all of a participant's RDMs have, save empty ones. (n_names, n_pairs)."""
        is_missing = np.isnan(self.values)
        return ~(is_missing & ~is_missing.all(axis=2, keepdims=True)).any(axis=1)

    @cached_property
    def _outline(self) -> RDMs:
        return RDMs(self.items, self.names, np.where(self.own_pairs, 0, np.nan)).pooled

    @property
    def known_pairs(self) -> np.ndarray:
        """Mark the pairs that are scored, shape (n_pairs,)."""
        return ~np.isnan(self._outline.values).any(axis=0)

    @property
    def raters(self) -> Raters | None:
        return self._outline.raters

    def pooled_at(self, position: int) -> RDMs:
        """Return `RDMs.pooled` at the time point in this position, on the same pairs as at any other."""
        people = self.at(position)
        return people.with_values(np.where(self.own_pairs, people.values, np.nan)).pooled

    def sparse_degrees(self) -> np.ndarray | None:
        """As for `RDMs`."""
        return self._outline.sparse_degrees()

    def at(self, position: int) -> RDMs:
        """Return the participants' RDMs at the time point in this position."""
        return RDMs(self.items, self.names, np.ascontiguousarray(self.values[:, position]), "participant")
