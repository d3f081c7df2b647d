"""Matrices with a margin, a column of descriptions or one triangle."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from alignbase.errors import InputError
from alignbase.ingest.arrays.embeddings import read_embeddings
from alignbase.ingest.arrays.in_memory import as_rdms
from alignbase.ingest.arrays.rdms import read_rdms

ITEMS = ["otter", "value", "tulip", "distance", "heron", "null"]
FEATURES = np.random.default_rng(0).normal(size=(6, 4))
PAIRS = pdist(FEATURES)
SQUARE = squareform(PAIRS)
TEXTS = [f"A picture, number {number}" for number in range(5)] + [""]
LEADING = [
    {"item": ITEMS, "description": TEXTS},
    {"what": TEXTS, "name": ITEMS},
    {"name": ITEMS, "category": ["thing", "beast"] * 3},
    {"": "", "item": ITEMS},
    {"notes": "", "item": ITEMS},
]


def save(path, frame):
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_parquet(path)
    return path


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("leading", LEADING)
def test_labels_are_told_from_descriptions(tmp_path, leading, suffix):
    def table(values, names):
        frame = pd.concat([pd.DataFrame(leading), pd.DataFrame(values, columns=names)], axis=1)
        return save(tmp_path / f"a.{suffix}", frame.assign(comment=TEXTS))

    rdms = read_rdms([table(SQUARE, ITEMS)])
    np.testing.assert_allclose(rdms.select(ITEMS).values[0], PAIRS)
    vectors = read_embeddings([table(FEATURES, list("wxyz"))])
    np.testing.assert_allclose(vectors.select(ITEMS).values[0], FEATURES)


def test_ids_beside_names_are_labels_if_the_study_lists_them(tmp_path):
    ids = ["11", "15", "12", "19", "13", "17"]
    frame = pd.DataFrame(FEATURES, columns=list("wxyz"))
    path = save(tmp_path / "a.csv", pd.concat([pd.DataFrame({"id": ids, "name": ITEMS}), frame], axis=1))
    for items in (ids, ITEMS):
        np.testing.assert_allclose(
            read_embeddings([path], items=items[::-1]).select(items).values[0], FEATURES
        )


@pytest.mark.parametrize("index_label", [None, False])
def test_a_category_beside_labels_as_pandas_and_r_write_it(tmp_path, index_label):
    frame = pd.DataFrame(SQUARE, ITEMS, ITEMS)
    frame.insert(0, "kind", ["thing", "beast"] * 3)
    frame.to_csv(path := tmp_path / "a.csv", index_label=index_label)
    np.testing.assert_allclose(read_rdms([path]).select(ITEMS).values[0], PAIRS)


def test_row_numbers_are_no_labels(tmp_path):
    frame = pd.DataFrame(FEATURES).assign(name=ITEMS)[["name", 0, 1, 2, 3]]
    frame.to_csv(path := tmp_path / "a.csv")
    vectors = read_embeddings([path], items=ITEMS[::-1])
    np.testing.assert_allclose(vectors.select(ITEMS).values[0], FEATURES)


def test_words_that_may_be_a_feature_or_a_pair_are_not_dropped(tmp_path):
    frame = pd.DataFrame({"item": ITEMS, "alive": ["yes", "no"] * 3, "size": FEATURES[:, 0]})
    with pytest.raises(InputError, match="If it is a feature"):
        read_embeddings([save(tmp_path / "a.csv", frame)])
    with pytest.raises(InputError, match="list of pairs"):
        read_rdms([tmp_path / "a.csv"], items=list("abcd"), axes=["pair", "participant"])


def test_a_margin_without_labels(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Our RDM\n" + "".join(",," + ",".join(map(str, row)) + "\n" for row in SQUARE))
    np.testing.assert_array_equal(read_rdms([path], items=ITEMS).values[0], PAIRS)


@pytest.mark.parametrize("half", [np.triu, np.tril])
def test_a_constant_triangle_is_unfilled(half):
    np.testing.assert_array_equal(as_rdms(half(SQUARE), ITEMS).values[0], PAIRS)
    correlations = np.corrcoef(FEATURES)
    expected = pdist(FEATURES, "correlation")
    np.testing.assert_allclose(as_rdms(1 - half(correlations), ITEMS).values[0], expected)
    np.testing.assert_allclose(as_rdms(half(correlations), ITEMS, values="similarity").values[0], expected)
