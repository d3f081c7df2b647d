"""Training on one target and testing on another. Arrays then hold the tested items first."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import xarray as xr

from alignbase.errors import InputError, listing
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.folds import ALWAYS_TRAINED, MIN_TRAINED, Folds, Split
from alignbase.labelled.items import positions

# Marks the labels of the source's items. No label of a user's has a control character.
OF_SOURCE = "\x01"


@dataclass(frozen=True, eq=False, kw_only=True)
class TransferSplit(Split):
    """Trains on rows of the `source`, which come after the `n_own` rows of the tested target.

    Each side loses its own mean, the tested one that of the items which are not held out. So an offset
    between the two conditions is not taken for an error.
    """

    own: Split
    source: Split
    n_own: int

    @property
    def training_sets(self) -> np.ndarray:
        return self.source.training_sets

    def centred(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fitted, _, _ = self.source.centred(values[self.n_own :])
        _, held_out, mean = self.own.centred(values[: self.n_own])
        return fitted, held_out, mean


@dataclass(frozen=True, eq=False, kw_only=True)
class TransferFolds(Folds):
    """A target's folds, each of which is trained on the items of another target.

    Attributes
    ----------
    source : Folds
        The other target's own folds. They give its groups, its runs and any fixed test set.
    links : ndarray of int, shape (n_kinds, n_items + n_source_items)
        Each row gives one number to items that are linked across the sides in one way: as the same item, by
        their run or as neighbours. A fold does not train on those that are linked to an item which it would
        keep out of its own training. One kind may be given as a vector.
    """

    source: Folds
    links: np.ndarray

    @classmethod
    def of(cls, own: Folds, source: Folds, links: np.ndarray) -> "TransferFolds":
        """Make and check the folds."""
        made = cls(
            **{entry.name: getattr(own, entry.name) for entry in fields(Folds)},
            source=source,
            links=np.atleast_2d(links),
        )
        if (fewest := min(len(split.train) for split in made.splits)) < MIN_TRAINED:
            raise InputError(
                f"without the held-out items and their relatives, a fold has {fewest} items to train on, "
                f"and a fit needs {MIN_TRAINED}"
            )
        return made

    def holding_out(self, is_tested: np.ndarray) -> Split:
        own = super().holding_out(is_tested)
        n_own = len(self.fold)
        is_linked = [np.isin(kind[n_own:], np.delete(kind[:n_own], own.train)) for kind in self.links]
        is_free = ~np.any(is_linked, axis=0)
        if len(self.source) == 1 and is_tested.any():
            is_free &= self.source.fold == ALWAYS_TRAINED
        source = Split(np.flatnonzero(is_free), np.zeros(0, np.int64), self.source.run_sets)
        return TransferSplit(
            n_own + source.train, own.test, own.run_sets, own.test_places, own=own, source=source, n_own=n_own
        )

    def training_groups(self, split: Split) -> np.ndarray:
        return self.source.group[split.train - len(self.fold)]

    @property
    def n_linked(self) -> int:
        """Count the tested target's items that are in the source too, or have relatives there."""
        n_own = len(self.fold)
        return int(np.any([np.isin(kind[:n_own], kind[n_own:]) for kind in self.links], axis=0).sum())

    @property
    def are_crossed(self) -> bool:
        return super().are_crossed and self.n_linked > 0


def stacked(own: Embeddings, source: Embeddings, pairing: Sequence[int] | None = None) -> Embeddings:
    """Put the source's rows after the target's own. It serves responses and a model's vectors alike.

    `pairing` has the position in the source of each of the participants. Layers are paired in their order.
    """
    labels = [OF_SOURCE + item for item in source.items]
    arrays = []
    for place, array in enumerate(own.arrays):
        other = source.arrays[place if pairing is None else pairing[place]]
        other = _with_columns_of(array, other, f"{own.axis} {place + 1}")
        items = [
            *array["item"].to_numpy(),
            *np.take(labels, positions(source.items, other["item"].to_numpy())),
        ]
        rows = "trial" if "trial" in (array.dims[0], other.dims[0]) else "item"
        coords = {name: values for name, values in array.coords.items() if array.dims[0] not in values.dims}
        coords["item"] = xr.DataArray(np.array(items, dtype=object), dims=rows)
        if "run" in array.coords and "run" in other.coords:
            coords["run"] = xr.DataArray(np.concatenate([array["run"], other["run"]]), dims=rows)
        arrays.append(xr.DataArray(np.concatenate([array, other]), coords, (rows, *array.dims[1:])))
    return Embeddings([*own.items, *labels], own.names, arrays, own.axis)


def own_items(arrays: Embeddings) -> list[str]:
    """List the items of the tested target, in arrays that may be `stacked`."""
    return [item for item in arrays.items if not item.startswith(OF_SOURCE)]


def _with_columns_of(array: xr.DataArray, other: xr.DataArray, who: str) -> xr.DataArray:
    """Put the other array's channels in this one's order. Raise InputError unless both have the same."""
    column = str(array.dims[1])
    problem = f"`trained_on` needs the same {column}s on both sides, and {who}"
    if column in array.coords and column in other.coords:
        ours, theirs = (side[column].to_numpy().tolist() for side in (array, other))
        if lone := sorted(map(str, set(ours) ^ set(theirs))):
            raise InputError(
                f"{problem} has {listing(lone)} on only one. Give both one `mask`, or `channels`."
            )
        if ours != theirs:
            other = other.sel({column: ours})
    if array.shape[1] != other.shape[1]:
        raise InputError(f"{problem} has {array.shape[1]:,} on one and {other.shape[1]:,} on the other.")
    for axis in {"x", "y", "z"} & set(array.coords) & set(other.coords):
        if not np.allclose(array[axis], other[axis], atol=0.01, equal_nan=True):
            raise InputError(f"{problem} has them in different places. Resample both to one grid.")
    if "time" in array.dims:
        times, others = array["time"].to_numpy(), other["time"].to_numpy()
        if len(times) != len(others) or not np.allclose(
            times, others, rtol=0, atol=1e-3 * np.ptp(times) / len(times)
        ):
            raise InputError(
                "`trained_on` needs the same time points on both sides. `crop` cuts them to one span."
            )
    return other
