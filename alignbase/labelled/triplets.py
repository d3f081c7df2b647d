"""People's choices among three items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from alignbase.labelled.items import positions

TripletTask = Literal["reference", "odd-one-out"]


@dataclass(frozen=True, eq=False)
class Triplets:
    """One row for each choice.

    Attributes
    ----------
    items : tuple of str
        The items' labels.
    members : ndarray of int, shape (n_choices, 3)
        Positions in `items`. The first two were judged the more alike, and the third was left over.
    task : {"reference", "odd-one-out"}
        With "reference", the first item was given and one of two others chosen as more like it.
    """

    items: tuple[str, ...]
    members: np.ndarray
    task: TripletTask
    names: ClassVar[tuple[str, ...]] = ("all",)  # all participants' choices are taken together

    @property
    def n_options(self) -> int:
        return 2 if self.task == "reference" else 3

    def sparse_degrees(self) -> np.ndarray:
        """Count the choices that each item is in, shape (n_items,)."""
        return np.bincount(self.members.ravel(), minlength=len(self.items))

    def select(self, items: Sequence[str]) -> "Triplets":
        """Return the choices among the given items, in an order that does not depend on the file's."""
        place = np.full(len(self.items), -1, dtype=np.int32)
        place[positions(self.items, items)] = np.arange(len(items))
        members = place[self.members]
        members = members[(members >= 0).all(axis=1)]
        if self.task == "odd-one-out":
            members[:, :2].sort(axis=1)
        shape = (len(items),) * 3
        rows = np.unravel_index(np.sort(np.ravel_multi_index(tuple(members.T), shape)), shape)
        return Triplets(tuple(items), np.stack(rows, axis=1, dtype=np.int32), self.task)
