"""Running a model, for every kind of study. It is loaded once for all of its jobs."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from alignbase.compute import models
from alignbase.compute.engine.job import Finished, Job, Written
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.models.averaging import check_same_layers
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.stimuli import Stimuli
from alignbase.errors import ModelError
from alignbase.hashing import hash_value
from alignbase.ingest.files import size_in_words
from alignbase.labelled.items import Stimulus
from alignbase.labelled.parquet import embeddings_batches

_VERSION = 1
TEXTS_PER_PART = 384
WORDS_PER_PART = 2048
FILES_PER_PART = 64
FLATTENED_PER_PART = 8


@dataclass(frozen=True)
class Extraction:
    """The payload of a model's job. `encode` takes the loaded model, and advances the progress by `size`."""

    model: models.PinnedModel
    encode: Callable[[Any, Job, Workspace], Written]
    stimuli: Sequence[Any]
    size: float


def extract(context: RunContext, jobs: Mapping[str, Sequence[Job]]) -> dict[Job, Finished]:
    """Run each selected model's jobs, and look up those of the others."""
    tasks = [
        Task(f"Running {name}", _encode, its_jobs, name, _size, context.models.is_selected(name))
        for name, its_jobs in jobs.items()
    ]
    return context.scheduler.run(tasks)


def _size(job: Job) -> float:
    return job.payload.size


def _encode(jobs: Sequence[Job], workspace: Workspace) -> Iterator[Written]:
    with models.load(jobs[0].payload.model, device=workspace.device, trust=workspace.trust) as encoder:
        for job in jobs:
            yield job.payload.encode(encoder, job, workspace)


def layers_job(model: models.PinnedModel, stimuli: Stimuli) -> Job:
    """Return the job for every layer's embedding of each item. It resumes from the parts that it saved."""
    payload = Extraction(model, _encode_in_parts, stimuli.rows, len(stimuli.rows))
    inputs, files = {"stimuli": stimuli.content}, model.local_files | stimuli.files
    return Job("extract", _VERSION, model.identity(stimuli.rows), inputs, payload, files)


def _encode_in_parts(encoder: Any, job: Job, workspace: Workspace) -> Written:
    store, model, paths = workspace.store.parts(job.key), job.payload.model, list[Path]()
    parts = list(
        _split(job.payload.stimuli, model.settings.pooling == "flatten" and not model.settings.project)
    )
    for stimuli in parts:
        key = hash_value([stimuli[0].item, stimuli[-1].item])
        if finished := store.find(key):
            workspace.advance(len(stimuli))
        else:
            part = encoder.encode(stimuli, workspace.advance)
            workspace.watch.check(model.local_files | {x.file: job.files[x.file] for x in stimuli if x.file})
            finished = store.save(key, {"part": embeddings_batches(part, part.items)}, 0, {})
            _check_disk(store.folder, finished.outputs["part"][1] * (2 * len(parts) - len(paths) - 1))
        paths.append(store.path(finished.sha256("part")))
    return {"embeddings": _layer_by_layer(paths)}


def _check_disk(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise ModelError(
            f"Its vectors need about {size_in_words(needed)} of disk while they are stored, and "
            f'{size_in_words(free)} are free. Take fewer `layers`, pooling = "4x4", or `project`.'
        )


def _layer_by_layer(paths: Sequence[Path]) -> Iterator[pl.DataFrame]:
    """Join the parts, which each hold all layers of some items, without holding more than a row group."""
    groups = [_row_groups(path) for path in paths]
    for name in dict.fromkeys(name for each in groups for name in each):
        first: dict[str, int] = {}
        for path, own in zip(paths, groups, strict=True):
            if name not in own:
                raise ModelError(f"Only some stimuli give the layer {name!r}. Leave it out of `layers`.")
            with path.open("rb") as stream:
                for frame in map(pl.DataFrame, map(pq.ParquetFile(stream).read_row_group, own[name])):
                    widths = {name: len(frame["vector"][0])}
                    check_same_layers(first := first or widths, widths, frame["item"][0])
                    yield frame


def _row_groups(path: Path) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = defaultdict(list)
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream)
        for group in range(file.num_row_groups):
            groups[file.read_row_group(group, ["layer_name"])[0][0].as_py()].append(group)
    return groups


def _split(stimuli: Sequence[Stimulus], is_wide: bool) -> Iterator[list[Stimulus]]:
    """Split the stimuli into parts, with all of an item's in one."""
    size = WORDS_PER_PART if stimuli[0].story else TEXTS_PER_PART
    if any(stimulus.file for stimulus in stimuli):
        size = FLATTENED_PER_PART if is_wide else FILES_PER_PART
    part: list[Stimulus] = []
    for _, of_item in groupby(stimuli, key=lambda stimulus: stimulus.item):
        part += of_item
        if len(part) >= size:
            yield part
            part = []
    if part:
        yield part
