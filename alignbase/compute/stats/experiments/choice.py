"""Choosing units, permutations and what to hold constant, so that every test on a target is valid."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alignbase.compute.stats.experiments.serial import gap_of, standardised_rows
from alignbase.compute.stats.experiments.trials import Experiment, are_unequal, is_beyond_chance
from alignbase.errors import InputError
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.dependence import (
    SMALLEST_LEVEL,
    STRETCHES,
    Confounds,
    Dependence,
    levels,
    merged,
    numbered,
)
from alignbase.labelled.folds import Folds, make_folds
from alignbase.labelled.items import positions
from alignbase.labelled.trials import group_means

# Each level of the numbers of trials reaches this many times as far as the one before.
_COUNT_STEP = 1.15
# Below this spread, relative to their mean, numbers of trials count as equal.
_EQUAL_COUNTS = 0.02
# However few the items on one side of such a step in the numbers of trials, they are permuted by themselves.
_COUNT_JUMP = 1.3


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known of the items that are to be scored.

    Attributes
    ----------
    items : tuple of str
    experiment : Experiment, optional
        What the target's rows show. It may have more items.
    serial : bool, optional
        Whether the user says that the rows are in the order of presentation.
    is_cross_validated : bool
        Whether the target's distances multiply only responses from different runs.
    groups : sequence of length n_items, optional
        The user's groups.
    copies : sequence of pairs of int
        The positions of items that are one stimulus.
    compares_within : bool
        Whether the target has hardly any pairs but those within the `groups`.
    groups_are_folds : bool
        Whether the `groups` are the user's folds, each of which may hold several categories.
    """

    items: tuple[str, ...]
    experiment: Experiment | None = None
    serial: bool | None = None
    is_cross_validated: bool = False
    groups: Sequence[Hashable] | None = None
    copies: Sequence[tuple[int, int]] = ()
    compares_within: bool = False
    groups_are_folds: bool = False

    @cached_property
    def rows(self) -> np.ndarray:
        """The items' positions in the `experiment`."""
        assert self.experiment is not None
        return positions(self.experiment.items, self.items)


@dataclass(frozen=True)
class Choice:
    """How a target is analysed.

    Attributes
    ----------
    dependence : Dependence
        For the tests on its RDMs.
    confounds : Confounds
        All that biases the items' mean responses, even if its distances are cross-validated.
    gap : int
        For items in order, how far the target's rows are alike. Otherwise 0.
    groups_are_folds : bool
        As in `Evidence`.
    stratified_by : tuple of str
        What the items of a stratum have in common, in words.
    """

    dependence: Dependence = field(default_factory=Dependence)
    confounds: Confounds = field(default_factory=Confounds)
    gap: int = 0
    groups_are_folds: bool = False
    stratified_by: tuple[str, ...] = ()

    def folds(
        self,
        items: Sequence[str],
        folds: int | Sequence[Hashable] = 5,
        groups: Sequence[Hashable] | None = None,
        split: Sequence[object] | None = None,
        seed: int = 0,
    ) -> Folds:
        """Call `make_folds` with what the user gave, and with what was found."""
        related = self.dependence.groups
        made = make_folds(
            items, folds, groups, split, seed, related=related, confounds=self.confounds, gap=self.gap
        )
        return replace(made, hide_groups=self.groups_are_folds)


