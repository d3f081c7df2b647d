"""How a table is declared: its comments and its checks stand beside its columns.

The database has no key constraints. DuckDB cannot delete or rename under foreign keys, so the quality
suite checks keys and references instead, from what is declared here.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


def _column(name: str, kind: Any, comment: str, optional: bool, **rules: object) -> sa.Column[Any]:
    info = {rule: value for rule, value in rules.items() if value is not None}
    return sa.Column(name, kind, comment=comment, nullable=optional, info=info)


def text(
    name: str, comment: str, *, optional: bool = False, values: Sequence[str] | None = None
) -> sa.Column[Any]:
    return _column(name, sa.String, comment, optional, values=values)


def number(
    name: str, comment: str, low: float | None = None, high: float | None = None, *, optional: bool = True
) -> sa.Column[Any]:
    return _column(name, sa.Double, comment, optional, low=low, high=high)


def integer(name: str, comment: str, low: int = 0, *, optional: bool = False) -> sa.Column[Any]:
    return _column(name, sa.BigInteger, comment, optional, low=low)


def flag(name: str, comment: str, *, optional: bool = False) -> sa.Column[Any]:
    return _column(name, sa.Boolean, comment, optional)


def moment(name: str, comment: str) -> sa.Column[Any]:
    return _column(name, sa.DateTime, comment, False)


def correlation(name: str, comment: str) -> sa.Column[Any]:
    return number(name, comment, -1, 1)


def probability(name: str, comment: str) -> sa.Column[Any]:
    return number(name, comment, 0, 1)


def job_key() -> sa.Column[Any]:
    """Declare the column that names the job behind a row."""
    return text("job_key", "The job that computed this row; empty on published rows", optional=True)


def artifact(name: str, comment: str, *, optional: bool = False) -> sa.Column[Any]:
    """The SHA-256 of a Parquet file. It names bytes, so it is no part of the logical digest."""
    return _column(name, sa.String, comment, optional, artifact=True)


def added(column: sa.Column[Any], released_value: str | None = None) -> sa.Column[Any]:
    """Mark a column that a released table gained.

    It enters a run's digest only where the run has another value than its migration gave the earlier rows.
    """
    column.info["added"] = released_value
    return column


def renamed(released_name: str, column: sa.Column[Any]) -> sa.Column[Any]:
    """Mark a column that was released under another name, which digests go on using."""
    column.info["released_name"] = released_name
    return column


def table(
    name: str,
    comment: str,
    *columns: sa.Column[Any],
    key: Sequence[str],
    references: Mapping[str, Sequence[str]] | None = None,
    results: bool = True,
) -> sa.Table:
    """Declare a table whose rows belong to a run.

    `key` is unique within a run. `references` maps a table to the columns by which each row must be found
    there; write "here=there" where the names differ. Tables that only say how a run came about have
    `results=False`, which keeps them out of `digest`, `diff` and `verify`.
    """
    links: list[tuple[str, list[str]]] = [] if name == "runs" else [("runs", [])]
    links += [(parent, list(names)) for parent, names in (references or {}).items()]
    if name != "jobs" and any(column.name == "job_key" for column in columns):
        links.append(("jobs", ["job_key"]))
    links += [("artifacts", [f"{column.name}=sha256"]) for column in columns if "artifact" in column.info]
    return sa.Table(
        name,
        metadata,
        integer("run_id", "The run that this row belongs to", 1),
        *columns,
        comment=comment,
        info={"key": list(key), "references": links, "results": results},
    )
