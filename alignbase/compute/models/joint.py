"""What all contrastive models share: a joint space, and the rule for a word shown with a picture."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch.nn.functional import normalize

from alignbase.compute.models.base import Batch, Encoder, Layers
from alignbase.compute.models.hooks import Reduce
from alignbase.compute.models.loading import explained
from alignbase.compute.models.picture_pooling import PicturePooling
from alignbase.compute.models.text import length_batches
from alignbase.compute.models.tokens import place
from alignbase.errors import InputError
from alignbase.ingest.images import picture_of
from alignbase.labelled.items import Stimulus

JOINT = "joint"


class JointEncoder(Encoder):
    """Text gives the text layers, a picture the image layers, and both the sum of their unit embeddings."""

    network: Any

    @abstractmethod
    def text_batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        """The text layers, pooled. The call refuses a bad text, and only iterating runs the network."""

    @abstractmethod
    def image_layers(self, images: Sequence[Image], every_layer: bool) -> Layers:
        """The joint embedding under JOINT, after the pooled image layers if those are wanted."""

    @abstractmethod
    def whole_text_ids(self, text: str) -> list[int]:
        """A text's token ids, padded as the model was trained."""

    @abstractmethod
    def joint_text(self, ids: torch.Tensor) -> torch.Tensor:
        """The joint embeddings of equally long texts."""

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        for stimulus in stimuli:
            first = stimuli[0]
            if (stimulus.text is None, stimulus.image is None) != (first.text is None, first.image is None):
                raise InputError(
                    f"Items {first.item!r} and {stimulus.item!r} differ in having text or a picture, for "
                    f"which {self.model.id} gives different layers. Put them in separate inputs."
                )
        if not stimuli or stimuli[0].image is None:
            yield from self.text_batches(stimuli)
            return
        if stimuli[0].text is not None:  # or a prompt's tokens would hide that the text itself has none
            self.text_batches([replace(stimulus, span=None) for stimulus in stimuli])
        texts = [
            place(stimulus, self.settings.prompt)[0] for stimulus in stimuli if stimulus.text is not None
        ]
        words = normalize(self._embed_texts(texts)) if texts else None
        if words is None and not self.pooling.has_had_trial:
            with self.pooling.trial():
                self.image_layers([picture_of(stimuli[0])], every_layer=True)
        for batch in self.picture_batches(len(stimuli), alone=bool(self.hooks.modules)):
            layers = self.image_layers([picture_of(stimuli[index]) for index in batch], words is None)
            if words is not None:
                layers = {"image + text": normalize(layers[JOINT].float().cpu()) + words[list(batch)]}
            yield batch, layers

    @cached_property
    def pooling(self) -> PicturePooling:
        return PicturePooling(self.settings.pooling, self.network)

    def pooled(
        self, forward: Callable[[], tuple[Layers, torch.Tensor]], reduce: Reduce, every_layer: bool
    ) -> Layers:
        """Pool the study's `layers` or else those that `forward` gives, which the joint embedding follows."""
        if every_layer and self.hooks.modules:
            return self.hooks.run(lambda: forward()[0], reduce)
        layers, joint = forward()
        return {name: reduce(name, states) for name, states in layers.items()} | {JOINT: joint}

    def embed_images(self, images: Sequence[Image]) -> np.ndarray:
        with explained(self.model), torch.inference_mode():
            parts = [
                self.image_layers([images[index] for index in batch], every_layer=False)[JOINT].float().cpu()
                for batch in self.picture_batches(len(images))
            ]
            return self._checked(torch.cat(parts) if parts else torch.empty(0, 0))

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        with explained(self.model), torch.inference_mode():
            return self._checked(self._embed_texts(texts) if texts else torch.empty(0, 0))

    def _embed_texts(self, texts: Sequence[str]) -> torch.Tensor:
        distinct = list(dict.fromkeys(texts))
        ids = [self.whole_text_ids(text) for text in distinct]
        vectors: dict[str, torch.Tensor] = {}
        for batch in length_batches([len(row) for row in ids], self.settings.batch_size):
            joint = self.joint_text(torch.tensor([ids[index] for index in batch], device=self.loader.device))
            vectors.update(zip((distinct[index] for index in batch), joint.float().cpu(), strict=True))
        return torch.stack([vectors[text] for text in texts])

    def _checked(self, vectors: torch.Tensor) -> np.ndarray:
        self.loader.check_finite(vectors)
        return vectors.numpy()
