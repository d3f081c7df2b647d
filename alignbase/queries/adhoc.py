"""Users' own SQL: read-only, with the views that read the Parquet artifacts."""

import glob
import re
from itertools import pairwise
from pathlib import Path

import duckdb

from alignbase.errors import QueryError
from alignbase.queries.stored_arrays import LABELS, stored_arrays, stored_outputs
from alignbase.schema.sqltext import identifier, literal
from alignbase.schema.warehouse import Connection

_FOLDER = Path(__file__).parent / "artifact_views"
_MAP_COLUMNS = (
    dict.fromkeys(("layer", "voxel", "vertex"), "BIGINT")
    | {"hemisphere": "TEXT", "structure": "TEXT"}
    | dict.fromkeys(("x", "y", "z", "rho", "p", "p_participants"), "DOUBLE")
)
# For each view, the columns and types of the Parquet files that it reads.
ARTIFACT_VIEWS = {
    "embeddings": {"layer": "BIGINT", "layer_name": "TEXT", "item": "TEXT", "vector": "FLOAT[]"},
    "rdm_cells": {"position": "BIGINT", "name": "TEXT", "items": "TEXT[]", "dissimilarities": "DOUBLE[]"},
    "stimuli": {"item": "TEXT", "text": "TEXT", "start": "INT", "end": "INT", "image_sha256": "TEXT"},
    "channel_scores": {"position": "BIGINT", "layer": "BIGINT", "channel": "TEXT"}
    | dict.fromkeys(("x", "y", "z", "time", "r", "r2", "p", "q", "penalty", "ceiling"), "DOUBLE"),
    "searchlight_maps": _MAP_COLUMNS,
    "measure_searchlight_maps": _MAP_COLUMNS,
    "timelines": {"item": "TEXT", "run": "TEXT", "onset": "DOUBLE", "offset": "DOUBLE", "text": "TEXT"},
    "predicted_series": dict.fromkeys(("layer", "sample", "fold", "position"), "BIGINT")
    | {"run": "TEXT", "channel": "TEXT"}
    | dict.fromkeys(("time", "mean_measured", "mean_predicted", "measured", "predicted"), "DOUBLE"),
}
_OUTPUTS = {
    "channel_scores": "channels",
    "searchlight_maps": "map",
    "measure_searchlight_maps": "map",
    "predicted_series": "traces",
}
_KINDS = {"rdm_cells": "rdms", "timelines": "timeline"}
# Table functions that write files, or that run SQL which is hidden in text.
_REFUSED_CALL = re.compile(rb'(?i)"?(enable_logging|enable_profiling|query|json_execute_serialized_sql)\b')
_READ_ONLY = (
    "SQL here is read-only: it takes SELECT, and CREATE TEMP for steps along the way. --output saves rows."
)


def run_sql(
    connection: Connection, artifacts: Path, sql: str, parameters: object = None
) -> duckdb.DuckDBPyRelation:
    """Run the statements in `sql`, and return the rows of the last."""
    statements = connection.extract_statements(sql)
    if not statements:
        raise QueryError("There is no SQL statement to run.")
    for statement in statements:
        _check_read_only(connection, statement)
    connection.execute("SET allow_persistent_secrets = false")
    try:
        for statement in statements[:-1]:
            _run(connection, artifacts, statement, None)
        relation = _run(connection, artifacts, statements[-1], parameters)
    except duckdb.InvalidInputException as error:
        if "read-only" in str(error) or "Persistent secrets" in str(error):
            raise QueryError(_READ_ONLY) from error
        raise
    if relation is None:
        raise QueryError(f"The last statement gives no rows. {_READ_ONLY}")
    return relation


def _run(
    connection: Connection, artifacts: Path, statement: duckdb.Statement, parameters: object
) -> duckdb.DuckDBPyRelation | None:
    """Run a statement, creating only the artifact views that it needs, since each hashes all its files."""
    uncreated = set(ARTIFACT_VIEWS)
    while True:
        try:
            return connection.sql(statement, params=parameters)
        except duckdb.CatalogException as error:
            missing = re.search(r"Table with name (\w+) does not exist", str(error))
            if not missing or (name := missing[1].lower()) not in uncreated:
                raise
            uncreated.remove(name)
            _create_artifact_view(connection, artifacts, name)


def _check_read_only(connection: Connection, statement: duckdb.Statement) -> None:
    """Refuse statements such as COPY, ATTACH and EXPORT, which write files even on a read-only database."""
    text = statement.query.encode()
    for (start, _), (following, _) in pairwise(duckdb.tokenize(statement.query)):
        if text.startswith(b"(", following) and (call := _REFUSED_CALL.match(text, start)):
            raise QueryError(f"{call[1].decode()}() could write files. {_READ_ONLY}")
    if statement.type == duckdb.StatementType.EXPLAIN:
        # EXPLAIN ANALYZE runs what it explains.
        explained = re.fullmatch(
            r"\s*explain\s+(?:analy[sz]e\s+)?(.*)", statement.query, re.IGNORECASE | re.DOTALL
        )
        if explained and not re.match(r"(?i)\s*explain", explained[1]):
            for inner in connection.extract_statements(explained[1]):
                _check_read_only(connection, inner)
            return
    if statement.type not in (duckdb.StatementType.SELECT, duckdb.StatementType.CREATE):
        raise QueryError(_READ_ONLY)


def _create_artifact_view(connection: Connection, artifacts: Path, name: str) -> None:
    kind = _KINDS.get(name, name)
    columns = ARTIFACT_VIEWS[name]
    files = (
        stored_outputs(connection, _OUTPUTS[name]) if name in _OUTPUTS else stored_arrays(connection, kind)
    )
    of_maps = ("participant", "controls", "measure") if columns is _MAP_COLUMNS else ()
    empty = dict.fromkeys([*LABELS, *of_maps], "TEXT") | columns
    # A branch for each file lets a filter on the labels skip the other files.
    branches = [
        f"SELECT {', '.join(f'NULL::{of} AS {identifier(each)}' for each, of in empty.items())} WHERE false"
    ]
    # A file from an earlier release may lack a column.
    held = f"COLUMNS('^({'|'.join(columns)})$')"
    for number, stored in enumerate(files):
        if not stored.is_available(artifacts) or (kind == "embeddings" and stored.axis == "participant"):
            continue
        if stored.distance:
            from alignbase.labelled.parquet import rdms_frame
            from alignbase.queries.arrays import rdms_of

            source = f"computed_rdms_{number}"
            connection.register(source, rdms_frame(rdms_of(artifacts, stored)).to_arrow())
        else:
            path = glob.escape(str(stored.paths(artifacts)[0]))
            source = f"read_parquet({literal(path)}, hive_partitioning = false)"
        labels = [
            f"{'NULL' if value is None else literal(value)} AS {identifier(label)}"
            for label, value in stored.labels.items()
        ]
        branches.append(f"SELECT {', '.join(labels)}, {held} FROM {source}")
    body = (_FOLDER / f"{name}.sql").read_text(encoding="utf-8")
    connection.execute(
        f"CREATE OR REPLACE TEMP VIEW {name} AS WITH stored AS ({' UNION ALL BY NAME '.join(branches)}) "
        f"FROM ({body})"
    )
