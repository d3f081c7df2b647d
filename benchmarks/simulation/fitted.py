"""Fitted RSA, identification, decoding and transfer, with many more features than items."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.compute.stats.encoding.layers import fit_layers
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.dependence import Dependence
from alignbase.labelled.folds import Folds, make_folds
from alignbase.labelled.transfer import TransferFolds, stacked
from benchmarks.simulation.study import FEATURES, Outcomes, Study, three_tests

WIDE, CHANNELS, LAYERS, GROUP_SIZE = 300, 100, 3, 4
TIMES = np.arange(12) / 25


class MadeUp:
    """One study. With a `group_size`, related items share half of every source, in models and in brains."""

    def __init__(self, study: Study, group_size: int = 1) -> None:
        self.study = study
        self.normal = study.rng.normal
        self.items = [f"{item:03}" for item in range(study.n_items)]
        self.people = list(map(str, range(study.n_participants)))
        self.groups = np.arange(study.n_items) // group_size
        self.has_groups = group_size > 1
        self.folds = make_folds(self.items, groups=self.groups.tolist(), seed=study.resampling.seed)

    def sources(self) -> np.ndarray:
        own = self.study.features()
        return (own + self.study.features()[self.groups]) / np.sqrt(2) if self.has_groups else own

    def mixed(self, sources: np.ndarray, width: int, noise: float) -> np.ndarray:
        values = sources @ self.normal(size=(FEATURES, width)) / np.sqrt(FEATURES)
        return values + noise * self.normal(size=values.shape)

    def layers(self, signal: np.ndarray | float = 0, count: int = LAYERS) -> list[np.ndarray]:
        """Equally good layers, in which some items lie far from all others."""
        shared = signal + self.sources()
        far = self.study.remoteness()
        return [far * self.mixed(shared + self.sources(), WIDE, 1) for _ in range(count)]

    def responses(self, signal: np.ndarray, noise: float = 1.5) -> list[np.ndarray]:
        far = self.study.remoteness()
        return [far * self.mixed(signal + self.sources(), CHANNELS, noise) for _ in self.people]

    def target(self, people: list) -> Embeddings:
        return Embeddings(self.items, self.people, people, "participant")

    def held_out(self, target: Embeddings) -> stats.Design:
        return stats.Design.of(target, self.study.resampling, self.folds).for_held_out()

    def classes(self, shares: list[float]) -> list[int]:
        """Deal whole groups into classes of these sizes."""
        n_groups = self.groups.max() + 1
        by_group = np.searchsorted(np.cumsum(shares), (np.arange(n_groups) + 0.5) / n_groups)
        return self.study.rng.permutation(by_group)[self.groups].tolist()

    def epochs(self, signal: np.ndarray, strength: np.ndarray | float) -> Embeddings:
        """Something else is represented throughout, and the noise is smooth in time."""
        other = self.sources()
        arrays = []
        for _ in self.people:
            noise = gaussian_filter1d(self.normal(size=(len(self.items), 16, len(TIMES))), 1, mode="wrap")
            values = self.mixed(signal, 16, 0)[..., None] * strength + self.mixed(other, 16, 0)[..., None] / 2
            arrays.append(xr.DataArray(values + 2 * noise, {"time": TIMES}, ("item", "channel", "time")))
        return self.target(arrays)


def _tests(name: str, scores: stats.LayerScores) -> Outcomes:
    tables = stats.score_tables(scores)
    first = tables["scores"].row(0, named=True)
    yield name, "mean", first["score"] - scores.chance
    yield name, "default", first["p"]
    if len(scores.values) > 1:
        yield f"{name}, the best layer", "default", tables["best_layers"]["p"][0]
    if scores.gain:
        yield f"{name}, its gain", "mean", scores.gain.values[0]
        yield f"{name}, its gain", "default", tables["scores"]["p_gain"].min()


def _fitted_rsa(made: MadeUp, models: list[list[np.ndarray]], people: list[np.ndarray]) -> dict[str, list]:
    dependence = Dependence(tuple(made.groups.tolist()) if made.has_groups else ())
    target = RDMs(
        made.items, made.people, dependence.adjusted(np.array(list(map(pdist, people)))), "participant"
    )
    design = stats.Design.of(target, made.study.resampling, dependence=dependence)
    vectors = [Embeddings(made.items, [""] * len(layers[:2]), layers[:2]) for layers in models]
    rdms = [RDMs(made.items, [""] * len(layers), np.array(list(map(pdist, layers)))) for layers in models]
    return {
        "reweighted": stats.score_reweighted(vectors, target, design, distance="euclidean"),
        "layer mixture": stats.score_layer_mixtures(rdms, target, design),
    }


def fitted_rsa_null(group_size: int, study: Study) -> Outcomes:
    made = MadeUp(study, group_size)
    for name, (scores,) in _fitted_rsa(made, [made.layers(count=6)], made.responses(made.sources())).items():
        yield from _tests(name, scores)


def fitted_rsa_equally_good(study: Study) -> Outcomes:
    made = MadeUp(study)
    signal = 1.5 * made.sources()
    models = [made.layers(signal, 1), made.layers(signal, 1)]
    for name, (first, second) in _fitted_rsa(made, models, made.responses(signal)).items():
        row = stats.compare_models([first], [second]).row(0, named=True)
        yield from three_tests(f"{name}, model against model", row)


def fitted_rsa_power(study: Study) -> Outcomes:
    """Ten of a layer's 300 features make the target. For the mixture, two of six layers have five each."""
    made = MadeUp(study)
    layers = list(made.normal(size=(6, study.n_items, WIDE)))
    people = [layers[0][:, :10] + made.normal(size=(study.n_items, 10)) for _ in made.people]
    yield from _tests("reweighted", *_fitted_rsa(made, [layers[:1]], people)["reweighted"])
    layers[:2] = np.hsplit(layers[0][:, :10], 2)
    yield from _tests("layer mixture", *_fitted_rsa(made, [layers], people)["layer mixture"])


