"""Embeddings of every view and every prompt in one space, from a model or from the user's files."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.job import Input, Job, Written
from alignbase.compute.engine.store import Store
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.models import PinnedModel
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.extraction import Extraction, extract
from alignbase.compute.sources.objects import Objects
from alignbase.compute.sources.readers import read_files, reading_jobs
from alignbase.compute.sources.stored import array_outputs, describe
from alignbase.errors import InputError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.images import read_image
from alignbase.ingest.labels import absent
from alignbase.ingest.meshes.collection import category_name
from alignbase.ingest.study.model_spec import ModelSpec
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.items import Stimulus, item_key, positions
from alignbase.labelled.parquet import embeddings_from

_VERSION = 1
_TEXTS_PER_JOB = 64
# A text takes about a third as long as one of an object's eight pictures.
_TEXTS_PER_OBJECT = 24


@dataclass(frozen=True)
class JointEmbeddings:
    """An encoder's stored embeddings. By category, `views` has the files and `rows` the objects' labels."""

    texts: Sequence[Input]
    views: Mapping[str, Sequence[Input]]
    rows: Mapping[str, Sequence[str]]

    def load_texts(self, store: Store, wanted: Sequence[str]) -> dict[str, np.ndarray]:
        texts = embeddings_from(pl.concat(store.read(part.sha256) for part in self.texts))
        vectors = dict(zip(map(item_key, texts.items), texts.values[0], strict=True))
        return {text: vectors[item_key(text)] for text in wanted if item_key(text) in vectors}

    def load_views(self, store: Store, category: str) -> np.ndarray:
        """Return objects × views × features. The files have a layer for each view."""
        if not (rows := list(self.rows[category])):
            return np.empty((0, 0, 0))
        frame = pl.concat(store.scan(part.sha256) for part in self.views[category])
        views = embeddings_from(frame.filter(pl.col("item").is_in(rows)).sort("layer", "item").collect())
        return np.stack(views.values, axis=1)[positions(views.items, rows)]


def buckets(hashes: Sequence[str], size: int, bit: int = 0) -> list[list[str]]:
    """Halve distinct hashes by their bits until each part fits, so that one more hash changes one part."""
    if len(hashes) <= size:
        return [sorted(hashes)] if hashes else []
    halves = ([value for value in hashes if int(value, 16) >> bit & 1 == side] for side in (0, 1))
    return [bucket for half in halves for bucket in buckets(half, size, bit + 1)]


def embed(
    context: RunContext, names: Sequence[str], objects: Objects, texts: Sequence[str]
) -> dict[str, JointEmbeddings]:
    """Run models on what they have not seen yet. A model that leaves gaps is left out, on record."""
    by_hash = {hash_value(text): text for text in texts}
    parts = [[by_hash[value] for value in bucket] for bucket in buckets(list(by_hash), _TEXTS_PER_JOB)]
    views = {
        category: [each.views for each in members if each.views] for category, members in objects.items()
    }
    distinct = list({each.sha256: each for members in views.values() for each in members}.values())
    jobs: dict[str, Sequence[Job]] = {}
    for name in names:
        if (model := context.models.pin(name)) and model.has_joint_space:
            jobs[name] = _jobs(model, parts, distinct)
        elif model:
            cause = f"{model.id} is a {model.family} model. An audit needs a contrastive one, such as CLIP."
            context.models.record_gap(name, None, cause)
    finished, found = extract(context, jobs), {}
    for name, its_jobs in jobs.items():
        if all(job in finished for job in its_jobs):
            stored = [finished[job].input("embeddings") for job in its_jobs]
            of_object = dict(zip((each.sha256 for each in distinct), stored[len(parts) :], strict=True))
            rows = {category: [each.sha256 for each in members] for category, members in views.items()}
            files = {category: [of_object[row] for row in rows[category]] for category in rows}
            found[name] = JointEmbeddings(stored[: len(parts)], files, rows)
        else:
            context.models.record_gap(name, None, context.scheduler.errors.get(name))
    return found


def _jobs(model: PinnedModel, texts: Sequence[Sequence[str]], objects: Sequence[Input]) -> list[Job]:
    identity, files = model.identity(None), model.local_files
    for_texts = identity | model.vocabulary_check([Stimulus(text, text) for part in texts for text in part])
    jobs = []
    for part in texts:
        payload = Extraction(model, _embed_texts, part, len(part) / _TEXTS_PER_OBJECT)
        jobs.append(
            Job("embed texts", _VERSION, for_texts, {"texts": Input(hash_value(part))}, payload, files)
        )
    # A job for each object: its vectors then depend on no neighbour, and every study can reuse them.
    for views in objects:
        payload = Extraction(model, _embed_views, [views.sha256], 1)
        jobs.append(Job("embed views", _VERSION, identity, {"views": views}, payload, files))
    return jobs


def _embed_texts(encoder: Any, job: Job, workspace: Workspace) -> Written:
    vectors = encoder.embed_texts(job.payload.stimuli)
    workspace.advance(job.payload.size)
    return array_outputs(Embeddings(job.payload.stimuli, ["text"], [vectors]))


def _embed_views(encoder: Any, job: Job, workspace: Workspace) -> Written:
    pictures = [read_image(io.BytesIO(png)) for png in workspace.store.read(job.payload.stimuli[0])["png"]]
    views = list(encoder.embed_images(pictures)[:, None])
    workspace.advance(job.payload.size)
    return array_outputs(Embeddings(job.payload.stimuli, [f"view {n + 1}" for n in range(len(views))], views))


@dataclass(frozen=True)
class ModelFiles:
    """A precomputed encoder. `objects` has the label of each category's objects, by their names."""

    views: StoredArrays
    texts: StoredArrays
    objects: dict[tuple[str, str], str]


