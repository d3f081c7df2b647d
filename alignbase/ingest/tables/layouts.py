"""Telling a table's labels from its values, in tables of features and of RDMs."""

import math
import re
from collections.abc import Collection, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import Array, Tree
from alignbase.ingest.arrays.variables import Variables
from alignbase.ingest.labels import LABEL_NAMES, absent, checked_labels, is_counter, same_items
from alignbase.ingest.tables.numeric_tables import NumericTable, are_ids, is_number, is_text, read_grid
from alignbase.ingest.tables.text_columns import NOT_FEATURES, labels_and_numbers
from alignbase.labelled.items import positions

_ID_HEADER = re.compile(
    r"(?:^|[\W_])(?i:id|no|nr|num|number|index|idx)\.?$|[a-z](?:ID|Id|No|Num|Number|Index)$"
)
_FEWEST_TO_COUNT = 6


def table_of_features(
    path: Path,
    key: Sequence[str],
    items: Sequence[str] | None,
    axes: Sequence[str],
    blanks: Collection[str] = (),
) -> Variables:
    """Read a table with a row (or by `axes` a column) for each item, with or without a header and labels."""
    by_column = "item" in axes[1:] or "trial" in axes[1:]
    choose = partial(labels_and_numbers, path, items, "other" if by_column else "features")
    grid = read_grid(path, key, choose, long_width=math.inf if by_column else 0, blanks=blanks)
    grid = grid.transposed() if by_column else grid
    header = _has_header(grid, items) or ("time" in axes and grid.top[0].lower() in ("", *NOT_FEATURES))
    side = grid.side if header else [grid.top[0], *grid.side]
    labelled = _has_labels(path, grid, side, header, items)
    if header and labelled and (extra := [name for name in grid.top[1:] if name.lower() in NOT_FEATURES]):
        raise InputError(
            f"{path}: the column {extra[0]!r} is not a feature. Put labels first, in one column."
        )
    values = grid.values(header=header, labelled=labelled)
    names = grid.top[labelled:] if header else []
    if not by_column:
        _check_no_ids(path, names, values)
    beside: dict[str, Tree] = {"channel": [] if is_counter(names) else names}
    if "time" in axes and names:
        beside = {"time": Array.of(grid.numbers.parse(repeat(grid.lines[0]), names))}
    array = Array.of(values.T if by_column else values)
    return Variables({"": array}, [side] if labelled else [], beside=beside)


def _check_no_ids(path: Path, names: Sequence[str], values: np.ndarray) -> None:
    """Refuse a column that numbers the items, which would outweigh the features beside it."""
    if len(names) < 2 or len(values) < _FEWEST_TO_COUNT:
        return
    counts_rows = np.isin(values[0], (0, 1)) & (values[-1] - values[0] == len(values) - 1)
    for place, name in enumerate(names):
        is_called_id = bool(_ID_HEADER.search(name))
        if is_called_id or counts_rows[place]:
            column = values[:, place]
            are_distinct = not (column % 1).any() and len(np.unique(column)) == len(column)
            if are_distinct and (is_called_id or (np.diff(column) == 1).all()):
                raise InputError(
                    f"{path}: the column {name!r} numbers the rows, and would count as a feature. Delete it. "
                    "If it is a fact about the items, put it in the table of `[items]`."
                )


def _is_whole(values: np.ndarray) -> bool:
    return not any(np.nansum(row % 1) for row in values)


def _has_header(grid: NumericTable, items: Sequence[str] | None) -> bool:
    corner, across = grid.top[0], grid.top[1:]
    if grid.has_header or 2 * sum(map(is_text, across or grid.top)) >= len(across or grid.top):
        return True
    if not are_ids(across):
        return False
    if not corner or (corner.lower() in LABEL_NAMES and not _is_whole(grid.body)):
        return True
    numbered = is_counter(grid.top) or (is_text(corner) and is_counter(across))
    return numbered and (len(items) == len(grid.side) if items else not _is_whole(grid.body))


