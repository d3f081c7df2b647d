"""Running tasks in this process."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from alignbase.compute.engine.task import Task, Workspace, run_task

# Among more tasks than this, as for the regions of an atlas, only the slow ones get a line.
_MOST_LINES = 100
_NOTICEABLE_SECONDS = 1


class Executor(Protocol):
    def run(self, tasks: Sequence[Task], workspace: Workspace) -> list[str | None]:
        """Run the tasks. For each, return None, or why its model failed."""


class LocalExecutor:
    """One task after another, each with a progress bar on a terminal and one line in a log."""

    def __init__(self, console: Console) -> None:
        self._console = console

    def run(self, tasks: Sequence[Task], workspace: Workspace) -> list[str | None]:
        if len(tasks) <= _MOST_LINES:
            return [self._run(task, workspace) for task in tasks]
        started = time.perf_counter()
        failures = [self._run(task, workspace, _NOTICEABLE_SECONDS) for task in tasks]
        self._console.print(
            f"  {len(tasks):,} steps from {tasks[0].label}: {time.perf_counter() - started:.1f} s"
        )
        return failures

    def _run(self, task: Task, workspace: Workspace, least_seconds: float = 0) -> str | None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        hidden = not self._console.is_terminal
        started = time.perf_counter()
        with Progress(
            *columns, TimeRemainingColumn(), console=self._console, transient=True, disable=hidden
        ) as progress:
            bar = progress.add_task(task.label, total=sum(map(task.size or (lambda _: 1), task.jobs)))
            failure = run_task(task, replace(workspace, advance=lambda step: progress.advance(bar, step)))
        seconds = time.perf_counter() - started
        if failure or seconds >= least_seconds:
            self._console.print(f"  {task.label}: {'failed' if failure else f'{seconds:.1f} s'}")
        return failure
