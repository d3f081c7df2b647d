"""The fits against scikit-learn, himalaya, SciPy and brute force."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from himalaya.kernel_ridge import KernelRidgeCV, MultipleKernelRidgeCV
from scipy.spatial.distance import pdist
from scipy.stats import false_discovery_control, pearsonr, spearmanr
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import alignbase
from alignbase.compute import stats
from alignbase.compute.stats.encoding import blocks, cross_validation, ridge
from alignbase.compute.stats.encoding.banded import BandedModel, band_weights, fit_bands
from alignbase.compute.stats.encoding.layers import fit_layers
from alignbase.compute.stats.encoding.repeats import channel_ceilings
from alignbase.errors import InputError
from alignbase.labelled.folds import Split, make_folds


def made_up(n_items=60, n_features=20, n_channels=9, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_items, n_features)) / np.arange(1, n_features + 1) ** 0.5
    signal = features @ rng.normal(size=(n_features, n_channels))
    return features + 3, 10 + signal + np.geomspace(0.5, 6, n_channels) * rng.normal(size=signal.shape)


def names(array):
    return [f"{row:04d}" for row in range(len(array))]


def encode(features, responses, **options):
    options = {"folds": np.arange(len(features)) % 4, "bootstrap": 0, "device": "cpu"} | options
    return alignbase.encode(
        *(alignbase.as_embeddings(x, names(features)) for x in (features, responses)), **options
    )


def held_out(estimator, features, responses):
    """Each fold's measured and predicted responses."""
    for test in (np.arange(len(features)) % 4 == fold for fold in range(4)):
        yield responses[test], estimator.fit(features[~test], responses[~test]).predict(features[test])


def mean_r(folds):
    return np.mean([pearsonr(*each).statistic for each in folds], axis=0)


@pytest.mark.parametrize("n_features", [1, 20, 45, 300])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_fixed_penalty_gives_scikit_learns_r_and_r2(n_features, standardize):
    features, responses = made_up(n_features=n_features)
    peer = make_pipeline(StandardScaler(with_std=standardize), Ridge(7))
    folds = list(held_out(peer, features, responses))
    found = encode(features, responses, penalty=7, standardize=standardize)
    r2 = np.mean([r2_score(*each, multioutput="raw_values") for each in folds], axis=0)
    assert found.channels["r"].to_numpy() == pytest.approx(mean_r(folds), abs=1e-5)
    assert found.channels["r2"].to_numpy() == pytest.approx(r2, abs=1e-5)
    assert found.layers["r"][0] == pytest.approx(mean_r(folds).mean(), abs=1e-5)
    assert found.channels["penalty"].to_numpy() == pytest.approx(7)


@pytest.mark.parametrize("n_features", [40, 149, 150, 600])
def test_fitted_penalties_reach_the_r_of_scikit_learn_and_himalaya(n_features):
    features, responses = made_up(200, n_features, 300)
    alphas, found = np.logspace(-2, 5, 15), encode(features, responses)
    for peer in (
        RidgeCV(alphas, alpha_per_target=True),
        KernelRidgeCV(alphas, fit_intercept=True, warn=False),
    ):
        assert found.layers["r"][0] > mean_r(held_out(peer, features, responses)).mean() - 0.005
    penalties = found.channels["penalty"]
    assert penalties[-50:].median() > 10 * penalties[:50].median()


def test_related_items_choose_the_penalty_that_leaving_out_groups_would():
    features, responses = made_up(n_features=80)
    groups, alphas, train = np.arange(50) // 10, [1000, 30, 1, 0.03], np.arange(50)
    spectrum = ridge.Spectrum.of(stats.Features(features), Split(train, np.arange(50, 60)))
    centred = (responses[train] - responses[train].mean(axis=0)).astype(np.float32)
    path = ridge.RidgePath(spectrum, groups, np.zeros(50, int), alphas, stats.Device())
    _, errors, _ = path.rotate(centred, np.square(centred).sum(axis=0))
    for alpha, found in zip(alphas, errors, strict=True):
        predicted = cross_val_predict(Ridge(alpha), features[train], centred, groups=groups, cv=GroupKFold(5))
        assert found == pytest.approx(np.square(predicted - centred).sum(axis=0), rel=1e-3)


