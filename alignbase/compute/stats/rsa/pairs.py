"""Vectors with an entry for each pair of items, such as condensed RDMs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics import loops
from alignbase.labelled.arrays import RDMs, are_sparse
from alignbase.labelled.dependence import Dependence
from alignbase.labelled.distances import degenerate_reason
from alignbase.labelled.raters import Ratings


@dataclass(frozen=True, eq=False)
class PairIndex:
    """Says which two items each entry of a vector belongs to.

    Attributes
    ----------
    n_items : int
        The number of items, including any that are in no pair.
    first, second : ndarray, shape (n_pairs,)
        The positions of each pair's items.
    dependence : Dependence
        How the items depend on each other, which decides how pairs are drawn and permuted.
    """

    n_items: int
    first: np.ndarray
    second: np.ndarray
    dependence: Dependence = field(default_factory=Dependence)

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> "PairIndex":
        """Index the marked entries of a matrix, row by row.

        Parameters
        ----------
        mask : ndarray of bool, shape (n_items, n_items)
            The entries to include.

        Returns
        -------
        PairIndex
        """
        first, second = np.nonzero(mask)
        return cls(len(mask), first.astype(np.uint16), second.astype(np.uint16))

    @classmethod
    def condensed(cls, n_items: int) -> "PairIndex":
        """Index the upper triangle, in SciPy's condensed order.

        Parameters
        ----------
        n_items : int
            The number of items.

        Returns
        -------
        PairIndex
        """
        return cls.from_mask(~np.tri(n_items, dtype=bool))

    def under(self, design: Design) -> "PairIndex":
        """Return the same pairs, with the dependence among a target's items."""
        return replace(self, dependence=design.dependence)

    def select(self, keep: np.ndarray) -> "PairIndex":
        """Keep some of the pairs.

        Parameters
        ----------
        keep : ndarray of bool, shape (n_pairs,)
            The pairs to keep.

        Returns
        -------
        PairIndex
        """
        return replace(self, first=self.first[keep], second=self.second[keep])

    def sum_by_item(self, values: np.ndarray | None = None) -> np.ndarray:
        """Sum values of shape (n_pairs,) over each item's pairs, or else count those. Shape (n_items,)."""
        return np.bincount(self.first, values, self.n_items) + np.bincount(self.second, values, self.n_items)

    @cached_property
    def degrees(self) -> np.ndarray:
        """The number of pairs that each item is in, shape (n_items,)."""
        return self.sum_by_item()

    @cached_property
    def has_item(self) -> np.ndarray:
        """Whether each item is in any pair, shape (n_items,)."""
        return self.degrees > 0

    @cached_property
    def pairs_by_item(self) -> list[np.ndarray]:
        """The positions of the pairs of each item that is in any."""
        ends = np.column_stack([self.first, self.second]).ravel()
        pairs = np.argsort(ends, kind="stable") // 2
        return np.split(pairs, np.cumsum(self.degrees[self.has_item])[:-1])

    @property
    def is_complete(self) -> bool:
        """Whether it has all pairs that a permutation of the items that are in any can reach."""
        n_pairs = math.comb(self.has_item.sum(), 2)
        if self.dependence.groups and self.is_compared.all():
            sizes = np.bincount(self.dependence.groups, self.has_item)
            n_within = (sizes * (sizes - 1)).sum() / 2
            n_pairs = n_within if self.dependence.compares_within else n_pairs - n_within
        return len(self.first) >= n_pairs

    @cached_property
    def is_compared(self) -> np.ndarray:
        """Mark the pairs that the items' groups leave to compare, shape (n_pairs,)."""
        return self.dependence.is_compared(self.first, self.second)

    @property
    def is_sparse(self) -> bool:
        return are_sparse(self.degrees)

    def square(self, values: np.ndarray, elsewhere: float = 0.0) -> np.ndarray:
        """Lay a vector out as a matrix, mirroring each entry whose transpose is not indexed.

        Parameters
        ----------
        values : ndarray, shape (n_pairs,)
            The vector.
        elsewhere : float
            The value of all other entries.

        Returns
        -------
        ndarray, shape (n_items, n_items)
        """
        matrix = np.full((self.n_items, self.n_items), elsewhere)
        matrix[self.second, self.first] = values
        matrix[self.first, self.second] = values
        return matrix

    def permute(self, square: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Read the indexed entries of a matrix under each permutation of its items.

        Parameters
        ----------
        square : ndarray, shape (n_items, n_items)
            The matrix.
        orders : ndarray, shape (n_orders, n_items)
            The permutations.

        Returns
        -------
        ndarray, shape (n_orders, n_pairs)
        """
        out = np.empty((len(orders), len(self.first)))
        return loops.gather(square, orders, self.first, self.second, out)

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """Count how often each pair occurs in each bootstrap draw. Two copies of one unit make no pair.

        Parameters
        ----------
        counts : ndarray, shape (n_draws, n_items)
            How often each draw holds each item.

        Returns
        -------
        ndarray, shape (n_pairs, n_draws)
        """
        by_item = np.ascontiguousarray(counts.T)
        weights = by_item[self.first]
        weights *= by_item[self.second]
        weights[self._in_one_unit] = by_item[self.first[self._in_one_unit]]
        return weights

    @cached_property
    def units(self) -> np.ndarray:
        """Each item's independent unit, shape (n_items,)."""
        return np.arange(self.n_items) if self.dependence.units is None else self.dependence.units

    @cached_property
    def _in_one_unit(self) -> np.ndarray:
        return np.flatnonzero(self.units[self.first] == self.units[self.second])


@dataclass(frozen=True, eq=False)
class PairVectors:
    """The RDMs or kernels of a model's layers, or of a target's participants.

    Attributes
    ----------
    names : tuple of str
        The layers or participants.
    values : ndarray, shape (n_names, n_pairs)
        NaN marks a missing pair.
    reasons : list of str or None
        Why each row cannot be scored, or None if it can.
    ratings : Ratings, optional
        As in `RDMs`.
    """

    names: tuple[str, ...]
    values: np.ndarray
    reasons: list[str | None]
    ratings: Ratings | None = None

    @classmethod
    def of(cls, rdms: RDMs) -> "PairVectors":
        """Convert RDMs to float64, and find those that cannot be scored.

        Parameters
        ----------
        rdms : RDMs
            Values of shape (n_names, n_pairs).

        Returns
        -------
        PairVectors
        """
        values = np.ascontiguousarray(rdms.values, dtype=np.float64)
        return cls(rdms.names, values, [degenerate_reason(row) for row in values], rdms.ratings)

    def usable(self) -> list[int]:
        """List the rows that can be scored."""
        return [row for row, reason in enumerate(self.reasons) if reason is None]


def group_by_missing_pairs(values: np.ndarray, rows: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Group RDMs that lack the same pairs.

    Parameters
    ----------
    values : ndarray, shape (n_rdms, n_pairs)
        NaN marks a missing pair.
    rows : list of int
        The RDMs to group.

    Returns
    -------
    iterator of (list of int, ndarray)
        Each group's rows, and a mask of shape (n_pairs,) of the pairs that they have.
    """
    groups: dict[bytes, list[int]] = {}
    for row in rows:
        groups.setdefault(np.packbits(np.isnan(values[row])).tobytes(), []).append(row)
    for members in groups.values():
        yield members, ~np.isnan(values[members[0]])


def design_on(design: Design, in_target: np.ndarray, shared: np.ndarray) -> Design:
    """Return the design for scores on the `shared` pairs, which is sparse if a model or control makes it so.

    Parameters
    ----------
    design : Design
        The target's.
    in_target, shared : ndarray of bool, shape (n_pairs,)
        The pairs that the target has, and those of them that are scored.

    Returns
    -------
    Design
    """
    if np.array_equal(shared, in_target):
        return design
    pair_index = PairIndex.condensed(design.items.size).select(shared)
    return design.on_sparse_pairs(pair_index.degrees) if pair_index.is_sparse else design


def submatrix(values: np.ndarray, rows: list[int], pairs: np.ndarray) -> np.ndarray:
    """Select rows and pairs, without a copy if that is all of them.

    Parameters
    ----------
    values : ndarray, shape (n_rdms, n_pairs)
        The RDMs.
    rows : list of int
        The rows to keep, in ascending order.
    pairs : ndarray of bool, shape (n_pairs,)
        The pairs to keep.

    Returns
    -------
    ndarray, shape (len(rows), pairs.sum())
    """
    if len(rows) < len(values):
        values = values[rows]
    return values if pairs.all() else values.compress(pairs, axis=1)
