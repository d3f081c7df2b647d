"""Tests that are corrected over many layers, places or times by the maximum statistic.

References
----------
Nichols and Holmes (2002). Nonparametric permutation tests for functional neuroimaging. Human Brain Mapping.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import NO_ERROR, SMALLEST_P, Estimates, mirrored
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from alignbase.labelled.significance import ALPHA

# After this many, linear interpolation gives a critical value to six digits.
BISECTIONS = 13
# Scores within the rounding of a float32 product are tied.
SAME_SCORE = 1e-5
_COLUMNS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class ErrorDistribution:
    """The distribution of an error that includes a maximum, fitted from three moments.

    Unlike a count of draws, it resolves small p. With no bias and no skew it is Student's t.

    Attributes
    ----------
    bias, spread, skew : ndarray
        The errors' mean, standard deviation and skewness, all of one shape.
    dof : int
        The degrees of freedom with which their scale was estimated.
    """

    bias: np.ndarray
    spread: np.ndarray
    skew: np.ndarray
    dof: int

    @classmethod
    def of(cls, errors: np.ndarray, scheme: BootstrapScheme) -> "ErrorDistribution":
        """Fit the moments to standardised bootstrap errors.

        Parameters
        ----------
        errors : ndarray, shape (..., 2 n_draws)
            The errors in each draw and in its negation.
        scheme : BootstrapScheme
            What was resampled.

        Returns
        -------
        ErrorDistribution
            With moments of shape (...).
        """
        bias = errors.mean(axis=-1)
        deviations = errors - bias[..., None]
        variance = np.square(deviations).mean(axis=-1)
        skew = (deviations**3).mean(axis=-1) / np.maximum(variance, NO_ERROR**2) ** 1.5
        spread = np.sqrt(variance * scheme.n_draws / (scheme.n_draws - 1))
        return cls(np.abs(bias), np.maximum(spread, NO_ERROR), np.maximum(skew, 1e-6), scheme.dof)

    def sf(self, value: np.ndarray) -> np.ndarray:
        """Compute the survival function.

        Parameters
        ----------
        value : ndarray
            Errors, in a shape that broadcasts with the moments.

        Returns
        -------
        ndarray
            The probability of a larger error.
        """
        scales, chances = _scales(self.dof)
        standard = (value[..., None] * scales - self.bias[..., None]) / self.spread[..., None]
        skew = self.skew[..., None]
        # Wilson and Hilferty's cube root turns a gamma variable into a normal one.
        normal = 6 / skew * (np.cbrt(1 + skew * standard / 2) - 1) + skew / 6
        return (special.ndtr(-normal) * chances).sum(axis=-1)

    def isf(self, chance: float) -> np.ndarray:
        """Invert the survival function by bisection.

        Parameters
        ----------
        chance : float
            A probability.

        Returns
        -------
        ndarray
            The critical value that is exceeded with this probability, in the shape of the moments.
        """
        # Half of the chance bounds the error (Cantelli's inequality), and half its estimated scale.
        least_scale = np.sqrt(2 * special.gammaincinv(self.dof / 2, chance / 2) / self.dof)
        low = np.zeros_like(self.bias)
        width = (self.bias + np.sqrt(2 / chance) * self.spread) / least_scale
        for _ in range(BISECTIONS):
            width = width / 2
            low = np.where(self.sf(low + width) > chance, low + width, low)
        at_low = self.sf(low)
        at_high = self.sf(low + width)
        return low + width * (at_low - chance) / (at_low - at_high)


@cache
def _scales(dof: int) -> tuple[np.ndarray, np.ndarray]:
    """Return quadrature nodes and weights for the ratio of an estimated to the true scale."""
    smallest = special.gammaincinv(dof / 2, 1e-18)
    largest = special.gammainccinv(dof / 2, 1e-18)
    half_chi_square = np.geomspace(smallest, largest, 48 + 256 // dof)
    density = dof / 2 * np.log(half_chi_square) - half_chi_square
    chances = np.exp(density - density.max())
    return np.sqrt(2 * half_chi_square / dof), chances / chances.sum()


@dataclass(frozen=True, eq=False)
class IntervalTest:
    """The ends of 95% intervals and the matching two-sided p, each of shape (n_values,)."""

    low: np.ndarray
    high: np.ndarray
    p: np.ndarray


def max_t(family: Estimates) -> np.ndarray:
    """Return the largest standardised error in each draw and in its negation, shape (2 n_draws,)."""
    spread = family.main_errors.std(axis=-1, ddof=1, keepdims=True)
    return mirrored(family.main_errors / np.where(spread > NO_ERROR, spread, np.inf)).max(axis=0)


def simultaneous_test(reported: Estimates, maxima: np.ndarray) -> IntervalTest:
    """Test values that were picked from a larger family, by the family's maximum t statistic.

    The result is valid however they were picked.

    Parameters
    ----------
    reported : Estimates
        The picked values.
    maxima : ndarray, shape (2 n_draws,)
        `max_t` of the whole family.

    Returns
    -------
    IntervalTest
        For the null that a value is 0.
    """
    tail = ErrorDistribution.of(maxima, reported.scheme)
    error = reported.standard_error()
    dof = reported.scheme.dof
    t = np.abs(reported.values) / error
    margin = np.maximum(tail.isf(ALPHA / 2), special.stdtrit(dof, 1 - ALPHA / 2)) * error
    p = 2 * np.maximum(tail.sf(t), special.stdtr(dof, -t))
    return IntervalTest(reported.values - margin, reported.values + margin, np.clip(p, SMALLEST_P, 1))


def simultaneous_p_above(t: np.ndarray, maxima: np.ndarray, scheme: BootstrapScheme) -> np.ndarray:
    """Test whether values are above 0, by the maximum t statistic of their family.

    Parameters
    ----------
    t : ndarray
        The values over their standard errors.
    maxima : ndarray, shape (2 n_draws,)
        `max_t` of the whole family.
    scheme : BootstrapScheme

    Returns
    -------
    ndarray, in the shape of `t`
        One-sided, and 1 for a value that is not above 0.
    """
    p = np.maximum(ErrorDistribution.of(maxima, scheme).sf(np.abs(t)), special.stdtr(scheme.dof, -t))
    return np.where(t <= 0, 1, np.clip(p, SMALLEST_P / 2, 0.5))


def one_sided_tests(layers: Estimates) -> tuple[np.ndarray, float]:
    """Test whether scores are above 0, by the bootstrap.

    Parameters
    ----------
    layers : Estimates
        One model's scores, shape (n_layers,).

    Returns
    -------
    p : ndarray, shape (n_layers,)
        Each layer's, uncorrected.
    p_best : float
        The best layer's, by the maximum t statistic over all.
    """
    p = layers.p_above()
    if layers.values.max() <= 0:
        return p, 1.0
    (two_sided,) = simultaneous_test(layers[[layers.best]], max_t(layers)).p
    return p, max(two_sided / 2, p[layers.best])


def gaps_to_best(layers: Estimates) -> IntervalTest:
    """Test each layer against the best one, over all pairs of layers at once, as in Tukey's method.

    Parameters
    ----------
    layers : Estimates
        The scores of at least two layers.

    Returns
    -------
    IntervalTest
        For the best score less each layer's.
    """
    maxima = [max_t(layers[[row]] - layers[row + 1 :]) for row in range(len(layers) - 1)]
    return simultaneous_test(layers[[layers.best]] - layers, np.max(maxima, axis=0))


def permutation_p(scores: np.ndarray, rounding: np.ndarray) -> tuple[np.ndarray, float]:
    """Count the permutations that score at least as high as the true order.

    Parameters
    ----------
    scores : ndarray, shape (n_orders, n_layers)
        The score under each order. The true order comes first and counts, so p is never 0.
    rounding : ndarray, shape (n_layers,)
        The rounding error within which scores are tied.

    Returns
    -------
    p : ndarray, shape (n_layers,)
        Each layer's one-sided, uncorrected p.
    p_best : float
        The p of the maximum over layers.
    """
    generous = scores + rounding
    observed = scores[0]
    return (generous >= observed).mean(axis=0), float((generous.max(axis=1) >= observed.max()).mean())


def corrected_p(statistics: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Compute the share of permutations whose maximum reaches each statistic.

    Parameters
    ----------
    statistics : ndarray
        The observed statistics.
    maxima : ndarray, shape (n_orders,)
        The largest statistic under each permutation. The true order is among them.

    Returns
    -------
    ndarray, in the shape of `statistics`
        NaN where the statistic is, and everywhere if there is no other order.
    """
    if len(maxima) == 1:
        return np.full(statistics.shape, np.nan)
    n_reaching = len(maxima) - np.searchsorted(np.sort(maxima), statistics - SAME_SCORE)
    return np.where(np.isnan(statistics), np.nan, np.maximum(n_reaching, 1) / len(maxima))


def sign_flip_p(scores: np.ndarray, design: Design) -> np.ndarray:
    """Test whether the participants' mean score is above 0, by the maximum t with their signs flipped.

    Parameters
    ----------
    scores : ndarray, shape (n_participants, n_places, n_layers)
    design : Design
        Deals the signs.

    Returns
    -------
    ndarray, shape (n_places, n_layers)
        NaN for one participant.
    """
    if len(scores) == 1 or not design.n_permutations:
        return np.full(scores.shape[1:], np.nan)
    # Flipping keeps the sum of squares, so t rises with the sum of scores that are scaled to unit length.
    columns = scores.reshape(len(scores), -1)
    units = columns / np.maximum(np.sqrt(np.einsum("pi,pi->i", columns, columns)), 1e-12)
    defined = units[:, ~np.isnan(units).any(axis=0)]
    blocks = np.array_split(defined, units.shape[1] // _COLUMNS_AT_ONCE + 1, axis=1)
    signs = design.sign_flips()
    maxima = np.max([(signs @ block).max(axis=1, initial=-np.inf) for block in blocks], axis=0)
    return corrected_p(units.sum(axis=0), maxima).reshape(scores.shape[1:])
