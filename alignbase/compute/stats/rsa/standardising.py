"""Ranking, centring and scaling RDMs, so that a similarity is an inner product."""

from dataclasses import dataclass

import numpy as np

from alignbase.compute.stats.numerics import loops
from alignbase.compute.stats.rsa.similarity import Similarity

# Two vectors of integers this long have partial sums below 2^53, which float64 adds exactly.
FIXED_POINT_LENGTH = 2.0**26


@dataclass(frozen=True, eq=False)
class SortedRDMs:
    """RDMs that are sorted once, so that each bootstrap draw can be ranked in linear time.

    Attributes
    ----------
    values : ndarray, shape (n_rdms, n_pairs)
        The distances, centred if the similarity centres them.
    order : ndarray, shape (n_rdms, n_pairs)
        The pairs in ascending order. Empty for a similarity that uses no ranks.
    tied : ndarray of bool, shape (n_rdms, n_pairs)
        Whether each pair in `order` has the same distance as the next.
    """

    values: np.ndarray
    order: np.ndarray
    tied: np.ndarray

    @classmethod
    def of(cls, similarity: Similarity, values: np.ndarray) -> "SortedRDMs":
        """Prepare RDMs for a similarity.

        Parameters
        ----------
        measure : str
            One of `RDM_MEASURES`, or "overlap" for mutual nearest neighbours.
        values : ndarray, shape (n_rdms, n_pairs)
            The RDMs, with no missing pair.

        Returns
        -------
        SortedRDMs
        """
        shape = values.shape if similarity.ranks else (0, 0)
        order = np.empty(shape, dtype=np.uint32)
        tied = np.zeros(shape, dtype=bool)
        for index in range(len(order)):
            order[index] = ascending = np.argsort(values[index])
            rising = values[index][ascending]
            tied[index, :-1] = rising[1:] == rising[:-1]
        if similarity.centres:
            values = np.array([row - row.mean() for row in values])
        return cls(np.ascontiguousarray(values), order, tied)

    def tau_a(self, other: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Compute Kendall's tau-a of each RDM with one other.

        Parameters
        ----------
        other : ndarray, shape (n_pairs,)
            The other RDM's dense ranks.
        weights : ndarray, shape (n_pairs,)
            How often each pair counts.

        Returns
        -------
        ndarray, shape (n_rdms,)
        """
        total = weights.sum(dtype=np.float64)
        balance = loops.concordance(self.order, self.tied, other, weights.astype(np.int32))
        return balance / max(total * (total - 1) / 2, 1)


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """Vectors as mean + step × integers. Sums of integers are exact, so BLAS's order cannot change them.

    Attributes
    ----------
    integers : ndarray of float64, shape (n_vectors, n_pairs)
        Whole numbers.
    step, mean : ndarray, shape (n_vectors,)
        Each vector's scale and offset.
    """

    integers: np.ndarray
    step: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray) -> "FixedPoint":
        """Round vectors to fixed point.

        Parameters
        ----------
        vectors : ndarray, shape (n_vectors, n_pairs)
            Overwritten with the integers.

        Returns
        -------
        FixedPoint
        """
        step, mean = np.empty((2, len(vectors)))
        for index, row in enumerate(vectors):
            mean[index] = row.mean()
            row -= mean[index]
            step[index] = np.sqrt(np.square(row).sum()) / FIXED_POINT_LENGTH
            np.rint(row / (step[index] or 1), out=row)
        return cls(vectors, step, mean)

    def times(self, other: "FixedPoint") -> np.ndarray:
        """Compute all inner products with other vectors.

        Parameters
        ----------
        other : FixedPoint
            Vectors over the same pairs.

        Returns
        -------
        ndarray, shape (n_vectors, n_other_vectors)
        """
        centred = (self.integers @ other.integers.T) * np.outer(self.step, other.step)
        return centred + np.outer(self.mean, other.mean) * self.integers.shape[1]


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """Number the distinct values in ascending order.

    Parameters
    ----------
    values : ndarray, shape (n_pairs,)
        One RDM.

    Returns
    -------
    ndarray of uint32, shape (n_pairs,)
        From 0, with equal values getting the same number.
    """
    return np.unique(values, return_inverse=True)[1].astype(np.uint32)


def norm_from_sums(
    similarity: Similarity, total: np.ndarray, linear: np.ndarray, square: np.ndarray
) -> np.ndarray:
    """Compute the norm by which a similarity divides a weighted vector.

    Parameters
    ----------
    similarity : Similarity
    total, linear, square : ndarray
        Σw, Σwv and Σwv², for the weights w and the values or centred ranks v.

    Returns
    -------
    ndarray
        In the shape that the sums broadcast to. NaN where the similarity is undefined.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = square - linear * linear / total if similarity.centres else square
        defined = spread > 1e-10 * square
        if similarity.norm == "untied":
            spread = (total * total * total - total) / 12
        return np.sqrt(np.where(defined, linear if similarity.norm == "count" else spread, np.nan))


def standardise(
    similarity: Similarity,
    rows: np.ndarray,
    weights: np.ndarray | None = None,
    order: np.ndarray | None = None,
) -> np.ndarray:
    """Rank, centre and scale RDMs as a similarity needs, so that a score is their weighted inner product.

    Parameters
    ----------
    similarity : Similarity
    rows : ndarray, shape (n_rdms, n_pairs)
        The RDMs.
    weights : ndarray, shape (n_rdms, n_pairs), optional
        How often each pair counts. By default, once.
    order : ndarray, shape (n_rdms, n_pairs), optional
        The rows' sort order, if it is known.

    Returns
    -------
    ndarray, shape (n_rdms, n_pairs)
        A row is NaN if the similarity is undefined for it.
    """
    out = np.empty(rows.shape)
    sums = np.empty((len(rows), 3))
    ones = np.ones(rows.shape[1], dtype=np.float32)
    for index, values in enumerate(np.ascontiguousarray(rows)):
        weight = ones if weights is None else weights[index]
        if similarity.ranks:
            ascending = values.argsort().view(np.uint64) if order is None else order[index]
            values = loops.centred_ranks(values, ascending, weight)
        elif similarity.centres:
            total, linear, _ = loops.moments(values, weight)
            values = values - linear / max(total, 1)
        out[index] = values
        sums[index] = loops.moments(values, weight)
    out /= norm_from_sums(similarity, *sums.T)[:, None]
    return out


def similarities(similarity: Similarity, layers: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Score each layer against each target.

    Parameters
    ----------
    similarity : Similarity
    layers : ndarray, shape (n_layers, n_pairs)
        RDMs with no missing pair.
    targets : ndarray, shape (n_targets, n_pairs)
        RDMs with no missing pair.

    Returns
    -------
    ndarray, shape (n_layers, n_targets)
    """
    if similarity.counts_concordance:
        ready = SortedRDMs.of(similarity, layers)
        weights = np.ones(layers.shape[1])
        return np.column_stack([ready.tau_a(dense_ranks(target), weights) for target in targets])
    units = standardise(similarity, targets)
    vectors = (standardise(similarity, layer[None])[0] for layer in layers)
    return np.clip([[(vector * unit).sum() for unit in units] for vector in vectors], -1, 1)
