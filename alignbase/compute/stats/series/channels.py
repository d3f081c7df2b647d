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


def centred_in_runs(values: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Take each run's mean off the last axis, whose samples are of these `runs`, one run after another."""
    centred = np.empty_like(values)
    edges = np.append(np.unique(runs, return_index=True)[1], len(runs))
    for own in map(slice, edges[:-1], edges[1:]):
        np.subtract(values[..., own], values[..., own].mean(axis=-1, keepdims=True), out=centred[..., own])
    return centred
