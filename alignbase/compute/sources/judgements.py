"""People's judgements as stored arrays: rated pairs, and choices among three items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.job import Input, Job, Outputs
from alignbase.compute.engine.store import Store
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.readers import kept_participants, listed_items, without_excluded
from alignbase.compute.sources.stored import Labels
from alignbase.errors import InputError
from alignbase.hashing import hash_value
from alignbase.ingest.files import distinct_names, natural_key
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.ingest.tables.triplet_tables import read_triplets
from alignbase.labelled.forms import Form
from alignbase.labelled.items import canonical_order, item_key
from alignbase.labelled.triplets import Triplets, TripletTask

_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class StoredTriplets(StoredArrays):
    """The choices of the `target` in the store, which are among `all_items`, cut to those among `items`."""

    target: str
    task: TripletTask
    all_items: tuple[str, ...]
    n_participants: int

    @property
    def forms(self) -> set[Form]:
        return {"triplets"}

    def inputs(self, role: str) -> dict[str, Input]:
        meaning = [self.task, list(map(item_key, self.all_items)), list(map(item_key, self.items))]
        return {role: self.parts[0], f"items of the {role}": Input(hash_value(meaning))}

    def load(self, store: Store) -> Triplets:
        members = store.read(self.parts[0].sha256).to_numpy()
        triplets = Triplets(self.all_items, members, self.task).select(self.items)
        if not len(triplets.members):
            raise InputError(f"Target {self.target!r} has no triplet among the items that are left.")
        return triplets


def read_triplet_target(context: RunContext, spec: TargetSpec, labels: Labels) -> StoredTriplets | None:
    """Store a target's choices. None in a dry run that has not read them yet."""
    files, (items, inputs) = context.files.inputs(spec.triplets), listed_items(context, spec)
    options = {"key": spec.key, "task": spec.task, "columns": spec.columns, "missing": spec.missing}
    parameters = options | {"names": distinct_names(list(files)), "exclude": spec.exclude_participants}
    parameters["formats"] = [path.suffix.lower() for path in files]
    inputs |= {f"file {number}": each for number, each in enumerate(files.values(), 1)}
    hashes = {path: each.sha256 for path, each in files.items()}
    job = Job("read-triplets", _VERSION, parameters, inputs, options | {"items": items}, hashes)
    if not (found := context.scheduler.run_one(Task(f"Reading target {spec.name}", _store, [job]))):
        return None
    (finished,) = without_excluded(context, spec, [found])
    facts = context.scheduler.read(finished, "facts").row(0, named=True)
    labelled = tuple(context.scheduler.read(finished, "items")["item"])
    context.rows.add(
        "arrays", job_key=job.key, kind="triplets", artifact=finished.sha256("triplets"), **labels
    )
    summary = f"  {spec.name}: {facts['n_choices']:,} {facts['task']} choices among {len(labelled):,} items"
    if facts["n_left_out"]:
        summary += f", without {facts['n_left_out']:,} rows that have no items, no answer or one item twice"
    context.say(summary)
    return StoredTriplets(
        Triplets,
        (finished.input("triplets"),),
        "participant",
        Triplets.names,
        labelled,
        target=spec.name,
        task=facts["task"],
        all_items=labelled,
        n_participants=facts["n_participants"],
    )


def _store(jobs: Sequence[Job], _: Workspace) -> Iterator[Outputs]:
    for job in jobs:
        read = read_triplets(list(job.files), **job.payload)
        names = sorted(read.participants.unique(), key=natural_key)
        kept, outputs = kept_participants(job, names)
        if kept:
            members = read.triplets.members[read.participants.is_in([names[at] for at in kept]).to_numpy()]
            items = canonical_order(
                [read.triplets.items[at] for at in np.flatnonzero(np.bincount(members.ravel()))]
            )
            triplets = replace(read.triplets, members=members).select(items)
            facts = {"n_choices": len(members), "n_participants": len(kept), "n_left_out": read.n_left_out}
            outputs |= {
                "triplets": pl.DataFrame(triplets.members, ["first", "second", "left_over"], orient="row"),
                "items": pl.DataFrame({"item": items}),
                "facts": pl.DataFrame(facts | {"task": triplets.task}),
            }
        yield outputs
