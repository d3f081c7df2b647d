"""The data that a chart draws for one study, source and measure."""

from dataclasses import dataclass
from functools import cached_property

from alignbase.errors import QueryError
from alignbase.figures.lettering import label
from alignbase.figures.looks import Look, model_looks
from alignbase.measures import declared_measures, measure_label
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.catalog import Filters, build_query, find_view
from alignbase.queries.records import Record, grouped, records
from alignbase.queries.wording import failure_name, p_floors, series
from alignbase.schema.views import View
from alignbase.schema.warehouse import Connection, Warehouse

_UNNAMED = (None, "default", "precomputed")


class NothingToDrawError(QueryError):
    """The warehouse lacks what a figure needs. The message holds no path, so that a report can quote it."""


@dataclass(frozen=True)
class ChartData:
    """`rows` are those of the chart's `view`. `queries` gathers the SQL that was run for the figure.

    If the rows are only the leaders', `of_all_models` is the SQL that gives every model's.
    """

    warehouse: Warehouse
    connection: Connection
    view: str
    filters: Filters
    rows: list[Record]
    queries: list[str]
    of_all_models: str = ""

    @property
    def study(self) -> str:
        return self.rows[0]["study"]

    @property
    def heading(self) -> str:
        return f"{self.study} ({self.rows[0]['source']})"

    @property
    def published(self) -> bool:
        return self.rows[0]["source"] == "published"

    @property
    def measure(self) -> str:
        """The rows' measure: in their own column, or else the one that their view declares."""
        return self.rows[0].get("measure") or find_view(self.view).measure or PRIMARY.name

    @property
    def measure_name(self) -> str:
        return measure_label(self.measure)

    @property
    def chosen_layers(self) -> list[int]:
        try:
            return [int(layer) for layer in self.filters.get("layer", ())]
        except ValueError as error:
            raise QueryError(f"A layer is a whole number, counted from 1: {error}") from error

    @cached_property
    def looks(self) -> dict[str, Look]:
        return model_looks(self.connection, self.filters.get("colour", ()))

    def read(self, view: str, where: str = "true", **filters: str) -> list[Record]:
        """Read another view's rows for the same study and source."""
        labels = {"study": self.study, "source": self.rows[0]["source"], **filters}
        query = build_query(self.connection, view, {key: [value] for key, value in labels.items()})
        self.queries.append(query.sql if where == "true" else f"{query.sql} AND {where}")
        return scored_records(self.connection, query.view, self.queries[-1])

    def all_models(self) -> list[Record]:
        """Read every model's rows of this study, source and measure, where `rows` are only the leaders'."""
        self.queries.append(self.of_all_models)
        view = find_view(self.view, any_measure=bool(self.filters.get("measure")))
        keys = "study", "source", "measure"
        rows = scored_records(self.connection, view, self.of_all_models)
        return grouped(rows, *keys)[tuple(self.rows[0].get(key) for key in keys)]

    def omissions(self) -> str:
        """Name the models that have no results, in a sentence. It is empty if there are none."""
        asked = {key: values for key in ("model", "input") if (values := self.filters.get(key))}
        if self.published and asked:
            return ""
        if self.published:
            models, gaps = {row["model"] for row in self.read("study_models")}, []
            for (condition,), rows in grouped(self.rows, "condition").items():
                if absent := sorted(models - {row["model"] for row in rows}):
                    where = f" in the {condition} condition" if condition else ""
                    # They may well have numbers there on another input.
                    if {row.get("input") for row in rows} == {"word"}:
                        where += " with the word alone as input"
                    gaps.append(series(absent) + where)
            return f"The paper's tables have no numbers for {', nor for '.join(gaps)}." if gaps else ""
        failed = series(
            label(failure_name(row))
            for row in self.read("study_failures")
            if all(row[key] in (None, *values) for key, values in asked.items())
        )
        return f"The run lacks results for {failed}." if failed else ""

    @cached_property
    def floors(self) -> list[float]:
        run = f"FROM current_runs JOIN studies USING (run_id) WHERE run_id = {self.rows[0]['run_id']}"
        return p_floors(*records(self.connection.sql(run)))

    def target_title(self, row: Record) -> str:
        target = row["condition"], row["target"]
        if trained_on := self._trained_on.get(target):
            return f"{label(row['target'])}\n(trained on {label(trained_on)})"
        return label(row["target"]) + ("\n(no reliable signal)" if target in self._unreliable else "")

    def time_label(self, row: Record, name: str = "Time") -> str:
        """Label an axis of a row's times, with their unit if that is known."""
        unit = self._time_units.get((row["condition"], row["target"]))
        return f"{name} ({label(unit)})" if unit else name

    @cached_property
    def _time_units(self) -> dict[tuple[str, str], str | None]:
        return {(row["condition"], row["target"]): row["time_unit"] for row in self.read("time_units")}

    def target_heading(self, row: Record) -> str:
        title = self.target_title(row).replace("\n", " ")
        return ", ".join(filter(None, [f"Target {title}", setting(row["condition"])]))

    @cached_property
    def _trained_on(self) -> dict[tuple[str, str], str]:
        measure = declared_measures().get(self.measure)
        found = self.read("study_targets", "trained_on IS NOT NULL") if measure and measure.fitted_by else []
        return {(row["condition"], row["target"]): row["trained_on"] for row in found}

    @cached_property
    def _unreliable(self) -> set[tuple[str, str]]:
        found = self.read("noise_ceilings", "NOT reliable", measure=self.measure)
        return {(row["condition"], row["target"]) for row in found}


def setting(condition: str | None, shown: str | None = None) -> str:
    """Name the participants' condition and the models' input, leaving out default names."""
    parts = {"condition": condition, "input": shown}
    return ", ".join(f"{kind}: {label(name)}" for kind, name in parts.items() if name not in _UNNAMED)


def scored_records(connection: Connection, view: View, sql: str) -> list[Record]:
    """Read rows of a view, with the column that it declares as its score also under the name `score`."""
    rows = records(connection.sql(sql))
    return [row | {"score": row[view.score]} for row in rows] if view.score else rows
