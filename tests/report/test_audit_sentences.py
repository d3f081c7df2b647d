"""Every sentence of an audit's Findings and Methods, in many settings, against the tables of its run."""

import re
import shutil
from dataclasses import replace
from itertools import product
from statistics import mean

import duckdb
import polars as pl
import pytest
from PIL import Image

from alignbase.queries.records import records
from alignbase.queries.wording import NOT_HUMAN
from alignbase.report import audit
from alignbase.report.run import Run
from alignbase.schema.warehouse import Warehouse
from tests import tiny_models
from tests.ingest.meshes.shapes import write_chairs
from tests.report.made_up_audits import SETTINGS, store_audit, warehouse_with

CLAIMS = {}
ALWAYS = "audited"
SCORED = f"{ALWAYS} score pairs"
MEASURED = f"{SCORED} means pairings convergence prompts not_human"
JUDGED = f"{MEASURED} intervals verdicts offer rates by_rank gate_rule paper_rule"
PROVISIONAL = "provisional provisional_advice"
RATED = "match people compared"
EXPECTED = {
    "many": f"{JUDGED} core unjudged_axes unjudged unmeasured substitute substitute_rule {PROVISIONAL}",
    "no draws": f"{MEASURED} core unjudged no_intervals {RATED} no_trend",
    "one encoder": f"{SCORED} nothing unmeasured {RATED} unrated permutations match_intervals",
    "one category": f"{JUDGED} sampled on_a_sample unjudged_axes unjudged_pair unmeasured substitute "
    f"substitute_rule {RATED} unrated trend trend_rule permutations match_intervals",
    "few objects": f"{ALWAYS} nothing unjudged unmeasured",
    "few controls": f"{MEASURED} intervals unjudged unmeasured rates paper_rule",
    "twins": f"{JUDGED} core {PROVISIONAL}",
}


class Stored:
    """A run's sentences, and its tables as they were stored, past all views."""

    def __init__(self, warehouse, study):
        with warehouse.read() as connection:
            runs = "current_runs JOIN runs USING (run_id, study, source) JOIN studies USING (run_id)"
            (self.record,) = records(connection.sql(f"FROM {runs} WHERE study = '{study}'"))
            run = Run(warehouse, connection, self.record)
            text = " ".join([*audit.findings(run), *audit.methods(run)])
            self.every, self.objects, self.encoders, self.validity, self.trend = (
                connection.sql(f"FROM audit_{name} WHERE run_id = {run.id}").pl()
                for name in ("convergence", "objects", "encoders", "validity", "validity_trend")
            )
        self.sentences = re.split(r"(?<=\.) ", re.sub("[\u2068\u2069]", "", text).replace("−", "-"))
        self.axes = self.every.filter(prompt="bipolar")
        self.measured = self.axes.drop_nulls("rho")
        self.offered = self.axes.filter(pl.col("tier") != "irrelevant")
        self.consensus = self.validity.filter(pl.col("encoder").is_null())

    def check(self):
        """Check each sentence, and return the kinds that there were."""
        kinds = set()
        for sentence in self.sentences:
            found = [
                (test, match) for pattern, test in CLAIMS.items() if (match := pattern.fullmatch(sentence))
            ]
            assert len(found) == 1, sentence
            ((test, match),) = found
            assert test(self, *match.groups()), sentence
            kinds.add(test.__name__)
        return kinds


def claim(pattern):
    return lambda test: CLAIMS.setdefault(re.compile(pattern + r"\."), test)


def listed(text):
    return re.split(", | and ", text)


@claim(r"The encoders' mean convergence is (.*?)(, counting an axis once in each category)?")
def means(run, parts, several):
    tiers = run.measured.group_by("tier").agg(pl.col("rho").mean(), pl.len()).rows()
    expected = {f"{rho:z.3f} on {size} {tier} axes" for tier, rho, size in tiers}
    return set(listed(parts)) == expected and bool(several) == (run.measured["category"].n_unique() > 1)


@claim(r"An affective axis converges better than an irrelevant one in (.*)% of pairings(, .* tie as half)?")
def pairings(run, share, ties):
    tiers = (run.measured.filter(tier=tier)["rho"].round(9) for tier in ("affective", "irrelevant"))
    wins = [(one > other) + (one == other) / 2 for one, other in product(*tiers)]
    return share == f"{100 * mean(wins):.1f}" and bool(ties) == (0.5 in wins)


