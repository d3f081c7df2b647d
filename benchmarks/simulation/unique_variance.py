"""Tests of unique variance, for bands that add nothing to a control, or a tenth of the signal."""

from collections.abc import Callable
from functools import partial

import numpy as np

from alignbase.compute import stats
from alignbase.labelled.arrays import Embeddings
from benchmarks.simulation.encoding import (
    GROUP_SIZE,
    held_out_design,
    made_up_layers,
    mixed_responses,
    random_folds,
)
from benchmarks.simulation.study import FEATURES, Outcomes, Study

WIDEST = 200


def _beyond(
    study: Study, layers: list, control: np.ndarray | list, target: Embeddings, **scheme: object
) -> dict[str, float]:
    fitting = random_folds(study, **scheme)
    controls = [[stats.Features(control)] if isinstance(control, np.ndarray) else control]
    rows = stats.beyond_controls(layers, controls, target, fitting, held_out_design(study, target, fitting))
    return {"p": rows["p"][0], "p_best": rows["p_best"].min()}


def unique_null(study: Study) -> Outcomes:
    """The control holds the whole signal, or nothing is related to the responses."""
    signal = study.features()
    target = mixed_responses(study, signal)
    copies = _beyond(study, made_up_layers(study, signal, 2), signal, target)
    yield "a noisy copy of the control", "default", copies["p"]
    yield "the better of two such copies", "default", copies["p_best"]
    yield "an unrelated band", "default", _beyond(study, made_up_layers(study, 0, 1), signal, target)["p"]
    narrow = [stats.Features(study.features()[:, :2])]
    yield "neither is related", "default", _beyond(study, narrow, made_up_layers(study, 0, 1), target)["p"]


def unique_wide(study: Study) -> Outcomes:
    """The control has many more features than there are items, and the band is a noisy mixture of them."""
    normal = study.rng.normal
    control = normal(size=(study.n_items, WIDEST)) * np.arange(1, WIDEST + 1) ** -0.7
    target = mixed_responses(study, control @ normal(size=(WIDEST, FEATURES)) / 1.5)
    band = control @ normal(size=(WIDEST, WIDEST)) + normal(size=control.shape)
    yield (
        "a noisy copy of the control",
        "default",
        _beyond(study, [stats.Features(band)], control, target)["p"],
    )
    unrelated = [stats.Features(normal(size=control.shape))]
    yield "an unrelated band", "default", _beyond(study, unrelated, control, target)["p"]


def unique_redundant(study: Study) -> Outcomes:
    """All of a wide control's features make the responses, so that no fit can learn the whole of it."""
    normal = study.rng.normal
    control = normal(size=(study.n_items, 100)) / np.sqrt(np.arange(1, 101))
    responses = control @ normal(size=(100, 200)) + normal(size=(study.n_items, 200))
    target = Embeddings([f"{item:03}" for item in range(study.n_items)], ["one"], [responses], "participant")
    bands = {
        "a rotation of the control": control @ np.linalg.qr(normal(size=(100, 100)))[0],
        "its first 5 components": control @ np.linalg.svd(control - control.mean(axis=0))[2][:5].T,
        "a close copy": control + 0.3 * control.std(axis=0) * normal(size=control.shape),
    }
    fitting = random_folds(study)
    layers = list(map(stats.Features, bands.values()))
    design = held_out_design(study, target, fitting)
    rows = stats.beyond_controls(layers, [[stats.Features(control)]], target, fitting, design)
    for name, p in zip(bands, rows["p"], strict=True):
        yield name, "default", p


def unique_groups(study: Study) -> Outcomes:
    """Items of a group are alike in the band and in the responses, for unrelated reasons."""
    groups = np.arange(study.n_items) // GROUP_SIZE
    signal = study.features()
    target = mixed_responses(study, signal + 2 * study.features()[groups])
    band = made_up_layers(study, 2 * study.features()[groups], 1)
    yield "an unrelated band", "default", _beyond(study, band, signal, target, groups=groups.tolist())["p"]


def unique_power(study: Study) -> Outcomes:
    """The control has nine tenths of the signal's variance, and the band the rest."""
    control = study.features()
    rest = study.features()
    target = mixed_responses(study, np.sqrt(0.9) * control + np.sqrt(0.1) * rest, noise=1)
    yield (
        "a band with a tenth of the signal",
        "default",
        _beyond(study, [stats.Features(rest)], control, target)["p"],
    )


Sized = dict[str, tuple[Callable[[Study], Outcomes], dict[str, int]]]
_size = partial(dict, n_participants=6)
NULLS: Sized = {
    "unique_null": (unique_null, _size(n_items=40)),
    "unique_null_120_items": (unique_null, _size(n_items=120, n_participants=1)),
    "unique_wide": (unique_wide, _size(n_items=60)),
    "unique_redundant": (unique_redundant, _size(n_items=48, n_participants=1)),
    "unique_groups": (unique_groups, _size(n_items=80)),
}
POWERS: Sized = {
    "unique_power": (unique_power, _size(n_items=40)),
    "unique_power_120_items": (unique_power, _size(n_items=120, n_participants=1)),
}
