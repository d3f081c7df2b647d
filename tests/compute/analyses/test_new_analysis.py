"""A measure is one new file. An analysis is new files: a function, a table, its migration and a view."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr

import alignbase
from alignbase.schema.warehouse import schema_versions
from tests.conftest import ROOT
from tests.lab import COMMAND, noisy

NEW_FILES = {
    "compute/analyses/spread.py": """
import polars as pl
from pydantic import BaseModel

from alignbase.compute.engine.analysis import analysis
from alignbase.compute.engine.arguments import Given
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import pairing_case
from alignbase.ingest.study.sections import Section


class Spread(BaseModel, extra="forbid"):
    ddof: int = 0


SPREAD = Section("spread", Spread | None, None)


def cases(pairings):
    if settings := SPREAD.of(pairings.study):
        for model, target in pairings.pairs("embeddings", "embeddings"):
            arguments = {
                "model": model.request("embeddings"),
                "target": target.source.request("embeddings"),
                "ddof": Given(settings.ddof),
            }
            yield pairing_case(model, target, arguments, ddof=settings.ddof)


def needs(study):
    if SPREAD.of(study):
        yield Need.of_form("[spread]", "embeddings")


@analysis("spread", version=1, title="Spread", tables=["spreads"], cases=cases, section=SPREAD, needs=needs)
def spread(model, target, ddof):
    rows = [
        (layer, person, float(vectors.std(0, ddof=ddof).mean() / responses.std(0).mean()))
        for layer, vectors in enumerate(model.values, 1)
        for person, responses in enumerate(target.values, 1)
    ]
    return {"spreads": pl.DataFrame(rows, ["layer", "participant", "ratio"], orient="row")}
""",
    "schema/tables/spread.py": """
from alignbase.schema.tables.declare import integer, job_key, number, table, text
from alignbase.schema.tables.rsa import MODEL, TARGET, labels, layer

table(
    "spreads", "A model's spread over a participant's", job_key(), *labels([*MODEL, *TARGET]), layer(),
    text("participant", "Who"), integer("ddof", "Degrees of freedom"), number("ratio", "The ratio", 0),
    key=[*MODEL, *TARGET, "layer", "participant"],
)
""",
    "queries/views/spread/spread_ratios.sql": """\
-- How widely each layer spreads the items.
-- report: 90 Spread of the items
SELECT study, source, spreads.* FROM current_runs JOIN spreads USING (run_id)
ORDER BY model, layer, participant
""",
}


NEW_MEASURE = """
import numpy as np

from alignbase.compute import stats
from alignbase.measures.measure import Measure, declare


def by_item(layer, person):
    others = ~np.eye(len(layer), dtype=bool)
    return [np.corrcoef(x[kept], y[kept])[0, 1] for x, y, kept in zip(layer, person, others)]


def score(models, target, design, advance):
    people = [target.square(person) for person in range(len(target.names))]
    for model in models:
        layers = [model.square(layer) for layer in range(len(model.names))]
        terms = np.array([[by_item(layer, person) for layer in layers] for person in people])
        means = terms.mean(axis=-1)
        linear = stats.LinearScores(means, (terms - means[..., None]).transpose(2, 0, 1) / len(model.items))
        yield stats.LayerScores(design, linear.mean, linear.draws(design), len(model.items))


