"""Estimates and refusals, many items, and many models."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

import alignbase
from alignbase.compute.runs import estimates
from alignbase.figures import many_models
from alignbase.labelled import wide
from benchmarks.scale import made_up
from tests.lab import Lab


def test_a_run_that_cannot_fit_is_refused_before_any_model_runs(unrun, monkeypatch):
    unrun.add_bert()
    monkeypatch.setattr(estimates, "memory_limit", lambda: 10**8)
    plan = dict(
        alignbase.open(unrun.warehouse.path)
        .run(unrun.folder / "study.toml", dry_run=True)["what", "size"]
        .rows()
    )
    assert plan["Memory"].endswith("GB") and plan["Disk"].endswith("MB")
    assert any(what.startswith("This run needs about") for what in plan)
    assert not list(unrun.folder.glob("*warehouse*"))
    message = unrun.run(status=1).stderr
    assert "of memory, and has 100.0 MB. Most goes to the vectors of BERT" in message
    assert "Running BERT" not in message and not unrun.warehouse.exists()
    unrun.run("--ignore-estimate")
    # What is finished needs no room.
    monkeypatch.setattr(estimates, "memory_limit", lambda: 8 * 10**8)
    assert "0 jobs computed" in unrun.run().stderr
    unrun.add_model("third")
    monkeypatch.setattr(estimates.shutil, "disk_usage", lambda _: type("Disk", (), {"free": 1000}))
    monkeypatch.setattr(estimates, "memory_limit", lambda: 10**11)
    assert "of disk, and has 1.0 kB" in unrun.run(status=1).stderr


def test_many_items_go_through_files_and_say_which_method_was_used(tmp_path, monkeypatch):
    made_up(
        tmp_path,
        500,
        layers=2,
        people=3,
        models=2,
        channels=40,
        more="inference = { permutations = 99, bootstrap = 50 }",
    )
    lab = Lab(tmp_path)
    monkeypatch.setattr(wide, "SPILLED_BYTES", 10**5)
    lab.run()
    brain = np.mean([pdist(lab.load(f"sub-{person}.npy"), "cosine") for person in range(3)], axis=0)
    best = lab.rows("query", "best-layer", "--study", "scale", "--model", "m0")[0]
    expected = spearmanr(pdist(lab.load("m0.npy")[best["layer"] - 1], "cosine"), brain).statistic
    assert (best["rho"], best["inference"], best["p"]) == (
        pytest.approx(expected, abs=1e-7),
        "large-sample",
        0.01,
    )
    assert {path.name for path in lab.warehouse.artifacts.iterdir()} == {"objects", "jobs"}
    lab.edit("bootstrap = 50", "bootstrap = 50, large_sample = false")
    lab.run()
    resampled = lab.rows("query", "best-layer", "--study", "scale", "--model", "m0")[0]
    assert resampled["inference"] == "resampling"
    assert [resampled[x] for x in ("rho", "ci_low", "ci_high")] == pytest.approx(
        [best[x] for x in ("rho", "ci_low", "ci_high")], abs=0.01
    )


def test_many_models_have_one_job_of_comparisons_and_figures_of_their_leaders(tmp_path, monkeypatch):
    made_up(
        tmp_path,
        12,
        layers=2,
        people=3,
        models=7,
        channels=40,
        more="inference = { permutations = 0, bootstrap = 20 }",
    )
    lab, results = Lab(tmp_path), alignbase.open(tmp_path / "warehouse.duckdb")
    lab.run()
    assert lab.sql(
        "SELECT count(*), count(DISTINCT job_key) FROM model_comparisons WHERE study = 'scale'"
    ) == [(21, 1)]
    monkeypatch.setattr(many_models, "MAX_MODELS", 5)
    monkeypatch.setattr(many_models, "N_LEADERS", 3)
    ranked = results.query("best-layer", study="scale").sort("rho", descending=True)

    def drawn(name, **filters):
        figure = results.plot(name, **filters)
        labels = [*figure.axes[0].get_yticklabels(), *figure.axes[0].get_xticklabels()]
        names = {each.get_text().split()[0] for each in labels} & set(ranked["model"])
        return figure, names, " ".join(text.get_text() for text in figure.texts)

    figure, names, notes = drawn("best-layer")
    assert names == set(ranked["model"][:3]) and "Of 7 models, these are the 3" in notes
    dots = [x for line in figure.axes[1].lines if line.get_marker() == "o" for x in line.get_xdata()]
    assert sorted(dots) == sorted(ranked["rho"])
    assert drawn("compare")[1] == names
    assert drawn("compare", model=ranked["model"][-1])[1] == {*ranked["model"][:2], ranked["model"][-1]}
    assert drawn("best-layer", model=list(ranked["model"][-4:]))[1] == set(ranked["model"][-4:])
