"""The report's tables: a query's rows as text, with the SQL that gives them."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from alignbase.files import hide_folders
from alignbase.queries.catalog import FILTERS
from alignbase.queries.columns import without_columns
from alignbase.queries.formats import align_points, display
from alignbase.queries.records import Record
from alignbase.queries.wording import is_floor, series
from alignbase.report.run import Run
from alignbase.schema.sqltext import identifier, literal
from alignbase.schema.views import View, read_views

MAX_ROWS, MAX_CHOICES = 5000, 1000
_SAID_ELSEWHERE = ("study", "source", "run_id", "job_key", "position")
_MAY_HOLD_PATHS = ("weights", "details", "message", "reason", "setup_differences", "file", "example")
# Text that is the same in every row is said once, above the table, where it would take much room.
_SAID_ONCE = ("setup_differences", "reason", "condition", "measure")
_NO_LABELS = (*_MAY_HOLD_PATHS, "regions", "left_out", "beaten_by")
_NAMES = {"object", "subject", *(column for columns in FILTERS.values() for column in columns)}
_PROSE_WIDTH = 30  # Text of more characters is wrapped.


def view_table(run: Run, title: str, name: str, where: str = "", columns: Sequence[str] = ()) -> Record:
    """Make a table of the run's rows of a view, by default in the columns that `alignbase query` prints."""
    view, present = read_views()[name], run.connection.view(name).columns
    shown = [column for column in columns or view.show or present if column not in _SAID_ELSEWHERE]
    if not (run.is_audit or run.is_of_concept_paper):  # That paper's tests mean nothing to other studies.
        shown = [column for column in shown if "paper" not in column.split("_")]
    conditions = [run.condition if "source" in present else f"study = {literal(run.study)}", where]
    rows = f"FROM {name}\nWHERE {' AND '.join(filter(None, conditions))}"
    remark = ""
    if "p" in present:
        (sizes,) = run.sql(f"SELECT count(*) AS n, count(*) FILTER (p < 0.05) AS significant {rows}")
        if sizes["n"] > MAX_ROWS and sizes["significant"]:
            rows += " AND p < 0.05"
            remark = f" Of {sizes['n']:,} rows, these are the significant ones."
    sql = f"{textwrap.fill('SELECT ' + ', '.join(map(_name, shown)), 100, subsequent_indent='    ')}\n{rows}"
    if table := query_table(run, title, sql, "", name):
        names = {column["name"] for column in table["columns"]}
        first, stop, rest = f"{view.description} {view.note}".partition(". ")
        rest = without_columns(rest, set(present) - names - set(table["common"]))
        table["about"] = f"{first}{stop}{rest}{remark}{_keys(view, names)}"
    return table


def _keys(view: View, columns: set[str]) -> str:
    """Explain the concept paper's marks and columns, since a printed page has no tooltips."""
    text = ""
    if "bold" in view.comments:
        text += " A star marks a layer that the paper's test finds different from the best, which is bold."
    if "bold" in view.comments or any("p_paper" in name for name in columns):
        text += " p_paper is from the concept paper's test, which takes pairs of items as independent."
    return text


