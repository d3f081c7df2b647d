"""How a target's items depend on each other: related items, shared runs, numbers of trials, and order.

Every sequence here has an entry for each item, in the order in which they are scored, or is empty.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from alignbase.labelled.wide import allocate, release, row_blocks, spill_folder

# Items in order are resampled as this many stretches, as in a block bootstrap.
STRETCHES = 20
# Items are permuted only among others of their level, so a level has at least this many.
SMALLEST_LEVEL = 5
MOST_LEVELS = 8
# Each class of lags reaches this many times as far as the one before.
_LAG_STEP = 1.25


@dataclass(frozen=True)
class Confounds:
    """What in an experiment moves the distances between items, whatever the items are.

    Together these sort the pairs of items into classes. An RDM holds them constant if all classes have the
    same mean.

    Attributes
    ----------
    run_sets : tuple of int
        Items that were shown in the same runs have the same number.
    count_levels : tuple of int
        So do items with about as many trials.
    order : tuple of int
        Each item's place in time. Pairs are classed by the lag between their items.
    """

    run_sets: tuple[int, ...] = ()
    count_levels: tuple[int, ...] = ()
    order: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.run_sets or self.count_levels or self.order)

    @property
    def names(self) -> list[str]:
        named = {"the runs": self.run_sets, "the number of trials": self.count_levels, "the lag": self.order}
        return [name for name, values in named.items() if values]

    def of_items(self, rows: np.ndarray) -> "Confounds":
        return Confounds(*(_taken(values, rows) for values in (self.run_sets, self.count_levels, self.order)))

    def classes(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Number the classes of pairs from 0, given the positions of their items. Shape (n_pairs,)."""
        codes = np.zeros(len(first), np.int64)
        if self.run_sets or self.count_levels:
            kinds = numbered(zip(*filter(None, (self.run_sets, self.count_levels)), strict=True))
            codes += np.minimum(kinds[first], kinds[second]) * (kinds.max() + 1)
            codes += np.maximum(kinds[first], kinds[second])
        if self.order:
            order = np.array(self.order)
            steps = (np.log(np.abs(order[first] - order[second])) / np.log(_LAG_STEP)).astype(np.int64)
            codes = codes * (steps.max() + 1) + steps
        return np.unique(codes, return_inverse=True)[1]


def with_equal_means(rdms: np.ndarray, classes: np.ndarray, among: np.ndarray | bool = True) -> np.ndarray:
    """Shift each class of pairs to the mean of all.

    Parameters
    ----------
    rdms : ndarray, shape (n_rdms, n_pairs)
        NaN stays so.
    classes : ndarray of int, shape (n_pairs,)
    among : ndarray of bool, shape (n_pairs,), optional
        The pairs whose means are to be equal. The others are shifted with their classes.

    Returns
    -------
    ndarray, shape (n_rdms, n_pairs)
    """
    n_classes = classes.max() + 1
    cells = (n_classes * np.arange(len(rdms))[:, None] + classes).ravel()
    is_known = ~np.isnan(rdms) & among
    sums = np.bincount(cells, np.where(is_known, rdms, 0).ravel()).reshape(len(rdms), -1)
    counts = np.bincount(cells, is_known.ravel()).reshape(len(rdms), -1)
    means = sums.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shifts = np.where(counts > 0, means - sums / np.maximum(counts, 1), 0)
    return rdms + shifts[:, classes]


