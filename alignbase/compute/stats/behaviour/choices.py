"""Bootstrap draws of a statistic that is a sum over people's choices among three items.

Choices that have an item in common are not independent. So the variance is that of the influence values' sums
by item, less what those sums count repeatedly. Where the raters are known, they are drawn too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.rater_sums import RaterInfluence, RaterSums
from alignbase.compute.stats.inference.scheme import Drawn, Draws
from alignbase.compute.stats.numerics.loops import ordered_matmul
from alignbase.labelled.arrays import pair_places
from alignbase.labelled.triplets import Triplets

LACKING_PAIRS = "the model has no distance for some of the triplets' pairs"
# Pairs' sums are added with random signs into this many, which keeps their variances to about 2%.
PAIR_BUCKETS = 4096


@dataclass(frozen=True, eq=False)
class SummedInfluence:
    """The choices' influence values, summed by item, by bucket of pairs, and by rater if those are drawn."""

    by_item: np.ndarray
    by_pair: np.ndarray
    of_raters: RaterInfluence | None


class Choices:
    """A target's choices, ready for many layers.

    Parameters
    ----------
    target : Triplets
    design : Design
        Deals the draws.

    Attributes
    ----------
    options : ndarray of int, shape (n_options, n_choices)
        The pairs that could be chosen as the most alike, by their places in an RDM. The chosen one is first.
    """

    def __init__(self, target: Triplets, design: Design) -> None:
        self.design = design
        self._members = np.ascontiguousarray(target.members.T, dtype=np.int64)
        self._degrees = target.sparse_degrees()
        self.options = _pairs(self._members, len(target.items))[: target.n_options]
        pool_size = design.items.pool_size
        stream = design.stream("triplets")
        # Sums with a plus sign take the first half of the slots, and those with a minus the second.
        slots = stream.integers(2 * PAIR_BUCKETS, size=pool_size * (pool_size - 1) // 2, dtype=np.uint16)
        self._slots = slots[_pairs(design.items.places[self._members], pool_size)]
        self._multipliers = stream.standard_normal((design.n_draws, PAIR_BUCKETS))
        self._raters = None
        if target.raters and design.n_draws and design.scheme.over != "items":
            self._raters = RaterSums(self._members, target.raters.positions, design)

    def summed(self, influence: np.ndarray) -> SummedInfluence:
        """Sum values of shape (n_choices,) over the choices of each item, and of each pair."""
        by_item = sum(np.bincount(items, influence, len(self._degrees)) for items in self._members)
        by_slot = sum(np.bincount(slots, influence, 2 * PAIR_BUCKETS) for slots in self._slots)
        plus, minus = np.split(np.asarray(by_slot), 2)
        # An item pulls the mean toward its own choices, which shrinks its sum.
        shrinkage = np.sqrt(np.maximum(1 - self._degrees / len(influence), 1 / len(influence)))
        return SummedInfluence(
            by_item / shrinkage, plus - minus, self._raters.summed(influence) if self._raters else None
        )

    def draws(self, values: np.ndarray, influence: Mapping[int, SummedInfluence]) -> Draws:
        """Draw the layers' values, shape (n_layers,). Those that `influence` lacks stay NaN.

        Sums by item count the noise of a single choice three times and a pair's twice. Sums by pair count
        them three times and once, so two thirds of their variance is excess. `Estimates` takes twice the
        variance of the draws of pairs for that.
        """
        # The test against chance is over items, whatever the intervals resample.
        names: tuple[Drawn, ...] = ("pairs", "items", *self.design.scheme.drawn)
        draws = {name: np.tile(values, (self.design.n_draws, 1)) for name in names}
        if self.design.n_draws and influence:
            errors = self._errors(list(influence.values()))
            for name, drawn in draws.items():
                drawn[:, list(influence)] += errors[name]
        return draws

    def _errors(self, influence: Sequence[SummedInfluence]) -> Draws:
        by_item = np.column_stack([layer.by_item for layer in influence])
        by_pair = np.column_stack([layer.by_pair for layer in influence])
        errors: Draws = {
            "items": ordered_matmul(by_item, self.design.item_counts.astype(np.float64) - 1),
            "pairs": np.sqrt(1 / 3) * ordered_matmul(by_pair, self._multipliers),
        }
        if self._raters:
            errors |= self._raters.errors([layer.of_raters for layer in influence if layer.of_raters])
            errors["both"] = errors["items"] + errors["participants"]
        return errors


def _pairs(members: np.ndarray, n_items: int) -> np.ndarray:
    """Return the places in an RDM of each triplet's three pairs, shape (3, n_choices)."""
    first, second, third = members
    sides = ((first, second), (first, third), (second, third))
    return np.array([pair_places(one, other, n_items) for one, other in sides], dtype=np.int32)
