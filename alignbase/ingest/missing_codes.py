"""Codes for no answer, such as -99: those that a study names with `missing`, and those that it overlooks."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from alignbase.errors import InputError
from alignbase.ingest.tables.numeric_tables import as_number, is_number
from alignbase.labelled.items import item_key

Missing = Sequence[int | float | str] | None

# As surveys and SPSS users write them: -1 to -9, 8, 9, 77, 88, 97, 98, 99, 999, -99, 999.9 and so on.
_USUAL_CODE = re.compile(r"-[1-9]|[89]|-?(9+[6-9]|66+|77+|88+|9+\.9+)")
# A scale ends sharply, and a long tail thins out. So many values in its outer eighth show a sharp end.
_SHARP_END = 6
# A matrix whose extremes are no codes only shows where the scale lies, and so many of its values do that.
_SAMPLE = 2_000


class MissingCodes:
    """Blanks the values that `missing` names, and tallies the rest so that `check` can find other codes.

    One tally takes all files of a target, since one person may well skip a point of the scale.
    """

    def __init__(self, missing: Missing = None) -> None:
        self._declared = list(missing or ())
        self._all_are_real = missing is not None and not missing
        self._numbers = [as_number(str(code)) for code in self._declared if is_number(str(code))]
        self.texts = frozenset(item_key(str(code)) for code in self._declared if not is_number(str(code)))
        self._tallies: list[tuple[str, np.ndarray, np.ndarray]] = []

    def __contains__(self, cell: str) -> bool:
        return as_number(cell) in self._numbers if is_number(cell) else item_key(cell) in self.texts

    def blanked(self, values: np.ndarray) -> np.ndarray:
        """Return the values with NaN in place of the declared codes."""
        for code in self._numbers:
            values = np.where(values == code, np.nan, values)
        return values

    def tally(self, where: str, values: np.ndarray, is_square: bool = False) -> None:
        """Count values for `check`. Square ones are runs × items × items, and their diagonal is no answer."""
        if self._all_are_real or not values.size:
            return
        extremes = [float(pick.reduce(values, axis=None)) for pick in (np.fmin, np.fmax)]
        if not any(map(_could_be_code, extremes)):
            values = np.append(values.flat[:: 1 + values.size // _SAMPLE], extremes)
        elif is_square:
            values = values[:, ~np.eye(values.shape[1], dtype=bool)]
        distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        self._tallies.append((where, distinct.astype(np.float64), counts))

    def check(self) -> None:
        """Refuse the tallied values if some look like codes."""
        if not self._tallies:
            return
        _, each_distinct, each_counts = zip(*self._tallies, strict=True)
        distinct, places = np.unique(np.concatenate(each_distinct), return_inverse=True)
        is_code = find_codes(distinct, np.bincount(places, np.concatenate(each_counts)))
        if is_code.any():
            codes = distinct[is_code]
            scale = distinct[~is_code]
            where = next(where for where, own, _ in self._tallies if np.isin(codes, own).any())
            raise self._refusal(where, codes, f"values run from {scale[0]:g} to {scale[-1]:g}")

    def check_labels(self, where: str, labels: Iterable[str]) -> None:
        """Refuse a number such as -99 among words, or among numbers that count from 0 or 1."""
        numbers: list[float] = []
        n_words = 0
        for label in labels:
            if is_number(label):
                numbers.append(as_number(label))
            else:
                n_words += 1
        distinct = np.unique(numbers)
        is_code = np.array([_is_usual(number) and not 0 < number < 10 for number in distinct], dtype=bool)
        if not (n_words and is_code.all()):
            is_code = find_codes(distinct, np.ones(len(distinct)))
        if is_code.any() and not self._all_are_real:
            raise self._refusal(where, distinct[is_code], "labels are unlike that")

    def _refusal(self, where: str, codes: np.ndarray, others: str) -> InputError:
        found = [_written(code) for code in codes]
        every = [f'"{code}"' if isinstance(code, str) else str(code) for code in self._declared] + found
        setting = every[0] if len(every) == 1 else f"[{', '.join(every)}]"
        first = "blank the other codes in the file and " if self._declared else ""
        return InputError(
            f"{where} has {' and '.join(found)}, while the other {others}. If that means no answer, set "
            f"missing = {setting}. If it is real, {first}set missing = []."
        )


def find_codes(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Tell which values look like codes for no answer.

    The scale starts as the span of the values that cannot be codes. It grows outward over each next value
    that does not stand apart from it, and what remains are codes.

    Parameters
    ----------
    distinct : ndarray of shape (n_values,)
        The distinct values, in rising order.
    counts : ndarray of shape (n_values,)
        How often each occurs.

    Returns
    -------
    ndarray of bool, shape (n_values,)
    """
    last = len(distinct) - 1
    low, high = 0, last
    while low < last // 2 and _could_be_code(distinct[low]):
        low += 1
    while high > last // 2 and _could_be_code(distinct[high]):
        high -= 1
    while True:
        gaps = {
            place: abs(distinct[place] - distinct[edge])
            for place, edge in ((low - 1, low), (high + 1, high))
            if 0 <= place <= last and not _stands_apart(distinct, counts, place, slice(low, high + 1))
        }
        if not gaps:
            break
        nearest = min(gaps, key=gaps.__getitem__)
        low, high = min(low, nearest), max(high, nearest)
    is_code = np.ones(len(distinct), dtype=bool)
    is_code[low : high + 1] = False
    return is_code


def _stands_apart(distinct: np.ndarray, counts: np.ndarray, place: int, within: slice) -> bool:
    """Whether the value at `place` is too far from the scale, which is `within`, to belong to it."""
    value = distinct[place]
    scale = distinct[within]
    if len(scale) < 2:
        return False
    span = scale[-1] - scale[0]
    edge = scale[0] if value < scale[0] else scale[-1]
    gap = abs(value - edge)
    if not _is_usual(value):  # such as 255 or 1e20
        return bool(gap > 10 * span and counts[place] > 1 and len(scale) > 2)
    if gap > 2 * span and abs(value) >= 9:
        return True
    step = np.diff(scale).max()
    has_gap = step <= max(1, span / 10) and gap > 1.5 * step and gap >= span / 4
    at_edge = counts[within][abs(scale - edge) <= span / 8].sum()
    even_share = counts[within].sum() / min(8, len(scale))
    ends_sharply = counts[place] + at_edge >= _SHARP_END and at_edge >= even_share / 2
    recurs = counts[place] >= max(3, counts[within][scale == edge].sum() / 2)
    # On a short scale, -1 may be a point of -3 to 3.
    if value < 0 <= edge and scale[-1] > 3 and re.fullmatch("-1|-9+", _written(value)):
        if has_gap or value < -1 or (scale % 1).any():
            return value - 1 not in distinct or gap > 1
        # -1 below a slider from 0 to 100 leaves no gap. A single one could as well end a tail.
        is_beyond_slider = ends_sharply and span >= 10 and counts[place] > 1
        return bool(-2 not in distinct and (recurs or is_beyond_slider))
    return bool(has_gap and (recurs or ends_sharply))


def _written(value: float) -> str:
    return f"{value:.17g}" if value % 1 == 0 else f"{value:.7g}"


def _is_usual(value: float) -> bool:
    return _USUAL_CODE.fullmatch(_written(value)) is not None


def _could_be_code(value: float) -> bool:
    return bool(np.isfinite(value)) and (_is_usual(value) or (abs(value) >= 100 and value % 1 == 0))