@claim(r"On the shared core of affective axes, convergence runs from (\S+) for (.*) to (\S+) for (.*)")
def core(run, low, lowest, high, highest):
    rows = run.measured.filter("shared_core").group_by("category").agg(pl.col("rho").mean().round(3))
    ends = [(rows["rho"].min(), low, lowest), (rows["rho"].max(), high, highest)]
    return all(
        float(said) == value and listed(names) == sorted(rows.filter(rho=value)["category"])
        for value, said, names in ends
    )


@claim(r"Of (\d+) affective axes, the gate exposes (\d+), marks (\d+) as provisional and withholds (\d+)")
def verdicts(run, *counts):
    gate = run.axes.filter(tier="affective")["gate"].to_list()
    return list(map(int, counts)) == [len(gate), *map(gate.count, ("expose", "provisional", "withhold"))]


@claim(r"It has no verdict on the other (\d+)")
def unjudged_axes(run, count):
    return int(count) == run.axes.filter(tier="affective")["gate"].null_count()


@claim(r"For (\w+), offer (.*?)(, but no affective pair)?")
def offer(run, category, parts, none):
    run.own = run.offered.filter(category=category)
    said = [
        (tier, axis)
        for part in parts.split(", and ")
        for tier, names in re.findall(r"^the (\w+) pairs? (.*)", part)
        for axis in listed(names)
    ]
    exposed = run.own.filter(gate="expose").sort("tier", -pl.col("rho"), "axis")
    return said == exposed["tier", "axis"].rows() and bool(none) == ("affective" not in exposed["tier"])


@claim(r"(\d+) (?:pair is|pairs are) provisional")
def provisional(run, count):
    return int(count) == len(run.own.filter(gate="provisional"))


@claim(r"The substitute for (\S+) is (\S+), with “(.*)” for “(.*)” \(their orders correlate at (.*)\)")
def substitute(run, weak, strong, pole, positive, strength):
    (row,) = run.own.filter(axis=weak, positive=positive, substitute=strong).to_dicts()
    rho = row["substitute_rho"]
    return pole == strong.split("-")[rho < 0] and strength == f"{abs(rho):.2f}"


@claim(r"There is no verdict on (.*?): (.*)")
def unjudged_pair(run, axes, reason):
    return listed(axes) == run.own.filter(pl.col("gate").is_null(), reason=reason)["axis"].to_list()


@claim(r"No pair has a verdict for (.*?): (.*)")
def unjudged(run, categories, reasons):
    rows = run.offered.filter(pl.col("category").is_in(listed(categories)))
    return rows["gate"].is_null().all() and set(rows["reason"]) == set(reasons.split("; "))


@claim(r"A provisional pair converges better than a typical .*|Do not offer it until people have .*")
def provisional_advice(run):
    rows = run.offered.filter(gate="provisional")
    return len(rows) and (rows["rho"] > rows["null_median"]).all()


@claim(r"Among the irrelevant axes, which serve as controls, (.*)")
def rates(run, parts):
    controls = run.axes.filter(tier="irrelevant")
    rules = {"the gate": controls["gate"], "the shape paper's rule": controls["gate_paper"]}
    return listed(parts) == [
        f"{rule} exposes {(own == 'expose').sum()} of {own.count()}"
        for rule, own in rules.items()
        if own.count()
    ]


@claim(r"The gate goes by rank, and so lets up to 5% of them pass")
def by_rank(run):
    return (run.axes.filter(tier="irrelevant")["gate"] == "expose").mean() <= 0.05


@claim(r"No convergence could be measured(?:: (.*))?")
def nothing(run, reason):
    reasons = set(run.axes["reason"])
    return run.measured.is_empty() and (reasons == {reason} if reason else len(reasons) > 1)


@claim(r"On (\d+) rated ax[ie]s, the (?:mean )?ρ with people is (.*)")
def match(run, count, parts):
    rows = run.validity.drop_nulls("rho").fill_null("the encoders' consensus")
    rows = rows.filter(encoder="A") if len(run.encoders) == 1 else rows
    expected = {
        f"{rho:z.3f} for {name}" + f" (on {size} of them)" * (size != int(count))
        for name, rho, size in rows.group_by("encoder").agg(pl.col("rho").mean(), pl.len()).rows()
    }
    return int(count) == run.consensus["rho"].count() and set(listed(parts)) == expected


@claim(r"(\d+) rated ax[ie]s could not be compared with people: (.*)")
def unrated(run, count, reason):
    return int(count) == len(run.consensus.filter(reason=reason))


@claim(r"Whether convergence predicts the match with people was not tested: (.*)")
def no_trend(run, reason):
    return run.trend["rho", "reason"].rows() == [(None, reason)]


