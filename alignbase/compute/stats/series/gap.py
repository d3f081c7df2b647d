"""How far apart training and held-out samples must lie."""

from collections.abc import Sequence

import numpy as np

from alignbase.compute.stats.series.channels import centred_in_runs
from alignbase.labelled.dependence import STRETCHES
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.time_folds import gap_in_samples

_SAMPLED_CHANNELS = 200
_UNRELATED = 0.05
# Drifts never die away, so the autocorrelation is taken within pieces of about this many seconds.
_PIECE_SECONDS = 60


def default_gap(series: TimeSeries, delays: Sequence[float]) -> int:
    """Choose the gap between training and held-out samples.

    Parameters
    ----------
    series : TimeSeries
    delays : sequence of float
        In seconds. Two samples share a stimulus if they are closer than the span of these.

    Returns
    -------
    int
        In samples: that span, and twice the lag at which the channels' autocorrelation falls below 0.05.
    """
    clock = series.clock
    span = gap_in_samples(max(delays) - min(delays), clock.interval)
    length = max(min(round(_PIECE_SECONDS / clock.interval), len(clock) // STRETCHES), 8)
    place = np.concatenate([np.arange(run.n_samples) for run in clock.runs])
    pieces = np.cumsum(place % length == 0)
    sample = centred_in_runs(series.values[:: len(series.values) // _SAMPLED_CHANNELS + 1], pieces)
    spectrum = np.fft.rfft(sample, 2 * len(clock))
    covariance = np.fft.irfft(np.square(np.abs(spectrum)).sum(axis=0))[:length]
    is_unrelated = covariance <= _UNRELATED * covariance[0]
    return span + 2 * max(int(is_unrelated.argmax()), 1)
