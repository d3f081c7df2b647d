"""Each layer of one model against each layer of another."""

from collections.abc import Callable
from functools import partial

import numpy as np

from alignbase.compute.stats.rsa.pairs import PairVectors, group_by_missing_pairs, submatrix
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.compute.stats.rsa.standardising import similarities
from alignbase.labelled.arrays import RDMs, require_same_items
from alignbase.labelled.distances import degenerate_reason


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
    return all_layer_pairs(partial(similarities, similarity), PairVectors.of(a), PairVectors.of(b))


def all_layer_pairs(
    between: Callable[[np.ndarray, np.ndarray], np.ndarray], a: PairVectors, b: PairVectors
) -> np.ndarray:
    """Apply a function that scores two stacks of vectors to those that have the same pairs."""
    scores = np.full((len(a.names), len(b.names)), np.nan)
    for rows, in_a in group_by_missing_pairs(a.values, a.usable()):
        for columns, in_b in group_by_missing_pairs(b.values, b.usable()):
            shared = in_a & in_b
            left = _scorable(a, rows, shared)
            right = _scorable(b, columns, shared)
            if left and right:
                scores[np.ix_(left, right)] = between(
                    submatrix(a.values, left, shared), submatrix(b.values, right, shared)
                )
    return scores


def _scorable(vectors: PairVectors, rows: list[int], shared: np.ndarray) -> list[int]:
    return [row for row in rows if degenerate_reason(vectors.values[row, shared]) is None]
