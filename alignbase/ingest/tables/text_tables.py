"""Tables with named columns, and lists of labels, as people save them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.files import MAX_TABLE_BYTES, reading
from alignbase.ingest.labels import checked_labels
from alignbase.ingest.tables.spreadsheets import (
    TOP_LINES,
    WORKBOOKS,
    Line,
    parquet_lines,
    text_lines,
    workbook_sheets,
)
from alignbase.labelled.items import item_key

MAX_ROWS = 1_000_000


@dataclass(frozen=True)
class Row:
    """One row of a table. `cells` holds the columns that the file has, unstripped, under our names."""

    line: int
    cells: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "").strip()


def read_table(
    path: Path,
    *,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    with_others: bool = False,
) -> list[Row]:
    """The rows of a CSV, TSV, Excel or Parquet table, as text.

    The `required` columns must exist, though their cells may be empty. `columns` maps our names to the
    file's; a name mapped to "" is not read. Headers match whatever their case, and may follow a title.
    `with_others` adds the remaining columns, under their own headings.
    """
    columns = columns or {}
    known = [*required, *optional]
    if unknown := [name for name in columns if name not in known]:
        raise InputError(f"{path}: `columns` sets {listing(unknown)}, but can only set {listing(known)}.")
    if dropped := [name for name in required if columns.get(name) == ""]:
        raise InputError(f"{path}: `columns` cannot leave out {listing(dropped)}.")
    headings = {name: heading for name in known if (heading := columns.get(name, name))}
    needed = [heading for name, heading in headings.items() if name in required or name in columns]

    with reading(path, "a table", MAX_TABLE_BYTES):
        (_, header), lines = _find_header(path, needed, list(headings.values()))
        keys = [_heading_key(cell) for cell in header]
        if twice := [heading for heading in headings.values() if keys.count(_heading_key(heading)) > 1]:
            raise InputError(f"{path} has more than one column called {listing(twice)}.")
        places = {
            name: keys.index(_heading_key(heading))
            for name, heading in headings.items()
            if _heading_key(heading) in keys
        }
        if with_others:
            taken = set(places.values())
            places |= {
                cell: at for at, cell in enumerate(header) if keys[at] not in ("", *known) and at not in taken
            }
        width = max(position for position, key in enumerate(keys, 1) if key)
        rows: list[Row] = []
        for number, cells in lines:
            if width > 1 and cells == header:  # files joined end to end
                continue
            if extra := [cell for cell in cells[width:] if cell.strip()]:
                raise InputError(
                    f"{path}, line {number}: {listing(extra)} stands beyond the last column. "
                    "Put quotation marks around text that contains the separator."
                )
            if len(rows) == MAX_ROWS:
                raise InputError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
            cells = cells + [""] * (width - len(cells))
            rows.append(Row(number, {name: cells[place] for name, place in places.items()}))
    if not rows:
        raise InputError(f"{path} has a header but no rows.")
    return rows


def read_labels(path: Path, repeats: bool = False) -> tuple[str, ...]:
    """Item labels in the file's order: one a line, or the `item` column of a table."""
    with reading(path, "a list of labels", MAX_TABLE_BYTES):
        if path.suffix.lower() in (".csv", ".tsv", ".parquet", *WORKBOOKS):
            labels = _column_of_labels(path)
        else:
            lines = path.read_text(encoding="utf-8-sig").split("\n")
            labels = [line.strip() for line in lines if line.strip()]
            if len(labels) == 1:
                labels = _row_of_labels(path)
            if broken := [label for label in labels if "\t" in label or "\0" in label]:
                raise InputError(f"{path} must be UTF-8 text with one label a line, but has {broken[0]!r}.")
    if not labels:
        raise InputError(f"{path} is empty.")
    return checked_labels(path, labels, repeats)


