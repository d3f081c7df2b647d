"""Matching a target's participants, who are named by their files, to the ids in a table."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from alignbase.errors import InputError, listing
from alignbase.ingest.brain.marks import SHORT_PARTICIPANT, participant_label
from alignbase.ingest.brain.participants import identities, name_parts

Label = tuple[object, ...]
# What a matrix is called in a stack without names: its file, and its place there.
_IN_STACK = re.compile(r".+/\d+")


def match_ids(
    names: Sequence[str], ids: Sequence[str], ignored: Collection[object] = (), n_excluded: int = 0
) -> list[int]:
    """Find each participant's id. sub-07 is that of sub-07_V1, Subject7, S07 and 07, but not of patient07.

    Parameters
    ----------
    names : sequence of str
        A target's participants.
    ids : sequence of str
        The table's ids. There may be more of them.
    ignored : collection
        Words that say nothing of who someone is, such as those of the target's name in IT_07.
    n_excluded : int
        How many participants the target's files have besides these.

    Returns
    -------
    list of int
        Positions in `ids`. InputError is raised unless each participant has exactly one, and has it alone.
    """
    by_name = defaultdict(list)
    by_label = defaultdict(list)
    for row, (text, (word, *core)) in enumerate(zip(ids, identities(ids), strict=True)):
        by_name[name_parts(text)].append(row)
        for label in {_bids_label(text) or name_parts(text), tuple(core) if _is_prefix(word) else ()} - {()}:
            by_label[label].append(row)

    rows = []
    for name, (word, *core) in zip(names, identities(names), strict=True):
        labels = _labels(name, tuple(core) if word is None or word in ignored or _is_prefix(word) else ())
        found = by_name.get(name_parts(name)) or next(filter(None, map(by_label.get, labels)), [])
        if _IN_STACK.fullmatch(name) and not any(_has_word(name_parts(ids[row]), name) for row in found):
            found = by_label.get(name_parts(name)[-1:], [])
            _check_numbered(name, by_label, len(ids), len(names) + n_excluded)
        if len(found) > 1:
            raise InputError(f"{name!r} could be {listing(ids[row] for row in found)}. Keep one row for each")
        rows.append(found[0] if found else -1)

    if unmatched := [name for name, row in zip(names, rows, strict=True) if row < 0]:
        raise InputError(
            f"there is no row for {listing(unmatched)}. The ids are {listing(ids, 4)}. Add a row with that "
            "name as its id, and n/a for what is not known"
        )
    for place, row in enumerate(rows):
        if (first := rows.index(row)) < place:
            raise InputError(
                f"both {names[first]!r} and {names[place]!r} could be {ids[row]!r}. Give each a row with "
                "that name as its id"
            )
    return rows


def _bids_label(text: str) -> Label:
    """Return what follows sub-, subject or participant, if anything does."""
    found = participant_label(text)
    return name_parts(found[found.lastindex or 0]) if found else ()


def _is_prefix(word: object) -> bool:
    """Whether a word only says that a participant's number follows, as in S07."""
    return bool(SHORT_PARTICIPANT.fullmatch(f"{word}1"))


def _has_word(label: Label, name: str) -> bool:
    return any(isinstance(part, str) and part in name_parts(name) for part in label)


def _labels(name: str, core: Label) -> Iterator[Label]:
    """Yield what a name's id may be, the surest first. A bare number within it may be a run's or V1's."""
    if label := _bids_label(name):
        yield label
        return
    parts = name_parts(name)
    for length in range(len(parts), 0, -1):
        for start in range(len(parts) - length + 1):
            if _has_word(stretch := parts[start : start + length], name):
                yield stretch
    yield core


def _check_numbered(name: str, by_label: Collection[Label], n_ids: int, n_stacked: int) -> None:
    """A place in a stack is a participant's number only if nobody is missing from the stack."""
    if n_ids != n_stacked or any((number,) not in by_label for number in range(1, n_stacked + 1)):
        raise InputError(
            f"{name!r} is in a stack without names, so the ids must be numbered from 1 to {n_stacked} in its "
            "order, with no others. Or else give such names as the ids"
        )