@claim(r"Over (\d+) distinct axes, .* correlate at ρ = (\S+) \(95% interval (\S+) to (\S+), p = (\S+)\)")
def trend(run, *numbers):
    stored = run.trend["axes", "rho", "ci_low", "ci_high", "p"].row(0)
    return tuple(map(float, numbers)) == pytest.approx(stored, abs=0.0005)


@claim(r"We audited (\d+) encoders?, (.*), on (\d+) objects in (\d+) categor(?:y|ies) \((.*)\)")
def audited(run, encoders, names, objects, categories, sizes):
    used = run.objects.filter(status="used")["category"].value_counts().sort("category")
    return (
        set(re.findall(r"(\w+) \(", names)) == set(run.encoders["encoder"])
        and [int(encoders), int(objects), int(categories)]
        == [len(run.encoders), used["count"].sum(), len(used)]
        and listed(sizes) == [f"{name}: {size}" for name, size in used.rows()]
    )


@claim(r"We sampled (\d+) of the (\d+) objects of chair at random, with seed (\d+)")
def sampled(run, drawn, total, seed):
    return on_a_sample(run, drawn, total) and int(seed) == run.record["seed"]


@claim(r"These results rest on a random sample: (\d+) of the (\d+) objects of chair")
def on_a_sample(run, drawn, total):
    statuses = dict(run.objects["status"].value_counts().rows())
    is_whole = int(total) == SETTINGS[run.record["study"]]["sizes"]["chair"]
    return is_whole and statuses == {"used": int(drawn), "not sampled": int(total) - int(drawn)}


@claim(r"An object's score on an axis is the cosine .*")
def score(run):
    return run.axes["objects"].max() >= 10


@claim(r"There were (.*) pairs of adjectives(, not all of them in every category)?")
def pairs(run, parts, some):
    sizes = run.axes.group_by("tier").agg(pl.col("axis").n_unique()).sort("tier").rows()
    uneven = run.axes["axis"].value_counts()["count"].min() < run.axes["category"].n_unique()
    return listed(parts) == [f"{size} {tier}" for tier, size in sizes] and bool(some) == uneven


@claim(r"Convergence is Spearman's ρ across a category's objects, (between the two|averaged over) .*")
def convergence(run, how):
    return len(run.measured) and (how == "between the two") == (len(run.encoders) == 2)


@claim(r"Its 95% intervals are percentiles of (\d+) bootstrap draws over objects(, less those .*)?")
def intervals(run, draws, less):
    return int(draws) == run.record["bootstrap"] and bool(less) == bool(run.every["degenerate_draws"].sum())


@claim(r"No intervals were computed, and so no verdicts")
def no_intervals(run):
    return run.every["ci_low"].count() == run.every["gate"].count() == run.every["gate_paper"].count() == 0


@claim(r"Convergence was also measured with (.*) prompts")
def prompts(run, names):
    return {"bipolar", *listed(names)} == set(run.every.drop_nulls("rho")["prompt"])


@claim(r"Convergence could not be measured on (\d+) ax[ie]s of (.*?): (.*)")
def unmeasured(run, count, categories, reason):
    rows = run.axes.filter(pl.col("rho").is_null(), reason=reason)
    return int(count) == len(rows) and set(listed(categories)) == set(rows["category"])


@claim(r"The gate compares an axis with .*|It withholds an axis that .*|Verdicts are not corrected .*")
def gate_rule(run):
    rows = run.axes.drop_nulls("gate").to_dicts()
    for row in rows:
        floor = max(row["null_median"], 0)
        assert (row["gate"] == "withhold") == (row["rho"] <= floor)
        assert (row["gate"] == "expose") == (row["p"] <= 0.05 and min(row["ci_low"], row["rho"]) > floor)
    return rows


@claim(r"The shape paper's rule exposes an axis whose interval lies above the irrelevant axes' mean")
def paper_rule(run):
    rows, null = run.axes.drop_nulls("gate_paper"), run.axes.filter(tier="irrelevant")["rho"].mean()
    return len(rows) and ((rows["gate_paper"] == "expose") == (rows["ci_low"] > null)).all()


@claim(r"A substitute is an exposed axis .*")
def substitute_rule(run):
    return run.axes["substitute"].count()


@claim(r"People's score for an object is the mean of its ratings( or, for pairwise choices, .*)?")
def people(run, choices):
    return bool(choices) == (run.record["study"] == "no draws")


@claim(r"(The encoder's scores|Each encoder's scores, and the encoders' mean percentile,) were compared .*")
def compared(run, whose):
    return whose.startswith("Each") == (len(run.encoders) > 1)


@claim(r"To relate that match to convergence, both were ranked within each category")
def trend_rule(run):
    return run.trend["rho"].count()


