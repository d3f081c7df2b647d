"""Tables of numbers, from text, Excel or Parquet. Whether their edges are labels is for the caller to say."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import PICKLES, SUFFIXES
from alignbase.ingest.arrays.variables import matching, named_positions
from alignbase.ingest.files import MAX_ARRAY_BYTES, MAX_TABLE_BYTES, reading
from alignbase.ingest.labels import check_item_count
from alignbase.ingest.tables.spreadsheets import (
    TOP_LINES,
    WORKBOOKS,
    Line,
    as_text,
    read_parquet,
    text_lines,
    without_margin,
    workbook_sheets,
)
from alignbase.labelled.items import item_key

# Given the first row and some below it, returns the places of the columns to read, or None for all.
ColumnChoice = Callable[[list[str], list[list[str]]], list[int] | None]

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".1d")
_BLANKS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "undefined")
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def as_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or is how R, Python, JavaScript or Excel write that it has no value."""
    return cell.strip().lower() in _BLANKS


def is_text(cell: str) -> bool:
    return not is_number(cell) and not is_blank(cell)


def is_word(cell: str) -> bool:
    return is_text(cell) and any(map(str.isalpha, cell))


def are_ids(cells: Sequence[str]) -> bool:
    """Whether these are distinct whole numbers, which might be labels as well as values."""
    return all(cell.isdecimal() for cell in cells) and len(set(cells)) == len(cells)


class Numbers:
    """Turns cells into floats, and sees that one file keeps to one decimal mark."""

    def __init__(self, path: Path, commas_are_decimal: bool) -> None:
        self.path, self.commas_are_decimal = path, commas_are_decimal
        self.examples: dict[str, str] = {}

    def parse(self, lines: Iterable[int], cells: Sequence[str]) -> np.ndarray:
        joined = "".join(cells)
        for mark in ".,":
            if mark in joined and mark not in self.examples:
                places = zip(lines, cells, strict=False)
                self.examples[mark] = next(
                    f"{cell!r} on line {line}" for line, cell in places if mark in cell
                )
        if "_" not in joined:  # which Python reads as a digit separator
            with suppress(ValueError):
                return np.array(cells, dtype=np.float64)
        return np.array([self._number(line, cell.strip()) for line, cell in zip(lines, cells, strict=False)])

    def _number(self, line: int, cell: str) -> float:
        if is_blank(cell):
            return np.nan
        if not is_number(cell):
            raise InputError(f"{self.path}, line {line}: {cell!r} is not a number.")
        if "," in cell and not _THOUSANDS.fullmatch(cell):
            self.commas_are_decimal = True
        return as_number(cell)

    def check_marks(self) -> None:
        if "," in self.examples and ("." in self.examples or not self.commas_are_decimal):
            raise InputError(
                f"{self.path}: the decimal mark is unclear in {' and '.join(self.examples.values())}. "
                "Save the numbers with one decimal mark and no thousands separator."
            )


@dataclass(frozen=True)
class NumericTable:
    """The first row and the first column (below that row) as text, and the `body` between them as numbers."""

    top: list[str]
    side: list[str]
    body: np.ndarray
    lines: Sequence[int]
    numbers: Numbers
    has_header: bool = False

    def could_be_values(self, ids: Sequence[str]) -> bool:
        """Whether whole numbers at the edge look like the body, as in a table of ranks (tied or not)."""
        largest = np.nanmax(self.body, initial=0)
        return 2 * largest > max(map(int, ids)) and not any(np.nansum(row % 0.5) for row in self.body)

    def transposed(self) -> "NumericTable":
        lines = [self.lines[0]] * len(self.top)
        return NumericTable([self.top[0], *self.side], self.top[1:], self.body.T, lines, self.numbers)

    def values(self, *, header: bool, labelled: bool) -> np.ndarray:
        """The numbers, without the first row if it is a `header` and the first column if `labelled`."""
        values = self.body
        if not labelled:
            values = np.hstack([self.numbers.parse(self.lines[1:], self.side)[:, None], values])
        if not header:
            values = np.vstack([self.numbers.parse(repeat(self.lines[0]), self.top[labelled:]), values])
        self.numbers.check_marks()
        return values


