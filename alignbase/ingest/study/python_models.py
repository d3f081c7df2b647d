"""Models that are given in Python, beside those of a study file."""

import os
from collections.abc import Mapping
from typing import Any

from alignbase.errors import InputError
from alignbase.ingest.study.model_settings import FROM_PYTHON
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.timeline import EventVectors

_ARRAYS: dict[str, tuple[type, ...]] = {"embeddings": (Embeddings, EventVectors), "rdms": (RDMs,)}


def split_objects(name: str, given: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a model's table as a study file would have it, and the objects that it stands for, by key."""
    if isinstance(given, Embeddings | EventVectors | RDMs):
        given = {"rdms" if isinstance(given, RDMs) else "embeddings": given}
    if not isinstance(given, Mapping):
        raise InputError(
            f"Model {name!r} is a {type(given).__name__}. Give the result of as_embeddings or as_rdms, or a "
            'dict of settings, such as {"module": network, "preprocess": transform}.'
        )
    table = {key: os.fspath(x) if isinstance(x, os.PathLike) else x for key, x in given.items()}
    objects = {key: table[key] for key in ("module", "preprocess") if callable(table.get(key))}
    for key, kind in _ARRAYS.items():
        if isinstance(arrays := table.get(key), kind):
            objects[key] = arrays
            if unused := table.keys() & {"items", "key", "axes", "values", "order"}:
                raise InputError(
                    f"Model {name!r}: its arrays are labelled, so `{min(unused)}` has no effect."
                )
        elif hasattr(arrays, "shape") or isinstance(arrays, Embeddings | RDMs):
            raise InputError(f"Model {name!r}: `{key}` takes files, or the result of as_{key}.")
    return table | dict.fromkeys(objects, FROM_PYTHON), objects
