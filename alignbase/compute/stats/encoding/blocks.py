"""One fold on one block of channels: predictions of every regression, and their scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from alignbase.compute.stats.encoding.devices import Device
from alignbase.compute.stats.encoding.identification import match_sums
from alignbase.compute.stats.encoding.predicted_rdms import products
from alignbase.compute.stats.encoding.ridge import Prediction, Regression
from alignbase.labelled.distances import SAME_DISTANCE, SAME_VECTOR, Distance
from alignbase.labelled.folds import Folds, Split

# Of a z-scored channel. Features that are the same for all held-out items predict rounding errors below this.
_NO_PREDICTION = 1e-12


@dataclass(frozen=True)
class Fitting:
    """How to fit and what to score.

    Attributes
    ----------
    folds : Folds
    penalties : sequence of float
        Those to choose from. By default they follow each kernel's scale.
    distance : str, optional
        With a distance, the predicted patterns are scored too: by their RDMs, and by identification.
    standardize : bool
        Whether those patterns are of channels that are z-scored on the training items.
    device : Device
    """

    folds: Folds
    penalties: Sequence[float] = ()
    distance: Distance | None = None
    standardize: bool = False
    device: Device = field(default_factory=Device)


@dataclass(frozen=True, eq=False)
class ChannelSums:
    """What a fold gives each channel. Each array is of shape (n_regressions, n_channels).

    Attributes
    ----------
    r, r2, log_penalty : ndarray
    squared_terms : ndarray
        The sum of the squares of the groups' terms in r.
    weighted_terms : ndarray
        The sum of those terms, each times its group's share of the items.
    """

    r: np.ndarray
    r2: np.ndarray
    log_penalty: np.ndarray
    squared_terms: np.ndarray
    weighted_terms: np.ndarray

    @classmethod
    def zeros(cls, n_regressions: int, n_channels: int) -> "ChannelSums":
        return cls(*np.zeros((len(fields(cls)), n_regressions, n_channels)))


@dataclass(frozen=True, eq=False)
class BlockScores:
    """The result of `score_block`.

    Attributes
    ----------
    varies : ndarray of bool, shape (n_channels,)
        Whether a channel varies over the held-out items.
    channels : ChannelSums
    r_terms, r2_terms : ndarray, shape (n_test, n_regressions)
        Each item's term in the sums of r and of R² over the channels.
    expected_errors : ndarray, shape (n_regressions,)
        The squared error that the training items expect, summed over the z-scored channels.
    pattern_products : ndarray, shape (1 + n_regressions, n_test + 1, n_test + 1)
        For `rdm_scores`. Empty without a distance.
    match_sums : ndarray, shape (n_regressions, n_test + 2, n_test + 2)
        For the identification of the items. Empty without a distance.
    """

    varies: np.ndarray
    channels: ChannelSums
    r_terms: np.ndarray
    r2_terms: np.ndarray
    expected_errors: np.ndarray
    pattern_products: np.ndarray
    match_sums: np.ndarray


def unit_columns(values: np.ndarray, noise: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Centre the columns and scale them to length 1, or to 0 if they vary by no more than `noise`.

    The second result is the factor that each has got.
    """
    centred = values - values.mean(axis=0)
    length = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    inverse = 1 / np.where(length > noise * math.sqrt(len(values)), length, np.inf)
    centred *= inverse
    return centred.astype(np.float32, copy=False), inverse.astype(np.float32, copy=False)


def unit_predictions(predicted: np.ndarray, split: Split) -> np.ndarray:
    """Return the `unit_columns` of a `Prediction`'s values, without any trend."""
    return unit_columns(split.detrended(predicted), SAME_VECTOR * np.abs(predicted[0]) + _NO_PREDICTION)[0]


@dataclass(frozen=True, eq=False)
class ScaledBlock:
    """Some channels in one fold, z-scored on the training items. Volts and scanner units both strain float32.

    Attributes
    ----------
    fitted : ndarray of float32, shape (n_train, n_channels)
    held_out : ndarray, shape (n_test, n_channels)
    mean, spread : ndarray, shape (n_channels,)
        What was taken off each channel, and what it was divided by.
    is_flat : ndarray of bool, shape (n_channels,)
        Whether it is constant in the training items.
    """

    fitted: np.ndarray
    held_out: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    is_flat: np.ndarray

    @classmethod
    def of(cls, split: Split, responses: np.ndarray) -> "ScaledBlock":
        """Scale responses of shape (n_items, n_channels)."""
        fitted, held_out, mean = split.centred(responses)
        spread = np.sqrt(np.einsum("ij,ij->j", fitted, fitted) / len(fitted))
        is_flat = spread <= SAME_DISTANCE * np.abs(mean)
        if is_flat.any():
            fitted[:, is_flat] = 0
            spread[is_flat] = np.abs(held_out[:, is_flat] + mean[is_flat]).max(axis=0, initial=0) + 1e-30
        scaled = np.divide(fitted, spread, out=np.empty(fitted.shape, np.float32), casting="same_kind")
        return cls(scaled, held_out / spread, mean, spread, is_flat)

    def unit_responses(self, split: Split) -> tuple[np.ndarray, np.ndarray]:
        """Return the `unit_columns` of the held-out responses, without any trend."""
        level = np.abs(self.held_out.mean(axis=0) + self.mean / self.spread)
        return unit_columns(split.detrended(self.held_out), SAME_DISTANCE * level)

    def predict(self, regression: Regression, device: Device) -> Prediction:
        if device not in self._moved:
            responses = device.put(self.fitted)
            self._moved[device] = responses, (responses * responses).sum(0)
        return regression.predict(*self._moved[device])

    @cached_property
    def _moved(self) -> dict[Device, tuple[Any, Any]]:
        return {}


