"""Responses keep their channels, times and trials, from the file to an analysis and back to Python."""

import itertools

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rsatoolbox
import scipy.io
import xarray as xr
from scipy.spatial.distance import pdist

import alignbase
from alignbase.compute.engine.analysis import DECLARED, Analysis, Case
from alignbase.compute.engine.store import Store
from alignbase.errors import InputError
from alignbase.ingest.arrays.embeddings import read_embeddings
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.ingest.brain.responses import read_responses
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.parquet import (
    embeddings_batches,
    embeddings_frame,
    embeddings_from,
    joined,
    read_layers,
)
from alignbase.queries.exchange import write_arrays

ITEMS, TRIALS = list("edcba"), list("edcbaabe")
CHANNELS, TIMES = ["Pz", "Fz", "Cz"], [-0.1, 0.0, 0.1, 0.2]
EPOCHS = np.random.default_rng(0).normal(size=(2, 8, 3, 4))  # participant, trial, channel, time
EVOKED = EPOCHS[:, :5]
MATRIX = EVOKED[0, :, :, 0]
PAIRS = np.array([pdist(each) for each in EVOKED[0].transpose(2, 0, 1)])


def stored(responses):
    return embeddings_from(embeddings_frame(responses), "participant")


def save_netcdf(path, values, **coordinates):
    """Write as NetCDF-4 does. A coordinate of None is a dimension without one."""
    with h5py.File(path, "w") as file:
        file["data"] = values
        for dim, (name, labels) in zip(file["data"].dims, coordinates.items(), strict=True):
            if labels is None:
                file.create_dataset(name, (1,), "f4")
            else:
                file[name] = labels
            file[name].make_scale()
            dim.attach_scale(file[name])
    return path


NAMED, NUMBERED = pd.DataFrame(MATRIX, ITEMS, CHANNELS), pd.DataFrame(MATRIX, ITEMS)
CHANNEL_FILES = {
    "header.csv": (NAMED.to_csv, CHANNELS),
    "header.parquet": (NAMED.to_parquet, CHANNELS),
    "names.npz": (lambda path: np.savez(path, x=MATRIX, ch_names=CHANNELS), CHANNELS),
    "names.mat": (
        lambda path: scipy.io.savemat(path, {"eeg": {"x": MATRIX, "channels": CHANNELS}}),
        CHANNELS,
    ),
    "ids.npz": (lambda path: np.savez(path, x=MATRIX, voxels=[70, 9, 8]), [70, 9, 8]),
    "scale.nc": (lambda path: save_netcdf(path, MATRIX.T, sensor=CHANNELS, word=ITEMS), CHANNELS),
    "counter.csv": (NUMBERED.to_csv, [1, 2, 3]),
    "lists.parquet": (pd.DataFrame({"item": ITEMS, "vector": list(MATRIX)}).to_parquet, [1, 2, 3]),
    "data.npz": (lambda path: np.savez(path, voxels=MATRIX), [1, 2, 3]),
    "too_many.npz": (lambda path: np.savez(path, x=MATRIX, ch_names=[*CHANNELS, "EOG"]), [1, 2, 3]),
    "mask.npz": (lambda path: np.savez(path, x=MATRIX, voxels=[1, 0, 1]), [1, 2, 3]),
}


@pytest.mark.parametrize("name", CHANNEL_FILES)
def test_channels_keep_the_files_names_or_are_numbered(tmp_path, name):
    save, channels = CHANNEL_FILES[name]
    save(tmp_path / name)
    read = read_responses(tmp_path / name, items=ITEMS)
    assert read.dims == ("participant", "item", "channel")
    assert stored(read).arrays[0]["channel"].values.tolist() == channels
    np.testing.assert_array_equal(stored(read).values, [MATRIX])


def test_any_order_of_trials_channels_and_times(tmp_path):
    names, values = np.array(["participant", "trial", "channel", "time"]), EPOCHS.copy()
    values[1, :, 0] = np.nan
    for order in itertools.permutations(range(4)):
        np.savez(tmp_path / "a.npz", x=values.transpose(order), items=TRIALS, times=TIMES, channels=CHANNELS)
        read = stored(read_responses(tmp_path / "a.npz", axes=names[list(order)].tolist()))
        array = read.select(["b", "e"]).arrays[1]
        assert {name: each.values.tolist() for name, each in array.coords.items()} == {
            "item": list("bbee"),
            "trial": [4, 7, 1, 8],
            "channel": CHANNELS[1:],
            "time": TIMES,
        }
        np.testing.assert_array_equal(array, EPOCHS[1, [3, 6, 0, 7], 1:])


