"""Scenarios for missing pairs: in a model or a control, in each participant, in maps and over time.

Each is a null, and takes the strength of an effect that makes it false.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs
from alignbase.labelled.crossnobis import Dissimilarity, response_rdms
from alignbase.labelled.grids import Grid
from benchmarks.simulation.judgements import only_pairs, some_pairs
from benchmarks.simulation.raters import scenario
from benchmarks.simulation.scores import score_tests
from benchmarks.simulation.study import FEATURES, Outcomes, Study, three_tests

LAYERS = 2
TIMES = np.arange(6) / 50
GRID = Grid((3, 3, 2), np.diag([3, 3, 3, 1]), space=0)
VOXELS = 18
RUNS = 6
CROSSNOBIS = Dissimilarity("crossnobis")
# Says which pairs each participant has, shape (n_participants, n_pairs).
Masks = Callable[[Study], np.ndarray]


def _one_list(study: Study, per_item: float = 4) -> np.ndarray:
    return np.tile(some_pairs(study, per_item), (study.n_participants, 1))


def _own_pairs(study: Study, items: float, pairs: float) -> np.ndarray:
    """Each participant has this share of the items, and this share of the pairs among those."""
    has_item = study.rng.random((study.n_participants, study.n_items)) < items
    first, second = np.triu_indices(study.n_items, 1)
    return has_item[:, first] & has_item[:, second] & (study.rng.random((len(has_item), len(first))) < pairs)


_FEW_LACKING = partial(_own_pairs, items=1, pairs=0.93)
_MANY_LACKING = partial(_own_pairs, items=0.8, pairs=0.6)
_MOST_LACKING = partial(_own_pairs, items=0.8, pairs=0.12)


def _with_offsets(study: Study, target: RDMs, masks: np.ndarray) -> RDMs:
    offsets = study.rng.normal(0, 2, (len(masks), 1))
    return target.with_values(np.where(masks, target.values + offsets, np.nan))


def _covers(name: str, row: dict) -> Outcomes:
    yield name, "default", float(row["ci_low"] <= 0 <= row["ci_high"])


def _in_a_region(
    study: Study, signal: np.ndarray, target: RDMs, effect: float, mask: np.ndarray | bool = True
) -> Outcomes:
    """The target holds the signal. The models and the control have the pairs in `mask`."""
    models = [study.model(effect * signal, LAYERS), study.model((1 + 2 * effect) * signal, 1)]
    models = [only_pairs(model, mask) for model in (*models, study.model(signal, 1))]
    unrelated, first, second = study.score(models, target)
    yield from score_tests(unrelated)
    yield from _covers("its interval misses 0", stats.score_tables(unrelated)["scores"].row(0, named=True))
    yield from three_tests("model against model", stats.compare_models([first], [second]).row(0, named=True))
    control = only_pairs(study.labelled([signal + 2 * effect * study.features()]), mask)
    copy = study.labelled([signal + study.features() / (1 + effect)])
    tables = stats.controlled_scores(
        [copy, study.model(effect * signal, 1)], [control], target, study.design(target)
    )
    yield "a noisy copy of the control", "default", tables[0]["p"][0]
    yield from _covers("a controlled interval misses 0", tables[1].row(0, named=True))


def _sparse_models(study: Study, effect: float) -> Outcomes:
    """The target is complete, and the models and the control are one list."""
    signal = study.features()
    target = study.target([1.5 * signal] * study.n_participants, 1)
    yield from _in_a_region(study, signal, target, effect, some_pairs(study, 4))
    model = study.model(signal, 1)
    half = only_pairs(model, study.rng.random(model.values.shape) < 0.4)
    row = stats.compare_models(*([scores] for scores in study.score([half, model], target))).row(
        0, named=True
    )
    yield "a model against 40% of its own pairs", "default", row["p"]


def _uneven_rdms(study: Study, effect: float, masks: Masks) -> Outcomes:
    signal = study.features()
    known = masks(study)
    target = _with_offsets(study, study.target([1.5 * signal] * study.n_participants, 1), known)
    yield from _in_a_region(study, signal, target, effect)
    strangers = [study.remoteness() * (effect * signal + study.features()) for _ in known]
    yield from study.reliability_test(_with_offsets(study, study.labelled(strangers), known))


def _trials(study: Study, signal: np.ndarray) -> Embeddings:
    """Each participant has each item in two to four random runs of the six."""
    people = []
    for _ in range(study.n_participants):
        ranks = study.rng.random((RUNS, study.n_items)).argsort(axis=0)
        runs, items = np.nonzero(ranks < study.rng.integers(2, 5, study.n_items))
        patterns = signal @ study.rng.normal(size=(FEATURES, VOXELS)) / np.sqrt(FEATURES)
        values = patterns[items] + study.rng.normal(size=(len(items), VOXELS))
        labels = {"item": ("trial", items.astype(str)), "run": ("trial", runs.astype(str))}
        people.append(xr.DataArray(values, labels | {"channel": np.arange(VOXELS)}, ("trial", "channel")))
    items, names = (list(map(str, range(size))) for size in (study.n_items, len(people)))
    return Embeddings(items, names, people, "participant")


def _crossnobis(target: Embeddings) -> RDMs:
    values = np.vstack([response_rdms(array, target.items, CROSSNOBIS) for array in target.arrays])
    return RDMs(target.items, target.names, values, "participant")


def _uneven_runs(study: Study, effect: float) -> Outcomes:
    signal = study.features()
    yield from _in_a_region(study, signal, _crossnobis(_trials(study, signal)), effect)


def _mapped(
    study: Study, signal: np.ndarray, effect: float, table: Callable, mask: np.ndarray | bool = True
) -> Outcomes:
    """Is any place or time significant? `table` takes a model and controls, with the pairs in `mask`."""
    unrelated = only_pairs(study.model(effect * signal, LAYERS), mask)
    yield "an unrelated model", "default", table(unrelated, [])["p"].min()
    control = only_pairs(study.labelled([signal + 2 * effect * study.features()]), mask)
    copies = study.labelled([signal + study.features() / (1 + effect) for _ in range(LAYERS)])
    yield "a noisy copy of the control", "default", table(copies, [control])["p"].min()
    yield "an unrelated model, with the control", "default", table(unrelated, [control])["p"].min()


def _searchlight(study: Study, effect: float, is_model_sparse: bool = False) -> Outcomes:
    signal = study.features()
    searchlight = stats.Searchlight(GRID, 4.5, CROSSNOBIS)

    def table(target: Embeddings, model: RDMs, controls: list[RDMs]) -> object:
        return stats.searchlight_maps([model], controls, target, searchlight, study.design(target))[0]["map"]

    mask = some_pairs(study, 4) if is_model_sparse else True
    yield from _mapped(study, signal, effect, partial(table, _trials(study, signal)), mask)
    found = table(_trials(study, effect * signal), only_pairs(study.model(signal, LAYERS), mask), [])
    yield "participants share nothing", "participants", found["p_participants"].min()


def _over_time(study: Study, effect: float, masks: Masks | None) -> Outcomes:
    """Without `masks` the target is complete, and the models and the control are one list."""
    study = replace(study, resampling=replace(study.resampling, bootstrap=0))
    signal = study.features()
    known = masks(study) if masks else np.ones((study.n_participants, 1), dtype=bool)
    mask = True if masks else some_pairs(study, 4)

    def table(strength: float, model: RDMs, controls: list[RDMs]) -> object:
        far = study.remoteness() ** 0.5
        values = [[pdist(strength * signal + far * study.features()) for _ in TIMES] for _ in known]
        names = list(map(str, range(len(known))))
        target = RDMMovies(model.items, names, TIMES, np.where(known[:, None], values, np.nan))
        return stats.score_over_time([model], controls, target, study.design(target))[0]["time_scores"]

    yield from _mapped(study, signal, effect, partial(table, 1), mask)


def _large_sample_participants(study: Study, effect: float) -> Outcomes:
    """With the items in reverse order the models change places, and people lean to either alike."""
    study = replace(study, resampling=replace(study.resampling, permutations=0, large_from=study.n_items))
    space = study.features()
    far = study.remoteness()
    vectors = 2 * space + study.features()
    models = [study.labelled([vectors]), study.labelled([vectors[::-1]])]
    for name, spread in (("with tastes", 0.25), ("with noise alone", 0), ("ratings from 1 to 3", 0.1)):
        angles = study.rng.normal(np.pi / 4 - effect * (spread + 0.05), spread, study.n_participants)
        target = study.target(
            [2 * (np.cos(x) * space + np.sin(x) * space[::-1]) for x in angles], far * far[::-1]
        )
        if name.startswith("ratings"):
            target.values[:] = np.digitize(target.values, np.quantile(target.values, [1 / 3, 2 / 3]))
        else:
            target.values[:] *= study.rng.lognormal(0, 0.3, (study.n_participants, 1))
        a, b = study.score(models, target)
        assert a.is_large_sample
        row = stats.compare_models([a], [b]).row(0, named=True)
        yield from three_tests(name, row, "p p_participants")


_SMALL = {"n_items": 30, "n_participants": 6}
_CASES = {
    "sparse_models": (_sparse_models, {}, {"n_participants": 6}),
    "few_pairs_lacking": (_uneven_rdms, {"masks": _FEW_LACKING}, _SMALL),
    "many_pairs_lacking": (_uneven_rdms, {"masks": _MANY_LACKING}, _SMALL),
    "most_pairs_lacking": (_uneven_rdms, {"masks": _MOST_LACKING}, _SMALL),
    "uneven_runs": (_uneven_runs, {}, _SMALL),
    "uneven_searchlight": (_searchlight, {}, _SMALL),
    "uneven_searchlight_alone": (_searchlight, {}, _SMALL | {"n_participants": 1}),
    "searchlight_sparse_model": (_searchlight, {"is_model_sparse": True}, _SMALL),
    "time_one_list": (_over_time, {"masks": _one_list}, _SMALL),
    "time_sparse_model": (_over_time, {"masks": None}, _SMALL),
    "time_few_pairs_lacking": (_over_time, {"masks": _FEW_LACKING}, _SMALL),
    "time_many_pairs_lacking": (_over_time, {"masks": _MANY_LACKING}, _SMALL),
    "time_most_pairs_lacking": (_over_time, {"masks": _MOST_LACKING}, _SMALL),
    "large_equal_on_these_items": (_large_sample_participants, {}, {"n_items": 60, "n_participants": 8}),
    "large_3_equal_on_these_items": (_large_sample_participants, {}, {"n_items": 60, "n_participants": 3}),
}
SIZED = {
    name + ending: (scenario(name + ending, function, effect=effect, **arguments), size)
    for name, (function, arguments, size) in _CASES.items()
    for ending, effect in (("", 0), ("_power", 1))
}
POWERS = tuple(function for name, (function, _) in SIZED.items() if name.endswith("_power"))