def score_block(
    regressions: Sequence[Regression],
    split: Split,
    fitting: Fitting,
    responses: np.ndarray,
) -> BlockScores:
    """Fit the training items of some channels, and score the predictions of the held-out ones.

    Parameters
    ----------
    regressions : sequence of Regression
        What has been learnt from each set of features in this fold.
    split : Split
        The fold's rows.
    fitting : Fitting
    responses : ndarray, shape (n_items, n_channels)

    Returns
    -------
    BlockScores
    """
    train = split.train
    test = split.test
    block = ScaledBlock.of(split, responses)
    measured_units, inverse_length = block.unit_responses(split)
    measured_squares = np.square(measured_units)
    varies = inverse_length > 0
    held_out = split.detrended(block.held_out).astype(np.float32)
    group_numbers, groups = np.unique(fitting.folds.group[test], return_inverse=True)
    has_groups = len(group_numbers) < len(test)
    membership = np.eye(len(group_numbers), dtype=np.float32)[groups].T if has_groups else None

    patterns = _Patterns(block, fitting, held_out)
    channels = ChannelSums.zeros(len(regressions), responses.shape[1])
    r_terms = np.empty((len(test), len(regressions)))
    r2_terms = np.empty((len(test), len(regressions)))
    expected_errors = np.empty(len(regressions))
    for number, regression in enumerate(regressions):
        fit = block.predict(regression, fitting.device)
        predicted = split.detrended(fit.values)
        predicted_units = unit_predictions(fit.values, split)
        agreement = measured_units * predicted_units
        errors = np.square((held_out - predicted) * inverse_length)
        by_group = agreement if membership is None else membership @ agreement
        channels.r[number] = agreement.sum(axis=0).clip(-1, 1)
        channels.r2[number] = varies - errors.sum(axis=0)
        channels.log_penalty[number] = np.log(fit.penalties)
        channels.squared_terms[number] = np.einsum("ij,ij->j", by_group, by_group)
        channels.weighted_terms[number] = np.bincount(groups) @ by_group / len(test)

        # An extreme item adds to a score's numerator and to its denominator alike. The second part sums to 0
        # over the items. It is weighed by the fit that the training items expect, since the fold's own
        # score would take away variance by chance.
        unexplained = np.where(varies, np.minimum(fit.errors / len(train), 1), 1)
        r_denominators = (measured_squares + np.square(predicted_units)) @ np.sqrt(1 - unexplained) / 2
        r2_denominators = measured_squares @ unexplained
        r_terms[:, number] = agreement.sum(axis=1) - (r_denominators - r_denominators.mean())
        r2_terms[:, number] = (
            np.count_nonzero(varies) / len(test)
            - errors.sum(axis=1)
            + r2_denominators
            - r2_denominators.mean()
        )
        expected_errors[number] = fit.errors.sum(dtype=np.float64)
        patterns.add(fit.values, predicted)
    return BlockScores(
        varies,
        channels,
        r_terms,
        r2_terms,
        expected_errors,
        np.array(patterns.products),
        np.array(patterns.matches),
    )


class _Patterns:
    """Gathers the sums by which predicted patterns are set against the measured ones, if a fitting asks."""

    def __init__(self, block: ScaledBlock, fitting: Fitting, detrended: np.ndarray) -> None:
        self._is_asked = bool(fitting.distance)
        self._factors = ~block.is_flat if fitting.standardize else block.spread
        self._offsets = 0 if fitting.standardize else block.mean
        self._unit = float(self._factors.max()) or 1
        self._relative = (self._factors / self._unit).astype(np.float32)
        self._measured = detrended * self._relative
        self.products = [self._products(block.held_out.astype(np.float32))] if self._is_asked else []
        self.matches: list[np.ndarray] = []

    def _products(self, values: np.ndarray) -> np.ndarray:
        return products(values * self._factors + self._offsets)

    def add(self, predicted: np.ndarray, detrended: np.ndarray) -> None:
        """RDMs keep the trend, since removing it would give predicted and measured ones a common shape."""
        if self._is_asked:
            self.products.append(self._products(predicted))
            self.matches.append(match_sums(self._measured, detrended * self._relative, self._unit))
