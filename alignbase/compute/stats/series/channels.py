"""Going through a recording's channels, which may lie in a file, a block at a time."""

import numpy as np

from alignbase.labelled.wide import release

_BLOCK_VALUES = 2**22


def channel_blocks(values: np.ndarray) -> list[slice]:
    """Cut the rows of (n_channels, n_samples) into blocks."""
    size = max(_BLOCK_VALUES // values.shape[1], 64)
    return [slice(start, min(start + size, len(values))) for start in range(0, len(values), size)]


def read_block(values: np.ndarray, channels: slice) -> np.ndarray:
    """Return some channels, and give back the memory that earlier ones took."""
    release(values)
    return values[channels]


def spans_of(labels: np.ndarray) -> list[slice]:
    """Return the span of each value among labels that never fall."""
    edges = np.append(np.unique(labels, return_index=True)[1], len(labels))
    return list(map(slice, edges[:-1], edges[1:]))


def centred_in_runs(values: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Take each run's mean off the last axis, whose samples are of these `runs`, one run after another."""
    centred = np.empty_like(values)
    for own in spans_of(runs):
        np.subtract(values[..., own], values[..., own].mean(axis=-1, keepdims=True), out=centred[..., own])
    return centred


def detrended_in_runs(centred: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Take each run's linear trend off a result of `centred_in_runs`, shape (n_channels, n_samples)."""
    detrended = np.empty_like(centred)
    for own in spans_of(runs):
        time = np.linspace(-1, 1, own.stop - own.start, dtype=centred.dtype)
        detrended[:, own] = centred[:, own] - np.outer(centred[:, own] @ time / (time @ time), time)
    return detrended
