"""The test of a difference between two sets of models, for new items, new participants or both."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.resampling import Over
from alignbase.compute.stats.inference.selection_bias import Debiased
from alignbase.power import resolvable_difference


def difference_tests(
    sides: Sequence[Sequence[Estimates]],
    unit_counts: np.ndarray,
    with_dof: Callable[[Estimates], Estimates] | None = None,
) -> dict[str, np.ndarray]:
    """Test the mean best score of each set of models against that of each later set, by Student's t.

    Each best score is `Debiased`. No result depends on the other sides.

    Parameters
    ----------
    sides : sequence of sequence of Estimates
        At least two sets of models. Each model has its layers' scores, from paired draws.
    unit_counts : ndarray, shape (n_draws, n_units)
        How often those draws hold each item, or each group of items.
    with_dof : callable, optional
        Gives the differences degrees of freedom of their own, in place of the scheme's.

    Returns
    -------
    dict of str to ndarray of shape (n_pairs,)
        With the pairs in the order of `itertools.combinations`: `adjusted_difference`, its standard error
        `se` and the two-sided `p`, each also with the endings `_items` and `_participants` where those were
        resampled; the 95% interval; `resolvable`; and `pair_share`.
    """
    scheme = sides[0][0].scheme
    parts = defaultdict(list)
    for kind in scheme.kinds:
        best = Debiased.joined(
            [Debiased.mean([Debiased.of(model.over(kind)) for model in side]) for side in sides]
        )
        for first in range(len(sides) - 1):
            differences = (best[[first]] - best[first + 1 :]).cautious()
            if with_dof:
                differences = with_dof(differences)
            for name, values in _columns(differences, scheme.over, unit_counts).items():
                parts[name].append(values)
    return {name: np.concatenate(values) for name, values in parts.items()}


def _columns(differences: Estimates, main: Over, unit_counts: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns that come from one kind of bootstrap. Those of the `main` kind have no ending."""
    kind = differences.scheme.over
    error = differences.standard_error()
    test = {"adjusted_difference": differences.values, "se": error, "p": differences.p()}
    columns = {} if kind == "both" else {f"{name}_{kind}": values for name, values in test.items()}
    if kind == main:
        low, high = np.clip(differences.interval(), -2, 2)
        resolvable = resolvable_difference(1, differences.scheme.dof) * error
        columns |= test | {"ci_low": low, "ci_high": high, "resolvable": resolvable}
    if kind == "items":
        # A sparse list or a set of triplets grows with the number of its items, and not with their square.
        is_sparse = differences.scheme.draws_pairs
        share = np.zeros(len(differences)) if is_sparse else pair_share(differences.main_errors, unit_counts)
        columns["pair_share"] = share
    return columns


def pair_share(errors: np.ndarray, unit_counts: np.ndarray) -> np.ndarray:
    """Estimate how much of a bootstrap variance over items falls with the number of pairs, not of items.

    Noise in single pairs is what a linear function of the items' counts leaves unexplained. The bootstrap
    counts it three times: twice more as noise in the items' own effects.

    Parameters
    ----------
    errors : ndarray, shape (..., n_draws)
        The centred value in each draw.
    unit_counts : ndarray, shape (n_draws, n_units)
        How often each draw holds each item, or each group of items.

    Returns
    -------
    ndarray, shape (...)
        From 0 to 1. It is 0, which errs toward larger studies, if there are too few draws to tell.
    """
    n_draws, n_units = unit_counts.shape
    total = np.square(errors).sum(axis=-1)
    if n_draws < n_units + 50:
        return np.zeros_like(total)
    counts = unit_counts.astype(np.float64)
    moments = errors @ counts
    explained = (moments * np.linalg.solve(counts.T @ counts, moments.T).T).sum(axis=-1)
    residual_variance = (total - explained) / (n_draws - n_units)
    share = 3 * residual_variance / (np.maximum(total, 1e-20) / (n_draws - 1))
    # Rounded, since the last digits depend on the number of threads.
    return np.round(np.clip(share, 0, 1) * (total >= 1e-20), 3)
