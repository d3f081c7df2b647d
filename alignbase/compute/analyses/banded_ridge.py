"""Encoding models of several feature spaces: each layer beyond a target's controls, and `banded` sets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.encoding import (
    ENCODING,
    banded_sets,
    fitting_cost,
    is_z_scored_for_encoding,
    predicted_targets,
)
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.predictors import control_sets, predictor_sources
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.ingest.study.claims import PredictorSets
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.dependence import Dependence
from alignbase.labelled.folds import Folds


def _banded(study: StudySpec) -> PredictorSets:
    settings = ENCODING.of(study)
    return settings.banded if settings else ()


def _arguments(pairings: Pairings, target: Target, sources: Sequence[Source]) -> dict[str, Any]:
    """Pass a model's vectors where it has them, and otherwise RDMs."""
    bands = []
    z_scored = []
    for source in sources:
        has_vectors = "model" in source.labels and source.offers("embeddings")
        # A fit holds the runs constant by itself, and needs all pairs.
        plain = source.cut(dependence=Dependence())
        bands.append(
            target.fitted_vectors(plain) if has_vectors or target.transfer else plain.request("rdms")
        )
        z_scored.append(has_vectors and is_z_scored_for_encoding(pairings.study, source))
    return {
        "bands": bands,
        "standardize": Given(z_scored),
        "target": target.fitted_responses("trials"),
        "folds": target.folds,
        "design": GivenDesign(target.design.for_held_out().with_resampling(permutations=0)),
    }


def _controlled(pairings: Pairings) -> Iterator[Case]:
    for target in predicted_targets(pairings, "trials"):
        for model in target.models:
            for name, controls in control_sets(pairings, target, model) if model.offers("embeddings") else ():
                yield pairing_case(
                    model, target, _arguments(pairings, target, [model, *controls]), controls=name
                )


def _kernels_cost(step: str, target: TargetLoad, study: StudySpec, n_bands: int, n_fits: int) -> Cost:
    """Each fit tries several weightings of the bands, each of which is a kernel of full rank."""
    n_weightings = 9 if n_bands == 2 else 21 + n_bands
    one_weighting = fitting_cost(step, target, study, [target.n_items] * n_fits)
    return replace(one_weighting.repeated(n_weightings / 2), disk=0)


def _controlled_cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    for controls in (
        target.outline.spec.controls if ENCODING.of(study) and "trials" in target.outline.forms else ()
    ):
        yield _kernels_cost(
            f"encoding beyond the controls of {target.name}",
            target,
            study,
            1 + len(controls),
            target.n_layers,
        )


@analysis(
    "encoding-controls",
    version=3,
    title="Encoding beyond the controls",
    tables=["controlled_fits"],
    cases=_controlled,
    cost=_controlled_cost,
    heavy=True,
)
def controlled(
    bands: list[Embeddings | RDMs],
    standardize: list[bool],
    target: Embeddings,
    folds: Folds,
    design: Design,
    device: str,
    advance: Advance,
) -> Outputs:
    layers, *controls = map(stats.band, bands, standardize)
    fitting = stats.Fitting(folds, device=stats.Device.named(device))
    return {"controlled_fits": stats.beyond_controls(layers, controls, target, fitting, design, advance)}


def _sets(pairings: Pairings) -> Iterator[Case]:
    for target in predicted_targets(pairings, "trials"):
        for predictors in banded_sets(pairings.study, target.spec):
            if sources := predictor_sources(pairings, target, predictors):
                names = list(map(str, predictors))
                arguments = _arguments(pairings, target, sources) | {"names": Given(names)}
                yield Case({**target.labels, "models": ", ".join(names)}, arguments)


def _check(study: StudySpec) -> None:
    for target in study.targets:
        if target.responses or target.time_series:
            study.check_predictors("banded", target, [band for bands in _banded(study) for band in bands])


def _needs(study: StudySpec) -> Iterator[Need]:
    if _banded(study):
        yield Need.of_form("`banded`", "channels")


def _sets_cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    if ENCODING.of(study) and "trials" in target.outline.forms and target.n_layers:
        for bands in banded_sets(study, target.outline.spec):
            yield _kernels_cost(f"banded ridge on {target.name}", target, study, len(bands), len(bands))


@analysis(
    "banded-ridge",
    version=3,
    title="Banded ridge",
    tables=["banded_fits"],
    cases=_sets,
    check=_check,
    needs=_needs,
    cost=_sets_cost,
    heavy=True,
)
def banded(
    names: list[str],
    bands: list[Embeddings | RDMs],
    standardize: list[bool],
    target: Embeddings,
    folds: Folds,
    design: Design,
    device: str,
    advance: Advance,
) -> Outputs:
    fitting = stats.Fitting(folds, device=stats.Device.named(device))
    rows = stats.unique_to_each(list(map(stats.band, bands, standardize)), target, fitting, design, advance)
    return {"banded_fits": rows.with_columns(band=pl.Series(names))}