def choose(evidence: Evidence) -> Choice:
    """Decide how a target is analysed. Raise InputError if no test can be valid."""
    experiment = evidence.experiment
    run_sets = None
    if experiment and experiment.run_sets is not None:
        run_sets = numbered(experiment.run_sets[evidence.rows].tolist())
    groups = _groups(evidence, run_sets)
    if not experiment:
        _check_enough_groups(evidence, groups, evidence.compares_within)
        return Choice(Dependence(groups, evidence.compares_within))

    counts = experiment.counts[evidence.rows]
    order = _order(evidence, experiment)
    confounds = Confounds(
        run_sets=()
        if run_sets is None
        else _large_sets(run_sets, experiment.sessions[evidence.rows], groups),
        count_levels=_varying(np.log(counts) // np.log(_COUNT_STEP)) if are_unequal(counts) else (),
        order=order,
    )
    # Cross-validation removes the noise that neighbours share, but not a response to the position itself.
    held = Confounds(order=order if evidence.serial else ()) if evidence.is_cross_validated else confounds
    _check_pairs_are_left(held, len(evidence.items))

    n_blocks = max(groups) + 1 if groups else len(evidence.items)
    keeps_order = bool(order) and n_blocks >= STRETCHES
    if evidence.serial and order and not keeps_order:
        remedy = "Leave it out"
        if evidence.groups is not None:
            remedy += (
                " if only the rows within a group depend on each other, and otherwise leave out `groups`"
            )
        raise InputError(
            f"`serial` needs {STRETCHES} items or groups for its tests, and there are {n_blocks}. {remedy}"
        )
    crosses_all_pairs = evidence.is_cross_validated and experiment.can_cross_validate
    factors = {}
    if not crosses_all_pairs:
        factors["the same runs"] = confounds.run_sets
    if evidence.is_cross_validated:
        # Such a distance has no bias, but is noisier with fewer trials.
        factors["about as many trials"] = (
            _varying(levels(counts).tolist()) if confounds.count_levels and not keeps_order else ()
        )
    elif not keeps_order and counts.std() > _EQUAL_COUNTS * counts.mean():
        factors["about as many trials"] = confounds.count_levels or _nearly_equal(counts)
    # Groups move as a whole, so they cannot keep to a factor that splits them.
    factors = {name: factor for name, factor in factors.items() if _lie_within(groups, factor)}
    strata = _varying(zip(*factors.values(), strict=True))
    compares_within = evidence.compares_within
    if evidence.is_cross_validated and not crosses_all_pairs and run_sets is not None:
        # Items without shared runs have no distance, so groups that hold whole sets have none between them.
        compares_within |= _lie_within(run_sets.tolist(), groups)
    _check_enough_groups(evidence, groups, compares_within)
    dependence = Dependence(groups, compares_within, strata, order if keeps_order else (), held)
    gap = gap_of(experiment.band) if order else 0
    return Choice(dependence, confounds, gap, evidence.groups_are_folds, tuple(factors))


def _check_enough_groups(evidence: Evidence, groups: Sequence[int], compares_within: bool) -> None:
    """Every draw of both of two groups has the same pairs between them, so their score has no spread."""
    if len(set(groups)) == 2 and not compares_within:
        remedy = "Make more `folds`, or name smaller" if evidence.groups_are_folds else "Name smaller"
        raise InputError(
            "its items fall into 2 groups of related ones, which say nothing of others"
            + (f". {remedy} `groups`" if evidence.groups is not None else "")
        )


def _varying(labels: Iterable[Hashable]) -> tuple[int, ...]:
    """Number labels from 0, unless all are the same."""
    numbers = numbered(labels)
    return tuple(numbers.tolist()) if numbers.any() else ()


def _nearly_equal(counts: np.ndarray) -> tuple[int, ...]:
    """Give one number to the items that have about as many trials, unless all do."""
    distinct, members = np.unique(counts, return_inverse=True)
    jumps_below = np.cumsum(np.append(False, distinct[1:] > _COUNT_JUMP * distinct[:-1]))
    return _varying(zip(levels(counts).tolist(), jumps_below[members].tolist(), strict=True))


def _lie_within(inner: Sequence[int], outer: Sequence[int]) -> bool:
    """Whether there is an `outer` grouping, and it splits no group of an `inner` one."""
    return bool(outer) and (not inner or len(set(zip(inner, outer, strict=True))) == len(set(inner)))


def _groups(evidence: Evidence, run_sets: np.ndarray | None) -> tuple[int, ...]:
    """Join the user's groups, copies, and the items of runs that are too short to be held constant."""
    size = len(evidence.items)
    related = np.arange(size) if evidence.groups is None else numbered(evidence.groups)
    for original, copy in evidence.copies:
        related[related == related[copy]] = related[original]
    groupings = [related]
    if run_sets is not None:
        is_small = np.bincount(run_sets)[run_sets] < SMALLEST_LEVEL
        groupings.append(np.where(is_small, run_sets, size + np.arange(size)))
    groups = merged(groupings)
    if not groups.any():
        raise InputError("all items are of one group, so nothing can be said of others")
    return tuple(groups.tolist()) if groups.max() + 1 < size else ()


def _large_sets(run_sets: np.ndarray, sessions: np.ndarray, groups: tuple[int, ...]) -> tuple[int, ...]:
    """Return the sets to hold constant.

    A set that lies within one group, as a small one does, gives way to its session. Sessions that lie within
    one group count as one set.
    """
    sets = np.where(_spans_groups(run_sets, groups), run_sets, run_sets.max() + 1 + sessions)
    return _varying(np.where(_spans_groups(sets, groups), sets, -1).tolist())


def _spans_groups(sets: np.ndarray, groups: tuple[int, ...]) -> np.ndarray:
    """Mark the items whose set has items of several groups. Without groups, each item is one."""
    members = set(zip(sets.tolist(), groups or range(len(sets)), strict=True))
    return np.bincount([own for own, _ in members])[sets] > 1


def _order(evidence: Evidence, experiment: Experiment) -> tuple[int, ...]:
    is_in_order = experiment.has_serial_noise if evidence.serial is None else evidence.serial
    if not is_in_order or experiment.order is None:
        return ()
    return tuple(experiment.order[evidence.rows].argsort().argsort().tolist())


def _check_pairs_are_left(held: Confounds, n_items: int) -> None:
    # Among more items there are always enough pairs.
    if not held or n_items >= 100:
        return
    n_classes = held.classes(*np.triu_indices(n_items, 1)).max() + 1
    if 2 * n_classes > math.comb(n_items, 2):
        raise InputError(
            f"holding constant {' and '.join(held.names)} leaves too little of the distances among {n_items} "
            'items. Give `trials` a column `run`, and set distance = "crossnobis"'
        )


def hold_related_items(folds: Sequence[Hashable], target: Iterable[Embeddings]) -> bool:
    """Whether the items of a fold have more alike responses than chance gives, as whole categories do.

    Parameters
    ----------
    folds : sequence of length n_items
        Each item's fold.
    target : iterable of Embeddings
        Some participants at a time, with a row for each item.
    """
    numbers = numbered(folds)
    sizes = np.bincount(numbers)
    people = [standardised_rows(values).astype(np.float32) for part in target for values in part.values]

    def between_folds(labels: np.ndarray) -> float:
        means = (group_means(units, labels, len(sizes)) for units in people)
        return float(sum(sizes @ np.square(own).sum(axis=1) for own in means))

    return is_beyond_chance(between_folds(numbers), lambda stream: between_folds(stream.permutation(numbers)))
