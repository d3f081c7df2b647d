"""One participant's rows in the order of their files. Stored arrays are sorted by label, which loses that."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import xarray as xr

from alignbase.compute.stats.experiments.serial import (
    LAGS,
    band_of_rdm,
    band_of_vectors,
    excess_z,
    masked,
    standardised_rows,
)
from alignbase.labelled.arrays import RDMMovies, RDMs
from alignbase.labelled.dependence import numbered
from alignbase.labelled.trials import group_means, run_numbers
from alignbase.labelled.wide import each_row


@dataclass(frozen=True, eq=False)
class Rows:
    """What a design needs of one participant's rows.

    Attributes
    ----------
    items : list of str
        Each row's item.
    runs : ndarray of int, shape (n_rows,)
        Each row's run, from 0.
    band : ndarray, shape (n_items, LAGS)
        How alike the items' mean responses are to those of the next items, in their `first_order`.
    noise_z : float
        The evidence that the noise of neighbouring trials is alike, which is N(0, 1) if it is not. It is 0
        without repeated trials.
    """

    items: list[str]
    runs: np.ndarray
    band: np.ndarray
    noise_z: float = 0

    @classmethod
    def of_responses(cls, array: xr.DataArray) -> "Rows":
        """Describe responses of shape (n_items or n_trials, n_channels, ...)."""
        labels = array["item"].to_numpy().tolist()
        runs = run_numbers(array)
        items = numbered(labels)
        units = standardised_rows(array.to_numpy())
        means = group_means(units, items, items.max() + 1)
        band = band_of_vectors(means[first_order(items, runs)])
        return cls(labels, runs, band, _noise_z(units - means[items], items, runs))

    @classmethod
    def of_rdms(cls, rdms: RDMs | RDMMovies) -> "Rows":
        """Describe all participants' RDMs by their mean."""
        size = len(rdms.items)
        rows = rdms.values.reshape(-1, rdms.values.shape[-1])
        band = np.mean([band_of_rdm(row, np.arange(size)) for row in each_row(rows)], axis=0)
        return cls(list(rdms.items), np.zeros(size, np.int64), band)

    @staticmethod
    def to_frame(people: Sequence["Rows"]) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "items": [rows.items for rows in people],
                "runs": [pl.Series(rows.runs, dtype=pl.Int32) for rows in people],
                "band": [pl.Series(rows.band.ravel(), dtype=pl.Float32) for rows in people],
                "noise_z": [round(float(rows.noise_z), 6) for rows in people],
            }
        )

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> list["Rows"]:
        return [
            cls(items.to_list(), runs.to_numpy().astype(np.int64), band.to_numpy().reshape(-1, LAGS), noise_z)
            for items, runs, band, noise_z in zip(*frame.get_columns(), strict=True)
        ]


def first_order(items: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """List the items in the order in which they first appear.

    One that the first run lacks stands after the item that it follows in a later run.

    Parameters
    ----------
    items, runs : ndarray of int, shape (n_rows,)

    Returns
    -------
    ndarray of int, shape (n_items,)
    """
    head = -1
    following: dict[int, int | None] = {head: None}
    last = head
    for run in np.unique(runs):
        for before, item in pairwise([None, *items[runs == run].tolist()]):
            assert item is not None
            if item not in following:
                before = last if before is None else before
                following[item] = following[before]
                following[before] = item
                last = item if before == last else last
    order = []
    item = following[head]
    while item is not None:
        order.append(item)
        item = following[item]
    return np.array(order)


def _noise_z(residuals: np.ndarray, items: np.ndarray, runs: np.ndarray) -> float:
    """Test whether the residuals of neighbouring trials of one run are more alike than distant ones'."""
    repeats = len(items) / (items.max() + 1)
    if repeats < 1.5:
        return 0
    in_runs = np.argsort(runs, kind="stable")
    band = band_of_vectors((residuals - group_means(residuals, runs, runs.max() + 1)[runs])[in_runs])
    band = masked(masked(band, runs[in_runs], keep_same=True), items[in_runs], keep_same=False)
    is_short = len(items) / (runs.max() + 1) < 12
    # An item's residuals add up to 0, so those of its last repeat tell nothing new.
    return excess_z(band[:, 0], band[:, 1 if is_short else 3 : 8]) * np.sqrt((repeats - 1) / repeats)
