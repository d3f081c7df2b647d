"""Codes for no answer stop a run wherever people's answers are read, until `missing` names them."""

import re
import tomllib
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from alignbase.errors import InputError
from alignbase.ingest.arrays.embeddings import read_embeddings
from alignbase.ingest.arrays.in_memory import as_rdms
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.ingest.missing_codes import find_codes
from alignbase.ingest.study.claims import ItemsSpec
from alignbase.ingest.tables.axis_ratings import read_ratings
from alignbase.ingest.tables.item_facts import read_item_facts
from alignbase.ingest.tables.pair_lists import read_pair_lists
from alignbase.ingest.tables.triplet_tables import read_triplets
from alignbase.ingest.tables.vocabulary import Axis
from benchmarks import missing_codes as simulation

ITEMS = [f"item{letter}" for letter in "abcdefghijkl"]
RANDOM = np.random.default_rng(0)
RATINGS = RANDOM.integers(1, 8, (2, 66)).astype(float)
IS_UNANSWERED = np.arange(132).reshape(2, 66) % 25 == 3
BLANKED = np.where(IS_UNANSWERED, np.nan, RATINGS)


def codes_in(values):
    distinct, counts = np.unique(np.asarray(values, dtype=float), return_counts=True)
    return distinct[find_codes(distinct, counts)].tolist()


def advice(read, code):
    """The value of `missing` that a refusal advises."""
    with pytest.raises(InputError, match=f"has {code}") as refusal:
        read(None)
    return np.ravel(
        tomllib.loads(re.search(r"missing = \S+?(?=\. )", str(refusal.value))[0])["missing"]
    ).tolist()


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        (range(1, 8), [-99]),
        (range(1, 8), [9]),
        (range(1, 8), [-1]),
        (range(1, 8), [-99, -98, 99, 999]),
        (range(1, 8), [255]),
        (range(1, 6), [8, 9]),
        (range(-3, 4), [-9, 9]),
        (range(-7, 0), [-99]),
        (range(2), [9]),
        (range(101), [-1]),
        (range(101), [-9, 999]),
        (np.linspace(0, 1, 50), [-1]),
        (np.linspace(-1, 1, 50), [-999.9]),
    ],
)
def test_codes_are_told_from_their_scale(scale, codes):
    assert codes_in([*scale] * 6 + codes * 2) == codes
    assert codes_in([*scale] * 6) == []


@pytest.mark.parametrize(
    "scale",
    [range(1, 10), range(100), range(-9, 10), (-1, 0, 1), (-1, 1), (1, 3, 5, 7, 9), (1, 2, 4, 8), (0, 100)],
)
def test_a_scale_may_end_in_what_could_be_a_code(scale):
    assert codes_in([*scale] * 10) == []


def test_long_tails_are_seldom_taken_for_codes():
    random = np.random.default_rng(1)
    samples = [
        np.round(draw)
        for size in (30, 300)
        for _ in range(100)
        for draw in (random.lognormal(1, 1.5, size), random.pareto(1, size), random.geometric(0.4, size))
    ]
    assert np.mean([bool(codes_in(sample)) for sample in samples]) < 0.02


@pytest.mark.parametrize("size", [20, 66, 400])
def test_no_kind_of_counts_is_often_refused(size):
    counts = [draw for name, draw in simulation.HONEST.items() if not name.startswith("normal from")]
    rates = [simulation.refused(draw, size, 100) for draw in counts]
    assert np.mean(rates) < 0.015
    assert max(rates) <= 0.05


def test_one_value_of_minus_one_may_end_a_tail():
    assert codes_in([-1, *np.repeat(range(7), [4, 10, 16, 18, 11, 5, 1])]) == []
    assert codes_in([-1] * 4 + [*np.repeat(range(7), [4, 10, 16, 18, 11, 5, 1])]) == [-1]


@pytest.mark.parametrize("name", simulation.SCALES)
def test_a_code_for_one_answer_in_twenty_is_found(name):
    scale, codes = simulation.SCALES[name]
    for code in codes:
        assert simulation.refused(simulation.with_code(scale, code, 0.05), 66, 100) >= 0.95


def save_pairs(folder, values):
    rows = [(who, *pair) for who in "pq" for pair in combinations(ITEMS, 2)]
    frame = pd.DataFrame(rows, columns=["rater", "a", "b"]).assign(distance=values.ravel())
    frame.to_csv(folder / "pairs.csv", index=False)


def save_squares(folder, values):
    for number, row in enumerate(values):
        square = np.zeros((12, 12), dtype=object)
        square[np.triu_indices(12, 1)] = row
        square.T[np.triu_indices(12, 1)] = row
        pd.DataFrame(square, ITEMS, ITEMS).to_csv(folder / f"p{number}.csv")


def save_stack(folder, values):
    np.save(folder / "stack.npy", values.astype(np.int16))


@pytest.mark.parametrize("code", [-99, 999, -1, 9])
@pytest.mark.parametrize("save", [save_pairs, save_squares, save_stack])
def test_ratings_stop_at_a_code_and_the_advice_works(tmp_path, save, code):
    coded = np.where(IS_UNANSWERED, code, RATINGS)
    save(tmp_path, coded)

    def read(missing):
        return read_rdms(sorted(tmp_path.iterdir()), items=ITEMS, missing=missing).values

    np.testing.assert_array_equal(read(advice(read, code)), BLANKED)
    np.testing.assert_array_equal(read([]), coded)
    with pytest.raises(InputError, match=rf"missing = \[-77, {code}\]"):
        read([-77])


