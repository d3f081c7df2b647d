"""What a user asks of any figure: its title, its size, and where it and its notes go."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from alignbase.errors import QueryError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_WIDTH, MAX_HEIGHT = 48, 200  # inches
_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4}
_LENGTH = r"(\d+\.?\d*|\.\d+) *(in|cm|mm)?"

Size = str | float | Sequence[float | str]


@dataclass(frozen=True)
class FigureOptions:
    """`title` replaces the study's name, and lengths are in inches.

    `caption` gets the notes, which are then not drawn. With `axes`, no figure is made. A figure `in_pieces`
    is to be cut apart, so each panel has its own labels, and it grows where `width` is too little.
    """

    title: str | None = None
    width: float | None = None
    height: float | None = None
    caption: Callable[[str], object] | None = None
    axes: Sequence["Axes"] | None = None
    in_pieces: bool = False


def inches(size: Size | None) -> tuple[float | None, float | None]:
    """Read a width, or a width and a height: 3.3, (7, 2.5), "7x2.5", "85mm" or "8.5 x 6 cm"."""
    if size is None:
        return None, None
    text = size if isinstance(size, str) else "x".join(map(str, _sides(size)))
    if not (found := re.fullmatch(f"{_LENGTH}(?: *[x×] *{_LENGTH})?", text.strip().lower())):
        raise QueryError(
            f"A size is a width, or WIDTHxHEIGHT, in inches, cm or mm, such as 7x3 or 85mm. {text!r} is not."
        )
    across, first_unit, down, second_unit = found.groups()
    width = float(across) / _PER_INCH[first_unit or second_unit or "in"]
    height = down and float(down) / _PER_INCH[second_unit or first_unit or "in"]
    if width == 0 or height == 0:
        raise QueryError(f"A size is above 0, and {text!r} is not.")
    if width > MAX_WIDTH or (height or 0) > MAX_HEIGHT:
        hint = "" if first_unit or second_unit else f" For millimetres, write {text}mm."
        raise QueryError(f"{text!r} is past the limit of {MAX_WIDTH}x{MAX_HEIGHT} inches.{hint}")
    return width, height or None


def _sides(size: object) -> list[object]:
    return list(size) if hasattr(size, "__iter__") else [size]
