"""Scenarios for trials, searchlights and time courses. Noise is smooth over space or time."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs
from alignbase.labelled.crossnobis import Dissimilarity, response_rdms
from alignbase.labelled.folds import make_folds
from alignbase.labelled.grids import Grid
from benchmarks.simulation.study import FEATURES, Outcomes, Study, three_tests

SIDE, VOXEL_MM, RADIUS_MM, RUNS = 6, 3, 4.5, 3
TIMES, CHANNELS, LAYERS = np.arange(20) / 50, 16, 3
GRID = Grid((SIDE,) * 3, np.diag([VOXEL_MM, VOXEL_MM, VOXEL_MM, 1]), space=0)
PLACES = GRID.places(np.arange(SIDE**3))
CENTRE, PEAK = np.array([3, 3, 12]), 0.2


def _labels(count: int) -> list[str]:
    return list(map(str, range(count)))


def _smooth(study: Study, shape: tuple[int, ...], axes: tuple[int, ...]) -> np.ndarray:
    noise = gaussian_filter(study.rng.normal(size=shape), 1.2, mode="wrap", axes=axes)
    return noise / noise.std()


def _trials(values: np.ndarray, n_items: int, **coords: object) -> xr.DataArray:
    runs, items = np.divmod(np.arange(len(values)), n_items)
    labels = {"item": ("trial", items.astype(str)), "run": ("trial", runs.astype(str))}
    return xr.DataArray(values, labels | coords, ("trial", "channel"))


def crossnobis_no_signal(study: Study) -> Outcomes:
    """The mean distance among 8 items in 6 runs of 60 correlated channels. One run lacks an item."""
    noise = _smooth(study, (48, 60), (1,)) + study.rng.normal(size=(48, 60)) / 2
    array = _trials(noise + np.repeat(5 * study.rng.normal(size=(6, 1)), 8, axis=0), 8)[1:]
    for kind, runs in (
        ("identity", "other"),
        ("diagonal", "other"),
        ("shrinkage", "other"),
        ("shrinkage", "all"),
    ):
        rdm = response_rdms(array, _labels(8), Dissimilarity("crossnobis", kind, runs))
        yield f"{kind} noise" + ", from all runs" * (runs == "all"), "mean", rdm.mean()


def _brain(study: Study, signal: np.ndarray, strength: np.ndarray | float, shared: float = 1) -> Embeddings:
    """Participants whose voxels mix the signal with these strengths, and another one throughout."""
    other, far, people = study.features(), study.remoteness(), []
    for _ in range(study.n_participants):
        own, common = study.rng.normal(size=(2, FEATURES, SIDE**3)) / np.sqrt(FEATURES)
        patterns = far * (strength * (signal @ own) + shared * other @ common)
        noise = _smooth(study, (RUNS * study.n_items, SIDE, SIDE, SIDE), (1, 2, 3)).reshape(-1, SIDE**3)
        people.append(
            _trials(np.tile(patterns, (RUNS, 1)) + 2 * noise, study.n_items, channel=np.arange(SIDE**3))
        )
    return Embeddings(_labels(study.n_items), _labels(len(people)), people, "participant")


def _map(study: Study, model: RDMs, target: Embeddings, controls: list[RDMs] = ()) -> dict:
    searchlight = stats.Searchlight(GRID, RADIUS_MM, Dissimilarity("crossnobis"))
    return stats.searchlight_maps([model], controls, target, searchlight, study.design(target))[0]


def searchlight_no_effect(study: Study) -> Outcomes:
    """Is any sphere of any layer significant?"""
    signal, model = study.features(), study.model(0, LAYERS)
    target = _brain(study, signal, 1)
    yield "an unrelated model", "default", _map(study, model, target)["map"]["p"].min()
    # Noise alone is added. A factor on an item's vector would tell of its length, which the control does not.
    copies = study.labelled([signal + study.features() for _ in range(LAYERS)])
    found = _map(study, copies, target, [study.labelled([signal])])["map"]
    yield "a noisy copy of the control", "default", found["p"].min()
    found = _map(study, model, _brain(study, signal, 0, 0))["map"]
    yield "participants share nothing", "default", found["p"].min()
    yield "participants share nothing", "participants", found["p_participants"].min()


def close_controls(study: Study) -> Outcomes:
    """Every layer and time is a close copy of the control, with or without another signal that they share."""
    control, other = study.features(), study.features()
    for name, signal in (("nothing beyond the control", control), ("a signal beyond it", control + other)):
        model, times = (
            study.labelled([signal + study.features() / 2 for _ in each]) for each in (range(LAYERS), TIMES)
        )
        movie = RDMMovies(times.items, ["1"], TIMES, times.values[None])
        found = stats.score_over_time([model], [study.labelled([control])], movie, study.design(movie))
        yield name, "default" if signal is control else "power", found[0]["time_scores"]["p"].min()


def searchlight_power(study: Study) -> Outcomes:
    """The signal lies within 4.5 mm of one voxel."""
    signal, is_inside = study.features(), np.linalg.norm(PLACES.T - CENTRE, axis=1) <= RADIUS_MM
    peaks = _map(study, study.model(signal, LAYERS), _brain(study, signal, 2.0 * is_inside))["map_peaks"]
    top = peaks.sort("rho").row(-1, named=True)
    yield "the effect is found", "default", top["p"]
    yield "the effect is found", "participants", top["p_participants"]
    yield (
        "the peak is within a radius",
        "default",
        float(np.linalg.norm([top[x] for x in "xyz"] - CENTRE) > RADIUS_MM),
    )


def _epochs(
    study: Study, signal: np.ndarray, strength: np.ndarray | float, shared: float = 1
) -> list[np.ndarray]:
    other, far, people = study.features(), study.remoteness()[..., None], []
    for _ in range(study.n_participants):
        own, common = study.rng.normal(size=(2, FEATURES, CHANNELS)) / np.sqrt(FEATURES)
        patterns = (signal @ own)[..., None] * strength + shared * (other @ common)[..., None]
        noise = _smooth(study, (study.n_items, CHANNELS, len(TIMES)), (2,))
        people.append(far**shared * (patterns + 1.5 * noise))
    return people


def _courses(study: Study, models: list[RDMs], epochs: list[np.ndarray]) -> list[dict]:
    values = np.array([[pdist(each[..., at]) for at in range(len(TIMES))] for each in epochs])
    movies = RDMMovies(_labels(study.n_items), _labels(len(epochs)), TIMES, values)
    return stats.score_over_time(models, [], movies, study.design(movies))


def _encoding_course(study: Study, features: np.ndarray, epochs: list[np.ndarray]) -> dict:
    arrays = [xr.DataArray(each, {"time": TIMES}, ("item", "channel", "time")) for each in epochs[:2]]
    target = Embeddings(_labels(study.n_items), _labels(len(arrays)), arrays, "participant")
    fitting = stats.Fitting(make_folds(target.items))
    design = stats.Design.of(target, study.resampling, fitting.folds).for_held_out()
    return stats.encode_over_time([stats.Features(features)], target, fitting, design)


def _comparison(name: str, a: dict, b: dict, valid: str) -> Outcomes:
    yield from three_tests(name, stats.compare_courses(a["best"], b["best"]).min().row(0, named=True), valid)


def time_no_effect(study: Study) -> Outcomes:
    """Is any time point of any layer significant, or any difference between equally good models?"""
    signal, course = study.features(), np.exp(-np.square((TIMES - PEAK) / 0.06))
    epochs, models = (
        _epochs(study, signal, 1.5 * course),
        [study.model(signal, LAYERS), study.model(signal, 1)],
    )
    unrelated, deep, flat = _courses(study, [study.model(0, LAYERS), *models], epochs)
    yield "an unrelated model", "default", unrelated["time_scores"]["p"].min()
    yield from _comparison("3 layers against 1, equally good", deep, flat, "p p_items")
    low, high = flat["peak_times"]["time_low", "time_high"].row(0)
    yield "the interval misses the peak's time", "default", float(low <= PEAK <= high)
    yield (
        "an unrelated encoding model",
        "default",
        _encoding_course(study, study.features(), epochs)["time_scores"]["p"].min(),
    )
    quick = replace(study, resampling=replace(study.resampling, bootstrap=0))
    (found,) = _courses(quick, models[:1], _epochs(study, signal, 0, 0))
    yield "participants share nothing", "participants", found["time_scores"]["p_participants"].min()


def time_power(study: Study) -> Outcomes:
    """The signal peaks at 0.2 s."""
    signal = study.features()
    epochs = _epochs(study, signal, 1.5 * np.exp(-np.square((TIMES - PEAK) / 0.06)))
    good, poor = _courses(study, [study.model(2 * signal, LAYERS), study.model(0, LAYERS)], epochs)
    for name, frames in (("RSA", good), ("encoding", _encoding_course(study, signal, epochs))):
        top = frames["peak_times"].sort("score").row(-1, named=True)
        yield f"the effect is found by {name}", "default", top["p"]
        yield f"its peak is within 40 ms, by {name}", "default", float(abs(top["time"] - PEAK) > 0.041)
    yield from _comparison("good against unrelated", good, poor, "p p_items p_participants")
