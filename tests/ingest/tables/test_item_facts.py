import numpy as np
import openpyxl
import pytest
from scipy.spatial.distance import pdist

from alignbase.errors import InputError
from alignbase.ingest.brain.participants import named
from alignbase.ingest.study.claims import ItemsSpec
from alignbase.ingest.tables.item_facts import read_item_facts
from alignbase.labelled.distances import compute_rdms

ITEMS = list("abcdef")


def facts(tmp_path, cells, separator=",", **settings):
    lines = ["item", *ITEMS], ["fact", *cells.split("|")], ["size", *"124899"]
    (tmp_path / "a.csv").write_text("\n".join(map(separator.join, zip(*lines, strict=True))))
    return read_item_facts(tmp_path / "a.csv", ItemsSpec(file="", **settings), ["fact", "size"])


def distances(table, *columns):
    return compute_rdms(table.model(columns, ITEMS, True), "euclidean").values[0]


@pytest.mark.parametrize(
    ("cells", "settings", "codes"),
    [
        ("1|0|1.0|0|1|0", {}, [1, 0, 1, 0, 1, 0]),
        ("TRUE|False|true|no|Yes|FALSE", {}, [1, 0, 1, 0, 1, 0]),
        ("5|9|5|9|5|9", {}, [1, 0, 1, 0, 1, 0]),
        ("Face|tool| face|none|Tool|none", {}, [0, 1, 0, 2, 1, 2]),
        ("1|2|1|3|2|3", {"categorical": "fact"}, [0, 1, 0, 2, 1, 2]),
    ],
)
def test_categories_are_the_same_or_one_apart(tmp_path, cells, settings, codes):
    found = distances(facts(tmp_path, cells, **settings), "fact")
    np.testing.assert_allclose(found, pdist(np.c_[codes], "hamming"))
    assert len(set(found)) == 2


@pytest.mark.parametrize(
    ("cells", "settings", "amounts"),
    [
        ("0,5|1|−2,25|4|1e1|3", {}, [0.5, 1, -2.25, 4, 10, 3]),
        ("3|4|3|5|4|5", {}, [3, 4, 3, 5, 4, 5]),
        ("1|2|3|4|5|6", {}, [1, 2, 3, 4, 5, 6]),
        ("1|2|1|3|2|3", {"continuous": "fact"}, [1, 2, 1, 3, 2, 3]),
    ],
)
def test_amounts_lie_as_far_apart_as_they_differ(tmp_path, cells, settings, amounts):
    np.testing.assert_allclose(
        distances(facts(tmp_path, cells, ";", **settings), "fact"), pdist(np.c_[amounts])
    )


def test_beside_other_columns_an_amounts_unit_does_not_count(tmp_path):
    grams, kilos = (
        distances(facts(tmp_path, cells), "fact", "size")
        for cells in ("1000|2000|500|0|0|700", "1|2|.5|0|0|.7")
    )
    np.testing.assert_allclose(grams, kilos)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1|2|1|3|2|3", "could be categories or amounts"),
        ("1.5|2|?|3|7|9", r"line 4: '\?' is not a number"),
        ("1.5|2|inf|3|7|9", "line 4: fact is 'inf'"),
        ("1,500|2|4|3|7|9", "decimal mark is unclear"),
        ("1.5||NA|n/a|7|9", "for only 3 of the study's items; 4 are needed"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        distances(facts(tmp_path, cells, ";"), "fact")


def test_subsets_match_values_however_they_are_typed(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ("Picture", "Animate", "Kind"),
        *zip(ITEMS, [True, False] * 3, ["Face", "tool", None] * 2, strict=True),
    ]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_item_facts(tmp_path / "a.xlsx", ItemsSpec(file="", column="picture"), ["animate", "kind"])
    for value in (1, 1.0, True, "1", "true"):
        assert table.matching(list("ABCD"), "animate", [value]) == ["A", "C"]
    assert table.matching(ITEMS, "kind", ["face", "Tool"]) == list("abde")
    assert table.model(["kind"], ITEMS, True).items == tuple("abde")
    with pytest.raises(InputError, match=r"no item has kind = 'faces'\. It has 'face', 'tool'"):
        table.matching(ITEMS, "kind", ["faces", "tool"])
    with pytest.raises(InputError, match="has no row for 'z'"):
        table.matching(["a", "z"], "kind", ["face"])


def test_a_participant_is_named_by_whole_words_and_numbers():
    names = ["sub-01_V1", "sub-07_V1", "sub-17_V1", "sub-70_V1"]
    assert {named(names, wanted) for wanted in ("sub-07", "Sub7", "07", 7, "sub-07_V1")} == {"sub-07_V1"}
    assert named(names, 1) == "sub-01_V1"
    assert named(names, "sub-0") is named(names, "") is None
    with pytest.raises(InputError, match="could be"):
        named(names, "V1")


@pytest.mark.parametrize("amount", ["0.1", "0.7", "5"])
def test_a_column_with_one_value_adds_nothing_to_the_others(tmp_path, amount):
    sizes = np.array([1, 2, 4, 8, 9, 9.0])
    found = distances(facts(tmp_path, "|".join([amount] * 6), continuous="fact"), "fact", "size")
    np.testing.assert_allclose(found, pdist(np.c_[sizes / (2 * sizes.std())]), atol=1e-9)
