"""How much each item moves a correlation between two RDMs: its influence function."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alignbase.compute.compilation import compiled
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.labelled.wide import allocate, release

# A pair also moves the ranks of the others. That part changes smoothly with its rank, so bins serve.
RANK_BINS = 256


@dataclass(frozen=True, eq=False)
class ComparedPairs:
    """The pairs of items that count: all, or those from different groups.

    Attributes
    ----------
    degrees : ndarray, shape (n_items,)
        The number of each item's pairs.
    kept : ndarray of bool, shape (n_pairs,), or a slice of all
    """

    degrees: np.ndarray
    kept: np.ndarray | slice

    @classmethod
    def of(cls, n_items: int, groups: Sequence[int] = ()) -> "ComparedPairs":
        if not groups:
            return cls(np.full(n_items, n_items - 1), slice(None))
        group = np.array(groups)
        kept = np.concatenate([group[item + 1 :] != group[item] for item in range(n_items)])
        return cls(n_items - np.bincount(group)[group], kept)

    @property
    def count(self) -> int:
        return int(self.degrees.sum()) // 2


@dataclass(frozen=True, eq=False)
class CentredRDM:
    """An RDM that has all of the compared pairs, ready to be correlated.

    Attributes
    ----------
    values : ndarray of float32, shape (n_pairs,)
        The centred mid-ranks, between -0.5 and 0.5, or else the z-scores. 0 for any other pair.
    bins : ndarray, shape (n_items, RANK_BINS) or (n_items, 0)
        How many of each item's pairs have a rank in each bin. Empty for z-scores.
    variance : float
        The mean of the squared values.
    variance_influence : ndarray, shape (n_items,)
        Each item's influence on that.
    pairs : ComparedPairs
    """

    values: np.ndarray
    bins: np.ndarray
    variance: float
    variance_influence: np.ndarray
    pairs: ComparedPairs

    @classmethod
    def of(
        cls, similarity: Similarity, distances: np.ndarray, pairs: ComparedPairs, spill: Path | None = None
    ) -> "CentredRDM":
        """Rank or z-score an RDM.

        Parameters
        ----------
        similarity : Similarity
            Spearman's or Pearson's.
        distances : ndarray, shape (n_pairs,)
            A condensed RDM that varies.
        pairs : ComparedPairs
        spill : Path, optional
            A folder in which to keep a large result, in place of memory.

        Returns
        -------
        CentredRDM
        """
        values = allocate(distances.shape, np.float32, spill)
        values[:] = 0
        compared = distances[pairs.kept]
        n_items = len(pairs.degrees)
        if similarity.ranks:
            values[pairs.kept] = centred_ranks(compared)
            bins = _count_bins(values, np.zeros((n_items, RANK_BINS), np.float32))
            bins[:, RANK_BINS // 2] -= n_items - 1 - pairs.degrees
        else:
            z_scores = compared - compared.mean()
            z_scores /= compared.std()
            values[pairs.kept] = z_scores
            bins = np.zeros((n_items, 0), np.float32)
        rdm = cls(values, bins, *_covariance(values, bins, values, bins, pairs), pairs)
        release(distances)
        return rdm

    def correlation(self, other: "CentredRDM") -> tuple[float, np.ndarray]:
        """Correlate with another RDM of the same items.

        Returns
        -------
        score : float
        influence : ndarray, shape (n_items,)
            How much the score rises if an item counts once more, to first order. It sums to 0.
        """
        covariance, influence = _covariance(self.values, self.bins, other.values, other.bins, self.pairs)
        scale = np.sqrt(self.variance * other.variance)
        on_scale = self.variance_influence / self.variance + other.variance_influence / other.variance
        return float(np.clip(covariance / scale, -1, 1)), (influence - covariance * on_scale / 2) / scale


def _covariance(
    a: np.ndarray, a_bins: np.ndarray, b: np.ndarray, b_bins: np.ndarray, pairs: ComparedPairs
) -> tuple[float, np.ndarray]:
    by_item, b_by_a, a_by_b = _products(a, b, *a_bins.shape)
    release(a)
    release(b)
    covariance = by_item.sum() / (2 * pairs.count)
    for bins, sums in ((a_bins, b_by_a), (b_bins, a_by_b)):
        # A further pair raises the ranks above it by half a step, and lowers those below it.
        above_less_below = sums.sum() - 2 * np.cumsum(sums) + sums
        by_item += np.einsum("ik,k->i", bins, above_less_below) / (2 * pairs.count)
    by_item -= by_item.sum() * pairs.degrees / (2 * pairs.count)
    return covariance, by_item / pairs.count


def centred_ranks(distances: np.ndarray) -> np.ndarray:
    """Return the mid-ranks as float32, scaled to lie between -0.5 and 0.5.

    `argsort` jumps about in memory, and takes ten times as long on an RDM of 10,000 items. So each distance
    is rounded, and sorted together with its place as one integer. Only equal roundings are then looked up.
    """
    place_bits = len(distances).bit_length()
    low, high = distances.min(), distances.max()
    keys = _keys(
        distances,
        low,
        2.0 ** (62 - place_bits) / (high - low),
        place_bits,
        np.empty(len(distances), np.int64),
    )
    keys.sort()
    return _ranks(distances, keys, place_bits, np.empty(len(distances), np.float32))


@compiled
def _keys(distances: np.ndarray, low: float, scale: float, place_bits: int, out: np.ndarray) -> np.ndarray:
    for place, distance in enumerate(distances):
        out[place] = np.int64((distance - low) * scale) << place_bits | place
    return out


@compiled
def _ranks(distances: np.ndarray, keys: np.ndarray, place_bits: int, out: np.ndarray) -> np.ndarray:
    size = len(keys)
    mask = (1 << place_bits) - 1
    start = 0
    for stop in range(1, size + 1):
        if stop < size and keys[stop] >> place_bits == keys[start] >> place_bits:
            continue
        is_tie = True
        for position in range(start + 1, stop):
            is_tie &= distances[keys[position] & mask] == distances[keys[start] & mask]
        if is_tie:
            for position in range(start, stop):
                out[keys[position] & mask] = (start + stop - size) / (2 * size)
        else:
            places = keys[start:stop] & mask
            values = distances[places]
            rising = np.sort(values)
            ends = np.searchsorted(rising, values) + np.searchsorted(rising, values, side="right")
            out[places] = (2 * start + ends - size) / (2 * size)
        start = stop
    return out


@compiled
def _count_bins(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    n_items, n_bins = counts.shape
    pair = 0
    for first in range(n_items):
        for second in range(first + 1, n_items):
            place = min(int((values[pair] + 0.5) * n_bins), n_bins - 1)
            counts[first, place] += 1
            counts[second, place] += 1
            pair += 1
    return counts


@compiled
def _products(
    a: np.ndarray, b: np.ndarray, n_items: int, n_bins: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum the products over each item's pairs, and each RDM's values within the other's bins."""
    by_item = np.zeros(n_items)
    b_by_a = np.zeros(n_bins)
    a_by_b = np.zeros(n_bins)
    start = 0
    last = np.uint32(max(n_bins - 1, 0))
    for first in range(n_items - 1):
        others = by_item[first + 1 :]
        total = 0.0
        xs, ys = a[start : start + len(others)], b[start : start + len(others)]
        for index in range(len(others)):
            x, y = np.float64(xs[index]), np.float64(ys[index])
            total += x * y
            others[index] += x * y
            if n_bins:
                b_by_a[min(np.uint32((x + 0.5) * n_bins), last)] += y
                a_by_b[min(np.uint32((y + 0.5) * n_bins), last)] += x
        by_item[first] += total
        start += len(others)
    return by_item, b_by_a, a_by_b
