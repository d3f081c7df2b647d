"""One participant's rows in the order of their files. Stored arrays are sorted by label, which loses that."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
import xarray as xr
from scipy import special

from alignbase.compute.stats.experiments.serial import (
    LAGS,
    band_of_rdm,
    band_of_vectors,
    standardised_rows,
)
from alignbase.labelled.arrays import RDMMovies, RDMs, pair_places
from alignbase.labelled.dependence import numbered
from alignbase.labelled.trials import group_means, run_numbers
from alignbase.labelled.wide import each_row

_NOISE_LAGS = 8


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
        return cls(labels, runs, band, _noise_z(units, items, runs))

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


def _noise_z(units: np.ndarray, items: np.ndarray, runs: np.ndarray) -> float:
    """Test whether the residuals of two items are more alike if one follows the other in a run.

    Items whose responses are alike also fluctuate alike, wherever they stand. So the products of residuals
    are regressed on those of the items' means too.
    """
    n_items = items.max() + 1
    if len(items) < 1.5 * n_items:
        return 0
    means = group_means(units, items, n_items)
    residuals = units - means[items]
    residuals -= group_means(residuals, runs, runs.max() + 1)[runs]
    rows = np.argsort(runs, kind="stable")
    found = []
    for lag in range(1, min(_NOISE_LAGS + 1, len(rows))):
        first = rows[:-lag]
        second = rows[lag:]
        is_pair = (runs[first] == runs[second]) & (items[first] != items[second])
        first, second = (ends[is_pair] for ends in (first, second))
        of_noise = np.einsum("ij,ij->i", residuals[first], residuals[second])
        of_means = np.einsum("ij,ij->i", means[items[first]], means[items[second]])
        pairs = pair_places(items[first], items[second], n_items)
        found.append([pairs, of_noise, of_means, np.full(len(pairs), lag == 1)])
    pairs, *columns = np.hstack(found)
    _, pair = np.unique(pairs, return_inverse=True)
    noise, similarity, is_next = (np.bincount(pair, values) / np.bincount(pair) for values in columns)
    return _partial_z(noise, is_next, similarity)


def _partial_z(outcome: np.ndarray, predictor: np.ndarray, control: np.ndarray) -> float:
    """Test a predictor's weight in a linear regression, and turn Student's t into a normal z."""
    dof = len(outcome) - 3
    if dof < 1:
        return 0
    held = np.column_stack([np.ones(len(control)), control])
    sides = np.column_stack([outcome, predictor])
    left = sides - held @ np.linalg.lstsq(held, sides, rcond=None)[0]
    lengths = np.linalg.norm(left, axis=0)
    if (lengths <= 1e-9).any():
        return 0
    r = np.clip(left[:, 0] @ left[:, 1] / lengths.prod(), -0.999999, 0.999999)
    tail = special.stdtr(dof, -abs(r) * np.sqrt(dof / (1 - r**2)))
    return float(-np.sign(r) * special.ndtri(max(tail, 1e-300)))
