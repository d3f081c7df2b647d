"""A table of facts about the items, as models and as subsets."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.labels import absent, checked_labels
from alignbase.ingest.missing_codes import MissingCodes
from alignbase.ingest.study.claims import ItemsSpec
from alignbase.ingest.study.fields import Fact
from alignbase.ingest.tables.numeric_tables import Numbers, as_number, is_number
from alignbase.ingest.tables.text_tables import Row, read_table
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.items import FEW_ITEMS_REMEDY, MIN_CLASSES, MIN_ITEMS, candidates, item_key, positions

# "none" is left out, since it is often a category.
NO_VALUE = ("", "na", "n/a", "#n/a", "nan")
_TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
Value = float | str | None


@dataclass(frozen=True)
class ItemFacts:
    """`columns` has a value for each of `items`: a number, a category's name, or None."""

    path: Path
    spec: ItemsSpec
    items: tuple[str, ...]
    columns: Mapping[str, Sequence[Value]]

    def matching(self, items: Sequence[str], column: str, wanted: Sequence[Fact]) -> list[str]:
        """Return those of `items` that have one of the wanted values in a column."""
        if unknown := absent(items, self.items):
            raise InputError(
                f"{self.path} has no row for {listing(unknown)}, which a `subset` needs. Add one or, for a "
                "catch trial, write n/a as its item."
            )
        values = self.columns[column]
        keys = [fact_key(str(each), column in self.spec.categorical) for each in wanted]
        if unused := [each for each, key in zip(wanted, keys, strict=True) if key not in values]:
            present = dict.fromkeys(f"{x:g}" if isinstance(x, float) else x for x in values if x is not None)
            raise InputError(f"{self.path}: no item has {column} = {unused[0]!r}. It has {listing(present)}.")
        rows = positions(self.items, items)
        return [item for item, row in zip(items, rows, strict=True) if values[row] in keys]

    def labels(self, items: Sequence[str], column: str) -> list[str]:
        """Return each item's value in a column, as the name of its group."""
        if unknown := absent(items, self.items):
            raise InputError(f"{self.path} has no row for {listing(unknown)}, to give its {column}.")
        values = [self.columns[column][row] for row in positions(self.items, items)]
        if blank := [item for item, value in zip(items, values, strict=True) if value is None]:
            raise InputError(f"{self.path} has no {column} for {listing(blank)}.")
        return [str(value).removesuffix(".0") if isinstance(value, float) else str(value) for value in values]

    def classes(self, items: Sequence[str], columns: Sequence[str]) -> list[str] | None:
        """Name each item's combination of values, or give None if a column has amounts."""
        if not all(map(self._is_categorical, columns)):
            return None
        by_column = [self.labels(items, column) for column in columns]
        if len(columns) == 1 and any(isinstance(value, str) for value in self.columns[columns[0]]):
            return by_column[0]
        named = [[f"{name} = {label}" for label in own] for name, own in zip(columns, by_column, strict=True)]
        return list(map(", ".join, zip(*named, strict=True)))

    def model(
        self, columns: Sequence[str], among: Sequence[str], rescale: bool, needed: int = MIN_ITEMS
    ) -> Embeddings:
        """Return vectors for the items `among` those given that have a value in every column.

        Two categories lie 1 apart. With `rescale`, so do two amounts that differ by two standard deviations,
        which weighs them like an even split into two categories.
        """
        known = sorted({row for rows in candidates(self.items, among).values() for row in rows})
        rows = [row for row in known if all(self.columns[name][row] is not None for name in columns)]
        shown = dict.fromkeys(among)
        if 0 < len(shown) < needed:
            remedy = f" {FEW_ITEMS_REMEDY}" if len(shown) >= MIN_CLASSES else ""
            raise InputError(f"The study has only the items {listing(shown)}; {needed} are needed.{remedy}")
        if len(rows) < needed:
            raise InputError(
                f"{self.path} has {listing(columns)} for only {len(rows)} of the study's items; {needed} are "
                f"needed. Its labels are {listing(self.items, 3)}, and the study's {listing(shown, 3)}."
            )
        parts = []
        for name in columns:
            self._check_codes(name)
            values = [self.columns[name][row] for row in rows]
            if self._is_categorical(name):
                kinds = sorted(set(values), key=str)
                codes = np.array(list(map({kind: code for code, kind in enumerate(kinds)}.get, values)))
                parts.append(
                    codes[:, None] if len(kinds) < 3 else (codes[:, None] == range(len(kinds))) / np.sqrt(2)
                )
            else:
                amounts = np.array(values, dtype=float)[:, None]
                is_rescaled = rescale and len(columns) > 1 and np.ptp(amounts) > 0
                parts.append(amounts / (2 * amounts.std()) if is_rescaled else amounts)
        return Embeddings([self.items[row] for row in rows], ["columns"], [np.hstack(parts).astype(float)])

    def _check_codes(self, column: str) -> None:
        codes = MissingCodes(self.spec.missing_in(column))
        where = f"{self.path}, under `[items]`: the column {column!r}"
        values = [value for value in self.columns[column] if value is not None]
        if any(isinstance(value, str) for value in values):
            codes.check_labels(where, map(str, set(values)))
        else:
            codes.tally(where, np.array(values))
            codes.check()

    def _is_categorical(self, column: str) -> bool:
        counts = Counter(value for value in self.columns[column] if value is not None)
        if column in self.spec.continuous or column in self.spec.categorical:
            return column in self.spec.categorical
        if len(counts) < 3 or any(isinstance(value, str) for value in counts):
            return True
        ordered = sorted(map(float, counts))
        are_codes = ordered[0] in (0, 1) and ordered == [ordered[0] + step for step in range(len(ordered))]
        if are_codes and counts.total() >= 2 * len(counts):
            raise InputError(
                f"{self.path}: the numbers {ordered[0]:g} to {ordered[-1]:g} in {column!r} could be "
                "categories or amounts. List the column under `categorical` or `continuous` in [items]."
            )
        return False


