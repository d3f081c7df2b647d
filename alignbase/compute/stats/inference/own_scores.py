"""Each participant's own scores, with their draws of items.

A mean RDM gets less noisy with more people, so every score against it rises with the size of the group. Own
scores do not. They are what different people are compared by.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute.stats.encoding.held_out import HeldOutScores
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.numerics.parallel import Advance, no_progress, scale_progress
from alignbase.labelled.arrays import Embeddings, RDMs, pair_places
from alignbase.labelled.triplets import Triplets
from alignbase.labelled.wide import each_row


def score_participants(
    scorer: Callable[..., list[LayerScores]],
    models: Sequence[Any],
    target: Any,
    design: Design,
    advance: Advance = no_progress,
) -> list[list[LayerScores]]:
    """Score several models against each of a target's participants alone, all in the same draws of items.

    Parameters
    ----------
    scorer : callable
        A measure's `score`, with its options.
    models, target
        As that takes them.
    design : Design
        The target's, as it applies to the measure.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    list of list of LayerScores
        For each model, those of each participant.
    """
    alone = replace(design.for_one_participant(), rater_dof=0, raters=()).with_resampling(permutations=0)
    size = design.participants.size
    by_participant = [
        scorer(own_models, own_target, alone, scale_progress(advance, 1 / size))
        for own_models, own_target in _one_by_one(models, target, size)
    ]
    return [list(people) for people in zip(*by_participant, strict=True)]


def _one_by_one(models: Sequence[Any], target: Any, size: int) -> Iterator[tuple[Sequence[Any], Any]]:
    """Yield what a scorer takes for each participant."""
    if size == 1:
        yield models, target
    elif isinstance(target, Triplets):
        assert target.raters is not None
        for rater in range(size):
            yield models, target.keep(target.raters.positions == rater)
    elif isinstance(target, RDMs) and (ratings := target.ratings):
        pairs = pair_places(ratings.ends[0], ratings.ends[1], len(target.items))
        for rater, name in enumerate(ratings.raters.names):
            is_own = ratings.raters.positions == rater
            distances = np.full(target.values.shape[1], np.nan)
            distances[pairs[is_own]] = ratings.values[is_own]
            yield models, RDMs(target.items, [name], distances[None], target.axis)
    elif isinstance(target, RDMs):
        # As in the group's scores, a pair that someone lacks counts for nobody, unless few would be left.
        is_lacking = np.zeros(target.values.shape[1], dtype=bool)
        for distances in each_row(target.values) if target.pooled is target else ():
            is_lacking |= np.isnan(distances)
        for name, distances in zip(target.names, each_row(target.values), strict=True):
            yield models, target.with_values(np.where(is_lacking, np.nan, distances)[None], [name])
    elif isinstance(target, Embeddings):
        for name, responses in zip(target.names, target.arrays, strict=True):
            yield models, Embeddings(target.items, [name], [responses], target.axis)
    else:
        fits = list(map(HeldOutScores.from_frame, models))
        for person in range(size):
            own = slice(person, person + 1)
            yield [replace(fit, linear=fit.linear.of_participants(own)).to_frame() for fit in fits], target


def own_scores_frame(people: Sequence[LayerScores]) -> pl.DataFrame:
    """Lay out one model's result of `score_participants` for the store."""
    frames = []
    for position, scores in enumerate(people):
        draws = {name: drawn for name, drawn in scores.draws.items() if name in scores.design.scheme.drawn}
        frames.append(replace(scores, draws=draws).to_frame().with_columns(participant=position))
    return pl.concat(frames, how="diagonal_relaxed")


def read_own_scores(frame: pl.DataFrame) -> list[LayerScores]:
    """Read a result of `own_scores_frame`."""
    return [LayerScores.from_frame(rows) for rows in frame.partition_by("participant")]
