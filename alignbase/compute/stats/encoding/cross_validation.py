"""Fitting many designs to every participant's channels, fold by fold and block by block."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice

import numpy as np
from scipy import special

from alignbase.compute.stats.encoding.blocks import BlockScores, Fitting, score_block
from alignbase.compute.stats.encoding.contributions import (
    CROSSED_FOLDS,
    Contributions,
    centring_correction,
    independent_groups,
)
from alignbase.compute.stats.encoding.predicted_rdms import rdm_scores
from alignbase.compute.stats.encoding.ridge import MOST_PENALTIES, Regression
from alignbase.compute.stats.parallel import THREADS, Advance, mapping, no_progress

CHANNEL_BLOCK = 1024
PATH_BYTES = 256 * 2**20
# A design takes a fold's training rows, its held-out rows, and how to fit.
Design = Callable[[np.ndarray, np.ndarray, Fitting], Regression]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The result of `cross_validate`.

    Attributes
    ----------
    channels : list of ndarray, each (4, n_designs, n_channels)
        For each participant: the mean over folds of r, of R² and of the penalty's logarithm, and the
        one-sided p of that r. NaN for a channel or a design that never varies.
    r, r2, rsa : Contributions
        The means over channels, and the scores of the predicted RDMs, with a layer for each design.
    """

    channels: list[np.ndarray]
    r: Contributions
    r2: Contributions
    rsa: Contributions


class _Totals:
    """Sums over folds and blocks. `scores` and their items' `terms` are of r, R² and predicted RDMs."""

    def __init__(self, n_designs: int, responses: Sequence[np.ndarray], fitting: Fitting) -> None:
        self.folds, self.distance = fitting.folds, fitting.distance
        self.channels = [np.zeros((5, n_designs, each.shape[1])) for each in responses]
        self.varying_channels = [np.zeros(each.shape[1], dtype=bool) for each in responses]
        self.varying_designs = np.zeros(n_designs, dtype=bool)
        self.scores = np.zeros((3, len(self.folds), len(responses), n_designs))
        self.terms = np.zeros((4, len(self.folds.fold), len(responses), n_designs))
        self.errors = np.zeros(self.scores.shape[1:])

    def add(
        self, fold: int, person: int, designs: slice, blocks: Iterable[tuple[slice, BlockScores]]
    ) -> None:
        test, products = self.folds.fold == fold, np.zeros(1)
        for block, part in blocks:
            part.channels[3:] *= centring_correction(len(set(self.folds.group[test])))
            self.channels[person][:, designs, block] += part.channels / len(self.folds)
            self.varying_channels[person][block] |= part.varies
            self.scores[:2, fold, person, designs] += part.channels[:2].sum(axis=-1)
            self.terms[:2, test, person, designs] += part.terms
            self.errors[fold, person, designs] += part.errors
            products = products + part.products
        if self.distance:
            scores, terms = rdm_scores(products, self.distance, self.folds.group[test])
            self.scores[2, fold, person, designs], self.terms[2:, test, person, designs] = scores, terms

    def finish(self) -> HeldOut:
        counts = np.array([each.sum() or np.nan for each in self.varying_channels])[:, None]
        self.scores[:2] /= counts
        self.terms[:2] /= counts
        self.scores[:, :, np.isnan(counts) | ~self.varying_designs] = np.nan
        inflation = CROSSED_FOLDS if len(self.folds) > 1 else 1
        for own, varies in zip(self.channels, self.varying_channels, strict=True):
            own[3] = self._channel_p(own[0], own[3], own[4], inflation)
            own[:, ~(self.varying_designs[:, None] & varies)] = np.nan
        picks = np.where(self.varying_designs, (self.errors / counts).mean(axis=1), np.inf).argmin(axis=1)
        # A pair of an RDM is a term of both its items, which already counts its noise twice.
        self.terms[2] -= self.scores[2].mean(axis=0) * self.terms[3]
        parts = zip(self.scores, self.terms[:3], (1, 1, 2), (inflation, inflation, 1), strict=True)
        return HeldOut(
            [each[:4] for each in self.channels], *(self._contributions(*each, picks) for each in parts)
        )

    def _channel_p(
        self, r: np.ndarray, squares: np.ndarray, products: np.ndarray, inflation: float
    ) -> np.ndarray:
        """Test r against the spread of its groups' terms, and of permuted items. Both must reject."""
        folds = self.folds
        sizes = [np.unique(folds.group[folds.rows(k)[1]], return_counts=True)[1] for k in range(len(folds))]
        shares = np.mean(
            [np.square(each / each.sum()).sum() * centring_correction(len(each)) for each in sizes]
        )
        observed = np.maximum(squares - 2 * r * products + shares * np.square(r), 1e-12)
        permuted = np.mean([1 / (each.sum() - 1) for each in sizes])
        dof, t = (
            independent_groups(len(folds.tested_groups), len(folds)) - 1,
            r * np.sqrt(len(folds)) / inflation,
        )
        return np.maximum(
            special.stdtr(dof, -t / np.sqrt(observed * (dof + 1) / dof)), special.ndtr(-t / np.sqrt(permuted))
        )

    def _contributions(
        self, scores: np.ndarray, terms: np.ndarray, copies: int, inflation: float, picks: np.ndarray
    ) -> Contributions:
        """A group's influence is how far its items' terms lie above their share of the mean score."""
        folds, mean, groups = self.folds, scores.mean(axis=0), self.folds.tested_groups
        influence = np.zeros((len(groups), *mean.shape))
        for fold in range(len(folds)):
            members = folds.group[test := folds.fold == fold]
            factor = inflation * np.sqrt(centring_correction(len(set(members)))) / len(folds)
            excess = terms[test] - copies * mean / len(members)
            np.add.at(influence, np.searchsorted(groups, members), factor * excess)
        names, nested = (
            tuple(folds.group_names[n] for n in groups),
            scores[np.arange(len(folds)), :, picks].mean(),
        )
        return Contributions(
            names, mean, influence - influence.mean(axis=0), len(folds.fold), len(folds), nested
        )


