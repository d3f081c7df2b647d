"""Whether rows resemble their neighbours, as in a recording or a story.

A band has the similarity of each row to the later ones: `band[row, lag - 1]`, and NaN beyond the last row.
"""

import numpy as np
from scipy import special

from alignbase.labelled.arrays import pair_places

LAGS = 48
# Neighbours are set against the rows that are 4 to 8 apart.
_FAR = slice(3, 8)
FEWEST_ROWS = 12
SERIAL_Z = 3.5
# The chance that a study with shuffled items is asked about their order, if its target's noise is serial.
MODEL_ALPHA = 0.003
_MOST_CHANNELS = 2000
_SHORTEST_CATEGORY = 5


def standardised_rows(values: np.ndarray) -> np.ndarray:
    """Z-score up to `_MOST_CHANNELS` columns of (n_rows, ...), and scale each row to length 1."""
    columns = values.reshape(len(values), -1)
    columns = columns[:, :: -(-columns.shape[1] // _MOST_CHANNELS)].astype(np.float64)
    columns -= columns.mean(axis=0)
    # A flat channel keeps the rounding of its mean, which would swamp all others if it were scaled up.
    columns /= np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
    return columns / np.maximum(np.linalg.norm(columns, axis=1, keepdims=True), 1e-300)


def band_of_vectors(values: np.ndarray) -> np.ndarray:
    """Give the band of responses of shape (n_rows, ...). Shape (n_rows, LAGS)."""
    units = standardised_rows(values)
    band = np.full((len(units), LAGS), np.nan)
    for lag in range(1, min(LAGS + 1, len(units))):
        band[:-lag, lag - 1] = np.einsum("ij,ij->i", units[:-lag], units[lag:])
    return band


def band_of_rdm(rdm: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Give the band of a condensed RDM, whose `items` are listed by position in the order of the rows.

    Each item's mean distance is taken off first, since a remote item is far from its neighbours too.
    """
    size = len(items)
    sums = np.zeros(size)
    counts = np.zeros(size)
    for item, later in enumerate(np.split(rdm, np.cumsum(np.arange(size - 1, 1, -1)))):
        for totals, values in ((sums, np.nan_to_num(later)), (counts, ~np.isnan(later))):
            totals[item] += values.sum()
            totals[item + 1 :] += values
    mean = sums.sum() / max(counts.sum(), 1)
    remoteness = sums / np.maximum(counts, 1) - mean / 2
    band = np.full((size, LAGS), np.nan)
    for lag in range(1, min(LAGS + 1, size)):
        first = items[:-lag]
        second = items[lag:]
        band[:-lag, lag - 1] = remoteness[first] + remoteness[second] - rdm[pair_places(first, second, size)]
    return band


def masked(band: np.ndarray, labels: np.ndarray, keep_same: bool) -> np.ndarray:
    """Keep a band's pairs whose rows have the same label, or else those whose labels differ."""
    later = np.minimum(np.arange(len(band))[:, None] + np.arange(1, LAGS + 1), len(band) - 1)
    return np.where((labels[:, None] == labels[later]) == keep_same, band, np.nan)


def excess_z(near: np.ndarray, far: np.ndarray) -> float:
    """Divide the difference of two sets of similarities' means by its standard error. NaN is left out."""
    near = near[~np.isnan(near)]
    far = far[~np.isnan(far)]
    if min(len(near), len(far)) < 3:
        return 0
    variance = (near.var() * len(near) + far.var() * len(far)) / (len(near) + len(far) - 2)
    error = np.sqrt(variance * (1 / len(near) + 1 / len(far)))
    return float((near.mean() - far.mean()) / max(error, 1e-9 * np.abs(near).max(), 1e-300))


def serial_z(band: np.ndarray) -> float:
    """Test whether neighbours are more alike than rows 4 to 8 apart. It is N(0, 1) for a random order."""
    return excess_z(band[:, 0], band[:, _FAR]) if len(band) >= FEWEST_ROWS else 0


def has_serial_layer(bands: list[np.ndarray], n_layers: int, may_be_sorted: bool) -> bool:
    """Whether any of a model's layers depends on the order.

    `n_layers` counts those of all models that are tested. If the rows `may_be_sorted`, a layer that only
    falls into blocks does not count.
    """
    critical = -special.ndtri(MODEL_ALPHA / n_layers)
    return any(
        serial_z(band) > critical and not (may_be_sorted and is_sorted_by_category(band)) for band in bands
    )


def is_sorted_by_category(band: np.ndarray) -> bool:
    """Whether the rows can be cut into blocks within which neighbours are no more alike than other rows."""
    size = len(band)
    # The drop at a row: from the pairs among the three rows on each side of it, to the pairs across it.
    padded = np.pad(np.nan_to_num(band[:, :5], nan=np.nanmean(band[:, :5])), ((3, 3), (0, 0)), mode="mean")
    rows = np.arange(size) + 3
    within = [padded[rows + start, lag - 1] for side in (-3, 0) for start, lag in _among_three(side)]
    across = [padded[rows - before, before + after - 1] for before in (1, 2, 3) for after in (0, 1, 2)]
    drop = np.mean(within, axis=0) - np.mean(across, axis=0)
    is_cut = np.zeros(size, dtype=bool)
    # About one standard error of a drop.
    for row in np.argsort(-drop)[: np.count_nonzero(drop > np.nanstd(band[:, _FAR]) / 2)]:
        is_cut[row] = not is_cut[max(row - _SHORTEST_CATEGORY + 1, 0) : row + _SHORTEST_CATEGORY].any()
    inside = masked(band, np.cumsum(is_cut), keep_same=True)
    return excess_z(inside[:, 0], inside[:, 2:8]) < min(serial_z(band) / 2, SERIAL_Z)


def _among_three(first: int) -> list[tuple[int, int]]:
    """List the first row and the lag of each pair among three consecutive rows."""
    return [(first, 1), (first, 2), (first + 1, 1)]


def gap_of(band: np.ndarray) -> int:
    """Find the first lag at which rows are no longer alike: at least 2, and at most a tenth of the rows."""
    longest = int(np.clip(len(band) // 10, 2, LAGS))
    for lag in range(2, longest):
        values = band[:, lag - 1][~np.isnan(band[:, lag - 1])]
        if not len(values) or values.mean() <= 2 * values.std() / np.sqrt(len(values)):
            return lag
    return longest
