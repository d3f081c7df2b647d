"""Baselines without weights: pixels, a bank of Gabor filters, and word length. They need no PyTorch."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from PIL import Image

from alignbase.compute.models.averaging import mean_per_item
from alignbase.compute.models.pinned_model import PinnedModel
from alignbase.ingest.images import picture_of
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.items import Stimulus

IMAGE_SIZE = 128
CYCLES, ORIENTATIONS, CELLS = (4, 8, 16, 32), 8, 8
# The envelope's standard deviation in wavelengths, for a bandwidth of one octave.
_SIGMA = 0.56


class BaselineEncoder:
    def __init__(self, model: PinnedModel) -> None:
        self.model = model
        self.features = globals()[model.method.encoder]

    def encode(self, stimuli: Sequence[Stimulus], advance: Callable[[int], None]) -> Embeddings:
        size = self.model.settings.image_size or IMAGE_SIZE
        layers = (self.features(stimulus, size) for stimulus in stimuli)
        batches = (
            ([at], {name: x.reshape(1, -1) for name, x in each.items()}) for at, each in enumerate(layers)
        )
        return mean_per_item(self.model, stimuli, batches, advance)


def pixels(stimulus: Stimulus, size: int) -> dict[str, np.ndarray]:
    """Colour and grey values, as they are and less the picture's mean.

    The cosine distance of centred values is the correlation distance, which is the usual one for pixels.
    Without centring, a bright background makes all pictures point the same way.
    """
    picture = picture_of(stimulus)
    colour = _square(picture, size)
    grey = _square(picture.convert("L"), size)
    return {
        "pixels": colour,
        "grey": grey,
        "centred pixels": _centred(colour),
        "centred grey": _centred(grey),
    }


def word_length(stimulus: Stimulus, _: int) -> dict[str, np.ndarray]:
    target = (stimulus.text or "")[slice(*stimulus.span or (None,))]
    return {"characters": np.array([sum(not unicodedata.combining(each) for each in target)], np.float32)}


def gabor_energy(stimulus: Stimulus, size: int) -> dict[str, np.ndarray]:
    """The amplitude of each quadrature pair's response, averaged in each cell of a grid."""
    from scipy import fft

    grey = _square(picture_of(stimulus).convert("L"), size)
    # Mirrored, so that the picture's border is no edge.
    spectrum = fft.fft2(np.pad(grey - grey.flat[0], (0, size), mode="symmetric"))
    edges, layers = np.arange(CELLS + 1) * size // CELLS, {}
    for cycles in (each for each in reversed(CYCLES) if 4 * each <= size):
        energy = np.abs(fft.ifft2(spectrum * _filters(size, cycles))[:, :size, :size])
        sums = np.add.reduceat(np.add.reduceat(energy, edges[:-1], axis=1), edges[:-1], axis=2)
        layers[f"{cycles} cycles"] = sums / np.outer(np.diff(edges), np.diff(edges))
    return layers | {"all scales": np.array(list(layers.values()))}


@cache
def _filters(size: int, cycles: int) -> np.ndarray:
    """Each orientation's frequency response: a Gaussian, less the one at 0 that cancels mean luminance."""
    frequency, axis = cycles / size, np.fft.fftfreq(2 * size)
    angles = np.arange(ORIENTATIONS)[:, None, None] * np.pi / ORIENTATIONS

    def gaussian(x: np.ndarray | float, y: np.ndarray | float) -> np.ndarray:
        return np.exp(-2 * (np.pi * _SIGMA / frequency) ** 2 * ((axis - x) ** 2 + (axis[:, None] - y) ** 2))

    tuned = gaussian(frequency * np.cos(angles), frequency * np.sin(angles))
    return (tuned - tuned[:, :1, :1] * gaussian(0, 0)).astype(np.float32)


def _centred(values: np.ndarray) -> np.ndarray:
    # In float64, so that a blank picture becomes exactly zero.
    return values - np.float32(values.mean(dtype=np.float64))


def _square(image: Image.Image, size: int) -> np.ndarray:
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC), np.float32) / 255
