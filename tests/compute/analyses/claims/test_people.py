"""Groups of people and trends, from a study's files to its views, figures and report."""

import shutil
from itertools import combinations

import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.spatial.distance import pdist, squareform

import alignbase
from alignbase.compute.sources import model_sources
from tests.figures.test_figures import cut_off
from tests.lab import Lab

ITEMS = [f"thing{number:02d}" for number in range(24)]
_RNG = np.random.default_rng(0)
_SIGNAL = _RNG.normal(size=(24, 8))


def _noisy(*noises):
    return np.array([_SIGNAL + noise * _RNG.normal(size=_SIGNAL.shape) for noise in noises])


# Nine controls, then five patients. The older someone is, the noisier.
AGES = np.array([21, 34.5, 25, 40, 29, 47, 38, 31, 52, 60, 72, 66, 58, 79])
PEOPLE = _noisy(*AGES / 30)
MODELS = {f"m{size}": _noisy(4, 6 / size**0.5, 5) for size in (1, 2, 4, 10, 30, 200)}
TABLE = "participant_id\tgroup\tage\tnote\nsub-99\tcontrol\t30\t\n" + "".join(
    f"sub-{number:02d}\t{'control' if number < 10 else 'Patient'}\t{'n/a' if number == 3 else age}\ttext\n"
    for number, age in reversed(list(enumerate(AGES, 1)))
)
BASE = (
    'name = "people"\n[inference]\npermutations = 9\nbootstrap = 40\n'
    + "".join(f'[models.{name}]\nembeddings = "{name}.npz"\ntags.size = {name[1:]}\n' for name in MODELS)
    + '[models.plain]\nembeddings = "m1.npz"\n[[targets]]\nname = "IT"\nresponses = "sub-*_IT.npz"\n'
)
FACTS = '[participants]\nfile = "participants.tsv"\n'
GROUPS = """\
[[contrasts]]
name = "by <b>facts"
a = { model = "m200", target = "IT", layer = 2, participants = { group = "control" } }
b = { model = "m200", target = "IT", layer = 2, participants = { group = "patient" } }
"""
WITH_AGE = '[[trends]]\nname = "age"\nof = { model = "m200", target = "IT" }\nwith = "age"\n'
WITH_SIZE = '[[trends]]\nname = "size"\nof = { target = "IT" }\nwith = "size"\n'
TARGETS = """\
[[targets]]
name = "controls"
responses = "sub-0*_IT.npz"
[[targets]]
name = "patients"
responses = "sub-1*_IT.npz"
[[contrasts]]
name = "by targets"
a = { model = "m200", target = "controls", layer = 2 }
b = { model = "m200", target = "patients", layer = 2 }
[[contrasts]]
name = "some in both"
statistic = "depth"
a = { model = "m200", target = "IT" }
b = { model = "m200", target = "patients" }
[[contrasts]]
name = "both groups on both sides"
a = { model = "m200", target = ["controls", "patients"] }
b = { model = "m1", target = ["controls", "patients"] }
"""


def own_scores(distance="cosine", score=scipy_stats.spearmanr):
    layer = pdist(MODELS["m200"][1], distance)
    return np.array([score(layer, pdist(person, distance)).statistic for person in PEOPLE])


def welch(scores):
    return scipy_stats.ttest_ind(scores[:9], scores[9:], equal_var=False).pvalue


def create(folder, study):
    lab = Lab(folder)
    for name, layers in MODELS.items():
        np.savez(folder / f"{name}.npz", layers=layers, items=ITEMS)
    for number, responses in enumerate(PEOPLE, 1):
        np.savez(folder / f"sub-{number:02d}_IT.npz", responses=responses, items=ITEMS)
    lab.write("participants.tsv", TABLE)
    lab.write("study.toml", BASE + study)
    return lab


def named(lab, view):
    return {row["name"]: row for row in lab.rows("query", view)}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    lab = create(tmp_path_factory.mktemp("people"), TARGETS + FACTS + GROUPS + WITH_AGE + WITH_SIZE)
    lab.run()
    return lab


def test_groups_by_facts_and_by_targets_are_welchs_test_of_own_scores(done):
    scores = own_scores()
    rows = named(done, "contrasts")
    for row in (rows["by <b>facts"], rows["by targets"]):
        assert (row["compared"], row["n_participants_a"], row["n_participants_b"]) == ("own scores", 9, 5)
        assert (row["value_a"], row["value_b"]) == pytest.approx((scores[:9].mean(), scores[9:].mean()))
        assert row["p_participants_uncorrected"] == pytest.approx(welch(scores), rel=1e-4)
        assert row["significant"] and row["paired_participants"] == 0
    assert (rows["some in both"]["compared"], rows["some in both"]["paired_participants"]) == (
        "own scores",
        5,
    )
    assert rows["both groups on both sides"]["compared"] == "group scores"
    values = [row for row in done.rows("query", "contrast-participants") if row["name"] == "by targets"]
    assert [row["participant"] for row in values] == [f"sub-{number:02d}_IT" for number in range(1, 15)]
    assert [row["value"] for row in values] == pytest.approx(scores)


