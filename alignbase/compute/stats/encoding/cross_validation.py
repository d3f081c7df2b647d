"""Fitting many regressions to every participant's channels, fold by fold and block by block."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from alignbase.compute.stats.encoding.blocks import Fitting, score_block
from alignbase.compute.stats.encoding.ridge import MOST_PENALTIES, Regression
from alignbase.compute.stats.encoding.totals import HeldOut, Totals
from alignbase.compute.stats.numerics.parallel import THREADS, Advance, mapping, no_progress
from alignbase.labelled.folds import Split

CHANNEL_BLOCK = 1024
PATH_BYTES = 256 * 2**20
# Makes a fold's regression from its rows, and how to fit.
Learner = Callable[[Split, Fitting], Regression]


class _FoldFit(NamedTuple):
    fold: int
    learner: int


def channel_blocks_of(responses: np.ndarray) -> list[slice]:
    return [slice(start, start + CHANNEL_BLOCK) for start in range(0, responses.shape[1], CHANNEL_BLOCK)]


def cross_validate(
    learners: Sequence[Learner],
    responses: Sequence[np.ndarray],
    fitting: Fitting,
    advance: Advance = no_progress,
    kernels: int = 1,
) -> HeldOut:
    """Predict each channel's held-out items by each learner, and score the predictions within each fold.

    A fold in which a channel or its prediction is constant counts as r = 0.

    Parameters
    ----------
    learners : sequence of callable
        See `Learner`.
    responses : sequence of ndarray, each (n_items, n_channels)
        One for each participant.
    fitting : Fitting
        The folds and the penalties.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.
    kernels : int
        The most kernels that a regression has, to bound the memory.

    Returns
    -------
    HeldOut
    """
    folds = fitting.folds
    splits = folds.splits
    totals = Totals(len(learners), responses, fitting)
    blocks_by_person = list(map(channel_blocks_of, responses))
    parts = [
        person[:, block]
        for person, blocks in zip(responses, blocks_by_person, strict=True)
        for block in blocks
    ]
    # With related items, a regression also holds an items × items matrix for each of its penalties.
    groups = folds.training_groups(splits[0])
    has_groups = len(set(groups)) < len(groups)
    n_matrices = kernels * (1 + MOST_PENALTIES // 2 if has_groups else 1)
    at_once = max(PATH_BYTES // (4 * max(len(folds.fold), len(groups)) ** 2 * n_matrices), THREADS)
    fits = [_FoldFit(fold, learner) for fold, learner in np.ndindex(len(folds), len(learners))]

    def learn(fit: _FoldFit) -> Regression:
        return learners[fit.learner](splits[fit.fold], fitting)

    threads = THREADS if fitting.device.is_thread_safe else 1
    with fitting.device.full_precision(), mapping(threads) as in_parallel:
        for start in range(0, len(fits), at_once):
            batch = fits[start : start + at_once]
            learnt = dict(zip(batch, in_parallel(learn, batch), strict=True))
            for fold, members in groupby(batch, key=lambda fit: fit.fold):
                in_fold = list(members)
                regressions = [learnt[fit] for fit in in_fold]
                rows = slice(in_fold[0].learner, in_fold[-1].learner + 1)
                totals.varying_regressions[rows] |= [regression.rank > 0 for regression in regressions]
                scored = in_parallel(partial(score_block, regressions, splits[fold], fitting), parts)
                for person, blocks in enumerate(blocks_by_person):
                    totals.add(fold, person, rows, zip(blocks, islice(scored, len(blocks)), strict=True))
                    advance(len(regressions) / len(fits) * len(blocks) / len(parts))
    return totals.finish()
