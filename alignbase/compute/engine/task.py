"""Jobs that share work, and running them. A cluster's workers call the same `run_task`."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec

from alignbase.compute.engine.environment import environment
from alignbase.compute.engine.file_watch import FileWatch
from alignbase.compute.engine.job import Job, Written
from alignbase.compute.engine.store import Store
from alignbase.compute.models import device_name
from alignbase.errors import InputError, MissingExtraError, ModelError

_alone = threading.Lock()


def _unreported(_: float) -> None:
    pass


@dataclass(frozen=True)
class Workspace:
    """What a task's function is given. `advance` reports progress, in the units of `Task.size`.

    `threads` overrides the libraries' own number of them.
    """

    store: Store
    device: str = "auto"
    trust: bool = False
    advance: Callable[[float], None] = _unreported
    watch: FileWatch = FileWatch(())  # noqa: RUF009
    threads: int | None = None


@dataclass(frozen=True)
class Task:
    """Jobs that share work, such as loading a model.

    `function` gets the unfinished jobs and yields their outputs in order; workers must be able to import it.
    A task with a `model` loads that model, and may fail without stopping the run. Such a task claims a GPU,
    as does one that `takes_device`. Those and `heavy` ones fill the cores, so they run one at a time. One
    that is not `enabled` is only looked up. With `size`, the function reports its own progress.
    """

    label: str
    function: Callable[[Sequence[Job], Workspace], Iterable[Written]]
    jobs: Sequence[Job]
    model: str | None = None
    size: Callable[[Job], float] | None = None
    enabled: bool = True
    heavy: bool = False
    takes_device: bool = False

    @property
    def uses_device(self) -> bool:
        return bool(self.model or self.takes_device)

    @property
    def runs_alone(self) -> bool:
        return self.uses_device or self.heavy


def run_task(task: Task, workspace: Workspace) -> str | None:
    """Compute and store the task's unfinished jobs. A model's failure is returned; any other is raised."""
    with _alone if task.runs_alone else nullcontext(), _with_threads(task, workspace.threads):
        jobs = [job for job in task.jobs if workspace.store.find(job.key) is None]
        if not jobs:
            return None
        try:
            where = environment() | ({"device": device_name(workspace.device)} if task.uses_device else {})
            started = time.perf_counter()
            watch = FileWatch(path for job in jobs for path in job.files)
            for job, outputs in zip(jobs, task.function(jobs, replace(workspace, watch=watch)), strict=True):
                watch.check(job.files)
                workspace.store.save(job.key, outputs, round(time.perf_counter() - started, 3), where)
                started = time.perf_counter()
                if task.size is None:
                    workspace.advance(1)
        except (InputError, MissingExtraError, OSError):
            raise
        except Exception as error:
            if not task.model:
                raise
            return str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    return None


@contextmanager
def _with_threads(task: Task, threads: int | None) -> Iterator[None]:
    if threads is None:
        yield
        return
    from threadpoolctl import threadpool_limits

    if task.model and find_spec("torch"):
        import torch

        torch.set_num_threads(threads)
    with threadpool_limits(threads):
        yield