def _column_of_labels(path: Path) -> list[str]:
    readings = _readings(path)
    if any(_heading_key(cell) == "item" for _, top, _ in readings for cell in _first_wide_line(top)):
        return [row["item"] for row in read_table(path, required=["item"])]
    if not readings:
        return []
    if len(readings[0][1]) == 1 and (len(readings) == 1 or path.suffix.lower() not in WORKBOOKS):
        return _row_of_labels(path)
    _, top, rest = readings[0]
    rows = [[cell for cell in cells if cell.strip()] for number, cells in (*top, *rest) if number]
    if any(len(row) != 1 for row in rows) or (path.suffix.lower() in WORKBOOKS and len(readings) > 1):
        raise InputError(f"{path} has several columns or sheets. Give the labels the header 'item'.")
    return [row[0] for row in rows]


def _row_of_labels(path: Path) -> list[str]:
    """The labels of a file that has them all on its one line."""
    labels = max((_first_wide_line(top) for _, top, _ in _readings(path)), key=len)
    if len(labels) == 1:
        raise InputError(f"{path} holds just one label, {labels[0][:60]!r}. Put one label on each line.")
    return labels


def _heading_key(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", item_key(heading))


def _first_wide_line(lines: Sequence[Line]) -> list[str]:
    """The likeliest header: the first line with several cells, or else the first line."""
    filled = [[cell.strip() for cell in cells if cell.strip()] for _, cells in lines]
    return next((cells for cells in filled if len(cells) > 1), filled[0] if filled else [])


def _readings(path: Path) -> list[tuple[str, list[Line], Iterator[Line]]]:
    """Each way to read the file (a sheet, or a delimiter): its name, its top lines and the rest."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: save this spreadsheet as .xlsx or as CSV.")
    if suffix == ".parquet":
        lines = iter(parquet_lines(path))
        return [("", [next(lines)], lines)]
    if suffix in WORKBOOKS:
        sheets = workbook_sheets(path).items()
        return [(name, lines[:TOP_LINES], iter(lines[TOP_LINES:])) for name, lines in sheets]
    readings: list[tuple[str, list[Line], Iterator[Line]]] = []
    for delimiter in "\t,;|" if suffix in (".tsv", ".txt") else ",;\t|":
        top: list[Line] = []
        with suppress(InputError):  # a wrong delimiter misplaces quotes; the right one raises again below
            top.extend(islice(text_lines(path, delimiter), TOP_LINES))
        readings.append((delimiter, top, islice(text_lines(path, delimiter), len(top), None)))
    return readings


def _find_header(path: Path, needed: Sequence[str], wanted: Sequence[str]) -> tuple[Line, Iterable[Line]]:
    """The first line that has all the needed headings and the most of the wanted, and the lines below it."""
    readings = _readings(path)
    found = []
    for name, top, rest in readings:
        counts = []
        for _, cells in top:
            keys = {_heading_key(cell) for cell in cells}
            complete = all(_heading_key(heading) in keys for heading in needed)
            counts.append(complete * sum(_heading_key(heading) in keys for heading in wanted))
        if any(counts):
            position = counts.index(max(counts))
            found.append(((max(counts), -top[position][0]), name, top[position:], rest))
    if not found:
        if readings and not any(top for _, top, _ in readings):
            next(readings[0][2], None)  # raises the reason, unless the file is empty
        present = max((_first_wide_line(top) for _, top, _ in readings), key=len, default=[])
        if not present:
            raise InputError(f"{path} is empty.")
        keys = {_heading_key(cell) for cell in present}
        missing = dict.fromkeys(heading for heading in needed or wanted if _heading_key(heading) not in keys)
        raise ColumnsError(
            f"{path} has no column {listing(missing)}. Its columns are {listing(present, 30)}."
        )
    if len(found) > 1 and path.suffix.lower() in WORKBOOKS:
        sheets = listing(name for _, name, _, _ in found)
        raise InputError(f"{path} has such a table on several sheets: {sheets}. Keep one.")
    _, _, top, rest = max(found, key=lambda reading: reading[0])
    return top[0], (line for lines in (top[1:], rest) for line in lines)
