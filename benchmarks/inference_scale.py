"""Time all inference at the concept paper's size, and how the time grows with the number of pairs.

    python benchmarks/inference_scale.py [paper | pairs | measures]

Data are made up. Each of 6 targets with 16 participants meets 596 layers: the paper's ten models under
three inputs. Numba's one-off compilation is left out.
"""

import itertools
import resource
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.spatial.distance import pdist

from alignbase.compute import stats
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.measures import declared_measures, optional_measures

LAYERS = (13, 13, 14, 13, 33, 33, 13, 33, 33, 1)
COUNTERPARTS = {1: 6, 2: 6, 3: 6, 4: 7, 5: 8}
FAMILIES = ((0, 1), (2, 3), (4, 5), (6, 7, 8, 9))
RESAMPLING = stats.Resampling(permutations=10_000, bootstrap=1000, seed=0, large_from=10**6)
OPTIONS = {"neighbours": 10}


def workload(n_items: int, layers: tuple[int, ...], targets: int) -> tuple[list[RDMs], list[RDMs]]:
    rng = np.random.default_rng(0)
    signal, items = rng.normal(size=(n_items, 20)), tuple(map(str, range(n_items)))

    def made_up(count: int, noise: float) -> RDMs:
        values = np.array([pdist(signal + noise * rng.normal(size=signal.shape)) for _ in range(count)])
        return RDMs(items, tuple(map(str, range(count))), values)

    return [made_up(count, 1) for count in layers], [made_up(16, 3) for _ in range(targets)]


def score_and_test(
    models: list, target: Embeddings | RDMs, name: str, resampling: stats.Resampling
) -> list[stats.LayerScores]:
    """Do all that a study does for its tables of scores."""
    measure = declared_measures()[name]
    design = measure.design_for(stats.Design.of(target, resampling))
    scored = measure.score(models, target, design, **{key: OPTIONS[key] for key in measure.options})
    for scores in scored:
        stats.score_tables(scores)
    return scored


def noise_ceiling(target: RDMs) -> None:
    declared_measures()["spearman"].ceiling(target, stats.Design.of(target, RESAMPLING))


def measures_of(form: str) -> list[str]:
    return [name for name, measure in optional_measures().items() if measure.target == form]


@contextmanager
def timed(seconds: Counter, name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name] += time.perf_counter() - start


def paper() -> bool:
    models, targets = workload(180, (LAYERS * 3)[:-1], 6)
    seconds: Counter = Counter()
    for target in targets:
        with timed(seconds, f"scores of {sum(len(model.names) for model in models)} layers"):
            scored = score_and_test(models, target, "spearman", RESAMPLING)
        with timed(seconds, "45 model pairs and 6 family pairs"):
            for a, b in itertools.combinations(scored[: len(LAYERS)], 2):
                stats.compare_models([a], [b])
            for first, second in itertools.combinations(FAMILIES, 2):
                stats.compare_models([scored[i] for i in first], [scored[i] for i in second])
        with timed(seconds, "5 partial scores"):
            ablations = [(models[model], models[other]) for model, other in COUNTERPARTS.items()]
            stats.partial_scores(ablations, target, stats.Design.of(target, RESAMPLING))
        with timed(seconds, "noise ceiling"):
            noise_ceiling(target)
    for name, value in seconds.items():
        print(f"6 targets × {name}: {value:.1f} s")
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    print(f"in all: {seconds.total():.0f} s (goal 180) and {gigabytes:.2f} GB (goal 2)")
    return seconds.total() < 180 and gigabytes < 2


def pairs() -> bool:
    seconds: Counter = Counter()
    for n_items in (180, 569):
        models, (target,) = workload(n_items, (13,) * 4, 1)
        with timed(seconds, str(n_items)):
            score_and_test(models, target, "spearman", RESAMPLING)
        print(f"52 layers, {target.values.shape[1]:,} pairs: {seconds[str(n_items)]:.1f} s")
    print(f"ten times the pairs: {seconds['569'] / seconds['180']:.1f} times the time (goal 15)")
    return seconds["569"] <= 15 * seconds["180"]


def measures() -> bool:
    models, (target,) = workload(180, (13,), 1)
    holes = np.random.default_rng(0).random(target.values.shape[1]) < 0.01
    incomplete = RDMs(target.items, target.names, np.where(holes, np.nan, target.values))
    cases = {measure: (measure, target) for measure in measures_of("rdms")}
    seconds: Counter = Counter()
    for name, (measure, rdms) in (
        cases | {"spearman, 1% of pairs missing": ("spearman", incomplete)}
    ).items():
        score_and_test(models, rdms, measure, stats.Resampling(2, 2, 0))
        with timed(seconds, name):
            score_and_test(models, rdms, measure, RESAMPLING)
        print(f"13 layers, {name}: {seconds[name]:.1f} s")
    rng = np.random.default_rng(0)
    model, people = (
        Embeddings(target.items, names, tuple(rng.normal(size=(len(names), 180, 768))))
        for names in (models[0].names, target.names)
    )
    for measure in measures_of("embeddings"):
        with timed(seconds, measure):
            score_and_test([model], people, measure, RESAMPLING)
        print(f"13 layers, {measure}: {seconds[measure]:.1f} s")
    return True


def main() -> int:
    models, (target,) = workload(10, (2,), 1)
    score_and_test(models, target, "spearman", RESAMPLING)
    noise_ceiling(target)
    parts = {"paper": paper, "pairs": pairs, "measures": measures}
    met = [parts[name]() for name in sys.argv[1:] or parts]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