def _has_labels(
    path: Path, grid: NumericTable, side: Sequence[str], header: bool, items: Sequence[str] | None
) -> bool:
    if (header and grid.top[0].lower() in ("", *NOT_FEATURES)) or 2 * sum(map(is_text, side)) >= len(side):
        return True
    if not are_ids(side):
        return any(map(is_text, side)) if items is None else list(side) == list(items)
    may_be_labels = items is None or same_items(side, items)
    if may_be_labels and not grid.could_be_values(side):
        return True
    if may_be_labels or is_counter(side) or not _is_whole(grid.body):
        raise InputError(
            f"{path}: the first column ({listing(side, 3)}) could be item ids or a feature. "
            "Give it the header 'item' or remove it; if it is a feature, write it as 1.0, 2.0."
        )
    return False


def _stack_of_pairs(grid: NumericTable) -> Variables:
    """Read a table of condensed RDMs, without the names or numbers of its rows and columns."""
    corner, across = grid.top[0], grid.top[1:]
    header = grid.has_header or all(map(is_text, across or grid.top)) or is_counter(grid.top)
    header = header or (not is_number(corner) and is_counter(across))
    labelled = all(map(is_text, grid.side)) or (not corner if header else is_counter([corner, *grid.side]))
    return Variables({"": Array.of(grid.values(header=header, labelled=labelled))})


def table_of_rdms(
    path: Path,
    key: Sequence[str],
    items: Sequence[str] | None,
    axes: Sequence[str],
    blanks: Collection[str] = (),
) -> Variables:
    """Read a table of RDMs. Its shape tells labels from values, since labels may be numbers too."""
    choose = partial(labels_and_numbers, path, items, "other" if "pair" in axes else "square")
    grid = read_grid(path, key, choose, long_width=math.inf if "pair" in axes else 3, blanks=blanks)
    if "pair" in axes and len(axes) > 1:
        return _stack_of_pairs(grid)
    height, width = len(grid.side) + 1, len(grid.top)
    corner, across = grid.top[0], grid.top[1:]
    if width == 1 or height == 1:
        header, labelled = is_text(corner), False
    elif height == width:
        # An empty corner may also be the start of a blank diagonal.
        has_labels = any(map(is_text, across)) or bool(items and same_items(across, items))
        if not has_labels and are_ids(across) and len(items or ()) != height:
            if not is_text(corner) and np.isnan(grid.body.diagonal()).all() and grid.could_be_values(across):
                raise InputError(
                    f"{path}: the first row ({listing(across, 3)}) could be item ids or ranks. "
                    "If they are ids, write 'item' in the corner; if not, set `items`."
                )
            has_labels = True
        header = labelled = is_text(corner) or (not is_number(corner) and has_labels)
    else:
        header, labelled = height == width + 1 or grid.has_header, height == width - 1
        if not header and not labelled and any(map(is_text, (*grid.top, *grid.side))):
            raise InputError(
                f"{path} has {height:,} rows and {width:,} columns with its labels: not a square RDM."
            )
    values = grid.values(header=header, labelled=labelled)
    rows = ([] if header else [corner]) + grid.side if labelled else None
    columns = grid.top[labelled:] if header and width > 1 else None
    if columns and is_counter([column.removeprefix("V") for column in columns]) and columns[0] == "V1":
        columns = None  # R's stand-ins
    if rows and columns and rows != columns:
        rows, columns = list(checked_labels(path, rows)), list(checked_labels(path, columns))
        if same_items(rows, columns):
            values = values[:, positions(columns, rows)]
        elif is_counter(rows):
            rows = columns
        elif not is_counter(columns):
            odd = [*absent(rows, columns), *absent(columns, rows)]
            raise InputError(f"{path} labels its rows and its columns differently: {listing(odd)}.")
    return Variables({"": Array.of(values)}, [labels] if (labels := rows or columns) else [])
