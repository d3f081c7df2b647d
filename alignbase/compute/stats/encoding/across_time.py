"""Encoding models that are trained at one time point, and tested at every other."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.encoding.blocks import Fitting, ScaledBlock, unit_predictions
from alignbase.compute.stats.encoding.influence import group_influence, inflation_of
from alignbase.compute.stats.encoding.layers import layer_path
from alignbase.compute.stats.encoding.ridge import Features, RidgePath
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.generalization import TimeMatrix
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.folds import Split
from alignbase.labelled.trials import item_means

_BLOCK_VALUES = 2**22


def encode_across_time(
    layers: Sequence[Features],
    target: Embeddings,
    fitting: Fitting,
    design: Design,
    advance: Advance = no_progress,
) -> pl.DataFrame:
    """Correlate each channel's prediction for each time with its held-out responses at every time.

    Parameters
    ----------
    layers, target, fitting, design, advance
        As for `encode_over_time`.

    Returns
    -------
    DataFrame
        From `TimeMatrix.rows`.
    """
    folds = fitting.folds
    times = target.arrays[0]["time"].to_numpy()
    means = [item_means(array, target.items) for array in target.arrays]
    matrix = TimeMatrix(times, len(layers), design)
    for number, layer in enumerate(layers):
        terms = np.zeros((len(folds.fold), len(times), len(times)), np.float32)
        varies = False
        for split in folds.splits:
            path = layer_path(layer, split, fitting)
            varies |= path.rank > 0
            with fitting.device.full_precision():
                for epochs in means:
                    terms[split.test] += _terms(path, split, epochs, len(folds.fold), fitting) / len(means)
            advance(1 / len(layers) / len(folds))
        for time, own in enumerate(terms.swapaxes(0, 1) if varies else ()):
            r = own.sum(axis=0, dtype=np.float64) / len(folds)
            influence = inflation_of(folds) * group_influence(own, folds)
            matrix.add((time, slice(None), number), r.clip(-1, 1), influence)
    return matrix.rows()


def _terms(path: RidgePath, split: Split, epochs: np.ndarray, n_own: int, fitting: Fitting) -> np.ndarray:
    """Return each held-out item's terms in the channels' mean r, shape (n_test, n_trained, n_tested)."""
    size, n_channels, n_times = epochs.shape
    terms = np.zeros((len(split.test), n_times, n_times), np.float32)
    step = max(_BLOCK_VALUES // (size * n_times), 1)
    for start in range(0, n_channels, step):
        block = ScaledBlock.of(split, epochs[:, start : start + step].reshape(size, -1))
        predicted = unit_predictions(block.predict(path, fitting.device).values, split)
        by_time = len(split.test), -1, n_times
        terms += predicted.reshape(by_time).swapaxes(1, 2) @ block.unit_responses(split)[0].reshape(by_time)
    return terms / np.count_nonzero(np.ptp(epochs[:n_own], axis=0), axis=0).clip(1)
