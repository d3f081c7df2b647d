"""Planned contrasts between models, layers and targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.differences import difference_tests
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from alignbase.compute.stats.numerics.frames import to_frame

Statistic = Literal["score", "depth"]


@dataclass(frozen=True)
class Member:
    """One model on one target, as a part of a contrast's side.

    Parameters
    ----------
    scores : LayerScores
        Under the target's design from `paired_designs`.
    layers : sequence of int
        The layers that count, from 1.
    """

    scores: LayerScores
    layers: Sequence[int]

    @property
    def positions(self) -> np.ndarray:
        """The positions of the layers that count and have a score."""
        return np.intersect1d(self.scores.scored, np.subtract(self.layers, 1))

    def value(self, statistic: Statistic) -> float:
        scores = self.scores.values[self.positions]
        return float(self._mean_depth(scores) if statistic == "depth" else scores.max())

    def estimates(self, statistic: Statistic, scheme: BootstrapScheme) -> Estimates:
        """Return what the side's best value is picked from: the layers' scores, or their one mean depth."""
        layers = self.scores.estimates(self.positions, scheme)
        return layers.summarised(self._mean_depth) if statistic == "depth" else layers

    def _mean_depth(self, scores: np.ndarray) -> np.ndarray:
        """Weigh the layers along the last axis. Where none is above chance, they all weigh the same."""
        depths = self.positions / max(len(self.scores.values) - 1, 1)
        weights = np.maximum(scores - self.scores.chance, 0) + 1e-12
        return (weights * depths).sum(axis=-1) / weights.sum(axis=-1)


def contrast(a: Sequence[Member], b: Sequence[Member], statistic: Statistic = "score") -> pl.DataFrame:
    """Test the mean of a statistic over the members of one side against its mean over the other's.

    For two models on one target, this is `compare_models`.

    Parameters
    ----------
    a, b : sequence of Member
        The two sides.
    statistic : str
        "score" is the best score among a member's layers. "depth" is their mean relative depth, from 0 for
        the model's first layer to 1 for its last, with the layers' scores above chance as weights.

    Returns
    -------
    DataFrame
        One row of the table `planned_contrasts`, for `a` less `b`, with the tests of `difference_tests`.
    """
    members = [*a, *b]
    designs = [member.scores.design for member in members]
    scheme = BootstrapScheme.joint([design.scheme for design in designs])
    sizes = {
        "n_items": min(member.scores.n_items for member in members),
        "n_participants": scheme.n_participants,
    }
    if any(len(member.positions) < (2 if statistic == "depth" else 1) for member in members):
        needed = "fewer than two layers" if statistic == "depth" else "no layer"
        return to_frame(**sizes, reason=f"a model has {needed} with a score")

    value_a = np.mean([member.value(statistic) for member in a])
    value_b = np.mean([member.value(statistic) for member in b])
    tests = {}
    if scheme.n_draws:
        sides = [[member.estimates(statistic, scheme) for member in side] for side in (a, b)]
        tests = difference_tests(sides, designs[0].pool_unit_counts)
        # One person says nothing of others.
        if scheme.over == "both" and any(design.participants.size == 1 for design in designs):
            del tests["p_participants"]
    return to_frame(**sizes, value_a=value_a, value_b=value_b, difference=value_a - value_b, **tests)
