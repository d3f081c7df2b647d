"""Scores with a target's `controls` held constant."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from alignbase.compute.analyses.scoring import GivenMeasure, measures_of, resampling_cost
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.predictors import control_sets
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.ingest.study.spec import StudySpec


def _controlled(pairings: Pairings) -> Iterator[Case]:
    for measure in measures_of(pairings.study):
        for model, target in pairings.pairs(measure.model, measure.target) if measure.controlled else ():
            for name, controls in control_sets(pairings, target, model):
                arguments = {
                    "scorer": GivenMeasure.of(measure, pairings.study, "controlled"),
                    "model": model.request(measure.model),
                    "controls": [control.request("rdms") for control in controls],
                    "target": target.source.request(measure.target),
                    "design": GivenDesign(target.design.with_resampling(permutations=0)),
                }
                yield pairing_case(model, target, arguments, controls=name)


def _check(study: StudySpec) -> None:
    for target in study.targets:
        study.check_predictors(
            "controls", target, [control for controls in target.controls for control in controls]
        )


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    n_controls = sum(map(len, target.outline.spec.controls))
    if n_controls and target.n_layers and "rdms" in target.outline.forms:
        layers = n_controls * (target.n_layers + 10 * target.deepest) / 4
        remedy = "Remove `controls`, or take a `subset` of the items"
        yield resampling_cost(
            f"the controls of {target.name}", target, study, layers, 4 * target.deepest, remedy
        )


@analysis(
    "controls",
    version=3,
    title="Controlled scores",
    tables=["controlled_layers"],
    cases=_controlled,
    check=_check,
    cost=_cost,
    batch={"model": 6},
)
def controlled(
    scorer: Callable[..., list[pl.DataFrame]],
    model: list[Any],
    controls: list[Any],
    target: Any,
    design: Design,
    advance: Advance,
) -> list[Outputs]:
    tables = scorer(model, controls, target, design)
    advance(1)
    return [{"controlled_layers": table} for table in tables]
