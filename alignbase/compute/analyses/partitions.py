"""The variance of a target's RDM that its `partition` splits among two or three models."""

from collections.abc import Iterator

from alignbase.compute import stats
from alignbase.compute.analyses.scoring import resampling_cost
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.predictors import predictor_sources
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.arrays import RDMs


def _cases(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets_with("rdms"):
        for predictors in dict.fromkeys(target.spec.partition):
            if models := predictor_sources(pairings, target, predictors):
                names = list(map(str, predictors))
                arguments = {
                    "models": [model.request("rdms") for model in models],
                    "names": Given(names),
                    "target": target.source.request("rdms"),
                    "design": GivenDesign(target.design.with_resampling(permutations=0)),
                }
                yield Case({**target.labels, "models": ", ".join(names)}, arguments)


def _check(study: StudySpec) -> None:
    for target in study.targets:
        study.check_predictors("partition", target, [part for parts in target.partition for part in parts])


def _needs(study: StudySpec) -> Iterator[Need]:
    if any(target.partition for target in study.targets):
        yield Need.of_form("`partition`", "rdms", named=lambda target: bool(target.spec.partition))


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    n_parts = sum(map(len, target.outline.spec.partition))
    if n_parts and target.n_layers:
        layers = n_parts * (target.n_layers + 10 * target.deepest) / 4
        remedy = "Remove `partition`, or take a `subset` of the items"
        yield resampling_cost(
            f"the partition of {target.name}", target, study, layers, 4 * target.deepest, remedy
        )


@analysis(
    "partition",
    version=3,
    title="Variance partitions",
    tables=["variance_parts"],
    cases=_cases,
    check=_check,
    needs=_needs,
    cost=_cost,
)
def partition(models: list[RDMs], names: list[str], target: RDMs, design: Design) -> Outputs:
    return {"variance_parts": stats.partition_variance(models, names, target, design)}
