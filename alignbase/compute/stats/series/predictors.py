"""What a continuous recording is predicted from: one layer, or several bands under several weightings."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from alignbase.compute.stats.encoding.banded import distinct_weights
from alignbase.compute.stats.encoding.ridge import Features, Spectrum
from alignbase.labelled.folds import Split
from alignbase.labelled.wide import feature_blocks

# The default penalties, as shares of the features' summed squares, which no eigenvalue exceeds.
_PENALTY_SHARES = 10 ** np.arange(1, -9.1, -0.5)
_KEPT_KERNEL_BYTES = 256 * 2**20


class Predictors(Protocol):
    """Some candidate kernels, and the `penalties` to try with each, from the largest down."""

    @property
    def penalties(self) -> np.ndarray: ...

    @property
    def is_averaged(self) -> bool:
        """Whether a channel averages over them, and does not pick its best."""

    def spectra(self, split: Split, candidates: Sequence[int]) -> Iterator[Spectrum]:
        """Decompose the candidates in these positions."""

    def __len__(self) -> int:
        """Count the candidates."""


@dataclass(frozen=True, eq=False)
class OneLayer:
    """Plain ridge regression. The `given` penalties replace those that follow the features' scale."""

    features: Features
    given: Sequence[float] = ()

    is_averaged = False

    def __len__(self) -> int:
        return 1

    @cached_property
    def penalties(self) -> np.ndarray:
        if len(self.given):
            return np.sort(self.given)[::-1]
        values = self.features.values
        variances = np.concatenate([block.var(axis=0) for block in feature_blocks(values)])
        total = np.count_nonzero(variances) if self.features.standardize else variances.sum()
        return (len(values) * total or 1) * _PENALTY_SHARES

    def spectra(self, split: Split, candidates: Sequence[int]) -> Iterator[Spectrum]:
        yield Spectrum.of(self.features, split)


@dataclass(eq=False)
class SeriesBand:
    """A model's layers as one feature space, in which each layer has the same variance, and all together 1.

    Nothing is extrapolated. A control that predicted wildly in a fold would lend others unique variance.
    """

    layers: Sequence[Features]
    _kernels: dict[bytes, np.ndarray] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.layers = [replace(layer, is_bounded=True) for layer in self.layers]

    @property
    def width(self) -> int:
        return sum(layer.values.shape[1] for layer in self.layers)

    def columns(self, split: Split) -> np.ndarray:
        """Return the training rows and then the held-out ones, shape (n_train + n_test, width)."""
        layers = [np.hstack([np.vstack(rows) for rows in layer.blocks(split)]) for layer in self.layers]
        totals = [np.square(layer[: len(split.train)]).sum() or 1 for layer in layers]
        return np.hstack(
            [layer / np.sqrt(total * len(layers)) for layer, total in zip(layers, totals, strict=True)]
        )

    def kernel(self, split: Split) -> np.ndarray:
        """As `Features.kernel`. Small ones are kept, since a control is fitted beside every layer."""
        key = split.train.tobytes() + b"|" + split.test.tobytes()
        if (kernel := self._kernels.get(key)) is None:
            kernels = (layer.kernel(split) for layer in self.layers)
            kernel = sum((own / (np.trace(own) or 1) for own in kernels), np.zeros(1)) / len(self.layers)
            with self._lock:
                if (len(self._kernels) + 1) * kernel.nbytes <= _KEPT_KERNEL_BYTES:
                    self._kernels[key] = kernel
        return kernel


@dataclass(frozen=True, eq=False)
class WeightedBands:
    """Banded ridge regression. Each row of `weights`, shape (n_candidates, n_bands), sums to 1."""

    bands: Sequence[SeriesBand]
    weights: np.ndarray

    penalties = _PENALTY_SHARES
    # One band alone too. Picking overfits more, so any second band would seem to add to it.
    is_averaged = True

    @classmethod
    def of(cls, bands: Sequence[SeriesBand], weights: np.ndarray) -> "WeightedBands":
        """Keep the distinct weightings."""
        return cls(bands, distinct_weights(weights))

    def without(self, position: int) -> "WeightedBands":
        others = [*self.bands[:position], *self.bands[position + 1 :]]
        return WeightedBands.of(others, np.delete(self.weights, position, axis=1))

    def __len__(self) -> int:
        return len(self.weights)

    def spectra(self, split: Split, candidates: Sequence[int]) -> Iterator[Spectrum]:
        widths = [band.width for band in self.bands]
        if sum(widths) >= len(split.train):
            kernels = np.array([band.kernel(split) for band in self.bands])
            return (Spectrum.of_kernel(np.tensordot(self.weights[row], kernels, 1)) for row in candidates)
        fitted, held_out = np.vsplit(
            np.hstack([band.columns(split) for band in self.bands]), [len(split.train)]
        )
        scales = (np.sqrt(self.weights[row]).repeat(widths) for row in candidates)
        return (Spectrum.of_columns(fitted * scale, held_out * scale) for scale in scales)
