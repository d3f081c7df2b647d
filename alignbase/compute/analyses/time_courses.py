"""RSA, noise ceilings, encoding models and comparisons over time. Each job has all of the time points."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, product

import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.encoding import ENCODING, fit_arguments
from alignbase.compute.analyses.model_pairs import ComparedTables, Families, all_models
from alignbase.compute.analyses.scoring import mapped_measures, similarity_of
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given
from alignbase.compute.engine.cost import GB, Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.models.memory import usable_cores
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.predictors import control_sets
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs
from alignbase.labelled.fold_frames import folds_frame
from alignbase.labelled.folds import Folds
from alignbase.measures.encoding import HELD_OUT_R

_TABLES = ("time_scores", "peak_times", "participant_courses")
_COURSES = ("time-course", "time-encoding", "time-decoding")


def _cases(pairings: Pairings) -> Iterator[Case]:
    for (model, target), measure in product(
        pairings.pairs("rdms", "movies"), mapped_measures(pairings.study)
    ):
        controlled = control_sets(pairings, target, model) if measure.controlled else ()
        for name, controls in (("", []), *controlled):
            arguments = {
                "model": model.request("rdms"),
                "controls": [control.request("rdms") for control in controls],
                "target": target.source.request("movies"),
                "design": GivenDesign(target.design),
                "measure": Given(measure.name),
            }
            yield pairing_case(model, target, arguments, controls=name, measure=measure.name)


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
    ).repeated(len(mapped_measures(study)) + len(target.outline.spec.controls))
    n_draws = target.n_times * study.inference.bootstrap
    ranking_the_mean = 4e-8 + 1.5e-9 * people if people > 1 else 0
    drawing = pairs * (7e-10 * target.n_layers + ranking_the_mean) / usable_cores()
    yield Cost(
        f"the intervals over time of {target.name}",
        seconds=n_draws * (drawing + 1e-6 * target.n_layers),
        memory=0.1 * GB + rdm_bytes + 50 * n_draws * target.n_layers,
        disk=40 * n_draws * len(target.models),
        remedy=remedy,
    ).repeated(len(mapped_measures(study)))


def _needs(study: StudySpec) -> Iterator[Need]:
    if any(target.time_unit and not target.window for target in study.targets):
        yield Need(
            "`time_unit`",
            "RDMs or responses over time",
            lambda target: target.has_time,
            lambda target: bool(target.spec.time_unit and not target.spec.window),
        )


@analysis(
    "time-course",
    version=4,
    title="Time courses",
    tables=_TABLES,
    cases=_cases,
    needs=_needs,
    cost=_cost,
    batch={"model": 100},  # for the draws at every time, which outweigh a model's RDMs
)
def time_course(
    model: list[RDMs], controls: list[RDMs], target: RDMMovies, design: Design, measure: str, advance: Advance
) -> list[Outputs]:
    return stats.score_over_time(model, controls, target, design, advance, similarity_of(measure))


def _groups(pairings: Pairings) -> Iterator[Case]:
    for target, measure in product(pairings.targets_with("movies"), mapped_measures(pairings.study)):
        if len(target.participants) > 1:
            arguments = {
                "target": target.source.request("movies"),
                "design": GivenDesign(target.design.with_resampling(permutations=0, bootstrap=0)),
                "measure": Given(measure.name),
            }
            yield Case({**target.labels, "measure": measure.name}, arguments)


@analysis("time-ceiling", version=2, title="Noise ceilings", tables=["time_ceilings"], cases=_groups)
def time_ceiling(target: RDMMovies, design: Design, measure: str) -> Outputs:
    return {"time_ceilings": stats.ceilings_over_time(target, design, similarity_of(measure))}


def _fits(pairings: Pairings, only_trained_on: bool = False) -> Iterator[Case]:
    for model, target, arguments in fit_arguments(pairings, "epochs"):
        if only_trained_on and not target.transfer:
            continue
        arguments["design"] = GivenDesign(target.design.for_held_out().with_resampling(permutations=0))
        yield pairing_case(model, target, arguments, controls="", measure=HELD_OUT_R.name)


@analysis("time-encoding", version=5, title="Encoding over time", tables=_TABLES, cases=_fits, heavy=True)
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
    frames = stats.encode_over_time(layers, target, fitting, design, advance)
    return frames | {"folds": folds_frame(folds, target.items)}


def _matrix_cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    if ENCODING.of(study) and target.outline.spec.trained_on and target.n_times:
        n_cells = target.n_times**2 * target.n_layers
        a_cell = 2e-5 + target.n_items * (1e-10 * target.n_channels + 1e-10 * study.inference.bootstrap)
        yield Cost(
            f"encoding across time on {target.name}",
            seconds=n_cells * a_cell,
            memory=0.3 * GB + 8 * target.n_items * target.n_times**2 + 400 * n_cells,
            disk=30 * n_cells,
            remedy="`decimate` or `crop` the times.",
        )


@analysis(
    "encoding-generalization",
    version=1,
    title="Encoding across time",
    tables=["generalization_cells"],
    cases=partial(_fits, only_trained_on=True),
    cost=_matrix_cost,
    heavy=True,
)
def encoding_across_time(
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
    return {"generalization_cells": stats.encode_across_time(layers, target, fitting, design, advance)}


def _targets(pairings: Pairings) -> Iterator[Case]:
    if pairings.study.inference.bootstrap:
        results = [result for name in _COURSES for result in pairings.results[name]]
        plain = [result for result in results if not result.labels["controls"]]
        yield from all_models(pairings, plain, ComparedTables("peak_times", "best", "course_comparisons"))


@analysis(
    "time-compare",
    version=4,
    title="Comparisons over time",
    tables=["course_comparisons"],
    cases=_targets,
    after=_COURSES,
)
def time_compare(scores: list[Outputs], families: Families) -> Outputs:
    rows = [
        stats.compare_courses(scores[a]["best"], scores[b]["best"]).with_columns(first=a, second=b)
        for a, b in combinations(range(len(scores)), 2)
    ]
    return {"course_comparisons": pl.concat(rows, how="diagonal_relaxed")}
