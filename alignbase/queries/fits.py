"""Gathering what a stored encoding model was fitted from, by its job's lineage."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from alignbase.errors import QueryError
from alignbase.labelled.arrays import Embeddings, Stack
from alignbase.labelled.fit_inputs import FitInputs
from alignbase.labelled.fold_frames import folds_from, time_folds_from
from alignbase.labelled.parquet import read_layers, read_matrices, stored_rows
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.transfer import OF_SOURCE, stacked
from alignbase.queries.catalog import Filters
from alignbase.queries.records import Record, chosen_records, matching_records, only_record, records
from alignbase.queries.stored_arrays import LABELS, StoredArray
from alignbase.schema.warehouse import Connection, Warehouse

_COLUMNS = ", ".join(LABELS)
_FITS = f"""
SELECT
    {_COLUMNS}, run_id, job_key, max(layer) AS n_layers, any_value(layer) FILTER (is_best) AS best_layer
FROM (
    SELECT {_COLUMNS}, run_id, job_key, layer, is_best FROM encoding_participants
    UNION ALL SELECT {_COLUMNS}, run_id, job_key, layer, is_best
    FROM measure_time_courses WHERE measure = 'encoding'
)
GROUP BY ALL ORDER BY ALL"""


@dataclass(frozen=True)
class _StoredJob:
    """The job behind a row of `_FITS`."""

    warehouse: Warehouse
    connection: Connection
    fit: Record

    def rows(self, sql: str, **more: str) -> list[Record]:
        """Run SQL that has `$run_id` and `$job_key`."""
        own = {name: self.fit[name] for name in ("run_id", "job_key")}
        return records(self.connection.sql(sql, params=own | more))

    def paths(self, hashes: Sequence[str]) -> list[Path]:
        (run,) = records(self.connection.sql(f"FROM runs WHERE run_id = {self.fit['run_id']:d}"))
        return StoredArray(self.fit, list(hashes), run["artifacts_kept"]).paths(self.warehouse.artifacts)

    def inputs(self, role: str) -> list[Path]:
        """Return the files of an argument, which are called "target", "target 2" and so on."""
        rows = self.rows(
            "SELECT sha256 FROM job_inputs WHERE run_id = $run_id AND job_key = $job_key "
            r"AND regexp_replace(role, ' \d+$', '') = $role ORDER BY length(role), role",
            role=role,
        )
        return self.paths([row["sha256"] for row in rows])

    def parameters(self, of_maker: str = "") -> Record:
        """Return its settings, or those of the job that made the input in the role `of_maker`."""
        (row,) = self.rows(
            "SELECT parameters FROM jobs WHERE run_id = $run_id AND job_key = coalesce((SELECT made_by FROM "
            "job_inputs WHERE run_id = $run_id AND job_key = $job_key AND role = $role), $job_key)",
            role=of_maker,
        )
        return json.loads(row["parameters"])

    def folds(self) -> pl.DataFrame:
        found = self.rows("FROM artifacts WHERE run_id = $run_id AND job_key = $job_key AND name = 'folds'")
        if not found:
            raise QueryError(
                f"The folds of this fit are not stored. Run {self.fit['study']!r} again for them."
            )
        return pl.read_parquet(self.paths([found[0]["sha256"]])[0], glob=False, hive_partitioning=False)


def fit_inputs(
    warehouse: Warehouse, connection: Connection, filters: Filters, layer: int | None, participant: str | None
) -> FitInputs:
    """Load one model's `layer`, by default its best, and the responses of one participant or of all."""
    if not (fits := records(connection.sql(_FITS))):
        raise QueryError(
            "No study has encoding models. Add [encoding] to one whose targets have `responses`."
        )
    fit = only_record(chosen_records(connection, fits, filters, "encoding models"), LABELS, "encoding models")
    layer = layer or fit["best_layer"] or 1
    if not 1 <= layer <= fit["n_layers"]:
        raise QueryError(f"{fit['model']} has layers 1 to {fit['n_layers']}, not {layer}.")
    people = records(
        connection.sql(
            "SELECT participant, position FROM recordings WHERE run_id = $run_id AND condition = $condition "
            "AND target = $target ORDER BY position",
            params={name: fit[name] for name in ("run_id", "condition", "target")},
        )
    )
    chosen = matching_records(
        people, {"participant": [participant] if participant else []}, "encoding models"
    )
    names = {row["position"] - 1: row["participant"] for row in chosen}
    job = _StoredJob(warehouse, connection, fit)
    return (_of_series if "delays" in job.parameters() else _of_items)(job, layer, names)


def _of_items(job: _StoredJob, layer: int, names: dict[int, str]) -> FitInputs:
    settings = job.parameters()
    rows = job.folds()
    own = rows.filter("is_own")["item"].to_list()
    features = _arrays(job.inputs("model"), own, "layer", layer)
    responses = _arrays(job.inputs("target"), own, "participant", None, list(names))
    if trained := rows.filter(is_own=False)["item"].str.strip_prefix(OF_SOURCE).to_list():
        features = stacked(features, _arrays(job.inputs("trained model"), trained, "layer", layer))
        paired = [settings["pairing"][position] for position in names]
        responses = stacked(
            responses, _arrays(job.inputs("trained target"), trained, "participant", None, paired)
        )
    named = Embeddings(responses.items, list(names.values()), responses.arrays, "participant")
    return FitInputs(
        layer,
        job.fit["n_layers"],
        features.values[0],
        named,
        folds_from(rows),
        settings["standardize"],
        settings["penalties"],
    )


def _arrays(
    paths: Sequence[Path], items: Sequence[str], axis: Stack, layer: int | None, kept: Sequence[int] = (0,)
) -> Embeddings:
    """Read one layer, or the participants in the positions `kept`, on these items."""
    parts = (part for path in paths for part in read_layers(path, axis, layer))
    found = {position: part.select(items) for position, part in enumerate(parts) if position in kept}
    arrays = [found[position].arrays[0] for position in kept]
    return Embeddings(found[kept[0]].items, list(map(str, kept)), arrays, axis)


def _of_series(job: _StoredJob, layer: int, names: dict[int, str]) -> FitInputs:
    settings = job.parameters()
    folds, own_clocks = time_folds_from(job.folds())
    (features,) = read_matrices(job.inputs("model")[0], layer)
    tables = []
    values = []
    n_before = 0
    for path in job.inputs("target"):
        table = pl.scan_parquet(path, glob=False, hive_partitioning=False).drop("vector").collect()
        table = table.with_columns(pl.col("position") + n_before - 1)
        n_before += table["position"].n_unique()
        samples = {position: own_clocks[position].samples_of(folds.clock) for position in names}
        rows = zip(stored_rows(path, "vector"), table["position"], strict=True)
        values += [row[samples[position]] for row, position in rows if position in names]
        tables.append(table.filter(pl.col("position").is_in(list(names))))
    channels = pl.concat(tables).with_columns(pl.col("position").rank("dense").cast(pl.Int64))
    repeats = np.ones((len(names), len(folds.clock.runs)), int)
    series = TimeSeries(folds.clock, tuple(names.values()), np.array(values), channels, repeats)
    inputs = FitInputs(
        layer, job.fit["n_layers"], features, series, folds, settings["standardize"], settings["penalties"]
    )
    return replace(
        inputs, delays=settings["delays"], resampling=job.parameters(of_maker="model")["resampling"]
    )
