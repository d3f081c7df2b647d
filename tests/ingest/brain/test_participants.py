import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr, zscore

import alignbase
from alignbase.errors import InputError
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.ingest.brain.participants import ready_to_pool
from alignbase.ingest.study.study_file import read_study
from alignbase.labelled.arrays import RDMs

ITEMS = [f"w{number:02}" for number in range(24)]
RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(24, 8))
RUNS = FEATURES + RNG.normal(size=(4, 2, 24, 8))
PATTERNS = RUNS.mean(axis=1)
PAIRS = np.array([pdist(each) for each in PATTERNS])
UNITS = np.array([[1], [1000], [1], [1]])
MODEL = pdist(FEATURES, "cosine")


def rho(target, **options):
    model = alignbase.as_embeddings(FEATURES, ITEMS)
    return alignbase.score(model, target, permutations=0, bootstrap=0, **options).best["score"].item()


def test_a_copy_is_refused_in_any_format_and_order(tmp_path):
    np.savez(tmp_path / "a.npz", rdm=squareform(PAIRS[0])[::-1, ::-1].astype("f4"), items=ITEMS[::-1])
    np.save(tmp_path / "b.npy", PAIRS[1])
    np.savetxt(tmp_path / "c.csv", PAIRS[0], "%.4f")
    with pytest.raises(InputError, match="'a' and 'c' have identical data"):
        ready_to_pool("IT", read_rdms(sorted(tmp_path.iterdir()), items=ITEMS), "raw")


def test_score_refuses_copies_in_a_target_only():
    twice = alignbase.as_embeddings(PATTERNS[[0, 1, 0]], ITEMS)
    for target, measure in ((alignbase.as_rdms(PAIRS[[0, 1, 0]], ITEMS), "spearman"), (twice, "cka")):
        with pytest.raises(InputError, match="'1' and '3' have identical data"):
            rho(target, measure=measure)
        assert 0 < rho(target, measure=measure, allow_identical=True) < 1
    scores = alignbase.score(twice, alignbase.as_rdms(PAIRS, ITEMS), permutations=0, bootstrap=0)
    assert scores.layers.height == 3


@pytest.mark.parametrize("units", [UNITS, 1 / UNITS])
def test_other_units_need_pooling(units):
    target = alignbase.as_rdms(PAIRS * units, ITEMS)
    with pytest.raises(InputError, match='pooling = "normalised"'):
        rho(target)
    assert rho(target, pooling="raw") == pytest.approx(spearmanr(MODEL, (PAIRS * units).mean(axis=0))[0])
    expected = spearmanr(MODEL, zscore(PAIRS, axis=1).mean(axis=0))[0]
    assert rho(target, pooling="normalised") == rho(target, pooling="normalized") == pytest.approx(expected)


def test_distances_around_zero_and_constant_ones_stay_raw():
    values = np.vstack([(PAIRS - PAIRS.mean(axis=1, keepdims=True)) * [[1], [4], [1], [0.3]], PAIRS[:1] * 0])
    np.testing.assert_array_equal(ready_to_pool("IT", alignbase.as_rdms(values, ITEMS), None).values, values)


def test_rdms_of_two_or_three_items_are_checked_for_copies_but_not_for_units():
    ready_to_pool("IT", RDMs("abc", "123", np.array([[1, 2, 3], [2, 4, 1], [2, 2.01, 2.02]])), None)
    with pytest.raises(InputError, match="'1' and '3' have identical data"):
        ready_to_pool("IT", RDMs("ab", "123", np.array([[0.5], [0.6], [0.5]])), None)


def study(folder, target, inference=""):
    np.save(folder / "model.npy", FEATURES.T)
    (folder / "items.txt").write_text("\n".join(ITEMS))
    (folder / "study.toml").write_text(
        'name = "s"\n[models.m]\nembeddings = "model.npy"\nitems = "items.txt"\naxes = ["feature", "item"]\n'
        f'[[targets]]\nname = "IT"\nitems = "items.txt"\n{target}\n'
        f"[inference]\npermutations = 0\n{inference or 'bootstrap = 0'}"
    )
    return folder / "study.toml"


def test_people_who_gave_the_same_answers_can_be_kept(tmp_path):
    np.save(tmp_path / "pairs.npy", PAIRS[[0, 1, 0]])
    np.save(tmp_path / "patterns.npy", PATTERNS[[0, 1, 0]])
    targets = 'rdms = "pairs.npy"\n', 'responses = "patterns.npy"\ndistance = "euclidean"\n'
    results = alignbase.open(tmp_path / "w.duckdb")
    for target in targets:
        with pytest.raises(InputError, match="allow_identical = true"):
            results.run(study(tmp_path, target), quiet=True)
    both = '[[targets]]\nname = "V1"\nitems = "items.txt"\n'.join(
        target + "allow_identical = true\n" for target in targets
    )
    results.run(study(tmp_path, both), quiet=True)
    expected = spearmanr(MODEL, PAIRS[[0, 1, 0]].mean(axis=0))[0]
    assert results.query("best-layer", study="s")["rho"].to_list() == pytest.approx([expected] * 2)


def test_the_keys_of_a_study(tmp_path):
    for number, (runs, pairs, unit) in enumerate(zip(RUNS, PAIRS, UNITS, strict=True)):
        np.save(tmp_path / f"sub{number}.npy", runs * unit)
        np.save(tmp_path / f"sim{number}.npy", -squareform(pairs * unit)[np.tril_indices(24, -1)])
    results = alignbase.open(tmp_path / "w.duckdb")
    responses = 'responses = "sub*.npy"\ndistance = "euclidean"\n'
    rdms = 'rdms = "sim*.npy"\nvalues = "similarity"\norder = "lower"\n'
    averaged, knn = (
        responses + 'axes = ["run", "item", "channel"]\n',
        'measures = "mutual-knn"\nneighbours = 23',
    )
    for target, inference, message in (
        (responses, "", "`axes`"),
        (averaged, "", "pooling"),
        (rdms, "", "pooling"),
        (averaged + 'pooling = "raw"', knn, "25 are needed. Lower `neighbours`"),
    ):
        with pytest.raises(InputError, match=message):
            results.run(study(tmp_path, target, inference), quiet=True)
    both = '[[targets]]\nname = "V1"\nitems = "items.txt"\n'.join(
        target + 'pooling = "normalised"\n' for target in (averaged, rdms)
    )
    results.run(study(tmp_path, both), quiet=True)
    expected = spearmanr(MODEL, zscore(PAIRS, axis=1).mean(axis=0))[0]
    assert results.query("best-layer", study="s")["rho"].to_list() == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    ("target", "inference", "message"),
    [
        ('rdms = "a.npy"', "bootstrap = 1", "one draw gives no interval"),
        ('rdms = "a.npy"', 'measures = "kca"', "must be one of 'spearman'"),
        ('rdms = "a.npy"\naxes = ["layer", "pair"]', "", "may add one 'participant'"),
        ('responses = "a.npy"\nvalues = "similarity"', "", "`values` has no effect"),
    ],
)
def test_settings_that_cannot_work_are_refused_on_reading(tmp_path, target, inference, message):
    with pytest.raises(InputError, match=message):
        read_study(study(tmp_path, target, inference))
