"""Bootstrap draws of scores that are, to first order, sums over items. Nothing is scored again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.scheme import Draws


@dataclass(frozen=True, eq=False)
class LinearScores:
    """Each participant's score for each layer, with the influence values of the design's items.

    Attributes
    ----------
    scores : ndarray, shape (n_participants, n_layers)
        NaN where there is none.
    influence : ndarray, shape (n_items, n_participants, n_layers)
        How far a score moves if that item counts once more. It sums to 0 over the items.
    """

    scores: np.ndarray
    influence: np.ndarray

    @classmethod
    def joined(cls, layers: Sequence["LinearScores"]) -> "LinearScores":
        """Put the layers of several fits side by side."""
        influence = np.concatenate([layer.influence for layer in layers], axis=-1)
        return cls(np.hstack([layer.scores for layer in layers]), influence)

    @property
    def mean(self) -> np.ndarray:
        """The mean over participants, shape (n_layers,)."""
        return self.scores.mean(axis=0)

    def of_layers(self, layers: slice) -> "LinearScores":
        return LinearScores(self.scores[:, layers], self.influence[..., layers])

    def of_participants(self, participants: slice) -> "LinearScores":
        return LinearScores(self.scores[participants], self.influence[:, participants])

    def __sub__(self, other: "LinearScores") -> "LinearScores":
        return LinearScores(self.scores - other.scores, self.influence - other.influence)

    def inflated(self, factor: float) -> "LinearScores":
        """Return the same scores, with standard errors over items that are this many times as large."""
        return LinearScores(self.scores, factor * self.influence)

    def draws(self, design: Design) -> Draws:
        """Compute `mean` in the design's draws of items, of participants and of both."""
        item_counts = design.item_counts.astype(np.float64)
        participant_counts = design.participant_counts.astype(np.float64)
        shares = (participant_counts / participant_counts.sum(axis=1, keepdims=True))[..., None]
        on_drawn_items = self.scores + np.einsum("di,ipl->dpl", item_counts, self.influence)
        return {
            "items": on_drawn_items.mean(axis=1),
            "participants": (shares * self.scores).sum(axis=1),
            "both": (shares * on_drawn_items).sum(axis=1),
        }

    def estimates(self, design: Design) -> Estimates:
        """Return `mean` with its bootstrap errors."""
        return Estimates.of(self.mean, self.draws(design), design.scheme)
