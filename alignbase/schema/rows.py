"""A run's rows as Polars frames: gathering, storing, loading and hashing them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import polars as pl
import sqlalchemy as sa

from alignbase.schema.sqltext import identifier
from alignbase.schema.tables import metadata
from alignbase.schema.warehouse import Connection

Tables = dict[str, pl.DataFrame]

_TYPES: dict[type, Any] = {
    sa.String: pl.String,
    sa.Double: pl.Float64,
    sa.BigInteger: pl.Int64,
    sa.Boolean: pl.Boolean,
    sa.DateTime: pl.Datetime("us"),
}
# Of sums in float32. A number that is further out is a fault, and fails the check `ranges`.
_ROUNDING = 1e-6


@cache
def schema_of(table: str) -> pl.Schema:
    return pl.Schema({column.name: _TYPES[type(column.type)] for column in metadata.tables[table].columns})


@cache
def _within_bounds(table: str) -> list[pl.Expr]:
    """Put a number that rounding took past its column's bound on that bound, as a perfect accuracy of 1."""
    expressions = []
    for column in metadata.tables[table].columns:
        if isinstance(column.type, sa.Double):
            value = pl.col(column.name)
            bounded = value.clip(column.info.get("low"), column.info.get("high"))
            expressions.append(pl.when((value - bounded).abs() <= _ROUNDING).then(bounded).otherwise(value))
    return expressions


class RunRows:
    """The rows of a run that is not stored yet. Columns that a row does not give are empty."""

    def __init__(self) -> None:
        self._frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
        self._records: dict[str, list[dict[str, object]]] = defaultdict(list)

    def add(self, table: str, frame: pl.DataFrame | None = None, /, **labels: object) -> None:
        """Add a frame's rows with `labels` on each, or one row of just `labels`."""
        schema = schema_of(table)
        if unknown := {*labels, *(frame.columns if frame is not None else ())} - set(schema):
            raise KeyError(f"table {table} has no column {sorted(unknown)}")
        if frame is None:
            self._records[table].append(labels)
        elif frame.height == 1:  # Thousands of one-row frames are slow to label and join.
            self._records[table].append(frame.row(0, named=True) | labels)
        elif frame.height:
            constants = {name: pl.lit(value, schema[name]) for name, value in labels.items()}
            self._frames[table].append(frame.with_columns(**constants))

    def table(self, name: str) -> pl.DataFrame:
        """A table, typed as in the database, under a provisional run id."""
        schema = schema_of(name)
        parts = [pl.DataFrame(self._records[name], schema=schema), *self._frames[name]]
        rows = pl.concat(parts, how="diagonal_relaxed").cast(schema)
        return rows.with_columns(_within_bounds(name) if rows.height else [], run_id=pl.lit(1, pl.Int64))

    def tables(self) -> Tables:
        return {name: self.table(name) for name in metadata.tables}


def insert_run(connection: Connection, tables: Tables) -> int:
    """Store a run under the next id, which is returned."""
    run_id = int(connection.execute("SELECT coalesce(max(run_id), 0) + 1 FROM runs").fetchall()[0][0])
    for name, frame in tables.items():
        if frame.height:
            connection.register("incoming", frame.with_columns(run_id=run_id).to_arrow())
            connection.execute(f"INSERT INTO {identifier(name)} BY NAME SELECT * FROM incoming")
            connection.unregister("incoming")
    return run_id


def among(run_ids: Iterable[int]) -> str:
    """An SQL condition for the rows of these runs."""
    return f"run_id IN ({', '.join(str(int(run_id)) for run_id in [0, *run_ids])})"


def load_tables(connection: Connection, condition: str, names: Iterable[str] = ()) -> Tables:
    """The rows that meet `condition`, from the named tables or from all."""
    return {
        name: connection.sql(f"SELECT * FROM {identifier(name)} WHERE {condition}").pl()
        for name in names or metadata.tables
    }


def delete_runs(connection: Connection, run_ids: Sequence[int]) -> None:
    for name in metadata.tables:
        connection.execute(f"DELETE FROM {identifier(name)} WHERE {among(run_ids)}")


def result_columns() -> dict[str, list[str]]:
    """For each table of results, the columns that say what was found rather than how."""
    return {
        name: [
            c.name for c in table.columns if c.name not in ("run_id", "job_key") and "artifact" not in c.info
        ]
        for name, table in metadata.tables.items()
        if table.info["results"]
    }


def digest(tables: Tables, columns: Mapping[str, Sequence[str]]) -> str:
    """A hash of the given columns that depends neither on the order of rows nor on the release."""
    hasher = hashlib.sha256()
    for name in sorted(columns):
        if tables[name].height:
            labels = {}
            for column in columns[name]:
                info = metadata.tables[name].columns[column].info
                if "added" not in info:
                    labels[info.get("released_name", column)] = column
                elif tables[name][column].ne_missing(info["added"]).any():
                    labels[f"added {column}"] = column
            rows = tables[name].select(**dict(sorted(labels.items())))
            hasher.update(name.encode() + b"\0")
            for block in rows.sort(rows.columns).iter_slices(100_000):
                hasher.update(block.write_ndjson().encode())
    return hasher.hexdigest()
