"""A target's design: what is independent in it, and every draw, permutation and fold that follows."""

import itertools
import json
import math
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from alignbase.compute.stats.inference.exchange import Exchange
from alignbase.compute.stats.inference.resampling import Resampling
from alignbase.compute.stats.inference.scheme import BootstrapScheme, effective_dof
from alignbase.compute.stats.inference.units import Units, paired_units
from alignbase.labelled.dependence import Confounds, Dependence, stretches, unit_labels
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import FEWER_PERMUTATIONS, pair_fold_counts, shared_keys
from alignbase.labelled.raters import Raters
from alignbase.labelled.time_folds import TimeFolds

HELD_OUT_SPLITS = 32
_BASELINE_TRIES = 32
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
        What the bootstrap draws, unless the items have `units`.
    sparse_dof, rater_dof : int
        As in `BootstrapScheme`.
    n_independent : int, optional
        How many of the items or units count toward the degrees of freedom. By default all do.
    dependence : Dependence
        How the items depend on each other.
    units : Units, optional
        The groups or stretches of items that the bootstrap draws.
    folds : Folds, optional
        Which items are held out together, where the target's responses are predicted.
    labels, unit_labels : tuple of str
        The labels of the `items` and of the `units`, by which two targets' are paired.
    raters : tuple of str
        The names of the `participants`, if they are raters whose judgements are pooled.
    """

    resampling: Resampling
    items: Units
    participants: Units
    sparse_dof: int = 0
    n_independent: int | None = None
    dependence: Dependence = field(default_factory=Dependence, repr=False)
    units: Units | None = None
    folds: Folds | None = field(default=None, compare=False, repr=False)
    labels: tuple[str, ...] = field(default=(), compare=False, repr=False)
    rater_dof: int = 0
    raters: tuple[str, ...] = field(default=(), compare=False, repr=False)
    unit_labels: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(
        cls,
        target: Observations,
        resampling: Resampling,
        folds: Folds | None = None,
        dependence: Dependence = Dependence(),  # noqa: B008
        group_names: Sequence[str] = (),
    ) -> "Design":
        """Work out the design of a target.

        Parameters
        ----------
        target : RDMs, RDMMovies, Embeddings or Triplets
            Its data, on the items that are to be scored.
        resampling : Resampling
            What the study asks for.
        folds : Folds, optional
            The folds of its items.
        dependence : Dependence
            How its items depend on each other.
        group_names : sequence of str, optional
            The name of each item's group, where the study gives it one.

        Returns
        -------
        Design
        """
        degrees = target.sparse_degrees()
        raters = target.raters
        design = cls(
            resampling,
            items=Units(len(target.items)),
            participants=Units(len((raters or target).names)),
            sparse_dof=0 if degrees is None else effective_dof(degrees),
            dependence=dependence,
            folds=folds,
            labels=tuple(target.items),
            rater_dof=effective_dof(raters.counts) if raters else 0,
            raters=raters.names if raters else (),
        )
        if (units := dependence.units) is None:
            return design
        # A pair within a group is drawn with its one group, so its noise is not counted too often.
        is_sparse = degrees is not None and not dependence.compares_within
        return replace(
            design,
            sparse_dof=effective_dof(np.bincount(units, degrees)) if is_sparse else 0,
            n_independent=effective_dof(np.bincount(units, degrees)) + 1,
            units=Units(int(units.max()) + 1),
            unit_labels=unit_labels(group_names or target.items, units),
        )

    @classmethod
    def of_series(cls, n_participants: int, resampling: Resampling, folds: TimeFolds) -> "Design":
        """Make the design of a continuous recording. All of its tests take `for_held_out`."""
        return cls(resampling, Units(len(folds.clock)), Units(n_participants), folds=folds)

    def for_vectors(self) -> "Design":
        """Return the design for scores of the items' vectors, which lack no pair even if the RDMs do."""
        return replace(self, sparse_dof=0, rater_dof=0)

    def on_sparse_pairs(self, degrees: np.ndarray) -> "Design":
        """Return the design where a model or control leaves each item this few pairs. No draw changes."""
        if self.dependence.compares_within:
            return self
        units = self.dependence.units
        dof = effective_dof(degrees if units is None else np.bincount(units, degrees))
        return replace(self, sparse_dof=min(self.sparse_dof or dof, dof))

    def for_held_out(self) -> "Design":
        """Return the design for held-out scores, whose units are the groups of items that the folds test."""
        assert self.folds is not None
        groups = self.folds.tested_groups
        return replace(
            self.for_vectors(),
            items=Units(len(groups)),
            n_independent=self.folds.n_independent,
            dependence=Dependence(),
            units=None,
            labels=tuple(self.folds.group_names[group] for group in groups),
            unit_labels=(),
        )

    def for_one_participant(self) -> "Design":
        return replace(self, participants=Units(1))

    def with_resampling(self, **changes: Any) -> "Design":
        """Return the same design with other numbers of `permutations` or `bootstrap` draws."""
        return replace(self, resampling=replace(self.resampling, **changes))

    @property
    def independent(self) -> Units:
        """The groups, stretches or items that the bootstrap draws."""
        return self.units or self.items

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
            n_items=self.n_independent or self.independent.size,
            n_participants=self.participants.size,
            n_draws=self.n_draws,
            sparse_dof=self.sparse_dof,
            rater_dof=self.rater_dof,
        )

    def to_json(self) -> str:
        """Write down all that the draws depend on."""
        stored = asdict(replace(self, folds=None, labels=(), unit_labels=()))
        return json.dumps({entry.name: stored[entry.name] for entry in fields(self) if entry.compare})

    @classmethod
    def from_json(cls, text: str) -> "Design":
        stored = json.loads(text)
        for name in ("items", "participants", "units"):
            if stored[name]:
                paired = tuple(map(tuple, stored[name]["paired"]))
                stored[name] = Units(**stored[name] | {"paired": paired})
        stored["resampling"] = Resampling(**stored["resampling"])
        stored["dependence"] = Dependence.from_dict(stored["dependence"])
        return cls(**stored)

    def stream(self, purpose: str) -> np.random.Generator:
        """Start a random stream that is the same for all models, and for all paired targets."""
        return self.resampling.stream(purpose, self.items.pool_size)

    # The bootstrap

    @cached_property
    def pool_unit_counts(self) -> np.ndarray:
        """How often each draw holds each `independent` unit of all paired targets, (n_draws, pool_size)."""
        stream = self.resampling.stream("items", self.independent.pool_size)
        return self.independent.draw_pool(stream, self.n_draws)

    @cached_property
    def unit_counts(self) -> np.ndarray:
        """How often each draw holds each of this target's, shape (n_draws, n_units)."""
        return self.independent.own_counts(self.pool_unit_counts)

    @cached_property
    def item_counts(self) -> np.ndarray:
        """How often each draw holds each item, shape (n_draws, n_items)."""
        return self._by_item(self.unit_counts)

    def _by_item(self, by_unit: np.ndarray) -> np.ndarray:
        units = self.dependence.units
        return by_unit if units is None else by_unit.take(units, axis=-1)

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

    def shuffles(self, purpose: str, count: int, among: np.ndarray | None = None) -> np.ndarray:
        """Draw random orders of the items, as far as their dependence allows.

        Parameters
        ----------
        purpose : str
            Names the random stream.
        count : int
            The number of orders.
        among : ndarray of bool, shape (n_items,), optional
            The items to move. By default all are.

        Returns
        -------
        ndarray, shape (count, n_items)
            The item that takes each item's place.
        """
        if not self.dependence.restricts_permutations:
            return _confined(self._free_shuffles(purpose, count, self.items.size), among)
        exchange = Exchange(self.dependence, np.ones(self.items.size, bool) if among is None else among)
        return exchange.draw(self.resampling.stream(purpose, self.items.size), count)

    def _free_shuffles(self, purpose: str, count: int, size: int) -> np.ndarray:
        orders = np.tile(np.arange(size, dtype=np.uint16), (count, 1))
        return self.resampling.stream(purpose, size).permuted(orders, axis=1, out=orders)

    @property
    def _lists_all_orders(self) -> bool:
        has_few = math.factorial(min(self.items.size, 20)) <= self.n_permutations + 1
        return has_few and not self.dependence.restricts_permutations

    @property
    def n_orders(self) -> int:
        """The number of `permutations`, with the true order."""
        return math.factorial(self.items.size) if self._lists_all_orders else self.n_permutations + 1

    def permutations(self, among: np.ndarray | None = None) -> np.ndarray:
        """List the orders of the items for a permutation test. `among` is as for `shuffles`.

        Returns
        -------
        ndarray, shape (n_orders, n_items)
            The true order, then `n_permutations` random ones, or all others if there are no more than that.
        """
        true_order = np.arange(self.items.size, dtype=np.uint16)
        if self._lists_all_orders:
            return _confined(np.array(list(itertools.permutations(true_order))), among)
        return np.vstack([true_order, self.shuffles("permutation", self.n_permutations, among)])

    def derangement(self, among: np.ndarray | None = None) -> np.ndarray:
        """Draw an order that leaves no item in its place or, if they are restricted, few. (n_items,)."""
        size = self.items.size
        if self.dependence.restricts_permutations:
            orders = self.shuffles("baseline", _BASELINE_TRIES, among)
            return orders[(orders == np.arange(size)).sum(axis=1).argmin()]
        stream = self.resampling.stream("baseline", size)
        order = np.arange(size, dtype=np.uint16)
        while size > 1 and (order == np.arange(size)).any():
            stream.shuffle(order)
        return _confined(order[None], among)[0]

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
        """Split the units into random halves, for the held-out score.

        Returns
        -------
        ndarray of float32, shape (2 HELD_OUT_SPLITS, n_items)
            1 for the items in a half. All first halves come before all second halves.
        """
        size = self.independent.size
        is_first = self._free_shuffles("held-out", HELD_OUT_SPLITS, size) < size // 2
        return self._by_item(np.vstack([is_first, ~is_first]).astype(np.float32))

    def random_folds(self, count: int) -> np.ndarray:
        """Assign each unit to one of `count` folds at random, and give its items' folds. (n_items,)."""
        return self._by_item(self._free_shuffles("folds", 1, self.independent.size)[0] % count)

    def pair_folds(self) -> list[Folds]:
        """Deal the folds in which weights are fitted to an RDM, once or several times.

        Items in order have contiguous folds, with a gap of one stretch. Too few units have no folds.
        """
        size = self.independent.size
        count, repeats = pair_fold_counts(size, self.items.size)
        if count < 3:
            return []
        units = self._by_item(np.arange(size))
        if order := self.dependence.order:
            gap = math.ceil(len(order) / size)
            return [Folds(stretches(np.array(order), units, count), units, (), Confounds(order=order), gap)]
        dealt = self._by_item(self._free_shuffles("folds", repeats, size) % count)
        return [Folds(fold.astype(np.int64), units, ()) for fold in dealt]


