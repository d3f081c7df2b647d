"""Adding up a cross-validation's folds and blocks into scores, influence values and channels' p-values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from alignbase.compute.stats.encoding.blocks import BlockScores, ChannelSums, Fitting
from alignbase.compute.stats.encoding.held_out import HeldOutScores
from alignbase.compute.stats.encoding.identification import (
    CHOICES_IN_A_RANK,
    PAIRWISE_CHANCE,
    matches,
    pairwise_terms,
)
from alignbase.compute.stats.encoding.influence import centring_correction, group_influence, inflation_of
from alignbase.compute.stats.encoding.predicted_rdms import rdm_scores
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.labelled.folds import Folds


@dataclass(frozen=True, eq=False)
class ChannelScores:
    """One participant's means over the folds, each of shape (n_regressions, n_channels).

    They are NaN for a channel or a regression that never varies. `p` is one-sided, for `r`.
    """

    r: np.ndarray
    r2: np.ndarray
    penalty: np.ndarray
    p: np.ndarray


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The result of `cross_validate`, with a layer for each regression.

    Attributes
    ----------
    channels : list of ChannelScores
        One for each participant.
    r, r2 : HeldOutScores
        The means over channels.
    rsa, identification : HeldOutScores
        The scores of the predicted RDMs, and the pairwise accuracy of the predicted patterns.
    """

    channels: list[ChannelScores]
    r: HeldOutScores
    r2: HeldOutScores
    rsa: HeldOutScores
    identification: HeldOutScores


class _Statistic:
    """One score in each fold, (n_folds, n_participants, n_regressions), and each item's term in it."""

    def __init__(self, folds: Folds, n_participants: int, n_regressions: int) -> None:
        self.by_fold = np.zeros((len(folds), n_participants, n_regressions))
        self.by_item = np.zeros((len(folds.fold), n_participants, n_regressions))


