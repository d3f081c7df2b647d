"""Whitening RDMs, so that pairs which share an item do not count as independent evidence.

With independent noise of one size in every item, the distances' covariance is V = 2 I + B Bᵀ, up to a factor.
B has a row for each pair, with a 1 for both of its items. A whitened measure is the cosine of the vectors
V^(-1/2) d. That is d less an offset for each item, and the offsets follow from the items × items matrix BᵀB,
so V is never formed. For complete RDMs it is the cosine between the double-centred matrices.

References
----------
Diedrichsen, Berlot, Mur, Schütt, Shahbazi and Kriegeskorte (2021). Comparing representational geometries
using whitened unbiased-distance-matrix similarity. Neurons, Behavior, Data analysis, and Theory.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alignbase.compute.compilation import compiled
from alignbase.compute.stats.rsa.pairs import PairIndex
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.compute.stats.rsa.standardising import similarities
from alignbase.labelled.arrays import pair_places
from alignbase.labelled.raters import Ratings


@dataclass(frozen=True, eq=False)
class Whitening:
    """Prepares RDMs on some pairs for `similarity.after_whitening`. It changes none unless that whitens."""

    similarity: Similarity
    pair_index: PairIndex

    def __call__(self, rdms: np.ndarray) -> np.ndarray:
        """Whiten RDMs of shape (n_rdms, n_pairs)."""
        if not self.similarity.whitens:
            return rdms
        rdms = np.ascontiguousarray(rdms, dtype=np.float64)
        means = rdms.mean(axis=1) if self.similarity.centres else np.zeros(len(rdms))
        pairs = self.pair_index
        sums = _item_sums(rdms, means, pairs.first, pairs.second, pairs.n_items)
        return _less_offsets(rdms, self._offsets(sums) + means[:, None] / 2, pairs.first, pairs.second)

    def similarities(self, layers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Score each layer against each target, shape (n_layers, n_targets)."""
        if not self.similarity.whitens:
            return similarities(self.similarity, layers, targets)
        layers = self(layers)
        targets = self(targets)
        lengths = np.sqrt(np.outer(np.vecdot(layers, layers), np.vecdot(targets, targets)))
        return np.clip(layers @ targets.T / np.where(lengths > 0, lengths, np.nan), -1, 1)

    def ratings(self, ratings: Ratings, means: np.ndarray) -> Ratings:
        """Move the single ratings along with their pairs' `means`, shape (n_pairs,)."""
        pairs = self.pair_index
        shifts = np.zeros(math.comb(pairs.n_items, 2))
        scored = pair_places(pairs.first.astype(np.int64), pairs.second.astype(np.int64), pairs.n_items)
        shifts[scored] = self(means[None])[0] - means
        first, second = ratings.ends.astype(np.int64)
        return replace(ratings, values=ratings.values + shifts[pair_places(first, second, pairs.n_items)])

    def _offsets(self, sums: np.ndarray) -> np.ndarray:
        """Apply `_offset_factor` of BᵀB to the items' sums Bᵀd, shape (n_rdms, n_items)."""
        size = self.pair_index.n_items
        if len(self.pair_index.first) < math.comb(size, 2):
            return np.array([self._offset_matrix @ own for own in sums])
        # With all pairs, BᵀB has the eigenvalue 2 n − 2 along the mean, and n − 2 across it.
        mean = sums.mean(axis=1, keepdims=True)
        return _offset_factor(2 * size - 2) * mean + _offset_factor(size - 2) * (sums - mean)

    @cached_property
    def _offset_matrix(self) -> np.ndarray:
        pairs = self.pair_index
        values, vectors = np.linalg.eigh(pairs.square(np.ones(len(pairs.first))) + np.diag(pairs.degrees))
        return (vectors * _offset_factor(values)) @ vectors.T


def _offset_factor(eigenvalue: np.ndarray | int) -> np.ndarray:
    """Return (1 − √(2 / (2 + λ))) / λ, in a form that also holds at λ = 0."""
    return 1 / (2 + eigenvalue + np.sqrt(2 * (2 + eigenvalue)))


@compiled
def _item_sums(
    rdms: np.ndarray, means: np.ndarray, first: np.ndarray, second: np.ndarray, n_items: int
) -> np.ndarray:
    sums = np.zeros((len(rdms), n_items))
    for row in range(len(rdms)):
        rdm = rdms[row]
        own = sums[row]
        for pair in range(len(rdm)):
            value = rdm[pair] - means[row]
            own[first[pair]] += value
            own[second[pair]] += value
    return sums


@compiled
def _less_offsets(rdms: np.ndarray, offsets: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    whitened = np.empty_like(rdms)
    for row in range(len(rdms)):
        own = offsets[row]
        for pair in range(rdms.shape[1]):
            whitened[row, pair] = rdms[row, pair] - own[first[pair]] - own[second[pair]]
    return whitened