@claim(r"The p-values of the match .* at most (\S+) permutations of objects(, or of axes .*)?")
def permutations(run, count, of_axes):
    return count == f"{run.record['permutations']:,}" and bool(of_axes) == bool(run.trend["p"].count())


@claim(r"Its 95% intervals come from (\d+) bootstrap draws of objects(, or of axes .*)?")
def match_intervals(run, count, of_axes):
    return int(count) == run.record["bootstrap"] and bool(of_axes) == bool(run.trend["ci_low"].count())


@claim(NOT_HUMAN.removesuffix("."))
def not_human(run):
    return len(run.measured)


@pytest.mark.parametrize("setting", SETTINGS)
def test_each_sentence_follows_from_the_run_and_none_is_missing(tmp_path_factory, setting):
    run = Stored(warehouse_with(tmp_path_factory, setting), setting)
    assert run.check() == set(EXPECTED[setting].split())
    # Every category is either told what to offer, or why not.
    told = " ".join(each for each in run.sentences if each.startswith(("For ", "No pair has a verdict")))
    assert all(category in told for category in run.axes["category"]) or setting == "one encoder"


def test_categories_that_tie_are_all_named(tmp_path_factory):
    sentences = Stored(warehouse_with(tmp_path_factory, "twins"), "twins").sentences
    (sentence,) = (each for each in sentences if "shared core" in each)
    assert "for chair and table" in sentence


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            "UPDATE audit_summaries SET value = 0.5 WHERE statistic = 'shared_core_convergence'",
            "On the shared core of affective axes, convergence is 0.500 for chair, sofa and table.",
        ),
        (
            "UPDATE audit_convergence SET shared_core = true WHERE axis = 'plush-rigid'",
            "On the shared core of affective axes, which here differs between categories, convergence runs",
        ),
        ("UPDATE audit_summaries SET value = 0.9999 WHERE statistic = 'common_language'", "in 99.9% of"),
        ("UPDATE audit_convergence SET gate = 'withhold'", "For sofa, there is no pair to offer."),
        ("UPDATE audit_convergence SET degenerate_draws = 1", "less those in which it was undefined."),
    ],
    ids=["all tie", "cores differ", "nearly always", "nothing exposed", "undefined draws"],
)
def test_rare_results_have_their_own_words(tmp_path_factory, tmp_path, change, words):
    copy = Warehouse(shutil.copy(warehouse_with(tmp_path_factory, "twins").path, tmp_path))
    with duckdb.connect(copy.path) as connection:
        connection.execute(change)
    assert words in " ".join(Stored(copy, "twins").sentences)


@pytest.mark.slow
def test_methods_say_which_encoders_saw_renders_or_ready_made_pictures(tmp_path_factory, tmp_path):
    english = "positive,negative\nplush,rigid\n"

    def meshes(folder, categories):
        (folder / "pairs.csv").write_text(english)
        write_chairs(folder / "meshes/chair", 10)
        shutil.copy(folder / "meshes/chair/0.obj", folder / "meshes/chair/10.obj")
        return [replace(categories[0], objects=list(map(str, range(11))))]

    warehouse = warehouse_with(tmp_path_factory)
    seeing = f"[models.Seeing]\nid = '{tiny_models.build('siglip', tmp_path / 'siglip')}'\n"
    models = f"{seeing}[models.Gone]\nid = '{tmp_path / 'gone'}'"
    settings = f'meshes = "meshes"\nimage_size = 32\n{models}'
    store_audit(warehouse, "rendered", {"chair": 11}, encoders="A", audit=settings, change=meshes)
    sentences = Stored(warehouse, "rendered").sentences
    start = next(place for place, each in enumerate(sentences) if each.startswith("We audited 2 encoders"))
    assert sentences[start].endswith("and A (precomputed), on 10 objects in 1 category (chair: 10).")
    assert sentences[start + 1 : start + 4] == [
        "The study also named Gone, which gave no results.",
        "We left out 1 duplicate object.",
        "For Seeing, each mesh was rendered in matte grey from eight viewpoints, at 32 pixels a side.",
    ]

    def pictures(folder, categories):
        (folder / "pairs.csv").write_text(english)
        for shade, name in enumerate(categories[0].objects):
            (folder / "views/chair" / name).mkdir(parents=True)
            Image.new("L", (8, 8), 20 * shade).save(folder / "views/chair" / name / "0.png")
        return [replace(categories[0], encoders={})]

    store_audit(warehouse, "pictured", {"chair": 3}, audit=f'views = "views"\n{seeing}', change=pictures)
    sentences = Stored(warehouse, "pictured").sentences
    assert "Each object was shown in ready-made pictures." in sentences
    assert not any("rendered" in each for each in sentences)
