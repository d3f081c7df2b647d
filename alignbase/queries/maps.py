"""A searchlight's or an encoding model's scores as an image, in the space of the responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from alignbase.errors import QueryError, listing
from alignbase.labelled.spaces import read_space
from alignbase.queries.catalog import Filters, build_query
from alignbase.queries.channels import channel_scores
from alignbase.queries.records import Record, chosen_records, matching_records, only_record, records
from alignbase.queries.stored_arrays import LABELS, stored_outputs
from alignbase.schema.warehouse import Connection, Warehouse

_MAPS = f"""
SELECT DISTINCT {", ".join(LABELS)}, 'spearman' AS measure, run_id, true AS is_searchlight
FROM searchlight_peaks
UNION ALL SELECT {", ".join(LABELS)}, 'encoding', run_id, false FROM encoding_best_layer
SEMI JOIN (FROM recordings WHERE grid IS NOT NULL) USING (run_id, condition, target)
ORDER BY ALL"""


@dataclass(frozen=True)
class MapChoice:
    """Which map of a model and target. By default the group's scores in the best layer, without controls."""

    layer: int | None = None
    participant: str | None = None
    controls: str | None = None
    value: str | None = None


def brain_map(warehouse: Warehouse, connection: Connection, filters: Filters, choice: MapChoice) -> Any:
    """Return a `nibabel.Nifti1Image`, which is NaN where there is no value."""
    if not (maps := records(connection.sql(_MAPS))):
        raise QueryError(
            "No study has a map. It takes volumes as `responses`, and `searchlight_mm` or [encoding]."
        )
    maps = chosen_records(connection, maps, filters, "maps")
    if len({tuple(row[name] for name in LABELS) for row in maps}) == 1:
        maps = maps[-1:]  # the searchlight, where there are both
    found = only_record(maps, [*LABELS, "measure"], "maps")
    where = "run_id = $run_id AND condition = $condition AND target = $target"
    keys = {name: found[name] for name in ("run_id", "condition", "target")}
    people = records(connection.sql(f"FROM recordings WHERE {where} ORDER BY position", params=keys))
    if choice.participant:
        people = matching_records(people, {"participant": [choice.participant]}, "maps")
    space, *others = (read_space(row["grid"]) for row in people)
    if not all(map(space.matches, others)):
        names = listing(row["participant"] for row in people)
        raise QueryError(
            f"The participants' grids differ, so there is no group map. Choose a participant: {names}."
        )
    read = _searchlight if found["is_searchlight"] else _encoding
    rows = read(warehouse, connection, found, people, choice)
    values = [name for name in rows.columns if name != "voxel"]
    if (value := choice.value or values[0]) not in values:
        raise QueryError(f"This map has the values {listing(values)}, not {value!r}.")
    if rows[value].is_null().all():
        raise QueryError(f"This map has no {value} in any voxel.")
    return space.image(rows["voxel"].to_numpy(), rows[value].to_numpy())


def _searchlight(
    warehouse: Warehouse, connection: Connection, found: Record, people: Sequence[Record], choice: MapChoice
) -> pl.DataFrame:
    own = {name: [found[name]] for name in LABELS}
    peaks = records(build_query(connection, "searchlight_peaks", own).relation)
    if choice.controls:
        peaks = matching_records(peaks, {"controls": [choice.controls]}, "maps")
    owner = people[0]["participant"] if peaks[0]["participant"] else None
    peaks = [row for row in peaks if (row["participant"], row["controls"]) == (owner, choice.controls)]
    layer = choice.layer or next((row["layer"] for row in peaks if row["is_best"]), 1)
    if layer > peaks[-1]["layer"]:
        raise QueryError(f"{found['model']} has layers 1 to {peaks[-1]['layer']}, not {layer}.")
    labels = {name: peaks[0][name] or "" for name in (*LABELS, "participant", "controls")}

    def read(name: str) -> pl.DataFrame:
        (stored,) = (each for each in stored_outputs(connection, name) if each.labels == labels)
        rows = pl.scan_parquet(stored.paths(warehouse.artifacts), glob=False, hive_partitioning=False)
        return rows.filter(layer=layer).collect()

    if choice.participant and len(single := read("participant_maps")):
        return single.filter(position=people[0]["position"]).select("voxel", "rho")
    return read("map").select("voxel", "rho", "p", "p_participants")


def _encoding(
    warehouse: Warehouse, connection: Connection, found: Record, people: Sequence[Record], choice: MapChoice
) -> pl.DataFrame:
    if choice.controls:
        raise QueryError("An encoding model's map has no controls.")
    rows = channel_scores(warehouse, connection, {name: [found[name]] for name in LABELS}, choice.layer).pl()
    rows = rows.filter(pl.col("participant").is_in([row["participant"] for row in people]))
    # Tests and penalties are each participant's own, and have no mean.
    values = ["r", "r2", "ceiling", *("normalized_r", "p", "q", "penalty") * (len(people) == 1)]
    means = (pl.when(pl.count(name) == len(people)).then(pl.mean(name)) for name in values)
    return rows.group_by(voxel=pl.col("channel").cast(pl.Int64)).agg(*means)
