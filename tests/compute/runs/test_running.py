import ctypes
import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import false_discovery_control, spearmanr

import alignbase
from alignbase.compute import models
from alignbase.compute.analyses import declared_analyses
from tests.lab import ITEMS, STUDY, noisy
from tests.tiny_models import build


def computed(lab, **options):
    result = alignbase.open(lab.warehouse.path).run(lab.folder / "study.toml", quiet=True, **options)
    return dict(result.computed)


def scores(lab, model="good"):
    found = lab.sql(
        f"SELECT rho FROM rsa_scores WHERE study = 'small' AND model = '{model}' ORDER BY input, layer"
    )
    return [rho for (rho,) in found]


def brain(lab):
    return np.mean([lab.load(f"brain/p{number}.npy") for number in range(1, 5)], axis=0)


def test_scores_and_the_best_layer_equal_scipys(finished):
    expected = [spearmanr(pdist(layer, "cosine"), brain(finished)) for layer in finished.load("good.npy")]
    rows = finished.rows("query", "layers", "--model", "good")
    assert [row["rho"] for row in rows] == pytest.approx([each.statistic for each in expected], abs=1e-6)
    assert [row["p_paper"] for row in rows] == pytest.approx([each.pvalue for each in expected], abs=1e-5)
    (best,) = finished.rows("query", "best-layer", "--model", "good")
    assert (best["layer"], best["rho"], best["p"]) == (2, rows[1]["rho"], 1 / 201)


def test_a_rerun_computes_nothing_loads_no_model_and_changes_no_byte(model_lab, monkeypatch):
    monkeypatch.setattr(models, "load", None)
    before = model_lab.files()
    os.utime(model_lab.folder / "good.npy")
    assert "0 jobs computed" in model_lab.run().stderr
    model_lab("query", "best-layer")
    model_lab("sql", "FROM embeddings LIMIT 1")
    assert model_lab.files() == before


def test_renaming_a_model_computes_nothing(model_lab):
    before = scores(model_lab, "BERT")
    (model_lab.folder / "bert").rename(model_lab.folder / "moved")
    model_lab.edit('[models.BERT]\nid = "bert"', '[models.renamed]\nid = "moved"')
    assert computed(model_lab) == {}
    assert scores(model_lab, "renamed") == before


def test_adding_a_model_computes_only_what_involves_it(lab):
    lab.add_model("third")
    assert computed(lab) == {"read-embeddings": 1, "compute-rdms": 1, "score": 1, "compare": 1}
    assert lab.sql("SELECT count(*) FROM scores WHERE run_id = 3") == [(5,)]


def test_one_changed_sentence_recomputes_that_input_alone(model_lab):
    before = scores(model_lab, "BERT")
    model_lab.edit("the dog was in", "a dog is in", "sentences.csv")
    done = computed(model_lab)
    assert (done["extract"], done["score"]) == (1, 1)
    after = scores(model_lab, "BERT")
    assert after[3:] == before[3:]
    assert after[:3] != before[:3]


@pytest.mark.parametrize("change", ["weights", "pooling"])
def test_other_weights_or_pooling_under_the_same_name_are_recomputed(model_lab, change):
    before = scores(model_lab, "BERT")
    if change == "weights":
        build("bert", model_lab.folder / "bert", seed=1)
    else:
        model_lab.extend('pooling = "all"')
    assert computed(model_lab)["extract"] == 2
    assert scores(model_lab, "BERT") != before


def test_shuffled_rows_and_other_spellings_give_the_same_results(lab):
    before, random = lab.digest(), np.random.default_rng(0)
    for number in range(1, 5):
        order = random.permutation(len(ITEMS))
        square = squareform(lab.load(f"brain/p{number}.npy"))[np.ix_(order, order)]
        np.savez(
            lab.folder / f"brain/p{number}.npz", rdm=square, items=[f"{ITEMS[i].title()} " for i in order]
        )
    lab.edit('p*.npy"\nitems = "items.txt"', 'p*.npz"')
    assert computed(lab) == {"read-rdms": 1}
    assert lab.digest() == before


