"""Encoding models of time series against himalaya, mtrf and brute force."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import pearsonr, zscore
from sklearn.linear_model import Ridge

import alignbase
from alignbase.compute.series_in_memory import prepare_series
from alignbase.compute.stats.series.fitting import FoldRegression
from alignbase.compute.stats.series.penalties import choose_penalties
from alignbase.compute.stats.series.predictors import OneLayer
from alignbase.errors import InputError


def recording(n_samples=300, n_features=6, n_channels=7, noise=1.5, seed=0):
    """Smooth features, and channels that follow them two samples later."""
    random = np.random.default_rng(seed)
    features = lfilter([1], [1, -0.5], random.normal(size=(n_samples, n_features)), axis=0)
    signal = lfilter([0, 0.3, 1, 0.3], [1], features, axis=0) @ random.normal(size=(n_features, n_channels))
    return features, zscore(zscore(signal) + noise * random.normal(size=signal.shape))


def predictions(features, scans, interval, delays, penalty):
    """Each fold's split and its predictions, shape (n_test, n_channels)."""
    target = alignbase.as_time_series(scans, interval)
    model = alignbase.as_events(features, interval * np.arange(len(features)))
    prepared = prepare_series([model], target, delays)
    predictors = OneLayer(prepared.bands[0].layer(0), [penalty])
    for fold, choice in enumerate(choose_penalties(predictors, target.values, prepared.folds, map)):
        regression = FoldRegression(predictors, prepared.folds, fold, choice)
        predicted = regression.predict(target.values, slice(None)).T
        yield regression.split, predicted + scans[regression.split.train].mean(axis=0)


@pytest.mark.parametrize("n_features", [6, 90])
def test_a_fixed_penalty_predicts_as_himalaya_with_its_delayer(n_features):
    from himalaya.ridge import Ridge
    from voxelwise_tutorials.delayer import Delayer

    features, scans = recording(n_features=n_features)
    copies = Delayer([1, 2, 3, 4]).fit_transform(features)
    scores = []
    for split, found in predictions(features, scans, 2, [2, 4, 6, 8], 30):
        peer = Ridge(30, fit_intercept=True, solver_params={"warn": False})
        expected = peer.fit(copies[split.train], scans[split.train]).predict(copies[split.test])
        np.testing.assert_allclose(found, expected, atol=2e-5)
        scores.append(pearsonr(expected, scans[split.test]).statistic)
    model = alignbase.as_events(features, 2 * np.arange(300))
    fit = alignbase.encode(model, alignbase.as_time_series(scans, 2), delays=[2, 4, 6, 8], penalty=30)
    np.testing.assert_allclose(fit.channels["r"], np.mean(scores, axis=0), atol=1e-5)
    assert fit.best["r"].item() == pytest.approx(np.mean(scores), abs=1e-5)


def test_a_fixed_penalty_predicts_eeg_as_mtrf():
    from mtrf.model import TRF

    features, eeg = recording(n_samples=2000, n_features=2)
    split, found = list(predictions(features, eeg, 0.01, {"first": 0, "last": 0.2}, 500))[-1]
    peer = TRF(direction=1)
    # mtrf multiplies its penalty by the sampling rate.
    peer.train(features[split.train], eeg[split.train], 100, 0, 0.2, 500 / 100)
    np.testing.assert_allclose(found, peer.predict(features)[0][split.test], atol=2e-5)


@pytest.mark.parametrize(("n_features", "n_folds"), [(10, 5), (100, 5), (10, 2)])
def test_the_chosen_penalty_does_as_well_on_the_inner_folds_as_the_best(n_features, n_folds):
    features, scans = recording(400, n_features, 30)
    target = alignbase.as_time_series(scans, 1)
    prepared = prepare_series([alignbase.as_events(features, np.arange(400))], target, [1, 2, 3], n_folds)
    predictors = OneLayer(prepared.bands[0].layer(0), 10.0 ** np.arange(6))
    values = predictors.features.values
    expected = np.zeros((6, 30))
    for fit in prepared.folds.inner_fits:
        for rows in (fit.split.test[rows] for rows, served in fit.validations if 0 in served):
            for row, penalty in enumerate(predictors.penalties):
                ridge = Ridge(penalty).fit(values[fit.split.train], scans[fit.split.train])
                expected[row] += len(rows) * (ridge.predict(values[rows]) - scans[rows]).var(axis=0)
    (errors,) = choose_penalties(predictors, target.values, prepared.folds, map)[0].errors
    chosen = expected[errors.argmin(axis=0), np.arange(30)]
    assert len(set(errors.argmin(axis=0))) > 1 and (chosen < 1.01 * expected.min(axis=0)).all()


def test_held_out_responses_reach_neither_the_penalties_nor_the_predictions():
    features, scans = recording()
    target = alignbase.as_time_series(scans, 1, run_lengths=[130, 170], runs="ab")
    times = np.append(np.arange(130), np.arange(170))
    model = alignbase.as_events(features, times, runs=["a"] * 130 + ["b"] * 170)
    prepared = prepare_series([model], target, [1, 2, 3])
    folds = prepared.folds
    predictors = OneLayer(prepared.bands[0].layer(0))
    changed = target.values.copy()
    changed[:, np.setdiff1d(np.arange(300), folds.split(2).train)] = 9

    def predicted(values):
        choice = choose_penalties(predictors, values, folds, map)[2]
        return FoldRegression(predictors, folds, 2, choice).predict(values, slice(None))

    np.testing.assert_array_equal(predicted(target.values), predicted(changed))


