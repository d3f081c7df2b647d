"""From a vector for each event to a row for each sample, at each delay."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import sparse

from alignbase.labelled.series import SAME_TIME, Clock
from alignbase.labelled.timeline import Events

Resampler = Literal["lanczos", "overlap", "onset"]
LOBES = 3
# Onsets are often rounded to a hundredth of a second.
_SAME_SAMPLE = 0.02


def default_resampler(events: Events, interval: float) -> Resampler:
    """Choose as the field does: Lanczos for words in fMRI, impulses in EEG, and overlap for what lasts."""
    if events.are_levels:
        return "overlap"
    if np.median(events.offset - events.onset) < interval * (1 - SAME_TIME):
        return "lanczos"
    return "onset" if events.are_words and interval < 0.25 else "overlap"


def delay_weights(
    events: Events, clock: Clock, delays: Sequence[float], resampler: Resampler
) -> list[sparse.csr_array]:
    """Weigh each event in each sample, at each delay.

    A sample at time t takes the stimulus at s = t − delay, from the events of its own story alone.

    Parameters
    ----------
    events : Events
        Its `stories` are those that the clock names.
    clock : Clock
    delays : sequence of float
        In seconds. They need not be multiples of the interval Δ.
    resampler : {"lanczos", "overlap", "onset"}
        "lanczos" gives an event with its middle at m the weight sinc(x) sinc(x / 3), where x = (s − m) / Δ
        and |x| < 3. "overlap" gives it the share of the span s ± Δ / 2 that it covers. "onset" gives it 1
        in the sample that is nearest to its onset. Where every event begins with a sample, as features for
        each volume do, "overlap" takes the span from s to s + Δ, so that each stays with its sample.

    Returns
    -------
    list of sparse arrays, each (n_samples, n_events)
    """
    weights = []
    for delay in delays:
        runs = []
        for run in clock.runs:
            rows = np.flatnonzero(events.story == events.stories.index(run.story))
            begins = (events.onset[rows] - run.start) / clock.interval
            is_sampled = np.allclose(begins, begins.round(), rtol=0, atol=_SAME_SAMPLE)
            shift = 0.5 if resampler == "overlap" and not is_sampled else 0
            # In samples from the run's first, rounded so that an edge that is meant for a sample hits it.
            onset, offset = (
                ((times[rows] + delay - run.start) / clock.interval + shift).round(6)
                for times in (events.onset, events.offset)
            )
            sample, event, weight = _RESAMPLERS[resampler](onset, offset, run.n_samples)
            is_inside = (sample >= 0) & (sample < run.n_samples)
            places = sample[is_inside], rows[event[is_inside]]
            runs.append(sparse.csr_array((weight[is_inside], places), (run.n_samples, len(events))))
        weights.append(sparse.vstack(runs, format="csr"))
    return weights


def delayed(values: np.ndarray, weights: Sequence[sparse.csr_array]) -> np.ndarray:
    """Turn (n_events, n_features) into float32 (n_samples, n_delays × n_features), delay by delay."""
    exact = values.astype(np.float64)
    return np.hstack([(own @ exact).astype(np.float32) for own in weights])


_Weights = tuple[np.ndarray, np.ndarray, np.ndarray]  # samples, events, and the weight of each such pair


def _lanczos(onset: np.ndarray, offset: np.ndarray, _: int) -> _Weights:
    middle = (onset + offset) / 2
    sample = np.floor(middle).astype(np.int64)[:, None] + np.arange(1 - LOBES, LOBES + 1)
    distance = sample - middle[:, None]
    weight = np.sinc(distance) * np.sinc(distance / LOBES)
    return sample.ravel(), np.arange(len(middle)).repeat(2 * LOBES), weight.round(12).ravel()


def _overlap(onset: np.ndarray, offset: np.ndarray, n_samples: int) -> _Weights:
    first = np.floor(onset).clip(0, n_samples).astype(np.int64)
    counts = np.ceil(offset).clip(0, n_samples).astype(np.int64) - first
    event = np.arange(len(onset)).repeat(counts)
    sample = first[event] + np.arange(len(event)) - (np.cumsum(counts) - counts)[event]
    return sample, event, np.minimum(offset[event], sample + 1) - np.maximum(onset[event], sample)


def _onset(onset: np.ndarray, _: np.ndarray, __: int) -> _Weights:
    return np.floor(onset + 0.5).astype(np.int64), np.arange(len(onset)), np.ones(len(onset))


_RESAMPLERS = {"lanczos": _lanczos, "overlap": _overlap, "onset": _onset}
