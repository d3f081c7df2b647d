"""Which items are held out together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.labelled.dependence import STRETCHES, Confounds, merged, numbered, stretches, unit_labels
from alignbase.labelled.items import item_key

ALWAYS_TRAINED = -1
MIN_TESTED = 3
MIN_TRAINED = 4


@dataclass(frozen=True, eq=False)
class Split:
    """One fold's training and held-out rows. Each of the items' `run_sets`, if any, has an intercept.

    `test_places` are the held-out items' places in time, if they are in order.
    """

    train: np.ndarray
    test: np.ndarray
    run_sets: np.ndarray | None = None
    test_places: np.ndarray | None = None

    @property
    def training_sets(self) -> np.ndarray:
        """Number the intercept of each training item from 0."""
        if self.run_sets is None:
            return np.zeros(len(self.train), np.int64)
        return numbered(self.run_sets[self.train].tolist())

    def centred(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Take the training items' mean, or that of each run set's, off values of shape (n_items, n_columns).

        A set that is held out whole loses its own mean, since its offset would count as many items.

        Returns
        -------
        fitted, held_out : ndarray of float64, shape (n_train or n_test, n_columns)
        mean : ndarray, shape (n_columns,)
            That of all training items.
        """
        fitted = values[self.train].astype(np.float64)
        mean = fitted.mean(axis=0)
        fitted -= mean
        held_out = values[self.test] - mean
        if self.run_sets is not None:
            of_fitted = self.run_sets[self.train]
            of_held_out = self.run_sets[self.test]
            for run_set in np.unique(of_fitted):
                offset = fitted[of_fitted == run_set].mean(axis=0)
                fitted[of_fitted == run_set] -= offset
                held_out[of_held_out == run_set] -= offset
            for run_set in np.setdiff1d(of_held_out, of_fitted):
                held_out[of_held_out == run_set] -= held_out[of_held_out == run_set].mean(axis=0)
        return fitted, held_out, mean

    def detrended(self, held_out: np.ndarray) -> np.ndarray:
        """Take the linear trend off the values of held-out items in order, shape (n_test, ...).

        Where features and responses both drift, the training items on the fold's two sides would give that
        trend away, across any gap.
        """
        if self.test_places is None:
            return held_out
        time = (self.test_places - self.test_places.mean()).astype(held_out.dtype)
        return held_out - np.multiply.outer(time, np.tensordot(time, held_out, 1) / (time @ time))


@dataclass(frozen=True, eq=False)
class Folds:
    """The folds of a cross-validation.

    Attributes
    ----------
    fold : ndarray of int, shape (n_items,)
        The fold in which each item is held out, from 0, or `ALWAYS_TRAINED`.
    group : ndarray of int, shape (n_items,)
        Related items, or those of one stretch, have the same number. They are resampled together, and none
        is trained on while another is held out.
    group_names : tuple of str
        The label behind each number, by which two targets' groups are paired.
    confounds : Confounds
        What is held constant: the runs in the fit, and all in the RDMs of its predictions.
    gap : int
        Items in order are not trained on within this many places of a held-out one.
    hide_groups : bool
        Whether a fold may hold several groups that nobody has named. Their items are alike under any model,
        so RDMs within a fold say nothing.
    """

    fold: np.ndarray
    group: np.ndarray
    group_names: tuple[str, ...]
    confounds: Confounds = field(default_factory=Confounds)
    gap: int = 0
    hide_groups: bool = False

    @classmethod
    def of_runs(cls, count: int) -> "Folds":
        """Stand for each participant's runs, which are held out in turn. They are then the only rows."""
        return cls(np.arange(count), np.arange(count), tuple(f"run {run + 1}" for run in range(count)))

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def split(self, fold: int) -> Split:
        return self.holding_out(self.fold == fold)

    def holding_out(self, is_tested: np.ndarray) -> Split:
        """Test the marked items, and train on those that are neither related nor near to them."""
        is_kept_out = np.isin(self.group, self.group[is_tested])
        places = None
        if self.gap:
            order = np.array(self.confounds.order)
            places = order[is_tested]
            is_kept_out |= np.isin(order, places[:, None] + np.arange(-self.gap, self.gap + 1))
        return Split(np.flatnonzero(~is_kept_out), np.flatnonzero(is_tested), self.run_sets, places)

    def training_groups(self, split: Split) -> np.ndarray:
        return self.group[split.train]

    @property
    def run_sets(self) -> np.ndarray | None:
        """The number of each item's intercept, if there are several."""
        return np.array(self.confounds.run_sets) if self.confounds.run_sets else None

    @property
    def are_crossed(self) -> bool:
        """Whether what one fold tests, another trains on."""
        return len(self) > 1

    @property
    def splits(self) -> list[Split]:
        return list(map(self.split, range(len(self))))

    @property
    def tested_groups(self) -> np.ndarray:
        return np.unique(self.group[self.fold != ALWAYS_TRAINED])

    @property
    def n_independent(self) -> int:
        """Count the tested groups as the degrees of freedom do. Centring each fold costs one."""
        return max(len(self.tested_groups) - len(self) + 1, len(self))


