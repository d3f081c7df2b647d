"""The jobs that read users' files of embeddings and RDMs, for every kind of study."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.job import Finished, Input, Job, Outputs, Written
from alignbase.compute.engine.task import Workspace
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.files import shown_path
from alignbase.compute.sources.stored import array_outputs
from alignbase.errors import InputError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.arrays.embeddings import read_embeddings
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.ingest.arrays.word_vectors import is_word_vectors
from alignbase.ingest.brain.marks import check_labels_differ
from alignbase.ingest.brain.pairing import owners
from alignbase.ingest.brain.participants import named, ready_to_pool
from alignbase.ingest.files import distinct_names
from alignbase.ingest.study.model_spec import ModelSpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.ingest.tables.pair_lists import PairRatings, read_pair_lists
from alignbase.ingest.tables.text_tables import read_labels
from alignbase.labelled.wide import take_rows

_VERSION = 9


def listed_items(
    context: RunContext, spec: ModelSpec | TargetSpec, repeats: bool = False
) -> tuple[tuple[str, ...] | None, dict[str, Input]]:
    """Read the labels that `items` names, and return them with their entry among a job's inputs."""
    if not spec.items:
        return None, {}
    path = context.files.locate_one(spec.items)
    labels = read_labels(path, repeats or "trial" in spec.axes)
    return labels, {"items": Input(hash_value(labels), file=shown_path(path, spec.items))}


def included(spec: ModelSpec | TargetSpec, names: Sequence[str]) -> tuple[list[str], dict[str, object]]:
    """Leave out excluded participants' files. Those who have none must be inside one, for the job to drop."""
    excluded = spec.exclude_participants if isinstance(spec, TargetSpec) else ()
    found = {each: None if len(names) == 1 else named(names, each) for each in excluded}
    if not (left := [name for name in names if name not in found.values()]):
        raise InputError(
            f"`exclude_participants` leaves none of {listing(names)}: it excludes all of its participants."
        )
    inside = [each for each, name in found.items() if name is None]
    return left, {"exclude": inside} if inside else {}


def reading_jobs(context: RunContext, spec: ModelSpec | TargetSpec, words: Sequence[str] = ()) -> list[Job]:
    """Return the one job for a model's or a target's files. `words` are looked up in a word-vector file."""
    kind = "rdms" if spec.rdms else "embeddings"
    files, (items, inputs) = context.files.inputs(getattr(spec, kind)), listed_items(context, spec)
    keys = ("key", "axes", "missing", "values", "order") if spec.rdms else ("key", "axes", "missing")
    parameters = {key: getattr(spec, key) for key in keys}
    parameters["shared"] = context.spec.shared_items
    arguments = parameters | {"items": items}
    if words and kind == "embeddings" and any(map(is_word_vectors, files)):
        arguments["wanted"], inputs["words"] = words, Input(hash_value(words))
    if isinstance(spec, TargetSpec):
        parameters |= {"pooling": spec.pooling, "allow_identical": spec.allow_identical}
        parameters |= {key: value for key, value in vars(spec.timing).items() if value}
        parameters |= {"columns": spec.columns} if spec.columns else {}
        arguments["timing"] = spec.timing
    # Files' names label the layers or participants in them. Analyses go by values alone.
    by_name = dict(zip(distinct_names(list(files)), files, strict=True))
    owner_of = owners(list(files)) if isinstance(spec, TargetSpec) else {name: name for name in by_name}
    people, excluded = included(spec, list(dict.fromkeys(owner_of.values())))
    names = [name for name in by_name if owner_of[name] in people]
    paths = [by_name[name] for name in names]
    parameters |= excluded | {
        "names": names,
        "owners": people,
        "formats": [path.suffix.lower() for path in paths],
    }
    inputs |= {f"file {number}": files[path] for number, path in enumerate(paths, 1)}
    return [Job(f"read-{kind}", _VERSION, parameters, inputs, arguments, {x: files[x].sha256 for x in paths})]