def test_times_are_numbered_if_the_file_has_none_and_must_fit_if_it_has(tmp_path):
    path, options = tmp_path / "a.npz", {"items": ITEMS, "axes": ["item", "channel", "time"]}
    np.savez(path, x=EVOKED[0])
    assert read_responses(path, **options).arrays[0]["time"].values.tolist() == [1, 2, 3, 4]
    for times in (TIMES[:3], [0, 0, 1, 2], [0, 1, 2, np.nan]):
        np.savez(path, x=EVOKED[0], times=times)
        with pytest.raises(InputError, match="has 4 time points"):
            read_responses(path, **options)


def test_tables_of_trials_and_of_times(tmp_path):
    path, ids = tmp_path / "a.csv", [str(ITEMS.index(item) + 1) for item in TRIALS]
    for labels, items, corner in ((TRIALS, None, ""), (ids, None, "item"), (ids, ids, "picture")):
        pd.DataFrame(EPOCHS[0, :, :, 0], labels, CHANNELS).to_csv(path, index_label=corner)
        array = read_responses(path, items=items, axes=["trial", "channel"]).arrays[0].sortby("trial")
        assert (array["item"].values.tolist(), array.values.tolist()) == (labels, EPOCHS[0, :, :, 0].tolist())
    pd.DataFrame(EVOKED[0, :, 0], ITEMS, TIMES).to_csv(path, index_label="item")
    (array,) = read_responses(path, axes=["item", "time"]).arrays
    assert (array["time"].values.tolist(), array.values.tolist()) == (TIMES, EVOKED[0, :, :1].tolist())


def test_repeated_labels_need_the_trial_axis_and_one_spelling(tmp_path):
    np.savez(tmp_path / "a.npz", x=EPOCHS[0, :, :, 0], items=TRIALS)
    with pytest.raises(InputError, match=r'set axes = \["trial", "channel"\]'):
        read_responses(tmp_path / "a.npz")
    with pytest.raises(InputError, match="'e' and 'E' are the same item"):
        alignbase.as_embeddings(EPOCHS[0], [*TRIALS[:-1], "E"], axes=["trial", "channel", "time"])


def test_a_file_that_names_its_dimensions_needs_no_axes(tmp_path):
    path = save_netcdf(
        tmp_path / "a.nc", EVOKED.T, time=TIMES, electrode=None, stimulus=ITEMS, subject=[7, 8]
    )
    read = read_responses(path, alone=False)
    assert (read.dims, read.arrays[1]["time"].values.tolist()) == (
        ("participant", "item", "channel", "time"),
        TIMES,
    )
    np.testing.assert_array_equal(read.values, EVOKED)

    for labels, rows in ((TRIALS, "trial"), (ITEMS, "item")):
        save_netcdf(path, EPOCHS[0, : len(labels), :, 0], trial=None, voxel=None)
        assert read_responses(path, items=labels).dims == ("participant", rows, "channel")
    save_netcdf(path, PAIRS, run=None, pair=None)
    np.testing.assert_allclose(read_rdms([path], items=ITEMS).values, [PAIRS.mean(axis=0)])
    save_netcdf(path, PAIRS, dim_0=None, dim_1=None)
    np.testing.assert_array_equal(read_rdms([path], items=ITEMS).values, PAIRS)


