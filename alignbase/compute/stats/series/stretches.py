"""Scores and tests from the held-out stretches of time.

People who heard one story are not independent evidence about it, and nor are neighbouring samples. So a
score is a sum of the stretches' terms, and its variance comes from how those differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import special

from alignbase.compute.stats.encoding.influence import centring_correction, inflation_of
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.series.channels import spans_of
from alignbase.labelled.time_folds import TimeFolds

# The least variance of a z-scored channel, and of its prediction, that is more than rounding.
_FLAT_CHANNEL = 1e-10
_FLAT_PREDICTION = 1e-24


@dataclass(frozen=True, eq=False)
class StretchSums:
    """Sums over each stretch's samples, each of shape (n_stretches, n_channels).

    With y the measured and ŷ the predicted samples of a fold, both centred:

    Attributes
    ----------
    r_terms : ndarray
        Σ y ŷ / (|y| |ŷ|), which adds up to the fold's r. 0 if either is constant.
    errors : ndarray
        Σ (y − ŷ)² / |y|², which adds up to 1 − R².
    measured, predicted : ndarray
        Σ y² / |y|² and Σ ŷ² / |ŷ|².
    """

    r_terms: np.ndarray
    errors: np.ndarray
    measured: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, measured: np.ndarray, predicted: np.ndarray, stretches: np.ndarray) -> "StretchSums":
        """Sum one fold's centred samples, shape (n_channels, n_test), given each one's stretch."""
        spans = spans_of(stretches)

        def products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.array([np.vecdot(first[:, own], second[:, own]) for own in spans], np.float64)

        def inverse_total(squares: np.ndarray, least: float) -> np.ndarray:
            total = squares.sum(axis=0)
            return 1 / np.where(total > least * len(stretches), total, np.inf)

        yy = products(measured, measured)
        pp = products(predicted, predicted)
        yp = products(measured, predicted)
        by_measured = inverse_total(yy, _FLAT_CHANNEL)
        by_predicted = inverse_total(pp, _FLAT_PREDICTION)
        return cls(
            yp * np.sqrt(by_measured * by_predicted),
            (yy - 2 * yp + pp) * by_measured,
            yy * by_measured,
            pp * by_predicted,
        )

    @classmethod
    def joined(cls, parts: Sequence["StretchSums"], axis: int = 0) -> "StretchSums":
        """Join several folds' stretches or, along axis 1, several blocks of channels."""
        return cls(
            *(np.concatenate([getattr(part, own.name) for part in parts], axis) for own in fields(cls))
        )


@dataclass(frozen=True, eq=False)
class StretchScores:
    """Each channel's scores in one regression, averaged over folds, and the stretches' influence on them."""

    sums: StretchSums
    folds: TimeFolds

    @cached_property
    def is_scored(self) -> np.ndarray:
        """Mark the channels that vary in some fold."""
        return np.count_nonzero(self.sums.measured, axis=0) > 0

    @cached_property
    def r(self) -> np.ndarray:
        return (self.sums.r_terms.sum(axis=0) / len(self.folds)).clip(-1, 1)

    @cached_property
    def r2(self) -> np.ndarray:
        return (self.sums.measured - self.sums.errors).sum(axis=0) / len(self.folds)

    @cached_property
    def r_influence(self) -> np.ndarray:
        """A stretch adds to r's numerator, and to both of the sums of squares in its denominator."""
        sums = self.sums
        return self._influence(sums.r_terms - self.r * (sums.measured + sums.predicted) / 2)

    @property
    def r2_influence(self) -> np.ndarray:
        return self._influence((1 - self.r2) * self.sums.measured - self.sums.errors)

    @property
    def p(self) -> np.ndarray:
        """Test each channel's r against 0, one-sided, by Student's t over the stretches."""
        dof = self.folds.n_independent - 1
        variance = np.square(self.r_influence).sum(axis=0) * (dof + 1) / dof
        return special.stdtr(dof, -self.r / np.sqrt(np.maximum(variance, 1e-24)))

    def by_participant(self, scores: np.ndarray, influence: np.ndarray, owner: np.ndarray) -> LinearScores:
        """Average `r` or `r2` and its influence over each participant's channels, as one layer."""
        n_scored = np.bincount(owner, self.is_scored)
        shares = 1 / np.where(n_scored > 0, n_scored, np.nan)
        first_channels = np.unique(owner, return_index=True)[1]
        means = (
            np.add.reduceat(np.vstack([scores, influence]) * self.is_scored, first_channels, axis=1) * shares
        )
        return LinearScores(means[0, :, None], means[1:, :, None])

    def _influence(self, excess: np.ndarray) -> np.ndarray:
        folds = self.folds
        fold = folds.fold_of_stretch
        corrections = np.array([centring_correction(count) for count in np.bincount(fold)])[fold]
        influence = excess * (inflation_of(folds) * np.sqrt(corrections) / len(folds))[:, None]
        return influence - influence.mean(axis=0)