@dataclass(frozen=True)
class Dependence:
    """What every test on a target must respect. By default its items are independent.

    Attributes
    ----------
    groups : tuple of int
        Related items have the same number, from 0. A group is resampled and permuted as a whole, and the
        pairs within it are left out, since related items are alike under any model.
    compares_within : bool
        Whether the pairs within groups are kept instead, as for a list that has hardly any others. Items are
        then permuted within their groups.
    strata : tuple of int
        Items are permuted only among those with the same number.
    order : tuple of int
        Each item's place in time. Stretches are then resampled, and permutations keep the order.
    held : Confounds
        What the RDMs hold constant, among the pairs that are compared.
    keeps_all_pairs : bool
        Whether `adjusted` also keeps the pairs that are not compared.
    """

    groups: tuple[int, ...] = ()
    compares_within: bool = False
    strata: tuple[int, ...] = ()
    order: tuple[int, ...] = ()
    held: Confounds = field(default_factory=Confounds)
    keeps_all_pairs: bool = False

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Dependence":
        """Read a result of `dataclasses.asdict` that has been through JSON."""
        held = Confounds(**{name: tuple(values) for name, values in fields["held"].items()})
        sequences = {name: tuple(fields[name]) for name in ("groups", "strata", "order")}
        return cls(compares_within=fields["compares_within"], held=held, **sequences)  # type: ignore[arg-type]

    @property
    def restricts_permutations(self) -> bool:
        return bool(self.groups or self.strata or self.order)

    @cached_property
    def units(self) -> np.ndarray | None:
        """The number of each item's group or stretch. None if each item is a unit of its own."""
        groups = np.array(self.groups) if self.groups else None
        return stretches(np.array(self.order), groups, STRETCHES) if self.order else groups

    def of_items(self, rows: np.ndarray) -> "Dependence":
        """Return the dependence among the items in these positions."""
        groups = tuple(numbered(_taken(self.groups, rows)).tolist())
        strata, order = (_taken(values, rows) for values in (self.strata, self.order))
        return Dependence(groups, self.compares_within, strata, order, self.held.of_items(rows))

    def for_rdms(self, is_target: bool) -> "Dependence":
        """Keep what `adjusted` is to apply. A model keeps all of its pairs, since the target picks them.

        It also keeps its lags. Were they taken out of both sides, the true order would vary more than the
        shifted ones do, and slow series would be called significant too often.
        """
        held = self.held if is_target else replace(self.held, order=())
        if not (is_target or held):
            return Dependence()
        return Dependence(self.groups, self.compares_within, held=held, keeps_all_pairs=not is_target)

    def is_compared(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Mark the pairs that count, given the positions of their items. Shape (n_pairs,)."""
        if not self.groups:
            return np.ones(len(first), dtype=bool)
        groups = np.array(self.groups, np.int32)
        return (groups[first] == groups[second]) == self.compares_within

    def adjusted(self, rdms: np.ndarray) -> np.ndarray:
        """Leave out the pairs that do not count, and hold the confounds constant.

        Parameters
        ----------
        rdms : ndarray, shape (..., n_pairs)
            Condensed RDMs.

        Returns
        -------
        ndarray, in the same shape
        """
        if not (self.groups or self.held):
            return rdms
        rows = rdms.reshape(-1, rdms.shape[-1])
        adjusted = allocate(rows.shape, np.float64, spill_folder(rdms))
        is_compared, classes = self._pairs
        for block in row_blocks(rows):
            kept = np.where(is_compared | self.keeps_all_pairs, rows[block], np.nan)
            adjusted[block] = kept if classes is None else with_equal_means(kept, classes, is_compared)
            release(adjusted)
        return adjusted.reshape(rdms.shape)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray | None]:
        held = self.held
        first, second = np.triu_indices(max(map(len, (self.groups, *vars(held).values()))), 1)
        return self.is_compared(first, second), held.classes(first, second) if held else None


def _taken(values: tuple[int, ...], rows: np.ndarray) -> tuple[int, ...]:
    return tuple(values[row] for row in rows) if values else ()


def numbered(labels: Iterable[Hashable]) -> np.ndarray:
    """Number labels from 0, in the order of their first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)


def lie_mostly_within(rdms: np.ndarray, groups: Sequence[Hashable], is_sparse: bool) -> bool:
    """Whether RDMs of shape (..., n_pairs) have no pair between these groups or, if sparse, a minority."""
    is_known = ~np.isnan(rdms.reshape(-1, rdms.shape[-1])).all(axis=0)
    first, second = (numbered(groups)[ends[is_known]] for ends in np.triu_indices(len(groups), 1))
    share = np.mean(first == second)
    return bool(share > 0.5 if is_sparse else share == 1)


def unit_labels(names: Sequence[str], units: np.ndarray) -> tuple[str, ...]:
    """Label each unit by the names of its items or their groups, so that it has one label in any target."""
    members: list[dict[str, None]] = [{} for _ in range(units.max() + 1)]
    for name, unit in zip(names, units, strict=True):
        members[unit][name] = None
    return tuple(f"({', '.join(own)})" if len(own) > 1 else next(iter(own)) for own in members)


def merged(groupings: Sequence[np.ndarray]) -> np.ndarray:
    """Join the items that share a group in any grouping, directly or through others. Shape (n_items,)."""
    roots = np.arange(len(groupings[0]))
    while True:
        before = roots
        for groups in groupings:
            lowest = np.full(groups.max() + 1, len(roots))
            np.minimum.at(lowest, groups, roots)
            roots = lowest[groups]
        if np.array_equal(roots, before):
            return numbered(roots.tolist())


def levels(values: np.ndarray) -> np.ndarray:
    """Sort values into a few levels of about equal ones, numbered from 0. Equal values share a level."""
    least = max(SMALLEST_LEVEL, len(values) // MOST_LEVELS)
    _, members, counts = np.unique(values, return_inverse=True, return_counts=True)
    level_of = np.zeros(len(counts), np.int64)
    filled = 0
    left = len(values)
    for position, count in enumerate(counts):
        if filled >= least and left >= SMALLEST_LEVEL:
            level_of[position:] += 1
            filled = 0
        filled += count
        left -= count
    return level_of[members]


def stretches(order: np.ndarray, groups: np.ndarray | None, count: int) -> np.ndarray:
    """Cut items into contiguous stretches of about as many groups each.

    Parameters
    ----------
    order : ndarray of int, shape (n_items,)
        Each item's place in time.
    groups : ndarray of int, shape (n_items,), optional
        A group stays whole, at the place of its first item. By default each item is a group.
    count : int
        The number of stretches, if there are as many groups.

    Returns
    -------
    ndarray of int, shape (n_items,)
        Each item's stretch, from 0 for the earliest.
    """
    in_time = np.argsort(order)
    ranks = np.empty(len(order), np.int64)
    ranks[in_time] = np.arange(len(order)) if groups is None else numbered(groups[in_time].tolist())
    n_groups = ranks.max() + 1
    return ranks * min(count, n_groups) // n_groups
