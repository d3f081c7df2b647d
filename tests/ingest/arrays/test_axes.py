import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.spatial.distance import pdist, squareform

import alignbase
from alignbase.errors import InputError
from alignbase.ingest.arrays.embeddings import read_embeddings
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.ingest.brain.responses import read_responses

ITEMS = tuple("edcba")
PATTERNS = np.random.default_rng(0).normal(size=(2, 3, 5, 5))  # participant, run, item, channel
PAIRS = np.array([[pdist(run) for run in runs] for runs in PATTERNS])
SQUARES = np.array([[squareform(run) for run in runs] for runs in PAIRS])


def one_file_each(folder, arrays):
    for number, array in enumerate(arrays):
        np.save(folder / f"sub{number}.npy", array)
    return sorted(folder.glob("sub*.npy"))


def test_stacks_in_several_files_need_axes(tmp_path):
    paths = one_file_each(tmp_path, SQUARES)
    for axes in ([], ["item", "item"]):
        with pytest.raises(InputError, match=r"sub0\.npy.*`axes`"):
            read_rdms(paths, items=ITEMS, axes=axes)
    runs = read_rdms(paths, items=ITEMS, axes=["run", "item", "item"])
    assert runs.names == ("sub0", "sub1")
    np.testing.assert_allclose(runs.values, PAIRS.mean(axis=1))
    people = read_rdms(paths, items=ITEMS, axes=["participant", "item", "item"])
    np.testing.assert_array_equal(people.values, PAIRS.reshape(6, -1))


def test_stacks_of_layers_in_several_files_need_axes(tmp_path):
    paths = one_file_each(tmp_path, PATTERNS)
    with pytest.raises(InputError, match="`axes`"):
        read_embeddings(paths, items=ITEMS)
    read = read_embeddings(paths, items=ITEMS, axes=["layer", "item", "feature"])
    np.testing.assert_array_equal(read.values, PATTERNS.reshape(6, 5, 5))


def test_a_files_variables_are_the_outer_axis(tmp_path):
    np.savez(tmp_path / "people.npz", sub1=PAIRS[0], sub2=PAIRS[1])
    for axes in ([], ["run", "pair"]):
        with pytest.raises(InputError, match="`axes`"):
            read_rdms([tmp_path / "people.npz"], items=ITEMS, axes=axes)
    read = read_rdms([tmp_path / "people.npz"], items=ITEMS, axes=["participant", "run", "pair"])
    np.testing.assert_allclose(read.values, PAIRS.mean(axis=1))

    paths = [tmp_path / "a.mat", tmp_path / "b.mat"]
    for path, runs in zip(paths, PAIRS, strict=True):
        scipy.io.savemat(path, {f"run{number}": run for number, run in enumerate(runs)})
    with pytest.raises(InputError, match="`axes`"):
        read_rdms(paths, items=ITEMS)
    np.testing.assert_allclose(read_rdms(paths, items=ITEMS, axes=["run", "pair"]).values, PAIRS.mean(axis=1))


def test_files_are_never_taken_for_runs(tmp_path):
    with pytest.raises(InputError, match="5 × 5, but `axes` names 3"):
        read_rdms(one_file_each(tmp_path, SQUARES[0]), items=ITEMS, axes=["run", "item", "item"])


def test_any_order_of_axes_gives_the_same_responses(tmp_path):
    names = np.array(["participant", "run", "item", "channel"])
    for order in itertools.permutations(range(4)):
        np.save(tmp_path / "a.npy", PATTERNS.transpose(order))
        read = read_responses(tmp_path / "a.npy", items=ITEMS, axes=names[list(order)].tolist())
        np.testing.assert_allclose(read.values, PATTERNS.mean(axis=1))


def test_a_pair_is_averaged_over_the_runs_that_have_it():
    runs = PAIRS[0].copy()
    runs[0, :2] = runs[:, 2] = np.nan
    read = alignbase.as_rdms(runs.T, ITEMS, axes=["pair", "run"]).values[0]
    np.testing.assert_allclose(read, [*PAIRS[0, 1:, :2].mean(axis=0), np.nan, *PAIRS[0, :, 3:].mean(axis=0)])


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_tables_follow_axes(tmp_path, header, index):
    path, matrix = tmp_path / "a.csv", PATTERNS[0, 0]
    pd.DataFrame(matrix.T, columns=ITEMS).to_csv(path, header=header, index=index and header)
    read = read_responses(path, items=None if header else ITEMS, axes=["channel", "item"])
    assert (read.items, read.values[0].tolist()) == (ITEMS, matrix.tolist())
    for axes, table in ((["participant", "pair"], PAIRS[0]), (["pair", "participant"], PAIRS[0].T)):
        pd.DataFrame(table).to_csv(path, header=header, index=index)
        assert read_rdms([path], items=ITEMS, axes=axes).values.tolist() == PAIRS[0].tolist()


def test_a_faulty_cell_does_not_turn_a_participant_into_labels(tmp_path):
    (tmp_path / "a.csv").write_text("ann,bob\n0.5,0.1\n#DIV/0!,0.2\n0.7,0.4\n")
    with pytest.raises(InputError, match="line 3: '#DIV/0!' is not a number"):
        read_rdms([tmp_path / "a.csv"], items=list("abc"), axes=["pair", "participant"])


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        (["time", "item", "item"], "give those of one time point"),
        (["trial", "item", "item"], "mean of each item's trials"),
        (["subject", "item", "item"], "takes only"),
        (["run", "run", "pair"], "must have 'item' twice"),
        (["participant", "item", "feature"], "must have 'item' twice"),
        (["item", "item", "run"], "'item' axis does not fit 5 item labels"),
    ],
)
def test_axes_that_cannot_be_used(axes, message):
    with pytest.raises(InputError, match=message):
        alignbase.as_rdms(SQUARES[0], ITEMS, axes=axes)


@pytest.mark.parametrize("first", [0, 1])
def test_counters_are_no_participants(tmp_path, first):
    path, ends = tmp_path / "a.csv", np.array(np.triu_indices(5, 1)) + first
    np.savetxt(path, np.column_stack([*ends, PAIRS[0, 0]])[::-1], "%g", ",")
    with pytest.raises(InputError, match="list of pairs"):
        read_rdms([path], items=ITEMS)
    np.savetxt(path, np.column_stack([np.arange(10) + first, PAIRS[0, 0]]), "%g", ",")
    with pytest.raises(InputError, match="counts the pairs"):
        read_rdms([path], items=ITEMS)


def test_ratings_in_whole_numbers_are_participants():
    ratings = np.random.default_rng(1).integers(1, 6, size=(3, 10))
    np.testing.assert_array_equal(alignbase.as_rdms(ratings.T, ITEMS).values, ratings)
