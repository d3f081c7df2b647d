"""Reweighting and layer mixtures against scikit-learn on the pairs × features matrix."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, zscore
from sklearn.linear_model import LinearRegression, Ridge

import alignbase
from alignbase.compute.stats import Design, score_reweighted, score_tables
from alignbase.compute.stats.fitted_rsa.held_out_pairs import HeldOutPairs
from alignbase.compute.stats.fitted_rsa.pair_regression import PairRegression
from alignbase.compute.stats.fitted_rsa.reweighting import Reweighting
from alignbase.errors import InputError
from alignbase.labelled.dependence import Dependence
from tests.compute.stats.support import SCORES_ONLY, World, embeddings, rdms, scored


def among(rows, square):
    return squareform(square[np.ix_(rows, rows)], checks=False)


def pair_matrix(features):
    first, second = np.triu_indices(len(features), 1)
    return np.square(features[first] - features[second])


@pytest.mark.parametrize(
    ("n_items", "width", "share_missing"), [(30, 8, 0), (30, 8, 0.2), (30, 8, 0.7), (12, 900, 0.1)]
)
def test_the_regression_equals_ridge_on_the_pairs_matrix(n_items, width, share_missing):
    random = np.random.default_rng(0)
    features = random.normal(size=(n_items, width))
    distances = pdist(features[:, :3] + random.normal(size=(n_items, 3)))
    known = random.random(len(distances)) >= share_missing
    regression = PairRegression(features, squareform(known))
    penalties = np.array([1e4, 30.0])
    found = regression.solve(regression.centred(squareform(distances)), penalties, tolerance=1e-10)
    for weights, penalty in zip(found, penalties, strict=True):
        expected = Ridge(penalty).fit(pair_matrix(features)[known], distances[known]).coef_
        np.testing.assert_allclose(weights, expected, atol=1e-7)


def test_a_reweighted_score_equals_brute_force_on_pairs_of_held_out_items():
    random = np.random.default_rng(0)
    features = random.normal(size=(30, 12)) * np.arange(1, 13)
    target = rdms(pdist(features[:, :2] + 0.3 * random.normal(size=(30, 2))))
    design = Design.of(target, SCORES_ONLY)
    reweighting = Reweighting(features, "euclidean", HeldOutPairs(target, design))
    measured, plain = squareform(target.values[0]), squareform(pdist(features, "sqeuclidean"))
    scores = []
    for folds in design.pair_folds():
        for split, row in zip(folds.splits, reweighting.choose_penalties(folds), strict=True):
            train, test = split.train, split.test
            assert row > 0 and not set(train) & set(test)
            slope = max(np.polyfit(among(train, plain), among(train, measured), 1)[0], 0)
            left = among(train, measured) - slope * among(train, plain)
            ridge = Ridge(reweighting.penalties[row - 1]).fit(pair_matrix(zscore(features)[train]), left)
            predicted = slope * among(test, plain) + ridge.predict(pair_matrix(zscore(features)[test]))
            scores.append([pearsonr(x, among(test, measured))[0] for x in (predicted, among(test, plain))])
    (found,) = score_reweighted([embeddings(features)], target, design, distance="euclidean")
    assert score_tables(found)["scores"]["score", "plain_score"].row(0) == pytest.approx(
        np.mean(scores, axis=0)
    )


def test_a_folds_prediction_ignores_its_held_out_items_distances():
    world = World(20)
    features, target = world.features(1), world.rdms(1)

    def first_prediction(rdm):
        pairs = HeldOutPairs(rdms(rdm), Design.of(target, SCORES_ONLY))
        return pairs.folds[0].split.test, next(Reweighting(features, "cosine", pairs).predictions()).fitted

    test, before = first_prediction(target.values[0])
    square = squareform(target.values[0])
    square[test] *= 7
    square[:, test] *= 7
    np.testing.assert_array_equal(first_prediction(squareform(square))[1], before)


def test_ten_features_of_300_are_found_and_noise_gains_nothing():
    random = np.random.default_rng(0)
    features, noise = random.normal(size=(2, 120, 300))
    target = rdms(pdist(features[:, :10] + 0.4 * random.normal(size=(120, 10))))
    layers = alignbase.score(embeddings(features, noise), target, measure="reweighted", bootstrap=200).layers
    found, nothing = layers.to_dicts()
    assert found["plain_score"] < 0.2 and found["score"] > 0.6 and found["p_gain"] < 0.01
    assert abs(nothing["score"]) < 0.1 and min(nothing["p"], nothing["p_gain"]) > 0.05


def test_a_mixture_equals_non_negative_least_squares():
    world = World(24)
    parts = [pdist(world.signal[:, :3]), pdist(world.signal[:, 3:]), -pdist(world.signal)]
    model, target = rdms(*parts), world.rdms(0.5, 0.5)
    layers = [squareform(zscore(layer)) for layer in model.values]
    measured = squareform(target.values.mean(axis=0))

    def columns(rows):
        return np.column_stack([among(rows, layer) for layer in layers])

    def fit(rows):
        return LinearRegression(positive=True).fit(columns(rows), among(rows, measured))

    splits = [split for folds in Design.of(target, SCORES_ONLY).pair_folds() for split in folds.splits]
    r = [pearsonr(fit(s.train).predict(columns(s.test)), among(s.test, measured))[0] for s in splits]
    assert scored(model, target, "layer-mixture")["scores"]["score"].item() == pytest.approx(np.mean(r))
    weights = alignbase.score(model, target, measure="layer-mixture", bootstrap=0).weights["weight"]
    expected = fit(np.arange(24)).coef_
    np.testing.assert_allclose(weights, expected / expected.sum(), atol=1e-6)


def test_a_group_is_never_split_between_training_and_test():
    groups = np.arange(60) // 3
    design = Design.of(World(60).rdms(1), SCORES_ONLY, dependence=Dependence(tuple(groups.tolist())))
    splits = [split for folds in design.pair_folds() for split in folds.splits]
    assert len(splits) == 25 and not any(set(groups[s.train]) & set(groups[s.test]) for s in splits)


def test_too_few_items_are_refused():
    world = World(8)
    with pytest.raises(
        InputError, match="8 independent items or groups, and the folds of reweighted need 12"
    ):
        alignbase.score(world.embeddings(1), world.rdms(1), measure="reweighted")
