"""How far each single rating moves a score against the mean ratings, and the draws that follow from that."""

from collections.abc import Iterable

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.rater_sums import RaterSums
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.rsa.pairs import PairIndex
from alignbase.compute.stats.rsa.similarity import SPEARMAN, Similarity
from alignbase.compute.stats.rsa.standardising import standardise
from alignbase.labelled.arrays import pair_places
from alignbase.labelled.raters import Ratings


class RatedPairs:
    """The ratings of the pairs that are scored.

    A rating has its share of its pair's weight, and pulls the pair's mean toward itself.

    Parameters
    ----------
    similarity : Similarity
    pair_index : PairIndex
        The pairs that are scored.
    people : ndarray, shape (n_participants, n_pairs)
        Each participant's RDM, or else the one RDM of the means of `ratings`.
    ratings : Ratings or None
        They may cover other pairs too.
    design : Design
        Deals the draws.

    Attributes
    ----------
    target : ndarray, shape (n_pairs,)
        The mean RDM, standardised.
    """

    def __init__(
        self,
        similarity: Similarity,
        pair_index: PairIndex,
        people: np.ndarray,
        ratings: Ratings | None,
        design: Design,
    ) -> None:
        self._is_tau = similarity.counts_concordance
        self._similarity = SPEARMAN if self._is_tau else similarity
        ends = np.array([pair_index.first, pair_index.second], dtype=np.int64)
        if ratings:
            scored = pair_places(ends[0], ends[1], pair_index.n_items)
            first, second = ratings.ends.astype(np.int64)
            rated = pair_places(first, second, pair_index.n_items)
            is_scored = np.isin(rated, scored)
            self._pairs = np.searchsorted(scored, rated[is_scored])
            raters = ratings.raters.positions[is_scored]
            values = ratings.values[is_scored]
        else:
            raters, self._pairs = np.indices(people.shape).reshape(2, -1)
            values = people.ravel()
        self._sums = RaterSums(ends[:, self._pairs], raters, design)
        self._counts = np.bincount(self._pairs)[self._pairs]
        self._means = people.mean(axis=0)
        self.target = self._units(self._means[None])[0]
        deviations = values - self._means[self._pairs]
        self._pulls = self._pulls_of(deviations)
        self._cell_pulls = self._pulls_of(deviations - self._use_of_scale(deviations, raters))

    def _units(self, rdms: np.ndarray) -> np.ndarray:
        return np.nan_to_num(standardise(self._similarity, rdms))

    def _use_of_scale(self, deviations: np.ndarray, raters: np.ndarray) -> np.ndarray:
        """Return the part of each rater's offset and gain that is no noise, since all pairs have it alike."""
        counts = np.bincount(raters)[raters]

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(raters, values)[raters] / counts

        means = self._means[self._pairs]
        means = means - mean(means)
        gains = mean(deviations * means) / np.maximum(mean(np.square(means)), np.finfo(float).tiny)
        return (mean(deviations) + gains * means) * (1 - np.sqrt(1 - counts / len(self._means)))

    def _pulls_of(self, deviations: np.ndarray) -> np.ndarray:
        """Return how far each rating moves `target`, by the jackknife."""
        if not self._similarity.ranks:
            return deviations / self._counts * self.target.std() / (self._means.std() or 1)
        means, first = np.unique(self._means, return_index=True)
        without = self._means[self._pairs] - deviations / np.maximum(self._counts - 1, 1)
        moved = self.target[self._pairs] - np.interp(without, means, self.target[first])
        return moved * (self._counts - 1) / self._counts

    def errors(self, gradients: Iterable[tuple[np.ndarray, np.ndarray]]) -> Draws:
        """Draw the errors of some statistics over raters and over cells, shape (n_draws, n_statistics).

        Parameters
        ----------
        gradients : iterable of two ndarray, each of shape (n_pairs,)
            Each statistic's derivatives by the pairs' weights, and by `target`.
        """
        influence = []
        for by_weight, by_target in gradients:
            shares = by_weight[self._pairs] / self._counts
            slopes = by_target[self._pairs]
            influence.append(
                self._sums.summed(shares + slopes * self._pulls, shares + slopes * self._cell_pulls)
            )
        return self._sums.errors(influence)

    def score_errors(self, layers: np.ndarray) -> Draws:
        """Give `errors` for the scores of RDMs, shape (n_layers, n_pairs), against the mean."""

        def gradient(layer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            score = (layer * self.target).sum()
            scale = self._scale(score)
            return scale * _by_weight(layer, self.target), scale * (layer - score * self.target)

        return self.errors(map(gradient, self._units(layers)))

    def mean_score_errors(self, layers: np.ndarray, people: np.ndarray) -> Draws:
        """Give `errors` for the mean of the scores against each participant's own RDM."""
        targets = self._units(people)
        is_scorable = targets.any(axis=1, keepdims=True)
        shares = is_scorable / max(is_scorable.sum(), 1)
        influence = []
        for layer in self._units(layers):
            scores = (layer * targets).sum(axis=1, keepdims=True)
            influence.append(
                self._sums.summed((shares * self._scale(scores) * _by_weight(layer, targets)).ravel())
            )
        return self._sums.errors(influence)

    def correlation_errors(self, rdms: np.ndarray, others: np.ndarray) -> Draws:
        """Give `errors` for the correlations between models, shape (n_draws, n_rdms, n_others)."""
        unmoved = np.zeros(len(self.target))
        other_units = self._units(others)
        errors = self.errors(
            (_by_weight(rdm, other), unmoved) for rdm in self._units(rdms) for other in other_units
        )
        return {name: drawn.reshape(-1, len(rdms), len(others)) for name, drawn in errors.items()}

    def _scale(self, scores: np.ndarray) -> np.ndarray | float:
        """Kendall's τ is no inner product. It takes ρ's errors, times its slope in ρ for normal data."""
        if not self._is_tau:
            return 1
        squares = np.minimum(np.square(2 * np.sin(np.pi * scores / 6)), 0.95)
        return 2 / 3 * np.sqrt((1 - squares / 4) / (1 - squares))


def _by_weight(unit: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the derivative of a correlation by each pair's weight, along the last axis."""
    products = unit * others
    influence = products - products.sum(axis=-1, keepdims=True) * (unit**2 + others**2) / 2
    return influence - influence.mean(axis=-1, keepdims=True)


def with_rater_errors(values: np.ndarray, draws: Draws, errors: Draws) -> Draws:
    """Add the draws of raters, of cells and of both units to those of items, if any were made."""
    draws = draws | {name: values + error for name, error in errors.items()}
    if "items" in draws:
        draws["both"] = draws["items"] + errors["participants"]
    return draws
