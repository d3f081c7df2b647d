"""Stopping where the order of the rows would fool the tests. That takes both a target and a model."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.spatial.distance import pdist, squareform

from alignbase.compute.stats.experiments.choice import Choice, Evidence
from alignbase.compute.stats.experiments.placement import MOST_CONSISTENCY
from alignbase.compute.stats.experiments.serial import (
    SERIAL_Z,
    band_of_rdm,
    has_serial_layer,
    is_sorted_by_category,
    masked,
    serial_z,
)
from alignbase.labelled.arrays import pair_places
from alignbase.labelled.dependence import STRETCHES

# Groups are scattered if the rows cut them into more pieces than this, on average.
_MOST_PIECES = 1.25
_SAMPLED_ITEMS = 300
_SHUFFLES = 100
_AGREEMENT_Z = 3


def serial_model(
    evidence: Evidence, choice: Choice, models: Mapping[str, Iterable[np.ndarray]]
) -> str | None:
    """Find a model whose fit to a target could come from the order of the rows alone.

    Parameters
    ----------
    evidence : Evidence
    choice : Choice
        What was chosen from it.
    models : mapping of str to iterable of ndarray, each of shape (n_pairs,)
        Each model's RDMs. They are read only if the target's own rows depend on each other.

    Returns
    -------
    str or None
        The first such model. None too if the order is allowed for, or is said to mean nothing.
    """
    experiment = evidence.experiment
    if not experiment or experiment.order is None or evidence.serial is False:
        return None
    is_known = bool(choice.confounds.order)
    if is_known and not _permutations_lose_order(evidence, choice):
        return None
    rows = evidence.rows
    in_order = np.argsort(experiment.order[rows])

    # The target's band is of all its items. Those that are not scored are in no group.
    band = np.full_like(experiment.band, np.nan)
    band[rows] = experiment.band[rows]
    groups = np.arange(len(band)) + len(band)
    groups[rows] = choice.dependence.groups or groups[rows]
    run_sets = np.zeros(len(band))
    run_sets[rows] = choice.confounds.run_sets or 0
    all_in_order = np.argsort(experiment.order)
    target = _unexplained(band[all_in_order], groups[all_in_order], run_sets[all_in_order])
    if not is_known and serial_z(target) <= SERIAL_Z:
        return None

    labels = groups[rows][in_order], run_sets[rows][in_order]
    bands = {
        name: [_unexplained(band_of_rdm(rdm, in_order), *labels) for rdm in layers]
        for name, layers in models.items()
    }
    n_layers = sum(map(len, bands.values()))
    # Against a target that drifts from row to row, a model of scenes or sentences is as serial as any.
    may_be_sorted = not is_known and is_sorted_by_category(target)
    return next((name for name, own in bands.items() if has_serial_layer(own, n_layers, may_be_sorted)), None)


def drifting_model(
    evidence: Evidence, choice: Choice, models: Mapping[str, Iterable[np.ndarray]]
) -> str | None:
    """Find a model that tells the items that come early in every run from the late ones, as any drift does.

    This is for runs whose orders differ, as when two blocks are shuffled within. One order may only mean that
    the rows were sorted, and is left to `serial_model`, whose arguments these are.
    """
    experiment = evidence.experiment
    if not experiment or evidence.serial is False or choice.dependence.order:
        return None
    n_items = len(evidence.items)
    placements = experiment.placements(evidence.rows, np.arange(n_items))
    people = [own for own in placements if not own.may_be_sorted]
    if not people or np.mean([own.consistency for own in people]) <= MOST_CONSISTENCY:
        return None
    # One item stands for each group, since the tests compare only different ones.
    firsts = np.unique(choice.dependence.groups or range(n_items), return_index=True)[1]
    items = np.random.default_rng(0).permutation(firsts)[:_SAMPLED_ITEMS]
    apart = pdist(np.hstack([own.mean_places[items] for own in people]), "sqeuclidean")
    first, second = np.triu_indices(len(items), 1)
    pairs = pair_places(items[first], items[second], n_items)
    return next(
        (name for name, layers in models.items() if any(_agree(rdm[pairs], apart) for rdm in layers)), None
    )


def _agree(model: np.ndarray, places: np.ndarray) -> bool:
    """Whether two condensed RDMs go together far more than under shuffles of the items."""
    if np.isnan(model).all() or np.nanmin(model) == np.nanmax(model):
        return False
    centred = squareform(np.nan_to_num(model - np.nanmean(model)))
    square = squareform(places)

    stream = np.random.default_rng(0)
    orders = (stream.permutation(len(square)) for _ in range(_SHUFFLES))
    null = [np.vdot(centred, square[np.ix_(order, order)]) for order in orders]
    return bool(np.vdot(centred, square) > np.mean(null) + _AGREEMENT_Z * np.std(null))


def why_not_serial(evidence: Evidence, choice: Choice) -> str | None:
    """Say why `serial = true` is no remedy, if it is none."""
    groups = choice.dependence.groups
    if _has_scattered_groups(evidence, choice):
        return "no test is valid, since one needs the items of a group to lie together"
    count = len(set(groups or evidence.items))
    if count >= STRETCHES:
        return None
    units = "groups" if groups else "items"
    return f"no test is valid, since one needs {STRETCHES} {units} and there are {count}"


def _permutations_lose_order(evidence: Evidence, choice: Choice) -> bool:
    """Whether distances depend on an order that the permutations break, so that no test is valid."""
    dependence = choice.dependence
    if not dependence.held.order:
        return False
    return _has_scattered_groups(evidence, choice) if dependence.groups else not dependence.order


def _has_scattered_groups(evidence: Evidence, choice: Choice) -> bool:
    groups = choice.dependence.groups
    if not groups:
        return False
    assert evidence.experiment is not None and evidence.experiment.order is not None
    in_order = np.argsort(evidence.experiment.order[evidence.rows])
    n_pieces = np.count_nonzero(np.diff(np.array(groups)[in_order])) + 1
    return bool(n_pieces > _MOST_PIECES * len(set(groups)))


def _unexplained(band: np.ndarray, groups: np.ndarray, run_sets: np.ndarray) -> np.ndarray:
    """Keep the pairs of a band that neither groups nor runs make more or less alike."""
    return masked(masked(band, groups, keep_same=False), run_sets, keep_same=True)
