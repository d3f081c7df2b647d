"""Language models: encoders, decoders, and the encoder of an encoder-decoder."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from alignbase.compute.models.base import Batch, Encoder, Layers, named
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.running_text import WindowReader, pool_words
from alignbase.compute.models.text import TextRunner
from alignbase.compute.models.tokens import TextReader
from alignbase.errors import ModelError
from alignbase.labelled.items import Stimulus


class LanguageEncoder(Encoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        network = loader.network()
        if network.main_input_name != "input_ids":
            raise ModelError(f"{self.model.id} does not read text. If it reads pictures, set its `family`.")
        limit = token_limit(network.config)
        self.reader = TextReader(loader.tokenizer(), self.settings, limit, adds_space=self.model.adds_space)
        # T5's encoder-only checkpoints say that they are no encoder-decoder, and load as one.
        has_both = hasattr(network, "encoder") and hasattr(network, "decoder")
        self.network = network.encoder if has_both else network
        self.runner = TextRunner(loader, self._forward)

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        if stimuli and stimuli[0].story:
            return self._in_context(stimuli)
        return self._alone(stimuli)

    def _alone(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        yield from self.runner.batches([self.reader.read(stimulus) for stimulus in stimuli])

    def _in_context(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        reader = WindowReader(self.reader.tokenizer, self.settings, self.reader.limit, self.runner.is_causal)
        for windows in reader.batches(stimuli, self.settings.batch_size):
            yield pool_words(
                self.runner.run([window.ids for window in windows]), windows, self.settings.pooling
            )

    def _forward(self, ids: torch.Tensor) -> Layers:
        return hidden_states(self.network, input_ids=ids, attention_mask=torch.ones_like(ids))


def token_limit(config: Any) -> int | None:
    limit = getattr(getattr(config, "text_config", config), "max_position_embeddings", None)
    return limit if limit and limit > 0 else None


def hidden_states(network: Any, **inputs: Any) -> Layers:
    """All layers of one forward pass, with no cache kept for generation."""
    if hasattr(network.config.get_text_config(), "use_cache"):
        inputs["use_cache"] = False
    return named(network(**inputs, output_hidden_states=True, return_dict=True).hidden_states)
