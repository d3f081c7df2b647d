"""RSA at each time point."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.courses import Course
from alignbase.compute.stats.inference.design import Design, with_fewer_permutations
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.max_statistic import corrected_p, sign_flip_p
from alignbase.compute.stats.maps.unit_layers import UnitLayers, unit_layers_of
from alignbase.compute.stats.numerics.frames import Frames
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.compute.stats.rsa.bootstrap import GroupScorer
from alignbase.compute.stats.rsa.ceiling import noise_ceiling
from alignbase.compute.stats.rsa.pairs import design_on
from alignbase.compute.stats.rsa.similarity import SPEARMAN, Similarity
from alignbase.labelled.arrays import RDMMovies, RDMs


def score_over_time(
    models: Sequence[RDMs],
    controls: Sequence[RDMs],
    target: RDMMovies,
    design: Design,
    advance: Advance = no_progress,
    similarity: Similarity = SPEARMAN,
) -> list[Frames]:
    """Score every layer against the participants' mean RDM at each time.

    Parameters
    ----------
    models, controls : sequence of RDMs
        On the target's items. With controls, scores are partial Spearman correlations, and have no bootstrap.
    target : RDMMovies
        Shape (n_participants, n_times, n_pairs).
    design : Design
        The target's design, which deals the permutations and the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.
    similarity : Similarity
        As `UnitLayers` takes it.

    Returns
    -------
    list of dict of DataFrame
        For each model, those of `Course.frames`. `p` is from permuting items, and `p_participants` from
        flipping the signs of the participants' scores. Both are corrected over times and layers.
    """
    design = with_fewer_permutations(design)
    times = range(len(target.times))
    if target.raters:
        means = np.array([target.pooled_at(time).values.mean(axis=0) for time in times])
    else:
        means = target.values.mean(axis=0)
    frames = {}
    for prepared, rows_by_model in unit_layers_of(similarity, models, controls, target.known_pairs, design):
        own_design = design_on(design, target.known_pairs, prepared.known)
        pooled = prepared.units(means)
        scores, tested = prepared.scores(pooled)
        statistics = prepared.test_statistics(pooled, scores, tested)
        maxima = prepared.permuted_maxima(pooled)
        by_participant = [
            own.scores(own.units(movie))
            for own, movie in zip(map(prepared.on, target.own_pairs), target.values, strict=True)
        ]
        single, single_tested = np.stack(by_participant, axis=1)

        layers = np.vstack([models[number].values for number in rows_by_model])[:, prepared.known]
        estimates = []
        for time, at_time in enumerate(scores):
            if design.n_draws and not controls:
                people = target.pooled_at(time) if target.raters else target.at(time)
                estimates.append(_bootstrap(at_time, layers, people, prepared, own_design))
            advance(len(rows_by_model) / len(models) / len(scores))
        for number, rows in rows_by_model.items():
            course = Course(
                own_design,
                target.times,
                scores[:, rows],
                single[..., rows],
                [at_time[rows] for at_time in estimates],
            )
            frames[number] = course.frames(
                len(target.items),
                p=corrected_p(statistics[:, rows], maxima[:, rows].max(axis=1)),
                p_participants=sign_flip_p(single_tested[..., rows], design),
                participant_mean=single[..., rows].mean(axis=0),
            )
    return [frames[number] for number in range(len(models))]


def _bootstrap(
    scores: np.ndarray, layers: np.ndarray, people: RDMs, prepared: UnitLayers, design: Design
) -> Estimates:
    """Give the layers' scores at one time their errors."""
    has_score = ~np.isnan(scores)
    draws = {name: np.zeros((design.n_draws, len(scores))) for name in design.scheme.drawn}
    if has_score.any():
        arrays = np.ascontiguousarray(layers[has_score]), people.values.compress(prepared.known, axis=1)
        scorer = GroupScorer(
            prepared.similarity, prepared.pair_index, *arrays, ratings=people.ratings
        ).whitened()
        for name, drawn in scorer.bootstrap(design, with_mean=False).group.items():
            draws[name][:, has_score] = drawn
    return Estimates.of(scores, draws, design.scheme)


def ceilings_over_time(target: RDMMovies, design: Design, similarity: Similarity = SPEARMAN) -> pl.DataFrame:
    """Give the `lower` and `upper` of `noise_ceiling` at each `time`."""
    untested = design.with_resampling(permutations=0)
    rows = [noise_ceiling(similarity, target.at(time), untested) for time in range(len(target.times))]
    return pl.concat(rows, how="diagonal_relaxed").with_columns(time=target.times)