def test_time_points_never_become_participants_or_layers(tmp_path):
    stack, path = EVOKED[0].transpose(2, 0, 1), tmp_path / "a.nc"
    with pytest.raises(InputError, match="RDMs over time, which only a target can have"):
        read_rdms([save_netcdf(path, PAIRS, time=TIMES, pair=None)], items=ITEMS)
    with pytest.raises(InputError, match="'time' is read only in `responses`"):
        read_embeddings([save_netcdf(path, stack, time=TIMES, item=ITEMS, unit=None)])
    with pytest.raises(InputError, match="'roi' is no known axis"):
        read_responses(save_netcdf(path, stack, time=TIMES, item=ITEMS, roi=None))
    assert read_responses(path, axes=["time", "item", "channel"]).arrays[0]["time"].values.tolist() == TIMES

    np.savez(tmp_path / "a.npz", x=stack, rdms=PAIRS, times=TIMES)
    with pytest.raises(InputError, match="may be time points"):
        read_responses(tmp_path / "a.npz", items=ITEMS, key=["x"])
    with pytest.raises(InputError, match="may be time points"):
        read_rdms([tmp_path / "a.npz"], items=ITEMS, key=["rdms"])
    rsatoolbox.rdm.RDMs(PAIRS, rdm_descriptors={"time": TIMES}).save(str(tmp_path / "movie.h5"))
    with pytest.raises(InputError, match="RDMs over time"):
        read_rdms([tmp_path / "movie.h5"], items=ITEMS)
    assert read_rdms([tmp_path / "movie.h5"], items=ITEMS, key=["0.1"]).values.tolist() == [PAIRS[2].tolist()]


def test_rsatoolbox_temporal_datasets(tmp_path):
    rsatoolbox.data.TemporalDataset(
        EPOCHS[0], None, {"conds": TRIALS}, {"channels": CHANNELS}, {"time": np.array(TIMES)}
    ).save(str(tmp_path / "a.h5"))
    array = read_responses(tmp_path / "a.h5").arrays[0].sortby("trial")
    assert [array[name].values.tolist() for name in ("item", "channel", "time")] == [TRIALS, CHANNELS, TIMES]
    np.testing.assert_array_equal(array, EPOCHS[0])


def test_data_arrays_bring_their_axes():
    ann = xr.DataArray(EVOKED[0].T, {"time": TIMES, "channel": CHANNELS}, ("time", "channel", "item"))
    read = alignbase.as_embeddings([ann, ann[1:, 1:]], ITEMS, ["ann", "bob"])
    assert (read.axis, read.arrays[1]["channel"].values.tolist()) == ("participant", CHANNELS[1:])
    np.testing.assert_array_equal(read.values[0], EVOKED[0])


@pytest.mark.parametrize(
    ("values", "items", "axes"),
    [(EVOKED[0], ITEMS, ["item", "channel", "time"]), (EPOCHS[0, :, :, 0], TRIALS, ["trial", "channel"])],
)
def test_trials_and_times_are_never_flattened(tmp_path, values, items, axes):
    extra, plain = alignbase.as_embeddings(values, items, axes=axes), alignbase.as_embeddings(MATRIX, ITEMS)
    for measure, sides in itertools.product(("spearman", "cka"), ((plain, extra), (extra, plain))):
        with pytest.raises(InputError, match="needs one vector for each item"):
            alignbase.score(*sides, measure=measure)
    with pytest.raises(InputError, match="needs one vector for each item"):
        write_arrays(extra, tmp_path / "a.npz")


