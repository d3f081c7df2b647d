"""Results are the same to the last bit however the work is split."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from alignbase.compute import stats
from alignbase.compute.stats.numerics import parallel
from tests.compute.stats.support import (
    EMBEDDING_MEASURES,
    RDM_MEASURES,
    World,
    ceiling_of,
    everything_in,
    layer_scores,
    rdms,
)

RESAMPLING = stats.Resampling(permutations=70, bootstrap=70, seed=3)
MEASURES = RDM_MEASURES + EMBEDDING_MEASURES


def workload(measure):
    world = World(24)
    if measure in EMBEDDING_MEASURES:
        models = [world.embeddings(1, 2, 1), world.embeddings(1), world.embeddings(2, 2)]
        return models, world.embeddings(*[2] * 9)
    models = [world.rdms(1, 2, 1), rdms(world.rdms(1).values.round()), world.rdms(2, 2)]
    models[2].values[0, :7] = np.nan
    return models, world.rdms(*[2] * 9)


def everything(measure, resampling=RESAMPLING):
    models, target = workload(measure)
    scored = layer_scores(models, target, measure, resampling)
    results = [stats.compare_models(scored[:1], scored[1:])]
    if measure in RDM_MEASURES:
        results.append(ceiling_of(target, measure, resampling))
    if measure == "spearman":
        results += stats.partial_scores([(models[0], models[2])], target, scored[0].design)[0].values()
    return list(map(everything_in, scored)), [table.rows() for table in results]


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("threads", "size"), [(1, 1), (3, 7), (2, 1000)])
def test_threads_and_block_size_change_nothing(monkeypatch, measure, threads, size):
    expected = everything(measure)
    monkeypatch.setattr(parallel, "THREADS", threads)
    monkeypatch.setattr(parallel, "LOOP_DRAWS", size)
    monkeypatch.setattr(parallel, "PRODUCT_DRAWS", size)
    with threadpool_limits(threads):
        assert everything(measure) == expected


@pytest.mark.parametrize("measure", MEASURES)
def test_a_models_results_do_not_depend_on_its_company(measure):
    models, target = workload(measure)
    together = layer_scores(models, target, measure, RESAMPLING)
    for model, expected in zip(models, together, strict=True):
        (alone,) = layer_scores([model], target, measure, RESAMPLING)
        assert everything_in(alone) == everything_in(expected)


def test_a_partial_score_does_not_depend_on_its_company():
    models, target = workload("spearman")
    ablations = [(first, second) for first in models for second in models]

    def rows(some):
        results = stats.partial_scores(some, target, stats.Design.of(target, RESAMPLING))
        return [tuple(row for table in tables.values() for row in table.rows()) for tables in results]

    together = rows(ablations)
    assert together == [rows([each])[0] for each in ablations]
    assert len(set(together)) == len(ablations)


def test_the_seed_changes_the_draws():
    assert everything("spearman") != everything("spearman", replace(RESAMPLING, seed=-3))


def test_inputs_are_left_as_they_were():
    models, target = workload("spearman")
    before = [side.values.tobytes() for side in (*models, target)]
    for measure in RDM_MEASURES:
        layer_scores(models[:1], target, measure, RESAMPLING)
        ceiling_of(target, measure, RESAMPLING)
    stats.partial_scores([(models[0], models[1])], target, stats.Design.of(target, RESAMPLING))
    assert [side.values.tobytes() for side in (*models, target)] == before