def read_grid(
    path: Path,
    key: Sequence[str],
    choose: ColumnChoice,
    *,
    long_width: float = 0,
    blanks: Collection[str] = (),
) -> NumericTable:
    """A table of numbers. `key` names a workbook's sheet, and `blanks` are texts that stand for no value.

    Rows are held to the item limit, unless the table has at most `long_width` columns.
    """
    suffix = path.suffix.lower()
    if suffix in PICKLES:
        raise InputError(f"{path} is a pickle, which could run code. Save it as .npy, .npz or HDF5.")
    if suffix not in (*TEXT_SUFFIXES, *WORKBOOKS, ".parquet") and not path.is_dir():
        formats = ", ".join((*SUFFIXES, *TEXT_SUFFIXES[:3], ".xlsx", ".parquet"))
        raise InputError(f"{path} is not in a format that alignbase reads: {formats}.")
    with reading(path, "a table of numbers", MAX_TABLE_BYTES if suffix in WORKBOOKS else MAX_ARRAY_BYTES):
        if suffix in WORKBOOKS:
            return _grid(path, _chosen(path, sheet_lines(path, key), choose, blanks), False, long_width)
        named_positions(path, None, 1, key)
        if suffix == ".parquet":
            return _parquet_grid(path, choose)
        delimiter = max("\t;, ", key=lambda candidate: _fit(path, candidate))
        lines = _chosen(path, without_margin(path, text_lines(path, delimiter)), choose, blanks)
        grid = _grid(path, lines, delimiter == ";", long_width)
    first = delimiter.join(grid.top[:3])
    if re.fullmatch(r"-?\d+,\d+", first) and not grid.numbers.examples and "." not in "".join(grid.side):
        raise InputError(
            f"{path}: {first!r} could be one number or two. Use decimal points, or add a header."
        )
    return grid


def sheet_lines(path: Path, key: Sequence[str], needs_numbers: bool = True) -> list[Line]:
    """The sheet that `key` names, or else the one that has numbers, or the only one."""
    sheets = workbook_sheets(path)
    names = [
        name for name, lines in sheets.items() if key or any(map(is_number, chain(*dict(lines).values())))
    ]
    names = names if names or needs_numbers else list(sheets)
    if key:
        names = [names[position] for position in matching(path, names, "/".join(key))]
    if len(names) > 1:
        raise InputError(f"{path} has several sheets. Set `key` to one of {listing(names)}.")
    return list(without_margin(path, sheets[names[0]] if names else []))


def _fit(path: Path, delimiter: str) -> int:
    """How many of the first lines a delimiter splits into numbers."""
    fitting = 0
    with suppress(InputError):
        for _, cells in islice(text_lines(path, delimiter), TOP_LINES):
            sample = cells[1:20]
            fitting += any(map(is_number, sample)) and 2 * sum(map(is_text, sample)) <= len(sample)
    return fitting


def _without_titles(lines: Iterable[Line]) -> Iterator[Line]:
    """Skip comments, and lines of text above the header or the numbers."""
    rest = (line for line in lines if not (line[1][0].startswith("#") and _is_title(line[1])))
    top = list(islice(rest, TOP_LINES))
    width = max((len(cells) for _, cells in top if any(map(is_number, cells))), default=0)
    for position, (_, cells) in enumerate(top):
        filled = [cell for cell in cells if cell.strip()]
        is_title = is_text(filled[0]) and (len(filled) < width - 1 or len(cells) > width + 1)
        if not (is_title and _is_title(cells)):
            return chain(top[position:], rest)
    return iter(())


def _is_title(cells: Sequence[str]) -> bool:
    return not any(map(is_number, cells[1:])) or cells[0] == "#" or any(map(is_text, cells[1:]))


