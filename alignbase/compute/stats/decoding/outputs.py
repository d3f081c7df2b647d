"""What a decoder predicts, and how its predictions are scored: a model's vectors, or the items' classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from alignbase.compute.stats.encoding.identification import (
    CHOICES_IN_A_RANK,
    FEWEST_FOR_CORRELATION,
    PAIRWISE_CHANCE,
    closeness,
    cosines,
    pairwise_terms,
    rank_accuracy,
    two_versus_two,
)
from alignbase.compute.stats.encoding.influence import add_by_group, group_influence
from alignbase.compute.stats.encoding.ridge import Features, eigenvectors
from alignbase.labelled.folds import Folds, Split


@dataclass(frozen=True, eq=False)
class FoldOutputs:
    """One layer's centred values in one fold, shape (n_train or n_test, n_columns), in float32."""

    fitted: np.ndarray
    held_out: np.ndarray
    is_matched_by_distance: bool = False

    @classmethod
    def of(cls, rows: np.ndarray, split: Split, is_matched_by_distance: bool = False) -> "FoldOutputs":
        """Take the training rows and then the held-out ones, in any unit."""
        scaled = (rows / (np.abs(rows).max(initial=0) or 1)).astype(np.float32)
        return cls(scaled[: len(split.train)], scaled[len(split.train) :], is_matched_by_distance)


class Decoded(Protocol):
    """The outputs of a decoder, with a set for each layer."""

    @property
    def n_layers(self) -> int: ...

    @property
    def chance(self) -> float: ...

    @property
    def choices_in_an_item(self) -> int:
        """The number of independent choices that would be as precise as one item's score, at best."""

    def in_fold(self, split: Split, layer: int) -> FoldOutputs: ...

    def terms(self, predicted: np.ndarray, outputs: FoldOutputs, split: Split) -> np.ndarray:
        """Score predictions of shape (n_times, n_test, n_columns), item by item. (n_times, n_test)."""

    def details(self, predicted: np.ndarray, outputs: FoldOutputs, split: Split) -> np.ndarray:
        """Describe predictions of shape (1, n_test, n_columns), by numbers that add up over folds."""

    def accuracy(self, terms: np.ndarray, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
        """Turn `terms` of shape (n_items, ...) into accuracies, and the groups' influence on them."""


@dataclass(frozen=True, eq=False)
class Vectors:
    """A model's layers, scored by pairwise accuracy. `details` are the rank and 2 versus 2 accuracies."""

    layers: Sequence[Features]

    chance = PAIRWISE_CHANCE
    choices_in_an_item = CHOICES_IN_A_RANK

    @property
    def n_layers(self) -> int:
        return len(self.layers)

    def in_fold(self, split: Split, layer: int) -> FoldOutputs:
        """Take each vector's mean off it, so that a correlation is a cosine.

        A ridge regression with one penalty commutes with that, and with any rotation of the features. So a
        wide layer is rotated into no more columns than there are items, which changes no score.
        """
        features = self.layers[layer]
        width = features.values.shape[1]
        blocks = (np.vstack(rows) for rows in features.blocks(split))
        size = len(split.train) + len(split.test)
        if width <= 2 * size:
            rows = np.hstack(list(blocks))
            if width < FEWEST_FOR_CORRELATION:
                return FoldOutputs.of(rows, split, is_matched_by_distance=True)
            return FoldOutputs.of(rows - rows.mean(axis=1, keepdims=True), split)
        kernel = np.zeros((size, size))
        sums = np.zeros(size)
        for block in blocks:
            kernel += block @ block.T
            sums += block.sum(axis=1)
        values, vectors = eigenvectors(kernel - np.outer(sums, sums / width))
        return FoldOutputs.of(vectors * np.sqrt(values), split)

    def _matches(self, predicted: np.ndarray, outputs: FoldOutputs, split: Split) -> np.ndarray:
        true = split.detrended(outputs.held_out)
        predicted = split.detrended(predicted.swapaxes(0, 1)).swapaxes(0, 1)
        products = (predicted.reshape(-1, true.shape[1]) @ true.T).reshape(len(predicted), len(true), -1)
        return (closeness if outputs.is_matched_by_distance else cosines)(
            products.swapaxes(1, 2), np.vecdot(true, true)[:, None], np.vecdot(predicted, predicted)[:, None]
        )

    def terms(self, predicted: np.ndarray, outputs: FoldOutputs, split: Split) -> np.ndarray:
        return pairwise_terms(self._matches(predicted, outputs, split))

    def details(self, predicted: np.ndarray, outputs: FoldOutputs, split: Split) -> np.ndarray:
        (matched,) = self._matches(predicted, outputs, split)
        return np.array([rank_accuracy(matched), two_versus_two(matched)])

    def accuracy(self, terms: np.ndarray, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
        return terms.sum(axis=0, dtype=np.float64) / (2 * len(folds)), group_influence(terms, folds)


@dataclass(frozen=True, eq=False)
class Classes:
    """Each row's class, from 0 and among `n_classes`. The `details` count each true and predicted class.

    The decoder predicts each class's z-scored indicator, and the highest wins. Under the null those vary
    alike, so no class is favoured for being common in the training rows.
    """

    classes: np.ndarray
    n_classes: int

    n_layers = 1
    choices_in_an_item = 1

    @property
    def chance(self) -> float:
        return 1 / self.n_classes

    def in_fold(self, split: Split, layer: int) -> FoldOutputs:
        indicators = Features(np.eye(self.n_classes)[self.classes], standardize=True)
        return FoldOutputs.of(np.hstack([np.vstack(rows) for rows in indicators.blocks(split)]), split)

    def _predicted(self, predicted: np.ndarray, split: Split) -> np.ndarray:
        return split.detrended(predicted.swapaxes(0, 1)).argmax(axis=-1).T

    def terms(self, predicted: np.ndarray, outputs: FoldOutputs, split: Split) -> np.ndarray:
        return self._predicted(predicted, split) == self.classes[split.test]

    def details(self, predicted: np.ndarray, outputs: FoldOutputs, split: Split) -> np.ndarray:
        cells = self.classes[split.test] * self.n_classes + self._predicted(predicted, split)[0]
        return np.bincount(cells, minlength=self.n_classes**2)

    def accuracy(self, terms: np.ndarray, folds: Folds) -> tuple[np.ndarray, np.ndarray]:
        """Average the classes' recalls over all held-out rows, which is the balanced accuracy."""
        tested = np.flatnonzero(folds.fold >= 0)
        classes = self.classes[tested]
        weights = 1 / (self.n_classes * np.bincount(classes)[classes])
        accuracy = np.tensordot(weights, terms[tested], 1)
        excess = (terms[tested] - accuracy) * weights.reshape(-1, *[1] * accuracy.ndim)
        influence = np.zeros((len(folds.tested_groups), *accuracy.shape))
        add_by_group(influence, np.searchsorted(folds.tested_groups, folds.group[tested]), excess)
        return accuracy, influence
