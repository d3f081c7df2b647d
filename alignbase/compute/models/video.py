"""Video networks in transformers: VideoMAE, TimeSformer, ViViT and V-JEPA 2."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
import transformers

from alignbase.compute.models.base import Batch, Encoder, Layers, named
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.pictures import Inputs
from alignbase.ingest.films import read_frame
from alignbase.labelled.items import Stimulus


class VideoEncoder(Encoder):
    """Sees as many frames as in training, spread evenly over a clip. A vector is the mean over tokens."""

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self.network = loader.network()
        self.processor = loader.preprocessor(transformers.AutoVideoProcessor)
        config = self.network.config
        self.is_jepa = self.model.architecture == "vjepa2"
        self.n_frames = config.frames_per_clip if self.is_jepa else config.num_frames

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        for index, stimulus in enumerate(stimuli):
            assert stimulus.film and stimulus.seconds
            start, stop = stimulus.seconds
            times = start + (stop - start) * (np.arange(self.n_frames) + 0.5) / self.n_frames
            frames = np.stack([np.asarray(read_frame(stimulus.film, time)) for time in times])
            inputs = self.processor(videos=[frames], do_sample_frames=False, return_tensors="pt")
            yield [index], self.hooks.run(partial(self._forward, self.loader.to_device(inputs)), _mean_token)

    def _forward(self, inputs: Inputs) -> Layers:
        (pixels,) = (values for name, values in inputs.items() if name.startswith("pixel_values"))
        options = {"skip_predictor": True} if self.is_jepa else {}
        return named(self.network(pixels, output_hidden_states=True, **options).hidden_states)


def _mean_token(_: str, states: torch.Tensor) -> torch.Tensor:
    """Tokens have their features last, and a convolution's maps have them second."""
    features_last = states.movedim(1, -1) if states.ndim > 3 else states
    return features_last.float().reshape(-1, features_last.shape[-1]).mean(dim=0, keepdim=True)
