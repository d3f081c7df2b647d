"""Reading the views' .sql files and installing them with their comments.

A file opens with comment lines. Plain ones describe the view. The others are:

    -- column NAME: TEXT   the column's comment, where none that it reads fits; * stands for the rest
    -- view NAME: A=X, B=Y makes the file a template: one such line for each view, whose values fill $A and $B
    -- query: NAME         the name under which `alignbase query` offers it besides its own
    -- everyday: N         listed first by `alignbase query`, in the order of N, instead of under its folder
    -- show: A, B, C       the columns of a printed table; data formats give them all
    -- note: TEXT          printed on standard error with the rows
    -- report: N TITLE     a table in the report, in the order of N
    -- report-where: SQL   the condition on the rows of that table
    -- score: COLUMN       the column of scores that figures draw, unless it is called `score`
    -- measure: NAME       the one measure of a view that has no such column, unless it is the papers'
    -- empty: TEXT         printed in place of the advice to run a study, where no rows are good news
    -- internal            a step that other views share, left out of the list of queries

A folder's views are listed under its name, or under the "N TITLE" in its `heading.txt`, in the order of N.

Views are no part of the schema's version. The table `view_versions` holds the hash of each stored view, and
one that differs from this release's is replaced on writing and shadowed by a temporary view on reading.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from string import Template

from duckdb import CatalogException, DuckDBPyConnection

from alignbase.hashing import hash_value
from alignbase.schema.sqltext import identifier, literal

VIEW_FOLDER = Path(__file__).parents[1] / "queries" / "views"


@dataclass
class View:
    name: str
    sql: str
    folder: Path
    description: str = ""
    query: str = ""
    note: str = ""
    empty: str = ""
    report: str = ""
    report_where: str = ""
    everyday: str = ""
    score: str = ""
    measure: str = ""
    sha256: str = ""
    internal: bool = False
    show: list[str] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)

    @property
    def sources(self) -> list[str]:
        """List the tables, views and named steps that the view reads."""
        return re.findall(r"\b(?:FROM|JOIN|PIVOT)\s+(\w+)", self.sql, flags=re.IGNORECASE)


@cache
def read_views() -> dict[str, View]:
    """Return every view, each after those that it reads. A view's hash covers theirs."""
    views = {view.name: view for path in sorted(VIEW_FOLDER.rglob("*.sql")) for view in _read_file(path)}
    needs = {name: [source for source in view.sources if source in views] for name, view in views.items()}
    ordered = {name: views[name] for name in TopologicalSorter(needs).static_order()}
    for name, view in ordered.items():
        sources = [views[source].sha256 for source in needs[name]]
        view.sha256 = hash_value([view.sql, view.description, view.comments, sources])
    return ordered


def _read_file(path: Path) -> Iterator[View]:
    text = path.read_text(encoding="utf-8")
    for name, given in re.findall(r"\n-- view (\w+): (.*)", "\n" + text) or [(path.stem, "")]:
        values = dict(re.findall(r"(\w+)=(.*?)(?=, \w+=|$)", given))
        yield _parse(name, Template(text).substitute(values) if values else text, path.parent)


def _parse(name: str, text: str, folder: Path) -> View:
    lines = text.splitlines()
    header_size = next(number for number, line in enumerate(lines) if not line.startswith("--"))
    view = View(name, "\n".join(lines[header_size:]).strip(), folder, query=name.replace("_", "-"))
    for line in (line.removeprefix("--").strip() for line in lines[:header_size]):
        directive, _, value = line.partition(": ")
        if directive.startswith("column "):
            view.comments[directive.removeprefix("column ")] = value
        elif directive in ("query", "everyday", "empty", "report", "report-where", "score", "measure"):
            setattr(view, directive.replace("-", "_"), value)
        elif directive == "show":
            view.show += value.split(", ")
        elif directive == "note":
            view.note = f"{view.note} {value}".strip()
        elif directive == "internal":
            view.internal = True
        elif not re.fullmatch(r"view \w+", directive):
            view.description = f"{view.description} {line}".strip()
    return view


def outdated_views(connection: DuckDBPyConnection) -> list[str]:
    """List the views that are missing from the file, differ from this release's, or are no longer in it."""
    try:
        stored = dict(connection.execute("SELECT name, sha256 FROM view_versions").fetchall())
    except CatalogException:
        stored = {}
    current = {name: view.sha256 for name, view in read_views().items()}
    return [name for name in current | stored if current.get(name) != stored.get(name)]


def install_views(connection: DuckDBPyConnection, *, temporary: bool = False) -> None:
    """Create the outdated views, with their comments."""
    if not (outdated := outdated_views(connection)):
        return
    views = read_views()
    connection.begin()
    for name in outdated:
        if name in views:
            connection.execute(
                f"CREATE OR REPLACE {'TEMP ' * temporary}VIEW {identifier(name)} AS {views[name].sql}"
            )
        elif not temporary:
            connection.execute(f"DROP VIEW IF EXISTS {identifier(name)}")
    created = [views[name] for name in outdated if name in views]
    connection.execute("; ".join(_comment_statements(created, _column_comments(connection))))
    if not temporary:
        rows = ", ".join(f"({literal(name)}, '{view.sha256}')" for name, view in views.items())
        connection.execute(
            f"CREATE OR REPLACE TABLE view_versions AS FROM (VALUES {rows}) AS _(name, sha256)"
        )
    connection.commit()


def _column_comments(connection: DuckDBPyConnection) -> dict[str, dict[str, str | None]]:
    """Map each table and view to its columns' comments. A temporary view hides the stored one."""
    found = connection.execute(
        "SELECT table_name, list(column_name), list(comment) FROM duckdb_columns() "
        "WHERE schema_name = 'main' AND NOT internal "
        "GROUP BY database_name, table_name ORDER BY database_name = 'temp'"
    ).fetchall()
    return {table: dict(zip(columns, comments, strict=True)) for table, columns, comments in found}


def _comment_statements(views: list[View], comments: dict[str, dict[str, str | None]]) -> Iterator[str]:
    """An uncommented column inherits the comment of the column that it reads."""
    for view in views:
        quoted = identifier(view.name)
        yield f"COMMENT ON VIEW {quoted} IS {literal(view.description)}"
        known = {
            column: comment
            for source in reversed(view.sources)
            for column, comment in comments.get(source, {}).items()
            if comment is not None
        } | view.comments
        for column in comments[view.name]:
            comment = comments[view.name][column] = known.get(column, known.get("*", ""))
            yield f"COMMENT ON COLUMN {quoted}.{identifier(column)} IS {literal(comment)}"
