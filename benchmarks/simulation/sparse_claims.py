"""Scenarios for contrasts, controls, partitions and partial scores on sparse lists of pairs."""

from dataclasses import replace
from functools import cache

import numpy as np

from alignbase.compute import stats
from alignbase.labelled.arrays import RDMs
from benchmarks.simulation.judgements import only_pairs, rated_pairs, some_pairs
from benchmarks.simulation.study import Outcomes, Study, contrast_row, partial_row, three_tests

LAYERS = 4
PAIRS_PER_ITEM = 3


def _overlapping_lists(study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Two masks of pairs. Half of each one's pairs are in the other too."""
    mask = some_pairs(study, 1.5 * PAIRS_PER_ITEM)
    third = study.rng.integers(3, size=len(mask))
    return mask & (third != 0), mask & (third != 1)


def _between(study: Study, model: RDMs, a: RDMs, b: RDMs) -> dict:
    return contrast_row(*study.score_paired(model, [a, b], [a.names, b.names]))


def sparse_contrasts(study: Study) -> Outcomes:
    """Two models are equally good on one list, and one of them is equally good on every target."""
    study = replace(study, resampling=replace(study.resampling, permutations=0))
    signal = study.features()
    far = study.remoteness()
    deep, flat = (study.model(signal, layers, np.sqrt(far)) for layers in (LAYERS, 1))
    first, second = _overlapping_lists(study)
    complete = study.target([signal] * study.n_participants, far)
    listed = only_pairs(complete, first)
    yield from three_tests("model against model", contrast_row(*study.score([deep, flat], listed)))
    for name, model, other in (
        ("half of the pairs the same", deep, rated_pairs(study, signal, far, second)),
        ("half of the ratings the same", flat, only_pairs(complete, second)),
        ("a list against its complete RDM", flat, complete),
    ):
        yield from three_tests(name, _between(study, model, listed, other))


def _beyond_control(study: Study, model: RDMs, control: RDMs, target: RDMs) -> Outcomes:
    (rows,) = stats.controlled_scores([model], [control], target, study.design(target))
    yield "a controlled layer", "default", rows["p"][0]
    yield "the controlled best layer", "default", rows["p_best"].min()
    yield "a partial score", "default", partial_row(model, control, target, study.resampling)["partial_rho_p"]


def _overlap(study: Study, mask: np.ndarray) -> tuple[RDMs, RDMs, RDMs]:
    """Two models with a common signal and one each of their own, and a target that holds all three."""
    common, first, second = (study.features() for _ in range(3))
    target = study.target([2 * (common + first + second / 2)] * study.n_participants, 1)
    models = [study.labelled([common + own + study.features() / 2]) for own in (first, second)]
    return *models, only_pairs(target, mask)


def _overlap_intervals(study: Study, pairs_per_item: float) -> dict[str, tuple]:
    """Give each part of the variance, and a controlled score, as its value and the ends of its interval."""
    model, control, target = _overlap(study, some_pairs(study, pairs_per_item))
    design = study.design(target)
    parts = stats.partition_variance([model, control], "AB", target, design).rename({"variance": "score"})
    (controlled,) = stats.controlled_scores([model], [control], target, design)
    rows = [*parts.to_dicts(), controlled.row(0, named=True) | {"part": "a controlled score"}]
    return {row["part"]: (row["score"], row.get("ci_low"), row.get("ci_high")) for row in rows}


@cache
def _true_overlap(n_participants: int) -> np.ndarray:
    study = Study(np.random.default_rng(0), 300, n_participants, "spearman", stats.Resampling(0, 0, 0))
    scores = [[score for score, _, _ in _overlap_intervals(study, 30).values()] for _ in range(30)]
    return np.mean(scores, axis=0)


def sparse_controls(study: Study) -> Outcomes:
    """The ratings hold only the control's signal. Then, intervals of true values that are not 0."""
    space = study.remoteness() * study.features()
    control = study.labelled([space])
    target = rated_pairs(study, 1.5 * space, 1, some_pairs(study, PAIRS_PER_ITEM))
    copy = study.labelled([space + study.features() for _ in range(LAYERS)])
    unrelated = study.model(0, LAYERS)
    for name, model in (("a noisy copy", copy), ("unrelated", unrelated)):
        for test, method, p in _beyond_control(study, model, control, target):
            yield f"{test}, {name}", method, p
    row = partial_row(copy, unrelated, target, study.resampling)
    yield "a score against its partial score", "default", row["p"]
    _, unique, shared = stats.partition_variance([control, unrelated], "AB", target, study.design(target))[
        "ci_low"
    ]
    yield "an unrelated model has unique variance", "default", float(unique <= 0)
    yield "an unrelated model shares variance", "default", float(shared <= 0)

    intervals = _overlap_intervals(study, PAIRS_PER_ITEM).items()
    for (name, (_, low, high)), truth in zip(intervals, _true_overlap(study.n_participants), strict=True):
        yield f"interval of {name}", "default", float(low <= truth <= high)


def sparse_claims_power(study: Study) -> Outcomes:
    """Every null is false."""
    first, second = _overlapping_lists(study)
    model, control, target = _overlap(study, first)
    yield from _beyond_control(study, model, control, target)
    parts = stats.partition_variance([model, control], "AB", target, study.design(target))
    yield "unique variance", "default", float(parts["ci_low"][0] <= 0)
    yield "unique variance", "mean", parts["variance"][0]

    signal = study.features()
    model = study.model(3 * signal, 1)
    clear = rated_pairs(study, 3 * signal, 1, first)
    noisier = study.target([signal] * study.n_participants, 1)
    for name, other in (("list", only_pairs(noisier, second)), ("complete RDM", noisier)):
        row = _between(study, model, clear, other)
        yield f"a list against a noisier {name}", "default", row["p"]
        yield f"a list against a noisier {name}", "mean", row["difference"]
