"""How often a layer's distances give people's choices among three items."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.behaviour.choices import LACKING_PAIRS, Choices
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.labelled.arrays import RDMs, require_same_items
from alignbase.labelled.distances import degenerate_reason
from alignbase.labelled.triplets import Triplets


def score_triplets(
    models: Sequence[RDMs], target: Triplets, design: Design, advance: Advance = no_progress
) -> list[LayerScores]:
    """Score every layer of several models by the share of people's choices that its distances predict.

    A layer chooses the closest pair, and a tie shares the credit.

    Parameters
    ----------
    models : sequence of RDMs
        Each model's RDMs, shape (n_layers, n_pairs).
    target : Triplets
        The choices, on the same items in the same order.
    design : Design
        The target's design, which deals the draws. There are no permutations.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    list of LayerScores
        One for each model.
    """
    require_same_items(target, *models)
    choices = Choices(target, design)
    results = []
    for model in models:
        results.append(_accuracies(model, choices))
        advance(1 / len(models))
    return results


def _accuracies(model: RDMs, choices: Choices) -> LayerScores:
    accuracies = np.full(len(model.names), np.nan)
    reasons = []
    influence = {}
    for layer, distances in enumerate(model.values):
        credit = _credit(distances[choices.options])
        reasons.append(degenerate_reason(distances) or (LACKING_PAIRS if np.isnan(credit).any() else None))
        if reasons[-1] is None:
            accuracies[layer] = credit.mean()
            influence[layer] = choices.summed((credit - accuracies[layer]) / len(credit))
    return LayerScores(
        choices.design,
        accuracies,
        choices.draws(accuracies, influence),
        len(model.items),
        reasons,
        bounds=(0, 1),
        chance=1 / len(choices.options),
        n_choices=choices.options.shape[1],
    )


def _credit(distances: np.ndarray) -> np.ndarray:
    """Return 1 for each choice that its options' distances predict, and a share for a tie. NaN stays."""
    chosen, *others = distances
    n_tied = 1 + sum(other == chosen for other in others)
    return np.heaviside(np.min(others, axis=0) - chosen, 1) / n_tied


def triplet_ceiling(target: Triplets) -> pl.DataFrame:
    """Bound the accuracy that the true model would reach, from triplets that were shown more than once.

    Parameters
    ----------
    target : Triplets
        The choices.

    Returns
    -------
    DataFrame
        One row. `ceiling_upper` is how often a choice is its triplet's most common one, and `ceiling_lower`
        how often it is that of the triplet's other choices. Both are means over the choices on the
        `n_repeated` of the `n_distinct` triplets, and null if there are none.
    """
    votes = _votes(target)
    repeated = votes[votes.sum(axis=1) > 1]
    agreeing = 0.0
    for option, own_vote in enumerate(np.eye(target.n_options, dtype=int)):
        others = repeated - own_vote
        is_top = others == others.max(axis=1, keepdims=True)
        agreeing += (repeated[:, option] * is_top[:, option] / is_top.sum(axis=1)).sum()
    total = repeated.sum() or np.nan
    return to_frame(
        n_judgements=len(target.members),
        n_distinct=len(votes),
        n_repeated=len(repeated),
        chance=1 / target.n_options,
        ceiling_lower=agreeing / total,
        ceiling_upper=repeated.max(axis=1).sum() / total,
    )


def _votes(target: Triplets) -> np.ndarray:
    """Count how often each option of each distinct triplet was left over, shape (n_distinct, n_options)."""
    # A reference keeps its place. The order in which the options were shown does not count.
    n_fixed = 3 - target.n_options
    options = np.sort(target.members[:, n_fixed:], axis=1)
    shown = np.hstack([target.members[:, :n_fixed], options])
    codes = np.ravel_multi_index(tuple(shown.T), (len(target.items),) * 3)
    distinct, triplet = np.unique(codes, return_inverse=True)
    left_over = (options == target.members[:, 2:]).argmax(axis=1)
    votes = np.bincount(triplet * target.n_options + left_over, minlength=len(distinct) * target.n_options)
    return votes.reshape(len(distinct), target.n_options)
