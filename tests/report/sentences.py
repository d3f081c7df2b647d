"""Reading Findings and Methods sentence by sentence, and checking each against the study file and the tables.

A sentence that no rule knows is a failure, so new words need a new rule.
"""

import math
import re
from dataclasses import dataclass
from functools import cache
from statistics import median

import pytest

import alignbase
from tests.report.reading import view

FINDINGS, METHODS = {}, {}
NUMBER = r"(−?[\d.]+)"
WHOM = {
    "both": "new items and new participants",
    "items": "new items, with these participants",
    "participants": "new participants, with these items",
}
MEASURES = {"Spearman's ρ": "spearman", "Pearson's r": "pearson", "Mutual k-NN overlap": "mutual-knn"}

_rows = cache(view)


@dataclass
class Study:
    """`file` is the study file as TOML reads it."""

    warehouse: object
    file: dict
    target: str | None = None  # the one that the sentences are at
    leader: dict | None = None

    def rows(self, source, where="true"):
        return list(_rows(self.warehouse, f"{source} WHERE study = ? AND ({where})", self.file["name"]))

    def best(self):
        return self.rows("best_layer", f"target = '{self.target}'")

    def setting(self, key, default):
        return self.file.get("inference", {}).get(key, default)

    def targets(self, test=lambda own: True):
        return {own["name"] for own in self.file["targets"] if test(own)}

    def has_layers(self):
        return bool(self.rows("rsa_scores", "layer > 1"))

    def name(self, row):
        inputs = {each["input"] for each in self.rows("best_layer", f"model = '{row['model']}'")}
        named = {each["input"] for each in self.rows("best_layer", "input <> 'precomputed'")}
        return row["model"] + f" ({row['input']})" * (
            len(inputs) > 1 or (len(named) > 1 and row["input"] in named)
        )

    def whom(self, row):
        (target,) = self.rows("study_targets", f"target = '{row['target']}'")
        return WHOM[row["resampled_over"]] if target["n_participants"] > 1 else "new items"


def read(text, rules, study):
    """Check every sentence, and return the names of the rules that were met."""
    met = []
    while text:
        pattern = next((each for each in rules if re.match(each + r"\.( |$)", text)), None)
        assert pattern, f"No rule knows: {text[:200]}"
        found = re.match(pattern + r"\.(?: |$)", text)
        rules[pattern](study, *found.groups())
        met.append(rules[pattern].__name__)
        text = text[found.end() :]
    return met


def rule(rules, pattern):
    return lambda check: rules.setdefault(pattern, check)


def listed(text):
    return re.split(r", (?![−\d])| and | or ", text) if text else []


def names(text):
    return {re.sub(r" \(\w+ condition\)", "", each) for each in listed(text)}


def rounds(text, value):
    assert float(text.replace("−", "-")) == pytest.approx(value, abs=0.00051)


def _check_score(study, row, text):
    found = re.fullmatch(
        rf"(?: at layers? (.+?) of (\d+))?(?: \((?:95% interval {NUMBER} to {NUMBER})?(?:, "
        rf")?(?:p (.) {NUMBER})?\))?",
        text,
    )
    at, n_layers, low, high, relation, p = found.groups()
    own = f"model = '{row['model']}' AND input = '{row['input']}' AND target = '{row['target']}'"
    layers = study.rows("rsa_scores", own)
    assert int(n_layers or 1) == len(layers)
    assert listed(at or "1") == [str(x["layer"]) for x in layers if x["rho"] == pytest.approx(row["rho"])]
    assert (low is None, p is None) == (row["ci_low"] is None, row["p"] is None)
    if low:
        rounds(low, row["ci_low"]), rounds(high, row["ci_high"])
    if p:
        assert (relation != "=") == (row["p"] == pytest.approx(1 / (study.setting("permutations", 0) + 1)))
        rounds(p, row["p"]) if relation == "=" else None
        assert relation == "=" or row["p"] <= float(p) < row["p"] + 0.001


