import pytest

from alignbase.errors import InputError
from alignbase.ingest.tables.stimuli import read_stimuli
from alignbase.labelled.items import Stimulus


def read(tmp_path, text, columns=None, name="stimuli.csv", **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_stimuli(tmp_path / name, columns, **options)


def targets(stimuli):
    return [stimulus.span and stimulus.text[slice(*stimulus.span)] for stimulus in stimuli]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_word_list_and_excels_tabbed_text(tmp_path):
    assert read(tmp_path, "NA\nice cream\n", name="a.txt") == [
        Stimulus("NA", "NA"),
        Stimulus("ice cream", "ice cream"),
    ]
    assert read(tmp_path, "item\ttext\n1\tcat\n", name="a.txt") == [Stimulus("1", "cat")]


def test_spans_survive_stripping_and_other_scripts(tmp_path):
    table = 'item,text,start,end\nart,"  The art, too. ",6.0,9.0\nart,art,,\n猫,我的猫很小,2,3\n'
    assert targets(read(tmp_path, table)) == ["art", None, "猫"]


@pytest.mark.parametrize("span", ["5,8", "5,7", "4,6", "4,8", "3,7", "4,40", "7,4", "-1,7", "4,", "4.5,7"])
@pytest.mark.parametrize("text", ["The cat sat.", "The cat."])
def test_a_span_that_is_off_is_refused(tmp_path, text, span):
    with pytest.raises(InputError, match="line 2, item 'cat'"):
        read(tmp_path, f"item,text,start,end\ncat,{text},{span}\n")


def test_text_that_looks_the_same_is_the_same(tmp_path):
    (stimulus,) = read(tmp_path, "item,text,start,end\nart,Cafe\u0301\u00a0art,6,9\n")
    assert stimulus == Stimulus("art", "Caf\u00e9 art", (5, 8))


def test_part_of_a_word_must_be_named(tmp_path):
    assert targets(read(tmp_path, "item,text,start,end,word\na,so unhappy,5,10,happy\n")) == ["happy"]
    with pytest.raises(InputError, match="but the word is 'wash'"):
        read(tmp_path, "item,text,start,end,word\nwash,wash the dishes,9,15,wash\n")


def test_a_target_word_is_found_whole(tmp_path):
    table = (
        "item,text\nart,The party had art.\nart,Art's party\n"
        "café,Two cafés and a cafe\u0301\nc++,I like C++ a lot\n"
    )
    assert [s.span for s in read(tmp_path, table, {"word": "item"})] == [(14, 17), (0, 3), (16, 20), (7, 10)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("item,text,word\na,The party,art\n", "not a whole word"),
        ("item,text,word\na,Art is art,art\n", "occurs 2 times"),
        ("item,text,word\na,An art,art\nb,A cat sat,\n", "line 3.*has none"),
        ("item,text,start\na,An art,3\n", "both 'start' and 'end'"),
        ("item,text\nSeafood,x\nseafood,y\n", "are the same item"),
        ("item,text\n,x\n", "line 2: the item is empty"),
        ("item,text\na,\n", "no text and no image"),
        ("item,sentence\na,b\n", "no column 'text' or 'image'"),
    ],
)
def test_faults_are_named(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, table)


def test_unmarked_sentences_are_whole_only_where_that_is_plain(tmp_path):
    assert targets(read(tmp_path, "item,text\ns1,The cat sat.\n")) == [None]
    around_items = "item,text,from,to\ncat,The cat sat.,4,7\n"
    with pytest.raises(InputError, match="no target word is marked"):
        read(tmp_path, around_items)
    assert targets(read(tmp_path, around_items, {"word": ""})) == [None]


def test_pictures_are_beside_the_table_or_located(tmp_path):
    touch(tmp_path, "p/a.jpg", "elsewhere/p/a.jpg")
    table = "item,image\na,p\\a.jpg\n"
    assert read(tmp_path, table) == [Stimulus("a", image=tmp_path / "p/a.jpg")]
    located = read(tmp_path, table, locate=lambda name: tmp_path / "elsewhere" / name)
    assert located[0].image == tmp_path / "elsewhere/p/a.jpg"
    with pytest.raises(InputError, match=r"2 of its 3 pictures are missing: 'b\.jpg', 'c\.jpg'"):
        read(tmp_path, table + "b,b.jpg\nc,c.jpg\n")


def test_picture_folders(tmp_path):
    touch(
        tmp_path,
        "flat/10.PNG",
        "flat/2.jpg",
        "flat/._2.jpg",
        "flat/Thumbs.db",
        "by/b/1.jpg",
        "by/a/x.png",
        "by/a/y.png",
    )
    assert [(s.item, s.image.name) for s in read_stimuli(tmp_path / "flat")] == [
        ("2", "2.jpg"),
        ("10", "10.PNG"),
    ]
    assert [s.item for s in read_stimuli(tmp_path / "by")] == ["a", "a", "b"]
    touch(tmp_path, "flat/2.png", "by/loose.jpg")
    with pytest.raises(InputError, match="are the same item"):
        read_stimuli(tmp_path / "flat")
    with pytest.raises(InputError, match="both in it"):
        read_stimuli(tmp_path / "by")


def test_the_real_sentences_and_pictures(real_data):
    columns = {"item": "Concept", "text": "Sentence_Screen", "start": "Word_Start", "end": "Word_End"}
    sentences = read_stimuli(real_data / "pereira/screen_sentences.csv", columns)
    assert (len(sentences), len({s.item for s in sentences}), targets(sentences)[0]) == (1080, 180, "seafood")
    assert [s.item for s in read_stimuli(real_data / "images92/images")] == [
        f"image_{n:02}" for n in range(1, 93)
    ]


def test_the_real_table_whose_spans_cut_words_is_refused(real_data):
    columns = {"item": "concepts", "text": "sentences"}
    with pytest.raises(InputError, match="mark 'count pa'"):
        read_stimuli(real_data / "pereira/concepts_with_start_end_idxs.csv", columns)
