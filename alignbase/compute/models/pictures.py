"""What every network that sees pictures shares: batches, and trial passes over made-up pictures."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
from PIL import Image

from alignbase.compute.models.base import Batch, Encoder, Layers
from alignbase.compute.models.picture_pooling import NotBatchFirstError, PicturePooling
from alignbase.errors import ModelError
from alignbase.ingest.images import picture_of
from alignbase.labelled.items import Stimulus

Inputs = dict[str, torch.Tensor]


class PictureEncoder(Encoder):
    network: torch.nn.Module
    _trial_pictures: Sequence[Image.Image] = ()

    @abstractmethod
    def prepare(self, image: Image.Image) -> Inputs:
        """The network's inputs for a batch of this one picture."""

    @abstractmethod
    def forward(self, inputs: Inputs) -> Layers:
        """Run the network, and return the layers that it reports by itself."""

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        if not stimuli:
            return
        self._trial_pictures = self._trial_pictures or noise_pictures(picture_of(stimuli[0]).size)
        for batch in self.picture_batches(len(stimuli), alone=not self.can_batch):
            done = 0
            for inputs in stacked(self.prepare(picture_of(stimuli[index])) for index in batch):
                count = len(next(iter(inputs.values())))
                yield batch[done : (done := done + count)], self._layers(inputs)

    @cached_property
    def pooling(self) -> PicturePooling:
        """Fitted to the layers by one pass. Default blocks to which it does not apply are left out."""
        pooling = PicturePooling(self.settings.pooling, self.network)
        inputs = self.loader.to_device(self.prepare(self._trial_pictures[1]))
        with pooling.trial():
            self.hooks.run(lambda: self.forward(inputs), pooling.of(inputs))
        if self.hooks.modules and not self.hooks.patterns:
            self.hooks.left_out = pooling.dispensable_layers()
        return pooling

    @cached_property
    def can_batch(self) -> bool:
        """Tried, not assumed: a module may put the batch second, cut it up or take its statistics."""
        if not self.hooks.modules:
            return True
        images = self._trial_pictures
        alone, again = (self._layers(self.prepare(images[1])) for _ in range(2))
        check_repeatable(alone, again)
        try:
            (together,) = map(self._layers, stacked(map(self.prepare, images)))
        except NotBatchFirstError:
            return False
        return all(
            name in together and _is_close(together[name][1:2], alone[name], self.loader.dtype)
            for name in alone
        )

    def _layers(self, inputs: Inputs) -> Layers:
        inputs = self.loader.to_device(inputs)
        return self.hooks.run(lambda: self.forward(inputs), self.pooling.of(inputs))


def noise_pictures(size: tuple[int, int]) -> list[Image.Image]:
    """Three pictures that differ in brightness. They take a stimulus's size, in case nothing resizes them."""
    noise = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3))
    noise = noise * np.reshape([1, 0.3, 0.7], (3, 1, 1, 1))
    return [Image.fromarray(pixels.astype(np.uint8)).resize(size) for pixels in noise]


def check_repeatable(first: Layers, second: Layers) -> None:
    for name, values in first.items():
        if name not in second or not _is_close(second[name], values, torch.float32):
            raise ModelError(
                f"Layer {name!r} gives other numbers each time for the same stimulus. Turn off its dropout, "
                "noise or random preprocessing: F.dropout needs training=self.training."
            )


def _is_close(one: torch.Tensor, other: torch.Tensor, dtype: torch.dtype) -> bool:
    """Whether only rounding differs. Values that are not finite are refused elsewhere."""
    tolerance = 1e-4 if dtype == torch.float32 else 3e-2
    return one.shape == other.shape and not (one - other).norm() > tolerance * other.norm()


def stacked(singles: Iterable[Mapping[str, torch.Tensor]]) -> Iterator[Inputs]:
    """Join inputs into batches, in order. Only equal sizes are stacked, so none is padded."""
    for _, same_size in groupby(singles, key=lambda inputs: [each.shape for each in inputs.values()]):
        group = list(same_size)
        yield {name: torch.cat([inputs[name] for inputs in group]) for name in group[0]}


def concatenate(parts: Sequence[Layers]) -> Layers:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
