"""The items or participants that a bootstrap draws, and their pairing across targets."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Units:
    """One target's independent units of one kind.

    Targets that are contrasted draw from one pool, so that a unit which they share counts alike in each.

    Attributes
    ----------
    size : int
        The number of units.
    paired : tuple of tuple of int
        For each of the paired targets, its units' places in the pool. Empty for a target by itself.
    own : int
        This target's position in `paired`.
    """

    size: int
    paired: tuple[tuple[int, ...], ...] = ()
    own: int = 0

    @property
    def pool_size(self) -> int:
        return max(map(max, self.paired)) + 1 if self.paired else self.size

    @property
    def places(self) -> np.ndarray:
        """Each unit's place in the pool, shape (size,)."""
        return np.array(self.paired[self.own]) if self.paired else np.arange(self.size)

    def draw_pool(self, stream: np.random.Generator, n_draws: int) -> np.ndarray:
        """Draw from the pool with replacement. A draw that leaves a target empty is made again.

        Returns
        -------
        ndarray of float32, shape (n_draws, pool_size)
            How often each draw holds each unit.
        """
        chances = np.full(self.pool_size, 1 / self.pool_size)
        counts = np.zeros((n_draws, self.pool_size), np.float32)
        is_due = np.ones(n_draws, dtype=bool)
        while is_due.any():
            counts[is_due] = stream.multinomial(self.pool_size, chances, is_due.sum())
            is_due[:] = False
            for places in self.paired:
                is_due |= ~counts[:, places].any(axis=1)
        return counts

    def own_counts(self, pool_counts: np.ndarray) -> np.ndarray:
        """Take this target's columns from a result of `draw_pool`, shape (n_draws, size)."""
        return np.ascontiguousarray(pool_counts[:, self.places]) if self.paired else pool_counts


def paired_units(targets: Sequence[Sequence[Hashable]]) -> list[Units]:
    """Pair several targets' units by their labels.

    Parameters
    ----------
    targets : sequence of sequence
        Each target's labels. A target with one unit is the same in every draw, and stays out of the pool.

    Returns
    -------
    list of Units
        Where all have the same labels in the same order, these are the units that each has by itself.
    """
    resampled = list(dict.fromkeys(tuple(labels) for labels in targets if len(labels) > 1))
    if len(resampled) < 2:
        return [Units(len(labels)) for labels in targets]
    pool = dict.fromkeys(label for labels in resampled for label in labels)
    place_of = {label: place for place, label in enumerate(pool)}
    paired = tuple(tuple(place_of[label] for label in labels) for labels in resampled)
    return [
        Units(len(labels), paired, resampled.index(tuple(labels))) if len(labels) > 1 else Units(1)
        for labels in targets
    ]
