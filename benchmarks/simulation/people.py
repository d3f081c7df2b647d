"""Scenarios for contrasts between different people, and for trends over people and over models.

"welch" and "spearman" are the textbook tests on the layer that is truly the best, which no study knows. They
are about these items alone. "mean RDMs" is the contrast of the scores against each group's mean RDM.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats as scipy_stats

from alignbase.compute import stats
from alignbase.measures import declared_measures
from benchmarks.simulation.study import MEASURE_OPTIONS, Outcomes, Study, contrast_row, hill, three_tests

LAYERS = 5
PEAK = LAYERS // 2
# The people differ in how strong their signal is, by this standard deviation around 1.
SPREAD = 0.1
NOISE = 2.5
CHANNELS = 64
SIZE = {"n_items": 24, "n_participants": 32}
FOR_NEW_PEOPLE = "p p_participants"


def _own_scores(study: Study, models: list, target: object) -> list[list[stats.LayerScores]]:
    measure = declared_measures()[study.measure]
    scorer = partial(measure.score, **{name: MEASURE_OPTIONS[name] for name in measure.options})
    return stats.score_participants(scorer, models, target, study.design(target))


def _signal(study: Study) -> np.ndarray:
    """Strong enough for a model to be good."""
    return 2 * study.features()


def _people(study: Study, signals: Sequence[np.ndarray]) -> object:
    """Each is mostly noise, as in real fMRI data."""
    strengths = 1 + SPREAD * study.rng.normal(size=len(signals))
    noise = NOISE * study.rng.normal(size=(len(signals), study.n_items, CHANNELS))
    return study.labelled(list(np.dstack([strengths[:, None, None] * signals, noise])))


def _group(people: Sequence[stats.LayerScores], numbers: Iterable[int]) -> stats.GroupMember:
    layers = range(1, len(people[0].values) + 1)
    return stats.GroupMember.of({number: people[number] for number in numbers}, layers)


def _between(
    name: str,
    a: stats.GroupMember,
    b: stats.GroupMember,
    valid: str = FOR_NEW_PEOPLE,
    statistic: str = "score",
) -> Outcomes:
    yield from three_tests(name, stats.contrast([a], [b], statistic).row(0, named=True), valid)
    if statistic == "score" and not a.people.keys() & b.people.keys():
        sides = ([scores.values[PEAK] for scores in side.people.values()] for side in (a, b))
        yield name, "welch", scipy_stats.ttest_ind(*sides, equal_var=False).pvalue


def _with_age(name: str, people: Sequence[stats.LayerScores], ages: np.ndarray, valid: str) -> Outcomes:
    found = stats.trend_over_participants([_group(people, range(len(ages)))], ages)
    yield from three_tests(name, found["trend"].row(0, named=True), valid)
    scores = [person.values[PEAK] for person in people[: len(ages)]]
    yield name, "spearman", scipy_stats.spearmanr(ages, scores).pvalue


def _spread_out(
    study: Study, people: Sequence[stats.LayerScores], ratios: np.ndarray
) -> list[stats.LayerScores]:
    """Make each person's scores vary so many times as much, around the same mean.

    Scores are not linear in the signal, so the spread is added to the scores themselves.
    """
    usual = np.std([person.values[PEAK] for person in people[:24]])
    shifts = usual * np.sqrt(np.square(ratios) - 1) * study.rng.normal(size=len(people))
    return [
        replace(person, values=person.values + shift) for person, shift in zip(people, shifts, strict=True)
    ]


def one_population(study: Study) -> Outcomes:
    """All people are of one population. The groups and the ages mean nothing."""
    signal = _signal(study)
    target = _people(study, [signal] * 32)
    models = [study.smooth_model(signal, hill(LAYERS)), study.model(signal, LAYERS)]
    peaked, level = _own_scores(study, models, target)
    for name, a, b in (
        ("24 against 8", range(24), range(24, 32)),
        ("20 against 12", range(20), range(20, 32)),
        ("24 against 12, of whom 4 are in both", range(24), range(20, 32)),
        ("32 against 28 of them", range(32), range(28)),
    ):
        yield from _between(name, _group(peaked, a), _group(peaked, b))
    yield from _between("24 against 8, equal layers", _group(level, range(24)), _group(level, range(24, 32)))
    many = _group(peaked, range(24))
    yield from _between("24 against 8, depth", many, _group(peaked, range(24, 32)), statistic="depth")
    yield from _between("24 against 8, numbered alike", many, _group(peaked[24:], range(8)))
    ages = study.rng.uniform(20, 80, 32)
    yield from _with_age("age, 32 people", peaked, ages, FOR_NEW_PEOPLE)
    yield from _with_age("age, 12 people, equal layers", level, ages[:12], FOR_NEW_PEOPLE)
    for name, ratios in (("8 vary 3", [1, 3]), ("8 vary 1.5", [1, 1.5]), ("24 vary 3", [3, 1])):
        varied = _spread_out(study, peaked, np.repeat(ratios, [24, 8]))
        sides = _group(varied, range(24)), _group(varied, range(24, 32))
        yield from _between(f"24 against 8, the {name} times as much", *sides)
    varied = _spread_out(study, peaked, 1 + (ages - 20) / 30)
    yield from _with_age("age, the oldest vary 3 times as much", varied, ages, FOR_NEW_PEOPLE)


def against_mean_rdms(study: Study) -> Outcomes:
    """The same, with enough items for the scores against the groups' mean RDMs to differ."""
    signal = _signal(study)
    target = _people(study, [0.8 * signal] * 32)
    model = study.labelled([signal + study.features()])
    groups = [range(24), range(24, 32)]
    (people,) = _own_scores(study, [model], target)
    row = stats.contrast(*([_group(people, group)] for group in groups)).row(0, named=True)
    yield from three_tests("24 against 8", row, FOR_NEW_PEOPLE)
    if study.takes_rdms:
        targets = [target.with_values(target.values[group], list(map(str, group))) for group in groups]
        yield "24 against 8", "mean RDMs", contrast_row(*study.score_paired(model, targets, groups))["p"]


