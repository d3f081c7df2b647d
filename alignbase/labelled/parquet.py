"""How labelled arrays are laid out in Parquet.

RDMs have a row each, with the items and the condensed values. Embeddings have a row for each layer and item,
and responses one for each participant and item or trial, with the other dimensions flattened. An array with
coordinates of its own has, in its first row, its `dims`, its `shape` and a list `DIM.NAME` for each.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import xarray as xr

from alignbase.labelled.arrays import Embeddings, RDMMovies, RDMs, Stack
from alignbase.labelled.items import positions
from alignbase.labelled.timeline import event_labels
from alignbase.labelled.wide import release, stack_rows

BATCH_VALUES = 2**23


def as_lists(name: str, matrix: np.ndarray) -> pl.Series:
    return pl.Series(name, matrix.reshape(-1)).reshape((len(matrix), -1)).arr.to_list()


def _as_matrix(lists: pl.Series) -> np.ndarray:
    return lists.explode().to_numpy().reshape(len(lists), -1)


def embeddings_batches(embeddings: Embeddings, items: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Lay out the rows of all `items` in their order, a few at a time, so that no wide array is copied."""
    orders = [np.argsort(positions(items, x["item"].to_numpy()), stable=True) for x in embeddings.arrays]
    named = zip(embeddings.names, embeddings.arrays, orders, strict=True)
    labels = pl.concat([_labels(n, *each) for n, each in enumerate(named, 1)], how="diagonal_relaxed")
    dtype, done = np.result_type(*(each.dtype for each in embeddings.values)), 0
    for values, rows in zip(embeddings.values, orders, strict=True):
        size = max(BATCH_VALUES // values[0].size, 1)
        for some in np.split(rows, range(size, len(rows), size)):
            vectors = as_lists("vector", values[some].astype(dtype, copy=False))
            yield labels.slice(done, len(some)).insert_column(3, vectors)
            done += len(some)
            release(values)


def _labels(layer: int, name: str, array: xr.DataArray, rows: np.ndarray) -> pl.DataFrame:
    coords = {
        key: (c.dims[0], c.to_numpy()[rows if c.dims[0] == array.dims[0] else slice(None)].tolist())
        for key, c in array.coords.items()
    }
    frame = pl.DataFrame({"item": pl.Series(coords.pop("item")[1], dtype=pl.String)}).select(
        layer=pl.lit(layer, pl.Int64), layer_name=pl.lit(name), item="item"
    )
    if not (coords or array.ndim > 2 or "trial" in array.dims):
        return frame
    own = {f"{dim}.{key}": [values] for key, (dim, values) in coords.items()}
    first_row = pl.DataFrame({"dims": [list(array.dims)], "shape": [list(array.shape)], **own})
    return frame.hstack(first_row.vstack(first_row.clear(len(array) - 1)))


def matrix_batches(names: Iterable[str], matrices: Iterable[np.ndarray]) -> Iterator[pl.DataFrame]:
    """Lay out layers whose rows are in time as embeddings of numbered items, one layer at a time."""
    for layer, (name, values) in enumerate(zip(names, matrices, strict=True), 1):
        labels = pl.DataFrame({"item": event_labels(len(values))})
        labels = labels.select(layer=pl.lit(layer, pl.Int64), layer_name=pl.lit(name), item="item")
        size = max(BATCH_VALUES // values.shape[1], 1)
        for start in range(0, len(values), size):
            vectors = as_lists("vector", values[start : start + size].astype(np.float32))
            yield labels.slice(start, size).with_columns(vectors)


def read_matrices(path: Path, layer: int | None = None) -> Iterator[np.ndarray]:
    """Yield each layer of such a file, or just one, without its labels."""
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream)
        layers = [file.read_row_group(group, ["layer"])[0][0].as_py() for group in range(file.num_row_groups)]
        for wanted in [layer] if layer else dict.fromkeys(layers):
            table = file.read_row_groups(
                [group for group, own in enumerate(layers) if own == wanted], ["vector"]
            )
            yield np.concatenate([part.flatten().to_numpy() for part in table[0].chunks]).reshape(
                len(table), -1
            )


def embeddings_frame(embeddings: Embeddings) -> pl.DataFrame:
    return pl.concat(embeddings_batches(embeddings, embeddings.items))


def embeddings_from(frame: pl.DataFrame, axis: Stack = "layer") -> Embeddings:
    def matrix(start: int, length: int) -> np.ndarray:
        return _as_matrix(frame["vector"].slice(start, length))

    return joined(list(_layers(frame.drop("vector"), matrix, axis)))


def read_layers(
    path: Path, axis: Stack, layer: int | None = None, spill: Path | None = None
) -> Iterator[Embeddings]:
    """Yield each layer, or just one. A wide one goes into a file in the folder `spill`, if there is one."""
    labels = pl.scan_parquet(path, glob=False, hive_partitioning=False).drop("vector").collect()
    wanted = labels["layer"] == layer if layer else pl.repeat(True, len(labels), eager=True)
    rows = compress(stored_rows(path, "vector"), wanted)
    yield from _layers(labels.filter(wanted), lambda _, length: stack_rows(rows, length, spill), axis)


def stored_rows(path: Path, column: str) -> Iterator[np.ndarray]:
    """Yield a column of lists, with no more than a row group in memory, and of a large one a few rows."""
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
        for group in range(file.num_row_groups):
            facts = file.metadata.row_group(group)
            size = max(BATCH_VALUES * facts.num_rows // max(facts.total_byte_size, 1), 1)
            for batch in file.iter_batches(size, [group], [column], use_threads=False):
                yield from (row.values.to_numpy() for row in batch[column])


def joined(layers: Sequence[Embeddings]) -> Embeddings:
    names, arrays = ([x for each in layers for x in getattr(each, part)] for part in ("names", "arrays"))
    return Embeddings(layers[0].items, names, arrays, layers[0].axis)


def _layers(
    labels: pl.DataFrame, matrix: Callable[[int, int], np.ndarray], axis: Stack
) -> Iterator[Embeddings]:
    """`matrix` is given the first row and the number of rows of each layer in turn."""
    items, start = labels["item"].unique(maintain_order=True).to_list(), 0
    for length in labels["layer"].rle().struct.field("len"):
        rows = labels.slice(start, length)
        yield Embeddings(items, [rows["layer_name"][0]], [_labelled(matrix(start, length), rows)], axis)
        start += length


def _labelled(values: np.ndarray, rows: pl.DataFrame) -> Any:
    first = rows.row(0, named=True)
    if not (dims := first.get("dims")):
        return values
    lists = {tuple(key.split(".", 1)): each for key, each in first.items() if "." in key and each}
    coords = {name: (dim, each) for (dim, name), each in lists.items()}
    return xr.DataArray(
        values.reshape(first["shape"]), coords | {"item": (dims[0], rows["item"].to_numpy())}, dims
    )


def rdms_batches(rdms: RDMs) -> Iterator[pl.DataFrame]:
    """Lay out a few RDMs at a time, or one if they are large."""
    size = max(BATCH_VALUES // rdms.values.shape[1], 1)
    for start in range(0, len(rdms.names), size):
        names = rdms.names[start : start + size]
        yield pl.DataFrame(
            {
                "position": range(start + 1, start + len(names) + 1),
                "name": names,
                "items": [list(rdms.items)] * len(names),
                "dissimilarities": as_lists("dissimilarities", rdms.values[start : start + size]),
            }
        )
        release(rdms.values)


def rdms_frame(rdms: RDMs) -> pl.DataFrame:
    return pl.concat(rdms_batches(rdms))


def read_rdms_file(path: Path, axis: Stack, position: int | None = None, spill: Path | None = None) -> RDMs:
    """Read all RDMs or one. Large ones go into a file in the folder `spill`, if there is one."""
    labels = pl.scan_parquet(path, glob=False, hive_partitioning=False).drop("dissimilarities").collect()
    wanted = [position in (None, each) for each in labels["position"]]
    values = stack_rows(compress(stored_rows(path, "dissimilarities"), wanted), sum(wanted), spill)
    return RDMs(labels["items"][0].to_list(), list(compress(labels["name"], wanted)), values, axis)


def rdms_from(frame: pl.DataFrame, axis: Stack = "layer") -> RDMs:
    return RDMs(
        frame["items"][0].to_list(), frame["name"].to_list(), _as_matrix(frame["dissimilarities"]), axis
    )


def movies_frame(movies: RDMMovies) -> pl.DataFrame:
    """Lay out movies as RDMs, each of which has all of a participant's time points in turn."""
    rows = RDMs(movies.items, movies.names, movies.values.reshape(len(movies.names), -1))
    return rdms_frame(rows).with_columns(times=pl.Series([movies.times.tolist()] * len(movies.names)))


def movies_from(frame: pl.DataFrame) -> RDMMovies:
    rows, times = rdms_from(frame), frame["times"][0].to_numpy()
    return RDMMovies(rows.items, rows.names, times, rows.values.reshape(len(frame), len(times), -1))
