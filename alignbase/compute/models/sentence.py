"""sentence-transformers models: a language model's layers, then the model's own sentence vector."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.nn.functional import linear, normalize
from transformers.modeling_utils import load_state_dict

from alignbase.compute.models.base import Batch
from alignbase.compute.models.language import LanguageEncoder, token_limit
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.pinned_model import is_lone_word
from alignbase.compute.models.text import length_batches, pool
from alignbase.compute.models.tokens import TextReader
from alignbase.labelled.items import Stimulus

Step = Callable[[torch.Tensor], torch.Tensor]


class SentenceEncoder(LanguageEncoder):
    """Where the target is the whole text, every layer is pooled in the model's own way."""

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.recipe = recipe = self.model.sentence or {}
        self.prompt = self.settings.prompt or recipe["prompt"] + "{text}"
        tokenizer, limit = self.reader.tokenizer, self.reader.limit
        tokenizer.model_max_length = recipe["max_tokens"] or limit
        self.reader = TextReader(tokenizer, self.settings, token_limit(self.network.config), recipe["lower"])
        self.steps = [normalize if step == "normalize" else self._dense(step) for step in recipe["steps"]]
        self.skipped = 0
        if not recipe["include_prompt"] and (before := self.prompt.partition("{text}")[0]):
            ids = tokenizer(before.lower() if recipe["lower"] else before)["input_ids"]
            self.skipped = len(ids) - (ids[-1] in tokenizer.all_special_ids)

    def _alone(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        texts = [self.reader.read(stimulus, self.prompt) for stimulus in stimuli]
        for stimulus in stimuli:  # the sentence vector needs all of a text to fit
            self.reader.read(replace(stimulus, span=None), self.prompt)
        whole = torch.tensor([is_lone_word(each) and not self.settings.lone_word_pooling for each in stimuli])
        for batch in length_batches([len(text.ids) for text in texts], self.settings.batch_size):
            ids = torch.tensor([texts[index].ids for index in batch], device=self.loader.device)
            states = self._forward(ids)
            layers = pool(states, [texts[index].pooled for index in batch], ids.shape[1])
            for name, layer in states.items():
                own = self._pool(layer, self.recipe["modes"][0])
                layers[name] = torch.where(whole[batch, None], own, layers[name])
            last = list(states.values())[-1]
            vectors = torch.cat([self._pool(last, mode) for mode in self.recipe["modes"]], dim=1)
            for step in self.steps:
                vectors = step(vectors)
            yield batch, layers | {"sentence": vectors[:, : self.recipe["features"]]}

    def _pool(self, states: torch.Tensor, mode: str) -> torch.Tensor:
        states = states[:, self.skipped :].float().cpu()
        match mode:
            case "cls" | "lasttoken":
                return states[:, 0 if mode == "cls" else -1]
            case "max":
                return states.amax(dim=1)
            case "mean_sqrt_len_tokens":
                return states.sum(dim=1) / states.shape[1] ** 0.5
            case "weightedmean":
                positions = torch.arange(states.shape[1]) + self.skipped + 1
                return (states * positions[:, None]).sum(dim=1) / positions.sum()
        return states.mean(dim=1)

    def _dense(self, step: dict[str, Any]) -> Step:
        self.loader.refuse_pickles(self.model.weights, [step["file"]])
        path = self.model.weights.fetch([step["file"]]) / step["file"]
        tensors = {
            name: tensor.float() for name, tensor in load_state_dict(str(path), weights_only=True).items()
        }
        activation = getattr(torch.nn, step["activation"])()
        return lambda vectors: activation(
            linear(vectors, tensors["linear.weight"], tensors.get("linear.bias"))
        )
