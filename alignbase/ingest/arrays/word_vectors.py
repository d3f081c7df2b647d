"""GloVe and word2vec text files, streamed, since the usual ones hold millions of words."""

import gzip
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode
from typing import IO

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.variables import matching, named_positions
from alignbase.ingest.files import reading
from alignbase.ingest.labels import check_item_count, checked_labels
from alignbase.ingest.tables.numeric_tables import is_number
from alignbase.ingest.tables.spreadsheets import TOP_LINES
from alignbase.labelled.items import MAX_ITEMS, item_key

_LONGEST_LINE = 2**22
# Each of a file's millions of words is seen once.
_uncached_key = item_key.__wrapped__


def is_word_vectors(path: Path) -> bool:
    """Whether lines are a word and its numbers, separated by spaces."""
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in (".vec", ".gz", ".zip")
    with reading(path, "text"), path.open(encoding="utf-8-sig", errors="replace") as stream:
        top = [line.rstrip() for line in islice(_lines(stream), TOP_LINES) if line.strip()]
    rows = [line.split(" ") for line in top[_has_count_line(top) :]]
    return (
        all(len(row) > 1 and is_number(row[-1]) and "\t" not in row[0] for row in rows)
        and any(row[0].isalpha() and row[0].lower() not in ("nan", "na", "inf") for row in rows)
    ) or _has_count_line(top)


def read_word_vectors(
    path: Path, wanted: Sequence[str] | None, key: Sequence[str] = ()
) -> tuple[tuple[str, ...], np.ndarray]:
    """The `wanted` words that the file has, in its order and spelling, and their vectors.

    A word's exact spelling wins, then its lower case, then the first (most frequent) other variant.
    """
    spelling = None if wanted is None else {item_key(word): word.strip() for word in wanted}
    first_words = {word.split(" ")[0] for word in spelling or ()}
    found: dict[str, tuple[int, int, str, list[str]]] = {}
    exact = 0
    with reading(path, "word vectors"), _open(path, key) as stream:
        top = list(islice(_lines(stream), TOP_LINES))
        skipped = _has_count_line(top)
        # Tokens may contain spaces, so a line is split from the right.
        split = (line.rstrip().split(" ") for line in top[skipped:] if line.strip())
        size = mode([len(list(takewhile(is_number, cells[:0:-1]))) for cells in split] or [0])
        if not size:
            raise InputError(f"{path}: each line must be a word and its numbers, separated by spaces.")
        for number, line in enumerate(chain(top[skipped:], _lines(stream)), 1 + skipped):
            if spelling is not None:
                if exact == len(spelling) and number > MAX_ITEMS:
                    break  # a small file is read to its end, to catch a word given twice
                if _uncached_key(line[: line.find(" ")]) not in first_words:
                    continue
            if not line.strip():
                continue
            word, *cells = line.rstrip().rsplit(" ", size)
            if len(cells) < size or not all(cells):
                raise InputError(
                    f"{path}, line {number}: expected a word and {size} numbers, one space apart."
                )
            if spelling is None:
                if "\ufffd" in word:
                    raise InputError(f"{path}, line {number}: the word is not UTF-8 text. Save it as UTF-8.")
                found[str(number)] = (0, number, word, cells)
                check_item_count(path, len(found))
            elif (item := item_key(word)) in spelling:
                rank = 0 if word == spelling[item] else 1 if word == spelling[item].lower() else 2
                if item in found and found[item][2] == word and number <= MAX_ITEMS:
                    raise InputError(f"{path}: {word!r} is on both line {found[item][1]} and line {number}.")
                if item not in found or rank < found[item][0]:
                    found[item] = (rank, number, word, cells)
                    exact += rank == 0
        if not found:
            raise InputError(f"{path} has none of the words {listing(wanted or ())}.")
        rows = sorted(row[1:] for row in found.values())
        for number, word, cells in rows:
            if wrong := [cell for cell in cells if not is_number(cell) or "," in cell]:
                raise InputError(
                    f"{path}, line {number}: {wrong[0]!r} in the vector of {word!r} is not a number."
                )
        vectors = np.array([cells for _, _, cells in rows], dtype=np.float64)
    return checked_labels(path, [word for _, word, _ in rows]), vectors


def _lines(stream: IO[str]) -> Iterator[str]:
    """Lines, with a bound on what a packed file without line ends can make us hold."""
    return iter(lambda: stream.readline(_LONGEST_LINE), "")


def _has_count_line(top: Sequence[str]) -> bool:
    """word2vec starts with the number of words and their length."""
    first = top[0].split() if len(top) > 1 else []
    return (
        len(first) == 2 and all(map(str.isdecimal, first)) and len(top[1].split(" ")) > max(int(first[1]), 2)
    )


@contextmanager
def _open(path: Path, key: Sequence[str]) -> Iterator[IO[str]]:
    """Bytes that are not UTF-8 are replaced: word2vec cuts long words in the middle of a character."""
    if path.suffix.lower() != ".zip":
        named_positions(path, None, 1, key)
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if key:
            names = [names[position] for position in matching(path, names, "/".join(key))]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Set `key` to one of {listing(names)}.")
        with io.TextIOWrapper(archive.open(names[0]), encoding="utf-8-sig", errors="replace") as stream:
            yield stream
