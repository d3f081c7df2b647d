"""Partial Spearman correlations from plain ones.

Regressing the controls' ranks out of a model and a target needs only the Spearman correlations among all of
them. So a bootstrap draw is ranked and fitted again exactly, without a residual ever being formed.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.numerics.parallel import map_loop_blocks
from alignbase.compute.stats.rsa.bootstrap import GroupScorer
from alignbase.compute.stats.rsa.raters import RatedPairs, with_rater_errors
from alignbase.compute.stats.rsa.similarity import PEARSON, SPEARMAN
from alignbase.compute.stats.rsa.standardising import SortedRDMs, similarities, standardise
from alignbase.compute.stats.rsa.weighted import weighted_scores

# A residual with less than this share of the ranks' variance is only rounding error.
NOTHING_LEFT = 1e-6


def partial_correlations(scores: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Correlate layers with a target, given controls. One that is constant or repeats others does nothing.

    Parameters
    ----------
    scores : ndarray, shape (..., n_layers + n_controls)
        The correlations with the target: the layers' first, then the controls'.
    among : ndarray, shape (..., n_layers + n_controls, n_controls)
        Their correlations with the controls.

    Returns
    -------
    partial : ndarray, shape (..., n_layers)
        NaN where nothing is left of the layer or of the target.
    left : ndarray, shape (..., n_layers)
        The share of each layer's variance that the controls leave.
    """
    n_layers = among.shape[-2] - among.shape[-1]
    among = np.broadcast_to(among, (*scores.shape, among.shape[-1]))
    rows = np.nan_to_num(np.concatenate([among, scores[..., None, n_layers:]], axis=-2))
    covariance = scores[..., :n_layers].copy()
    variance = np.ones(rows.shape[:-1])
    for control in range(rows.shape[-1]):  # a Cholesky decomposition that skips empty pivots
        pivot = rows[..., n_layers + control, control, None]
        loadings = rows[..., control] / np.sqrt(np.where(pivot > NOTHING_LEFT, pivot, np.inf))
        rows -= loadings[..., None] * loadings[..., None, n_layers:-1]
        covariance -= loadings[..., :n_layers] * loadings[..., -1:]
        variance -= np.square(loadings)
    usable = np.where(variance > NOTHING_LEFT, variance, np.nan)
    correlations = covariance / np.sqrt(usable[..., :n_layers] * usable[..., -1:])
    return np.clip(correlations, -1, 1), variance[..., :n_layers]


def curvature(target: np.ndarray, layers: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Compute the part of partial correlations that the residuals' means in bins of the controls explain.

    Two RDMs that are related only through a control still correlate if both bend away from a line in its
    ranks. With enough items, a test of the partial correlation itself would find that.

    Parameters
    ----------
    target : ndarray, shape (n_pairs,)
    layers : ndarray, shape (n_layers, n_pairs)
    controls : ndarray, shape (n_controls, n_pairs)

    Returns
    -------
    ndarray, shape (n_layers,)
    """
    ranks = np.nan_to_num(standardise(SPEARMAN, np.vstack([target, layers, controls])))
    first_control = 1 + len(layers)
    for row in range(first_control, len(ranks)):  # Gram and Schmidt's regression on one control after another
        control = ranks[row].copy()
        variance = np.square(control).sum()
        if variance > NOTHING_LEFT:
            ranks -= np.outer((ranks * control).sum(axis=1) / variance, control)
    residuals = np.nan_to_num(standardise(PEARSON, ranks[:first_control]))
    with_curves = (residuals[1:] * residuals[0]).sum(axis=1)
    remove_bin_means(residuals, controls)
    without_curves = (residuals[1:] * residuals[0]).sum(axis=1)
    return with_curves - without_curves


def remove_bin_means(residuals: np.ndarray, controls: np.ndarray) -> None:
    """Take from each row of `residuals` its means within √pairs / 2 bins of each control, in place."""
    for control in controls:
        edges = np.quantile(control, np.linspace(0, 1, math.isqrt(len(control)) // 2 + 1)[1:-1])
        # A run of ties that holds an edge is a bin of its own.
        bins = np.searchsorted(edges, control, "left") + np.searchsorted(edges, control, "right")
        for residual in residuals:
            residual -= np.bincount(bins, residual)[bins] / np.bincount(bins)[bins]


def correlations_in_draws(
    rdms: np.ndarray, others: np.ndarray, scorer: GroupScorer, design: Design
) -> tuple[np.ndarray, Draws]:
    """Correlate RDMs with others in each of a design's draws.

    Those of participants change nothing, unless they rated different pairs.

    Parameters
    ----------
    rdms, others : ndarray, shape (n_rdms or n_others, n_pairs)
    scorer : GroupScorer
        Has the target, on the same pairs.
    design : Design
        Deals the draws.

    Returns
    -------
    observed : ndarray, shape (n_rdms, n_others)
    draws : dict of ndarray, each of shape (n_draws or 1, n_rdms, n_others)
    """
    pair_index = scorer.pair_index
    ranked = SortedRDMs.of(SPEARMAN, rdms)
    ranked_others = SortedRDMs.of(SPEARMAN, others)

    def correlate(weights_in: Callable[[slice], np.ndarray]) -> np.ndarray:
        def one_block(block: slice) -> np.ndarray:
            weights = weights_in(block)
            one_by_one = np.eye(len(others))[..., None].repeat(weights.shape[1], axis=2)
            return weighted_scores(SPEARMAN, ranked, weights, ranked_others, one_by_one)

        values_in_a_draw = rdms.shape[1] * (1 + len(others) // 4)
        return map_loop_blocks(one_block, design.n_draws, values_in_a_draw).swapaxes(1, 2)

    observed = similarities(SPEARMAN, rdms, others)
    draws: Draws = {"participants": observed[None], "cells": observed[None]}
    if design.scheme.over != "participants":
        item_counts = design.item_counts
        draws["items"] = draws["both"] = correlate(lambda block: pair_index.weights(item_counts[block]))
    if design.scheme.draws_pairs:
        draws["pairs"] = correlate(partial(design.pair_weights, pair_index.first, pair_index.second))
    if scorer.ratings and design.scheme.over != "items":
        rated = RatedPairs(SPEARMAN, pair_index, scorer.people, scorer.ratings, design)
        draws = with_rater_errors(observed, draws, rated.correlation_errors(rdms, others))
    return observed, draws
