"""Made-up judgements, from the study file to the views, the figure and the report."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine, pdist, squareform
from scipy.stats import spearmanr

import alignbase
from alignbase.compute.analyses import declared_analyses
from alignbase.compute.stats.shapes.category import Category
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.tables.vocabulary import read_vocabulary
from tests.compute.analyses.shapes.planted import PlantedWorld, write_precomputed
from tests.figures.test_figures import cut_off
from tests.lab import Lab
from tests.report.reading import lines_of

ITEMS = np.array([f"w{number}" for number in range(30)])
STUDY = """\
name = "people"
[inference]
permutations = 199
bootstrap = 199
[models.good]
embeddings = "good.npz"
[models.poor]
embeddings = "poor.npz"
[[targets]]
name = "rated"
rdms = "rated.csv"
exclude_participants = ["joker"]
[[targets]]
name = "odd"
triplets = "odd.csv"
exclude_participants = ["joker"]
[[targets]]
name = "some"
triplets = "odd.csv"
subset = { item = ["w1", "w2", "w3", "w4", "w5", "w6", "w7", "w8"] }
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab, rng = Lab(tmp_path_factory.mktemp("people")), np.random.default_rng(0)
    truth = rng.normal(size=(len(ITEMS), 6))
    for name, noises in (("good", [1.5, 0.2]), ("poor", [4])):
        layers = [truth + noise * rng.normal(size=truth.shape) for noise in noises]
        np.savez(lab.folder / f"{name}.npz", items=ITEMS, layers=layers)
    apart, people = squareform(pdist(truth, "cosine")), ["p1", "p2", "p3", "p4", "p5", "p6", "joker"]
    pairs = np.array([(item, (item + step) % 30) for item in range(30) for step in (1, 2, 5)])
    a, b = pairs[np.r_[:90, rng.integers(90, size=400)]].T
    rated = {"a": ITEMS[a], "b": ITEMS[b], "similarity": (3 - apart[a, b] + rng.normal(0, 0.3, 490)).round(3)}
    pd.DataFrame(rated).assign(rater=rng.choice(people, 490)).to_csv(lab.folder / "rated.csv", index=False)
    shown = rng.random((3000, 30)).argsort()[:, :3]
    odd = (apart[shown[:, [1, 0, 0]], shown[:, [2, 2, 1]]] + rng.normal(0, 0.2, (3000, 3))).argmin(axis=1)
    table = pd.DataFrame(ITEMS[shown], columns=["item1", "item2", "item3"])
    table.assign(odd=odd + 1, subject=rng.choice(people, 3000)).to_csv(lab.folder / "odd.csv", index=False)
    lab.write("study.toml", STUDY)
    lab.run()
    return lab


def table(lab, name):
    return pd.read_csv(lab.folder / name)


def best_vectors(lab):
    return dict(zip(ITEMS, lab.load("good.npz")["layers"][1], strict=True))


def test_rated_pairs_equal_scipy_on_the_mean_of_those_who_rated_them(lab):
    rows, vectors = table(lab, "rated.csv").query("rater != 'joker'"), best_vectors(lab)
    means = rows.groupby(["a", "b", "rater"])["similarity"].mean().groupby(["a", "b"]).mean()
    rho = spearmanr([cosine(vectors[a], vectors[b]) for a, b in means.index], -means.round(9)).statistic
    found = lab.sql("SELECT rho, p, n_pairs FROM best_layer WHERE study = 'people' AND model = 'good'")
    assert found == [(pytest.approx(rho), 1 / 200, len(means))]
    (facts,) = lab.rows("query", "pair-lists")
    assert (facts["n_ratings"], facts["n_raters"], facts["averaged"]) == (len(rows), 6, True)
    assert 0.8 < facts["ceiling"] < 1


@pytest.mark.parametrize("target", ["odd", "some"])
def test_accuracy_equals_a_loop_over_the_file(lab, target):
    rows, vectors = table(lab, "odd.csv"), best_vectors(lab)
    kept = rows["subject"] != "joker" if target == "odd" else rows.iloc[:, :3].isin(ITEMS[1:9]).all(axis=1)
    agrees = [
        np.argmin([cosine(vectors[x], vectors[y]) for x, y in ((b, c), (a, c), (a, b))]) + 1 == odd
        for a, b, c, odd, _ in rows[kept].to_numpy()
    ]
    (row,) = lab.rows("query", "triplet-best-layer", "--model", "good", "--target", target)
    assert (row["layer"], row["n_judgements"]) == (2, len(agrees))
    assert row["ci_low"] < row["accuracy"] == pytest.approx(np.mean(agrees))


def test_models_are_compared_on_pairs_and_on_triplets(lab):
    for options in (["--study", "people"], ["--measure", "triplets", "--target", "odd"]):
        (row,) = lab.rows("query", "compare", *options)
        assert row["model_a"] == "good" and row["ci_low"] > 0 and row["significant"]


