"""The audit's objects: one job for each turns a mesh, or ready-made pictures, into PNG views."""

import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from alignbase.compute import render
from alignbase.compute.engine.job import Input, Job, Outputs
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.workload import ModelLoad, Workload
from alignbase.errors import InputError
from alignbase.extras import require
from alignbase.hashing import hash_file
from alignbase.ingest.images import read_image
from alignbase.ingest.meshes.collection import Collection, Shape, choose_categories, find_collection, sample
from alignbase.ingest.meshes.mesh_files import check_size, read_mesh
from alignbase.ingest.study.audit_settings import AuditSettings
from alignbase.labelled.items import Stimulus

_READ_VIEWS_VERSION = 2
# For estimates: the views of a mesh, and about the texts of the paper's vocabulary.
_VIEWS, _TEXTS = 8, 400


@dataclass(frozen=True)
class AuditObject:
    """An object that the audit uses. `views` is None where only precomputed embeddings stand for it."""

    name: str
    views: Input | None = None


Objects = dict[str, list[AuditObject]]


def find_objects(
    context: RunContext, settings: AuditSettings, labels: Sequence[Mapping[tuple[str, str], str]]
) -> Collection:
    """List the meshes or the views. With neither, the objects are those that the models' `labels` name."""
    seed = context.spec.seed
    if folder := settings.meshes or settings.views:
        return find_collection(settings, context.files.locate_folder(folder), seed)
    found: dict[str, dict[str, Shape]] = {}
    for (category, key), label in (entry for each in labels for entry in each.items()):
        found.setdefault(category, {}).setdefault(key, Shape(category, label.partition("/")[2].strip(), ()))
    shapes = {}
    unsampled: list[Shape] = []
    for category in choose_categories(settings, found, "The study's `embeddings`"):
        shapes[category], others = sample(list(found[category].values()), settings.objects_per_category, seed)
        unsampled += others
    return Collection(shapes, tuple(unsampled), tuple(found))


def prepare_objects(context: RunContext, settings: AuditSettings, collection: Collection) -> Objects:
    """Make every object's views and put it on record. Unreadable ones are all reported at once."""
    if settings.meshes:
        require("shapes", "Reading meshes")
    jobs: dict[Shape, Job] = {}
    problems: dict[Shape, str] = {}
    shapes = [shape for members in collection.shapes.values() for shape in members]
    for shape in shapes if settings.meshes or settings.views else ():
        try:
            jobs[shape] = _job(shape, settings, collection)
        except ValueError as error:
            problems[shape] = str(error)
        except OSError as error:
            problems[shape] = str(error.strerror)
    if context.admit:
        context.admit(_workload(context, list(jobs.values()), bool(settings.meshes)))
    verb, function = ("Rendering", render_meshes) if settings.meshes else ("Reading views of", read_views)
    finished = context.scheduler.run(
        [
            Task(f"{verb} {category}", function, [jobs[shape] for shape in members if shape in jobs])
            for category, members in collection.shapes.items()
        ]
    )
    for shape in jobs:
        if (done := finished.get(jobs[shape])) and "problem" in done.outputs:
            problems[shape] = context.scheduler.read(done, "problem").item()
    if problems and not settings.skip_unreadable:
        lines = [
            f"\n  {shape.files[0] if settings.meshes else shape.files[0].parent}: {problems[shape]}"
            for shape in shapes
            if shape in problems
        ]
        raise InputError(
            f"{len(lines)} of {len(shapes)} objects cannot be read:{''.join(lines)}\n"
            "Fix them, or set `skip_unreadable = true` under [audit] to leave them out on record."
        )

    objects: Objects = {category: [] for category in collection.shapes}
    first_with: dict[tuple[str, str], str] = {}
    for shape in shapes:
        status, reason, views = "unreadable" if shape in problems else "used", problems.get(shape), None
        if reason is None and (job := jobs.get(shape)):
            # In a dry run a job's key stands in for the pictures that it would make.
            views = finished[job].input("views") if job in finished else Input(job.key)
            # Copies would count as independent objects, and narrow every interval.
            if (first := first_with.setdefault((shape.category, views.sha256), shape.name)) != shape.name:
                status, reason = "duplicate", f"looks just like {first}"
        if status == "used":
            objects[shape.category].append(AuditObject(shape.name, views))
        row = {"status": status, "reason": reason, "views": views.sha256 if views else None}
        context.rows.add("audit_objects", None, category=shape.category, object=shape.name, **row)
    context.say(
        "  " + ", ".join(f"{category}: {len(members):,} objects" for category, members in objects.items())
    )
    _record_unsampled(context, settings, collection)
    if left_out := len(shapes) - sum(map(len, objects.values())):
        context.say(
            f"  Left out {len(problems)} unreadable and {left_out - len(problems)} duplicate objects; "
            "`alignbase query objects` lists them."
        )
    return objects


