"""Distances from trials, against rsatoolbox, SciPy and their definitions."""

from itertools import combinations, permutations

import numpy as np
import pytest
import xarray as xr
from rsatoolbox.data import Dataset
from rsatoolbox.data.noise import prec_from_unbalanced
from rsatoolbox.rdm import calc_rdm
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from alignbase.compute import stats
from alignbase.errors import InputError
from alignbase.labelled.crossnobis import Dissimilarity, TrialDistances, response_rdms

ITEMS = list("abcdef")
PEER = {"diagonal": "diag", "shrinkage": "shrinkage_diag"}


def trials(n_channels=12, runs=5, seed=0):
    rng = np.random.default_rng(seed)
    mixing = np.eye(n_channels) + rng.normal(size=n_channels)[:, None] * rng.normal(size=n_channels)
    values = (
        np.tile(rng.normal(size=(6, n_channels)), (runs, 1))
        + rng.normal(size=(6 * runs, n_channels)) @ mixing
    )
    coords = {"item": ("trial", ITEMS * runs), "run": ("trial", np.arange(runs).repeat(6).astype(str))}
    return xr.DataArray(values, coords, ("trial", "channel"))[rng.permutation(6 * runs)]


def dataset(array):
    return Dataset(
        array.to_numpy(), obs_descriptors={name: array[name].to_numpy() for name in ("item", "run")}
    )


def precision(array, noise):
    return (
        np.eye(array.shape[1])
        if noise == "identity"
        else prec_from_unbalanced(dataset(array), "item", method=PEER[noise])
    )


@pytest.mark.parametrize("n_channels", [12, 80])
@pytest.mark.parametrize("noise", ["identity", "diagonal", "shrinkage"])
@pytest.mark.parametrize("distance", ["crossnobis", "mahalanobis"])
def test_noise_from_all_runs_gives_rsatoolboxs_distances(distance, noise, n_channels):
    array, folds = trials(n_channels), {"cv_descriptor": "run"} if distance == "crossnobis" else {}
    expected = calc_rdm(dataset(array), distance, "item", precision(array, noise), **folds)
    found = response_rdms(array, ITEMS, Dissimilarity(distance, noise, "all"))
    assert found == pytest.approx(expected.dissimilarities, rel=1e-8)


@pytest.mark.parametrize("noise", ["identity", "diagonal", "shrinkage"])
def test_crossnobis_is_its_definition_with_missing_items_and_repeats_within_a_run(noise):
    array = xr.concat([trials(), trials(seed=1)[:7]], "trial")
    item, run = array["item"].to_numpy(), array["run"].to_numpy()
    array = array[~(((item == "a") & (run > "0")) | ((item == "c") & (run == "3")))]
    cells = {key: rows.mean("trial").to_numpy() for key, rows in array.groupby(["run", "item"])}
    expected = []
    for i, j in combinations(ITEMS, 2):
        differences = {r: cells[r, i] - cells[r, j] for r in "01234" if (r, i) in cells and (r, j) in cells}
        products = [
            differences[a] @ precision(array[~array["run"].isin([a, b])], noise) @ differences[b] / 12
            for a, b in permutations(differences, 2)
        ]
        expected.append(np.mean(products) if products else np.nan)
    (found,) = response_rdms(array, ITEMS, Dissimilarity("crossnobis", noise))
    assert found == pytest.approx(expected, rel=1e-8, nan_ok=True) and np.isnan(found).sum() == 5


@pytest.mark.parametrize("distance", ["cosine", "correlation", "euclidean"])
def test_other_distances_are_scipys_between_the_items_means(distance):
    array = trials()[3:] + 1000
    expected = pdist(array.groupby("item").mean().to_numpy(), distance)
    assert response_rdms(array, ITEMS, Dissimilarity(distance))[0] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "method",
    [("correlation",), ("crossnobis",), ("crossnobis", "shrinkage"), ("mahalanobis", "diagonal")],
)
def test_filling_a_set_with_zeros_changes_nothing(method):
    array = trials()
    design = TrialDistances(array, ITEMS, Dissimilarity(*method))
    padded = np.pad(design.prepare(array.to_numpy()), ((0, 30), (0, 0)))
    assert design.distances(padded[None], np.array([12])) == pytest.approx(
        response_rdms(array, ITEMS, Dissimilarity(*method))
    )


@pytest.mark.parametrize(
    ("array", "method", "message"),
    [
        (trials(runs=1), ("crossnobis",), "there is only one run"),
        (trials().drop_vars("run"), ("crossnobis",), "needs each trial's run"),
        (trials().assign_coords(run=trials()["item"]), ("crossnobis",), "no two items share two runs"),
        (trials(runs=1), ("mahalanobis", "shrinkage"), "estimated from repeated trials"),
        (trials(runs=3), ("crossnobis", "shrinkage"), "3 runs leave no repeats"),
    ],
)
def test_a_design_that_cannot_give_the_distance_is_explained(array, method, message):
    with pytest.raises(InputError, match=message):
        response_rdms(array, ITEMS, Dissimilarity(*method))


def test_reliability_correlates_the_rdms_of_odd_and_even_runs():
    array = trials(runs=12)
    is_odd = array["run"].astype(int) % 2 == 1
    rdms = [
        calc_rdm(dataset(array[x]), "crossnobis", "item", cv_descriptor="run").dissimilarities[0]
        for x in (is_odd, ~is_odd)
    ]
    rho = spearmanr(*rdms).statistic
    found = stats.split_half(array, ITEMS, Dissimilarity("crossnobis"))
    assert found.row(0) == pytest.approx((rho, 2 * rho / (1 + rho), 15))
    assert "too few" in stats.split_half(trials(runs=3), ITEMS, Dissimilarity("crossnobis"))["reason"][0]


def test_without_runs_each_items_repeats_take_turns():
    array = trials(runs=4).sortby("item").drop_vars("run")
    rdms = [pdist(array.to_numpy().reshape(6, 4, -1)[:, half::2].mean(axis=1)) for half in (0, 1)]
    assert stats.split_half(array, ITEMS, Dissimilarity("euclidean"))["rho"][0] == pytest.approx(
        spearmanr(*rdms).statistic
    )


def test_runs_with_two_baselines_do_not_blow_up_shrunk_distances():
    array = trials(80, runs=6)
    shifted = array + 100 * (array["run"].astype(int) % 2)
    plain, found = (
        response_rdms(x, ITEMS, Dissimilarity("crossnobis", "shrinkage")) for x in (array, shifted)
    )
    assert 0 < found.mean() < 10 * plain.mean()
