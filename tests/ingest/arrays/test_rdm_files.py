import json
import pickle
import struct
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from scipy.spatial.distance import pdist, squareform

from alignbase.errors import InputError
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.ingest.tables.text_tables import read_labels
from tests.ingest.arrays.matlab73 import save_mat73

ITEMS = ("NA", "007", "café", "b", "null")
STACK = np.array([pdist(np.random.default_rng(seed).normal(size=(5, 3))) for seed in range(5)])
SQUARES = np.array([squareform(pairs) for pairs in STACK])
PAIRS, SQUARE = STACK[0], SQUARES[0]
FRAME = pd.DataFrame(SQUARE, ITEMS, ITEMS)


def saved(tmp_path, values, name="a.npy"):
    np.save(tmp_path / name, values)
    return [tmp_path / name]


UNLABELLED = {
    "square.npy": lambda path: np.save(path, SQUARE),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(SQUARE).astype(">f8")),
    "condensed.npy": lambda path: np.save(path, PAIRS),
    "lower.npy": lambda path: np.save(path, np.where(np.tri(5, k=-1), SQUARE, np.nan)),
    "a.npz": lambda path: np.savez_compressed(path, rdm=SQUARE, subject=3),
    "a.mat": lambda path: scipy.io.savemat(path, {"rdm": SQUARE, "note": "text"}),
    "both.mat": lambda path: scipy.io.savemat(path, {"rdm": SQUARE, "upper": PAIRS}),
    "v73.mat": lambda path: save_mat73(path, {"rdm": PAIRS}),
    "a.json": lambda path: path.write_text(json.dumps(SQUARE.tolist())),
    "a.csv": lambda path: np.savetxt(path, SQUARE, delimiter=","),
    "a.txt": lambda path: np.savetxt(path, SQUARE, "%28.18e", header="made with 1 - r"),
    "column.csv": lambda path: np.savetxt(path, PAIRS, header="distance", comments=""),
    "row.csv": lambda path: np.savetxt(path, PAIRS[None], delimiter=","),
    "pandas.csv": lambda path: pd.DataFrame(SQUARE).to_csv(path),
    "no_index.csv": lambda path: pd.DataFrame(SQUARE).to_csv(path, index=False),
    "r.csv": lambda path: pd.DataFrame(SQUARE, range(1, 6), [f"V{n}" for n in range(1, 6)]).to_csv(path),
    "blank_diagonal.csv": lambda path: FRAME.mask(np.eye(5) > 0).to_csv(path, index=False, header=False),
    "german.csv": lambda path: FRAME.to_csv(path, sep=";", decimal=",", index=False, header=False),
}
LABELLED = {
    "a.csv": FRAME.to_csv,
    "named.tsv": lambda path: FRAME.to_csv(path, sep="\t", index_label="Item"),
    "r.txt": lambda path: FRAME.to_csv(path, sep=" ", index_label=False),
    "header.csv": lambda path: FRAME.to_csv(path, index=False),
    "side.csv": lambda path: FRAME.to_csv(path, header=False),
    "columns_reversed.csv": FRAME.iloc[:, ::-1].to_csv,
    "upper.csv": FRAME.mask(np.tri(5) > 0).to_csv,
    "excel.csv": lambda path: path.write_text(
        "\ufeffDistances;;;;;;\r\n;;;;;;\r\n" + FRAME.to_csv(sep=";", decimal=",", lineterminator=";\r\n"),
        encoding="utf-8",
    ),
    "a.parquet": FRAME.to_parquet,
    "header.parquet": lambda path: FRAME.to_parquet(path, index=False),
    "a.npz": lambda path: np.savez(path, rdm=SQUARE, labels=ITEMS),
    "a.mat": lambda path: scipy.io.savemat(path, {"rdm": SQUARE, "items": np.array(ITEMS, dtype=object)}),
    "padded.mat": lambda path: scipy.io.savemat(path, {"rdm": SQUARE, "words": list(ITEMS)}),
    "v73.mat": lambda path: save_mat73(path, {"rdm": SQUARE, "items": list(ITEMS)}),
    "a.json": lambda path: path.write_text(json.dumps({"items": ITEMS, "rdm": SQUARE.tolist()})),
}


