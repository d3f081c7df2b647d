"""Polars frames from arrays. A value that is undefined is NaN in an array, and null in a frame."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

Frames = dict[str, pl.DataFrame]


def to_frame(**columns: object) -> pl.DataFrame:
    """Make a frame in which NaN is null.

    Parameters
    ----------
    **columns : array-like of shape (n_rows,), or scalar
        Each column's values. A scalar fills its column.

    Returns
    -------
    DataFrame
        One row if all columns are scalars.
    """
    return pl.DataFrame(columns).fill_nan(None)


def long_frame(labels: Mapping[str, Sequence[str]], **arrays: np.ndarray) -> pl.DataFrame:
    """Make a frame with a row for each cell of some equally shaped arrays.

    Parameters
    ----------
    labels : mapping of str to sequence of str
        The name and the labels of each dimension, in order.
    **arrays : ndarray
        Values whose shape is given by the lengths of the labels.

    Returns
    -------
    DataFrame
        A column for each dimension, then one for each array.
    """
    places = np.indices([len(values) for values in labels.values()]).reshape(len(labels), -1)
    keys = [
        pl.Series(name, values, dtype=pl.String).gather(place)
        for (name, values), place in zip(labels.items(), places, strict=True)
    ]
    return pl.DataFrame(keys + [pl.Series(name, array.ravel()) for name, array in arrays.items()]).fill_nan(
        None
    )
