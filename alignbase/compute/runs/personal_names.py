"""Finding who is who in a run, and the words that would identify them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import polars as pl

from alignbase.ingest.brain.participants import PERSON_WORDS, identities, name_parts
from alignbase.schema.rows import Tables

_SHORTEST_NAME = 3


def people_by_target(tables: Tables) -> list[list[str]]:
    named = pl.concat(
        [
            tables["recordings"].select("condition", "target", "position", name="participant"),
            tables["rdm_hashes"].drop_nulls("target").select("condition", "target", "position", "name"),
        ]
    ).sort("condition", "target", "position")
    return [
        own["name"].unique(maintain_order=True).to_list() for own in named.partition_by("condition", "target")
    ]


def participant_numbers(people: list[list[str]]) -> dict[str, str]:
    """Number the names. Those that differ only in what all of a target's names share are one person's."""
    telling = {part for names in people for _, *parts in identities(names) for part in parts}
    by_identity: dict[object, int] = {}
    numbers: dict[str, str] = {}
    for names in people:
        own = [_identity(name, found, telling) for name, found in zip(names, identities(names), strict=True)]
        if len(set(own)) < len(names):  # nothing in the names sets them apart
            own = list(names)
        for name, identity in zip(names, own, strict=True):
            if name not in numbers:
                numbers[name] = str(by_identity.setdefault(identity, len(by_identity) + 1))
    return numbers


def _identity(name: str, in_target: tuple[object, ...], telling: set[object]) -> object:
    """A word counts if it tells people apart on any target, as a first name that some others share."""
    if any(isinstance(part, int) for part in in_target):
        return in_target
    return tuple(part for part in name_parts(name) if isinstance(part, str) and part in telling) or name


def personal_words(people: list[list[str]], settings: dict[str, Any]) -> Iterator[str]:
    """Yield the participants' names, the excluded ones too, and each word that only one of them holds."""
    excluded = [str(name) for own in settings.get("targets", ()) for name in own["exclude_participants"]]
    yield from excluded
    for names in people:
        yield from (str(own) for name in names for own in _labels_in(name))
        if len(names) > 1:  # A lone RDM is named after its file, which may be no one's.
            yield from names
            uses = Counter(word for name in names for word in _words(name))
            yield from (word for word, count in uses.items() if count == 1)
    of_others = {word for names in people for name in names for word in _words(name)}
    yield from (word for name in excluded for word in _words(name) - of_others)


def _words(name: str) -> set[str]:
    return {part for part in name_parts(name) if isinstance(part, str)} - PERSON_WORDS


def _labels_in(name: str) -> Iterator[object]:
    """Yield what follows "sub", as in sub-anna."""
    return (own for word, own in pairwise(name_parts(name)) if word in PERSON_WORDS and len(word) > 1)


def picks_of_single_people(tables: Tables, settings: dict[str, Any]) -> Iterator[list[Any]]:
    """Yield the lists in `settings` by which claims pick their people one by one, as by id or by name."""
    contrasts = {row["name"]: row for row in tables["planned_contrasts"].filter(variant="").to_dicts()}
    trends = {row["name"]: row for row in tables["planned_trends"].to_dicts()}
    sides = [
        (claim[side], contrasts.get(claim["name"], {}).get(f"n_participants_{side}"))
        for claim in settings.get("contrasts", ())
        for side in "ab"
    ]
    sides += [(claim["of"], trends.get(claim["name"], {}).get("n")) for claim in settings.get("trends", ())]
    for side, n_people in sides:
        yield from (
            values for values in side.get("participants", {}).values() if len(values) >= (n_people or 0)
        )


def name_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Match any of the names as a whole word. Numbers and names as short as S1 would match too much."""
    words = {name for name in names if len(name) >= _SHORTEST_NAME and not name.isdecimal()}
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)
