"""People's choices among three items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from alignbase.labelled.items import positions
from alignbase.labelled.raters import Raters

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
    raters : Raters, optional
        Who made each choice, if that is known and there are several.
    """

    items: tuple[str, ...]
    members: np.ndarray
    task: TripletTask
    raters: Raters | None = None
    names: ClassVar[tuple[str, ...]] = ("all",)  # all participants' choices are taken together

    @property
    def n_options(self) -> int:
        return 2 if self.task == "reference" else 3

    def sparse_degrees(self) -> np.ndarray:
        """Count the choices that each item is in, shape (n_items,)."""
        return np.bincount(self.members.ravel(), minlength=len(self.items))

    def keep(self, rows: np.ndarray) -> "Triplets":
        """Return some choices, given by a mask or by positions, with their raters."""
        return replace(self, members=self.members[rows], raters=self.raters and self.raters.of_rows(rows))

    def without_mixed(self, groups: np.ndarray) -> "Triplets":
        """Drop the choices that set a pair within a group against pairs across groups. All raters stay."""
        first, second, third = groups[self.members].T
        is_kept = (first == second).astype(int) + (first == third) + (second == third) != 1
        raters = self.raters and replace(self.raters, positions=self.raters.positions[is_kept])
        return replace(self, members=self.members[is_kept], raters=raters)

    def select(self, items: Sequence[str]) -> "Triplets":
        """Return the choices among the given items, in an order that does not depend on the file's."""
        place = np.full(len(self.items), -1, dtype=np.int32)
        place[positions(self.items, items)] = np.arange(len(items))
        moved = Triplets(tuple(items), place[self.members], self.task, self.raters)
        moved = moved.keep(moved.members.min(axis=1) >= 0)
        if self.task == "odd-one-out":
            moved.members[:, :2].sort(axis=1)
        codes = np.ravel_multi_index(tuple(moved.members.T), (len(items),) * 3)
        if moved.raters:
            codes = codes * len(moved.raters.names) + moved.raters.positions
        return moved.keep(codes.argsort())
