"""Encoding models at each time point. Time points share the eigendecompositions, as participants do."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

import numpy as np
import polars as pl

from alignbase.compute.stats.encoding.blocks import Fitting
from alignbase.compute.stats.encoding.layers import channel_frame, fit_layers
from alignbase.compute.stats.encoding.repeats import channel_ceilings
from alignbase.compute.stats.encoding.ridge import Features
from alignbase.compute.stats.encoding.totals import ChannelScores
from alignbase.compute.stats.inference.courses import held_out_course
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.numerics.frames import Frames
from alignbase.compute.stats.numerics.parallel import Advance, no_progress, scale_progress
from alignbase.compute.stats.numerics.stacks import consecutive
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.trials import item_means

TERMS_BYTES = 256 * 2**20


def encode_over_time(
    layers: Sequence[Features],
    target: Embeddings,
    fitting: Fitting,
    design: Design,
    advance: Advance = no_progress,
) -> Frames:
    """Predict every channel at every time from every layer.

    Parameters
    ----------
    layers : sequence of Features
        Each of shape (n_items, n_features).
    target : Embeddings
        Each participant's responses, shape (n_items or n_trials, n_channels, n_times).
    fitting : Fitting
        The folds and the penalties.
    design : Design
        The target's `Design.for_held_out`, which deals the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    dict of DataFrame
        Those of `held_out_course`, and "channels".
    """
    times = target.arrays[0]["time"].to_numpy()
    n_people = len(target.arrays)
    means = [item_means(array, target.items) for array in target.arrays]
    step = max(TERMS_BYTES // (64 * len(target.items) * n_people * len(layers)), 1)
    ceilings = [
        channel_ceilings(array, target.items, own, fitting.folds)
        for array, own in zip(target.arrays, means, strict=True)
    ]
    channels: list[ChannelScores] = []

    def scores() -> Iterator[LinearScores]:
        for block in np.split(np.arange(len(times)), range(step, len(times), step)):
            # Each participant at each time is fitted as one more participant.
            responses = [np.ascontiguousarray(person[..., time]) for time in block for person in means]
            held_out = fit_layers(
                layers, responses, fitting, scale_progress(advance, len(block) / len(times)), n_people
            )
            channels.extend(held_out.channels)
            yield from map(held_out.r.linear.of_participants, consecutive([n_people] * len(block)))

    by_time = np.mean([np.ma.masked_invalid(own).mean(axis=0).filled(np.nan) for own in ceilings], axis=0)
    ceiling = np.broadcast_to(by_time[:, None], (len(times), len(layers)))
    frames = held_out_course(scores(), times, len(fitting.folds.fold), design, ceiling=ceiling)
    by_channel = [
        channel_frame(array, person, _side_by_side(channels[person::n_people]), ceilings[person].ravel())
        for person, array in enumerate(target.arrays)
    ]
    return frames | {"channels": pl.concat(by_channel)}


def _side_by_side(by_time: Sequence[ChannelScores]) -> ChannelScores:
    """Join one participant's scores at all times, with each channel's time points adjacent."""
    stacked = (
        np.stack([getattr(at, field.name) for at in by_time], axis=-1) for field in fields(ChannelScores)
    )
    return ChannelScores(*(values.reshape(len(values), -1) for values in stacked))
