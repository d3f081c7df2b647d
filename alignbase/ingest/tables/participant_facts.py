"""A table of facts about the participants, such as the participants.tsv of BIDS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.missing_codes import MissingCodes
from alignbase.ingest.study.fields import Fact
from alignbase.ingest.study.participants_spec import ParticipantsSpec
from alignbase.ingest.tables.item_facts import NO_VALUE, fact_key
from alignbase.ingest.tables.numeric_tables import Numbers, is_number
from alignbase.ingest.tables.text_tables import Row, read_table


@dataclass(frozen=True)
class ParticipantFacts:
    """A row for each participant, with the columns that were asked for."""

    path: Path
    spec: ParticipantsSpec
    rows: Sequence[Row]

    @property
    def ids(self) -> list[str]:
        return [row[self.spec.column] for row in self.rows]

    def has(self, column: str) -> bool:
        return column in self.rows[0].cells

    def matching(self, wanted: Mapping[str, Sequence[Fact]]) -> np.ndarray:
        """Mark the rows that have one of the wanted values in every column. A missing value is none."""
        is_chosen = np.ones(len(self.rows), dtype=bool)
        for column, values in wanted.items():
            cells = self._cells(column)
            found = [cell and fact_key(cell, is_category=True) for cell in cells]
            keys = [fact_key(str(value), is_category=True) for value in values]
            if unused := [value for value, key in zip(values, keys, strict=True) if key not in found]:
                present = listing(dict.fromkeys(filter(None, cells)), 12) or "no values"
                raise InputError(f"{self.path}: nobody has {column} = {unused[0]!r}. It has {present}")
            is_chosen &= [key in keys for key in found]
        return is_chosen

    def amounts(self, column: str) -> np.ndarray:
        """Return each row's number in a column, or NaN."""
        cells = self._cells(column)
        filled = [row for row, cell in zip(self.rows, cells, strict=True) if cell]
        for row in (row for row in filled if not _is_amount(row[column])):
            raise InputError(
                f"{self.path}, line {row.line}: {column} is {row[column]!r}, and a trend needs a number. "
                "Write a number or n/a, or name it in `missing` under `[participants]`. Groups are compared "
                "by [[contrasts]]"
            )
        numbers = Numbers(self.path, commas_are_decimal=False)
        parsed = numbers.parse([row.line for row in filled], [row[column] for row in filled])
        numbers.check_marks()
        codes = MissingCodes(self.spec.missing_in(column))
        codes.tally(f"{self.path}, under `[participants]`: the column {column!r}", parsed)
        codes.check()
        amounts = np.full(len(cells), np.nan)
        amounts[[cell is not None for cell in cells]] = parsed
        return amounts

    def _cells(self, column: str) -> list[str | None]:
        codes = MissingCodes(self.spec.missing_in(column))
        cells = (row[column] for row in self.rows)
        return [None if cell.lower() in NO_VALUE or cell in codes else cell for cell in cells]


def _is_amount(cell: str) -> bool:
    return is_number(cell) and bool(np.isfinite(fact_key(cell)))


def read_participant_facts(
    path: Path, spec: ParticipantsSpec, columns: Sequence[str], optional: Sequence[str] = ()
) -> ParticipantFacts:
    """Read the named columns of a TSV, CSV, Excel or Parquet table. Other columns may hold anything."""
    with_codes = spec.missing if isinstance(spec.missing, dict) else ()
    rows = read_table(
        path, required=list(dict.fromkeys([spec.column, *columns, *with_codes])), optional=optional
    )
    lines: dict[str, int] = {}
    for row in rows:
        if not (name := row[spec.column]):
            raise InputError(f"{path}, line {row.line} has no {spec.column}")
        if (first := lines.setdefault(name, row.line)) != row.line:
            raise InputError(f"{path} has {name!r} on lines {first} and {row.line}. Keep one row for each")
    return ParticipantFacts(path, spec, rows)
