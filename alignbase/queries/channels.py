"""Encoding models' scores on single channels, which lie in the artifacts."""

from typing import TYPE_CHECKING

from duckdb import DuckDBPyRelation

from alignbase.errors import QueryError
from alignbase.queries.adhoc import run_sql
from alignbase.queries.catalog import Filters
from alignbase.queries.records import Record, chosen_records, records
from alignbase.queries.stored_arrays import LABELS, stored_outputs
from alignbase.schema.sqltext import literal
from alignbase.schema.warehouse import Connection, Warehouse

if TYPE_CHECKING:
    import polars as pl

# A vertex of a mesh, as in L:120 or CORTEX_LEFT:120.
_VERTEX = r"'^([A-Z_]+):(\d+)$'"


def channel_scores(
    warehouse: Warehouse, connection: Connection, filters: Filters, layer: int | None = None
) -> DuckDBPyRelation:
    """Return the rows of `channel_scores` for the given layer, or else for each model's best.

    Channels on a surface also get their `structure` and `vertex`, since those without values have no row.
    """
    columns = ", ".join([*LABELS, "layer", "is_best"])
    timed = f"SELECT {columns} FROM time_peaks WHERE measure = 'encoding'"
    rows = records(connection.sql(f"SELECT {columns} FROM encoding_scores UNION {timed}"))
    if not rows:
        raise QueryError(
            "No study has encoding models. Add [encoding] to one whose targets have `responses`."
        )
    chosen = chosen_records(connection, rows, filters, "encoding models")
    if layer and not any(row["layer"] == layer for row in chosen):
        raise QueryError(f"These models have layers 1 to {max(row['layer'] for row in chosen)}, not {layer}.")
    wanted = {
        (*(row[name] for name in LABELS), row["layer"])
        for row in chosen
        if (row["layer"] == layer if layer else row["is_best"])
    }
    for stored in stored_outputs(connection, "channels"):
        if any(key[:-1] == tuple(stored.labels.values()) for key in wanted):
            stored.paths(warehouse.artifacts)  # which says why, if the file is not here
    labels = ", ".join([*LABELS, "layer"])
    keys = ", ".join(f"({', '.join(map(literal, key[:-1]))}, {key[-1]})" for key in wanted)
    where = f"({labels}) IN ({keys})" if wanted else "false"
    # Numbers in a name, as in L:10 or a subcortical voxel's 4_5_6, sort as numbers.
    numbers = r"list_transform(regexp_extract_all(channel, '\d+'), lambda n: try_cast(n AS HUGEINT))"
    order = rf"{labels}, participant, regexp_replace(channel, '\d+', '0', 'g'), {numbers}, channel, time"
    places = ""
    if _has_vertices(warehouse, connection, where):
        places = (
            f", nullif(regexp_extract(channel, {_VERTEX}, 1), '') AS structure"
            f", try_cast(regexp_extract(channel, {_VERTEX}, 2) AS BIGINT) AS vertex"
        )
    query = f"SELECT *{places} FROM channel_scores WHERE {where} ORDER BY {order}"
    return run_sql(connection, warehouse.artifacts, query)


def predicted_series(warehouse: Warehouse, connection: Connection, fit: Record) -> "pl.DataFrame":
    """Return the rows of `predicted_series` for a fit's labels and `layer`, in the order of the samples."""
    labels = {name: fit[name] for name in LABELS}
    for stored in stored_outputs(connection, "traces"):
        if stored.labels == labels:
            stored.paths(warehouse.artifacts)  # which says why, if the file is not here
    where = " AND ".join(f"{name} = {literal(value)}" for name, value in labels.items())
    query = f"FROM predicted_series WHERE {where} AND layer = {int(fit['layer'])} ORDER BY sample"
    return run_sql(connection, warehouse.artifacts, query).pl()


def _has_vertices(warehouse: Warehouse, connection: Connection, where: str) -> bool:
    query = f"SELECT 1 FROM channel_scores WHERE {where} AND regexp_matches(channel, {_VERTEX}) LIMIT 1"
    return bool(run_sql(connection, warehouse.artifacts, query).fetchall())
