"""Every layer of many models against one target's RDMs: observed, permuted and in bootstrap draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores, ParticipantScores
from alignbase.compute.stats.numerics.parallel import Advance, no_progress, scale_progress
from alignbase.compute.stats.numerics.stacks import consecutive
from alignbase.compute.stats.rsa.bootstrap import GroupScorer, row_means
from alignbase.compute.stats.rsa.large_sample.group import LargeGroup, is_large
from alignbase.compute.stats.rsa.pairs import (
    PairIndex,
    PairVectors,
    design_on,
    group_by_missing_pairs,
    submatrix,
)
from alignbase.compute.stats.rsa.permutation import permuted_on_pairs, permuted_scores
from alignbase.compute.stats.rsa.similarity import SPEARMAN, Similarity
from alignbase.compute.stats.rsa.stacked_scores import StackedScores
from alignbase.compute.stats.rsa.unscorable import shared_reason, target_reason
from alignbase.compute.stats.rsa.whitening import Whitening
from alignbase.labelled.arrays import RDMs, require_same_items

HELD_OUT_MIN_UNITS = 8
_ROUNDING = 1e-12
# The permutations' share of the time, where there is a bootstrap too.
_PERMUTING = 0.3


def score_rdms(
    similarity: Similarity,
    models: Sequence[RDMs],
    target: RDMs,
    design: Design,
    advance: Advance = no_progress,
) -> list[LayerScores]:
    """Score every layer of several models against a target's mean RDM.

    A model's results do not depend on the other models. Complete RDMs of many items are not resampled: see
    `LargeGroup`.

    Parameters
    ----------
    similarity : Similarity
        How two RDMs are compared.
    models : sequence of RDMs
        Each model's RDMs, shape (n_layers, n_pairs).
    target : RDMs
        One RDM for each participant, shape (n_participants, n_pairs), on the same items in the same order.
    design : Design
        The target's design, which deals the permutations and the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    list of LayerScores
        One for each model.
    """
    require_same_items(target, *models)
    if target.pooled is not target:
        pooled = score_rdms(similarity, models, target.pooled, design, advance)
        return [
            replace(scores, participants=_on_own_pairs(similarity, model, target))
            for scores, model in zip(pooled, models, strict=True)
        ]
    found: dict[int, LayerScores] = {}
    if is_large(similarity, target, design):
        group = LargeGroup.of(similarity, target, design)
        for place, model in enumerate(models):
            if is_large(similarity, model, design, may_be_empty=True):
                found[place] = group.score(model, scale_progress(advance, 1 / len(models)))
    others = [place for place in range(len(models)) if place not in found]
    if others:
        people = PairVectors.of(target)
        pair_index = PairIndex.condensed(len(target.items)).under(design)
        in_target = ~np.isnan(people.values).any(axis=0)
        by_design: dict[Design, list[int]] = {}
        for place in others:
            shared = in_target & ~np.isnan(models[place].values).all(axis=0)
            by_design.setdefault(design_on(design, in_target, shared), []).append(place)
        for own_design, places in by_design.items():
            scorer = TargetScorer(similarity, pair_index, people, own_design)
            vectors = [PairVectors.of(models[place]) for place in places]
            scored = scorer.score(
                vectors, target_reason(people), scale_progress(advance, len(places) / len(models))
            )
            found |= zip(places, scored, strict=True)
    return [
        replace(found[place], has_paper_test=similarity == SPEARMAN, knows_chance=similarity.is_centred)
        for place in range(len(models))
    ]


def _on_own_pairs(similarity: Similarity, model: RDMs, target: RDMs) -> ParticipantScores:
    """Score the layers against each participant, on the pairs that this one has."""
    scores = np.full((len(target.names), len(model.names)), np.nan)
    every_pair = PairIndex.condensed(len(target.items))
    for layers, in_model in group_by_missing_pairs(model.values, list(range(len(model.names)))):
        for person, distances in enumerate(target.values):
            shared = in_model & ~np.isnan(distances)
            own = distances[shared]
            if usable := [layer for layer in layers if not shared_reason(model.values[layer, shared], own)]:
                between = Whitening(similarity, every_pair.select(shared)).similarities
                scores[person, usable] = between(submatrix(model.values, usable, shared), own[None])[:, 0]
    n_scored = np.count_nonzero(~np.isnan(scores), axis=0)
    return ParticipantScores(scores, np.nansum(scores, axis=0) / np.where(n_scored, n_scored, np.nan))


@dataclass(frozen=True, eq=False)
class TargetScorer:
    """Scores models against one target, for both `score_rdms` and `score_kernels`.

    Parameters
    ----------
    similarity : Similarity
    pair_index : PairIndex
        The items of each entry of the vectors.
    people : PairVectors
        The participants' RDMs or kernels.
    design : Design
        Deals the permutations and the draws.
    pools : bool
        Whether a group's score is against its mean RDM, or is the mean of its participants' scores.
    group_scorer : type
        What scores layers that have the same pairs.
    """

    similarity: Similarity
    pair_index: PairIndex
    people: PairVectors
    design: Design
    pools: bool = True
    group_scorer: type[GroupScorer] = GroupScorer

    def score(
        self, models: Sequence[PairVectors], unusable: str | None, advance: Advance
    ) -> list[LayerScores]:
        """Score the layers of all models together, so that they share the work on the target.

        Parameters
        ----------
        models : sequence of PairVectors
            Each model's layers, shape (n_layers, n_pairs).
        unusable : str or None
            Why nothing can be scored against the target, if so.
        advance : callable
            Called with each share of the work as it is finished. The shares add up to 1.

        Returns
        -------
        list of LayerScores
        """
        layers = models[0].values if len(models) == 1 else np.vstack([model.values for model in models])
        reasons = [reason or unusable for model in models for reason in model.reasons]
        results = StackedScores(self.design, reasons, self.design.n_orders, len(self.people.names))
        for rows, in_model in group_by_missing_pairs(layers, list(range(len(layers)))):
            self._score_rows(
                layers, rows, in_model, results, scale_progress(advance, len(rows) / len(layers))
            )
        return list(map(results.of_model, consecutive(len(model.names) for model in models)))

    @cached_property
    def _mean(self) -> np.ndarray:
        return self.people.values.mean(axis=0, keepdims=True)

    @cached_property
    def _in_target(self) -> np.ndarray:
        return ~np.isnan(self._mean[0])

    def _score_rows(
        self,
        layers: np.ndarray,
        rows: list[int],
        in_model: np.ndarray,
        results: StackedScores,
        advance: Advance,
    ) -> None:
        """Fill in the results of the layers that have the pairs `in_model`."""
        shared = in_model & self._in_target
        results.n_pairs[rows] = shared.sum()
        for row in () if shared.all() else rows:
            results.reasons[row] = results.reasons[row] or shared_reason(
                layers[row, shared], self._mean[0, shared]
            )
        rows = [row for row in rows if results.reasons[row] is None]
        if not rows:
            advance(1)
            return
        scorer = self.group_scorer(
            self.similarity,
            self.pair_index.select(shared),
            submatrix(layers, rows, shared),
            submatrix(self.people.values, list(range(len(self.people.names))), shared),
            self.pools,
            self.people.ratings,
        ).whitened()
        results.values[rows] = scorer.group_score
        results.by_participant[np.ix_(scorer.scorable, np.array(rows))] = scorer.by_participant.T
        results.participant_mean[rows] = row_means(scorer.by_participant)

        permuting = _PERMUTING if self.design.n_draws else 1
        # The orders of the permutation test, and last that of the baseline.
        among = scorer.pair_index.has_item
        orders = np.vstack([self.design.permutations(among), self.design.derangement(among)])
        permuted, rounding = self._permute(
            scorer, layers, rows, in_model, orders, scale_progress(advance, permuting)
        )
        results.permuted[:, rows] = permuted[:-1]
        results.rounding[rows] = rounding
        results.baseline[rows] = scorer.baseline(orders[-1], permuted[-1])
        if self.design.n_draws:
            results.fill_draws(rows, scorer.bootstrap(self.design, scale_progress(advance, 1 - permuting)))
        if self.design.n_draws and self.design.independent.size >= HELD_OUT_MIN_UNITS:
            # Counting each item twice keeps a diagonal at the share of the entries that it has in the whole.
            has_diagonal = (self.pair_index.first == self.pair_index.second).any()
            results.halves[:, rows] = scorer.on_items(self.design.split_halves() * (2 if has_diagonal else 1))

    def _permute(
        self,
        scorer: GroupScorer,
        layers: np.ndarray,
        rows: list[int],
        in_model: np.ndarray,
        orders: np.ndarray,
        advance: Advance,
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """Return the scores under each of `orders`, shape (n_orders, n_rows), and their rounding error.

        Permuting a sparse RDM would leave almost no pair to score, so the side that is complete is permuted.
        If neither is, and the target is sparse, the scores are NaN.
        """
        shared = scorer.pair_index
        shape = (len(orders), len(rows))
        if shared.is_sparse:
            among_its_items = shared.has_item[self.pair_index.first] & shared.has_item[self.pair_index.second]
            among_its_items &= self.pair_index.is_compared
            if in_model[among_its_items].all():
                sparse = scorer.group_targets
                complete = submatrix(layers, rows, np.ones_like(in_model))
            elif self._in_target[among_its_items].all():
                sparse = scorer.layers
                complete = self._mean
            elif self.design.sparse_dof:
                advance(1)
                return np.full(shape, np.nan), _ROUNDING
            else:
                return self._permute_target(scorer, orders, advance)
            scores = permuted_on_pairs(self.similarity, shared, sparse, complete, orders, advance)
            return scores.reshape(shape), _ROUNDING
        return self._permute_target(scorer, orders, advance)

    def _permute_target(
        self, scorer: GroupScorer, orders: np.ndarray, advance: Advance
    ) -> tuple[np.ndarray, np.ndarray]:
        pair_index = scorer.pair_index
        layers = scorer.layers
        targets = scorer.group_targets
        permute = partial(permuted_scores, scorer.similarity)
        if (kept := pair_index.is_compared).all():
            return permute(pair_index, layers, targets, orders, advance)
        # A kernel keeps the entries within groups, but groups of unequal size cannot trade them.
        between = pair_index.select(kept), layers.compress(kept, axis=1), targets.compress(kept, axis=1)
        scores, error = permute(*between, orders, advance)
        scores[-1:], _ = permute(pair_index, layers, targets, orders[-1:], no_progress)
        return scores, error
