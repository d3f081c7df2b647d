"""Time the item bootstrap and the permutation test against rsatoolbox and SciPy, in one run.

    python benchmarks/inference.py

The workload is 52 layers, 16 participants and 180 items, made up. Our times include sorting, intervals and
tables. They exclude only Numba's one-off compilation, which is timed apart when NUMBA_CACHE_DIR names an
empty folder. The exit status is 1 if a goal is missed.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from rsatoolbox.inference import eval_bootstrap_pattern
from rsatoolbox.model import ModelFixed
from rsatoolbox.rdm import RDMs as PeerRDMs
from rsatoolbox.rdm import compare
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from threadpoolctl import threadpool_info

from alignbase.compute.stats import Design, Resampling, score_tables
from alignbase.compute.stats.numerics import parallel
from alignbase.labelled.arrays import RDMs
from alignbase.measures import declared_measures

ITEMS, PARTICIPANTS, MODELS, LAYERS = 180, 16, 4, 13


def made_up(rng: np.random.Generator, signal: np.ndarray, count: int, noise: float) -> RDMs:
    values = np.array([pdist(signal + noise * rng.normal(size=signal.shape)) for _ in range(count)])
    return RDMs(tuple(map(str, range(len(signal)))), tuple(map(str, range(count))), values)


def per_draw(work: Callable[[int], object], draws: int, repeats: int = 3) -> float:
    """The best of a few timings, in seconds a draw."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(draws)
        times.append(time.perf_counter() - start)
    return min(times) / draws


def main() -> int:
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(ITEMS, 20))
    models = [made_up(rng, signal, LAYERS, 1) for _ in range(MODELS)]
    target = made_up(rng, signal, PARTICIPANTS, 3)
    layers = np.vstack([model.values for model in models])
    peer_layers, peer_target = PeerRDMs(layers), PeerRDMs(target.values)
    peer_models = [ModelFixed(str(index), layer) for index, layer in enumerate(layers)]
    mean = RDMs(target.items, ("mean",), target.values.mean(axis=0, keepdims=True)).square()
    upper = np.triu_indices(ITEMS, 1)

    def compare_loop(draws: int) -> None:
        for _ in range(draws):
            drawn = rng.integers(ITEMS, size=ITEMS)
            sides = (rdms.subsample_pattern("index", drawn) for rdms in (peer_layers, peer_target))
            compare(*sides, method="spearman")

    def spearmanr_loop(draws: int) -> None:
        for _ in range(draws):
            order = rng.permutation(ITEMS)
            shuffled = mean[np.ix_(order, order)][upper]
            for layer in layers:
                spearmanr(layer, shuffled)

    def ours(permutations: int, bootstrap: int) -> None:
        design = Design.of(target, Resampling(permutations, bootstrap, 0, "items"))
        for scores in declared_measures()["spearman"].score(models, target, design):
            score_tables(scores)

    start = time.perf_counter()
    ours(10, 10)
    print(f"first call, compiling unless cached: {time.perf_counter() - start:.1f} s")
    blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    print(f"threads: {parallel.THREADS} for compiled loops, {blas} for matrix products")
    bootstrap, permutation = per_draw(lambda n: ours(0, n), 1000), per_draw(lambda n: ours(n, 0), 10_000)
    evaluation = per_draw(
        lambda n: eval_bootstrap_pattern(peer_models, peer_target, method="spearman", N=n), 2
    )
    rows = [
        ("bootstrap", bootstrap, "eval_bootstrap_pattern", evaluation, 500),
        ("bootstrap", bootstrap, "a loop over compare", per_draw(compare_loop, 5), 40),
        ("permutation", permutation, "a loop over spearmanr", per_draw(spearmanr_loop, 5), 1000),
    ]
    for name, seconds, peer, peer_seconds, goal in rows:
        print(
            f"{name:12} {seconds * 1e3:6.3f} ms a draw; {peer:23} {peer_seconds * 1e3:7.1f} ms: "
            f"{peer_seconds / seconds:6,.0f}× (goal {goal:,}×)"
        )
    return int(any(peer_seconds / seconds < goal for _, seconds, _, peer_seconds, goal in rows))


if __name__ == "__main__":
    sys.exit(main())
