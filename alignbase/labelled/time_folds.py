"""Which stretches of a continuous recording are held out together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.labelled.dependence import STRETCHES, numbered
from alignbase.labelled.folds import ALWAYS_TRAINED, Folds, Split
from alignbase.labelled.series import SAME_TIME, Clock

MOST_STRETCHES = 100
# Where there are more than `STRETCHES`, each is at least this many gaps long.
_GAPS_IN_A_STRETCH = 8
INNER_FOLDS = 5
_MIN_SAMPLES_IN_A_STRETCH = 4
# Whole runs are the folds unless the longest would be this many times the shortest.
_MOST_UNEQUAL = 2.5


class InnerFit(NamedTuple):
    """A fit for choosing penalties. Each of `validations` is rows of `split.test` and the folds served."""

    split: Split
    validations: list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeFolds(Folds):
    """Folds whose items are the samples of a `clock`, and whose groups are stretches of time.

    Each run has an intercept. The `gap` is kept in the story's time, so also where two runs overlap in it.
    """

    clock: Clock

    @property
    def gap_seconds(self) -> float:
        return self.gap * self.clock.interval

    @property
    def are_whole_runs(self) -> bool:
        return len(set(zip(self.clock.run.tolist(), self.fold.tolist(), strict=True))) == len(self.clock.runs)

    @cached_property
    def fold_of_stretch(self) -> np.ndarray:
        """The fold of each stretch that is held out, in the order of `tested_groups`."""
        return self.fold[np.unique(self.group, return_index=True)[1][self.tested_groups]]

    @cached_property
    def inner_fits(self) -> list[InnerFit]:
        """The fits that choose each fold's penalties, from that fold's training samples alone.

        With four folds or more, they are joined into at most five parts. The fit without parts a and b then
        serves twice: b tells the penalty for the folds of a, and a for those of b.
        """
        if len(self) < INNER_FOLDS - 1:
            return [fit for fold in range(len(self)) for fit in self._own_inner_fits(fold)]
        part_of_fold = np.arange(len(self)) * min(len(self), INNER_FOLDS) // len(self)
        part = part_of_fold[self.fold]
        fits = []
        for pair in combinations(range(part.max() + 1), 2):
            split = self.holding_out(np.isin(part, pair))
            validations = []
            for own, other in (pair, pair[::-1]):
                is_usable = (part == other) & ~self._near(part == own)
                validations.append(
                    (np.flatnonzero(is_usable[split.test]), np.flatnonzero(part_of_fold == own))
                )
            fits.append(InnerFit(split, validations))
        return fits

    def _own_inner_fits(self, fold: int) -> list[InnerFit]:
        is_kept_out = self._near(self.fold == fold)
        fits = []
        for rows in np.array_split(np.flatnonzero(~is_kept_out), INNER_FOLDS - 1):
            is_tested = np.isin(np.arange(len(self.fold)), rows)
            split = Split(np.flatnonzero(~(is_kept_out | self._near(is_tested))), rows, self.run_sets)
            fits.append(InnerFit(split, [(np.arange(len(rows)), np.array([fold]))]))
        return fits

    @property
    def run_sets(self) -> np.ndarray | None:
        return self.clock.run if len(self.clock.runs) > 1 else None

    def holding_out(self, is_tested: np.ndarray) -> Split:
        return Split(np.flatnonzero(~self._near(is_tested)), np.flatnonzero(is_tested), self.run_sets)

    def _near(self, is_marked: np.ndarray) -> np.ndarray:
        """Mark the samples within the gap of a marked one, in the same story."""
        clock = self.clock
        reach = (max(self.gap, 0.5) + SAME_TIME) * clock.interval
        is_near = np.zeros(len(is_marked), dtype=bool)
        for story in {run.story for run in clock.runs}:
            is_own = clock.story == story
            marked = np.sort(clock.time[is_own & is_marked])
            times = clock.time[is_own]
            is_near[is_own] = np.searchsorted(marked, times + reach) > np.searchsorted(marked, times - reach)
        return is_near


def gap_in_samples(seconds: float, interval: float) -> int:
    return math.ceil(seconds / interval - SAME_TIME)


def make_time_folds(clock: Clock, gap: int, folds: int | str = 5, test_runs: Sequence[str] = ()) -> TimeFolds:
    """Make and check the folds of a continuous recording.

    Parameters
    ----------
    clock : Clock
    gap : int
        The samples on each side of a held-out one that are not trained on.
    folds : int or "run"
        The number of contiguous folds, which are whole runs if those divide evenly; or one for each run.
    test_runs : sequence of str
        The timeline's runs that are the one test set, in place of folds.

    Returns
    -------
    TimeFolds
    """
    if test_runs:
        fold = _of_test_runs(clock, test_runs)
    elif isinstance(folds, str):
        if folds != "run":
            raise InputError(f'the `folds` of a time series are a number or "run", not {folds!r}')
        if len(clock.runs) < 2:
            raise InputError('folds = "run" needs several runs, and the recording has one')
        fold = clock.run
    elif not 2 <= folds <= len(clock):
        raise InputError(f"{len(clock):,} samples cannot fill {folds} `folds`")
    else:
        fold = _contiguous(clock, folds)
    group = _stretches(fold, gap)
    made = TimeFolds(fold, group, _stretch_names(clock, group), gap=gap, clock=clock)
    _check_sizes(made)
    return made


def _of_test_runs(clock: Clock, test_runs: Sequence[str]) -> np.ndarray:
    stories = list(dict.fromkeys(run.story for run in clock.runs))
    if unknown := [name for name in test_runs if name not in stories]:
        raise InputError(f"`test_runs` has {listing(unknown)}, but the runs are {listing(stories, 30)}")
    if set(test_runs) == set(stories):
        raise InputError("`test_runs` leaves no run to train on")
    return np.where(np.isin(clock.story, test_runs), 0, ALWAYS_TRAINED)


def _contiguous(clock: Clock, count: int) -> np.ndarray:
    lengths = np.array([run.n_samples for run in clock.runs])
    middles = np.cumsum(lengths) - lengths / 2
    of_run = (middles * count / len(clock)).astype(np.int64)
    sizes = np.bincount(of_run, lengths, count)
    if sizes.max() <= _MOST_UNEQUAL * sizes.min():
        return of_run[clock.run]
    return np.arange(len(clock)) * count // len(clock)


def _stretches(fold: np.ndarray, gap: int) -> np.ndarray:
    """Cut each fold into equal stretches. None is shorter than the gap, or neighbours would be alike."""
    n_tested = np.count_nonzero(fold != ALWAYS_TRAINED)
    wanted = np.clip(n_tested // (_GAPS_IN_A_STRETCH * max(gap, 1)), STRETCHES, MOST_STRETCHES)
    within = np.zeros(len(fold), np.int64)
    for number in range(fold.max() + 1):
        size = np.count_nonzero(fold == number)
        most = size // max(gap, _MIN_SAMPLES_IN_A_STRETCH)
        count = max(min(round(wanted / (fold.max() + 1)), most), 2)
        within[fold == number] = np.arange(size) * count // max(size, 1)
    return numbered(zip(fold.tolist(), within.tolist(), strict=True))


def _stretch_names(clock: Clock, group: np.ndarray) -> tuple[str, ...]:
    """Name each stretch by its span, so that targets with one clock share their stretches' draws."""
    first = np.unique(group, return_index=True)[1]
    last = len(group) - 1 - np.unique(group[::-1], return_index=True)[1]
    return tuple(
        f"{clock.story[begin]} at {clock.time[begin]:.3f} s to {clock.story[end]} at {clock.time[end]:.3f} s"
        for begin, end in zip(first, last, strict=True)
    )


def _check_sizes(folds: TimeFolds) -> None:
    n_samples = len(folds.fold)
    needed = max(folds.gap, _MIN_SAMPLES_IN_A_STRETCH)
    shortest = np.bincount(folds.fold[folds.fold != ALWAYS_TRAINED]).min()
    if shortest < 2 * needed:
        raise InputError(
            f"a fold holds out {shortest:,} of the {n_samples:,} samples. With a gap of "
            f"{folds.gap_seconds:g} s it needs {2 * needed:,}. Use fewer `folds`, or a longer recording"
        )
    fewest = min(len(fit.split.train) for fit in folds.inner_fits)
    if fewest < max(needed, n_samples // 100):
        raise InputError(
            f"a gap of {folds.gap_seconds:g} s leaves {fewest:,} of the {n_samples:,} samples for choosing "
            "the penalties. Use more `folds`, a shorter `gap`, or a longer recording"
        )
