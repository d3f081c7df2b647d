"""Encoding models that are trained at one time point, and tested at every other."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.encoding.blocks import Fitting, ScaledBlock, unit_predictions
from alignbase.compute.stats.encoding.influence import group_influence, inflation_of
from alignbase.compute.stats.encoding.layers import layer_path
from alignbase.compute.stats.encoding.ridge import Features, RidgePath
from alignbase.compute.stats.encoding.training_noise import Alignment, over_predicted_lengths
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
        paths = [layer_path(layer, split, fitting) for split in folds.splits]
        if any(path.rank for path in paths):
            with fitting.device.full_precision():
                for time, (r, influence) in enumerate(_matrix(paths, means, fitting)):
                    matrix.add((time, slice(None), number), r, influence)
        advance(1 / len(layers))
    return matrix.rows()


def _matrix(
    paths: Sequence[RidgePath], people: Sequence[np.ndarray], fitting: Fitting
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each training time's mean r at every testing time, and the groups' influence on it."""
    folds = fitting.folds
    n_times = people[0].shape[-1]
    terms = np.zeros((len(folds.fold), n_times, n_times), np.float32)

    def training_terms(path: RidgePath, split: Split) -> np.ndarray:
        """Fill in the held-out items' terms on the way."""
        of_all = sum(_terms(path, split, epochs, fitting) for epochs in people) / len(people)
        terms[split.test], of_training = np.split(of_all, [len(split.test)])
        return of_training

    alignment = Alignment.of(map(training_terms, paths, folds.splits), folds)
    for time, own in enumerate(terms.swapaxes(0, 1)):
        r = (own.sum(axis=0, dtype=np.float64) / len(folds)).clip(-1, 1)
        influence = inflation_of(folds) * group_influence(own, folds)
        at_time = Alignment(alignment.values[None, time], alignment.influence[:, None, time])
        yield r, at_time.widened(r[None], influence[:, None])[:, 0]


def _terms(path: RidgePath, split: Split, epochs: np.ndarray, fitting: Fitting) -> np.ndarray:
    """Return the held-out items' terms in the channels' mean r, then the training items' in their alignment.

    The shape is (n_test + n_train, n_training_times, n_testing_times).
    """
    size, n_channels, n_times = epochs.shape
    n_rows = len(split.test) + len(split.train)
    terms = np.zeros((n_rows, n_times, n_times), np.float32)
    step = max(_BLOCK_VALUES // (size * n_times), 1)
    for start in range(0, n_channels, step):
        block = ScaledBlock.of(split, epochs[:, start : start + step].reshape(size, -1))
        measured, _ = block.unit_responses(split)
        predicted = unit_predictions(block.predict(path, fitting.device).values, split)
        hat = path.hat_matrix(block.fitted)
        fitted = over_predicted_lengths(hat, block.fitted)
        trained = np.vstack([predicted, fitted]).reshape(n_rows, -1, n_times)
        tested = np.vstack([measured, hat.T @ measured]).reshape(n_rows, -1, n_times)
        terms += trained.swapaxes(1, 2) @ tested
    return terms / np.count_nonzero(np.ptp(epochs[: len(fitting.folds.fold)], axis=0), axis=0).clip(1)