@rule(
    FINDINGS,
    rf"On (\w+)(?: \(\w+ condition\))?, ([\w ()]+) scores( highest,)? ρ = {NUMBER}((?: at "
    r"[\w ,]+)?(?: \(.*?\))?)",
)
def highest(study, target, name, of_several, rho, rest):
    study.target = target
    study.leader, *others = sorted(study.best(), key=lambda row: -row["rho"])
    assert name == study.name(study.leader) and bool(of_several) == bool(others)
    assert all(row["rho"] < study.leader["rho"] for row in others)
    rounds(rho, study.leader["rho"])
    _check_score(study, study.leader, rest)


@rule(
    FINDINGS,
    rf"On (\w+)(?: \(\w+ condition\))?, there is a tie for the highest score, ρ = {NUMBER}, between (.*?\))",
)
def tie(study, target, rho, each):
    study.target = target
    tied = [row for row in study.best() if row["rho"] == max(x["rho"] for x in study.best())]
    study.leader = tied[0]
    assert len(tied) > 1
    rounds(rho, study.leader["rho"])
    for row, text in zip(tied, re.split(r"(?<=\)) and ", each), strict=True):
        assert text.startswith(study.name(row))
        _check_score(study, row, text.removeprefix(study.name(row)))


def _check_verdicts(study, text, rows):
    said = {}
    for verdict, models in re.findall(
        r"(not significant|significant|untested) for (.*?)(?=, and (?:not|un)|$)", text
    ):
        said |= {
            name: (verdict, value)
            for name, value in re.findall(rf"(?:^|, | and )(\w+(?: \([a-z]+\))?) \({NUMBER}", models)
        }
    assert set(said) == set(map(study.name, rows))
    for row in rows:
        verdict, value = said[study.name(row)]
        assert verdict == (
            "untested" if row["p"] is None else "significant" if row["p"] < 0.05 else "not significant"
        )
        rounds(value, row["score"])


@rule(FINDINGS, r"Otherwise ρ is (.*?\))")
def other_models(study, text):
    rows = study.rows("measure_best_layer", f"measure = 'spearman' AND target = '{study.target}'")
    _check_verdicts(study, text, [row for row in rows if row["score"] < study.leader["rho"]])


@rule(FINDINGS, rf"On (\w+)(?: \(\w+ condition\))?, by ({'|'.join(MEASURES)}), the score is (.*?\))")
def other_measure(study, target, measure, text):
    _check_verdicts(
        study,
        text,
        study.rows("measure_best_layer", f"measure = '{MEASURES[measure]}' AND target = '{target}'"),
    )


@rule(
    FINDINGS,
    rf"On (\w+)(?: \(\w+ condition\))?, by ({'|'.join(MEASURES)}), "
    rf"for ({'|'.join(WHOM.values())}|new items), (.*? is significantly ahead of .*?)",
)
def other_leads(study, target, measure, whom, text):
    own = f"measure = '{MEASURES[measure]}' AND target = '{target}'"
    best = study.rows("measure_best_layer", own)
    assert whom == study.whom(best[0])
    said = {
        (first, other)
        for clause in text.split("; ")
        for first, others in [clause.split(" is significantly ahead of ")]
        for other in listed(others)
    }
    tests = study.rows("comparisons_both_ways", f"{own} AND p < 0.05 AND adjusted_difference > 0")
    found = {
        tuple(study.name({"model": row[f"model_{x}"], "input": row[f"input_{x}"]}) for x in "ab")
        for row in tests
    }
    told = study.name(max(best, key=lambda row: row["score"])) if MEASURES[measure] == "spearman" else None
    assert said == {pair for pair in found if told not in pair}


@rule(FINDINGS, r"The models' input is “(\w+)”")
def one_input(study, name):
    assert {row["input"] for row in study.rows("best_layer")} - {"precomputed"} == {name}


@rule(FINDINGS, "The p of a score is one-sided, and holds for new items(, with these participants)?")
def scores_p(study, of_group):
    assert study.setting("permutations", 0) and bool(of_group) == bool(
        study.rows("study_targets", "n_participants > 1")
    )


