"""The permutation test of items (Mantel's test)."""

from functools import partial

import numpy as np

from alignbase.compute.stats.numerics.parallel import (
    Advance,
    map_loop_blocks,
    map_product_blocks,
    scale_progress,
)
from alignbase.compute.stats.rsa.pairs import PairIndex
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.compute.stats.rsa.standardising import (
    FIXED_POINT_LENGTH,
    FixedPoint,
    SortedRDMs,
    similarities,
    standardise,
)
from alignbase.compute.stats.rsa.weighted import weighted_scores
from alignbase.compute.stats.rsa.whitening import Whitening


def permuted_scores(
    similarity: Similarity,
    pair_index: PairIndex,
    layers: np.ndarray,
    targets: np.ndarray,
    orders: np.ndarray,
    advance: Advance,
) -> tuple[np.ndarray, np.ndarray]:
    """Score layers against targets whose items are permuted.

    Parameters
    ----------
    similarity : Similarity
    pair_index : PairIndex
        The pairs that both sides have. With pairs that only one has, a permutation could share more pairs
        than the true order does, vary less, and make p too small.
    layers : ndarray, shape (n_layers, n_pairs)
        The layers' RDMs.
    targets : ndarray, shape (n_targets, n_pairs)
        The targets' RDMs. Missing pairs and tau-a allow only one.
    orders : ndarray, shape (n_orders, n_items)
        The permutations, in which the items that are in no pair stay in place.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    scores : ndarray, shape (n_orders, n_layers)
        The mean score over the targets.
    error : ndarray, shape (n_layers,)
        A bound on the scores' rounding error.
    """
    pairs = layers.shape[1]
    if not similarity.counts_concordance and pair_index.is_complete:
        # A permutation changes neither ranks nor norms, so it needs only a gather and a matrix product.
        models = FixedPoint.of(standardise(similarity, layers))
        target = FixedPoint.of(standardise(similarity, targets).mean(axis=0, keepdims=True))
        integers = pair_index.square(target.integers[0])

        def multiply(block: slice) -> np.ndarray:
            permuted = pair_index.permute(integers, orders[block])
            return FixedPoint(permuted, target.step, target.mean).times(models)

        error = 4 * FIXED_POINT_LENGTH * models.step * target.step
        return map_product_blocks(multiply, len(orders), pairs, advance), error

    # The missing pairs move with the items, so each order ranks the pairs that it leaves shared.
    (values,) = targets
    square = pair_index.square(values, elsewhere=np.nan)
    ready = SortedRDMs.of(similarity, layers)

    def rerank(block: slice) -> np.ndarray:
        moved = pair_index.permute(square, orders[block])
        weights = (~np.isnan(moved)).T.astype(np.float32)
        return np.nan_to_num(weighted_scores(similarity, ready, weights, varying=np.nan_to_num(moved))[:, 0])

    error = np.full(len(layers), 1e-14 if similarity.counts_concordance else 1e-6 / np.sqrt(pairs))
    return map_loop_blocks(rerank, len(orders), pairs, advance), error


def permuted_on_pairs(
    similarity: Similarity,
    pair_index: PairIndex,
    fixed: np.ndarray,
    complete: np.ndarray,
    orders: np.ndarray,
    advance: Advance,
) -> np.ndarray:
    """Score sparse RDMs against complete ones whose items are permuted, always on the same pairs.

    Permuting the sparse side would leave almost no pair to score.

    Parameters
    ----------
    similarity : Similarity
    pair_index : PairIndex
        The pairs that the sparse side has.
    fixed : ndarray, shape (n_fixed, n_pairs)
        Its RDMs, after any whitening.
    complete : ndarray, shape (n_complete, n_all_pairs)
        Condensed RDMs that have every pair among those items.
    orders : ndarray, shape (n_orders, n_items)
        The permutations.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    ndarray, shape (n_orders, n_fixed, n_complete)
        0 where a score is undefined.
    """
    every_pair = PairIndex.condensed(pair_index.n_items)
    whiten = Whitening(similarity, pair_index)
    similarity = similarity.after_whitening
    units = standardise(similarity, fixed)

    def score(square: np.ndarray, block: slice) -> np.ndarray:
        moved = whiten(pair_index.permute(square, orders[block]))
        if similarity.counts_concordance:
            return similarities(similarity, moved, fixed)
        return np.einsum("op,fp->of", standardise(similarity, moved), units)

    step = scale_progress(advance, 1 / len(complete))
    scores = [
        map_loop_blocks(partial(score, every_pair.square(rdm)), len(orders), fixed.shape[1], step)
        for rdm in complete
    ]
    return np.nan_to_num(np.stack(scores, axis=-1))
