import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.stats import ortho_group

from alignbase.compute.stats import Design, Resampling
from tests.compute.stats.support import (
    SCORES_ONLY,
    World,
    embeddings,
    layer_pairs,
    layer_scores,
    members,
    scored,
)


def plain(x, y):
    """SciPy's disparity is 1 less the square of the similarity."""
    width = max(x.shape[1], y.shape[1])
    return np.sqrt(
        1 - procrustes(*(np.pad(each, ((0, 0), (0, width - each.shape[1]))) for each in (x, y)))[2]
    )


def test_scores_baselines_and_layer_pairs_equal_scipy():
    rng = np.random.default_rng(0)
    model, people = (
        embeddings(*(5 + rng.normal(size=(20, n)) for n in widths)) for widths in ((1, 4, 50), (7, 30))
    )
    expected = np.array([[plain(x, y) for y in people.values] for x in model.values])
    tables = scored(model, people, "procrustes", SCORES_ONLY)
    np.testing.assert_allclose(tables["participant_scores"]["score"], expected.ravel(), atol=1e-6)
    np.testing.assert_allclose(tables["scores"]["score"], expected.mean(axis=1), atol=1e-6)
    np.testing.assert_allclose(layer_pairs(model, people, "procrustes"), expected, atol=1e-6)
    order = Design.of(people, SCORES_ONLY).derangement()
    assert tables["scores"]["baseline"][1] == pytest.approx(
        np.mean([plain(model.values[1], y[order]) for y in people.values]), abs=1e-6
    )


def test_a_turned_scaled_and_moved_copy_scores_1():
    x = World(15).signal
    tables = scored(
        embeddings(3 * x @ ortho_group.rvs(6, random_state=0) + 9),
        embeddings(x),
        "procrustes",
        Resampling(99, 20, 0),
    )
    assert tables["best_layers"].select("ci_low", "ci_high", "p").row(0) == pytest.approx((1, 1, 0.01))


def test_draws_that_keep_the_rotation_vary_like_those_that_fit_it_again():
    world, resampling = World(500), Resampling(0, 200, 0)
    x, y = world.features(1), world.features(1)
    (scores,) = layer_scores([embeddings(x)], embeddings(y), "procrustes", resampling)
    refitted = [plain(x[items], y[items]) for items in map(members, scores.design.item_counts)]
    draws = scores.draws["items"][:, 0]
    assert np.corrcoef(draws, refitted)[0, 1] > 0.97
    assert draws.std() == pytest.approx(np.std(refitted), rel=0.05)
