"""Labelling arrays that are already in memory, under the same checks as files."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import Array
from alignbase.ingest.arrays.axes import STACKS, Kind, axes_problem, axis_named
from alignbase.ingest.arrays.embeddings import aligned, check_finite
from alignbase.ingest.arrays.matrices import Matrix, split_matrices
from alignbase.ingest.arrays.rdms import Order, Values, check_order_applies, condensed
from alignbase.ingest.arrays.variables import Variables
from alignbase.ingest.missing_codes import MissingCodes
from alignbase.labelled.arrays import Embeddings, RDMs

_ARGUMENT = Path("The array")  # what messages name in place of a file


def as_rdms(
    array: ArrayLike,
    items: Iterable[object],
    names: Iterable[str] | None = None,
    *,
    axes: Sequence[str] = (),
    values: Values | None = None,
    order: Order | None = None,
    missing: float | Sequence[float] | None = None,
) -> RDMs:
    """Label one RDM or a stack of them, and check it as a file would be checked.

    Parameters
    ----------
    array : array_like of shape ([n_names,] n_items, n_items) or ([n_names,] n_pairs)
        Square or condensed. NaN or a mask marks a missing pair.
    items : iterable of length n_items
        The rows' labels, in order.
    names : iterable of str, optional
        The layers or participants. By default "1", "2"...
    axes : sequence of str, optional
        A name for each dimension, such as ``["run", "pair"]``. By default they follow from the shape.
    values : {"dissimilarity", "similarity"}, optional
        By default dissimilarities, and values that behave as similarities are refused.
    order : {"upper", "lower"}, optional
        The triangle that condensed values are taken from. By default SciPy's, the upper.
    missing : float or sequence of float, optional
        The codes for no answer. Other values that look like such codes are refused, unless this is empty.

    Returns
    -------
    RDMs
        With `values` of shape (n_names, n_pairs).
    """
    for option, given, known in (("values", values, get_args(Values)), ("order", order, get_args(Order))):
        if given is not None and (not isinstance(given, str) or given not in known):
            raise InputError(f"`{option}` must be one of {listing(known)}.")
    codes = MissingCodes(None if missing is None else np.ravel(missing).tolist())
    matrices = _matrices([array], items, names, axes, "rdms", codes)
    codes.check()
    check_order_applies(str(_ARGUMENT), order, matrices[0].is_condensed)
    if matrices[0].times is not None:
        raise InputError("RDMs over time go in a study, as a target. Here, give those of one time point.")
    pairs = np.stack([condensed(each, values, order) for each in matrices])
    return RDMs(
        matrices[0].items,
        [each.name for each in matrices],
        pairs,
        "participant" if "participant" in axes else "layer",
    )


def as_embeddings(
    values: ArrayLike,
    items: Iterable[object],
    names: Iterable[str] | None = None,
    *,
    axes: Sequence[str] = (),
) -> Embeddings:
    """Label a model's embeddings or participants' responses, and check them as a file would be checked.

    Parameters
    ----------
    values : array_like of shape ([n_names,] n_items, n_features), or a list of matrices
        One matrix for each layer or participant. An xarray.DataArray brings the names of its dimensions,
        and its `channel` and `time` coordinates.
    items : iterable of length n_items or n_trials
        The rows' labels, in order. With the axis `trial`, they may repeat.
    names : iterable of str, optional
        The layers or participants. By default "1", "2"...
    axes : sequence of str, optional
        A name for each dimension, such as ``["participant", "trial", "channel", "time"]``.

    Returns
    -------
    Embeddings
        Its `axis` is "participant" if the axes have `participant`, `channel`, `trial` or `time` and no
        `layer`.
    """
    arrays: Sequence[Any] = [values]
    if isinstance(values, list | tuple) and len(values) > 0 and np.ndim(values[0]) >= 2:
        is_stack = axes[0] in STACKS if axes else np.ndim(values[0]) == 2 or hasattr(values[0], "dims")
        arrays = values if is_stack else arrays
    named = set(axes or map(axis_named, getattr(arrays[0], "dims", ())))
    is_brain = "layer" not in named and named & {"participant", "channel", "trial", "time"}
    matrices = _matrices(arrays, items, names, axes, "responses" if is_brain else "embeddings")
    for each in matrices:
        check_finite(each.where, each.items, each.values)
    return aligned(matrices, False, "participant" if is_brain else "layer")


def _matrices(
    arrays: Sequence[Any],
    items: Iterable[object],
    names: Iterable[str] | None,
    axes: Sequence[str],
    kind: Kind,
    codes: MissingCodes | None = None,
) -> list[Matrix]:
    if problem := axes_problem(axes, kind):
        raise InputError(f"{problem[0].upper()}{problem[1:]}.")
    if isinstance(items, str | set | frozenset) or isinstance(names, str | set | frozenset):
        raise InputError("`items` and `names` must be lists, in the order of the array.")
    labels, alone, matrices = [list(map(str, items))], len(arrays) == 1, []
    for number, array in enumerate(arrays, 1):
        beside = {name: _array(each) for name, each in getattr(array, "coords", {}).items()}
        found = Variables({"" if alone else str(number): _array(array)}, labels, beside=beside)
        matrices += split_matrices(
            _ARGUMENT, found, None, axes if alone else axes[1:], kind, alone, codes=codes
        )
    names = list(map(str, range(1, len(matrices) + 1) if names is None else names))
    if len(names) != len(matrices):
        raise InputError(f"There are {len(names)} names for {len(matrices)} matrices.")
    return [replace(each, name=name) for each, name in zip(matrices, names, strict=True)]


def _array(given: Any) -> Array:
    """Wrap an array with its xarray dimensions, if any. Masked values become NaN."""
    values = np.ma.filled(given.astype(float), np.nan) if np.ma.isMaskedArray(given) else np.asarray(given)
    return Array(values.shape, values, getattr(given, "dims", ()))
