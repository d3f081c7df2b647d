"""Encoding models from a study file to the views."""

import csv

import numpy as np
import polars as pl
import pytest
from PIL import Image
from polars.testing import assert_frame_equal
from scipy.spatial.distance import pdist

import alignbase
from tests.compute.analyses.encoding.made_up import FACTS, IT, ITEMS, MODELS, REPEATS, V1
from tests.lab import Lab

PEOPLE = [f"sub-{number:02d}_IT" for number in range(1, 7)]
DEEP, TARGET = alignbase.as_embeddings(MODELS["deep"], ITEMS), alignbase.as_embeddings(IT, ITEMS, PEOPLE)


def in_memory(**options):
    return alignbase.encode(DEEP, TARGET, bootstrap=200, device="cpu", **options)


def same(stored, computed):
    columns = [name for name in computed.columns if name in stored.columns and name != "layer_name"]
    assert len(columns) > 4
    assert_frame_equal(stored[columns], computed[columns], check_dtypes=False)


def test_the_views_hold_what_python_computes(results):
    expected, pairing = (
        in_memory(controls=[alignbase.as_embeddings(MODELS["shape"], ITEMS)]),
        {"model": "deep", "target": "IT"},
    )
    same(results.query("encoding-scores", **pairing), expected.layers)
    same(results.query("encoding-best-layer", **pairing), expected.best)
    same(
        results.query("encoding-participants", **pairing),
        expected.participants.sort("layer", maintain_order=True),
    )
    same(results.query("encoding-controlled", **pairing), expected.controlled)
    same(results.channel_scores(layer=3, **pairing), expected.channels.filter(layer=3))
    assert results.query("encoding-scores", **pairing)["predicted_rho"].equals(expected.predicted_rsa["rho"])


def test_the_planted_layer_wins_and_noise_does_not(results):
    best = results.query("encoding-best-layer", target="IT")
    assert best.select("model", pl.col("p") < 0.05).rows() == [
        ("deep", True),
        ("shape", True),
        ("noise", False),
    ]
    assert best["layer"][0] == 2
    assert results.query("leaders", measure="encoding", target="IT")["could_be_best"].to_list() == [
        True,
        False,
        False,
    ]
    assert results.query("compare", measure="encoding", target="IT")["significant"].all()
    (contrast,) = results.query("contrasts").to_dicts()
    on = {row["target"]: row["r"] for row in results.query("encoding-best-layer", model="deep").to_dicts()}
    assert contrast["difference"] == pytest.approx(on["IT"] - on["V1"])
    assert contrast["significant"] and contrast["paired_participants"] == 6
    controlled = results.query("encoding-controlled").filter("is_best")
    assert controlled.select("model", pl.col("p_best") < 0.05).rows() == [("deep", True), ("noise", False)]
    banded = results.query("banded-ridge", target="IT")
    assert banded.select(pl.col("unique_r2").abs() < 0.02).to_series().to_list() == [True, False, True]
    assert banded["p"][1] < 0.05 < banded["p"][2] and banded["unique_r2"][1] < banded["total_r2"][1]


def test_rsa_ranks_stand_beside_encoding_ranks(results):
    both = results.query("encoding-vs-rsa", target="IT")
    assert both["encoding_rank"].to_list() == [1, 2, 3]
    rsa = results.query("best-layer", target="IT").with_row_index("rsa_rank", 1)
    assert sorted(both["model", "rho", "rsa_rank"].rows()) == sorted(rsa["model", "rho", "rsa_rank"].rows())


def test_only_repeated_trials_give_a_ceiling(results):
    once, repeated = results.query("encoding-best-layer", model="shape").to_dicts()
    assert (once["ceiling"], once["normalized_r"], once["ceiling_reason"]) == (
        None,
        None,
        "no item has repeated trials",
    )
    assert 0.85 < repeated["normalized_r"] == repeated["r"] / repeated["ceiling"] < 1.05
    means = alignbase.as_embeddings([x.reshape(REPEATS, len(ITEMS), -1).mean(axis=0) for x in V1], ITEMS)
    model = alignbase.as_embeddings(MODELS["shape"], ITEMS)
    assert repeated["r"] == pytest.approx(alignbase.encode(model, means, device="cpu").best["r"][0])


def test_a_constant_channel_has_a_reason_in_place_of_a_score(fitted, results):
    missing = results.sql(
        "SELECT DISTINCT target, participant, channel, reason FROM channel_scores WHERE r IS NULL"
    )
    assert missing.rows() == [("IT", PEOPLE[0], "20", "the channel or the layer is the same for every item")]
    assert results.query("encoding-best-layer", target="IT")["n_channels", "n_scored"].row(0) == (130, 129)
    fitted("validate")


def test_channels_are_exported_at_the_best_layer(lab):
    lab("export", "channels", "--model", "deep", "--target", "IT", "-o", "voxels.csv")
    exported = pl.read_csv(lab.folder / "voxels.csv")
    assert exported["r"].to_list() == pytest.approx(in_memory().channels.filter(layer=2)["r"].to_list())
    assert "layers 1 to 3, not 9" in lab.fails("export", "channels", "--layer", 9, "-o", "voxels.parquet")
    assert "no model 'dep'" in lab.fails("export", "channels", "--model", "dep", "-o", "voxels.csv")


