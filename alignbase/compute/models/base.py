"""The interface that every model family has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from PIL.Image import Image

from alignbase.compute.models.averaging import mean_per_item
from alignbase.compute.models.devices import full_precision
from alignbase.compute.models.hooks import Layers as Layers
from alignbase.compute.models.loading import Loader, explained
from alignbase.errors import ModelError
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.items import Stimulus

Batch = tuple[Sequence[int], Layers]
"""Positions of some stimuli in the sequence being encoded, and their vectors."""


class Encoder(ABC):
    """A loaded model. A family supplies `batches`; averaging and checking happen here."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self.model, self.hooks = loader.model, loader.hooks
        self.settings = loader.model.settings

    @abstractmethod
    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        """Every stimulus once, in any order, already pooled over its tokens."""

    def encode(self, stimuli: Sequence[Stimulus], advance: Callable[[int], None]) -> Embeddings:
        """Every layer in float32, averaged per item. `advance` is told how many stimuli each batch had."""
        return mean_per_item(self.model, stimuli, self._checked_batches(stimuli), advance)

    def embed_images(self, images: Sequence[Image]) -> np.ndarray:
        """Pictures × features in the joint space, not normalised."""
        raise self._no_joint_space()

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Texts × features in the joint space, not normalised."""
        raise self._no_joint_space()

    def picture_batches(self, count: int, alone: bool = False) -> Iterator[range]:
        size = 1 if alone else self.settings.batch_size or 8
        return (range(start, min(start + size, count)) for start in range(0, count, size))

    def _checked_batches(
        self, stimuli: Sequence[Stimulus]
    ) -> Iterator[tuple[Sequence[int], dict[str, np.ndarray]]]:
        batches = self.batches(stimuli)
        # Step by step, so that no context covers the caller's code between batches.
        while True:
            with explained(self.model), full_precision(), torch.inference_mode():
                if (batch := next(batches, None)) is None:
                    return
                for vectors in batch[1].values():
                    self.loader.check_finite(vectors)
            yield batch[0], {name: vectors.float().cpu().numpy() for name, vectors in batch[1].items()}

    def _no_joint_space(self) -> ModelError:
        return ModelError(
            f"{self.model.id} is a {self.model.family} model, with no joint space for pictures and text. "
            "Use a contrastive one, such as CLIP or SigLIP."
        )


def named(states: Sequence[torch.Tensor]) -> Layers:
    """Hidden states by name, the first being the embedding output."""
    return {f"block {number}" if number else "embeddings": state for number, state in enumerate(states)}
