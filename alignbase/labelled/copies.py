"""Finding one stimulus under two labels, from the distances that a model gives."""

from collections.abc import Iterable

import numpy as np

from alignbase.labelled.arrays import pair_places

# An item's copies are measured against its fifth nearest neighbour, so up to five are found.
_NEIGHBOUR = 5
NEAREST_RATIO = 0.3
# A bound on the number of pairs that pass for copies by chance, which is reached only in few dimensions.
_BY_CHANCE = 0.05
# An RDM that is below both of these is one of a few facts, which different items share.
_LEAST_DIMENSION = 2.5
_FEWEST_FEATURES = 5
_SAMPLED_ITEMS = 200


def find_copies(layers: Iterable[np.ndarray], n_items: int) -> np.ndarray:
    """Find the items that are far closer to each other than to any others, in every layer that can tell.

    Parameters
    ----------
    layers : iterable of ndarray, each of shape (n_pairs,)
        A model's condensed RDMs. They are read only while some pair may be a copy.
    n_items : int

    Returns
    -------
    ndarray of int, shape (n_items,)
        The position of an earlier item of which each is a copy, or else its own.
    """
    pairs: set[tuple[int, int]] | None = None
    for rdm in layers if n_items > 2 * _NEIGHBOUR + 1 else ():
        if (close := _close_pairs(rdm, n_items)) is not None:
            pairs = close if pairs is None else pairs & close
            if not pairs:
                break
    originals = np.arange(n_items)
    for first, second in sorted(pairs or (), reverse=True):
        originals[second] = first
    return originals


def _distances_of(item: int, rdm: np.ndarray, n_items: int) -> np.ndarray:
    """Return an item's distances to the others, in rising order."""
    return np.sort(rdm[pair_places(item, np.delete(np.arange(n_items), item), n_items)])


def _n_features(rdm: np.ndarray, items: np.ndarray, n_items: int) -> int:
    """Count the axes that classical scaling needs for some items, whether or not distances are squared."""
    first, second = np.triu_indices(len(items), 1)
    square = np.zeros((len(items), len(items)))
    square[first, second] = square[second, first] = rdm[pair_places(items[first], items[second], n_items)]
    centring = np.eye(len(items)) - 1 / len(items)
    spectra = (np.abs(np.linalg.eigvalsh(centring @ square**power @ centring)) for power in (1, 2))
    return min(int(np.count_nonzero(values > 1e-4 * values.max())) for values in spectra)


def _close_pairs(rdm: np.ndarray, n_items: int) -> set[tuple[int, int]] | None:
    """Return None for an RDM of categories, of a few facts or with missing pairs, which cannot tell."""
    sampled = range(0, n_items, -(-n_items // _SAMPLED_ITEMS))
    nearest = np.array([_distances_of(item, rdm, n_items) for item in sampled])
    near = nearest[:, _NEIGHBOUR - 1]
    twice_as_many = nearest[:, 2 * _NEIGHBOUR - 1]
    if np.isnan(nearest).any() or nearest.min() < 0 or not near.all() or len(np.unique(nearest)) <= n_items:
        return None
    # The neighbours within a distance grow as its power (Levina and Bickel 2004).
    dimension = np.log(2) / max(np.log(twice_as_many / near).mean(), 1e-9)
    if dimension < _LEAST_DIMENSION and _n_features(rdm, np.array(sampled), n_items) < _FEWEST_FEATURES:
        return None
    ratio = min(NEAREST_RATIO, (_BY_CHANCE / (_NEIGHBOUR * n_items)) ** (1 / dimension))
    places = np.flatnonzero(rdm <= ratio * np.median(near))
    if len(places) > _NEIGHBOUR * n_items:
        return None
    starts = pair_places(np.arange(n_items - 1), np.arange(1, n_items), n_items)
    firsts = np.searchsorted(starts, places, side="right") - 1
    seconds = places - starts[firsts] + firsts + 1
    limits = {item: ratio * _distances_of(item, rdm, n_items)[_NEIGHBOUR - 1] for item in {*firsts, *seconds}}
    return {
        (int(first), int(second))
        for first, second, distance in zip(firsts, seconds, rdm[places], strict=True)
        if distance < min(limits[first], limits[second])
    }
