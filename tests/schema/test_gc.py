import pytest

from alignbase.schema.leases import lease
from tests.lab import noisy


@pytest.fixture(scope="module")
def two_runs(finished, tmp_path_factory):
    lab = finished.copy(tmp_path_factory.mktemp("gc") / "lab")
    lab.save("poor.npy", noisy([3, 4], seed=20))
    lab.run()
    return lab


@pytest.fixture
def lab(two_runs, tmp_path):
    return two_runs.copy(tmp_path / "lab")


def test_by_default_only_what_no_run_uses_goes(lab):
    (lab.warehouse.artifacts / "objects" / "my notes.txt").write_text("mine")
    before = lab.files()
    for name in (f"objects/00/{'0' * 64}.parquet", f"partial/{'1' * 64}/part", ".tmp-killed"):
        (lab.warehouse.artifacts / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.warehouse.artifacts / name).write_text("spare")
    assert "Removed no run and 3 files (15 bytes)" in lab("gc").stderr
    assert lab.files() == before


def test_keep_drops_earlier_runs_and_leaves_the_rest_whole(lab):
    before, digest = lab.files(), lab.digest()
    assert "Would remove run 3" in lab("gc", "--keep", 1, "--dry-run").stderr
    assert "Removed no run and 0 files" in lab("gc", "--keep", 2).stderr
    assert lab.files() == before
    lab("gc", "--keep", 1)
    assert set(lab.files()) < set(before)
    assert lab.sql("SELECT run_id FROM runs ORDER BY 1") == [(1,), (2,), (4,)]
    assert lab.digest() == digest
    lab("validate", "--all-runs")
    assert "0 jobs computed" in lab.run().stderr


def test_forget_drops_a_study_but_never_published_figures(lab):
    assert "no computed study 'concepts'" in lab.fails("gc", "--forget", "concepts")
    lab("gc", "--forget", "small")
    assert list(lab.files()) == ["warehouse.duckdb"]
    assert lab.sql("SELECT count(*) FROM best_layer") == [(48,)]


def test_nothing_goes_while_a_run_is_in_progress(lab):
    before = lab.files()
    with lease(lab.warehouse):
        assert "A run is in progress" in lab.start("gc", "--keep", "1").communicate()[0]
    assert lab.files() == before


def test_the_artifacts_of_a_renamed_warehouse_stay(lab):
    before = set(lab.warehouse.artifacts.rglob("*.*"))
    lab.warehouse.path.rename(lab.folder / "submitted.db")
    lab("init")
    lab("gc")
    lab.run()
    assert "files that submitted.db uses" in lab("gc", "--forget", "small").stderr
    (lab.folder / "submitted.db").rename(lab.folder.parent / "moved away.duckdb")
    assert "may belong to a warehouse that was moved" in lab("gc").stderr
    assert set(lab.warehouse.artifacts.rglob("*.*")) == before


@pytest.mark.parametrize("option", ["--keep=1", "--forget=small"])
def test_a_removed_participant_leaves_no_trace(lab, option):
    withdrawn = (lab.folder / "brain/p2.npy").rename(lab.folder / "brain/p2 Qxzvwyk.npy")
    lab.run()
    lab.change(
        "CREATE TABLE notes AS SELECT 'mine' AS note; CREATE VIEW broken AS FROM notes; "
        "ALTER TABLE notes RENAME TO kept"
    )
    lab.warehouse.path.chmod(0o600)
    assert b"Qxzvwyk" in lab.warehouse.path.read_bytes()
    withdrawn.unlink()
    lab.run()
    lab("gc", option)
    assert [
        path for path in lab.folder.rglob("*") if path.is_file() and b"Qxzvwyk" in path.read_bytes()
    ] == []
    assert (lab.sql("FROM kept"), lab.warehouse.path.stat().st_mode & 0o777) == ([("mine",)], 0o600)
    lab("validate", "--all-runs")