def read_item_facts(path: Path, spec: ItemsSpec, columns: Sequence[str]) -> ItemFacts:
    """Read the named columns of a CSV, TSV, Excel or Parquet table. Other columns may hold anything."""
    try:
        rows = read_table(path, required=list(dict.fromkeys([spec.column, *columns])))
    except ColumnsError as error:
        raise ColumnsError(
            f"{error} Under [items], `column` names the one with the items' labels."
        ) from error
    items = checked_labels(path, [row[spec.column] for row in rows])
    return ItemFacts(path, spec, items, {name: _values(path, spec, name, rows) for name in columns})


def fact_key(cell: str, is_category: bool = False) -> float | str:
    """Return the form in which a value is compared: 1, 1.0, true and yes are the same.

    As categories, 1.1 and 1.10 are not.
    """
    if is_category and re.fullmatch(r"\d+[.,]\d*[1-9]\d*", cell):
        return cell.replace(",", ".")
    return as_number(cell) if is_number(cell) else _TRUTH.get(item_key(cell), item_key(cell))


def _values(path: Path, spec: ItemsSpec, column: str, rows: Sequence[Row]) -> list[Value]:
    codes = MissingCodes(spec.missing_in(column))
    filled = [row for row in rows if row[column].lower() not in NO_VALUE and row[column] not in codes]
    numeric = [row for row in filled if is_number(row[column])]
    if column in spec.continuous or (column not in spec.categorical and 2 * len(numeric) > len(filled)):
        numbers = Numbers(path, commas_are_decimal=False)
        parsed = numbers.parse([row.line for row in filled], [row[column] for row in filled])
        numbers.check_marks()
        for row in (row for row, value in zip(filled, parsed, strict=True) if not np.isfinite(value)):
            raise InputError(
                f"{path}, line {row.line}: {column} is {row[column]!r}. Leave a missing value blank, or name "
                "it in `missing` under `[items]`."
            )
    spellings: dict[Value, Value] = {}
    for row in () if column in (*spec.categorical, *spec.continuous) else numeric:
        if (first := spellings.setdefault(fact_key(row[column]), own := fact_key(row[column], True))) != own:
            raise InputError(
                f"{path}: {first} and {own} in {column!r} could be two categories or one amount. List the "
                "column under `categorical` or `continuous` in [items]."
            )
    values = {row.line: fact_key(row[column], column in spec.categorical) for row in filled}
    return [values.get(row.line) for row in rows]
