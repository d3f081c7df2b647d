"""The compiled loops of the permutation test and the bootstrap.

A bootstrap draw only reweights pairs, so its exact ranks are a running sum over an order that is sorted once.
The innermost loops run across draws, which lets them be vectorised. Each draw's sums are taken in a fixed
order, so no result depends on how draws are split into blocks or threads.

Large results are allocated by NumPy, which asks for huge pages; Numba does not.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from alignbase.compute.compilation import compiled

DIGIT_BITS = 5
BASE = 1 << DIGIT_BITS
CACHE_LINE = 64
LOOK_AHEAD = 6
PAIRS_IN_CACHE = 1024


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Emit LLVM's hint to load an address into the cache, which Numba does not offer."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        hint = get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading, keep_in_second_level, is_data = flag(0), flag(2), flag(1)
        builder.call(
            hint, [builder.inttoptr(arguments[0], pointer), for_reading, keep_in_second_level, is_data]
        )

    return types.void(address), emit


@njit(inline="always")
def _fetch(start: int, size: int) -> None:
    """Prefetch a range of bytes. Sorted order jumps about in memory, so this saves two thirds of the time."""
    for offset in range(0, size + 1, CACHE_LINE):
        _prefetch(np.uint64(start + offset))


@njit(inline="always")
def _weigh_ties(order: np.ndarray, tied: np.ndarray, rows: np.ndarray, start: int, weight: np.ndarray) -> int:
    """Sum the weights of the run of ties that begins at `start`, and return where it stops."""
    pair = order[start]
    for draw in range(len(weight)):
        weight[draw] = rows[pair, 0, draw]
    while tied[start]:
        start += 1
        pair = order[start]
        for draw in range(len(weight)):
            weight[draw] += rows[pair, 0, draw]
    return start + 1


@compiled
def rank_sums(order: np.ndarray, tied: np.ndarray, rows: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Compute the weighted sums of one RDM's centred ranks in each draw.

    Parameters
    ----------
    order : ndarray, shape (n_pairs,)
        The pairs, sorted by one RDM's distances.
    tied : ndarray of bool, shape (n_pairs,)
        Whether each pair in `order` has the same distance as the next.
    rows : ndarray, shape (n_pairs, 1 + n_targets, n_draws)
        Each pair's weight, then its weighted value in each target.
    total : ndarray, shape (n_draws,)
        The sum of the weights.

    Returns
    -------
    ndarray, shape (2 + n_targets, n_draws)
        For weights w and ranks r: Σwr, which is 0; Σwr²; and the inner product of r with each target.
    """
    _, width, draws = rows.shape
    sums = np.zeros((1 + width, draws))
    below, weight, rank = -total / 2, np.empty(draws), np.empty(draws)
    start = 0
    while start < len(order):
        stop = _weigh_ties(order, tied, rows, start, weight)
        for draw in range(draws):
            middle = below[draw] + weight[draw] / 2
            below[draw] += weight[draw]
            rank[draw] = middle
            sums[1, draw] += weight[draw] * middle * middle
        for position in range(start, stop):
            pair = order[position]
            ahead = (
                np.int64(rows.ctypes.data)
                + order[min(position + LOOK_AHEAD, len(order) - 1)] * rows.strides[0]
            )
            _fetch(ahead, rows.strides[1])
            for slot in range(1, width):
                _fetch(ahead + slot * rows.strides[1], rows.strides[1])
                for draw in range(draws):
                    sums[1 + slot, draw] += rank[draw] * rows[pair, slot, draw]
        start = stop
    return sums