def _record_unsampled(context: RunContext, settings: AuditSettings, collection: Collection) -> None:
    size = settings.objects_per_category
    for shape in collection.unsampled:
        row = {"status": "not sampled", "reason": f"objects_per_category is {size}", "views": None}
        context.rows.add("audit_objects", None, category=shape.category, object=shape.name, **row)
    if left := Counter(shape.category for shape in collection.unsampled):
        samples = ", ".join(f"{size:,} of {size + rest:,} objects of {name}" for name, rest in left.items())
        context.say(
            f"  Sampled {samples}; `alignbase query objects` lists the rest. "
            "Raise `objects_per_category` under [audit] to use them."
        )


def _workload(context: RunContext, jobs: Sequence[Job], is_rendered: bool) -> Workload:
    """An encoder that the stored run had is taken to have seen the objects that it had."""
    new = [job for job in jobs if job.key not in context.scheduler.earlier.jobs]
    loads, view = [], Stimulus("view", image=Path())
    for name, spec in context.spec.models.items():
        if (
            not spec.is_precomputed
            and context.models.is_selected(name)
            and (model := context.models.pin(name))
        ):
            unseen = new if context.models.is_unchanged(name, type(spec).model_fields) else jobs
            count = sum(_VIEWS if is_rendered else len(job.inputs) for job in unseen)
            words = [Stimulus("text", "an adjective")] * _TEXTS * (unseen is jobs)
            loads += [ModelLoad(name, 0, (), model, [view] * count + words)] * bool(count)
    unrendered = sum(not context.scheduler.workspace.store.has(job.key) for job in jobs)
    return Workload(loads, n_meshes=unrendered * is_rendered)


def _job(shape: Shape, settings: AuditSettings, collection: Collection) -> Job:
    if shape.problem:
        raise ValueError(shape.problem)
    name, suffix = f"{shape.category}/{shape.name}", shape.files[0].suffix
    if settings.meshes:
        check_size(shape.files[0])
    files = {path.absolute(): hash_file(path) for path in shape.files}
    if settings.views:
        views = {
            f"view {n}": Input(files[path], file=f"{name}/{path.name}") for n, path in enumerate(files, 1)
        }
        return Job("read views", _READ_VIEWS_VERSION, {}, views, files=files)
    parameters = {
        "format": suffix.lower(),
        "size": settings.image_size,
        "up": collection.up,
        "front": collection.front,
    }
    mesh = Input(next(iter(files.values())), file=name + suffix)
    return Job("render", render.VERSIONS[suffix.lower()], parameters, {"mesh": mesh}, files=files)


def render_meshes(jobs: Sequence[Job], workspace: Workspace) -> Iterator[Outputs]:
    for job in jobs:
        (path,), settings = job.files, job.parameters
        try:
            pictures = render.render_views(
                read_mesh(path), settings["size"], settings["up"], settings["front"]
            )
            outputs = _views([render.to_png(picture) for picture in pictures])
        except InputError as error:
            outputs = _problem(str(error).removeprefix(f"{path}: "))
        yield outputs


def read_views(jobs: Sequence[Job], workspace: Workspace) -> Iterator[Outputs]:
    for job in jobs:
        pictures: list[bytes] = []
        try:
            for path in job.files:
                pictures.append(render.to_png(read_image(io.BytesIO(path.read_bytes()))))
            outputs = _views(pictures)
        except InputError as error:
            outputs = _problem(f"view {len(pictures) + 1}, in name order: {error}")
        yield outputs


def _views(pictures: Sequence[bytes]) -> Outputs:
    return {"views": pl.DataFrame({"view": range(1, len(pictures) + 1), "png": pictures})}


def _problem(cause: str) -> Outputs:
    """Return the cause as the job's output, so that an unreadable file is not read again."""
    return {"problem": pl.DataFrame({"cause": [cause]})}
