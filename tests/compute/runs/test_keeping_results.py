"""Stored results stay in view until their inputs change."""

import shutil

import numpy as np
import pytest
from huggingface_hub import constants

from alignbase.compute import models
from alignbase.compute.runs import runner
from alignbase.compute.transforms import distances
from alignbase.errors import ModelError
from alignbase.labelled.arrays import RDMs
from tests.lab import ITEMS, noisy
from tests.tiny_models import build_in_hub_cache


def models_in_view(lab):
    return {model for (model,) in lab.sql("SELECT model FROM best_layer WHERE source = 'computed'")}


def test_two_runs_with_only_that_overlap_give_the_results_of_one(finished, unrun, monkeypatch):
    record = runner.record_run

    def after_the_other(*arguments):
        monkeypatch.setattr(runner, "record_run", record)
        unrun.run("--only", "poor")
        for path in hidden:
            path.with_suffix(".hidden").rename(path)
        return record(*arguments)

    def hide_and_record(*arguments):
        # As if the other run had looked for finished jobs before this one had any.
        hidden.extend(unrun.warehouse.artifacts.glob("jobs/*/*.json"))
        for path in hidden:
            path.rename(path.with_suffix(".hidden"))
        return after_the_other(*arguments)

    hidden = []
    monkeypatch.setattr(runner, "record_run", hide_and_record)
    unrun.run("--only", "good")
    assert unrun.digest() == finished.digest()
    assert unrun.sql("FROM study_failures") == []


def test_a_model_whose_folder_is_away_keeps_its_results(model_lab):
    (model_lab.folder / "bert").rename(model_lab.folder / "unmounted")
    model_lab.add_model("third")
    assert "Model BERT failed" in model_lab.run(status=1).stderr
    assert models_in_view(model_lab) == {"good", "poor", "third", "BERT"}
    assert model_lab.sql("SELECT count(*) FROM model_comparisons WHERE source = 'computed'") == [(10,)]


def test_a_model_that_fails_on_a_new_revision_keeps_the_results_of_the_old(lab, tmp_path, monkeypatch):
    lab.extend('[inputs.word]\nfile = "items.txt"\n[models.BERT]\nid = "some/bert"')
    snapshot = build_in_hub_cache("bert", tmp_path / "hub", "some/bert")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    lab.run()
    before = lab.files()
    shutil.copytree(snapshot, snapshot.with_name("a" * 40))
    (snapshot.parents[1] / "refs/main").write_text("a" * 40)

    def out_of_memory(*_, **__):
        raise ModelError("Out of memory.")

    monkeypatch.setattr(models, "load", out_of_memory)
    assert "Model BERT failed: Out of memory." in lab.run(status=1).stderr
    assert lab.files() == before


def test_a_model_whose_public_file_cannot_be_had_keeps_its_results(lab, monkeypatch):
    monkeypatch.setenv("ALIGNBASE_CACHE", str(lab.folder / "cache"))
    public = lab.folder / "data/glove/glove.840B.300d.txt"  # which has no known checksum
    public.parent.mkdir(parents=True)
    np.savetxt(public, noisy([1], seed=4)[0])
    lab.extend(
        f'[models.GloVe]\nembeddings = "data:glove/{public.name}"\nitems = "items.txt"\ninputs = ["word"]'
    )
    lab.run("--data", "data", "--offline")
    before = lab.files()
    assert "Model GloVe failed" in lab.run("--offline", status=1).stderr
    assert lab.files() == before


def test_results_whose_inputs_changed_do_not_stay(model_lab):
    (model_lab.folder / "bert").rename(model_lab.folder / "unmounted")
    model_lab.edit("the dog was in", "a dog is in", "sentences.csv")
    model_lab.run(status=1)
    assert model_lab.sql("SELECT input FROM best_layer WHERE study = 'small' AND model = 'BERT'") == [
        ("word",)
    ]
    assert model_lab.sql("SELECT input, status FROM study_failures") == [("sentence", "failed")]


