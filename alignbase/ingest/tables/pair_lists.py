"""Lists of pairs: item, item and value, with or without a header and a participant column."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.brain.pairing import owners
from alignbase.ingest.files import MAX_ARRAY_BYTES, check_size, distinct_names, in_series, natural_key
from alignbase.ingest.labels import check_item_count, checked_labels, is_counter
from alignbase.ingest.missing_codes import Missing, MissingCodes
from alignbase.ingest.tables.long_tables import (
    TABLE_SUFFIXES,
    LongTable,
    as_integer,
    item_places,
    numbered_items,
    open_long_table,
    words,
)
from alignbase.ingest.tables.numeric_tables import is_blank, is_number, is_text, is_word
from alignbase.labelled.arrays import RDMs, pair_places
from alignbase.labelled.items import canonical_order, item_key, positions

_ROLES = ("first", "second", "value")
_MEANINGS = {
    "dissimilarity": r"\b(dis ?similarit|dissim\b|distance|dist\b|unrelatedness)",
    "similarity": r"(?<!dis )\b(similarit|sim\b|relatedness)",
}
_VALUE = r".*\b((dis)?similarit|(dis)?sim\b|distance|dist\b|relatedness|rating|score|value).*"
_BESIDE_VALUES = r".*\b(sd|std|stdev|se|sem|var|variance|confidence|rt|n|count)\b.*"
_REPEATS = r".*\b(trial|block|run|session|rep|repeat|repetition|index|unnamed)\b.*"
# Participants are kept apart if they all rated at least this share of the pairs that anyone did.
_SHARED_PAIRS = 0.9
_EXAMPLE = 'columns = { first = "word1", second = "word2", value = "rating" }'


@dataclass(frozen=True, eq=False)
class PairRatings:
    """Each participant's dissimilarities.

    `rows` has a `participant`, a `pair` of `items` in SciPy's order, and the mean `value` of `count` ratings.
    `n_unanswered` rows of the files had no items or no value.
    """

    path: Path
    items: tuple[str, ...]
    rows: pl.DataFrame
    n_self_pairs: int
    n_unanswered: int

    @property
    def names(self) -> list[str]:
        return sorted(self.rows["participant"].unique(), key=natural_key)

    @property
    def is_shared(self) -> bool:
        """Whether the participants rated much the same pairs, so that each can have an RDM."""
        counts = self.rows["pair"].value_counts()["count"]
        return (counts == len(self.names)).sum() >= _SHARED_PAIRS * len(counts)

    def of(self, names: Sequence[str]) -> "PairRatings":
        return replace(self, rows=self.rows.filter(pl.col("participant").is_in(names)))

    def z_scored(self) -> "PairRatings":
        """Z-score each participant's ratings. One who gave every pair the same is left out."""
        value = pl.col("value")
        rows = self.rows.filter(value.n_unique().over("participant") > 1)
        z = ((value - value.mean()) / value.std(ddof=0)).over("participant")
        return replace(self, rows=rows.with_columns(z.round(12)))

    def rdms(self) -> RDMs:
        return self._filled(self.names, self.rows)

    def mean_rdm(self) -> RDMs:
        """Average each pair over those who rated it."""
        return self._filled(["mean"], _means(self.rows, "pair").with_columns(participant=pl.lit("mean")))

    def numbered(self) -> pl.DataFrame:
        """List the ratings, with the places of their `rater` in `names` and of their two `items`."""
        size = len(self.items)
        starts = pair_places(np.arange(size - 1), np.arange(1, size), size)
        pair = self.rows["pair"].to_numpy()
        first = np.searchsorted(starts, pair, side="right") - 1
        return self.rows.select(
            rater=pl.col("participant").cast(pl.Enum(self.names)).to_physical().cast(pl.Int32),
            first=first,
            second=first + 1 + pair - starts[first],
            value="value",
        ).sort("rater", "first", "second")

    def _filled(self, names: Sequence[str], rows: pl.DataFrame) -> RDMs:
        shape = len(names), math.comb(len(self.items), 2)
        check_size(self.path, 8 * math.prod(shape), MAX_ARRAY_BYTES)
        values = np.full(shape, np.nan)
        places = rows["participant"].cast(pl.Enum(names)).to_physical()
        values[places.to_numpy(), rows["pair"].to_numpy()] = rows["value"].to_numpy()
        return RDMs(self.items, names, values)


