"""Scenarios for scores, best layers, comparisons of models and the counterpart ablation."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial.distance import squareform

from alignbase.compute import stats
from alignbase.labelled.arrays import RDMs
from benchmarks.simulation.study import FEATURES, LAYERS, Outcomes, Study, hill, partial_row

ZERO_WITHOUT_EFFECT = ("spearman", "pearson", "tau-a", "rho-a", "cka-debiased")


def score_tests(model: stats.LayerScores) -> Outcomes:
    tables = stats.score_tables(model)
    scores = tables["scores"]
    best = tables["best_layers"]
    yield "score", "default", scores["p"][0]
    yield "score", "paper", scores.row(0, named=True).get("p_paper")
    yield "best layer", "default", best["p"][0]
    yield "best layer", "paper", scores.row(best["layer"][0] - 1, named=True).get("p_paper")


def gap_test(model: stats.LayerScores, name: str = "any layer against the best") -> Outcomes:
    scores = stats.score_tables(model)["scores"]
    yield name, "default", scores["p_gap"].min()
    paper = scores["p_gap_paper"].min() if "p_gap_paper" in scores else None
    yield name, "paper", None if paper is None else paper * (len(scores) - 1)


def equal_models(study: Study, scored: list[stats.LayerScores]) -> Outcomes:
    deep, other_deep, flat, other_flat = scored
    yield from study.compare("1 layer against 1", [flat], [other_flat])
    yield from study.compare("12 layers against 12", [deep], [other_deep])
    yield from study.compare("12 layers against 1", [deep], [flat])
    yield from study.compare(
        "family of 12 layers against family of 1", [deep, other_deep], [flat, other_flat]
    )
    yield from gap_test(deep)
    yield "a best model of 12 layers is no leader", "default", study.leader_p(deep, scored[1:])
    yield "a best model of 1 layer is no leader", "default", study.leader_p(other_flat, scored[:-1])


def no_effect(study: Study) -> Outcomes:
    """No model has anything to do with the target."""
    target = study.target([study.features()] * study.n_participants, study.remoteness())
    models = [study.model(0, layers) for layers in (LAYERS, LAYERS, 1, 1)]
    scored = study.score(models, target)
    yield from score_tests(scored[0])
    if study.measure in ZERO_WITHOUT_EFFECT:
        tables = stats.score_tables(scored[0])
        for name, table in (("a score", "scores"), ("the best score", "best_layers")):
            low, high = tables[table].select("ci_low", "ci_high").row(0)
            yield f"interval of {name} misses 0", "default", float(low <= 0 <= high)
    yield from equal_models(study, scored)
    yield from study.partial(
        *models[:2], target, {"partial score": "partial_rho_p", "score against partial": "p"}
    )
    if study.takes_rdms:
        strangers = study.labelled(
            [study.remoteness() * study.features() for _ in range(study.n_participants)]
        )
        yield from study.reliability_test(strangers)


def missing_pairs(study: Study) -> Outcomes:
    """No effect. The target lacks the pairs within each half of the items, and the model most of the rest."""
    if not study.takes_rdms:
        return
    first, second = np.triu_indices(study.n_items, 1)
    across_halves, across_cut = (
        (first < cut) & (second >= cut) for cut in np.array([0.5, 0.7]) * study.n_items
    )
    people = study.labelled([study.remoteness() * study.features() for _ in range(study.n_participants)])
    model = study.model(0, LAYERS)
    people.values[:, ~across_halves] = model.values[:, across_cut] = np.nan
    yield from score_tests(*study.score([model], people))
    yield from study.reliability_test(people)


def equally_good(study: Study) -> Outcomes:
    """All layers of all models predict the target equally well, and share its remote items."""
    signal, far = study.features(), study.remoteness()
    target = study.target([signal] * study.n_participants, far)
    models = [study.model(signal, layers, np.sqrt(far)) for layers in (LAYERS, LAYERS, 1, 1)]
    yield from equal_models(study, study.score(models, target))
    if study.measure == "spearman":
        unrelated = study.model(0, LAYERS)
        nothing_added = RDMs(unrelated.items, unrelated.names, unrelated.values + models[2].values)
        yield from study.partial(nothing_added, models[2], target, {"partial score": "partial_rho_p"})
        yield from study.partial(models[0], unrelated, target, {"score against partial": "p"})


def participants_differ(study: Study) -> Outcomes:
    """Each participant leans to one of two models; in the population they are equally good."""
    first, second = study.features(), study.features()
    leanings = study.rng.random(study.n_participants) < 0.5
    target = study.target([2 * (first if leans else second) for leans in leanings], study.remoteness())
    a, b = study.score([study.model(2 * first, 1), study.model(2 * second, 1)], target)
    yield from study.compare("1 layer against 1", [a], [b], valid="p")


def equal_peaks(study: Study) -> Outcomes:
    """Models of other depths and profiles, whose truly best layers are equally good."""
    signal, far = study.features(), study.remoteness()
    target, remote = study.target([signal] * study.n_participants, far), np.sqrt(far)
    models = {
        "smooth 12": study.smooth_model(signal, hill(12), remote),
        "late smooth 12": study.smooth_model(signal, hill(12, 1), remote),
        "smooth 33": study.smooth_model(signal, hill(33, 0.7), remote),
        "smooth 4": study.smooth_model(signal, hill(4), remote),
        "one best of 12": study.smooth_model(signal, [1] + [0.7] * 11, remote, memory=0.7),
        "1": study.model(signal, 1, remote),
    }
    scored = dict(zip(models, study.score(list(models.values()), target), strict=True))
    for a, b in (
        ("smooth 12", "late smooth 12"),
        ("smooth 12", "1"),
        ("smooth 33", "smooth 4"),
        ("smooth 33", "1"),
        ("one best of 12", "1"),
    ):
        yield from study.compare(f"{a} against {b}", [scored[a]], [scored[b]])
    truth = _true_peak(study.measure, study.n_participants)
    for name in ("1", "smooth 12", "smooth 33", "one best of 12") if study.measure == "spearman" else ():
        low, high = stats.score_tables(scored[name])["best_layers"].select("ci_low", "ci_high").row(0)
        yield f"interval misses the true best, {name}", "default", float(low <= truth <= high)


def deep_against_flat(study: Study) -> Outcomes:
    """One pair of `equal_peaks`, for other sizes of study."""
    signal, far = study.features(), study.remoteness()
    models = [study.smooth_model(signal, hill(LAYERS), np.sqrt(far)), study.model(signal, 1, np.sqrt(far))]
    scorer = replace(study, resampling=replace(study.resampling, permutations=0))
    deep, flat = scorer.score(models, study.target([signal] * study.n_participants, far))
    yield from study.compare("smooth 12 against 1", [deep], [flat])


@cache
def _true_peak(measure: str, n_participants: int) -> float:
    """What a best layer of `equal_peaks` scores on very many items."""
    study, scores = (
        Study(np.random.default_rng(0), 300, n_participants, measure, stats.Resampling(0, 0, 0)),
        [],
    )
    for _ in range(40 * (measure == "spearman")):
        signal, far = study.features(), study.remoteness()
        sides = [study.model(signal, 1, np.sqrt(far))], study.target([signal] * n_participants, far)
        scores.append(study.score(*sides)[0].values[0])
    return float(np.mean(scores or [np.nan]))


def equal_on_these_items(study: Study) -> Outcomes:
    """One model is the other with the two halves of the items swapped, and so are half of all people."""
    signal, far, swap = (
        study.features(),
        study.remoteness(),
        np.roll(np.arange(study.n_items), study.n_items // 2),
    )
    orders = [
        swap if study.rng.random() < 0.5 else np.arange(study.n_items) for _ in range(study.n_participants)
    ]
    target = study.labelled([(far * (signal / 2 + 1.5 * study.features()))[order] for order in orders])
    for layers in (1, LAYERS):
        model = study.model(signal, layers)
        twin = model.select([model.items[item] for item in swap])
        a, b = study.score([model, type(model)(model.items, model.names, twin.values)], target)
        yield from study.compare(f"{layers} layers each", [a], [b], valid="p p_participants")


def through_counterpart(study: Study) -> Outcomes:
    """The model and the participants are noisy copies of the counterpart, and share nothing else."""
    signals = {
        "graded": study.remoteness() * study.features(),
        "skewed": study.remoteness() ** 3 * study.features(),
        "categorical": 2 * np.eye(FEATURES)[study.rng.integers(3, size=study.n_items)],
    }
    for kind, signal in signals.items():
        counterpart = study.labelled([signal])
        target = study.labelled([signal + 1.5 * study.features() for _ in range(study.n_participants)])
        for layers in (1, LAYERS):
            name = f"partial score, {kind}, {layers} layers"
            yield from study.partial(
                study.model(signal, layers), counterpart, target, {name: "partial_rho_p"}
            )


def _overlapping(study: Study, layers: int) -> dict[str, float]:
    """The partial score of a model that shares one half of its signal with its counterpart."""
    shared, own = study.features(), study.features()
    target = study.target([shared + own] * study.n_participants, study.remoteness())
    sides = study.model(shared + own, layers), study.model(2 * shared, layers)
    return partial_row(*sides, target, study.resampling)


@cache
def _true_overlap(n_participants: int) -> dict[str, float]:
    """What `_overlapping` gives on very many items. All layers are equally good, so one stands for all."""
    study = Study(np.random.default_rng(0), 400, n_participants, "spearman", stats.Resampling(0, 0, 0))
    rows = [_overlapping(study, 1) for _ in range(20)]
    return {name: np.mean([row[name] for row in rows]) for name in ("partial_rho", "difference")}


def partial_coverage(study: Study) -> Outcomes:
    """How often the intervals of a partial score and of its difference miss true values that are not 0."""
    if study.measure != "spearman":
        return
    truth = _true_overlap(study.n_participants)
    for layers in (1, LAYERS):
        row = _overlapping(study, layers)
        for name, prefix in (("partial_rho", "partial_"), ("difference", "")):
            covers = row[f"{prefix}ci_low"] <= truth[name] <= row[f"{prefix}ci_high"]
            yield f"interval of {name}, {layers} layers", "default", float(covers)


def power(study: Study) -> Outcomes:
    """Every null is false."""
    signal, far = study.features(), study.remoteness()
    target = study.target([signal] * study.n_participants, far)
    kinds = {"good": (signal, far), "fair": (signal / 2, np.sqrt(far)), "poor": (signal / 2, 1)}
    models = {
        (kind, n): study.model(seen, n, remote) for kind, (seen, remote) in kinds.items() for n in (1, LAYERS)
    }
    peaked = study.labelled(
        [far * (signal + study.features()), *(signal / 2 + study.features() for _ in range(3))]
    )
    *scored, with_peak = study.score([*models.values(), peaked], target)
    by_kind = dict(zip(models, scored, strict=True))
    yield from score_tests(by_kind["fair", LAYERS])
    for worse, n in itertools.product(("poor", "fair"), (1, LAYERS)):
        yield from study.compare(
            f"good against {worse}, {n} each",
            [by_kind["good", n]],
            [by_kind[worse, n]],
            valid="p p_items p_participants",
        )
    rivals = [scores for kind, scores in by_kind.items() if kind != ("fair", LAYERS)]
    yield "the fair model is no leader, of 6", "default", study.leader_p(by_kind["fair", LAYERS], rivals)
    yield from gap_test(with_peak)
    good = models["good", LAYERS]
    yield from study.partial(good, models["fair", LAYERS], target, {"partial score": "partial_rho_p"})
    yield from study.partial(good, models["good", 1], target, {"score against partial": "p"})
    yield from study.partial(good, study.labelled([far * signal]), target, {"score against none left": "p"})


def shuffled_fmri(folder: Path) -> Callable[[Study], Outcomes]:
    """The mean visual RDM as target, and language RDMs with shuffled items as the layers of models."""
    visual, language = (
        np.array(
            [squareform(np.load(file), checks=False) for file in sorted(folder.glob(f"pereira/{name}/*.npy"))]
        )
        for name in ("visual", "languageLH")
    )
    items = tuple(map(str, range(180)))
    target = RDMs(items, ("mean",), visual.mean(axis=0, keepdims=True))

    def scenario(study: Study) -> Outcomes:
        models = []
        for layers in (4, 1):
            rows = language[study.rng.choice(len(language), layers, replace=False)]
            shuffled = RDMs(items, items[:layers], rows).select(study.rng.permutation(items))
            models.append(RDMs(items, shuffled.names, shuffled.values))
        deep, flat = study.score(models, target)
        yield from score_tests(deep)
        yield from study.compare("4 layers against 1", [deep], [flat])
        yield from gap_test(deep)

    return scenario