def _decoded(made: MadeUp, tasks: list[stats.DecodingTask], design: stats.Design) -> stats.LayerScores:
    held_out, _ = stats.decode(tasks, stats.DecoderSettings(), made.folds, len(made.items))
    return held_out.layer_scores(design)


def _held_out_scores(
    made: MadeUp, layers: list[np.ndarray], target: Embeddings, folds: Folds, design: stats.Design
) -> dict[str, stats.LayerScores]:
    features = list(map(stats.Features, layers))
    fit = fit_layers(features, target.values, stats.Fitting(folds, distance="cosine"))
    return {
        "encoding": fit.r.layer_scores(design),
        "identification": fit.identification.layer_scores(design),
        "decoding": _decoded(made, stats.vector_tasks(features, target, folds), design),
    }


def decoding(group_size: int, effect: float, study: Study) -> Outcomes:
    made = MadeUp(study, group_size)
    signal = made.sources()
    target = made.target(made.responses(signal))
    design = made.held_out(target)
    for name, scores in _held_out_scores(
        made, made.layers(effect * signal), target, made.folds, design
    ).items():
        yield from _tests(name, scores)
    for name, shares in {
        "4 equal classes": [0.25] * 4,
        "classes of 60, 25 and 15%": [0.6, 0.25, 0.15],
    }.items():
        classes = made.classes(shares)
        own = made.target(made.responses(signal + effect * made.sources()[classes])) if effect else target
        yield from _tests(name, _decoded(made, stats.class_tasks(classes, own, made.folds), design))


def decoding_equally_good(study: Study) -> Outcomes:
    made = MadeUp(study)
    signal = made.sources()
    target = made.target(made.responses(signal))
    design = made.held_out(target)
    deep, flat = (
        _held_out_scores(made, made.layers(signal, n), target, made.folds, design) for n in (LAYERS, 1)
    )
    for name in ("identification", "decoding"):
        row = stats.compare_models([deep[name]], [flat[name]]).row(0, named=True)
        yield from three_tests(f"{name}, 3 layers against 1", row)


def transfer(group_size: int, effect: float, study: Study) -> Outcomes:
    """Both conditions have the same items, and each item has a response of its own that both share."""
    made = MadeUp(study, group_size)
    signal = made.sources()
    shared = made.responses(signal)
    tested, trained = (
        made.target([own + made.normal(size=own.shape) + offset for own in shared]) for offset in (0, 3)
    )
    layers = [np.vstack([layer, layer]) for layer in made.layers(effect * signal)]
    folds = TransferFolds.of(made.folds, made.folds, np.tile(made.groups, 2))
    for name, scores in _held_out_scores(
        made, layers, stacked(tested, trained), folds, made.held_out(tested)
    ).items():
        yield from _tests(name, scores)


