"""Tables of choices among three items: which of two is more like a reference, or which is the odd one out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.arrays.array_files import SUFFIXES, open_tree
from alignbase.ingest.arrays.variables import named_positions, select
from alignbase.ingest.brain.pairing import owners
from alignbase.ingest.files import distinct_names, in_series
from alignbase.ingest.labels import check_item_count, row_labels
from alignbase.ingest.missing_codes import Missing, MissingCodes
from alignbase.ingest.tables.long_tables import (
    MAX_JUDGEMENTS,
    LongTable,
    as_integer,
    cells_where,
    item_places,
    open_long_table,
)
from alignbase.ingest.tables.numeric_tables import is_blank
from alignbase.ingest.tables.spreadsheets import TOP_LINES, as_text
from alignbase.ingest.tables.triplet_columns import LAYOUTS, SHOWN, TripletColumns, header_at, triplet_columns
from alignbase.labelled.items import item_key, positions
from alignbase.labelled.triplets import Triplets, TripletTask


@dataclass(frozen=True, eq=False)
class TripletChoices:
    """`participants` has a name for each choice. `n_left_out` rows had no answer, or no three items."""

    triplets: Triplets
    participants: pl.Series
    n_left_out: int


def read_triplets(
    paths: Sequence[Path],
    *,
    items: Sequence[str] | None = None,
    key: Sequence[str] = (),
    task: TripletTask | None = None,
    columns: Mapping[str, str] | None = None,
    missing: Missing = None,
) -> TripletChoices:
    """Read and join tables of choices. Each file is a participant, unless it has a column for them."""
    files = dict(zip(distinct_names(paths), paths, strict=True))
    codes = MissingCodes(missing)
    owner_of = owners(paths)
    parts = []
    for name in in_series(list(files)):
        table = _open(files[name], key, columns or {})
        parts.append(_read(table, triplet_columns(table, columns or {}, task), owner_of[name], items, codes))
    if len({each.triplets.task for each in parts}) > 1:
        raise InputError(f"{paths[0]} and the other files are of two tasks. Make a target of each.")
    labels = list({item_key(x): x for each in reversed(parts) for x in each.triplets.items}.values())
    check_item_count(paths[0], len(labels))
    members = [positions(labels, x.triplets.items).astype(np.int32)[x.triplets.members] for x in parts]
    return TripletChoices(
        Triplets(tuple(labels), np.concatenate(members), parts[0].triplets.task),
        pl.concat(each.participants for each in parts),
        sum(each.n_left_out for each in parts),
    )


def _open(path: Path, key: Sequence[str], columns: Mapping[str, str]) -> LongTable:
    if path.suffix.lower() not in SUFFIXES:
        table = open_long_table(path, key, header_at, columns)
    elif columns:
        raise InputError(f"{path} is an array, which has no headings for `columns` to name.")
    else:
        table = _open_array(path, key)
    if not table.sample:
        raise InputError(f"{path} has no row with three items.")
    return table


def _open_array(path: Path, key: Sequence[str]) -> LongTable:
    """Open an array of three columns, or of three rows, as a table without a header."""
    found = select(path, open_tree(path), key, None, "rdms")
    named_positions(path, None, 1, found.unused_key)
    if len(found.arrays) > 1:
        raise InputError(f"{path} holds several arrays. Set `key` to one of {listing(found.arrays)}.")
    (array,) = found.arrays.values()
    if len(array.shape) != 2 or 3 not in array.shape:
        raise InputError(
            f"{path} has shape {array}, but triplets need three columns, with the item left over last. "
            "With an answer or a participant in a fourth, save them as a table with a header."
        )
    if array.size > 3 * MAX_JUDGEMENTS:
        raise InputError(f"{path} has more than {MAX_JUDGEMENTS:,} rows, which is the limit.")
    values = array.load(path) if array.shape[1] == 3 else array.load(path).T
    if (values % 1 > 0).any():
        raise InputError(f"{path} must number the items of its triplets, but has fractions.")

    def cells(row: np.ndarray) -> list[str]:
        return ["" if math.isnan(value) else as_text(value) for value in row.tolist()]

    sample = list(map(cells, values[:TOP_LINES]))
    return LongTable(
        path, [], sample, enumerate(map(cells, values), 1), labels=next(iter(found.labels), None)
    )


def _read(
    table: LongTable, layout: TripletColumns, name: str, items: Sequence[str] | None, codes: MissingCodes
) -> TripletChoices:
    path = table.path
    answer = "third" if layout.answer is None else "answer"
    answered, n_left_out = table.read(layout.places, SHOWN, answer, codes, is_choice=True)
    n_rows = len(answered) + n_left_out
    if layout.answer is None:
        answered = _without_codes(path, answered, codes)
    first, second, third = map(pl.col, SHOWN)
    rows = answered.filter((first != second) & (first != third) & (second != third))
    if rows.is_empty() or 2 * len(rows) < len(answered):
        raise InputError(f"{path}: most rows have no answer, or one item twice. {table.described} {LAYOUTS}")
    if layout.answer is not None:
        rows = _left_over_last(rows, _chosen_places(table, layout, rows), layout.task)
    if table.labels:
        items = row_labels(path, table.labels, items, repeats=False)
    labels, members = item_places(path, rows, SHOWN, items)
    counts = np.bincount(members.ravel())
    if not table.header and counts[members[0]].max() == 1 and np.median(counts) > 3:
        raise ColumnsError(f"{path}: its first row seems to be a header, since none of it recurs. {LAYOUTS}")
    # Two spellings of one label, such as 7 and 7.0, are one item too.
    distinct = np.count_nonzero(np.diff(np.sort(members)), axis=1) == 2
    people = pl.repeat(name, len(rows), eager=True) if layout.participant is None else rows["participant"]
    return TripletChoices(
        Triplets(labels, members[distinct], layout.task),
        people.filter(distinct),
        n_rows - int(distinct.sum()),
    )


def _without_codes(path: Path, rows: pl.DataFrame, codes: MissingCodes) -> pl.DataFrame:
    """Where the order of the items is the answer, a code for no answer stands in an item's place."""
    shown_first = set(rows["first"].unique())

    def is_code(cell: str) -> bool:
        return cell in codes or (is_blank(cell) and cell not in shown_first)

    rows = rows.filter(~pl.any_horizontal(cells_where(rows, name, is_code) for name in SHOWN))
    codes.check_labels(str(path), {cell for name in SHOWN for cell in rows[name].unique()})
    return rows


