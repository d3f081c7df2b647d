"""From a stimulus to token ids, and to the positions among them that are pooled."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from alignbase.compute.models.leading_space import lacks_space
from alignbase.compute.models.pinned_model import is_lone_word
from alignbase.errors import InputError
from alignbase.ingest.study.model_settings import ModelSettings, keeps_positions
from alignbase.labelled.items import Stimulus

Span = tuple[int, int]
_WORD_MARKS = re.compile(r"[▁Ġ]|</w>$|@@$|^##(?=.)")


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    pooled: list[int]


class TextReader:
    """Tokenises with a transformers tokenizer. `limit` is the most tokens that the model takes.

    With `adds_space`, a lone word gets the space that it would have within a sentence.
    """

    def __init__(
        self,
        tokenizer: Any,
        settings: ModelSettings,
        limit: int | None,
        lower: bool = False,
        *,
        adds_space: bool = False,
    ) -> None:
        self.tokenizer = tokenizer
        self.settings = settings
        self.limit = int(min(limit or tokenizer.model_max_length, tokenizer.model_max_length))
        self.lower = lower
        self.adds_space = adds_space
        added = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self.control_tokens = sorted({*added, *tokenizer.all_special_tokens} - {tokenizer.unk_token, ""})

    def read(self, stimulus: Stimulus, prompt: str | None = None) -> Tokens:
        """`prompt` replaces the one in the settings."""
        text, span = self.place(stimulus, prompt or self.settings.prompt)
        ids, special, target = self.tokenize(text, span)
        if is_unknown(self.tokenizer, [ids[position] for position in target]):
            target = []
        closing = next((count for count, flag in enumerate(reversed(special)) if not flag), 0)
        return select(stimulus, self.settings, ids, target, self.limit, closing)

    def place(self, stimulus: Stimulus, prompt: str | None) -> tuple[str, Span]:
        """The text as the tokenizer gets it, and the target's span in that."""
        for token in self.control_tokens:
            if token in (stimulus.text or ""):
                raise InputError(
                    f"Item {stimulus.item!r}: its text holds {token!r}, which this model takes for a control "
                    "token. Remove it, or move it to the model's `prompt`."
                )
        text, (start, end) = place(stimulus, prompt)
        # A model's own template may end in a space already.
        if self.adds_space and lacks_space(stimulus, self.settings) and not text[:start].endswith(" "):
            text = f"{text[:start]} {text[start:]}"
            start += 1
            end += 1
        if self.lower:  # which can change a text's length
            return text.lower(), (len(text[:start].lower()), len(text[:end].lower()))
        return text, (start, end)

    def adds_special_tokens(self, text: str) -> bool:
        """Chat templates spell out the opening token, which must not be doubled."""
        return not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))

    def tokenize(self, text: str, span: Span) -> tuple[list[int], list[int], list[int]]:
        """Token ids, a flag for each that the tokenizer added, and the target's positions."""
        has_offsets = self.tokenizer.is_fast
        encoded = self.tokenizer(
            text,
            add_special_tokens=self.adds_special_tokens(text),
            return_special_tokens_mask=True,
            return_offsets_mapping=has_offsets,
        )
        ids, special = encoded["input_ids"], encoded["special_tokens_mask"]
        if has_offsets:
            return ids, special, overlapping(encoded["offset_mapping"], span)
        own = [position for position, flag in enumerate(special) if not flag]
        return ids, special, [own[index] for index in find_by_spelling(self.tokenizer.tokenize, text, span)]


def is_unknown(tokenizer: Any, ids: Sequence[int]) -> bool:
    """Whether the tokens say nothing of a word, so that all words outside the vocabulary get one vector.

    Beside an unknown token, punctuation does not count. SentencePiece's bare word mark never does.
    """
    known = [token for token in ids if token != tokenizer.unk_token_id]
    if len(known) < len(ids):
        return not any(map(str.isalnum, tokenizer.decode(known)))
    return set(tokenizer.convert_ids_to_tokens(known)) <= {"▁"}


def place(stimulus: Stimulus, prompt: str | None) -> tuple[str, Span]:
    """The text within its prompt, and the target's span in that, without the space around it."""
    text = stimulus.text or ""
    start, end = stimulus.span or (0, len(text))
    if not 0 <= start <= end <= len(text):
        raise InputError(f"Item {stimulus.item!r}: characters {start} to {end} lie outside {_excerpt(text)}.")
    word = text[start:end]
    before, _, after = (prompt or "{text}").partition("{text}")
    start += len(before) + len(word) - len(word.lstrip())
    return before + text + after, (start, start + len(word.strip()))


def overlapping(offsets: Sequence[Sequence[int]], span: Span) -> list[int]:
    """Tokens that share a character with the span. A token's offsets often include the space before it."""
    return [index for index, (start, end) in enumerate(offsets) if max(start, span[0]) < min(end, span[1])]


def find_by_spelling(tokenize: Callable[[str], Sequence[str]], text: str, span: Span) -> list[int]:
    """The target's tokens, for tokenizers that give no offsets.

    Such a tokenizer may drop punctuation or change case, but it spells the start of a text the same way
    whether or not the rest follows. So offsets can be counted in the letters of the tokens.
    """

    def spell(part: str) -> list[str]:
        return [_WORD_MARKS.sub("", token) for token in tokenize(part)] if part.strip() else []

    pieces = spell(text)
    before, through = ("".join(spell(text[:edge])) for edge in span)
    if not ("".join(pieces).startswith(through) and through.startswith(before)):
        return []
    ends = list(accumulate(map(len, pieces)))
    return overlapping(list(zip([0, *ends], ends, strict=False)), (len(before), len(through)))


def pooling_for(stimulus: Stimulus, settings: ModelSettings) -> str:
    """Texts differ in length, so flattening and grids are for a model's pictures alone."""
    pooling = None if keeps_positions(settings.pooling) else settings.pooling
    return (settings.lone_word_pooling if is_lone_word(stimulus) else None) or pooling or "target"


def select(
    stimulus: Stimulus,
    settings: ModelSettings,
    ids: list[int],
    target: list[int],
    limit: int,
    closing: int = 0,
) -> Tokens:
    """Apply the pooling, and cut the text to `limit` tokens, keeping its `closing` special ones."""
    text = stimulus.text or ""
    word = text[slice(*stimulus.span)] if stimulus.span else text
    if not target:
        raise InputError(
            f"Item {stimulus.item!r}: the model has no token for {_excerpt(word)} in {_excerpt(text)}."
        )
    pooling = pooling_for(stimulus, settings)
    if len(ids) > limit:
        if pooling != "target" or target[-1] >= limit - closing:
            raise InputError(
                f"Item {stimulus.item!r}: {_excerpt(text)} has {len(ids):,} tokens and the model takes "
                f"{limit:,}, so truncation would cut off what is pooled. Shorten the text."
            )
        ids = ids[: limit - closing] + ids[len(ids) - closing :]
    positions = {"target": target, "all": list(range(len(ids))), "first": [0], "last": [len(ids) - 1]}
    return Tokens(ids, positions[pooling])


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