@rule(FINDINGS, "Intervals hold (for .*?)")
def intervals_hold(study, text):
    for clause in text.split("; "):
        whom, _, targets = clause.removeprefix("for ").partition(" on ")
        rows = [
            row
            for row in study.rows("best_layer", "ci_low IS NOT NULL")
            if not targets or row["target"] in names(targets)
        ]
        assert set(map(study.whom, rows)) == {whom}


@rule(
    FINDINGS,
    r"With (\w+) regressed out, the ρ of (\w+) is significant in (\d+) of (\d+) tests?, "
    r"and changes significantly in (\w+)",
)
def regressed_out(study, other, model, left, size, changed):
    rows = study.rows(
        "partial_correlations", f"model = '{model}' AND counterpart = '{other}' AND partial_p IS NOT NULL"
    )
    assert (int(left), int(size)) == (sum(row["partial_p"] < 0.05 for row in rows), len(rows))
    assert changed == str(sum(row["p"] < 0.05 for row in rows) or "none")


@rule(FINDINGS, r"Over all targets and measures, the significant tests are (.*?)\. The tables show them")
def tally(study, text):
    for view_name, name in (
        ("measure_best_layer", "models at"),
        ("measure_comparisons", "comparisons of models"),
    ):
        p = [row["p"] for row in study.rows(view_name, "p IS NOT NULL")]
        assert (f"{sum(own < 0.05 for own in p)} of {len(p)} {name}" in text) == bool(p)


@rule(METHODS, "The participants' agreement was tested by permuting each one's items")
def agreement(study):
    assert study.rows("noise_ceilings", "p IS NOT NULL")


@rule(FINDINGS, "That is not significantly above chance")
def chance(study):
    assert study.leader["p"] >= 0.05


@rule(FINDINGS, "The participants agree no more than by chance, so scores on it say little")
def unreliable(study):
    assert study.leader["reliable_target"] is False


@rule(FINDINGS, rf"For ({'|'.join(WHOM.values())}|new items)(, after Holm's correction)?, (.*?\])")
def lead(study, whom, holm, clauses):
    top, own = study.leader, f"target = '{study.target}' AND measure = 'spearman'"
    tests = study.rows(
        "comparisons_both_ways", f"{own} AND model_a = '{top['model']}' AND input_a = '{top['input']}'"
    )
    assert whom == study.whom(top) and bool(holm) == (tests[0]["n_tests"] > 1)
    said = {}
    for clause in clauses.split("; "):
        name = re.escape(study.name(top))
        side, rivals = re.fullmatch(
            rf"(?:{name} is significantly (ahead of|behind)|no difference was detected between "
            rf"{name} and) (.*)",
            clause,
        ).groups()
        said |= {
            each.partition(" [")[0]: (side, *re.findall(NUMBER, each.partition(" [")[2]))
            for each in listed(rivals)
        }
    for test in (each for each in tests if (each["difference"] or 0) > 0):
        side, low, high = said.pop(study.name({"model": test["model_b"], "input": test["input_b"]}))
        assert side == (
            None if test["p"] >= 0.05 else "ahead of" if test["adjusted_difference"] > 0 else "behind"
        )
        rounds(low, test["ci_low"]), rounds(high, test["ci_high"])
    assert said == {}


@rule(FINDINGS, "That does not show that they are equal")
def not_equal(study):
    assert study.rows("model_comparisons", f"target = '{study.target}' AND p >= 0.05")


@rule(FINDINGS, r"Its lead over (.*?\)) was not tested")
def untested_lead(study, rivals):
    assert not study.rows("model_comparisons", "p IS NOT NULL")
    others = [row for row in study.best() if row["rho"] < study.leader["rho"]]
    assert listed(rivals.replace("−", "-")) == [f"{study.name(row)} (ρ = {row['rho']:.3f})" for row in others]


@rule(FINDINGS, "Tests( and intervals)? allow for picking each model's best layer")
def picking(study, intervals):
    assert bool(intervals) == bool(study.rows("best_layer", "ci_low IS NOT NULL"))
    assert study.has_layers() and study.rows("best_layer", "coalesce(p, ci_low) IS NOT NULL")


