"""Whether some trials come early or late in every run, so that a drift within the runs sets them apart.

A trial's place in its run is described by the slowest cosines, as in the drift terms of an fMRI model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from alignbase.labelled.dependence import numbered
from alignbase.labelled.trials import group_means

# The most `Placement.consistency` for tests over items. Blocks in a random order seldom have more.
MOST_CONSISTENCY = 0.25
_BEYOND_CHANCE = 3.5
_COSINES = 4
_SHUFFLES = 100


def _slow_cosines(runs: np.ndarray) -> np.ndarray:
    """Give each trial the cosines of its place in its run, with variance 1. Shape (n_trials, _COSINES)."""
    places = np.empty(len(runs))
    for run in np.unique(runs):
        rows = np.flatnonzero(runs == run)
        places[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    return np.sqrt(2) * np.cos(np.pi * np.outer(places, np.arange(_COSINES) + 1))


@dataclass(frozen=True, eq=False)
class Placement:
    """Where one participant's trials stand in their runs, with the runs one after another.

    Attributes
    ----------
    labels, runs : ndarray of int, shape (n_trials,)
        Each trial's class or item, and its run.
    cosines : ndarray, shape (n_trials, n_cosines)
        Centred in each run.
    """

    labels: np.ndarray
    runs: np.ndarray
    cosines: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, runs: np.ndarray) -> "Placement":
        """Take trials in the order of presentation. One whose label is −1 only takes up its place."""
        kept = np.argsort(runs, kind="stable")
        kept = kept[labels[kept] >= 0]
        own_runs = numbered(runs[kept].tolist())
        cosines = _slow_cosines(runs)[kept]
        cosines -= group_means(cosines, own_runs, own_runs.max() + 1)[own_runs]
        return cls(labels[kept], own_runs, cosines)

    @property
    def mean_places(self) -> np.ndarray:
        """Each label's mean cosines. Shape (n_labels, n_cosines)."""
        return group_means(self.cosines, self.labels, self.labels.max() + 1)

    @property
    def may_be_sorted(self) -> bool:
        """Whether no two runs disagree on the order in which the labels first appear."""
        size = self.labels.max() + 1
        firsts = np.sort(np.unique(self.runs * size + self.labels, return_index=True)[1])
        labels = self.labels[firsts]
        steps = np.flatnonzero(np.diff(self.runs[firsts]) == 0)
        follows = sparse.coo_array((np.ones(len(steps)), (labels[steps], labels[steps + 1])), (size, size))
        return bool(sparse.csgraph.connected_components(follows, connection="strong")[0] == size)

    @cached_property
    def consistency(self) -> float:
        """The share of each cosine's variance that the labels explain in other runs, summed over cosines.

        It is about 0 for random orders, 0.9 for two blocks in a fixed order, and negative if the orders are
        counterbalanced.
        """
        return self._consistency(self.labels)

    @cached_property
    def null(self) -> np.ndarray:
        """The `consistency` if each run's trials, or its blocks of one label, came in a random order."""
        stream = np.random.default_rng(self.labels)
        blocks = np.cumsum(np.append(False, (np.diff(self.labels) != 0) | (np.diff(self.runs) != 0)))
        orders = (np.lexsort([stream.random(blocks[-1] + 1)[blocks], self.runs]) for _ in range(_SHUFFLES))
        return np.array([self._consistency(self.labels[order]) for order in orders])

    def _consistency(self, labels: np.ndarray) -> float:
        """Average the product of the cosines of two trials that have one label and different runs."""
        shape = labels.max() + 1, self.runs.max() + 1
        cells = np.ravel_multi_index((labels, self.runs), shape)

        def across_runs(values: np.ndarray | None) -> np.ndarray:
            sums = np.bincount(cells, values, np.prod(shape)).reshape(shape)
            return np.square(sums.sum(axis=1)) - np.square(sums).sum(axis=1)

        products = sum(map(across_runs, self.cosines.T)) / np.maximum(across_runs(None), 1)
        return float(np.bincount(labels) @ products / len(labels))


def keep_their_places(people: Sequence[Placement], least: float) -> bool:
    """Whether the mean `consistency` is over `least`, and beyond chance. A shared order counts once."""
    if np.mean([own.consistency for own in people]) <= least:
        return False
    distinct = {(own.labels.tobytes(), own.runs.tobytes()): own for own in people}.values()
    null = np.sum([own.null for own in distinct], axis=0)
    excess = sum(own.consistency for own in distinct) - null.mean()
    return bool(excess > _BEYOND_CHANCE * null.std() + 1e-9)
