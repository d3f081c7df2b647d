from itertools import permutations

import numpy as np
import pytest

from alignbase.compute.stats import Design, Resampling, score_tables
from alignbase.measures import declared_measures
from tests.compute.stats.support import (
    EMBEDDING_MEASURES,
    NEIGHBOURS,
    World,
    embeddings,
    layer_pairs,
    layer_scores,
    members,
    scored,
)


def cka(x, y):
    """Kornblith et al. (2019), in terms of features."""
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    return np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)


def unbiased_hsic(x, y):
    """Song et al. (2012), less a factor that cancels."""
    size = len(x)
    first, second = (each @ each.T * (1 - np.eye(size)) for each in (x, y))
    grand = first.sum() * second.sum() / ((size - 1) * (size - 2))
    return np.trace(first @ second) + grand - 2 * (first @ second).sum() / (size - 2)


def debiased_cka(x, y):
    return unbiased_hsic(x, y) / np.sqrt(unbiased_hsic(x, x) * unbiased_hsic(y, y))


def nearest(x):
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    return [set(np.argsort(-row)[1 : NEIGHBOURS + 1]) for row in unit @ unit.T]


def mutual_knn(x, y):
    return np.mean([len(a & b) for a, b in zip(nearest(x), nearest(y), strict=True)]) / NEIGHBOURS


BRUTE_FORCE = {"cka": cka, "cka-debiased": debiased_cka, "mutual-knn": mutual_knn}


@pytest.mark.parametrize("measure", BRUTE_FORCE)
def test_scores_equal_brute_force_and_average_over_participants(measure):
    world = World(20)
    wide = world.features(1) @ world.rng.normal(size=(6, 50)) + 3
    model, target = embeddings(world.features(0.5), wide), world.embeddings(1, 2, 3)
    expected = np.array([[BRUTE_FORCE[measure](x, y) for y in target.values] for x in model.values])
    tables = scored(model, target, measure)
    np.testing.assert_allclose(tables["participant_scores"]["score"], expected.ravel(), atol=1e-9)
    np.testing.assert_allclose(tables["scores"]["score"], expected.mean(axis=1), atol=1e-9)
    np.testing.assert_allclose(layer_pairs(model, target, measure), expected, atol=1e-9)
    assert tables["scores"]["n_pairs"].to_list() == [190, 190]


@pytest.mark.parametrize("measure", BRUTE_FORCE)
def test_real_word_vectors_equal_brute_force(real_data, measure):
    glove = np.loadtxt(real_data / "pereira/vectors_180concepts.GV42B300.txt")
    x, y = glove[:, :100], glove[:, 100:]
    score = scored(embeddings(x), embeddings(y), measure)["scores"]["score"][0]
    assert score == pytest.approx(BRUTE_FORCE[measure](x, y), abs=1e-9)


@pytest.mark.parametrize("measure", BRUTE_FORCE)
def test_five_items_equal_full_enumeration(measure):
    world = World(5)
    model, target = world.embeddings(1), world.embeddings(1, 2)
    null = np.array(
        [
            np.mean([BRUTE_FORCE[measure](model.values[0], person[list(order)]) for person in target.values])
            for order in permutations(range(5))
        ]
    )
    p = scored(model, target, measure, Resampling(1000, 0, 0))["scores"]["p"][0]
    assert p == pytest.approx((null >= null[0] - 1e-12).mean())


def test_cka_draws_resample_the_centred_kernels():
    world, resampling = World(12), Resampling(0, 10, 0)
    x, y = world.features(1), world.features(1)
    expected = []
    for items in map(members, Design.of(embeddings(y), resampling).item_counts):
        kept = (items[:, None] != items) | np.eye(12, dtype=bool)
        first, second = ((rows @ rows.T)[kept] for rows in ((z - z.mean(axis=0))[items] for z in (x, y)))
        expected.append(first @ second / np.linalg.norm(first) / np.linalg.norm(second))
    (scores,) = layer_scores([embeddings(x)], embeddings(y), "cka", resampling)
    np.testing.assert_allclose(scores.draws["items"][:, 0], expected, atol=1e-6)


def test_tied_neighbours_do_not_depend_on_the_order_of_items():
    rng = np.random.default_rng(0)
    categories, other = np.eye(3)[rng.integers(3, size=20)], rng.normal(size=(20, 4))
    scores = [
        scored(embeddings(categories[order]), embeddings(other[order]), "mutual-knn")["scores"]["score"][0]
        for order in (np.arange(20), rng.permutation(20))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-12)


@pytest.mark.parametrize("measure", EMBEDDING_MEASURES)
def test_a_constant_layer_has_a_reason_and_is_never_best(measure):
    world = World(12)
    model = embeddings(np.ones((12, 6)), world.features(1))
    tables = scored(model, world.embeddings(1), measure, Resampling(19, 20, 0))
    assert "constant" in tables["scores"]["reason"][0]
    assert tables["best_layers"]["layer"].to_list() == [2]


def test_too_few_items_for_the_neighbours_gives_a_reason():
    world = World(8)
    target = world.embeddings(1)
    design = Design.of(target, Resampling(9, 9, 0))
    (layers,) = declared_measures()["mutual-knn"].score([world.embeddings(1)], target, design, neighbours=10)
    scores = score_tables(layers)["scores"]
    assert scores.select("score", "reason").row(0) == (None, "mutual-knn needs at least 12 items")
