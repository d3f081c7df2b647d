"""Transfer, decoding and exported fits in a study, against scikit-learn and the planted truth."""

from contextlib import nullcontext

import numpy as np
import polars as pl
import pytest
import scipy.io
from rsatoolbox.rdm import compare
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import alignbase
from alignbase.compute.sources import transfers
from alignbase.measures import declared_measures
from tests.compute.analyses.fits.made_up import DRAWINGS, EEG, FOLD, ITEMS, MODELS, PENALTY, PHOTOS
from tests.lab import Lab
from tests.schema.test_quality import failing

LAYER = MODELS["deep"][1]
TESTS = [fold == FOLD for fold in range(3)]


def transferred_r(trained, tested, standardize=False):
    """The mean r over participants, folds and channels, without the held-out items on either side."""
    model = make_pipeline(StandardScaler(with_std=standardize), Ridge(PENALTY))
    return np.mean(
        [
            pearsonr(model.fit(LAYER[~test], source[~test]).predict(LAYER[test]), own[test]).statistic
            for source, own in zip(trained, tested, strict=True)
            for test in TESTS
        ]
    )


def test_a_transfer_equals_scikit_learn_without_the_held_out_items(results):
    row = results.query("encoding-best-layer", model="deep", target="photos").row(0, named=True)
    assert (row["trained_on"], row["layer"]) == ("drawings", 2)
    assert row["r"] == pytest.approx(transferred_r(DRAWINGS, PHOTOS), abs=1e-6)
    assert row["r2"] > 0.3 and row["p"] < 0.001  # although the photos' responses lie 10 higher


def test_a_cell_of_the_matrix_of_times_equals_scikit_learn(results):
    cells = results.query("time-generalization", model="deep", measure="encoding").filter(layer=2)
    found = cells.filter(training_time=0.2, testing_time=0.5)["score"].item()
    assert found == pytest.approx(transferred_r(EEG[..., 2], EEG[..., 5]), abs=1e-6)


def test_a_code_generalises_for_as_long_as_it_lasts(results):
    cells = results.query("time-generalization").filter("is_best", pl.col("p") < 0.05)
    found = {
        key: set(own["training_time", "testing_time"].rows())
        for key, own in cells.group_by("model", "measure")
    }
    planted = {(0.2, 0.2), (0.2, 0.3), (0.3, 0.2), (0.3, 0.3), (0.5, 0.5)}
    fits = [("deep", "encoding"), ("Kind", "encoding"), ("deep", "decoding"), ("Kind", "classification")]
    assert found == dict.fromkeys(fits, planted)


def test_the_planted_layer_and_classes_are_decoded(results):
    best = results.query("decoding-best-layer", target="photos")
    assert best.select("model", "measure", "layer", "chance", pl.col("p") < 0.01).rows() == [
        ("deep", "decoding", 2, 0.5, True),
        ("noise", "decoding", 1, 0.5, False),
        ("Kind", "classification", 1, pytest.approx(1 / 3), True),
    ]
    contrast = results.query("contrasts").row(0, named=True)
    pair = results.query("compare", measure="decoding", target="drawings").row(0, named=True)
    assert contrast["p"] == pytest.approx(pair["p"]) and contrast["p"] < 0.05


def test_python_gives_the_studys_numbers(results):
    model = alignbase.as_embeddings(MODELS["deep"], ITEMS)
    target = alignbase.as_embeddings(DRAWINGS, ITEMS)
    pairing = {"model": "deep", "target": "drawings"}
    decoded = alignbase.decode(model, target, folds=FOLD, penalty=PENALTY, bootstrap=200).layers
    columns = "accuracy", "ci_low", "p"
    np.testing.assert_allclose(
        decoded[columns], results.query("decoding-scores", **pairing)[columns], rtol=1e-5
    )
    fitted = alignbase.score(model, target, measure="reweighted", bootstrap=200).layers
    stored = results.query("fitted-rsa-scores", measure="reweighted", **pairing)
    np.testing.assert_allclose(fitted["score", "plain_score"], stored["r", "plain_r"], atol=1e-6)