def _chosen_places(table: LongTable, layout: TripletColumns, rows: pl.DataFrame) -> np.ndarray:
    """Return each answer's place among the options, from 0. It is an item, a heading or a number."""
    skipped = int(layout.task == "reference")
    options = SHOWN[skipped:]

    def plain(name: str) -> pl.Series:
        return rows[name].replace({cell: item_key(as_integer(cell)) for cell in rows[name].unique()})

    given = plain("answer")
    is_item = np.column_stack([(plain(option) == given).to_numpy() for option in options])
    if is_item.any(axis=1).all():
        return is_item.argmax(axis=1)
    namings = [
        [item_key(table.header[place]) for place in layout.shown[skipped:]],
        [str(place + 1) for place in range(len(options))],
        [str(place) for place in range(len(options))],
    ]
    fitting = [names for names in namings if given.is_in(names).all()]
    if len(fitting) > 1:
        raise InputError(
            f"{table.path}: its answers could count the options from 0 or from 1. Write the chosen items."
        )
    if fitting:
        return given.cast(pl.Enum(fitting[0])).to_physical().to_numpy().astype(np.int64)
    readings = [is_item.any(axis=1), *(given.is_in(names).to_numpy() for names in namings)]
    fits = np.asarray(max(readings, key=np.sum))
    line, answer = rows["line", "answer"].row(int(fits.argmin()))
    raise InputError(
        f"{table.path}, line {line}: the answer {answer!r} is not like the others. Each must be one of the "
        f"row's {len(options)} options, or else each its heading or its place, counted from 0 or from 1. "
        "If it means no answer, name it in `missing`."
    )


def _left_over_last(rows: pl.DataFrame, place: np.ndarray, task: TripletTask) -> pl.DataFrame:
    """Move the item that was left over to the end. `place` is the chosen option's."""
    last = pl.lit(pl.Series(2 - place if task == "reference" else place))
    first, second, third = map(pl.col, SHOWN)
    return rows.with_columns(
        first=pl.when(last == 0).then(third).otherwise(first),
        second=pl.when(last == 1).then(third).otherwise(second),
        third=pl.when(last == 0).then(first).when(last == 1).then(second).otherwise(third),
    )
