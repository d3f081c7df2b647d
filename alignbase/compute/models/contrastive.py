"""Two-tower contrastive models in transformers: CLIP, ALIGN, SigLIP 1 and 2, FLAVA and their like."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
import transformers
from PIL.Image import Image

from alignbase.compute.models.base import Batch, Layers, named
from alignbase.compute.models.joint import JointEncoder
from alignbase.compute.models.language import token_limit
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.pictures import Inputs, concatenate, stacked
from alignbase.compute.models.text import TextRunner
from alignbase.compute.models.tokens import TextReader, Tokens
from alignbase.errors import ModelError
from alignbase.labelled.items import Stimulus


class TwoTowerEncoder(JointEncoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.network = loader.network()
        if not (hasattr(self.network, "get_text_features") and hasattr(self.network, "get_image_features")):
            raise ModelError(f"{self.model.id} has no text and image towers. Set its `family`.")
        # SigLIP was trained on lower-case text padded to full length, with the padding attended to.
        self.is_siglip = self.model.architecture in ("siglip", "siglip2")
        self.runner = TextRunner(loader, self._text_layers, may_cut=not self.is_siglip)

    @cached_property
    def reader(self) -> TextReader:
        limit = token_limit(self.network.config)
        return TextReader(self.loader.tokenizer(), self.settings, limit, lower=self.is_siglip)

    @cached_property
    def processor(self) -> Any:
        return self.loader.preprocessor(transformers.AutoImageProcessor)

    def text_batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        return self.runner.batches([self._padded(self.reader.read(stimulus)) for stimulus in stimuli])

    def whole_text_ids(self, text: str) -> list[int]:
        return self._padded(self.reader.read(Stimulus(text, text), prompt="{text}")).ids

    def joint_text(self, ids: torch.Tensor) -> torch.Tensor:
        return _joint(self._text_tower(ids))

    def image_layers(self, images: Sequence[Image], every_layer: bool) -> Layers:
        singles = (self.processor(images=[image], return_tensors="pt") for image in images)
        return concatenate(
            [self._image_tower(self.loader.to_device(x), every_layer) for x in stacked(singles)]
        )

    def _image_tower(self, inputs: Inputs, every_layer: bool) -> Layers:
        def forward() -> tuple[Layers, torch.Tensor]:
            output = self.network.get_image_features(**inputs, output_hidden_states=every_layer)
            return named(output.hidden_states) if every_layer else {}, _joint(output)

        return self.pooled(forward, self.pooling.of(inputs), every_layer)

    def _padded(self, tokens: Tokens) -> Tokens:
        if not self.is_siglip:
            return tokens
        padding = [self.reader.tokenizer.pad_token_id] * (self.reader.limit - len(tokens.ids))
        return replace(tokens, ids=tokens.ids + padding)

    def _text_layers(self, ids: torch.Tensor) -> Layers:
        return named(self._text_tower(ids, output_hidden_states=True).hidden_states)

    def _text_tower(self, ids: torch.Tensor, **options: bool) -> Any:
        return self.network.get_text_features(input_ids=ids, attention_mask=torch.ones_like(ids), **options)


def _joint(output: Any) -> torch.Tensor:
    """FLAVA projects every token; its contrastive loss uses the first."""
    return output.pooler_output[:, 0] if output.pooler_output.ndim == 3 else output.pooler_output