@pytest.mark.parametrize(("measure", "peer"), [("pearson", "corr"), ("whitened-pearson", "corr_cov")])
def test_courses_of_the_group_and_of_each_participant_equal_rsatoolbox(results, measure, peer):
    rdms = np.array([pdist(person[..., 3], "cosine") for person in EEG])
    asked = {"model": "deep", "measure": measure}
    own = results.query("participant-courses", **asked).filter(layer=2, time=0.3)
    np.testing.assert_allclose(own["score"], compare(pdist(LAYER, "cosine"), rdms, peer)[0], atol=1e-5)
    group = results.query("measure-time-courses", **asked).filter(layer=2, time=0.3)["score"].item()
    assert group == pytest.approx(compare(pdist(LAYER, "cosine"), rdms.mean(axis=0), peer).item(), abs=1e-5)


@pytest.mark.parametrize("target", ["drawings", "EEG"])
def test_exported_weights_give_back_the_exported_predictions(lab, target):
    for what in ("predictions", "weights"):
        lab("export", what, "--model", "deep", "--target", target, "-o", f"{what}.npz")
    predictions, weights = lab.load("predictions.npz"), lab.load("weights.npz")
    assert predictions["item"].tolist() == ITEMS and weights["fold"].tolist() == ["1", "2", "3", "all"]
    assert weights["weights_axes"].tolist()[:3] == ["fold", "feature", "channel"]
    np.testing.assert_allclose(
        predictions["measured"], np.hstack(DRAWINGS if target == "drawings" else EEG), atol=1e-5
    )
    for fold, test in enumerate(TESTS):
        again = np.tensordot(LAYER[test], weights["weights"][fold], 1) + weights["intercepts"][fold]
        np.testing.assert_allclose(predictions["predicted"][test], again, atol=1e-4)


def test_a_transfers_predictions_give_its_score_and_lie_at_the_tested_level(results):
    fit = results.fit(model="deep", target="photos")
    predicted, measured = (fit.predictions[name].to_numpy() for name in ("predicted", "measured"))
    r = np.mean([pearsonr(predicted[test], measured[test]).statistic for test in TESTS])
    assert r == pytest.approx(transferred_r(DRAWINGS, PHOTOS), abs=1e-5)
    assert abs((predicted - measured).mean()) < 0.1
    again = LAYER[TESTS[0]] @ fit.weights["weights"][0].to_numpy() + fit.weights["intercepts"][0].to_numpy()
    np.testing.assert_allclose(predicted[TESTS[0]], again, atol=1e-4)


def test_new_stimuli_are_predicted_as_by_scikit_learn(results):
    new = np.random.default_rng(1).normal(size=(4, 20))
    expected = Ridge(PENALTY).fit(LAYER, DRAWINGS[2]).predict(new)
    stored = results.fit(model="deep", target="drawings", participant="sub-03_drawings")
    arrays = alignbase.as_embeddings(MODELS["deep"], ITEMS), alignbase.as_embeddings(DRAWINGS[2], ITEMS)
    for fit in (stored, alignbase.encode(*arrays, penalty=PENALTY, bootstrap=0).fit()):
        np.testing.assert_allclose(fit.predict(new), expected, atol=1e-4)
    with pytest.raises(alignbase.AlignbaseError, match="a row of 20 finite features"):
        stored.predict(new[:, :5])


def test_predictions_as_a_table_and_for_matlab(lab):
    for name in ("p.csv", "p.mat"):
        lab("export", "predictions", "--model", "deep", "--target", "drawings", "-o", name)
    rows = pl.read_csv(lab.folder / "p.csv").filter(participant="sub-02_drawings", item="thing07", channel=3)
    assert rows["fold", "measured"].row(0) == pytest.approx((2, DRAWINGS[1, 7, 2]), abs=1e-5)
    assert rows["predicted"].item() == pytest.approx(
        scipy.io.loadmat(lab.folder / "p.mat")["predicted"][7, 14]
    )


def test_robustness_refits_encoding_models(plain):
    plain.extend("[robustness]\nstandardize = [false, true]")
    plain.run()
    results = alignbase.open(plain.warehouse.path)
    rows = results.query("robustness", target="photos", measure="encoding").sort("standardize")
    expected = [transferred_r(DRAWINGS, PHOTOS, standardize) for standardize in (False, True)]
    np.testing.assert_allclose(rows["rho"], expected, atol=1e-6)
    holding = results.query("conclusions", target="photos").filter("holds_in_all")["conclusion"]
    assert "deep is related to the target by encoding" in holding


