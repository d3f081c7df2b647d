"""Whether the runs show the classes in one order, so that the time in a run gives the class away."""

from collections.abc import Mapping

import numpy as np

from alignbase.compute.stats.experiments.trials import Experiment
from alignbase.labelled.dependence import numbered
from alignbase.labelled.items import matches

# Two blocks that come in the same order in 5 runs of 6 have a kappa of 0.33, and in 6 runs of 8 one of 0.14.
_MOST_KAPPA = 0.25


def repeats_class_order(experiment: Experiment, classes: Mapping[str, str]) -> bool:
    """Whether a participant's runs agree on the order of the classes, on average over the participants.

    Each has a decoder of their own, so it does not help that their orders differ.

    Parameters
    ----------
    experiment : Experiment
    classes : mapping of str to str
        The class of each item that is decoded. The trials of other items are passed over.
    """
    numbers = numbered(classes.values())
    kappas = []
    for rows in experiment.people:
        labels = list(dict.fromkeys(rows.items))
        of_labels = [-1 if place is None else numbers[place] for place in matches(list(classes), labels)]
        of_trials = np.array(of_labels)[numbered(rows.items)]
        is_decoded = of_trials >= 0
        kappas.append(order_kappa(of_trials[is_decoded], rows.runs[is_decoded]))
    return bool(np.mean(kappas) > _MOST_KAPPA)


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
