"""One fold on one block of channels: predictions of every regression, and their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from alignbase.compute.stats.encoding.devices import Device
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
        With a distance, RDMs of the predictions are scored too.
    standardize : bool
        Whether those RDMs are of channels that are z-scored on the training items.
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
    """

    varies: np.ndarray
    channels: ChannelSums
    r_terms: np.ndarray
    r2_terms: np.ndarray
    expected_errors: np.ndarray
    pattern_products: np.ndarray


def predictions(
    regressions: Sequence[Regression], centred: np.ndarray, device: Device
) -> Iterator[Prediction]:
    """Predict the held-out items from the training items' centred responses, shape (n_train, n_channels)."""
    responses = device.put(np.ascontiguousarray(centred, dtype=np.float32))
    squares = (responses * responses).sum(0)
    return (regression.predict(responses, squares) for regression in regressions)


def _unit(values: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre the columns and scale them to length 1, or to 0 if they vary by no more than `noise`."""
    centred = values - values.mean(axis=0)
    length = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    inverse = 1 / np.where(length > noise * np.sqrt(len(values)), length, np.inf)
    centred *= inverse
    return centred.astype(np.float32, copy=False), inverse.astype(np.float32, copy=False)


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
    # Each channel is scaled to the training items, since volts and raw scanner units both strain float32.
    train = split.train
    test = split.test
    fitted, held_out, mean = split.centred(responses)
    measured = held_out + mean
    spread = np.sqrt(np.einsum("ij,ij->j", fitted, fitted) / len(train))
    is_flat = spread <= SAME_DISTANCE * np.abs(mean)
    if is_flat.any():
        fitted[:, is_flat] = 0
        spread[is_flat] = np.abs(measured[:, is_flat]).max(axis=0) + 1e-30
    held_out /= spread
    # RDMs keep the trend, since taking it out would give predicted and measured ones a shape in common.
    patterns = held_out.astype(np.float32)
    held_out = split.detrended(held_out)
    measured_units, inverse_length = _unit(held_out, SAME_DISTANCE * np.abs(measured.mean(axis=0)) / spread)
    measured_squares = np.square(measured_units)
    varies = inverse_length > 0
    held_out = held_out.astype(np.float32)
    group_numbers, groups = np.unique(fitting.folds.group[test], return_inverse=True)
    has_groups = len(group_numbers) < len(test)
    membership = np.eye(len(group_numbers), dtype=np.float32)[groups].T if has_groups else None

    def pattern_products(values: np.ndarray) -> list[np.ndarray]:
        if not fitting.distance:
            return []
        return [products(values * ~is_flat if fitting.standardize else values * spread + mean)]

    channels = ChannelSums.zeros(len(regressions), len(mean))
    r_terms = np.empty((len(test), len(regressions)))
    r2_terms = np.empty((len(test), len(regressions)))
    expected_errors = np.empty(len(regressions))
    all_products = pattern_products(patterns)
    for number, fit in enumerate(predictions(regressions, fitted / spread, fitting.device)):
        predicted = split.detrended(fit.values)
        predicted_units, _ = _unit(predicted, SAME_VECTOR * np.abs(fit.values[0]) + _NO_PREDICTION)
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
        all_products += pattern_products(fit.values)
    return BlockScores(varies, channels, r_terms, r2_terms, expected_errors, np.array(all_products))
