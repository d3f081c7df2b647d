"""The cells of a text table or a workbook, as text, a line at a time."""

import csv
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from alignbase.errors import InputError
from alignbase.ingest.files import MAX_PARSED_BYTES, MAX_TABLE_BYTES, check_size

Line = tuple[int, list[str]]

WORKBOOKS = (".xlsx", ".xlsm")
# How far down a header, or the first row of numbers, is looked for.
TOP_LINES = 30


def text_lines(path: Path, delimiter: str) -> Iterator[Line]:
    """Each line that is not blank, with its number. A space as delimiter stands for any run of spaces."""
    with path.open(encoding="utf-8-sig") as stream:
        source = (line.strip() for line in stream) if delimiter == " " else stream
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
        number = 1
        try:
            for cells in reader:
                if "\0" in "".join(cells[:2]):
                    raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8').")
                if any(cell.strip() for cell in cells):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, line {number}: {error}. A cell that starts with a quotation mark must end with "
                "one, and those inside it must be doubled."
            ) from error


def without_margin(path: Path, lines: Iterable[Line]) -> Iterator[Line]:
    """Drop the empty columns to the left of a table. A title above it may stand in them."""
    lines = iter(lines)
    top = list(islice(lines, TOP_LINES))
    filled = [[place for place, cell in enumerate(cells) if cell.strip()] for _, cells in top]
    n_titles = next((at for at, places in enumerate(filled) if len(places) > 1), 0)
    margin = min((places[0] for places in filled[n_titles:]), default=0)
    if not margin:
        return chain(top, lines)

    def cut(line: Line) -> Line:
        number, cells = line
        if any(cell.strip() for cell in cells[:margin]):
            raise InputError(f"{path}, line {number}: a cell stands to the left of the table.")
        return number, cells[margin:]

    body = [line for line, places in zip(top, filled, strict=True) if places[0] >= margin]
    return map(cut, chain(body, lines))


def as_text(value: object) -> str:
    """A typed cell as it reads on screen: 7, not 7.0."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else value.decode() if isinstance(value, bytes) else str(value)


def workbook_sheets(path: Path) -> dict[str, list[Line]]:
    """The lines of each visible sheet that has any."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), MAX_PARSED_BYTES)
    sheets = {}
    with path.open("rb") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and validation rules
        for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # some programs store a wrong extent
            rows = ([as_text(value) for value in row] for row in sheet.iter_rows(values_only=True))
            lines = [(number, row) for number, row in enumerate(rows, 1) if "".join(row).strip()]
            if lines:
                width = max(len(row) for _, row in lines)
                sheets[sheet.title] = [(number, row + [""] * (width - len(row))) for number, row in lines]
    return sheets


def read_parquet(path: Path, limit: int) -> Any:
    """The Arrow table, unless its footer counts more values than fit in `limit` bytes."""
    import pyarrow.parquet as pq

    footer = pq.read_metadata(path)
    groups = map(footer.row_group, range(footer.num_row_groups))
    values = sum(group.column(column).num_values for group in groups for column in range(footer.num_columns))
    check_size(path, 8 * values, limit)
    return pq.read_table(path)


def parquet_lines(path: Path) -> list[Line]:
    """The column names as line 0, then each row."""
    table = read_parquet(path, MAX_TABLE_BYTES)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return list(enumerate([table.column_names, *([as_text(value) for value in row] for row in rows)]))
