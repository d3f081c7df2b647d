import gzip
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io

from alignbase.errors import InputError
from alignbase.ingest.arrays.embeddings import read_embeddings
from alignbase.ingest.brain.responses import read_responses
from alignbase.ingest.files import distinct_names
from alignbase.ingest.tables.text_tables import read_labels
from tests.ingest.arrays.matlab73 import save_mat73
from tests.ingest.arrays.test_coordinates import stored
from tests.pereira_files import ATLASES, PLACES, atlas_columns, write_participant

ITEMS = ("word", "NA", "007", "ice cream")
LAYERS = np.random.default_rng(0).normal(size=(3, 4, 6))
VALUES = LAYERS[0]
FRAME = pd.DataFrame(VALUES, ITEMS)
NAMED = FRAME.add_prefix("d")

UNLABELLED = {
    "a.npy": lambda path: np.save(path, VALUES),
    "a.txt": lambda path: np.savetxt(path, VALUES),
    "a.csv": lambda path: FRAME.to_csv(path, index=False, header=False),
    "numbered_columns.csv": lambda path: FRAME.to_csv(path, index=False),
    "named_columns.csv": lambda path: NAMED.to_csv(path, index=False),
    "numbered_rows.csv": pd.DataFrame(VALUES).to_csv,
    "a.parquet": lambda path: NAMED.to_parquet(path, index=False),
    "v73.mat": lambda path: save_mat73(path, {"x": VALUES}),
}
LABELLED = {
    "a.csv": FRAME.to_csv,
    "item.csv": lambda path: FRAME.to_csv(path, index_label="Item"),
    "other.csv": lambda path: FRAME.to_csv(path, index_label="picture"),
    "no_header.csv": lambda path: FRAME.to_csv(path, header=False),
    "german.csv": lambda path: NAMED.to_csv(path, sep=";", decimal=","),
    "trailing.csv": lambda path: path.write_text(NAMED.to_csv().replace("\n", ",\n").replace(",\n", "\n", 1)),
    "tabs.txt": lambda path: NAMED.to_csv(path, sep="\t"),
    "r.txt": lambda path: NAMED.to_csv(path, sep=" ", index_label=False),
    "a.parquet": NAMED.to_parquet,
    "lists.parquet": pd.DataFrame({"vector": list(VALUES), "item": ITEMS}).to_parquet,
    "a.npz": lambda path: np.savez(path, words=ITEMS, x=VALUES),
}


@pytest.mark.parametrize("name", UNLABELLED)
def test_unlabelled_forms(tmp_path, name):
    UNLABELLED[name](tmp_path / name)
    read = read_embeddings([tmp_path / name], items=ITEMS)
    assert (read.items, read.values[0].tolist()) == (ITEMS, VALUES.tolist())


@pytest.mark.parametrize("items", [None, ITEMS[::-1]])
@pytest.mark.parametrize("name", LABELLED)
def test_labelled_forms(tmp_path, name, items):
    LABELLED[name](tmp_path / name)
    read = read_embeddings([tmp_path / name], items=items)
    assert (read.items, read.values[0].tolist()) == (ITEMS, VALUES.tolist())


@pytest.mark.parametrize("header", [False, True])
def test_numeric_ids_never_become_a_feature(tmp_path, header):
    path, ids = tmp_path / "a.csv", ("10", "2", "1", "7")
    NAMED.set_axis(ids).to_csv(path, header=header, index_label="trial")
    for items in (None, sorted(ids)):
        read = read_embeddings([path], items=items)
        assert (read.items, read.values[0].tolist()) == (ids, VALUES.tolist())
    with pytest.raises(InputError, match="could be item ids or a feature"):
        read_embeddings([path], items=ITEMS)


@pytest.mark.parametrize(
    ("header", "numbers", "is_id"),
    [
        ("stim_id", [30, 11, 52, 13, 4, 25], True),
        ("StimID", [30, 11, 52, 13, 4, 25], True),
        ("Item No.", [30, 11, 52, 13, 4, 25], True),
        ("order", [1, 2, 3, 4, 5, 6], True),
        ("frequency", [30, 11, 52, 13, 4, 25], False),
        ("liquid", [30, 11, 52, 13, 4, 25], False),
        ("syllable_number", [1, 2, 2, 3, 1, 6], False),
    ],
)
def test_ids_beside_the_labels_never_become_a_feature(tmp_path, header, numbers, is_id):
    table = pd.DataFrame({header: numbers, "size": LAYERS[0, 0]}, list("abcdef"))
    table.to_csv(path := tmp_path / "a.csv", index_label="Stimulus")
    if is_id:
        with pytest.raises(InputError, match=f"the column '{header}' numbers the rows"):
            read_embeddings([path])
    else:
        assert read_embeddings([path]).values[0].tolist() == table.to_numpy().tolist()


