"""Words in their story: the windows of tokens that a model reads, so that no word sees a later one."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any

import torch

from alignbase.compute.models.hooks import Layers
from alignbase.compute.models.leading_space import SCRIPTS_WITHOUT_SPACES
from alignbase.compute.models.text import length_batches
from alignbase.errors import InputError, ModelError
from alignbase.ingest.study.model_settings import ModelSettings
from alignbase.labelled.items import Stimulus
from alignbase.labelled.timeline import DEFAULT_CONTEXT

# Transcripts often give these an interval of their own, though they are written without a space.
_ATTACHED = re.compile(r"(['’](s|d|m|t|ll|re|ve)|n['’]t)\W*|[.,;:!?%)\]…]+", re.IGNORECASE)
_STAND_IN = "a"


@dataclass(frozen=True)
class Window:
    """Token ids, and for some stimuli their position in the sequence being encoded and their tokens here."""

    ids: list[int]
    words: dict[int, range]


class WindowReader:
    """Cuts a story into windows. `limit` is the most tokens that the model takes.

    A causal model reads `stride` new tokens in each window, since none of them sees a later one. Any other
    model gets a window for each word, which ends with that word unless there is a `lookahead`.
    """

    def __init__(self, tokenizer: Any, settings: ModelSettings, limit: int, is_causal: bool) -> None:
        self._tokenizer = tokenizer
        self._context = DEFAULT_CONTEXT if settings.context is None else settings.context
        self._lookahead = settings.lookahead or 0
        if is_causal and self._lookahead:
            raise ModelError(
                "A causal model sees no later words, so `lookahead` has no effect on it. Leave it out."
            )
        if not is_causal and not self._lookahead and (settings.stride or 1) > 1:
            raise ModelError(
                "With a `stride`, this model's words would see later ones. Set `lookahead` if they may."
            )
        self._opening, self._closing = self._special_tokens(is_causal)
        self._room = limit - len(self._opening) - len(self._closing)
        spare = self._room - self._context - self._lookahead
        if spare < 1:
            raise ModelError(
                f"The model takes {self._room:,} tokens, which leaves no room for a word with a `context` of "
                f"{self._context:,}. Make it shorter."
            )
        self._stride = max(min(settings.stride or self._context // 2 * is_causal, spare // 2), 1)

    def batches(self, stimuli: Sequence[Stimulus], size: int | None) -> Iterator[list[Window]]:
        """Yield the windows of these stimuli, in batches of one length."""
        windows: list[Window] = []
        for _, of_story in groupby(enumerate(stimuli), key=lambda entry: id(entry[1].story)):
            windows += self._windows(dict(of_story))
        for batch in length_batches([len(window.ids) for window in windows], size):
            yield [windows[number] for number in batch]

    def _special_tokens(self, is_causal: bool) -> tuple[list[int], list[int]]:
        """A decoder's first token has no prediction and states of a huge size, so no word comes first."""
        tokenizer = self._tokenizer
        encoded = tokenizer(_STAND_IN, return_special_tokens_mask=True)
        own = [place for place, flag in enumerate(encoded["special_tokens_mask"]) if not flag]
        opening = encoded["input_ids"][: own[0]]
        if not is_causal:
            return opening, encoded["input_ids"][own[-1] + 1 :]
        marks = [token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id) if token is not None]
        return opening or marks[:1], []

    def _tokens(self, words: Sequence[str]) -> list[list[int]]:
        """Tokenise each word as it is written after another, so that no later word changes its tokens."""

        def encode(texts: list[str]) -> list[list[int]]:
            return self._tokenizer(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]

        written = [word if _is_attached(word) else f" {word}" for word in words]
        (before,) = encode([_STAND_IN])
        joined = encode([_STAND_IN + word for word in written])
        return [
            after[len(before) :] if after[: len(before)] == before and after != before else alone
            for after, alone in zip(joined, encode(written), strict=True)
        ]

    def _windows(self, stimuli: dict[int, Stimulus]) -> Iterator[Window]:
        story = next(iter(stimuli.values())).story
        tokens = self._tokens(story)
        ids = [token for own in tokens for token in own]
        spans = [range(*ends) for ends in pairwise(accumulate(map(len, tokens), initial=0))]
        for stimulus in stimuli.values():
            if not 0 < len(spans[stimulus.position]) <= self._room:
                raise InputError(
                    f"Event {int(stimulus.item):,}: {story[stimulus.position][:60]!r} has "
                    f"{len(spans[stimulus.position]):,} tokens, and the model takes 1 to {self._room:,}. "
                    "Shorten it, or name it in `pauses`."
                )
        sharing = self._sharing(spans)
        for first, members in groupby(stimuli.items(), key=lambda entry: sharing[entry[1].position][0]):
            words = {index: spans[stimulus.position] for index, stimulus in members}
            last = spans[sharing[first][1]]
            stop = min(last.stop + self._lookahead, len(ids), spans[first].start + self._room)
            start = max(spans[first].start - self._context, stop - self._room, 0)
            shift = len(self._opening) - start
            yield Window(
                [*self._opening, *ids[start:stop], *self._closing],
                {index: range(span.start + shift, span.stop + shift) for index, span in words.items()},
            )

    def _sharing(self, spans: Sequence[range]) -> list[tuple[int, int]]:
        """Give the first and the last word of each word's window."""
        firsts = [0]
        for word, span in enumerate(spans[1:], 1):
            if span.stop - spans[firsts[-1]].start > self._stride:
                firsts.append(word)
        return [
            (first, after - 1)
            for first, after in pairwise([*firsts, len(spans)])
            for _ in range(first, after)
        ]


def _is_attached(word: str) -> bool:
    return bool(_ATTACHED.fullmatch(word)) or unicodedata.name(word[0], "").startswith(SCRIPTS_WITHOUT_SPACES)


def pool_words(layers: Layers, windows: Sequence[Window], pooling: str | None) -> tuple[list[int], Layers]:
    """Return the windows' stimuli, and in each layer the mean of each one's tokens, or the first or last."""
    width = len(windows[0].ids)
    indices = []
    rows = []
    for number, window in enumerate(windows):
        for index, tokens in window.words.items():
            pooled = {"first": tokens[:1], "last": tokens[-1:]}.get(pooling or "", tokens)
            indices.append(index)
            rows.append([number * width + token for token in pooled])
    chosen = torch.tensor([row for own in rows for row in own])
    counts = torch.tensor(list(map(len, rows)))
    word = torch.arange(len(rows)).repeat_interleave(counts)
    vectors = {}
    for name, states in layers.items():
        if states.shape[:-1] != (len(windows), width):
            raise ModelError(
                f"The model's layer {name!r} does not have one state for each token. Leave it out of "
                "`layers`."
            )
        taken = states.flatten(0, 1)[chosen].float().cpu()
        vectors[name] = torch.zeros(len(rows), taken.shape[1]).index_add_(0, word, taken) / counts[:, None]
    return indices, vectors
