"""How well a participant's RDM agrees with itself."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import xarray as xr

from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.rsa.unit_ranks import unit_ranks
from alignbase.errors import InputError
from alignbase.labelled.crossnobis import Dissimilarity, response_rdms
from alignbase.labelled.dependence import Dependence
from alignbase.labelled.items import MIN_ITEMS, positions
from alignbase.labelled.trials import halves


def split_half(
    array: xr.DataArray,
    items: Sequence[str],
    method: Dissimilarity,
    dependence: Dependence = Dependence(),  # noqa: B008
) -> pl.DataFrame:
    """Correlate the RDM of the odd runs with that of the even ones, on the items that both have.

    Parameters
    ----------
    array : DataArray, shape (n_trials, n_channels)
        One participant's responses. Without runs, each item's repeats take turns.
    items : sequence of str
    method : Dissimilarity
    dependence : Dependence
        Both halves' RDMs are `adjusted` by it.

    Returns
    -------
    DataFrame
        One row: Spearman's `rho`, and the `reliability` of the whole by Spearman and Brown's formula.
    """
    parts = halves(array, items)
    in_first, in_second = (set(part["item"].to_numpy()) for part in parts)
    shared = [item for item in items if item in in_first and item in in_second]
    if len(shared) < MIN_ITEMS:
        return to_frame(reason=f"fewer than {MIN_ITEMS} items are in both halves")
    try:
        on_shared = [part.isel(trial=np.isin(part["item"], shared)) for part in parts]
        rdms = np.vstack([response_rdms(part, shared, method) for part in on_shared])
    except InputError:
        return to_frame(
            reason=f"half of the runs are too few for {method.distance} with {method.noise} noise"
        )
    rdms = dependence.of_items(positions(items, shared)).adjusted(rdms)
    known = ~np.isnan(rdms).any(axis=0)
    rho = np.prod(unit_ranks(rdms[:, known]), axis=0).sum().clip(-1, 1)
    if known.sum() < 3 or np.isnan(rho):
        return to_frame(reason="a half's RDM is constant or undefined")
    return to_frame(rho=rho, reliability=2 * rho / (1 + rho) if rho > 0 else 0.0, n_pairs=known.sum())
