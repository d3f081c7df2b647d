"""The null of a map or a time course that lacks pairs.

Permuting such RDMs would leave fewer pairs to score, or none, and a null that is too narrow. Each kind
of null here gives layers whose products with an RDM's units are its scores under that null, and the
statistics that are set against the maxima of those.
"""

import numpy as np
from scipy import special

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.max_statistic import SAME_SCORE
from alignbase.compute.stats.inference.scheme import effective_dof
from alignbase.compute.stats.rsa.pairs import PairIndex

_TINY = 1e-30


class PermutedModel:
    """The items of complete layers are permuted, and the target's pairs stay.

    Parameters
    ----------
    layers : ndarray, shape (n_layers, n_all_pairs)
        Their ranks, less what any controls explain.
    every_pair, pair_index : PairIndex
        The layers' pairs, and those that are scored.
    orders : ndarray, shape (n_orders, n_items)
        The true order comes first.
    has_controls : bool
    """

    def __init__(
        self,
        layers: np.ndarray,
        every_pair: PairIndex,
        pair_index: PairIndex,
        orders: np.ndarray,
        has_controls: bool,
    ) -> None:
        self._padded = np.pad(np.nan_to_num(layers), ((0, 0), (0, 1))).astype(np.float32)
        self._numbers = every_pair.square(np.arange(layers.shape[1]), elsewhere=layers.shape[1])
        self._pair_index = pair_index
        self._orders = orders
        self._has_controls = has_controls

    def layers(self, block: slice) -> np.ndarray:
        """Return the layers under some of the orders, shape (n_layers, n_orders, n_pairs)."""
        places = self._pair_index.permute(self._numbers, self._orders[block]).astype(np.intp)
        moved = self._padded.take(places, axis=1)
        moved -= moved.mean(axis=2, keepdims=True)
        return moved / np.maximum(np.linalg.norm(moved, axis=2, keepdims=True), SAME_SCORE)

    def statistics(self, units: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Score RDMs as the permutations do. With controls, see `UnitLayers.test_statistics`."""
        layers = self.layers(slice(1))[:, 0].astype(np.float64)
        products = np.where(np.isnan(scores), np.nan, units @ layers.T)
        if not self._has_controls:
            return products
        of_units, of_pairs = _sums_of_squares(units, layers, self._pair_index)
        resampled = np.maximum(of_units - of_pairs, of_pairs)
        # Under permutation, pairs that share an item covary as they do on average in each of the two sides.
        degrees = self._pair_index.degrees
        adjacent = np.outer(self._adjacent_products(units), self._adjacent_products(layers))
        permuted = np.square(units).sum(axis=1, keepdims=True) / units.shape[1]
        permuted = permuted + np.maximum(adjacent, 0) / max(degrees @ (degrees - 1), 1)
        return np.minimum(products, scores) / np.sqrt(np.maximum(resampled / np.maximum(permuted, _TINY), 1))

    def _adjacent_products(self, rdms: np.ndarray) -> np.ndarray:
        of_items = sum(np.square(rdms[:, pairs].sum(axis=1)) for pairs in self._pair_index.pairs_by_item)
        return of_items - 2 * np.square(rdms).sum(axis=1)


class DrawnItems:
    """The layers or the controls lack pairs too, so the items are resampled in place of being permuted.

    A draw moves a score by the sum of its items' terms, each times how much more than once the item is drawn.

    Parameters
    ----------
    layers : ndarray, shape (n_layers, n_pairs)
        Their unit vectors.
    pair_index : PairIndex
    design : Design
        Deals as many draws as it has orders.
    """

    def __init__(self, layers: np.ndarray, pair_index: PairIndex, design: Design) -> None:
        self._layers = np.nan_to_num(layers)
        self._pair_index = pair_index
        self._extra_counts = design.with_resampling(bootstrap=design.n_orders).item_counts - 1
        self._is_between = pair_index.units[pair_index.first] != pair_index.units[pair_index.second]

    def layers(self, block: slice) -> np.ndarray:
        """Return the layers times the pairs' weights in some draws, shape (n_layers, n_draws, n_pairs)."""
        counts = self._extra_counts[block]
        weights = counts[:, self._pair_index.first] + self._is_between * counts[:, self._pair_index.second]
        return self._layers.astype(np.float32)[:, None] * weights

    def statistics(self, units: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Turn each score's t into a normal value on the draws' scale, which has a pair's noise twice."""
        of_units, of_pairs = _sums_of_squares(units, self._layers, self._pair_index)
        variance = np.maximum(of_units - of_pairs, of_pairs)
        t = np.minimum(scores, units @ self._layers.T) / np.sqrt(np.maximum(variance, _TINY))
        dof = effective_dof(np.bincount(self._pair_index.units, self._pair_index.degrees))
        return -special.ndtri(special.stdtr(dof, -t)) * np.sqrt(of_units)


def _sums_of_squares(
    rdms: np.ndarray, layers: np.ndarray, pair_index: PairIndex
) -> tuple[np.ndarray, np.ndarray]:
    """Square and add the centred products' sums by unit, and the products themselves. (n_rdms, n_layers)."""
    n_pairs = rdms.shape[1]
    mean = rdms @ layers.T / n_pairs
    of_units = np.zeros_like(mean)
    first = pair_index.units[pair_index.first]
    second = pair_index.units[pair_index.second]
    for unit in np.union1d(first, second):
        pairs = np.flatnonzero((first == unit) | (second == unit))
        of_units += np.square(rdms[:, pairs] @ layers[:, pairs].T - len(pairs) * mean)
    return of_units, np.square(rdms) @ np.square(layers).T - n_pairs * np.square(mean)
