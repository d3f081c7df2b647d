"""Scores under weights on the pairs, which is how bootstrap draws and missing pairs are scored."""

import numpy as np

from alignbase.compute.stats.numerics import loops
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.compute.stats.rsa.standardising import SortedRDMs, dense_ranks, norm_from_sums, standardise


def weighted_scores(
    similarity: Similarity,
    layers: SortedRDMs,
    weights: np.ndarray,
    fixed: SortedRDMs | None = None,
    shares: np.ndarray | None = None,
    varying: np.ndarray | None = None,
    varying_order: np.ndarray | None = None,
) -> np.ndarray:
    """Score each layer in each draw, as if every pair were repeated as often as its weight.

    Parameters
    ----------
    similarity : Similarity
    layers : SortedRDMs
        The layers' RDMs.
    weights : ndarray, shape (n_pairs, n_draws)
        Each pair's weight in each draw.
    fixed : SortedRDMs, optional
        Targets that are the same in every draw.
    shares : ndarray, shape (n_means, n_fixed, n_draws), optional
        Each of the first outputs is a mean of the scores against `fixed`, with these weights.
    varying : ndarray, shape (n_draws, n_pairs), optional
        A target that differs in each draw. It gives one more output, the last.
    varying_order : ndarray, shape (n_draws, n_pairs), optional
        The sort order of `varying`, if it is known.

    Returns
    -------
    ndarray, shape (n_draws, n_outputs, n_layers)
        NaN where a score is undefined.
    """
    if shares is None:
        shares = np.empty((0, 0, weights.shape[1]))
    # Every sum over pairs takes the weights, and one weighted target for each output, side by side.
    n_pairs, n_draws = weights.shape
    n_outputs = len(shares) + (varying is not None)
    weights_alone = np.ascontiguousarray(weights[:, None, :], dtype=np.float32)
    total = weights.sum(axis=0, dtype=np.float64)
    is_defined = np.zeros((n_outputs, n_draws), dtype=bool)
    is_product = not similarity.counts_concordance
    rows = weights_alone
    if is_product:
        rows = np.zeros((n_pairs, 1 + n_outputs, n_draws), dtype=np.float32)
        rows[:, 0] = weights

    # A mean of inner products is one inner product, so all participants go into one vector.
    for target in np.flatnonzero(shares.any(axis=(0, 2))).tolist():
        assert fixed is not None
        linear, square = _sums(similarity, fixed, target, weights_alone, total)
        norm = norm_from_sums(similarity, total, linear, square)
        is_defined[: len(shares)] |= (shares[:, target] > 0) & ~np.isnan(norm)
        outputs = np.flatnonzero(shares[:, target].any(axis=1))
        slots = (outputs + 1).astype(np.uint32)
        factors = np.nan_to_num(shares[outputs, target] / norm)
        if is_product and similarity.ranks:
            loops.add_ranks(fixed.order[target], fixed.tied[target], rows, total, slots, factors)
        elif is_product:
            mean = linear / np.maximum(total, 1) if similarity.centres else np.zeros_like(linear)
            loops.add_values(fixed.values[target], rows, mean, slots, factors)
    if varying is not None:
        weighted = np.array(weights.T, dtype=np.float32, order="C")
        weighted *= standardise(similarity, varying, weighted, varying_order)
        is_defined[-1] = ~np.isnan(weighted[:, 0])
        if is_product:
            rows[:, -1] = weighted.T

    sums = np.array([_sums(similarity, layers, layer, rows, total) for layer in range(len(layers.values))]).T
    linear = sums[:, 0]
    square = sums[:, 1]
    products = sums[:, 2:]
    norms = norm_from_sums(similarity, total[:, None], linear, square)[:, None, :]
    if is_product:
        scores = products / norms
    else:
        scores = np.where(np.isnan(norms), np.nan, _tau_a(layers, weights, fixed, shares, varying))
    is_defined &= np.count_nonzero(weights, axis=0) > 1
    return np.where(is_defined.T[:, :, None], scores, np.nan)


def _sums(
    similarity: Similarity, rdms: SortedRDMs, index: int, rows: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """Return Σwv and Σwv² for one RDM's values or ranks v, and then Σvt for each weighted target t."""
    if similarity.ranks:
        return loops.rank_sums(rdms.order[index], rdms.tied[index], rows, total)
    return loops.value_sums(rdms.values[index], rows)


def _tau_a(
    layers: SortedRDMs,
    weights: np.ndarray,
    fixed: SortedRDMs | None,
    shares: np.ndarray,
    varying: np.ndarray | None,
) -> np.ndarray:
    """Count concordance for each layer, target and draw, since tau-a is not an inner product."""
    scores = np.zeros((weights.shape[1], len(shares) + (varying is not None), len(layers.values)))
    by_draw = np.ascontiguousarray(weights.T)
    for index in np.flatnonzero(shares.any(axis=(0, 2))):
        assert fixed is not None
        levels = dense_ranks(fixed.values[index])
        for draw, weight in enumerate(by_draw):
            scores[draw, : len(shares)] += np.outer(shares[:, index, draw], layers.tau_a(levels, weight))
    if varying is not None:
        for draw, weight in enumerate(by_draw):
            scores[draw, -1] = layers.tau_a(dense_ranks(varying[draw]), weight)
    return scores
