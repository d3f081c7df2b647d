"""Scenarios for people's judgements: sparse lists of pairs, triplets, and ratings on the audit's axes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist, squareform

from alignbase.compute import stats
from alignbase.compute.stats.shapes.validity import convergence_trend, rank_tests
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.triplets import Triplets
from benchmarks.simulation.scores import equal_models, score_tests
from benchmarks.simulation.study import LAYERS, Outcomes, Study

# Makes a target from a signal and from its items' remoteness.
TargetMaker = Callable[[Study, np.ndarray, np.ndarray], RDMs | Triplets]


def _popularity(study: Study, hubs: bool) -> np.ndarray:
    weights = study.rng.lognormal(0, 1.5 if hubs else 0.5, study.n_items)
    return weights / weights.sum()


def some_pairs(
    study: Study, per_item: float, hubs: bool = False, close: np.ndarray | None = None
) -> np.ndarray:
    """A mask of pairs. Some items are in many, and with `close` the pairs are mostly near in that space."""
    weights = _popularity(study, hubs)
    chances = squareform(np.outer(weights, weights), checks=False)
    if close is not None:
        chances *= np.exp(-3 * pdist(close))
    mask = np.zeros(len(chances), dtype=bool)
    mask[study.rng.choice(len(mask), int(per_item * study.n_items), False, chances / chances.sum())] = True
    return mask


def only_pairs(rdms: RDMs, mask: np.ndarray) -> RDMs:
    return rdms.with_values(np.where(mask, rdms.values, np.nan))


def rated_pairs(study: Study, signal: np.ndarray, far: np.ndarray | float, mask: np.ndarray) -> RDMs:
    return only_pairs(study.target([signal] * study.n_participants, far), mask)


def some_triplets(study: Study, per_item: int, hubs: bool = False) -> np.ndarray:
    """The items that are shown together, shape (n_choices, 3)."""
    shown = study.rng.choice(study.n_items, (per_item * study.n_items, 3), p=_popularity(study, hubs))
    return shown[np.diff(np.sort(shown)).all(axis=1)]


def choices_among(study: Study, shown: np.ndarray, space: np.ndarray, task: str) -> Triplets:
    """People choose by noisy distances in a space."""
    answers = shown[:, [[0, 1, 2], [0, 2, 1], [1, 2, 0]][: 2 if task == "reference" else 3]]
    apart = squareform(pdist(space))[answers[..., 0], answers[..., 1]]
    chosen = answers[np.arange(len(shown)), (apart + study.rng.normal(size=apart.shape)).argmin(axis=1)]
    return Triplets(tuple(map(str, range(study.n_items))), chosen, task)


def _choices(
    study: Study, signal: np.ndarray, far: np.ndarray, per_item: int, task: str, hubs: bool = False
) -> Triplets:
    return choices_among(study, some_triplets(study, per_item, hubs), far * signal, task)


def _nulls(study: Study, make_target: TargetMaker, chance: float = 0) -> Outcomes:
    signal = study.features()
    far = study.remoteness()
    unrelated = study.model(0, LAYERS)
    equal = [study.model(signal, layers, np.sqrt(far)) for layers in (LAYERS, LAYERS, 1, 1)]
    nothing, *scored = study.score([unrelated, *equal], make_target(study, signal, far))
    yield from score_tests(nothing)
    low, high = stats.score_tables(nothing)["scores"].select("ci_low", "ci_high").row(0)
    yield "interval of a score misses chance", "default", float(low <= chance <= high)
    yield from (each for each in equal_models(study, scored) if each[1] != "percentile")


def _effects(study: Study, make_target: TargetMaker) -> Outcomes:
    """The good model has more of the signal, and of the target's remote items."""
    signal, far = study.features(), study.remoteness()
    target = make_target(study, signal, far)
    models = [study.model(2 * signal, LAYERS, far), study.model(signal, LAYERS, far**0.3)]
    good, fair = study.score(models, target)
    yield from score_tests(fair)
    yield from (x for x in study.compare("good against fair", [good], [fair]) if x[1] != "percentile")
    for name, model in (("good", good), ("fair", fair)):
        yield f"a layer of the {name} model", "mean", model.values.mean()