def other_tastes(study: Study) -> Outcomes:
    """People mix two signals, and the model has both alike. Any sample of items favours one of them."""
    first = _signal(study)
    second = _signal(study)
    model = study.smooth_model((first + second) / np.sqrt(2), hill(LAYERS))
    turns = np.linspace(0, np.pi / 2, 24)
    signals = [1.5 * (np.cos(turn) * first + np.sin(turn) * second) for turn in turns]
    (people,) = _own_scores(study, [model], _people(study, signals))
    yield from _between(
        "8 against 8 of other tastes", _group(people, range(8)), _group(people, range(16, 24)), "p"
    )
    yield from _with_age("age changes the taste", people, turns, "p")


def people_power(study: Study) -> Outcomes:
    """Patients, or the old, have a weaker signal."""
    signal = _signal(study)
    model = study.smooth_model(signal, hill(LAYERS))
    (people,) = _own_scores(study, [model], _people(study, [signal] * 24 + [0.5 * signal] * 20))
    yield from _between(
        "24 against 8 with a deficit", _group(people, range(24)), _group(people, range(24, 32))
    )
    yield from _between(
        "20 against 12 with a deficit", _group(people, range(20)), _group(people, range(24, 36))
    )
    yield from _between(
        "20 against 20 with a deficit", _group(people, range(20)), _group(people, range(24, 44))
    )
    varied = _spread_out(study, people[:32], np.repeat([1, 1.5], [24, 8]))
    sides = _group(varied, range(24)), _group(varied, range(24, 32))
    yield from _between("24 against 8 with a deficit, who vary 1.5 times as much", *sides)
    ages = np.linspace(20, 80, 32)
    (people,) = _own_scores(study, [model], _people(study, [(1.5 - age / 100) * signal for age in ages]))
    yield from _with_age("the signal fades with age", people, ages, FOR_NEW_PEOPLE)


def _with_size(
    study: Study, name: str, models: list, target: object, peaks: Sequence[int], valid: str = "p p_items"
) -> Outcomes:
    scored = study.score(models, target, study.design(target).with_resampling(permutations=0))
    members = [[stats.Member(scores, range(1, len(scores.values) + 1))] for scores in scored]
    sizes = np.arange(len(models))
    yield from three_tests(name, stats.trend_over_models(members, sizes)["trend"].row(0, named=True), valid)
    at_peaks = [scores.values[peak] for scores, peak in zip(scored, peaks, strict=True)]
    yield name, "spearman", scipy_stats.spearmanr(sizes, at_peaks).pvalue
    best = [scores.values.max() for scores in scored]
    yield name, "best layers", scipy_stats.spearmanr(sizes, best).pvalue


def _drifting(study: Study, signal: np.ndarray, strengths: Sequence[float], memory: float) -> list:
    """Models of one layer, each much like the one before, as checkpoints are."""
    layers = study.smooth_model(signal, strengths, memory=memory)
    return [type(layers)(layers.items, ["0"], layers.values[at : at + 1]) for at in range(len(strengths))]


def models_without_trend(study: Study) -> Outcomes:
    """Ten models' size says nothing of how good their best layer is."""
    signal = _signal(study)
    target = _people(study, [signal] * 8)
    depths = range(1, 11)
    first = [0] * 10
    yield from _with_size(
        study, "larger models have more equal layers", [study.model(signal, n) for n in depths], target, first
    )
    peaked = [study.smooth_model(signal, hill(n)) for n in depths]
    peaks = [int(hill(n).argmax()) for n in depths]
    yield from _with_size(study, "larger models have more layers, one best", peaked, target, peaks)
    for memory in (0.95, 0.7):
        models = _drifting(study, signal, np.ones(10), memory)
        yield from _with_size(study, f"each model is like the last, by {memory}", models, target, first)
    models = _drifting(study, signal, study.rng.uniform(0.5, 1.5, 10), 0.95)
    yield from _with_size(study, "the same, and they differ at random", models, target, first)


def model_trend_power(study: Study) -> Outcomes:
    """Larger models are better."""
    signal = _signal(study)
    target = _people(study, [signal] * 8)
    models = [study.smooth_model(signal, strength * hill(LAYERS)) for strength in np.linspace(0.15, 1, 10)]
    yield from _with_size(study, "larger models are better", models, target, [PEAK] * 10)


NULLS = (one_population, other_tastes, models_without_trend)
POWERS = (people_power, model_trend_power)
SCENARIOS = {scenario.__name__: (scenario, SIZE) for scenario in (*NULLS, *POWERS)}
SCENARIOS["against_mean_rdms"] = against_mean_rdms, SIZE | {"n_items": 60}
