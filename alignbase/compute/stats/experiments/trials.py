"""Reading the participants' trials as a design: their runs, their numbers, and their order."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from alignbase.compute.stats.experiments.placement import Placement
from alignbase.compute.stats.experiments.rows import Rows, first_order
from alignbase.compute.stats.experiments.serial import SERIAL_Z
from alignbase.labelled.dependence import SMALLEST_LEVEL, numbered
from alignbase.labelled.items import canonical_order, matches

# The standard deviation of the items' numbers of trials, over their mean. 6 trials against 4 give 0.2.
UNEQUAL_COUNTS = 0.19
_VERY_UNEQUAL = 0.3
# The distance between two items' unit vectors of runs. An item that lacks one of four runs is at 0.52.
_OTHER_RUNS = 0.55
_SAMPLED_ITEMS = 500
_SHUFFLES = 30
_BEYOND_CHANCE = 5
# Shuffling within sessions makes items share runs up to 1.5 times as much as free shuffling does.
_TIMES_CHANCE = 1.7


class _Table(NamedTuple):
    """One participant's trials in the order of their runs, with each item by its position."""

    items: np.ndarray
    runs: np.ndarray

    @property
    def key(self) -> tuple[bytes, bytes]:
        return self.items.tobytes(), self.runs.tobytes()


