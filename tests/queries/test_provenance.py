import numpy as np
import pytest

from alignbase.compute.engine import task
from alignbase.compute.transforms import distances
from alignbase.hashing import hash_file
from alignbase.labelled.arrays import RDMs
from tests.lab import noisy
from tests.tiny_models import build


def facts(lab, *arguments):
    return [tuple(row.values()) for row in lab.rows("lineage", *arguments)]


def causes(lab, *arguments, table="scores"):
    return {(row["change"], row["cause"]) for row in lab.rows("diff", *arguments) if row["table"] == table}


def test_lineage_reaches_files_revision_settings_seed_and_libraries(finished_with_model):
    lab = finished_with_model
    found = facts(lab, "best-layer", "--study", "small", "--model", "BERT", "--input", "sentence")
    ((revision,),) = lab.sql("SELECT revision FROM study_models WHERE study = 'small' AND model = 'BERT'")
    assert {("model BERT", "revision", revision), ("run 4", "seed", "0")} <= set(found)
    pairs, text = {(fact, value) for _, fact, value in found}, str(found)
    assert {("numpy", np.__version__), ("device", "cpu"), ("pooling", "target")} <= pairs
    assert f"brain/p2.npy sha256:{hash_file(lab.folder / 'brain/p2.npy')}" in text
    assert "sentences.csv" in text
    assert "good" not in text
    assert str(lab.folder) not in text


def test_lineage_gives_the_git_commit(lab, git_identity):
    for command in (["init"], ["add", "study.toml"], ["commit", "-m", "Study"]):
        lab.shell("git", *command)
    lab.add_model("third")
    lab.run()
    commit = lab.shell("git", "rev-parse", "HEAD").strip()
    assert ("run 4", "git_commit", f"{commit}, with uncommitted changes") in facts(
        lab, "compare", "--study", "small"
    )


def test_a_published_number_leads_to_its_citation(finished):
    ((_, _, citation),) = [
        f for f in facts(finished, "concepts-table-3", "--model", "BERT") if f[1] == "published in"
    ]
    assert "Bavaresco" in citation


def test_lineage_by_job_key_and_its_errors(finished):
    ((key,),) = finished.sql("SELECT job_key FROM model_comparisons WHERE study = 'small'")
    assert all(name in str(facts(finished, "--job", key[:12])) for name in ("good.npy", "poor.npy"))
    assert "No job keys" in finished.fails("lineage", "--job", "xyz")
    assert "Choose with --study" in finished.fails("lineage", "best-layer")
    assert "no results to trace" in finished.fails("lineage", "runs")


def test_diff_names_the_file_that_moved_and_only_its_rows(lab):
    lab.save("poor.npy", noisy([3, 4], seed=20))
    lab.run()
    assert causes(lab) == causes(lab, 3) == causes(lab, 3, 4) == {("changed", "poor.npy changed")}
    moved = [
        row for row in lab.rows("diff", "--rows") if (row["table"], row["column"]) == ("scores", "score")
    ]
    old, new = (
        lab.sql(f"SELECT score FROM scores WHERE run_id = {n} AND model = 'poor' ORDER BY layer")
        for n in (3, 4)
    )
    assert [row["difference"] for row in moved] == pytest.approx(np.subtract(new, old).ravel())
    assert lab.rows("diff", 4, 4) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda lab: lab.edit('"small"', '"small"\nseed = 5'), ("changed", "score resampling.seed: 0 → 5")),
        (lambda lab: (lab.folder / "brain/p2.npy").unlink(), ("changed", "brain/p2.npy removed")),
        (lambda lab: lab.add_model("third"), ("added", "model third added; extra9.npy added")),
        (
            lambda lab: lab.extend('distance = "euclidean"'),
            ("changed", "compute-rdms distance: cosine → euclidean"),
        ),
    ],
)
@pytest.mark.slow
def test_diff_of_two_warehouses_names_the_cause(finished, lab, change, cause):
    change(lab)
    lab.run()
    assert causes(lab, finished.warehouse.path) == {cause}


def test_diff_names_the_file_behind_rows_that_went(lab):
    (lab.folder / "brain/p2.npy").unlink()
    lab.run()
    assert ("removed", "brain/p2.npy removed") in causes(lab, table="participant_scores")
    assert causes(lab, table="targets") == {("changed", "brain/p2.npy removed")}


def test_diff_names_new_weights(model_lab):
    build("bert", model_lab.folder / "bert", seed=1)
    model_lab.run()
    ((_, cause),) = causes(model_lab)
    assert cause.startswith("extract revision: sha256:")


def test_diff_says_what_it_cannot_compare(finished):
    assert "one run only" in finished.fails("diff")
    assert "no valid computed run 9" in finished.fails("diff", 9)
    assert "no warehouse at" in finished.fails("diff", "elsewhere.duckdb")


def test_the_digest_goes_by_results_and_not_by_history(lab, unrun):
    before = lab.digest()
    lab.add_model("third")
    lab.run()
    unrun.add_model("third")
    unrun.run()
    assert lab.files() != unrun.files()
    assert lab.digest() == unrun.digest() != before
    lab.change("UPDATE ceilings SET lower = nextafter(lower, 1)")
    assert lab.digest() != unrun.digest()
    assert lab("digest", "--study", "concepts").stdout == unrun("digest", "--study", "concepts").stdout


def test_verify_reproduces_a_run_and_changes_nothing(model_lab):
    before = model_lab.files()
    result = model_lab("verify", "study.toml")
    assert "Running BERT" in result.stderr
    assert "Run 4 is reproduced: the largest difference is 0," in result.stderr
    assert model_lab.files() == before
    assert not list(model_lab.warehouse.scratch.glob("verify-*"))


def test_verify_holds_stored_numbers_to_the_tolerance(lab):
    lab.change("UPDATE ceilings SET lower = lower + 0.0005")
    assert "largest difference is 0.0005" in lab("verify", "study.toml").stderr
    (row,) = lab.rows("verify", "study.toml", "--tolerance", "1e-4", status=1)
    assert (row["table"], row["largest"]) == ("ceilings", pytest.approx(-0.0005))


def test_verify_does_not_trust_the_cache(lab, monkeypatch):
    compute, environment = distances.compute_rdms, task.environment()

    def on_another_scipy(embeddings, distance):
        rdms = compute(embeddings, distance)
        return RDMs(rdms.items, rdms.names, rdms.values[:, ::-1].copy())

    monkeypatch.setattr(distances, "compute_rdms", on_another_scipy)
    monkeypatch.setattr(task, "environment", lambda: environment | {"scipy": "99"})
    (row,) = [row for row in lab.rows("verify", "study.toml", status=1) if row["table"] == "scores"]
    assert (
        row["cause"] == f"compute-rdms recomputed from the same inputs (scipy: {environment['scipy']} → 99)"
    )
