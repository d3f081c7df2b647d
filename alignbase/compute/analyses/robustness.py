"""Best layers and comparisons of models in each variant of `[robustness]`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from alignbase.compute import stats
from alignbase.compute.analyses import decoding, encoding, series_encoding  # noqa: F401  They declare the fits.
from alignbase.compute.analyses.comparisons import COMPARISON_VERSION
from alignbase.compute.analyses.contrast_settings import CONTRASTS
from alignbase.compute.analyses.model_pairs import ComparedTables, Families, all_models
from alignbase.compute.analyses.scoring import (
    SCORE_VERSION,
    VARIANT_FITS,
    measure_need,
    scoring_arguments,
    scoring_costs,
)
from alignbase.compute.analyses.variants import (
    ROBUSTNESS,
    RobustnessSpec,
    Variant,
    check_robustness,
    variants_of,
    varied_measures,
)
from alignbase.compute.engine.analysis import DECLARED, Analysis, Case, analysis
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.needs import Need, TargetOutline
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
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


def _study_pairs(pairings: Pairings, measure: Measure) -> Iterator[tuple[Source, Target]]:
    """Yield what each variant gets a row for. Under a fit's measure, that is what the study has fitted."""
    if not measure.fitted_by:
        yield from pairings.pairs("rdms", "rdms" if measure.is_optional else measure.target)
        return
    for target in pairings.targets:
        yield from (
            (model, target) for model in target.models if scoring_arguments(pairings, measure, model, target)
        )


def _fits(fit: Analysis, pairings: Pairings) -> Iterator[Case]:
    """Yield a fit's cases in each variant. One that changes nothing is the study's own job."""
    study = pairings.study
    of_contrasts = (varied_measures(study, contrast.measure_in(study)) for contrast in CONTRASTS.of(study))
    measures = [measure for own in (varied_measures(study), *of_contrasts) for measure in own]
    if measure := next((measure for measure in measures if fit.name in measure.fits), None):
        for variant in variants_of(pairings, measure):
            for case in fit.cases(variant.pairings):
                yield replace(case, labels={**case.labels, **variant.pairings.of_variant})


def _declare_variant_fits() -> None:
    for name, in_variants in VARIANT_FITS.items():
        fit = DECLARED[name]
        cases = partial(_fits, fit)
        DECLARED[in_variants] = Analysis(
            in_variants, fit.function, fit.version, fit.title, [], cases, heavy=True, kind=name
        )


_declare_variant_fits()


def _cases(pairings: Pairings, measure: Measure, variant: Variant, position: int) -> Iterator[Case]:
    """Yield the study's pairings in one variant. One that it cannot score gets a row that says why."""
    varied = {
        (*model.labels.values(), *target.labels.values()): (model, target)
        for target in variant.pairings.targets
        for model in target.models
    }
    failures = variant.pairings.context.models.failures
    for model, target in _study_pairs(pairings, measure):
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
    series = ", or `time_series`" if robustness.changes_vectors else ""
    yield Need(
        "[robustness]", f"RDMs, responses or triplets at one time{series}", partial(_is_varied, robustness)
    )
    if robustness.pools_participants:
        yield Need("The `pooling` of [robustness]", "several participants' RDMs", _has_mean_rdm)


def _is_varied(robustness: RobustnessSpec, target: TargetOutline) -> bool:
    if target.spec.time_series:
        return robustness.changes_vectors
    return not (target.has_time or target.is_only_classified)


def _has_mean_rdm(target: TargetOutline) -> bool:
    return "rdms" in target.forms and target.n_participants > 1


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    robustness = ROBUSTNESS.of(study)
    if robustness is None or not _is_varied(robustness, target.outline):
        return
    n_choices = robustness.n_variants // max(len(set(robustness.measures)), 1)
    for measure in varied_measures(study):
        yield from (cost.repeated(n_choices) for cost in scoring_costs(target, study, measure))
    for name in VARIANT_FITS if robustness.changes_vectors else ():
        if fit_cost := DECLARED[name].cost:
            n_fits = n_choices // max(len(set(robustness.distance)), 1)
            yield from (cost.repeated(n_fits) for cost in fit_cost(target, study))
    if target.outline.spec.time_series:
        return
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
    after=[*VARIANT_FITS, *VARIANT_FITS.values()],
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
