import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from alignbase.errors import InputError
from alignbase.ingest.files import MAX_TABLE_BYTES, distinct_names
from alignbase.ingest.tables import text_tables
from alignbase.ingest.tables.text_tables import read_labels, read_table
from alignbase.labelled.items import MAX_ITEMS

ROWS = [("NA", "one, two"), ("007", "café"), ("null", "猫")]


def write(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def read(path, **options):
    return [
        (row["item"], row["text"])
        for row in read_table(path, required=["item"], optional=["text"], **options)
    ]


@pytest.mark.parametrize(
    "text",
    [
        'item,text\nNA,"one, two"\n007,café\nnull,猫\n',
        '\ufeffItem,TEXT\r\nNA,"one, two"\r\n\r\n007,café\r\n,\r\nnull,猫',
        "My stimuli, version 2\n\nitem;text;\nNA;one, two;\n007;café;\n;;\nnull;猫;\n",
        'sep=;\n"item";"text"\n"NA";"one, two"\n"007";"café"\n"null";"猫"\n',
        "text\tnotes\titem\none, two\t\tNA\ncafé\tx\t007\n猫\t\tnull\n",
        'item , text\rNA , "one, two"\r007 , café \ritem , text\rnull , 猫\r',
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    assert read(write(tmp_path, text)) == ROWS


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["These are notes"])
    sheet = book.create_sheet("stimuli")
    for row in [["Title"], [], ["Item", "Text"], *ROWS, [7.0, True]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [*ROWS, ("7", "True")]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read(tmp_path / "a.xlsx")


def test_parquet(tmp_path):
    pq.write_table(pa.table({"item": [1, 2], "text": ["a", None]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("1", "a"), ("2", "")]


def test_columns_are_renamed_shared_and_left_out(tmp_path):
    path = write(tmp_path, "Word Form,text\ncat,a cat\n")
    assert read(path, columns={"item": "word_form"}) == [("cat", "a cat")]
    assert read(path, columns={"item": "Word Form", "text": "Word Form"}) == [("cat", "cat")]
    assert read(path, columns={"item": "Word Form", "text": ""}) == [("cat", "")]
    with pytest.raises(InputError, match=r"no column 'sentence'.*'Word Form', 'text'"):
        read(path, columns={"item": "Word Form", "text": "sentence"})
    with pytest.raises(InputError, match="sets 'txt'"):
        read(path, columns={"txt": "text"})


def test_lines_are_those_of_an_editor(tmp_path):
    path = write(tmp_path, 'Title\nitem,text\n\na,"two\nlines"\nb,x\n')
    assert [row.line for row in read_table(path, required=["item"])] == [4, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,text\na,one, two\n", "line 2: 'two' stands beyond"),
        ('item,text\na,"open\nb,shut\n', "line 2.*quotation mark"),
        ("item,text,Text\na,b,c\n", "more than one column"),
        ("item,text\n", "no rows"),
        ("", "is empty"),
        ("item,text\ncafé,x\n".encode("cp1252"), "not UTF-8"),
        ("item,text\na,x\n".encode("utf-16"), "not UTF-8"),
        ("item,text\na,x\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffnan \r\n\r\n007\r\nsalt, fine\r\n"),
        ("a.csv", 'nan\n007\n"salt, fine"\n'),
        ("a.csv", "number;Item\n1;nan\n2;007\n3;salt, fine\n"),
    ],
)
def test_labels_stay_text(tmp_path, name, text):
    assert read_labels(write(tmp_path, text, name)) == ("nan", "007", "salt, fine")


@pytest.mark.parametrize("text", ["Seafood\nseafood \n", "caf\u00e9\ncafe\u0301\n", "a\na\n"])
def test_labels_that_collide_are_refused(tmp_path, text):
    with pytest.raises(InputError, match="are the same item"):
        read_labels(write(tmp_path, text, "a.txt"))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="more than 20,000 items"):
        read_labels(write(tmp_path, "\n".join(map(str, range(MAX_ITEMS + 1))), "a.txt"))
    with (tmp_path / "huge.csv").open("wb") as stream:
        stream.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="the limit"):
        read(tmp_path / "huge.csv")
    monkeypatch.setattr(text_tables, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="more than 1 rows"):
        read(write(tmp_path, "item\na\nb\n"))


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["x/p1.npy", "x/p2.npy"], ["p1", "p2"]),
        (["M02/fmri/rdm.npy", "P01/fmri/rdm.npy"], ["M02", "P01"]),
        (["a/1/r.npy", "a/2/r.npy", "b/1/r.npy"], ["a/1", "a/2", "b/1"]),
        (["r.npy", "r.mat"], ["r.npy", "r.mat"]),
    ],
)
def test_files_get_short_distinct_names(tmp_path, files, names):
    assert distinct_names([tmp_path / file for file in files]) == names


def test_a_file_given_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match="given twice"):
        distinct_names([tmp_path / "a.npy", tmp_path / "b.npy", tmp_path / "a.npy"])