@pytest.mark.parametrize("name", UNLABELLED)
def test_unlabelled_forms_give_the_same_rdm(tmp_path, name):
    UNLABELLED[name](tmp_path / name)
    rdms = read_rdms([tmp_path / name], items=ITEMS)
    assert (rdms.items, rdms.names, rdms.values.tolist()) == (ITEMS, (name.split(".")[0],), [PAIRS.tolist()])


@pytest.mark.parametrize("items", [None, ITEMS[::-1]])
@pytest.mark.parametrize("name", LABELLED)
def test_a_files_own_labels_decide(tmp_path, name, items):
    LABELLED[name](tmp_path / name)
    rdms = read_rdms([tmp_path / name], items=items)
    assert (rdms.items, rdms.values.tolist()) == (ITEMS, [PAIRS.tolist()])


def test_workbook_with_margins_and_sheets(tmp_path):
    path = tmp_path / "a.xlsx"
    FRAME.to_excel(path, startrow=2, startcol=1)
    assert read_rdms([path]).items == ITEMS
    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book.active).title = "second"
    book.save(path)
    with pytest.raises(InputError, match="'Sheet1', 'second'"):
        read_rdms([path])
    np.testing.assert_allclose(read_rdms([path], key=["second"]).values, [PAIRS], rtol=1e-15)


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("layout", ["first", "last", "pairs", "pairs_transposed", "cell", "v73"])
def test_stacks_in_any_layout_even_as_a_cube(tmp_path, layout, count):
    last, path = np.moveaxis(SQUARES[:count], 0, 2), tmp_path / "a.mat"
    cell = np.empty(count, dtype=object)
    cell[:] = list(SQUARES[:count])
    arrays = {
        "first": SQUARES[:count],
        "pairs": STACK[:count],
        "pairs_transposed": STACK[:count].T,
        "cell": cell,
    }
    (save_mat73 if layout == "v73" else scipy.io.savemat)(path, {"rdms": arrays.get(layout, last)})
    rdms = read_rdms([path], items=ITEMS)
    assert (rdms.values.tolist(), len(set(rdms.names))) == (STACK[:count].tolist(), count)


def test_files_are_aligned_by_label_and_ordered_by_number(tmp_path):
    ids = ["1", "2", "10", "3", "4"]
    pd.DataFrame(SQUARES[0], ids, ids).to_csv(tmp_path / "p2.csv")
    pd.DataFrame(SQUARES[1], ids, ids).loc[sorted(ids), sorted(ids)].to_csv(tmp_path / "p10.csv")
    rdms = read_rdms([tmp_path / "p10.csv", tmp_path / "p2.csv"])
    assert (rdms.items, rdms.names, rdms.values.tolist()) == (tuple(ids), ("p2", "p10"), STACK[:2].tolist())


@pytest.mark.parametrize("items", ["54321", "12346"])
def test_row_numbers_that_may_be_ids_are_refused(tmp_path, items):
    pd.DataFrame(SQUARE, range(1, 6), range(1, 6)).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="those numbers to other rows"):
        read_rdms([tmp_path / "a.csv"], items=list(items))


