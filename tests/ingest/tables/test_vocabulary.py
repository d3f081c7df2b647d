from collections import Counter

import pytest

from alignbase.errors import InputError
from alignbase.ingest.meshes.collection import SHAPENET_SYNSETS
from alignbase.ingest.tables.vocabulary import PAPER_VOCABULARY, Axis, read_vocabulary


@pytest.fixture
def read(tmp_path):
    def read(text, categories=("chair",)):
        (tmp_path / "pairs.csv").write_bytes(text.encode())
        return read_vocabulary(tmp_path / "pairs.csv", categories)

    return read


def tiers(*groups):
    return Counter(axis.tier for axes in groups for axis in axes)


def test_the_papers_vocabulary_has_its_348_instances():
    vocabulary = read_vocabulary(None, list(SHAPENET_SYNSETS.values()))
    assert tiers(*vocabulary.values()) == {"geometric": 70, "affective": 78, "irrelevant": 200}
    assert read_vocabulary(PAPER_VOCABULARY, ["jar"]) == {"jar": vocabulary["jar"]}


def test_a_category_that_the_paper_lacks_gets_the_shared_core():
    affective = [axis.name for axis in read_vocabulary(None, ["mug"])["mug"] if axis.tier == "affective"]
    assert affective == ["elegant-messy", "luxurious-cheap", "modern-traditional"]


def test_bare_pairs_get_the_papers_controls_but_never_as_their_own_control(read):
    axes = read("positive,negative\ncosy,stark\nquiet,loud\n")["chair"]
    assert tiers(axes) == {"geometric": 7, "affective": 2, "irrelevant": 19}
    assert Axis("quiet", "loud", "affective", True) in axes


@pytest.mark.parametrize(("own", "total"), [(1, 21), (18, 38), (19, 19)])
def test_too_few_controls_of_ones_own_join_the_papers(read, own, total):
    rows = "".join(f"a{n},b,irrelevant\n" for n in range(own))
    assert tiers(read(f"positive,negative,tier\ncosy,stark,\n{rows}")["chair"])["irrelevant"] == total


def test_pairs_that_use_up_the_controls_are_refused_with_a_remedy_that_works(read):
    pairs = "positive,negative,tier\nactive,passive,\nquiet,loud,\n"
    with pytest.raises(
        InputError, match=r"'active-passive', 'quiet-loud'.* leaves 'chair' 18.* and 1 or more"
    ):
        read(pairs)
    assert tiers(read(pairs + "legal,illegal,irrelevant\n")["chair"])["irrelevant"] == 19


def test_adjectives_that_look_alike_are_read_alike(read):
    pasted = read("positive,negative\ne\u0301le\u0301gant\u200b,cutting\u00a0ed\u00adge\n")
    assert pasted == read("positive,negative\n\u00e9l\u00e9gant,cutting edge\n")


def test_a_spreadsheets_habits_change_nothing(read):
    messy = "\ufeffNegative;Positive;Category\r\n\r\nCold; Warm ;CHAIR\r\nStark;Cosy;\r\nstark;cosy;\r\n"
    assert read(messy) == read("positive,negative,category\ncosy,stark,\nwarm,cold,chair\n")


def test_the_three_prompt_forms():
    axis = Axis("modern", "traditional")
    assert axis.texts("bipolar", "desk_lamp") == ("modern", "traditional")
    assert axis.texts("single-pole", "desk_lamp") == ("modern",)
    assert axis.texts("template", "desk_lamp") == ("a modern desk lamp", "a traditional desk lamp")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("cosy,,,", "line 2: a pair needs two different adjectives"),
        ("cosy,Cosy,,", "two different adjectives"),
        ("\x1b[32mcosy,stark,,", "line 2: .* holds a control character"),
        ("cosy,stark,kansei,", "the tier is 'kansei'"),
        ("cosy,stark,,\nstark,cosy,,", "one pair twice"),
        ("cosy,stark,,\nwarm,cold,,chiar", "names the category 'chiar'"),
        ("cosy,stark,,lamp", "no affective pair for 'chair'"),
        ("\n".join(f"a{n},b,," for n in range(1001)), "the limit is 1,000"),
    ],
    ids=range(8),
)
def test_a_faulty_file_names_its_cause(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(f"positive,negative,tier,category\n{rows}\n")


def test_a_plural_folder_does_not_silently_lose_its_pairs(read):
    assert Axis("plush", "rigid") in read("positive,negative,category\nplush,rigid,Chairs\n")["chair"]
    with pytest.raises(InputError, match="names the category 'mug'"):
        read("positive,negative,category\ncosy,stark,\nplump,slim,mug\n", ["mugs"])
