"""A model's layers together: the weighted sum of their RDMs, with weights of at least 0."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.optimize import nnls

from alignbase.compute.stats.fitted_rsa.held_out_pairs import (
    FittedLayer,
    HeldOutPairs,
    PairFold,
    PredictedDistances,
)
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.labelled.arrays import RDMs, pair_places, require_same_items
from alignbase.labelled.distances import degenerate_reason

# Of each layer's sum of squares. With it, layers that are the same share their weight equally.
_RIDGE = 1e-9


class LayerMixture:
    """The z-scored RDMs of those of a model's layers that vary, and their weights for any training items."""

    def __init__(self, model: RDMs, target: RDMs, design: Design) -> None:
        reasons = [degenerate_reason(layer) for layer in model.values]
        self.is_usable = np.array([reason is None for reason in reasons])
        layers = model.values[self.is_usable]
        self.pairs = HeldOutPairs(target, design, ~np.isnan(layers).any(axis=0))
        self.reason = self.pairs.reason if len(layers) else reasons[0]
        self._n_items = len(model.items)
        self._layers = layers
        if not self.reason:
            known = layers[:, ~np.isnan(self.pairs.mean)]
            spread = known.std(axis=1, keepdims=True)
            self._layers = (layers - known.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, np.inf)

    def fit(self, train: np.ndarray) -> tuple[np.ndarray, int]:
        """Fit some items' pairs by non-negative least squares.

        Returns
        -------
        weights : ndarray, shape (n_usable_layers,)
            They sum to 1. Where no layer correlates positively with the target, they are equal.
        best : int
            The position of the layer that correlates best by itself.
        """
        first, second = self.pairs.pairs_among(train)
        places = pair_places(train[first], train[second], self._n_items)
        layers = self._layers[:, places]
        layers -= layers.sum(axis=1, keepdims=True) / max(len(places), 1)
        gram = layers @ layers.T + _RIDGE * max(len(places), 1) * np.eye(len(layers))
        products = layers @ self.pairs.mean[places]
        root = np.linalg.cholesky(gram)
        weights, _ = nnls(root.T, np.linalg.solve(root, products), maxiter=100 * len(layers))
        weights = weights if weights.any() else np.ones(len(layers))
        return weights / weights.sum(), int(np.argmax(products / np.sqrt(gram.diagonal())))

    def _prediction(self, fold: PairFold) -> PredictedDistances:
        weights, best = self.fit(fold.split.train)
        layers = self._layers[:, fold.places]
        fitted, equal = fold.units(np.array([weights @ layers, layers.mean(axis=0)]))
        return PredictedDistances(weights @ layers, layers[best], learnt=1 - min((fitted @ equal) ** 2, 1))

    def score(self) -> FittedLayer | str:
        return self.reason or self.pairs.score(list(map(self._prediction, self.pairs.folds)))


def score_layer_mixtures(
    models: Sequence[RDMs], target: RDMs, design: Design, advance: Advance = no_progress
) -> list[LayerScores]:
    """Fit a mixture of each model's layers to a target's mean RDM, and score the pairs of held-out items.

    Parameters
    ----------
    models : sequence of RDMs
        Each model's RDMs, shape (n_layers, n_pairs).
    target : RDMs
        One RDM for each participant, on the same items in the same order.
    design : Design
        The target's design, which deals the folds and the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    list of LayerScores
        Each has one score: Pearson's r within each fold, averaged. Its `gain` is over the single layer that
        each fold's training items pick.
    """
    require_same_items(target, *models)
    found = []
    for model in models:
        mixture = LayerMixture(model, target, design)
        found.append(mixture.pairs.layer_scores([mixture.score()]))
        advance(1 / len(models))
    return found


def layer_weights(model: RDMs, target: RDMs, design: Design) -> pl.DataFrame:
    """Give each `layer` its `weight` in the fit to all items, and its least and greatest in the folds."""
    mixture = LayerMixture(model, target, design)
    weights = np.full((3, len(model.names)), np.nan)
    if not mixture.reason:
        in_folds = [mixture.fit(fold.split.train)[0] for fold in mixture.pairs.folds]
        of_all, _ = mixture.fit(np.arange(len(model.items)))
        weights[:, mixture.is_usable] = of_all, np.min(in_folds, axis=0), np.max(in_folds, axis=0)
    columns = dict(zip(("weight", "lowest", "highest"), weights, strict=True))
    return to_frame(layer=np.arange(len(model.names)) + 1, **columns)
