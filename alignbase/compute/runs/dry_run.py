"""What a run would download and compute, and at what cost. Nothing is stored or downloaded."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from alignbase.compute.analyses.participant_facts import PARTICIPANTS
from alignbase.compute.engine.store import Store
from alignbase.compute.runs.estimates import RunEstimate, estimate
from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import compute, open_context
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.files import DATA_PREFIX
from alignbase.compute.sources.stimuli import UnreadTargetError
from alignbase.compute.sources.workload import Workload
from alignbase.errors import DataUnavailableError
from alignbase.ingest.files import size_in_words
from alignbase.ingest.study.study_file import Study
from alignbase.schema.warehouse import Warehouse

Step = tuple[str, str, str]


def plan_study(warehouse: Warehouse, study: Study, options: RunOptions) -> list[Step]:
    """Return rows of action, what and size."""
    with open_context(warehouse, study, replace(options, dry_run=True, offline=True)) as context:
        steps, models, planned = list(_data_downloads(context)), context.models, context.scheduler.planned
        try:
            compute(context)
            to_run = [task.model for task in planned if task.model]
            work = [("compute", task.label, f"{len(task.jobs):,} jobs") for task in planned]
        except (DataUnavailableError, UnreadTargetError) as error:
            # Without the stimuli there are no job keys, so every model counts as still to run.
            if isinstance(error, DataUnavailableError):
                steps = steps or [("download", str(error), "size unknown")]
            to_run = [
                name
                for name, each in study.spec.models.items()
                if not each.is_precomputed and models.is_selected(name) and models.pin(name)
            ]
            work = [("compute", task.label, "") for task in planned if isinstance(error, UnreadTargetError)]
            work += [("compute", f"Running {name}", "") for name in to_run]
    for name in to_run:
        if (size := models.pinned[name].download_bytes()) != 0:
            shown = size_in_words(size) if size else "size unknown"
            steps.append(("download", f"{name}: {models.pinned[name].id}", shown))
    if work:
        work.append(("compute", "The statistics that depend on the above", ""))
    failures = [("fail", f"{name}: {cause}", "") for (name, _), cause in models.failures.items()]
    reused = context.rows.tables()["jobs"].height
    costs = list(_costs(warehouse, study, options)) if work else []
    return [*steps, *work, *failures, ("reuse", "Finished jobs", f"{reused:,} jobs"), *costs]


class _MeasuredError(Exception):
    """Ends a pass once its workload is known."""


def estimate_study(warehouse: Warehouse, study: Study, options: RunOptions) -> RunEstimate:
    """Read the study's files into a temporary store, to learn their sizes, and estimate the whole run."""
    workloads = [Workload()]

    def note(workload: Workload) -> None:
        workloads.append(workload)
        raise _MeasuredError

    reading = replace(options, dry_run=False, offline=True, quiet=True, scheduler=None)
    with (
        tempfile.TemporaryDirectory(prefix="alignbase-") as folder,
        open_context(warehouse, study, reading) as context,
    ):
        scheduler = context.scheduler
        scheduler.workspace = replace(
            scheduler.workspace, store=Store(Path(folder), scheduler.workspace.store)
        )
        with suppress(_MeasuredError):
            compute(replace(context, admit=note))
    return estimate(workloads[-1], study.spec, options.device, not options.scheduler)


def _costs(warehouse: Warehouse, study: Study, options: RunOptions) -> Iterator[Step]:
    try:
        found = estimate_study(warehouse, study, options)
    except DataUnavailableError:
        yield "estimate", "Time, memory and disk", "unknown until the data are here"
        return
    longest = max(found.steps, key=lambda step: step.seconds)
    yield "estimate", f"Time without downloads (the most for {longest.step})", _duration(found.seconds)
    yield "estimate", "Memory", size_in_words(int(found.memory))
    yield "estimate", "Disk", size_in_words(int(found.disk))
    if refusal := found.refusal(warehouse.artifacts, is_local=not options.scheduler):
        yield "refuse", refusal, ""


def _duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 100
        else f"{seconds / 60:.0f} min"
        if seconds < 6000
        else f"{seconds / 3600:,.1f} h"
    )


def _data_downloads(context: RunContext) -> Iterator[Step]:
    spec = context.spec
    models = [model for name, model in spec.models.items() if context.models.is_selected(name)]
    patterns = [
        *(table.file for table in (*spec.inputs.values(), spec.items, PARTICIPANTS.of(spec)) if table),
        *(file for target in spec.targets for file in (*target.rdms, *target.responses, target.items)),
        *(file for shown in spec.inputs.values() for file in shown.timeline),
        *(file for target in spec.targets for file in (*target.triplets, *target.time_series)),
        *(
            file
            for target in spec.targets
            for file in (*target.trials, *target.mask, *target.mesh, target.atlas_labels)
        ),
        *(target.atlas for target in spec.targets if target.has_regions),
        *(file for model in models for file in (*model.rdms, *model.embeddings, model.items)),
    ]
    seen: set[str] = set()
    for pattern in filter(None, patterns):
        pending = [entry for entry in context.files.pending_downloads(pattern) if entry.url not in seen]
        seen.update(entry.url for entry in pending)
        if pending:
            sizes = [entry.size or 0 for entry in pending]
            size = size_in_words(sum(sizes)) if all(sizes) else "size unknown"
            several = f" ({len(pending)} files)" if len(pending) > 1 else ""
            yield "download", pattern.removeprefix(DATA_PREFIX) + several, size
