"""The permutation test of many items that depend on each other, for which the null has no closed form."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import squareform

from alignbase.compute.compilation import compiled
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.rsa.large_sample.influence import CentredRDM
from alignbase.labelled.wide import release


def restricted_scores(layers: Sequence[CentredRDM], target: CentredRDM, design: Design) -> np.ndarray:
    """Correlate layers with a target under each of a design's permutations, one item's pairs at a time.

    Parameters
    ----------
    layers : sequence of CentredRDM
    target : CentredRDM
    design : Design
        Deals the permutations.

    Returns
    -------
    ndarray, shape (n_orders, n_layers)
        The true order comes first.
    """
    orders = design.permutations()
    square = squareform(target.values)
    products = np.zeros((len(orders), len(layers)))
    start = 0
    for item in range(len(square) - 1):
        pairs = slice(start, start + len(square) - 1 - item)
        start = pairs.stop
        own = np.array([layer.values[pairs] for layer in layers])
        products += _with_later_items(square, orders, item) @ own.T
    for layer in layers:
        release(layer.values)
    variances = np.array([layer.variance for layer in layers])
    return products / (target.pairs.count * np.sqrt(variances * target.variance))


@compiled
def _with_later_items(square: np.ndarray, orders: np.ndarray, item: int) -> np.ndarray:
    """Read the distances of one item to the later ones under each order, shape (n_orders, n_later)."""
    out = np.empty((len(orders), len(square) - 1 - item), np.float32)
    for number in range(len(orders)):
        row = square[orders[number, item]]
        later = orders[number, item + 1 :]
        for column in range(len(later)):
            out[number, column] = row[later[column]]
    return out