def test_an_item_under_another_label_does_not_leak(plain):
    """The responses are noise that the two targets share, so only a leak could predict them."""
    random = np.random.default_rng(2)
    others = [f"photo of {item}" for item in ITEMS]
    wide = random.normal(size=(len(ITEMS), 100))
    np.savez(plain.folder / "deep.npz", layers=np.vstack([wide, wide]), items=ITEMS + others)
    for person in range(1, 6):
        noise = random.normal(size=(len(ITEMS), 12))
        np.savez(plain.folder / f"sub-{person:02d}_drawings.npz", responses=noise, items=ITEMS)
        np.savez(plain.folder / f"sub-{person:02d}_photos.npz", responses=noise + 0.1, items=others)
    plain.edit('[items]\nfile = "facts.csv"\n', "shared_items = true\n")
    plain.edit('folds = "fold"\n', "")
    plain.run()
    assert (
        abs(alignbase.open(plain.warehouse.path).query("encoding-best-layer", target="photos")["r"].item())
        < 0.15
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lab: (lab.folder / "sub-02_drawings.npz").unlink(), "'sub-02_photos' cannot be paired"),
        (
            lambda lab: np.savez(
                lab.folder / "sub-02_drawings.npz", responses=DRAWINGS[1, :, :9], items=ITEMS
            ),
            "needs the same channels",
        ),
        (
            lambda lab: lab.edit('trained_on = "drawings"', 'trained_on = "photos"'),
            "only on responses over time",
        ),
        (lambda lab: lab.edit('trained_on = "drawings"', 'trained_on = "drawing"'), "drawings"),
    ],
)
def test_a_transfer_that_cannot_be_made_is_refused(plain, change, message):
    change(plain)
    assert message in plain.fails("run", "study.toml")


@pytest.mark.parametrize("design", ["in order", "short runs"])
def test_two_subsets_of_one_recording_do_not_leak(tmp_path, design):
    """The model and the responses drift, or have an offset in each run, for unrelated reasons."""
    lab, random = Lab(tmp_path), np.random.default_rng(0)
    items, runs = [f"t{row:02d}" for row in range(96)], np.arange(96) // 8

    def made_up():
        if design == "in order":
            return 3 * gaussian_filter1d(random.normal(size=(96, 40)), 3, axis=0)
        return random.normal(size=(12, 40))[runs] + 0.7 * random.normal(size=(96, 40))

    np.savez(tmp_path / "model.npz", layers=made_up()[None], items=items)
    lab.save("scan.npy", made_up() + 0.5 * random.normal(size=(96, 40)))
    rows = (
        f"{item},{1 if design == 'in order' else runs[row]},{'ab'[row % 2]}\n"
        for row, item in enumerate(items)
    )
    lab.write("trials.csv", "item,run,kind\n" + "".join(rows))
    target = 'responses = "scan.npy"\ntrials = "trials.csv"\n' + "serial = true\n" * (design == "in order")
    lab.write(
        "study.toml",
        'name = "halves"\n[items]\nfile = "trials.csv"\n[encoding]\n'
        "[inference]\npermutations = 0\nbootstrap = 100\n"
        f'[models.M]\nembeddings = "model.npz"\n[[targets]]\nname = "a"\n{target}subset.kind = "a"\n'
        f'[[targets]]\nname = "b"\n{target}subset.kind = "b"\ntrained_on = "a"',
    )
    lab.run()
    (row,) = lab.rows("query", "encoding-best-layer", "--target", "b")
    assert abs(row["r"]) < 0.15 and row["p"] > 0.05


@pytest.mark.parametrize(
    ("names", "others", "pairing"),
    [
        (["sub-1_A", "sub-2_A"], ["B_subj02", "B_subj01"], (1, 0)),
        (["a_07", "a_08"], ["b_07", "b_08"], (0, 1)),
        (["sub-02_A"], ["sub-01_B", "sub-02_B"], (1,)),
        (["words"], ["pictures"], (0,)),
        (["sub-02_A"], ["sub-01_B"], None),
        (["patient01", "patient02"], ["control01", "control02"], None),
    ],
)
def test_only_the_same_people_are_paired(names, others, pairing):
    with nullcontext() if pairing else pytest.raises(alignbase.AlignbaseError, match="the same people"):
        assert transfers._pairing("", names, others, {"a", "b"}) == pairing


def test_a_wrong_accuracy_fails_its_check(lab):
    lab.change("UPDATE decoding_fits SET accuracy = 0.1 WHERE position = 1")
    assert failing(lab) == {"decoding_adds_up"}


def test_the_views_know_which_measures_are_fitted(results):
    declared = {(name, own.fitted_by or None) for name, own in declared_measures().items() if own.is_held_out}
    assert set(results.sql("FROM held_out_measures").rows()) == declared
