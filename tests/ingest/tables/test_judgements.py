"""Lists of pairs, triplets and ratings, as people save them."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import squareform

from alignbase.errors import InputError
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.ingest.tables import long_tables
from alignbase.ingest.tables.axis_ratings import read_ratings
from alignbase.ingest.tables.pair_lists import read_pair_lists
from alignbase.ingest.tables.triplet_tables import read_triplets
from alignbase.ingest.tables.vocabulary import Axis

ITEMS = ("ant", "bee", "ice cream", "null", "yak")
PAIRS = [(0, 1, 1.5), (2, 0, 4.25), (1, 3, 2.0), (3, 4, 0.5), (2, 4, 3.0), (1, 4, 6.0)]


@pytest.fixture
def write(tmp_path):
    def write(text, name="people.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def lines(form, pairs=PAIRS):
    rows = (
        {"a": ITEMS[i], "b": ITEMS[j], "i": i, "j": j, "I": i + 1, "J": j + 1, "v": v} for i, j, v in pairs
    )
    return "".join(form.format(n=n, **row) + "\n" for n, row in enumerate(rows))


def condensed(pairs=PAIRS):
    square = np.full((5, 5), np.nan)
    for i, j, value in pairs:
        square[i, j] = square[j, i] = value
    return squareform(square, checks=False)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item_a,item_b,dissimilarity\n" + lines("{a},{b},{v}"), {}),
        ("Distance,Word 1,Word 2\n" + lines("{v},{a},{b}"), {}),
        (",cue,answer,distance\n" + lines("{n},{a},{b},{v}"), {}),
        ("w1,w2,POS,distance,sd\n" + lines("{a},{b},N,{v},0.3"), {}),
        ("\ufeffOur pairs;;\n\nleft;right;distance\n" + lines("{a};{b};{v}").replace(".", ","), {}),
        (lines("{a}\t{b}\t{v}") + "ant\tyak\tNA\nbee\tbee\t0\n", {"values": "dissimilarity"}),
        ("a,b,distance,rater\nant,yak,NaN,ann\n" + lines("{a},{b},{v},ann"), {}),
        (lines("7,{a},{b},{v}"), {"values": "dissimilarity"}),
        (lines("{a},{b},{v},ann"), {"values": "dissimilarity"}),
        (",0,1,2\n" + lines("{n},{a},{b},{v}"), {"values": "dissimilarity"}),
        ("i,j,distance\n" + lines("{i},{j},{v}"), {"items": ITEMS}),
        (lines("{I} {J}   {v}"), {"items": ITEMS, "values": "dissimilarity"}),
    ],
)
def test_every_form_of_a_list_gives_the_same_rdm(write, text, options):
    rdms = read_rdms([write(text)], **options)
    assert rdms.items == ITEMS
    np.testing.assert_array_equal(rdms.values, [condensed()])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_workbooks_and_parquet(tmp_path, suffix):
    frame = pd.DataFrame([(ITEMS[i], ITEMS[j], v) for i, j, v in PAIRS], columns=["a", "b", "distance"])
    getattr(frame, "to_excel" if suffix == "xlsx" else "to_parquet")(path := tmp_path / f"pairs.{suffix}")
    np.testing.assert_array_equal(read_rdms([path]).values, [condensed()])


def test_similarities_are_turned_and_both_orders_averaged(write):
    path = write("word1,word2,similarity\n" + lines("{a},{b},{v}", [*PAIRS, (1, 0, 2.5), (4, 4, 10)]))
    ratings = read_pair_lists([path])
    np.testing.assert_array_equal(ratings.rdms().values, [10 - condensed([*PAIRS, (0, 1, 2)])])
    assert (ratings.n_self_pairs, ratings.rows["count"].sum()) == (1, 7)


def test_columns_choose_among_several(write):
    path = write("word1,word2,mean,age\n" + lines("{a},{b},{v},0.{n}"))
    with pytest.raises(InputError, match="2 columns that could be the values"):
        read_pair_lists([path], values="dissimilarity")
    ratings = read_pair_lists([path], values="dissimilarity", columns={"value": "Mean"})
    np.testing.assert_array_equal(ratings.rdms().values, [condensed()])


def test_participants_are_a_column_or_files(write):
    doubled, header = [(i, j, 2 * v) for i, j, v in PAIRS], "a,b,distance"
    column = write(f"{header},subject\n" + lines("{a},{b},{v},s10", doubled) + lines("{a},{b},{v},s2"))
    files = [
        write(f"{header}\n" + lines("{a},{b},{v}", x), f"s{n}.csv") for n, x in ((10, doubled), (2, PAIRS))
    ]
    for paths in ([column], files):
        rdms = read_rdms(paths)
        assert rdms.names == ("s2", "s10") and read_pair_lists(paths).is_shared
        np.testing.assert_array_equal(rdms.values, [condensed(), 2 * condensed()])


def test_raters_under_an_unknown_heading_are_asked_about(write):
    body = lines("{a},{b},{v},1") + lines("{a},{b},{v},2")
    path = write("a,b,distance,ID\n" + body)
    with pytest.raises(InputError, match='participant = "ID"'):
        read_pair_lists([path])
    assert read_pair_lists([path], columns={"participant": "ID"}).names == ["1", "2"]
    assert len(read_pair_lists([path], columns={"participant": ""}).names) == 1
    assert len(read_pair_lists([write("a,b,distance,block\n" + body)]).names) == 1


def test_each_pair_is_averaged_over_those_who_rated_it(write):
    later = [(i, j, v + 10) for i, j, v in PAIRS[2:]]
    ratings = read_pair_lists(
        [write("a,b,distance,rater\n" + lines("{a},{b},{v},1", PAIRS[:4]) + lines("{a},{b},{v},2", later))]
    )
    each = np.array([condensed(PAIRS[:4]), condensed(later)])
    z = (each - np.nanmean(each, 1, keepdims=True)) / np.nanstd(each, 1, keepdims=True)
    assert not ratings.is_shared
    for found, values in ((ratings, each), (ratings.z_scored(), z)):
        np.testing.assert_allclose(found.mean_rdm().values[0], pd.DataFrame(values).mean())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (lines("{a},{b},{v}"), {}, "does not say what its values are"),
        ("a,b,rating\n" + lines("{a},{b},{v}"), {}, "does not say what its values are"),
        ("a,b,similarity\n" + lines("{a},{b},{v}"), {"values": "dissimilarity"}, "Change one of them"),
        ("a,b,distance\n" + lines("{a},{b},{v}") + "ant,yak,far\n", {}, "line 8: 'far' is not a number"),
        ("a,b,distance\n" + lines("{a},{b},{v}") + "ant,,1\n", {}, "line 8: column 2 is empty"),
        ("a,b,distance\n" + lines("{a},{b},{v}") + "ant,yak,1,5\n", {}, "beyond the last column"),
        ("a,b,distance\n" + lines("{a},{b},{v}") + "Ant,yak,1\n", {}, "are the same item"),
        ("emu,owl,#DIV/0!\n" + lines("{a},{b},{v}"), {"values": "similarity"}, "line 1: '#DIV/0!' is not"),
        ("ant,yak,far\n" + lines("{a},{b},{v}"), {"values": "similarity"}, "line 1: 'far' is not"),
        (lines("{a},{b},{n},{v}"), {"values": "similarity"}, "Give it a header"),
        ("i,j,distance\n" + lines("{I},{J},{v}"), {"items": (*ITEMS, "zebu")}, "from 0 or from 1"),
        ("a,b,distance\n" + lines("{a},{b},{v}"), {"items": ITEMS[1:]}, "`items` lacks: 'ant'"),
    ],
)
def test_unclear_lists_are_refused(write, text, options, message):
    with pytest.raises(InputError, match=message):
        read_rdms([write(text)], **options)


def test_three_participants_in_whole_numbers_are_no_list(tmp_path):
    ratings = np.random.default_rng(1).integers(1, 6, size=(10, 3))
    np.savetxt(tmp_path / "a.csv", ratings, "%d", ",")
    np.testing.assert_array_equal(read_rdms([tmp_path / "a.csv"], items=ITEMS).values, ratings.T)


def test_too_many_rows_are_refused(write, monkeypatch):
    monkeypatch.setattr(long_tables, "MAX_JUDGEMENTS", 4)
    monkeypatch.setattr(long_tables, "_CHUNK", 2)
    with pytest.raises(InputError, match="more than 4 rows"):
        read_rdms([write("a,b,distance\n" + lines("{a},{b},{v}"))])


CHOICES = [(0, 1, 2), (0, 3, 4), (1, 2, 0), (1, 4, 3), (2, 4, 1), (3, 4, 0)]


def choices(*forms):
    """The rows take the forms in turn. The item c is left over."""
    rows = (dict(zip("abcijk", (*(ITEMS[x] for x in row), *row), strict=True)) for row in CHOICES)
    return "".join(forms[n % len(forms)].format(**row) + "\n" for n, row in enumerate(rows))


@pytest.mark.parametrize(
    ("text", "options", "task"),
    [
        ("head,close,far\n" + choices("{a},{b},{c}"), {}, "reference"),
        ("Negative,Anchor,Positive,rt\n" + choices("{c},{a},{b},1.5"), {}, "reference"),
        ("target,left,right,choice\n" + choices("{a},{b},{c},{b}", "{a},{c},{b},{b}"), {}, "reference"),
        ("query,a,b,choice\n" + choices("{a},{b},{c},0", "{a},{c},{b},1"), {}, "reference"),
        (
            "x,y,z\n" + choices("{b},{c},{a}"),
            {"columns": {"reference": "z", "near": "x", "far": "y"}},
            "reference",
        ),
        (choices("{a},{b},{c}"), {"task": "reference"}, "reference"),
        (choices("{j} {i} {k}"), {"task": "odd-one-out", "items": ITEMS}, "odd-one-out"),
        ("odd one out,item1,item2\n" + choices("{c},{b},{a}"), {}, "odd-one-out"),
        ("a,b,c,odd\n" + choices("{c},{b},{a},{c}", "{a},{c},{b},{c}") + "ant,bee,yak,\n", {}, "odd-one-out"),
        (
            "image1\timage2\timage3\tchoice\tsubject_id\n"
            + choices("{c}\t{a}\t{b}\t1\tx", "{a}\t{c}\t{b}\t2\tx", "{b}\t{a}\t{c}\t3\ty"),
            {"task": "odd-one-out"},
            "odd-one-out",
        ),
    ],
)
def test_every_form_of_triplets_gives_the_same_choices(write, text, options, task):
    triplets = read_triplets([write(text)], **options).triplets
    assert (triplets.task, list(map(tuple, triplets.select(ITEMS).members))) == (task, CHOICES)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (choices("{a},{b},{c}"), {}, "what people were asked"),
        ("a,b,c,choice\n" + choices("{a},{b},{c},{c}"), {}, "what people were asked"),
        ("head,close,far\n" + choices("{a},{b},{c}"), {"task": "odd-one-out"}, "but the study says"),
        ("a,b,c,key\n" + choices("{a},{b},{c},1"), {"task": "odd-one-out"}, "which column is which"),
        (choices("{a},{b},{c},1"), {"task": "odd-one-out"}, "which column is which"),
        ("a,b,c,odd\n" + choices("{a},{b},{c},1", "{a},{b},{c},2"), {}, "from 0 or from 1"),
        ("a,b,c,odd\n" + choices("{a},{b},{c},{c}") + "ant,bee,yak,emu\n", {}, "line 8: the answer 'emu'"),
        ("a,b,odd\n" + choices("{a},{b},{b}"), {}, "one item twice"),
    ],
)
def test_unclear_triplets_are_refused(write, text, options, message):
    with pytest.raises(InputError, match=message):
        read_triplets([write(text)], **options)


def ratings(path):
    axes = Axis("cosy", "stark"), Axis("legal", "illegal", "irrelevant")
    rows, left_out = read_ratings(path, {"chair": axes}, {"chair": ["a", "b"]})
    return rows.drop("participant").rows(), left_out


def test_ratings_point_to_the_positive_pole(write):
    plain = write("category,object,axis,rating\nChairs,A,Cosy-Stark,2\nchair,b,cosy,5\nchair,c,cosy,1\n")
    assert ratings(plain) == ([("chair", "cosy-stark", "a", 2), ("chair", "cosy-stark", "b", 5)], ["chair/c"])
    assert ratings(write("object,axis,score\nchair/a,stark-cosy,2\n"))[0] == [
        ("chair", "cosy-stark", "a", -2)
    ]
    assert (
        ratings(write("axis,chosen,other\ncosy,a,b\nstark,b,a\n"))[0]
        == [("chair", "cosy-stark", "a", "b")] * 2
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("object,axis,rating\na,cozy,1\n", "line 2: 'cozy' must name one of"),
        ("object,axis,rating\na,legal,1\n", "affective and geometric"),
        ("object,axis,rating\na,cosy,1\nb,stark,1\n", "in both directions"),
        ("object,axis,rating\nlamp/a,cosy,1\n", "the category 'lamp'"),
        ("object,axis,rating\na.obj,cosy,1\n", "rates none"),
        ("axis,chosen,other\ncosy,a,A\n", "compared with itself"),
        ("axis,object,other\ncosy,a,b\n", "needs the columns"),
    ],
)
def test_unclear_ratings_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        ratings(write(text))


def test_a_spread_or_a_confidence_is_never_taken_for_the_value(write):
    for header in ("mean,rating_sd", "response,confidence_rating"):
        path = write(f"word1,word2,{header}\n" + lines("{a},{b},{v},{n}"))
        np.testing.assert_array_equal(read_rdms([path], values="dissimilarity").values[0], condensed())
    with pytest.raises(InputError, match="2 columns that could be the values"):
        read_rdms([write("word1,word2,mean,age_rating\n" + lines("{a},{b},{v},{n}"))], values="similarity")


@pytest.mark.parametrize("header", ["reference,rejected,picked", "odd,kept_left,kept_right", "x,y,z"])
def test_an_unknown_header_of_triplets_is_not_read_as_a_choice(write, header):
    with pytest.raises(InputError, match="`columns` maps"):
        read_triplets([write(header + "\nant,bee,yak\nbee,cat,ant\ncat,yak,bee" * 3)], task="reference")
