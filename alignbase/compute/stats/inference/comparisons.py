"""Models against models, by their best scores on one target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from alignbase.compute.stats.inference.differences import difference_tests
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.rsa.paper import paper_difference_p
from alignbase.errors import InputError

Family = Sequence[LayerScores]


def compare_models(a: Family, b: Family) -> pl.DataFrame:
    """Test the difference between the best-layer scores of two models, or of two families of models.

    Parameters
    ----------
    a, b : sequence of LayerScores
        Each member's scores, all under one design. A family's score is the mean of its members' best scores.

    Returns
    -------
    DataFrame
        One row of the table `comparisons`, for `a` less `b`. The tests are those of `difference_tests`. They
        allow for the picking of layers, but not for other comparisons. `difference` is null if a model
        has no score, or if the two have different chance levels.
    """
    return compare_all([a, b]).drop("first", "second")


def compare_all(sides: Sequence[Family]) -> pl.DataFrame:
    """Make `compare_models` between each of some models, or families, and each later one.

    Parameters
    ----------
    sides : sequence of sequence of LayerScores
        The members of each.

    Returns
    -------
    DataFrame
        A row for each pair, with the positions of its sides in `first` and `second`.
    """
    first, second = np.triu_indices(len(sides), 1)
    every_pair = pl.DataFrame({"first": first, "second": second})
    places = np.flatnonzero([bool(side) and all(len(model.scored) for model in side) for side in sides])
    if len(places) < 2:
        return every_pair.with_columns(difference=pl.lit(None, pl.Float64))
    scored = [sides[place] for place in places.tolist()]
    design, *other_designs = {replace(model.design, sparse_dof=0) for side in scored for model in side}
    if other_designs:
        raise InputError(
            "Models can be compared only if they were scored on the same items, in the same draws"
        )

    a, b = np.triu_indices(len(scored), 1)
    best = np.array([np.mean([model.values[model.best] for model in side]) for side in scored])
    columns = {"first": places[a], "second": places[b], "difference": best[a] - best[b]}
    n_pairs = np.array(list(map(_pairs_for_paper_test, scored)))
    if not np.isnan(n_pairs).all():
        columns["p_paper"] = paper_difference_p(best[a], best[b], np.minimum(n_pairs[a], n_pairs[b]))
    if design.n_draws:
        columns |= _tests(scored, design.unit_counts)
    chance = np.array([np.mean([model.chance for model in side]) for side in scored])
    rows = to_frame(**columns).filter(np.isclose(chance[a], chance[b]))
    return every_pair.join(rows, ["first", "second"], "left", maintain_order="left")


def _tests(sides: Sequence[Family], unit_counts: np.ndarray) -> dict[str, np.ndarray]:
    """Test each pair of sides under their joint scheme, which is the sparser one's."""
    own = [BootstrapScheme.joint([model.design.scheme for model in side]) for side in sides]
    dofs = np.array([scheme.sparse_dof or np.inf for scheme in own])
    of_pairs = dofs[np.array(np.triu_indices(len(sides), 1))].min(axis=0)
    columns: dict[str, np.ndarray] = {}
    for dof in np.unique(of_pairs):
        scheme = own[np.flatnonzero(dofs == dof)[0]]
        estimates = [[model.estimates(model.scored, scheme) for model in side] for side in sides]
        for name, values in difference_tests(estimates, unit_counts).items():
            columns[name] = np.where(of_pairs == dof, values, columns.get(name, np.nan))
    return columns


def _pairs_for_paper_test(side: Family) -> float:
    """Return the number of pairs behind the best score, or NaN where the paper has no test."""
    model, *others = side
    if others or not model.has_paper_test or model.n_pairs is None:
        return np.nan
    return float(model.n_pairs[model.best])
