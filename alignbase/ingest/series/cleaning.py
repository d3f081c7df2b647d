"""Preparing one run's samples: averaging, drift removal and z-scoring."""

import numpy as np

from alignbase.errors import InputError
from alignbase.extras import require

_VALUES_AT_ONCE = 2**22
# A channel whose spread is below this share of its mean is constant, but for float32's rounding.
_ROUNDING = 1e-6


def decimated(values: np.ndarray, factor: int) -> np.ndarray:
    """Average each `factor` samples in a row of (n_samples, n_channels)."""
    count = len(values) // factor
    return (
        values[: count * factor].reshape(count, factor, -1).mean(axis=1, dtype=np.float64).astype(np.float32)
    )


def clean(where: str, values: np.ndarray, interval: float, high_pass: float | None) -> tuple[np.ndarray, int]:
    """Z-score each channel of one run, in place.

    Parameters
    ----------
    where : str
        Names the run in messages.
    values : ndarray of float32, shape (n_samples, n_channels)
        A sample that is NaN in all channels is censored, and becomes the mean.
    interval : float
        In seconds.
    high_pass : float, optional
        In Hz. Slower drifts are first regressed out, by nilearn's cosine basis.

    Returns
    -------
    varies : ndarray of bool, shape (n_channels,)
        The other channels are constant or NaN throughout, and become 0.
    n_censored : int
    """
    step = max(_VALUES_AT_ONCE // len(values), 1)
    blocks = [slice(start, start + step) for start in range(0, values.shape[1], step)]
    is_censored = np.ones(len(values), dtype=bool)
    for block in blocks:
        is_censored &= np.isnan(values[:, block]).all(axis=1)
    if 2 * is_censored.sum() > len(values):
        raise InputError(
            f"{where}: most of its samples are NaN or marked as bad. Name it in `exclude_participants`."
        )
    drifts = _drifts(where, len(values), interval, high_pass)[~is_censored]
    basis = np.linalg.qr(drifts)[0]
    varies = np.zeros(values.shape[1], dtype=bool)
    for block in blocks:
        kept = values[~is_censored, block].astype(np.float64)
        kept[:, np.isnan(kept).all(axis=0)] = 0
        for sample, channel in np.argwhere(~np.isfinite(kept)):
            raise InputError(
                f"{where}: channel {block.start + channel + 1:,} is missing or infinite in sample "
                f"{np.flatnonzero(~is_censored)[sample] + 1:,}. Make it NaN in all samples to leave it out, "
                "or all channels NaN there to censor the sample."
            )
        size = np.abs(kept.mean(axis=0))
        kept -= basis @ (basis.T @ kept)
        spread = kept.std(axis=0)
        varies[block] = spread > _ROUNDING * size
        values[~is_censored, block] = kept / np.where(varies[block], spread, np.inf)
    values[is_censored] = 0
    return varies, int(is_censored.sum())


def _drifts(where: str, n_samples: int, interval: float, high_pass: float | None) -> np.ndarray:
    """Return the constant and any cosines, shape (n_samples, n_drifts)."""
    if high_pass is None:
        return np.ones((n_samples, 1))
    n_cosines = int(2 * n_samples * interval * high_pass)
    if high_pass * interval > 0.25 or n_cosines * n_samples > 2**27:
        remedy = (
            "For drifts slower than 128 s, give 0.0078"
            if high_pass * interval > 0.25
            else "Filter it with MNE"
        )
        raise InputError(
            f"{where}: `high_pass` is in Hz, and {high_pass:g} is too high for this recording. {remedy}."
        )
    if not n_cosines:
        raise InputError(f"{where} is too short to have a drift below the `high_pass` of {high_pass:g} Hz.")
    require("brain", "Removing drifts")
    from nilearn.glm.first_level import make_first_level_design_matrix

    times = interval * np.arange(n_samples)
    return make_first_level_design_matrix(times, drift_model="cosine", high_pass=high_pass).to_numpy()
