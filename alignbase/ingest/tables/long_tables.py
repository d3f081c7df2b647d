"""Tables with a row for each judgement. They may have millions of rows, and need not have a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.arrays.variables import named_positions
from alignbase.ingest.files import MAX_PARSED_BYTES, MAX_TABLE_BYTES, reading
from alignbase.ingest.labels import absent, checked_labels, is_counter, same_items
from alignbase.ingest.missing_codes import MissingCodes
from alignbase.ingest.tables.numeric_tables import TEXT_SUFFIXES, Numbers, is_blank, sheet_lines
from alignbase.ingest.tables.spreadsheets import (
    TOP_LINES,
    WORKBOOKS,
    Line,
    as_text,
    text_lines,
    without_margin,
)
from alignbase.labelled.items import item_key, positions

MAX_JUDGEMENTS = 20_000_000
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOKS, ".parquet")
PARTICIPANT = (
    r"(participant|subject|subj|sub|rater|worker|annotator|judge|prolific)( ?(p?id|name|number))?|pid"
)
NOUN = r"(item|word|w|stim|stimulus|image|img|picture|object|concept|condition|option|id|label|term)"
# Larger chunks keep Python's garbage collector busy, and take twice as long.
_CHUNK = 2_000
# Columns are told apart on so many cells, which reach past an experiment's instructions and practice.
_SAMPLE_CELLS = 20_000
_JSPSYCH_PLUGIN = r"[a-z-]+-response|survey-[a-z-]+"


def words(heading: str) -> str:
    """Return a heading as lower-case words and numbers, so that Word_1 and word1 are the same."""
    return " ".join(re.findall(r"\d+|[^\W\d_]+", item_key(heading)))


def as_integer(cell: str) -> str:
    """Write 7.0 and 7.000e+00 as 7. pandas and numpy.savetxt save whole numbers so."""
    if re.fullmatch(r"-?\d+([.,]0+|(\.\d+)?e\+\d\d)", cell):
        return as_text(float(cell.replace(",", ".")))
    return cell


def cells_where(rows: pl.DataFrame, name: str, test: Callable[[str], bool]) -> pl.Expr:
    """Mark the cells of a column that pass a test, which runs once for each distinct cell."""
    return pl.col(name).is_in([cell for cell in rows[name].unique() if test(cell)])


def numbered_items(header: Sequence[str]) -> list[int]:
    """Return the places of the first series of item columns, such as word1, word2 or item_a, item_b."""
    headings = list(map(words, header))
    for heading in headings:
        if start := re.fullmatch(rf"({NOUN} ?)?([1ai])", heading):
            marks = next(each for each in ("1234", "abcd", "ijkl") if each[0] == heading[-1])
            names = [heading[:-1] + mark for mark in marks]
            if names[1] in headings and (start[1] or heading != "1"):
                return [headings.index(name) for name in names if name in headings]
    return []


@dataclass(frozen=True)
class LongTable:
    """`sample` has the first rows below the `header`, which is empty if the file has none.

    `labels` are the items that a file of arrays lists beside its numbers.
    """

    path: Path
    header: list[str]
    sample: list[list[str]]
    lines: Iterator[Line]
    commas_are_decimal: bool = False
    labels: Sequence[str] | None = None

    @property
    def width(self) -> int:
        return len(self.header) or max(map(len, self.sample))

    def cells(self, place: int) -> list[str]:
        """Return a column's cells in the sample, without the empty ones."""
        return [row[place] for row in self.sample if place < len(row) and row[place]]

    def find(self, pattern: str) -> list[int]:
        return [place for place, name in enumerate(self.header) if re.fullmatch(pattern, words(name))]

    def named(self, columns: Mapping[str, str], roles: Sequence[str]) -> dict[str, int]:
        """Return the places of the columns that a study's `columns` names, and of any participant column."""
        if unknown := [role for role in columns if role not in (*roles, "participant")]:
            raise InputError(
                f"{self.path}: `columns` sets {listing(unknown)}, but can only set "
                f"{listing([*roles, 'participant'])}."
            )
        found = {role: self.find(re.escape(words(name))) for role, name in columns.items() if name}
        for role in (role for role, places in found.items() if len(places) != 1):
            raise ColumnsError(f"{self.path} needs one column called {columns[role]!r}. {self.described}")
        places = {role: each[0] for role, each in found.items()}
        if len(set(places.values())) < len(places):
            raise InputError(f"{self.path}: `columns` names one column twice.")
        if "participant" not in columns and (people := self.find(PARTICIPANT)):
            places["participant"] = people[0]
        return places

    @property
    def described(self) -> str:
        return f"Its columns are {listing(self.header, 30)}." if self.header else "It has no header."

    def read(
        self,
        places: Mapping[str, int],
        items: Sequence[str],
        answer: str,
        codes: MissingCodes,
        is_choice: bool = False,
    ) -> tuple[pl.DataFrame, int]:
        """Return the answered trials as text, beside each one's `line`, and how many other rows there are.

        `items` and `answer` are among the names of `places`. The answer is a number, unless `is_choice`.
        It can be called once.
        """
        plugin = dict(zip(["plugin"], self.find("trial type"), strict=False))
        every = self._rows({**places, **plugin})
        # Screens between trials have no items, or the same NA or null for all of them.
        are_alike = pl.all_horizontal(pl.col(items) == pl.col(items[0]))
        is_screen = are_alike & cells_where(every, items[0], is_blank)
        # An item may be called null, and be chosen.
        names_item = pl.any_horizontal(pl.col(items) == pl.col(answer)) & (pl.col(answer) != "") & is_choice
        is_code = cells_where(every, answer, lambda cell: cell in codes)
        is_unanswered = is_code | (cells_where(every, answer, is_blank) & ~names_item)
        rows = every.filter(~is_screen & ~is_unanswered)
        for name, place in places.items():
            for line in rows.filter(pl.col(name) == "")["line"][:1]:
                raise InputError(f"{self.path}, line {line}: column {place + 1} is empty.")
        if rows.is_empty():
            raise InputError(
                f"{self.path} has no row with both items and an answer in column {places[answer] + 1}. "
                f"{self.described}"
            )
        if plugin:
            self._check_one_plugin(rows["plugin"])
        return rows.select(*places, "line"), len(every) - len(rows)

    def _check_one_plugin(self, types: pl.Series) -> None:
        """jsPsych copies a trial's items to its other screens, whose button presses are no judgements."""
        plugins = [name for name in types.unique(maintain_order=True) if re.fullmatch(_JSPSYCH_PLUGIN, name)]
        if len(plugins) > 1:
            raise InputError(
                f"{self.path} has items and an answer on screens of the types {listing(plugins)}. Keep only "
                "the rows of the judgements or, if all are such, remove the column trial_type."
            )

    def _rows(self, places: Mapping[str, int]) -> pl.DataFrame:
        parts, width = list[pl.DataFrame](), self.width
        with reading(self.path, "a table", MAX_PARSED_BYTES):
            while chunk := list(islice(self.lines, _CHUNK)):
                if len(parts) * _CHUNK >= MAX_JUDGEMENTS:
                    raise InputError(
                        f"{self.path} has more than {MAX_JUDGEMENTS:,} rows, which is the limit."
                    )
                for number, cells in (line for line in chunk if len(line[1]) != width):
                    if extra := [cell for cell in cells[width:] if cell.strip()]:
                        raise InputError(
                            f"{self.path}, line {number}: {listing(extra)} stands beyond the last column. "
                            "Put quotation marks around text that contains the separator."
                        )
                    cells += [""] * (width - len(cells))
                texts = {name: [cells[at] for _, cells in chunk] for name, at in places.items()}
                part = pl.DataFrame(texts).select(pl.all().str.strip_chars())
                parts.append(part.with_columns(line=pl.Series([number for number, _ in chunk])))
        if not parts:
            raise InputError(f"{self.path} has a header but no rows.")
        rows = pl.concat(parts)
        if self.header:  # files joined end to end
            rows = rows.filter(~pl.all_horizontal(pl.col(x) == self.header[at] for x, at in places.items()))
        return rows

    def numbers(self, rows: pl.DataFrame, name: str) -> pl.Series:
        """Parse a column."""
        parser = Numbers(self.path, self.commas_are_decimal)
        distinct = rows.unique(name, keep="first", maintain_order=True)
        try:
            values = parser.parse(distinct["line"].to_list(), distinct[name].to_list())
        except InputError as error:
            raise InputError(f"{error} If it means no answer, name it in `missing`.") from error
        parser.check_marks()
        for line in distinct["line"].filter(np.isinf(values))[:1]:
            raise InputError(f"{self.path}, line {line}: the value is infinite. Leave it empty if missing.")
        return rows[name].replace_strict(distinct[name], values)


