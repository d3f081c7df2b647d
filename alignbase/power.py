"""How many items and participants would resolve a difference, from the errors of a finished comparison."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from alignbase.labelled.items import MAX_ITEMS, MIN_ITEMS
from alignbase.labelled.significance import ALPHA

POWER = 0.8
MIN_PARTICIPANTS, MAX_PARTICIPANTS = 3, 1000
# A crowd of raters may grow beyond that, by this factor.
CROWD_GROWTH = 10


@cache
def _noncentrality(dof: int, power: float, alpha: float) -> float:
    return special.nctdtrinc(dof, 1 - power, special.stdtrit(dof, 1 - alpha / 2))


def resolvable_difference(error: float, dof: int, power: float = POWER, alpha: float = ALPHA) -> float:
    """Compute the smallest true difference that a two-sided t test finds with a given power.

    Parameters
    ----------
    error : float
        The difference's standard error.
    dof : int
        Its degrees of freedom.
    power, alpha : float
        The chance of finding the difference, and the test's level.

    Returns
    -------
    float
    """
    return float(_noncentrality(dof, power, alpha) * error)


@dataclass(frozen=True)
class Pilot:
    """A comparison's standard errors, projected to other numbers of items and participants.

    Its variance has three parts. That of the items falls with their number, that of the participants with
    theirs, and that of their interaction with the product. `pair_share` of what falls with the items does so
    with their square.

    Parameters
    ----------
    n_items, n_participants : int
        The study's size.
    se : float
        The standard error of the default test.
    se_items, se_participants : float or None
        The standard errors over each alone. None if it was not resampled.
    pair_share : float or None
        The share of the variance over items that falls with the number of pairs.
    n_units : int, optional
        The independent groups that the items make up, which keep their size in a plan. By default the items.
    """

    n_items: int
    n_participants: int
    se: float
    se_items: float | None
    se_participants: float | None
    pair_share: float | None = None
    n_units: int | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Pilot":
        """Take the parameters from a row of the view `planning`."""
        return cls(*(row[field.name] for field in fields(cls)))

    def error(self, items: int, participants: int) -> float:
        """Return the standard error that a study of this size would have."""
        total = self.se**2
        of_items = max(total - (self.se_participants or 0) ** 2, 0)
        of_people = max(total - (self.se_items or 0) ** 2, 0)
        parts = np.array([of_items, of_people, max(total - of_items - of_people, 0)])
        ratio, share = self.n_items / items, self.pair_share or 0
        shrink = ratio * (1 - share + share * ratio), self.n_participants / participants
        return float(np.sqrt(parts @ [*shrink, np.prod(shrink)] * total / parts.sum()))

    def dof(self, items: int, participants: int) -> int:
        """Return the degrees of freedom that a study of this size would have."""
        units = max(items * (self.n_units or self.n_items) // self.n_items, 2)
        sizes = (units, self.se_items), (participants, self.se_participants)
        return min(size for size, error in sizes if error is not None) - 1

    def resolvable(self, items: int, participants: int, power: float = POWER, alpha: float = ALPHA) -> float:
        """Return the smallest difference that a study of this size would find with this power."""
        return resolvable_difference(
            self.error(items, participants), self.dof(items, participants), power, alpha
        )

    def plan(self, difference: float, power: float = POWER, alpha: float = ALPHA) -> dict[str, float | None]:
        """Find the smallest studies that would resolve a true difference.

        Parameters
        ----------
        difference : float
            The true difference in scores.
        power, alpha : float
            The chance of finding it, and the level of the two-sided test.

        Returns
        -------
        dict
            `power_now`; `items` and `participants`, scaled together; `items_alone`, with the present
            participants; and `participants_alone`, with the present items. A size is None if that unit was
            not resampled, or if no number of it would do.
        """
        items, people = self.n_items, self.n_participants
        most_people = max(MAX_PARTICIPANTS, CROWD_GROWTH * people)
        has_items, has_people = self.se_items is not None, self.se_participants is not None

        def least(low: int, high: int, size: Callable[[int], tuple[int, int]]) -> int | None:
            sizes = range(low, high + 1)
            place = bisect_left(
                sizes, True, key=lambda n: self.resolvable(*size(n), power, alpha) <= difference
            )
            return sizes[place] if place < len(sizes) else None

        def in_step(participants: int) -> tuple[int, int]:
            return max(round(items * participants / people), MIN_ITEMS), participants

        items_alone = least(MIN_ITEMS, MAX_ITEMS, lambda n: (n, people)) if has_items else None
        people_alone = least(MIN_PARTICIPANTS, most_people, lambda n: (items, n)) if has_people else None
        both = items_alone, people_alone
        if has_items and has_people:
            needed = least(MIN_PARTICIPANTS, most_people, in_step)
            both = in_step(needed) if needed else (None, None)
        dof = self.dof(items, people)
        critical = special.stdtrit(dof, 1 - alpha / 2)
        return {
            "power_now": float(1 - np.nan_to_num(special.nctdtr(dof, difference / self.se, critical))),
            **dict(zip(("items", "participants"), both, strict=True)),
            "items_alone": items_alone,
            "participants_alone": people_alone,
        }