def read_model_files(context: RunContext, name: str) -> ModelFiles | None:
    """Store and check a model's own files. None in a dry run."""
    model = context.spec.models[name]
    jobs = [
        *reading_jobs(context, model),
        *reading_jobs(context, ModelSpec(embeddings=model.text_embeddings)),
    ]
    finished = context.scheduler.run([Task(f"Reading {name}", read_files, jobs)])
    if len(finished) < len(jobs):
        return None
    views, texts = (describe(context, {"model": name}, Embeddings, [finished[job]]) for job in jobs)
    layers = {next(iter(job.files)): context.scheduler.read(finished[job], "layers") for job in jobs}
    view_file, text_file = (next(iter(job.files)) for job in jobs)
    if len(texts.names) > 1:
        raise InputError(f"{text_file} holds {len(texts.names)} matrices; texts need exactly one.")
    if len(sizes := {size for frame in layers.values() for size in frame["features"]}) > 1:
        raise InputError(
            f"{view_file} and {text_file} must lie in one space, but have {listing(sorted(sizes))} features."
        )
    for path, frame in layers.items():
        if empty := sorted({item for items in frame["all_zero"] for item in items}):
            raise InputError(f"{path} has an all-zero vector for {listing(empty)}.")
    if loose := [item for item in views.items if not all(map(str.strip, item.partition("/")))]:
        raise InputError(f"{view_file}: labels must read category/object, unlike {listing(loose)}.")
    objects: dict[tuple[str, str], str] = {}
    for label in views.items:
        category, _, member = label.partition("/")
        if (twin := objects.setdefault((category_name(category), item_key(member)), label)) != label:
            raise InputError(f"{view_file}: {twin!r} and {label!r} would be the same object.")
    context.say(
        f"  {name}: {len(views.names):,} views × {len(views.items):,} objects, and {len(texts.items):,} texts"
    )
    return ModelFiles(views, texts, objects)


def match_files(name: str, files: ModelFiles, objects: Objects, adjectives: Sequence[str]) -> JointEmbeddings:
    """Find every object and adjective in a model's files, by label."""
    wanted = [(category, member.name) for category, members in objects.items() for member in members]
    if missing := [
        f"{category}/{member}"
        for category, member in wanted
        if (category, item_key(member)) not in files.objects
    ]:
        raise InputError(f"The `embeddings` of model {name!r} lack {listing(missing)}.")
    if missing := absent(adjectives, files.texts.items):
        raise InputError(f"The `text_embeddings` of model {name!r} lack {listing(missing, 200)}.")
    rows = {
        category: [files.objects[category, item_key(each.name)] for each in members]
        for category, members in objects.items()
    }
    return JointEmbeddings(files.texts.parts, dict.fromkeys(objects, files.views.parts), rows)
