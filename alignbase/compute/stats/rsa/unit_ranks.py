"""Ranking many short RDMs at once, with distances that differ only by rounding counted as tied."""

import numpy as np

from alignbase.compute.compilation import compiled


def unit_ranks(rdms: np.ndarray) -> np.ndarray:
    """Rank, centre and scale RDMs, so that the inner product of two is Spearman's ρ.

    Parameters
    ----------
    rdms : ndarray, shape (n_rdms, n_pairs)

    Returns
    -------
    ndarray, shape (n_rdms, n_pairs)
        An RDM that is constant or has a NaN is all NaN.
    """
    rdms = np.ascontiguousarray(rdms, dtype=np.float64)
    return _unit_ranks(rdms, rdms.argsort()) if rdms.shape[1] > 2 else np.full(rdms.shape, np.nan)


@compiled
def _unit_ranks(rdms: np.ndarray, orders: np.ndarray) -> np.ndarray:
    size = rdms.shape[1]
    units = np.full(rdms.shape, np.nan)
    for row in range(len(rdms)):
        rdm = rdms[row]
        order = orders[row]
        unit = units[row]
        rounding = 1e-13 * max(abs(rdm[order[0]]), abs(rdm[order[-1]]))
        if not rdm[order[-1]] - rdm[order[0]] > rounding:
            continue
        start = 0
        sum_of_squares = 0.0
        while start < size:
            stop = start + 1
            while stop < size and rdm[order[stop]] - rdm[order[stop - 1]] <= rounding:
                stop += 1
            centred_rank = (start + stop - size) / 2
            for position in range(start, stop):
                unit[order[position]] = centred_rank
            sum_of_squares += (stop - start) * centred_rank**2
            start = stop
        unit /= np.sqrt(sum_of_squares)
    return units
