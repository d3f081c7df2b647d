"""Best layers and comparisons of models in each variant of `[robustness]`."""

from collections.abc import Callable, Iterator
from typing import Any

from alignbase.compute import stats
from alignbase.compute.analyses.comparisons import COMPARISON_VERSION
from alignbase.compute.analyses.model_pairs import ComparedTables, Families, all_models
from alignbase.compute.analyses.scoring import SCORE_VERSION, measure_need, scoring_arguments, scoring_costs
from alignbase.compute.analyses.variants import (
    ROBUSTNESS,
    Variant,
    check_robustness,
    variants_of,
    varied_measures,
)
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.needs import Need, TargetOutline
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.compute.transforms.distances import distances_cost
from alignbase.files import hide_folders
from alignbase.ingest.study.spec import StudySpec
from alignbase.measures import declared_measures
from alignbase.measures.measure import Measure

# Each measure's variants are numbered from a multiple of this.
_POSITIONS = 1000


def _variants(pairings: Pairings) -> Iterator[Case]:
    for number, measure in enumerate(varied_measures(pairings.study)):
        for position, variant in enumerate(variants_of(pairings, measure), _POSITIONS * number + 1):
            yield from _cases(pairings, measure, variant, position)


def _cases(pairings: Pairings, measure: Measure, variant: Variant, position: int) -> Iterator[Case]:
    """Yield the study's pairings in one variant. One that it cannot score gets a row that says why."""
    varied = {
        (*model.labels.values(), *target.labels.values()): (model, target)
        for target in variant.pairings.targets
        for model in target.models
    }
    failures = variant.pairings.context.models.failures
    for model, target in pairings.pairs("rdms", "rdms" if measure.is_optional else measure.target):
        labels = {**model.labels, **target.labels, **variant.labels}
        labels |= {"variant_position": position, "measure": measure.name}
        pairing = varied.get((*model.labels.values(), *target.labels.values()))
        if pairing and (arguments := scoring_arguments(variant.pairings, measure, *pairing)):
            yield Case(labels, arguments)
            continue
        cause = failures.get((labels["model"], None)) or failures.get((labels["model"], labels["input"]))
        reason = f"{measure.name} needs vectors, not ready-made RDMs" if pairing else cause or "not computed"
        pairings.context.rows.add("variant_scores", **labels, reason=hide_folders(reason))


def _needs(study: StudySpec) -> Iterator[Need]:
    robustness = ROBUSTNESS.of(study)
    if robustness is None:
        return
    for name in dict.fromkeys(robustness.measures):
        yield measure_need(f"The measure {name} of [robustness]", declared_measures()[name])
    yield Need("[robustness]", "RDMs, responses or triplets at one time", _is_varied)
    if robustness.pools_participants:
        yield Need("The `pooling` of [robustness]", "several participants' RDMs", _has_mean_rdm)


def _is_varied(target: TargetOutline) -> bool:
    return not (target.has_time or target.spec.time_series)


def _has_mean_rdm(target: TargetOutline) -> bool:
    return "rdms" in target.forms and target.n_participants > 1


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    robustness = ROBUSTNESS.of(study)
    if robustness is None or not _is_varied(target.outline):
        return
    n_choices = robustness.n_variants // max(len(set(robustness.measures)), 1)
    for measure in varied_measures(study):
        yield from (cost.repeated(n_choices) for cost in scoring_costs(target, study, measure))
    # The targets share their models' RDMs.
    for model in target.models:
        yield distances_cost(model.name, model.n_items, model.widths).repeated(n_choices / len(study.targets))
    if target.n_values:
        yield distances_cost(target.name, target.n_items, target.widths).repeated(n_choices)


@analysis(
    "variant-score",
    version=SCORE_VERSION,
    title="Robustness",
    tables=["variant_scores"],
    cases=_variants,
    section=ROBUSTNESS,
    check=check_robustness,
    needs=_needs,
    cost=_cost,
    batch={"model": 1},
)
def score(
    scorer: Callable[..., Any], model: list[Any], target: Any, design: Design, advance: Advance
) -> Iterator[Outputs]:
    for scores in scorer(model, target, design, advance):
        tables = stats.score_tables(scores)
        tests = tables["best_layers"].select("^(layer|ci_low|ci_high|p)$")
        row = tables["scores"].select("layer", "score").join(tests, on="layer")
        yield {
            "variant_scores": row if row.height else tables["scores"].select("reason")[0],
            "layers": scores.to_frame(),
        }


def _targets(pairings: Pairings) -> Iterator[Case]:
    tables = ComparedTables("variant_scores", "layers", "variant_comparisons")
    return all_models(pairings, pairings.results["variant-score"], tables)


@analysis(
    "variant-compare",
    version=COMPARISON_VERSION,
    title="Comparisons",
    tables=["variant_comparisons"],
    cases=_targets,
    after=["variant-score"],
)
def compare(scores: list[Outputs], families: Families) -> Outputs:
    rows = stats.compare_all([[stats.LayerScores.from_frame(outputs["layers"])] for outputs in scores])
    return {"variant_comparisons": rows.drop("p_paper", strict=False)}
