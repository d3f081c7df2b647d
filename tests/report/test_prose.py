"""Findings and Methods say what ran, under many settings."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from alignbase import measures, report
from alignbase.compute.models import registry
from alignbase.ingest.downloads.public_data import SOURCES, read_registry
from alignbase.report import credits
from alignbase.report.citations import bibliography, cited
from alignbase.report.findings import cautions, findings
from alignbase.report.run import current_runs
from alignbase.report.sections import result_tables
from tests.lab import ITEMS, Lab, noisy
from tests.report.sentences import FINDINGS, METHODS, Study, read

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prose")]

IT = 'name = "IT"\ncondition = "picture"\nrdms = "brain/p*.npy"\n'
DRAWS = "permutations = 199\nbootstrap = 100"


def study(name, models, targets, inference=DRAWS, top=""):
    """`models` gives each one's keys, or the file of its embeddings. All rows follow items.txt."""
    text = f'name = "{name}"\n{top}\n[inference]\n{inference}\n'
    for model, keys in models.items():
        keys = keys if "=" in keys else f'embeddings = "{keys}.npy"'
        text += f'[models.{model}]\n{keys}\nitems = "items.txt"\n'
    for keys in targets:
        text += f"[[targets]]\n{keys}\n" + 'items = "items.txt"\n' * ("model =" not in keys)
    return text


GOOD = 'embeddings = "good.npy"\ncounterpart = "pixels"\ninputs = ["word"]'
STUDIES = {
    "usual": study(
        "usual",
        {"good": GOOD, "pixels": 'embeddings = "poor.npy"\ninputs = ["word", "sentence"]', "fair": "fair"},
        [IT],
    ),
    "untested": study("untested", {"good": "good", "poor": "poor"}, [IT], "permutations = 0\nbootstrap = 0"),
    "flat": study(
        "flat",
        {"one": "one", "other": "other"},
        [IT],
        'permutations = 0\nbootstrap = 50\nresample = "items"',
        "seed = 7",
    ),
    "tied": study("tied", {"good": "repeated", "twin": "repeated", "poor": "poor"}, [IT]),
    "gaps": study(
        "gaps",
        {"unrelated": "unrelated"},
        [
            'name = "rated"\nrdms = "gaps.npy"\nvalues = "similarity"\npooling = '
            '"normalised"\nmade_with = "a slider"'
        ],
        "permutations = 99\nbootstrap = 0",
    ),
    "mixed": study(
        "mixed",
        {
            "good": "good",
            "ready": 'rdms = "brain/p1.npy"',
            "lumpy": 'embeddings = "lumpy.npy"\ndistance = "cosine"',
        },
        [
            'name = "V1"\nresponses = "responses.npy"',
            'name = "few"\nrdms = "brain/p2.npy"\nsubset = { half = "first" }',
            'name = "noise"\nrdms = "noise.npy"',
            'name = "peer"\nmodel = "good"\nlayer = 2',
        ],
        'permutations = 999\nbootstrap = 60\nmeasures = ["pearson", "mutual-knn"]\nneighbours = 3',
        'distance = "euclidean"\nstandardize = true\n[items]\nfile = "facts.csv"',
    ),
}
# What each must say, and must not, by the names of the rules.
EXPECTED = {
    "usual": (
        "highest lead not_equal leaders counterpart whole_triangles fission three_tests partial",
        "tie",
    ),
    "untested": ("highest untested_lead skipped", "lead leaders comparisons bootstrap permutations picking"),
    "flat": (
        "highest lead skipped bootstrap comparisons",
        "fission picking permutations three_tests uncorrected",
    ),
    "tied": ("tie lead", "highest"),
    "gaps": (
        "chance some_pairs similarities normalised ready_made skipped",
        "whole_triangles comparisons brackets",
    ),
    "mixed": ("unreliable subset standardized model_target responses measures three_tests", "skipped"),
}


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    lab, rng = Lab.create(tmp_path_factory.mktemp("prose") / "lab"), np.random.default_rng(0)
    lumpy = noisy([1], seed=7)
    lumpy[:, :6] = lumpy[:, :1]  # It cannot tell the items of the subset apart.
    similar = 3 - np.array([squareform(pdist(each, "cosine")) for each in noisy([0.5, 0.5], seed=8)])
    similar[:, :4, 4:9] = similar[:, 4:9, :4] = np.nan
    arrays = {
        "fair": noisy([0.4, 1], seed=4),
        "one": noisy([0.2], seed=5),
        "other": noisy([5], seed=6),
        "repeated": lab.load("good.npy")[[0, 1, 1]],
        "unrelated": np.random.default_rng(1).normal(size=(2, len(ITEMS), 6)),
        "lumpy": lumpy,
        "gaps": similar,
        "responses": noisy([0.5] * 3, seed=9),
        "noise": [pdist(each) for each in rng.normal(size=(3, len(ITEMS), 5))],
    }
    for name, array in arrays.items():
        lab.save(f"{name}.npy", array)
    lab.write(
        "facts.csv",
        "item,half\n" + "".join(f"{x},{'first' if at < 6 else 'second'}\n" for at, x in enumerate(ITEMS)),
    )
    for name, text in STUDIES.items():
        lab.write(f"{name}.toml", text)
        lab("run", f"{name}.toml", status=int(name == "mixed"))  # where lumpy has no score on one target
    return lab


