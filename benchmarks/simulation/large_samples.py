"""Scenarios for the large-sample methods. Run at their smallest size, they have few layers, to be quick."""

from dataclasses import replace

import numpy as np

from alignbase.compute import stats
from benchmarks.simulation.scores import gap_test, score_tests
from benchmarks.simulation.study import Outcomes, Study

LAYERS = 4


def _interval(name: str, row: dict, truth: float, prefix: str = "") -> Outcomes:
    yield name, "default", float(row[f"{prefix}ci_low"] <= truth <= row[f"{prefix}ci_high"])


def large_no_effect(study: Study) -> Outcomes:
    """No model has anything to do with the target, and a second group's participants share nothing."""
    target = study.target([study.features()] * study.n_participants, study.remoteness())
    deep, flat = study.score([study.model(0, LAYERS), study.model(0, 1)], target)
    assert deep.is_large_sample
    yield from score_tests(deep)
    row = stats.score_tables(flat)["scores"].row(0, named=True)
    yield from _interval("interval of a score misses 0", row, 0)
    yield from _interval("that of the participants' mean", row, 0, "participant_")
    yield from study.compare("4 layers against 1", [deep], [flat])
    strangers = study.labelled([study.remoteness() * study.features() for _ in range(4)])
    yield from study.reliability_test(strangers)


def large_categories(study: Study) -> Outcomes:
    """No effect, between RDMs of two categories each, whose null is the most skewed."""
    study = replace(study, resampling=replace(study.resampling, bootstrap=0))

    def categories(share: float, noise: float) -> np.ndarray:
        members = study.rng.permutation(study.n_items) < share * study.n_items
        return members[:, None] + noise * study.features()

    for share in (0.5, 0.47, 0.02):
        model = study.labelled([categories(share, 0), categories(share, 0.1)])
        (scored,) = study.score([model], study.labelled([categories(share, 0.1)]))
        yield from ((f"{test}, {share:.0%} in one", how, p) for test, how, p in score_tests(scored))


def large_equally_good(study: Study) -> Outcomes:
    """The best layers of all models are equally good."""
    signal, far = study.features(), study.remoteness()
    study, remote = replace(study, resampling=replace(study.resampling, permutations=0)), np.sqrt(far)
    models = [
        study.model(signal, LAYERS, remote),
        study.model(signal, 1, remote),
        study.model(signal, 1, remote),
    ]
    deep, flat, other = study.score(models, study.target([signal] * study.n_participants, far))
    yield from study.compare("4 layers against 1", [deep], [flat])
    yield from study.compare("1 layer against 1", [flat], [other])
    yield from gap_test(deep)


def large_participants_differ(study: Study) -> Outcomes:
    """Each participant leans to one of two models by some degree; in the population they are equally good."""
    first, second = study.features(), study.features()
    study = replace(study, resampling=replace(study.resampling, permutations=0))
    angles = study.rng.normal(np.pi / 4, 0.25, study.n_participants)
    target = study.target([2 * (np.cos(x) * first + np.sin(x) * second) for x in angles], study.remoteness())
    target.values[:] *= study.rng.lognormal(0, 0.3, (study.n_participants, 1))  # as real ones differ in scale
    a, b = study.score([study.model(2 * first, 1), study.model(2 * second, 1)], target)
    yield from study.compare("1 layer against 1", [a], [b], valid="p")


def large_power(study: Study) -> Outcomes:
    """A faint model, and two that differ in their share of the signal."""
    signal, far = study.features(), study.remoteness()
    target = study.target([signal] * study.n_participants, far)
    models = [study.model(signal * strength, 1, np.sqrt(far)) for strength in (2, 0.4)]
    good, fair, faint = study.score([*models, study.model(0.7 * signal, 1)], target)
    yield "a faint model", "default", stats.score_tables(faint)["best_layers"]["p"][0]
    yield "its score", "mean", faint.values[0]
    yield from study.compare("good against fair", [good], [fair])
    yield "their difference", "mean", good.values[0] - fair.values[0]