def open_long_table(
    path: Path,
    key: Sequence[str],
    header_at: Callable[[list[list[str]]], tuple[int, bool]],
    columns: Mapping[str, str] | None = None,
) -> LongTable:
    """Open a table of three or more columns. `key` names a workbook's sheet.

    The header is the row with the headings in `columns`. Failing that, `header_at` takes the top rows, and
    gives the place of the table's first and whether that is a header.
    """
    suffix, delimiter = path.suffix.lower(), ""
    if suffix not in TABLE_SUFFIXES and not path.is_dir():
        raise InputError(f"{path} must be a table: {', '.join(TABLE_SUFFIXES)}.")
    if suffix not in WORKBOOKS:
        named_positions(path, None, 1, key)
    with reading(path, "a table", MAX_TABLE_BYTES if suffix in WORKBOOKS else None):
        if suffix in WORKBOOKS:
            lines = iter(sheet_lines(path, key, needs_numbers=False))
        elif suffix == ".parquet":
            lines = _parquet_lines(path)
        else:
            delimiter = max("\t;,| ", key=lambda candidate: _fit(path, candidate))
            lines = without_margin(path, text_lines(path, delimiter))
        top = list(islice(lines, TOP_LINES))
        top += islice(lines, _SAMPLE_CELLS // max((len(cells) for _, cells in top), default=1))
    wide = [(number, _trimmed(cells)) for number, cells in top if not _is_comment(cells, delimiter)]
    wide = [(number, row) for number, row in wide if sum(map(bool, row)) > 2]
    if not wide:
        return LongTable(path, [], [], iter(()))
    # numpy.savetxt writes its header as a comment.
    comments = [line for line in top if line[0] < wide[0][0] and _is_comment(line[1], delimiter)]
    rows = [row for _, row in wide[:TOP_LINES]]
    if comments and not header_at(rows)[1]:
        number, cells = comments[-1]
        headings = _commented_headings(cells, delimiter)
        is_named = bool(columns and any(columns.values()))
        if len(headings) == len(rows[0]) and (is_named or header_at([headings, *rows]) == (0, True)):
            wide.insert(0, (number, headings))
    rows = [row for _, row in wide[:TOP_LINES]]
    named = {words(heading) for heading in (columns or {}).values() if heading}
    headers = [at for at, row in enumerate(rows) if named and named <= set(map(words, row))]
    if suffix == ".parquet":
        headers = [0]
    start, has_header = (headers[0], True) if headers else header_at(rows)
    header = rows[start] if has_header else []
    below = [line for line in top if line[0] >= wide[start][0] + has_header]
    sample = [row for _, row in wide[start + has_header :] if row != header]
    return LongTable(path, header, sample, chain(below, lines), delimiter == ";")


def _is_comment(cells: Sequence[str], delimiter: str) -> bool:
    return cells[0].startswith("# ") or (cells[0] == "#" and delimiter == " ")


def _commented_headings(cells: Sequence[str], delimiter: str) -> list[str]:
    text = delimiter.join(cells).lstrip("# ")
    separator = r"[,;\t|]" if delimiter != " " or re.search(r"[,;\t|]", text) else " "
    return _trimmed(re.split(separator, text))


def _trimmed(cells: Sequence[str]) -> list[str]:
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def _fit(path: Path, delimiter: str) -> int:
    """Count the top lines that a delimiter splits into the same three or more cells."""
    widths: Counter[int] = Counter()
    with suppress(InputError):
        widths.update(
            len(cells)
            for _, cells in islice(text_lines(path, delimiter), TOP_LINES)
            if not _is_comment(cells, delimiter)
        )
    most = max((count for width, count in widths.items() if width > 2), default=0)
    # Spaces also stand in titles and labels, so they win only where nothing else fits.
    return min(most, 1) if delimiter == " " else most


def _parquet_lines(path: Path) -> Iterator[Line]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        yield 0, file.schema_arrow.names
        batches = file.iter_batches(max(_CHUNK // len(file.schema_arrow), 1))
        rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
        yield from enumerate(([as_text(value) for value in row] for row in rows), 1)


def item_places(
    path: Path, rows: pl.DataFrame, names: Sequence[str], items: Sequence[str] | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the items in some columns, and each cell's place among them. Numbers may count down `items`."""
    cells = list(dict.fromkeys(x for name in names for x in rows[name].unique(maintain_order=True)))
    composed = [unicodedata.normalize("NFC", cell) for cell in cells]
    integers = list(map(as_integer, composed))
    if all(map(str.isdecimal, integers)) and (items is None or absent(composed, items)):
        composed = integers
    labels = checked_labels(path, list(dict.fromkeys(composed)))
    codes = rows.select(pl.col(names).cast(pl.Enum(cells)).to_physical()).to_numpy()
    places = positions(labels, composed).astype(np.int32)[codes]
    return (labels if items is None else _among(path, labels, items)), places


def _among(path: Path, labels: tuple[str, ...], items: Sequence[str]) -> tuple[str, ...]:
    unknown = absent(labels, items)
    numbers = [int(label) for label in labels] if all(map(str.isdecimal, labels)) else []
    starts = [x for x in (0, 1) if numbers and x <= min(numbers) and max(numbers) < len(items) + x]
    if not unknown and (not starts or is_counter(items)):
        return labels
    if not starts:
        if numbers:
            unknown = [str(number) for number in numbers if number >= len(items) + (0 not in numbers)]
        raise InputError(
            f"{path} has items that `items` lacks: {listing(unknown)}. "
            "If that means no answer, name it in `missing`."
        )
    if not unknown or same_items(labels, items):
        raise InputError(
            f"{path}: its numbers could be labels in `items`, or places in that list. If they are labels, "
            "leave `items` out; if not, write the labels in the file."
        )
    if len(starts) > 1:
        raise InputError(
            f"{path} has neither 0 nor {len(items)}, so its numbers could count the `items` from 0 or from "
            "1. Write the labels in the file, or take the last item, if it is unused, out of `items`."
        )
    return checked_labels(path, [items[number - starts[0]] for number in numbers])
