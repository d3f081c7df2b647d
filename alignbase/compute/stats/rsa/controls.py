"""Every layer's partial Spearman correlation with a target, given any number of control RDMs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.controlled import controlled_table
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.numerics.stacks import consecutive
from alignbase.compute.stats.rsa.bootstrap import GroupScorer
from alignbase.compute.stats.rsa.pairs import PairIndex, PairVectors, design_on
from alignbase.compute.stats.rsa.residuals import (
    NOTHING_LEFT,
    correlations_in_draws,
    curvature,
    partial_correlations,
)
from alignbase.compute.stats.rsa.similarity import SPEARMAN
from alignbase.compute.stats.rsa.standardising import similarities
from alignbase.compute.stats.rsa.unscorable import shared_reason, target_reason
from alignbase.labelled.arrays import RDMs, require_same_items
from alignbase.labelled.raters import Ratings


def predictors(rdms: RDMs) -> np.ndarray:
    """Return the RDMs that stand for a control: the mean of a target's, or all of a model's that exist.

    Parameters
    ----------
    rdms : RDMs
        Shape (n_layers or n_participants, n_pairs).

    Returns
    -------
    ndarray, shape (n_rdms, n_pairs)
        All NaN if the control has no distances at all.
    """
    if rdms.axis == "participant":
        return np.asarray(rdms.pooled.values, dtype=np.float64).mean(axis=0, keepdims=True)
    values = np.asarray(rdms.values, dtype=np.float64)
    defined = ~np.isnan(values).all(axis=1)
    return values[defined] if defined.any() else values


def controlled_scores(
    models: Sequence[RDMs], controls: Sequence[RDMs], target: RDMs, design: Design
) -> list[pl.DataFrame]:
    """Correlate the ranks of each layer and of a target, after regressing the controls' ranks out of both.

    Parameters
    ----------
    models : sequence of RDMs
        Each of shape (n_layers, n_pairs).
    controls : sequence of RDMs
        See `predictors`. All are removed together.
    target : RDMs
        Shape (n_participants, n_pairs). Scores are against the mean, on the pairs that all sides have.
    design : Design
        The target's design. Every draw is ranked and fitted again.

    Returns
    -------
    list of DataFrame
        For each model, whatever the others are, its rows of the table `controlled_layers`. `p` is one-sided,
        for a correlation above 0 and above what a curved relation with the controls would give. The best
        layer also has `p_best`, which is without the luck of picking it.
    """
    require_same_items(target, *models, *controls)
    people = PairVectors.of(target.pooled)
    held = np.vstack(list(map(predictors, controls)))
    mean = people.values.mean(axis=0)
    known = ~np.isnan(mean) & ~np.isnan(held).any(axis=0)
    unusable = target_reason(people) or (None if known.sum() > 3 else "a control has too few distances")
    vectors = list(map(PairVectors.of, models))
    # Models that have the same pairs share the work on the target and the controls.
    alike: dict[bytes, list[int]] = {}
    for number, model in enumerate(vectors):
        shared = known & ~np.isnan(model.values[model.usable()]).any(axis=0)
        alike.setdefault(shared.tobytes(), []).append(number)

    tables = {}
    for mask, numbers in alike.items():
        shared = np.frombuffer(mask, dtype=bool)
        layers = np.vstack([vectors[number].values[:, shared] for number in numbers])
        own_reasons = [reason for number in numbers for reason in vectors[number].reasons]
        reasons = [
            unusable or reason or shared_reason(layer, mean[shared])
            for layer, reason in zip(layers, own_reasons, strict=True)
        ]
        pair_index = PairIndex.condensed(len(target.items)).under(design).select(shared)
        own_design = design_on(design, ~np.isnan(mean), shared)
        found = _given_controls(
            layers, reasons, held[:, shared], people.values[:, shared], people.ratings, pair_index, own_design
        )
        sizes = (len(vectors[number].names) for number in numbers)
        for number, rows in zip(numbers, consecutive(sizes), strict=True):
            scores = LayerScores(
                own_design,
                found.partial[rows],
                {name: drawn[:, rows] for name, drawn in found.draws.items()},
                len(target.items),
                found.reasons[rows],
                n_pairs=np.full(rows.stop - rows.start, shared.sum()),
            )
            tables[number] = controlled_table(scores, found.plain[rows], found.curvature[rows])
    return [tables[number] for number in range(len(models))]


@dataclass(frozen=True, eq=False)
class _Partials:
    """Each layer's `plain` and `partial` correlation, and what `curvature` explains of the second."""

    reasons: list[str | None]
    plain: np.ndarray
    partial: np.ndarray
    curvature: np.ndarray
    draws: Draws


def _given_controls(
    layers: np.ndarray,
    reasons: list[str | None],
    controls: np.ndarray,
    people: np.ndarray,
    ratings: Ratings | None,
    pair_index: PairIndex,
    design: Design,
) -> _Partials:
    """Score the layers that have no reason against it. The others are NaN."""
    found = _Partials(
        list(reasons),
        plain=np.full(len(layers), np.nan),
        partial=np.full(len(layers), np.nan),
        curvature=np.full(len(layers), np.nan),
        draws={name: np.full((design.n_draws, len(layers)), np.nan) for name in design.scheme.drawn},
    )
    rows = np.flatnonzero([reason is None for reason in reasons])
    if not len(rows):
        return found
    rdms = np.vstack([layers[rows], controls])
    mean = people.mean(axis=0)
    with_target = similarities(SPEARMAN, rdms, mean[None])[:, 0]
    partial, share_left = partial_correlations(with_target, similarities(SPEARMAN, rdms, controls))
    found.plain[rows] = with_target[: len(rows)]
    found.partial[rows] = partial
    for position in np.flatnonzero(np.isnan(partial)):
        whose = "layer" if share_left[position] <= NOTHING_LEFT else "target"
        found.reasons[rows[position]] = f"the controls explain all of the order of the {whose}'s RDM"
    if design.n_draws:
        found.curvature[rows] = curvature(mean, layers[rows], controls)
        scorer = GroupScorer(SPEARMAN, pair_index, rdms, np.ascontiguousarray(people), ratings=ratings)
        _, with_controls = correlations_in_draws(rdms, controls, scorer, design)
        for name, drawn in scorer.bootstrap(design, with_mean=False).group.items():
            found.draws[name][:, rows], _ = partial_correlations(drawn, with_controls[name])
    return found
