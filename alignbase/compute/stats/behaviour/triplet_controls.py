"""What a layer says of people's choices beyond some controls.

Each option of a choice is a pair of items. Its outcome is 0 if it was chosen as the most alike, and 1 if not.
A layer's predictor is the rank of the pair's distance. Both are centred within each choice, and the controls'
predictors are regressed out of both. The score is the correlation of the residuals.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from alignbase.compute.stats.behaviour.choices import LACKING_PAIRS, Choices
from alignbase.compute.stats.inference.controlled import controlled_table
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.layer_scores import LayerScores
from alignbase.compute.stats.rsa.controls import predictors
from alignbase.compute.stats.rsa.residuals import NOTHING_LEFT, remove_bin_means
from alignbase.compute.stats.rsa.similarity import SPEARMAN
from alignbase.compute.stats.rsa.standardising import standardise
from alignbase.labelled.arrays import RDMs, require_same_items
from alignbase.labelled.distances import degenerate_reason
from alignbase.labelled.triplets import Triplets


def controlled_choices(
    models: Sequence[RDMs], controls: Sequence[RDMs], target: Triplets, design: Design
) -> list[pl.DataFrame]:
    """Compute every layer's partial correlation with people's choices, given the controls.

    Parameters
    ----------
    models : sequence of RDMs
        Each of shape (n_layers, n_pairs).
    controls : sequence of RDMs
        See `predictors`. All are removed together.
    target : Triplets
        The choices, on the same items in the same order.
    design : Design
        The target's design, which deals the draws.

    Returns
    -------
    list of DataFrame
        For each model, its rows of the table `controlled_layers`.
    """
    require_same_items(target, *models, *controls)
    regression = _Regression(Choices(target, design), np.vstack(list(map(predictors, controls))))
    return list(map(regression.table, models))


class _Regression:
    """The outcomes of all options, with the controls regressed out."""

    def __init__(self, choices: Choices, controls: np.ndarray) -> None:
        self._choices = choices
        self._shown, options = np.unique(choices.options, return_inverse=True)
        self._options = options.reshape(choices.options.shape)
        self._controls = controls[:, self._shown]
        self._control_ranks = np.nan_to_num(standardise(SPEARMAN, np.nan_to_num(self._controls)))
        self._predictors = np.array([self._within_choices(ranks) for ranks in self._control_ranks])
        products = np.einsum("koc,loc->kl", self._predictors, self._predictors)
        self._inverse = np.linalg.pinv(products, NOTHING_LEFT, hermitian=True)
        is_passed_over = np.arange(len(self._options)) > 0
        outcomes = np.broadcast_to((is_passed_over - is_passed_over.mean())[:, None], self._options.shape)
        self._outcomes = outcomes / _length(outcomes)
        self._outcome_residuals = self._residuals(self._outcomes)

    def _within_choices(self, by_pair: np.ndarray) -> np.ndarray:
        """Give each option its pair's value less the choice's mean, shape (n_options, n_choices)."""
        values = by_pair[self._options]
        return values - values.mean(axis=0)

    def _weights(self, values: np.ndarray) -> np.ndarray:
        return self._inverse @ np.einsum("koc,oc->k", self._predictors, values)

    def _residuals(self, values: np.ndarray) -> np.ndarray:
        return values - np.einsum("k,koc->oc", self._weights(values), self._predictors)

    def _reason(self, distances: np.ndarray) -> str | None:
        if np.isnan(self._controls).any():
            return "a control has no distance for some of the triplets' pairs"
        if _length(self._outcome_residuals) ** 2 <= NOTHING_LEFT:
            return "the controls explain all of the choices"
        return LACKING_PAIRS if np.isnan(distances).any() else degenerate_reason(distances)

    def table(self, model: RDMs) -> pl.DataFrame:
        plain, partial, curvature = np.full((3, len(model.names)), np.nan)
        reasons = []
        influence = {}
        for layer, distances in enumerate(model.values[:, self._shown]):
            reasons.append(self._reason(distances))
            if reasons[-1]:
                continue
            (ranks,) = standardise(SPEARMAN, distances[None])
            predictor = self._within_choices(ranks)
            residuals = self._residuals(predictor)
            if _length(residuals) ** 2 <= NOTHING_LEFT * _length(predictor) ** 2:
                reasons[-1] = "the controls explain all of the order of the layer's RDM"
                continue
            x = residuals / _length(residuals)
            y = self._outcome_residuals / _length(self._outcome_residuals)
            plain[layer] = (predictor * self._outcomes).sum() / _length(predictor)
            partial[layer] = (x * y).sum().clip(-1, 1)
            influence[layer] = self._choices.summed((x * y - partial[layer] * (x**2 + y**2) / 2).sum(axis=0))

            # Choices are no linear function of the controls, so a curved copy of one would seem to add.
            straightened = (ranks - self._weights(predictor) @ self._control_ranks)[None]
            remove_bin_means(straightened, self._controls)
            without_curves = (self._within_choices(straightened[0]) * y).sum() / _length(residuals)
            curvature[layer] = partial[layer] - without_curves
        scores = LayerScores(
            self._choices.design,
            partial,
            self._choices.draws(partial, influence),
            len(model.items),
            reasons,
            n_pairs=np.full(len(partial), len(self._shown)),
        )
        return controlled_table(scores, plain.clip(-1, 1), curvature)


def _length(values: np.ndarray) -> float:
    return float(np.sqrt(np.square(values).sum()))
