import numpy as np
import polars as pl
import pytest
import rsatoolbox
import scipy.io
from scipy.spatial.distance import pdist, squareform

import alignbase
from alignbase.errors import InputError, ModelError, QueryError, WarehouseError
from tests.lab import ITEMS


@pytest.fixture
def db(finished):
    return alignbase.open(finished.warehouse.path)


def people(lab):
    return alignbase.as_rdms([lab.load(f"brain/p{number}.npy") for number in range(1, 5)], ITEMS)


def test_opening_creates_nothing_and_running_does(unrun):
    db = alignbase.open(unrun.warehouse.path)
    with pytest.raises(WarehouseError, match="no warehouse"):
        db.query("best-layer")
    assert db.run(unrun.folder / "study.toml", quiet=True).run_id == 3
    assert db.query("best-layer", source="computed")["model"].to_list() == ["good", "poor"]


def test_an_open_handle_sees_a_later_run_and_a_failure_raises(lab):
    db = alignbase.open(lab.warehouse.path)
    assert db.query("best-layer", study="small").height == 2
    lab.add_model("third")
    lab.extend('[inputs.word]\nfile = "items.txt"\n[models.gone]\nid = "./gone"')
    with pytest.raises(ModelError, match="gone failed"):
        db.run(lab.folder / "study.toml", quiet=True)
    assert db.query("best-layer", study="small").height == 3


def test_queries_and_sql_give_polars(db, finished):
    assert db.query("layers", model=["good", "poor"]).to_dicts() == finished.rows(
        "query", "layers", "--study", "small"
    )
    assert db.sql("SELECT layer FROM best_layer WHERE model = ?", ["good"]).equals(
        pl.DataFrame({"layer": [2]})
    )
    for call in (
        lambda: db.query("layers", model="god"),
        lambda: db.query("layers", modle="good"),
        lambda: db.query("layers", model=[]),
        lambda: db.sql("SELECT nothing"),
        lambda: db.sql("DELETE FROM scores"),
    ):
        with pytest.raises(QueryError):
            call()


def test_arrays_come_with_their_labels(db, finished):
    embeddings = db.embeddings(model="good")
    assert embeddings.items == tuple(ITEMS)
    np.testing.assert_array_equal(embeddings.values, finished.load("good.npy"))
    np.testing.assert_array_equal(db.embeddings(model="good", layer=3).values, finished.load("good.npy")[2:])
    np.testing.assert_allclose(
        db.rdms(model="good", layer=2).values[0], pdist(embeddings.values[1], "cosine")
    )
    brain = db.rdms(target="IT")
    assert brain.names == ("p1", "p2", "p3", "p4")
    np.testing.assert_array_equal(brain.square(1), squareform(finished.load("brain/p2.npy")))


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, r"Choose one by model \('good', 'poor'\)"),
        ({"model": "god"}, "The values are 'good', 'poor'"),
        ({"model": "good", "layer": 4}, "layers 1 to 3"),
        ({"target": "IT", "layer": 1}, "participants, not layers"),
    ],
)
def test_an_unclear_choice_of_array_lists_the_choices(db, choice, message):
    with pytest.raises(QueryError, match=message):
        db.rdms(**choice)


def test_scoring_in_memory_gives_a_studys_numbers_whatever_the_order(db, finished):
    model = alignbase.as_embeddings(
        finished.load("good.npy")[:, ::-1], [item.upper() for item in ITEMS[::-1]]
    )
    scores = db.score(model, people(finished), permutations=200, bootstrap=100)
    stored, tests = db.query("layers", model="good"), ["ci_low", "ci_high", "p"]
    assert scores.layers.select("score", *tests).rows() == stored.select("rho", *tests).rows()
    assert (
        scores.best.select("layer", *tests).rows()
        == db.query("best-layer", model="good").select("layer", *tests).rows()
    )
    assert scores.ceiling["lower"].item() == db.query("ceilings")["lower"].item()


def test_layers_of_different_widths_and_embedding_measures(finished):
    layer = finished.load("good.npy")[0]
    model = alignbase.as_embeddings([3 * layer, layer[:, :2]], ITEMS, names=["all", "some"])
    scores = alignbase.score(model, alignbase.as_embeddings(layer, ITEMS), measure="cka", bootstrap=0)
    assert scores.best.select("layer_name", "score").row(0) == ("all", pytest.approx(1))


def test_masked_pairs_are_missing():
    values = np.ma.masked_equal([1.0, 2, 999, 4, 5, 6], 999)
    assert np.isnan(alignbase.as_rdms(values, ["a", "b", "c", "d"]).values[0, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: alignbase.as_rdms(np.corrcoef(x), ITEMS), "similarity matrix"),
        (lambda x: alignbase.as_rdms(pdist(x), ITEMS[1:]), "Check that the labels"),
        (lambda x: alignbase.as_embeddings(x.T, ITEMS), "with `axes`"),
        (lambda x: alignbase.as_embeddings(x * np.nan, ITEMS), "missing or infinite"),
        (lambda x: alignbase.as_embeddings(x, ["Bed", *ITEMS[1:]]), "the same item"),
        (lambda x: alignbase.as_embeddings(x, set(ITEMS)), "in the order"),
        (lambda x: alignbase.score(x, x), "need labels"),
        (
            lambda x: alignbase.score(
                alignbase.as_embeddings(x[1:], ITEMS[1:]), alignbase.as_rdms(pdist(x), ITEMS)
            ),
            "Only the target has 'art'",
        ),
    ],
)
def test_bad_arrays_are_refused(finished, call, message):
    with pytest.raises(InputError, match=message):
        call(finished.load("good.npy")[0])


def test_exported_rdms_score_the_same_in_rsatoolbox_and_come_back(lab):
    lab("export", "rdms", "--model", "good", "-o", "model.h5")
    lab("export", "rdms", "--target", "IT", "-o", "brain.h5")
    model, brain = (rsatoolbox.rdm.load_rdm(str(lab.folder / name)) for name in ("model.h5", "brain.h5"))
    assert list(brain.pattern_descriptors["item"]) == ITEMS
    ours = [row["rho"] for row in lab.rows("query", "layers", "--model", "good")]
    assert rsatoolbox.rdm.compare(model, brain.mean(), "spearman").ravel() == pytest.approx(ours, abs=1e-6)

    before = lab.digest()
    brain.reorder(np.random.default_rng(0).permutation(len(ITEMS)))
    brain.save(str(lab.folder / "theirs.h5"))
    lab.edit('"brain/p*.npy"\nitems = "items.txt"', '"theirs.h5"')
    lab.run()
    assert lab.digest() == before


def test_embeddings_export_to_numpy_and_matlab(finished, tmp_path):
    for name, load in (("out.npz", np.load), ("out.mat", scipy.io.loadmat)):
        finished("export", "embeddings", "--model", "good", "-o", tmp_path / name)
        np.testing.assert_array_equal(load(tmp_path / name)["layer_2"], finished.load("good.npy")[1])
