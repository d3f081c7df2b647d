"""Scenarios for planned contrasts, controls, variance partitioning and planning."""

from dataclasses import replace
from functools import cache

import numpy as np

from alignbase.compute import stats
from alignbase.labelled.arrays import RDMs
from alignbase.power import Pilot
from benchmarks.simulation.study import FEATURES, LAYERS, Outcomes, Study, contrast_row, hill, three_tests


def _between_targets(
    study: Study, model: RDMs, targets: list, people: list, statistic: str = "score"
) -> dict:
    return contrast_row(*study.score_paired(model, targets, people), statistic)


def _regions(study: Study, signals: list[np.ndarray], people: list) -> list:
    """A target for each signal. A person's signal is as strong, and half of the noise the same, in all."""
    far, everyone = study.remoteness(), sorted({person for group in people for person in group})
    own = {person: (study.rng.uniform(0.3, 1.7), study.features()) for person in everyone}
    return [
        study.labelled([far * (own[each][0] * signal + own[each][1] + study.features()) for each in group])
        for signal, group in zip(signals, people, strict=True)
    ]


def _hierarchy(study: Study, early: np.ndarray, late: np.ndarray) -> RDMs:
    """Layers that turn from one signal to the other."""
    turn = np.linspace(0, np.pi / 2, LAYERS)[:, None, None]
    return study.labelled(list(2 * (np.cos(turn) * early + np.sin(turn) * late) + study.features()))


def equal_targets(study: Study) -> Outcomes:
    """A model fits two targets equally well, and at the same depth."""
    size, signal = study.n_participants, study.features()
    model = study.smooth_model(signal, hill(LAYERS))
    same = [range(size)] * 2
    groups = {"the same people": same, "some the same": [range(size), range(3, size + 3)]}
    for name, people in (groups | {"other people": [range(size), range(size, 2 * size)]}).items():
        row = _between_targets(study, model, _regions(study, [signal] * 2, people), people)
        yield from three_tests(f"target against target, {name}", row, "p p_participants")
    (whole,) = _regions(study, [signal], same[:1])
    halves = [whole.select(whole.items[start::2]) for start in (0, 1)]
    yield from three_tests(
        "half of the items against the rest", _between_targets(study, model, halves, same), "p"
    )
    early, late = study.features(), study.features()
    for name, signals in (
        ("equal regions", [early] * 2),
        ("one noisier", [early, early / 2]),
        ("no signal", [signal, study.features()]),
    ):
        row = _between_targets(
            study, _hierarchy(study, early, late), _regions(study, signals, same), same, "depth"
        )
        yield from three_tests(f"depth, {name}", row, "p")


def nothing_beyond_controls(study: Study) -> Outcomes:
    """The model and the participants share only what the controls hold."""
    graded = study.remoteness() * study.features()
    kinds = 2 * np.eye(FEATURES)[study.rng.integers(3, size=study.n_items)]
    controls, signal = [study.labelled([each]) for each in (graded, kinds)], np.hstack([graded, kinds])

    def noisy(count: int, noise: float) -> RDMs:
        return study.labelled(list(signal + noise * study.rng.normal(size=(count, *signal.shape))))

    target, deep = noisy(study.n_participants, 1.5), study.model(0, LAYERS)
    for name, model, held in (
        ("copies of two controls", noisy(LAYERS, 1), controls),
        ("unrelated, a deep control", deep, [noisy(LAYERS, 1)]),
    ):
        (rows,) = stats.controlled_scores([model], held, target, study.design(target))
        yield f"controlled layer, {name}", "default", rows["p"][0]
        yield f"controlled best layer, {name}", "default", rows["p_best"].min()
    low = _parts(study, [study.labelled([signal]), deep], target)["ci_low"]
    yield "an unrelated model has unique variance", "default", float(low[1] <= 0)
    yield "an unrelated model shares variance", "default", float(low[2] <= 0)


