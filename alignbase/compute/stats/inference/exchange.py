"""Permutations of items that depend on each other.

References
----------
Winkler, Webster, Vidaurre, Nichols and Smith (2015). Multi-level block permutation. NeuroImage.
"""

import numpy as np

from alignbase.labelled.dependence import Dependence, levels, numbered


class Exchange:
    """Which items may take each other's places.

    A block is a group, or else one item. Blocks move as a whole and only within their stratum, and groups
    only among those of about their size. Where two groups differ in size, the smaller one's items repeat.
    Blocks in order are not shuffled, but shifted around a circle, forwards or backwards.

    Parameters
    ----------
    dependence : Dependence
    among : ndarray of bool, shape (n_items,)
        The items to move. The others stay in place.
    """

    def __init__(self, dependence: Dependence, among: np.ndarray) -> None:
        self._n_items = len(among)
        self._keeps_order = bool(dependence.order)
        items = np.flatnonzero(among)
        if dependence.order:
            items = items[np.argsort(np.array(dependence.order)[items])]
        moves_groups = dependence.groups and not dependence.compares_within
        blocks = numbered(dependence.groups[item] if moves_groups else item for item in items)
        by_block = np.argsort(blocks, kind="stable")
        self._items = items[by_block]
        self._blocks = blocks[by_block]
        self._sizes = np.bincount(blocks)
        self._starts = np.cumsum(self._sizes) - self._sizes

        first_items = self._items[self._starts]
        fixed = (dependence.strata, dependence.groups if dependence.compares_within else ())
        strata = numbered(tuple(values[item] for values in fixed if values) for item in first_items)
        self._strata = [np.flatnonzero(strata == stratum) for stratum in range(strata.max() + 1)]
        if not self._keeps_order:
            self._strata = [part for stratum in self._strata for part in self._by_size(stratum)]

    def _by_size(self, blocks: np.ndarray) -> list[np.ndarray]:
        sizes = levels(self._sizes[blocks])
        return [blocks[sizes == level] for level in range(sizes.max() + 1)]

    def draw(self, stream: np.random.Generator, count: int) -> np.ndarray:
        """Draw the item that takes each item's place, shape (count, n_items)."""
        moved = np.empty((count, len(self._sizes)), np.int32)
        for blocks in self._strata:
            if self._keeps_order:
                shifts = stream.integers(len(blocks), size=(count, 1))
                directions = stream.choice([1, -1], size=(count, 1))
                moved[:, blocks] = blocks[(shifts + directions * np.arange(len(blocks))) % len(blocks)]
            else:
                moved[:, blocks] = stream.permuted(np.tile(blocks, (count, 1)), axis=1)
        ranks = np.arange(len(self._items)) - self._starts[self._blocks]
        orders = np.tile(np.arange(self._n_items, dtype=np.uint16), (count, 1))
        for order, replacing in zip(orders, moved, strict=True):
            sources = replacing[self._blocks]
            order[self._items] = self._items[self._starts[sources] + ranks % self._sizes[sources]]
        return orders
