"""Generative vision-language models: IDEFICS2 and 3, SmolVLM, LLaVA and their like."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import torch
import transformers

from alignbase.compute.models.base import Batch, Encoder, Layers
from alignbase.compute.models.language import hidden_states, token_limit
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.text import TextRunner, pool
from alignbase.compute.models.tokens import Span, TextReader, overlapping, select
from alignbase.errors import InputError, ModelError
from alignbase.ingest.images import picture_of
from alignbase.labelled.items import Stimulus


class GenerativeEncoder(Encoder):
    """Reads the layers of the language decoder."""

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.network = loader.network()
        self.processor = loader.preprocessor(transformers.AutoProcessor)
        limit = token_limit(self.network.config)
        self.reader = TextReader(
            self.processor.tokenizer, self.settings, limit, adds_space=self.model.adds_space
        )
        self.runner = TextRunner(loader, self._text_layers)
        if self.settings.image_splitting is not None:
            if not hasattr(self.processor.image_processor, "do_image_splitting"):
                raise ModelError(f"{self.model.id} has no use for `image_splitting`. Remove that setting.")
            self.processor.image_processor.do_image_splitting = self.settings.image_splitting

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        plain = [index for index, stimulus in enumerate(stimuli) if stimulus.image is None]
        if plain:
            for batch, layers in self.runner.batches([self.reader.read(stimuli[index]) for index in plain]):
                yield [plain[index] for index in batch], layers
        # A picture is hundreds of tokens, which is a batch in itself.
        for index, stimulus in enumerate(stimuli):
            if stimulus.image is not None:
                yield [index], self._with_picture(stimulus)

    @cached_property
    def image_prompt(self) -> str:
        """The prompt for a text with a picture, with the model's own image token in it."""
        if self.settings.image_prompt:
            return self.settings.image_prompt.replace("{image}", str(self.processor.image_token))
        text = self.settings.prompt or "{text}"
        if not self.processor.chat_template:
            return f"{self.processor.image_token}\n{text}"
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}
        return self.processor.apply_chat_template([turn], tokenize=False)

    def _text_layers(self, ids: torch.Tensor) -> Layers:
        return hidden_states(self.network, input_ids=ids, attention_mask=torch.ones_like(ids))

    def _with_picture(self, stimulus: Stimulus) -> Layers:
        self.reader.read(stimulus, self.image_prompt)  # refuses a target that has no token
        text, span = self.reader.place(stimulus, self.image_prompt)
        inputs = self.processor(
            text=[text],
            images=[[picture_of(stimulus)]],
            add_special_tokens=self.reader.adds_special_tokens(text),
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        ids, offsets = inputs["input_ids"][0].tolist(), inputs.pop("offset_mapping")[0].tolist()
        if len(ids) > self.reader.limit:
            raise InputError(
                f"Item {stimulus.item!r}: its text and picture make {len(ids):,} tokens, and {self.model.id} "
                f"takes {self.reader.limit:,}. Shorten the text, or set image_splitting = false."
            )
        target = self._find_after_expansion(stimulus, text, span, ids, offsets)
        pooled = select(stimulus, self.settings, ids, target, self.reader.limit).pooled
        layers = self.hooks.run(lambda: hidden_states(self.network, **self.loader.to_device(inputs)))
        return pool(layers, [pooled], len(ids))

    def _find_after_expansion(
        self, stimulus: Stimulus, text: str, span: Span, ids: list[int], offsets: list[list[int]]
    ) -> list[int]:
        """Find the target's tokens after the processor has repeated the image token before them."""
        tokenizer = self.processor.tokenizer
        plain = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        growth = max(end for _, end in offsets) - max(end for _, end in plain["offset_mapping"])
        marks = (getattr(self.processor, name, None) for name in ("image_token", "boi_token"))
        shift = 0 if any(mark and str(mark) in text[span[1] :] for mark in marks) else growth
        target = overlapping(offsets, (span[0] + shift, span[1] + shift))
        expected = [plain["input_ids"][index] for index in overlapping(plain["offset_mapping"], span)]
        if tokenizer.decode([ids[index] for index in target]).strip() != tokenizer.decode(expected).strip():
            raise ModelError(
                f"Item {stimulus.item!r}: the processor of {self.model.id} rewrites the text so that the "
                "target word cannot be found. Set an `image_prompt` that has the picture first."
            )
        return target
