"""Which files are one participant's, and which masks and tables go with them. Order alone never decides."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from pathlib import Path

from alignbase.errors import InputError, listing
from alignbase.ingest.brain.marks import (
    RUN,
    SHORT_PARTICIPANT,
    label_key,
    participant_label,
    runs_in,
    side_in,
    without_side,
)
from alignbase.ingest.brain.participants import identities, name_parts
from alignbase.ingest.files import distinct_names, natural_key

_WORD = re.compile(r"[^\W_]+")
# What may stand before a participant's number. V1 and list2 are not people.
_NEUTRAL_WORDS = (None, "s", "p", "pp", "vp", "id", "sub", "subj", "subject", "participant")


def own_parts(paths: Sequence[Path]) -> list[str]:
    """Return the paths without the folder that holds them all."""
    common = os.path.commonpath([path.absolute().parent for path in paths])
    return [path.absolute().relative_to(common).as_posix() for path in paths]


def run_labels(paths: Sequence[Path]) -> list[str]:
    """Name the session and run in each of one participant's paths, as "ses 1 run 2", or else give ""."""
    found = list(map(runs_in, own_parts(paths)))
    varying = [word for word in ("ses", "run") if len({own.get(word) for own in found}) > 1]
    return [" ".join(f"{word} {own[word]}" for word in varying if word in own) for own in found]


def distinct_runs(paths: Sequence[Path]) -> list[str]:
    """Return the `run_labels` of files that no table puts in order, which therefore must differ."""
    runs = run_labels(paths)
    if len(set(runs)) < len(paths):
        first, second, *_ = (path for path, run in zip(paths, runs, strict=True) if runs.count(run) > 1)
        raise InputError(
            f"{first} and {second} are one participant's, but are not named as runs, such as run-01, nor as "
            "hemispheres, such as lh and rh. If they are regions or conditions, give each a target of its "
            "own. If they are people, label them as in sub-01."
        )
    return runs


def owners(paths: Sequence[Path]) -> dict[str, str]:
    """Map each file's distinct name to its participant: itself, or sub-01 for sub-01_ses-1 and _ses-2."""
    name_of = dict(zip(paths, distinct_names(paths), strict=True))
    found = {name: name for name in name_of.values()}
    for owner, own in by_participant(paths).items():
        is_labelled = participant_label(owner) or SHORT_PARTICIPANT.search(owner)
        if is_labelled and len(set(run_labels(own))) == len(own) > 1:
            found |= {name_of[path]: RUN.sub("", owner).strip("_-./ ") for path in own}
    return found


def is_series(paths: Sequence[Path]) -> bool:
    """Whether the paths differ only in sessions, runs and one number after those, which gives their order."""
    parts = [re.split(r"(\d+)", RUN.sub("\0", part)) for part in own_parts(paths)]
    if len({(len(each), *each[::2]) for each in parts}) > 1:
        return False
    varying = [at for at, column in enumerate(zip(*parts, strict=True)) if len(set(column)) > 1]
    is_run_first = not (varying and any(run_labels(paths)) and "\0" in "".join(parts[0][varying[0] :]))
    return len(varying) < 2 and is_run_first


def _without_sides(parts: Sequence[str], sides: Sequence[str]) -> Callable[[str], str]:
    """Return what takes the hemisphere out of a path: marks such as lh, and words that only one side has."""
    if not all(sides) or len(set(sides)) < 2:
        return str
    words: dict[str, list[set[str]]] = {side: [] for side in sides}
    for part, side in zip(parts, sides, strict=True):
        if not side_in(part):
            words[side].append(set(_WORD.findall(SHORT_PARTICIPANT.sub("", part))))
    marks: set[str] = set()
    if all(words.values()):
        for ours, theirs in permutations(words.values()):
            marks |= set.intersection(*ours) - set.union(*theirs)
    return lambda text: _WORD.sub(lambda word: "" if word[0] in marks else word[0], without_side(text))