@pytest.mark.parametrize("save", [save_pairs, save_squares])
def test_a_code_may_be_text(tmp_path, save):
    save(tmp_path, np.where(IS_UNANSWERED, "Skipped", RATINGS.astype(str)))
    np.testing.assert_array_equal(read_rdms(sorted(tmp_path.iterdir()), missing=["skipped"]).values, BLANKED)


def test_codes_go_before_runs_are_averaged_and_similarities_turned():
    coded = np.where(IS_UNANSWERED, 99, RATINGS)
    options = {"axes": ["run", "pair"], "values": "similarity"}
    with pytest.raises(InputError, match="has 99"):
        as_rdms(coded, ITEMS, **options)
    means = np.nanmean(BLANKED, axis=0)
    np.testing.assert_allclose(as_rdms(coded, ITEMS, missing=99, **options).values[0], means.max() - means)


def test_a_diagonal_and_a_skipped_point_of_the_scale_are_no_codes():
    square = squareform(RATINGS[0]) + 99 * np.eye(12)
    np.testing.assert_array_equal(as_rdms(square, ITEMS, values="dissimilarity").values[0], RATINGS[0])
    one_skips_8 = [np.where(RATINGS[0] == 1, 9, RATINGS[0]), RATINGS[1] + 2]
    np.testing.assert_array_equal(as_rdms(np.array(one_skips_8), ITEMS).values, one_skips_8)


@pytest.mark.parametrize(
    ("header", "row", "unanswered"),
    [
        ("a,b,c,odd", "{},{},{},{}", "itema,itemb,itemc,-99"),
        ("a,b,odd", "{},{},{}", "itema,itemb,-99"),
        ("ref,near,far", "{},{},{}", "itema,-99.0,itemb"),
    ],
)
def test_a_code_is_no_answer_to_a_triplet(tmp_path, header, row, unanswered):
    rows = [row.format(*three, three[2]) for three in combinations(ITEMS[:5], 3)]
    (path := tmp_path / "a.csv").write_text("\n".join([header, *rows, unanswered]))
    with pytest.raises(InputError, match=r"-99.*missing"):
        read_triplets([path])
    read = read_triplets([path], missing=[-99])
    assert (sorted(read.triplets.items), len(read.triplets.members), read.n_left_out) == (ITEMS[:5], 10, 1)


@pytest.mark.parametrize("cells", [np.arange(11) / 2, list("xyzxyzxyzxy"), [0, 1] * 5 + [0]])
def test_a_code_is_no_fact_about_an_item(tmp_path, cells):
    depth = np.arange(-99, -87)
    frame = pd.DataFrame({"item": ITEMS, "fact": [-99, *cells], "depth": depth})
    frame.to_csv(path := tmp_path / "facts.csv")

    def read(missing, column="fact"):
        spec = ItemsSpec(file="facts.csv", missing=missing)
        return read_item_facts(path, spec, ["fact", "depth"]).model([column], ITEMS, True)

    assert list(read(advice(read, -99)).items) == ITEMS[1:]
    assert list(read([]).items) == ITEMS
    assert list(read({"fact": -99}).items) == ITEMS[1:]
    np.testing.assert_array_equal(read({"fact": -99}, "depth").values[0].ravel(), depth)


@pytest.mark.parametrize("suffix", ["csv", "npy"])
def test_a_code_is_no_feature_among_norms(tmp_path, suffix):
    norms = RATINGS.reshape(12, 11).copy()
    norms[0, 4] = -99
    pd.DataFrame(norms, ITEMS).to_csv(tmp_path / "a.csv")
    np.save(tmp_path / "a.npy", norms)

    def read(missing):
        return read_embeddings([tmp_path / f"a.{suffix}"], items=ITEMS, missing=missing)

    vectors = read(advice(read, -99))
    assert list(vectors.items) == ITEMS[1:]
    np.testing.assert_array_equal(vectors.values[0], norms[1:])


def test_a_code_is_no_rating_of_a_shape(tmp_path):
    frame = pd.DataFrame({"object": ITEMS, "axis": "stark", "rating": [-99, *RATINGS[0, :11]]})
    frame.to_csv(path := tmp_path / "a.csv", index=False)

    def read(missing):
        return read_ratings(path, {"chair": [Axis("cosy", "stark")]}, {"chair": ITEMS}, (), missing)[0]

    np.testing.assert_array_equal(read(advice(read, -99))["rating"], -RATINGS[0, :11])


def test_real_judgements_have_no_codes(real_data):
    for path in sorted((real_data / "word_pairs").glob("*.txt")):
        assert read_pair_lists([path], values="similarity").n_unanswered == 0
    items = list(map(str, range(92)))
    assert len(read_rdms([real_data / "images92/92_behavRDMs.mat"], items=items, key=["*"]).names) == 16


def test_distances_have_no_codes():
    distances = pdist(RANDOM.standard_cauchy((12, 3)))
    np.testing.assert_array_equal(as_rdms(distances, ITEMS).values[0], distances)
