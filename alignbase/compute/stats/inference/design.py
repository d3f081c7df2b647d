"""A target's design: what is independent in it, and every draw, permutation and fold that follows."""

import itertools
import json
import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from alignbase.compute.stats.inference.resampling import Resampling
from alignbase.compute.stats.inference.scheme import BootstrapScheme, effective_dof
from alignbase.compute.stats.inference.units import Units, paired_units
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import shared_keys
from alignbase.labelled.raters import Raters

HELD_OUT_SPLITS = 32
# The chance that a Poisson variable with a mean of 1 is at most 0, 1, 2 and so on.
_POISSON_CDF = np.cumsum([math.exp(-1) / math.factorial(count) for count in range(12)])


class Observations(Protocol):
    """What a design needs to know of a target's data."""

    @property
    def items(self) -> Sequence[str]: ...

    @property
    def names(self) -> Sequence[str]:
        """The participants."""

    @property
    def raters(self) -> Raters | None:
        """Those whose judgements are pooled, who then take the participants' place."""

    def sparse_degrees(self) -> np.ndarray | None:
        """Count the pairs or triplets that each item is in, if the target has few of all that there are."""


@dataclass(frozen=True)
class Design:
    """Deals all random numbers for the tests on one target. No test decides for itself what to resample.

    Attributes
    ----------
    resampling : Resampling
        The numbers of permutations and draws, and their seed.
    items, participants : Units
        What the bootstrap draws.
    sparse_dof, rater_dof : int
        As in `BootstrapScheme`.
    n_independent : int, optional
        How many of the `items` count toward the degrees of freedom. By default all do.
    folds : Folds, optional
        Which items are held out together, where the target's responses are predicted.
    labels : tuple of str
        The labels of the `items`, by which two targets' are paired.
    raters : tuple of str
        The names of the `participants`, if they are raters whose judgements are pooled.
    """

    resampling: Resampling
    items: Units
    participants: Units
    sparse_dof: int = 0
    n_independent: int | None = None
    folds: Folds | None = field(default=None, compare=False, repr=False)
    labels: tuple[str, ...] = field(default=(), compare=False, repr=False)
    rater_dof: int = 0
    raters: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, target: Observations, resampling: Resampling, folds: Folds | None = None) -> "Design":
        """Work out the design of a target.

        Parameters
        ----------
        target : RDMs, RDMMovies, Embeddings or Triplets
            Its data, on the items that are to be scored.
        resampling : Resampling
            What the study asks for.
        folds : Folds, optional
            The folds of its items.

        Returns
        -------
        Design
        """
        degrees = target.sparse_degrees()
        raters = target.raters
        return cls(
            resampling,
            items=Units(len(target.items)),
            participants=Units(len((raters or target).names)),
            sparse_dof=0 if degrees is None else effective_dof(degrees),
            folds=folds,
            labels=tuple(target.items),
            rater_dof=effective_dof(raters.counts) if raters else 0,
            raters=raters.names if raters else (),
        )

    def for_vectors(self) -> "Design":
        """Return the design for scores of the items' vectors, which lack no pair even if the RDMs do."""
        return replace(self, sparse_dof=0, rater_dof=0)

    def for_held_out(self) -> "Design":
        """Return the design for held-out scores, whose units are the groups of items that the folds test."""
        assert self.folds is not None
        groups = self.folds.tested_groups
        return replace(
            self.for_vectors(),
            items=Units(len(groups)),
            n_independent=self.folds.n_independent,
            labels=tuple(self.folds.group_names[group] for group in groups),
        )

    def for_one_participant(self) -> "Design":
        return replace(self, participants=Units(1))

    def with_resampling(self, **changes: Any) -> "Design":
        """Return the same design with other numbers of `permutations` or `bootstrap` draws."""
        return replace(self, resampling=replace(self.resampling, **changes))

    @property
    def n_draws(self) -> int:
        return self.resampling.bootstrap

    @property
    def n_permutations(self) -> int:
        return self.resampling.permutations

    @property
    def scheme(self) -> BootstrapScheme:
        """How the draws give a variance. They are of items alone if there is only one participant."""
        return BootstrapScheme(
            over=self.resampling.over if self.participants.size > 1 else "items",
            n_items=self.n_independent or self.items.size,
            n_participants=self.participants.size,
            n_draws=self.n_draws,
            sparse_dof=self.sparse_dof,
            rater_dof=self.rater_dof,
        )

    def to_json(self) -> str:
        """Write down all that the draws depend on."""
        fields = asdict(replace(self, folds=None, labels=()))
        unwritten = ("folds", "labels", "raters")
        return json.dumps({name: value for name, value in fields.items() if name not in unwritten})

    @classmethod
    def from_json(cls, text: str) -> "Design":
        fields = json.loads(text)
        for name in ("items", "participants"):
            paired = tuple(map(tuple, fields[name]["paired"]))
            fields[name] = Units(**fields[name] | {"paired": paired})
        return cls(**fields | {"resampling": Resampling(**fields["resampling"])})

    def stream(self, purpose: str) -> np.random.Generator:
        """Start a random stream that is the same for all models, and for all paired targets."""
        return self.resampling.stream(purpose, self.items.pool_size)

    # The bootstrap

    @cached_property
    def pool_item_counts(self) -> np.ndarray:
        """How often each draw holds each item of all the paired targets, shape (n_draws, pool_size)."""
        return self.items.draw_pool(self.stream("items"), self.n_draws)

    @cached_property
    def item_counts(self) -> np.ndarray:
        """How often each draw holds each item, shape (n_draws, n_items)."""
        return self.items.own_counts(self.pool_item_counts)

    @cached_property
    def participant_counts(self) -> np.ndarray:
        """How often each draw holds each participant, shape (n_draws, n_participants)."""
        stream = self.resampling.stream("participants", self.participants.pool_size)
        return self.participants.own_counts(self.participants.draw_pool(stream, self.n_draws))

    def pair_weights(self, first: np.ndarray, second: np.ndarray, draws: slice) -> np.ndarray:
        """Give each pair of items a Poisson weight, which is the same in every model and paired target.

        With a uniform number u for the lower item and v for the higher, (u + v) mod 1 is uniform, and
        independent between any two pairs. So no number has to be drawn for the pairs that nobody rated.

        Parameters
        ----------
        first, second : ndarray of int, shape (n_pairs,)
            The positions of each pair's items.
        draws : slice
            Which of the bootstrap's draws.

        Returns
        -------
        ndarray of float32, shape (n_pairs, n_chosen_draws)
        """
        lower, higher = np.sort(self.items.places[np.array([first, second])], axis=0)
        weights = np.empty((len(first), draws.stop - draws.start), np.float32)
        for column, draw in enumerate(range(draws.start, draws.stop)):
            u, v = self.stream(f"pairs {draw}").random((2, self.items.pool_size))
            weights[:, column] = np.searchsorted(_POISSON_CDF, (u[lower] + v[higher]) % 1)
        return weights

    def bucket_weights(self, purpose: str, count: int) -> np.ndarray:
        """Give sums of many small units a weight of 1 or -1 in each draw, shape (n_draws, count)."""
        if (purpose, count) not in self._bucket_weights:
            is_plus = self.stream(f"buckets of {purpose}").integers(2, size=(self.n_draws, count), dtype=bool)
            self._bucket_weights[purpose, count] = 2.0 * is_plus - 1
        return self._bucket_weights[purpose, count]

    @cached_property
    def _bucket_weights(self) -> dict[tuple[str, int], np.ndarray]:
        return {}

    # Permutations

    def shuffles(self, purpose: str, count: int) -> np.ndarray:
        """Draw random orders of the items, shape (count, n_items)."""
        orders = np.tile(np.arange(self.items.size, dtype=np.uint16), (count, 1))
        return self.resampling.stream(purpose, self.items.size).permuted(orders, axis=1, out=orders)

    def permutations(self) -> np.ndarray:
        """List the orders of the items for a permutation test.

        Returns
        -------
        ndarray, shape (n_orders, n_items)
            The true order, then `n_permutations` random ones, or all others if there are no more than that.
        """
        size = self.items.size
        if math.factorial(min(size, 20)) <= self.n_permutations + 1:
            return np.array(list(itertools.permutations(range(size))), dtype=np.uint16)
        true_order = np.arange(size, dtype=np.uint16)
        return np.vstack([true_order, self.shuffles("permutation", self.n_permutations)])

    def derangement(self) -> np.ndarray:
        """Draw an order that leaves no item in its place, shape (n_items,)."""
        size = self.items.size
        stream = self.resampling.stream("baseline", size)
        order = np.arange(size, dtype=np.uint16)
        while size > 1 and (order == np.arange(size)).any():
            stream.shuffle(order)
        return order

    def sign_flips(self) -> np.ndarray:
        """List the signs of the participants for a permutation test.

        Returns
        -------
        ndarray of float32, shape (n_flips, n_participants)
            All +1, then `n_permutations` random rows, or all others if there are no more than that.
        """
        size = self.participants.size
        if 2 ** min(size, 20) <= self.n_permutations + 1:
            return np.array(list(itertools.product((1, -1), repeat=size)), np.float32)
        stream = self.resampling.stream("signs", size)
        signs = stream.choice(np.array([1, -1], np.float32), (self.n_permutations + 1, size))
        signs[0] = 1
        return signs

    # Splits

    def split_halves(self) -> np.ndarray:
        """Split the items into random halves, for the held-out score.

        Returns
        -------
        ndarray of float32, shape (2 HELD_OUT_SPLITS, n_items)
            1 for the items in a half. All first halves come before all second halves.
        """
        is_first = self.shuffles("held-out", HELD_OUT_SPLITS) < self.items.size // 2
        return np.vstack([is_first, ~is_first]).astype(np.float32)

    def random_folds(self, count: int) -> np.ndarray:
        """Assign each item to one of `count` folds at random, shape (n_items,)."""
        return self.shuffles("folds", 1)[0] % count


def paired_designs(designs: Sequence[Design], participants: Sequence[Sequence[Hashable]]) -> list[Design]:
    """Make several targets draw the items and participants that they share together.

    Parameters
    ----------
    designs : sequence of Design
        Items are paired by their labels.
    participants : sequence of sequence
        A label for each participant of each target. Those with equal labels are one person.

    Returns
    -------
    list of Design
        Targets with the same items and the same people keep their designs, and so their scores.
    """
    items = paired_units(shared_keys([design.labels for design in designs]))
    people = paired_units(participants)
    return [
        replace(design, items=own_items, participants=own_people)
        for design, own_items, own_people in zip(designs, items, people, strict=True)
    ]
