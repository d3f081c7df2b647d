"""Stopping where the order of the rows would fool the tests. That takes both a target and a model."""

from collections.abc import Iterable, Mapping

import numpy as np

from alignbase.compute.stats.experiments.choice import Choice, Evidence
from alignbase.compute.stats.experiments.serial import (
    SERIAL_Z,
    band_of_rdm,
    has_serial_layer,
    masked,
    serial_z,
)
from alignbase.labelled.dependence import STRETCHES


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
        The first such model. None too if the order is allowed for, or the user has said what it means.
    """
    experiment = evidence.experiment
    if not experiment or experiment.order is None or evidence.serial is not None or choice.confounds.order:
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
    if serial_z(target) <= SERIAL_Z:
        return None

    labels = groups[rows][in_order], run_sets[rows][in_order]
    bands = {
        name: [_unexplained(band_of_rdm(rdm, in_order), *labels) for rdm in layers]
        for name, layers in models.items()
    }
    n_layers = sum(map(len, bands.values()))
    return next((name for name, own in bands.items() if has_serial_layer(own, n_layers)), None)


def too_few_in_order(evidence: Evidence, choice: Choice) -> str | None:
    """Say why `serial = true` is no remedy, if it is none."""
    groups = choice.dependence.groups
    count = len(set(groups or evidence.items))
    if count >= STRETCHES:
        return None
    units = "groups" if groups else "items"
    return f"no test is valid, since one needs {STRETCHES} {units} and there are {count}"


def _unexplained(band: np.ndarray, groups: np.ndarray, run_sets: np.ndarray) -> np.ndarray:
    """Keep the pairs of a band that neither groups nor runs make more or less alike."""
    return masked(masked(band, groups, keep_same=False), run_sets, keep_same=True)