def _chosen(
    path: Path, source: Iterable[Line], choose: ColumnChoice, blanks: Collection[str]
) -> Iterator[Line]:
    """Return the lines below any title, with the chosen columns and without the `blanks`."""
    if blanks:
        source = ((number, ["" if item_key(x) in blanks else x for x in cells]) for number, cells in source)
    lines = _without_titles(line for line in source if any(map(str.strip, line[1])))
    start = list(islice(lines, TOP_LINES))
    if len(start) < 3:
        return iter(start)
    top, *rows = ([cell.strip() for cell in cells] for _, cells in start)
    width = len(rows[0])
    if len(top) + 1 == width:  # R leaves out the corner
        top = ["", *top]
    places = choose(top, rows) if all(len(row) == width for row in (top, *rows)) else None
    if places is None:
        return chain(start, lines)

    def cut(line: Line) -> Line:
        number, cells = line
        if len(cells) != width:
            raise InputError(
                f"{path}, line {number}: {len(cells):,} cells, but line {start[1][0]} has {width:,}."
            )
        return number, [cells[place] for place in places]

    return map(cut, chain([(start[0][0], top)], start[1:], lines))


def _grid(path: Path, lines: Iterator[Line], commas_are_decimal: bool, long_width: float) -> NumericTable:
    first, top = next(lines, (0, []))
    numbers, top = Numbers(path, commas_are_decimal), [cell.strip() for cell in top]
    numbered, side, rows, width, filled = [first], [], [], 0, 1
    for number, cells in lines:
        width = width or len(cells)
        if len(cells) != width:
            raise InputError(
                f"{path}, line {number}: {len(cells):,} cells, but line {numbered[1]} has {width:,}."
            )
        numbered.append(number)
        side.append(cells[0].strip())
        if width > 1:
            rows.append(numbers.parse(repeat(number), cells[1:]))
            filled = max(filled, next(place for place in range(width, 0, -1) if cells[place - 1].strip()))
        if filled > long_width:
            check_item_count(path, len(side))
    if not side and (not top or any(map(is_text, top[1:] or top))):
        raise InputError(f"{path} holds no row of numbers.")
    if len(top) + 1 == width == filled and (any(map(is_text, top[1:])) or are_ids(top)):
        top = ["", *top]  # R leaves out the corner
    elif side and len(top) != width and (any(top[width:]) or len(top) < filled):
        raise InputError(f"{path}, line {first}: {len(top):,} cells, but line {numbered[1]} has {width:,}.")
    # Spreadsheets save empty columns on the right.
    filled = max(filled, max(place for place, cell in enumerate(top, 1) if cell))
    body = np.array([row[: filled - 1] for row in rows]) if filled > 1 else np.empty(0)
    return NumericTable(top[:filled], side, body.reshape(len(side), filled - 1), numbered, numbers)


def _parquet_grid(path: Path, choose: ColumnChoice) -> NumericTable:
    """Labels in any one column, and either a column for each feature or one column of lists."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    check_item_count(path, pq.read_metadata(path).num_rows)
    table = read_parquet(path, MAX_ARRAY_BYTES)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    lists = [name for name, column in columns.items() if pa.types.is_nested(column.type)]
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_nested)
    labels = [name for name, column in columns.items() if not any(test(column.type) for test in numeric)]
    index = [
        name
        for name in (table.schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(name, str)
    ]
    if len(labels) > 1:
        names = [*labels, *(name for name in columns if name not in labels)]
        rows = table.select(names).slice(0, TOP_LINES).to_pylist()
        cells = [["0" if name in lists else as_text(row[name]) for name in names] for row in rows]
        if places := choose(names, cells):
            columns = {names[place]: columns[names[place]] for place in places}
            labels = [name for name in labels if name in columns]
    if len(labels) > 1 or len(lists) > 1 or (lists and len(columns) > 2):
        raise InputError(
            f"{path} must have one column of labels and the rest numbers, but has {listing(columns)}."
        )
    first = (labels or index or [name for name in columns if name not in lists] or [""])[0]
    side = [as_text(value) for value in columns.pop(first).to_pylist()] if first else []
    columns = {name: column for name, column in columns.items() if name not in index}
    if lists:
        body = np.stack(list(columns[lists[0]].to_numpy()))
        names = list(map(str, range(body.shape[1])))
    else:
        body, names = np.column_stack([column.to_numpy() for column in columns.values()]), list(columns)
    corner = "" if labels or index or lists else first
    side = side or [str(number) for number in range(len(body))]
    return NumericTable(
        [corner, *names], side, body, range(len(body) + 1), Numbers(path, False), has_header=True
    )