def test_a_missing_item_stops_the_run_unless_shared_items_are_asked_for(lab):
    before = lab.digest()
    np.savez(lab.folder / "short.npz", layer=noisy([1], 5)[0, 1:], items=ITEMS[1:])
    lab.extend('[models.short]\nembeddings = "short.npz"\ninputs = ["word"]')
    assert "Only the target has 'art'" in lab.run(status=1).stderr
    assert lab.digest() == before
    lab.edit('name = "small"', 'name = "small"\nshared_items = true')
    lab.run()
    kept = squareform(squareform(brain(lab))[1:, 1:])
    expected = [spearmanr(pdist(layer[1:], "cosine"), kept).statistic for layer in lab.load("good.npy")]
    assert scores(lab) == pytest.approx(expected, abs=1e-6)
    assert lab.sql("SELECT left_out FROM study_targets WHERE study = 'small'") == [("art",)]


def test_a_constant_layer_has_a_reason_and_is_never_best(lab):
    layers = lab.load("good.npy")
    layers[1] = 1
    lab.save("good.npy", layers)
    lab.run()
    rows = lab.rows("query", "layers", "--model", "good")
    assert (rows[1]["rho"], rows[1]["is_best"], "constant" in rows[1]["reason"]) == (None, False, True)
    assert sum(row["is_best"] for row in rows) == 1


def test_responses_a_model_target_and_other_measures(lab):
    responses = noisy([0.5, 0.5, 0.5], seed=7)
    for number, matrix in enumerate(responses):
        lab.save(f"brain/r{number}.npy", np.column_stack([matrix, np.full(len(ITEMS), np.nan)]))
    lab.edit("bootstrap = 100", 'bootstrap = 100\nmeasures = ["pearson", "cka"]')
    lab.extend(
        '[[targets]]\nname = "V1"\nresponses = "brain/r*.npy"\nitems = "items.txt"\ndistance = "euclidean"'
    )
    lab.extend('[[targets]]\nname = "peer"\nmodel = "good"\nlayer = 2')
    assert "The measure cka leaves out 'IT'" in lab.run().stderr
    good, poor = (pdist(lab.load(name)[1], "cosine") for name in ("good.npy", "poor.npy"))
    group = np.mean([pdist(matrix) for matrix in responses], axis=0)
    found = dict(lab.sql("SELECT (model, target, measure), score FROM measure_scores WHERE layer = 2"))
    assert found["good", "V1", "spearman"] == pytest.approx(spearmanr(good, group).statistic, abs=1e-6)
    assert found["good", "V1", "pearson"] == pytest.approx(np.corrcoef(good, group)[0, 1], abs=1e-6)
    assert found["poor", "peer", "spearman"] == pytest.approx(spearmanr(good, poor).statistic, abs=1e-6)
    assert {key[1] for key in found if key[2] == "cka"} == {"V1", "peer"}
    assert lab.sql("SELECT dropped_voxels FROM study_targets WHERE target = 'V1'") == [(3,)]
    assert lab.sql("SELECT count(*) FROM layer_pairs WHERE measure = 'cka'") == [(2 * 3,)]
    assert lab.sql("SELECT count(*) FROM best_layer WHERE study = 'small'") == [(5,)]
    assert {row["measure"] for row in lab.rows("query", "best-layer", "--measure", "cka")} == {"cka"}


def test_corrections_equal_their_definitions(lab):
    for seed, noise in enumerate((0.05, 1, 50), 11):
        lab.add_model(f"m{seed}", seed, [noise])
    lab.run()

    def p(*correction):
        return np.array([row["p"] for row in lab.rows("query", "compare", "--study", "small", *correction)])

    raw = p("--correction", "none")
    holm = [min(1, max(other * (raw >= other).sum() for other in raw[raw <= each])) for each in raw]
    assert len(raw) == 10
    assert 0 < (np.array(holm) < 1).sum() < 10
    assert p() == pytest.approx(holm)
    assert p("--correction", "bonferroni") == pytest.approx(np.minimum(raw * 10, 1))
    assert p("--correction", "fdr") == pytest.approx(false_discovery_control(raw))