@dataclass(frozen=True, eq=False)
class Experiment:
    """What the rows of a target's participants show of its `items`. Each array is of shape (n_items,)."""

    items: tuple[str, ...]
    people: Sequence[Rows]

    @classmethod
    def of(cls, people: Sequence[Rows]) -> "Experiment":
        """Take the items that all participants have."""
        items = canonical_order(list(dict.fromkeys(people[0].items)))
        for rows in people[1:]:
            places = matches(list(dict.fromkeys(rows.items)), items)
            items = tuple(item for item, place in zip(items, places, strict=True) if place is not None)
        return cls(items, people)

    @cached_property
    def _positions(self) -> list[np.ndarray]:
        """Each participant's rows' items, or −1 for one that is not among the target's."""
        found = []
        for rows in self.people:
            places = matches(self.items, list(dict.fromkeys(rows.items)))
            found.append(np.array([-1 if place is None else place for place in places])[numbered(rows.items)])
        return found

    @cached_property
    def _tables(self) -> list[_Table]:
        tables = []
        for rows, items in zip(self.people, self._positions, strict=True):
            kept = np.argsort(rows.runs, kind="stable")
            kept = kept[items[kept] >= 0]
            tables.append(_Table(items[kept], numbered(rows.runs[kept].tolist())))
        return tables

    @cached_property
    def _distinct_tables(self) -> list[_Table]:
        """A table that several participants share was still shuffled only once."""
        return list({table.key: table for table in self._tables}.values())

    @cached_property
    def _deciding_tables(self) -> list[_Table]:
        """The table of most participants, whose biases a few others do not undo. Without one, all tables."""
        ((key, n_people),) = Counter(table.key for table in self._tables).most_common(1)
        has_majority = 2 * n_people > len(self._tables)
        return [table for table in self._distinct_tables if table.key == key or not has_majority]

    @cached_property
    def counts(self) -> np.ndarray:
        """The harmonic mean over participants of each item's number of trials.

        Where that hides a strong imbalance in a few of them, as in patients who lose trials, it is theirs.
        """
        own = np.array([np.bincount(table.items) for table in self._tables])
        of_all = 1 / np.mean(1 / own, axis=0)
        if are_unequal(of_all) or not len(uneven := own[list(map(are_unequal, own))]):
            return of_all
        of_uneven = 1 / np.mean(1 / uneven, axis=0)
        return of_uneven if of_uneven.std() > _VERY_UNEQUAL * of_uneven.mean() else of_all

    @cached_property
    def first_runs(self) -> np.ndarray:
        """The run of each item's first trial, in the first participant."""
        items, first_rows = np.unique(self._positions[0], return_index=True)
        return self.people[0].runs[first_rows[items >= 0]]

    @cached_property
    def can_cross_validate(self) -> bool:
        """Whether every pair of items shares two runs in each participant, as crossnobis needs."""
        for table in self._distinct_tables:
            is_in_run = np.unique(_by_run(table, len(self.items)) > 0, axis=0).astype(np.float32)
            if is_in_run.sum(axis=1).min() < 2 or (is_in_run @ is_in_run.T).min() < 2:
                return False
        return True

    @cached_property
    def run_sets(self) -> np.ndarray | None:
        """Number the sets of items that have runs of their own. None if the runs mix all items."""
        counts = self._trials_by_run
        if not counts:
            return None
        sets = None
        if _is_one_list(self._deciding_tables) or _are_nested(counts):
            sets = _clusters(_run_profiles(counts))
        if sets is None or not sets.any():
            sets = self.sessions
        return sets if sets.any() and _most_have_company(sets) else self._sets_of_a_few()

    def _sets_of_a_few(self) -> np.ndarray | None:
        """Cross the sets of those participants who have any, unless so many differ that nothing is left."""
        by_run = [_by_run(table, len(self.items)) for table in self._distinct_tables if table.runs.any()]
        nested = (_clusters(_run_profiles([own])) for own in by_run if by_run[1:] and _are_nested([own]))
        if not (found := [sets.tolist() for sets in nested if sets is not None]):
            return None
        crossed = numbered(zip(*found, strict=True))
        return crossed if crossed.any() and np.median(np.bincount(crossed)) >= SMALLEST_LEVEL else None

    @cached_property
    def sessions(self) -> np.ndarray:
        """Number the parts of the items that no run joins, however each part was dealt to its own runs.

        Items with over twice the usual number of runs, such as catch trials, join nothing.
        """
        is_in_run = np.hstack(self._trials_by_run) > 0
        n_runs = is_in_run.sum(axis=1)
        is_usual = n_runs <= 2 * np.median(n_runs)
        links = sparse.csr_array(is_in_run & is_usual[:, None])
        graph = sparse.bmat([[None, links], [links.T, None]])
        parts = sparse.csgraph.connected_components(graph)[1][: len(self.items)]
        if len(set(parts[is_usual])) == 1:
            return np.zeros(len(parts), np.int64)
        return numbered(np.where(is_usual, parts, -1).tolist())

    @cached_property
    def _trials_by_run(self) -> list[np.ndarray]:
        return [_by_run(table, len(self.items)) for table in self._deciding_tables if table.runs.any()]

    @cached_property
    def order(self) -> np.ndarray | None:
        """Each item's place in the order that the runs and participants share. None if they share none."""
        tables = [_without_repeats(table) for table in self._deciding_tables]
        size = len(self.items)

        def shuffled(stream: np.random.Generator) -> float:
            within_runs = (np.lexsort([stream.random(len(table.runs)), table.runs]) for table in tables)
            moved = [
                _Table(table.items[rows], table.runs) for table, rows in zip(tables, within_runs, strict=True)
            ]
            return _repeated_neighbours(moved, size)

        if _is_one_list(tables) or is_beyond_chance(_repeated_neighbours(tables, size), shuffled):
            return np.argsort(first_order(*_most_typical(tables, size)))
        return None

    @cached_property
    def band(self) -> np.ndarray:
        """The participants' mean band, with a row for each of `items`. Shape (n_items, LAGS)."""
        bands = np.empty((len(self.people), len(self.items), self.people[0].band.shape[1]))
        for band, rows, items in zip(bands, self.people, self._positions, strict=True):
            own = numbered(rows.items)
            in_order = items[np.unique(own, return_index=True)[1]][first_order(own, rows.runs)]
            band[in_order[in_order >= 0]] = rows.band[in_order >= 0]
        return np.ma.masked_invalid(bands).mean(axis=0).filled(np.nan)

    @property
    def has_serial_noise(self) -> bool:
        """Whether one order is repeated, and the noise of neighbouring trials is alike.

        Without such noise, the rows may just have been sorted.
        """
        z = sum(rows.noise_z for rows in self.people) / np.sqrt(len(self.people))
        return z > SERIAL_Z and self.order is not None

    def placements(self, rows: np.ndarray, labels: np.ndarray) -> list[Placement]:
        """Say where the items in these positions stand in each participant's runs, under these labels."""
        of_items = np.full(len(self.items) + 1, -1)  # the last is for trials of no item
        of_items[rows] = labels
        return [
            Placement.of(of_items[items], own.runs)
            for own, items in zip(self.people, self._positions, strict=True)
        ]

    def biases(self, serial: bool | None, rows: np.ndarray | slice = slice(None)) -> list[str]:
        """Name what biases the distances between the mean responses to the items in these positions.

        `serial` is the study's key.
        """
        causes = []
        n_sets = 1 if self.run_sets is None else _count_sets(self.run_sets[rows])
        if n_sets > 1:
            causes.append(f"the items fall into {n_sets:,} sets with runs of their own")
        counts = self.counts[rows]
        if are_unequal(counts):
            causes.append(
                f"the items have from {round(counts.min(), 2):g} to {round(counts.max(), 2):g} trials"
            )
        if serial is None and self.has_serial_noise:
            causes.append("the runs repeat one order, and the noise of neighbouring trials is alike")
        return causes


def are_unequal(counts: np.ndarray) -> bool:
    """Whether the items' numbers of trials differ by enough to bias the distances between their means."""
    return bool(counts.std() > UNEQUAL_COUNTS * counts.mean())


