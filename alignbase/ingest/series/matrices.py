"""Arrays whose rows are in time, and so need no labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import SUFFIXES, Array, Tree, fields_of, is_data, open_tree
from alignbase.ingest.files import in_series
from alignbase.ingest.tables.numeric_tables import are_ids, is_text, read_grid
from alignbase.ingest.tables.spreadsheets import WORKBOOKS


@dataclass(frozen=True, eq=False)
class NumberTable:
    """A table's columns of numbers, shape (n_rows, n_columns), with their `headings` if it has any."""

    values: np.ndarray
    headings: list[str] | None


def is_table(path: Path) -> bool:
    return path.suffix.lower() not in SUFFIXES


def read_variables(path: Path, key: Sequence[str]) -> dict[str, Array | list[Array]]:
    """Return the variables that `key` names, or all. Each is an array, or the arrays of a MATLAB cell."""
    tree = open_tree(path)
    if isinstance(tree, InputError):
        raise tree
    nodes: dict[str, Tree] = fields_of(tree) if isinstance(tree, dict) else {"": tree}
    wanted = ".".join(key).replace("/", ".")
    names = [name for name in nodes if name == wanted] or [
        name for name in nodes if not key or fnmatchcase(name, wanted) or name.startswith(f"{wanted}.")
    ]
    for problem in (nodes[name] for name in names if key and isinstance(nodes[name], InputError)):
        raise problem
    found = {name: nodes[name] for name in in_series(names) if is_data(nodes[name])}
    if not found:
        having = listing((name for name, node in nodes.items() if name and is_data(node)), 30)
        if key and not having:
            raise InputError(f"`key` has no effect on {path}, which has no named arrays. Leave it out.")
        raise InputError(f"{path} has no array{f' {wanted!r}. It has {having}' if key else ''}.")
    for name, node in found.items():
        if isinstance(node, list) and not all(isinstance(cell, Array) for cell in node):
            raise InputError(f"{path}: the cells of {name!r} must each hold one array of numbers.")
    return found


def _are_labels(cells: Sequence[str], below: np.ndarray) -> bool:
    """Whether a first row holds numbers such as an atlas's: all whole and different, above fractions."""
    are_whole = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return are_whole and below.size > 0 and bool(np.mean(below[:100] % 1 == 0) < 0.2)


def read_number_table(path: Path, key: Sequence[str]) -> NumberTable:
    """Read a table without its row numbers. `key` names a workbook's sheet, or else the columns to take."""
    is_workbook = path.suffix.lower() in WORKBOOKS
    wanted = () if is_workbook else key

    def choose(top: list[str], _: list[list[str]]) -> list[int] | None:
        if lacking := [name for name in wanted if name not in top]:
            raise InputError(f"{path} has no column {listing(lacking)} for `key`. It has {listing(top, 30)}.")
        return [top.index(name) for name in wanted] or None

    grid = read_grid(path, key if is_workbook else (), choose, long_width=np.inf)
    # pandas numbers the columns from 0, and leaves the heading of its index empty.
    numbers = grid.top[grid.top[0] == "" :]
    is_counted = numbers == list(map(str, range(len(numbers))))
    is_numbered = len(grid.top) > 1 and (is_counted or _are_labels(numbers, grid.body))
    has_header = grid.has_header or any(map(is_text, grid.top)) or is_numbered
    has_index = has_header and grid.top[0] in ("", "Unnamed: 0") and are_ids(grid.side)
    values = grid.values(header=has_header, labelled=has_index)
    headings = grid.top[has_index:] if has_header and not is_counted else None
    if wanted and headings != list(wanted):  # Parquet is read whole
        places = choose(headings or [], []) or []
        return NumberTable(values[:, places], list(wanted))
    return NumberTable(values, headings)