@compiled
def value_sums(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Compute the weighted sums of one RDM's distances in each draw.

    Parameters
    ----------
    values : ndarray, shape (n_pairs,)
        One RDM.
    rows : ndarray, shape (n_pairs, 1 + n_targets, n_draws)
        Each pair's weight, then its weighted value in each target.

    Returns
    -------
    ndarray, shape (2 + n_targets, n_draws)
        For weights w and distances v: Σwv, Σwv², and the inner product of v with each target.
    """
    _, width, draws = rows.shape
    sums = np.zeros((1 + width, draws))
    for pair, value in enumerate(values):
        for draw in range(draws):
            sums[0, draw] += value * rows[pair, 0, draw]
            sums[1, draw] += value * value * rows[pair, 0, draw]
        for slot in range(1, width):
            for draw in range(draws):
                sums[1 + slot, draw] += value * rows[pair, slot, draw]
    return sums


@compiled
def add_ranks(
    order: np.ndarray,
    tied: np.ndarray,
    rows: np.ndarray,
    total: np.ndarray,
    slots: np.ndarray,
    by: np.ndarray,
) -> None:
    """Add one RDM's weighted, centred ranks to some of the targets, in place.

    Parameters
    ----------
    order : ndarray, shape (n_pairs,)
        The pairs, sorted by one RDM's distances.
    tied : ndarray of bool, shape (n_pairs,)
        Whether each pair in `order` has the same distance as the next.
    rows : ndarray, shape (n_pairs, 1 + n_targets, n_draws)
        Each pair's weight, then its weighted value in each target.
    total : ndarray, shape (n_draws,)
        The sum of the weights.
    slots : ndarray, shape (n_slots,)
        The places along the second axis of `rows` to add to.
    by : ndarray, shape (n_slots, n_draws)
        The factor for each place.
    """
    draws = rows.shape[2]
    below, weight, rank = -total / 2, np.empty(draws), np.empty(draws)
    start = 0
    while start < len(order):
        stop = _weigh_ties(order, tied, rows, start, weight)
        for draw in range(draws):
            rank[draw] = below[draw] + weight[draw] / 2
            below[draw] += weight[draw]
        for position in range(start, stop):
            pair = order[position]
            ahead = (
                np.int64(rows.ctypes.data)
                + order[min(position + LOOK_AHEAD, len(order) - 1)] * rows.strides[0]
            )
            _fetch(ahead, rows.strides[1])
            for index in range(len(slots)):
                slot = slots[index]
                _fetch(ahead + slot * rows.strides[1], rows.strides[1])
                for draw in range(draws):
                    rows[pair, slot, draw] += rank[draw] * rows[pair, 0, draw] * by[index, draw]
        start = stop


@compiled
def add_values(
    values: np.ndarray, rows: np.ndarray, mean: np.ndarray, slots: np.ndarray, by: np.ndarray
) -> None:
    """Add one RDM's weighted, centred distances to some of the targets, in place.

    Parameters
    ----------
    values : ndarray, shape (n_pairs,)
        One RDM.
    rows : ndarray, shape (n_pairs, 1 + n_targets, n_draws)
        Each pair's weight, then its weighted value in each target.
    mean : ndarray, shape (n_draws,)
        What to subtract from the distances.
    slots : ndarray, shape (n_slots,)
        The places along the second axis of `rows` to add to.
    by : ndarray, shape (n_slots, n_draws)
        The factor for each place.
    """
    for pair, value in enumerate(values):
        for index in range(len(slots)):
            slot = slots[index]
            for draw in range(rows.shape[2]):
                rows[pair, slot, draw] += (value - mean[draw]) * rows[pair, 0, draw] * by[index, draw]


@compiled
def moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Compute the weighted sums of a vector.

    Parameters
    ----------
    values, weights : ndarray, shape (n_pairs,)
        The vector v and its weights w.

    Returns
    -------
    tuple of float
        Σw, Σwv and Σwv².
    """
    total = linear = square = 0.0
    for pair, value in enumerate(values):
        total += weights[pair]
        linear += weights[pair] * value
        square += weights[pair] * value * value
    return total, linear, square


@compiled
def centred_ranks(values: np.ndarray, order: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rank a vector as if each pair were repeated as often as its weight.

    Parameters
    ----------
    values : ndarray, shape (n_pairs,)
        One RDM.
    order : ndarray, shape (n_pairs,)
        The pairs, sorted by one RDM's distances.
    weights : ndarray, shape (n_pairs,)
        How often each pair counts.

    Returns
    -------
    ndarray, shape (n_pairs,)
        The mid-ranks, less their weighted mean.
    """
    ranks = np.empty(len(values))
    below = -weights.sum(dtype=np.float64) / 2
    start = 0
    while start < len(order):
        stop, weight = start + 1, np.float64(weights[order[start]])
        while stop < len(order) and values[order[stop]] == values[order[start]]:
            weight += weights[order[stop]]
            stop += 1
        for position in range(start, stop):
            ranks[order[position]] = below + weight / 2
        below += weight
        start = stop
    return ranks


@compiled
def concordance(order: np.ndarray, tied: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Count concordant less discordant pairs of pairs, the numerator of Kendall's tau.

    A tree of base 32 holds, for each rank, the weight seen so far below it less the weight above it.

    Parameters
    ----------
    order, tied : ndarray, shape (n_rdms, n_pairs)
        As in `SortedRDMs`.
    levels : ndarray, shape (n_pairs,)
        The dense ranks of the RDM to compare each with.
    weights : ndarray of int, shape (n_pairs,)
        How often each pair counts.

    Returns
    -------
    ndarray, shape (n_rdms,)
    """
    top = levels.max()
    depth = 1
    while top >> (DIGIT_BITS * depth):
        depth += 1
    offsets = np.zeros(depth + 1, dtype=np.int64)
    for tier in range(depth):
        offsets[tier + 1] = offsets[tier] + (top >> (DIGIT_BITS * (tier + 1))) + 1
    tree = np.empty((offsets[depth], BASE), dtype=np.int32)
    signs = np.sign(np.arange(BASE).reshape(1, BASE) - np.arange(BASE).reshape(BASE, 1)).astype(np.int32)
    balance = np.zeros(len(order))
    for rdm in range(len(order)):
        tree[:] = 0
        start, net = 0, 0
        for position in range(order.shape[1]):
            pair = order[rdm, position]
            if weights[pair]:
                for tier in range(depth):
                    prefix = levels[pair] >> (DIGIT_BITS * tier)
                    node = np.uint64(offsets[tier] + (prefix >> DIGIT_BITS))
                    net += weights[pair] * tree[node, prefix & (BASE - 1)]
            if tied[rdm, position]:
                continue
            for seen in range(start, position + 1):
                pair = order[rdm, seen]
                weight = weights[pair]
                if weight:
                    for tier in range(depth):
                        prefix = levels[pair] >> (DIGIT_BITS * tier)
                        node, digit = np.uint64(offsets[tier] + (prefix >> DIGIT_BITS)), prefix & (BASE - 1)
                        for other in range(BASE):
                            tree[node, other] += weight * signs[digit, other]
            start = position + 1
        balance[rdm] = net
    return balance


@compiled
def gather(
    square: np.ndarray, orders: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Read entries of a matrix under each permutation of its items.

    Parameters
    ----------
    square : ndarray, shape (n_items, n_items)
        The matrix.
    orders : ndarray, shape (n_orders, n_items)
        The permutations.
    first, second : ndarray, shape (n_pairs,)
        The row and the column of each entry.
    out : ndarray, shape (n_orders, n_pairs)
        Where to write.

    Returns
    -------
    ndarray
        `out`.
    """
    for draw, order in enumerate(orders):
        for entry in range(len(first)):
            out[draw, entry] = square[order[first[entry]], order[second[entry]]]
    return out


def ordered_matmul(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Compute `counts @ values`, summing in a fixed order so that tied values stay tied.

    Parameters
    ----------
    values : ndarray, shape (n_rows, n_columns)
        The rows to combine.
    counts : ndarray, shape (n_draws, n_rows)
        Each row's weight in each draw.

    Returns
    -------
    ndarray, shape (n_draws, n_columns)
    """
    return _add_rows(values, counts, np.zeros((len(counts), values.shape[1])))


@compiled
def _add_rows(values: np.ndarray, counts: np.ndarray, out: np.ndarray) -> np.ndarray:
    for start in range(0, values.shape[1], PAIRS_IN_CACHE):
        for draw in range(len(counts)):
            sums = out[draw, start : start + PAIRS_IN_CACHE]
            for row in range(len(values)):
                count, some = counts[draw, row], values[row, start : start + PAIRS_IN_CACHE]
                if count:
                    for pair in range(len(sums)):
                        sums[pair] += count * some[pair]
    return out


@compiled
def split_best(scores: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Pick the layer with the best score plus an error, and average its score less that error.

    Parameters
    ----------
    scores : ndarray, shape (n_layers, n_draws)
    errors : ndarray, shape (n_layers, n_errors)

    Returns
    -------
    ndarray, shape (n_draws,)
    """
    layers, draws = scores.shape
    total, best, value = np.zeros(draws), np.empty(draws), np.zeros(draws)
    for index in range(errors.shape[1]):
        best[:] = -np.inf
        for layer in range(layers):
            row, error = scores[layer], errors[layer, index]
            for draw in range(draws):
                raised, before, kept = row[draw] + error, best[draw], value[draw]
                best[draw] = raised if raised > before else before
                value[draw] = row[draw] - error if raised > before else kept
        total += value
    return total / errors.shape[1]
