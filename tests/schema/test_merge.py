"""Bringing in a colleague's warehouse."""

import shutil

import pytest

import alignbase
from alignbase.schema import merging


@pytest.fixture(scope="module")
def further(finished, tmp_path_factory):
    """A colleague who went on from a copy of the lab's warehouse, with one more model."""
    colleague = finished.copy(tmp_path_factory.mktemp("colleague") / "lab")
    colleague.add_model("theirs")
    colleague.run()
    return colleague


@pytest.mark.slow
def test_into_an_empty_folder_all_comes_with_its_lineage_and_is_reused(further, tmp_path):
    ours = further.copy(tmp_path / "lab")
    ours.warehouse.path.unlink()
    shutil.rmtree(ours.warehouse.artifacts)
    before = further.files()
    assert "small: 2 new runs" in ours("merge", further.warehouse.path, "--dry-run").stderr
    assert not ours.warehouse.exists() and not ours.warehouse.artifacts.exists()
    assert alignbase.open(ours.warehouse.path).merge(further.warehouse.path) == {"small": 2}
    assert further.files() == before and ours.digest() == further.digest()
    for table in ("jobs", "job_inputs", "artifacts", "check_outcomes"):
        assert ours.sql(f"FROM {table} ORDER BY ALL") == further.sql(f"FROM {table} ORDER BY ALL")
    ours("validate", "--all-runs")
    assert "0 jobs computed" in ours.run().stderr


def test_a_study_that_goes_on_from_ours_brings_only_its_new_runs(lab, further):
    assert "small: 1 new run\n" in lab("merge", further.warehouse.path).stderr
    assert lab.digest() == further.digest()
    before = lab.files()
    assert "no new run" in lab("merge", further.warehouse.path).stderr
    assert lab.files() == before
    # Our own, smaller file of that name does not replace it unasked.
    assert "merged from warehouse.duckdb" in lab.run(status=1).stderr


def test_clashing_names_are_refused_until_one_is_renamed(lab, further):
    lab.add_model("ours", seed=7)
    lab.run()
    before, own = lab.files(), lab("digest", "--study", "small").stdout
    assert "runs of their own under the name 'small'" in lab.fails("merge", further.warehouse.path)
    assert "has no study 'large'" in lab.fails("merge", further.warehouse.path, "--study", "large")
    assert lab.files() == before
    lab("merge", further.warehouse.path, "--rename", "small", "Ann's")
    assert lab("digest", "--study", "small").stdout == own
    assert {row["model"] for row in lab.rows("query", "best-layer", "--study", "Ann's")} == {
        "good",
        "poor",
        "theirs",
    }
    assert "no new run" in lab("merge", further.warehouse.path, "--rename", "small", "Ann's").stderr


def test_damage_or_a_failure_midway_merges_nothing(lab, further, tmp_path, monkeypatch):
    colleague, before = further.copy(tmp_path / "colleague"), lab.files()
    ((sha256,),) = colleague.sql("SELECT artifact FROM arrays WHERE model = 'theirs' AND kind = 'embeddings'")
    next(colleague.warehouse.artifacts.rglob(f"{sha256}.parquet")).write_bytes(b"damaged")
    assert "--without-artifacts" in lab.fails("merge", colleague.warehouse.path)
    assert lab.files() == before

    def fail_after_one(connection, tables, insert=merging.insert_run):
        if insert(connection, tables) > 4:
            raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(merging, "insert_run", fail_after_one)
        assert "unchanged" in lab.fails("merge", further.warehouse.path, "--rename", "small", "theirs")
    lab("gc")
    assert lab.files() == before
    lab("merge", colleague.warehouse.path, "--without-artifacts")
    assert lab.digest() == further.digest()
    lab("validate")


def test_status_flags_a_study_whose_file_has_changed(lab):
    def state():
        return next(line for line in lab("status").stdout.splitlines() if line.startswith("small")).split()[
            -1
        ]

    lab.extend("# A remark changes nothing.")
    assert state() == "unchanged"
    lab.edit("bootstrap = 100", "bootstrap = 50")
    assert state() == "changed" and "'small' as before the file was changed" in lab("status").stdout
    lab.run()
    assert state() == "unchanged"
    (lab.folder / "study.toml").unlink()
    assert state() == "missing"