def test_each_delay_alone_equals_a_fit_with_that_delay():
    features, scans = recording()
    model = alignbase.as_events(features, np.arange(300))
    target = alignbase.as_time_series(scans, 1)
    found = alignbase.encode(model, target, delays=[4, 0, 2], gap=6, penalty=20).delays
    assert found["delay"].to_list() == [0, 2, 4] and found["r"].arg_max() == 1
    for delay, r in found["delay", "r"].rows():
        assert r == pytest.approx(
            alignbase.encode(model, target, delays=delay, gap=6, penalty=20).best["r"].item()
        )


def test_the_ceiling_is_the_correlation_with_the_others_mean():
    features, shared = recording(noise=0)
    people = zscore(shared + np.random.default_rng(1).normal(size=(4, 300, 7)), axis=1)
    model = alignbase.as_events(features, np.arange(300))
    found = alignbase.encode(model, alignbase.as_time_series(list(people), 1), delays=2).channels["ceiling"]
    others = people.sum(axis=0) - people
    by_fold = pearsonr(people.reshape(4, 5, 60, 7), others.reshape(4, 5, 60, 7), axis=2).statistic
    np.testing.assert_allclose(found, by_fold.mean(axis=1).ravel(), atol=1e-5)
    apart = alignbase.as_time_series([people[0], people[1][:, :5]], 1)
    assert alignbase.encode(model, apart, delays=2).channels["ceiling"].is_null().all()


def test_repeats_are_averaged_and_give_the_true_ceiling():
    features, true = recording(600, n_channels=40, noise=0)
    repeats = true + 2 * np.random.default_rng(1).normal(size=(3, 600, 40))
    model = alignbase.as_events(features, np.arange(600))
    with pytest.raises(InputError, match="set repeats = true"):
        alignbase.as_time_series(repeats, 1, axes=["run", "time", "channel"])
    target = alignbase.as_time_series(repeats, 1, axes=["run", "time", "channel"], repeats=True)
    found = alignbase.encode(model, target, delays=[1, 2, 3]).participants.row(0, named=True)
    assert found["n_held_out"] == 600
    assert found["ceiling"] == pytest.approx(np.sqrt(1 / (1 + 4 / 3)), abs=0.02)
    assert found["normalized_r"] == pytest.approx(0.97, abs=0.04)


@pytest.mark.parametrize("width", [4, 60])
def test_unique_variance_goes_to_the_band_that_has_it(width):
    first, of_first = recording(500, 4, noise=0, seed=1)
    second, of_second = recording(500, 4, noise=0, seed=2)
    random = np.random.default_rng(3)
    target = alignbase.as_time_series(of_first + of_second + random.normal(size=(500, 7)), 1)
    bands = {"first": first, "second": second, "noise": random.normal(size=(500, width))}
    models = {name: alignbase.as_events(values, np.arange(500)) for name, values in bands.items()}
    rows = alignbase.banded_ridge(models, target, delays=[1, 2, 3])
    np.testing.assert_allclose(rows["unique_r2"], [1 / 3, 1 / 3, 0], atol=0.05)
    assert (rows["p"] < 0.01).to_list() == [True, True, False]
    beyond = alignbase.encode(
        models["first"], target, delays=[1, 2, 3], controls=[models["second"]]
    ).controlled
    assert beyond["unique_r2"].item() == pytest.approx(rows["unique_r2"][0], abs=0.02)


def test_a_drift_in_both_is_no_significant_fit():
    time = np.arange(400)
    scans = time[:, None] / 100 + np.random.default_rng(0).normal(size=(400, 20))
    fit = alignbase.encode(
        alignbase.as_events(np.sqrt(time), time), alignbase.as_time_series(scans, 2 / 2), delays=0
    )
    assert fit.best["r"].item() > 0.15 and fit.best["p"].item() > 0.05
    assert abs(fit.participants["detrended_r"].item()) < 0.03 and not fit.participants["n_significant"].item()


def test_constant_features_and_channels_have_no_score():
    features, scans = recording()
    scans[:, 0] = 5
    model = alignbase.as_events([features, np.zeros((300, 2))], np.arange(300))
    fit = alignbase.encode(model, alignbase.as_time_series(scans, 1), delays=2)
    assert fit.layers["r"].is_null().to_list() == [False, True] and "1" not in fit.channels["channel"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs `delays`"),
        ({"delays": 2000}, "`delays` are in seconds"),
        ({"delays": 2, "serial": True}, "`serial` has no effect on a time series"),
        ({"delays": 2, "folds": [0, 1] * 150}, 'a number or "run"'),
        ({"delays": 2, "folds": "run"}, "needs several runs"),
        ({"delays": 2, "test_runs": "b"}, "but the runs are"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    features, scans = recording()
    with pytest.raises(InputError, match=message):
        alignbase.encode(
            alignbase.as_events(features, np.arange(300)), alignbase.as_time_series(scans, 1), **options
        )
