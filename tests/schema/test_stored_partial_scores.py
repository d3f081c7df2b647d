"""Partial scores of schema 0001 follow the paper's method, and must show as that."""

import tarfile
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from alignbase.report.findings import cautions
from alignbase.report.run import current_runs
from alignbase.schema.initialize import prepare
from alignbase.schema.warehouse import Warehouse

RENAMED = {
    "partial_rho": "partial_rho_paper",
    "partial_p": "partial_p_paper_bootstrap",
    "difference": "difference_paper",
    "ci_low": "ci_low_paper",
    "ci_high": "ci_high_paper",
    "p": "p_paper_bootstrap",
}
EMPTIED = ["p_uncorrected", "p_bonferroni", "p_fdr", "significant", "paper_disagrees"]


def test_stored_partial_scores_move_to_the_paper_columns(tmp_path):
    with tarfile.open(Path(__file__).parent / "released/0001.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    warehouse = Warehouse(tmp_path / "warehouse.duckdb")
    prepare(warehouse)
    with warehouse.read() as connection:
        found = connection.sql("FROM partial_correlations").pl()
        (run,) = current_runs(warehouse, connection, ["small"])
        assert "run the study again" in " ".join(cautions(run))
    before = pl.read_parquet(tmp_path / "expected/partial_correlations.parquet")
    assert all(before[name].count() for name in RENAMED)
    kept = before.drop(*EMPTIED, "reason").rename(RENAMED)
    assert_frame_equal(found.select(kept.columns), kept, check_exact=True)
    assert not any(found[name].count() for name in [*RENAMED, *EMPTIED, "partial_ci_low", "partial_ci_high"])
    for source, reason in found.select("source", "reason").rows():
        assert ("run the study again" in reason) == (source == "computed")
