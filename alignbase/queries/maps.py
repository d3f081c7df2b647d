"""A searchlight's, an encoding model's or an atlas's scores, in the space of the responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alignbase.errors import QueryError, listing
from alignbase.labelled.cortex import Cortex
from alignbase.labelled.significance import ALPHA
from alignbase.labelled.spaces import Space, read_space
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.catalog import Filters, build_query
from alignbase.queries.channels import channel_scores
from alignbase.queries.records import Record, chosen_records, matching_records, only_record, records
from alignbase.queries.stored_arrays import LABELS, StoredArray, stored_outputs
from alignbase.schema.warehouse import Connection, Warehouse

_MAPS = f"""
SELECT DISTINCT {", ".join(LABELS)}, measure, run_id, true AS is_searchlight
FROM measure_searchlight_peaks
UNION ALL SELECT {", ".join(LABELS)}, 'encoding', run_id, false FROM encoding_best_layer
SEMI JOIN (FROM recordings WHERE grid IS NOT NULL) USING (run_id, condition, target)
ORDER BY ALL"""
_OF_TARGET = "run_id = $run_id AND condition = $condition AND target = $target"


@dataclass(frozen=True)
class MapChoice:
    """Which map of a model and target. By default the group's scores in the best layer, without controls."""

    layer: int | None = None
    participant: str | None = None
    controls: str | None = None
    value: str | None = None


@dataclass(frozen=True, eq=False)
class BrainMap:
    """`rows` has each channel's number in the `space` as `channel`, then its score, then its other values."""

    space: Space
    rows: pl.DataFrame

    @property
    def channels(self) -> np.ndarray:
        return self.rows["channel"].to_numpy()

    def values(self, name: str | None = None) -> np.ndarray:
        """Return one of its values, by default the score, with NaN where a channel has none."""
        names = self.rows.columns[1:]
        if (name := name or names[0]) not in names:
            raise QueryError(f"This map has the values {listing(names)}, not {name!r}.")
        if self.rows[name].is_null().all():
            raise QueryError(f"This map has no {name} anywhere.")
        return self.rows[name].cast(pl.Float64).to_numpy()

    @property
    def is_significant(self) -> np.ndarray | None:
        """Mark the significant channels, or give None if none was tested."""
        tests = self.rows["significant"]
        return None if tests.is_null().all() else tests.fill_null(False).to_numpy()

    def image(self, value: str | None = None) -> Any:
        """Return nibabel's image of a volume, or nilearn's `SurfaceImage` of a mesh."""
        return self.space.image(self.channels, self.values(value))

    def subcortex(self) -> "BrainMap | None":
        """Return the voxels of a CIFTI map as a volume's map, if it has any."""
        if not (isinstance(self.space, Cortex) and self.space.subcortex):
            return None
        positions, _, voxels = self.space.voxels(self.channels)
        rows = self.rows[positions].with_columns(channel=voxels)
        return BrainMap(self.space.subcortex.grid, rows) if len(rows) else None


def brain_map(warehouse: Warehouse, connection: Connection, filters: Filters, choice: MapChoice) -> BrainMap:
    """Read one map. With the value "best_layer", each channel has the values of its best layer."""
    if not (maps := records(connection.sql(_MAPS))):
        raise QueryError(
            "No study has a map. It takes volumes or a `mesh`, and `searchlight_mm` or [encoding]."
        )
    maps = chosen_records(connection, maps, filters, "maps")
    if len({tuple(row[name] for name in LABELS) for row in maps}) == 1:
        maps = [row for row in maps if row["measure"] == PRIMARY.name] or maps  # where there are several
    found = only_record(maps, [*LABELS, "measure"], "maps")
    people = _people(connection, found)
    if choice.participant:
        people = matching_records(people, {"participant": [choice.participant]}, "maps")
    space, *others = (_space(warehouse, connection, found, row) for row in people)
    if not all(map(space.matches, others)):
        names = listing(row["participant"] for row in people)
        raise QueryError(
            "The participants' grids or meshes differ, so there is no group map. "
            f"Choose a participant: {names}."
        )
    if choice.value == "best_layer" and choice.layer:
        raise QueryError("The value best_layer is among all layers, so it takes no layer.")
    if found["is_searchlight"]:
        rows = _searchlight(warehouse, connection, found, people, choice)
    else:
        rows = _encoding(warehouse, connection, found, people, choice)
        rows = rows.with_columns(channel=space.numbers(rows["channel"].to_numpy()))
    score = rows.columns[2]
    rows = rows.sort(score, "layer", descending=[True, False], nulls_last=True).unique(
        "channel", keep="first"
    )
    best_layer = [pl.when(pl.col(score).is_not_null()).then("layer").alias("best_layer")]
    rows = rows.with_columns(best_layer if choice.value == "best_layer" else [])
    return BrainMap(space, rows.drop("layer").sort("channel"))