def test_a_target_gives_its_words_to_a_model(lab, tmp_path):
    lab = lab.copy(tmp_path / "lab")
    lab.write("pairs.txt", "ant\tBee\t1\nBee\tice cream\t3\nant\tyak\t2\nyak\temu\t5\nowl\towl\t9\n")
    target = '[[targets]]\nname = "list"\nrdms = "pairs.txt"\nvalues = "similarity"\n'
    lab.write(
        "study.toml", f'name = "w"\n[inputs.word]\ntarget = "list"\n{target}[models.L]\nid = "word-length"'
    )
    assert "Reading target list" in lab.run("--dry-run").stdout
    lab.run()
    shown = lab.rows("sql", "SELECT text FROM stimuli WHERE study = 'w'")
    assert [row["text"] for row in shown] == ["ant", "Bee", "emu", "ice cream", "yak"]
    rho = spearmanr([0, 6, 0, 0], [-1, -3, -2, -5]).statistic
    assert lab.sql("SELECT rho FROM best_layer WHERE study = 'w'") == [(pytest.approx(rho),)]


def test_everything_is_computed_again_alike(lab):
    assert lab("verify", "study.toml").exit_code == 0


def test_the_figure_shows_the_view(lab):
    figure = alignbase.open(lab.warehouse.path).plot("triplets", target="odd")
    drawn = lines_of(*figure.axes)
    for row in lab.rows("query", "triplet-scores", "--target", "odd"):
        assert drawn[row["model"]][0].get_ydata()[row["layer"] - 1] == row["accuracy"]
    assert not cut_off(figure)


def report(lab, study):
    lab("report", "--study", study, "--output", "report.html")
    return (lab.folder / "report.html").read_text(encoding="utf-8").replace("&#39;", "'")


@pytest.mark.slow
def test_the_report_tells_what_ran(lab):
    text, (row, _) = report(lab, "people"), lab.rows("query", "triplet-best-layer", "--target", "odd")
    assert f"good predicts {row['accuracy']:.1%} of people's choices at layer 2" in text
    assert f"between {row['ceiling_lower']:.1%} and {row['ceiling_upper']:.1%}" in text
    assert "each pair's mean over its raters" in text and "upper triangles" not in text


@pytest.mark.slow
def test_raters_are_resampled_counted_and_planned_for(lab):
    rows = lab.sql(
        "SELECT target, n_participants, se > 0 AND se_items > 0 AND se_participants > 0 FROM planning "
        "WHERE study = 'people' ORDER BY target"
    )
    assert rows == [("odd", 6, True), ("rated", 6, True), ("some", 7, True)]
    text = report(lab, "people")
    assert "odd has 6 raters, and its intervals and comparisons hold for new items and new raters" in text
    assert "6 raters of odd, 6 raters of rated and 7 raters of some were resampled as participants" in text


def test_resampling_items_alone_gives_the_numbers_of_unnamed_raters(lab, tmp_path):
    lab = lab.copy(tmp_path / "lab")
    table(lab, "odd.csv").drop(columns="subject").to_csv(lab.folder / "unnamed.csv", index=False)
    study, _, _ = STUDY.partition("[[targets]]")
    for name in ("odd", "unnamed"):
        study += f'[[targets]]\nname = "{name}"\ntriplets = "{name}.csv"\n'
    lab.write("study.toml", study.replace("[inference]", '[inference]\nresample = "items"'))
    assert "by 7 raters, who are not resampled" in lab.run().output
    named, unnamed = lab.sql(
        "SELECT accuracy, ci_low, p FROM triplet_scores WHERE model = 'poor' ORDER BY target"
    )
    assert named == pytest.approx(unnamed)


def test_a_contrast_pairs_raters_by_name_and_can_resample_them_alone(lab, tmp_path):
    lab = lab.copy(tmp_path / "lab")
    contrast = 'name = "c"\na = { model = "good", target = "odd" }\nb = { model = "good", target = "some" }'
    study = STUDY.replace("[inference]", '[inference]\nresample = "participants"')
    lab.write("study.toml", f"{study}[[contrasts]]\n{contrast}")
    said = lab.run().output
    assert (
        "by 6 raters, who are resampled" in said and "6 raters of different pairs, who are resampled" in said
    )
    (row,) = lab.rows("query", "contrasts")
    assert (row["paired_participants"], row["p_items"]) == (6, None)
    assert 0 < row["p"] == row["p_participants"] <= 1


