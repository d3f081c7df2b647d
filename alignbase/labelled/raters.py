"""Who gave each judgement, where people's judgements are pooled and nobody has an RDM of their own."""

from dataclasses import dataclass

import numpy as np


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
        return raters and Ratings(raters, ends[:, is_kept], self.values[is_kept])
