"""A label that is a file's name, against the same item without its folders or suffix."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

from alignbase.errors import InputError
from alignbase.ingest.labels import check_no_collision, mismatch_remedy
from alignbase.labelled.items import matches, shared_keys
from tests.lab import ITEMS, Lab, noisy


@pytest.mark.parametrize(
    ("items", "wanted", "expected"),
    [
        (["a.jpg", "b.JPEG"], ["B", "a"], [1, 0]),
        (["a", "b"], ["./img/b.png", "C:\\img\\a.wav"], [1, 0]),
        (["/data/cat/1.jpg", "/data/dog/1.jpg"], ["dog/1.jpg", "cat/1"], [1, 0]),
        (["a.jpg", "a"], ["a", "a.jpg", "a"], [1, 0, 1]),
        (["a"], ["a", "a.jpg"], [0, None]),
        (["cat/1.jpg"], ["dog/1.jpg"], [None]),
        (["cat/1.jpg", "dog/1.jpg"], ["1"], [None]),
        (["1"], ["cat/1.jpg", "dog/1.jpg"], [None, None]),
        (["node.js", "and/or", "1.5"], ["node", "or", "1"], [None, None, None]),
    ],
)
def test_a_file_matches_its_short_forms_alone(items, wanted, expected):
    assert matches(items, wanted) == expected


def test_targets_that_spell_an_item_differently_share_its_key():
    assert shared_keys([["A", "b"], ["img/b.png", "c.png"]]) == [["a", "b"], ["b", "c.png"]]


def test_collisions_are_named_on_either_side():
    for sides in ((["a"], ["a.jpg", "a.png"]), (["a.jpg", "a.png"], ["a"])):
        with pytest.raises(InputError, match=r"'a' could be any of 'a\.jpg', 'a\.png'"):
            check_no_collision("Here", *sides)


def test_shared_items_is_advised_only_where_it_leaves_enough():
    assert "shared_items" in mismatch_remedy(list("abcde"), list("abcdf"), 4)
    assert "They share 3" in mismatch_remedy(list("abcde"), list("abcfg"), 4)
    assert "different folders" in mismatch_remedy(["x/a.jpg"], ["y/a.jpg"], 4)


def test_every_spelling_meets_every_other_in_a_study(tmp_path):
    lab = Lab(tmp_path)
    model, people = noisy([1, 0.5], seed=1)
    size = np.random.default_rng(2).normal(size=len(ITEMS))
    files = [f"{item}.jpg" for item in ITEMS]
    lab.save("features.npy", model[::-1])
    lab.write("file_names.txt", "\n".join(f"./images/{name}" for name in reversed(files)))
    pd.DataFrame({"item": files, "size": size, "late": [item > "c" for item in ITEMS]}).to_csv(
        tmp_path / "facts.csv"
    )
    rdm = squareform(pdist(people))
    pd.DataFrame(rdm, ITEMS, ITEMS).to_csv(tmp_path / "words.csv")
    pd.DataFrame(rdm, files, files).to_csv(tmp_path / "files.csv")
    lab.write(
        "study.toml",
        """
        name = "names"
        inference = { permutations = 0, bootstrap = 0 }
        items = { file = "facts.csv" }
        models.net = { embeddings = "features.npy", items = "file_names.txt" }
        models.size = { columns = "size" }
        targets = [
            { name = "words", rdms = "words.csv", subset = { late = true } },
            { name = "files", rdms = "files.csv" },
        ]
        """,
    )
    lab.run()
    scores = {(row["model"], row["target"]): row["rho"] for row in lab.rows("query", "best-layer")}
    for target, rows in (("words", slice(2, None)), ("files", slice(None))):
        for name, pairs in (("net", pdist(model[rows], "cosine")), ("size", pdist(size[rows, None]))):
            assert scores[name, target] == pytest.approx(spearmanr(pairs, pdist(people[rows]))[0])
    lab.edit("./images/bed.jpg", "./other/art.jpg", "file_names.txt")
    lab.edit("{ late = true }", "{ late = false }")
    lab.edit('name = "names"', 'name = "names"\nshared_items = true')
    assert "'art' could be any of" in lab.fails("run", "study.toml")