def test_whole_numbers_that_look_like_a_header_are_kept(tmp_path):
    (tmp_path / "a.csv").write_text("word,0,1\ncat,1,1\ndog,1,0\n")
    assert read_embeddings([tmp_path / "a.csv"], items=["word", "cat", "dog"]).values[0].shape == (3, 2)
    assert read_embeddings([tmp_path / "a.csv"], items=["cat", "dog"]).values[0].shape == (2, 2)


def test_layers_from_files_an_archive_or_a_stack(tmp_path):
    layers = {"layer_10": LAYERS[2], "layer_1": LAYERS[0], "layer_2": LAYERS[1]}
    for name, values in layers.items():
        np.save(tmp_path / name, values)
    np.savez(tmp_path / "all.npz", **layers)
    scipy.io.savemat(tmp_path / "all.mat", layers)
    np.save(tmp_path / "stack.npy", LAYERS)
    for pattern in ("layer_*.npy", "all.npz", "all.mat", "stack.npy"):
        read = read_embeddings(sorted(tmp_path.glob(pattern)), items=ITEMS)
        np.testing.assert_array_equal(read.values, LAYERS)
        assert pattern == "stack.npy" or read.names == ("layer_1", "layer_2", "layer_10")
    np.testing.assert_array_equal(
        read_embeddings([tmp_path / "all.npz"], items=ITEMS, key=["layer_2"]).values, LAYERS[1:2]
    )


def test_layers_are_aligned_by_label(tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    FRAME.to_csv(paths[0])
    FRAME.iloc[:0:-1].to_csv(paths[1])
    with pytest.raises(InputError, match="lacks 'word'"):
        read_embeddings(paths)
    np.testing.assert_array_equal(read_embeddings(paths, shared=True).values, [VALUES[1:]] * 2)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (VALUES.T, "with `axes`"),
        (LAYERS.swapaxes(0, 1), "with `axes`"),
        (VALUES[:3], "must be 4 items"),
        (VALUES * [[1], [np.nan], [1], [np.inf]], "values for 'NA', 'ice cream'"),
        (np.zeros((20_001, 1)), "20,000 items"),
    ],
)
def test_faulty_arrays(tmp_path, values, message):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match=message):
        read_embeddings([tmp_path / "a.npy"], items=ITEMS)


GLOVE = (
    ', 0 0.5\nCAT 1 1\n. . . 2 2\n" 2 3\nCat 3 3\ncat 4 4\nat name@x.org 5 5\nat 6 6\n'
    "DOG 7 7\ndog 8 8\nroute 66 9 9\nEel 1 0\nEEL 2 0\n"
)


