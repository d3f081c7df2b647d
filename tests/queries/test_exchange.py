import numpy as np
import pytest
import rsatoolbox
import scipy.io
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from alignbase.errors import InputError, QueryError
from alignbase.ingest.arrays.embeddings import read_embeddings
from alignbase.ingest.arrays.rdms import read_rdms
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.queries.exchange import SUFFIXES, write_arrays

ITEMS = ("NA", "007", "café", "猫", "=1+1")
NAMES = ("z", "../x", "items")
LAYERS = tuple(np.random.default_rng(width).normal(size=(5, width)) for width in (4, 2, 5))
PAIRS = np.array([pdist(layer) for layer in LAYERS])


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(("count", "size"), [(1, 5), (3, 5), (3, 3)])
def test_exports_read_back(tmp_path, suffix, count, size):
    path, items, names = tmp_path / f"a{suffix}", ITEMS[:size], NAMES[:count]
    rdms = RDMs(ITEMS, names, PAIRS[:count]).select(items)
    write_arrays(rdms, path)
    read = read_rdms([path])
    assert (read.items, read.names, read.values.tolist()) == (items, names, rdms.values.tolist())
    assert read_rdms([path], key=[names[-1]]).values.tolist() == rdms.values[-1:].tolist()

    embeddings = Embeddings(ITEMS, names, LAYERS[:count]).select(items)
    write_arrays(embeddings, path)
    read = read_embeddings([path])
    assert (read.items, read.names) == (items, names)
    assert [v.tolist() for v in read.values] == [v.tolist() for v in embeddings.values]
    assert read_embeddings([path], key=[names[-1]]).values[0].tolist() == embeddings.values[-1].tolist()
    assert list(tmp_path.iterdir()) == [path]


def test_numpy_and_matlab_layouts(tmp_path):
    rdms = RDMs(ITEMS, NAMES, PAIRS)
    write_arrays(rdms, tmp_path / "a.npz")
    write_arrays(rdms, tmp_path / "a.mat")
    numpy, matlab = np.load(tmp_path / "a.npz"), scipy.io.loadmat(tmp_path / "a.mat", squeeze_me=True)
    assert tuple(numpy["items"]) == tuple(matlab["items"]) == ITEMS
    assert numpy["rdms"][1, 0, 2] == matlab["rdms"][0, 2, 1] == PAIRS[1, 1]


@pytest.mark.parametrize("items", [ITEMS, tuple("edcba")])
def test_rsatoolbox_loads_our_rdms_and_scores_them_alike(tmp_path, items):
    write_arrays(RDMs(items, NAMES, PAIRS), tmp_path / "a.h5")
    theirs = rsatoolbox.rdm.load_rdm(str(tmp_path / "a.h5"))
    assert (tuple(theirs.pattern_descriptors["item"]), tuple(theirs.rdm_descriptors["name"])) == (
        items,
        NAMES,
    )
    np.testing.assert_allclose(
        rsatoolbox.rdm.compare(theirs, theirs, "spearman"), spearmanr(PAIRS.T).statistic, atol=1e-12
    )


def test_rsatoolbox_loads_our_embeddings(tmp_path):
    items = tuple(f"é{number}" for number in range(5000))  # more than fit an ordinary HDF5 attribute
    layers = tuple(np.tile(layer, (1000, 1)) for layer in LAYERS)
    write_arrays(Embeddings(items, NAMES, layers), tmp_path / "a.h5")
    parts = rsatoolbox.data.load_dataset(str(tmp_path / "a.h5")).split_channel("layer")
    assert tuple(parts[0].obs_descriptors["item"]) == items
    by_name = {part.channel_descriptors["layer"][0]: part.measurements for part in parts}
    np.testing.assert_array_equal(by_name["../x"], layers[1])


def test_we_load_rsatoolbox_files(tmp_path):
    items = list("edcba")
    descriptors = {"obs_descriptors": {"stim": items, "run": [1] * 5}}
    datasets = [
        rsatoolbox.data.Dataset(layer, {"subj": n}, **descriptors) for n, layer in enumerate(LAYERS, 7)
    ]
    datasets[0].save(str(tmp_path / "data.h5"))
    read = read_embeddings([tmp_path / "data.h5"])
    assert (list(read.items), read.values[0].tolist()) == (items, LAYERS[0].tolist())

    theirs = rsatoolbox.rdm.calc_rdm(datasets, method="correlation", descriptor="stim")
    theirs.reorder([3, 0, 4, 1, 2])
    theirs.save(str(tmp_path / "rdms.h5"))
    ours = read_rdms([tmp_path / "rdms.h5"])
    assert ours.names == ("7", "8", "9")
    np.testing.assert_allclose(
        ours.select(items).values, [pdist(x, "correlation") for x in LAYERS], atol=1e-12
    )


def test_rsatoolbox_regions_and_participants_need_a_key(tmp_path):
    descriptors = {"roi": ["IT", "V1", "IT"], "subj": [1, 1, 2]}
    rsatoolbox.rdm.RDMs(PAIRS, rdm_descriptors=descriptors).save(str(tmp_path / "a.h5"))
    with pytest.raises(InputError, match="may not be one set"):
        read_rdms([tmp_path / "a.h5"], items=ITEMS)
    assert read_rdms([tmp_path / "a.h5"], items=ITEMS, key=["IT | *"]).values.tolist() == PAIRS[::2].tolist()
    rsatoolbox.rdm.RDMs(PAIRS[:2], rdm_descriptors={"roi": ["IT", "EVC"]}).save(str(tmp_path / "b.h5"))
    with pytest.raises(InputError, match="'IT', 'EVC'"):
        read_rdms([tmp_path / "b.h5"], items=ITEMS)


def test_a_failed_export_keeps_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(stream, **arrays):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    path, rdms = tmp_path / "a.npz", RDMs(ITEMS, NAMES, PAIRS)
    path.write_bytes(b"earlier")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(QueryError, match="No space left"):
        write_arrays(rdms, path)
    with pytest.raises(QueryError, match="must end in"):
        write_arrays(rdms, tmp_path / "a.pkl")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"earlier")
