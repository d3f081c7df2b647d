"""From declared analyses to jobs, and from their outputs to labelled rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from graphlib import TopologicalSorter
from typing import Any, Protocol

import polars as pl

from alignbase.compute.engine import calling
from alignbase.compute.engine.analysis import Analysis, Case, Result
from alignbase.compute.engine.job import Finished, Input, Job, Outputs
from alignbase.compute.engine.scheduler import Scheduler
from alignbase.compute.engine.task import Task
from alignbase.hashing import hash_value
from alignbase.schema.rows import schema_of


class Subjects(Protocol):
    """What analyses are applied to."""

    results: dict[str, list[Result]]

    def cases(self, analysis: Analysis) -> list[Case]:
        """Return the analysis's cases, with an `Argument` in place of each request for arrays."""

    def report_problem(self, labels: Mapping[str, Any], message: str) -> None: ...

    def report_gap(self, analysis: Analysis, labels: Mapping[str, Any]) -> None:
        """Be told of a case that needs artifacts which are not here."""


@dataclass(frozen=True)
class _Step:
    analysis: Analysis
    case: Case
    job: Job


def apply(analyses: Mapping[str, Analysis], subjects: Subjects, scheduler: Scheduler) -> None:
    """Run every case of the analyses, each after those that it builds on, and add their rows."""
    order = TopologicalSorter({name: analysis.after for name, analysis in analyses.items()})
    order.prepare()
    while ready := order.get_ready():
        steps = [
            _Step(analyses[name], case, _job(analyses[name], case.arguments))
            for name in sorted(ready)
            for case in subjects.cases(analyses[name])
        ]
        finished = scheduler.run(list(_tasks(steps)))
        for step in steps:
            _record(step, finished.get(step.job), subjects, scheduler)
        order.done(*ready)


def _job(analysis: Analysis, arguments: Mapping[str, Any]) -> Job:
    parameters: dict[str, Any] = {}
    inputs: dict[str, Input] = {}
    for role, argument in arguments.items():
        parameters |= argument.parameters(role)
        inputs |= argument.inputs(role)
    return Job(analysis.kind or analysis.name, analysis.version, parameters, inputs, arguments)


def _tasks(steps: Iterable[_Step]) -> Iterator[Task]:
    """One task for each analysis, variant and target, or heavy case. A batch shares its other arguments."""
    groups: dict[tuple[str, str, str], list[_Step]] = defaultdict(list)
    for step in steps:
        analysis = step.analysis
        shared = ""
        if analysis.heavy:
            shared = step.job.key
        elif analysis.batch:
            common = {
                role: given for role, given in step.case.arguments.items() if role not in analysis.batch
            }
            shared = hash_value([_job(analysis, common).key, step.case.labels.get("target")])
        groups[analysis.name, _title(step), shared].append(step)
    for (_, title, _), group in groups.items():
        analysis = group[0].analysis
        size = partial(calling.size, analysis) if analysis.batch or analysis.heavy else None
        jobs = [step.job for step in group]
        call = partial(calling.call, analysis)
        yield Task(title, call, jobs, size=size, heavy=analysis.heavy, takes_device=analysis.takes_device)


def _title(step: _Step) -> str:
    labels = step.case.labels
    names = ["model", "input"] if step.analysis.heavy else []
    names += ["target", "condition", "variant" if labels.get("variant") else "measure"]
    about = [labels[name] for name in names if name in labels]
    return f"{step.analysis.title} ({', '.join(about)})" if about else step.analysis.title


def _record(step: _Step, finished: Finished | None, subjects: Subjects, scheduler: Scheduler) -> None:
    """Add a finished step's rows to the run, or report that it has none."""
    analysis = step.analysis
    tables = _tables(step, finished, scheduler) if finished else None
    if finished is None or tables is None:
        if scheduler.executor:
            subjects.report_gap(analysis, step.case.labels)
        return
    labels = {**step.case.labels, "job_key": finished.key}
    for name, frame in tables.items():
        scheduler.rows.add(
            name, frame, **{key: value for key, value in labels.items() if key in schema_of(name)}
        )
    subjects.results[analysis.name].append(Result(step.case, finished))
    if analysis.problem and (message := analysis.problem(step.case.labels, tables)):
        subjects.report_problem(step.case.labels, message)


def _tables(step: _Step, finished: Finished, scheduler: Scheduler) -> Outputs | None:
    """Read a job's tables or, where only the earlier run has it, its rows there."""
    names = step.analysis.tables
    if finished.outputs:
        return {name: _named(name, scheduler.read(finished, name), step.case) for name in names}
    labels = {**step.case.labels, "job_key": finished.key}
    tables = {name: scheduler.earlier.rows(name, labels) for name in names}
    return None if names and tables[names[0]].is_empty() else tables


def _named(table: str, frame: pl.DataFrame, case: Case) -> pl.DataFrame:
    """Turn the numbers of the model's layers and the target's participants into their names."""
    if case.relabel:
        frame = case.relabel(frame)
    for number, column, names in (
        ("layer", "layer_name", case.layers),
        ("participant", "participant", case.participants),
    ):
        if number in frame.columns and column in schema_of(table):
            frame = frame.with_columns(
                pl.Series(column, names, pl.String).gather(frame[number].cast(pl.Int64) - 1)
            )
    return frame.cast({name: kind for name, kind in schema_of(table).items() if name in frame.columns})
