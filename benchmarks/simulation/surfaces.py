"""Searchlights on a mesh, and an atlas's regions, with noise that is smooth along the surface."""

from functools import cache, partial

import numpy as np
import xarray as xr
from scipy import sparse
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.compute.stats.encoding.layers import fit_layers
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.cortex import Cortex, Hemisphere
from alignbase.labelled.crossnobis import Dissimilarity
from alignbase.labelled.folds import make_folds
from benchmarks.simulation.study import FEATURES, Outcomes, Study

VERTICES = 300
RADIUS_MM = 10
LAYERS = 3
N_REGIONS = 30


@cache
def small_cortex() -> Cortex:
    """Two wrinkled balls, whose vertices lie about 5 mm apart."""
    height = np.linspace(-1, 1, VERTICES + 2)[1:-1]
    angle = np.pi * (3 - np.sqrt(5)) * np.arange(VERTICES)
    ball = np.column_stack([*np.sqrt(1 - height**2) * np.array([np.cos(angle), np.sin(angle)]), height])
    folded = ball * (22 + 3 * np.sin(5 * ball[:, :1]) * np.cos(4 * ball[:, 1:2]))
    faces = ConvexHull(ball).simplices
    return Cortex.of(
        {side: Hemisphere(folded + np.array([x, 0, 0]), faces) for side, x in (("L", -26), ("R", 26))}
    )


@cache
def _smoothing() -> sparse.csr_array:
    every = np.arange(2 * VERTICES)
    patches = small_cortex().neighbours_among(every)(every, RADIUS_MM)
    rows = every.repeat(list(map(len, patches)))
    return sparse.csr_array((1 / np.sqrt(np.bincount(rows))[rows], (rows, np.concatenate(patches))))


@cache
def _regions() -> np.ndarray:
    """Give each vertex the nearest of some seeds, so that the regions differ in size."""
    places = small_cortex().places(np.arange(2 * VERTICES)).T
    seeds = places[np.random.default_rng(1).choice(len(places), N_REGIONS, replace=False)]
    return np.linalg.norm(places[:, None] - seeds, axis=2).argmin(axis=1)


def _responses(study: Study, signal: np.ndarray, strength: np.ndarray | float) -> list[np.ndarray]:
    """All participants share other features, whose strength varies over the surface, as does their noise."""
    other = study.features() * study.remoteness()
    shared = study.rng.uniform(0, 1.5, N_REGIONS)[_regions()]
    people = []
    for _ in range(study.n_participants):
        own, common = study.rng.normal(size=(2, FEATURES, 2 * VERTICES)) / np.sqrt(FEATURES)
        noise = study.rng.normal(size=(study.n_items, 2 * VERTICES)) @ _smoothing().T
        people.append(strength * (signal @ own) + shared * (other @ common) + noise)
    return people


def _embeddings(people: list[np.ndarray], **coords: object) -> Embeddings:
    arrays = [xr.DataArray(values, coords, ("item", "channel")) for values in people]
    items, names = (list(map(str, range(count))) for count in (len(people[0]), len(people)))
    return Embeddings(items, names, arrays, "participant")


def _planted(study: Study, effect: float) -> tuple[np.ndarray, list[np.ndarray]]:
    """The signal lies in region 0."""
    signal = study.features()
    return signal, _responses(study, signal, effect * (_regions() == 0))


def vertices(effect: float, study: Study) -> Outcomes:
    signal, people = _planted(study, effect)
    names = [f"{side}:{vertex}" for side in "LR" for vertex in range(VERTICES)]
    target = _embeddings(people, channel=names)
    searchlight = stats.Searchlight(small_cortex(), RADIUS_MM, Dissimilarity("correlation"))
    (found,) = stats.searchlight_maps(
        [study.model(signal, LAYERS)], [], target, searchlight, study.design(target)
    )
    p = found["map"]["p"].to_numpy().reshape(LAYERS, -1).min(axis=0)
    yield (
        ("in the region", "default", p[_regions() == 0].min())
        if effect
        else ("any vertex", "default", p.min())
    )


def _corrected(name: str, regions: list[stats.LayerScores], effect: float) -> Outcomes:
    tests = [stats.RegionTests.of(scores, stats.score_tables(scores)) for scores in regions]
    rows = stats.correct_over_regions(tests)
    best = rows["p_best"].to_numpy()[::LAYERS]
    own = np.array([test.p[-1] for test in tests])
    if effect:
        yield f"{name}, the region", "default", best[0]
    yield f"{name}, any other region", "default", best[bool(effect) :].min()
    yield f"{name}, any other region", "(uncorrected)", own[bool(effect) :].min()
    yield (
        f"{name}, any other region in layer 1",
        "default",
        rows["p"].to_numpy()[::LAYERS][bool(effect) :].min(),
    )


def regions(effect: float, study: Study) -> Outcomes:
    signal, people = _planted(study, effect)
    model = study.model(signal, LAYERS)
    scored = []
    for region in range(N_REGIONS):
        rdms = np.array([pdist(values[:, _regions() == region], "correlation") for values in people])
        target = RDMs(model.items, list(map(str, range(len(people)))), rdms, "participant")
        scored += study.score([model], target, study.design(target).with_resampling(bootstrap=0))
    yield from _corrected("RSA", scored, effect)


def encoded_regions(effect: float, study: Study) -> Outcomes:
    signal, people = _planted(study, effect)
    layers = [stats.Features(signal + study.features()) for _ in range(LAYERS)]
    folds = make_folds(list(map(str, range(study.n_items))))
    # A region's mean r is that of a participant who has its channels.
    responses = [people[0][:, _regions() == region] for region in range(N_REGIONS)]
    fitted = fit_layers(layers, responses, stats.Fitting(folds)).r.linear
    design = stats.Design.of(_embeddings(people[:1]), study.resampling, folds).for_held_out()
    scored = []
    for region in range(N_REGIONS):
        own = stats.LinearScores(fitted.scores[[region]], fitted.influence[:, [region]])
        scored.append(stats.LayerScores(design, own.mean, own.draws(design), study.n_items))
    yield from _corrected("encoding", scored, effect)


_SMALL = {"n_items": 24, "n_participants": 4}
_ONE = {"n_items": 80, "n_participants": 1}
NULLS = {
    "vertices": (partial(vertices, 0), _SMALL),
    "regions": (partial(regions, 0), _SMALL),
    "encoded_regions": (partial(encoded_regions, 0), _ONE),
}
POWERS = {
    "vertices_power": (partial(vertices, 1.1), _SMALL),
    "regions_power": (partial(regions, 1.1), _SMALL),
    "encoded_regions_power": (partial(encoded_regions, 0.6), _ONE),
}
