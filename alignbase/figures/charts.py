"""Declaring a chart, and choosing the studies that it shows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alignbase.errors import QueryError, listing
from alignbase.figures.chart_data import ChartData, NothingToDrawError, scored_records
from alignbase.figures.lettering import label
from alignbase.figures.many_models import leaders_only
from alignbase.figures.many_regions import targets_in
from alignbase.figures.options import FigureOptions
from alignbase.figures.page import FigureSheet, fitted_sheet
from alignbase.figures.sheet import Sheet
from alignbase.figures.style import house_style
from alignbase.figures.users_axes import AxesSheet, check_sharing
from alignbase.queries.catalog import FILTERS, Filters, build_query, check_filters
from alignbase.queries.records import grouped
from alignbase.queries.wording import series
from alignbase.schema.warehouse import Connection, Warehouse

Painter = Callable[[Sheet, ChartData], None]
Drawing = tuple[Figure, list[str]]  # with the SQL that was run for it
_Part = tuple[ChartData, str]  # one study and measure, with the note on its choice of models
_AS_PUBLISHED = "The paper's own numbers, at their printed precision."
_AS_USUAL = FigureOptions()


@dataclass(frozen=True)
class Chart:
    """A figure of `alignbase plot`. `chart` describes the fields."""

    paint: Painter
    name: str
    view: str
    description: str
    order: int = 1000
    report: Sequence[str] = ()
    measures: Sequence[str] = ("",)
    remark: str = ""
    options: Sequence[str] = ()
    draws_each_model: bool = True
    draws_each_region: bool = True
    reads: str = ""

    def draw(
        self,
        warehouse: Warehouse,
        connection: Connection,
        filters: Filters,
        options: FigureOptions = _AS_USUAL,
    ) -> Drawing:
        """Draw the chart. `filters` holds its own options too."""
        filters = {name: [each] if isinstance(each, str) else each for name, each in filters.items() if each}
        self._check_options(filters)
        queries: list[str] = []
        parts = self._parts(warehouse, connection, filters, queries)

        sheet: FigureSheet | AxesSheet
        if options.axes is None:
            with house_style():
                sheet = fitted_sheet(partial(self._paint, parts), options)
            figure: Figure = sheet.figure
            figure.set_label(", ".join(dict.fromkeys(data.heading for data, _ in parts)))
        else:
            self._check_axes(parts, options)
            self._paint(parts, sheet := AxesSheet(options))
            figure = sheet.finish()
        if options.caption and sheet.unwritten_notes:
            options.caption(" ".join(dict.fromkeys(sheet.unwritten_notes)))
        return figure, list(dict.fromkeys(queries))

    def draw_in_pieces(
        self, warehouse: Warehouse, connection: Connection, filters: Filters, width: float
    ) -> tuple[FigureSheet, list[str]]:
        """Draw the chart in one column of panels, and return its sheet with the SQL that was run."""
        queries: list[str] = []
        parts = self._parts(warehouse, connection, filters, queries)
        with house_style():
            sheet = fitted_sheet(partial(self._paint, parts), FigureOptions(width=width, in_pieces=True))
        return sheet, list(dict.fromkeys(queries))

    def _check_options(self, filters: Filters) -> None:
        for name in sorted(filters.keys() - FILTERS.keys() - set(self.options)):
            takers = sorted(each.name for each in DECLARED.values() if name in each.options)
            hint = f" {self.name} can be filtered with --tag NAME=VALUE." * (name == "by")
            raise QueryError(
                f"--{name} is for the figure{'s' * (len(takers) > 1)} {series(takers)}, "
                f"not for {self.name}.{hint}"
            )

    def _parts(
        self, warehouse: Warehouse, connection: Connection, filters: Filters, queries: list[str]
    ) -> list[_Part]:
        of_view = {name: values for name, values in filters.items() if name not in self.options}
        runs = self._runs(connection, of_view)
        # Asking again for the chosen studies refuses a model that only some other study has.
        studies, sources = (list(dict.fromkeys(values)) for values in zip(*runs, strict=True))
        of_view = {"study": studies, "source": sources, **of_view}
        self._runs(connection, of_view)
        view = self.reads or self.view
        query = build_query(connection, view, of_view)
        of_regions = ""
        may_cut = self.draws_each_region and "target" not in filters
        if may_cut and (targets := targets_in(connection, query.sql)).regions:
            filters = {**filters, "target": targets.leading}
            query = build_query(connection, view, of_view | {"target": targets.leading})
            having = query.relation.select("study, source").distinct().fetchall()
            runs = [run for run in runs if run in having]
            of_regions = targets.note
        parts = []
        for study, source in runs:
            shown = leaders_only(connection, query.sql, study, source, filters, self.draws_each_model)
            queries.append(shown.sql)
            found = grouped(scored_records(connection, query.view, shown.sql), "study", "source")[
                study, source
            ]
            for rows in grouped(found, "measure").values():
                data = ChartData(
                    warehouse, connection, view, filters, rows, queries, query.sql if shown.note else ""
                )
                parts.append((data, f"{shown.note} {of_regions}".strip()))
        return parts

    def _paint(self, parts: list[_Part], sheet: Sheet) -> None:
        several = len({data.heading for data, _ in parts}) > 1
        for data, note in parts:
            sheet.heading(label(data.heading), is_needed=data.published or several)
            sheet.note(self.remark, _AS_PUBLISHED * data.published, note)
            self.paint(sheet, data)

    def _rehearsed(self, parts: list[_Part], options: FigureOptions) -> list[Axes]:
        """Paint on a spare figure, so that an error leaves the user's axes as they were."""
        with house_style():
            self._paint(parts, sheet := FigureSheet(options, max_columns=1))
        return sheet.drawn

    def _check_axes(self, parts: list[_Part], options: FigureOptions) -> None:
        if options.width:
            raise QueryError("With ax, the size is that of your own figure. Leave size out.")
        given, panels = options.axes or (), self._rehearsed(parts, options)
        if len(given) == len(panels):
            return check_sharing(given, panels)
        count, titles = len(panels), [axes.get_title().split("\n")[0] for axes in panels]
        choices = list(self._narrowing(parts, options, count)) if len(given) < count else []
        raise QueryError(
            f"{self.name} has {count} panel{'s' * (count > 1)} here{f' ({listing(titles, 6)})' * all(titles)}"
            f", and ax has {len(given)}. Give an Axes for each panel"
            + (f", or narrow it by {' or '.join(choices)}." if choices else ".")
        )

    def _narrowing(self, parts: list[_Part], options: FigureOptions, count: int) -> Iterator[str]:
        """Yield the filters that give fewer panels than `count`, with their values."""
        for key in FILTERS:
            values = [value for (value,) in grouped((row for data, _ in parts for row in data.rows), key)]
            if len(values) < 2:
                continue
            fewer = [
                (replace(data, rows=rows, filters={**data.filters, key: values[:1]}), note)
                for data, note in parts
                if (rows := grouped(data.rows, key).get((values[0],)))
            ]
            with suppress(QueryError):
                if len(self._rehearsed(fewer, options)) < count:
                    yield f"{key} ({listing(values, 6)})"

    def _runs(self, connection: Connection, filters: Filters) -> list[tuple[str, str]]:
        """List the studies and sources to draw: computed ones first, the latest on top."""
        view = self.reads or self.view
        query = build_query(connection, view, filters)
        if not (having := query.relation.select("study, source").distinct().fetchall()):
            check_filters(connection, query.view, filters)
        every = connection.sql("SELECT study, source FROM current_runs ORDER BY source, run_id DESC")
        if not (runs := [run for run in every.fetchall() if run in having]):
            raise NothingToDrawError(
                f"{self.name} has nothing to show: no study has rows in the view {view} yet. "
                f"{query.view.empty}".strip()
            )
        if "study" in filters:
            return runs
        both = "paper" in self.report or len(filters.get("source", ())) > 1
        return runs[:1] + [run for run in runs[1:] if both and run[1] == "published"]


