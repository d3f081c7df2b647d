"""What a released version stored opens whole, unchanged and after migration."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alignbase
from alignbase.compute import models
from alignbase.schema.record import logical_digest
from tests.lab import Lab

# The columns that hold a released column's values under a new name, as CHANGELOG.md says.
PAPER = {"partial_rho": "partial_rho_paper", "difference": "difference_paper"}
RESAMPLED = {
    "partial_p": "partial_p_paper_bootstrap",
    "p": "p_paper_bootstrap",
    "ci_low": "ci_low_paper",
    "ci_high": "ci_high_paper",
}
MOVED = {"partial_correlations": PAPER | RESAMPLED, "concepts_figure_5": PAPER}
# Those that were derived from the paper's method, and now speak of partial Spearman.
REDEFINED = {
    "partial_correlations": [
        "p_uncorrected",
        "p_bonferroni",
        "p_fdr",
        "significant",
        "paper_disagrees",
        "reason",
    ]
}
# CHANGELOG.md's step for exactly three objects at a pole, now that ties share a place.
UPGRADED = {
    "shapes_figure_1": "SELECT * REPLACE (row_number() OVER pole AS place) FROM shapes_figure_1 "
    "WINDOW pole AS (PARTITION BY study, category, axis, pole ORDER BY place, object) "
    "QUALIFY row_number() OVER pole <= 3"
}


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("0001.tar.xz")) as archive:
        archive.extractall(tmp_path / "lab", filter="data")
    return Lab(tmp_path / "lab")


def assert_whole(lab):
    with lab.warehouse.read() as connection:
        for path in sorted(lab.folder.glob("expected/*.parquet")):
            expected = (
                pl.read_parquet(path).rename(MOVED.get(path.stem, {})).drop(REDEFINED.get(path.stem, []))
            )
            if path.stem.endswith("paper_vs_run"):
                expected = expected.with_columns(
                    pl.col("statistic").replace("partial_rho", "partial_rho_paper")
                )
            found = connection.sql(UPGRADED.get(path.stem, f"FROM {path.stem}")).pl().select(expected.columns)
            assert_frame_equal(found, expected, check_row_order=False)
    digests = json.loads((lab.folder / "expected/digests.json").read_text())
    assert {study: logical_digest(lab.warehouse, [study]) for study in digests} == digests


@pytest.mark.slow
def test_it_is_read_without_being_changed(released):
    released.warehouse.path.chmod(0o444)
    before = released.files(), set(released.folder.iterdir())
    assert_whole(released)
    released("validate", "--all-runs")
    assert "brain/p1.npy" in released("lineage", "--study", "small", "--model", "BERT").stdout
    assert "model BERT added" in released("diff", 3, 4).stdout
    results = alignbase.open(released.warehouse.path)
    assert results.embeddings(study="small", model="BERT", input="word").values[0].shape == (14, 32)
    assert results.rdms(study="small", model="good").values.shape == (3, 91)
    assert results.sql("FROM rdm_cells WHERE study = 'small' AND target = 'V1'").height == 3 * 91
    results.report(released.folder.parent / "report.html", study=["small", "chairs"])
    assert (released.files(), set(released.folder.iterdir())) == before


def test_it_is_whole_after_migration(released):
    before = released.warehouse.path.read_bytes()
    released("migrate")
    assert not released.warehouse.is_outdated()
    assert_whole(released)
    released("validate", "--all-runs")
    assert [path.read_bytes() for path in released.folder.glob("*.bak")] == [before]


def test_its_studies_run_again_to_the_same_scores_without_a_model(released, monkeypatch):
    monkeypatch.setattr(models, "load", None)
    for study in ("study.toml", "audit.toml"):
        released("run", study)
    for view, key, value in (
        ("measure_scores", ["model", "input", "target", "measure", "layer"], ["score", "p"]),
        (
            "measure_comparisons",
            ["target", "measure", "model_a", "input_a", "model_b", "input_b"],
            ["difference", "p_paper"],
        ),
        ("convergence", ["category", "axis", "prompt"], ["rho", "ci_low"]),
    ):
        columns = (
            ["study", "source", "condition", *key, *value] if "target" in key else ["study", *key, *value]
        )
        expected = pl.read_parquet(released.folder / f"expected/{view}.parquet").select(columns)
        found = alignbase.open(released.warehouse.path).query(view).select(columns)
        assert_frame_equal(found, expected, check_row_order=False, abs_tol=1e-5)
    # Only the intervals that resample participants have a new method.
    expected, found = (
        each.filter(target="twin").select("model", "input", "measure", "layer", "ci_low", "ci_high")
        for each in (
            pl.read_parquet(released.folder / "expected/measure_scores.parquet"),
            alignbase.open(released.warehouse.path).query("measure_scores"),
        )
    )
    assert expected["ci_low"].count()
    assert_frame_equal(found, expected, check_row_order=False, abs_tol=1e-5)


def test_a_migrated_file_has_the_tables_and_comments_of_a_new_one(released, tmp_path):
    new = Lab(tmp_path)
    new("init")
    released("migrate")
    columns = (
        "SELECT table_name, column_name, data_type, is_nullable, comment FROM duckdb_columns() ORDER BY ALL"
    )
    assert released.sql(columns) == new.sql(columns)
