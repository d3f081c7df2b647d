"""What the name of a file or variable says: a participant, a run, a hemisphere or a region."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from alignbase.errors import InputError
from alignbase.ingest.brain.participants import name_parts

SIDES = {"L": "left", "R": "right"}
PARTICIPANT = re.compile(
    r"(?<![a-z])(?:sub-([a-z]+[-_]\d+|[a-z0-9]+)|(?:sub|subj|subject|participant)[-_ ]?(\d+))", re.I
)
SHORT_PARTICIPANT = re.compile(r"(?<![a-z0-9])(?:s|p|pp|vp|id)[-_]?(\d+)(?![a-z0-9])", re.I)
RUN = re.compile(r"(?<![a-z])(?:(run|block|sess?|session)(?:[-_ ]|: )?(\d+)|(ses)-([a-z0-9]+))", re.I)
# The surest first: left and right may also be hands, and L a size.
_HEMISPHERES = (
    re.compile(r"(?i:(?<![a-z])(?:hemi-([lr])|([lr])h(?:emi)?)(?![a-z]))|(?<=[a-z])([LR])H(?![a-z])"),
    re.compile(
        r"(?i:(?<![a-z])(left|right)(?![a-z]))|(?<=[a-z])(Left|Right)(?![a-z])|(left|right)(?=[A-Z]|hemi)"
    ),
    re.compile(r"(?<=\.)([lr])(?=\.)|(?<![A-Za-z])([LR])(?![A-Za-z0-9])"),
)
_SPLIT = re.compile(
    r"(?<![a-z])(?:odd|even|train(?:ing)?|test|pre|post|(?:half|split|fold|rep|day|visit)[-_ ]?\d+)"
    r"(?![a-z0-9])",
    re.I,
)
_REGION = re.compile(
    r"(?<![A-Za-z0-9])(?:left|right)?"
    r"(?:(?i:(?:roi|region|area|parcel|mask)(?:-[a-z0-9]+|[_ ]?\d+)|visual|auditory|motor"
    r"|language|hippocampus|amygdala|[lr]?(?:evc|ffa|ppa|ofa|opa|eba|rsc|vwfa|vtc|loc))"
    r"|[hlr]?(?:V[1-8][abdvAB]?|IT|MT|LO[12]?|IPS|STS|STG|IFG|ATL|PFC))(?:[LR]H)?(?![A-Za-z0-9])"
)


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
    """Refuse participants whose names say that they are parts of one person."""
    own_target = "Give each a target of its own, with a narrower pattern or with `key`."
    remedies = {
        "hemispheres": f"{own_target} Only surfaces and arrays of `responses` are joined.",
        "regions": own_target,
        "runs or sessions": 'Keep one participant\'s in one file, and begin `axes` with "run".',
    }
    patterns: dict[str, Callable[[str], str]] = {
        "regions": lambda name: _REGION.sub("_", name),
        "runs or sessions": lambda name: _SPLIT.sub("_", RUN.sub("_", name)),
    }
    if all(map(side_in, names)):  # else LH and RH are initials
        patterns = {"hemispheres": without_side} | patterns
    # The letters of a label such as sub-LH are no hemisphere.
    shielded = {name: PARTICIPANT.sub(lambda label: f"_x{label_key(label)}x_", name) for name in names}
    for parts, without in patterns.items():
        marked = {name: text for name, text in shielded.items() if without(text) != text}
        twins = _twins({name: name_parts(without(text)) for name, text in marked.items()})
        if twins and (parts != "regions" or 2 * len(marked) >= len(names)):  # else MT and LO are initials
            raise InputError(
                f"{where}: {twins[0]!r} and {twins[1]!r} would count as two participants, but are named as "
                f"{parts}. {remedies[parts]} If they are people, label them as in sub-01."
            )
    if twins := _twins(_people(names)):
        raise InputError(
            f"{where}: {twins[0]!r} and {twins[1]!r} would count as two participants, but are named for the "
            f"same one. {own_target}"
        )


def _people(names: Sequence[str]) -> dict[str, object]:
    """Return whom each name is of, where all are labelled: the label, and what stands before it."""
    labels = [label for name in names if (label := participant_label(name))]
    if len(labels) < len(names):
        labels = [label for name in names if (label := SHORT_PARTICIPANT.search(name))]
        # One s1 in all of the names is a study, not a person.
        if len(labels) < len(names) or len(set(map(label_key, labels))) == 1:
            return {}
    return {label.string: (name_parts(label.string[: label.start()]), label_key(label)) for label in labels}


def _twins(keys: dict[str, object]) -> tuple[str, str] | None:
    """Return the first two names that have one key."""
    first: dict[object, str] = {}
    for name, key in keys.items():
        if first.setdefault(key, name) != name:
            return first[key], name
    return None
