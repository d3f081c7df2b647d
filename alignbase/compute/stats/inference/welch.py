"""The variance of means over groups of people, who may be all different, all the same, or partly the same.

Over participants it is Welch's where the groups share nobody, and the paired t test's where they share all.

References
----------
Welch (1947). The generalization of Student's problem when several different population variances are
involved. Biometrika.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.scheme import BootstrapScheme

# Each person's own scores, by a number that is theirs in every group. They are counted from 0.
Group = Mapping[int, LayerScores]
# In random splits of real participants, Welch's degrees of freedom reject 8% with a group of 4, 12% with 3.
_WELCH_FROM = 5


@dataclass(frozen=True, kw_only=True)
class WelchScheme(BootstrapScheme):
    """How people's own scores give a variance. `n_participants` is that of the smallest group of several.

    The draws of participants are a wild bootstrap: a person's distance from their group's mean is multiplied
    by a random weight, which is the same in each of their groups. So every group keeps its size.

    Attributes
    ----------
    strata : tuple of tuple of int
        The people, divided by the groups that they are in.
    weights : ndarray, shape (n_people, n_draws)
    welch_dof : float, optional
        The degrees of freedom of one estimate, from `with_welch_dof`.
    """

    strata: tuple[tuple[int, ...], ...]
    weights: np.ndarray = field(compare=False, repr=False)
    welch_dof: float | None = None

    @classmethod
    def of(cls, groups: Sequence[Group]) -> "WelchScheme":
        """Return the scheme for a statistic of some groups, whose draws of items are paired."""
        designs = [scores.design for group in groups for scores in group.values()]
        sizes = [len(group) for group in groups if len(group) > 1]
        joint = replace(
            BootstrapScheme.joint([design.scheme for design in designs]),
            over=designs[0].resampling.over if sizes else "items",
            n_participants=min(sizes, default=1),
        )
        people = sorted({person for group in groups for person in group})
        strata = defaultdict(list)
        for person in people:
            strata[tuple(person in group for group in groups)].append(person)
        weights = np.zeros((people[-1] + 1, joint.n_draws))
        if joint.n_draws:
            weights[people] = _wild_weights(designs[0].stream("own scores"), len(people), joint.n_draws)
        shared = {attribute.name: getattr(joint, attribute.name) for attribute in fields(joint)}
        return cls(**shared, strata=tuple(map(tuple, strata.values())), weights=weights)

    @property
    def of_items(self) -> BootstrapScheme:
        """The scheme of one person's scores."""
        shared = {attribute.name: getattr(self, attribute.name) for attribute in fields(BootstrapScheme)}
        return replace(BootstrapScheme(**shared), over="items")

    @property
    def draws_cells(self) -> bool:
        """What items and participants both hold is in each person's own draws."""
        return False

    @property
    def drawn(self) -> tuple[Any, ...]:
        """Besides the usual sets, there are each stratum's draws, and what is each person's own in items'."""
        items = self.of_items.drawn
        participants = (*range(len(self.strata)), "participants")
        if self.over == "both":
            return (*items, *(f"own {name}" for name in items), *participants, "both")
        return items if self.over == "items" else participants

    @property
    def dof(self) -> Any:
        return self.welch_dof or super().dof

    def variance(self, raw: np.ndarray) -> np.ndarray:
        if self.over == "items":
            return self.of_items.variance(raw)
        return raw[self.drawn.index("participants")] + self._shared_variance(raw)

    def _shared_variance(self, raw: np.ndarray) -> np.ndarray:
        """Return what new items add. Each person's own noise in items is already in the people's spread."""
        if self.over != "both":
            return np.zeros_like(raw[0])
        size = len(self.of_items.drawn)
        own = self.of_items.variance(raw[size : 2 * size])
        return np.maximum(self.of_items.variance(raw[:size]) - own, 0)

    def mean(self, group: Group, layers: np.ndarray) -> Estimates:
        """Estimate the mean of a group's own scores, for the layers at these positions."""
        people = [scores.estimates(layers, self.of_items) for scores in group.values()]
        mean = Estimates.mean(people)
        size = len(people)
        weights = self.weights[list(group)] / np.sqrt(size * max(size - 1, 1))
        distances = np.array([person.values for person in people]) - mean.values
        own = sum((person.errors - mean.errors) * row for person, row in zip(people, weights, strict=True))
        errors: dict[Any, np.ndarray] = {}
        for position, name in enumerate(self.of_items.drawn):
            errors[name] = mean.errors[position]
            errors[f"own {name}"] = np.asarray(own)[position]
        for number, stratum in enumerate(self.strata):
            is_in = np.isin(list(group), stratum)
            errors[number] = np.einsum("pl,pd->ld", distances[is_in], weights[is_in])
        errors["participants"] = np.sum([errors[number] for number in range(len(self.strata))], axis=0)
        errors["both"] = errors["items"] + errors["participants"]
        return Estimates(mean.values, np.array([errors[name] for name in self.drawn]), self)

    def satterthwaite_dof(self, raw: np.ndarray) -> float:
        """Compute the degrees of freedom of one value's `variance`, from its `raw` ones."""
        if self.over == "items":
            return self.of_items.dof
        parts = [raw[self.drawn.index(number)] for number in range(len(self.strata))]
        dofs = [max(len(stratum) - 1, 1) for stratum in self.strata]
        dof = satterthwaite([*parts, self._shared_variance(raw)], [*dofs, self.of_items.dof])
        if self.n_participants < _WELCH_FROM:
            dof = min(dof, self.n_participants - 1)
        return min(dof, self.n_draws - 1)


def with_welch_dof(difference: Estimates) -> Estimates:
    """Give one estimate under a `WelchScheme` the degrees of freedom that its variance's parts imply."""
    scheme = difference.scheme
    assert isinstance(scheme, WelchScheme)
    raw = np.square(difference.errors[:, 0]).sum(axis=-1) / (scheme.n_draws - 1)
    return replace(difference, scheme=replace(scheme, welch_dof=scheme.satterthwaite_dof(raw)))


def satterthwaite(variances: Sequence[Any], dofs: Sequence[float]) -> float:
    """Compute the degrees of freedom of a sum of independent variances, each with its own."""
    uncertainty = np.sum(np.square(variances) / dofs)
    return float(np.sum(variances) ** 2 / uncertainty) if uncertainty else min(dofs)


def _wild_weights(stream: np.random.Generator, n_people: int, n_draws: int) -> np.ndarray:
    """Draw normal weights with a mean of 0 and a variance of 1, shape (n_people, n_draws).

    With more draws than people they are made uncorrelated, so that a mean has exactly its textbook variance.
    """
    weights = stream.standard_normal((n_draws, n_people))
    weights -= weights.mean(axis=0)
    if n_draws > n_people:
        weights, _ = np.linalg.qr(weights)
    # Rounded, since the last digits depend on the number of threads.
    return (weights / weights.std(axis=0, ddof=1)).T.astype(np.float32)
