"""Decoding every layer, or the classes, from each participant's channels at one time."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.decoding.decoder import Accuracies, Decoder, DecoderSettings
from alignbase.compute.stats.decoding.outputs import Classes
from alignbase.compute.stats.decoding.tasks import DecodingTask, joined_accuracies
from alignbase.compute.stats.encoding.held_out import HeldOutScores
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.labelled.folds import Folds


def decode(
    tasks: Sequence[DecodingTask], settings: DecoderSettings, folds: Folds, n_items: int
) -> tuple[HeldOutScores, Frames]:
    """Predict the outputs from each participant's channels, by cross-validated ridge regression.

    Parameters
    ----------
    tasks : sequence of DecodingTask
    settings : DecoderSettings
    folds : Folds
        The target's, whose tested groups are the units of inference.
    n_items : int
        The number of the target's items.

    Returns
    -------
    held_out : HeldOutScores
        What the inference needs.
    frames : dict of DataFrame
        "decoding_fits" has a row for each participant and layer. For classes, "confusions" has one for each
        true and predicted class, numbered from 0.
    """
    parts = [
        Decoder(task.decoded, task.folds, settings.penalties).decode(
            list(map(settings.channels, task.people)), with_details=True
        )
        for task in tasks
    ]
    found = joined_accuracies(parts, len(folds.tested_groups))
    decoded = tasks[0].decoded
    held_out = HeldOutScores(
        LinearScores(found.values[:, 0], found.widened(decoded.chance)[:, :, 0]),
        n_items,
        chance=decoded.chance,
        n_choices=max(task.n_choices for task in tasks),
    )
    fits = pl.concat(map(_fit_rows, tasks, parts))
    position = np.arange(len(found.values)).repeat(decoded.n_layers) + 1
    frames = {"decoding_fits": fits.hstack(to_frame(participant=position, position=position))}
    if isinstance(decoded, Classes):
        frames["confusions"] = _confusions(found.details.reshape(len(found.values), decoded.n_classes, -1))
    return held_out, frames


def _fit_rows(task: DecodingTask, found: Accuracies) -> pl.DataFrame:
    decoded = task.decoded
    accuracy = found.values[:, 0].ravel()
    if isinstance(decoded, Classes):
        own: dict[str, object] = {"n_classes": decoded.n_classes}
    else:
        others = np.where(np.isnan(accuracy), np.nan, found.details.reshape(-1, 2).T / len(task.folds))
        own = {"rank_accuracy": others[0], "two_vs_two": others[1]}
    return to_frame(
        layer=np.tile(np.arange(decoded.n_layers) + 1, len(task.people)),
        accuracy=accuracy,
        chance=decoded.chance,
        **own,
        n_channels=np.repeat([person.shape[1] for person in task.people], decoded.n_layers),
        n_folds=len(task.folds),
        n_held_out=np.count_nonzero(task.folds.fold >= 0),
        n_groups=len(task.folds.tested_groups),
    )


def _confusions(counts: np.ndarray) -> pl.DataFrame:
    """Take counts of shape (n_participants, n_true, n_predicted). Each participant weighs the same."""
    shares = counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    true, predicted = np.indices(counts.shape[1:]).reshape(2, -1)
    return to_frame(
        true_class=true,
        predicted_class=predicted,
        share=shares.mean(axis=0).ravel(),
        n=counts.sum(axis=0).ravel().astype(np.int64),
    )
