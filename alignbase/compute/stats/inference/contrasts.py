"""Planned contrasts between models, layers, targets and groups of people."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.differences import difference_tests
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from alignbase.compute.stats.inference.welch import Group, WelchScheme, with_welch_dof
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

    @property
    def n_participants(self) -> int:
        return self.scores.design.participants.size

    def value(self, statistic: Statistic) -> float:
        scores = self.scores.values[self.positions]
        return float(self._mean_depth(scores) if statistic == "depth" else scores.max())

    def estimates(self, statistic: Statistic, scheme: BootstrapScheme) -> Estimates:
        """Return what the side's best value is picked from: the layers' scores, or their one mean depth."""
        layers = self._layer_estimates(scheme)
        return layers.summarised(self._mean_depth) if statistic == "depth" else layers

    def _layer_estimates(self, scheme: BootstrapScheme) -> Estimates:
        return self.scores.estimates(self.positions, scheme)

    def _mean_depth(self, scores: np.ndarray) -> np.ndarray:
        """Weigh the layers along the last axis. Where none is above chance, they all weigh the same."""
        depths = self.positions / max(len(self.scores.values) - 1, 1)
        weights = np.maximum(scores - self.scores.chance, 0) + 1e-12
        return (weights * depths).sum(axis=-1) / weights.sum(axis=-1)


@dataclass(frozen=True)
class GroupMember(Member):
    """One model on some people, whose `scores` are the mean of their own. `of` makes it."""

    people: Group

    @classmethod
    def of(cls, people: Group, layers: Sequence[int]) -> "GroupMember":
        """Leave out those who have no score at all, unless that is everyone.

        Parameters
        ----------
        people : mapping of int to LayerScores
            From `score_participants`, by a number that a person has in every member.
        layers : sequence of int
            The layers that count, from 1.
        """
        scored = {person: scores for person, scores in people.items() if len(scores.scored)} or people
        mean = np.mean([scores.values for scores in scored.values()], axis=0)
        return cls(replace(next(iter(scored.values())), values=mean, draws={}), layers, scored)

    def among(self, people: Collection[int]) -> "GroupMember":
        return self.of({person: self.people[person] for person in people}, self.layers)

    @property
    def n_participants(self) -> int:
        return len(self.people)

    def own_values(self, statistic: Statistic) -> np.ndarray:
        """Return each person's score at the group's best layer, or their own mean depth."""
        scores = np.array([scores.values for scores in self.people.values()])
        return self._mean_depth(scores[:, self.positions]) if statistic == "depth" else scores[:, self._best]

    def own_estimates(self, scheme: BootstrapScheme) -> Estimates:
        """Return each person's score at the group's best layer, with its errors over items."""
        assert isinstance(scheme, WelchScheme)
        best = np.array([self._best])
        return Estimates.joined([scores.estimates(best, scheme.of_items) for scores in self.people.values()])

    @property
    def _best(self) -> int:
        return self.positions[self.scores.values[self.positions].argmax()]

    def _layer_estimates(self, scheme: BootstrapScheme) -> Estimates:
        assert isinstance(scheme, WelchScheme)
        return scheme.mean(self.people, self.positions)


def joint_scheme(members: Sequence[Member]) -> BootstrapScheme:
    """Return the scheme for a statistic of several members. Either all or none are of own scores."""
    if groups := [member.people for member in members if isinstance(member, GroupMember)]:
        assert len(groups) == len(members)
        return WelchScheme.of(groups)
    return BootstrapScheme.joint([member.scores.design.scheme for member in members])


def contrast(a: Sequence[Member], b: Sequence[Member], statistic: Statistic = "score") -> pl.DataFrame:
    """Test the mean of a statistic over the members of one side against its mean over the other's.

    For two models on one target, this is `compare_models`.

    Parameters
    ----------
    a, b : sequence of Member
        The two sides. Between different people, all are to be of the kind `GroupMember`.
    statistic : str
        "score" is the best score among a member's layers. "depth" is their mean relative depth, from 0 for
        the model's first layer to 1 for its last, with the layers' scores above chance as weights.

    Returns
    -------
    DataFrame
        One row of the table `planned_contrasts`, for `a` less `b`, with the tests of `difference_tests`.
    """
    members = [*a, *b]
    scheme = joint_scheme(members)
    sizes = {
        "n_items": min(member.scores.n_items for member in members),
        "n_participants": scheme.n_participants,
    }
    if any(len(member.positions) < (2 if statistic == "depth" else 1) for member in members):
        needed = "fewer than two layers" if statistic == "depth" else "no layer"
        return to_frame(**sizes, reason=f"a model has {needed} with a score")
    chance_a, chance_b = (np.mean([member.scores.chance for member in side]) for side in (a, b))
    if statistic == "score" and not np.isclose(chance_a, chance_b):
        return to_frame(**sizes, reason="its sides have different chance levels")

    value_a = np.mean([member.value(statistic) for member in a])
    value_b = np.mean([member.value(statistic) for member in b])
    tests = {}
    if scheme.n_draws:
        sides = [[member.estimates(statistic, scheme) for member in side] for side in (a, b)]
        with_dof = with_welch_dof if isinstance(scheme, WelchScheme) else None
        tests = difference_tests(sides, members[0].scores.design.pool_unit_counts, with_dof)
        # One person says nothing of others.
        if scheme.over == "both" and any(member.n_participants == 1 for member in members):
            del tests["p_participants"]
    return to_frame(**sizes, value_a=value_a, value_b=value_b, difference=value_a - value_b, **tests)