@pytest.mark.parametrize("name", ["glove.txt", "word2vec.txt", "glove.txt.gz", "glove.zip"])
def test_word_vectors_keep_the_wanted_spelling(tmp_path, name):
    path, text = tmp_path / name, "13 2\n" + GLOVE.replace("\n", " \r\n") if "2vec" in name else GLOVE
    path.write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    if name.endswith("zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("glove.txt", text)
    read = read_embeddings([path], wanted=["Dog", "at", "Cat", ". . .", "route", "route 66", "absent", "eel"])
    assert read.items == (". . .", "Cat", "at", "dog", "route 66", "Eel")
    assert read.values[0].tolist() == [[2, 2], [3, 3], [6, 6], [8, 8], [9, 9], [1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GLOVE + "cat 1 1\n", "on both line 6 and line 14"),
        (GLOVE * 3 + "cow 1\n", "line"),
        ("a 1 2\nb 3 4\n", "none of the words"),
    ],
)
def test_faulty_word_vectors(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_embeddings([tmp_path / "a.txt"], wanted=["cow"] if "cow" in text else ["cat"])


def test_word_vectors_are_streamed(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("the" + " 0.25" * 50 + "\n" + "".join(f"w{n}{' 0.25' * 50}\n" for n in range(30_000)))
    tracemalloc.start()
    read = read_embeddings([path], wanted=["w29999", "absent"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert read.items == ("w29999",)
    assert peak < path.stat().st_size / 20
    with pytest.raises(InputError, match="20,000 items"):
        read_embeddings([path])


def test_the_real_glove_matrix(real_data):
    path, words = (
        real_data / "pereira/vectors_180concepts.GV42B300.txt",
        read_labels(real_data / "pereira/stimuli_180concepts.txt"),
    )
    np.testing.assert_array_equal(
        read_embeddings([path], items=words, wanted=words).values, [np.loadtxt(path)]
    )


def test_voxels_that_are_always_nan_are_dropped_and_counted(tmp_path):
    stack = LAYERS[:2].astype(np.float32)
    stack[1][:, [0, 4]] = np.nan
    np.save(tmp_path / "a.npy", stack)
    read = read_responses(tmp_path / "a.npy", items=ITEMS)
    assert ([each.attrs["dropped"] for each in read.arrays], read.names) == ([0, 2], ("a/1", "a/2"))
    assert read.arrays[1]["channel"].values.tolist() == [2, 3, 4, 6]
    np.testing.assert_array_equal(read.values[1], stack[1][:, [1, 2, 3, 5]], strict=True)


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [(np.s_[2], 0, "zero for '007'"), (np.s_[2, 1], np.nan, "values for '007'")],
)
def test_faulty_responses_name_the_item(tmp_path, where, value, message):
    values = VALUES.copy()
    values[where] = value
    values[:, 3] = np.nan
    pd.DataFrame(values, ITEMS).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=message):
        read_responses(tmp_path / "a.csv")


def test_regions_are_not_taken_for_participants(tmp_path):
    np.savez(tmp_path / "a.npz", IT=LAYERS[0], EVC=LAYERS[1])
    with pytest.raises(InputError, match="'IT', 'EVC'"):
        read_responses(tmp_path / "a.npz", items=ITEMS)
    np.testing.assert_array_equal(
        read_responses(tmp_path / "a.npz", items=ITEMS, key=["EVC"]).values, LAYERS[1:2]
    )


def test_responses_take_memory_in_proportion(tmp_path):
    values = np.ones((180, 20_000), dtype=np.float32)
    values[:, 0] = np.nan
    np.save(tmp_path / "a.npy", values)
    tracemalloc.start()
    read_responses(tmp_path / "a.npy", items=[str(n) for n in range(180)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * values.nbytes


@pytest.mark.parametrize("version", [5, 7.3])
@pytest.mark.parametrize("atlas", ["languageLH", "visual"])
def test_pereiras_columns_count_from_one_and_may_repeat(tmp_path, atlas, version):
    path = tmp_path / "data_180concepts_pictures.mat"
    examples = write_participant(path, ITEMS, seed=1)
    if version == 7.3:
        regions = [[np.array(region, dtype=float) for region in regions] for regions in ATLASES.values()]
        meta = {"atlases": list(ATLASES), "roiColumns": regions, "colToCoord": PLACES}
        save_mat73(path, {"examples": examples, "keyConcept": list(ITEMS), "meta": meta})
    read = read_responses(path, atlas=atlas)
    assert read.items == ITEMS
    np.testing.assert_array_equal(read.values, [examples[:, atlas_columns(atlas)]])
    (array,) = stored(read).arrays
    np.testing.assert_array_equal(array["channel"] - 1, atlas_columns(atlas))
    np.testing.assert_array_equal(np.transpose([array.x, array.y, array.z]), PLACES[atlas_columns(atlas)])


def test_pereiras_files_list_their_atlases_and_are_named_by_folder(tmp_path):
    paths = [tmp_path / name / "data_180concepts_pictures.mat" for name in ("P01", "M02")]
    write_participant(paths[0], ITEMS, seed=1)
    assert distinct_names(paths) == ["P01", "M02"]
    for atlas in (None, "language"):
        with pytest.raises(InputError, match="'languageLH', 'languageRH', 'visual'"):
            read_responses(paths[0], atlas=atlas)
    np.save(tmp_path / "a.npy", VALUES)
    with pytest.raises(InputError, match="`atlas` does not apply"):
        read_responses(tmp_path / "a.npy", items=ITEMS, atlas="visual")
