"""The noise ceiling that the spread of repeated trials sets."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from alignbase.labelled.folds import Folds
from alignbase.labelled.items import positions
from alignbase.labelled.trials import group_means, run_numbers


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
        √(1 − (σ² mean(1 / n) + τ² u) / v). Here σ² is the variance of a trial, τ² that of a run's offset, n
        an item's number of trials, u the variance of the items' shares in the runs, and v the variance of
        the means. NaN if no item repeats.
    """
    rows = positions(items, array["item"].to_numpy())
    is_own = rows < len(folds.fold)  # and not of a target that is trained on
    runs = run_numbers(array)
    by_run = np.zeros((len(folds.fold), runs.max() + 1))
    np.add.at(by_run, (rows[is_own], runs[is_own]), 1)
    counts = by_run.sum(axis=1)
    values = array.to_numpy()
    squares = np.zeros(array.shape[1:])
    run_sums = np.zeros((by_run.shape[1], *array.shape[1:]))
    for trial in np.flatnonzero(is_own):
        if counts[rows[trial]] > 1:
            residual = values[trial].astype(np.float64) - means[rows[trial]]
            squares += np.square(residual)
            run_sums[runs[trial]] += residual
    of_trials, of_runs = _variance_components(squares, run_sums, by_run)
    splits = folds.splits
    # Centring copies the training items, so it is done only where it matters.
    held_out = (
        split.detrended(means[split.test] if split.run_sets is None else split.centred(means)[1])
        for split in splits
    )
    within_folds = [values.var(axis=0, ddof=1, dtype=np.float64) for values in held_out]
    variance = np.average(within_folds, axis=0, weights=[len(split.test) - 1 for split in splits])
    of_means = of_trials * np.mean(1 / counts[folds.fold >= 0]) + of_runs * _unevenness(by_run, folds)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(np.clip(1 - of_means / variance, 0, 1))


def _variance_components(
    squares: np.ndarray, run_sums: np.ndarray, by_run: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate σ² and τ² by the analysis of variance of trials = item + run + noise.

    `squares` and `run_sums` are of the trials less their items' means. `by_run` counts each item's trials in
    each run.
    """
    counts = by_run.sum(axis=1, keepdims=True)
    dof = (counts - 1).sum()
    # The products of the runs' indicators, once each item's mean is off them.
    values, axes = np.linalg.eigh(np.diag(by_run.sum(axis=0)) - by_run.T @ (by_run / counts))
    is_told = values > 1e-8
    rank = np.count_nonzero(is_told)
    if not 0 < rank < dof:
        return squares / (dof or np.nan), np.zeros_like(squares)
    explained = np.square(np.tensordot((axes[:, is_told] / np.sqrt(values[is_told])).T, run_sums, 1)).sum(
        axis=0
    )
    of_trials = np.maximum(squares - explained, 0) / (dof - rank)
    return of_trials, np.maximum(explained - rank * of_trials, 0) / values.sum()


def _unevenness(by_run: np.ndarray, folds: Folds) -> float:
    """Return u, which is 0 if all items have the same runs. It is taken within sets that have intercepts."""
    shares = by_run / by_run.sum(axis=1, keepdims=True)
    sets = np.zeros(len(shares), np.int64) if folds.run_sets is None else folds.run_sets
    centred = shares - group_means(shares, sets, sets.max() + 1)[sets]
    return float(np.square(centred[folds.fold >= 0]).sum(axis=1).mean())
