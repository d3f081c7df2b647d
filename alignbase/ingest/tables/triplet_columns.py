"""Telling which column of a table of triplets is which, and what people were asked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from alignbase.errors import ColumnsError, InputError
from alignbase.ingest.tables.long_tables import NOUN, PARTICIPANT, LongTable, numbered_items, words
from alignbase.labelled.triplets import TripletTask

SHOWN = ("first", "second", "third")
LAYOUTS = (
    "The layouts are: reference, near, far; reference, first, second, choice; first, second, odd; and "
    "first, second, third, odd. `columns` maps these names to the file's."
)
_HEADINGS = {
    "reference": r"reference|ref|head|anchor|query|probe|target",
    "near": r"near|nearer|close|closer|positive|pos|winner|chosen|similar",
    "far": r"far|farther|further|negative|neg|loser|other|dissimilar",
    "odd": r"odd|odd ?one ?out|odd one|oddball|outlier|ooo",
    "choice": r"choice|answer|response|selected|chosen",
}
# Headings of the options, in the order in which an answer counts them.
_ORDINALS = [rf"({NOUN} )?{place}( {NOUN})?" for place in SHOWN]
_SIDES = [rf"({NOUN} ?)?({place})( ?{NOUN})?" for place in ("left", "middle|mid|cent(er|re)", "right")]
_TASKS = (
    'If people chose the odd one out, set task = "odd-one-out". If they chose which of two items is more '
    'like the first, set task = "reference".'
)


@dataclass(frozen=True)
class TripletColumns:
    """The places of the three items, any reference first. Without an `answer`, the last was left over."""

    shown: list[int]
    answer: int | None
    participant: int | None
    task: TripletTask

    @property
    def places(self) -> dict[str, int]:
        named = dict(zip(SHOWN, self.shown, strict=True))
        others = {"answer": self.answer, "participant": self.participant}
        return named | {name: place for name, place in others.items() if place is not None}


def header_at(rows: list[list[str]]) -> tuple[int, bool]:
    """The header is the first row with two known headings. Items may be such words too, but they recur."""
    known = "|".join([*_HEADINGS.values(), *_ORDINALS, *_SIDES, PARTICIPANT])
    for at, row in enumerate(rows):
        headings = list(filter(None, row))
        below = [other for other in rows[at + 1 :] if other != row]
        count = sum(bool(re.fullmatch(known, words(cell))) for cell in row) + len(numbered_items(row))
        # An answer may be the heading of its option, such as left.
        recurring = set(headings) & {cell for other in below for cell in other}
        if all(re.fullmatch("|".join(_SIDES), words(cell)) for cell in recurring) and count > 2:
            return at, True
        if not recurring and (count > 1 or (count and not at and len(headings) > 2)):
            return at, True
    return 0, False


def triplet_columns(table: LongTable, columns: Mapping[str, str], task: TripletTask | None) -> TripletColumns:
    """Find the columns by `columns`, and else by their headings. Each that is named is used or refused."""
    found = table.named(columns, [*_HEADINGS, *SHOWN])
    _add_known_headings(table, columns, found)
    options = _options(table, columns, found)
    said: TripletTask | None = None
    shown = options
    answer = found.get("odd", found.get("choice"))
    if {"reference", "near", "far"} <= {*found}:
        said = "reference"
        shown = [found["reference"], found["near"], found["far"]]
        answer = None
    elif "odd" in found:
        said = "odd-one-out"
        if len(options) == 2:
            shown = [*options, found["odd"]]
            answer = None
    elif {"reference", "choice"} <= {*found}:
        said = "reference"
        shown = [found["reference"], *options]

    participant = found.get("participant")
    n_other_columns = table.width - len({*shown, participant} - {None}) - (table.header[:1] == [""])
    if len(shown) != 3 or (answer is None and not said and n_other_columns > 0):
        raise ColumnsError(f"{table.path} does not say which column is which. {table.described} {LAYOUTS}")
    if said and task and said != task:
        raise InputError(f'{table.path} has the columns of the task "{said}", but the study says "{task}".')
    if not (asked := said or task):
        order = " The last item of a row is taken as the one left over." if answer is None else ""
        raise InputError(f"{table.path} does not say what people were asked. {_TASKS}{order}")
    if asked == "reference" and not said and "first" not in columns and shown[0] in table.find(_SIDES[0]):
        raise ColumnsError(
            f"{table.path} does not say where the reference stood. Name it, as in "
            f'columns = {{ reference = "{table.header[shown[1]]}" }}.'
        )
    layout = TripletColumns(shown, answer, participant, asked)
    _check_all_used(table, columns, found, layout)
    return layout


def _add_known_headings(table: LongTable, columns: Mapping[str, str], found: dict[str, int]) -> None:
    """An answer that `columns` names is the only one: an `odd` beside it may be what was expected."""
    has_answer = bool({"odd", "choice"} & {*found})
    for role, pattern in _HEADINGS.items():
        places = table.find(pattern)
        is_open = role not in columns and (role == "reference" or not has_answer)
        if is_open and len(places) == 1 and places[0] not in found.values():
            found[role] = places[0]
    if "near" in found and "far" not in found and "choice" not in found:
        found["choice"] = found.pop("near")


def _options(table: LongTable, columns: Mapping[str, str], found: Mapping[str, int]) -> list[int]:
    """Return the options in the order of their headings, which fill the places that `columns` leaves open."""
    if not table.header:
        return [0, 1, 2] if table.width == 3 else []
    by_ordinal = [place for pattern in _ORDINALS for place in table.find(pattern)]
    by_side = [place for pattern in _SIDES for place in table.find(pattern)]
    series = max(numbered_items(table.header), by_ordinal, by_side, key=len)
    unnamed = [place for place in series if place not in found.values()]
    if {"first", "second"} <= {*found} and ("third" in found or "reference" in found):
        unnamed = []
    options = []
    for role in SHOWN:
        if role in found:
            options.append(found[role])
        elif unnamed and role not in columns:
            options.append(unnamed.pop(0))
    return options if "" in map(columns.get, SHOWN) else options + unnamed


def _check_all_used(
    table: LongTable, columns: Mapping[str, str], found: Mapping[str, int], layout: TripletColumns
) -> None:
    """Refuse a named column that the layout has no use for, and a second answer that differs."""
    used = layout.places.values()
    for role, heading in columns.items():
        if heading and not set(table.find(re.escape(words(heading)))) & set(used):
            raise ColumnsError(
                f"{table.path}: `columns` sets {role} = {heading!r}, which does not fit its other columns. "
                f"{LAYOUTS}"
            )
    choice = found.get("choice")
    if choice is None or choice in used or {"near", "odd"} & {*columns}:
        return
    rival_place = found["odd" if layout.task == "odd-one-out" else "near"]
    if table.cells(choice) == table.cells(rival_place):
        return
    heading = table.header[choice]
    rival = table.header[rival_place]
    if layout.task == "reference":
        options = f'first = "{rival}", second = "{table.header[layout.shown[2]]}", '
    elif layout.answer is None:
        options = f'third = "{rival}", '
    else:
        options = ""
    raise ColumnsError(
        f"{table.path}: people's answers could be under {rival!r} or under {heading!r}. For the first, set "
        f'columns = {{ choice = "" }}. For the second, set columns = {{ {options}choice = "{heading}" }} and '
        f'task = "{layout.task}".'
    )
