"""Each model on each input: read from its files, or extracted."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from alignbase.compute.engine.arguments import ArrayType
from alignbase.compute.engine.job import Finished, Input, Job
from alignbase.compute.engine.task import Task
from alignbase.compute.models import PinnedModel
from alignbase.compute.models.showing import Showing, as_frames, check_keys_used, showing
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.extraction import extract, layers_job
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.measuring import is_new, widths_of
from alignbase.compute.sources.readers import read_files, reading_jobs
from alignbase.compute.sources.source import Source, Transformed
from alignbase.compute.sources.stimuli import Stimuli
from alignbase.compute.sources.stored import register, store_arrays
from alignbase.compute.sources.timelines import (
    StudyTimeline,
    baseline_task,
    events_job,
    precomputed_events,
    reading_task,
    register_events,
    storing_task,
)
from alignbase.compute.sources.workload import ModelLoad
from alignbase.compute.transforms.distances import DISTANCES
from alignbase.errors import DataUnavailableError, InputError, ModelError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.study.model_settings import FROM_PYTHON
from alignbase.ingest.study.model_spec import ModelSpec
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.items import item_key
from alignbase.labelled.timeline import Events, EventVectors


class ModelInput(NamedTuple):
    model: str
    input: str


class ModelSources:
    """Reads precomputed models at once. The others' `items` are known before `extract` runs them.

    A model on a timeline has events, and no items.
    """

    def __init__(
        self,
        context: RunContext,
        stimuli: Mapping[str, Stimuli],
        timelines: Mapping[str, StudyTimeline],
        facts: StudyFacts,
        target_items: Sequence[str],
    ) -> None:
        self._context = context
        self._timelines = timelines
        self._events: dict[ModelInput, Events] = {}
        self._sources: dict[ModelInput, Source] = {}
        self._jobs: dict[ModelInput, Job] = {}
        self.items: dict[ModelInput, tuple[str, ...]] = {}
        for name, model in context.spec.models.items():
            if not model.is_precomputed:
                self._plan_extraction(name, model, stimuli)
                continue
            for input_name in () if model.columns else context.spec.precomputed_inputs(model):
                if input_name in timelines:
                    self._read_events(ModelInput(name, input_name), model)
                    continue
                words = stimuli[input_name].items if input_name in stimuli else target_items
                self._read(
                    ModelInput(name, input_name), model, list({item_key(w): w for w in words}.values())
                )
        # A table of facts may hold more items than the study has. It costs nothing, so --only keeps it.
        known = target_items or [item for items in self.items.values() for item in items]
        for name, model in context.spec.models.items():
            for input_name in context.spec.precomputed_inputs(model) if model.columns and known else ():
                task = Task(f"Reading {name}", store_arrays, [facts.model_job(model, known)])
                if finished := context.scheduler.run_one(task):
                    self._add(ModelInput(name, input_name), Embeddings, finished)
        order = list(context.spec.models)
        self.items = dict(sorted(self.items.items(), key=lambda entry: order.index(entry[0].model)))

    def extract(self) -> dict[ModelInput, Source]:
        """Run the models, and return every source that there is then."""
        by_model = {
            name: [job for each, job in self._jobs.items() if each.model == name] for name, _ in self._jobs
        }
        finished = extract(self._context, by_model)
        for each, job in self._jobs.items():
            if job in finished:
                self._add(each, Embeddings, finished[job])
            else:
                has_others = any(other in finished for other in by_model[each.model])
                cause = self._context.scheduler.errors.get(each.model)
                self._context.models.record_gap(each.model, each.input if has_others else None, cause)
        return {each: self._sources[each] for each in self.items if each in self._sources}

    def loads(self) -> tuple[dict[ModelInput, ModelLoad], set[ModelInput]]:
        """Return the size of each model that has arrays or is to run, and those that the stored run lacks."""
        context = self._context
        found = {}
        new = set()
        for each, source in self._sources.items():
            found[each] = self._load(each, stored_widths=widths_of(context, source.stored))
            new |= {each} if is_new(context, source.stored) else set()
        for each, job in self._jobs.items():
            is_stored = context.scheduler.workspace.store.has(job.key)
            if is_stored or context.models.is_selected(each.model):
                stimuli = () if is_stored else job.payload.stimuli
                found[each] = self._load(each, model=job.payload.model, stimuli=stimuli)
                new |= {each} if stimuli or job.key not in context.scheduler.earlier.jobs else set()
        return found, new

    def _load(self, each: ModelInput, **sizes: Any) -> ModelLoad:
        n_rows = len(self._events.get(each) or self.items[each])
        return ModelLoad(each.model, n_rows, is_timed=each in self._events, **sizes)

    def _plan_extraction(self, name: str, model: ModelSpec, stimuli: Mapping[str, Stimuli]) -> None:
        if (pinned := self._context.models.pin(name)) is None:
            return
        wanted = model.inputs or list(self._context.spec.inputs)
        timelines = (
            (own, showing(pinned, self._timelines[own].timeline)) for own in wanted if own in self._timelines
        )
        timed = {own: shown for own, shown in timelines if shown}
        items = {
            own: replace(stimuli[own], rows=as_frames(pinned, stimuli[own].rows))
            for own in wanted
            if own in stimuli
        }
        items = {own: shown for own, shown in items.items() if all(map(pinned.reads, shown.kinds))}
        if unreadable := [own for own in model.inputs or () if own not in {*timed, *items}]:
            raise InputError(f"{name}, a {pinned.family} model, cannot read the input {listing(unreadable)}.")
        if not (timed or items):
            hint = ""
            if pinned.family == "speech" and stimuli:
                hint = ' For the sounds of a table that has texts too, set columns = { audio = "audio" }.'
            elif pinned.family == "language" and not stimuli:
                hint = " A timeline's words go in a column 'text', or one that `columns` names."
            raise InputError(f"{name}, a {pinned.family} model, can read none of the study's inputs.{hint}")
        check_keys_used(name, model, pinned, list(timed.values()), [shown.rows for shown in items.values()])
        for each in (ModelInput(name, own) for own in wanted if own in {*timed, *items}):
            try:
                if each.input in timed:
                    self._plan_events(each, pinned, timed[each.input])
                else:
                    self.items[each] = items[each.input].items
                    self._jobs[each] = layers_job(pinned, items[each.input])
            except ModelError as error:
                self._context.models.record_gap(*each, str(error))

    def _plan_events(self, each: ModelInput, pinned: PinnedModel, shown: Showing) -> None:
        self._events[each] = shown.events
        self.items[each] = ()
        timeline = self._timelines[each.input]
        if shown.stimuli:
            self._jobs[each] = events_job(pinned, shown, timeline)
        else:
            self._run_at_once(each, baseline_task(each.model, pinned, shown, timeline))

    def _read_events(self, each: ModelInput, model: ModelSpec) -> None:
        timeline = self._timelines[each.input].timeline
        events = self._events[each] = precomputed_events(each.model, model, timeline)
        if given := self._context.models.objects.get(each.model):
            (vectors,) = given.values()
            task = storing_task(each.model, vectors, events, Input(_content(vectors), file=FROM_PYTHON))
        else:
            task = reading_task(self._context, each.model, model, events, timeline)
        self._run_at_once(each, task)

    def _run_at_once(self, each: ModelInput, task: Task) -> None:
        """Such a task is quick, so --only keeps the model wherever the stored run has it."""
        context = self._context
        is_stored = context.scheduler.earlier.rows("scores", each._asdict()).height > 0
        if not (is_stored or context.models.is_selected(each.model)):
            context.models.record_gap(each.model, None)
        elif finished := context.scheduler.run_one(task):
            self._add(each, Embeddings, finished)

    def _read(self, each: ModelInput, model: ModelSpec, words: Sequence[str]) -> None:
        """Files are read in spite of --only where that keeps results in view, but are not downloaded."""
        context, earlier = self._context, self._context.scheduler.earlier
        stored = earlier.rows("rdm_hashes", each._asdict())["job_key"]
        enabled = context.models.is_selected(each.model)
        if given := context.models.objects.get(each.model):
            return self._store(each, *given.values())
        try:
            if enabled or not any(
                map(context.files.pending_downloads, (*model.embeddings, *model.rdms, model.items))
            ):
                jobs, enabled = (
                    reading_jobs(context, model, words),
                    enabled or earlier.rows("items", each._asdict()).height > 0,
                )
            elif len(stored) and context.models.is_unchanged(each.model, ModelSpec.model_fields):
                jobs = [earlier.job(earlier.behind([stored[0]])[-1])]
            else:
                jobs = []
        except DataUnavailableError as error:
            return context.models.record_gap(each.model, None, str(error))
        task = Task(f"Reading {each.model}", read_files, jobs, enabled=enabled)
        if finished := context.scheduler.run([task]):
            self._add(each, RDMs if model.rdms else Embeddings, finished[jobs[0]])
            context.say(f"  {each.model}: {self._sources[each].stored}")
        else:
            context.models.record_gap(each.model, None)

    def _store(self, each: ModelInput, arrays: Embeddings | RDMs | EventVectors) -> None:
        """Store arrays that were given in Python. They are at hand, so --only keeps them."""
        if isinstance(arrays, EventVectors):
            raise InputError(
                f"Model {each.model!r} has a vector for each event, but {each.input!r} is no timeline."
            )
        if isinstance(arrays, Embeddings):
            arrays.require_matrices(f"Model {each.model!r}")
            arrays = Embeddings(arrays.items, arrays.names, arrays.values)
        job = Job("store-arrays", 2, {}, {"arrays": Input(_content(arrays), file=FROM_PYTHON)}, arrays)
        if finished := self._context.scheduler.run_one(Task(f"Storing {each.model}", store_arrays, [job])):
            self._add(each, type(arrays), finished)

    def _add(self, each: ModelInput, kind: ArrayType, finished: Finished) -> None:
        context = self._context
        labels = each._asdict()
        model = context.spec.models[each.model]
        if events := self._events.get(each):
            self._sources[each] = Source(labels, register_events(context, labels, finished), events=events)
            self.items[each] = ()
            return
        stored = register(context, labels, kind, [finished])
        transformed: tuple[Transformed, ...] = ()
        if kind is Embeddings:
            stored = replace(stored, standardize=context.spec.is_standardized(model))
            transformed = (
                Transformed(context, labels, stored, DISTANCES, distance=context.spec.distance_of(model)),
            )
        self._sources[each] = Source(labels, stored, transformed)
        self.items[each] = stored.items


def _content(arrays: Embeddings | RDMs | EventVectors) -> str:
    values = [
        (x.shape, x.dtype.str, hashlib.sha256(np.ascontiguousarray(x).data).hexdigest())
        for x in arrays.values
    ]
    return hash_value([type(arrays).__name__, getattr(arrays, "items", ()), arrays.names, values])
