"""Who gave each judgement, where people's judgements are pooled and nobody has an RDM of their own."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

# Participants are scored on the pairs that all of them have, if that is this share of the pairs that any has.
LEAST_IN_COMMON = 0.5
SHARE_FEW_PAIRS = (
    "The participants share under half of their pairs, so each pair is averaged over those who have it."
)


@dataclass(frozen=True, eq=False)
class Raters:
    """The people behind some judgements.

    Attributes
    ----------
    names : tuple of str
    positions : ndarray of int, shape (n_judgements,)
        Each judgement's rater, by their position in `names`.
    """

    names: tuple[str, ...]
    positions: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """The number of each rater's judgements, shape (n_raters,)."""
        return np.bincount(self.positions, minlength=len(self.names))

    def of_rows(self, rows: np.ndarray) -> "Raters | None":
        """Return the raters of some judgements, given by a mask or by positions. None if one is left."""
        positions = self.positions[rows]
        is_left = np.bincount(positions, minlength=len(self.names)) > 0
        if is_left.sum() < 2:
            return None
        names = tuple(name for name, stays in zip(self.names, is_left, strict=True) if stays)
        return Raters(names, (np.cumsum(is_left, dtype=np.int32) - 1)[positions])


@dataclass(frozen=True, eq=False)
class Ratings:
    """The single ratings behind an RDM of means. Nobody has two for one pair.

    Attributes
    ----------
    raters : Raters
    ends : ndarray of int, shape (2, n_ratings)
        The positions of the two items.
    values : ndarray, shape (n_ratings,)
        Dissimilarities.
    """

    raters: Raters
    ends: np.ndarray
    values: np.ndarray

    def moved(self, places: np.ndarray) -> "Ratings | None":
        """Give the items other positions, shape (n_items,), and drop the ratings of those that get -1."""
        ends = places[self.ends]
        is_kept = (ends >= 0).all(axis=0)
        raters = self.raters.of_rows(is_kept)
        return Ratings(raters, ends[:, is_kept], self.values[is_kept]) if raters else None


def share_few_pairs(is_known: Iterable[np.ndarray]) -> bool:
    """Whether everyone has some pairs, but all have under `LEAST_IN_COMMON` of those that anyone has."""
    in_all = np.array(True)
    in_any = np.array(False)
    for own in is_known:
        if not own.any():
            return False
        in_all = in_all & own
        in_any = in_any | own
    return bool(np.count_nonzero(in_all) < LEAST_IN_COMMON * np.count_nonzero(in_any))


def levelled(rdms: np.ndarray, names: tuple[str, ...], n_items: int) -> tuple[np.ndarray, Ratings]:
    """Average each pair over those who have it, after taking off each participant's offset.

    Otherwise a pair would seem far apart because the people who have it have large distances throughout. The
    offsets are those of least squares, in which a distance is its pair's mean plus its participant's offset.

    Parameters
    ----------
    rdms : ndarray, shape (n_participants, n_pairs)
        NaN where a participant lacks a pair. Each has some.
    names : tuple of str
    n_items : int

    Returns
    -------
    means : ndarray, shape (n_pairs,)
        NaN where nobody has the pair.
    ratings : Ratings
        The distances, less the offsets.
    """
    is_known = ~np.isnan(rdms)
    counts = np.maximum(is_known.sum(axis=0), 1)
    person, pair = np.nonzero(is_known)
    values = rdms[is_known]

    def pair_means(distances: np.ndarray) -> np.ndarray:
        return np.bincount(pair, distances, len(counts)) / counts

    # Where people share no pair, their offsets are their own means.
    offsets = np.bincount(person, values) / np.bincount(person) - values.mean()
    centred = values - offsets[person]
    weights = np.diag(is_known.sum(axis=1)) - np.einsum("ap,bp->ab", is_known / counts, is_known)
    residuals = np.bincount(person, centred - pair_means(centred)[pair])
    offsets += np.linalg.pinv(weights, 1e-10, hermitian=True) @ residuals
    values = values - offsets[person]
    ends = np.array(np.triu_indices(n_items, 1), dtype=np.int32)[:, pair]
    means = np.where(is_known.any(axis=0), pair_means(values), np.nan)
    return means, Ratings(Raters(names, person), ends, values)
