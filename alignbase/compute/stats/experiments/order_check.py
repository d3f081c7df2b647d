"""Stopping where the order of the rows would fool the tests. That takes both a target and a model."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from alignbase.compute.stats.experiments.choice import Choice, Evidence
from alignbase.compute.stats.experiments.serial import (
    SERIAL_Z,
    band_of_rdm,
    drift_of,
    has_serial_layer,
    masked,
    serial_z,
)
from alignbase.labelled.dependence import STRETCHES

# Where the product of the two sides' drifts is above this, even shifted orders reject too often.
MOST_DRIFT = 0.18


class OrderProblem(NamedTuple):
    """The `model` follows the rows as the target does.

    With `is_drift`, that is too slow for any test. `too_few` says why `serial` is no remedy, if it is none.
    """

    model: str
    is_drift: bool
    too_few: str | None = None


def order_problem(
    evidence: Evidence, choice: Choice, models: Mapping[str, Iterable[np.ndarray]]
) -> OrderProblem | None:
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
    OrderProblem or None
    """
    experiment = evidence.experiment
    if not experiment or experiment.order is None or evidence.serial is False:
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

    def bands(layers: Iterable[np.ndarray]) -> list[np.ndarray]:
        labels = groups[rows][in_order], run_sets[rows][in_order]
        return [_unexplained(band_of_rdm(rdm, in_order), *labels) for rdm in layers]

    if choice.confounds.order:
        drift = drift_of(target) if choice.dependence.order else 0
        for name, layers in models.items() if drift > MOST_DRIFT else ():
            if any(drift * drift_of(layer) > MOST_DRIFT for layer in bands(layers)):
                return OrderProblem(name, is_drift=True)
    elif serial_z(target) > SERIAL_Z:
        by_model = {name: bands(layers) for name, layers in models.items()}
        n_layers = sum(map(len, by_model.values()))
        for name, own in by_model.items():
            if has_serial_layer(own, n_layers):
                return OrderProblem(name, is_drift=False, too_few=_too_few(evidence, choice))
    return None


def _too_few(evidence: Evidence, choice: Choice) -> str | None:
    groups = choice.dependence.groups
    count = len(set(groups or evidence.items))
    if count >= STRETCHES:
        return None
    units = "groups" if groups else "items"
    return f"no test is valid, since one needs {STRETCHES} {units} and there are {count}"


def _unexplained(band: np.ndarray, groups: np.ndarray, run_sets: np.ndarray) -> np.ndarray:
    """Keep the pairs of a band that neither groups nor runs make more or less alike."""
    return masked(masked(band, groups, keep_same=False), run_sets, keep_same=True)