@rule(FINDINGS, "Square brackets hold the 95% interval of the leader's lead")
def brackets(study):
    assert study.rows("model_comparisons", "ci_low IS NOT NULL")


@rule(FINDINGS, "It is not corrected, so it can miss 0 where the corrected test finds no difference")
def uncorrected(study):
    assert study.rows("model_comparisons", "n_tests > 1")


@rule(FINDINGS, "A score's p does not allow for picking the best model")
def picking_models(study):
    assert study.rows("best_layer", "p IS NOT NULL") and study.rows("model_comparisons")


@rule(FINDINGS, r"On (\w+)(?: \(\w+ condition\))?, the best model by ρ could be:? (.*?)")
def leaders(study, target, text):
    study.target, rows = target, study.rows("leaders", f"target = '{target}'")
    for unit, ending in (("both", ""), ("items", "_items"), ("participants", "_participants")):
        if rows[0][f"could_be_best{ending}"] is not None:
            own = re.search(f"for {WHOM[unit]}, ([^;]*)", text)[1] if text.startswith("for ") else text
            every, named = {study.name(row) for row in rows}, set(listed(own.removeprefix("any but ")))
            is_all = own == ("either" if len(rows) == 2 else f"any of the {len(rows)}")
            left = every if is_all else every - named if own.startswith("any but ") else named
            assert left == {study.name(row) for row in rows if row[f"could_be_best{ending}"]}


@rule(FINDINGS, rf"A true difference (?:under about {NUMBER}|as large as 1) would often be missed")
def resolvable(study, size):
    rows = study.rows("model_comparisons", f"target = '{study.target}' AND resolvable IS NOT NULL")
    rounds(size or "1", min(median(row["resolvable"] for row in rows), 1))


@rule(
    FINDINGS,
    "A model is ruled out as the best by one-sided tests .*? no difference from the leader was detected",
)
def ruled_out(study):
    assert study.rows("leaders", "NOT could_be_best") and study.rows("model_comparisons", "p >= 0.05")


@rule(
    FINDINGS,
    r"In (\d+) comparisons? of ρ with its counterpart (\w+), (\w+) is significantly ahead in "
    r"(\w+) and behind in (\w+)",
)
def counterpart(study, size, other, model, ahead, behind):
    assert study.file["models"][model]["counterpart"] == other
    rows = study.rows("counterpart_comparisons")
    signs = [row["adjusted_difference"] > 0 for row in rows if row["p"] < 0.05]
    assert (size, ahead, behind) == tuple(
        str(x or "none") for x in (len(rows), sum(signs), len(signs) - sum(signs))
    )


@rule(
    METHODS,
    r"We compared (.*?) with (\d+) targets? by representational similarity analysis \(.*?\), on (.*?)",
)
def compared(study, models, n_targets, sizes):
    best = study.rows("best_layer")
    assert set(listed(models)) == {f"{row['model']} (precomputed)" for row in best}
    assert int(n_targets) == len({row["target"] for row in best})
    for size, targets in re.findall(r"(\d+) items(?: for (.*?))?(?=(?:,| and) \d|$)", sizes):
        assert {row["n_items"] for row in best if not targets or row["target"] in names(targets)} == {
            int(size)
        }


@rule(METHODS, "The items were taken to be independent")
def independent(study):
    assert {row["unit"] for row in study.rows("study_designs")} == {"item"}


@rule(METHODS, r"(\w+) kept the items with (\w+) = (\w+)")
def subset(study, target, column, value):
    assert target in study.targets(lambda own: own.get("subset") == {column: value})


@rule(METHODS, r"The representational dissimilarity matrices \(RDMs\) of (.*?)")
def model_rdms(study, text):
    for clause in text.split("; those of "):
        models, distance = re.fullmatch(
            r"(.*?) (?:were computed by (\w+) distance|came ready-made)", clause
        ).groups()
        for name in study.file["models"] if models == "the models" else listed(models):
            own = study.file | study.file["models"][name]
            assert (distance or "").lower() == ("" if "rdms" in own else own.get("distance", "cosine"))