declare(Measure("row-wise", "Row-wise r", "the mean correlation of the RDMs' rows", "rdms", "rdms", score))
"""


def next_release(lab, folder, new_files):
    """Copy the package, add some files, and return it with a function that runs a command on it."""
    package = shutil.copytree(Path(alignbase.__file__).parent, folder / "next/alignbase")
    for name, text in new_files.items():
        (package / name).parent.mkdir(exist_ok=True)
        with (package / name).open("x") as file:
            file.write(text)

    def call(*command, status=0):
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        done = subprocess.run(
            command, cwd=lab.folder, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return package, call


@pytest.mark.slow
def test_a_new_measure_reaches_tests_contrasts_variants_figures_and_the_report(lab, tmp_path):
    _, call = next_release(lab, tmp_path, {"measures/row_wise.py": NEW_MEASURE})
    lab.edit("bootstrap = 100", 'bootstrap = 100\nmeasures = ["row-wise"]')
    lab.extend('[[contrasts]]\nname = "c"\na.model = "good"\nb.model = "poor"\nmeasure = "row-wise"')
    lab.extend('[robustness]\nmeasures = ["spearman", "row-wise"]')
    call(*COMMAND, "run", "study.toml")

    layer = squareform(pdist(lab.load("good.npy")[1], "cosine"))
    people = [squareform(lab.load(f"brain/p{number}.npy")) for number in range(1, 5)]
    rows = [(np.delete(layer[n], n), np.delete(person[n], n)) for person in people for n in range(len(layer))]
    best, _ = lab.rows("query", "best-layer", "--measure", "row-wise")
    assert (best["model"], best["layer"]) == ("good", 2)
    assert best["score"] == pytest.approx(np.mean([pearsonr(*pair).statistic for pair in rows]))
    assert best["ci_low"] < best["score"] < best["ci_high"] and best["p"] < 0.001
    (compared,) = lab.rows("query", "compare", "--measure", "row-wise")
    (contrasted,) = lab.rows("query", "contrasts")
    assert compared["significant"]
    assert [contrasted[name] for name in ("ci_low", "p")] == [compared[name] for name in ("ci_low", "p")]
    assert lab.sql("SELECT rho FROM robustness WHERE variant = 'row-wise' AND rank = 1") == [(best["score"],)]
    call(*COMMAND, "report", "--study", "small")
    report = (lab.folder / "report.html").read_text(encoding="utf-8")
    assert "scored by the mean correlation of the RDMs" in report
    assert "plot best-layer" in report and "--measure row-wise" in report
    call(*COMMAND, "plot", "layers", "--measure", "row-wise", "--output", "layers.svg")
    assert "Row-wise r" in (lab.folder / "layers.svg").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_new_analysis_shows_in_query_lineage_validate_and_the_report(lab, tmp_path):
    package, call = next_release(lab, tmp_path, NEW_FILES)
    call(sys.executable, ROOT / "scripts/new_migration.py", "Add spreads")
    assert len(list(package.glob("schema/migrations/versions/*.py"))) == len(schema_versions()) + 1
    responses = noisy([0.5, 2], seed=7)
    for name, matrix in zip(("ann", "bob"), responses, strict=True):
        lab.save(f"brain/voxels_{name}.npy", matrix)
    lab.extend(
        '[[targets]]\nname = "V1"\nresponses = "brain/voxels*.npy"\nitems = "items.txt"\n[spread]\nddof = 1'
    )
    assert "[spread] leaves out 'IT'" in call(*COMMAND, "run", "study.toml")

    assert "spread-ratios" in call(*COMMAND, "query")
    rows = json.loads(call(*COMMAND, "query", "spread-ratios", "--model", "good", "--format", "json"))
    assert [(row["layer"], row["participant"], row["ddof"]) for row in rows[:3]] == [
        (1, "voxels_ann", 1),
        (1, "voxels_bob", 1),
        (2, "voxels_ann", 1),
    ]
    expected = np.divide.outer(lab.load("good.npy").std(1, ddof=1).mean(1), responses.std(1).mean(1))
    assert [row["ratio"] for row in rows] == pytest.approx(expected.ravel())
    traced = call(*COMMAND, "lineage", "spread-ratios", "--model", "good")
    assert all(fact in traced for fact in ("ddof", "good.npy", "brain/voxels_bob.npy"))
    call(*COMMAND, "report", "--study", "small")
    assert "Spread of the items" in (lab.folder / "report.html").read_text(encoding="utf-8")
    with duckdb.connect(lab.warehouse.path) as connection:
        connection.execute("UPDATE spreads SET ratio = -1")
    assert "ranges on spreads.ratio" in call(*COMMAND, "validate", status=1)
