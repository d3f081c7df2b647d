"""Calling an analysis's function on stored arguments, in this process or on a worker."""

from collections.abc import Iterator, Sequence
from functools import partial

from alignbase.compute.engine.analysis import Analysis
from alignbase.compute.engine.job import Job, Outputs
from alignbase.compute.engine.task import Workspace

# Cases are batched to share the work on their common arguments, up to this much memory.
BATCH_BYTES = 256 * 2**20


def call(analysis: Analysis, jobs: Sequence[Job], workspace: Workspace) -> Iterator[Outputs]:
    """Yield each job's outputs. Its payload holds its arguments."""
    store = workspace.store
    if not analysis.batch:
        given: dict[str, object] = {"advance": workspace.advance} if analysis.heavy else {}
        if analysis.takes_device:
            given["device"] = workspace.device
        for job in jobs:
            loaded = {role: argument.load(store) for role, argument in job.payload.items()}
            yield analysis.function(**loaded, **given)
        return
    common = {
        role: argument.load(store) for role, argument in jobs[0].payload.items() if role not in analysis.batch
    }
    for batch in _batches(analysis, jobs):
        lists = {role: [job.payload[role].load(store) for job in batch] for role in analysis.batch}
        advance = partial(_advance, workspace, sum(size(analysis, job) for job in batch))
        yield from analysis.function(**common, **lists, advance=advance)


def size(analysis: Analysis, job: Job) -> float:
    """Return the bytes that a job adds to a batch, which also measure its share of the work."""
    return sum(copies * job.payload[role].rdm_bytes for role, copies in analysis.batch.items()) or 1


def _advance(workspace: Workspace, total: float, share: float) -> None:
    workspace.advance(share * total)


def _batches(analysis: Analysis, jobs: Sequence[Job]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    used = 0.0
    for job in jobs:
        if batch and used + size(analysis, job) > BATCH_BYTES:
            yield batch
            batch = []
            used = 0
        batch.append(job)
        used += size(analysis, job)
    yield batch
