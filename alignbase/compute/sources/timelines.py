"""A study's timelines, and the jobs that give a model's vectors for their events."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from alignbase.compute.engine.job import NOT_HERE, Finished, Input, Job, Written
from alignbase.compute.engine.series_arguments import StoredInTime
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.models import PinnedModel, timeline_baselines
from alignbase.compute.models.showing import Showing, frames_of
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.extraction import layers_job
from alignbase.compute.sources.stimuli import Stimuli
from alignbase.compute.sources.stored import Labels
from alignbase.errors import InputError
from alignbase.hashing import hash_value
from alignbase.ingest.files import distinct_names
from alignbase.ingest.series.event_vectors import read_event_vectors
from alignbase.ingest.series.timelines import Timeline, read_timeline
from alignbase.ingest.study.input_spec import InputSpec
from alignbase.ingest.study.model_spec import ModelSpec
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.parquet import matrix_batches
from alignbase.labelled.timeline import Events, EventVectors, event_labels

_VERSION = 1


@dataclass(frozen=True, eq=False)
class StudyTimeline:
    """An input's timeline, with the hash of what models are shown, and that of each sound or film."""

    timeline: Timeline
    content: Input
    files: dict[Path, str]


def times_hash(events: Events) -> str:
    times = hashlib.sha256(np.array([events.story, events.onset, events.offset], "<f8").tobytes())
    return hash_value([events.stories, times.hexdigest()])


def load_timeline(context: RunContext, name: str, spec: InputSpec) -> StudyTimeline:
    files = context.files.inputs(spec.timeline)
    timeline = read_timeline(list(files), spec.columns, spec.tier, spec.pauses)
    events = timeline.events
    recorded = {path: file.sha256 for path, file in files.items() if timeline.is_recorded}
    content = Input(hash_value([events.story.tolist(), events.texts, list(recorded.values())]))
    frame = pl.DataFrame(
        {
            "item": event_labels(len(events)),
            "run": pl.Series(events.stories).gather(events.story),
            "onset": events.onset,
            "offset": events.offset,
            "text": pl.Series(events.texts or [None] * len(events), dtype=pl.String),
        }
    )
    noun = timeline.kind[2:] if timeline.is_recorded else "word" if events.are_words else "event"
    # On record for the report's methods, since the database holds no stimuli.
    holds = {"noun": noun, "events": len(events), "runs": len(events.stories)}
    inputs = {"timeline": Input(hash_value([content.sha256, times_hash(events)]))}
    inputs |= {f"file {number}": file for number, file in enumerate(files.values(), 1)}
    job = Job("read-timeline", _VERSION, holds, inputs, frame)
    if finished := context.scheduler.run_one(Task(f"Reading input {name}", _store_events, [job])):
        context.rows.add(
            "arrays", job_key=job.key, kind="timeline", input=name, artifact=finished.sha256("events")
        )
    n_pauses = np.count_nonzero(~timeline.is_event)
    context.say(
        f"  {name}: {len(events):,} {noun}{'s' * (len(events) > 1)}"
        + (f" in {len(events.stories)} runs" if len(events.stories) > 1 and not timeline.is_recorded else "")
        + (f", without {n_pauses:,} pauses" if n_pauses else "")
    )
    return StudyTimeline(timeline, replace(content, file=next(iter(files.values())).file), recorded)


def _store_events(jobs: Sequence[Job], _: Workspace) -> Iterator[Written]:
    return ({"events": job.payload} for job in jobs)


def events_job(model: PinnedModel, shown: Showing, timeline: StudyTimeline) -> Job:
    """Return the job that runs a network on a timeline. Its key has texts or films, and no word's time."""
    content = replace(timeline.content, sha256=hash_value([timeline.content.sha256, shown.kind]))
    job = layers_job(model, Stimuli(list(shown.stimuli), content, timeline.files))
    return replace(job, parameters={**job.parameters, "shown": shown.kind, "timeline_version": _VERSION})


def baseline_task(name: str, model: PinnedModel, shown: Showing, timeline: StudyTimeline) -> Task:
    inputs = {
        "stimuli": timeline.content,
        "times": Input(hash_value(list(map(times_hash, (shown.events, timeline.timeline.events))))),
    }
    parameters = {"method": f"{model.method.encoder}/{model.method.version}", "shown": shown.kind}
    payload = model.method.encoder, timeline.timeline, shown.events
    return Task(
        f"Running {name}",
        _baselines,
        [Job("timeline-baseline", _VERSION, parameters, inputs, payload, timeline.files)],
    )


