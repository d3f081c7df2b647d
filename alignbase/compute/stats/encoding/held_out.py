"""An encoding model's held-out scores, from which all its tests follow without a new fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.inference.layer_scores import LayerScores, ParticipantScores
from alignbase.compute.stats.numerics.parallel import Advance, no_progress

NOTHING_VARIES = "the predictors, or all of one participant's channels, are the same for every item"


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """One score of every layer, averaged over the folds.

    Attributes
    ----------
    linear : LinearScores
        Each participant's scores, with the influence values of the held-out groups of items.
    n_items : int
        The number of items, held out or not.
    nested : float
        The mean score of the layers that the folds' training items pick.
    """

    linear: LinearScores
    n_items: int
    nested: float

    def to_frame(self) -> pl.DataFrame:
        """Lay it out for the store, with the scores in the first row, and then each group's influence."""
        rows = np.concatenate([self.linear.scores[None], self.linear.influence])
        return pl.DataFrame({"values": rows, "n_items": self.n_items, "nested": self.nested})

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> "HeldOutScores":
        rows = frame["values"].to_numpy()
        return cls(LinearScores(rows[0], rows[1:]), frame["n_items"][0], frame["nested"][0])

    def layer_scores(self, design: Design) -> LayerScores:
        """Draw the mean over participants, under the target's `Design.for_held_out`."""
        mean = self.linear.mean
        return LayerScores(
            design,
            mean,
            self.linear.draws(design),
            self.n_items,
            reasons=[NOTHING_VARIES if np.isnan(score) else None for score in mean],
            participants=ParticipantScores(self.linear.scores, mean),
            held_out=self.nested,
        )


def score_fits(
    fits: Sequence[pl.DataFrame], design: Design, advance: Advance = no_progress
) -> list[LayerScores]:
    """Call `HeldOutScores.layer_scores` on each model's stored fit."""
    scores = [HeldOutScores.from_frame(fit).layer_scores(design) for fit in fits]
    advance(1)
    return scores
