"""What the name of a file or variable says: a participant, a run, a hemisphere or a region."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from alignbase.errors import InputError
from alignbase.ingest.brain.participants import name_parts

PARTICIPANT = re.compile(
    r"(?<![a-z])(?:sub-([a-z]+[-_]\d+|[a-z0-9]+)|(?:sub|subj|subject|participant)[-_ ]?(\d+))", re.I
)
SHORT_PARTICIPANT = re.compile(r"(?<![a-z0-9])(?:s|p|pp|vp|id)[-_]?(\d+)(?![a-z0-9])", re.I)
RUN = re.compile(r"(?<![a-z])(?:(run|block|sess?|session)(?:[-_ ]|: )?(\d+)|(ses)-([a-z0-9]+))", re.I)
# Where a word begins and ends, also within camelCase.
_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_END = r"(?:(?![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
# The surest first: left and right may also be hands, and L a size.
_HEMISPHERES = (
    re.compile(rf"{_START}(?i:hemi?[-_]?([lr])|([lr])h(?:emi)?){_END}"),
    re.compile(rf"{_START}(?i:(left|right))(?:{_END}|(?=hemi))"),
    re.compile(rf"{_START}([LRlr])(?![A-Za-z0-9])"),
)
_SPLIT = re.compile(
    r"(?<![a-z])(?:odd|even|train(?:ing)?|test|pre|post|(?:half|split|fold|rep|day|visit)[-_ ]?\d+)"
    r"(?![a-z0-9])",
    re.I,
)
_CONDITION = re.compile(
    r"(?<![a-z])(?:(?:task|acq|desc|space|band|cond)-[a-z0-9]+|\d+[-_ ]?(?:ms|hz)"
    r"|(?:hemi|layer|time(?:point)?|window|band|freq|cond(?:ition)?)[-_ ]?\d+)(?![a-z0-9])",
    re.I,
)
_SUMMARY = re.compile(rf"{_START}(?i:mean|average|avg|median|grand|group(?![-_ ]?[a-z0-9])){_END}")
REGION = re.compile(
    r"(?<![A-Za-z0-9])(?:left|right)?"
    r"(?:(?i:(?:roi|region|area|parcel|mask)(?:-[a-z0-9]+|[_ ]?\d+)|visual|auditory|motor"
    r"|language|hippocampus|amygdala|[lr]?(?:evc|ffa|ppa|ofa|opa|eba|rsc|vwfa|vtc|loc))"
    r"|[hlr]?(?:V[1-8][abdvAB]?|IT|MT|LO[12]?|IPS|STS|STG|IFG|ATL|PFC))(?:[LR]H)?(?![A-Za-z0-9])"
)
_OWN_TARGET = "Give each a target of its own, with a narrower pattern or with `key`."


def participant_label(text: str) -> re.Match[str] | None:
    """Find the first mention of the last participant's label in a path."""
    found = list(PARTICIPANT.finditer(text))
    return next((label for label in found if label_key(label) == label_key(found[-1])), None)


def label_key(label: re.Match[str]) -> str | int:
    """sub-07 and Subject7 have one key."""
    key = label[label.lastindex or 0].casefold()
    return int(key) if key.isdecimal() else key


def runs_in(text: str) -> dict[str, str]:
    """Find the session and the run in a path, as {"ses": "1", "run": "2"}."""
    found = ((word or other, number or name) for word, number, other, name in RUN.findall(text))
    return {
        "ses" if word[0] in "sS" else "run": str(int(x)) if x.isdecimal() else x.casefold()
        for word, x in found
    }


def side_in(name: str, sure: bool = False) -> str:
    """Return "L" or "R" if a name gives a hemisphere, or else "". With `sure`, only lh and hemi-L count."""
    for pattern in _HEMISPHERES[:1] if sure else _HEMISPHERES:
        if found := pattern.search(PARTICIPANT.sub("_", name)):
            return found[found.lastindex or 0][0].upper()
    return ""


