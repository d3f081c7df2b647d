"""The noise that a score takes from its training rows, where those are of another target or time.

If the training responses are noise and the tested ones are not, the weights point in a random direction of a
real signal. The score then lies far from chance, on either side, and all held-out items agree on it. Only the
spread over the training rows shows that. It is measured on the fit's alignment, a sum over those rows:

    alignment = Σᵢ Σⱼ Hᵢⱼ ⟨heldout_i, fitted_j⟩ / (|heldout| |H fitted|),  with H the ridge's hat matrix.

Here |H fitted| is at least what noise would give it. With few features it is near 0 in some channels by
chance, and dividing by it would let those swamp the spread.

A score's distance from chance is taken to be no surer, in proportion, than the alignment is.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from alignbase.compute.stats.encoding.influence import add_by_group, centring_correction
from alignbase.labelled.folds import Folds


@dataclass(frozen=True, eq=False)
class Alignment:
    """The alignments, of any shape, and the training groups' `influence` on them, with the groups first.

    Each training group stands in the place of a tested one, so that the same draws serve both.
    """

    values: np.ndarray
    influence: np.ndarray

    @classmethod
    def of(cls, by_fold: Iterable[np.ndarray], folds: Folds) -> "Alignment":
        """Add up the training rows' terms, of shape (n_train, ...) in each fold."""
        size = len(folds.tested_groups)
        sums = np.zeros(0)
        shares = np.zeros(size)
        for split, terms in zip(folds.splits, by_fold, strict=True):
            places = folds.training_groups(split) % size
            sums = sums if sums.size else np.zeros((size, *terms.shape[1:]))
            add_by_group(sums, places, terms / len(folds))
            shares += np.bincount(places, minlength=size) / len(places) / len(folds)
        values = sums.sum(axis=0)
        factor = np.sqrt(centring_correction(int(np.count_nonzero(shares))))
        return cls(values, factor * (sums - np.multiply.outer(shares, values)))

    @property
    def p(self) -> np.ndarray:
        """The one-sided p of each alignment."""
        spread = np.linalg.norm(self.influence, axis=0)
        n_groups = np.count_nonzero(self.influence.reshape(len(self.influence), -1).any(axis=1))
        return special.stdtr(max(n_groups - 1, 1), -self.values / np.where(spread > 0, spread, np.inf))

    def widened(self, excess: np.ndarray, influence: np.ndarray) -> np.ndarray:
        """Return the held-out groups' `influence` or the training groups', whichever varies the mean more.

        Parameters
        ----------
        excess : ndarray, shape (n_participants, ...)
            The scores less their chance level. The alignments have this shape too.
        influence : ndarray, shape (n_groups, n_participants, ...)
        """
        mean = excess.mean(axis=0)
        spread = np.linalg.norm(self.influence.mean(axis=1), axis=0)
        aligned = np.maximum(np.sign(mean) * self.values.mean(axis=0), spread)
        slope = np.abs(mean) / np.where(aligned > 0, aligned, np.inf)
        is_wider = slope * spread > np.linalg.norm(influence.mean(axis=1), axis=0)
        return np.where(is_wider, slope * self.influence, influence)


def over_lengths(values: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Divide by the roots of `squares`, or give 0 where those are 0."""
    return values / np.sqrt(np.where(squares > 0, squares, np.inf))


def over_predicted_lengths(hat: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Divide each channel's training responses, (n_train, n_channels), by its |H fitted|."""
    of_noise = np.square(hat).sum() * np.square(fitted).mean(axis=0)
    return over_lengths(fitted, np.maximum(np.square(hat @ fitted).sum(axis=0), of_noise))


def channel_terms(hat: np.ndarray, fitted: np.ndarray, unit_held_out: np.ndarray) -> np.ndarray:
    """Return each training row's term in each channel's alignment, shape (n_train, n_channels)."""
    return over_predicted_lengths(hat, fitted) * (hat.T @ unit_held_out)
