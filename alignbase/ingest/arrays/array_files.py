"""NumPy, MATLAB, HDF5, safetensors and JSON files, opened as trees whose arrays load on demand."""

import json
import math
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.files import MAX_ARRAY_BYTES, MAX_PARSED_BYTES, check_claim, check_size, reading
from alignbase.ingest.labels import check_item_count
from alignbase.ingest.tables.spreadsheets import as_text

PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".p")
_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


@dataclass(frozen=True)
class Array:
    """Numbers whose shape is known from a header, so that limits apply before they are loaded.

    `dims` are the file's names for the dimensions. An HDF5 dimension scale labels other arrays.
    """

    shape: tuple[int, ...]
    source: Callable[[], np.ndarray] | np.ndarray
    dims: tuple[str, ...] = ()
    is_scale: bool = False

    @staticmethod
    def of(values: np.ndarray) -> "Array":
        return Array(values.shape, values)

    def __str__(self) -> str:
        return " × ".join(map(str, self.shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def squeezed(self) -> tuple[int, ...]:
        return tuple(length for length in self.shape if length != 1)

    def load(self, path: Path, text: bool = False) -> np.ndarray:
        check_size(path, 8 * self.size, MAX_ARRAY_BYTES)
        if not isinstance(values := self.source, np.ndarray):
            with reading(path, "an array"):
                values = np.asarray(values()).reshape(self.shape)
        if values.dtype.kind not in "biuf" and not text:
            raise InputError(f"{path} must hold real numbers, but holds {values.dtype}.")
        return values


# An Array, a string, a list of trees, a dict of trees, or None for anything else. A part that cannot be
# read is the InputError to raise if that part is needed.
Tree = Any


def is_data(node: Tree) -> bool:
    """Return whether a node holds an array of several numbers, dimension scales aside."""
    if isinstance(node, Array):
        return node.size > 1 and not node.is_scale
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return any(map(is_data, children))


def fields_of(branch: dict[str, Tree], prefix: str = "") -> dict[str, Tree]:
    """Return the variables, with the fields of structs under names such as sa.labels."""
    found: dict[str, Tree] = {}
    for name, node in branch.items():
        found |= fields_of(node, f"{prefix}{name}.") if isinstance(node, dict) else {prefix + name: node}
    return found


def texts(path: Path, node: Tree) -> list[str] | None:
    """Return a vector of strings or numbers as text, or None for anything else."""
    if isinstance(node, str):
        return [node]
    if isinstance(node, Array) and len(node.squeezed) <= 1:
        check_item_count(path, node.size)
        return [as_text(value) for value in node.load(path).ravel().tolist()]
    if isinstance(node, list):
        parts = [texts(path, child) or [] for child in node]
        if all(len(part) == 1 for part in parts):
            return [part[0] for part in parts]
    return None


def open_tree(path: Path) -> Tree:
    """Open a file with one of the `SUFFIXES`."""
    opener, kind, limit = _FORMATS[path.suffix.lower()]
    with reading(path, kind, limit):
        return opener(path)


def _part(path: Path, name: str, read: Callable[..., Tree], *arguments: object) -> Tree:
    """Read one named part of a file, or return the error that says why it cannot be read."""
    try:
        with reading(path, f"far as {name!r}"):
            return read(*arguments)
    except InputError as error:
        return error


def _tree(value: object) -> Tree:
    """Convert what a parser has loaded into a tree."""
    if isinstance(value, dict):
        return {str(name): _tree(child) for name, child in sorted(value.items())}  # pymatreader has no order
    if isinstance(value, list):
        return [_tree(child) for child in value]
    if isinstance(value, str | bytes):
        return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if isinstance(value, int | float | np.number):
        return Array.of(np.array(value))
    if not isinstance(value, np.ndarray):
        return None
    # MATLAB counts down the columns. Its struct array becomes a list for each field.
    if value.dtype.names:
        fields = {name: _tree(_flat(value[name])) for name in value.dtype.names}
        return {name: field[0] for name, field in fields.items()} if value.size == 1 else fields
    if value.dtype.kind in "OSU":
        children = [_tree(child) for child in value.ravel(order="F")]
        # A table of matrices, such as participants × regions, is no list of participants: keep its columns.
        if value.ndim == 2 and min(value.shape) > 1 and all(map(is_data, children)):
            return [children[start : start + len(value)] for start in range(0, value.size, len(value))]
        return children[0] if value.size == 1 and value.dtype.kind != "O" else children
    return Array.of(value)


def _flat(field: np.ndarray) -> np.ndarray:
    return field.ravel(order="F") if field.dtype.kind == "O" else field


def _npy_tree(path: Path, name: str, stream: Any, size: int, read: Callable[[], np.ndarray]) -> Tree:
    if stream.read(1) == b"\x80":
        raise InputError(f"{path} is a pickle, which could run code. Save the numbers with numpy.save.")
    stream.seek(0)
    major, _ = np.lib.format.read_magic(stream)
    header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, _, dtype = header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{path}: {name} holds pickled Python objects, which could run code. "
            "Save numbers as floats, and labels as numpy.array(labels, dtype=str)."
        )
    if dtype.kind not in "SU":

        def checked() -> np.ndarray:
            check_claim(path, dtype.itemsize * math.prod(shape), size)
            return read()

        return Array(shape, checked)
    check_size(path, dtype.itemsize * math.prod(shape), MAX_PARSED_BYTES)
    return _tree(read())


def _open_npy(path: Path) -> Tree:
    with path.open("rb") as stream:
        return _npy_tree(
            path, "the array", stream, path.stat().st_size, partial(np.load, path, allow_pickle=False)
        )


def _open_npz(path: Path) -> Tree:
    def read(member: str) -> np.ndarray:
        with np.load(path, allow_pickle=False) as arrays:
            return arrays[member]

    def describe(member: str) -> Tree:
        with archive.open(member) as stream:
            size = archive.getinfo(member).file_size
            return _npy_tree(path, repr(member.removesuffix(".npy")), stream, size, partial(read, member))

    with zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy"): _part(path, name, describe, name) for name in archive.namelist()}


def _open_safetensors(path: Path) -> Tree:
    from safetensors import deserialize

    def read(tensor: dict[str, Any]) -> np.ndarray:
        if (kind := tensor["dtype"]) == "BF16":  # the upper half of a float32, which NumPy has no type for
            return (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        dtype = "?" if kind == "BOOL" else f"<{kind[0].lower()}{int(kind[1:]) // 8}"
        return np.frombuffer(tensor["data"], dtype)

    tensors = dict(deserialize(path.read_bytes()))
    return {
        name: Array(tuple(tensors[name]["shape"]), partial(read, tensors[name])) for name in sorted(tensors)
    }


def _open_mat(path: Path) -> Tree:
    import h5py
    import pymatreader
    import scipy.io

    is_hdf5 = h5py.is_hdf5(path)

    def read(name: str) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about MATLAB objects, which are left unread
            if is_hdf5:
                return pymatreader.read_mat(path, variable_names=[name])[name]
            # Here pymatreader keeps only part of a participants × sessions struct array.
            return scipy.io.loadmat(path, variable_names=[name])[name]

    try:
        variables = pymatreader.whosmat(path)
    except TypeError:  # how SciPy's listing fails on an object, whose name it finds only by loading it
        with path.open("rb") as stream:
            variables = [
                (scipy.io.loadmat(part)[name][0][0].decode(), (), "opaque")
                if name == "None"
                else scipy.io.whosmat(part)[0]
                for name, part in scipy.io.matlab.varmats_from_mat(stream)
                if name
            ]
    tree: dict[str, Tree] = {}
    for name, shape, kind in variables:
        if kind in ("string", "table", "categorical", "opaque"):
            tree[name] = InputError(
                f"{path}: {name!r} is a MATLAB string array, table or other object, which only MATLAB can "
                "read. Save matrices, and labels as cellstr(labels)."
            )
        elif kind.startswith(_MATLAB_NUMBERS):
            tree[name] = Array(tuple(shape), partial(read, name))
        elif not name.startswith(("#", "__")):
            tree[name] = _part(path, name, lambda name: _tree(read(name)), name)
    return tree


def _open_eeglab(path: Path) -> Tree:
    """Open a MATLAB file whose `data` may be the name of a second file, of channels × times × trials."""
    tree = _open_mat(path)
    eeg = tree.get("EEG", tree)
    if not isinstance(name := eeg.get("data"), str):
        return tree

    def values() -> Array:
        file = path.with_suffix(".fdt")
        named = path.with_name(name)
        if not file.exists() or (named.exists() and not named.samefile(file)):
            raise InputError(
                f"{path} keeps its values in {name!r}. Beside it, they must be called {file.name}. Save it "
                "anew from EEGLAB, or rename both files alike."
            )
        shape = tuple(int(eeg[field].load(path).item()) for field in ("nbchan", "pnts", "trials"))
        check_claim(file, 4 * math.prod(shape), file.stat().st_size)
        return Array(shape, lambda: np.fromfile(file, "<f4").reshape(shape, order="F"))

    eeg["data"] = _part(path, "data", values)
    return tree


def _open_hdf5(path: Path) -> Tree:
    import h5py

    def read(name: str) -> np.ndarray:
        with h5py.File(path, "r") as file:
            values, notes = file[name][()], file[name].attrs
            # NetCDF's conventions for missing and packed values.
            for marker in {"_FillValue", "missing_value"} & set(notes):
                values = np.where(np.isin(values, notes[marker]), np.nan, values)
            if "scale_factor" in notes or "add_offset" in notes:
                values = values * notes.get("scale_factor", 1) + notes.get("add_offset", 0)
            return values

    def child(name: str, node: Any) -> Tree:
        if isinstance(node, h5py.Group):
            return branch(node)
        if node.shape is None or node.external or node.is_virtual:
            return None
        if h5py.check_string_dtype(node.dtype):
            check_size(path, node.nbytes, MAX_PARSED_BYTES)
            return _tree(node[()])
        if node.is_scale and not node.id.get_storage_size():  # a NetCDF dimension without coordinates
            return None
        dims = tuple(dim.label or (Path(dim[0].name).name if len(dim) else "") for dim in node.dims)
        return Array(node.shape, partial(read, node.name), dims, node.is_scale)

    def branch(group: Any) -> Tree:
        tree = {name: _part(path, name, lambda name: _tree(group.attrs[name]), name) for name in group.attrs}
        for name in group:
            if isinstance(group.get(name, getlink=True), h5py.HardLink):
                tree[name] = _part(path, name, child, name, group[name])
        return tree

    with h5py.File(path, "r") as file:
        return branch(file)


def _open_json(path: Path) -> Tree:
    def convert(value: object) -> Tree:
        if not isinstance(value, list):
            return value if isinstance(value, dict) else _tree(value)
        innermost = value
        while isinstance(innermost, list) and innermost:
            innermost = innermost[0]
        if isinstance(innermost, str | dict) or (innermost is value[0] and str in map(type, value)):
            return [convert(child) for child in value]
        try:
            return Array.of(np.array(value, dtype=np.float64))
        except (TypeError, ValueError) as error:
            return InputError(f"{path} has rows of unequal length, or text among numbers: {error}")

    # Converting each object as it closes keeps one model's layers as Python floats, not the whole file's.
    def branch(pairs: list[tuple[str, object]]) -> Tree:
        if twice := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
            return InputError(f"{path} has the key {listing(twice)} twice.")
        return {name: convert(value) for name, value in pairs if value != []}

    return convert(json.loads(path.read_bytes(), object_pairs_hook=branch) or None)


_FORMATS: dict[str, tuple[Callable[[Path], Tree], str, int]] = {
    ".npy": (_open_npy, "a NumPy array", MAX_ARRAY_BYTES),
    ".npz": (_open_npz, "a NumPy archive", MAX_ARRAY_BYTES),
    ".mat": (_open_mat, "a MATLAB file", MAX_ARRAY_BYTES),
    ".set": (_open_eeglab, "an EEGLAB file", MAX_ARRAY_BYTES),
    ".h5": (_open_hdf5, "HDF5", MAX_ARRAY_BYTES),
    ".hf5": (_open_hdf5, "HDF5", MAX_ARRAY_BYTES),
    ".hdf5": (_open_hdf5, "HDF5", MAX_ARRAY_BYTES),
    ".nc": (_open_hdf5, "NetCDF-4", MAX_ARRAY_BYTES),
    ".safetensors": (_open_safetensors, "safetensors", MAX_ARRAY_BYTES),
    ".json": (_open_json, "JSON", MAX_PARSED_BYTES),
}
SUFFIXES = tuple(_FORMATS)
