"""The parts of a run in progress."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from alignbase.compute.engine.scheduler import Scheduler
from alignbase.compute.sources.files import StudyFiles
from alignbase.compute.sources.models import StudyModels
from alignbase.compute.sources.needs import TargetOutline
from alignbase.compute.sources.workload import Workload
from alignbase.ingest.study.spec import StudySpec
from alignbase.schema.rows import RunRows


@dataclass(frozen=True)
class RunContext:
    spec: StudySpec
    files: StudyFiles
    models: StudyModels
    scheduler: Scheduler
    rows: RunRows
    say: Callable[[str], None]
    check: Callable[[Sequence[TargetOutline]], None] | None = None
    """Is shown the targets once they are read, and may raise an error to stop the run."""
    admit: Callable[[Workload], None] | None = None
    """Is shown the work that lies ahead before any model runs, and may raise an error to stop the run."""