def _baselines(jobs: Sequence[Job], _: Workspace) -> Iterator[Written]:
    for job in jobs:
        function, timeline, events = job.payload
        layers = getattr(timeline_baselines, function)(timeline, events)
        yield {"embeddings": matrix_batches(layers, layers.values())}


def precomputed_events(name: str, model: ModelSpec, timeline: Timeline) -> Events:
    """Return the events that a model's own vectors are for: the timeline's, or the frames of its `step`."""
    for key in ("items", "missing"):
        if key in model.model_fields_set:
            raise InputError(
                f"`{key}` has no effect on model {name!r}, whose rows are the events of a timeline."
            )
    if timeline.is_recorded != bool(model.step):
        if model.step:
            raise InputError(
                f"`step` has no effect on model {name!r}, since its timeline has times of its own."
            )
        raise InputError(f"Model {name!r} is of {timeline.kind}. Set `step` to the seconds between its rows.")
    return frames_of(timeline, model.step) if model.step else timeline.events


def reading_task(
    context: RunContext, name: str, model: ModelSpec, events: Events, timeline: Timeline
) -> Task:
    files = context.files.inputs(model.embeddings)
    is_event = np.ones(len(events), bool) if timeline.is_recorded else timeline.is_event
    layout = [times_hash(events), events.texts, is_event.tolist(), events.are_levels]
    inputs = {f"file {number}": file for number, file in enumerate(files.values(), 1)}
    parameters = {
        "key": model.key,
        "axes": model.axes,
        "names": distinct_names(list(files)),
        "formats": [path.suffix.lower() for path in files],
    }
    job = Job(
        "read-event-vectors",
        _VERSION,
        parameters,
        inputs | {"events": Input(hash_value(layout))},
        (events, is_event),
        {path: file.sha256 for path, file in files.items()},
    )
    return Task(f"Reading {name}", _read_vectors, [job])


def _read_vectors(jobs: Sequence[Job], _: Workspace) -> Iterator[Written]:
    for job in jobs:
        events, is_event = job.payload
        read = read_event_vectors(
            list(job.files), events, is_event, job.parameters["key"], job.parameters["axes"]
        )
        yield {"embeddings": matrix_batches(read.names, read.values)}


def storing_task(name: str, vectors: object, events: Events, content: Input) -> Task:
    """Store vectors that were given in Python."""
    if not isinstance(vectors, EventVectors):
        raise InputError(f"Model {name!r} is on a timeline. Give it the result of as_events.")
    if (n_rows := len(vectors.values[0])) != len(events):
        raise InputError(f"Model {name!r} has {n_rows:,} rows, but its timeline has {len(events):,} events.")
    for row in np.flatnonzero(np.abs(vectors.events.onset - events.onset) > 1e-3):
        raise InputError(
            f"Model {name!r}: event {row + 1:,} is at {vectors.events.onset[row]:g} s, and in its timeline "
            f"at {events.onset[row]:g} s."
        )
    return Task(
        f"Storing {name}",
        _store_vectors,
        [Job("store-event-vectors", _VERSION, {}, {"arrays": content}, vectors)],
    )


def _store_vectors(jobs: Sequence[Job], _: Workspace) -> Iterator[Written]:
    return ({"embeddings": matrix_batches(job.payload.names, job.payload.values)} for job in jobs)


def register_events(context: RunContext, labels: Labels, finished: Finished) -> StoredInTime:
    """Describe a model's stored vectors. Without their artifact, its layers are those of the earlier run."""
    part = finished.input("embeddings")
    if part.sha256 == NOT_HERE:
        rows = context.scheduler.earlier.rows("scores", labels).sort("layer")
    else:
        context.rows.add(
            "arrays", job_key=finished.key, kind="events", artifact=part.sha256, **labels, position=1
        )
        rows = context.scheduler.workspace.store.scan(part.sha256).select("layer", "layer_name").collect()
    names = rows.unique("layer", keep="first", maintain_order=True)["layer_name"]
    return StoredInTime(Embeddings, (part,), "layer", tuple(names), (), form="events")
