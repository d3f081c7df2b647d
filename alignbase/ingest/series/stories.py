"""Which of a timeline's runs a file is of, by its name. Order alone never decides."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from alignbase.errors import InputError, listing
from alignbase.ingest.brain.marks import runs_in
from alignbase.ingest.brain.participants import identities, name_parts
from alignbase.labelled.timeline import Events

_NUMBERED_AS_RUNS = (
    None,
    "run",
    "block",
    "part",
    "story",
    "section",
    "segment",
    "seg",
    "clip",
    "film",
    "movie",
)


class StoryMention(NamedTuple):
    """The position of a story, and the `span` of the text that names it, unless a run's number does."""

    story: int
    span: tuple[int, int] | None


def story_in(text: str, stories: Sequence[str]) -> StoryMention | None:
    """Find the one of several stories that a path names: in full, by what sets it apart, or as run-2.

    With the stories pieman_words and tunnel_words, sub-01_task-tunnel_bold is of the second.
    """
    own_parts = [tuple(part for part in identity if part is not None) for identity in identities(stories)]
    for names in (list(map(name_parts, stories)), own_parts):
        found = [
            StoryMention(number, span)
            for number, parts in enumerate(names)
            if any(isinstance(part, str) for part in parts) and (span := _span_of(parts, text))
        ]
        # "story" is also within "story 2".
        longest = [mention for mention in found if not any(_is_within(mention, other) for other in found)]
        if longest:
            return longest[0] if len(longest) == 1 else None
    numbers = _numbers(stories)
    run = runs_in(text).get("run")
    return StoryMention(numbers.index(run), None) if numbers and run in numbers else None


def _span_of(parts: Sequence[object], text: str) -> tuple[int, int] | None:
    pieces = (
        rf"(?<!\d)0*{part}(?!\d)"
        if isinstance(part, int)
        else rf"(?<![^\W\d_]){re.escape(str(part))}(?![^\W\d_])"
        for part in parts
    )
    found = re.search(r"[\W_]*".join(pieces), text, re.IGNORECASE)
    return found.span() if found else None


def _is_within(mention: StoryMention, other: StoryMention) -> bool:
    assert mention.span and other.span
    return (
        mention.span != other.span and other.span[0] <= mention.span[0] and mention.span[1] <= other.span[1]
    )


def _numbers(stories: Sequence[str]) -> list[str]:
    """Return the stories' numbers, if that is all that they differ in."""
    found = identities(stories)
    if all(
        len(core) == 1 and isinstance(core[0], int) and word in _NUMBERED_AS_RUNS for word, *core in found
    ):
        return [str(number) for _, number in found]
    return []


def are_numbered(stories: Sequence[str]) -> bool:
    return bool(_numbers(stories))


def story_named(name: str, stories: Sequence[str]) -> str:
    """Return the story that a key names, in full or by what sets it apart, as pie does task-pie_events."""
    if name in stories:
        return name
    for story, identity in zip(stories, identities(stories), strict=True):
        if len(stories) > 1 and name_parts(name) in (identity[1:], identity):
            return story
    raise InputError(f"the timeline has no run {name!r}. It has {listing(stories, 30)}")


def same_stories(names: Sequence[str], stories: Sequence[str], where: str) -> list[int]:
    """Return the position in `stories` of each of another timeline's runs, or of each file of vectors."""
    if len(names) == len(stories) == 1:
        return [0]
    if len(names) == len(stories):
        numbers = _numbers(stories)
        if numbers and sorted(own := _numbers(names)) == sorted(numbers):
            return list(map(numbers.index, own))
        found = [mention.story for name in names if (mention := story_in(name, stories))]
        if sorted(found) == list(range(len(stories))):
            return found
    raise InputError(
        f"{where}: {listing(names)} cannot be paired with the runs {listing(stories)}. Give each run the "
        "same name or number on both sides."
    )


def named_alike(events: Events, stories: Sequence[str], where: str) -> Events:
    """Call the runs of some events as a target does."""
    return replace(
        events, stories=tuple(stories[story] for story in same_stories(events.stories, stories, where))
    )
