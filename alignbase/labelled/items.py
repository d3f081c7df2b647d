"""Items, which are matched by label and never by position."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

MIN_ITEMS, MAX_ITEMS = 4, 20_000
# Classification across runs needs only this many items, since it is tested on their trials.
MIN_CLASSES = 2
FEW_ITEMS_REMEDY = 'To classify the trials of two or three items, set across = "runs" under [decoding].'
# From this many items on, distances come from matrix products and inference from large-sample methods.
LARGE_FROM = 500
# Where each order of the items is costly, as in a map, only a verdict near 0.05 is wanted.
FEWER_PERMUTATIONS = 1000
# In a map or a time course, a model with this share of the pairs can still be permuted. An order that
# brings its missing pairs among the scored ones varies too little, by up to their share.
PERMUTABLE_SHARE = 0.95
# A fold of fitted RSA holds out at least this many independent items, and there are at least three folds.
UNITS_IN_A_PAIR_FOLD = 4
# An atlas with more regions than this is told of as a whole.
MANY_REGIONS = 12
PICTURE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
SOUND_SUFFIXES = (".aif", ".aiff", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".wav")
FILM_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm", ".wmv")
_FILE_SUFFIXES = (*PICTURE_SUFFIXES, *SOUND_SUFFIXES, *FILM_SUFFIXES)


def is_film(path: Path) -> bool:
    return path.suffix.lower() in FILM_SUFFIXES


@lru_cache(maxsize=2**16)
def item_key(label: str) -> str:
    """Return the form in which labels are matched: case, outer space and Unicode form do not count."""
    # casefold() alone would turn Maße into Masse, which is another word.
    parts = unicodedata.normalize("NFD", label.strip()).replace("ẞ", "ß").split("ß")
    return unicodedata.normalize("NFC", "ß".join(map(str.casefold, parts)))


def canonical_order(items: Sequence[str]) -> tuple[str, ...]:
    """Return the order in which arrays are stored and resampled, whatever order the files had."""
    return tuple(sorted(items, key=item_key))


def short_forms(label: str) -> list[str]:
    """Return the labels that a file's name can stand for, the longest first.

    pictures/otter.jpg gives pictures/otter and otter. Any other label stands only for itself.
    """
    label = label.strip()
    if not label.lower().endswith(_FILE_SUFFIXES):
        return [label]
    steps = [step for step in re.split(r"[/\\]", label.rpartition(".")[0]) if step not in ("", ".", "..")]
    return ["/".join(steps[start:]) for start in range(len(steps))] or [label]


def candidates(items: Sequence[str], wanted: Iterable[str]) -> dict[str, list[int]]:
    """Return, by the key of each wanted label, the positions of the `items` that it could mean.

    An equal label wins. Among the rest, two labels fit if one is a short form of the other.
    """
    index = {item_key(item): position for position, item in enumerate(items)}
    keys = set(map(item_key, wanted))
    found = {key: [index.pop(key)] for key in keys & index.keys()}
    if len(found) == len(keys):
        return found
    by_full_form: dict[str, set[int]] = defaultdict(set)
    by_any_form: dict[str, set[int]] = defaultdict(set)
    for key, position in index.items():
        forms = short_forms(key)
        by_full_form[forms[0]].add(position)
        for form in forms:
            by_any_form[form].add(position)
    for key in keys - found.keys():
        forms = short_forms(key)
        found[key] = sorted(by_any_form[forms[0]].union(*(by_full_form[form] for form in forms)))
    return found


def matches(items: Sequence[str], wanted: Iterable[str]) -> list[int | None]:
    """Return the index in `items` of each of `wanted`, or None unless the two fit only each other."""
    labels = list(wanted)
    found = candidates(items, labels)
    claims = Counter(position for places in found.values() for position in places)
    unique = {key: places[0] for key, places in found.items() if len(places) == 1 and claims[places[0]] == 1}
    return [unique.get(item_key(label)) for label in labels]


def positions(items: Sequence[str], wanted: Iterable[str]) -> np.ndarray:
    """Return the index in `items` of each of `wanted`. Raise KeyError if one is not there."""
    labels = list(wanted)
    found = matches(items, labels)
    if None in found:
        raise KeyError(labels[found.index(None)])
    return np.array(found, dtype=np.int64)


def shared_keys(lists: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return a key for each label, which is the same for an item in every list that has it."""
    known: list[str] = []
    keys = []
    for labels in lists:
        places = zip(labels, matches(known, labels), strict=True)
        keys.append([item_key(label) if place is None else known[place] for label, place in places])
        known = list(dict.fromkeys([*known, *keys[-1]]))
    return keys


StimulusKind = Literal[
    "text alone",
    "running text",
    "a picture alone",
    "text with a picture",
    "a sound",
    "a film",
    "a timeline",
    "nothing",
]


@dataclass(frozen=True)
class Stimulus:
    """One thing shown or played to a model.

    Attributes
    ----------
    span : tuple of int, optional
        The target word's half-open character range in `text`.
    seconds : tuple of float, optional
        The target's span in `audio` or `film`. An `image` that is a film stands for the frame in its middle.
    window : tuple of float, optional
        All that is heard of `audio`. By default the model chooses it around `seconds`.
    story : tuple of str
        The running text in which `text` has this `position`.
    """

    item: str
    text: str | None = None
    span: tuple[int, int] | None = None
    image: Path | None = None
    audio: Path | None = None
    seconds: tuple[float, float] | None = None
    film: Path | None = None
    window: tuple[float, float] | None = None
    story: tuple[str, ...] = field(default=(), compare=False, repr=False)
    position: int = 0

    @property
    def kind(self) -> StimulusKind:
        if self.audio or self.film:
            return "a sound" if self.audio else "a film"
        if self.image:
            return "a picture alone" if self.text is None else "text with a picture"
        if self.story:
            return "running text"
        return "nothing" if self.text is None else "text alone"

    @property
    def file(self) -> Path | None:
        return self.image or self.audio or self.film


def pair_fold_counts(n_units: int, n_items: int) -> tuple[int, int]:
    """Return fitted RSA's number of folds, and how often random ones are dealt.

    Five folds test only a fifth of the pairs, so among few items they are dealt several times.
    """
    return min(5, n_units // UNITS_IN_A_PAIR_FOLD), min(-(-400 // n_items), 5)