def deal(groups: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Deal groups into folds of about equal size, at random.

    Parameters
    ----------
    groups : ndarray of int, shape (n_items,)
        Each item's group.
    count, seed : int
        The number of folds, and the seed.

    Returns
    -------
    ndarray of int, shape (n_items,)
        Each item's fold.
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    filled = np.zeros(count, dtype=int)
    fold = np.empty(len(sizes), dtype=int)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        fold[group] = filled.argmin()
        filled[fold[group]] += sizes[group]
    return fold[members]


def make_folds(
    items: Sequence[str],
    folds: int | Sequence[Hashable] = 5,
    groups: Sequence[Hashable] | None = None,
    split: Sequence[object] | None = None,
    seed: int = 0,
    *,
    related: Sequence[int] = (),
    confounds: Confounds = Confounds(),  # noqa: B008
    gap: int = 0,
) -> Folds:
    """Make and check the folds.

    Parameters
    ----------
    items : sequence of str
        The items' labels.
    folds : int, or sequence of length n_items
        The number of folds, or each item's fold.
    groups : sequence of length n_items, optional
        Each item's group.
    split : sequence of length n_items, optional
        "train" or "test" for each item, in place of folds.
    seed : int
        The seed of random folds.
    related : sequence of int, of length n_items, optional
        Further groups, such as copies. Unlike `groups`, they may lie across given folds.
    confounds : Confounds
        As in `Folds`.
    gap : int
        As in `Folds`. With a gap, folds are contiguous in the order of `confounds`, and cut into stretches.

    Returns
    -------
    Folds
    """
    labels = list(map(item_key, items) if groups is None else groups)
    given = numbered(labels)
    group = merged([given, np.array(related)]) if len(related) else given
    order = np.array(confounds.order)
    if split is not None:
        fold = _of_split(split)
    elif not isinstance(folds, int):
        fold = numbered(folds)
    elif not 2 <= folds <= group.max() + 1:
        unit = "items" if group.max() + 1 == len(items) else "groups"
        raise InputError(f"{group.max() + 1} {unit} cannot fill {folds} `folds`")
    else:
        fold = stretches(order, group, folds) if gap else deal(group, folds, seed)
    first_members = np.unique(given, return_index=True)[1]
    for torn in np.flatnonzero(fold != fold[first_members][given]):
        raise InputError(f"the group {labels[torn]!r} has items on both sides of a split")
    if gap:
        group = merged([group, _stretches_within(fold, order, group)])
    made = Folds(fold, group, unit_labels(list(map(str, labels)), group), confounds, gap)
    _check_sizes(made, are_given=split is not None or not isinstance(folds, int))
    return made


def _of_split(split: Sequence[object]) -> np.ndarray:
    parts = [str(part).strip().lower() for part in split]
    if set(parts) != {"train", "test"}:
        found = listing(sorted(set(parts)))
        raise InputError(f"`split` must be 'train' or 'test', with some of each, but has {found}")
    return np.where(np.array(parts) == "test", 0, ALWAYS_TRAINED)


def _stretches_within(fold: np.ndarray, order: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Cut each fold into stretches, of which the held-out folds have about `STRETCHES` between them."""
    count = max(round(STRETCHES / (fold.max() + 1)), 2)
    within = np.empty(len(fold), np.int64)
    for number in np.unique(fold):
        rows = fold == number
        within[rows] = stretches(order[rows], group[rows], count)
    return numbered(zip(fold.tolist(), within.tolist(), strict=True))


def _check_sizes(folds: Folds, are_given: bool) -> None:
    n_items = len(folds.fold)
    splits = folds.splits
    if (n_tested := min(len(split.test) for split in splits)) < MIN_TESTED:
        raise InputError(
            f"a fold holds out {n_tested} of the {n_items} items, and a correlation needs "
            f"{MIN_TESTED}. Use fewer `folds`, or more items"
        )
    if (n_trained := min(len(split.train) for split in splits)) < MIN_TRAINED:
        problem = (
            f"a fold leaves {n_trained} of the {n_items} items to train on, and a fit needs {MIN_TRAINED}"
        )
        if folds.gap:
            problem += (
                f". The items are in order, so the {folds.gap} on each side of a held-out one are kept out. "
            )
            if are_given:
                problem += "Give `folds` as a number, which makes them contiguous"
            else:
                problem += "Use more `folds`, and no `groups` whose items lie far apart"
        raise InputError(problem)
    if len(folds.tested_groups) < 2:
        raise InputError("all held-out items are of one group, so nothing can be said of others")