def region_map(warehouse: Warehouse, connection: Connection, scores: Sequence[Record]) -> BrainMap | None:
    """Paint one model's rows of `region_scores` on the first participant's atlas, if it has a space."""
    first = scores[0]
    person = _people(connection, first)[0]
    if not person["grid"]:
        return None
    (stored,) = connection.sql(
        "SELECT sha256 FROM arrays JOIN artifacts USING (run_id, job_key) "
        f"WHERE {_OF_TARGET} AND name = 'regions' ORDER BY position LIMIT 1",
        params=_target_of(first),
    ).fetchone() or [None]
    space = _space(warehouse, connection, first, person)
    regions = pl.read_parquet(_artifact_path(warehouse, connection, first, stored), glob=False)
    values = pl.DataFrame(
        [(row["target"], row["score"], row["p"]) for row in scores],
        {"region": pl.String, "score": pl.Float64, "p": pl.Float64},
        orient="row",
    )
    # Where regions overlap, the smaller lies on top.
    rows = (
        regions.join(values, on="region")
        .sort(pl.len().over("region"), "region")
        .unique("channel", keep="first")
    )
    channels = pl.Series("channel", space.numbers(rows["channel"].to_numpy()))
    return BrainMap(space, rows.select(channels, "score", significant=pl.col("p") < ALPHA).sort("channel"))


def _target_of(row: Record) -> Mapping[str, object]:
    return {name: row[name] for name in ("run_id", "condition", "target")}


def _people(connection: Connection, row: Record) -> list[Record]:
    return records(
        connection.sql(f"FROM recordings WHERE {_OF_TARGET} ORDER BY position", params=_target_of(row))
    )


def _artifact_path(warehouse: Warehouse, connection: Connection, row: Record, sha256: str | None) -> Path:
    ((is_kept,),) = connection.sql(
        f"SELECT artifacts_kept FROM runs WHERE run_id = {row['run_id']:d}"
    ).fetchall()
    return StoredArray(row, [sha256 or ""], bool(is_kept and sha256)).paths(warehouse.artifacts)[0]


def _space(warehouse: Warehouse, connection: Connection, row: Record, person: Record) -> Space:
    """Read a participant's space. A mesh's file is found now, while the warehouse is open."""
    ((sha256,),) = connection.sql("SELECT $text ->> 'artifact'", params={"text": person["grid"]}).fetchall()
    paths = {sha256: _artifact_path(warehouse, connection, row, sha256)} if sha256 else {}
    return read_space(person["grid"], paths.__getitem__)


def _searchlight(
    warehouse: Warehouse, connection: Connection, found: Record, people: Sequence[Record], choice: MapChoice
) -> pl.DataFrame:
    """Return the `channel`, `layer` and values of the chosen layer, or of all for the value "best_layer"."""
    own = {name: [found[name]] for name in (*LABELS, "measure")}
    score = "rho" if found["measure"] == PRIMARY.name else "score"
    peaks = records(build_query(connection, "searchlight_peaks", own).relation)
    if choice.controls:
        peaks = matching_records(peaks, {"controls": [choice.controls]}, "maps")
    owner = people[0]["participant"] if peaks[0]["participant"] else None
    peaks = [row for row in peaks if (row["participant"], row["controls"]) == (owner, choice.controls)]
    layer = choice.layer or next((row["layer"] for row in peaks if row["is_best"]), 1)
    if layer > peaks[-1]["layer"]:
        raise QueryError(f"{found['model']} has layers 1 to {peaks[-1]['layer']}, not {layer}.")
    labels = {name: peaks[0][name] or "" for name in (*LABELS, "participant", "controls", "measure")}

    def read(name: str) -> pl.DataFrame:
        (stored,) = (output for output in stored_outputs(connection, name) if output.labels == labels)
        rows = pl.scan_parquet(stored.paths(warehouse.artifacts), glob=False, hive_partitioning=False)
        rows = rows if choice.value == "best_layer" else rows.filter(layer=layer)
        return rows.rename({"voxel": "channel", "rho": score}).collect()

    if choice.participant and len(single := read("participant_maps")):
        single = single.filter(position=people[0]["position"])
        return single.select("channel", "layer", score, significant=pl.lit(None, pl.Boolean))
    return read("map").select(
        "channel", "layer", score, "p", "p_participants", significant=pl.col("p") < ALPHA
    )


def _encoding(
    warehouse: Warehouse, connection: Connection, found: Record, people: Sequence[Record], choice: MapChoice
) -> pl.DataFrame:
    """Do as `_searchlight`, with the channels' labels. Significant ones are so in most participants."""
    if choice.controls:
        raise QueryError("An encoding model's map has no controls.")
    own = {name: [found[name]] for name in LABELS}
    layers = [choice.layer]
    if choice.value == "best_layer":
        layers = [row["layer"] for row in records(build_query(connection, "encoding_scores", own).relation)]
    # Tests and penalties are each participant's own, and have no mean.
    values = ["r", "r2", "ceiling", *(("normalized_r", "p", "q", "penalty") if len(people) == 1 else ())]
    means = [pl.when(pl.count(name) == len(people)).then(pl.mean(name)) for name in values]
    is_significant = pl.when(pl.count("q") > 0).then((pl.col("q") < ALPHA).sum() > len(people) / 2)
    is_chosen = pl.col("participant").is_in([row["participant"] for row in people])
    return pl.concat(
        channel_scores(warehouse, connection, own, layer)
        .pl()
        .filter(is_chosen)
        .group_by("channel", "layer")
        .agg(*means, significant=is_significant)
        for layer in layers
    )