def with_fewer_permutations(design: Design) -> Design:
    """Return the design for a map, a time course or a very large RDM, with at most `FEWER_PERMUTATIONS`."""
    return design.with_resampling(permutations=min(design.n_permutations, FEWER_PERMUTATIONS))


def _confined(orders: np.ndarray, among: np.ndarray | None) -> np.ndarray:
    """Change permutations of all items so that only those `among` them move."""
    if among is None or among.all():
        return orders
    confined = np.tile(np.arange(len(among), dtype=orders.dtype), (len(orders), 1))
    confined[:, among] = orders[among[orders]].reshape(len(orders), among.sum())
    return confined


def paired_designs(designs: Sequence[Design], participants: Sequence[Sequence[Hashable]]) -> list[Design]:
    """Make several targets draw the items and participants that they share together.

    Parameters
    ----------
    designs : sequence of Design
        Items, and groups of them, are paired by their labels.
    participants : sequence of sequence
        A label for each participant of each target. Those with equal labels are one person.

    Returns
    -------
    list of Design
        Targets with the same items and the same people keep their designs, and so their scores.
    """
    items = paired_units(shared_keys([design.labels for design in designs]))
    people = paired_units(participants)
    paired = [
        replace(design, items=own_items, participants=own_people)
        for design, own_items, own_people in zip(designs, items, people, strict=True)
    ]
    if not any(design.units for design in designs):
        return paired
    units = paired_units(shared_keys([design.unit_labels or design.labels for design in designs]))
    return [replace(design, units=own) for design, own in zip(paired, units, strict=True)]
