"""From embeddings or responses to RDMs, and from epochs to an RDM at every time point."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.cost import BYTES_A_SECOND, DOUBLE_OPERATIONS_A_SECOND, GB, Cost
from alignbase.compute.engine.store import Store
from alignbase.compute.engine.transform import Transform
from alignbase.compute.models.memory import usable_cores
from alignbase.errors import InputError
from alignbase.ingest.brain.participants import Pooling, ready_to_pool
from alignbase.labelled.arrays import RDMMovies, RDMs
from alignbase.labelled.crossnobis import WITH_NOISE, Dissimilarity, response_rdms
from alignbase.labelled.distances import compute_rdms
from alignbase.labelled.items import LARGE_FROM
from alignbase.labelled.trials import averaged
from alignbase.labelled.wide import stack_rows


def _distances(
    stored: StoredArrays,
    store: Store,
    labels: Mapping[str, str],
    distance: Any,
    noise: Sequence[Any] = (),
    pooling: Pooling | None = None,
    allow_identical: bool = False,
) -> RDMs | RDMMovies:
    """One layer or participant is in memory at a time. A target's RDMs are made ready to be averaged."""
    if distance in WITH_NOISE or "time" in stored.extra_dims:
        rdms = _from_trials(stored, store, Dissimilarity(distance, *noise), labels["target"])
    else:
        rows = (compute_rdms(averaged(part), distance).values[0] for part in stored.load_parts(store))
        rdms = RDMs(
            stored.items, stored.names, stack_rows(rows, len(stored.names), store.folder), stored.axis
        )
    if "target" not in labels:
        return rdms
    # Two z-scored items are equally far apart in everyone.
    allow_identical |= stored.standardize and len(stored.items) == 2
    return ready_to_pool(f"Target {labels['target']!r}", rdms, pooling, allow_identical)


def _from_trials(stored: StoredArrays, store: Store, method: Dissimilarity, target: str) -> Any:
    values = []
    arrays = (array for part in stored.load_parts(store) for array in part.arrays)
    for name, array in zip(stored.names, arrays, strict=True):
        try:
            values.append(response_rdms(array, stored.items, method))
        except InputError as error:
            raise InputError(f"Target {target!r}, participant {name!r}: {error}.") from error
    if "time" in array.dims:
        return RDMMovies(stored.items, stored.names, array["time"].to_numpy(), np.array(values))
    return RDMs(stored.items, stored.names, np.vstack(values), stored.axis)


DISTANCES = Transform(
    "compute-rdms", version=3, title="RDMs", gives={"trials": "rdms", "epochs": "movies"}, function=_distances
)


def distances_cost(name: str, n_items: int, widths: Sequence[int]) -> Cost:
    """Estimate the RDMs of a model's layers or a target's participants. Ready-made ones have a width of 0."""
    n_pairs = math.comb(n_items, 2)
    n_rdms = sum(map(bool, widths))
    is_product = n_items >= LARGE_FROM or n_items * max(widths) > 2**24
    rate = DOUBLE_OPERATIONS_A_SECOND * usable_cores() if is_product else 4e9
    stored = 7 * n_pairs * n_rdms
    return Cost(
        f"the RDMs of {name}",
        seconds=0.03
        + 2 * n_pairs * sum(widths) / rate
        + (2 * stored + 4 * n_items * sum(widths)) / BYTES_A_SECOND,
        memory=45 * n_pairs * bool(n_rdms) + min(12 * n_items * max(widths), 0.8 * GB),
        disk=stored,
        scratch=8 * n_pairs * n_rdms + 4 * n_items * max(widths),
        remedy="Take a `subset` of the items, or fewer layers or participants.",
    )
