"""The permutation null of a correlation between RDMs, without permuting their pairs.

An RDM is the sum of an effect for each of a pair's items and a U-centred rest. Under any order of the items,
the correlation is then that of the effects plus that of the rests. The first is permuted outright, which is
cheap. The second is drawn from a gamma distribution with its closed-form variance and skewness.

References
----------
Kazi-Aoual, Hitier, Sabatier and Lebreton (1995). Refined approximations to permutation tests for
multivariate inference. Computational Statistics and Data Analysis.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from alignbase.compute.compilation import compiled
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.rsa.large_sample.influence import CentredRDM
from alignbase.labelled.arrays import pair_places
from alignbase.labelled.wide import release

# The skewness, and the layers' likeness, are estimated on this many items.
SAMPLE_ITEMS = 400
_ORDERS_AT_ONCE = 500
# That of chi-square with one degree of freedom, which two rests of rank 1 give.
_MOST_SKEW = np.sqrt(8)


@dataclass(frozen=True, eq=False)
class RDMParts:
    """What the null needs of an RDM, which is scaled to unit length over its pairs.

    Attributes
    ----------
    effects : ndarray, shape (n_items,)
        Each item's effect.
    rest_square : float
        The sum of squares of the rest, over the pairs.
    along : float
        The rest's Rayleigh quotient at the effects. It ties the two parts of the null together.
    rest_cube : float
        The trace of the rest's cube.
    pair_cube : float
        The sum of cubes of the rest, over the pairs. It is large where a few pairs stand out, as twins do.
    sample : ndarray, shape (n_sampled_pairs,)
        The rest, among the sampled items.
    """

    effects: np.ndarray
    rest_square: float
    along: float
    rest_cube: float
    pair_cube: float
    sample: np.ndarray

    @classmethod
    def of(cls, rdm: CentredRDM) -> "RDMParts":
        """Split an RDM into its items' effects and the rest."""
        size = len(rdm.bins)
        length = np.sqrt(rdm.variance * len(rdm.values))
        effects = _times(rdm.values, np.ones(size)) / (length * (size - 2))
        effects -= effects.mean()
        square = np.square(effects).sum()
        along = (effects * _times(rdm.values, effects)).sum() / length + 2 * (effects**3).sum()
        chosen = np.sort(np.random.default_rng(0).permutation(size)[:SAMPLE_ITEMS])
        rows, columns = np.triu_indices(count := len(chosen), 1)
        low, high = chosen[rows], chosen[columns]
        sample = rdm.values[pair_places(low, high, size)] / length - effects[low] - effects[high]
        pair_cube = _sum_of_cubes(rdm.values, effects * length) / length**3
        release(rdm.values)
        rest = np.zeros((count, count))
        rest[rows, columns] = rest[columns, rows] = sample
        triangles = np.prod([(size - k) / (count - k) for k in range(3)])
        cube = _rounded((rest @ rest * rest).sum() * triangles)
        along = along / square if square > 1e-20 else 0
        return cls(effects, max(1 - (size - 2) * square, 0), along, cube, pair_cube, sample)


def null_scores(layers: Sequence[RDMParts], target: RDMParts, design: Design) -> np.ndarray:
    """Draw the layers' correlations with a target whose items are in random order.

    Parameters
    ----------
    layers : sequence of RDMParts
    target : RDMParts
    design : Design
        Deals the orders.

    Returns
    -------
    ndarray, shape (n_permutations, n_layers)
        The layers are as alike as they would be under one order, so that their maximum can be taken.
    """
    size = len(target.effects)
    count = design.n_permutations
    effects = np.array([layer.effects for layer in layers])
    blocks = (
        design.shuffles(f"null {start}", min(_ORDERS_AT_ONCE, count - start))
        for start in range(0, count, _ORDERS_AT_ONCE)
    )
    products = np.vstack([np.einsum("di,li->dl", target.effects[orders], effects) for orders in blocks])
    norms = np.maximum(np.square(effects).sum(axis=1) * np.square(target.effects).sum(), 1e-300)
    squares, along, cubes, pair_cubes = (
        np.array([getattr(layer, name) for layer in layers]) * getattr(target, name)
        for name in ("rest_square", "along", "rest_cube", "pair_cube")
    )
    spread = np.sqrt(np.maximum(2 * squares / (size * (size - 3)) - along**2 / (2 * size**2), 1e-100))
    of_pairs = 2 * pair_cubes / (size * (size - 1)) / spread**3 * (spread > 1e-15)
    skew = np.clip((cubes - along**3) / (size * spread) ** 3, -_MOST_SKEW, _MOST_SKEW) + of_pairs
    normal = design.stream("null").standard_normal((count, len(layers)))
    rests = spread * _skewed(np.einsum("dk,kl->dl", normal, _root_of_likeness(layers)), skew)
    # Where few pairs stand out, the null moves in steps, one for each that both sides share. Half a step is
    # the correction for continuity.
    rests += spread * np.abs(of_pairs) / 2
    return (size - 2) * products + along / 2 * (np.square(products) / norms - 1 / (size - 1)) + rests


def _root_of_likeness(layers: Sequence[RDMParts]) -> np.ndarray:
    units = np.array([layer.sample / (np.sqrt(np.square(layer.sample).sum()) or 1) for layer in layers])
    likeness = np.einsum("kp,lp->kl", units, units)
    np.fill_diagonal(likeness, 1)
    values, vectors = np.linalg.eigh(likeness)
    return np.round((vectors * np.sqrt(values.clip(0))) @ vectors.T, 6)


def _skewed(normal: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Turn standard normal values into those of a standardised gamma distribution, by their quantiles."""
    sign = np.where(skew < 0, -1, 1)
    shape = 4 / np.maximum(np.abs(skew), 0.01) ** 2
    return sign * (special.gammainccinv(shape, special.ndtr(-sign * normal)) - shape) / np.sqrt(shape)


def _rounded(value: float) -> float:
    """The last digits of a matrix product depend on the number of threads."""
    return float(f"{value:.5e}")


@compiled
def _times(condensed: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Multiply a vector by the symmetric matrix with these pairs and a zero diagonal."""
    out = np.zeros(len(vector))
    pair = 0
    for first in range(len(vector)):
        total = 0.0
        for second in range(first + 1, len(vector)):
            total += condensed[pair] * vector[second]
            out[second] += condensed[pair] * vector[first]
            pair += 1
        out[first] += total
    return out


@compiled
def _sum_of_cubes(condensed: np.ndarray, effects: np.ndarray) -> float:
    total = 0.0
    pair = 0
    for first in range(len(effects)):
        for second in range(first + 1, len(effects)):
            total += (condensed[pair] - effects[first] - effects[second]) ** 3
            pair += 1
    return total
