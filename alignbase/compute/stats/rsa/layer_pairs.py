"""Each layer of one model against each layer of another."""

from collections.abc import Callable

import numpy as np

from alignbase.compute.stats.rsa.pairs import PairIndex, PairVectors, group_by_missing_pairs, submatrix
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.compute.stats.rsa.whitening import Whitening
from alignbase.labelled.arrays import RDMs, require_same_items
from alignbase.labelled.distances import degenerate_reason

# Scores each of one stack of vectors against each of another.
Between = Callable[[np.ndarray, np.ndarray], np.ndarray]


def rdm_layer_pairs(similarity: Similarity, a: RDMs, b: RDMs) -> np.ndarray:
    """Score each layer of one model against each layer of another, on the pairs that both have.

    Parameters
    ----------
    similarity : Similarity
    a, b : RDMs
        The two models, with the same items in the same order.

    Returns
    -------
    ndarray, shape (n_layers_a, n_layers_b)
        NaN where a score is undefined.
    """
    require_same_items(a, b)
    every_pair = PairIndex.condensed(len(a.items))
    return all_layer_pairs(
        lambda shared: Whitening(similarity, every_pair.select(shared)).similarities,
        PairVectors.of(a),
        PairVectors.of(b),
    )


def all_layer_pairs(
    between_on: Callable[[np.ndarray], Between], a: PairVectors, b: PairVectors
) -> np.ndarray:
    """Score the vectors that have the same pairs. `between_on` takes a mask of those pairs."""
    scores = np.full((len(a.names), len(b.names)), np.nan)
    for rows, in_a in group_by_missing_pairs(a.values, a.usable()):
        for columns, in_b in group_by_missing_pairs(b.values, b.usable()):
            shared = in_a & in_b
            left = _scorable(a, rows, shared)
            right = _scorable(b, columns, shared)
            if left and right:
                scores[np.ix_(left, right)] = between_on(shared)(
                    submatrix(a.values, left, shared), submatrix(b.values, right, shared)
                )
    return scores


def _scorable(vectors: PairVectors, rows: list[int], shared: np.ndarray) -> list[int]:
    return [row for row in rows if degenerate_reason(vectors.values[row, shared]) is None]
