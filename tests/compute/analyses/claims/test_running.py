"""The study file's keys: what they compute again, and what they refuse."""

import shutil

import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.spatial.distance import pdist

import alignbase
from alignbase.compute import models
from tests.compute.analyses.claims.made_up import BASE, ITEMS, MODELS, REGIONS, SIZE
from tests.compute.analyses.claims.test_views import mean_rdm, scores_of
from tests.lab import Lab

CONTRAST = '[[contrasts]]\nname = "x"\nb = { model = "poor", target = "IT" }\na = '


def run(lab):
    results = alignbase.open(lab.warehouse.path)
    return results, results.run(lab.folder / "study.toml", quiet=True)


@pytest.mark.slow
def test_the_claims_stay_in_view_without_artifacts_and_a_rerun_computes_nothing(lab):
    digest = lab.digest()
    assert not run(lab)[1].computed
    shutil.rmtree(lab.warehouse.artifacts)
    lab.run("--only", "poor")
    assert lab.digest() == digest


def test_standardize_applies_atop_the_file_unless_a_table_says_otherwise(plain):
    plain.write(
        "study.toml", "standardize = true\n" + BASE + 'standardize = false\n[models.Size]\ncolumns = "size"'
    )
    plain.edit("bootstrap = 60", 'bootstrap = 0\nmeasures = "procrustes"')
    results, _ = run(plain)
    loud, v1 = scipy_stats.zscore(MODELS["loud"], axis=1), scipy_stats.zscore(REGIONS["V1"], axis=1)
    rho = {
        (row["model"], row["target"]): row["rho"]
        for row in results.query("best-layer", study="claims").to_dicts()
    }
    assert [rho["loud", "V1"], rho["loud", "IT"]] == pytest.approx(
        scores_of(loud, v1) + scores_of(loud, REGIONS["IT"])
    )
    assert rho["Size", "IT"] == pytest.approx(
        scipy_stats.spearmanr(pdist(SIZE[:, None]).round(9), mean_rdm(REGIONS["IT"]))[0], abs=1e-4
    )
    np.testing.assert_allclose(results.rdms(model="loud").values[0], pdist(loud[0], "cosine"))
    np.testing.assert_array_equal(results.embeddings(model="loud").values, MODELS["loud"])
    expected = alignbase.score(
        *(alignbase.as_embeddings(x, ITEMS) for x in (loud, v1)), measure="procrustes", bootstrap=0
    )
    assert results.query("best-layer", model="loud", target="V1", measure="procrustes")[
        "score"
    ].item() == pytest.approx(expected.best["score"].item())
    assert results.query("leaders")["could_be_best"].is_null().all()


def test_participants_are_excluded_inside_files_and_before_any_check(plain):
    stack = np.array([pdist(each) for each in REGIONS["IT"][[0, 1, 1, 2]]])
    np.savez(plain.folder / "group.npz", rdms=stack, items=ITEMS)
    np.savez(plain.folder / "voxels.npz", x=REGIONS["IT"], items=ITEMS)
    plain.write("sub-07_IT.npz", "damaged")
    plain.extend(
        'exclude_participants = 7\n[[targets]]\nname = "rdms"\nrdms = "group.npz"\nexclude_participants = [3]'
    )
    plain.extend('[[targets]]\nname = "voxels"\nresponses = "voxels.npz"\nexclude_participants = [1, 6]')
    results, _ = run(plain)
    np.testing.assert_array_equal(results.rdms(target="rdms").values, stack[[0, 1, 3]])
    np.testing.assert_array_equal(results.embeddings(target="voxels").values, REGIONS["IT"][1:5])
    assert len(results.rdms(target="IT").names) == 6


def test_a_contrast_with_a_missing_model_has_no_result_and_still_counts(lab):
    lab.warehouse.path.unlink()
    shutil.rmtree(lab.warehouse.artifacts)
    lab.run("--only", "deep,poor")
    rows = lab.rows("query", "contrasts")
    assert [row["reason"] for row in rows] == [None, "loud has no results under spearman", None, None]
    assert {row["n_tests"] for row in rows} == {4}