@pytest.fixture(scope="module")
def runs(varied):
    with varied.warehouse.read() as connection:
        yield {run.study: run for run in current_runs(varied.warehouse, connection)}


@pytest.mark.parametrize("name", STUDIES)
def test_each_sentence_follows_from_the_run(varied, runs, name):
    facts = Study(varied.warehouse, tomllib.loads(STUDIES[name]))
    met = read(" ".join(findings(runs[name])), FINDINGS, facts)
    met += read(varied("methods", "--study", name).stdout.partition("\n")[0], METHODS, facts)
    said, unsaid = (set(each.split()) for each in EXPECTED[name])
    assert (said - set(met), unsaid & set(met)) == (set(), set())
    assert met.count("highest") + met.count("tie") == len(facts.file["targets"])


def test_a_model_without_a_score_on_one_target_is_named(runs):
    assert {re.split(r": constant| \(failed", each)[0] for each in cautions(runs["mixed"])} == {
        "Some results are missing for lumpy on the precomputed input",
        "On few, there is no score for lumpy",
        "On few, there is no score by Pearson's r for lumpy",
    }
    assert list(cautions(runs["usual"])) == []
    (table,) = [
        x for x in result_tables(runs["mixed"], False) if x and x["title"] == "Layers without a score"
    ]
    assert {row[0] for row in table["rows"]} == {"lumpy"}


@pytest.mark.parametrize(("name", "is_tested"), [("usual", True), ("untested", False), ("concepts", False)])
def test_tables_claim_only_the_tests_that_they_hold(runs, name, is_tested):
    tables = {table["title"]: table for table in result_tables(runs[name], False) if table}
    pairs = tables["Model against model"]
    words = " ".join([pairs["about"], *(column["comment"] for column in pairs["columns"])])
    assert ("bootstrap" in words, "p_items" in words) == (is_tested, is_tested)
    assert ("Which models could be the best" in tables) == is_tested
    captions = " ".join(table["about"] for table in tables.values())
    assert bool(re.search("interval|adjusted|bootstrap", captions)) == is_tested


def test_a_study_of_other_data_is_not_set_against_the_concept_paper(varied):
    varied("report", "--study", "usual")
    page = (varied.folder / "report.html").read_text(encoding="utf-8")
    own = page.partition('<section id="computed')[2].partition('<section id="views')[0]
    text = re.sub(r"<[^>]*>", " ", own)
    assert "counterpart pixels" in text and not re.findall(r".{0,40}(?:language-only|paper).{0,40}", text)


def test_methods_cite_what_they_use_and_list_only_that(varied):
    paragraph, _, references = varied("methods", "--study", "usual").stdout.partition("\n\nReferences\n\n")
    cites = set(re.findall(r"([A-Z]\w+)(?: et al\.)?, (\d{4})", paragraph))
    assert cites == set(re.findall(r"^(\w+),.*\((\d{4})\)\.", references, re.MULTILINE))
    assert ("Leiner", "2023") in cites and "Leiner" not in varied("methods", "--study", "untested").stdout


def test_latex_cites_the_keys_of_the_bibtex_file(varied):
    for name in ("methods.tex", "methods.bib"):
        assert "the methods of mixed" in varied("methods", "--output", name).stderr
    tex, bib = ((varied.folder / f"methods.{x}").read_text(encoding="utf-8") for x in ("tex", "bib"))
    keys = {key for group in re.findall(r"\\cite\{(.*?)\}", tex) for key in group.split(",")}
    assert keys == set(re.findall(r"^@\w+\{(\w+),", bib, re.MULTILINE)) and "huh2024" in keys
    assert tex.isascii() and r"95\%" in tex and r"p\_items" in tex


def test_every_citation_has_a_reference_and_every_reference_is_cited():
    files = (path for package in (report, measures) for path in Path(package.__file__).parent.rglob("*.py"))
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    of_models = {key for key, work in bibliography().items() if "weights" in work}
    assert set(re.findall(r"(?:\[|; )@(\w+)", source)) - {"key"} | of_models == set(bibliography())


def test_every_public_data_set_and_registry_model_is_credited():
    starts = tuple(start for starts in credits.PUBLIC_DATA for start in starts)
    paths = [f"data:{entry.path}" for entry in read_registry(SOURCES)]
    assert [path for path in paths if not path.startswith(starts)] == []
    described = {weights for work in bibliography().values() for weights in work.get("weights", ())}
    assert {entry["weights"] for entry in registry().values()} <= described


def test_works_of_one_author_and_year_are_told_apart_and_names_stay_text():
    text = cited("[@mine] by [@kriegeskorte2008rsa] on [@kriegeskorte2008it; @holm1979]")
    assert (
        text.paragraph()
        == "[@mine] by (Kriegeskorte et al., 2008b) on (Kriegeskorte et al., 2008a; Holm, 1979)"
    )
    assert cited("[@kriegeskorte2008it]").paragraph() == "(Kriegeskorte et al., 2008)"


def test_what_has_no_methods_or_no_format_is_an_error(varied, only_published):
    assert "only a paper's published numbers" in varied.fails("methods", "--study", "concepts")
    assert "No study has been run" in varied.fails("--db", only_published.path, "methods")
    assert "There is no study 'mine'" in varied.fails("methods", "--study", "mine")
    assert ".tex or .bib" in varied("methods", "--output", "methods.docx", status=2).stderr
