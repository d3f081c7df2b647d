"""Encoding models of continuous recordings: each layer alone, beyond the controls, and in `banded` sets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.encoding import ENCODING, banded_sets, is_z_scored_for_encoding
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given, Hashed
from alignbase.compute.engine.cost import BYTES_A_SECOND, DOUBLE_OPERATIONS_A_SECOND, GB, Cost
from alignbase.compute.engine.job import Input, Outputs
from alignbase.compute.engine.series_arguments import LazyLayers, StoredSeries
from alignbase.compute.models.memory import usable_cores
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.predictors import control_sets, predictor_sources
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.hashing import hash_value
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.fold_frames import time_folds_frame
from alignbase.labelled.series import Clock, TimeSeries
from alignbase.labelled.time_folds import TimeFolds
from alignbase.measures.encoding import HELD_OUT_R

_VERSION = 2


def _features(layers: Iterable[np.ndarray], standardize: bool) -> Iterator["stats.Features"]:
    return (stats.Features(values, standardize) for values in layers)


def _fits(pairings: Pairings) -> Iterator[Case]:
    for model, target in pairings.pairs("delayed", "time_series"):
        settings = ENCODING.of(pairings.study)
        folds = target.design.folds
        assert settings is not None and isinstance(folds, TimeFolds)
        own_clocks = cast(StoredSeries, target.source.stored).own_clocks
        arguments = {
            "model": model.request("delayed"),
            "target": target.source.request("time_series"),
            "folds": target.folds,
            "own_clocks": Hashed(own_clocks, Input(hash_value(list(map(asdict, own_clocks))))),
            "delays": Given(target.spec.delays_at(folds.clock.interval)),
            "standardize": Given(is_z_scored_for_encoding(pairings.study, model)),
            "penalties": Given(list(settings.penalty)),
        }
        yield pairing_case(model, target, arguments)


def _fit_cost(step: str, target: TargetLoad, width: int, n_kernels: int = 1, n_splits: int = 15) -> Cost:
    """Estimate the fits of one feature space, whose `width` counts every delay."""
    n_samples = target.n_items
    n_train = 0.65 * n_samples
    rank = min(n_train, width)
    decomposing = (1.5 * n_samples * rank * width + n_kernels * 10 * rank**3) / DOUBLE_OPERATIONS_A_SECOND
    centring = 1.5e-8 * n_samples * width
    predicting = n_kernels * n_samples * target.n_channels * (1e-8 + 2.5e-11 * rank)
    return Cost(
        step,
        seconds=n_splits * ((decomposing + centring + predicting) / usable_cores() + 2e-3 * n_kernels),
        memory=0.3 * GB
        + 28 * n_samples * min(width, 8192)
        + 60 * rank**2
        + 3000 * n_kernels * target.n_channels,
        scratch=4 * target.n_values,
        remedy="`project` the layers, or take fewer `delays`. For EEG, `decimate` the target.",
    )


def _widths(target: TargetLoad) -> dict[str, list[int]]:
    return {model.name: [width * target.n_delays for width in model.widths] for model in target.models}


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    if "time_series" not in target.outline.forms:
        return
    settings = ENCODING.of(study)
    assert settings is not None
    step = f"encoding {target.name}"
    for width in (width for own in _widths(target).values() for width in own):
        stored = 4 * target.n_items * width
        yield Cost(f"the delayed features for {target.name}", 2 * stored / BYTES_A_SECOND, 3 * stored, stored)
        yield _fit_cost(step, target, width, n_splits=5 if len(settings.penalty) == 1 else 15)
        yield _fit_cost(step, target, width // target.n_delays, n_splits=5).repeated(target.n_delays)
        yield Cost(step, 0, disk=40 * (target.n_channels + target.n_items))


@analysis(
    "series-encoding",
    version=_VERSION,
    title="Encoding",
    tables=["encoding_fits", "delay_fits"],
    cases=_fits,
    cost=_cost,
    heavy=True,
)
def encoding(
    model: LazyLayers,
    target: TimeSeries,
    folds: TimeFolds,
    own_clocks: Sequence[Clock],
    delays: list[float],
    standardize: bool,
    penalties: list[float],
    advance: Advance,
) -> Outputs:
    layers = _features(model, standardize)
    held_out, frames = stats.encode_series(layers, len(model), target, folds, delays, penalties, advance)
    return frames | {HELD_OUT_R.name: held_out.to_frame(), "folds": time_folds_frame(folds, own_clocks)}


def _banded_arguments(pairings: Pairings, target: Target, sources: Sequence[Source]) -> dict[str, Any]:
    return {
        "bands": [source.request("delayed") for source in sources],
        "standardize": Given([is_z_scored_for_encoding(pairings.study, source) for source in sources]),
        "target": target.source.request("time_series"),
        "folds": target.folds,
        "design": GivenDesign(target.design.for_held_out().with_resampling(permutations=0)),
    }


def _controlled(pairings: Pairings) -> Iterator[Case]:
    for model, target in pairings.pairs("delayed", "time_series"):
        for name, controls in control_sets(pairings, target, model):
            yield pairing_case(
                model, target, _banded_arguments(pairings, target, [model, *controls]), controls=name
            )


def _n_weightings(n_bands: int) -> int:
    return 9 if n_bands == 2 else 21 + n_bands


def _controlled_cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    widths = _widths(target)
    for controls in target.outline.spec.controls if "time_series" in target.outline.forms else ():
        held = sum(sum(widths.get(control.model or control.name or "", ())) for control in controls)
        for width in (width for own in widths.values() for width in own):
            step = f"encoding beyond the controls of {target.name}"
            yield _fit_cost(
                step, target, width + min(held, target.n_items), _n_weightings(1 + len(controls)), 13
            )


@analysis(
    "series-controls",
    version=_VERSION,
    title="Encoding beyond the controls",
    tables=["controlled_fits"],
    cases=_controlled,
    cost=_controlled_cost,
    heavy=True,
)
def controlled(
    bands: list[LazyLayers],
    standardize: list[bool],
    target: TimeSeries,
    folds: TimeFolds,
    design: Design,
    advance: Advance,
) -> Outputs:
    layers, *controls = map(_features, bands, standardize)
    held = list(map(list, controls))
    return {
        "controlled_fits": stats.series_beyond_controls(
            layers, len(bands[0]), held, target, folds, design, advance
        )
    }


def _sets(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets_with("time_series"):
        for predictors in banded_sets(pairings.study, target.spec):
            if sources := predictor_sources(pairings, target, predictors):
                names = list(map(str, predictors))
                arguments = _banded_arguments(pairings, target, sources) | {"names": Given(names)}
                yield Case({**target.labels, "models": ", ".join(names)}, arguments)


def _sets_cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    widths = _widths(target)
    for bands in banded_sets(study, target.outline.spec) if "time_series" in target.outline.forms else ():
        width = sum(sum(widths.get(band.model or band.name or "", ())) for band in bands)
        yield _fit_cost(
            f"banded ridge on {target.name}", target, width, _n_weightings(len(bands)) * len(bands), 13
        )


@analysis(
    "series-banded-ridge",
    version=_VERSION,
    title="Banded ridge",
    tables=["banded_fits"],
    cases=_sets,
    cost=_sets_cost,
    heavy=True,
)
def banded(
    names: list[str],
    bands: list[LazyLayers],
    standardize: list[bool],
    target: TimeSeries,
    folds: TimeFolds,
    design: Design,
    advance: Advance,
) -> Outputs:
    rows = stats.series_unique_to_each(
        list(map(list, map(_features, bands, standardize))), target, folds, design, advance
    )
    return {"banded_fits": rows.with_columns(band=pl.Series(names))}
