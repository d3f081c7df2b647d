"""Running the same tasks on Dask distributed. Workers need the warehouse's artifacts folder and the
study's files under the same paths; they never open the database."""

from collections.abc import Sequence
from dataclasses import replace

from distributed import Client, KilledWorker, as_completed, get_worker
from rich.console import Console

from alignbase import __version__
from alignbase.compute.engine.task import Task, Workspace, run_task
from alignbase.errors import AlignbaseError

GPU_RESOURCE = "GPU"


def _run_on_worker(task: Task, workspace: Workspace, version: str) -> str | None:
    if version != __version__:
        raise AlignbaseError(f"A worker runs alignbase {__version__}, and this command {version}.")
    if not workspace.store.folder.is_dir():
        raise AlignbaseError(f"A worker cannot see {workspace.store.folder}. It must be on shared storage.")
    if not task.runs_alone:
        return run_task(task, workspace)
    # Dask gives libraries one thread, and a worker runs just one such task at a time.
    return run_task(task, replace(workspace, threads=get_worker().state.nthreads))


class ClusterExecutor:
    def __init__(self, address: str, console: Console) -> None:
        self._console = console
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AlignbaseError(f"No Dask scheduler answers at {address}: {error}") from error

    def close(self) -> None:
        self._client.close()

    def run(self, tasks: Sequence[Task], workspace: Workspace) -> list[str | None]:
        workspace.store.folder.mkdir(parents=True, exist_ok=True)
        if not self._workers():
            self._console.print("  Waiting for the first worker to join")
            self._client.wait_for_workers(1)
        has_gpu = any(worker["resources"].get(GPU_RESOURCE) for worker in self._workers())
        futures = {
            self._client.submit(
                _run_on_worker,
                task,
                workspace,
                __version__,
                pure=False,
                resources={GPU_RESOURCE: 1} if task.uses_device and has_gpu else None,
            ): task
            for task in tasks
        }
        failures = {}
        for future in as_completed(futures, loop=self._client.loop):
            task = futures[future]
            try:
                failures[future] = future.result()
            except KilledWorker as error:
                message = "Its workers kept dying, most often for lack of memory. Give each worker more."
                if task.model is None:
                    raise AlignbaseError(f"{task.label}: {message}") from error
                failures[future] = message
            self._console.print(f"  {task.label}: {'failed' if failures[future] else 'done'}")
        return [failures[future] for future in futures]

    def _workers(self) -> list[dict[str, dict[str, float]]]:
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())
