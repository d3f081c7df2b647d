"""Layers against a group of participants: as observed, with the items permuted, and in bootstrap draws."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.scheme import Drawn, Draws
from alignbase.compute.stats.numerics import loops
from alignbase.compute.stats.numerics.parallel import (
    Advance,
    map_loop_blocks,
    map_product_blocks,
    no_progress,
)
from alignbase.compute.stats.rsa.pairs import PairIndex
from alignbase.compute.stats.rsa.raters import RatedPairs, with_rater_errors
from alignbase.compute.stats.rsa.similarity import SPEARMAN, Similarity
from alignbase.compute.stats.rsa.standardising import FixedPoint, SortedRDMs, similarities, standardise
from alignbase.compute.stats.rsa.weighted import weighted_scores
from alignbase.compute.stats.rsa.whitening import Whitening
from alignbase.labelled.distances import degenerate_reason
from alignbase.labelled.raters import Ratings

ATTENUATION_DRAWS = 32
# The score against the participants' mean RDM, or the mean of their own scores.
_Summary = Literal["pooled", "mean"]
_Outputs = dict[tuple[_Summary, Drawn], np.ndarray]


@dataclass(frozen=True, eq=False)
class GroupDraws:
    """The group score, and the mean of the participants' scores. Each array is (n_draws, n_layers)."""

    group: Draws = field(default_factory=dict)
    participant_mean: Draws = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class GroupScorer:
    """Scores layers against a group of participants.

    Parameters
    ----------
    similarity : Similarity
    pair_index : PairIndex
        The pairs that all layers and participants have.
    layers : ndarray, shape (n_layers, n_pairs)
        The layers' RDMs.
    people : ndarray, shape (n_participants, n_pairs)
        The participants' RDMs.
    pools : bool
        Whether a group's score is against its mean RDM, or is the mean of its participants' scores.
    ratings : Ratings, optional
        What `people`, which is then one RDM, is the mean of.
    """

    similarity: Similarity
    pair_index: PairIndex
    layers: np.ndarray
    people: np.ndarray
    pools: bool = True
    ratings: Ratings | None = None

    def whitened(self) -> "GroupScorer":
        """Return the scorer of the whitened RDMs, if its similarity whitens. Draws keep that whitening."""
        if not self.similarity.whitens:
            return self
        whiten = Whitening(self.similarity, self.pair_index)
        return replace(
            self,
            similarity=self.similarity.after_whitening,
            layers=whiten(self.layers),
            people=whiten(self.people),
            ratings=self.ratings and whiten.ratings(self.ratings, self.people[0]),
        )

    @property
    def is_pooled(self) -> bool:
        return self.pools and len(self.people) > 1

    @cached_property
    def scorable(self) -> np.ndarray:
        """Whether each participant's RDM can be scored by itself, shape (n_participants,)."""
        return np.array([degenerate_reason(person) is None for person in self.people])

    @cached_property
    def group_targets(self) -> np.ndarray:
        """The RDMs whose mean score is the group's, shape (1 or n_participants, n_pairs)."""
        return self.people.mean(axis=0, keepdims=True) if self.is_pooled else self.people

    @cached_property
    def by_participant(self) -> np.ndarray:
        """The scores against each participant who is `scorable`, shape (n_layers, n_scorable)."""
        return self._observed[:, : self.scorable.sum()]

    @cached_property
    def group_score(self) -> np.ndarray:
        """The group's scores, shape (n_layers,)."""
        return self._observed[:, -1] if self.is_pooled else row_means(self.by_participant)

    def baseline(self, order: np.ndarray, permuted: np.ndarray) -> np.ndarray:
        """Return the group's scores under one order of the items, given what the permutation test has."""
        return permuted

    def on_items(self, item_counts: np.ndarray) -> np.ndarray:
        """Compute the group's scores with the items repeated or left out.

        Parameters
        ----------
        item_counts : ndarray, shape (n_draws, n_items)
            How often each draw holds each item.

        Returns
        -------
        ndarray, shape (n_draws, n_layers)
            NaN where a score is undefined.
        """
        weights_in = partial(self._item_weights, item_counts)
        (scores,) = self._weighted("items", weights_in, len(item_counts), with_mean=False).values()
        return scores

    def bootstrap(self, design: Design, advance: Advance = no_progress, with_mean: bool = True) -> GroupDraws:
        """Compute the scores in each of a design's draws. NaN marks a draw in which a score is undefined.

        Parameters
        ----------
        design : Design
            Deals the draws.
        advance : callable
            Called with each share of the work as it is finished. The shares add up to 1.
        with_mean : bool
            False saves the time for `participant_mean`, which is then empty.

        Returns
        -------
        GroupDraws
            For each set in `design.scheme.drawn`. Pooled scores are corrected for their `attenuation`.
        """
        if self.ratings and design.participants.size > 1:
            return self._bootstrap_of_raters(design, advance)
        scheme = design.scheme
        people = design.participant_counts
        found: _Outputs = {}
        if scheme.over != "participants":
            weights_in = partial(self._item_weights, design.item_counts)
            also_people = people if scheme.over == "both" else None
            found |= self._weighted("items", weights_in, scheme.n_draws, with_mean, also_people, advance)
        elif self.is_pooled:
            found["pooled", "participants"] = self._on_drawn_people(people, advance)
        else:
            advance(1)
        if scheme.draws_pairs:
            pair_weights = partial(design.pair_weights, self.pair_index.first, self.pair_index.second)
            found |= self._weighted("pairs", pair_weights, scheme.n_draws, with_mean)
        if scheme.over != "items" and (with_mean or not self.is_pooled):
            scores = np.ascontiguousarray(self.by_participant.T)
            found["mean", "participants"] = loops.ordered_matmul(scores, self._shares(people))
        if scheme.over != "items" and self.is_pooled:
            shrinkage = attenuation(self.similarity, self.people, people)
            for kind in set(scheme.kinds) - {"items"}:
                found["pooled", kind] /= shrinkage
        if scheme.draws_cells:
            rated = RatedPairs(self.similarity, self.pair_index, self.people, None, design)
            found["pooled", "cells"] = self.group_score + rated.score_errors(self.layers)["cells"]
            if with_mean:
                errors = rated.mean_score_errors(self.layers, self.people)
                found["mean", "cells"] = row_means(self.by_participant) + errors["cells"]
        group: _Summary = "pooled" if self.is_pooled else "mean"
        return GroupDraws(
            group={name: found[group, name] for name in scheme.drawn},
            participant_mean={name: found["mean", name] for name in scheme.drawn if with_mean},
        )

    def _bootstrap_of_raters(self, design: Design, advance: Advance) -> GroupDraws:
        """Draw the raters to first order, so that the time goes with the ratings and not with the raters."""
        draws: Draws = {}
        if design.scheme.over == "participants":
            advance(1)
        else:
            draws = self.bootstrap(design.for_one_participant(), advance).group
        if design.scheme.over != "items":
            rated = RatedPairs(self.similarity, self.pair_index, self.people, self.ratings, design)
            draws = with_rater_errors(self.group_score, draws, rated.score_errors(self.layers))
        return GroupDraws(draws, draws)

    @cached_property
    def _targets(self) -> np.ndarray:
        """The RDMs of the participants who are `scorable` and, if pooled, the mean of all."""
        people = self.people[self.scorable]
        return np.vstack([people, self.group_targets]) if self.is_pooled else people

    @cached_property
    def _observed(self) -> np.ndarray:
        return similarities(self.similarity, self.layers, self._targets)

    @cached_property
    def _sorted_layers(self) -> SortedRDMs:
        return SortedRDMs.of(self.similarity, self.layers)

    @cached_property
    def _sorted_targets(self) -> SortedRDMs:
        return SortedRDMs.of(self.similarity, self._targets)

    def _item_weights(self, item_counts: np.ndarray, block: slice) -> np.ndarray:
        return self.pair_index.weights(item_counts[block])

    def _shares(self, participant_counts: np.ndarray) -> np.ndarray:
        """Return each scorable participant's share of each draw, shape (n_draws, n_scorable)."""
        counts = np.ascontiguousarray(participant_counts[:, self.scorable], dtype=np.float64)
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def _mean_rdms(self, participant_counts: np.ndarray) -> np.ndarray:
        return loops.ordered_matmul(self.people, participant_counts.astype(np.float64)) / len(self.people)

    def _weighted(
        self,
        drawn: Drawn,
        weights_in: Callable[[slice], np.ndarray],
        n_draws: int,
        with_mean: bool,
        participant_counts: np.ndarray | None = None,
        advance: Advance = no_progress,
    ) -> _Outputs:
        """Score draws that weigh the pairs. `weights_in` gives a block's weights, shape (n_pairs, n_draws).

        With `participant_counts`, the draws over both units are made too. So is the pooled score over
        participants alone, which shares the sorting of each draw's mean RDM.
        """
        n_scorable = self.scorable.sum()
        # Each output against the fixed targets is a mean over them, with these shares in each draw.
        shares: _Outputs = {}
        if self.is_pooled:
            shares["pooled", drawn] = np.zeros((len(self._targets), n_draws))
            shares["pooled", drawn][-1] = 1
        if with_mean or not self.is_pooled:
            shares["mean", drawn] = np.zeros((len(self._targets), n_draws))
            shares["mean", drawn][:n_scorable] = 1 / max(n_scorable, 1)
            if participant_counts is not None:
                shares["mean", "both"] = np.zeros((len(self._targets), n_draws))
                shares["mean", "both"][:n_scorable] = self._shares(participant_counts).T
        outputs = list(shares)
        all_shares = np.array(list(shares.values()))
        score = partial(weighted_scores, self.similarity, self._sorted_layers, fixed=self._sorted_targets)

        def against_fixed_targets(block: slice) -> np.ndarray:
            return score(weights_in(block), shares=all_shares[..., block])

        work = against_fixed_targets
        if self.is_pooled and participant_counts is not None:
            outputs += [("pooled", "both"), ("pooled", "participants")]
            on_all_items = self._all_items_scorer()

            def against_drawn_means_too(block: slice) -> np.ndarray:
                means = self._mean_rdms(participant_counts[block])
                order = means.argsort().view(np.uint64) if self.similarity.ranks else None
                scores = score(
                    weights_in(block), shares=all_shares[..., block], varying=means, varying_order=order
                )
                return np.hstack([scores, on_all_items(means, order)[:, None]])

            work = against_drawn_means_too
        scores = map_loop_blocks(work, n_draws, self.layers.shape[1], advance)
        return dict(zip(outputs, scores.swapaxes(0, 1), strict=True))

    def _on_drawn_people(self, participant_counts: np.ndarray, advance: Advance) -> np.ndarray:
        on_all_items = self._all_items_scorer()

        def score(block: slice) -> np.ndarray:
            return on_all_items(self._mean_rdms(participant_counts[block]), None)

        in_blocks = map_loop_blocks if self.similarity.counts_concordance else map_product_blocks
        return in_blocks(score, len(participant_counts), self.layers.shape[1], advance)

    def _all_items_scorer(self) -> Callable[[np.ndarray, np.ndarray | None], np.ndarray]:
        """Return a function that scores mean RDMs, given with their sort order if known, on all items."""
        similarity = self.similarity
        layers = self._sorted_layers

        def by_counting(means: np.ndarray, _: np.ndarray | None) -> np.ndarray:
            weights = np.ones(means.shape[::-1], dtype=np.float32)
            return weighted_scores(similarity, layers, weights, varying=means)[:, 0]

        if similarity.counts_concordance:
            return by_counting
        units = FixedPoint.of(standardise(similarity, self.layers, order=layers.order))
        return lambda means, order: FixedPoint.of(standardise(similarity, means, order=order)).times(units)


