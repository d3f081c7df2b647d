"""People's judgements as stored arrays: rated pairs, and choices among three items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.job import Finished, Input, Job, Outputs
from alignbase.compute.engine.store import Store
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.readers import kept_participants, listed_items, without_excluded
from alignbase.compute.sources.stored import Labels
from alignbase.errors import InputError
from alignbase.hashing import hash_value
from alignbase.ingest.brain.marks import check_labels_differ
from alignbase.ingest.brain.pairing import owners
from alignbase.ingest.files import distinct_names, natural_key
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.ingest.tables.triplet_tables import read_triplets
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.forms import Form
from alignbase.labelled.items import canonical_order, item_key, positions
from alignbase.labelled.raters import Raters, Ratings
from alignbase.labelled.triplets import Triplets, TripletTask

_VERSION = 4
_MEMBERS = ["first", "second", "left_over"]


@dataclass(frozen=True, kw_only=True)
class StoredTriplets(StoredArrays):
    """The choices of the `target` in the store, which are among `all_items`, cut to those among `items`."""

    target: str
    task: TripletTask
    all_items: tuple[str, ...]

    @property
    def forms(self) -> set[Form]:
        return {"triplets"}

    def inputs(self, role: str) -> dict[str, Input]:
        meaning: list[object] = [
            self.task,
            list(map(item_key, self.all_items)),
            list(map(item_key, self.items)),
        ]
        meaning += [self.dependence.groups] if self.dependence.groups else []
        return {role: self.parts[0], f"items of the {role}": Input(hash_value(meaning))}

    def load(self, store: Store) -> Triplets:
        rows = store.read(self.parts[0].sha256)
        raters = Raters(self.raters, rows["rater"].to_numpy()) if self.raters else None
        triplets = Triplets(self.all_items, rows[_MEMBERS].to_numpy(), self.task, raters).select(self.items)
        if self.dependence.groups:
            triplets = triplets.without_mixed(np.array(self.dependence.groups))
        if not len(triplets.members):
            raise InputError(
                f"Target {self.target!r} has no triplet among the items and groups that are left."
            )
        return triplets


@dataclass(frozen=True, kw_only=True)
class StoredRatings(StoredArrays):
    """One RDM of means in the store, among `all_items`, with the `ratings` of its `raters`."""

    ratings: Input
    all_items: tuple[str, ...]

    @classmethod
    def of(cls, context: RunContext, mean: StoredArrays, read: Finished) -> "StoredRatings":
        raters = tuple(context.scheduler.read(read, "raters")["name"])
        fields = vars(replace(mean, is_complete=False, raters=raters))
        return cls(**fields, ratings=read.input("numbered_ratings"), all_items=mean.items)

    def inputs(self, role: str) -> dict[str, Input]:
        return super().inputs(role) | {f"ratings of the {role}": self.ratings}

    def load(self, store: Store) -> RDMs:
        mean = super().load(store)
        assert isinstance(mean, RDMs)
        rows = store.read(self.ratings.sha256)
        raters = Raters(self.raters, rows["rater"].to_numpy())
        ratings = Ratings(raters, rows["first", "second"].to_numpy().T, rows["value"].to_numpy())
        places = np.full(len(self.all_items), -1)
        places[positions(self.all_items, self.items)] = np.arange(len(self.items))
        return RDMs(mean.items, mean.names, mean.values, mean.axis, ratings.moved(places))


def read_triplet_target(context: RunContext, spec: TargetSpec, labels: Labels) -> StoredTriplets | None:
    """Store a target's choices. None in a dry run that has not read them yet."""
    files, (items, inputs) = context.files.inputs(spec.triplets), listed_items(context, spec)
    options = {"key": spec.key, "task": spec.task, "columns": spec.columns, "missing": spec.missing}
    parameters = options | {"names": distinct_names(list(files)), "exclude": spec.exclude_participants}
    parameters["owners"] = owners(list(files))
    parameters["formats"] = [path.suffix.lower() for path in files]
    inputs |= {f"file {number}": each for number, each in enumerate(files.values(), 1)}
    hashes = {path: each.sha256 for path, each in files.items()}
    job = Job("read-triplets", _VERSION, parameters, inputs, options | {"items": items}, hashes)
    if not (found := context.scheduler.run_one(Task(f"Reading target {spec.name}", _store, [job]))):
        return None
    (finished,) = without_excluded(context, spec, [found])
    facts = context.scheduler.read(finished, "facts").row(0, named=True)
    labelled = tuple(context.scheduler.read(finished, "items")["item"])
    raters = tuple(context.scheduler.read(finished, "raters")["name"])
    context.rows.add(
        "arrays", job_key=job.key, kind="triplets", artifact=finished.sha256("triplets"), **labels
    )
    summary = f"  {spec.name}: {facts['n_choices']:,} {facts['task']} choices among {len(labelled):,} items"
    if raters:
        summary += f" by {len(raters):,} raters{resampled_raters(context)}"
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
        raters=raters,
    )


def resampled_raters(context: RunContext) -> str:
    """Say what the bootstrap does with a target's raters."""
    asked = context.spec.inference
    is_resampled = asked.bootstrap and asked.resample != "items"
    return ", who are resampled as participants" if is_resampled else ", who are not resampled"


def _store(jobs: Sequence[Job], _: Workspace) -> Iterator[Outputs]:
    for job in jobs:
        read = read_triplets(list(job.files), **job.payload)
        names = sorted(read.participants.unique(), key=natural_key)
        kept, outputs = kept_participants(job, names)
        if kept:
            check_labels_differ(str(next(iter(job.files)).parent), [names[at] for at in kept])
            rater = read.participants.cast(pl.Enum(names)).to_physical().to_numpy()
            triplets = replace(read.triplets, raters=Raters(tuple(names), rater)).keep(np.isin(rater, kept))
            used = np.flatnonzero(np.bincount(triplets.members.ravel()))
            items = canonical_order([triplets.items[at] for at in used])
            triplets = triplets.select(items)
            rows = pl.DataFrame(triplets.members, _MEMBERS, orient="row")
            if raters := triplets.raters:
                rows = rows.with_columns(rater=raters.positions)
            facts = {"n_choices": len(rows), "n_left_out": read.n_left_out}
            outputs |= {
                "triplets": rows,
                "raters": pl.DataFrame({"name": raters.names if raters else []}, {"name": pl.String}),
                "items": pl.DataFrame({"item": items}),
                "facts": pl.DataFrame(facts | {"task": triplets.task}),
            }
        yield outputs