@rule(METHODS, r"Each (feature|channel) of (.*?) was first z-scored over the items")
def standardized(study, kind, whose):
    assert study.file["standardize"]
    models = {name for name, own in study.file["models"].items() if "embeddings" in own}
    assert names(whose) == (models if kind == "feature" else study.targets(lambda own: "responses" in own))


@rule(
    METHODS,
    r"The target (\w+)(?: \(\w+ condition\))? was layer (\d+) of (\w+) \(precomputed\)(?: on the \w+ input)?",
)
def model_target(study, target, layer, model):
    assert study.targets(lambda own: (own.get("model"), own.get("layer")) == (model, int(layer))) == {target}


@rule(METHODS, r"The models' inputs were (.*?), each scored by itself")
def inputs(study, text):
    named = {row["input"] for row in study.rows("best_layer", "input <> 'precomputed'")}
    assert {name.strip("“”") for name in listed(text)} == named


@rule(METHODS, r"The number of layers was (.*?)")
def layer_counts(study, text):
    said = {
        name: int(n) for each in text.split("; ") for n, own in [each.split(" for ")] for name in listed(own)
    }
    assert said == {
        row["model"]: row["layer"] for row in study.rows("rsa_scores", "layer > 1) ORDER BY (layer")
    }


@rule(METHODS, r"For Mutual k-NN overlap, a group's score is the mean of its participants' scores")
def mean_of_scores(study):
    rows = study.rows("measure_scores", "measure = 'mutual-knn' AND target = 'V1' AND score IS NOT NULL")
    assert rows and all(row["score"] == pytest.approx(row["participant_mean"]) for row in rows)


@rule(METHODS, r"For ([\w ,()]+) we read (\d+) ready-made RDMs?(?: each)?(?:, made with (.*?))?")
def ready_made(study, targets, size, made_with):
    assert names(targets) <= study.targets(lambda own: "rdms" in own and own.get("made_with") == made_with)
    assert {x["n_participants"] for x in study.rows("study_targets") if x["target"] in names(targets)} == {
        int(size)
    }


@rule(
    METHODS,
    r"For ([\w ,()]+), RDMs were computed by (\w+) distance from the responses of (\d+) "
    r"participants? \((\d+) channels\)",
)
def responses(study, targets, distance, people, channels):
    assert names(targets) == study.targets(lambda own: "responses" in own)
    assert (distance.lower(), people, channels) == (study.file.get("distance", "cosine"), "3", "6")


@rule(METHODS, r"The similarities of (.*?) were subtracted from their largest, to give dissimilarities")
def similarities(study, targets):
    assert names(targets) == study.targets(lambda own: own.get("values") == "similarity")


@rule(METHODS, r"Each participant's RDM of (.*?) was divided by its standard deviation")
def normalised(study, targets):
    assert names(targets) == study.targets(lambda own: own.get("pooling") == "normalised")


def _check_pooling(study, against):
    pooled = {row["n_participants"] > 1 for row in study.rows("study_targets")}
    assert ("the mean of" in against, "the target's" in against) == (True in pooled, False in pooled)


@rule(METHODS, r"A layer's score is Spearman's ρ between the upper triangles of its RDM and of (.*?)")
def whole_triangles(study, against):
    _check_pooling(study, against)
    assert not study.rows("best_layer", "2 * n_pairs <> n_items * (n_items - 1)")


@rule(
    METHODS,
    r"A layer's score is Spearman's ρ between its RDM and (.*?), on the pairs of items "
    r"that both have \((\d+) of (\d+) for .*?\)",
)
def some_pairs(study, against, used, every):
    _check_pooling(study, against)
    found = {(row["n_pairs"], math.comb(row["n_items"], 2)) for row in study.rows("best_layer")}
    assert found == {(int(used), int(every))} and used != every


@rule(
    METHODS,
    r"Layers were also scored by the overlap of each item's (\d+) nearest neighbours .*? and Pearson's r",
)
def measures(study, neighbours):
    assert set(study.setting("measures", [])) == {"pearson", "mutual-knn"}
    assert int(neighbours) == study.setting("neighbours", 10)