def transfer_of_one_feature(study: Study) -> Outcomes:
    """One feature drives both conditions. In some channels its weight is near 0."""
    made = MadeUp(study)
    feature = made.sources()[:, :1]
    shared = [feature @ made.normal(size=(1, CHANNELS)) / 2 for _ in made.people]
    tested, trained = (made.target([own + made.normal(size=own.shape) for own in shared]) for _ in range(2))
    folds = TransferFolds.of(made.folds, made.folds, np.tile(made.groups, 2))
    layers = [np.vstack([feature] * 2)]
    scores = _held_out_scores(made, layers, stacked(tested, trained), folds, made.held_out(tested))
    yield from _tests("encoding", scores["encoding"])


def transfer_from_noise(n_features: int, study: Study) -> Outcomes:
    """The tested target follows the model closely. The one that is trained on is noise."""
    made = MadeUp(study)
    classes = made.classes([0.5, 0.5])
    signal = made.sources()[:, :2] + 3 * np.eye(2)[classes]
    tested, trained = (
        made.target(
            [
                strength * signal @ made.normal(size=(2, 20)) + made.normal(size=(len(signal), 20))
                for _ in made.people
            ]
        )
        for strength in (1, 0)
    )
    vectors = signal @ made.normal(size=(2, n_features)) + made.normal(size=(len(signal), n_features)) / 3
    folds = TransferFolds.of(made.folds, made.folds, np.tile(made.groups, 2))
    both = stacked(tested, trained)
    design = made.held_out(tested)
    for name, scores in _held_out_scores(made, [np.vstack([vectors] * 2)], both, folds, design).items():
        yield from _tests(name, scores)
    yield from _tests("2 classes", _decoded(made, stats.class_tasks(classes * 2, both, folds), design))
    band, control = ([stats.Features(np.vstack([own] * 2))] for own in (vectors, made.sources()))
    yield (
        "unique variance",
        "default",
        stats.beyond_controls(band, [control], both, stats.Fitting(folds), design)["p"][0],
    )
    channels = fit_layers(band, both.values, stats.Fitting(folds)).channels[0]
    yield "one channel", "default", channels.p[0, 0]


def across_time_from_noise(study: Study) -> Outcomes:
    """Only the last three times have a signal, so no cell of an earlier training time generalises."""
    made = MadeUp(study)
    classes = made.classes([0.5, 0.5])
    signal = made.sources() + 3 * made.sources()[classes]
    noise = made.normal(size=(len(made.people), len(signal), 16, 6))
    epochs = noise + np.array([made.mixed(signal, 16, 0) for _ in made.people])[..., None] * (
        np.arange(6) >= 3
    )
    target = made.target(
        [xr.DataArray(own, {"time": TIMES[:6]}, ("item", "channel", "time")) for own in epochs]
    )
    design = made.held_out(target)
    layers = [stats.Features(signal)]
    matrices = {
        name: stats.decode_across_time(tasks, stats.DecoderSettings(), TIMES[:6], design)
        for name, tasks in (
            ("decoding", stats.vector_tasks(layers, target, made.folds)),
            ("classification", stats.class_tasks(classes, target, made.folds)),
        )
    }
    matrices["encoding"] = stats.encode_across_time(layers, target, stats.Fitting(made.folds), design)
    for name, cells in matrices.items():
        is_null = (cells["training_time"] < TIMES[3]) | (cells["testing_time"] < TIMES[3])
        yield f"{name}, any cell without an effect", "default", cells.filter(is_null)["p"].min()
        yield f"{name}, a cell with one", "power", cells["p"][-2]