@pytest.mark.parametrize("groups", [None, np.arange(60) // 3])
@pytest.mark.parametrize("n_features", [20, 300])
@pytest.mark.parametrize("banded", [False, True])
def test_nothing_is_fitted_on_held_out_items(monkeypatch, n_features, groups, banded):
    """Other held-out features and all held-out responses are replaced, and an item's prediction stays."""
    seen, predict = [], blocks.ScaledBlock.predict

    def watched(*arguments):
        fit = predict(*arguments)
        seen.append(np.vstack([fit.values[:3], np.nan_to_num(fit.penalties), fit.errors]))
        return fit

    monkeypatch.setattr(blocks.ScaledBlock, "predict", watched)
    features, responses = made_up(n_features=n_features)
    split = ["test"] * 15 + ["train"] * 45
    fitting = stats.Fitting(make_folds(names(features), groups=groups, split=split))

    def first_predictions(features, responses):
        if banded:
            bands = [[stats.Features(half, True)] for half in np.hsplit(features, 2)]
            fit_bands(
                [BandedModel(bands, band_weights(2))],
                alignbase.as_embeddings(responses, names(features)),
                fitting,
            )
        else:
            fit_layers([stats.Features(features, True)], [responses], fitting)
        return seen.pop()

    before = first_predictions(features, responses)
    features[3:15], responses[:15] = 50 * features[:2:-1][:12] ** 2, -9 * responses[45:]
    assert first_predictions(features, responses) == pytest.approx(before, rel=1e-6)
    responses[20] += 1
    assert first_predictions(features, responses) != pytest.approx(before, rel=1e-3)


def test_the_held_out_score_is_of_the_layer_that_the_training_items_pick():
    features, responses = made_up()
    flattering = np.random.default_rng(1).normal(size=features.shape)
    flattering[:15] = features[:15]
    spoilt = np.vstack([flattering[15:30], features[15:]])
    layers = alignbase.as_embeddings(
        [np.vstack([features[:15], features[15:] + 2 * flattering[15:]]), spoilt], names(features)
    )
    split = ["test"] * 15 + ["train"] * 45
    found = alignbase.encode(
        layers, alignbase.as_embeddings(responses, names(features)), split=split, device="cpu"
    )
    assert found.best["layer"][0] == 1
    assert found.best["held_out"][0] == found.layers["r"][1] < found.best["r"][0]


def test_units_offsets_and_one_huge_feature_cost_no_accuracy():
    features, responses = made_up(n_features=100)
    plain = encode(features, responses).channels["r"].to_numpy()
    for scale, shift in ((1e-13, 0), (1e3, 1e7)):
        found = encode(features * scale + shift, responses * scale + shift)
        assert found.channels["r"].to_numpy() == pytest.approx(plain, abs=1e-4)
    features[:, 0] *= 3000
    expected = mean_r(held_out(Ridge(3, solver="svd"), features, responses))
    assert encode(features.astype(np.float32), responses, penalty=3).channels[
        "r"
    ].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert encode(features, responses).layers["r"][0] > plain.mean() - 0.03


def test_blocks_and_threads_change_nothing(monkeypatch):
    features, responses = made_up(n_features=70, n_channels=25)
    layers = [stats.Features(features), stats.Features(features[:, :9]), stats.Features(features**2)]
    fitting = stats.Fitting(make_folds(names(features)), distance="correlation")
    whole = fit_layers(layers, [responses, responses[:, :7]], fitting)
    for name, value in (("CHANNEL_BLOCK", 4), ("PATH_BYTES", 1), ("THREADS", 1)):
        monkeypatch.setattr(cross_validation, name, value)
    monkeypatch.setattr(ridge, "FEATURE_BLOCK", 8)
    shares = []
    parts = fit_layers(layers, [responses, responses[:, :7]], fitting, shares.append)
    assert sum(shares) == pytest.approx(1)
    for in_parts, at_once in zip(parts.channels, whole.channels, strict=True):
        assert np.array(astuple(in_parts)) == pytest.approx(np.array(astuple(at_once)), abs=1e-5)
    for name in ("r", "r2", "rsa"):
        assert getattr(parts, name).linear.influence == pytest.approx(
            getattr(whole, name).linear.influence, abs=1e-5
        )


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
    ],
)
@pytest.mark.parametrize("groups", [None, np.arange(60) // 3])
def test_pytorch_gives_numpys_scores(device, groups):
    features, responses = made_up()
    folds = make_folds(names(features), groups=groups)
    found = [
        fit_layers([stats.Features(features)], [responses], stats.Fitting(folds, device=each)).channels[0]
        for each in (stats.Device(), stats.Device.of_torch(device))
    ]
    assert np.array(astuple(found[1])) == pytest.approx(np.array(astuple(found[0])), abs=1e-4)
    model = BandedModel([[stats.Features(half)] for half in np.hsplit(features, 2)], band_weights(2))
    target = alignbase.as_embeddings(responses, names(features))
    banded = [
        fit_bands([model], target, stats.Fitting(folds, device=each)).channels[0].r
        for each in (stats.Device(), stats.Device.of_torch(device))
    ]
    assert banded[1] == pytest.approx(banded[0], abs=1e-4)


def test_a_weak_band_is_found_among_noisy_channels_and_a_useless_one_costs_almost_nothing():
    rng = np.random.default_rng(0)
    weak, useless = rng.normal(size=(150, 3)), rng.normal(size=(150, 200))
    responses = rng.normal(size=(150, 600))
    responses[:, :100] += weak @ rng.normal(size=(3, 100)) * 0.15
    models = {
        name: alignbase.as_embeddings(x, names(x)) for name, x in (("weak", weak), ("useless", useless))
    }
    found = alignbase.banded_ridge(models, alignbase.as_embeddings(responses, names(weak)), device="cpu")
    assert found["p"].lt(0.05).to_list() == [True, False]
    assert abs(found["unique_r2"][1]) < 0.1 * found["unique_r2"][0]


@pytest.mark.parametrize("distance", ["cosine", "correlation", "euclidean"])
@pytest.mark.parametrize("grouped", [False, True])
def test_rsa_on_the_predictions_equals_scipys_without_pairs_of_one_group(distance, grouped):
    features, responses = made_up()
    groups = np.arange(60) % 12 if grouped else np.arange(60)
    apart = pdist(groups[::4, None]) > 0
    expected = [
        spearmanr(*(pdist(each, distance)[apart] for each in fold)).statistic
        for fold in held_out(Ridge(2), features, responses)
    ]
    found = encode(features, responses, penalty=2, distance=distance, groups=groups)
    assert found.predicted_rsa["rho"][0] == pytest.approx(np.mean(expected), abs=1e-4)


def test_the_ceiling_is_the_r_of_the_true_responses_with_unequal_repeats():
    rng = np.random.default_rng(0)
    truth, shown = rng.normal(size=(400, 200)), np.repeat(np.arange(400), np.arange(400) % 4 + 1)
    trials = truth[shown] + np.linspace(0.3, 2, 200) * rng.normal(size=(len(shown), 200))
    means = np.array([trials[shown == item].mean(axis=0) for item in range(400)])
    target = alignbase.as_embeddings(trials, np.array(names(truth))[shown], axes=["trial", "channel"])
    found = alignbase.encode(
        alignbase.as_embeddings(truth[:, :3], names(truth)), target, bootstrap=0, device="cpu"
    )
    errors = found.channels["ceiling"].to_numpy() - pearsonr(truth, means).statistic
    assert abs(errors.mean()) < 0.01 and errors.std() < 0.04
    assert found.channels["normalized_r"][:3].to_numpy() == pytest.approx(1, abs=0.03)
    assert found.channels["r"].equals(encode(truth[:, :3], means, folds=5).channels["r"])
    assert encode(truth[:, :3], means).channels["ceiling"].null_count() == 200


def test_channels_are_corrected_over_all_layers_and_only_real_ones_are_found():
    features, responses = made_up(200, 10, 40)
    responses[:, 10:] = np.random.default_rng(1).normal(size=(200, 30))
    layers = alignbase.as_embeddings([features, features[::-1]], names(features))
    found = alignbase.encode(layers, alignbase.as_embeddings(responses, names(features)), device="cpu")
    assert found.channels["q"].to_numpy() == pytest.approx(false_discovery_control(found.channels["p"]))
    assert found.channels["q"].lt(0.05).arg_true().to_list() == list(range(10))
    assert found.participants["n_significant"].to_list() == [10, 0]


def test_constant_channels_and_layers_have_no_score_and_move_no_other():
    features, responses = made_up()
    plain = encode(features, responses)
    layers = alignbase.as_embeddings([np.full_like(features, 0.1), features], names(features))
    padded = np.hstack([responses, np.full((60, 1), 0.1), np.zeros((60, 1))])
    found = alignbase.encode(
        layers, alignbase.as_embeddings(padded, names(features)), folds=np.arange(60) % 4, device="cpu"
    )
    assert found.layers["r"].to_list() == [None, pytest.approx(plain.layers["r"][0])]
    assert "the same for every item" in found.layers["reason"][0]
    assert found.participants["n_scored"].to_list() == [0, 9]
    assert found.best.select("layer", "held_out").row(0) == (2, pytest.approx(plain.layers["r"][0]))
    assert found.predicted_rsa["rho"][0] is None


def test_a_channel_that_varies_in_one_fold_only_scores_zero():
    features, responses = made_up()
    responses[:, 0] = np.arange(60) == 7
    assert encode(features, responses).channels["r"][0] == pytest.approx(0, abs=1e-6)


def test_banded_ridge_reaches_himalayas_r_and_beats_one_penalty_for_all():
    features, responses = made_up(200, 10, 60)
    nuisance = np.random.default_rng(1).normal(size=(200, 300))
    fitting = stats.Fitting(make_folds(names(features), list(np.arange(200) % 4)))
    bands = [[stats.Features(each)] for each in (features, nuisance)]
    found = fit_bands(
        [BandedModel(bands, band_weights(2))], alignbase.as_embeddings(responses, names(features)), fitting
    )
    kernels = np.array([x @ x.T / x.var(axis=0).sum() for x in (features - 3, nuisance)])
    search = {"n_iter": 20, "alphas": np.logspace(-3, 4, 15), "progress_bar": False}
    peer = MultipleKernelRidgeCV("precomputed", solver_params=search, fit_intercept=True, random_state=0)
    folds = [
        (
            responses[test],
            peer.fit(kernels[:, ~test][..., ~test], responses[~test]).predict(kernels[:, test][..., ~test]),
        )
        for test in (np.arange(200) % 4 == fold for fold in range(4))
    ]
    assert found.r.linear.scores[0, 0] > mean_r(folds).mean() - 0.005
    assert (
        found.r.linear.scores[0, 0] > encode(np.hstack([features, nuisance]), responses).layers["r"][0] + 0.1
    )


def test_unique_variance_is_what_was_planted_whether_a_band_is_vectors_or_an_rdm():
    rng = np.random.default_rng(0)
    shared, first, second, unrelated = rng.normal(size=(4, 400, 2))
    sources = np.hstack([shared * 0.2**0.5, first * 0.3**0.5, second * 0.1**0.5]) / 2**0.5
    responses = sources @ rng.choice([-1, 1], size=(6, 100)) + 0.4**0.5 * rng.normal(size=(400, 100))
    items = names(responses)
    models = {
        "first": alignbase.as_embeddings(np.hstack([shared, first]), items),
        "second": alignbase.as_rdms(pdist(np.hstack([shared, second]), "sqeuclidean"), items),
        "unrelated": alignbase.as_embeddings(unrelated, items),
    }
    found = alignbase.banded_ridge(models, alignbase.as_embeddings(responses, items), device="cpu")
    assert found["unique_r2"].to_numpy() == pytest.approx([0.3, 0.1, 0], abs=0.025)
    assert found["total_r2"][0] == pytest.approx(0.6, abs=0.03)
    assert found["p"].lt(0.05).to_list() == [True, True, False]


def test_a_group_stays_in_one_fold_and_folds_are_even():
    groups = np.repeat(np.arange(12), [9, 8, 7, 6, 5, 5, 4, 4, 3, 3, 3, 3])
    first, second = (make_folds(names(groups), 4, groups.tolist(), seed=seed).fold for seed in (0, 1))
    assert all(len(set(first[groups == group])) == 1 for group in range(12))
    assert np.ptp(np.bincount(first)) <= 3 and (first != second).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 30}, "a fold holds out 2 of the 60 items"),
        ({"folds": 61}, "60 items cannot fill 61 `folds`"),
        ({"folds": 5, "groups": np.arange(60) % 3}, "3 groups cannot fill 5 `folds`"),
        ({"folds": [0] * 60}, "leaves 0 of the 60 items to train on"),
        ({"groups": np.arange(60) // 2}, "has items on both sides"),
        ({"split": ["train", "dev"] * 30, "folds": 5}, "must be 'train' or 'test'"),
        ({"split": ["train", "test"] * 30, "groups": [0, 1, 2, 1] * 15, "folds": 5}, "of one group"),
        ({"groups": [1, 2]}, "a value for each of the target's 60 items"),
        ({"groups": {"0000": 1}}, "a value for each"),
        ({"groups": [np.nan] * 60}, "a value for each"),
        ({"groups": 5}, "a value for each"),
        ({"folds": 2.5}, "a value for each"),
        ({"split": ["train", "test"] * 30, "folds": 3}, "no effect"),
        ({"penalty": 0}, "above 0"),
    ],
)
def test_a_scheme_that_cannot_work_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        encode(*made_up(), **options)