def without_excluded(context: RunContext, spec: TargetSpec, finished: list[Finished]) -> list[Finished]:
    """Check that each name in `exclude_participants` was found once, and drop the files that this emptied."""
    reports = [context.scheduler.read(each, "excluded") for each in finished if "excluded" in each.outputs]
    if reports:
        found = (
            pl.concat(reports)
            .group_by("name", maintain_order=True)
            .agg(pl.col("is_found").sum(), pl.col("among").first())
        )
        for name, count, among in found.filter(pl.col("is_found") != 1).iter_rows():
            problem = "several participants" if count else f"no participant. A file has {among}"
            raise InputError(
                f"Target {spec.name!r}: `exclude_participants` has {name!r}, which names {problem}."
            )
    if not (left := [each for each in finished if each.outputs.keys() != {"excluded"}]):
        raise InputError(f"Target {spec.name!r} excludes all of its participants.")
    return left


def read_files(jobs: Sequence[Job], workspace: Workspace) -> Iterator[Written]:
    readers: dict[str, Any] = {
        "read-rdms": partial(_rdms, spill=workspace.store.folder),
        "read-embeddings": _embeddings,
    }
    return (readers[job.kind](job, list(job.files)) for job in jobs)


def kept_participants(job: Job, names: Sequence[str]) -> tuple[list[int], Outputs]:
    """Return the positions of the participants who are not excluded, and an account of those who are."""
    found = {str(each): named(names, each) for each in job.parameters.get("exclude", ())}
    account = pl.DataFrame(
        {"name": list(found), "is_found": list(map(bool, found.values())), "among": listing(names)}
    )
    return [at for at, name in enumerate(names) if name not in found.values()], {
        "excluded": account
    } if found else {}


def _rdms(job: Job, paths: list[Path], spill: Path) -> Written:
    given = job.parameters
    if "pooling" in given and not given["axes"]:
        options = {name: job.payload[name] for name in ("items", "key", "values", "order", "missing")}
        if ratings := read_pair_lists(paths, **options, columns=given.get("columns")):
            return _rated_pairs(job, ratings)
    rdms = read_rdms(paths, **job.payload, spill=spill)
    kept, outputs = kept_participants(job, rdms.names)
    if not kept:
        return outputs
    if outputs:
        rdms = rdms.with_values(take_rows(rdms.values, np.array(kept)), [rdms.names[at] for at in kept])
    if "pooling" in given:
        rdms = ready_to_pool(str(paths[0].parent), rdms, given["pooling"], given["allow_identical"])
        outputs["rows"] = stats.Rows.to_frame([stats.Rows.of_rdms(rdms)])
    return {**outputs, **array_outputs(rdms)}


def _rated_pairs(job: Job, ratings: PairRatings) -> Written:
    """Store a target's lists of pairs. Participants who rated different pairs become one RDM of means."""
    pooling, (kept, outputs) = job.parameters["pooling"], kept_participants(job, ratings.names)
    if any(vars(job.payload["timing"]).values()):
        raise InputError(f"{ratings.path} is a list of pairs, which has no time points.")
    if not kept:
        return outputs
    ratings = ratings.of([ratings.names[at] for at in kept])
    check_labels_differ(str(ratings.path.parent), ratings.names)
    if averaged := not ratings.is_shared:
        ratings = ratings if pooling in (None, "raw") else ratings.z_scored()
        rdms = ratings.mean_rdm()
        outputs |= {"raters": pl.DataFrame({"name": ratings.names}), "numbered_ratings": ratings.numbered()}
    else:
        rdms = ready_to_pool(str(ratings.path), ratings.rdms(), pooling, job.parameters["allow_identical"])
    facts = pl.DataFrame({"n_self_pairs": [ratings.n_self_pairs], "averaged": averaged})
    outputs |= {"ratings": ratings.rows, "pair_list": facts}
    outputs["left_out"] = pl.DataFrame({"n_rows": [ratings.n_unanswered]})
    return {**outputs, **array_outputs(rdms)}


def _embeddings(job: Job, paths: list[Path]) -> Written:
    read = read_embeddings(paths, **job.payload)
    zero = pl.Series(
        [pl.Series(read.items).gather(np.flatnonzero(~each.any(axis=1))) for each in read.values]
    )
    layers = pl.DataFrame({"features": [each.shape[1] for each in read.values], "all_zero": zero})
    return {**array_outputs(read), "layers": layers}
