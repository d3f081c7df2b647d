"""A model's best layer with its counterpart's best layer held constant: the concept paper's ablation."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.max_statistic import max_t, simultaneous_test
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.compute.stats.numerics.stacks import consecutive
from alignbase.compute.stats.rsa.bootstrap import GroupScorer
from alignbase.compute.stats.rsa.pairs import PairIndex, PairVectors, design_on, submatrix
from alignbase.compute.stats.rsa.paper import paper_difference_p, paper_residual, paper_score_p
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

Columns = dict[str, object]


@dataclass(frozen=True, eq=False)
class _Ablation:
    """The layers of a model and its controls on the `shared` pairs, and their plain scores.

    `sides` holds the rows of the model, then those of each control. `picked` is the best row of each.
    `curvature` is the part of their partial correlation that the controls explain, though not linearly.
    """

    shared: np.ndarray
    layers: np.ndarray
    scores: np.ndarray
    sides: list[np.ndarray]
    picked: np.ndarray
    curvature: float


@dataclass
class _Fit:
    """A row of `partial_scores`, the two tests of its difference, and what to resample if it has a score."""

    row: Columns
    paper_test: Columns = field(default_factory=dict)
    test: Columns = field(default_factory=dict)
    ablation: _Ablation | None = None


def partial_scores(ablations: Sequence[Sequence[RDMs]], target: RDMs, design: Design) -> list[Frames]:
    """Correlate the ranks of a model and a target after regressing the controls' ranks out of both.

    Parameters
    ----------
    ablations : sequence of sequence of RDMs
        Each is a model and then one or more controls, of shape (n_layers, n_pairs). All are taken at the
        layer with the best plain score, on the pairs that all of them have. To fix a layer, pass it alone.
    target : RDMs
        One RDM for each participant, shape (n_participants, n_pairs).
    design : Design
        The target's design. The intervals and tests allow for the picking of the layers.

    Returns
    -------
    list of dict of DataFrame
        For each ablation, whatever the others are, a row of the table "partial_scores" and two of
        "comparisons". `partial_rho_p` is one-sided, for a partial correlation above 0 and above what a curved
        relation with the controls would give. The comparisons are two-sided tests of the plain score less
        `partial_rho`, then less `partial_rho_paper`. `counterpart_layer` and the paper's method concern the
        first control alone.
    """
    require_same_items(target, *(side for sides in ablations for side in sides))
    people = PairVectors.of(target.pooled)
    fits = [_fit([PairVectors.of(side) for side in sides], people) for sides in ablations]
    # Ablations on the same pairs share the work on the target's side.
    alike: dict[bytes, list[tuple[_Fit, _Ablation]]] = {}
    for fit in fits:
        if fit.ablation and design.n_draws:
            alike.setdefault(fit.ablation.shared.tobytes(), []).append((fit, fit.ablation))
    for mask, group in alike.items():
        shared = np.frombuffer(mask, dtype=bool)
        pair_index = PairIndex.condensed(len(target.items)).under(design).select(shared)
        layers = np.vstack([ablation.layers for _, ablation in group])
        participants = submatrix(people.values, list(range(len(people.names))), shared)
        scorer = GroupScorer(SPEARMAN, pair_index, layers, participants, ratings=people.ratings)
        own_design = design_on(design, ~np.isnan(people.values).any(axis=0), shared)
        draws = scorer.bootstrap(own_design, with_mean=False).group
        sizes = (len(ablation.layers) for _, ablation in group)
        for (fit, ablation), rows in zip(group, consecutive(sizes), strict=True):
            own_draws = {name: drawn[:, rows] for name, drawn in draws.items()}
            interval, test = _inference(ablation, own_draws, scorer, own_design)
            fit.row |= interval
            fit.test |= test
    return list(map(_frames, fits))


def _frames(fit: _Fit) -> Frames:
    tests = [{"analysis": "partial-spearman", **fit.test}, {"analysis": "partial", **fit.paper_test}]
    return {"partial_scores": to_frame(**fit.row), "comparisons": pl.DataFrame(tests).fill_nan(None)}


def _fit(sides: list[PairVectors], people: PairVectors) -> _Fit:
    """Pick the layers, and compute all that needs no resampling."""
    if reason := target_reason(people):
        return _Fit({"reason": reason})
    mean = people.values.mean(axis=0)
    shared = ~np.isnan(mean)
    for side in sides:
        shared &= ~np.isnan(side.values[side.usable()]).any(axis=0)
    mean = mean[None, shared]
    usable = []
    for side in sides:
        reasons = [
            reason or shared_reason(values[shared], mean[0])
            for values, reason in zip(side.values, side.reasons, strict=True)
        ]
        usable.append([row for row, reason in enumerate(reasons) if reason is None])
        if not usable[-1]:
            name = "model" if len(usable) == 1 else "counterpart"
            return _Fit({"reason": f"no layer of the {name} has a score: {reasons[0]}"})

    layers = np.vstack(
        [submatrix(side.values, rows, shared) for side, rows in zip(sides, usable, strict=True)]
    )
    scores = similarities(SPEARMAN, layers, mean)[:, 0]
    rows = np.split(np.arange(len(layers)), np.cumsum([len(side) for side in usable])[:-1])
    picked = np.array([side[scores[side].argmax()] for side in rows])
    layer, rival = np.concatenate(usable)[picked[:2]] + 1
    score = scores[picked[0]]
    n_pairs = mean.size
    columns: Columns = {"layer": layer, "counterpart_layer": rival, "score": score}
    residual = paper_residual(*layers[picked[:2]])
    paper_test = {}
    if residual is not None:
        paper = similarities(SPEARMAN, residual[None], mean)[0, 0]
        columns |= {"partial_rho_paper": paper, "partial_p_paper": paper_score_p(paper, n_pairs)}
        paper_test = {"difference": score - paper, "p_paper": paper_difference_p(score, paper, n_pairs)}
    (partial,), (left,) = partial_correlations(
        scores[picked], similarities(SPEARMAN, layers[picked], layers[picked[1:]])
    )
    explains_model = residual is None or left <= NOTHING_LEFT
    if explains_model or np.isnan(partial):
        name = "model" if explains_model else "target"
        columns["reason"] = f"the counterpart explains all of the order of the {name}'s RDM"
        return _Fit(columns, paper_test)
    (bend,) = curvature(mean[0], layers[picked[:1]], layers[picked[1:]])
    ablation = _Ablation(shared, layers, scores, rows, picked, bend)
    return _Fit(columns | {"partial_rho": partial}, paper_test, {"difference": score - partial}, ablation)


def _inference(
    ablation: _Ablation, draws: Draws, scorer: GroupScorer, design: Design
) -> tuple[Columns, Columns]:
    """Test the partial score and its difference, simultaneously over swaps of one layer for a contender."""
    plain = Estimates.of(ablation.scores, draws, design.scheme)
    picked = ablation.picked
    swaps = [
        np.where(picked == best, row, picked)
        for rows, best in zip(ablation.sides, picked, strict=True)
        for row in rows[plain[rows].contenders()]
        if row != best
    ]
    choices = np.array([picked, *swaps])
    observed, with_controls = _correlations_among(ablation.layers, choices, scorer, design)

    def partial(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
        correlations, _ = partial_correlations(scores[..., choices], among)
        return correlations[..., 0]

    values = partial(ablation.scores, observed)
    partial_draws = {name: partial(drawn, with_controls[name]) for name, drawn in draws.items()}
    is_defined = ~np.isnan(values)
    partials = Estimates.of(values, partial_draws, design.scheme)[is_defined]
    differences = plain[choices[is_defined, 0]] - partials

    maxima = max_t(partials)
    interval = simultaneous_test(partials[:1], maxima)
    beyond_curvature = partials[:1].less(max(ablation.curvature, 0))
    one_tail = simultaneous_test(beyond_curvature, maxima).p[0] / 2
    row: Columns = {
        "partial_ci_low": max(interval.low[0], -1.0),
        "partial_ci_high": min(interval.high[0], 1.0),
        "partial_rho_p": one_tail if beyond_curvature.values[0] > 0 else 1 - one_tail,
    }
    difference = simultaneous_test(differences[:1], max_t(differences))
    test: Columns = {
        "ci_low": max(difference.low[0], -2.0),
        "ci_high": min(difference.high[0], 2.0),
        "p": difference.p[0],
    }
    return row, test


def _correlations_among(
    layers: np.ndarray, choices: np.ndarray, scorer: GroupScorer, design: Design
) -> tuple[np.ndarray, Draws]:
    """Correlate the layers of each choice with its controls, as observed and in each draw.

    Each result has the shape (n_choices, n_sides, n_controls).
    A choice differs from the first in at most one layer, so correlations with the first's layers suffice.
    """
    rows, places = np.unique(choices.ravel(), return_inverse=True)
    is_as_picked = (choices == choices[0])[..., None]
    is_itself = np.eye(choices.shape[1], dtype=bool)

    def of_choices(with_picked: np.ndarray) -> np.ndarray:
        among = with_picked.swapaxes(1, 2)[..., places.reshape(choices.shape)].swapaxes(1, 2)
        among = np.where(is_as_picked, among, among.swapaxes(2, 3))
        return np.where(is_itself, 1, among)[..., 1:]

    observed, draws = correlations_in_draws(layers[rows], layers[choices[0]], scorer, design)
    return of_choices(observed[None])[0], {name: of_choices(drawn) for name, drawn in draws.items()}
