"""Measuring a study's workload from what its readers have stored."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl
import pyarrow.parquet as pq

from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.job import NOT_HERE, Input
from alignbase.compute.engine.series_arguments import StoredSeries
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.needs import TargetOutline
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.workload import ModelLoad, TargetLoad
from alignbase.ingest.study.study_file import without_folders
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.schema.ancestry import flattened


def has_same_settings(context: RunContext) -> bool:
    """Whether all but the models and the description are as in the study's stored run."""
    stored = json.loads(next(iter(context.scheduler.earlier.tables["studies"]["settings"]), "{}"))
    now = without_folders(context.spec.model_dump(mode="json", exclude_none=True))
    before, after = (
        flattened(json.dumps(settings | {"models": None, "description": None})) for settings in (stored, now)
    )
    return before == after


def is_new(context: RunContext, stored: StoredArrays) -> bool:
    """Whether the stored run lacks these arrays, or they had to be read again."""
    fresh = {job.key for task in context.scheduler.planned for job in task.jobs}
    return any(x.made_by in fresh or x.made_by not in context.scheduler.earlier.jobs for x in stored.parts)


def widths_of(context: RunContext, stored: StoredArrays) -> list[int]:
    """Return the layers' mean number of features, once for each layer."""
    n_values = _values(context, stored)
    return [n_values and n_values // _footer(context, stored.parts[0]).num_rows] * len(stored.names)


def target_load(
    context: RunContext,
    outline: TargetOutline,
    source: Source | None,
    n_items: int,
    models: Sequence[ModelLoad],
    n_models: int,
) -> TargetLoad:
    """Measure a target. One without a `source` is a model's layer."""
    load = TargetLoad(outline, n_items, math.comb(n_items, 2), models, n_models)
    if source is None:
        return load
    stored = source.stored
    load = replace(load, is_new=is_new(context, stored))
    if isinstance(stored, StoredSeries):
        n_channels = sum(_rows(context, "recordings", source.labels)["n_channels"])
        n_samples = len(stored.clock)
        n_delays = len(outline.spec.delays_at(stored.clock.interval))
        return replace(
            load, n_items=n_samples, n_values=n_samples * n_channels, n_channels=n_channels, n_delays=n_delays
        )
    if "triplets" in stored.forms:
        return replace(load, n_pairs=_footer(context, stored.parts[0]).num_rows)
    if "rdms" in stored.forms:
        return replace(
            load, n_pairs=min(load.n_pairs, *_rows(context, "rdm_hashes", source.labels)["n_pairs"])
        )
    n_values = _values(context, stored)
    if "movies" in stored.forms:
        return replace(load, n_times=n_values // (len(stored.names) * math.comb(len(stored.items), 2)))
    rows = _rows(context, "recordings", source.labels)
    n_times = n_values // sum(rows["n_channels"] * rows["n_trials"]) if "epochs" in stored.forms else 0
    return replace(load, n_values=n_values, n_channels=sum(rows["n_channels"]), n_times=n_times)


def _footer(context: RunContext, part: Input) -> pq.FileMetaData:
    with context.scheduler.workspace.store.path(part.sha256).open("rb") as stream:
        return pq.read_metadata(stream)


def _rows(context: RunContext, table: str, labels: Mapping[str, str]) -> pl.DataFrame:
    return context.rows.table(table).filter(**labels)


def _values(context: RunContext, stored: StoredArrays) -> int:
    """Count the numbers in stored embeddings or movies, from the files' footers."""
    if stored.type is RDMs or stored.parts[0].sha256 == NOT_HERE:
        return 0
    prefix = "vector." if stored.type is Embeddings else "dissimilarities."
    total = 0
    for part in stored.parts:
        footer = _footer(context, part)
        groups = map(footer.row_group, range(footer.num_row_groups))
        columns = (group.column(at) for group in groups for at in range(group.num_columns))
        total += sum(column.num_values for column in columns if column.path_in_schema.startswith(prefix))
    return total
