"""Laying out arrays for the store, and describing those that jobs have left there."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from alignbase.compute.engine.arguments import ArrayType, StoredArrays
from alignbase.compute.engine.job import Finished, Job, Written
from alignbase.compute.engine.task import Workspace
from alignbase.compute.sources.context import RunContext
from alignbase.errors import InputError
from alignbase.ingest.labels import common_items
from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs, Stack
from alignbase.labelled.copies import find_copies
from alignbase.labelled.forms import Form
from alignbase.labelled.items import canonical_order
from alignbase.labelled.parquet import embeddings_batches, movies_frame, rdms_batches
from alignbase.labelled.wide import each_row

# What holds each form that a transform can give. A movie is found among the outputs of a job for RDMs.
ARRAY_TYPES: dict[Form, ArrayType] = {
    "trials": Embeddings,
    "epochs": Embeddings,
    "rdms": RDMs,
    "movies": RDMs,
}
_OUTPUTS: dict[ArrayType, str] = {Embeddings: "embeddings", RDMs: "rdms", RDMMovies: "movies"}
Labels = Mapping[str, str]


def array_outputs(arrays: Embeddings | RDMs | RDMMovies) -> Written:
    """Lay out arrays for the store, in canonical item order. RDMs come with hashes and a model's copies."""
    if isinstance(arrays, Embeddings):
        return {"embeddings": embeddings_batches(arrays, canonical_order(arrays.items))}
    ordered = arrays.select(canonical_order(arrays.items))
    if isinstance(ordered, RDMMovies):
        return {_OUTPUTS[RDMMovies]: movies_frame(ordered)}
    hashes = {
        "position": range(1, len(ordered.names) + 1),
        "name": ordered.names,
        "sha256": ordered.hashes(),
        "n_pairs": [np.count_nonzero(~np.isnan(row)) for row in each_row(ordered.values)],
    }
    items = pl.DataFrame({"item": ordered.items})
    if ordered.axis == "layer":
        original = items["item"].gather(find_copies(each_row(ordered.values), len(items)))
        items = items.with_columns(copy_of=pl.when(pl.col("item") != original).then(original))
    return {"rdms": rdms_batches(ordered), "items": items, "hashes": pl.DataFrame(hashes)}


def store_arrays(jobs: Sequence[Job], _: Workspace) -> Iterator[Written]:
    return (array_outputs(job.payload) for job in jobs)


def describe(
    context: RunContext, labels: Labels, kind: ArrayType, jobs: Sequence[Finished], output: str = ""
) -> StoredArrays:
    """Read the labels of the arrays that jobs wrote or, without their artifacts, those in the earlier run."""
    scheduler = context.scheduler
    axis: Stack = "participant" if "target" in labels else "layer"
    parts = tuple(finished.input(output or _OUTPUTS[kind]) for finished in jobs)
    if not jobs[0].outputs:
        names, items = (scheduler.earlier.rows(table, labels) for table in ("rdm_hashes", "items"))
        ordered = canonical_order(items["item"].to_list())
        return StoredArrays(
            kind, parts, axis, tuple(names.sort("position")["name"]), ordered, copies=_copies(items)
        )
    if kind is RDMMovies:
        rows = scheduler.workspace.store.scan(parts[0].sha256).select("name", "items").collect()
        return StoredArrays(kind, parts, axis, tuple(rows["name"]), tuple(rows["items"][0]), ("time",))
    if kind is RDMs:
        hashes, items = (scheduler.read(jobs[0], name) for name in ("hashes", "items"))
        return StoredArrays(
            kind,
            parts,
            axis,
            tuple(hashes["name"]),
            tuple(items["item"]),
            hashes=tuple(hashes["sha256"]),
            is_complete=(hashes["n_pairs"] == math.comb(len(items), 2)).all(),
            copies=_copies(items),
        )
    frames = [scheduler.workspace.store.scan(part.sha256).drop("vector").collect() for part in parts]
    layers = [frame.unique("layer", keep="first", maintain_order=True) for frame in frames]
    dims = {tuple(each) for frame in layers for each in frame.get_column("dims", default=[()])}
    if len(dims) > 1:
        raise InputError(f"The participants of {labels['target']!r} differ in their axes. Set `axes`.")
    each_ones = [
        (f"participant {a['layer_name'][0]}", b["item"].unique(maintain_order=True).to_list())
        for a, b in zip(layers, frames, strict=True)
    ]
    return StoredArrays(
        kind,
        parts,
        axis,
        tuple(name for frame in layers for name in frame["layer_name"]),
        tuple(common_items(each_ones, context.spec.shared_items)),
        tuple(dim for dim in dims.pop() if dim in ("trial", "time")),
    )


def _copies(items: pl.DataFrame) -> tuple[tuple[str, str], ...]:
    return tuple(items.select("copy_of", "item").drop_nulls().rows()) if "copy_of" in items.columns else ()


def register(
    context: RunContext, labels: Labels, kind: ArrayType, jobs: Sequence[Finished], output: str = ""
) -> StoredArrays:
    """Describe arrays, and add the rows by which queries find them. `output` names one of a job's several."""
    kind = RDMMovies if _OUTPUTS[RDMMovies] in jobs[0].outputs else kind
    name = _OUTPUTS[kind]
    for position, finished in enumerate(jobs, 1):
        if finished.outputs:
            found = {"job_key": finished.key, "kind": name, "artifact": finished.sha256(output or name)}
            context.rows.add("arrays", **found, **labels, position=position)
    if kind is RDMs:
        scheduler = context.scheduler
        hashes = (
            scheduler.read(jobs[0], "hashes")
            if jobs[0].outputs
            else scheduler.earlier.rows("rdm_hashes", labels)
        )
        context.rows.add("rdm_hashes", hashes, job_key=jobs[0].key, **labels)
    return describe(context, labels, kind, jobs, output)
