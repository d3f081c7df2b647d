"""What the release with schema 0009 stored opens whole, and its studies run again to the same results."""

import json
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alignbase
from alignbase.schema.record import logical_digest
from tests.lab import Lab

STUDIES = ("claims", "encoding", "recordings", "judgements")
VIEWS = (
    *(
        "measure_scores",
        "measure_best_layer",
        "measure_comparisons",
        "noise_ceilings",
        "layer_pairs",
        "contrasts",
    ),
    *("controlled_scores", "variance_partitions", "partial_correlations", "robustness", "encoding_scores"),
    *("encoding_controlled", "banded_ridge", "searchlight_peaks", "time_peaks", "time_comparisons"),
)
SCORES = ("score", "rho", "r", "difference", "value_a", "value_b")
# As CHANGELOG.md says: sparse pairs have new draws, and an encoding contrast is now its comparison.
REDRAWN = "coalesce(target = 'pairs', study IN ('judgements', 'encoding'))"

# It also says that unique variance has another test. The scores and intervals stay.
RETESTED = ("encoding_controlled", "banded_ridge")


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("0009.tar.xz")) as archive:
        archive.extractall(tmp_path / "lab", filter="data")
    return Lab(tmp_path / "lab")


def assert_whole(lab):
    with lab.warehouse.read() as connection:
        for path in sorted(lab.folder.glob("expected/*.parquet")):
            expected = pl.read_parquet(path)
            found = connection.sql(f"FROM {path.stem}").pl().select(expected.columns)
            assert_frame_equal(found, expected, check_row_order=False)
    digests = json.loads((lab.folder / "expected/digests.json").read_text())
    assert {study: logical_digest(lab.warehouse, [study]) for study in digests} == digests


@pytest.mark.slow
def test_it_is_whole_before_and_after_migration(released):
    before = released.files()
    assert_whole(released)
    results = alignbase.open(released.warehouse.path)
    assert results.brain_map(study="recordings", model="near", measure="spearman").shape == (4, 4, 3)
    assert "Procrustes similarity" in results.methods(study="claims")
    assert released.files() == before
    released("migrate")
    assert not released.warehouse.is_outdated()
    assert_whole(released)
    released("validate", "--all-runs")


def comparable(view, rows):
    """As CHANGELOG.md says, RSA now leaves out the pairs within the `groups` of the study "encoding", a
    contrast with `paired = false` compares people's own scores, and identification is new."""
    if "name" in rows.columns:
        rows = rows.filter(pl.col("name").ne_missing("strangers"))
        # Its new p also moves the others' corrections. Their uncorrected p-values are compared.
        rows = rows.drop(pl.selectors.matches("^p(_items|_participants)?(_fdr)?$"))
    if view in RETESTED:
        rows = rows.drop(pl.selectors.matches("^(p|p_best|p_uncorrected|significant)$"))
    if "measure" in rows.columns:
        rows = rows.filter(pl.col("measure") != "identification")
        is_fitted = pl.col("measure").str.starts_with("encoding")
    else:
        is_fitted = pl.lit(view.startswith(("encoding", "banded")))
    return (
        rows.filter(pl.col("study").is_in(STUDIES), (pl.col("study") != "encoding") | is_fitted)
        .drop("run_id", "job_key", "degenerate_draws", "pair_share", strict=False)
        .pipe(lambda kept: kept.with_columns(target=kept.get_column("target", default=None)))
    )


@pytest.mark.slow
def test_its_studies_run_again_to_the_same_scores_and_tests(released):
    for study in STUDIES:
        released("run", f"{study}.toml")
    for view in VIEWS:
        expected = pl.read_parquet(released.folder / f"expected/{view}.parquet")
        with released.warehouse.read() as connection:
            found = connection.sql(f"FROM {view}").pl().select(expected.columns)
        expected = comparable(view, expected)
        found = comparable(view, found)
        assert expected.height, view
        scores = [name for name in expected.columns if name in SCORES]
        assert_frame_equal(found.select(scores), expected.select(scores), abs_tol=1e-5)
        is_redrawn = pl.sql_expr(REDRAWN)
        assert_frame_equal(found.filter(~is_redrawn), expected.filter(~is_redrawn), abs_tol=1e-5)
