"""From a model's scores to the rows of the tables of scores. Every measure takes this one path."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.max_statistic import (
    gaps_to_best,
    max_t,
    one_sided_tests,
    permutation_p,
    simultaneous_p_above,
)
from alignbase.compute.stats.inference.selection_bias import best_interval
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.compute.stats.rsa.paper import paper_difference_p, paper_score_p
from alignbase.labelled.significance import ALPHA


@dataclass
class _Columns:
    """The columns of "scores" for the layers that have a score, and the one row of "best_layers"."""

    layers: dict[str, np.ndarray] = field(default_factory=dict)
    best: dict[str, Any] = field(default_factory=dict)


def score_tables(scores: LayerScores) -> Frames:
    """Test a model's scores against chance and against its best layer, and give their intervals.

    Parameters
    ----------
    scores : LayerScores
        One model's scores on one target.

    Returns
    -------
    dict of DataFrame
        The model's rows of the tables "scores", "best_layers" and "participant_scores", without the columns
        that were not computed. Layers and participants are numbered from 1.
    """
    n_layers = len(scores.values)
    columns = _Columns()
    if len(scores.scored):
        _describe(columns, scores)
        _test_against_chance(columns, scores)
        if scores.draws:
            _add_intervals(columns, scores)
        if scores.draws and scores.n_choices:
            _widen_to_binomial(columns, scores, scores.n_choices)
        if scores.gain:
            _add_gain(columns, scores, scores.gain)
    by_layer = {name: np.full(n_layers, np.nan) for name in columns.layers}
    for name, values in columns.layers.items():
        by_layer[name][scores.scored] = values
    best_layer = [scores.best + 1] if len(scores.scored) else np.empty(0, int)
    return {
        "scores": to_frame(
            layer=np.arange(n_layers) + 1,
            score=scores.values,
            n_items=scores.n_items,
            n_pairs=pl.Series(
                scores.n_pairs if scores.n_pairs is not None else [None] * n_layers, dtype=pl.Int64
            ),
            reason=pl.Series(scores.reasons or [None] * n_layers, dtype=pl.String),
            **by_layer,
        ),
        "best_layers": to_frame(layer=best_layer, **columns.best),
        "participant_scores": _participant_rows(scores),
    }


def _describe(columns: _Columns, scores: LayerScores) -> None:
    """Add what needs no resampling."""
    scored = scores.scored
    values = scores.values[scored]
    top = values.argmax()
    columns.layers["gap"] = values[top] - values
    columns.best["held_out"] = scores.held_out
    if scores.chance:
        columns.layers["chance"] = np.full(len(scored), scores.chance)
    if scores.is_large_sample:
        columns.best["large_sample"] = True
    if scores.baseline is not None:
        columns.layers["baseline"] = scores.baseline[scored]
    if scores.participants:
        columns.layers["participant_mean"] = scores.participants.mean[scored]
    if scores.has_paper_test and scores.n_pairs is not None:
        n_pairs = scores.n_pairs[scored]
        columns.layers["p_paper"] = paper_score_p(values, n_pairs)
        p_gap = paper_difference_p(values[top], values, np.minimum(n_pairs, n_pairs[top]))
        columns.layers["p_gap_paper"] = _except_at(top, p_gap)


def _test_against_chance(columns: _Columns, scores: LayerScores) -> None:
    """Add `p`, which is about these participants, whatever the intervals resample."""
    scored = scores.scored
    if scores.permuted:
        if len(scores.permuted.scores) > 1:
            permuted = permutation_p(scores.permuted.scores[:, scored], scores.permuted.rounding[scored])
            columns.layers["p"], columns.best["p"] = permuted
    elif "items" in scores.draws and scores.knows_chance:
        over_items = replace(scores.design.scheme, over="items")
        tests = [
            one_sided_tests(own.estimates(scored, over_items).less(scores.chance))
            for own in filter(None, [scores, scores.detrended])
        ]
        columns.layers["p"] = np.max([p for p, _ in tests], axis=0)
        # The best layer must itself pass each test, whichever layer is best there.
        p_own = columns.layers["p"][scores.values[scored].argmax()]
        columns.best["p"] = max(p_own, *(p_best for _, p_best in tests))


def _add_intervals(columns: _Columns, scores: LayerScores) -> None:
    scored = scores.scored
    scheme = scores.design.scheme
    layers = scores.estimates(scored)
    columns.layers["ci_low"], columns.layers["ci_high"] = np.clip(layers.interval(), *scores.bounds)
    is_undefined = np.any([np.isnan(scores.draws[name][:, scored]) for name in scheme.drawn], axis=0)
    columns.layers["degenerate_draws"] = is_undefined.sum(axis=0)
    if len(layers) > 1:
        gaps = gaps_to_best(layers)
        columns.layers["gap_ci_low"] = _except_at(layers.best, np.clip(gaps.low, -2, 2))
        columns.layers["gap_ci_high"] = _except_at(layers.best, np.clip(gaps.high, -2, 2))
        columns.layers["p_gap"] = _except_at(layers.best, gaps.p)
    if scores.participants and scores.participants.draws:
        means = Estimates.of(scores.participants.mean, scores.participants.draws, scheme)[scored]
        low, high = np.clip(means.interval(), *scores.bounds)
        columns.layers |= {"participant_ci_low": low, "participant_ci_high": high}
    adjusted, low, high = np.clip(best_interval(layers), *scores.bounds)
    columns.best |= {
        "adjusted_score": adjusted,
        "ci_low": low,
        "ci_high": high,
        "resampled_over": scheme.over,
    }


def _add_gain(columns: _Columns, scores: LayerScores, gain: LayerScores) -> None:
    """Set a fit beside the plain model. Its test is about these participants, as that against chance is."""
    scored = scores.scored
    columns.layers["plain_score"] = (scores.values[scored] - gain.values[scored]).clip(-1, 1)
    if gain.draws:
        columns.layers["gain_ci_low"], columns.layers["gain_ci_high"] = gain.estimates(scored).interval()
        over_items = gain.estimates(scored, replace(gain.design.scheme, over="items"))
        t = over_items.values / over_items.standard_error()
        columns.layers["p_gain"] = simultaneous_p_above(t, max_t(over_items), over_items.scheme)


def _widen_to_binomial(columns: _Columns, scores: LayerScores, n_choices: int) -> None:
    """No accuracy is surer than if the choices were independent, as one without any error would be."""
    accuracies = scores.values[scores.scored]
    top = accuracies.argmax()
    hits = np.rint(accuracies * n_choices)
    low, high = _wilson_interval(hits / n_choices, n_choices)
    layers = columns.layers
    layers["p"] = np.maximum(layers["p"], special.bdtrc(hits - 1, n_choices, scores.chance))
    layers["ci_low"] = np.fmin(layers["ci_low"], low)
    layers["ci_high"] = np.fmax(layers["ci_high"], high)
    columns.best["ci_low"] = np.fmin(columns.best["ci_low"], low[top])
    columns.best["ci_high"] = np.fmax(columns.best["ci_high"], high[top])
    columns.best["p"] = max(columns.best["p"], layers["p"][top])


def _wilson_interval(shares: np.ndarray, n: int) -> np.ndarray:
    z = special.ndtri(1 - ALPHA / 2)
    middle = shares + z**2 / (2 * n)
    margin = z * np.sqrt(shares * (1 - shares) / n + z**2 / (4 * n**2))
    return np.clip(np.array([middle - margin, middle + margin]) / (1 + z**2 / n), 0, 1)


def _except_at(position: int | np.intp, values: np.ndarray) -> np.ndarray:
    return np.where(np.arange(len(values)) == position, np.nan, values)


def _participant_rows(scores: LayerScores) -> pl.DataFrame:
    scored = scores.scored
    single = scores.participants.scores if scores.participants else np.empty((0, len(scores.values)))
    return to_frame(
        layer=scored.repeat(len(single)) + 1,
        participant=np.tile(np.arange(len(single)) + 1, len(scored)),
        score=single[:, scored].T.ravel(),
    )
