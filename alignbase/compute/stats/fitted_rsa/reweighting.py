"""Feature-reweighted RSA, with the weights shrunk toward those of the plain model.

References
----------
Kaniuth and Hebart (2022). Feature-reweighted representational similarity analysis: A method for improving the
fit between computational models, brains, and behavior. NeuroImage.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, groupby

import numpy as np

from alignbase.compute.stats.fitted_rsa.held_out_pairs import (
    FittedLayer,
    HeldOutPairs,
    PairFold,
    PredictedDistances,
)
from alignbase.compute.stats.fitted_rsa.pair_regression import PairRegression, weighted_distances
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.numerics.parallel import THREADS, Advance, mapping, no_progress
from alignbase.labelled.arrays import Embeddings, RDMs, require_same_items
from alignbase.labelled.distances import SAME_VECTOR, Distance, compute_rdms, degenerate_reason
from alignbase.labelled.folds import Folds

# For z-scored features, and for each of the target's pairs.
PENALTIES = 10 ** np.arange(5, -1.1, -0.5)
# Choosing a penalty needs less precision than the fit that is scored.
_INNER_TOLERANCE = 1e-3
_TOLERANCE = 1e-8
_THREAD_BYTES = 500e6


class Reweighting:
    """One layer's features, and their weights for any training items.

    The plain model's weights w₀ give the layer's own `distance`, or its square if that is Euclidean. With β
    the slope of the target on that distance, and at least 0, the weights are β w₀ plus the ridge regression
    of what is left.

    Parameters
    ----------
    vectors : ndarray, shape (n_items, n_features)
    distance : str
    pairs : HeldOutPairs
    """

    def __init__(self, vectors: np.ndarray, distance: Distance, pairs: HeldOutPairs) -> None:
        features = vectors.astype(np.float64)
        if distance == "correlation":
            features -= features.mean(axis=1, keepdims=True)
        if distance != "euclidean":
            features /= np.linalg.norm(features, axis=1, keepdims=True)
        spread = features.std(axis=0)
        varies = spread > SAME_VECTOR * np.abs(features).max(axis=0)
        # The scales are those of all items. They use nothing of the target, and keep a rare feature bounded.
        self.features = (features[:, varies] - features[:, varies].mean(axis=0)) / spread[varies]
        self.plain_weights = np.square(spread[varies])
        self.penalties = PENALTIES * np.count_nonzero(~np.isnan(pairs.mean))
        self._plain = weighted_distances(self.features, self.plain_weights)
        self._pairs = pairs

    def weights(self, train: np.ndarray, penalties: np.ndarray, tolerance: float = _TOLERANCE) -> np.ndarray:
        """Fit some items' pairs. The first row has no reweighting, and then comes one for each penalty."""
        among = np.ix_(train, train)
        distances = self._pairs.distances[among]
        regression = PairRegression(self.features[train], ~np.isnan(distances))
        target = regression.centred(distances)
        plain = regression.centred(self._plain[among])
        slope = max(np.vdot(plain, target) / (np.vdot(plain, plain) or 1), 0)
        changes = regression.solve(target - slope * plain, penalties, tolerance)
        return slope * self.plain_weights + np.vstack([np.zeros(len(self.plain_weights)), changes])

    def _predicted(self, weights: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Predict the known pairs among some items under each row of weights."""
        pairs = self._pairs.pairs_among(test)
        features = self.features[test]
        return np.array([weighted_distances(features, own)[pairs] for own in weights])

    def choose_penalties(self, folds: Folds) -> np.ndarray:
        """Pick each fold's penalty on the other folds, as a row of `weights`. Shape (n_folds,).

        The fit without the folds a and b serves twice: b tells the penalty for a, and a for b.
        """
        splits = folds.splits
        errors = np.zeros((len(folds), 1 + len(self.penalties)))
        for pair in combinations(range(len(folds)), 2):
            train = np.intersect1d(splits[pair[0]].train, splits[pair[1]].train)
            weights = self.weights(train, self.penalties, _INNER_TOLERANCE)
            for served, other in (pair, pair[::-1]):
                rows = np.intersect1d(splits[other].test, splits[served].train)
                measured = self._pairs.distances[np.ix_(rows, rows)][self._pairs.pairs_among(rows)]
                if len(measured):
                    errors[served] += len(measured) * np.var(
                        measured - self._predicted(weights, rows), axis=1
                    )
        return errors.argmin(axis=1)

    def predictions(self) -> Iterator[PredictedDistances]:
        """Yield the predictions for each of the target's `HeldOutPairs.folds`."""
        for folds, own in groupby(self._pairs.folds, key=lambda fold: fold.folds):
            chosen = self.choose_penalties(folds)
            for fold in own:
                yield self._prediction(fold, chosen[fold.number])

    def _prediction(self, fold: PairFold, row: int) -> PredictedDistances:
        plain = self._plain[fold.first, fold.second]
        if row == 0:
            return PredictedDistances(plain, plain, learnt=0)
        split = fold.split
        weights = self.weights(split.train, self.penalties[[row - 1]])[1:]
        return PredictedDistances(self._predicted(weights, split.test)[0], plain, learnt=1)


def _score_layer(pairs: HeldOutPairs, distance: Distance, layer: Embeddings) -> FittedLayer | str:
    if reason := pairs.reason or degenerate_reason(compute_rdms(layer, distance).values[0]):
        return reason
    return pairs.score(list(Reweighting(layer.values[0], distance, pairs).predictions()))


def score_reweighted(
    models: Sequence[Embeddings],
    target: RDMs,
    design: Design,
    advance: Advance = no_progress,
    *,
    distance: Distance,
) -> list[LayerScores]:
    """Reweight each layer's features to fit a target's mean RDM, and score the pairs of held-out items.

    Parameters
    ----------
    models : sequence of Embeddings
        For each layer of each model, a matrix of shape (n_items, n_features).
    target : RDMs
        One RDM for each participant, on the same items in the same order.
    design : Design
        The target's design, which deals the folds and the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.
    distance : str
        The models' own distance, toward which the weights are shrunk.

    Returns
    -------
    list of LayerScores
        Pearson's r within each fold, averaged. Their `gain` is over the plain model on the same pairs.
    """
    require_same_items(target, *models)
    pairs = HeldOutPairs(target, design)
    size = len(target.items)
    found = []
    for model in models:
        layers = [Embeddings(model.items, [""], [values]) for values in model.values]
        widest = max(values.shape[1] for values in model.values)
        threads = np.clip(_THREAD_BYTES // (50 * size * (size + widest)), 1, min(THREADS, len(layers)))
        scored = []
        with mapping(int(threads)) as in_parallel:
            for layer in in_parallel(partial(_score_layer, pairs, distance), layers):
                scored.append(layer)
                advance(1 / len(layers) / len(models))
        found.append(pairs.layer_scores(scored))
    return found