def _parts(study: Study, models: list[RDMs], target: RDMs):
    return stats.partition_variance(models, "AB", target, study.design(target))


def _overlap(study: Study):
    """Two models with a common signal and one each of their own, all of which the target holds."""
    common, first, second = (study.features() for _ in range(3))
    target = study.target([common + first + second / 2] * study.n_participants, 1)
    models = [study.labelled([common + own + study.features() / 2]) for own in (first, second)]
    (controlled,) = stats.controlled_scores(models[:1], models[1:], target, study.design(target))
    return _parts(study, models, target), controlled


@cache
def _true_overlap(n_participants: int) -> np.ndarray:
    study = Study(np.random.default_rng(0), 300, n_participants, "spearman", stats.Resampling(0, 0, 0))
    return np.mean(
        [[*parts["variance"], rows["score"][0]] for parts, rows in (_overlap(study) for _ in range(20))], 0
    )


def part_coverage(study: Study) -> Outcomes:
    """How often the intervals of parts of variance and of a controlled score miss their true values."""
    parts, controlled = _overlap(study)
    intervals = [*parts.select("ci_low", "ci_high").rows(), controlled.select("ci_low", "ci_high").row(0)]
    names = [*parts["part"], "a controlled score"]
    for name, (low, high), truth in zip(names, intervals, _true_overlap(study.n_participants), strict=True):
        yield f"interval of {name}", "default", float(low <= truth <= high)


def power_of_claims(study: Study) -> Outcomes:
    """Every null is false."""
    same, every = [range(study.n_participants)] * 2, "p p_items p_participants"
    signal, early, late = (study.features() for _ in range(3))
    model, regions = (
        study.smooth_model(2 * signal, hill(LAYERS)),
        _regions(study, [2 * signal, signal / 2], same),
    )
    yield from three_tests(
        "target against target, paired", _between_targets(study, model, regions, same), every
    )
    strangers = [same[0], [-1 - person for person in same[0]]]
    yield from three_tests("the same, unpaired", _between_targets(study, model, regions, strangers), every)
    row = _between_targets(
        study, _hierarchy(study, early, late), _regions(study, [2 * early, 2 * late], same), same, "depth"
    )
    yield from three_tests("depth by region", row, every)
    parts, controlled = _overlap(study)
    yield "a controlled score", "default", controlled["p_best"].min()
    yield "unique variance", "default", float(parts["ci_low"][0] <= 0)


def _good_against_fair(study: Study) -> dict:
    signal = study.features()
    target = study.target([signal * study.rng.uniform(0.5, 1.5) for _ in range(study.n_participants)], 1)
    a, b = study.score([study.smooth_model(signal, strength * hill(4)) for strength in (1.3, 0.7)], target)
    return stats.compare_models([a], [b]).row(0, named=True)


@cache
def _true_difference(n_participants: int) -> float:
    study = Study(np.random.default_rng(0), 300, n_participants, "spearman", stats.Resampling(0, 0, 0))
    return float(np.mean([_good_against_fair(study)["difference"] for _ in range(30)]))


def planned_power(study: Study) -> Outcomes:
    """A pilot with the default draws plans for 80% power on the true difference, and that study is run."""
    row = _good_against_fair(
        replace(study, resampling=replace(study.resampling, permutations=0, bootstrap=1000))
    )
    pilot = Pilot.of(
        row | {"n_items": study.n_items, "n_units": study.n_items, "n_participants": study.n_participants}
    )
    plan = pilot.plan(_true_difference(study.n_participants))
    yield "the pilot", "default", row["p"]
    yield "the pilot, by its own estimate", "default", float(study.rng.random() > plan["power_now"])
    for name, size in (
        ("more items and participants", (plan["items"], plan["participants"])),
        ("more items alone", (plan["items_alone"], study.n_participants)),
    ):
        if size[0] and size[0] <= 8 * study.n_items:
            yield (
                name,
                "default",
                _good_against_fair(replace(study, n_items=size[0], n_participants=size[1]))["p"],
            )
