"""Cross-validated ridge regression from the channels. One decomposition serves all layers and times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from alignbase.compute.stats.decoding.outputs import Decoded, FoldOutputs
from alignbase.compute.stats.encoding.devices import Device
from alignbase.compute.stats.encoding.influence import inflation_of
from alignbase.compute.stats.encoding.ridge import Features, RidgePath, Spectrum
from alignbase.compute.stats.encoding.training_noise import Alignment, over_lengths
from alignbase.compute.stats.numerics.parallel import THREADS, mapping
from alignbase.labelled.folds import Folds, Split
from alignbase.labelled.transfer import TransferFolds

# Decomposes some channels in a fold. Its held-out rows are those of each testing time in turn.
Channels = Callable[[Split], Spectrum]


@dataclass(frozen=True)
class DecoderSettings:
    """`penalties` are those to choose from. With `standardize`, each fold z-scores the channels."""

    penalties: Sequence[float] = ()
    standardize: bool = False

    def channels(self, responses: np.ndarray) -> Channels:
        """Train and test on responses of shape (n_rows, n_channels)."""
        return partial(Spectrum.of, Features(responses, self.standardize))

    def at_every_time(self, epochs: np.ndarray, training_time: int) -> Channels:
        """Train at one time of epochs, shape (n_rows, n_channels, n_times), and test at each."""

        def spectrum(split: Split) -> Spectrum:
            fitted, _, _ = split.centred(epochs[..., training_time])
            rows = np.vstack([fitted, *split.centred(epochs)[1].transpose(2, 0, 1)])
            in_turn = Split(*np.split(np.arange(len(rows)), [len(fitted)]))
            return Spectrum.of(Features(rows, self.standardize), in_turn)

        return spectrum


class Accuracies(NamedTuple):
    """The result of `Decoder.decode`.

    Attributes
    ----------
    values : ndarray, shape (n_sets, n_times, n_layers)
        For each set of channels and each testing time. NaN for a layer that never varies.
    influence : ndarray, shape (n_groups, n_sets, n_times, n_layers)
    details : ndarray, shape (n_sets, n_layers, n_details)
        Summed over the folds. Empty unless they were asked for.
    alignment : Alignment
        In the shapes of `values` and `influence`. It is 0 for a fit that is tested as it was trained.
    """

    values: np.ndarray
    influence: np.ndarray
    details: np.ndarray
    alignment: Alignment

    def widened(self, chance: float) -> np.ndarray:
        """Return the influence values that allow for the training rows' noise."""
        return self.alignment.widened(self.values - chance, self.influence)


class _FoldScores(NamedTuple):
    """For one set of channels, a list over the layers."""

    terms: list[np.ndarray]
    details: list[np.ndarray]
    training_terms: list[np.ndarray]


class Decoder:
    """Predicts some outputs from any channels that have the same rows.

    Parameters
    ----------
    decoded : Decoded
    folds : Folds
    penalties : sequence of float
        Each fold picks one for all of a layer's columns. By default they follow the channels' scale.
    is_reused : bool
        Whether to keep every fold's outputs for the next call of `decode`.
    """

    def __init__(
        self, decoded: Decoded, folds: Folds, penalties: Sequence[float], is_reused: bool = False
    ) -> None:
        self._decoded = decoded
        self._folds = folds
        self._penalties = penalties
        self._is_reused = is_reused
        self._outputs: dict[int, list[FoldOutputs]] = {}

    def decode(self, sets: Sequence[Channels], n_times: int = 1, with_details: bool = False) -> Accuracies:
        """Score each set of channels, such as a participant's, at its `n_times` testing times."""
        decoded = self._decoded
        terms = np.zeros((len(self._folds.fold), len(sets), n_times, decoded.n_layers))
        details = np.zeros(1)
        varies = np.zeros(decoded.n_layers, dtype=bool)
        is_transfer = isinstance(self._folds, TransferFolds) or n_times > 1
        of_training = []
        with mapping(THREADS) as in_parallel:
            for fold, split in enumerate(self._folds.splits):
                outputs = self._outputs.get(fold) or list(
                    in_parallel(partial(decoded.in_fold, split), range(decoded.n_layers))
                )
                if self._is_reused:
                    self._outputs[fold] = outputs
                varies |= [np.abs(layer.fitted).max(initial=0) > 1e-6 for layer in outputs]
                found = list(
                    in_parallel(partial(self._score, split, outputs, with_details, is_transfer), sets)
                )
                terms[split.test] = np.array([own.terms for own in found]).transpose(3, 0, 2, 1)
                details = details + np.array([own.details for own in found])
                if is_transfer:
                    of_training.append(np.array([own.training_terms for own in found]).transpose(3, 0, 2, 1))
        values, influence = decoded.accuracy(terms, self._folds)
        if is_transfer:
            alignment = Alignment.of(of_training, self._folds)
        else:
            alignment = Alignment(np.zeros_like(values), np.zeros_like(influence))
        return Accuracies(
            np.where(varies, values, np.nan), inflation_of(self._folds) * influence, details, alignment
        )

    def _score(
        self,
        split: Split,
        outputs: Sequence[FoldOutputs],
        with_details: bool,
        is_transfer: bool,
        channels: Channels,
    ) -> _FoldScores:
        groups = self._folds.training_groups(split)
        path = RidgePath(channels(split), groups, split.training_sets, self._penalties, Device())
        found = _FoldScores([], [], [])
        for layer in outputs:
            predicted = path.predict_together(layer.fitted)
            predicted = predicted.reshape(len(predicted) // len(split.test), *layer.held_out.shape)
            found.terms.append(self._decoded.terms(predicted, layer, split))
            if with_details:
                found.details.append(self._decoded.details(predicted, layer, split))
            if is_transfer:
                found.training_terms.append(_training_terms(path, layer, predicted, split))
        return found


def _training_terms(path: RidgePath, layer: FoldOutputs, predicted: np.ndarray, split: Split) -> np.ndarray:
    """Return each training row's term in the `Alignment` at each testing time, shape (n_times, n_train)."""
    true = split.detrended(layer.held_out - layer.held_out.mean(axis=0))
    hat = path.hat_matrix(layer.fitted).reshape(len(predicted), len(true), -1)
    of_noise = np.square(hat, dtype=np.float64).sum(axis=(1, 2)) * np.square(layer.fitted).mean(axis=0).sum()
    of_predictions = np.square(predicted, dtype=np.float64).sum(axis=(1, 2))
    squares = np.square(true).sum() * np.maximum(of_predictions, of_noise)
    return over_lengths(np.einsum("tij,ij->tj", hat, true @ layer.fitted.T), squares[:, None])
