"""Distances between one participant's items from their trials, for many spheres or time points at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import xarray as xr

from alignbase.errors import InputError
from alignbase.labelled.distances import Distance
from alignbase.labelled.items import positions
from alignbase.labelled.noise import Noise, times_precision
from alignbase.labelled.trials import group_means, run_numbers

ResponseDistance = Literal[Distance, "crossnobis", "mahalanobis"]
WITH_NOISE = ("crossnobis", "mahalanobis")


@dataclass(frozen=True)
class Dissimilarity:
    """How responses become distances. `noise_runs` are those that crossnobis estimates the noise from."""

    distance: ResponseDistance
    noise: Noise = "identity"
    noise_runs: Literal["other", "all"] = "other"


class TrialDistances:
    """The distances that one participant's design allows.

    Crossnobis is the mean, over pairs of different runs that both hold two items, of the product of their
    differences. It and Mahalanobis are squared distances, divided by the number of channels.

    Parameters
    ----------
    array : DataArray, shape (n_items or n_trials, ...)
        Only its rows' items and runs are used.
    items : sequence of str
        The items, in the order of the RDM.
    method : Dissimilarity
    """

    def __init__(self, array: xr.DataArray, items: Sequence[str], method: Dissimilarity) -> None:
        self._method, self._size = method, len(items)
        self._items, self._runs = positions(items, array["item"].to_numpy()), run_numbers(array)
        self._is_crossed, self._has_noise = method.distance == "crossnobis", method.noise != "identity"
        self._n_runs = self._runs.max() + 1 if self._is_crossed else 1
        self._cells = self._items + self._size * self._runs * self._is_crossed
        self._held = np.isin(np.arange(self._n_runs * self._size), self._cells).reshape(self._n_runs, -1)
        self._pairs = first, second = np.triu_indices(self._size, 1)
        self._upper_places = first * self._size + second
        self._shared_runs = (self._held.T.astype(float) @ self._held)[first, second]
        self._leaves_runs_out = self._is_crossed and self._has_noise and method.noise_runs == "other"
        self._check("run" in array.coords)

    @property
    def missing(self) -> np.ndarray:
        """Mark the pairs of items that have no distance, since fewer than two runs hold both."""
        return self._shared_runs < 1 + self._is_crossed

    def _check(self, has_runs: bool) -> None:
        if self._is_crossed and self.missing.all():
            cause = "no two items share two runs" if self._n_runs > 1 else "there is only one run"
            raise InputError(
                f"crossnobis multiplies differences from different runs, but {cause}"
                if has_runs
                else "crossnobis needs each trial's run: give `trials` a column `run`"
            )
        if self._has_noise and self._dof(self._runs >= 0) < 2:
            raise InputError(
                f"{self._method.noise} noise is estimated from repeated trials, and there are none"
            )
        for runs in combinations(range(self._n_runs), 2) if self._leaves_runs_out else ():
            if self._dof(~np.isin(self._runs, runs)) < 2:
                raise InputError(
                    f"without the two runs that are multiplied, {self._n_runs} runs leave no repeats to "
                    'estimate the noise from. Set noise = "identity", or noise_runs = "all", which raises '
                    "all distances above 0"
                )

    def _dof(self, kept: np.ndarray) -> int:
        return int(kept.sum()) - len(np.unique(self._items[kept]))

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Reduce trials × channels to the channels × columns that `distances` needs."""
        cells = group_means(values, self._cells, self._held.size).reshape(self._n_runs, self._size, -1)
        if self._method.distance not in ("cosine", "correlation"):
            # Differences within a run stay as they are, and a large baseline no longer costs precision.
            cells -= cells.sum(axis=1, keepdims=True) / self._held.sum(axis=1)[:, None, None]
        columns = cells.reshape(self._held.size, -1)
        return np.ascontiguousarray((np.vstack([columns, values]) if self._has_noise else columns).T)

    def distances(self, sets: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Compute an RDM for each set of channels.

        Parameters
        ----------
        sets : ndarray, shape (n_sets, n_channels, n_columns)
            Rows of `prepare`. A set with fewer channels is filled with zeros.
        counts : ndarray, shape (n_sets,)
            The channels that each set really has.

        Returns
        -------
        ndarray, shape (n_sets, n_pairs)
            NaN where a distance is undefined.
        """
        cells, trials, counts = sets[..., : self._held.size], sets[..., self._held.size :], counts[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            if self._is_crossed:
                ordered_pairs = np.where(self.missing, np.nan, self._shared_runs * (self._shared_runs - 1))
                return self._across_runs(cells, trials) / ordered_pairs / counts
            if self._method.distance in ("cosine", "correlation"):
                units = self._unit_patterns(cells, counts)
                return 1 - self._upper(units.swapaxes(1, 2) @ units)
            products = cells.swapaxes(1, 2) @ self._weighted(cells, trials, self._runs >= 0)
            squares = self._differences(products).clip(0)
            return np.sqrt(squares) if self._method.distance == "euclidean" else squares / counts

    def _unit_patterns(self, cells: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Scale each item's pattern to length 1, after centring it for the correlation distance."""
        means = np.zeros(1)
        if self._method.distance == "correlation":
            means = cells.sum(axis=1) / counts
        units = cells - means[..., None, :]
        units[np.arange(cells.shape[1]) >= counts] = 0
        squares = np.einsum("sci,sci->si", units, units)
        units *= np.where(squares > 1e-13 * counts * np.square(means), squares**-0.5, np.nan)[:, None]
        return units

    def _upper(self, matrices: np.ndarray) -> np.ndarray:
        return matrices.reshape(len(matrices), -1).take(self._upper_places, axis=1)

    def _differences(self, products: np.ndarray) -> np.ndarray:
        """Turn symmetric products of patterns into products of their differences."""
        own = products.diagonal(axis1=1, axis2=2)
        return own[:, self._pairs[0]] + own[:, self._pairs[1]] - 2 * self._upper(products)

    def _weighted(self, patterns: np.ndarray, trials: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Weigh patterns by the noise of the `kept` trials."""
        if not self._has_noise:
            return patterns
        rows, items = np.moveaxis(trials[..., kept], 2, 0), self._items[kept]
        residuals = np.moveaxis(rows - group_means(rows, items, self._size)[items], 0, 2)
        return times_precision(patterns, np.ascontiguousarray(residuals), self._dof(kept), self._method.noise)

    def _across_runs(self, cells: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Sum the products of differences over all ordered pairs of runs."""
        weighted = cells if self._leaves_runs_out else self._weighted(cells, trials, self._runs >= 0)
        left, right = (each.reshape(*cells.shape[:2], self._n_runs, self._size) for each in (cells, weighted))
        if self._held.all() and not self._leaves_runs_out:
            stacked = [each.reshape(len(cells), -1, self._size) for each in (left, right)]
            whole = left.sum(axis=2).swapaxes(1, 2) @ right.sum(axis=2)
            return self._differences(whole - stacked[0].swapaxes(1, 2) @ stacked[1])
        total = np.zeros((len(cells), len(self.missing)))
        for a, b in combinations(range(self._n_runs), 2):
            other, both = right[:, :, b], self._held[a] & self._held[b]
            if self._leaves_runs_out:
                other = self._weighted(other, trials, ~np.isin(self._runs, (a, b)))
            products = left[:, :, a].swapaxes(1, 2) @ other
            total += self._differences(products + products.swapaxes(1, 2)) * (
                both[self._pairs[0]] & both[self._pairs[1]]
            )
        return total


def response_rdms(array: xr.DataArray, items: Sequence[str], method: Dissimilarity) -> np.ndarray:
    """Compute one participant's RDM at each time point, shape (n_times or 1, n_pairs)."""
    design, values = TrialDistances(array, items, method), np.atleast_3d(array.to_numpy())
    size = np.array([values.shape[1]])
    return np.vstack(
        [design.distances(design.prepare(each)[None], size) for each in np.moveaxis(values, 2, 0)]
    )
