"""Which items are held out together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.labelled.items import item_key

ALWAYS_TRAINED = -1
MIN_TESTED, MIN_TRAINED = 3, 4


@dataclass(frozen=True, eq=False)
class Folds:
    """The folds of a cross-validation.

    Attributes
    ----------
    fold : ndarray of int, shape (n_items,)
        The fold in which each item is held out, from 0, or `ALWAYS_TRAINED`.
    group : ndarray of int, shape (n_items,)
        Related items have the same number. They share a fold, and are resampled together.
    group_names : tuple of str
        The label behind each number, by which two targets' groups are paired.
    """

    fold: np.ndarray
    group: np.ndarray
    group_names: tuple[str, ...]

    def __len__(self) -> int:
        return int(self.fold.max()) + 1

    def rows(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of a fold's training items, and of its held-out ones."""
        return np.flatnonzero(self.fold != fold), np.flatnonzero(self.fold == fold)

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
    filled, fold = np.zeros(count, dtype=int), np.empty(len(sizes), dtype=int)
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
) -> Folds:
    """Make and check the folds.

    Parameters
    ----------
    items : sequence of str
        The items' labels.
    folds : int, or sequence of length n_items
        The number of random folds, or each item's fold.
    groups : sequence of length n_items, optional
        Each item's group.
    split : sequence of length n_items, optional
        "train" or "test" for each item, in place of folds.
    seed : int
        The seed of random folds.

    Returns
    -------
    Folds
    """
    labels = list(map(item_key, items) if groups is None else groups)
    group, unit = _codes(labels), "items" if groups is None else "groups"
    if split is not None:
        parts = [str(each).strip().lower() for each in split]
        if set(parts) != {"train", "test"}:
            found = listing(sorted(set(parts)))
            raise InputError(f"`split` must be 'train' or 'test', with some of each, but has {found}")
        fold = np.where(np.array(parts) == "test", 0, ALWAYS_TRAINED)
    elif not isinstance(folds, int):
        fold = _codes(folds)
    elif 2 <= folds <= group.max() + 1:
        fold = deal(group, folds, seed)
    else:
        raise InputError(f"{group.max() + 1} {unit} cannot fill {folds} `folds`")
    first_members = np.unique(group, return_index=True)[1]
    for torn in np.flatnonzero(fold != fold[first_members][group]):
        raise InputError(f"the group {labels[torn]!r} has items on both sides of a split")
    sizes = np.bincount(fold[fold != ALWAYS_TRAINED])
    if sizes.min() < MIN_TESTED:
        raise InputError(
            f"a fold holds out {sizes.min()} of the {len(items)} items, and a correlation needs "
            f"{MIN_TESTED}. Use fewer `folds`, or more items"
        )
    if len(items) - sizes.max() < MIN_TRAINED:
        raise InputError(
            f"a fold leaves {len(items) - sizes.max()} of the {len(items)} items to train on, and a fit "
            f"needs {MIN_TRAINED}"
        )
    made = Folds(fold, group, tuple(str(labels[first]) for first in first_members))
    if len(made.tested_groups) < 2:
        raise InputError("all held-out items are of one group, so nothing can be said of others")
    return made


def _codes(labels: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])
