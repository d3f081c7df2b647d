"""Each layer's score under every measure, noise ceilings, and layer against layer."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.scoring import (
    FITS,
    SCORE_VERSION,
    GivenMeasure,
    measure_need,
    measures_of,
    scoring_arguments,
    scoring_costs,
)
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.ingest.study.spec import StudySpec
from alignbase.measures import declared_measures


def _pairings(pairings: Pairings) -> Iterator[Case]:
    for measure in measures_of(pairings.study):
        for target in pairings.targets:
            for model in target.models:
                if arguments := scoring_arguments(pairings, measure, model, target):
                    arguments |= {"is_region": Given(True)} if target.source.atlas else {}
                    yield pairing_case(model, target, arguments, measure=measure.name)


def _needs(study: StudySpec) -> Iterator[Need]:
    for name in dict.fromkeys(study.inference.measures):
        measure = declared_measures()[name]
        if measure.similarity:
            yield Need(
                f"The measure {name}",
                "RDMs or responses",
                lambda target: bool({"rdms", "movies"} & {*target.forms}),
            )
        else:
            yield measure_need(f"The measure {name}", measure)
    if study.inference.resample == "participants":
        yield Need(
            'resample = "participants"',
            "several participants",
            lambda target: target.n_participants > 1 or target.has_raters,
        )


def _check(study: StudySpec) -> None:
    """An option of `[inference]` needs its measure to be named somewhere: there, or by another analysis."""
    named = set(_measure_names(study.model_dump(exclude={"models", "inputs", "targets"})))
    for option in study.inference.model_fields_set:
        takers = [name for name, measure in declared_measures().items() if option in measure.options]
        if takers and not named.intersection(takers):
            raise ValueError(f"`{option}` has no effect without the measure {' or '.join(takers)}")


def _measure_names(settings: Any, key: str = "") -> Iterator[str]:
    if isinstance(settings, dict):
        for name, value in settings.items():
            yield from _measure_names(value, name)
    elif isinstance(settings, tuple):
        for value in settings:
            yield from _measure_names(value, key)
    elif key in ("measure", "measures"):
        yield settings


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    for measure in measures_of(study):
        yield from scoring_costs(target, study, measure)


def _no_score(labels: Mapping[str, Any], tables: Outputs) -> str | None:
    if not tables["best_layers"].is_empty():
        return None
    reason = tables["scores"]["reason"][0]
    if declared_measures()[labels["measure"]].fitted_by:
        return f"no layer predicts: {reason}."
    return f"no layer has a score: {reason}. Another `distance` may suit it."


@analysis(
    "score",
    version=SCORE_VERSION,
    title="Scores",
    tables=["pairings", "scores", "best_layers", "participant_scores"],
    cases=_pairings,
    check=_check,
    needs=_needs,
    cost=_cost,
    after=FITS,
    batch={"model": 1},
    problem=_no_score,
)
def score(
    scorer: Callable[..., Any],
    model: list[Any],
    target: Any,
    design: Design,
    advance: Advance,
    is_region: bool = False,
) -> Iterator[Outputs]:
    """The output "layers" has the scores with their draws and design, for comparisons and contrasts.

    On an atlas's region, "tests" has what the correction over regions needs.
    """
    for scores in scorer(model, target, design, advance):
        outputs = stats.score_tables(scores)
        if is_region:
            tests = stats.RegionTests.of(scores, outputs)
            outputs["tests"] = tests.to_frame() if tests else pl.DataFrame(schema={"p": pl.Float64})
        pairing = pl.DataFrame({"n_layers": [len(scores.values)]})
        yield outputs | {"pairings": pairing, "layers": scores.to_frame()}


def _groups(pairings: Pairings) -> Iterator[Case]:
    for measure in measures_of(pairings.study):
        for target in pairings.targets_with(measure.target) if measure.ceiling else ():
            if target.models and len(target.participants) > 1:
                arguments = {
                    "bound": GivenMeasure.of(measure, pairings.study, "ceiling"),
                    "target": target.source.request(measure.target),
                    "design": GivenDesign(measure.design_for(target.design).with_resampling(bootstrap=0)),
                }
                yield Case({**target.labels, "measure": measure.name}, arguments)


@analysis("ceiling", version=6, title="Noise ceilings", tables=["ceilings"], cases=_groups)
def ceiling(bound: Callable[..., pl.DataFrame], target: Any, design: Design) -> Outputs:
    return {"ceilings": bound(target, design)}


def _model_targets(pairings: Pairings) -> Iterator[Case]:
    for measure in measures_of(pairings.study):
        for model, target in pairings.pairs(measure.model, measure.target) if measure.layer_pairs else ():
            if target.whole_model:
                arguments = {
                    "between": GivenMeasure.of(measure, pairings.study, "layer_pairs"),
                    "model": model.request(measure.model),
                    "target": target.whole_model.request(measure.target),
                }
                yield pairing_case(model, target, arguments, measure=measure.name)


@analysis("layer-pairs", version=4, title="Layer pairs", tables=["layer_pair_scores"], cases=_model_targets)
def layer_pairs(between: Callable[..., np.ndarray], model: Any, target: Any) -> Outputs:
    scores = between(model, target)
    layer, target_layer = np.indices(scores.shape).reshape(2, -1) + 1
    return {"layer_pair_scores": to_frame(layer=layer, target_layer=target_layer, score=scores.ravel())}
