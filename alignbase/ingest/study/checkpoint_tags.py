"""Tags from the names of a sweep's checkpoints, as Lightning, Keras, timm and transformers write them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# A number with any word before it. The word may end in digits before "=", as in f1=0.52.
_FIELD = re.compile(
    r"(?:(?P<word>[^\W\d_]+(?:\d+(?==))?)(?P<gap>=|[-_. ]*))?"
    r"(?P<number>(?:(?<==)-)?\d+(?:\.\d+)?(?:e[-+]\d+|[kKM](?![A-Za-z]))?)"
)
_NO_NAME = {"checkpoint", "checkpoints", "chkpt", "ckpt", "cp", "model", "snapshot", "sweep", "weights"}
_NETWORK = re.compile(
    r".*(net|next|former|cnn|gan|vae|bert|encoder|model|vit|vgg|ception|mixer|mamba|mlp|lstm|rnn|gpt|clip)"
    r"|[bd]eit|[cx]cit|cait|swin|nest|twins|hiera|eva|dla|dpn|yolo|detr|blt|ae|whisper|siglip|dino|simclr|moco"
    r"|byol|swav|simsiam|mae|llama|pythia|gru|network|backbone|generator|state|dict"
)
_OF_A_NETWORK = {"s", "b", "l", "z", "rt", "bn", "tiny", "small", "base", "large", "huge", "ema", "best"}
_ALWAYS_OUTCOMES = {"loss", "acc", "accuracy"}
_OUTCOMES = re.compile(
    r"f1|r2|top\d|(acc|m?ap|recall)\d*|auc|auroc|m?iou|dice|r?mse|mae|ppl|perplexity|bleu|wer|cer|psnr|ssim"
    r"|fid|err|error|precision|score|metric|reward|corr|rho|nll|elbo"
)
_VALIDATION = {"val", "valid", "validation", "eval"}


class _Slot(NamedTuple):
    """Where a number stands: under which tag, how many folders above the file, and after how many others."""

    tag: str
    height: int
    repeat: int


@dataclass(frozen=True)
class _Name:
    """A checkpoint's path, its numbers without any outcomes, and where in the path each of them stands."""

    path: str
    numbers: dict[_Slot, str]
    spans: dict[_Slot, tuple[int, int]]
    outcomes: list[tuple[int, int]]

    def words(self, slots: Collection[_Slot]) -> list[str]:
        """Return what is left of the path without the outcomes and these fields."""
        letters = list(self.path)
        for start, end in [*self.outcomes, *(self.spans[slot] for slot in slots if slot in self.spans)]:
            letters[start:end] = " " * (end - start)
        words = re.findall(r"[^\W_]+", "".join(letters))
        return [word for word in words if word.lower() not in _NO_NAME | _VALIDATION]


def checkpoint_tags(
    names: Sequence[str], paths: Sequence[str], network: str | None = None
) -> list[dict[str, Any]]:
    """Tag each checkpoint by the numbers in which the paths differ, as `seed` and `epoch` in seed2/epoch10.

    Words that differ beside those numbers are its `series`. One that is still not told from the others, such
    as last.ckpt, has its name as the tag `checkpoint`. `network` is the text that names the architecture,
    or None where each checkpoint brings its own, so that the 18 of resnet-18 is no step.
    """
    own_words = None if network is None else set(_words(network))
    parsed = [_parse(path, own_words) for path in _without_copy_numbers(paths)]
    slots = _telling_slots([name for name in parsed if name.numbers])
    numbered = [name for name in parsed if slots & name.numbers.keys()]
    tags = []
    for name in parsed:
        own: dict[str, Any] = {slot.tag: _number(x) for slot, x in name.numbers.items() if slot in slots}
        tags.append(own)
    word_counts = Counter(word for name in numbered for word in set(name.words(slots)))
    for name, own in zip(parsed, tags, strict=True):
        series = [word for word in name.words(slots) if word_counts[word] < len(numbered)]
        if own and series:
            own["series"] = " ".join(series)
    repeats = Counter(str(own) for own in tags)
    return [
        own if own and repeats[str(own)] == 1 else own | {"checkpoint": name}
        for name, own in zip(names, tags, strict=True)
    ]