def test_trends_are_spearmans_and_are_corrected_among_themselves(done):
    rows = named(done, "trends")
    expected = scipy_stats.spearmanr(np.delete(AGES, 2), np.delete(own_scores(), 2))
    age = rows["age"]
    assert (age["n"], age["n_left_out"], age["across"], age["n_tests"]) == (13, 1, "participants", 2)
    assert (age["rho"], age["p_participants_uncorrected"]) == pytest.approx(expected)
    first = min(rows.values(), key=lambda row: row["p_uncorrected"])
    assert first["p"] == pytest.approx(2 * first["p_uncorrected"])

    best = dict(done.sql("SELECT model, adjusted_score FROM best_layers WHERE target = 'IT'"))
    points = {
        row["point"]: row["score"] for row in done.rows("query", "trend-points") if row["name"] == "size"
    }
    assert points == pytest.approx({name: best[name] for name in MODELS})
    size = rows["size"]
    assert (size["n"], size["n_left_out"], size["across"]) == (6, 1, "models")
    assert size["rho"] == pytest.approx(scipy_stats.spearmanr(range(6), list(points.values())).statistic)


@pytest.mark.slow
def test_the_report_says_what_was_compared(done):
    done("report", "--study", "people", "--output", "report.html")
    page = (done.folder / "report.html").read_text(encoding="utf-8")
    for words in (
        "from the own scores of 9 and of 5 participants",
        "Welch",
        "across 13 participants (1 left out)",
    ):
        assert words in page
    assert "by <b>facts" not in page


def test_the_figures_have_a_point_for_each_person_or_model(done):
    results = alignbase.open(done.warehouse.path)
    for name, sizes in (("groups", [9, 5, 14, 5, 9, 5]), ("trends", [13, 6])):
        figure = results.plot(name)
        marks = [line for axes in figure.axes for line in axes.lines if line.get_marker() != "None"]
        assert [len(line.get_xdata()) for line in marks] == sizes
        assert cut_off(figure) == []


@pytest.mark.parametrize(
    "change", ["trend_values SET score = -score", "planned_trends SET ci_high = 1, ci_low = -1"]
)
def test_a_trend_that_does_not_fit_its_points_or_its_interval_fails_its_check(done, tmp_path, change):
    lab = done.copy(tmp_path / "copy")
    lab.change(f"UPDATE {change}")
    assert "trends_match_points" in lab.fails("validate")


def test_a_changed_fact_moves_only_its_claim_and_results_outlast_their_artifacts(done, tmp_path):
    lab = done.copy(tmp_path / "copy")
    before = named(lab, "trends") | named(lab, "contrasts")
    lab.edit("\t21.0\t", "\t90\t", "participants.tsv")
    lab.run()
    after = named(lab, "trends") | named(lab, "contrasts")
    assert [name for name in before if before[name]["job_key"] != after[name]["job_key"]] == ["age"]
    assert after["age"]["rho"] > before["age"]["rho"]
    digest = lab.digest()
    shutil.rmtree(lab.warehouse.artifacts)
    lab.run("--only", "m1")
    assert lab.digest() == digest


def test_groups_are_compared_in_each_variant_and_by_encoding_models(tmp_path):
    by_encoding = GROUPS.replace("by <b>facts", "encoding") + 'measure = "encoding"\n[encoding]\nfolds = 3\n'
    varied = '[robustness]\ndistance = ["cosine", "euclidean"]\nmeasures = "pearson"\n'
    lab = create(tmp_path, FACTS + GROUPS + by_encoding + varied)
    lab.run("--only", "m200")
    found = dict(lab.sql("SELECT variant, p_participants FROM planned_contrasts WHERE variant <> ''"))
    expected = {
        f"{name}, pearson": welch(own_scores(name, scipy_stats.pearsonr)) for name in ("cosine", "euclidean")
    }
    assert found == pytest.approx(expected, rel=1e-4)
    scores = lab.sql(
        "SELECT score FROM participant_scores WHERE measure = 'encoding' AND layer = 2 ORDER BY participant"
    )
    found = named(lab, "contrasts")["encoding"]["p_participants_uncorrected"]
    assert found == pytest.approx(welch(np.ravel(scores)), rel=1e-4)


