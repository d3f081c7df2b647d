"""Results are the same to the last bit however the work is split."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from alignbase.compute import stats
from alignbase.compute.stats.numerics import parallel
from tests.stats.support import World, rdms

RESAMPLING = stats.Resampling(permutations=70, bootstrap=70, seed=3, neighbours=4)
MEASURES = stats.RDM_MEASURES + stats.EMBEDDING_MEASURES


def workload(measure):
    world = World(24)
    if measure in stats.EMBEDDING_MEASURES:
        models = [world.embeddings(1, 2, 1), world.embeddings(1), world.embeddings(2, 2)]
        return stats.score_embeddings, models, world.embeddings(*[2] * 9)
    models = [world.rdms(1, 2, 1), rdms(world.rdms(1).values.round()), world.rdms(2, 2)]
    models[2].values[0, :7] = np.nan
    return stats.score_models, models, world.rdms(*[2] * 9)


def everything(measure, resampling=RESAMPLING):
    score, models, target = workload(measure)
    scored = score(models, target, measure, resampling)
    results = [table for tables in scored for table in tables.values()]
    results.append(stats.compare_models(scored[:1], scored[1:], resampling))
    if measure in stats.RDM_MEASURES:
        results.append(stats.noise_ceiling(target, measure, resampling))
    if measure == "spearman":
        results += stats.partial_scores([(models[0], models[2])], target, resampling)[0].values()
    return [table.rows() for table in results]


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
    score, models, target = workload(measure)
    together = score(models, target, measure, RESAMPLING)
    for model, expected in zip(models, together, strict=True):
        (alone,) = score([model], target, measure, RESAMPLING)
        assert {name: table.rows() for name, table in alone.items()} == {
            name: table.rows() for name, table in expected.items()
        }


def test_a_partial_score_does_not_depend_on_its_company():
    _, models, target = workload("spearman")
    ablations = [(first, second) for first in models for second in models]

    def rows(some):
        results = stats.partial_scores(some, target, RESAMPLING)
        return [tuple(row for table in tables.values() for row in table.rows()) for tables in results]

    together = rows(ablations)
    assert together == [rows([each])[0] for each in ablations]
    assert len(set(together)) == len(ablations)


def test_the_seed_changes_the_draws():
    assert everything("spearman") != everything("spearman", replace(RESAMPLING, seed=-3))


def test_inputs_are_left_as_they_were():
    _, models, target = workload("spearman")
    before = [side.values.tobytes() for side in (*models, target)]
    for measure in stats.RDM_MEASURES:
        stats.score_models(models[:1], target, measure, RESAMPLING)
        stats.noise_ceiling(target, measure, RESAMPLING)
    stats.partial_scores([(models[0], models[1])], target, RESAMPLING)
    assert [side.values.tobytes() for side in (*models, target)] == before
