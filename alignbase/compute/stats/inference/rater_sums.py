"""Bootstrap draws over raters, for a statistic that is to first order a sum over their judgements.

Raters and items are crossed, so the variance is that over items plus that over raters, less what both of
these hold: the variance of the cells, each of which is one rater's judgements of one item. Without that last
term, the noise of single judgements would count twice.

References
----------
Cameron, Gelbach and Miller (2011). Robust inference with multiway clustering.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.numerics.loops import ordered_matmul

# Any number of sums are added with random signs into this many, which keeps their variance to about 2%.
BUCKETS = 4096
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class RaterInfluence:
    """Influence values summed by rater and by cell. Each has at most `BUCKETS` entries."""

    by_rater: np.ndarray
    by_cell: np.ndarray


class RaterSums:
    """Sums the influence values of judgements, and draws those sums. Time and memory are linear.

    Parameters
    ----------
    members : ndarray of int, shape (2 or 3, n_judgements)
        The positions of each judgement's items.
    raters : ndarray of int, shape (n_judgements,)
        The position of each one's rater among the design's participants.
    design : Design
        Deals the draws.
    """

    def __init__(self, members: np.ndarray, raters: np.ndarray, design: Design) -> None:
        self._design = design
        self._raters = raters
        size = design.participants.size
        counts = np.bincount(raters, minlength=size)
        self._counts = np.maximum(counts, 1)
        # The jackknife's correction, less the n / (n - 1) that `BootstrapScheme.variance` applies.
        n_raters = np.count_nonzero(counts)
        factor = np.sqrt((n_raters - 1) / n_raters * (size - 1) / size)
        self._rater_scales = factor * len(raters) / np.maximum(len(raters) - counts, 1)

        stream = design.stream("raters")
        self._rater_codes = _codes(stream, design.participants.pool_size)[design.participants.places]
        self._is_crowd = design.participants.pool_size > BUCKETS
        self._cells = []
        if design.scheme.draws_cells:
            units = design.dependence.units
            unit_codes = _codes(stream, design.independent.pool_size)[design.independent.places]
            self._cells.append(
                _Cells(members if units is None else units[members], unit_codes, raters, self._rater_codes)
            )
            if len(members) == 2:
                # As a third member, the pair makes a rating count three times, like a choice.
                lower, higher = _codes(stream, (2, design.items.pool_size))
                places = design.items.places[members]
                codes, pairs = np.unique(lower[places.min(0)] ^ higher[places.max(0)], return_inverse=True)
                self._cells.append(_Cells(pairs[None], codes, raters, self._rater_codes))

    def summed(self, influence: np.ndarray, in_cells: np.ndarray | None = None) -> RaterInfluence:
        """Sum values of shape (n_judgements,), whose own sum is 0. The cells take `in_cells`, if given."""
        by_rater = np.bincount(self._raters, influence, len(self._counts)) * self._rater_scales
        if self._is_crowd:
            by_rater = _in_buckets(_slots(self._rater_codes), by_rater)
        by_cell = np.zeros(BUCKETS)
        if self._cells:
            values = influence if in_cells is None else in_cells
            sums = np.bincount(self._raters, values)
            within = _less_means(values, 1, sums[self._raters], self._counts[self._raters])
            by_cell += sum(cells.summed(within) for cells in self._cells)
        return RaterInfluence(by_rater, by_cell)

    def errors(self, influence: Sequence[RaterInfluence]) -> Draws:
        """Draw the errors of some statistics, shape (n_draws, n_statistics), over raters and over cells."""
        design = self._design
        if self._is_crowd:
            extra_counts = design.bucket_weights("raters", BUCKETS)
        else:
            extra_counts = design.participant_counts.astype(np.float64) - 1
        by_rater = np.column_stack([sums.by_rater for sums in influence])
        errors: Draws = {"participants": ordered_matmul(by_rater, extra_counts)}
        if self._cells:
            by_cell = np.column_stack([sums.by_cell for sums in influence])
            errors["cells"] = ordered_matmul(by_cell, design.bucket_weights("cells", BUCKETS))
        return errors


class _Cells:
    """Each rater's judgements of each item. `items`, (n_members, n_judgements), have random `codes`."""

    def __init__(
        self, items: np.ndarray, codes: np.ndarray, raters: np.ndarray, rater_codes: np.ndarray
    ) -> None:
        keys = items * len(rater_codes) + raters
        cells, cell_of, self._sizes = np.unique(keys, return_inverse=True, return_counts=True)
        self._cell_of = cell_of.reshape(items.shape)
        self._items, rater = np.divmod(cells, len(rater_codes))
        self._item_sizes = np.bincount(self._items, self._sizes)[self._items]
        self._slots = _slots(codes[self._items] ^ rater_codes[rater])

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Sum by cell, take off what each item has in all raters, and return the buckets."""
        sums = np.sum([np.bincount(cells, values, len(self._sizes)) for cells in self._cell_of], axis=0)
        of_items = np.bincount(self._items, sums)[self._items]
        return _in_buckets(self._slots, _less_means(sums, self._sizes, of_items, self._item_sizes))


def _less_means(
    sums: np.ndarray, sizes: np.ndarray | int, group_sums: np.ndarray, group_sizes: np.ndarray
) -> np.ndarray:
    """Centre sums within their groups, and restore their variance. One that is a whole group stays."""
    shares = np.where(sizes < group_sizes, sizes / group_sizes, 0)
    return (sums - shares * group_sums) / np.sqrt(1 - shares)


def _codes(stream: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
    return stream.integers(2**64, size=shape, dtype=np.uint64)


def _slots(codes: np.ndarray) -> np.ndarray:
    """Hash random codes into the slots of `_in_buckets`."""
    return ((codes * _ODD >> np.uint64(40)) % (2 * BUCKETS)).astype(np.uint16)


def _in_buckets(slots: np.ndarray, values: np.ndarray) -> np.ndarray:
    plus, minus = np.split(np.bincount(slots, values, 2 * BUCKETS), 2)
    return plus - minus
