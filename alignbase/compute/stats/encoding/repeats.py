"""The noise ceiling that the spread of repeated trials sets."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from alignbase.labelled.folds import Folds
from alignbase.labelled.items import positions


def channel_ceilings(
    array: xr.DataArray, items: Sequence[str], means: np.ndarray, folds: Folds
) -> np.ndarray:
    """Estimate the correlation that the true responses would have with the mean of the measured trials.

    Parameters
    ----------
    array : DataArray, shape (n_items or n_trials, n_channels)
        One participant's responses.
    items : sequence of str
        The items, in the order of `means`.
    means : ndarray, shape (n_items, n_channels)
        From `item_means`.
    folds : Folds
        The variance is that within folds, as r's is.

    Returns
    -------
    ndarray, shape (n_channels,)
        √(1 − σ² mean(1 / n) / v), where σ² is the variance among an item's trials, n an item's number of
        trials, and v the variance of the means. NaN if no item repeats.
    """
    rows = positions(items, array["item"].to_numpy())
    counts = np.bincount(rows)[: len(folds.fold)]  # without the items of a target that is trained on
    values = array.to_numpy()
    noise = np.zeros(array.shape[1:])
    for row in np.flatnonzero(counts > 1):
        noise += np.square(values[rows == row] - means[row], dtype=np.float64).sum(axis=0)
    splits = folds.splits
    # Centring copies the training items, so it is done only where it matters.
    held_out = (
        split.detrended(means[split.test] if split.run_sets is None else split.centred(means)[1])
        for split in splits
    )
    within_folds = [values.var(axis=0, ddof=1, dtype=np.float64) for values in held_out]
    variance = np.average(within_folds, axis=0, weights=[len(split.test) - 1 for split in splits])
    with np.errstate(divide="ignore", invalid="ignore"):
        of_means = noise / (counts - 1).sum() * np.mean(1 / counts[folds.fold >= 0])
        return np.sqrt(np.clip(1 - of_means / variance, 0, 1))
