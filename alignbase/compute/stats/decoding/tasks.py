"""Who is decoded on which rows: everyone on the items' means, or each participant on their own trials."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from alignbase.compute.stats.decoding.decoder import Accuracies
from alignbase.compute.stats.decoding.outputs import Classes, Decoded, Vectors
from alignbase.compute.stats.encoding.ridge import Features
from alignbase.compute.stats.encoding.training_noise import Alignment
from alignbase.errors import InputError
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.dependence import Confounds, numbered
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import positions
from alignbase.labelled.transfer import TransferFolds
from alignbase.labelled.trials import item_means, run_numbers


@dataclass(frozen=True, eq=False)
class DecodingTask:
    """Participants who share their rows. Each of `people` has the shape (n_rows, n_channels[, n_times])."""

    decoded: Decoded
    folds: Folds
    people: Sequence[np.ndarray]

    @property
    def n_choices(self) -> int:
        """How many independent choices the held-out rows of one participant are worth, at best."""
        return int(np.count_nonzero(self.folds.fold >= 0)) * self.decoded.choices_in_an_item


def _means(target: Embeddings) -> list[np.ndarray]:
    return [item_means(array, target.items) for array in target.arrays]


def vector_tasks(layers: Sequence[Features], target: Embeddings, folds: Folds) -> list[DecodingTask]:
    """Decode each layer's vectors, of shape (n_items, n_features), from the items' mean responses."""
    return [DecodingTask(Vectors(layers), folds, _means(target))]


def untrainable_classes(classes: Sequence[str], folds: Folds) -> list[str]:
    """List the classes that lie within one item or group, so that no fold can both test and train on them."""
    n_groups = Counter(name for name, _ in set(zip(classes, folds.group.tolist(), strict=True)))
    return sorted(name for name, count in n_groups.items() if count == 1)


def class_tasks(classes: Sequence[int], target: Embeddings, folds: Folds) -> list[DecodingTask]:
    """Decode each item's class, numbered from 0, from the items' mean responses."""
    return [DecodingTask(Classes(np.array(classes), max(classes) + 1), folds, _means(target))]


def class_tasks_across_runs(classes: Sequence[int], target: Embeddings, n_own: int) -> list[DecodingTask]:
    """Decode the class of each trial, with each of a participant's runs held out in turn.

    Items after the first `n_own` are those of a target that is trained on.
    """
    tasks = []
    for number, array in enumerate(target.arrays, 1):
        items = positions(target.items, array["item"].to_numpy())
        is_own = items < n_own
        folds = _run_folds(array[is_own])
        if len(folds) < 2:
            raise InputError(
                f"Participant {number} has these items in one run, and decoding across runs needs 2."
            )
        if not is_own.all():
            folds = TransferFolds.of(
                folds, _run_folds(array[~is_own]), numbered(array["run"].to_numpy().tolist())
            )
        tasks.append(
            DecodingTask(Classes(np.array(classes)[items], max(classes) + 1), folds, [array.to_numpy()])
        )
    return tasks


def _run_folds(trials: xr.DataArray) -> Folds:
    """Each run is a fold and a group, and has an intercept."""
    runs = run_numbers(trials)
    return Folds(runs, runs, (), Confounds(run_sets=tuple(runs.tolist())))


def joined_accuracies(parts: Sequence[Accuracies], n_groups: int) -> Accuracies:
    """Put several tasks' participants side by side. One with fewer runs has no influence in the last."""

    def side_by_side(influences: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(
            [np.pad(own, [(0, n_groups - len(own)), *[(0, 0)] * 3]) for own in influences], axis=1
        )

    return Accuracies(
        np.concatenate([part.values for part in parts]),
        side_by_side(part.influence for part in parts),
        np.concatenate([part.details for part in parts]),
        Alignment(
            np.concatenate([part.alignment.values for part in parts]),
            side_by_side(part.alignment.influence for part in parts),
        ),
    )
