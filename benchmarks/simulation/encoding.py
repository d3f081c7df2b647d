"""Scenarios for encoding models. Participants share a signal, and channels some of their noise."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.stats.encoding.layers import false_discoveries, fit_layers
from alignbase.compute.stats.encoding.totals import ChannelScores
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.folds import make_folds
from benchmarks.simulation.study import FEATURES, Outcomes, Study, contrast_row, three_tests

CHANNELS, LAYERS, WIDE, GROUP_SIZE = 30, 6, 60, 4


def _items(study: Study) -> list[str]:
    return list(map(str, range(study.n_items)))


def mixed_responses(study: Study, signal: np.ndarray, noise: float = 1.5) -> Embeddings:
    far, normal = study.remoteness(), study.rng.normal

    def participant() -> np.ndarray:
        sources = study.rng.uniform(0.5, 1.5) * signal + noise * study.features()
        return far * (
            sources @ normal(size=(FEATURES, CHANNELS)) + noise * normal(size=(study.n_items, CHANNELS))
        )

    people = range(study.n_participants)
    return Embeddings(_items(study), list(map(str, people)), [participant() for _ in people], "participant")


def made_up_layers(
    study: Study, signal: np.ndarray | float, count: int, noise: float = 1
) -> list[stats.Features]:
    """Equally good layers, which share half of their noise, and have more features than there are sources."""
    shared, normal = study.features(), study.rng.normal
    sources = (signal + noise * (shared + study.features()) / np.sqrt(2) for _ in range(count))
    return [
        stats.Features(each @ normal(size=(FEATURES, WIDE)) + normal(size=(study.n_items, WIDE)))
        for each in sources
    ]


def random_folds(study: Study, **scheme: object) -> stats.Fitting:
    return stats.Fitting(make_folds(_items(study), **scheme, seed=study.resampling.seed), distance="cosine")


def held_out_design(study: Study, target: Embeddings, fitting: stats.Fitting) -> stats.Design:
    return stats.Design.of(target, study.resampling, fitting.folds).for_held_out()


@dataclass(frozen=True)
class _Scored:
    """One model's held-out `r`, the `rsa` of its predictions, and the first participant's `channels`."""

    r: stats.LayerScores
    rsa: stats.LayerScores
    channels: ChannelScores


def _scores(study: Study, layers: list, target: Embeddings, fitting: stats.Fitting) -> _Scored:
    held_out = fit_layers(layers, target.values, fitting)
    design = held_out_design(study, target, fitting)
    return _Scored(held_out.r.layer_scores(design), held_out.rsa.layer_scores(design), held_out.channels[0])


def _layer_rows(scores: stats.LayerScores) -> pl.DataFrame:
    return stats.score_tables(scores)["scores"]


def _score_tests(name: str, scored: _Scored, method: str = "default") -> Outcomes:
    tables = stats.score_tables(scored.r)
    for what, frames in (("", tables), ("predicted RDMs, ", stats.score_tables(scored.rsa))):
        yield f"{name}{what}a layer", "mean", frames["scores"]["score"][0]
        yield f"{name}{what}a layer", method, frames["scores"]["p"][0]
        yield f"{name}{what}the best layer", method, frames["best_layers"]["p"][0]
    first = tables["scores"].row(0, named=True)
    best = tables["best_layers"].row(0, named=True)
    yield f"{name}the best layer", "mean", best["held_out"]
    yield f"{name}a layer's interval misses 0", method, float(first["ci_low"] <= 0 <= first["ci_high"])
    yield f"{name}the best layer's interval misses 0", method, float(best["ci_low"] <= 0 <= best["ci_high"])
    p = scored.channels.p
    yield from ((f"{name}one channel", method, each) for each in p[0])
    yield f"{name}any of a participant's channels", method, false_discoveries(p).min()


def _comparison(name: str, a: _Scored, b: _Scored, valid: str = "p p_items") -> Outcomes:
    for what, first, second in (("", a.r, b.r), ("predicted RDMs, ", a.rsa, b.rsa)):
        row = stats.compare_models([first], [second]).row(0, named=True)
        yield from three_tests(what + name, row, valid)


def _unrelated(
    study: Study, fitting: stats.Fitting, features: np.ndarray | float, target: Embeddings
) -> Outcomes:
    deep, flat = (
        _scores(study, made_up_layers(study, features, count), target, fitting) for count in (LAYERS, 1)
    )
    yield from _score_tests("", deep)
    yield from _comparison("6 layers against 1", deep, flat)
    yield "any layer against the best", "default", _layer_rows(deep.r)["p_gap"].min()


def encoding_no_effect(study: Study) -> Outcomes:
    """No layer is related to the responses."""
    yield from _unrelated(study, random_folds(study), 0, mixed_responses(study, study.features()))


def encoding_fixed_split(study: Study) -> Outcomes:
    """The same, tested on a fixed third of the items."""
    split = ["train" if item % 3 else "test" for item in range(study.n_items)]
    yield from _unrelated(
        study, random_folds(study, split=split), 0, mixed_responses(study, study.features())
    )


def encoding_related_items(study: Study) -> Outcomes:
    """Items of a group are alike in the model and in the responses, for unrelated reasons."""
    groups = np.arange(study.n_items) // GROUP_SIZE
    features, target = 2 * study.features()[groups], mixed_responses(study, 2 * study.features()[groups])
    yield from _unrelated(study, random_folds(study, groups=groups.tolist()), features, target)
    shuffled = _scores(study, made_up_layers(study, features, 1), target, random_folds(study))
    yield "a layer, without `groups`", "mean", shuffled.r.values[0]
    yield "a layer, without `groups`", "(ungrouped)", _layer_rows(shuffled.r)["p"][0]


def encoding_equally_good(study: Study) -> Outcomes:
    """All layers of all models are equally good, on two targets of the same items and people."""
    signal, fitting = study.features(), random_folds(study)
    target, layers = mixed_responses(study, signal), made_up_layers(study, signal, LAYERS)
    deep = _scores(study, layers, target, fitting)
    flat, other = (_scores(study, made_up_layers(study, signal, 1), target, fitting) for _ in range(2))
    yield from _comparison("1 layer against 1", flat, other)
    yield from _comparison("6 layers against 1", deep, flat)
    yield "any layer against the best", "default", _layer_rows(deep.r)["p_gap"].min()
    elsewhere = _scores(study, layers, mixed_responses(study, signal), fitting)
    yield from three_tests("target against target", contrast_row(deep.r, elsewhere.r), "p")


def _good_model(study: Study) -> _Scored:
    signal = study.features()
    return _scores(
        study, made_up_layers(study, signal, 1, 0.3), mixed_responses(study, signal, 0.5), random_folds(study)
    )


@cache
def _true_scores(n_items: int) -> np.ndarray:
    study = Study(np.random.default_rng(0), n_items, 2, "spearman", stats.Resampling(0, 0, 0))
    fits = (_good_model(study) for _ in range(300))
    return np.mean([[fit.r.values[0], fit.rsa.values[0]] for fit in fits], axis=0)


def encoding_coverage(study: Study) -> Outcomes:
    """How often the interval of a good model misses its mean score over studies of this size."""
    fit = _good_model(study)
    for name, scores, truth in zip(("r", "ρ"), (fit.r, fit.rsa), _true_scores(study.n_items), strict=True):
        score, low, high = _layer_rows(scores).select("score", "ci_low", "ci_high").row(0)
        yield f"interval of {name}", "default", float(low <= truth <= high)
        yield f"half of its width, for {name}", "mean", (high - low) / 2
        yield f"error of {name}", "mean", abs(score - truth)


def encoding_power(study: Study) -> Outcomes:
    """Every null is false."""
    signal, fitting, every = study.features(), random_folds(study), "p p_items p_participants"
    target, layers = mixed_responses(study, signal, 1), made_up_layers(study, signal, LAYERS, 0.3)
    good, fair = (_scores(study, x, target, fitting) for x in (layers, made_up_layers(study, signal, LAYERS)))
    yield from _score_tests("fair model, ", fair)
    yield from _comparison("good against fair, 6 each", good, fair, every)
    noisier = _scores(study, layers, mixed_responses(study, signal, 3), fitting)
    yield from three_tests("target against target", contrast_row(good.r, noisier.r), every)
    halves = [[stats.Features(half)] for half in np.hsplit(signal, 2)]
    rows = stats.unique_to_each(halves, target, fitting, held_out_design(study, target, fitting))
    yield "a band with half of the signal", "default", rows["p"][0]
