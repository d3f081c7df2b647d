"""The order of the classes in the runs: whether the time gives the class away, and whether it has blocks."""

import math
from collections.abc import Mapping
from itertools import groupby

import numpy as np

from alignbase.compute.stats.experiments.placement import MOST_CONSISTENCY, Placement, keep_their_places
from alignbase.compute.stats.experiments.trials import Experiment
from alignbase.errors import listing
from alignbase.labelled.dependence import numbered
from alignbase.labelled.items import positions

# Two blocks that come in the same order in 5 runs of 6 have a kappa of 0.33, and in 6 runs of 8 one of 0.14.
_MOST_KAPPA = 0.25
_ONE_ORDER = 0.9
# Of `Placement.consistency`. A small one counts if it is beyond chance. A large one misleads even if chance
# made it, and mirrored orders such as ABCD and DCBA have about 0.6.
_SMALL_CONSISTENCY = 0.03
_LARGE_CONSISTENCY = 0.4
# In trials, on average. Two shuffled classes come in stretches of 2.
_SHORTEST_BLOCK = 3
_KEEP_TIMES = "some classes tend to come at the same times in every run"


def class_order_fault(
    experiment: Experiment, classes: Mapping[str, str], serial: bool | None, holds_out_runs: bool = False
) -> str | None:
    """Say how a drift that the runs share could pass for the classes, if it could.

    Each participant has a decoder of their own, so it does not help that their orders differ.

    Parameters
    ----------
    experiment : Experiment
    classes : mapping of str to str
        The class of each item that is decoded. The trials of other items are passed over.
    serial : bool or None
        Whether the user says that the rows are in the order of presentation.
    holds_out_runs : bool
        Otherwise items are held out. Their places are then new to the decoder, so only a slow drift misleads.
    """
    if serial is False:
        return None
    people = _placements(experiment, classes)
    if serial and all(map(_is_one_block_each, people)):
        return "each class comes in one block of one run"
    consistency = np.mean([own.consistency for own in people])
    if not holds_out_runs:
        return _KEEP_TIMES if consistency > MOST_CONSISTENCY else None
    kappas = np.array([order_kappa(own.labels, own.runs) for own in people])
    if kappas.mean() > np.mean(list(map(_kappa_limit, people))):
        return "the runs have the classes in much the same order"
    if fixed := [
        number + 1
        for number in np.flatnonzero(kappas > _ONE_ORDER).tolist()
        if keep_their_places([people[number]], _SMALL_CONSISTENCY)
    ]:
        return f"all runs of participant number {listing(fixed)} have the classes in one order"
    if consistency > _LARGE_CONSISTENCY or keep_their_places(people, _SMALL_CONSISTENCY):
        return _KEEP_TIMES
    return None


def count_blocks(experiment: Experiment, classes: Mapping[str, str]) -> int | None:
    """Count the blocks of one class, in the participant who has most. None unless it is a block design.

    Runs that all have one order of blocks are merely sorted.
    """
    counts = []
    for own in _placements(experiment, classes):
        by_run = (own.labels[own.runs == run].tolist() for run in np.unique(own.runs))
        orders = [tuple(label for label, _ in groupby(trials)) for trials in by_run]
        n_blocks = sum(map(len, orders))
        if len(set(orders)) > 1 and len(own.labels) >= _SHORTEST_BLOCK * n_blocks:
            counts.append(n_blocks)
    return max(counts) if 2 * len(counts) > len(experiment.people) else None


def _placements(experiment: Experiment, classes: Mapping[str, str]) -> list[Placement]:
    return experiment.placements(positions(experiment.items, list(classes)), numbered(classes.values()))


def _is_one_block_each(placement: Placement) -> bool:
    n_blocks = np.count_nonzero(np.diff(placement.labels)) + 1
    return not placement.runs.any() and n_blocks == len(np.unique(placement.labels))


def _kappa_limit(placement: Placement) -> float:
    """Few trials in a random order agree by chance, so they get three standard errors."""
    lengths = np.bincount(placement.runs)
    dof = math.comb(len(lengths), 2) * lengths.mean() * (len(np.unique(placement.labels)) - 1)
    return float(np.clip(3 / np.sqrt(max(dof, 1)), _MOST_KAPPA, _ONE_ORDER))


def order_kappa(classes: np.ndarray, runs: np.ndarray) -> float:
    """Compute Fleiss's kappa, with the runs as raters of which class comes at each place.

    Parameters
    ----------
    classes, runs : ndarray of int, shape (n_trials,)
        In the order of presentation. Shorter runs are stretched to the length of the longest.

    Returns
    -------
    float
        1 if all runs have one order, and about 0 if each has a random one. 0 for a single run or class.
    """
    orders = [classes[runs == run] for run in np.unique(runs)]
    if len(orders) < 2 or len(np.unique(classes)) < 2:
        return 0
    places = np.arange(max(map(len, orders)))
    counts = np.zeros((len(places), classes.max() + 1))
    for order in orders:
        counts[places, order[(2 * places + 1) * len(order) // (2 * len(places))]] += 1
    agreement = (counts * (counts - 1)).sum(axis=1).mean() / (len(orders) * (len(orders) - 1))
    chance = np.square(counts.sum(axis=0) / counts.sum()).sum()
    return float((agreement - chance) / (1 - chance))