def test_pairing_follows_the_names_unless_it_is_set(plain):
    for number in range(1, 7):
        shutil.copy(plain.folder / f"sub-0{number}_V1.npz", plain.folder / f"patient{number}.npz")
    plain.extend('[[targets]]\nname = "others"\nresponses = "patient*.npz"')
    for name, target, key in (
        ("a", "others", ""),
        ("b", "others", "paired = true"),
        ("c", "V1", "paired = false"),
    ):
        plain.extend(
            CONTRAST.replace('"x"', f'"{name}"') + f'{{ model = "poor", target = "{target}" }}\n{key}'
        )
    assert run(plain)[0].query("contrasts")["paired_participants"].to_list() == [0, 6, 0]


def test_variants_and_subsets_run_no_model_again_except_for_another_pooling(tmp_path, monkeypatch):
    lab = Lab.create(tmp_path / "lab")
    lab.add_bert()
    lab.edit("permutations = 200", "permutations = 0")
    lab.run()
    lab.extend(
        '[[targets]]\nname = "few"\nrdms = "brain/p*.npy"\nitems = "items.txt"\n'
        'subset.item = ["art", "bed", "cat", "dog", "Egg"]'
    )
    lab.extend(
        '[robustness]\nstandardize = [false, true]\npooling = ["target", "normalised"]\n'
        'measure = ["spearman", "pearson"]'
    )
    with monkeypatch.context() as patch:
        patch.setattr(models, "load", None)
        results, _ = run(lab)
    assert (
        results.query("robustness", model="BERT", input="sentence", target="few")["variant"].n_unique() == 8
    )
    lab.edit('["target", "normalised"]', '["last", "normalised"]')
    assert run(lab)[1].computed["extract"] == 2
    variants = results.query(
        "robustness", model="BERT", input="sentence", target="IT", measure="spearman"
    ).filter(standardize=False)
    for pooling, old, new in (
        ("last", 'id = "bert"', 'id = "bert"\npooling = "last"'),
        ("normalised", 'name = "IT"', 'name = "IT"\npooling = "normalised"'),
    ):
        text = (lab.folder / "study.toml").read_text().partition("[robustness]")[0]
        lab.write(f"{pooling}.toml", text.replace(old, new).replace("small", pooling))
        assert "extract" not in results.run(lab.folder / f"{pooling}.toml", quiet=True).computed
        best = results.query("best-layer", study=pooling, model="BERT", input="sentence", target="IT")
        assert best["rho"].item() == variants.filter(pooling=pooling)["rho"].item()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('controls = ["Animacee"]', "'Animacee' is not one of"),
        ('controls = ["IT"]', "'IT' is not one of"),
        ('controls = [{ model = "deep", layer = 4 }]', "has only 3 layers"),
        ('controls = [{ model = "deep", layers = 2 }]', "Did you mean `layer`"),
        (
            'controls = "few"\n[[targets]]\nname = "few"\nresponses = "*_V1.npz"\nsubset.animate = 0',
            "lacks the items",
        ),
        ('partition = ["deep"]', "two or three"),
        ('partition = ["deep", "deep"]', "twice"),
        ("subset = { animate = 2 }", "no item has animate = 2"),
        ("subset = { animal = 1 }", "has no column 'animal'"),
        ('subset = { item = ["thing01", "nothing"] }', "has no item 'nothing'"),
        ('exclude_participants = ["sub-09"]', "'sub-09', which names no participant"),
        ('exclude_participants = ["sub"]', "could be"),
        ("exclude_participants = [1, 2, 3, 4, 5, 6]", "excludes all"),
        (CONTRAST + '{ model = "deep" }', "needs a `target`"),
        (CONTRAST + '{ model = "poor", target = "IT" }', "are the same"),
        (CONTRAST + '{ tags = { seed = 3 }, target = "IT" }', "no model has the tags"),
        (CONTRAST + '{ family = "vision", target = "IT" }', "no model is of the family"),
        (CONTRAST + '{ model = "loud", target = "IT", layers = "early" }', "has only 1 layer"),
        (CONTRAST + '{ modl = "deep", target = "IT" }', "Did you mean `model`"),
        (CONTRAST + '{ model = "deep", target = "IT", condition = "dark" }', "set `condition` to one of"),
        ('[contrasts]\nname = "x"', "with double brackets"),
        ('[robustness]\ndistance = "cosine"', "from 2 to 200"),
    ],
)
def test_mistakes_are_named_and_nothing_is_stored(plain, text, message):
    plain.extend(text)
    before = plain.warehouse.path.read_bytes()
    assert message in plain.run(status=1).stderr
    assert plain.warehouse.path.read_bytes() == before
