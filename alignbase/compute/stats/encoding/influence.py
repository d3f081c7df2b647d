"""The influence of each held-out group of items on a score that is averaged over folds."""

import numpy as np

from alignbase.labelled.folds import Folds

# An item moves its own fold's score by being tested, and the others' by being trained on. Only the first is
# measured. Without signal the two are equal. With signal the second is less, so this errs on the safe side.
CROSSED_FOLDS = np.sqrt(2)


def inflation_of(folds: Folds) -> float:
    """Return the factor on standard errors for items that are both tested and trained on."""
    return CROSSED_FOLDS if folds.are_crossed else 1


def centring_correction(n_groups: int) -> float:
    """Return the factor by which the squared terms of a fold's groups fall short of its score's variance."""
    return n_groups / max(n_groups - 1, 1)


def group_influence(terms: np.ndarray, folds: Folds) -> np.ndarray:
    """Say how far each group's terms lie above their share of the folds' mean sum.

    Parameters
    ----------
    terms : ndarray, shape (n_items, ...)
        Each held-out item's term in its fold's score.
    folds : Folds

    Returns
    -------
    ndarray, shape (n_tested_groups, ...)
        Without `inflation_of` the folds.
    """
    mean = terms.sum(axis=0, dtype=np.float64) / len(folds)
    influence = np.zeros((len(folds.tested_groups), *terms.shape[1:]))
    for fold in range(len(folds)):
        is_tested = folds.fold == fold
        groups = folds.group[is_tested]
        factor = np.sqrt(centring_correction(len(set(groups)))) / len(folds)
        excess = terms[is_tested] - mean / len(groups)
        add_by_group(influence, np.searchsorted(folds.tested_groups, groups), factor * excess)
    return influence - influence.mean(axis=0)


def add_by_group(sums: np.ndarray, groups: np.ndarray, values: np.ndarray) -> None:
    """Add each row of `values` to its group's row of `sums`. `np.add.at` is slow for long rows."""
    for group, row in zip(groups.tolist(), values, strict=True):
        sums[group] += row