def test_only_limits_what_is_computed_and_not_what_is_shown(lab):
    lab.add_model("third", 8)
    lab.add_model("fourth", 9)
    lab.run("--only", "third")
    assert {row["model"] for row in lab.rows("query", "best-layer", "--study", "small")} == {
        "good",
        "poor",
        "third",
    }
    assert lab.sql("SELECT model, status FROM study_failures") == [("fourth", "not computed")]
    assert "'fifth'" in lab.run("--only", "fifth", status=1).stderr


def test_a_failed_model_is_named_and_the_others_are_kept(model_lab):
    shutil.copytree(model_lab.folder / "bert", model_lab.folder / "broken")
    (model_lab.folder / "broken" / "model.safetensors").write_bytes(b"cut short")
    model_lab.extend('[models.broken]\nid = "broken"')
    model_lab.add_model("third")
    assert "Model broken failed" in model_lab.run(status=1).stderr
    assert scores(model_lab, "third")
    assert "broken" in model_lab("status").stdout


def test_a_run_in_which_every_model_fails_hides_nothing(lab):
    before = lab.digest()
    text = (lab.folder / "study.toml").read_text().partition("[models.good]")[0]
    lab.write("study.toml", text + '[inputs.word]\nfile = "items.txt"\n[models.gone]\nid = "./gone"')
    assert "Nothing was stored" in lab.run(status=1).stderr
    assert lab.digest() == before


def test_a_dry_run_lists_the_work_and_writes_nothing(model_lab):
    model_lab.extend('pooling = "all"')
    before = model_lab.files()
    assert "Running BERT" in model_lab.run("--dry-run").stdout
    assert model_lab.files() == before


def test_a_dry_run_lists_downloads_and_creates_no_warehouse(unrun, monkeypatch):
    monkeypatch.setenv("ALIGNBASE_CACHE", str(unrun.folder / "cache"))
    unrun.edit('rdms = "brain/p*.npy"', 'rdms = "data:pereira/visual/participant_*.npy"')
    assert "pereira/visual/participant_*.npy (16 files)" in unrun.run("--dry-run").stdout
    assert not list(unrun.folder.glob("*warehouse*"))


@pytest.mark.slow
def test_two_runs_at_once_both_land_while_queries_work(unrun):
    unrun.write("other.toml", (unrun.folder / "study.toml").read_text().replace('"small"', '"other"'))
    processes = [unrun.start("run", name) for name in ("study.toml", "other.toml")]
    while any(process.poll() is None for process in processes):
        if unrun.warehouse.exists():
            assert len(unrun.rows("query", "best-layer")) in (48, 50, 52)
        time.sleep(0.2)
    assert all("stored as run" in process.communicate()[0] for process in processes)
    assert unrun.sql("SELECT count(*), count(DISTINCT run_id) FROM current_runs") == [(4, 4)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("permutations", "permutation", "Did you mean `permutations`?"),
        ("bootstrap = 100", "bootstrap = 100\nseed = 1", "Move it to the top"),
        ("bootstrap = 100", "bootstrap = 1000000000", "less than or equal to 100000"),
        ("[[targets]]", "[targets]", "double brackets"),
        ('"brain/p*.npy"', '"brain\\p*.npy"', "write / for"),
        ('"brain/p*.npy"', '"brain/q*.npy"', "No file matches"),
        ('"brain/p*.npy"', '["brain/p*.npy", "brain/p1.npy"]', "would count twice"),
        ('"brain/p*.npy"', '"brain"', "is a folder"),
        ('counterpart = "poor"', 'counterpart = "pore"', "'pore' is not one of"),
        ('counterpart = "poor"', 'pooling = "all"', "has no effect"),
    ],
)
def test_a_faulty_study_names_its_fault_and_stores_nothing(unrun, old, new, message):
    unrun.edit(old, new)
    assert message in unrun.run(status=1).stderr
    assert not unrun.warehouse.exists()


