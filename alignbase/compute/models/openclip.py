"""Contrastive models through open_clip."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import open_clip
import torch
from PIL.Image import Image

from alignbase.compute.models.base import Batch, Layers, named
from alignbase.compute.models.joint import JointEncoder
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.picture_pooling import PIXELS
from alignbase.compute.models.state_names import stages, timm_stages
from alignbase.compute.models.text import TextRunner
from alignbase.compute.models.tokens import Tokens, find_by_spelling, is_unknown, place, select
from alignbase.errors import ModelError
from alignbase.labelled.items import Stimulus


class OpenClipEncoder(JointEncoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        recipe = self.model.open_clip or {}
        name = recipe.get("architecture") or f"local-dir:{loader.folder}"
        logger = logging.getLogger("open_clip")
        level = logger.level
        logger.setLevel(logging.ERROR)  # it warns of random weights; the pinned ones follow
        try:
            network, _, self.transform = loader.seeded(
                open_clip.create_model_and_transforms,
                name,
                load_weights=False,
                pretrained_text=False,
                force_quick_gelu=recipe.get("quick_gelu", False),
                **{f"image_{key}": value for key, value in recipe.get("preprocess", {}).items()},
            )
        finally:
            logger.setLevel(level)
        if not self.settings.untrained:
            open_clip.load_checkpoint(network, str(loader.folder / loader.weight_files[0]), strict=True)
        self.network = loader.placed(network)
        self.tokenizer = open_clip.get_tokenizer(name)
        self.runner = TextRunner(loader, self._text_layers, may_cut=False)

    def text_batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        return self.runner.batches([self._read(stimulus, self.settings.prompt) for stimulus in stimuli])

    def whole_text_ids(self, text: str) -> list[int]:
        return self._read(Stimulus(text, text), None).ids

    def joint_text(self, ids: torch.Tensor) -> torch.Tensor:
        return self.network.encode_text(ids, normalize=False)

    def image_layers(self, images: Sequence[Image], every_layer: bool) -> Layers:
        pixels = torch.stack([self.transform(image) for image in images]).to(
            self.loader.device, self.loader.dtype
        )

        pool = self.pooling.of({PIXELS: pixels})

        def forward() -> tuple[Layers, torch.Tensor]:
            visual, joint = self.network.visual, partial(self.network.encode_image, pixels, normalize=False)
            if not every_layer or self.hooks.modules:
                return {}, joint()
            if hasattr(visual, "transformer"):
                return _record(visual.transformer, joint)
            output = visual.forward_intermediates(pixels)
            states = output["image_intermediates"]
            # A tower is timm's, or else CLIP's own ResNet.
            is_timm = hasattr(visual, "trunk")
            layers = timm_stages(visual.trunk, states) if is_timm else stages(states, has_stem=True)
            return layers, output["image_features"]

        return self.pooled(forward, pool, every_layer)

    def _read(self, stimulus: Stimulus, prompt: str | None) -> Tokens:
        text, span = place(stimulus, prompt)
        padded = self.tokenizer([text])[0].tolist()
        ids, opening = self._unpadded(text)
        target = [opening + index for index in find_by_spelling(self._pieces, text, span)]
        hub_tokenizer = getattr(
            self.tokenizer, "tokenizer", None
        )  # open_clip's own has a token for every byte
        if hub_tokenizer is not None and is_unknown(hub_tokenizer, [ids[position] for position in target]):
            target = []
        closing = len(ids) - opening - len(self._pieces(text))
        return Tokens(padded, select(stimulus, self.settings, ids, target, len(padded), closing).pooled)

    def _unpadded(self, text: str) -> tuple[list[int], int]:
        """All of a text's ids, and how many special ones open it."""
        if isinstance(self.tokenizer, open_clip.tokenizer.SimpleTokenizer):
            return [self.tokenizer.sot_token_id, *self.tokenizer.encode(text), self.tokenizer.eot_token_id], 1
        encoded = self.tokenizer.tokenizer(self.tokenizer.clean_fn(text), return_special_tokens_mask=True)
        return encoded["input_ids"], [*encoded["special_tokens_mask"], 0].index(0)

    def _pieces(self, text: str) -> list[str]:
        if isinstance(self.tokenizer, open_clip.tokenizer.SimpleTokenizer):
            return [self.tokenizer.decoder[token] for token in self.tokenizer.encode(text)]
        return self.tokenizer.tokenizer.tokenize(self.tokenizer.clean_fn(text))

    def _text_layers(self, ids: torch.Tensor) -> Layers:
        transformer = getattr(getattr(self.network, "text", self.network), "transformer", None)
        if not hasattr(transformer, "resblocks") or getattr(self.tokenizer, "tokenizer_mode", None):
            raise ModelError(
                f"The text layers of {self.model.id} cannot be read. Give it pictures, with or without text."
            )
        layers, _ = _record(transformer, lambda: self.joint_text(ids))
        return {name: states[:, : ids.shape[1]] for name, states in layers.items()}  # CoCa appends a token


def _record(transformer: Any, run: Callable[[], torch.Tensor]) -> tuple[Layers, torch.Tensor]:
    """The input and each block's output of an open_clip transformer during `run`, and its result."""
    states: list[torch.Tensor] = []
    blocks = transformer.resblocks
    hooks = [blocks[0].register_forward_pre_hook(lambda _, inputs: states.append(inputs[0]))]
    hooks += [block.register_forward_hook(lambda _, __, output: states.append(output)) for block in blocks]
    try:
        result = run()
    finally:
        for hook in hooks:
            hook.remove()
    return named(states), result