def by_participant(
    paths: Sequence[Path], sides: Sequence[str] = (), one_trial_each: bool = False
) -> dict[str, list[Path]]:
    """Group files by a label such as sub-07 and by what stands before it, as in patients/sub-07.

    Without labels, all of the path counts but run and hemisphere, or for files of one trial their folder.
    `sides` has each file's hemisphere.
    """
    parts = own_parts(paths)
    unsided = _without_sides(parts, sides)
    groups: dict[object, list[Path]] = {}
    labels = [label for part in parts if (label := participant_label(part))]
    common = participant_label(paths[0].absolute().as_posix())
    if len(labels) == len(paths):
        spelled: dict[tuple[object, object], tuple[str, str]] = {}
        for path, label in zip(paths, labels, strict=True):
            before = RUN.sub("", unsided(label.string[: label.start()]))
            if one_trial_each and "/" not in label.string[label.end() :]:
                before = ""
            key = name_parts(before), label_key(label)
            groups.setdefault(key, []).append(path)
            spelled.setdefault(key, (before, label[0]))
        are_distinct = len({key for _, key in spelled}) == len(spelled)
        names = [own if are_distinct else before + own for before, own in spelled.values()]
    elif common and re.search(r"\d", common[0]) and not labels:
        groups[""] = list(paths)
        names = [common[0]]
    else:
        for path, part in zip(paths, parts, strict=True):
            owner = str(Path(part).parent) if one_trial_each else part
            groups.setdefault(RUN.sub("", unsided(owner)), []).append(path)
        if len(groups) > 1:
            names = distinct_names([own[0].parent if one_trial_each else own[0] for own in groups.values()])
        else:
            names = [paths[0].parent.name if len(paths) > 1 else paths[0].name.split(".")[0]]
    ordered = (sorted(group, key=lambda path: natural_key(str(path))) for group in groups.values())
    return dict(zip(names, ordered, strict=True))


def paired(
    names: Sequence[str], groups: Mapping[str, list[Path]], key: str, is_pattern: bool, needed: Sequence[str]
) -> list[list[Path]]:
    """Return the files of each `needed` participant among `names`. `groups` has those of a study's `key`."""
    (owner, files), *others = groups.items()
    if not others and _serves_all(names, owner, files[0], key, is_pattern):
        return [files for _ in needed]
    ours, theirs = _keys(names, list(groups), key)
    wanted = dict(zip(names, ours, strict=True))
    found = dict(zip(theirs, groups.values(), strict=True))
    if lacking := [name for name in needed if not wanted[name] or theirs.count(wanted[name]) != 1]:
        raise InputError(
            f"`{key}` has no file for the participant {listing(lacking)}. Its files are of "
            f"{listing(groups)}. Files are paired by a label in their paths, such as sub-07."
        )
    return [found[wanted[name]] for name in needed]


def _serves_all(names: Sequence[str], owner: str, path: Path, key: str, is_pattern: bool) -> bool:
    """Whether the only files are everyone's. Those named in full are, unless they plainly are another's."""
    if len(names) == 1:
        ours, theirs = participant_label(names[0]), participant_label(owner)
        return not (ours and theirs and (is_pattern or key == "trials")) or label_key(ours) == label_key(
            theirs
        )
    words = name_parts(RUN.sub("", "/".join(path.parts[-4:])))
    marks = (tuple(part for part in each if part is not None) for each in identities(names))
    is_someones = any(words[at : at + len(mark)] == mark for mark in marks for at in range(len(words)))
    return not (is_pattern and (is_someones or participant_label(owner)))


def _keys(names: Sequence[str], others: Sequence[str], key: str) -> list[list[tuple[object, ...]]]:
    """Return what must be equal in a participant's name and in that of their files, for both lists."""
    labels = [[label for name in side if (label := participant_label(name))] for side in (names, others)]
    is_labelled = [len(found) == len(side) for found, side in zip(labels, (names, others), strict=True)]
    if all(is_labelled):
        return [[(name_parts(x.string[: x.start()]), label_key(x)) for x in side] for side in labels]
    ours, theirs = (
        [("sub", label_key(x)) for x in found] if has_labels else identities(side)
        for found, has_labels, side in zip(labels, is_labelled, (names, others), strict=True)
    )
    is_free = key == "trials" and not any(is_labelled)
    words = (*_NEUTRAL_WORDS, ours[0][0], key)
    return [
        [x[1:] if sum(x == other for other in ours) == 1 else () for x in ours],
        [x[1:] if is_free or x[0] in words else () for x in theirs],
    ]