def test_only_without_artifacts_keeps_every_result(model_lab):
    before = model_lab.digest()
    for _ in range(2):
        shutil.rmtree(model_lab.warehouse.artifacts)
        assert "Running BERT" not in model_lab.run("--only", "good").stderr
        assert model_lab.digest() == before
    model_lab("validate")
    assert "model BERT" in model_lab("lineage", "--study", "small", "--model", "BERT").stdout
    model_lab.run()
    assert model_lab.digest() == before
    assert model_lab.rows("sql", "FROM embeddings WHERE model = 'BERT' LIMIT 1")


def test_they_stay_though_another_processor_rounds_the_selected_model_differently(model_lab, monkeypatch):
    compute, query = (
        distances.compute_rdms,
        "FROM model_comparisons WHERE study = 'small' ORDER BY model_a, model_b, input_a, input_b",
    )

    def rounded_differently(embeddings, distance):
        rdms = compute(embeddings, distance)
        return RDMs(rdms.items, rdms.names, np.nextafter(rdms.values, 9))

    before = model_lab.sql(f"SELECT model_a, model_b, p {query}")
    monkeypatch.setattr(distances, "compute_rdms", rounded_differently)
    shutil.rmtree(model_lab.warehouse.artifacts)
    model_lab.run("--only", "good")
    assert model_lab.sql(f"SELECT model_a, model_b, p {query}") == before


def test_a_new_model_joins_them_and_what_needs_their_artifacts_is_on_record(model_lab):
    shutil.rmtree(model_lab.warehouse.artifacts)
    model_lab.add_model("third")
    model_lab.run("--only", "third")
    assert models_in_view(model_lab) == {"good", "poor", "third", "BERT"}
    assert model_lab.sql("SELECT DISTINCT model, status FROM study_failures") == [("BERT", "not computed")]


def test_they_are_neither_dropped_nor_kept_stale_when_their_target_changes(model_lab):
    before = model_lab.digest()
    shutil.rmtree(model_lab.warehouse.artifacts)
    (model_lab.folder / "brain/p2.npy").unlink()
    assert "results of BERT must be computed again" in model_lab.run("--only", "good", status=1).stderr
    assert model_lab.digest() == before


@pytest.mark.parametrize("elsewhere", [False, True])
def test_another_file_with_the_same_name_replaces_nothing_unasked(lab, unrun, elsewhere):
    before = lab.digest()
    unrun.save("poor.npy", noisy([3, 4], seed=20))
    other = (unrun if elsewhere else unrun.copy(lab.folder / "other")).folder / "study.toml"
    assert "has a study 'small' from study.toml" in lab.fails("run", other)
    assert lab.digest() == before
    assert "0 jobs computed" in lab("run", other, "--replace").stderr
    assert lab.digest() != before


def test_a_study_file_may_move_and_grow(lab):
    lab.add_model("third")
    (lab.folder / "study.toml").rename(lab.folder / "final.toml")
    lab("run", "final.toml")
    assert models_in_view(lab) == {"good", "poor", "third"}


def test_without_artifacts_a_comparison_stays_only_if_its_own_sides_are_unchanged(unrun):
    unrun.extend('[inputs.word]\nfile = "items.txt"')
    unrun.write("items.txt", "\n".join(item + "s" * (number % 3) for number, item in enumerate(ITEMS)))
    unrun.extend('[models.length]\nid = "word-length"')
    unrun.run()
    shutil.rmtree(unrun.warehouse.artifacts)
    for old, new in (("good.npy", "swapped"), ("poor.npy", "good.npy"), ("swapped", "poor.npy")):
        unrun.edit(old, new)
    unrun.run("--only", "good,poor")
    rho = dict(unrun.sql("SELECT model, rho FROM best_layer WHERE study = 'small'"))
    pairs = unrun.sql("SELECT model_a, model_b, difference FROM model_comparisons WHERE study = 'small'")
    assert pairs == [("good", "poor", pytest.approx(rho["good"] - rho["poor"]))] and rho["good"] < rho["poor"]
    assert unrun.sql("SELECT model, status FROM study_failures") == [("length", "not computed")]
