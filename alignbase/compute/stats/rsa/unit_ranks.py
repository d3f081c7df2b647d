"""Ranking many short RDMs at once, with distances that differ only by rounding counted as tied."""

import numpy as np

from alignbase.compute.compilation import compiled

# With more, the bits that are left for a distance would not resolve what counts as no tie.
_MOST_PLACE_BITS = 17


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
    if rdms.shape[1] <= 2:
        return np.full(rdms.shape, np.nan)
    place_bits = (rdms.shape[1] - 1).bit_length()
    if place_bits > _MOST_PLACE_BITS:
        return _unit_ranks(rdms, rdms.argsort(), 2**place_bits - 1)
    keys = _sort_keys(rdms, place_bits)
    keys.sort()
    return _unit_ranks(rdms, keys, 2**place_bits - 1)


@compiled
def _sort_keys(rdms: np.ndarray, place_bits: int) -> np.ndarray:
    """Put each distance in an integer's high bits, and its place in the low ones.

    Sorting those is three times as fast as `argsort`. A row that is constant or not finite gets 0
    throughout, which names one place.
    """
    keys = np.zeros(rdms.shape, np.int64)
    for row in range(len(rdms)):
        rdm = rdms[row]
        least = most = rdm[0]
        total = 0.0
        for distance in rdm:
            least = min(least, distance)
            most = max(most, distance)
            total += distance
        if np.isfinite(total) and most > least:
            scale = 2.0 ** (62 - place_bits) / (most - least)
            for place in range(len(rdm)):
                keys[row, place] = (np.int64((rdm[place] - least) * scale) << place_bits) | place
    return keys


@compiled
def _unit_ranks(rdms: np.ndarray, sorted_keys: np.ndarray, place_mask: int) -> np.ndarray:
    size = rdms.shape[1]
    units = np.empty(rdms.shape)
    for row in range(len(rdms)):
        rdm = rdms[row]
        order = sorted_keys[row] & place_mask
        unit = units[row]
        rounding = 1e-13 * max(abs(rdm[order[0]]), abs(rdm[order[-1]]))
        if not rdm[order[-1]] - rdm[order[0]] > rounding:
            unit[:] = np.nan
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
        unit *= 1 / np.sqrt(sum_of_squares)
    return units
