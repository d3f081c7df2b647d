"""RSA on predicted responses (voxelwise-encoding RSA; Konkle and Alvarez 2022), within one fold."""

import numpy as np

from alignbase.compute.stats.rsa.similarity import PEARSON, SPEARMAN
from alignbase.compute.stats.rsa.standardising import standardise
from alignbase.labelled.dependence import Confounds, with_equal_means
from alignbase.labelled.distances import Distance


def products(patterns: np.ndarray) -> np.ndarray:
    """Compute the sums that an RDM needs, which add up over blocks of channels.

    Parameters
    ----------
    patterns : ndarray, shape (n_items, n_channels)

    Returns
    -------
    ndarray, shape (n_items + 1, n_items + 1)
        The inner products among the patterns and a last one of ones.
    """
    padded = np.ones((len(patterns) + 1, patterns.shape[1]))
    padded[:-1] = patterns
    return padded @ padded.T


def rdm_scores(
    sums: np.ndarray, distance: Distance, groups: np.ndarray, confounds: Confounds
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Correlate the RDMs of predicted patterns with that of the measured ones, by Spearman's ρ.

    Parameters
    ----------
    sums : ndarray, shape (1 + n_layers, n_items + 1, n_items + 1)
        `products` of the measured patterns, then of each layer's predictions.
    distance : str
        "cosine", "correlation" or "euclidean".
    groups : ndarray of int, shape (n_items,)
        Pairs within a group are left out, since related items are alike under any model. With one group,
        all pairs count.
    confounds : Confounds
        Those of these items, which the ranks hold constant.

    Returns
    -------
    scores : ndarray, shape (n_layers,)
        0 where either RDM is constant or undefined.
    numerators, denominators : ndarray, shape (n_items, n_layers)
        The parts of a score's numerator, and of its centred denominator, that come from an item's pairs.
    """
    kernel = sums[:, :-1, :-1]
    if distance == "correlation":
        kernel = kernel - sums[:, :-1, -1:] * sums[:, -1:, :-1] / sums[:, -1:, -1:]
    is_apart = (groups[:, None] != groups) | (groups == groups[0]).all()
    first, second = np.nonzero(np.triu(is_apart, 1))
    squares = kernel.diagonal(axis1=1, axis2=2)
    between = kernel[:, first, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        if distance == "euclidean":
            rdms = (squares[:, first] + squares[:, second] - 2 * between) / squares.max(axis=1, keepdims=True)
        else:
            rdms = 1 - between / np.sqrt(squares[:, first] * squares[:, second])
    rdms[~np.isfinite(rdms).all(axis=1)] = 0
    ranks = np.nan_to_num(standardise(SPEARMAN, rdms.round(14)))
    if confounds:
        ranks = with_equal_means(ranks, confounds.classes(first, second))
        ranks = np.nan_to_num(standardise(PEARSON, ranks.round(14)))
    measured = ranks[0]
    predicted = ranks[1:]
    agreement = predicted * measured
    lengths = (np.square(predicted) + np.square(measured)) / 2

    def by_item(by_pair: np.ndarray) -> np.ndarray:
        size = len(groups)
        return np.array([np.bincount(first, row, size) + np.bincount(second, row, size) for row in by_pair]).T

    return agreement.sum(axis=1), by_item(agreement), by_item(lengths - lengths.mean(axis=1, keepdims=True))
