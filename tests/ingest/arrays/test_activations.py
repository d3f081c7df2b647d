"""Features made elsewhere: a file for each item, and arrays with more than two axes."""

import numpy as np
import pytest

import alignbase
from alignbase.errors import InputError
from alignbase.ingest.arrays.embeddings import read_embeddings

ITEMS = ("otter", "kettle", "violin", "maple", "anchor")
MAPS = np.random.default_rng(0).normal(size=(5, 3, 2, 4)).astype(np.float32)
FLAT = MAPS.reshape(5, -1)


def save_each(folder, name="{}.npz", items=ITEMS, batch=True):
    for item, maps in zip(items, MAPS, strict=True):
        np.savez(folder / name.format(item), layer10=maps[0, 0], layer2=maps[None] if batch else maps)
    return sorted(folder.glob("*.npz"))


@pytest.mark.parametrize(
    ("name", "items", "batch"), [("{}.npz", None, True), ("{}.jpg.npz", None, True), ("{}.npz", ITEMS, False)]
)
def test_a_file_is_matched_to_its_item_by_name(tmp_path, name, items, batch):
    read = read_embeddings(save_each(tmp_path, name, batch=batch), items=items).select(ITEMS)
    assert read.names == ("layer2", "layer10") and read.values[0].dtype == np.float32
    np.testing.assert_array_equal(read.values[0], FLAT)
    np.testing.assert_array_equal(read.values[1], MAPS[:, 0, 0])


def test_key_and_axes_find_layers_inside_each_file(tmp_path):
    axes = ["item", "layer", "feature", "feature"]
    read = read_embeddings(save_each(tmp_path), key=["layer2"], axes=axes).select(ITEMS)
    np.testing.assert_array_equal(read.values, MAPS.reshape(5, 3, 8).swapaxes(0, 1))


def test_files_are_never_matched_by_position(tmp_path):
    with pytest.raises(InputError, match="names must be the items"):
        read_embeddings(save_each(tmp_path, items=range(5)), items=ITEMS)


def test_an_item_with_another_shape_is_named(tmp_path):
    paths = save_each(tmp_path)
    np.savez(tmp_path / "otter.npz", layer10=MAPS[0, 0, 0], layer2=MAPS[:1].swapaxes(1, 2))
    with pytest.raises(InputError, match=r"otter.npz holds 'layer2 1 × 2 × 3 × 4'"):
        read_embeddings(paths)


@pytest.mark.parametrize("shape", [(5, 3, 2, 4), (5, 1, 24), (5, 24, 1, 1)])
def test_activations_are_flattened_for_each_item(tmp_path, shape):
    np.save(tmp_path / "a.npy", MAPS.reshape(shape))
    np.testing.assert_array_equal(read_embeddings([tmp_path / "a.npy"], items=ITEMS).values, [FLAT])


@pytest.mark.parametrize("shape", [(5, 5, 3), (5, 7, 3), (5, 5, 2, 2)])
def test_what_could_be_layers_needs_axes(shape):
    tokens = np.random.default_rng(1).normal(size=shape)
    with pytest.raises(InputError, match="may or may not hold layers"):
        alignbase.as_embeddings(tokens, ITEMS)
    read = alignbase.as_embeddings(tokens, ITEMS, axes=["item", *["feature"] * (len(shape) - 1)])
    np.testing.assert_array_equal(read.values, [tokens.reshape(5, -1)])
