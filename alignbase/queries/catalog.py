"""Named queries: every view, with filters."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyRelation

from alignbase.errors import QueryError, listing
from alignbase.ingest.files import natural_key
from alignbase.queries.tag_filter import can_filter, tag_condition, tag_values
from alignbase.schema.sqltext import identifier, literal
from alignbase.schema.views import View, read_views
from alignbase.schema.warehouse import Connection

# A filter keeps a row if any of these columns matches. Tags are matched by `tag_filter`.
FILTERS = {
    "study": ("study",),
    "source": ("source",),
    "model": ("model", "model_a", "model_b", "encoder", "encoder_a", "encoder_b"),
    "tag": (),
    "input": ("input", "input_a", "input_b"),
    "condition": ("condition",),
    "target": ("target",),
    "measure": ("measure",),
    "category": ("category",),
    "tier": ("tier",),
    "axis": ("axis",),
    "prompt": ("prompt",),
}
CORRECTIONS = {"holm": "", "bonferroni": "_bonferroni", "fdr": "_fdr", "none": "_uncorrected"}
_FOR_ANY_MEASURE = {
    "rsa_scores": "measure_scores",
    "best_layer": "measure_best_layer",
    "model_comparisons": "measure_comparisons",
    "leaders": "measure_leaders",
    "time_courses": "measure_time_courses",
    "searchlight_peaks": "measure_searchlight_peaks",
}

Filters = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Query:
    view: View
    sql: str
    relation: DuckDBPyRelation


def named_queries() -> list[tuple[str, View]]:
    """List each query with the title of its group: the everyday ones first, then folder by folder."""
    views = [(_heading(view), view) for view in read_views().values() if not view.internal]
    views.sort(key=lambda each: (natural_key(each[0]), natural_key(each[1].everyday or each[1].query)))
    return [(re.sub(r"^\d+ ", "", heading), view) for heading, view in views]


def _heading(view: View) -> str:
    if view.everyday:
        return "0 Everyday"
    file = view.folder / "heading.txt"
    return file.read_text(encoding="utf-8").strip() if file.exists() else view.folder.name


def find_view(name: str, *, any_measure: bool = False) -> View:
    """Find a view by its own or its query name. `any_measure` gives its twin that holds every measure."""
    views = read_views()
    names = {
        spelling.replace("_", "-"): view for view in views.values() for spelling in (view.name, view.query)
    }
    if (view := names.get(name.lower().replace("_", "-"))) is None:
        close = difflib.get_close_matches(name, names, n=3)
        hint = f"Did you mean {listing(close)}? " if close else ""
        raise QueryError(f"There is no query {name!r}. {hint}`alignbase query` lists them.")
    return views[_FOR_ANY_MEASURE.get(view.name, view.name)] if any_measure else view


def build_query(connection: Connection, name: str, filters: Filters, correction: str | None = None) -> Query:
    """Build a filtered query. If it gives no rows, the caller should ask `check_filters` why."""
    view = find_view(name, any_measure=bool(filters.get("measure")))
    if any(len(values) > 1 for values in filters.values()):  # a mistyped one among several would go unseen
        check_filters(connection, view, filters)
    columns = connection.view(view.name).columns
    conditions = [_condition(connection, view, columns, filters, key) for key in filters if filters[key]]
    where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
    sql = f"SELECT {_selection(view, columns, correction)} FROM {view.name}{where}"
    return Query(view, sql, connection.sql(sql))


def check_filters(connection: Connection, view: View, filters: Filters) -> None:
    """Raise an error that lists what exists, for the first value that matches nothing."""
    columns = connection.view(view.name).columns
    applied, described = ["true"], ""
    for key, values in sorted(filters.items(), key=lambda each: each[0] != "study"):
        if not values:
            continue
        rows = f"{view.name} WHERE {' AND '.join(applied)}"
        if key == "tag":
            applied.append(_condition(connection, view, columns, filters, key))
            described += f"{' and' if described else ' with'} tag {listing(values)}"
            if _has_rows(connection, rows) and not _has_rows(connection, f"{rows} AND {applied[-1]}"):
                if view.empty and "tags" not in columns:
                    return
                raise QueryError(
                    f"{view.query}{described} has no rows. `alignbase query models` shows the tags."
                )
            continue
        existing = sorted(_values(connection, rows, _columns_for(view, columns, key)))
        if unknown := [value for value in values if value not in existing]:
            models = f"study_models WHERE {applied[1] if filters.get('study') and key == 'model' else 'true'}"
            if key in ("study", "model") and set(unknown) <= _values(connection, models, [key]):
                if view.empty:
                    continue
                raise QueryError(
                    f"{view.query}{described} has no rows of the {key} {listing(unknown)}. "
                    "`alignbase query failures` lists the models that have no results. Results over time are "
                    "in `time-peaks`."
                )
            others = f"The values are {listing(existing, 60)}." if existing else "There are no rows at all."
            raise QueryError(f"{view.query}{described} has no {key} {listing(unknown)}. {others}")
        applied.append(_condition(connection, view, columns, filters, key))
        described += f"{' and' if described else ' with'} {key} {listing(values)}"


def _has_rows(connection: Connection, rows: str) -> bool:
    return bool(connection.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchall())


def _values(connection: Connection, rows: str, columns: Sequence[str]) -> set[str]:
    found = connection.execute(f"SELECT DISTINCT unnest([{', '.join(map(identifier, columns))}]) FROM {rows}")
    return {value for (value,) in found.fetchall()} - {None}


def _columns_for(view: View, columns: Sequence[str], key: str) -> list[str]:
    matching = [column for column in FILTERS.get(key, ()) if column in columns]
    usable = [name for name, targets in FILTERS.items() if set(targets) & set(columns)]
    usable += ["tag"] * can_filter(columns)
    if key not in usable:
        raise QueryError(f"{view.query} cannot be filtered by {key}. Its filters are {', '.join(usable)}.")
    return matching


def _condition(connection: Connection, view: View, columns: Sequence[str], filters: Filters, key: str) -> str:
    matching = _columns_for(view, columns, key)
    if key == "tag":
        return tag_condition(tag_values(connection, filters.get("study", ())), columns, filters[key])
    wanted = ", ".join(map(literal, filters[key]))
    return "(" + " OR ".join(f"{identifier(c)} IN ({wanted})" for c in matching) + ")"


def _selection(view: View, columns: Sequence[str], correction: str | None) -> str:
    if correction is None:
        return "*"
    if correction not in CORRECTIONS:
        raise QueryError(f"The correction is one of {listing(CORRECTIONS)}, not {correction!r}.")
    if "p_fdr" not in columns:
        raise QueryError(f"{view.query} holds no tests of differences, so there is nothing to correct.")
    derived = {name: name + CORRECTIONS[correction] for name in ("p", "p_items", "p_participants")}
    significant = f"({derived['p']} < 0.05)"
    derived |= {"significant": significant, "paper_disagrees": f"{significant} <> significant_paper"}
    return f"* REPLACE ({', '.join(f'{sql} AS {name}' for name, sql in derived.items() if name in columns)})"