@rule(METHODS, "Ready-made RDMs have no features, and so no score by Mutual k-NN overlap")
def without_features(study):
    assert study.rows("best_layer", "model = 'ready'")
    assert not study.rows("measure_scores", "model = 'ready' AND measure = 'mutual-knn'")


@rule(
    METHODS,
    r"One-sided p-values come from (.*?) permutations of the items \(Mantel, 1967\)(; a "
    r"best layer's .*? layers)?",
)
def permutations(study, counts, of_best):
    asked = study.setting("permutations", 0)
    orders = {math.factorial(row["n_items"]) for row in study.rows("best_layer")}
    assert set(listed(counts)) == {f"all {each}" if each <= asked else str(asked) for each in orders}
    assert asked and bool(of_best) == study.has_layers()


@rule(
    METHODS,
    r"The 95% intervals come from (\d+) bootstrap draws over (.*?) \(Schütt et al., "
    r"2023\)(; those of best .*? layer)?",
)
def bootstrap(study, draws, units, of_best):
    assert int(draws) == study.setting("bootstrap", 0) > 0 and bool(of_best) == study.has_layers()
    for clause in units.split(", and over "):
        unit, _, targets = clause.partition(" for ")
        rows = [row for row in study.rows("best_layer") if not targets or row["target"] in names(targets)]
        assert {row["resampled_over"] for row in rows} == {unit.split()[0]}


@rule(METHODS, r"No resampling (.*?) were computed for the scores")
def skipped(study, what):
    keys = {"p-values": "permutations", "intervals": "bootstrap"}
    assert listed(what) == [name for name, key in keys.items() if not study.setting(key, 0)]


@rule(METHODS, r"Noise ceilings \(Nili et al., 2014\) .*? per-participant scores")
def ceilings(study):
    assert study.rows("noise_ceilings", "n_participants > 1 AND lower IS NOT NULL")


@rule(
    METHODS,
    r"Models were compared( at their best layers)? by a paired bootstrap, two-sided(, with Holm's .*?\))?",
)
def comparisons(study, at_best, holm):
    tests = study.rows("model_comparisons", "p IS NOT NULL")
    assert (bool(at_best), bool(holm)) == (study.has_layers(), max(row["n_tests"] for row in tests) > 1)


@rule(METHODS, r"The selection bias of each best layer was first removed by data fission .*? the true best")
def fission(study):
    assert study.rows("model_comparisons", "abs(adjusted_difference - difference) > 1e-4")


@rule(
    METHODS,
    r"(?:Each test|On (.*?), each test) was made for .*?\(p_participants\)",
)
def three_tests(study, which):
    lacking = study.rows("model_comparisons", "p_items IS NULL OR p_participants IS NULL")
    assert len(lacking) < len(study.rows("model_comparisons")) and bool(lacking) == bool(which)
    whole = study.rows("model_comparisons", "p_items IS NOT NULL AND p_participants IS NOT NULL")
    assert not which or names(which) == {row["target"] for row in whole}


@rule(
    METHODS,
    r"A model was ruled out as the best if a rival was ahead of it in a one-sided test(, "
    r"with Bonferroni's .*? rivals)?",
)
def ruling_out(study, corrected):
    assert bool(corrected) == (
        max(row["n_rivals"] for row in study.rows("leaders", "p_best IS NOT NULL")) > 1
    )


@rule(METHODS, "Resolvable differences are those .*? 80% power")
def power(study):
    assert study.rows("model_comparisons", "resolvable IS NOT NULL")


@rule(METHODS, r"For partial Spearman correlations \((\w+) given (\w+), .*? the residuals")
def partial(study, model, other):
    assert study.file["models"][model]["counterpart"] == other
    assert study.rows("partial_correlations", "partial_rho IS NOT NULL")


@rule(METHODS, r"The study ran in alignbase ([\d.]+), with seed (\d+)")
def software(study, version, seed):
    assert (version, int(seed)) == (alignbase.__version__, study.file.get("seed", 0))
