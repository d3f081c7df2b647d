"""The time and memory that judgements take at the sizes of SimLex and of THINGS, on made-up data.

python benchmarks/judgements.py
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.ingest.tables.triplet_tables import read_triplets
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.raters import Raters
from alignbase.labelled.triplets import Triplets
from alignbase.measures import declared_measures

LAYERS = 13
DEFAULTS = stats.Resampling(permutations=10_000, bootstrap=1_000, seed=0)


@contextmanager
def timed(work: str) -> Iterator[None]:
    start = time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{work:50}{time.process_time() - start:6.1f} s of processor time, peak {peak:.1f} GB", flush=True)


def made_up(rng: np.random.Generator, n_items: int, count: int) -> RDMs:
    values = np.array([pdist(rng.normal(size=(n_items, 8))) for _ in range(count)])
    return RDMs(list(map(str, range(n_items))), list(map(str, range(count))), values)


def score_and_test(model: RDMs, target: RDMs | Triplets, measure: str) -> None:
    (scores,) = declared_measures()[measure].score([model], target, stats.Design.of(target, DEFAULTS))
    stats.score_tables(scores)


def main() -> None:
    rng = np.random.default_rng(0)
    model, target = made_up(rng, 1028, LAYERS), made_up(rng, 1028, 1)
    target.values[0, rng.permutation(target.values.size)[999:]] = np.nan
    with timed(f"{LAYERS} layers on 999 pairs of 1,028 items"):
        score_and_test(model, target, "spearman")

    model = made_up(rng, 1854, LAYERS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "triplets.txt"
        pl.DataFrame(rng.integers(1854, size=(4_700_000, 3))).write_csv(
            path, include_header=False, separator=" "
        )
        with timed("Reading 4,700,000 triplets of 1,854 items"):
            triplets = read_triplets([path], task="odd-one-out").triplets.select(model.items)
    with timed(f"{LAYERS} layers on them"):
        score_and_test(model, triplets, "triplets")
    with timed("Their ceiling"):
        stats.triplet_ceiling(triplets)
    raters = Raters(tuple(map(str, range(12_000))), rng.integers(12_000, size=len(triplets.members)))
    with timed(f"{LAYERS} layers on them, with 12,000 raters"):
        score_and_test(model, replace(triplets, raters=raters), "triplets")


if __name__ == "__main__":
    main()
