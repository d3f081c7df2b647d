"""Speech models: the encoder of Whisper, and wav2vec 2 with its relatives."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import transformers

from alignbase.compute.models.base import Batch, Encoder, Layers, named
from alignbase.compute.models.loading import Loader
from alignbase.compute.models.pictures import check_repeatable
from alignbase.errors import InputError, ModelError
from alignbase.ingest.sounds import read_sound, sound_seconds
from alignbase.ingest.study.model_settings import grid_size
from alignbase.labelled.items import Stimulus

WINDOW_SECONDS, SHORTEST_SECONDS = 30.0, 0.05
# Times are often rounded up, past the end of the file.
_SLACK_SECONDS = 0.02
Span = tuple[float, float]


class SoundEncoder(Encoder):
    """Runs one window of one sound at a time, so that no other sound's length can change a vector."""

    sample_rate: int
    # Set where the network pads every sound to one length.
    padded_seconds: float | None = None

    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        self._frames_after: dict[str, tuple[int, int]] = {}  # one second of sound, and two

    @abstractmethod
    def forward(self, samples: np.ndarray) -> Layers:
        """Run the network, and return the layers that it reports by itself."""

    def batches(self, stimuli: Sequence[Stimulus]) -> Iterator[Batch]:
        heard: dict[tuple[Path, tuple[Span, ...]], list[tuple[int, Span]]] = defaultdict(list)
        for index, stimulus in enumerate(stimuli):
            assert stimulus.audio is not None
            span, windows = self._windows(stimulus, sound_seconds(stimulus.audio))
            heard[stimulus.audio, windows].append((index, span))
        for (path, windows), targets in heard.items():
            parts: dict[int, list[Layers]] = defaultdict(list)
            for start, stop in windows:
                layers = self._layers(read_sound(path, self.sample_rate, start, stop))
                for index, (onset, offset) in targets:
                    inside = max(onset, start) - start, min(offset, stop) - start
                    parts[index].append(
                        {
                            n: self._frames(n, x, inside, stop - start, stimuli[index])
                            for n, x in layers.items()
                        }
                    )
            for index, part in parts.items():
                yield [index], {name: self._pool(torch.cat([x[name] for x in part])) for name in part[0]}

    @cached_property
    def time_axes(self) -> dict[str, int | None]:
        """For each layer, the axis that grows with the sound: convolutions have it last, transformers not."""
        noise = np.random.default_rng(0).uniform(-0.5, 0.5, 2 * self.sample_rate).astype(np.float32)
        short, again, long = (self._layers(noise[: seconds * self.sample_rate]) for seconds in (1, 1, 2))
        check_repeatable(short, again)
        axes = {}
        for name, states in short.items():
            grown = [axis for axis, length in enumerate(states.shape) if length != long[name].shape[axis]]
            if len(grown) > 1:
                raise ModelError(f"Layer {name!r} has no single axis of time. Leave it out of `layers`.")
            axes[name] = grown[0] if grown else None
            if grown:
                self._frames_after[name] = states.shape[grown[0]], long[name].shape[grown[0]]
        return axes

    def _layers(self, samples: np.ndarray) -> Layers:
        return self.hooks.run(lambda: self.forward(samples))

    def _windows(self, stimulus: Stimulus, duration: float) -> tuple[Span, tuple[Span, ...]]:
        """Return the target's span, and the stretches of the file that the model hears for it."""
        onset, offset = stimulus.seconds or (0.0, duration)
        if offset > duration + _SLACK_SECONDS or onset >= duration:
            raise InputError(
                f"Item {stimulus.item!r}: its span, {onset:g} to {offset:g} s, lies past the end of "
                f"{stimulus.audio} at {duration:.2f} s. Give onset and offset in seconds."
            )
        if stimulus.window:
            return (onset, offset), (stimulus.window,)
        offset, given = min(offset, duration), self.settings.context_seconds
        context, room = WINDOW_SECONDS if given is None else given, max(WINDOW_SECONDS - (offset - onset), 0)
        start = max(onset - min(context, room), 0.0)
        stop = max(min(offset + context, duration, start + WINDOW_SECONDS), offset)
        if stop - start < SHORTEST_SECONDS:
            raise InputError(f"Item {stimulus.item!r}: a model needs {SHORTEST_SECONDS} s of sound or more.")
        edges = np.linspace(start, stop, math.ceil((stop - start) / WINDOW_SECONDS - 1e-9) + 1).tolist()
        return (onset, offset), tuple(pairwise(edges))

    def _frames(
        self, name: str, states: torch.Tensor, span: Span, heard: float, stimulus: Stimulus
    ) -> torch.Tensor:
        """Return frames × features, of the frames whose middles lie in the span, or else of the nearest."""
        if (axis := self.time_axes[name]) is None:
            if span[1] - span[0] < heard - 1e-9 or self.padded_seconds:
                raise ModelError(
                    f"Item {stimulus.item!r}: layer {name!r} has no axis of time in which to find its span. "
                    "Leave it out of `layers`, or set context_seconds = 0."
                )
            if states.squeeze().ndim > 1 and self.settings.pooling != "flatten":
                raise ModelError(
                    f"Layer {name!r} has the same size for every sound, so its frames cannot be told from "
                    "its padding. Do not pad in `preprocess`, leave it out of `layers`, or set pooling = "
                    '"flatten".'
                )
            return states.reshape(1, -1).float().cpu()
        frames = states.movedim(axis, 0).reshape(states.shape[axis], -1)
        if name in self._frames_after:
            one, two = self._frames_after[name]
            if abs(one + (two - one) * (heard - 1) - len(frames)) > 2 + heard:
                raise ModelError(
                    f"Item {stimulus.item!r}: layer {name!r} has {len(frames):,} frames for {heard:.1f} s, "
                    f"and {one:,} for 1 s. The sound was cut or padded, so its frames' times are unknown."
                )
        rate = len(frames) / (self.padded_seconds or heard)
        first, last = (math.ceil(each * rate - 0.5 - 1e-9) for each in span)
        if last <= first:
            last = (first := min(int(sum(span) / 2 * rate), len(frames) - 1)) + 1
        return frames[first:last].float().cpu()

    def _pool(self, frames: torch.Tensor) -> torch.Tensor:
        pooling = self.settings.pooling
        if pooling == "flatten":
            return frames.reshape(1, -1)
        if grid_size(pooling):
            raise ModelError('A sound has no grid. Set pooling = "flatten", or leave it out for the mean.')
        return {"first": frames[:1], "last": frames[-1:]}.get(pooling or "", frames).mean(dim=0, keepdim=True)


class SpeechEncoder(SoundEncoder):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader)
        network = loader.network()
        self.extractor = loader.preprocessor(transformers.AutoFeatureExtractor)
        self.sample_rate = self.extractor.sampling_rate
        self.is_whisper = self.model.architecture == "whisper"
        self.network = network.encoder if self.is_whisper else network
        self.padded_seconds = self.extractor.chunk_length if self.is_whisper else None

    def forward(self, samples: np.ndarray) -> Layers:
        inputs = self.extractor(samples, sampling_rate=self.sample_rate, return_tensors="pt")
        return named(self.network(**self.loader.to_device(inputs), output_hidden_states=True).hidden_states)

    @cached_property
    def time_axes(self) -> dict[str, int | None]:
        if not self.is_whisper:
            return super().time_axes
        # Whisper's frames do not grow with the sound. Its first convolution has twice as many as the rest.
        frames, layers = self.network.config.max_source_positions, self._layers(np.zeros(1, np.float32))
        return {
            name: next((axis for axis, n in enumerate(x.shape) if n in (frames, 2 * frames)), None)
            for name, x in layers.items()
        }
