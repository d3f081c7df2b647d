"""Made-up experiments whose items are not independent."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from alignbase.labelled.arrays import Embeddings

FEATURES = 20
CHANNELS = 32
LAYERS = 3


@dataclass(frozen=True)
class Truth:
    """`effect` is how far the responses follow the model."""

    effect: float = 0
    participants: int = 3


@dataclass(frozen=True, eq=False)
class Experiment:
    """A model that shares the design's structure, a `rival` that is no better, and what the user gives."""

    model: Embeddings
    rival: Embeddings
    target: Embeddings
    groups: np.ndarray | None = None
    folds: int | list[int] = 5
    serial: bool | None = None
    distance: str | None = None


Maker = Callable[[np.random.Generator, Truth], Experiment]


def _labels(size: int) -> list[str]:
    return [f"item{number:03}" for number in range(size)]


def _autocorrelated(rng: np.random.Generator, shape: tuple[int, int], memory: float) -> np.ndarray:
    values = rng.normal(size=shape)
    for row in range(1, len(values)):
        values[row] = memory * values[row - 1] + np.sqrt(1 - memory**2) * values[row]
    return values


def _clustered(rng: np.random.Generator, groups: np.ndarray, width: int, share: float) -> np.ndarray:
    centres = rng.normal(size=(groups.max() + 1, width))
    return np.sqrt(share) * centres[groups] + np.sqrt(1 - share) * rng.normal(size=(len(groups), width))


def _experiment(
    rng: np.random.Generator,
    truth: Truth,
    features: Callable[[], np.ndarray],
    noise: Callable[[], np.ndarray],
    items: np.ndarray | None = None,
    runs: np.ndarray | None = None,
) -> Experiment:
    """Each layer shares half of its variance with the features that the responses may follow."""
    true = features()
    labels = _labels(len(true))
    layers = [(true + features()) / np.sqrt(2) for _ in range(LAYERS)]
    people = []
    for _ in range(truth.participants):
        signal = (
            0.5 * rng.normal(size=CHANNELS)
            + truth.effect * true @ rng.normal(size=(FEATURES, CHANNELS)) / FEATURES**0.5
        )
        if items is None:
            people.append(signal + noise())
        else:
            coords = {"item": ("trial", np.array(labels)[items])}
            coords |= {} if runs is None else {"run": ("trial", runs.astype(str))}
            people.append(xr.DataArray(signal[items] + noise(), coords, ("trial", "channel")))
    return Experiment(
        Embeddings(labels, list(map(str, range(LAYERS))), layers),
        Embeddings(labels, ["0"], [rng.normal(size=true.shape)]),
        Embeddings(labels, list(map(str, range(truth.participants))), people, "participant"),
    )


def _in_runs(lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(lists), np.repeat(np.arange(len(lists)), list(map(len, lists)))


def _run_noise(rng: np.random.Generator, runs: np.ndarray, offset: float, memory: float = 0) -> np.ndarray:
    parts = [_autocorrelated(rng, (count, CHANNELS), memory) for count in np.bincount(runs)]
    return np.vstack(parts) + offset * rng.normal(size=(len(parts), CHANNELS))[runs]


def clean(rng: np.random.Generator, truth: Truth, lost: float) -> Experiment:
    """48 items in 6 shuffled runs with offsets and AR(1) noise. A share of the trials is `lost` at random."""
    lists = [rng.permutation(48)[rng.random(48) >= lost] for _ in range(6)]
    items, runs = _in_runs(lists)
    categories = np.arange(48) // 8
    features = lambda: _clustered(rng, categories, FEATURES, 0.3)  # noqa: E731
    return _experiment(rng, truth, features, lambda: _run_noise(rng, runs, 0.3, 0.3), items, runs)


def nested(rng: np.random.Generator, truth: Truth, offset: float, repeats: int = 3) -> Experiment:
    """4 sets of 12 items, each in runs of its own. Runs have offsets, and features cluster by set."""
    sets = np.arange(48) // 12
    items, runs = _in_runs([rng.permutation(12) + 12 * own for own in range(4) for _ in range(repeats)])
    features = lambda: _clustered(rng, sets, FEATURES, 0.5)  # noqa: E731
    return _experiment(rng, truth, features, lambda: _run_noise(rng, runs, offset), items, runs)


def one_order(
    rng: np.random.Generator, truth: Truth, memory: float, distance: str | None = None
) -> Experiment:
    """48 items in the same order in 4 runs. Noise and features are AR(1)."""
    order = rng.permutation(48)
    items, runs = _in_runs([order] * 4)
    features = lambda: _autocorrelated(rng, (48, FEATURES), memory)[np.argsort(order)]  # noqa: E731
    made = _experiment(rng, truth, features, lambda: _run_noise(rng, runs, 0.3, memory), items, runs)
    return replace(made, distance=distance)


def unequal_counts(
    rng: np.random.Generator, truth: Truth, fewer: int, distance: str | None = None
) -> Experiment:
    """Half of 48 items have 6 trials, and the rest `fewer`. Those also lie further out in the features."""
    is_rare = np.arange(48) % 2 == 1
    items, runs = _in_runs([rng.permutation(np.flatnonzero(~is_rare | (run < fewer))) for run in range(6)])
    common = 0.5 * rng.normal(size=FEATURES)
    features = lambda: common + rng.normal(size=(48, FEATURES)) * (1 + 0.3 * is_rare[:, None])  # noqa: E731
    made = _experiment(rng, truth, features, lambda: _run_noise(rng, runs, 0.3), items, runs)
    return replace(made, distance=distance)


def in_order(
    rng: np.random.Generator, truth: Truth, memory: float, noise_memory: float, serial: bool | None = True
) -> Experiment:
    """One trial for each of 60 items, in an array. Features and noise are AR(1) along its rows."""
    features = lambda: _autocorrelated(rng, (60, FEATURES), memory)  # noqa: E731
    made = _experiment(rng, truth, features, lambda: _autocorrelated(rng, (60, CHANNELS), noise_memory))
    return replace(made, serial=serial)


def copies(rng: np.random.Generator, truth: Truth, count: int, change: float) -> Experiment:
    """Some of 60 stimuli stand under two labels. Each stimulus has a response that no model explains."""
    stimuli = rng.permutation(np.append(np.arange(60 - count), np.arange(count)))
    features = lambda: rng.normal(size=(60, FEATURES))[stimuli] + change * rng.normal(size=(60, FEATURES))  # noqa: E731
    return _experiment(rng, truth, features, lambda: _clustered(rng, stimuli, CHANNELS, 0.7))


def related(rng: np.random.Generator, truth: Truth, sizes: list[int], share: float) -> Experiment:
    """Groups of items that are alike in both features and responses, and that the user names."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    shared = _clustered(rng, groups, CHANNELS, share)
    features = lambda: _clustered(rng, groups, FEATURES, share)  # noqa: E731
    noise = lambda: (shared + _clustered(rng, groups, CHANNELS, share)) / np.sqrt(2)  # noqa: E731
    made = _experiment(rng, truth, features, noise)
    return replace(made, rival=Embeddings(made.model.items, ["0"], [features()]), groups=groups)


def categories_as_folds(rng: np.random.Generator, truth: Truth, share: float) -> Experiment:
    """20 categories of 6 items. The user's `folds` hold out four each, and there are no `groups`."""
    made = related(rng, truth, [6] * 20, share)
    return replace(made, groups=None, folds=(made.groups % 5).tolist())
