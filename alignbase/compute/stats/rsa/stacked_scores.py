"""The results for a stack of layers, filled in as they are computed and then dealt out to their models."""

from dataclasses import dataclass

import numpy as np

from alignbase.compute.stats.inference.design import HELD_OUT_SPLITS, Design
from alignbase.compute.stats.inference.layer_scores import LayerScores, ParticipantScores, PermutedScores
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.rsa.bootstrap import GroupDraws


@dataclass(eq=False)
class StackedScores:
    """Each array has the layers along its last axis, and is NaN until it is filled. See `LayerScores`.

    `halves` has the scores on each of `Design.split_halves`.
    """

    design: Design
    reasons: list[str | None]
    n_orders: int
    n_people: int

    def __post_init__(self) -> None:
        self.n_pairs = np.zeros(len(self.reasons), dtype=np.int64)
        self.values = self._empty()
        self.baseline = self._empty()
        self.permuted = self._empty(self.n_orders)
        self.rounding = self._empty()
        self.by_participant = self._empty(self.n_people)
        self.participant_mean = self._empty()
        self.halves = self._empty(2 * HELD_OUT_SPLITS)
        self.draws = GroupDraws(self._empty_draws(), self._empty_draws())

    def _empty(self, *shape: int) -> np.ndarray:
        return np.full((*shape, len(self.reasons)), np.nan)

    def _empty_draws(self) -> Draws:
        return {name: self._empty(self.design.n_draws) for name in self.design.scheme.drawn}

    def fill_draws(self, rows: list[int], draws: GroupDraws) -> None:
        for name in self.design.scheme.drawn:
            self.draws.group[name][:, rows] = draws.group[name]
            self.draws.participant_mean[name][:, rows] = draws.participant_mean[name]

    def of_model(self, rows: slice) -> LayerScores:
        """Return the results of the model whose layers are `rows`."""
        is_scored = ~np.isnan(self.values[rows])
        permuted = PermutedScores(self.permuted[:, rows], self.rounding[rows])
        n_items = self.design.items.size
        return LayerScores(
            design=self.design,
            values=self.values[rows],
            draws={name: drawn[:, rows] for name, drawn in self.draws.group.items()},
            n_items=n_items,
            reasons=self.reasons[rows],
            permuted=None if np.isnan(permuted.scores[0, is_scored]).any() else permuted,
            participants=ParticipantScores(
                self.by_participant[:, rows],
                self.participant_mean[rows],
                {name: drawn[:, rows] for name, drawn in self.draws.participant_mean.items()},
            ),
            # A kernel has its diagonal too, and a graph of neighbours both directions.
            n_pairs=np.minimum(self.n_pairs[rows], n_items * (n_items - 1) // 2),
            baseline=self.baseline[rows],
            held_out=_held_out(self.halves[:, rows][:, is_scored]) if self.design.n_draws else np.nan,
        )


def _held_out(halves: np.ndarray) -> float:
    """Return the mean score, on one half of the items, of the layer that is best on the other half."""
    if np.isnan(halves).all():
        return np.nan
    picked = np.nan_to_num(halves, nan=-np.inf).argmax(axis=1)
    other_half = np.roll(np.nan_to_num(halves), HELD_OUT_SPLITS, axis=0)
    return float(np.clip(other_half[np.arange(len(halves)), picked].mean(), -1, 1))
