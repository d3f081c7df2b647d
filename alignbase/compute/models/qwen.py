"""Qwen3-VL-Embedding: one decoder for text and pictures, whose last token is the embedding."""

from collections.abc import Iterator, Sequence

import torch
import transformers
from PIL.Image import Image

from alignbase.compute.models.base import Batch, Layers, named
from alignbase.compute.models.joint import JointEncoder
from alignbase.compute.models.language import hidden_states, token_limit
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.pictures import concatenate
from alignbase.compute.models.text import TextRunner
from alignbase.compute.models.tokens import TextReader
from alignbase.labelled.items import Stimulus

# The defaults of the model's own embedding script. One token covers 32 × 32 pixels.
_INSTRUCTION = "Represent the user's input."
_PIXELS = {"shortest_edge": 4 * 32 * 32, "longest_edge": 1800 * 32 * 32}


class QwenEncoder(JointEncoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.network = loader.network()
        self.processor = loader.preprocessor(transformers.AutoProcessor)
        self.reader = TextReader(self.processor.tokenizer, self.settings, token_limit(self.network.config))
        self.runner = TextRunner(loader, self._text_layers)
        self.text_prompt = self._conversation({"type": "text", "text": "{text}"})
        self.image_prompt = self._conversation({"type": "image"})

    def text_batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        prompt = self.text_prompt.replace("{text}", self.settings.prompt or "{text}")
        return self.runner.batches([self.reader.read(stimulus, prompt) for stimulus in stimuli])

    def whole_text_ids(self, text: str) -> list[int]:
        return self.reader.read(Stimulus(text, text), self.text_prompt).ids

    def joint_text(self, ids: torch.Tensor) -> torch.Tensor:
        return self.network.language_model(input_ids=ids, use_cache=False).last_hidden_state[:, -1]

    def image_layers(self, images: Sequence[Image], every_layer: bool) -> Layers:
        return concatenate([self._one_picture(image, every_layer) for image in images])

    def _one_picture(self, image: Image, every_layer: bool) -> Layers:
        inputs = self.loader.to_device(
            self.processor(text=[self.image_prompt], images=[image], size=_PIXELS, return_tensors="pt")
        )
        is_picture = inputs["input_ids"][0] == self.network.config.image_token_id
        pool = self.pooling.of(inputs)

        def forward() -> tuple[Layers, torch.Tensor]:
            output = self.network(**inputs, use_cache=False, output_hidden_states=every_layer)
            return named(output.hidden_states) if every_layer else {}, output.last_hidden_state[:, -1].clone()

        def reduce(name: str, states: torch.Tensor) -> torch.Tensor:
            if self.settings.pooling not in ("all", "first", "last") and states.shape[:2] == (
                1,
                len(is_picture),
            ):
                states = states[:, is_picture.to(states.device)]
            return pool(name, states)

        return self.pooled(forward, reduce, every_layer)

    def _conversation(self, content: dict[str, str]) -> str:
        system = {"type": "text", "text": self.settings.instruction or _INSTRUCTION}
        messages = [{"role": "system", "content": [system]}, {"role": "user", "content": [content]}]
        return self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)

    def _text_layers(self, ids: torch.Tensor) -> Layers:
        return hidden_states(self.network.language_model, input_ids=ids)
