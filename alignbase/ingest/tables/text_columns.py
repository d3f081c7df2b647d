"""Columns of text in a table of numbers: one has the labels, and any others describe the items."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from alignbase.errors import InputError
from alignbase.ingest.labels import LABEL_NAMES, PAIR_LIST, absent, is_counter
from alignbase.ingest.tables.numeric_tables import are_ids, is_number, is_word

NOT_FEATURES = (*LABEL_NAMES, "index", "unnamed: 0")
_DESCRIPTIONS = ("description", "definition", "category", "class", "note", "notes", "comment", "comments")


def labels_and_numbers(
    path: Path,
    items: Sequence[str] | None,
    layout: Literal["square", "features", "other"],
    top: list[str],
    rows: list[list[str]],
) -> list[int] | None:
    """Return the places of the labels and of the numbers, or None if there is nothing else.

    `top` is the table's first row, which may be a header, and `rows` are some of those below it.
    """
    columns = [[cell for cell in cells if cell] for cells in zip(*rows, strict=True)]
    texts = [place for place, cells in enumerate(columns) if _is_text_column(cells)]
    if texts in ([], [0]):
        return None
    numbers = [place for place in range(len(columns)) if place not in texts]
    is_empty = not columns[0]
    has_ids = 0 in numbers and not is_empty and top[0].lower() in ("", *NOT_FEATURES) and are_ids(columns[0])
    if is_empty or has_ids:
        numbers.remove(0)
    leading = [place for place in texts if not numbers or place < numbers[0]]
    if has_ids:
        leading.insert(0, 0)

    def evidence(place: int) -> tuple[bool, ...]:
        """The signs that a column has the labels, the strongest first."""
        cells = columns[place]
        is_listed = items is not None and not absent(cells, items)
        is_called_item = top[place].lower() in ("item", "items")
        numbers_the_rows = is_counter(cells) and not is_called_item and not (is_listed and top[place])
        return (
            not numbers_the_rows,
            is_listed,
            layout == "square" and not absent(cells, top),
            len(set(cells)) == len(rows),
            is_called_item,
        )

    labels = max(leading, key=evidence, default=None)
    others = [place for place in texts if place != labels]
    if labels is None or (others and layout == "other"):
        remedy = f" {PAIR_LIST}" if len(texts) > 1 else ""
        raise InputError(
            f"{path} has text in column {texts[-1] + 1}, such as {columns[texts[-1]][0]!r}. Labels go first, "
            f"in one column, and the rest must be numbers.{remedy}"
        )
    for place in others:
        # Among features, a few recurring words, such as yes and no, may be meant as one.
        recurs = 2 * len(set(columns[place])) <= len(columns[place])
        if layout == "features" and recurs and top[place].lower() not in _DESCRIPTIONS:
            raise InputError(
                f"{path} has text in column {place + 1}, such as {columns[place][0]!r}. If it is a feature, "
                "write it as numbers. If not, give it the header 'description'."
            )
    return [labels, *numbers]


def _is_text_column(cells: Sequence[str]) -> bool:
    """An x, or an error of Excel's such as #DIV/0!, stands in for a number."""
    n_words = sum(is_word(cell) and cell.lower() != "x" and not cell.startswith("#") for cell in cells)
    return n_words > sum(map(is_number, cells))