def test_differing_items_are_listed_or_shared(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    FRAME.to_csv(paths[0])
    FRAME.iloc[1:, 1:].rename(index=str.upper, columns=str.upper).to_csv(paths[1])
    with pytest.raises(InputError, match=r"b\.csv lacks 'NA'"):
        read_rdms(paths)
    assert read_rdms(paths, shared=True).values.tolist() == [PAIRS[4:].tolist()] * 2
    with pytest.raises(InputError, match=r"Only in the file: 'NA'\. Only in `items`: 'x'"):
        read_rdms(paths[:1], items=["x", *ITEMS[1:]])


def test_the_concept_papers_json(tmp_path):
    path = tmp_path / "a.json"
    layers = {f"layer_{number}": SQUARES[n].tolist() for n, number in enumerate([1, 10, 2])}
    networks = {"languageLH": SQUARES[3].tolist(), "visual": SQUARES[4].tolist()}
    path.write_text(json.dumps({"BERT": layers, "picture": networks}))
    bert = read_rdms([path], items=ITEMS, key=["BERT"])
    assert (bert.names, bert.values.tolist()) == (
        ("layer_1", "layer_2", "layer_10"),
        STACK[[0, 2, 1]].tolist(),
    )
    assert read_rdms([path], items=ITEMS, key=["picture", "visual"]).values.tolist() == [STACK[4].tolist()]
    for key, listed in [([], "'BERT', 'picture'"), (["GPT"], "'BERT', 'picture'"), (["picture"], "'visual'")]:
        with pytest.raises(InputError, match=listed):
            read_rdms([path], items=ITEMS, key=key)
    with pytest.raises(InputError, match="nothing inside it for the key 'x'"):
        read_rdms([path], items=ITEMS, key=["picture", "visual", "x"])


@pytest.mark.parametrize("version", [5, 7.3])
def test_toolbox_structs_keep_every_rdm_under_its_name(tmp_path, version):
    path, names = tmp_path / "a.mat", ["IT | A | 1", "IT | B | 1", "IT | A | 2", "IT | B | 2"]
    if version == 5:
        array = np.array(list(zip(SQUARES, names, strict=False)), dtype=[("RDM", "O"), ("name", "O")])
        scipy.io.savemat(path, {"RDMs": array.reshape((1, 2, 2), order="F")})
    else:
        save_mat73(path, {"RDMs": {"RDM": list(SQUARES[:4]), "name": names}})
    everything = read_rdms([path], items=ITEMS, key=["*"])
    assert (list(everything.names), everything.values.tolist()) == (names, STACK[:4].tolist())
    assert read_rdms([path], items=ITEMS, key=["*| 2"]).values.tolist() == STACK[2:4].tolist()
    assert read_rdms([path], items=ITEMS, key=["RDMs", names[1]]).names == (names[1],)
    with pytest.raises(InputError, match="may not be one set"):
        read_rdms([path], items=ITEMS)


def changed(row, column, value):
    matrix = SQUARE.copy()
    matrix[row, column] = value
    return matrix


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (1 - SQUARE / 10, "similarity matrix"),
        (changed(3, 1, 9), "not symmetric: '007' and 'b'"),
        (changed(3, 4, np.nan), "not symmetric: 'b' and 'null'"),
        (np.triu(SQUARE, -1), "not symmetric: 'NA' and 'café'"),
        (changed(2, 4, np.inf), "'café' and 'null' is infinite"),
        (PAIRS * np.nan, "only NaN"),
        (SQUARE[:4, :4], "shape 4 × 4"),
        (squareform(np.ones(45)), "shape 10 × 10"),  # as many rows as 5 items have pairs
        (SQUARE + 0j, "real numbers"),
    ],
)
def test_what_is_no_rdm_is_refused(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        read_rdms(saved(tmp_path, values), items=ITEMS)


def test_rounding_noise_and_missing_pairs_are_accepted(tmp_path):
    matrix = SQUARE + np.tri(5) * 4e-16
    matrix[0, 1] = matrix[1, 0] = np.nan
    np.testing.assert_array_equal(
        read_rdms(saved(tmp_path, matrix), items=ITEMS).values, [[np.nan, *PAIRS[1:]]]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n1,0,x\n2,3,0\n", "line 2: 'x' is not a number"),
        ("0,1,2\n1,0,3\n2,3\n", "line 3: 2 cells"),
        ("0\t1,250\t2\n1,250\t0\t3\n2\t3\t0\n", "decimal mark is unclear"),
        ("0;1.250;0,5\n1.250;0;3\n0,5;3;0\n", "decimal mark is unclear"),
        ("0,5\n1,25\n0,75\n", "one number or two"),
        ("distance\n0,5\n1,25\n0,75\n", "line 1: 1 cells"),
        (",a,b,x\na,0,1,2\nb,1,0,3\nc,2,3,0\n", "differently: 'c', 'x'"),
        ("a,b,c\n", "no row of numbers"),
    ],
)
def test_faulty_text_names_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_rdms([tmp_path / "a.csv"], items=list("abc"))


