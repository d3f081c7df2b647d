"""Timelines: Praat's TextGrids, tables of onsets, sounds and films."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.brain.marks import label_key, participant_label
from alignbase.ingest.files import MAX_TABLE_BYTES, distinct_names, reading
from alignbase.ingest.films import film_facts
from alignbase.ingest.sounds import sound_seconds
from alignbase.ingest.tables.numeric_tables import as_number, is_blank, is_number
from alignbase.ingest.tables.text_tables import Row, read_table
from alignbase.labelled.dependence import numbered
from alignbase.labelled.items import SOUND_SUFFIXES, is_film, item_key
from alignbase.labelled.timeline import Events

TimelineKind = Literal["a TextGrid", "a table", "a sound", "a film"]
# What forced aligners write for silence and noise. A label in brackets counts too, and so does R's NA.
PAUSES = ("sp", "sil", "spn", "pau", "#", "n/a", "sentence_start", "sentence_end")
_IN_BRACKETS = re.compile(r"<\S*>|\{\S*\}|\[\S*\]")
_OTHER_HEADINGS = {"onset": "start", "offset": "end", "text": "word", "run": "story"}
_COLUMNS = ("onset", "offset", "duration", "text", "run")
_LONGEST_WORD_SECONDS = 20
_LONGEST_RUN_SECONDS = 24 * 3600
# Onsets and durations are often rounded.
_SLACK_SECONDS = 0.011


class _Entry(NamedTuple):
    """One row or interval. `text` is None in a table without words."""

    where: str
    run: str
    onset: float
    offset: float
    text: str | None


@dataclass(frozen=True, eq=False)
class Timeline:
    """One input's runs.

    Attributes
    ----------
    kind : str
    stories : tuple of str
        The runs' names: their files', or those in a table's column `run`.
    files : tuple of Path
        For sounds and films, each run's.
    events : Events
        Without the pauses. A sound or a film is one event.
    places : tuple of str
        The file and row of each event.
    is_event : ndarray of bool
        For each row or interval, whether it is no pause.
    has_sound : bool
    """

    kind: TimelineKind
    stories: tuple[str, ...]
    files: tuple[Path, ...]
    events: Events
    places: tuple[str, ...]
    is_event: np.ndarray
    has_sound: bool = False

    @property
    def is_recorded(self) -> bool:
        """Whether it is of sounds or films, which each model cuts into frames."""
        return self.kind in ("a sound", "a film")


def read_timeline(
    paths: Sequence[Path],
    columns: Mapping[str, str] | None = None,
    tier: str | None = None,
    pauses: Sequence[str] | None = None,
) -> Timeline:
    """Read the files of one timeline. Each is a run, unless it is a table with a column `run`."""
    kind, *others = dict.fromkeys(map(_kind, paths))
    if others:
        raise InputError(
            f"{paths[0]} is {kind}, and another file of its timeline is {others[0]}. Give each an input."
        )
    given = {"columns": columns is not None, "tier": tier is not None, "pauses": pauses is not None}
    taken = {"a TextGrid": ("tier", "pauses"), "a table": ("columns", "pauses")}.get(kind, ())
    if unused := [key for key, is_given in given.items() if is_given and key not in taken]:
        raise InputError(f"`{unused[0]}` has no effect on {paths[0]}, which is {kind}. Leave it out.")
    _check_one_stimulus(paths)
    entries: list[_Entry] = []
    has_sound = kind in ("a sound", "a film")
    for path, name in zip(paths, distinct_names(paths), strict=True):
        if kind == "a TextGrid":
            own = _intervals(path, name, tier)
        elif kind == "a table":
            own = _rows(path, name, columns or {})
        elif kind == "a film":
            facts = film_facts(path)
            has_sound &= facts.has_sound
            own = [_Entry(str(path), name, 0, facts.seconds, None)]
        else:
            own = [_Entry(str(path), name, 0, sound_seconds(path), None)]
        if twice := {entry.run for entry in own} & {entry.run for entry in entries}:
            raise InputError(
                f"{path} has the run {listing(sorted(twice))}, and so has another file of its timeline."
            )
        entries += own
    if pauses is not None and entries[0].text is None:
        raise InputError(f"`pauses` has no effect on {paths[0]}, which has no column 'text'. Leave it out.")
    is_event = np.array([not _is_pause(entry.text, pauses) for entry in entries])
    kept = [entry for entry, is_kept in zip(entries, is_event, strict=True) if is_kept]
    if silent := {entry.run for entry in entries} - {entry.run for entry in kept}:
        raise InputError(f"{paths[0]}: the run {listing(sorted(silent))} has nothing but pauses.")
    events = _events(kept)
    places = tuple(entry.where for entry in kept)
    check_times(events, places)
    return Timeline(kind, events.stories, tuple(paths), events, places, is_event, has_sound)


def _kind(path: Path) -> TimelineKind:
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return "a TextGrid"
    return "a film" if is_film(path) else "a sound" if suffix in SOUND_SUFFIXES else "a table"


def _check_one_stimulus(paths: Sequence[Path]) -> None:
    people = {label_key(label): path for path in paths if (label := participant_label(path.name))}
    if len(people) > 1:
        first, second, *_ = people.values()
        raise InputError(
            f"{first} and {second} are of different participants, but a timeline is everyone's. Name one "
            "participant's files if all had the same times. Otherwise give each an input and a target."
        )


def _is_pause(text: str | None, pauses: Sequence[str] | None) -> bool:
    if text is None or not text:
        return text is not None
    if pauses is not None:
        return item_key(text) in map(item_key, pauses)
    return item_key(text) in PAUSES or text == "NA" or _IN_BRACKETS.fullmatch(text) is not None


def _intervals(path: Path, name: str, tier: str | None) -> list[_Entry]:
    from praatio import textgrid

    with reading(path, "a TextGrid", MAX_TABLE_BYTES):
        grid = textgrid.openTextgrid(str(path), True, "silence", "rename")
    tiers = {own.name: own for own in grid.tiers if isinstance(own, textgrid.IntervalTier)}
    of_words = [own for own in tiers if re.search(r"word|^ort", own, re.IGNORECASE)]
    chosen = [own for own in tiers if own == tier] if tier else of_words or list(tiers)
    if len(chosen) != 1:
        raise InputError(
            f"{path} has the interval tiers {listing(tiers) or 'none'}. Set `tier` to that of the words."
        )
    if not (intervals := tiers[chosen[0]].entries):
        raise InputError(f"{path}: the tier {chosen[0]!r} is empty.")
    return [
        _Entry(f"{path}, interval {number}", name, interval.start, interval.end, interval.label.strip())
        for number, interval in enumerate(intervals, 1)
    ]


def _rows(path: Path, name: str, columns: Mapping[str, str]) -> list[_Entry]:
    if unknown := [role for role in columns if role not in _COLUMNS]:
        raise InputError(f"{path}: `columns` sets {listing(unknown)}, but can only set {listing(_COLUMNS)}.")
    rows = read_table(path, required=[], optional=[*_COLUMNS, *_OTHER_HEADINGS.values()], columns=columns)
    present = set(rows[0].cells)
    heading = {
        role: role if role in present or role in columns else _OTHER_HEADINGS.get(role, role)
        for role in _COLUMNS
    }
    has = {role: heading[role] in present for role in _COLUMNS}
    if not has["onset"]:
        raise ColumnsError(
            f"{path} has no column 'onset'. Name its columns, as in "
            'columns = { onset = "Start (s)", offset = "End (s)", text = "Word" }.'
        )
    if {"text", "word"} <= present and "text" not in columns:
        raise ColumnsError(
            f'{path} has both `text` and `word`. Choose one, as in columns = {{ text = "word" }}.'
        )
    runs: dict[str, str] = {}
    entries = []
    for row in rows:
        where = f"{path}, line {row.line}"
        onset, offset, duration = (
            _seconds(where, row, heading[role]) for role in ("onset", "offset", "duration")
        )
        text = row[heading["text"]] if has["text"] else None
        if math.isnan(onset) and any(row[heading[role]] for role in ("onset", "offset", "text")):
            raise InputError(f"{where}: the onset is missing. Give it in seconds, or remove the row.")
        if math.isnan(onset):  # a row with other notes alone, such as a sum
            continue
        if abs(onset + duration - offset) > _SLACK_SECONDS:
            raise InputError(
                f"{where}: the onset and the duration do not add up to the offset. Give one of the two."
            )
        if has["run"] and not row[heading["run"]]:
            raise InputError(f"{where}: the run is missing.")
        offset = next(end for end in (offset, onset + duration, onset) if not math.isnan(end))
        run = runs.setdefault(item_key(row[heading["run"]]), row[heading["run"]])
        entries.append(_Entry(where, run or name, onset, offset, text))
    if not entries:
        raise InputError(f"{path} has no row with an onset.")
    return entries


def _seconds(where: str, row: Row, column: str) -> float:
    if is_blank(cell := row[column]):
        return math.nan
    if not is_number(cell) or not math.isfinite(as_number(cell)):
        raise InputError(f"{where}: the {column} is {cell!r}. Give it as a number of seconds.")
    return as_number(cell)


def _events(entries: Sequence[_Entry]) -> Events:
    texts = [" ".join(unicodedata.normalize("NFC", entry.text).split()) for entry in entries if entry.text]
    if 0 < len(texts) < len(entries):
        bare = next(entry for entry in entries if not entry.text)
        raise InputError(
            f"{bare.where} has no text, and other files of its timeline have. Give it a column 'text'."
        )
    return Events(
        tuple(dict.fromkeys(entry.run for entry in entries)),
        numbered(entry.run for entry in entries),
        np.array([entry.onset for entry in entries], float),
        np.array([entry.offset for entry in entries], float),
        # Aligners write in capitals, which a model with cased tokens has hardly ever read.
        tuple(map(str.lower, texts) if " ".join(texts).isupper() else texts),
    )


def check_times(events: Events, places: Sequence[str]) -> None:
    for row in np.flatnonzero(events.offset < events.onset).tolist():
        raise InputError(
            f"{places[row]}: it ends at {events.offset[row]:g}, before it begins at {events.onset[row]:g}. "
            "If that column holds durations, name it `duration` in `columns`."
        )
    for story in range(len(events.stories)):
        rows = np.flatnonzero(events.story == story)
        for place in np.flatnonzero(np.diff(events.onset[rows]) < 0):
            before, row = rows[place : place + 2]
            raise InputError(
                f"{places[row]}: the onset {events.onset[row]:g} is before the last one, "
                f"{events.onset[before]:g}. Put the rows in order or, if the clock starts again here, add a "
                "column `run`."
            )
    durations = events.offset - events.onset
    if (
        events.are_words
        and np.median(durations) > _LONGEST_WORD_SECONDS
        and len(set(events.texts)) > len(events) / 20 > 5
    ):
        row = int(np.argmax(durations >= np.median(durations)))
        raise InputError(
            f"{places[row]}: the word {events.texts[row]!r} lasts {durations[row]:g} s. If the times are "
            "milliseconds or samples, give them in seconds."
        )
    for row in np.flatnonzero(np.maximum(-events.onset, events.offset) > _LONGEST_RUN_SECONDS).tolist():
        raise InputError(
            f"{places[row]}: the time {events.offset[row]:g} is over a day from the run's start. Give the "
            "times in seconds from there."
        )