def _without_copy_numbers(paths: Sequence[str]) -> Sequence[str]:
    """Lightning adds -v1 to a name that is taken. Where every name has a version, it is the user's own."""
    plain = [re.sub(r"-v\d+$", "", path) for path in paths]
    return plain if set(plain) & set(paths) else paths


def _parse(path: str, network_words: Collection[str] | None) -> _Name:
    path = re.sub(r"(?i)(val|valid|eval|test|train)[-_]f1(?![\d.])", "val_score", path)  # its 1 is no number
    name = _Name(path, {}, {}, [])
    end = 0
    for field in _FIELD.finditer(path):
        lead = _words(path[end : field.start()]) + ([field["word"].lower()] if field["word"] else [])
        if _is_outcome(field, lead, follows_number=end > 0):
            name.outcomes.append(field.span())
        else:
            tag = _tag_of(field, lead, network_words)
            height = path.count("/", field.end())
            slot = _Slot(tag, height, sum(other[:2] == (tag, height) for other in name.numbers))
            name.numbers[slot] = field["number"]
            name.spans[slot] = field.span() if lead[-1:] == [tag] else field.span("number")
        end = field.end()
    return name


def _is_outcome(field: re.Match[str], lead: Sequence[str], follows_number: bool) -> bool:
    """Whether a number is what training reached. Keras and timm write it bare, after the epoch."""
    is_decimal = "." in field["number"]
    if not field["word"]:
        return is_decimal and follows_number
    if lead[-1] in _ALWAYS_OUTCOMES:
        return True
    # Any two of these will do: precision16 and val_fold=1 are settings.
    signs = [is_decimal, bool(_OUTCOMES.fullmatch(lead[-1])), not _VALIDATION.isdisjoint(lead)]
    return sum(signs) >= 2


def _tag_of(field: re.Match[str], lead: Sequence[str], network_words: Collection[str] | None) -> str:
    """The word before a number, unless it only says what was saved, as in ckpt-10 and alexnet_10."""
    if not field["word"] or lead[-1] in _NO_NAME:
        return "step"
    if field["gap"] in ("", "=") or "." in field["number"] or network_words is None:
        return lead[-1]
    stem = next((word for word in reversed(lead) if word not in _OF_A_NETWORK), None)
    if stem is None:
        return "step" if len(lead[-1]) > 1 else lead[-1]
    return "step" if stem in network_words or stem in _NO_NAME or _NETWORK.fullmatch(stem) else lead[-1]


def _telling_slots(names: Sequence[_Name]) -> set[_Slot]:
    """Return the places whose numbers differ among names that are otherwise alike, one for each tag."""
    texts: dict[tuple[tuple[object, ...], _Slot], set[str]] = defaultdict(set)
    for name in names:
        form = (*name.words(name.numbers), *name.numbers)
        for slot, text in name.numbers.items():
            texts[form, slot].add(text)
    is_lone = all(name.numbers == names[0].numbers for name in names) and len({x for x, _ in texts}) == 1
    slots = {slot for (_, slot), found in texts.items() if len(found) > 1 or is_lone}
    for (_, slot), found in texts.items():
        decimals = [text for text in found if "." in text]
        if len(set(map(_number, decimals))) < len(decimals):  # versions, such as 1.1 and 1.10
            slots.discard(slot)
    # Of several numbers under one tag, only the one that is nearest to the file can be told for it.
    return {
        slot
        for slot in slots
        if not any(other != slot and other.tag == slot.tag and other.height <= slot.height for other in slots)
    }


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def _number(text: str) -> int | float:
    value = float(text.rstrip("kKM")) * {"k": 1e3, "K": 1e3, "M": 1e6}.get(text[-1], 1)
    return int(value) if value.is_integer() else value
