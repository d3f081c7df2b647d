"""Each model's score with its counterpart held constant."""

from collections.abc import Iterator

from alignbase.compute import stats
from alignbase.compute.analyses.scoring import resampling_cost
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.ingest.study.fields import check_names
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.arrays import RDMs
from alignbase.measures.between_rdms import PRIMARY


def _with_counterparts(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets_with("rdms"):
        models = {(model.labels["model"], model.labels["input"]): model for model in target.models}
        for (name, shown), model in models.items():
            other = pairings.context.models.counterpart(name)
            if other and (other, shown) in models:
                arguments = {
                    "model": model.request("rdms"),
                    "counterpart": models[other, shown].request("rdms"),
                    "target": target.source.request("rdms"),
                    "design": GivenDesign(target.design.with_resampling(permutations=0)),
                }
                sides = {"model_a": name, "input_a": shown, "model_b": other, "input_b": shown}
                yield pairing_case(model, target, arguments, **sides, counterpart=other, measure=PRIMARY.name)


def _check(study: StudySpec) -> None:
    for name, model in study.models.items():
        check_names(
            f"the `counterpart` of {name!r}", filter(None, [model.counterpart]), set(study.models) - {name}
        )


def _needs(study: StudySpec) -> Iterator[Need]:
    if any(model.counterpart for model in study.models.values()):
        yield Need.of_form("`counterpart`", "rdms")


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    n_paired = sum(bool(study.models[model.name].counterpart) for model in target.models)
    if n_paired and "rdms" in target.outline.forms:
        step = f"the counterparts on {target.name}"
        remedy = "Remove `counterpart`, or take a `subset` of the items"
        yield resampling_cost(step, target, study, 2 * n_paired * target.deepest, 4 * target.deepest, remedy)


@analysis(
    "partial",
    version=7,
    title="Partial correlations",
    tables=["partial_scores", "comparisons"],
    cases=_with_counterparts,
    check=_check,
    needs=_needs,
    cost=_cost,
    # Each layer is held again on the shared pairs, and again with its order for the draws.
    batch={"model": 4, "counterpart": 4},
)
def partial_spearman(
    model: list[RDMs], counterpart: list[RDMs], target: RDMs, design: Design, advance: Advance
) -> list[Outputs]:
    results = stats.partial_scores(list(zip(model, counterpart, strict=True)), target, design)
    advance(1)
    return results
