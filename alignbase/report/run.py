"""One study's current run, as the parts of the report read it."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from alignbase.errors import QueryError, listing
from alignbase.labelled.items import MANY_REGIONS, MIN_ITEMS
from alignbase.measures import declared_measures
from alignbase.queries.records import Record, records
from alignbase.queries.wording import WHOM, p_floors
from alignbase.report.names import isolated
from alignbase.schema.sqltext import literal
from alignbase.schema.warehouse import Connection, Warehouse
from alignbase.studies import BUILT_IN


@dataclass(frozen=True)
class Run:
    """`record` is its row of `runs` and of `studies`.

    With `skips_many_regions`, what it reads lacks the rows on the regions of atlases that have many. With
    `names_whole_masks`, rows on a target that has a searchlight too are marked as being of its `whole_mask`.
    """

    warehouse: Warehouse
    connection: Connection
    record: Record
    skips_many_regions: bool = False
    names_whole_masks: bool = False

    @property
    def id(self) -> int:
        return int(self.record["run_id"])

    @property
    def study(self) -> str:
        return self.record["study"]

    @property
    def anchor(self) -> str:
        """Its section's id in the page, which stays the same when the study is run again."""
        name = re.sub(r"[^A-Za-z0-9]", lambda other: f"_{ord(other[0]):x}_", self.study)
        return f"{self.record['source']}-{name}"

    @property
    def published(self) -> bool:
        return self.record["source"] == "published"

    @property
    def condition(self) -> str:
        """Return the SQL condition that limits a view to this run."""
        return f"study = {literal(self.study)} AND source = {literal(self.record['source'])}"

    @cached_property
    def settings(self) -> dict[str, Any]:
        return json.loads(self.record["settings"] or "{}")

    @cached_property
    def environment(self) -> dict[str, str]:
        return json.loads(self.record["environment"])

    @cached_property
    def is_audit(self) -> bool:
        return "audit" in self.settings or bool(self.read("shapes_table_1"))

    @cached_property
    def is_of_concept_paper(self) -> bool:
        """Whether it scores the concept paper's networks on that paper's words."""
        words = (BUILT_IN / "published/concepts_words.txt").read_text(encoding="utf-8").lower().split()
        items = self.sql(
            "SELECT DISTINCT item_key FROM items "
            "SEMI JOIN concepts_pairings USING (run_id, condition, target) "
            f"WHERE run_id = {self.id} AND used"
        )
        return self.published or (bool(items) and {row["item_key"] for row in items} <= set(words))

    @cached_property
    def designs(self) -> list[Record]:
        return self.read("study_designs")

    @cached_property
    def _series_targets(self) -> set[tuple[str, str]]:
        return {
            (row["condition"], row["target"]) for row in self.read("study_targets", "kind = 'time_series'")
        }

    def is_series(self, row: Record) -> bool:
        """Whether a row is on a target that is a time series."""
        return (row["condition"], row["target"]) in self._series_targets

    @staticmethod
    def is_only_classified(design: Record) -> bool:
        """Whether a design's target has too few items for anything but classification across runs."""
        return bool(design["n_items"] < MIN_ITEMS)

    def designs_of(self, rows: Iterable[Record]) -> list[Record]:
        """Return the designs of the targets that these rows are on."""
        targets = {(row["condition"], row["target"]) for row in rows}
        return [design for design in self.designs if (design["condition"], design["target"]) in targets]

    @cached_property
    def _targets(self) -> dict[tuple[str, str], Record]:
        rows = self.sql(
            "SELECT condition, target, n_participants, time_unit, resampled_over, is_searched FROM targets "
            "LEFT JOIN time_units USING (run_id, condition, target) "
            "LEFT JOIN (SELECT run_id, condition, target, max(resampled_over) AS resampled_over FROM "
            "best_layers GROUP BY ALL) USING (run_id, condition, target) LEFT JOIN (SELECT DISTINCT "
            "run_id, condition, target, true AS is_searched FROM map_peaks) USING (run_id, condition, "
            f"target) WHERE run_id = {self.id}"
        )
        return {(row["condition"], row["target"]): row for row in rows}

    def _target(self, row: Record) -> Record:
        return self._targets.get((row.get("condition", ""), row.get("target", "")), {})

    def has_group(self, rows: Iterable[Record]) -> bool:
        """Whether any of these rows is on a target with several participants."""
        return any((self._target(row)["n_participants"] or 1) > 1 for row in rows)

    def whom(self, row: Record) -> str:
        """Say for whom the intervals and comparisons on a row's target hold."""
        asked = self.settings["inference"].get("resample", "both") if self.has_group([row]) else "items"
        over = self._target(row)["resampled_over"] or asked
        if over == "items" and not self.has_group([row]):
            return self.in_its_units(row, "new items")
        return self.in_its_units(row, WHOM["p" if over == "both" else f"p_{over}"])

    def holds_out_runs(self, row: Record) -> bool:
        """Whether a row is of a decoder that was tested on new runs of the items that it was trained on."""
        section = declared_measures()[row["measure"]].fitted_by if "measure" in row else ""
        return (self.settings.get(section) or {}).get("across") == "runs"

    def in_its_units(self, row: Record, whom: str) -> str:
        if not self.holds_out_runs(row):
            return whom
        return whom.replace("these items", "these runs").replace("new items", "new runs of these items")

    def time(self, row: Record, value: float) -> str:
        """Write a time of a row's target, with its unit if that is known."""
        number = f"{round(value, 9):zg}".replace("-", "−")
        return f"{number} {unit}" if (unit := self._target(row)["time_unit"]) else f"time {number}"

    @cached_property
    def floors(self) -> list[float]:
        return [] if self.published else p_floors(self.record)

    def read(self, view: str, where: str = "true", columns: str = "*") -> list[Record]:
        rows = self.with_atlases(self.sql(f"SELECT {columns} FROM {view} WHERE {self.condition} AND {where}"))
        if self._trained_on:
            rows = list(map(self._with_source, rows))
        if not self.names_whole_masks:
            return rows
        return [row | {"whole_mask": True} if self._target(row).get("is_searched") else row for row in rows]

    @cached_property
    def _trained_on(self) -> dict[tuple[str, str], str]:
        rows = self.sql(f"FROM trained_targets WHERE run_id = {self.id}")
        return {(row["condition"], row["target"]): row["trained_on"] for row in rows}

    def _with_source(self, row: Record) -> Record:
        """Say in a row which other target its fit was trained on. RSA takes none."""
        source = self._trained_on.get((row.get("condition", ""), row.get("target", "")))
        is_fitted = "measure" not in row or declared_measures()[row["measure"]].fitted_by
        return row | {"trained_on": source} if source and is_fitted else row

    @cached_property
    def _atlases(self) -> dict[tuple[str, str], Record]:
        """The atlas of each target that is one of several regions."""
        rows = self.sql(f"FROM target_families WHERE run_id = {self.id} AND n_regions > 1")
        return {(row["condition"], row["target"]): row for row in rows}

    @cached_property
    def _large_atlases(self) -> dict[tuple[str, str], Record]:
        return {target: row for target, row in self._atlases.items() if row["n_regions"] > MANY_REGIONS}

    def atlases_of(self, rows: Iterable[Record]) -> list[str]:
        """Name the atlases of several regions that these rows are on."""
        atlases = (self._atlases.get((row["condition"], row["target"])) for row in rows)
        return sorted({isolated(atlas["atlas"]) for atlas in atlases if atlas})

    def with_atlases(self, rows: list[Record]) -> list[Record]:
        """Give each row on one of many regions its `large_atlas`, under whose name sentences tell it."""
        if not self._large_atlases:
            return rows
        atlases = (self._large_atlases.get((row.get("condition", ""), row.get("target", ""))) for row in rows)
        marked = [
            row | {"large_atlas": atlas} if atlas else row for row, atlas in zip(rows, atlases, strict=True)
        ]
        return [row for row in marked if not (self.skips_many_regions and "large_atlas" in row)]

    def sql(self, query: str) -> list[Record]:
        return records(self.connection.sql(query))


def current_runs(warehouse: Warehouse, connection: Connection, studies: Sequence[str] = ()) -> list[Run]:
    """List the named studies' runs, or all, with the computed ones first."""
    rows = records(
        connection.sql(
            "SELECT * FROM current_runs JOIN runs USING (run_id, study, source) JOIN studies USING (run_id) "
            "ORDER BY source, study"
        )
    )
    names = sorted({row["study"] for row in rows})
    if unknown := [name for name in studies if name not in names]:
        raise QueryError(f"There is no study {listing(unknown)}. The studies are {listing(names, 60)}.")
    return [Run(warehouse, connection, row) for row in rows if not studies or row["study"] in studies]