def sparse_pairs(study: Study, per_item: float = 1, hubs: bool = False) -> Outcomes:
    """As in SimLex, there are about as many rated pairs as items."""
    mask = some_pairs(study, per_item, hubs)
    yield from _nulls(study, partial(rated_pairs, mask=mask))
    if study.n_participants > 1:
        strangers = study.labelled(
            [study.remoteness() * study.features() for _ in range(study.n_participants)]
        )
        yield from study.reliability_test(only_pairs(strangers, mask))


def sparse_pairs_with_hubs(study: Study) -> Outcomes:
    """A few items are in most of the pairs."""
    yield from sparse_pairs(study, 4, hubs=True)


def chosen_pairs(study: Study) -> Outcomes:
    """The pairs were chosen for being close in the model, which says nothing of their ratings."""
    space = study.features()
    mask, model = some_pairs(study, 2, close=space), study.model(3 * space, LAYERS)
    target = rated_pairs(study, study.features(), study.remoteness(), mask)
    whole, sparse = study.score([model, only_pairs(model, mask)], target)
    yield from score_tests(whole)
    yield from ((f"{test}, the model sparse too", *rest) for test, *rest in score_tests(sparse))


def sparse_power(study: Study) -> Outcomes:
    mask = some_pairs(study, 1)
    yield from _effects(study, partial(rated_pairs, mask=mask))
    people = study.target([study.features()] * 4, 1)
    yield from study.reliability_test(only_pairs(people, mask))


def few_triplets(study: Study) -> Outcomes:
    """The noise of single choices is most of the error."""
    yield from _nulls(
        replace(study, measure="triplets"), partial(_choices, per_item=5, task="odd-one-out"), 1 / 3
    )


def many_triplets(study: Study) -> Outcomes:
    """The choice of items is most of the error."""
    yield from _nulls(
        replace(study, measure="triplets"), partial(_choices, per_item=300, task="reference"), 1 / 2
    )


def triplets_with_hubs(study: Study) -> Outcomes:
    yield from _nulls(
        replace(study, measure="triplets"),
        partial(_choices, per_item=50, task="odd-one-out", hubs=True),
        1 / 3,
    )


def triplet_power(study: Study) -> Outcomes:
    yield from _effects(
        replace(study, measure="triplets"), partial(_choices, per_item=50, task="odd-one-out")
    )


def _trend_p(study: Study, link: float) -> float:
    """Four categories share 4 axes and have 4 of their own. Both figures vary by category and by axis."""
    category, own = np.divmod(np.arange(32), 8)
    axis = np.where(own < 4, own, np.arange(32))
    convergence, rho = (
        study.rng.normal(size=4)[category] + study.rng.normal(size=32)[axis] + study.rng.normal(size=32) / 2
        for _ in range(2)
    )
    axes = {"category": category, "axis": axis, "convergence": convergence, "rho": rho + link * convergence}
    return convergence_trend(pl.DataFrame(axes), study.resampling)["p"][0]


def rated_axes(study: Study) -> Outcomes:
    people, noise = study.rng.normal(size=(2, study.n_items))
    found = rank_tests(np.array([noise, 2 * people + noise]), people, study.resampling)
    truth = 6 / np.pi * np.arcsin(2 / np.sqrt(5) / 2)
    yield "an encoder against people", "default", found["p"][0]
    for name, row, value in (("0", 0, 0), ("a high ρ", 1, truth)):
        yield (
            f"interval misses {name}",
            "default",
            float(found["ci_low"][row] <= value <= found["ci_high"][row]),
        )
    yield "convergence predicts it", "default", _trend_p(study, 0)


def rated_axes_power(study: Study) -> Outcomes:
    people, noise = study.rng.normal(size=(2, study.n_items))
    yield (
        "an encoder against people",
        "default",
        rank_tests((people + 2 * noise)[None], people, study.resampling)["p"][0],
    )
    yield "convergence predicts it", "default", _trend_p(study, 1)