DECLARED: dict[str, Chart] = {}


def chart(name: str, view: str, description: str, **declaration: Any) -> Callable[[Painter], Painter]:
    """Declare a function as a chart. It is called with a `Sheet` and a `ChartData` for each study.

    Parameters
    ----------
    name, description : str
        What `alignbase plot` lists.
    view : str
        The view that gives its rows and its filters. It has the columns `study` and `source`.
    order : int, optional
        Its place in the list and in the report. By default it comes last.
    report : sequence of str, optional
        The studies whose report has it, if they have rows: "computed" ones, "published" ones, or those that
        bear the name of a "paper". With "paper", `alignbase plot` shows the published study as well.
    measures : sequence of str, optional
        The report draws it with each of these as `--measure`. "" stands for no such filter.
    remark : str, optional
        A note under each study's name.
    options : sequence of str, optional
        Options of `alignbase plot` that the function takes. It finds them among the filters.
    draws_each_region : bool, optional
        Whether each target has a panel or a row, so that only the leading ones of many regions are shown.
    reads : str, optional
        The view that gives its rows and its filters, where `view` only says which studies suit it.
    draws_each_model : bool, optional
        If so, and there are too many models, it gets only the leaders' rows.
    """

    def declare(paint: Painter) -> Painter:
        DECLARED[name] = Chart(paint, name, view, description, **declaration)
        return paint

    return declare
