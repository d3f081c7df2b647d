from pathlib import Path

import polars as pl
import pytest

from alignbase.compute.runs import runner
from alignbase.schema.quality import CHECK_FOLDER
from alignbase.schema.record import validate

ONE = "run_id = 3 AND model = 'good' AND layer = 1"
CORRUPTIONS = [
    ("intervals_match_tests", "UPDATE comparisons SET p = 1 - (p > 0.05)::INT WHERE analysis = 'models'"),
    ("ranges", f"UPDATE scores SET p = 1.5 WHERE {ONE}"),
    ("no_nan", f"UPDATE scores SET ci_low = 'NaN' WHERE {ONE}"),
    ("unique_keys", "INSERT INTO ceilings FROM ceilings"),
    ("references", "UPDATE ceilings SET target = 'nowhere'"),
    ("references", "UPDATE ceilings SET run_id = 77"),
    ("complete_layers", f"DELETE FROM participant_scores WHERE {ONE}; DELETE FROM scores WHERE {ONE}"),
    ("item_coverage", "DELETE FROM items WHERE model = 'good' AND item = 'dog'"),
    ("best_is_highest", "UPDATE best_layers SET layer = 1 WHERE model = 'good'"),
    ("missing_scores_explained", f"UPDATE scores SET score = NULL WHERE {ONE}"),
]


def failing(lab):
    return {row["check_name"] for row in lab.rows("validate", status=1) if row["failed"]}


def test_a_sound_warehouse_passes_and_is_not_touched(finished):
    before = finished.files()
    assert {row["failed"] for row in finished.rows("validate", "--all-runs")} == {0}
    assert finished.files() == before


def test_every_check_has_a_corruption(finished):
    stored = {name for (name,) in finished.sql("SELECT check_name FROM study_checks WHERE passed")}
    assert stored == {name for name, _ in CORRUPTIONS} | {"artifacts_match"}
    elsewhere = "".join(
        path.read_text(encoding="utf-8") for path in Path(__file__).parents[1].rglob("test_*.py")
    )
    assert [x.stem for x in CHECK_FOLDER.glob("*.sql") if x.stem not in elsewhere] == []


@pytest.mark.parametrize(("check", "statement"), CORRUPTIONS)
def test_a_corruption_fails_its_check_and_no_other(lab, check, statement):
    lab.change(statement)
    assert failing(lab) == {check}


def test_checks_that_are_validated_together_name_their_own_rows(lab):
    lab.change(f"UPDATE scores SET p = 2, p_paper = 2 WHERE {ONE}; UPDATE comparisons SET p = 2")
    lab.change(f"INSERT INTO scores FROM scores WHERE {ONE}")
    ((comparisons,),) = lab.sql("SELECT count(*) FROM comparisons")
    failed = validate(lab.warehouse).filter(passed=False).filter(pl.col("subject") != "run")
    assert failed["check_name", "subject", "failing_rows"].rows() == [
        ("ranges", "comparisons.p", comparisons),
        ("ranges", "scores.p", 2),
        ("ranges", "scores.p_paper", 2),
        ("unique_keys", "scores", 2),
    ]
    assert all("model=good" in example and "layer=1" in example for example in failed["example"][1:])


@pytest.mark.parametrize("damage", ["missing", "damaged"])
def test_a_bad_artifact_is_found_refused_and_rebuilt(lab, damage):
    before = lab.files()
    ((sha256,),) = lab.sql("SELECT artifact FROM arrays WHERE model = 'good' AND kind = 'rdms'")
    (path,) = lab.warehouse.artifacts.rglob(f"{sha256}.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.unlink() if damage == "missing" else path.write_bytes(content)
    assert failing(lab) == {"artifacts_match"}
    assert damage in lab.fails("sql", "FROM rdm_cells")
    assert damage in lab.fails("export", "rdms", "--model", "good", "-o", "out.npz")
    assert "1 jobs computed" in lab.run().stderr
    assert {name: sha for name, sha in lab.files().items() if "jobs" not in name} == {
        name: sha for name, sha in before.items() if "jobs" not in name
    }


def test_a_run_that_fails_its_checks_stays_out_of_sight(lab, monkeypatch):
    compute, before = runner.compute, lab.digest()

    def faulty(context):
        tables = compute(context)
        return tables | {"scores": tables["scores"].with_columns(p=-1.0)}

    monkeypatch.setattr(runner, "compute", faulty)
    lab.add_model("third")
    assert "ranges on scores.p" in lab.run(status=1).stderr
    assert lab.digest() == before
    assert lab.sql("SELECT status, is_current, failed_checks FROM run_history WHERE run_id = 4") == [
        ("invalid", False, 1)
    ]