def across_runs(effect: float, study: Study) -> Outcomes:
    """8 items in 4 classes. Participants have 6 or 8 runs, with offsets and with smooth noise."""
    made = MadeUp(replace(study, n_items=40))
    items = made.items[:8]
    arrays = []
    for person in range(study.n_participants):
        shown = np.concatenate([study.rng.permutation(8) for _ in range(6 + 2 * (person % 2))])
        runs = np.arange(len(shown)) // 8
        noise = gaussian_filter1d(made.normal(size=(len(shown), CHANNELS)), 0.6, axis=0)
        values = (
            effect * made.normal(size=(4, CHANNELS))[shown // 2]
            + noise
            + made.normal(size=(8, CHANNELS))[runs]
        )
        coords = {"item": ("trial", np.take(items, shown)), "run": ("trial", runs.astype(str))}
        arrays.append(xr.DataArray(values, coords, ("trial", "channel")))
    target = Embeddings(items, made.people, arrays, "participant")
    folds = Folds.of_runs(8)
    tasks = stats.class_tasks_across_runs([item // 2 for item in range(8)], target, len(items))
    held_out, _ = stats.decode(tasks, stats.DecoderSettings(), folds, len(items))
    yield from _tests(
        "4 classes", held_out.layer_scores(stats.Design.of(target, study.resampling, folds).for_held_out())
    )


def over_time(group_size: int, effect: float, study: Study) -> Outcomes:
    """Is any time significant, or any cell of the matrix of times? An effect peaks at 0.2 s."""
    made = MadeUp(study, group_size)
    signal = made.sources()
    classes = made.classes([0.6, 0.4])
    signal += made.sources()[classes] * bool(effect)
    target = made.epochs(signal, effect * np.exp(-np.square((TIMES - 0.2) / 0.08)))
    design = made.held_out(target)
    layers = list(map(stats.Features, made.layers(2 * signal, 2)))
    settings = stats.DecoderSettings()
    for name, tasks in (
        ("decoding", stats.vector_tasks(layers, target, made.folds)),
        ("classification", stats.class_tasks(classes, target, made.folds)),
    ):
        course = stats.decode_over_time(tasks, settings, TIMES, len(made.items), design)
        yield f"{name}, any time", "default", course["time_scores"]["p"].min()
        yield (
            f"{name}, any cell",
            "default",
            stats.decode_across_time(tasks, settings, TIMES, design)["p"].min(),
        )
    matrix = stats.encode_across_time(layers, target, stats.Fitting(made.folds), design)
    yield "encoding, any cell", "default", matrix["p"].min()


Sized = dict[str, tuple[Callable[[Study], Outcomes], dict[str, int]]]
_ITEMS = {"n_items": 40, "n_participants": 4}
_GROUPS = {"n_items": 80, "n_participants": 4}
_TWO = {"n_participants": 2}
NULLS: Sized = {
    "fitted_rsa_null": (partial(fitted_rsa_null, 1), _ITEMS),
    "fitted_rsa_groups": (partial(fitted_rsa_null, GROUP_SIZE), _GROUPS),
    "fitted_rsa_equally_good": (fitted_rsa_equally_good, _ITEMS),
    "decoding_null": (partial(decoding, 1, 0), _ITEMS),
    "decoding_groups": (partial(decoding, GROUP_SIZE, 0), _GROUPS),
    "decoding_equally_good": (decoding_equally_good, _ITEMS),
    "transfer_null": (partial(transfer, 1, 0), _ITEMS),
    "transfer_groups": (partial(transfer, GROUP_SIZE, 0), _GROUPS),
    "transfer_from_noise": (partial(transfer_from_noise, 4), _ITEMS | {"n_participants": 1}),
    "transfer_from_noise_narrow": (partial(transfer_from_noise, 1), _ITEMS | {"n_participants": 1}),
    "transfer_from_noise_wide": (partial(transfer_from_noise, WIDE), _ITEMS),
    "across_time_from_noise": (across_time_from_noise, _ITEMS | _TWO),
    "across_runs_null": (partial(across_runs, 0), _ITEMS),
    "decoding_over_time_null": (partial(over_time, 1, 0), _ITEMS | _TWO),
    "decoding_over_time_groups": (partial(over_time, GROUP_SIZE, 0), _GROUPS | _TWO),
}
POWERS: Sized = {
    "fitted_rsa_power": (fitted_rsa_power, _GROUPS),
    "decoding_power": (partial(decoding, 1, 1), _ITEMS),
    "transfer_power": (partial(transfer, 1, 1), _ITEMS),
    "transfer_of_one_feature": (transfer_of_one_feature, _ITEMS),
    "across_runs_power": (partial(across_runs, 0.1), _ITEMS),
    "decoding_over_time_power": (partial(over_time, 1, 1), _ITEMS | _TWO),
}