def attenuation(similarity: Similarity, people: np.ndarray, counts: np.ndarray) -> float:
    """Estimate how much drawing participants shrinks all scores against their mean RDM.

    A draw repeats some participants and lacks others, so its mean has up to twice the noise of the real one.
    Its scores, and their spread, shrink by up to √2. Left so, the standard errors would be too small.

    Parameters
    ----------
    similarity : Similarity
    people : ndarray, shape (n_participants, n_pairs)
        The participants' RDMs.
    counts : ndarray, shape (n_draws, n_participants)
        How often each draw holds each participant.

    Returns
    -------
    float
        The mean similarity of the first draws' mean RDMs to the real one.
    """
    if similarity.ranks:
        similarity = SPEARMAN
    (real,) = standardise(similarity, people.mean(axis=0, keepdims=True))
    likeness = []
    for drawn in counts[:ATTENUATION_DRAWS]:
        pooled = np.einsum("p,pi->i", drawn.astype(np.float64), people)
        likeness.append((standardise(similarity, pooled[None]) * real).sum())
    return max(float(np.nan_to_num(likeness, nan=1).mean()), np.sqrt(0.5))


def row_means(values: np.ndarray) -> np.ndarray:
    """Average each row by itself, since NumPy's order of summing depends on the number of rows.

    Parameters
    ----------
    values : ndarray, shape (n_rows, n_columns)
        The values.

    Returns
    -------
    ndarray, shape (n_rows,)
        NaN if there are no columns.
    """
    return np.array([row.copy().mean() if len(row) else np.nan for row in values])