def cross_validate(
    designs: Sequence[Design],
    responses: Sequence[np.ndarray],
    fitting: Fitting,
    advance: Advance = no_progress,
    kernels: int = 1,
) -> HeldOut:
    """Predict each channel's held-out items from each design, and score the predictions within each fold.

    A fold in which a channel or its prediction is constant counts as r = 0.

    Parameters
    ----------
    designs : sequence of callable
        See `Design`.
    responses : sequence of ndarray, each (n_items, n_channels)
        One for each participant.
    fitting : Fitting
        The folds and the penalties.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.
    kernels : int
        The most kernels that a design has, to bound the memory.

    Returns
    -------
    HeldOut
    """
    folds, totals = fitting.folds, _Totals(len(designs), responses, fitting)
    blocks = [
        [slice(at, at + CHANNEL_BLOCK) for at in range(0, x.shape[1], CHANNEL_BLOCK)] for x in responses
    ]
    parts = [each[:, block] for each, own in zip(responses, blocks, strict=True) for block in own]
    matrices = 1 + MOST_PENALTIES // 2 * (len(folds.group_names) < len(folds.fold))
    at_once = max(PATH_BYTES // (4 * len(folds.fold) ** 2 * matrices * kernels), THREADS)
    fits = list(np.ndindex(len(folds), len(designs)))
    threads = THREADS if fitting.device.is_thread_safe else 1
    with fitting.device.full_precision(), mapping(threads) as each:
        for batch in (fits[start : start + at_once] for start in range(0, len(fits), at_once)):
            found = each(lambda fit: designs[fit[1]](*folds.rows(fit[0]), fitting), batch)
            for fold, members in groupby(zip(batch, list(found), strict=True), key=lambda x: x[0][0]):
                places, learnt = zip(*members, strict=True)
                some = slice(places[0][1], places[-1][1] + 1)
                totals.varying_designs[some] |= [design.rank > 0 for design in learnt]
                scored = each(partial(score_block, learnt, *folds.rows(fold), fitting), parts)
                for person, own in enumerate(blocks):
                    totals.add(fold, person, some, zip(own, islice(scored, len(own)), strict=True))
                    advance(len(learnt) / len(fits) * len(own) / len(parts))
    return totals.finish()
