"""Time an encoding model of a continuous recording against himalaya, and measure a large one's memory.

    python benchmarks/time_series.py [speed | memory]

Data are made up. The exit status is 1 if a goal is missed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.stats import pearsonr

import alignbase
from alignbase.compute.series_in_memory import prepare_series
from alignbase.compute.stats.series.layers import fit_layer

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.encoding import PEAK, timed

INTERVAL = 2.0
DELAYS = [2, 4, 6, 8]
FEATURES = 256
GAP = 16
ALPHAS = np.logspace(1, 6, 11)


def made_up(n_samples: int, n_channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Autocorrelated features with a falling spectrum, and channels with from 0 to a third of signal."""
    rng = np.random.default_rng(0)
    features = lfilter([1], [1, -0.5], rng.normal(size=(n_samples, FEATURES)), axis=0)
    features = (
        features @ (rng.normal(size=(FEATURES, FEATURES)) / np.arange(1, FEATURES + 1)[:, None] ** 0.5)
    ).astype(np.float32)
    features /= features.std()
    response = lfilter([0, 0.5, 1, 0.7, 0.2], [1], features, axis=0).astype(np.float32)
    scans = np.empty((n_samples, n_channels), np.float32)
    for block in np.split(scans, range(1000, n_channels, 1000), axis=1):
        signal = response @ rng.standard_normal((FEATURES, block.shape[1]), np.float32)
        noise = lfilter([1], [1, -0.4], rng.standard_normal(block.shape, np.float32), axis=0)
        block[:] = signal / signal.std(axis=0) * rng.uniform(0, 0.7, block.shape[1]) + noise / noise.std()
    return features, scans


def peer_fit(make: Any, delayed: np.ndarray, scans: np.ndarray, folds: Any) -> tuple[float, float]:
    """Time the peer's fits and predictions on the same outer and inner folds, and give its mean r."""
    seconds = 0.0
    scores = []
    for fold, split in enumerate(folds.splits):
        inner = [
            (
                np.searchsorted(split.train, fit.split.train),
                np.searchsorted(split.train, fit.split.test[rows]),
            )
            for fit in folds.inner_fits
            for rows, served in fit.validations
            if fold in served
        ]
        peer = make(ALPHAS, fit_intercept=True, cv=inner)
        spent, predicted = timed(
            lambda p=peer, s=split: p.fit(delayed[s.train], scans[s.train]).predict(delayed[s.test])
        )
        seconds += spent
        scores.append(pearsonr(predicted, scans[split.test]).statistic.mean())
    return seconds, float(np.mean(scores))


def speed() -> bool:
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.ridge import RidgeCV

    features, scans = made_up(3000, 5000)
    model = alignbase.as_events(features, INTERVAL * np.arange(len(features)))
    target = alignbase.as_time_series(scans, INTERVAL)
    prepared = prepare_series([model], target, DELAYS, gap=GAP)
    (layer,) = prepared.bands[0]
    seconds, fit = timed(lambda: fit_layer(layer, target, prepared.folds))
    r = fit.r.mean[0]
    print(f"alignbase, with each channel's test: {seconds:.1f} s, r = {r:.4f}", flush=True)
    whole, _ = timed(lambda: alignbase.encode(model, target, delays=DELAYS, gap=GAP))
    print(f"  with resampling, the bootstrap and a further fit for each delay: {whole:.1f} s", flush=True)
    peers = {}
    for peer in (RidgeCV, KernelRidgeCV):
        options = {"warn": False} if peer is KernelRidgeCV else {"solver_params": {"warn": False}}
        make = lambda *given, peer=peer, options=options, **more: peer(*given, **more, **options)  # noqa: E731
        peers[peer] = peer_fit(make, layer.values, scans, prepared.folds)
        print("himalaya's {}: {:.1f} s, r = {:.4f}".format(peer.__name__, *peers[peer]), flush=True)
    theirs, their_r = min(peers.values())
    print(f"ratio to the faster: {theirs / seconds:.1f} (goal 5)")
    return theirs >= 5 * seconds and r >= their_r - 0.002


def memory() -> bool:
    features, scans = made_up(10_000, 50_000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "model.npy", features)
        np.save(folder / "brain.npy", scans)
        del scans
        np.savetxt(folder / "events.csv", INTERVAL * np.arange(len(features)), header="onset", comments="")
        (folder / "study.toml").write_text(
            'name = "size"\n[inputs.story]\ntimeline = "events.csv"\n[models.M]\nembeddings = "model.npy"\n'
            f'[[targets]]\nname = "T"\ntime_series = "brain.npy"\ninterval = {INTERVAL}\ndelays = {DELAYS}\n'
        )
        command = [sys.executable, "-c", PEAK, sys.executable, "-m", "alignbase", "run", "study.toml"]
        environment = os.environ | {"ALIGNBASE_DB": "warehouse.duckdb"}
        seconds, printed = timed(lambda: subprocess.check_output(command, cwd=folder, env=environment))
    gigabytes = int(printed.split()[-1]) / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"10,000 samples × 50,000 channels: the run takes {seconds:.0f} s and {gigabytes:.2f} GB (goal 4)")
    return gigabytes < 4


def main() -> int:
    parts = {"speed": speed, "memory": memory}
    met = [parts[name]() for name in sys.argv[1:] or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
