"""Variance partitioning: what two or three models explain of a target's RDM alone and in common."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
import polars as pl
from scipy.optimize import nnls

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.numerics.parallel import map_loop_blocks
from alignbase.compute.stats.rsa.bootstrap import attenuation
from alignbase.compute.stats.rsa.controls import predictors
from alignbase.compute.stats.rsa.pairs import PairIndex, PairVectors, design_on
from alignbase.compute.stats.rsa.raters import RatedPairs, with_rater_errors
from alignbase.compute.stats.rsa.similarity import SPEARMAN
from alignbase.compute.stats.rsa.standardising import standardise
from alignbase.compute.stats.rsa.unscorable import target_reason
from alignbase.labelled.arrays import RDMs, require_same_items
from alignbase.labelled.distances import degenerate_reason

FOLDS = 10
MIN_ITEMS = 10
# Takes the target's ranks and the pairs' weights, each of shape (n_draws or 1, n_pairs), and gives the parts.
_Parts = Callable[[np.ndarray, np.ndarray], np.ndarray]


def partition_variance(
    models: Sequence[RDMs], names: Sequence[str], target: RDMs, design: Design
) -> pl.DataFrame:
    """Split the cross-validated R² of some models into their unique and shared parts.

    The ranks of the target's mean RDM are regressed on the ranks of each subset of the models, with weights
    of at least 0. Each pair of items is predicted from a fit that saw neither item. A part can be negative.

    Parameters
    ----------
    models : sequence of RDMs
        Two or three, each of shape (n_layers, n_pairs). See `predictors`.
    names : sequence of str
        Their names, for the parts' labels.
    target : RDMs
        Shape (n_participants, n_pairs).
    design : Design
        Deals the folds and the draws. The bootstrap resamples the held-out errors, and fits nothing again.

    Returns
    -------
    DataFrame
        A row of the table `variance_parts` for each subset. Their `variance` adds up to the R² of all.
    """
    require_same_items(target, *models)
    numbers = range(len(models))
    subsets = [subset for size in numbers for subset in combinations(numbers, size + 1)]
    labels = {
        "position": np.arange(len(subsets)) + 1,
        "part": [_label([names[model] for model in subset]) for subset in subsets],
        "n_models": list(map(len, subsets)),
    }
    people = PairVectors.of(target.pooled)
    sides = list(map(predictors, models))
    shared = ~np.isnan(np.vstack([people.values, *sides])).any(axis=0)
    pair_index = PairIndex.condensed(len(target.items)).under(design).select(shared)
    participants = people.values[:, shared]
    design = design_on(design, ~np.isnan(people.values).any(axis=0), shared)
    reason = target_reason(people)
    if pair_index.has_item.sum() < MIN_ITEMS:
        reason = reason or f"cross-validation needs {MIN_ITEMS} items that the target and all models have"
    if reason := reason or degenerate_reason(participants.mean(axis=0)):
        return to_frame(**labels, reason=reason)

    ranks = np.nan_to_num(standardise(SPEARMAN, np.vstack(sides)[:, shared]))
    owners = np.repeat(numbers, list(map(len, sides)))
    observed = standardise(SPEARMAN, participants.mean(axis=0, keepdims=True))
    # The empty subset predicts the mean, and so gives the total that R² divides by.
    columns = [np.isin(owners, subset) for subset in [(), *subsets]]
    predicted = _held_out(ranks, observed[0], columns, design.random_folds(FOLDS), pair_index)

    def parts(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        errors = np.array([(weights * np.square(targets - fit)).sum(axis=1) for fit in predicted]).T
        with np.errstate(divide="ignore", invalid="ignore"):
            r2 = 1 - errors[:, 1:] / errors[:, :1]
        return r2 @ _commonality(subsets)

    (variance,) = parts(observed, np.ones_like(observed))
    if not design.n_draws:
        return to_frame(**labels, variance=variance)
    has_raters = people.ratings and design.scheme.over != "items"
    draws = _bootstrap(
        parts, observed, participants, pair_index, design.for_one_participant() if people.ratings else design
    )
    if has_raters or design.scheme.draws_cells:
        rated = RatedPairs(SPEARMAN, pair_index, participants, people.ratings, design)
        errors = rated.errors(_gradients(observed[0] - predicted, _commonality(subsets)))
        if has_raters:
            draws = with_rater_errors(variance, draws, errors)
        else:
            draws["cells"] = variance + errors["cells"]
    low, high = _interval(Estimates.of(variance, draws, design.scheme))
    return to_frame(**labels, variance=variance, ci_low=low, ci_high=high)


def _gradients(residuals: np.ndarray, commonality: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give each part's derivatives by the pairs' weights and by the target. The empty subset comes first."""
    errors = np.square(residuals).sum(axis=1, keepdims=True)
    unexplained = errors[1:] / errors[0]
    by_weight = (unexplained * np.square(residuals[0]) - np.square(residuals[1:])) / errors[0]
    by_target = 2 * (unexplained * residuals[0] - residuals[1:]) / errors[0]
    return zip(*(np.einsum("sp,si->pi", commonality, by) for by in (by_weight, by_target)), strict=True)


