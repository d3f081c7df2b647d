"""Decoding at each time point, and from each time point at every other."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.decoding.decoder import Decoder, DecoderSettings
from alignbase.compute.stats.decoding.tasks import DecodingTask, joined_accuracies
from alignbase.compute.stats.inference.courses import held_out_course
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.generalization import TimeMatrix
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.frames import Frames
from alignbase.compute.stats.numerics.parallel import Advance, no_progress


def _decoders(tasks: Sequence[DecodingTask], settings: DecoderSettings) -> list[Decoder]:
    return [Decoder(task.decoded, task.folds, settings.penalties, is_reused=True) for task in tasks]


def decode_over_time(
    tasks: Sequence[DecodingTask],
    settings: DecoderSettings,
    times: np.ndarray,
    n_items: int,
    design: Design,
    advance: Advance = no_progress,
) -> Frames:
    """Train and test a decoder at each time.

    Parameters
    ----------
    tasks : sequence of DecodingTask
        Their participants' epochs have the shape (n_rows, n_channels, n_times).
    settings : DecoderSettings
    times : ndarray, shape (n_times,)
    n_items : int
        The number of the target's items.
    design : Design
        The target's `Design.for_held_out`, which deals the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    dict of DataFrame
        Those of `held_out_course`.
    """
    decoders = _decoders(tasks, settings)
    chance = tasks[0].decoded.chance

    def scores() -> Iterator[LinearScores]:
        for time in range(len(times)):
            parts = [
                decoder.decode([settings.channels(epochs[..., time]) for epochs in task.people])
                for decoder, task in zip(decoders, tasks, strict=True)
            ]
            found = joined_accuracies(parts, design.items.size)
            yield LinearScores(found.values[:, 0], found.widened(chance)[:, :, 0])
            advance(1 / len(times))

    return held_out_course(scores(), times, n_items, design, chance=chance)


def decode_across_time(
    tasks: Sequence[DecodingTask],
    settings: DecoderSettings,
    times: np.ndarray,
    design: Design,
    advance: Advance = no_progress,
) -> pl.DataFrame:
    """Train a decoder at each time, and test it at every time. Return the rows of a `TimeMatrix`."""
    decoders = _decoders(tasks, settings)
    decoded = tasks[0].decoded
    matrix = TimeMatrix(times, decoded.n_layers, design, decoded.chance)
    for time in range(len(times)):
        parts = [
            decoder.decode([settings.at_every_time(epochs, time) for epochs in task.people], len(times))
            for decoder, task in zip(decoders, tasks, strict=True)
        ]
        found = joined_accuracies(parts, design.items.size)
        matrix.add((time,), found.values.mean(axis=0), found.widened(decoded.chance).mean(axis=1))
        advance(1 / len(times))
    return matrix.rows()
