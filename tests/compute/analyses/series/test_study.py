"""A study of stories, from its files to the report."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.stats import pearsonr

import alignbase
from tests.films import SOUND_RATE, write_film
from tests.fixtures.stories import CLAIMS, LENGTHS, STUDY, write_stories
from tests.lab import ITEMS, Lab
from tests.schema.test_quality import failing
from tests.tiny_models import build


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("stories"))
    write_stories(lab.folder).rename(lab.folder / "study.toml")
    lab.run()
    return lab


@pytest.fixture(scope="module")
def results(fitted):
    return alignbase.open(fitted.warehouse.path)


@pytest.fixture
def lab(fitted, tmp_path):
    return fitted.copy(tmp_path / "lab")


def test_the_planted_model_layer_delay_and_voxels_are_found(results):
    best = {row["model"]: row for row in results.query("encoding-best-layer").to_dicts()}
    assert (best["meaning"]["layer"], best["meaning"]["n_significant"]) == (2, 18)
    assert best["meaning"]["p"] < 0.001 and best["noise"]["p"] > 0.05
    delays = results.query("encoding-delays", model="meaning").filter("is_best")
    assert delays["delay"][delays["r"].arg_max()] == 4
    image = results.brain_map(model="meaning").get_fdata()
    assert image[0].min() > 0.3 and np.abs(image[1]).max() < 0.15
    assert results.query("leaders", measure="encoding").filter("could_be_best")["model"].to_list() == [
        "meaning"
    ]
    assert results.query("encoding-controlled", model="meaning").filter("is_best")["p_best"].item() < 0.01
    assert (results.query("banded-ridge")["p"] < 0.05).to_list() == [True, False]
    assert results.query("designs")["unit", "n_units", "n_items"].row(0) == ("stretch", 20, 200)


def test_a_contrast_equals_the_comparison(results):
    contrast = results.query("contrasts").row(0, named=True)
    pair = (
        results.query("compare", measure="encoding")
        .filter(model_a="meaning", model_b="noise")
        .row(0, named=True)
    )
    assert contrast["measure"] == "encoding"
    assert [contrast[name] for name in ("difference", "se")] == pytest.approx(
        [pair["difference"], pair["se"]]
    )


def test_python_gives_the_studys_numbers(fitted, results):
    words = pd.read_csv(fitted.folder / "words.csv")
    model = alignbase.as_events(
        fitted.load("meaning.npy"), words["onset"], words["onset"] + 0.2, runs=words["run"]
    )
    scans = [
        np.vstack(
            [
                nib.load(fitted.folder / f"sub-{n}_task-{story}_bold.nii").get_fdata().reshape(12, -1).T
                for story in LENGTHS
            ]
        )
        for n in (1, 2, 3)
    ]
    target = alignbase.as_time_series(scans, 2, run_lengths=list(LENGTHS.values()), runs=list(LENGTHS))
    found = alignbase.encode(model, target, delays=[2, 4, 6], bootstrap=200)
    stored = results.query("encoding-scores", model="meaning")
    for column in ("r", "ci_low", "ci_high", "p"):
        np.testing.assert_allclose(found.layers[column], stored[column], atol=1e-6)
    series = results.sql("FROM predicted_series WHERE model = 'meaning' ORDER BY layer, sample")
    np.testing.assert_allclose(found.series["predicted"], series["predicted"], atol=1e-5)
    np.testing.assert_allclose(results.embeddings(model="meaning").values, model.values)
    assert results.sql(
        "SELECT onset FROM timelines JOIN embeddings USING (study, input, item) WHERE model = 'noise' "
        "ORDER BY item"
    )["onset"].to_list() == pytest.approx(words["onset"].tolist())


def test_a_supplement_gives_the_same_methods(fitted, results, tmp_path):
    fitted(
        "export",
        "warehouse",
        "--study",
        results.query("encoding-best-layer")["study"][0],
        "-o",
        tmp_path / "a.duckdb",
    )
    assert alignbase.open(tmp_path / "a.duckdb").methods() == results.methods()


def test_the_methods_describe_time_and_no_items(results):
    text = results.methods()
    for words in (
        "200 samples",
        "600 words in 2 runs",
        "Lanczos",
        "delays of 2, 4 and 6 s",
        "5 contiguous folds",
        "20 contiguous stretches",
        "other participants' mean",
    ):
        assert words in text
    assert [
        words for words in ("RDM", "training items", "random folds", "generalised", "ermut") if words in text
    ] == []


def test_only_what_changed_is_computed_and_the_run_can_be_verified(lab):
    assert " 0 jobs computed" in lab.run().stderr
    lab.edit("bootstrap = 200", "bootstrap = 100")
    assert [line for line in lab.run().stderr.splitlines() if "Encoding (" in line or "Delayed" in line] == []
    lab.edit("[2, 4, 6]", "[4]")
    assert "estimate" in lab.run("--dry-run").output
    assert "Reading" not in lab.run().stderr
    lab("verify", "study.toml")


def test_a_network_runs_on_the_words_and_keeps_its_results_without_artifacts(lab):
    build("gpt2", lab.folder / "gpt2")
    networks = '[models.GPT]\nid = "gpt2"\ncontext = 8\n'
    networks += '[models.Surprise]\nid = "gpt2"\nsurprisal = true\n[[targets]]'
    lab.write("study.toml", STUDY.replace("[[targets]]", networks))
    lab.run()
    before = lab.sql("SELECT model, layer_name, r FROM encoding_scores ORDER BY ALL")
    assert {("GPT", "block 2"), ("Surprise", "surprisal")} < {row[:2] for row in before}
    assert "given at least 8 tokens before it" in alignbase.open(lab.warehouse.path).methods()
    lab.warehouse.artifacts.rename(lab.folder / "elsewhere")
    lab.run("--only", "noise")
    assert lab.sql("SELECT model, layer_name, r FROM encoding_scores ORDER BY ALL") == before


def test_a_films_brightness_and_loudness_predict_their_own_channels(tmp_path):
    lab = Lab(tmp_path)
    random = np.random.default_rng(0)
    brightness, amplitude = random.uniform(0.1, 0.9, (2, 120))
    sound = amplitude.repeat(SOUND_RATE) * np.sin(np.arange(120 * SOUND_RATE) / 5)
    write_film(tmp_path / "film.mp4", 255 * brightness.repeat(10), sound)
    lab.save("scans.npy", np.roll(np.column_stack([brightness, amplitude**0.6]), 3, axis=0))
    lab.write(
        "study.toml",
        'name = "film"\ninputs.film.timeline = "film.mp4"\nmodels.Loud.id = "loudness"\n'
        'models.Pixels = { id = "pixels", image_size = 16 }\n'
        '[[targets]]\nname = "T"\ntime_series = "scans.npy"\ninterval = 1\ndelays = 3\ncrop = [3, 120]\n'
        "start = 0.5",  # each sample stands in the middle of its second
    )
    lab.run()
    found = alignbase.open(lab.warehouse.path).channel_scores(layer=1)
    assert found.filter(found["r"] > 0.99)["model", "channel"].rows() == [("Loud", "2"), ("Pixels", "1")]


def test_clips_are_ordinary_items_beside_a_time_series(tmp_path):
    lab = Lab.create(tmp_path)
    write_stories(tmp_path)
    (tmp_path / "clips").mkdir()
    for number, item in enumerate(ITEMS):
        write_film(tmp_path / f"clips/{item}.mp4", [20 + 7 * number] * 10)
    more = '[inputs.clips]\nfile = "clips"\n'
    more += '[models.Pixels]\nid = "pixels"\nimage_size = 16\ndistance = "euclidean"\n'
    more += '[[targets]]\nname = "IT"\nrdms = "brain/p*.npy"\nitems = "items.txt"'
    lab.write("study.toml", STUDY.replace('.npy"', '.npy"\ninputs = "words"') + more)
    lab.run()
    scored = lab.sql(
        "SELECT DISTINCT target, model FROM measure_best_layer WHERE study = 'stories' ORDER BY ALL"
    )
    assert scored == [("IT", "Pixels"), ("cortex", "Rate"), ("cortex", "meaning"), ("cortex", "noise")]
    assert "each clip's frames were taken about 0.5 s apart" in alignbase.open(lab.warehouse.path).methods()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("delays = [2, 4, 6]", "", "need `delays`"),
        ('timeline = "words.csv"', 'file = "words.csv"', "add an `[inputs.NAME]` with its `timeline`"),
        ('id = "word-rate"', 'id = "word-rate"\ncontext = 5', "`context` has no effect"),
        ('id = "word-rate"', 'id = "loudness"', "can read none"),
        ('embeddings = "noise.npy"', 'rdms = "noise.npy"', "is on a timeline"),
        ('timeline = "words.csv"', 'timeline = "a.wav"', "`run_lengths`|repeats = true"),
        ("[encoding]", '[encoding]\nfolds = "passage"', "take no column"),
        ("bootstrap = 200", 'measures = "cka"', "is for targets with"),
        ("[encoding]", '[robustness]\ndistance = ["cosine", "euclidean"]\n[encoding]', "is for targets with"),
        ("bootstrap = 200", "permutations = 200", "`permutations` has no effect"),
        ('name = "stories"', 'name = "stories"\ndistance = "euclidean"', "`distance` has no effect"),
    ],
)
def test_what_does_not_fit_a_time_series_is_refused(lab, old, new, message):
    soundfile.write(lab.folder / "a.wav", np.zeros(100), SOUND_RATE)
    lab.write("study.toml", (STUDY + CLAIMS).replace(old, new))
    said = lab.run(status=1).stderr
    assert any(words in said for words in message.split("|")), said


def test_a_missing_delay_fails_its_check(lab):
    lab.change("DELETE FROM delay_fits WHERE delay = 4")
    assert failing(lab) == {"series_are_covered"}


def test_a_storys_weights_give_back_its_predictions_and_its_score(results):
    fit = results.fit(model="meaning")
    rows = fit.predictions
    scores = []
    for fold, own in rows.groupby("fold"):
        weights = fit.weights.sel(fold=str(fold))
        again = own["features"].dot(weights["weights"]) + weights["intercepts"]
        np.testing.assert_allclose(own["predicted"], again.transpose("sample", "channel"), atol=1e-3)
        centred = own[["predicted", "measured"]].groupby("run").map(lambda run: run - run.mean("sample"))
        scores.append(pearsonr(centred["predicted"], centred["measured"]).statistic)
    assert np.mean(scores) == pytest.approx(
        results.query("encoding-best-layer", model="meaning")["r"].item(), abs=1e-4
    )
    strength = np.square(fit.weights["weights"].sel(fold="all")).sum(["feature", "channel"])
    assert strength.idxmax() == 4