def _interval(parts: Estimates) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of the parts' 95% intervals.

    A part is like a squared correlation: one that came out too small also has too small a standard error.
    The bootstrap of a complete RDM is cautious enough to allow for that, and that of a sparse one is not.
    There the upper end is found for the part's root, and squared: (√v + m / 2√v)² = v + m + m² / 4v, for a
    part v with a margin m. In the last term, v is at least its standard error.
    """
    low, high = parts.interval()
    if parts.scheme.draws_pairs:
        margin = high - parts.values
        high = high + np.square(margin) / (4 * np.maximum(parts.values, parts.standard_error()))
    return low, high


def _bootstrap(
    parts: _Parts, observed: np.ndarray, participants: np.ndarray, pair_index: PairIndex, design: Design
) -> Draws:
    scheme = design.scheme
    item_counts = design.item_counts
    participant_counts = design.participant_counts
    drawn = [name for name in scheme.drawn if name != "cells"]

    def one_block(block: slice) -> np.ndarray:
        weights = pair_index.weights(item_counts[block]).T
        means = standardise(SPEARMAN, np.einsum("dp,pi->di", participant_counts[block], participants))
        arguments = {
            "items": (observed, weights),
            "participants": (means, np.ones(1)),
            "both": (means, weights),
        }
        if scheme.draws_pairs:
            arguments["pairs"] = observed, design.pair_weights(pair_index.first, pair_index.second, block).T
        return np.stack([parts(*arguments[name]) for name in drawn], axis=1)

    found = map_loop_blocks(one_block, design.n_draws, observed.shape[1])
    draws = dict(zip(drawn, found.swapaxes(0, 1), strict=True))
    for kind in set(scheme.kinds) - {"items"}:
        draws[kind] /= attenuation(SPEARMAN, participants, participant_counts) ** 2
    return draws


def _label(names: Sequence[str]) -> str:
    return (
        f"unique to {names[0]}" if len(names) == 1 else f"shared by {', '.join(names[:-1])} and {names[-1]}"
    )


def _commonality(subsets: Sequence[tuple[int, ...]]) -> np.ndarray:
    """Return the matrix from subsets' R² to parts. A subset explains each part that one of its models has."""
    return np.linalg.inv([[bool({*subset} & {*part}) for subset in subsets] for part in subsets])


def _held_out(
    ranks: np.ndarray, target: np.ndarray, subsets: Sequence[np.ndarray], folds: np.ndarray, pairs: PairIndex
) -> np.ndarray:
    """Predict each pair (subsets × pairs) from a fit without the folds of its two items."""
    low, high = np.sort([folds[pairs.first], folds[pairs.second]], axis=0)
    data = np.vstack([np.ones(len(target)), target, ranks])
    blocks = {
        block: np.flatnonzero((low == block[0]) & (high == block[1]))
        for block in combinations_with_replacement(range(FOLDS), 2)
    }
    products = {block: np.einsum("ip,jp->ij", data[:, at], data[:, at]) for block, at in blocks.items()}
    predicted = np.empty((len(subsets), len(target)))
    for block, at in blocks.items():
        sums = np.sum([product for other, product in products.items() if not {*other} & {*block}], axis=0)
        means = sums[0, 1:] / max(sums[0, 0], 1)
        covariance = sums[1:, 1:] - np.outer(sums[0, 1:], means)
        # Any matrix with this covariance gives the same least squares.
        values, vectors = np.linalg.eigh(covariance)
        root = (vectors * np.sqrt(np.where(values > 1e-12, values, 0))).T
        varies = covariance.diagonal()[1:] > 1e-12
        for row, subset in enumerate(subsets):
            used = 1 + np.flatnonzero(subset & varies)
            weights = (
                nnls(root[:, used], root[:, 0], maxiter=100 * len(used))[0] if len(used) else np.zeros(0)
            )
            predicted[row, at] = means[0] + np.einsum(
                "i,ip->p", weights, data[np.ix_(1 + used, at)] - means[used, None]
            )
    return predicted
