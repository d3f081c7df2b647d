"""The jobs that read a target's responses, one for each participant or file."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.job import Job, Written
from alignbase.compute.engine.task import Workspace
from alignbase.compute.sources.anatomy import (
    Owners,
    anatomy_outputs,
    anatomy_parameters,
    anatomy_roles,
    regions_to_read,
    space_text,
)
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.readers import included, kept_participants, listed_items
from alignbase.compute.sources.stored import array_outputs
from alignbase.errors import InputError
from alignbase.hashing import hash_value
from alignbase.ingest.brain.images import hemispheres, open_image
from alignbase.ingest.brain.kinds import ARRAYS, EPOCHS, IMAGES, family_of, other_parts, without_parts
from alignbase.ingest.brain.layout import Layout
from alignbase.ingest.brain.marks import side_of_path
from alignbase.ingest.brain.pairing import by_participant, own_parts
from alignbase.ingest.brain.recordings import read_recordings
from alignbase.ingest.files import distinct_names
from alignbase.ingest.labels import common_items
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.crossnobis import WITH_NOISE

_VERSION = 11
_PARAMETERS = {"key", "axes", "columns", "channels", "missing", "regions", "resample_masks"}


def response_jobs(context: RunContext, spec: TargetSpec) -> list[Job]:
    files = context.files.inputs(spec.responses)
    paths = without_parts(list(files))
    family, *others = dict.fromkeys(map(family_of, paths))
    if others:
        raise InputError(
            f"The `responses` of {spec.name!r} mix images, epochs or arrays. Narrow the pattern."
        )
    sides = dict(zip(paths, [""] * len(paths) if family is EPOCHS else hemispheres(paths), strict=True))
    one_trial_each = family is IMAGES and open_image(paths[0]).n_rows == 1
    groups = by_participant(paths, list(sides.values()), one_trial_each)
    has_trials = family is not ARRAYS or bool(
        spec.trials or spec.columns or spec.mask or spec.mesh or spec.has_regions
    )
    if not has_trials and len(groups) == len(paths):
        groups = {name: [path] for name, path in zip(distinct_names(paths), paths, strict=True)}
    may_be_epochs = paths[0].suffix.lower() in (".set", ".mat")
    items, inputs = listed_items(context, spec, repeats=has_trials or may_be_epochs)
    names, excluded = included(spec, list(groups))
    folds = context.spec.fold_settings
    shared = Layout(
        items=items,
        key=spec.key,
        axes=spec.axes,
        columns=dict(spec.columns),
        channels=spec.channels,
        timing=spec.timing,
        missing=spec.missing,
        network=None if spec.has_regions else spec.atlas,
        alone=len(groups) == 1,
        shared=context.spec.shared_items,
        keep_runs=spec.distance in WITH_NOISE or bool(folds and folds.holds_out_runs),
    )
    parameters = spec.model_dump(mode="json", include=_PARAMETERS) | asdict(spec.timing) | excluded
    parameters |= {name: getattr(shared, name) for name in ("network", "alone", "shared", "keep_runs")}

    owners = Owners(context, list(groups), names, files)
    paths_of_tables = owners.find(spec.trials)
    # One file of arrays may hold several participants, whose tables are paired once it is open.
    is_stack = family is ARRAYS and shared.alone and len(set(sides.values())) == len(paths)
    if is_stack and len(paths_of_tables) > 1:
        tables = [paths_of_tables for _ in names]
    else:
        tables = owners.pair("trials", spec.trials, paths_of_tables, lambda _: ())
    jobs = []
    for name, own_tables, anatomy in zip(names, tables, owners.anatomies(spec), strict=True):
        layout = replace(shared, tables=own_tables, anatomy=anatomy)
        roles = {"file": groups[name], "trials": own_tables, **anatomy_roles(anatomy)}
        read = {f"{role} {n}": path for role, own in roles.items() for n, path in enumerate(own, 1)}
        for role, path in list(read.items()):
            read |= {f"{role}, part {n}": part for n, part in enumerate(other_parts(path), 2)}
        content = {role: files.get(path) or context.files.input(path) for role, path in read.items()}
        spelling = {
            "name": name,
            "files": list(map(_spelling, roles.values())),
            **anatomy_parameters(anatomy),
        }
        payload = groups[name], [sides[path] for path in groups[name]], layout
        hashes = {path: content[role].sha256 for role, path in read.items()}
        jobs.append(Job("read-responses", _VERSION, parameters | spelling, inputs | content, payload, hashes))
    return jobs


def _spelling(paths: Sequence[Path]) -> str:
    """Hash what is read from the files' names: formats, hemispheres and, among several, runs and items."""
    marks = [["".join(path.suffixes).lower(), side_of_path(path)] for path in paths]
    return hash_value([marks, own_parts(paths) if len(paths) > 1 else []])


def read_response_files(jobs: Sequence[Job], _: Workspace) -> Iterator[Written]:
    return map(_read, jobs)


def _read(job: Job) -> Written:
    """Leave the responses, or those of each region, and a row of facts for each participant and region."""
    paths, sides, layout = job.payload
    recordings = read_recordings(paths, sides, layout)
    names = [job.parameters["name"]]
    if len(recordings) > 1:
        names = [own.name if layout.alone else f"{names[0]} {own.name}" for own in recordings]
    kept, account = kept_participants(job, names)
    if not kept:
        return account
    recordings = [recordings[position] for position in kept]
    names = [names[position] for position in kept]
    labels = [(own.where, list(dict.fromkeys(own.array["item"].to_numpy().tolist()))) for own in recordings]
    items = common_items(labels, layout.shared)
    arrays = [
        Embeddings(own_items, [""], [recording.array], "participant").select(items).arrays[0]
        for recording, (_, own_items) in zip(recordings, labels, strict=True)
    ]
    regions = regions_to_read(job, layout.anatomy, recordings[0].regions)
    rows = [stats.Rows.of_responses(recording.array) for recording in recordings]
    outputs: dict[str, Any] = account | {"rows": stats.Rows.to_frame(rows)}
    channel_names = [pl.Series(array["channel"].to_numpy()) for array in arrays]
    outputs |= anatomy_outputs(layout.anatomy, recordings[0].regions, regions, channel_names[0])
    facts = []
    for region, channels in regions.items():
        parts = arrays
        if channels is not None:
            parts = [
                array.isel(channel=np.flatnonzero(own.is_in(channels.tolist())))
                for array, own in zip(arrays, channel_names, strict=True)
            ]
        if all(part.shape[1] for part in parts):
            responses = Embeddings(items, names, parts, "participant")
            outputs[output_of(region)] = array_outputs(responses)["embeddings"]
        facts += [
            {
                "region": region,
                "participant": name,
                "n_trials": len(part),
                "n_items": len(items),
                "n_runs": len(np.unique(part["run"])) if "run" in part.coords else None,
                "n_channels": part.shape[1],
                "dropped": whole.dropped if channels is None else len(channels) - part.shape[1],
                "grid": space_text(layout.anatomy, whole.grid, whole.subcortex),
                "times": part["time"].to_numpy().tolist() if "time" in part.dims else None,
            }
            for name, part, whole in zip(names, parts, recordings, strict=True)
        ]
    return outputs | {"recordings": pl.DataFrame(facts, infer_schema_length=None)}


def output_of(region: str) -> str:
    """Name the output that holds a region's responses, or all of them."""
    return f"embeddings of {region}" if region else "embeddings"
