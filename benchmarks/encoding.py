"""Time encoding models against himalaya, and measure how time and memory grow.

    python benchmarks/encoding.py [whole | banded | channels | features]

Data are made up. The exit status is 1 if a goal is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import pearsonr

import alignbase

ITEMS, FOLDS, SOURCES = 1000, 5, 50
LABELS = [f"{row:04d}" for row in range(ITEMS)]
FOLD = np.arange(ITEMS) % FOLDS
ALPHAS = np.logspace(-1, 6, 15).astype(np.float32)
# A child's peak memory counts its parent's as well, so a small process starts the run.
PEAK = """import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def made_up(columns: int, noise: float, seed: int, part: slice = slice(None)) -> np.ndarray:
    """Mixtures of the same sources, or of a part of them, with noise."""
    sources = np.random.default_rng(0).standard_normal((ITEMS, SOURCES), np.float32)[:, part]
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((ITEMS, columns), np.float32)
    values *= noise * rng.uniform(0.5, 1.5, columns).astype(np.float32)
    values += sources @ rng.standard_normal((sources.shape[1], columns), np.float32) / SOURCES**0.5
    return values


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def peer_r(peer: Any, features: np.ndarray, responses: np.ndarray) -> tuple[float, float]:
    """Return the time of the peer's fits and predictions, without their scoring, and its mean r."""
    seconds, scores = 0.0, []
    for test in (fold == FOLD for fold in range(FOLDS)):
        spent, predicted = timed(lambda t=test: peer.fit(features[~t], responses[~t]).predict(features[t]))
        seconds += spent
        scores.append(pearsonr(predicted, responses[test]).statistic.mean())
    return seconds, float(np.mean(scores))


def banded() -> bool:
    from himalaya.kernel_ridge import ColumnKernelizer, Kernelizer, MultipleKernelRidgeCV
    from sklearn.pipeline import make_pipeline

    from alignbase.compute import stats
    from alignbase.compute.stats.encoding.banded import BandedModel, band_weights, fit_bands
    from alignbase.labelled.folds import make_folds

    spaces = made_up(768, 1, 1, slice(40)), made_up(768, 1, 2, slice(30, None))
    responses, weights = made_up(10_000, 2, 99), band_weights(2)
    model = BandedModel([[stats.Features(space)] for space in spaces], weights)
    target, fitting = (
        alignbase.as_embeddings(responses, LABELS),
        stats.Fitting(make_folds(LABELS, list(FOLD))),
    )
    seconds, found = timed(lambda: fit_bands([model], target, fitting))
    search = {"n_iter": weights / weights.sum(axis=1, keepdims=True), "alphas": ALPHAS, "progress_bar": False}
    peer = make_pipeline(
        ColumnKernelizer([(str(n), Kernelizer(), slice(768 * n, 768 * n + 768)) for n in range(2)]),
        MultipleKernelRidgeCV("precomputed", solver_params=search, fit_intercept=True),
    )
    theirs, r = peer_r(peer, np.hstack(spaces), responses)
    print(f"banded ridge, {len(weights)} weightings: {seconds:.1f} s, r = {found.r.linear.scores.mean():.4f}")
    print(f"himalaya's MultipleKernelRidgeCV: {theirs:.1f} s, r = {r:.4f}; ratio {theirs / seconds:.1f}")
    return found.r.linear.scores.mean() > r - 0.005


class Run(NamedTuple):
    seconds: float
    fit_seconds: float
    peak_gb: float
    r: np.ndarray


def whole_run(layers: list[np.ndarray], responses: np.ndarray, inference: str = "") -> Run:
    """Run a study from its files into a new warehouse, in a process of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "model.npy", np.stack(layers))
        np.save(folder / "brain.npy", responses)
        (folder / "items.txt").write_text("\n".join(LABELS))
        (folder / "study.toml").write_text(
            f'name = "size"\n[inference]\n{inference}\n[encoding]\n'
            '[models.M]\nembeddings = "model.npy"\nitems = "items.txt"\n'
            '[[targets]]\nname = "T"\nresponses = "brain.npy"\nitems = "items.txt"\n'
        )
        command = [sys.executable, "-c", PEAK, sys.executable, "-m", "alignbase", "run", "study.toml"]
        environment = os.environ | {"ALIGNBASE_DB": "warehouse.duckdb"}
        seconds, printed = timed(lambda: subprocess.check_output(command, cwd=folder, env=environment))
        results = alignbase.open(folder / "warehouse.duckdb")
        fit_seconds = results.sql("SELECT seconds FROM jobs WHERE kind = 'encoding'").item()
        peak_gb = int(printed.split()[-1]) / (1e9 if sys.platform == "darwin" else 1e6)
        return Run(seconds, fit_seconds, peak_gb, results.query("encoding-scores")["r"].to_numpy())


def whole() -> bool:
    """Set a whole run with the default tests, start-up, checks and storing against the peer's fits alone."""
    from himalaya.kernel_ridge import KernelRidgeCV

    layers = [made_up(768, 1, layer + 1) for layer in range(8)]
    responses = made_up(10_000, 2, 99)
    run = whole_run(layers, responses)
    print(
        f"a whole run: {run.seconds:.1f} s, of which the fit takes {run.fit_seconds:.1f} s; r = "
        f"{run.r.mean():.4f}"
    )
    peer = KernelRidgeCV(ALPHAS, fit_intercept=True, warn=False)
    times, scores = np.transpose([peer_r(peer, layer, responses) for layer in layers])
    print(f"himalaya's KernelRidgeCV: {times.sum():.1f} s; r = {scores.mean():.4f}")
    print(
        f"ratio: {times.sum() / run.seconds:.1f} (goal 8), and {times.sum() / run.fit_seconds:.1f} to the fit"
    )
    return times.sum() >= 8 * run.seconds and np.max(scores - run.r) < 0.005


def growth(unit: str, sizes: dict[int, tuple[int, int, int]]) -> bool:
    runs = {}
    for size, (n_layers, n_features, n_channels) in sizes.items():
        layers = [made_up(n_features, 1, layer + 1) for layer in range(n_layers)]
        run = runs[size] = whole_run(layers, made_up(n_channels, 2, 99), "permutations = 0\nbootstrap = 0")
        print(
            f"{size:,} {unit}: fitted in {run.fit_seconds:.1f} s, at a peak of {run.peak_gb:.2f} GB (goal 4)"
        )
    small, large = sizes
    return (
        runs[large].peak_gb < 4 and runs[large].fit_seconds / runs[small].fit_seconds < 1.25 * large / small
    )


def main() -> int:
    parts = {
        "whole": whole,
        "banded": banded,
        "channels": lambda: growth("channels", {size: (13, 768, size) for size in (25_000, 100_000)}),
        "features": lambda: growth("features", {size: (1, size, 1000) for size in (125_000, 500_000)}),
    }
    met = [parts[name]() for name in sys.argv[1:] or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