def query_table(
    run: Run, title: str, sql: str, about: str, view: str = "", *, limit: int = MAX_ROWS
) -> Record:
    """Make a table of a query's rows, without its empty columns. It is empty if there are no rows.

    `bold` holds the row and column of each bold cell, and `total` counts the rows past the limit too.
    `characters` is about how wide it is in print.
    """
    if not (rows := run.sql(f"{sql}\nLIMIT {limit}")):
        return {}
    total = len(rows) if len(rows) < limit else run.sql(f"SELECT count(*) AS n FROM ({sql})")[0]["n"]
    comments = f"SELECT column_name, comment FROM duckdb_columns() WHERE table_name = {literal(view)}"
    meanings = dict(run.connection.sql(comments).fetchall())
    columns: list[Record] = []
    texts, common = [], {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if name == "bold" or all(value is None for value in values):
            continue
        cells = [_cell(name, _as_counted(name, row)) for row in rows]
        if name in _SAID_ONCE and len(set(cells)) == 1 and total == len(rows):
            common[name] = cells[0]
            continue
        numeric = any(type(value) in (int, float) for value in values)
        kind = "number" if numeric else "prose" if max(map(cell_len, cells)) > _PROSE_WIDTH else "text"
        columns.append(
            {"name": name, "comment": meanings.get(name) or "", "kind": kind, "lines": _lines(name)}
        )
        aligned = align_points(cells) if numeric else cells
        texts.append([text if cell else "" for text, cell in zip(aligned, cells, strict=True)])
    bold = {
        (down, across)
        for down, row in enumerate(rows)
        for across, column in enumerate(columns)
        if "bold" in row and column["name"] in row["bold"].split(", ")
    }
    names = [column["name"] for column in columns]
    widths = (max(map(cell_len, [*_lines(name), *cells])) for name, cells in zip(names, texts, strict=True))
    return {
        "title": title,
        "about": about,
        "view": view,
        "sql": sql,
        "total": total,
        "columns": columns,
        "rows": list(zip(*texts, strict=True)),
        "bold": bold,
        "common": common,
        "filters": list(_filters(names, rows)) if view and "bold" not in rows[0] else [],
        "characters": sum(min(width, _PROSE_WIDTH) + 2 for width in widths),
        "floor": _floor(run, names, rows),
    }


def _name(column: str) -> str:
    return column if column.islower() and column.isidentifier() else identifier(column)


def _lines(column: str) -> list[str]:
    """Split a long name where a table's head may break it."""
    return re.findall(r".{3,}?_(?=.{3})|.+", column) if len(column) > 10 else [column]


def _as_counted(column: str, row: Record) -> object:
    """A layer's number stays whole in a column that has scores too."""
    value = row[column]
    is_layer = column.endswith("layer") or row.get("statistic") == "layer"
    return int(value) if is_layer and isinstance(value, float) and value.is_integer() else value


def _cell(column: str, value: object) -> str:
    return display(hide_folders(value) if isinstance(value, str) and column in _MAY_HOLD_PATHS else value)


def _filters(names: list[str], rows: list[Record]) -> Iterator[Record]:
    """Offer a menu for each column of labels, with the SQL for each choice. Pairs get one for either side."""
    groups = {name: [name] for name in names if name not in _NO_LABELS}
    sides = (each for each in ("model", "encoder", "family") if {f"{each}_a", f"{each}_b"} <= set(names))
    groups = {f"either {each}": [f"{each}_a", f"{each}_b"] for each in sides} | groups
    for label, columns in groups.items():
        values = [row[column] for row in rows for column in columns]
        if not all(
            type(x) in (str, bool, type(None)) or (label == "layer" and type(x) is int) for x in values
        ):
            continue
        distinct = list(dict.fromkeys(values))
        is_label = columns[0] in _NAMES or 2 * len(distinct) <= len(rows)
        # The page tells rows apart by their text.
        if is_label and 1 < len(distinct) == len({display(x) for x in distinct}) <= MAX_CHOICES:
            choices = [{"text": display(value), "sql": _condition(columns, value)} for value in distinct]
            yield {"label": label, "columns": list(map(names.index, columns)), "choices": choices}


def _condition(columns: list[str], value: str | int | None) -> str:
    text = literal(value) if isinstance(value, str) else str(value).lower()
    if len(columns) > 1:
        return f"{text} IN ({', '.join(columns)})"
    return f"{_name(columns[0])} {'IS NULL' if value is None else f'= {text}'}"


def _floor(run: Run, names: list[str], rows: list[Record]) -> str:
    """Say which p-values are the least that the draws allow."""
    tests = [name for name in names if name in ("p", "p_best", "p_participants")]
    found = {row[name] for row in rows for name in tests if row[name] and is_floor(row[name], run.floors)}
    if run.is_audit or not found:
        return ""
    draws = series((f"{round(1 / p) - 1:,}" for p in sorted(found)), last="or")
    least = series(map(display, sorted(found)), last="or")
    return f"A p of {least} is a bound: it is the least that a test with {draws} draws can give."