def test_a_study_saved_on_windows_reads_the_same(lab):
    text = (lab.folder / "study.toml").read_text()
    (lab.folder / "study.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "up to date" in lab.run().stderr


def test_a_run_says_what_it_read_even_when_it_computes_nothing(model_lab):
    lines = model_lab.run().stderr.splitlines()
    assert {"  IT picture: 4 participants × 14 items", "  good: 3 layers × 14 items"} <= set(lines)
    assert "  sentence: 14 stimuli of 14 items" in lines


def test_a_model_without_any_score_fails_the_run_and_queries_say_so(unrun):
    unrun.save("good.npy", np.arange(len(ITEMS)).reshape(-1, 1) % 2.0)
    unrun.write("study.toml", STUDY.partition('counterpart = "poor"')[0])
    message = unrun.run(status=1).stderr
    assert all(part in message for part in ("Model good failed", "all zero", "`distance`"))
    assert "no rows of the study 'small'" in unrun.fails("query", "best-layer", "--study", "small")
    assert "all zero" in unrun("query", "failures").stdout
    unrun.extend('distance = "euclidean"')
    unrun.run()


def test_no_folder_outside_the_study_is_stored(model_lab):
    outside = model_lab.folder.parent / "Qxzvwyk"
    shutil.copytree(model_lab.folder, outside)
    model_lab.edit('"brain/p*.npy"', f'"{outside}/brain/p*.npy"')
    model_lab.edit('"good.npy"', '"../Qxzvwyk/good.npy"')
    model_lab.edit('id = "bert"', f'id = "{outside}/bert"')
    model_lab.extend(f'[models.gone]\nid = "{outside}/gone"')
    model_lab.run(status=1)
    for (table,) in model_lab.sql("SELECT table_name FROM duckdb_tables()"):
        assert model_lab.sql(f"FROM {table} AS t WHERE contains(t::VARCHAR, 'Qxzvwyk')") == [], table


def test_verify_and_a_dry_gc_work_in_a_read_only_folder(lab):
    def as_a_user():
        ctypes.CDLL(None).prctl(24, 1)  # Root too is then bound by modes: it drops CAP_DAC_OVERRIDE.

    def output(*arguments):
        return lab.start(*arguments, preexec_fn=as_a_user).communicate()[0]

    shutil.rmtree(lab.warehouse.scratch)
    lab.folder.chmod(0o555)
    assert "Run 3 is reproduced" in output("verify", "study.toml")
    assert "Would remove run 3" in output("gc", "--forget", "small", "--dry-run")
    assert "its folder cannot be written to" in output("gc")
    lab.folder.chmod(0o755)


def test_a_better_comparison_recomputes_no_score(lab, monkeypatch):
    analyses = declared_analyses()
    monkeypatch.setitem(analyses, "compare", replace(analyses["compare"], version=99))
    assert computed(lab) == {"compare": 1}


def test_rdms_that_no_analysis_needs_are_not_made_but_can_be_asked_for(unrun):
    unrun.edit('items = "items.txt"', 'items = "items.txt"\ninputs = ["word"]')
    unrun.extend(
        '[models.spare]\nembeddings = "poor.npy"\nitems = "items.txt"\n'
        'inputs = ["other"]\ndistance = "euclidean"'
    )
    assert computed(unrun)["compute-rdms"] == 2
    expected = pdist(unrun.load("poor.npy")[1])
    results = alignbase.open(unrun.warehouse.path)
    assert results.rdms(model="spare", layer=2).values[0] == pytest.approx(expected)
    cells = results.sql("FROM rdm_cells WHERE model = 'spare' AND layer = 2 ORDER BY item_a, item_b")
    assert cells["dissimilarity"].to_list() == pytest.approx(expected)