def test_raters_of_different_pairs_and_of_triplets_have_their_own_scores(tmp_path):
    rng = np.random.default_rng(1)
    layer = squareform(pdist(MODELS["m200"][1], "cosine"))
    ratings = ["participant,first,second,dissimilarity"]
    choices = ["participant,head,close,far"]
    expected = {"pairs": [], "triplets": []}
    for number, responses in enumerate(PEOPLE, 1):
        own = squareform(pdist(responses, "cosine"))
        pairs = rng.permutation(list(combinations(range(24), 2)))[:40]
        ratings += [f"{number},{ITEMS[a]},{ITEMS[b]},{own[a, b]}" for a, b in pairs]
        expected["pairs"].append(scipy_stats.spearmanr(layer[*pairs.T], own[*pairs.T]).statistic)
        shown = [rng.choice(24, 3, replace=False) for _ in range(60)]
        triplets = [(head, *sorted(others, key=own[head].__getitem__)) for head, *others in shown]
        choices += [",".join([str(number), *(ITEMS[item] for item in triplet)]) for triplet in triplets]
        expected["triplets"].append(np.mean([layer[a, b] < layer[a, c] for a, b, c in triplets]))
    targets = '[[targets]]\nname = "pairs"\nrdms = "pairs.csv"\n'
    targets += '[[targets]]\nname = "triplets"\ntriplets = "triplets.csv"\n'
    contrasts = "".join(GROUPS.replace("by <b>facts", name).replace("IT", name) for name in expected)
    lab = create(tmp_path, targets + FACTS + contrasts)
    lab.write("pairs.csv", "\n".join(ratings))
    lab.write("triplets.csv", "\n".join(choices))
    lab.run("--only", "m200")
    found = {name: row["p_participants_uncorrected"] for name, row in named(lab, "contrasts").items()}
    assert found == pytest.approx({name: welch(scores) for name, scores in expected.items()}, rel=1e-4)


def test_a_trend_without_results_keeps_its_row_and_counts(tmp_path):
    lab = create(tmp_path, FACTS + GROUPS + WITH_AGE + WITH_SIZE)
    lab.edit("sub-05\tcontrol", "sub-05\tcontrol.", "participants.tsv")
    lab.edit("bootstrap = 40", "bootstrap = 0")
    said = lab.run("--only", "m200").stderr
    assert "facts' leaves out 'sub-05_IT'" in said and "'age' leaves out 'sub-03_IT'" in said
    rows = named(lab, "trends")
    assert rows["size"]["reason"] == "m1 has no results under spearman"
    assert (rows["age"]["rho"] < 0, rows["age"]["p"], rows["age"]["n_tests"]) == (True, None, 2)


@pytest.mark.parametrize(
    ("study", "change", "message"),
    [
        (FACTS, None, "[participants] has no effect"),
        (GROUPS, None, "add `[participants]`"),
        (WITH_AGE, None, "'age' is no tag of its models, which have 'size'"),
        (WITH_AGE.replace("with =", "wiht ="), None, "Did you mean `with`?"),
        (FACTS + "missing = { note = 9 }\n" + GROUPS, None, "no effect on 'note'"),
        (FACTS + GROUPS, ("group", "kind"), "has no column 'group'"),
        (FACTS + GROUPS, ("sub-07", "sub-77"), "no row for 'sub-07_IT'"),
        (FACTS + GROUPS, ("sub-99", "sub-07"), "'sub-07' on lines 2 and 10"),
        (FACTS + GROUPS.replace('"patient"', '"ill"'), None, "nobody has group = 'ill'"),
        (FACTS + GROUPS.replace('group = "patient"', "age = 79"), None, "leaves 1 of the 14"),
        (FACTS + WITH_AGE, ("79.0", "89+"), "line 3: age is '89+'"),
        (FACTS + WITH_AGE, ("79.0", "-999"), "set missing = -999"),
        (FACTS + WITH_AGE.replace(" }", ", participants.age = [60, 72] }"), None, "needs 4 participants"),
        (FACTS + GROUPS + WITH_SIZE, ("note", "size"), "both a tag of the models and a column"),
        (WITH_SIZE.replace(" }", ', model = ["m1", "m2", "m4"] }'), None, "needs 4 models"),
        (WITH_SIZE.replace(" }", ', model = ["m1", "plain"] }'), None, "'plain', without the tag"),
        ('[models.x]\nembeddings = "m1.npz"\ntags.size = "7B"\n' + WITH_SIZE, None, "is '7B'"),
    ],
)
def test_mistakes_are_named_before_any_model_runs(tmp_path, monkeypatch, study, change, message):
    monkeypatch.delattr(model_sources.ModelSources, "extract")
    lab = create(tmp_path, study)
    if change:
        lab.edit(*change, "participants.tsv")
    assert message in lab.fails("run", "study.toml")


def test_two_people_who_are_not_paired_cannot_share_a_row(tmp_path):
    other = '[[targets]]\nname = "V1"\nresponses = "sub-*_IT.npz"\n'
    lab = create(tmp_path, other + FACTS + GROUPS.replace('"IT"', '"V1"', 1).replace("patient", "control"))
    lab.extend("paired = false")
    assert "are not paired, but both are 'sub-01'" in lab.fails("run", "study.toml", "--only", "m200")
