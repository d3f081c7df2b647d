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
_SCALARS = "n_items", "nested", "chance", "n_choices"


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
    detrended : LinearScores, optional
        For a time series, the same without each fold's trend.
    chance : float
    n_choices : int, optional
        For an accuracy, how many independent choices one participant's score is worth at best.
    """

    linear: LinearScores
    n_items: int
    nested: float = np.nan
    detrended: LinearScores | None = None
    chance: float = 0
    n_choices: int | None = None

    def to_frame(self) -> pl.DataFrame:
        """Lay it out for the store, with the scores in the first row, and then each group's influence."""
        columns = {"values": _rows(self.linear)} | {name: getattr(self, name) for name in _SCALARS}
        return pl.DataFrame(columns | ({"detrended": _rows(self.detrended)} if self.detrended else {}))

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> "HeldOutScores":
        detrended = _linear(frame["detrended"]) if "detrended" in frame.columns else None
        return cls(_linear(frame["values"]), detrended=detrended, **frame.select(_SCALARS).row(0, named=True))

    def layer_scores(self, design: Design) -> LayerScores:
        """Draw the mean over participants, under the target's `Design.for_held_out`."""
        mean = self.linear.mean
        detrended = None
        if self.detrended:
            draws = self.detrended.draws(design)
            detrended = LayerScores(design, np.nan_to_num(self.detrended.mean), draws, self.n_items)
        return LayerScores(
            design,
            mean,
            self.linear.draws(design),
            self.n_items,
            reasons=[NOTHING_VARIES if np.isnan(score) else None for score in mean],
            participants=ParticipantScores(self.linear.scores, mean),
            held_out=self.nested,
            chance=self.chance,
            n_choices=self.n_choices and self.n_choices * len(self.linear.scores),
            detrended=detrended,
        )


def _rows(scores: LinearScores) -> np.ndarray:
    return np.concatenate([scores.scores[None], scores.influence])


def _linear(column: pl.Series) -> LinearScores:
    rows = column.to_numpy()
    return LinearScores(rows[0], rows[1:])


def score_fits(
    fits: Sequence[pl.DataFrame], design: Design, advance: Advance = no_progress
) -> list[LayerScores]:
    """Call `HeldOutScores.layer_scores` on each model's stored fit."""
    scores = [HeldOutScores.from_frame(fit).layer_scores(design) for fit in fits]
    advance(1)
    return scores
