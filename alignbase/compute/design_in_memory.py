"""The design of labelled arrays, which is chosen as that of a study's target is."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from alignbase.compute import stats
from alignbase.errors import InputError
from alignbase.ingest.labels import absent
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.copies import find_copies
from alignbase.labelled.dependence import lie_mostly_within
from alignbase.labelled.distances import compute_rdms
from alignbase.labelled.items import positions

ByItem = Mapping[str, Hashable] | Sequence[Hashable]


def by_item(name: str, given: Any, target: Embeddings | RDMs, items: Sequence[str]) -> list[Any]:
    """Return a value for each of `items`, from those given by label or in the order of the target's items."""
    keys = list(given.keys()) if hasattr(given, "keys") else None
    # A pandas column goes by its index only if that holds the items.
    is_labelled = isinstance(given, Mapping) or (keys is not None and not absent(items, list(map(str, keys))))
    labels = list(map(str, keys or ())) if is_labelled else target.items
    values = list(given.values() if isinstance(given, Mapping) else given if np.ndim(given) == 1 else ())
    has_blank = any(value is None or value != value for value in values)
    if len(values) != len(labels) or absent(items, labels) or has_blank:
        raise InputError(f"`{name}` must give a value for each of the target's {len(target.items)} items.")
    return [values[row] for row in positions(labels, items)]


def choose_design(
    items: tuple[str, ...],
    models: Sequence[Embeddings | RDMs],
    target: Embeddings | RDMs,
    groups: Sequence[Hashable] | None,
    serial: bool | None,
    is_fitted: bool = False,
) -> "stats.Choice":
    """Choose how to analyse a target, or raise InputError.

    Parameters
    ----------
    items : tuple of str
        Those that are to be scored.
    models : sequence of Embeddings or RDMs
        On those items.
    target : Embeddings or RDMs
        As it was given, so with its rows in their own order.
    groups : sequence of length n_items, optional
    serial : bool, optional
        As in a study file.
    is_fitted : bool
        Whether only held-out predictions are scored, for which folds with gaps allow for any known order.

    Returns
    -------
    Choice
    """
    if serial not in (None, True, False):
        raise InputError(f"serial must be True or False, not {serial!r}.")
    is_sparse = False
    is_within = False
    if isinstance(target, RDMs):
        people = [stats.Rows.of_rdms(target)]
        scored = target.select(items)
        is_sparse = scored.sparse_degrees() is not None
        is_within = groups is not None and lie_mostly_within(scored.values, groups, is_sparse)
    else:
        people = list(map(stats.Rows.of_responses, target.arrays))
    originals = (find_copies(_layers(model), len(items)) for model in (() if is_sparse else models))
    copies = [(first, item) for own in originals for item, first in enumerate(own.tolist()) if first != item]
    evidence = stats.Evidence(items, stats.Experiment.of(people), serial, False, groups, copies, is_within)
    choice = stats.choose(evidence)
    if is_fitted and choice.gap:
        return choice

    def layers() -> dict[str, Iterator[np.ndarray]]:
        return {str(number): _layers(model) for number, model in enumerate(models)}

    if stats.drifting_model(evidence, choice, layers()):
        raise InputError(
            "Items that are alike in a model tend to come at the same times in every run, so a drift within "
            "the runs would pass for a fit. If the rows were only sorted, or you have removed such drift, "
            "pass serial=False."
        )
    if stats.serial_model(evidence, choice, layers()):
        if_presented = stats.why_not_serial(evidence, choice) or "pass serial=True"
        raise InputError(
            "Neighbouring rows are alike in both the target and a model, so tests that take the items as "
            "independent would find a fit where there is none. If the rows are in the order of presentation, "
            f"{if_presented}. Pass `groups` if they are related in sets, or serial=False if they were only "
            "sorted."
        )
    return choice


def _layers(model: Embeddings | RDMs) -> Iterator[np.ndarray]:
    """Yield a model's RDMs, each of which is computed only when it is asked for."""
    for values in model.values:
        is_rdm = isinstance(model, RDMs)
        yield values if is_rdm else compute_rdms(Embeddings(model.items, [""], [values]), "cosine").values[0]
