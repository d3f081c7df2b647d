"""Who is decoded on which rows: everyone on the items' means, or each participant on their own trials."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from alignbase.compute.stats.decoding.decoder import Accuracies
from alignbase.compute.stats.decoding.outputs import Classes, Decoded, Vectors
from alignbase.compute.stats.encoding.ridge import Features
from alignbase.compute.stats.encoding.training_noise import Alignment
from alignbase.errors import InputError, listing
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.dependence import Confounds, numbered
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import positions
from alignbase.labelled.transfer import TransferFolds
from alignbase.labelled.trials import item_means, run_numbers

# The share of a run's trials that would have to change their class for it to have the average mix.
_OTHER_MIX = 0.15


@dataclass(frozen=True, eq=False)
class DecodingTask:
    """Participants who share their rows. Each of `people` has the shape (n_rows, n_channels[, n_times]).

    `n_blocks` is given where the held-out trials come in blocks, and so share their noise.
    """

    decoded: Decoded
    folds: Folds
    people: Sequence[np.ndarray]
    n_blocks: int | None = None

    @property
    def n_choices(self) -> int:
        """How many independent choices the held-out rows of one participant are worth, at best."""
        n_rows = self.n_blocks or int(np.count_nonzero(self.folds.fold >= 0))
        return n_rows * self.decoded.choices_in_an_item


def _means(target: Embeddings) -> list[np.ndarray]:
    return [item_means(array, target.items) for array in target.arrays]


def vector_tasks(layers: Sequence[Features], target: Embeddings, folds: Folds) -> list[DecodingTask]:
    """Decode each layer's vectors, of shape (n_items, n_features), from the items' mean responses."""
    return [DecodingTask(Vectors(layers), folds, _means(target))]


def untrainable_classes(classes: Sequence[str], folds: Folds) -> list[str]:
    """List the classes that lie within one item or group, so that no fold can both test and train on them."""
    n_groups = Counter(name for name, _ in set(zip(classes, folds.group.tolist(), strict=True)))
    return sorted(name for name, count in n_groups.items() if count == 1)


def check_classes(classes: Sequence[str], folds: Folds) -> None:
    """Raise InputError for a class that no fold both tests and trains on, since its recall would be 0."""
    names = np.array(classes)
    learnt = {
        name for split in folds.splits for name in np.intersect1d(names[split.test], names[split.train])
    }
    if lost := sorted(set(classes) - learnt):
        raise InputError(
            f"no fold both tests and trains on {listing(lost)}. Spread each class over the folds, the runs "
            "or both sides of the `split`, or take a `subset`"
        )


def class_tasks(classes: Sequence[int], target: Embeddings, folds: Folds) -> list[DecodingTask]:
    """Decode each item's class, numbered from 0, from the items' mean responses."""
    return [DecodingTask(Classes(np.array(classes), max(classes) + 1), folds, _means(target))]


def class_tasks_across_runs(
    classes: Sequence[int], target: Embeddings, n_own: int, n_blocks: int | None = None
) -> list[DecodingTask]:
    """Decode the class of each trial, with each of a participant's runs held out in turn.

    Items after the first `n_own` are those of a target that is trained on. `n_blocks` is from `count_blocks`.
    """
    tasks = []
    for number, array in enumerate(target.arrays, 1):
        items = positions(target.items, array["item"].to_numpy())
        is_own = items < n_own
        of_trials = np.array(classes)[items]
        folds = _run_folds(array[is_own], of_trials[is_own])
        if len(folds) < 2:
            raise InputError(
                f"Participant {number} has these items in one run, and decoding across runs needs 2."
            )
        if not is_own.all():
            # block1 and run-01 may well be one run, so only their numbers count.
            runs = (tuple(map(int, re.findall(r"\d+", str(run)))) or run for run in array["run"].to_numpy())
            folds = TransferFolds.of(folds, _run_folds(array[~is_own], of_trials[~is_own]), numbered(runs))
        try:
            check_classes([f"class {own + 1}" for own in of_trials], folds)
        except InputError as error:
            raise InputError(
                f"In participant {number}, with the classes in alphabetical order, {error}."
            ) from error
        if len(set(of_trials)) <= max(classes):
            raise InputError(
                f"Participant {number} has no trial of some class. Exclude them, or take a `subset`."
            )
        tasks.append(DecodingTask(Classes(of_trials, max(classes) + 1), folds, [array.to_numpy()], n_blocks))
    return tasks


def _run_folds(trials: xr.DataArray, classes: np.ndarray) -> Folds:
    """Each run is a fold and a group. It has an intercept, unless that would take off the classes too."""
    runs = run_numbers(trials)
    counts = np.zeros((runs.max() + 1, classes.max() + 1))
    np.add.at(counts, (runs, classes), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    has_one_mix = np.abs(shares - shares.mean(axis=0)).sum(axis=1).max() / 2 <= _OTHER_MIX
    return Folds(runs, runs, (), Confounds(run_sets=tuple(runs.tolist()) if has_one_mix else ()))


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
