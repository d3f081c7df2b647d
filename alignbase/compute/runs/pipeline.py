"""One pass over a study: from its file to the rows of a run."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from alignbase.compute.analyses import declared_analyses
from alignbase.compute.engine.applying import apply
from alignbase.compute.engine.earlier_run import EarlierRun
from alignbase.compute.engine.environment import environment, git_state
from alignbase.compute.engine.execute import Executor, LocalExecutor
from alignbase.compute.engine.scheduler import Scheduler
from alignbase.compute.engine.store import Store
from alignbase.compute.engine.task import Workspace
from alignbase.compute.runs.estimates import admit
from alignbase.compute.runs.options import RunOptions
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.files import StudyFiles
from alignbase.compute.sources.models import StudyModels
from alignbase.compute.sources.needs import TargetOutline, check_needs
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.targets import prepare_sources
from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.hashing import canonical_json
from alignbase.ingest.downloads.public_data import DataSource
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.study_file import Study, read_study, without_folders
from alignbase.schema.initialize import now
from alignbase.schema.record import current_run
from alignbase.schema.rows import Tables, among, load_tables
from alignbase.schema.warehouse import Warehouse
from alignbase.studies import BUILT_IN


def declared_sections() -> list[Section[Any]]:
    return [analysis.section for analysis in declared_analyses().values() if analysis.section]


def load_study(name_or_path: str | Path, models: Mapping[str, object] | None = None) -> Study:
    """Read a study, with the sections and the checks of every declared analysis."""
    checks = [analysis.check for analysis in declared_analyses().values() if analysis.check]
    return read_study(name_or_path, declared_sections(), checks, models)


def load_earlier_run(warehouse: Warehouse, study: str, run_id: int | None = None) -> EarlierRun:
    """Load the given run, or else the study's current one."""
    if run_id is None and not warehouse.exists():
        return EarlierRun()
    with warehouse.read() as connection:
        tables = load_tables(connection, among([run_id or current_run(connection, study) or 0]))
    if run_id is not None and not tables["studies"]["settings"].count():
        raise InputError(f"There is no valid computed run {run_id}. `alignbase query runs` lists the runs.")
    return EarlierRun(tables)


@contextmanager
def open_context(
    warehouse: Warehouse,
    study: Study,
    options: RunOptions,
    *,
    given_up: Mapping[str, str] | None = None,
    empty_store: Store | None = None,
) -> Iterator[RunContext]:
    """Set up a pass. With an `empty_store`, it reuses neither the warehouse's artifacts nor its rows."""
    spec = study.spec
    sweeps = {model.tags.get("sweep") for model in spec.models.values()}
    if unknown := [name for name in options.only if name not in {*spec.models, *sweeps}]:
        raise InputError(f"--only names {listing(unknown)}; the study has {listing(spec.models, 50)}.")
    folder = options.data or os.environ.get("ALIGNBASE_DATA")
    files = StudyFiles(
        study.folder, DataSource(Path(folder).expanduser().absolute() if folder else None, options.offline)
    )
    console = Console(
        stderr=True,
        force_jupyter=False,
        force_terminal=sys.stderr.isatty(),  # A Jupyter kernel sets FORCE_COLOR, but cannot redraw a bar.
        markup=False,
        highlight=False,
        emoji=False,
        soft_wrap=True,
        quiet=options.quiet,
    )
    earlier = EarlierRun() if empty_store else load_earlier_run(warehouse, spec.name)
    keep_revisions = options.revisions_of is not None
    recorded = load_earlier_run(warehouse, spec.name, options.revisions_of) if keep_revisions else earlier
    models = StudyModels(
        spec,
        files,
        console.print,
        recorded,
        keep_revisions,
        options.only,
        dict(given_up or {}),
        study.objects,
        keep_files=keep_revisions and not empty_store,  # `verify` reports what a changed file moves
    )
    with ExitStack() as stack:
        executor: Executor | None = None if options.dry_run else LocalExecutor(console)
        if options.scheduler and not options.dry_run:
            require("cluster", "--scheduler")
            from alignbase.compute.engine.cluster import ClusterExecutor

            executor = stack.enter_context(closing(ClusterExecutor(options.scheduler, console)))
        workspace = Workspace(
            empty_store or Store(warehouse.artifacts), options.device, options.trust_model_code
        )
        scheduler = Scheduler(workspace, executor, earlier)
        fits = partial(
            admit,
            spec=spec,
            device=options.device,
            folder=warehouse.artifacts,
            is_local=not options.scheduler,
        )
        is_estimated = not (options.dry_run or options.ignore_estimate or empty_store)
        yield RunContext(
            spec,
            files,
            models,
            scheduler,
            scheduler.rows,
            console.print,
            check=partial(_check_targets, spec, files, console.print),
            admit=fits if is_estimated else None,
        )


def _check_targets(
    study: StudySpec, files: StudyFiles, say: Callable[[str], None], targets: Sequence[TargetOutline]
) -> None:
    analyses = declared_analyses().values()
    needs = [need for analysis in analyses if analysis.needs for need in analysis.needs(study)]
    check_needs(needs, study, say, targets)
    for analysis in analyses:
        if analysis.check_targets:
            analysis.check_targets(study, files, targets)


def compute(context: RunContext) -> Tables:
    """Prepare the study's models and targets, apply every analysis that it asks for, and return the rows."""
    spec = context.spec
    rows = context.rows
    started = now()
    commit, dirty = git_state(Path.cwd() if context.files.folder == BUILT_IN else context.files.folder)
    # An audit's models see objects, which its own analysis prepares.
    sources = ([], []) if spec.audit else prepare_sources(context)
    apply(declared_analyses(), Pairings(context, *sources), context.scheduler)
    context.models.add_rows(rows)
    rows.add(
        "studies",
        description=spec.description,
        seed=spec.seed,
        permutations=spec.inference.permutations,
        bootstrap=spec.inference.bootstrap,
        shared_items=spec.shared_items,
        settings=canonical_json(without_folders(spec.model_dump(mode="json", exclude_none=True))),
    )
    rows.add(
        "runs",
        study=spec.name,
        source="computed",
        status="valid",
        started_at=started,
        finished_at=now(),
        git_commit=commit,
        git_dirty=dirty,
        environment=canonical_json(environment()),
        artifacts_kept=True,
    )
    return rows.tables()
