"""Scoring predicted distances on pairs whose items were both held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.inference.layer_scores import LayerScores, ParticipantScores
from alignbase.compute.stats.inference.scheme import Draws
from alignbase.compute.stats.rsa.pairs import PairVectors
from alignbase.compute.stats.rsa.unscorable import target_reason
from alignbase.labelled.arrays import RDMs, pair_places
from alignbase.labelled.dependence import Confounds, with_equal_means
from alignbase.labelled.distances import SAME_DISTANCE, degenerate_reason
from alignbase.labelled.folds import Folds, Split

_ROUNDING = 1e-14


class PredictedDistances(NamedTuple):
    """One fold's predictions for its held-out pairs, and the `plain` ones that they are set beside.

    Each has the shape (n_pairs,). `learnt` is the share of the first's variance that training decides.
    """

    fitted: np.ndarray
    plain: np.ndarray
    learnt: float


@dataclass(frozen=True, eq=False)
class PairFold:
    """A fold of one of the design's `pair_folds`, with the known pairs among its held-out items.

    Attributes
    ----------
    folds : Folds
    number : int
    first, second : ndarray of int, shape (n_pairs,)
        The positions of each pair's items, among all items.
    classes : ndarray of int, shape (n_pairs,), optional
        Classes of pairs whose means are taken off both sides, as in `Confounds`.
    """

    folds: Folds
    number: int
    first: np.ndarray
    second: np.ndarray
    classes: np.ndarray | None

    @property
    def split(self) -> Split:
        return self.folds.split(self.number)

    @property
    def places(self) -> np.ndarray:
        """The pairs' positions in a condensed RDM."""
        return pair_places(self.first, self.second, len(self.folds.fold))

    def centred(self, rdms: np.ndarray) -> np.ndarray:
        """Take the mean, or each class's, off RDMs of shape (n_rdms, n_pairs). NaN becomes 0."""
        if self.classes is not None:
            rdms = with_equal_means(rdms, self.classes)
        counts = np.maximum((~np.isnan(rdms)).sum(axis=1, keepdims=True), 1)
        return np.nan_to_num(rdms - np.nansum(rdms, axis=1, keepdims=True) / counts)

    def units(self, rdms: np.ndarray) -> np.ndarray:
        """Scale the `centred` RDMs to length 1, or to 0 if they are constant."""
        centred = self.centred(rdms)
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        rounding = SAME_DISTANCE * np.linalg.norm(np.nan_to_num(rdms), axis=1, keepdims=True)
        return centred / np.where(lengths > rounding, lengths, np.inf)


class FittedLayer(NamedTuple):
    """One layer's score and its gain over the plain one, and each participant's own score."""

    score: LinearScores
    gain: LinearScores
    own_scores: np.ndarray