def test_rows_without_labels_need_items(tmp_path):
    with pytest.raises(InputError, match="has no item labels"):
        read_rdms(saved(tmp_path, SQUARE))


@pytest.mark.parametrize("name", ["a.pkl", "renamed.npy", "objects.npy", "objects.npz"])
def test_pickles_are_never_run(tmp_path, name):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    if name.startswith("objects"):
        (np.save if name.endswith("npy") else np.savez)(tmp_path / name, np.array([Trap()]))
    else:
        (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="could run code"):
        read_rdms([tmp_path / name], items=ITEMS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "name", ["a.npy", "a.npz", "a.mat", "a.h5", "a.json", "a.xlsx", "a.parquet", "a.csv", "a.doc"]
)
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 20])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_rdms([tmp_path / name], items=ITEMS)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((30_000, 30_000), "20,000 items"), ((300_000_000,), "20,000 items"), ((10**8, 5, 5), "the limit for")],
)
def test_limits_are_applied_to_the_header(tmp_path, shape, message):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("rdm.npy", "w") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(InputError, match=message):
        read_rdms([tmp_path / "a.npz"], items=ITEMS)


def test_memory_is_in_proportion_to_the_file(tmp_path):
    square = squareform(np.random.default_rng(0).random(1000 * 999 // 2))
    paths = saved(tmp_path, square)
    tracemalloc.start()
    read_rdms(paths, items=[str(n) for n in range(1000)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4.5 * square.nbytes


def test_the_real_rdm_has_one_hash_in_all_its_forms(real_data):
    items = read_labels(real_data / "pereira/stimuli_180concepts.txt")
    original = real_data / "pereira/languageLH/participant_01_langLH_rdm.npy"
    rdms = read_rdms([original, *(real_data / "pereira/same_rdm_other_forms").iterdir()], items=items)
    assert (len(rdms.names), len(set(rdms.hashes()))) == (6, 1)
    np.testing.assert_array_equal(rdms.square(), np.load(original))


def test_the_real_stacks_and_structs(real_data):
    folder, items = real_data / "images92", [str(n) for n in range(92)]
    stack = read_rdms([folder / "fmri_IT_RDMs.npz"], items=items)
    np.testing.assert_allclose(
        stack.square(14), np.load(folder / "fmri_IT_RDMs.npz")["Net_RDM"][14], atol=1e-15
    )
    second = read_rdms([folder / "92_brainRDMs.mat"], items=items, key=["*Session: 2"])
    expected = scipy.io.loadmat(folder / "92_brainRDMs.mat")["RDMs"][0, 3, 1]
    assert (len(second.names), second.names[3]) == (4, expected["name"][0])
    np.testing.assert_array_equal(second.square(3), expected["RDM"])
    assert set(read_rdms([folder / "92_modelRDMs.mat"], items=items, key=["animacy"]).values[0]) == {0, 1}


def test_matlab_strings_are_not_passed_over(tmp_path):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data.ljust(-(-len(data) // 8) * 8, b"\0")

    # How a string array is stored: an object's flags, name and class, and then a reference to its contents.
    reference = element(6, struct.pack("<II", 13, 0)) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"")
    parts = [
        element(6, struct.pack("<II", 17, 0)),
        *(element(1, text) for text in (b"items", b"MCOS", b"string")),
    ]
    scipy.io.savemat(tmp_path / "a.mat", {"rdm": SQUARE})
    with (tmp_path / "a.mat").open("ab") as stream:
        stream.write(element(14, b"".join(parts) + element(14, reference + element(6, bytes(4)))))
    with pytest.raises(InputError, match="cellstr"):
        read_rdms([tmp_path / "a.mat"], items=ITEMS)
    (tmp_path / "a.mat").write_bytes((tmp_path / "a.mat").read_bytes().replace(b"items", b"notes"))
    assert read_rdms([tmp_path / "a.mat"], items=ITEMS).values.tolist() == [PAIRS.tolist()]
