"""RSA, noise ceilings, encoding models and comparisons over time. Each job has all of the time points."""

from collections.abc import Iterator
from itertools import combinations

import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.encoding import fit_arguments
from alignbase.compute.analyses.model_pairs import ComparedTables, Families, all_models
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.cost import GB, Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.models.memory import usable_cores
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.predictors import control_sets
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs
from alignbase.labelled.folds import Folds
from alignbase.measures.between_rdms import PRIMARY
from alignbase.measures.encoding import HELD_OUT_R

_TABLES = ("time_scores", "peak_times")


def _cases(pairings: Pairings) -> Iterator[Case]:
    for model, target in pairings.pairs("rdms", "movies"):
        for name, controls in (("", []), *control_sets(pairings, target, model)):
            arguments = {
                "model": model.request("rdms"),
                "controls": [control.request("rdms") for control in controls],
                "target": target.source.request("movies"),
                "design": GivenDesign(target.design),
            }
            yield pairing_case(model, target, arguments, controls=name, measure=PRIMARY.name)


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    if not (target.n_times and target.n_layers):
        return
    pairs = target.n_possible_pairs
    people = target.n_participants
    n_rdms = target.n_times * people
    permuting = 3e-11 * target.n_times * min(study.inference.permutations, 1000) * target.n_layers
    rdm_bytes = 16 * pairs * (n_rdms + target.n_layers)
    remedy = "Take fewer items or times."
    yield Cost(
        f"the time courses of {target.name}",
        seconds=pairs * (2e-7 * n_rdms + permuting) / usable_cores(),
        memory=0.1 * GB + rdm_bytes,
        remedy=remedy,
    ).repeated(1 + len(target.outline.spec.controls))
    n_draws = target.n_times * study.inference.bootstrap
    ranking_the_mean = 4e-8 + 1.5e-9 * people if people > 1 else 0
    drawing = pairs * (7e-10 * target.n_layers + ranking_the_mean) / usable_cores()
    yield Cost(
        f"the intervals over time of {target.name}",
        seconds=n_draws * (drawing + 1e-6 * target.n_layers),
        memory=0.1 * GB + rdm_bytes + 50 * n_draws * target.n_layers,
        disk=40 * n_draws * len(target.models),
        remedy=remedy,
    )


@analysis(
    "time-course",
    version=3,
    title="Time courses",
    tables=_TABLES,
    cases=_cases,
    cost=_cost,
    batch={"model": 100},  # for the draws at every time, which outweigh a model's RDMs
)
def time_course(
    model: list[RDMs], controls: list[RDMs], target: RDMMovies, design: Design, advance: Advance
) -> list[Outputs]:
    return stats.score_over_time(model, controls, target, design, advance)


def _groups(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets_with("movies"):
        if len(target.participants) > 1:
            design = GivenDesign(target.design.with_resampling(permutations=0, bootstrap=0))
            yield Case(target.labels, {"target": target.source.request("movies"), "design": design})


@analysis("time-ceiling", version=2, title="Noise ceilings", tables=["time_ceilings"], cases=_groups)
def time_ceiling(target: RDMMovies, design: Design) -> Outputs:
    return {"time_ceilings": stats.ceilings_over_time(target, design)}


def _fits(pairings: Pairings) -> Iterator[Case]:
    for model, target, arguments in fit_arguments(pairings, "epochs"):
        arguments["design"] = GivenDesign(target.design.for_held_out().with_resampling(permutations=0))
        yield pairing_case(model, target, arguments, controls="", measure=HELD_OUT_R.name)


@analysis("time-encoding", version=3, title="Encoding over time", tables=_TABLES, cases=_fits, heavy=True)
def time_encoding(
    model: Embeddings,
    target: Embeddings,
    folds: Folds,
    standardize: bool,
    penalties: list[float],
    design: Design,
    device: str,
    advance: Advance,
) -> Outputs:
    fitting = stats.Fitting(folds, penalties, device=stats.Device.named(device))
    layers = [stats.Features(values, standardize) for values in model.values]
    return stats.encode_over_time(layers, target, fitting, design, advance)


def _targets(pairings: Pairings) -> Iterator[Case]:
    if pairings.study.inference.bootstrap:
        results = [*pairings.results["time-course"], *pairings.results["time-encoding"]]
        plain = [result for result in results if not result.labels["controls"]]
        yield from all_models(pairings, plain, ComparedTables("peak_times", "best", "course_comparisons"))


@analysis(
    "time-compare",
    version=3,
    title="Comparisons over time",
    tables=["course_comparisons"],
    cases=_targets,
    after=["time-course", "time-encoding"],
)
def time_compare(scores: list[Outputs], families: Families) -> Outputs:
    rows = [
        stats.compare_courses(scores[a]["best"], scores[b]["best"]).with_columns(first=a, second=b)
        for a, b in combinations(range(len(scores)), 2)
    ]
    return {"course_comparisons": pl.concat(rows, how="diagonal_relaxed")}
