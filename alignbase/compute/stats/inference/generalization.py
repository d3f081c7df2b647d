"""Held-out scores by training time and testing time (King and Dehaene 2014), with one corrected test."""

from dataclasses import replace

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.max_statistic import max_t, simultaneous_p_above
from alignbase.compute.stats.numerics.frames import to_frame


class TimeMatrix:
    """Gathers the matrices of a model's layers a part at a time, since their draws would not fit in memory.

    Parameters
    ----------
    times : ndarray, shape (n_times,)
    n_layers : int
    design : Design
        The target's `Design.for_held_out`. Only its items are drawn, so `p` is about these participants.
    chance : float
    """

    def __init__(self, times: np.ndarray, n_layers: int, design: Design, chance: float = 0) -> None:
        self._times = times
        self._design = design
        self._scheme = replace(design.scheme, over="items")
        self._chance = chance
        self._scores = np.full((len(times), len(times), n_layers), np.nan)
        self._t = np.full(self._scores.shape, np.nan)
        self._maxima = np.zeros(2 * design.n_draws) - np.inf

    def add(self, place: tuple[int | slice, ...], scores: np.ndarray, influence: np.ndarray) -> None:
        """Fill a `place` in (n_training_times, n_testing_times, n_layers).

        `scores` have its shape, and `influence` has the groups of items before that.
        """
        self._scores[place] = scores
        is_scored = ~np.isnan(scores)
        if self._design.n_draws and is_scored.any():
            draws = self._design.item_counts.astype(np.float64) @ influence[:, is_scored]
            family = Estimates.of(scores[is_scored] - self._chance, {"items": draws}, self._scheme)
            self._t[place][is_scored] = family.values / family.standard_error()
            np.maximum(self._maxima, max_t(family), out=self._maxima)

    def rows(self) -> pl.DataFrame:
        """Make the rows of `generalization_cells`, with `p` by the maximum t over all cells and layers."""
        p = np.full(self._t.shape, np.nan)
        for time, t in enumerate(self._t if np.isfinite(self._maxima).any() else ()):
            p[time] = np.where(np.isnan(t), np.nan, simultaneous_p_above(t, self._maxima, self._scheme))
        trained, tested, layer = np.indices(self._scores.shape).reshape(3, -1)
        return to_frame(
            layer=layer + 1,
            training_time=self._times[trained],
            testing_time=self._times[tested],
            score=self._scores.ravel(),
            chance=float(self._chance),
            p=p.ravel(),
        ).drop_nulls("score")