@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ('folds = "fold"\npenalty = 10' + FACTS, {"folds": np.arange(60) % 4, "penalty": 10}),
        ('folds = 3\ngroups = "story"' + FACTS, {"folds": 3, "groups": np.arange(60) // 5}),
        (
            'split = "part"\nstandardize = true\npenalty = [1, 100]' + FACTS,
            {"split": ["train"] * 45 + ["test"] * 15, "standardize": True, "penalty": [1, 100]},
        ),
    ],
)
def test_each_key_does_what_its_option_does(plain, keys, options):
    plain.extend(keys)
    plain.run()
    stored = alignbase.open(plain.warehouse.path).query("encoding-scores", model="deep")
    same(stored, in_memory(**options).layers)


def test_a_studys_z_scoring_moves_into_the_training_folds(plain):
    plain.edit("[inference]", "standardize = true\n[inference]")
    plain.run()
    same(
        alignbase.open(plain.warehouse.path).query("encoding-scores", model="deep"),
        in_memory(standardize=True).layers,
    )


def test_other_draws_or_another_model_repeat_no_fit(plain):
    plain.edit("bootstrap = 200", "bootstrap = 0")
    plain.edit("[[targets]]", '[models.twin]\nembeddings = "twin.npz"\n[[targets]]')
    np.savez(plain.folder / "twin.npz", layers=MODELS["deep"][:2], items=ITEMS)
    assert [line.split(",")[0] for line in plain.run().stderr.splitlines() if "Encoding (" in line] == [
        "  Encoding (twin"
    ]
    assert plain.sql("SELECT count(r), count(p) FROM encoding_best_layer") == [(4, 0)]


def test_results_stay_when_another_model_runs_without_their_artifacts(lab):
    views = "encoding_scores", "encoding_controlled", "banded_ridge", "contrasts"
    before = [lab.sql(f"SELECT * EXCLUDE (run_id) FROM {view}") for view in views]
    lab.warehouse.artifacts.rename(lab.folder / "elsewhere")
    lab.run("--only", "noise")
    assert [lab.sql(f"SELECT * EXCLUDE (run_id) FROM {view}") for view in views] == before


def test_a_run_verifies_and_its_scores_have_a_lineage(lab):
    lab("verify", "study.toml")
    lab("gc")
    trail = lab("lineage", "encoding-best-layer", "--model", "shape", "--target", "IT").stdout
    assert "shape.npz" in trail and "sub-01_IT.npz" in trail
    assert len(alignbase.open(lab.warehouse.path).channel_scores(target="IT")) == 3 * 130


def test_a_model_of_rdms_is_no_encoder_but_can_be_a_control(plain):
    np.savez(plain.folder / "rdm.npz", rdm=pdist(MODELS["shape"][0], "sqeuclidean"), items=ITEMS)
    plain.edit("[[targets]]", '[models.RDM]\nrdms = "rdm.npz"\n[[targets]]\ncontrols = [["RDM"], ["shape"]]')
    assert "[encoding] leaves out 'RDM'" in plain.run().stderr
    (from_rdm,), (from_vectors,) = plain.sql(
        "SELECT unique_r2 FROM encoding_controlled WHERE model = 'deep' AND layer = 2"
    )
    assert from_rdm == pytest.approx(from_vectors, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE encoding_fits SET r = 0 WHERE position = 1", "encoding_adds_up"),
        ("DELETE FROM encoding_fits WHERE position = 2", "encoding_adds_up"),
        ("UPDATE banded_fits SET unique_r2 = NULL", "unique_variance_explained"),
    ],
)
def test_the_quality_checks_catch_damage(lab, change, message):
    lab.change(change)
    assert message in lab("validate", status=1).output


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("folds = 25", "`[encoding]` on target 'IT': a fold holds out 2 of the 60 items"),
        ("folds = 1", "`folds` must be 2 or more"),
        ('groups = "fold"' + FACTS, "4 groups cannot fill 5 `folds`"),
        ('groups = "passage"' + FACTS, "passage"),
        ('folds = "fold"\ngroups = "story"' + FACTS, "the group 'story 0' has items on both sides"),
        ('split = "story"' + FACTS, "must be 'train' or 'test'"),
        ('split = "part"\nfolds = 3' + FACTS, "`folds` has no effect on a fixed `split`"),
        ("penalty = 0", "greater than 0"),
        ("fold = 3", "Did you mean `folds`?"),
        ('banded = ["deep"]', "2 to 10 different models"),
        ('banded = ["deep", "shap"]', "'shap' is not one of"),
    ],
)
def test_a_wrong_key_stops_the_run_before_any_model_runs(plain, keys, message):
    before = plain.digest()
    plain.extend(keys)
    said = plain.fails("run", "study.toml")
    assert message in said and "Scores" not in said
    assert plain.digest() == before


