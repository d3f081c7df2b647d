"""Estimates with their bootstrap errors, and Student's t on those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from alignbase.compute.stats.inference.resampling import Over
from alignbase.compute.stats.inference.scheme import BootstrapScheme, Draws
from alignbase.labelled.significance import ALPHA

# The chance that the truly best layer is wrongly left out of the contenders.
SCREENING_ALPHA = 0.001
SMALLEST_P = 1e-16
# A standard error below this is rounding: the two things compared are the same.
NO_ERROR = 1e-12
# Resampling items counts a pair's noise three times. The excess is twice the variance of drawing pairs.
_EXCESS_SCALE = np.sqrt(2)
# They give a p to 8 digits.
_BISECTIONS = 32


@dataclass(frozen=True, eq=False)
class _Student:
    """The two-sided t test where a `share` of the variance has `few` degrees of freedom, and the rest `many`.

    The squared critical values are averaged by those shares (Banerjee 1961). Unlike Welch's degrees of
    freedom, that holds its level with three participants.
    """

    few: int
    many: int
    share: np.ndarray | float

    def critical(self, alpha: np.ndarray | float) -> np.ndarray:
        if self.few == self.many:
            return special.stdtrit(self.few, 1 - alpha / 2)
        of_few = special.stdtrit(self.few, alpha / 2)
        of_many = special.stdtrit(self.many, alpha / 2)
        return np.sqrt(self.share * of_few**2 + (1 - self.share) * of_many**2)

    def p(self, t: np.ndarray) -> np.ndarray:
        high = 2 * special.stdtr(self.few, -t)
        if self.few == self.many:
            return high
        low = np.maximum(2 * special.stdtr(self.many, -t), SMALLEST_P)
        high = np.maximum(high, SMALLEST_P)
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            is_significant = self.critical(middle) < t
            low = np.where(is_significant, low, middle)
            high = np.where(is_significant, middle, high)
        return high


@dataclass(frozen=True, eq=False)
class Estimates:
    """Estimates with their bootstrap errors. Indexing picks some, and subtraction gives paired differences.

    Attributes
    ----------
    values : ndarray, shape (n_values,)
        The observed values, such as a score for each layer.
    errors : ndarray, shape (n_sets, n_values, n_draws)
        For each set in `scheme.drawn`, the value in each draw less its mean over the draws.
    scheme : BootstrapScheme
        What was resampled.
    """

    values: np.ndarray
    errors: np.ndarray
    scheme: BootstrapScheme

    @classmethod
    def of(cls, values: np.ndarray, draws: Draws, scheme: BootstrapScheme) -> "Estimates":
        """Centre bootstrap draws into errors.

        Parameters
        ----------
        values : ndarray, shape (n_values,)
            The observed values.
        draws : dict of ndarray, each of shape (n_draws, n_values)
            The values in each set of `scheme.drawn`. NaN counts as 0, since such a draw shows no association.
        scheme : BootstrapScheme
            What was resampled.

        Returns
        -------
        Estimates
        """
        drawn = np.nan_to_num(np.array([draws[name].T for name in scheme.drawn], np.float64, order="C"))
        if scheme.draws_pairs:
            drawn[scheme.drawn.index("pairs")] *= _EXCESS_SCALE
        return cls(values, centred(drawn), scheme)

    @classmethod
    def mean(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """Average estimates of one shape that come from the same draws."""
        values = np.mean([part.values for part in parts], axis=0)
        errors = np.mean([part.errors for part in parts], axis=0)
        return cls(values, errors, parts[0].scheme)

    @classmethod
    def joined(cls, parts: Sequence["Estimates"]) -> "Estimates":
        """Put estimates that come from the same draws one after another."""
        values = np.concatenate([part.values for part in parts])
        errors = np.concatenate([part.errors for part in parts], axis=1)
        return cls(values, errors, parts[0].scheme)

    def over(self, kind: Over) -> "Estimates":
        """Keep the draws that a bootstrap over `kind` has, which must be among `scheme.kinds`."""
        scheme = replace(self.scheme, over=kind)
        kept = [self.scheme.drawn.index(name) for name in scheme.drawn]
        return Estimates(self.values, self.errors[kept], scheme)

    def under(self, scheme: BootstrapScheme) -> "Estimates":
        """Take the errors to a scheme that may also draw pairs, in which they are then 0."""
        own = dict(zip(self.scheme.drawn, self.errors, strict=True))
        errors = [own.get(name, np.zeros_like(self.main_errors)) for name in scheme.drawn]
        return Estimates(self.values, np.array(errors), scheme)

    def summarised(self, statistic: Callable[[np.ndarray], np.ndarray]) -> "Estimates":
        """Estimate one statistic of all the values. The function reduces the last axis of its argument."""
        drawn = statistic(self.values + self.errors.transpose(0, 2, 1))
        return Estimates(statistic(self.values[None]), centred(drawn[:, None]), self.scheme)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: np.ndarray | slice | list[int]) -> "Estimates":
        return replace(self, values=self.values[rows], errors=self.errors[:, rows])

    def __sub__(self, other: "Estimates") -> "Estimates":
        return replace(self, values=self.values - other.values, errors=self.errors - other.errors)

    def less(self, null: np.ndarray | float) -> "Estimates":
        """Subtract known values, such as the chance level, so that a test against 0 is one against them."""
        return replace(self, values=self.values - null)

    @property
    def best(self) -> int:
        """The position of the largest value."""
        return int(self.values.argmax())

    @property
    def main_errors(self) -> np.ndarray:
        """The errors in the draws over all that is resampled, shape (n_values, n_draws)."""
        return self.errors[-1]

    def standard_error(self) -> np.ndarray:
        """Return the bootstrap standard errors, shape (n_values,)."""
        return np.maximum(np.sqrt(self.scheme.variance(self._variances())), NO_ERROR)

    def _variances(self) -> np.ndarray:
        return np.square(self.errors).sum(axis=-1) / (self.scheme.n_draws - 1)

    def _student(self) -> "_Student":
        scheme = self.scheme
        if not scheme.draws_cells:
            return _Student(scheme.dof, scheme.dof, 1)
        item_dof = replace(scheme, over="items").dof
        return _Student(scheme.dof, item_dof, scheme.participant_share(self._variances()))

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper ends of the 95% t intervals, each of shape (n_values,)."""
        margin = self._student().critical(ALPHA) * self.standard_error()
        return self.values - margin, self.values + margin

    def p(self) -> np.ndarray:
        """Return the two-sided p of Student's t for a true value of 0, shape (n_values,)."""
        t = np.abs(self.values) / self.standard_error()
        return np.clip(self._student().p(t), SMALLEST_P, 1)

    def p_above(self) -> np.ndarray:
        """Return the one-sided p for a true value above 0, shape (n_values,)."""
        one_tail = self.p() / 2
        return np.where(self.values > 0, one_tail, 1 - one_tail)

    def contenders(self) -> np.ndarray:
        """Mark the values that are not significantly below the largest, shape (n_values,)."""
        gaps = self[[self.best]] - self
        critical = special.stdtrit(self.scheme.dof, 1 - SCREENING_ALPHA / len(self))
        return gaps.values <= critical * gaps.standard_error()


def centred(draws: np.ndarray) -> np.ndarray:
    """Take off the mean over the draws, which are the last axis."""
    return draws - draws.mean(axis=-1, keepdims=True)


def mirrored(errors: np.ndarray) -> np.ndarray:
    """Append each draw's negation, so that only a maximum can add bias or skew."""
    return np.concatenate([errors, -errors], axis=-1)