def without_side(text: str) -> str:
    for pattern in _HEMISPHERES:
        text = pattern.sub("", text)
    return text


def side_of_path(path: Path) -> str:
    """Return the hemisphere in a file's name, or else in that of a folder which is named for no more."""
    folders = [name for name in path.parts[-3:-1] if not without_side(name)]
    return side_in(path.name) or side_in(" ".join(folders))


def check_people(where: str, names: Sequence[str]) -> None:
    """Refuse participants whose names say that they are parts of one person, or a mean of several."""
    parts: dict[str, tuple[Callable[[str], str], str]] = {
        "hemispheres": (without_side, f"{_OWN_TARGET} Only surfaces and arrays of `responses` are joined."),
        "regions": (lambda name: REGION.sub("_", name), _OWN_TARGET),
        "runs or sessions": (
            lambda name: _SPLIT.sub("_", RUN.sub("_", name)),
            'Keep one participant\'s in one file, and begin `axes` with "run".',
        ),
        "parts, conditions or times": (lambda name: _CONDITION.sub("_", name), _OWN_TARGET),
    }
    # The letters of a label such as sub-LH are no hemisphere.
    shielded = {name: PARTICIPANT.sub(lambda label: f"_x{label_key(label)}x_", name) for name in names}
    for kind, (without, remedy) in parts.items():
        marked = {name: name_parts(without(text)) for name, text in shielded.items() if without(text) != text}
        # Among other names, LH and RH or MT and LO are initials.
        needed = {"hemispheres": len(names), "regions": len(names) / 2}.get(kind, 0)
        if len(marked) >= needed and (twins := _twins(marked)):
            raise InputError(
                f"{where}: {twins[0]!r} and {twins[1]!r} would count as two participants, but are named as "
                f"{kind}. {remedy} If they are people, label them as in sub-01."
            )
    check_labels_differ(where, names)
    summaries = [name for name in names if _SUMMARY.search(name) and not participant_label(name)]
    if 0 < 2 * len(summaries) < len(names):
        raise InputError(
            f"{where}: {summaries[0]!r} would count as a participant, but is named as a mean of the others. "
            "Name it in `exclude_participants`. If it is a person, label it as in sub-01."
        )


def check_labels_differ(where: str, names: Sequence[str]) -> None:
    if twins := _twins(people_of(names)):
        raise InputError(
            f"{where}: {twins[0]!r} and {twins[1]!r} would count as two participants, but are named for the "
            f"same one. {_OWN_TARGET}"
        )


def check_not_one_persons(where: str, place: str, names: Sequence[str]) -> None:
    """Refuse several participants without labels, where the `place` of their files is named for one."""
    has_number = (label := participant_label(place)) and re.search(r"\d", label[0])
    if has_number and len(names) > 1 and not people_of(names):
        raise InputError(
            f"{where}: {names[0]!r} and {names[1]!r} would count as two participants, but {place} is named "
            f'for one. {_OWN_TARGET} If they are people, begin `axes` with "participant".'
        )


def people_of(names: Sequence[str]) -> dict[str, object]:
    """Return whom each name is of, where all are labelled: the label, and what stands before it."""
    labels = [label for name in names if (label := participant_label(name))]
    if len(labels) < len(names):
        labels = [label for name in names if (label := SHORT_PARTICIPANT.search(name))]
        # One s1 in all of the names is a study. s01 is a person.
        is_study = len(set(map(label_key, labels))) == 1 and len(labels[0][1]) == 1
        if len(labels) < len(names) or is_study:
            return {}
    return {label.string: (name_parts(label.string[: label.start()]), label_key(label)) for label in labels}


def _twins(keys: Mapping[str, object]) -> tuple[str, str] | None:
    """Return the first two names that have one key."""
    first: dict[object, str] = {}
    for name, key in keys.items():
        if first.setdefault(key, name) != name:
            return first[key], name
    return None