def is_beyond_chance(
    observed: float, shuffled: Callable[[np.random.Generator], float], times: float = 1
) -> bool:
    """Whether a statistic lies far above its values under shuffles, and above some `times` their mean."""
    stream = np.random.default_rng(0)
    null = [shuffled(stream) for _ in range(_SHUFFLES)]
    return bool(
        observed
        > max(np.mean(null) + _BEYOND_CHANCE * np.std(null), times * np.mean(null), *null) * (1 + 1e-9)
    )


def _count_sets(run_sets: np.ndarray) -> int:
    """The items that share their runs with no other count as one set."""
    sizes = np.bincount(run_sets)
    return int((sizes > 1).sum() + (sizes == 1).any())


def _is_one_list(tables: Sequence[_Table]) -> bool:
    """Whether most items have one trial in all these tables, so that no shuffling can show."""
    n_trials = np.bincount(np.concatenate([table.items for table in tables]))
    return bool(np.median(n_trials) == 1)


def _by_run(table: _Table, n_items: int) -> np.ndarray:
    """Count each item's trials in each run, shape (n_items, n_runs)."""
    n_runs = table.runs.max() + 1
    return np.bincount(table.items * n_runs + table.runs, minlength=n_items * n_runs).reshape(n_items, -1)


def _run_profiles(counts: Sequence[np.ndarray]) -> np.ndarray:
    """Join each participant's `_by_run` into a unit vector for each item."""
    units = [own / np.linalg.norm(own, axis=1, keepdims=True) for own in counts]
    return np.hstack(units) / np.sqrt(len(counts))


def _clumping(counts: Sequence[np.ndarray]) -> float:
    """Return the mean fourth power of the likeness of two items' runs, which is large if some share all."""
    centred = _run_profiles(counts)
    centred -= centred.mean(axis=0)
    products = centred @ centred.T
    likeness = products[np.triu_indices(len(products), 1)] / max(products.diagonal().mean(), 1e-6)
    return float(np.square(np.square(likeness)).mean())


def _are_nested(counts: Sequence[np.ndarray]) -> bool:
    """Whether items share their runs far more than if each had random ones."""
    n_items = len(counts[0])
    sampled = [own[np.random.default_rng(0).permutation(n_items)[:_SAMPLED_ITEMS]] for own in counts]
    return is_beyond_chance(
        _clumping(sampled),
        lambda stream: _clumping([stream.permuted(own, axis=1) for own in sampled]),
        _TIMES_CHANCE,
    )


def _clusters(profiles: np.ndarray) -> np.ndarray | None:
    """Cluster items by their runs, and cut the tree at its widest gap at which most items have company."""
    distinct, members = np.unique(profiles.round(6), axis=0, return_inverse=True)
    if len(distinct) == 1:
        return None
    tree = hierarchy.linkage(pdist(distinct), "average")
    heights = np.append(0, tree[:, 2]).round(4)
    for step in np.argsort(-np.diff(heights)):
        sets = hierarchy.fcluster(tree, max(heights[step] + 1e-4, _OTHER_RUNS), "distance")[members]
        if _most_have_company(sets):
            return numbered(sets.tolist())
    return None


def _most_have_company(sets: np.ndarray) -> bool:
    return bool(np.median(np.bincount(sets)[sets]) > 1)


def _without_repeats(table: _Table) -> _Table:
    """Count consecutive rows of one item, such as a block's volumes, as one trial."""
    is_new = np.append(True, (np.diff(table.items) != 0) | (np.diff(table.runs) != 0))
    return _Table(table.items[is_new], table.runs[is_new])


def _neighbours(table: _Table, n_items: int) -> np.ndarray:
    """Give a code for the pair of items in every two consecutive trials of a run."""
    low, high = np.sort([table.items[:-1], table.items[1:]], axis=0)
    return (low * n_items + high)[(np.diff(table.runs) == 0) & (low < high)]


def _repeated_neighbours(tables: Sequence[_Table], n_items: int) -> float:
    """Count the times that two items follow each other again, over all runs and participants."""
    _, counts = np.unique(
        np.concatenate([_neighbours(table, n_items) for table in tables]), return_counts=True
    )
    return float((counts * (counts - 1)).sum() / 2)


def _most_typical(tables: Sequence[_Table], n_items: int) -> _Table:
    """Return the table whose neighbours are most often neighbours in all tables."""
    by_table = [_neighbours(table, n_items) for table in tables]
    pairs, counts = np.unique(np.concatenate(by_table), return_counts=True)
    agreement = [counts[np.searchsorted(pairs, own)].sum() for own in by_table]
    return tables[int(np.argmax(agreement))]