def test_an_analysis_gets_each_participant_and_time(tmp_path, monkeypatch):
    seen = {}

    def cases(pairings):
        for target in pairings.targets_with("epochs"):
            yield Case(target.labels, {"target": target.source.request("epochs")})

    def record(target):
        sums = []
        for person, array in enumerate(target.arrays, 1):
            for time in array["time"].values.tolist():
                seen[array.dims[0], str(person), time] = array.sel(time=time)
                sums.append({"sum": float(array.sel(time=time).sum()), "time": time, "person": str(person)})
        return {"sums": pl.DataFrame(sums)}

    np.savez(tmp_path / "group.npz", x=EVOKED, items=ITEMS, times=TIMES, channels=CHANNELS)
    for name, epochs in zip(("ann", "bob"), EPOCHS, strict=True):
        np.savez(tmp_path / f"sub_{name}.npz", x=epochs, times=TIMES)
    np.savez(tmp_path / "model.npz", x=MATRIX, items=ITEMS)
    (tmp_path / "trials.txt").write_text("\n".join(TRIALS))
    (study := tmp_path / "study.toml").write_text(
        'name = "s"\nmodels.m.embeddings = "model.npz"\n'
        '[[targets]]\nname = "evoked"\nresponses = "group.npz"\n'
        'axes = ["participant", "item", "channel", "time"]\n'
        '[[targets]]\nname = "epochs"\nresponses = "sub_*.npz"\nitems = "trials.txt"\n'
        'axes = ["trial", "channel", "time"]'
    )
    results = alignbase.open(tmp_path / "w.duckdb")
    monkeypatch.setitem(DECLARED, "sums", Analysis("sums", record, 1, "Sums", [], cases))
    results.run(study, quiet=True)
    assert len(seen) == 2 * 2 * 4
    for person, (step, time) in itertools.product(range(2), enumerate(TIMES)):
        evoked, epochs = (seen[rows, str(person + 1), time] for rows in ("item", "trial"))
        np.testing.assert_array_equal(evoked.sel(item=ITEMS, channel=CHANNELS), EVOKED[person, :, :, step])
        np.testing.assert_array_equal(epochs.sortby("trial"), EPOCHS[person, :, :, step])
        assert epochs.sortby("trial")["item"].values.tolist() == TRIALS
    frames = [pl.read_parquet(path) for path in tmp_path.rglob("*.parquet")]
    sums = {(*row[1:], round(row[0], 6)) for each in frames if "sum" in each for row in each.rows()}
    assert sums == {
        (time, str(person + 1), round(values[person, :, :, step].sum(), 6))
        for values in (EVOKED, EPOCHS)
        for person, (step, time) in itertools.product(range(2), enumerate(TIMES))
    }

    evoked, epochs = (results.embeddings(target=name) for name in ("evoked", "epochs"))
    assert (evoked.axis, epochs.names, epochs.items) == (
        "participant",
        ("sub_ann", "sub_bob"),
        tuple("abcde"),
    )
    np.testing.assert_array_equal(evoked.arrays[1].sel(item=ITEMS, channel=CHANNELS, time=TIMES), EVOKED[1])
    np.testing.assert_array_equal(epochs.arrays[1].sel(trial=range(1, 9), time=TIMES), EPOCHS[1])


def test_participants_must_have_the_same_axes(tmp_path):
    save_netcdf(tmp_path / "sub1.nc", MATRIX, item=ITEMS, channel=None)
    save_netcdf(tmp_path / "sub2.nc", EVOKED[0], item=ITEMS, channel=None, time=TIMES)
    (tmp_path / "study.toml").write_text(
        'name = "s"\nmodels.m.embeddings = "sub1.nc"\n[[targets]]\nname = "t"\nresponses = "sub*.nc"'
    )
    with pytest.raises(InputError, match="differ in their axes"):
        alignbase.open(tmp_path / "w.duckdb").run(tmp_path / "study.toml", quiet=True)


@pytest.mark.parametrize("times", [TIMES[:3], [0.0, 0.1, 0.2, 0.3]])
def test_participants_must_have_the_same_times(tmp_path, times):
    np.savez(tmp_path / "model.npz", x=MATRIX, items=ITEMS)
    np.savez(tmp_path / "sub1.npz", x=EVOKED[0], items=ITEMS, times=TIMES)
    np.savez(tmp_path / "sub2.npz", x=EVOKED[1, ..., : len(times)], items=ITEMS, times=times)
    (tmp_path / "study.toml").write_text(
        'name = "s"\nmodels.m.embeddings = "model.npz"\n[[targets]]\nname = "t"\nresponses = "sub*.npz"\n'
        'axes = ["item", "channel", "time"]'
    )
    with pytest.raises(InputError, match=r"'sub1' has 4 time points from -0.1 to 0.2, but"):
        alignbase.open(tmp_path / "w.duckdb").run(tmp_path / "study.toml", quiet=True)


def test_batches_of_rows_hold_the_arrays_in_the_order_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr("alignbase.labelled.parquet.BATCH_VALUES", 7)
    rng, items = np.random.default_rng(0), [f"item {number}" for number in range(40)]
    layers = Embeddings(items, "abc", [rng.normal(size=(40, width)) for width in (2, 9, 3)])
    store = Store(tmp_path)
    path = store.path(store.save("key", {"a": embeddings_batches(layers, items[::-1])}, 0, {}).sha256("a"))
    whole, second = (joined(list(read_layers(path, "layer", layer))) for layer in (None, 2))
    assert (whole.items, whole.names, second.names) == (tuple(items[::-1]), ("a", "b", "c"), ("b",))
    assert np.array_equal(np.hstack(whole.values), np.hstack(layers.values)[::-1])
    assert np.array_equal(second.values[0], layers.values[1][::-1])