@pytest.mark.slow
def test_rdms_that_share_few_pairs_are_averaged_pair_by_pair(lab, tmp_path):
    lab = lab.copy(tmp_path / "lab")
    rng = np.random.default_rng(0)
    distances = pdist(lab.load("good.npz")["layers"][1], "cosine")
    # Each of three people has a third of the pairs, and nobody else has those.
    owner = rng.integers(3, size=len(distances))
    people = np.where(owner == np.arange(3)[:, None], distances, np.nan)
    np.savez(lab.folder / "thirds.npz", items=ITEMS, rdms=people)
    study, _, _ = STUDY.partition("[[targets]]")
    lab.write("study.toml", f'{study}[[targets]]\nname = "thirds"\nrdms = "thirds.npz"')
    assert "each pair is averaged over those who have it" in lab.run().output
    (row,) = lab.rows("query", "best-layer", "--model", "good", "--study", "people")
    assert row["n_pairs"] == len(distances) and row["rho"] > 0.98
    found = lab.sql(
        "SELECT score FROM participant_scores WHERE target = 'thirds' AND model = 'good' AND layer = 2"
    )
    assert found == [(pytest.approx(1),)] * 3
    assert "The participants of thirds had under half of their pairs in common" in report(lab, "people")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"triplets": "a.csv", "partition": ["m", "choices"]}, "no effect on `triplets`"),
        ({"rdms": "a.csv", "task": "reference"}, "anything but `triplets`"),
        ({"rdms": "a.csv", "controls": ["choices"]}, "'choices' has `triplets`"),
    ],
)
def test_keys_that_do_not_fit_triplets(target, message):
    targets = [{"name": "choices", "triplets": "b.csv"}, {"name": "t", **target}]
    with pytest.raises(ValueError, match=message):
        tables = {"name": "s", "models": {"m": {"embeddings": "m.npz"}}, "targets": targets}
        declared_analyses()["controls"].check(StudySpec.model_validate(tables))


@pytest.mark.slow
def test_planted_ratings_find_the_encoder_and_the_axes_that_see_the_trait(tmp_path):
    lab, names = Lab(tmp_path), [f"up{n}-down{n}" for n in range(8)]
    lab.write("pairs.csv", "positive,negative\n" + "\n".join(names).replace("-", ","))
    strength = dict(zip(names, np.linspace(0, 0.95, 8), strict=True))
    world = PlantedWorld(
        read_vocabulary(tmp_path / "pairs.csv", ["mug"]),
        dict.fromkeys(["A", "B", "blind", "people"], 96),
        strength=lambda _, axis, name: (
            1 if name == "people" else strength.get(axis.name, 0) * (name != "blind")
        ),
    )
    mugs = world.category("mug", 400)
    *encoders, (_, people) = mugs.encoders.items()
    traits = {x: people.views.mean(1) @ np.subtract(*map(people.texts.get, x.split("-"))) for x in names}
    rows = [
        f"{name},{axis},{x}" for axis in names for name, x in zip(mugs.objects, traits[axis], strict=True)
    ]
    lab.write("ratings.csv", "\n".join(["object,axis,rating", *rows]))
    models = write_precomputed(tmp_path, [Category("mug", mugs.objects, dict(encoders))])
    audit = '[audit]\nvocabulary = "pairs.csv"\nratings = "ratings.csv"\n'
    lab.write(
        "study.toml", f'name = "mugs"\n[inference]\nbootstrap = 50\npermutations = 999\n{audit}{models}'
    )
    lab.run()

    found = pd.DataFrame(lab.rows("query", "axis-validity")).set_index(["axis", "encoder"])
    scores = pd.DataFrame(lab.rows("query", "object-projections"))
    for axis in names:
        places = (
            scores[scores["axis"] == axis].pivot_table("percentile", "object", "encoder").loc[mugs.objects]
        )
        for encoder, column in places.assign(consensus=places.mean(axis=1).round(9)).items():
            assert found.loc[(axis, encoder), "rho"] == pytest.approx(
                spearmanr(column, traits[axis]).statistic
            )
    best, consensus = found.loc[names[-1]], found[found["is_consensus"]]
    assert best.loc["A", "ci_low"] > 0.8 and abs(best.loc["blind", "rho"]) < 0.2
    (trend,) = lab.rows("query", "validity-trend")
    assert trend["rho"] == pytest.approx(spearmanr(consensus["rho"], consensus["convergence"]).statistic)
    assert trend["p"] < 0.05
    assert "Over 8 distinct axes" in report(lab, "mugs")


def test_alexnet_on_the_shoes(real_data, tmp_path):
    if not (shoes := real_data / "shoes").is_dir():
        pytest.skip("needs shoes/ in ALIGNBASE_DATA")
    lab, model = Lab(tmp_path), f"[models.AlexNet]\nembeddings = '{shoes / 'alexnet.npz'}'"
    lab.write(
        "study.toml", f"name = 's'\n{model}\n[[targets]]\nname = 't'\ntriplets = '{shoes / 'triplets.csv'}'"
    )
    lab.run()
    assert lab.sql("SELECT round(accuracy, 3), n_judgements FROM triplet_scores") == [(0.718, 283_770)]