class _PairList(NamedTuple):
    """One file. In `rows`, `first` and `second` are places in `labels`."""

    labels: tuple[str, ...]
    rows: pl.DataFrame
    meaning: str
    n_unanswered: int


def _means(rows: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Average in a fixed order and to 12 digits, so that equal means tie whatever the order of the rows."""
    means = (
        rows.sort(*by, "value").group_by(by, maintain_order=True).agg(pl.col("value").mean(), count=pl.len())
    )
    return means.with_columns(pl.col("value").round_sig_figs(12))


def read_pair_lists(
    paths: Sequence[Path],
    *,
    items: Sequence[str] | None = None,
    key: Sequence[str] = (),
    values: str | None = None,
    order: str | None = None,
    columns: Mapping[str, str] | None = None,
    missing: Missing = None,
) -> PairRatings | None:
    """Read lists of pairs, or return None if the files are something else.

    Each file is a participant, unless it has a column for them. Pairs of an item with itself are left out.
    """
    files = dict(zip(distinct_names(paths), paths, strict=True))
    codes = MissingCodes(missing)
    found = {
        name: _read(files[name], items, key, values, columns or {}, codes) for name in in_series(list(files))
    }
    lists = {name: listed for name, listed in found.items() if listed}
    if not lists:
        return None
    for other in (name for name in found if name not in lists):
        raise InputError(f"{files[next(iter(lists))]} is a list of pairs, but {files[other]} is not.")
    if order:
        raise InputError(f"{paths[0]} is a list of pairs, and `order` has no effect on it. Leave it out.")
    codes.check()
    meanings = {listed.meaning for listed in lists.values()}
    if len(meanings) > 1:
        raise InputError(f"{paths[0]} and the other lists of pairs mix similarities and distances.")
    spellings = {item_key(label): label for labels, *_ in reversed(lists.values()) for label in labels}
    check_item_count(paths[0], len(spellings))
    everything = list(spellings.values())
    parts = []
    seen: dict[str, str] = {}
    owner_of = owners(paths)
    for name, (labels, part, *_) in lists.items():
        owner = owner_of[name]
        places = pl.Series(positions(everything, labels))
        if "participant" not in part.columns:
            part = part.with_columns(participant=pl.lit(owner))
        elif twice := [who for who in part["participant"].unique() if seen.get(who, owner) != owner]:
            raise InputError(
                f"{files[name]} and an earlier file both have the participant {min(twice)!r}. If that is one "
                "person, join the files; if not, give each a name of their own."
            )
        seen |= dict.fromkeys(part["participant"].unique(), owner)
        ends = {end: places.gather(part[end]) for end in ("first", "second")}
        parts.append(part.select("participant", "value", **ends))
    rows = pl.concat(parts)
    if meanings == {"similarity"}:
        rows = rows.with_columns(value=pl.max("value") - pl.col("value"))
    return _paired(paths[0], everything, rows, sum(listed.n_unanswered for listed in lists.values()))


def _paired(path: Path, labels: Sequence[str], every: pl.DataFrame, n_unanswered: int) -> PairRatings:
    rows = every.filter(pl.col("first") != pl.col("second"))
    ends = rows["first", "second"].to_numpy()
    used = np.unique(ends)
    items = canonical_order([labels[each] for each in used])
    if len(items) < 3:
        raise InputError(f"{path}: an RDM needs at least 3 items, and this has values for {len(items)}.")
    first, second = positions(items, (labels[each] for each in used))[np.searchsorted(used, ends)].T
    pair = pl.Series(pair_places(first, second, len(items)))
    means = _means(rows.with_columns(pair=pair), "participant", "pair")
    return PairRatings(path, items, means, len(every) - len(rows), n_unanswered)


def _read(
    path: Path,
    items: Sequence[str] | None,
    key: Sequence[str],
    values: str | None,
    columns: Mapping[str, str],
    codes: MissingCodes,
) -> _PairList | None:
    if not columns and (path.suffix.lower() not in TABLE_SUFFIXES or not path.is_file()):
        return None
    table = open_long_table(path, key, _header_at, columns)
    if not table.sample and columns:
        raise InputError(f"{path} has no row with two items and a value, for `columns` to name.")
    if not table.sample or (places := _places(table, columns)) is None:
        return None
    rows, n_unanswered = table.read(places, _ROLES[:2], "value", codes)
    if not table.header and _is_stack(rows, len(rows) + n_unanswered, items):
        return None
    meaning = _meaning(path, table.header[places["value"]] if table.header else "", values)
    if "participant" in places:
        checked_labels(path, rows["participant"].unique(maintain_order=True).to_list())
    elif "participant" not in columns:
        _check_one_rater(table, places, rows)
    rows = rows.with_columns(value=table.numbers(rows, "value"))
    labels, ends = item_places(path, rows, _ROLES[:2], items)
    rows = rows.with_columns(first=ends[:, 0], second=ends[:, 1])
    codes.tally(str(path), rows.filter(pl.col("first") != pl.col("second"))["value"].to_numpy())
    return _PairList(labels, rows, meaning, n_unanswered)


def _check_one_rater(table: LongTable, places: Mapping[str, int], rows: pl.DataFrame) -> None:
    """Refuse to average a pair's ratings if a column under an unknown name may say whose they are."""
    known = {*places.values(), *table.find(_BESIDE_VALUES), *table.find(_REPEATS)}
    others = [name for at, name in enumerate(table.header) if at not in known and name]
    if others and 2 * rows["first", "second"].n_unique() <= len(rows):
        raise ColumnsError(
            f"{table.path} has most pairs several times, and {listing(others)} may say who rated them. "
            f'If so, set columns = {{ participant = "{others[0]}" }}. To average them, set participant = "".'
        )


def _header_at(rows: list[list[str]]) -> tuple[int, bool]:
    """Look for a header at or above the first row that has a number. A row with a faulty value is none."""
    start = next((at for at, row in enumerate(rows) if any(map(is_number, row))), len(rows) - 1)
    as_wide = [at for at in range(start + 1) if len(rows[at]) >= len(rows[start])]
    for at in reversed(as_wide):
        row, below = rows[at], [each for each in rows[at + 1 :] if each != rows[at]]
        if is_counter([cell for cell in row if cell]) and below and any(map(is_text, below[0])):
            return at, True  # as pandas numbers its columns
        columns = list(zip(row, *(each for each in below if len(each) >= len(row)), strict=False))[2:]
        above_numbers = [top for top, *rest in columns if _is_heading(top) and any(map(is_number, rest))]
        if any(re.fullmatch(_VALUE, words(cell)) for cell in above_numbers):
            return at, True
        is_new = {cell for each in below for cell in each}.isdisjoint(x for x in row if is_text(x))
        if is_new and (above_numbers or (at < start and all(map(_is_heading, filter(None, row))))):
            return at, True
    return as_wide[0], False


def _is_heading(cell: str) -> bool:
    return is_word(cell) and not re.search(r"^#|\d[.,]\d", cell)


def _places(table: LongTable, columns: Mapping[str, str]) -> dict[str, int] | None:
    """Find the columns of a list of pairs, or return None for another kind of table."""
    if dropped := [role for role in _ROLES if columns.get(role) == ""]:
        raise InputError(f"{table.path}: `columns` cannot leave out {listing(dropped)}.")
    places = table.named(columns, _ROLES)
    free = [at for at in range(table.width) if at not in places.values() and table.cells(at)]
    texts = [at for at in free if _has_words(table.cells(at))]
    if table.header and table.header[0].lower() in ("", "unnamed: 0", "index") and 0 not in texts:
        free = [at for at in free if at]  # row numbers
    if not columns and _is_matrix(table, texts, free):
        return None
    if not table.header and table.width == 4 and len(texts) > 1:
        return {role: at for role, at in _unnamed_four(table, texts).items() if role not in columns}
    free = [at for at in free if at in texts or at not in table.find(_BESIDE_VALUES)]
    valued = [at for at in table.find(_VALUE) if at in free and at not in texts]
    if unnamed := [role for role in _ROLES[:2] if role not in places]:
        ids = [at for at in free if _has_ids(table.cells(at))]
        series = [at for at in numbered_items(table.header) if at in texts or at in ids]
        is_marked = bool(columns or valued or len(free) == 3)
        if len(series) == len(unnamed) and (is_marked or {*series} <= {*texts}):
            ends = series
        elif len(texts) == len(unnamed):
            ends = texts
        elif (
            len(free) == 3
            and len(unnamed) == 2
            and free[:2] == ids[:2]
            and (valued == free[2:] or _may_be_numbered(table))
        ):
            ends = free[:2]
        elif columns or 2 < len(texts) < len(free):
            raise ColumnsError(
                f"{table.path} seems to be a list of pairs, but which columns hold the items is unclear. "
                f"{table.described} Name them, as in {_EXAMPLE}."
            )
        else:
            return None
        places |= dict(zip(unnamed, ends, strict=True))
    numbers = [at for at in free if at not in (*texts, *places.values())]
    # "Rating" or "score" does not set a column apart from other numbers, as "similarity" does.
    said = [at for at in valued if any(re.search(x, words(table.header[at])) for x in _MEANINGS.values())]
    if "value" not in places and len(candidates := said or numbers) != 1:
        raise ColumnsError(
            f"{table.path} seems to be a list of pairs, but has {len(candidates)} columns that could be the "
            f"values. {table.described} Name them, as in {_EXAMPLE}."
        )
    return places if "value" in places else places | {"value": candidates[0]}


def _has_words(cells: Sequence[str]) -> bool:
    """Whether most of a column is words. The nulls of screens between trials do not count."""
    return sum(map(is_word, cells)) > sum(map(is_number, cells))


def _has_ids(cells: Sequence[str]) -> bool:
    return {as_integer(cell).isdecimal() for cell in cells if not is_blank(cell)} == {True}


def _is_matrix(table: LongTable, texts: Sequence[int], free: Sequence[int]) -> bool:
    """A matrix may have text beside its labels, but no label twice, and a column of numbers for each row."""
    n_numbers = len(free) - len(texts)
    has_labels = any(len(set(cells)) == len(cells) for cells in map(table.cells, texts))
    has_item_columns = bool({*numbered_items(table.header)} & {*texts})
    return has_labels and not has_item_columns and n_numbers >= max(len(table.sample) - 1, 3)


def _may_be_numbered(table: LongTable) -> bool:
    """Three rows could be a square RDM, and a header that names nothing could be three participants."""
    return not table.header and table.width == 3 and len(table.sample) > 3


def _unnamed_four(table: LongTable, texts: Sequence[int]) -> dict[str, int]:
    """Without a header, the participant stands first or last."""
    shared = [len({*table.cells(at)} & {*table.cells(at + 1)}) for at in range(2)]
    if texts == [1, 2] or (texts == [0, 1, 2] and shared[1] > shared[0]):
        return {"participant": 0, "first": 1, "second": 2, "value": 3}
    if texts == [0, 1, 3]:
        return {"first": 0, "second": 1, "value": 2, "participant": 3}
    raise ColumnsError(
        f"{table.path} seems to be a list of pairs, but which of its four columns is which is unclear. "
        "Give it a header, such as participant, item_a, item_b, similarity."
    )


def _is_stack(rows: pl.DataFrame, n_rows: int, items: Sequence[str] | None) -> bool:
    """Return whether three columns of numbers are three condensed RDMs, whose values are not items."""
    ends = rows["first", "second"]
    cells = {cell for end in ends for cell in end.unique()}
    if not all(as_integer(cell).isdecimal() for cell in cells):
        return not any(map(is_text, cells))
    pairs = ends.select(low=pl.min_horizontal(pl.all()), high=pl.max_horizontal(pl.all()))
    if items is None or n_rows != math.comb(len(items), 2):
        return False
    return pairs.is_duplicated().any() or pl.concat(ends.get_columns()).n_unique() != len(items)


def _meaning(path: Path, heading: str, values: str | None) -> str:
    said = [meaning for meaning, pattern in _MEANINGS.items() if re.search(pattern, words(heading))]
    if values and len(said) == 1 and said != [values]:
        raise InputError(
            f'{path} calls its values {heading!r}, but the study has values = "{values}". Change one of them.'
        )
    if not values and len(said) != 1:
        raise InputError(
            f"{path} is a list of pairs that does not say what its values are. If larger means more alike, "
            'set values = "similarity". If it means less alike, set values = "dissimilarity".'
        )
    return values or said[0]