@pytest.mark.parametrize("n_runs", [4, 12])
def test_offsets_of_runs_lower_the_ceiling_only_as_far_as_they_reach_the_means(n_runs):
    rng = np.random.default_rng(0)
    truth, shown = rng.normal(size=(200, 300)), np.repeat(np.arange(200), 4)
    runs = np.concatenate([rng.permutation(n_runs)[:4] for _ in truth])
    trials = truth[shown] + 1.5 * rng.normal(size=(800, 300)) + 3 * rng.normal(size=(n_runs, 300))[runs]
    means = trials.reshape(200, 4, -1).mean(axis=1)
    labels = {"item": ("trial", np.array(names(truth))[shown]), "run": ("trial", runs.astype(str))}
    array = xr.DataArray(trials, labels, ("trial", "channel"))
    ceilings = channel_ceilings(array, names(truth), means, make_folds(names(truth)))
    errors = ceilings - pearsonr(truth, means).statistic
    assert abs(errors.mean()) < 0.015 and errors.std() < 0.08


def test_the_ceiling_is_of_the_variance_within_folds():
    rng, groups = np.random.default_rng(0), np.arange(300) // 60
    truth = rng.normal(size=(300, 2)) + 3 * rng.normal(size=(5, 2))[groups]
    trials = np.tile(truth @ rng.normal(size=(2, 500)), (3, 1)) + 3 * rng.normal(size=(900, 500))
    target = alignbase.as_embeddings(trials, names(truth) * 3, axes=["trial", "channel"])
    found = alignbase.encode(
        alignbase.as_embeddings(truth, names(truth)), target, groups=groups, device="cpu"
    )
    assert found.participants["normalized_r"][0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("n_groups", [5, 10])
def test_well_predicted_channels_are_found_with_few_groups(n_groups):
    features, responses = made_up(100, 5, 60)
    found = encode(features, responses[:, :15], folds=5, groups=np.arange(100) % n_groups)
    assert found.participants["n_significant"][0] >= 12


def test_features_that_are_the_same_for_all_held_out_items_score_zero():
    groups = np.arange(60) // 5
    found = encode(np.eye(12)[groups], made_up()[1], folds=4, groups=groups)
    assert found.channels["r"].to_list() == [0] * 9


def test_a_scores_p_is_over_items_whatever_is_resampled():
    features, responses = made_up()
    people = alignbase.as_embeddings(np.hsplit(responses, 3), names(features))
    model = alignbase.as_embeddings(features[::-1], names(features))
    p = [
        alignbase.encode(model, people, resample=each, device="cpu").best["p"][0]
        for each in ("both", "participants")
    ]
    assert p[0] == p[1]


def test_a_pandas_column_goes_by_its_index_if_that_holds_the_items():
    features, responses = made_up()
    folds = pd.Series(np.arange(60) // 15, names(features))
    expected = encode(features, responses, folds=folds.to_numpy()).layers
    for given in (folds.sample(frac=1, random_state=0), folds.reset_index(drop=True), folds.to_dict()):
        assert encode(features, responses, folds=given).layers["r"].equals(expected["r"])
