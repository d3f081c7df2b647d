"""Running permutations and bootstrap draws in blocks of bounded size, on NUMBA_NUM_THREADS threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

Advance = Callable[[float], None]

BLOCK_BYTES = 256 * 2**20
CACHE_BYTES = 16 * 2**20
LOOP_DRAWS = 64
PRODUCT_DRAWS = 256
THREADS = numba.config.NUMBA_NUM_THREADS
_libraries = cache(ThreadpoolController)


def no_progress(_: float) -> None:
    """Discard a report of progress. This is the default `advance`."""


def scale_progress(advance: Advance, share: float) -> Advance:
    """Make the progress callback for one step of a larger task.

    Parameters
    ----------
    advance : callable
        The whole task's callback.
    share : float
        The step's share of the task.

    Returns
    -------
    callable
        Takes shares of the step, and reports them as shares of the task.
    """
    return lambda fraction: advance(fraction * share)


def map_loop_blocks(
    work: Callable[[slice], np.ndarray], draws: int, pairs: int, advance: Advance = no_progress
) -> np.ndarray:
    """Apply a compiled loop to blocks of draws that suit the processor's cache.

    Parameters
    ----------
    work : callable
        Takes a slice of the draws, and returns an array with those draws along its first axis.
    draws : int
        The number of draws.
    pairs : int
        The number of pairs in an RDM, which limits the size of a block.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    ndarray, shape (draws, ...)
        The blocks' results, in order.
    """
    draw_bytes = 24 * pairs
    # A full block suits the loops best, unless half of one would stay in the processor's cache.
    halved = LOOP_DRAWS // 2 * draw_bytes <= CACHE_BYTES < LOOP_DRAWS * draw_bytes
    return _run(work, draws, min(LOOP_DRAWS // (1 + halved), BLOCK_BYTES // draw_bytes), advance)


def map_product_blocks(
    work: Callable[[slice], np.ndarray], draws: int, pairs: int, advance: Advance = no_progress
) -> np.ndarray:
    """Apply a function that ends in a matrix product to large blocks of draws.

    Parameters
    ----------
    work : callable
        Takes a slice of the draws, and returns an array with those draws along its first axis.
    draws : int
        The number of draws.
    pairs : int
        The number of pairs in an RDM, which limits the size of a block.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    ndarray, shape (draws, ...)
        The blocks' results, in order.
    """
    return _run(work, draws, min(PRODUCT_DRAWS, BLOCK_BYTES // (8 * pairs)), advance)


def _run(work: Callable[[slice], np.ndarray], draws: int, size: int, advance: Advance) -> np.ndarray:
    size = max(size, 1)
    blocks = [slice(start, min(start + size, draws)) for start in range(0, draws, size)]
    results = []
    with mapping(THREADS if len(blocks) > 1 else 1) as in_parallel:
        for result in in_parallel(work, blocks):
            results.append(result)
            advance(len(result) / draws)
    return np.concatenate(results)


@contextmanager
def mapping(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield a `map` that runs on this many threads, and keeps the order."""
    if threads == 1:
        yield map
        return
    # Preparing a matrix product takes as long as the product, so the blocks get the threads.
    with _libraries().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(threads)
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