def test_missing_values_and_items_are_named(plain):
    before, facts = plain.digest(), (plain.folder / "facts.csv").read_text()
    plain.extend('groups = "story"' + FACTS)
    plain.write("facts.csv", facts.replace("thing03,3,story 0", "thing03,3,"))
    assert "has no story for 'thing03'" in plain.fails("run", "study.toml")
    plain.write("facts.csv", facts.replace("thing03", "other"))
    assert "has no row for 'thing03'" in plain.fails("run", "study.toml")
    plain.write("facts.csv", facts)
    np.savez(plain.folder / "noise.npz", layers=MODELS["noise"][:, 1:], items=ITEMS[1:])
    assert "Only the target has 'thing00'" in plain.fails("run", "study.toml")
    np.savez(
        plain.folder / "sub-02_IT.npz", responses=np.where(IT[1] == IT[1][4, 2], np.nan, IT[1]), items=ITEMS
    )
    assert "thing04" in plain.fails("run", "study.toml")
    assert plain.digest() == before


def test_encoding_needs_responses(tmp_path):
    lab = Lab.create(tmp_path)
    lab.extend("[encoding]")
    message = "[encoding] is for targets with `responses` or `time_series`, but 'IT' has `rdms`"
    assert message in lab.fails("run", "study.toml")


def _run_with_folds(lab, items, count, model, responses, more):
    lab.write(
        "folds.csv", "item,fold\n" + "".join(f"{item},{row % count}\n" for row, item in enumerate(items))
    )
    lab.write(
        "study.toml",
        f'name = "real"\n[inference]\npermutations = 0\nbootstrap = 100\n[items]\nfile = "folds.csv"\n'
        f'[models.M]\n{model}\n[[targets]]\nname = "T"\nresponses = "{responses}"\n'
        f'[encoding]\nfolds = "fold"\n{more}',
    )
    lab.run()
    return alignbase.open(lab.warehouse.path)


def test_the_digits_match_their_reference_voxel_by_voxel(real_data, tmp_path):
    folder = real_data / "digits"
    rows = list(csv.DictReader((folder / "stimuli.csv").read_text().splitlines()))
    pixels = [np.asarray(Image.open(folder / row["image"]).convert("L")).ravel() / 255 for row in rows]
    items = [row["item"] for row in rows]
    np.savez(tmp_path / "pixels.npz", pixels=pixels, items=items)
    found = _run_with_folds(
        Lab(tmp_path), items, 5, 'embeddings = "pixels.npz"', folder / "responses.npz", "penalty = 100"
    )
    expected = np.loadtxt(folder / "reference_ridge_r.txt")
    assert found.channel_scores()["r"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_glove_predicts_pereiras_random_voxels_as_the_reference_does(real_data, tmp_path):
    folder = real_data / "pereira"
    words = folder / "stimuli_180concepts.txt"
    model = (
        f'embeddings = "{folder / "vectors_180concepts.GV42B300.txt"}"\nitems = "{words}"\nstandardize = true'
    )
    found = _run_with_folds(
        Lab(tmp_path), words.read_text().split(), 10, model, folder / "random_voxels.npz", "penalty = 1000"
    )
    assert found.query("encoding-best-layer")["r"][0] == pytest.approx(0.041, abs=0.0005)


def test_passages_1_1_and_1_10_are_two_groups(plain):
    plain.write("facts.csv", "item,passage\n" + "".join(f"{x},1.{n // 5 + 1}\n" for n, x in enumerate(ITEMS)))
    plain.extend('groups = "passage"' + FACTS)
    plain.run()
    assert plain.sql("SELECT DISTINCT n_groups FROM encoding_scores") == [(12,)]
    plain.edit('name = "IT"', 'name = "IT"\nsubset = { passage = ["1.1", "1.2", "1.3", "1.4", "1.5"] }')
    assert "could be two categories or one amount" in plain.fails("run", "study.toml")
    plain.edit('"facts.csv"', '"facts.csv"\ncategorical = "passage"')
    plain.run()
    assert plain.sql("SELECT DISTINCT n_items FROM encoding_scores") == [(25,)]


def test_a_contrast_pairs_the_same_files_and_says_nothing_of_others_from_one_person(plain):
    plain.extend(FACTS)
    for number, responses in enumerate(IT):
        np.savez(plain.folder / f"IT_{number}.npz", responses=responses, items=ITEMS)
    plain.edit("sub-*_IT.npz", "IT_*.npz")
    for name, files in (("half", "IT_*.npz"), ("one", "IT_1.npz")):
        plain.extend(f'[[targets]]\nname = "{name}"\nresponses = "{files}"\nsubset = {{ part = "train" }}')
        plain.extend(f'[[contrasts]]\nname = "{name}"\na = {{ target = "IT" }}\nb = {{ target = "{name}" }}')
    plain.run()
    assert plain.sql("SELECT paired_participants, p_participants IS NULL FROM contrasts") == [
        (6, False),
        (0, True),
    ]