class Totals:
    """Sums over the folds, and over the blocks of each participant's channels."""

    def __init__(self, n_regressions: int, responses: Sequence[np.ndarray], fitting: Fitting) -> None:
        self._folds = fitting.folds
        self._distance = fitting.distance
        self._channels = [ChannelSums.zeros(n_regressions, person.shape[1]) for person in responses]
        self._varying_channels = [np.zeros(person.shape[1], dtype=bool) for person in responses]
        self.varying_regressions = np.zeros(n_regressions, dtype=bool)
        self._r = _Statistic(self._folds, len(responses), n_regressions)
        self._r2 = _Statistic(self._folds, len(responses), n_regressions)
        self._rsa = _Statistic(self._folds, len(responses), n_regressions)
        self._identification = _Statistic(self._folds, len(responses), n_regressions)
        self._rsa_denominators = np.zeros_like(self._rsa.by_item)
        self._expected_errors = np.zeros_like(self._r.by_fold)

    def add(
        self, fold: int, person: int, regressions: slice, blocks: Iterable[tuple[slice, BlockScores]]
    ) -> None:
        """Add all blocks of one participant's channels in one fold."""
        is_tested = self._folds.fold == fold
        groups = self._folds.group[is_tested]
        correction = centring_correction(len(set(groups)))
        sums = self._channels[person]
        pattern_products = np.zeros(1)
        match_sums = np.zeros(1)
        for channels, block in blocks:
            at = regressions, channels
            sums.r[at] += block.channels.r
            sums.r2[at] += block.channels.r2
            sums.log_penalty[at] += block.channels.log_penalty
            sums.squared_terms[at] += correction * block.channels.squared_terms
            sums.weighted_terms[at] += correction * block.channels.weighted_terms
            self._varying_channels[person][channels] |= block.varies
            self._r.by_fold[fold, person, regressions] += block.channels.r.sum(axis=-1)
            self._r2.by_fold[fold, person, regressions] += block.channels.r2.sum(axis=-1)
            self._r.by_item[is_tested, person, regressions] += block.r_terms
            self._r2.by_item[is_tested, person, regressions] += block.r2_terms
            self._expected_errors[fold, person, regressions] += block.expected_errors
            pattern_products = pattern_products + block.pattern_products
            match_sums = match_sums + block.match_sums
        if self._distance:
            confounds = self._folds.confounds.of_items(np.flatnonzero(is_tested))
            scores, numerators, denominators = rdm_scores(pattern_products, self._distance, groups, confounds)
            self._rsa.by_fold[fold, person, regressions] = scores
            self._rsa.by_item[is_tested, person, regressions] = numerators
            self._rsa_denominators[is_tested, person, regressions] = denominators
            terms = pairwise_terms(matches(match_sums))
            self._identification.by_fold[fold, person, regressions] = terms.sum(axis=-1) / 2
            self._identification.by_item[is_tested, person, regressions] = terms.T

    def finish(self) -> HeldOut:
        n_channels = np.array([varies.sum() or np.nan for varies in self._varying_channels])[:, None]
        for statistic in (self._r, self._r2):
            statistic.by_fold /= n_channels
            statistic.by_item /= n_channels
        for statistic in (self._r, self._r2, self._rsa, self._identification):
            statistic.by_fold[:, np.isnan(n_channels) | ~self.varying_regressions] = np.nan
        self._rsa.by_item -= self._rsa.by_fold.mean(axis=0) * self._rsa_denominators
        expected = (self._expected_errors / n_channels).mean(axis=1)
        picks = np.where(self.varying_regressions, expected, np.inf).argmin(axis=1)
        inflation = inflation_of(self._folds)
        return HeldOut(
            channels=[self._channel_scores(person, inflation) for person in range(len(self._channels))],
            r=self._held_out(self._r, picks, inflation),
            r2=self._held_out(self._r2, picks, inflation),
            # A pair of an RDM is a term of both its items, which already counts its noise twice.
            rsa=self._held_out(self._rsa, picks, inflation=1),
            identification=replace(
                self._held_out(self._identification, picks, inflation),
                chance=PAIRWISE_CHANCE,
                n_choices=CHOICES_IN_A_RANK * int(np.count_nonzero(self._folds.fold >= 0)),
            ),
        )

    def _channel_scores(self, person: int, inflation: float) -> ChannelScores:
        sums = self._channels[person]
        is_scored = self.varying_regressions[:, None] & self._varying_channels[person]

        def mean(total: np.ndarray) -> np.ndarray:
            return np.where(is_scored, total / len(self._folds), np.nan)

        r = mean(sums.r)
        p = self._channel_p(r, mean(sums.squared_terms), mean(sums.weighted_terms), inflation)
        return ChannelScores(r, mean(sums.r2), np.exp(mean(sums.log_penalty)), p)

    def _channel_p(
        self, r: np.ndarray, squared_terms: np.ndarray, weighted_terms: np.ndarray, inflation: float
    ) -> np.ndarray:
        """Test r against the spread of its groups' terms, and of permuted items. Both must reject.

        With t a group's term and s its share of the fold's items, the first variance is Σ(t − r s)².
        """
        folds = self._folds
        tested = (folds.group[folds.fold == fold] for fold in range(len(folds)))
        group_sizes = [np.unique(groups, return_counts=True)[1] for groups in tested]
        squared_shares = np.mean(
            [np.square(sizes / sizes.sum()).sum() * centring_correction(len(sizes)) for sizes in group_sizes]
        )
        of_groups = np.maximum(squared_terms - 2 * r * weighted_terms + squared_shares * np.square(r), 1e-12)
        of_permutations = np.mean([1 / (sizes.sum() - 1) for sizes in group_sizes])
        dof = folds.n_independent - 1
        scaled = r * np.sqrt(len(folds)) / inflation
        return np.maximum(
            special.stdtr(dof, -scaled / np.sqrt(of_groups * (dof + 1) / dof)),
            special.ndtr(-scaled / np.sqrt(of_permutations)),
        )

    def _held_out(self, statistic: _Statistic, picks: np.ndarray, inflation: float) -> HeldOutScores:
        folds = self._folds
        mean = statistic.by_fold.mean(axis=0)
        influence = np.where(np.isnan(mean), np.nan, inflation * group_influence(statistic.by_item, folds))
        nested = statistic.by_fold[np.arange(len(folds)), :, picks].mean()
        return HeldOutScores(LinearScores(mean, influence), len(folds.fold), nested)