class HeldOutPairs:
    """A target's mean RDM, with the folds in which a model is fitted to it and scored.

    Parameters
    ----------
    target : RDMs
        One RDM for each participant, shape (n_participants, n_pairs).
    design : Design
        The target's, which deals the folds and the draws.
    in_model : ndarray of bool, shape (n_pairs,), optional
        The pairs that the model has. By default it has all.

    Attributes
    ----------
    distances : ndarray, shape (n_items, n_items)
        The mean RDM. NaN on the diagonal, and for the pairs that are not compared.
    folds : list of PairFold
        Those that hold out enough pairs for a correlation.
    reason : str or None
        Why nothing can be scored, if so.
    """

    def __init__(self, target: RDMs, design: Design, in_model: np.ndarray | bool = True) -> None:
        self._target = target
        self._design = design
        self.mean = np.where(in_model, target.pooled.values.mean(axis=0), np.nan)
        self.distances = RDMs(target.items, [""], self.mean[None]).square()
        np.fill_diagonal(self.distances, np.nan)
        dependence = design.dependence
        self._units = np.arange(len(target.items)) if dependence.units is None else dependence.units
        # The target's lags are already constant, and a model keeps its own.
        held = Confounds(dependence.held.run_sets, dependence.held.count_levels or dependence.strata)
        self.folds = []
        for folds in design.pair_folds():
            for number, split in enumerate(folds.splits):
                first, second = (split.test[ends] for ends in self.pairs_among(split.test))
                if not degenerate_reason(self.distances[first, second]):
                    fold = PairFold(
                        folds, number, first, second, held.classes(first, second) if held else None
                    )
                    self.folds += [fold] if fold.units(self.mean[None, fold.places]).any() else []
        self.reason = target_reason(PairVectors.of(target.pooled))
        if not self.folds:
            self.reason = self.reason or "no fold holds out enough pairs of independent items"

    def pairs_among(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """List the known pairs among some items, by their positions in `rows`."""
        first, second = np.nonzero(np.triu(~np.isnan(self.distances[np.ix_(rows, rows)])))
        return first, second

    def score(self, predictions: Sequence[PredictedDistances]) -> FittedLayer:
        """Correlate one layer's predictions with the target in each of the `folds`, and take the mean."""
        units = [
            fold.units(np.array([own.fitted, own.plain]))
            for fold, own in zip(self.folds, predictions, strict=True)
        ]
        fitted, plain = zip(*units, strict=True)
        score = self._linear(fitted)
        gain = score - self._linear(plain)
        own_scores = np.mean(
            [
                self._own_scores(fold, predicted.fitted)
                for fold, predicted in zip(self.folds, predictions, strict=True)
            ],
            axis=0,
        )
        # An item also moves the other folds' scores, through the part of their predictions that is learnt.
        # As in an encoding model, that at most doubles the variance.
        learnt = np.mean([own.learnt for own in predictions])
        return FittedLayer(score.inflated(np.sqrt(1 + learnt)), gain.inflated(np.sqrt(2)), own_scores)

    def _own_scores(self, fold: PairFold, predicted: np.ndarray) -> np.ndarray:
        people = self._target.values[:, fold.places]
        return np.vecdot(fold.units(people), fold.units(np.where(np.isnan(people), np.nan, predicted)))

    def _linear(self, predicted: Sequence[np.ndarray]) -> LinearScores:
        """Give the mean r its influence values. A participant's score is r plus their pull on it.

        One outlying item can make a fold's r, so the items' influence comes from the jackknife. How it
        differs between participants is taken to first order.
        """
        people = self._target.pooled.values
        r = 0.0
        pulls = np.zeros(self._design.participants.size)
        by_unit = np.zeros((self._units.max() + 1, len(people)))
        for fold, x in zip(self.folds, predicted, strict=True):
            centred = fold.centred(people[:, fold.places])
            mean = centred.mean(axis=0)
            length = np.linalg.norm(mean)
            y = mean / length
            r += x @ y
            slopes = (x - (x @ y) * y) / length
            pulls += self._pulls_of_raters(fold, slopes) if self._target.raters else centred @ slopes
            by_unit += (
                self._jackknife(fold, x, y)[:, None] + self._unit_sums(fold, slopes * (centred - mean)).T
            )
        by_unit -= by_unit.mean(axis=0)
        influence = (by_unit / np.bincount(self._units)[:, None])[self._units]
        return LinearScores((r + pulls[:, None]) / len(self.folds), influence[..., None] / len(self.folds))

    def _unit_sums(self, fold: PairFold, by_pair: np.ndarray) -> np.ndarray:
        """Sum each row of (n_rows, n_pairs) over the pairs that a unit is in. (n_rows, n_units)."""
        first = self._units[fold.first]
        second = self._units[fold.second]
        size = self._units.max() + 1
        return np.array(
            [
                np.bincount(first, row, size) + np.bincount(second, row * (first != second), size)
                for row in by_pair
            ]
        )

    def _jackknife(self, fold: PairFold, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Say how far the r of two unit vectors falls without each unit, scaled as the jackknife does."""
        moments = np.array([np.ones(len(x)), x, y, x * x, y * y, x * y])
        own = self._unit_sums(fold, moments)
        n, sx, sy, sxx, syy, sxy = moments.sum(axis=1, keepdims=True) - own
        n = np.maximum(n, 1)
        squares = (sxx - sx * sx / n) * (syy - sy * sy / n)
        without = (sxy - sx * sy / n) / np.sqrt(np.where(squares > _ROUNDING, squares, np.inf))
        n_units = int(np.count_nonzero(own[0]))
        return np.where(own[0] > 0, x @ y - without, 0) * np.sqrt(max(n_units - 1, 1) / n_units)

    def _pulls_of_raters(self, fold: PairFold, slopes: np.ndarray) -> np.ndarray:
        """Sum how far each rater's ratings move r through their pairs' means, times the number of raters."""
        ratings = self._target.pooled.ratings
        assert ratings is not None
        by_pair = np.zeros(len(self.mean))
        by_pair[fold.places] = slopes
        first, second = ratings.ends.astype(np.int64)
        rated = pair_places(first, second, len(self.distances))
        counts = np.bincount(rated)[rated]
        deviations = ratings.values - np.bincount(rated, ratings.values)[rated] / counts
        n_raters = self._design.participants.size
        return n_raters * np.bincount(
            ratings.raters.positions, by_pair[rated] * deviations / counts, n_raters
        )

    def layer_scores(self, layers: Sequence[FittedLayer | str]) -> LayerScores:
        """Put the layers side by side, and draw them. A layer without a score is given as the reason."""
        is_scored = np.array([isinstance(layer, FittedLayer) for layer in layers])
        fitted = [layer for layer in layers if isinstance(layer, FittedLayer)]
        own_scores = np.full((len(self._target.names), len(layers)), np.nan)
        if fitted:
            own_scores[:, is_scored] = np.transpose([layer.own_scores for layer in fitted])
        scores = self._drawn([layer.score for layer in fitted], is_scored)
        scores.reasons = [layer if isinstance(layer, str) else None for layer in layers]
        scores.participants = ParticipantScores(own_scores, own_scores.mean(axis=0))
        scores.n_pairs = np.full(len(layers), len({place for fold in self.folds for place in fold.places}))
        scores.gain = self._drawn([layer.gain for layer in fitted], is_scored)
        return scores

    def _drawn(self, layers: Sequence[LinearScores], is_scored: np.ndarray) -> LayerScores:
        design = self._design
        values = np.full(len(is_scored), np.nan)
        values[is_scored] = [layer.mean[0] for layer in layers]
        # Single pairs are not drawn, so their noise is not taken off, which errs on the safe side.
        draws: Draws = {
            name: np.tile(values, (design.n_draws, 1)) for name in ("items", *design.scheme.drawn)
        }
        for column, layer in zip(np.flatnonzero(is_scored), layers, strict=True):
            for name, drawn in layer.draws(design).items():
                if name in draws:
                    draws[name][:, column] = drawn[:, 0]
        return LayerScores(design, values, draws, len(self.distances))
