"""Labelled RDMs, embeddings and fits in the files of other tools: NumPy, MATLAB and rsatoolbox."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from alignbase.errors import QueryError
from alignbase.files import replacing
from alignbase.labelled.arrays import Embeddings, RDMs

SUFFIXES = (".npz", ".mat", ".h5", ".hdf5")
_MATLAB_VARIABLE_BYTES = 2**31


def write_arrays(arrays: Embeddings | RDMs, path: Path) -> None:
    """Write RDMs or embeddings in the format of the path's suffix, as docs/data.md lays it out.

    An existing file is replaced only once the new one is whole.
    """
    suffix = check_suffix(path, SUFFIXES)
    if isinstance(arrays, Embeddings):
        arrays.require_matrices("An exported file")
    _write(path, partial(_write_variables if suffix in (".npz", ".mat") else _write_rsatoolbox, arrays))


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """Write each array and each of its labels as a variable, and the names of its axes as `NAME_axes`."""
    suffix = check_suffix(path, SUFFIXES)
    variables = {str(name): array.to_numpy() for name, array in dataset.variables.items()}
    variables |= {f"{name}_axes": np.array(array.dims) for name, array in dataset.items()}
    _write(path, partial(_save if suffix in (".npz", ".mat") else _save_hdf5, variables))


def prediction_rows(predictions: xr.Dataset) -> pl.DataFrame:
    """Give a row for each held-out item or sample, channel and time point."""
    predicted = predictions["predicted"]
    places = dict(
        zip(predicted.dims, np.indices(predicted.shape, np.uint32).reshape(predicted.ndim, -1), strict=True)
    )
    names = ("participant", "item", "run", "sample", "seconds", "fold", "channel", "x", "y", "z", "time")
    labels = (
        pl.Series(name, predicted[name].to_numpy().tolist()).gather(places[predicted[name].dims[0]])
        for name in names
        if name in predicted.coords
    )
    values = (pl.Series(name, predictions[name].to_numpy().ravel()) for name in ("measured", "predicted"))
    return pl.DataFrame([*labels, *values]).fill_nan(None)


def check_suffix(path: Path, suffixes: Sequence[str]) -> str:
    if (suffix := path.suffix.lower()) not in suffixes:
        raise QueryError(f"{path} must end in one of {', '.join(suffixes)}, which chooses the format.")
    return suffix


def _write(path: Path, write: Callable[[Path], None]) -> None:
    try:
        with replacing(path) as temporary:
            write(temporary)
    except OSError as error:
        raise QueryError(f"{path} cannot be written: {error.strerror or error}.") from error


def _write_variables(arrays: Embeddings | RDMs, path: Path) -> None:
    for_numpy = path.suffix.lower() == ".npz"
    variables: dict[str, Any]
    if isinstance(arrays, RDMs):
        variables = {"rdms": np.stack([*map(arrays.square, range(len(arrays.names)))], 0 if for_numpy else 2)}
    else:
        variables = {f"layer_{number}": values for number, values in enumerate(arrays.values, 1)}
    _save(variables | {"items": np.array(arrays.items), "names": np.array(arrays.names)}, path)


def _with_text_as(kind: Any, variables: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: own.astype(kind) if own.dtype.kind in "OU" else own for name, own in variables.items()}


def _save(variables: dict[str, np.ndarray], path: Path) -> None:
    if path.suffix.lower() == ".npz":
        with path.open("wb") as stream:
            return np.savez(stream, **_with_text_as(str, variables))
    import scipy.io

    if any(each.nbytes >= _MATLAB_VARIABLE_BYTES for each in variables.values()):
        raise QueryError("A MATLAB file cannot hold an array over 2 GB. Export as .h5, which h5read opens.")
    return scipy.io.savemat(path, _with_text_as(object, variables), oned_as="column")  # objects become cells


def _save_hdf5(variables: dict[str, np.ndarray], path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.update(_with_text_as(h5py.string_dtype(), variables))


def _write_rsatoolbox(arrays: Embeddings | RDMs, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.create_group("descriptors")
        if isinstance(arrays, RDMs):
            file.update(dissimilarities=arrays.values, dissimilarity_measure=h5py.Empty("f"))
            _describe(file, "rdm_descriptors", "name", arrays.names)
            _describe(file, "pattern_descriptors", "item", arrays.items)
        else:
            file.attrs["type"], file["measurements"] = "Dataset", np.hstack(arrays.values)
            layers = np.repeat(arrays.names, [values.shape[1] for values in arrays.values])
            _describe(file, "obs_descriptors", "item", arrays.items)
            _describe(file, "channel_descriptors", "layer", layers.tolist())


def _describe(file: Any, group_name: str, name: str, texts: Sequence[str]) -> None:
    # rsatoolbox decodes a dataset as ASCII, but an attribute as UTF-8. Tracking order lets one be long.
    group = file.create_group(group_name, track_order=True)
    if all(text.isascii() for text in texts):
        group[name] = np.array(texts, dtype="S")
    else:
        group.attrs[name] = list(texts)
