"""Banded ridge regression (Nunez-Elizalde, Huth and Gallant 2019), and each band's unique variance.

The kernels to be tried are weighted sums of the bands' own, as in himalaya's random search.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from alignbase.compute.stats.encoding.blocks import Fitting
from alignbase.compute.stats.encoding.cross_validation import cross_validate
from alignbase.compute.stats.encoding.held_out import NOTHING_VARIES
from alignbase.compute.stats.encoding.mixture import RidgeMixture
from alignbase.compute.stats.encoding.residual_test import residual_correlations
from alignbase.compute.stats.encoding.ridge import Features, RidgePath, Spectrum
from alignbase.compute.stats.encoding.totals import HeldOut
from alignbase.compute.stats.encoding.training_noise import Alignment
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.influence import LinearScores
from alignbase.compute.stats.inference.max_statistic import max_t, simultaneous_p_above
from alignbase.compute.stats.inference.selection_bias import p_beyond_controls
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.compute.stats.rsa.controls import predictors
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.distances import SAME_DISTANCE
from alignbase.labelled.folds import Folds, Split
from alignbase.labelled.transfer import TransferFolds
from alignbase.labelled.trials import item_means

Band = Sequence[Features]
RATIOS = 10.0 ** np.linspace(-3, 3, 7)
RANDOM_WEIGHTS = 20
SAMPLED_CHANNELS = 1000
_MISSING_PAIRS = "an RDM among the predictors lacks some pairs"


def band(arrays: Embeddings | RDMs, standardize: bool = False) -> Band:
    """Turn a model's layers, or the RDMs that `predictors` picks, into features.

    Parameters
    ----------
    arrays : Embeddings or RDMs
        An RDM becomes features by classical multidimensional scaling, with its values as squared distances.
    standardize : bool
        Whether each fold z-scores the embeddings.

    Returns
    -------
    sequence of Features
        Each of shape (n_items, n_features). Empty if an RDM lacks some pairs.
    """
    if isinstance(arrays, Embeddings):
        return [Features(values, standardize) for values in arrays.values]
    rows = predictors(arrays)
    found = []
    for row in () if np.isnan(rows).any() else rows:
        kernel = -RDMs(arrays.items, [""], row[None]).square() / 2
        kernel -= kernel.mean(axis=0)
        spread, axes = np.linalg.eigh(kernel - kernel.mean(axis=1, keepdims=True))
        found.append(Features(axes * np.sqrt(spread.clip(0))))
    return found


def band_weights(count: int) -> np.ndarray:
    """List the weights to try for this many bands, shape (n_candidates, count). Each alone is among them."""
    if count == 2:
        mixed = np.column_stack([RATIOS, np.ones(len(RATIOS))])
    else:
        mixed = np.vstack([np.ones(count), np.random.default_rng(0).dirichlet([0.3] * count, RANDOM_WEIGHTS)])
    return np.vstack([np.eye(count), mixed])


def distinct_weights(weights: np.ndarray) -> np.ndarray:
    """Scale each row of `band_weights`, or of some of its columns, to a sum of 1, and drop repeats."""
    weights = weights[weights.any(axis=1)]
    return np.unique((weights / weights.sum(axis=1, keepdims=True)).round(12), axis=0)


class BandKernel:
    """The mean of a band's kernels, each with a trace of 1. It is kept for a fold's regressions."""

    def __init__(self, layers: Band) -> None:
        self._layers = layers
        self._lock = threading.Lock()
        self._test = np.zeros(0)
        self._kernel = np.zeros(0)

    def __call__(self, split: Split) -> np.ndarray:
        with self._lock:
            if not np.array_equal(split.test, self._test):
                kernels = (layer.kernel(split) for layer in self._layers)
                total = sum((kernel / (np.trace(kernel) or 1) for kernel in kernels), np.zeros(1))
                self._test = split.test
                self._kernel = total / len(self._layers)
            return self._kernel


@dataclass(frozen=True, eq=False)
class BandedModel:
    """Some bands, and the candidate `weights` of their kernels, shape (n_candidates, n_bands)."""

    bands: Sequence[Band | BandKernel]
    weights: np.ndarray

    def without(self, position: int) -> "BandedModel":
        others = [*self.bands[:position], *self.bands[position + 1 :]]
        return BandedModel(others, np.delete(self.weights, position, axis=1))

    def learn(self, sample: np.ndarray, split: Split, fitting: Fitting) -> RidgeMixture:
        """Make one fold's regression. `sample` has the responses of some channels, for the prior."""
        bands = [band if isinstance(band, BandKernel) else BandKernel(band) for band in self.bands]
        kernels = np.array([band(split) for band in bands])
        spectra = (
            Spectrum.of_kernel(np.tensordot(candidate, kernels, 1))
            for candidate in distinct_weights(self.weights)
        )
        groups = fitting.folds.training_groups(split)
        paths = [RidgePath(spectrum, groups, split.training_sets, (), fitting.device) for spectrum in spectra]
        centred, _, _ = split.centred(sample)
        return RidgeMixture(paths, centred, fitting.device)


def _means(target: Embeddings) -> list[np.ndarray]:
    return [item_means(array, target.items) for array in target.arrays]


def fit_bands(
    models: Sequence[BandedModel], target: Embeddings, fitting: Fitting, advance: Advance = no_progress
) -> HeldOut:
    """Call `cross_validate` with a regression for each model. The penalties are always fitted."""
    responses = _means(target)
    step = math.ceil(sum(person.shape[1] for person in responses) / SAMPLED_CHANNELS)
    sample = np.hstack([person[:, ::step] for person in responses])
    learners = [partial(model.learn, sample) for model in models]
    return cross_validate(learners, responses, fitting, advance, max(len(model.weights) for model in models))


def beyond_controls(
    layers: Band,
    controls: Sequence[Band],
    target: Embeddings,
    fitting: Fitting,
    design: Design,
    advance: Advance = no_progress,
) -> pl.DataFrame:
    """Compute the held-out R² that each layer adds to the controls, and test it against 0, one-sided.

    Parameters
    ----------
    layers : sequence of Features
        Each of shape (n_items, n_features).
    controls : sequence of sequence of Features
        A `band` for each control.
    target : Embeddings
        Each participant's responses, shape (n_items or n_trials, n_channels).
    fitting : Fitting
        The folds and the device.
    design : Design
        The target's `Design.for_held_out`, which deals the draws.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    DataFrame
        Rows of the table `controlled_fits`. The best layer has a `p_best` without selection bias.
    """
    numbers = np.arange(len(layers)) + 1
    if not all(controls):
        return to_frame(layer=numbers, reason=_MISSING_PAIRS)
    weights = band_weights(1 + len(controls))
    held = list(map(BandKernel, controls))
    with_layers = [BandedModel([[layer], *held], weights) for layer in layers]
    r2 = _gains([with_layers[0].without(0), *with_layers], target, fitting, advance)
    residual = residual_correlations([BandKernel([layer]) for layer in layers], held, _means(target), fitting)
    rows = unique_rows(r2.of_layers(slice(1, None)), r2.of_layers(slice(1)), residual, design, fitting.folds)
    return rows.with_columns(layer=numbers)


def unique_to_each(
    bands: Sequence[Band],
    target: Embeddings,
    fitting: Fitting,
    design: Design,
    advance: Advance = no_progress,
) -> pl.DataFrame:
    """Compute the held-out R² that is lost without each band, and test it against 0, one-sided.

    Parameters
    ----------
    bands : sequence of sequence of Features
        A `band` for each model.
    target, fitting, design, advance
        As for `beyond_controls`.

    Returns
    -------
    DataFrame
        Rows of the table `banded_fits`, one for each band.
    """
    positions = np.arange(len(bands)) + 1
    if not all(bands):
        return to_frame(position=positions, reason=_MISSING_PAIRS)
    kernels = list(map(BandKernel, bands))
    whole = BandedModel(kernels, band_weights(len(bands)))
    r2 = _gains([whole, *map(whole.without, range(len(bands)))], target, fitting, advance)
    responses = _means(target)
    residual = LinearScores.joined(
        [
            residual_correlations([own], [other for other in kernels if other is not own], responses, fitting)
            for own in kernels
        ]
    )
    rows = unique_rows(r2.of_layers(slice(1)), r2.of_layers(slice(1, None)), residual, design, fitting.folds)
    return rows.drop("p_best", strict=False).with_columns(position=positions)


def _gains(
    models: Sequence[BandedModel], target: Embeddings, fitting: Fitting, advance: Advance
) -> LinearScores:
    """Return each model's R² less that of predicting the training mean.

    That is below 0, so without this a part could exceed the whole.
    """
    folds = fitting.folds
    floors = []
    for means in _means(target):
        misses = np.zeros(means.shape[1])
        ever_varies = np.zeros(means.shape[1], dtype=bool)
        for split in folds.splits:
            _, held_out, training_mean = split.centred(means)
            held_out = split.detrended(held_out)
            offset = held_out.mean(axis=0)
            spread = held_out.std(axis=0)
            varies = spread > SAME_DISTANCE * np.abs(training_mean + offset)
            ever_varies |= varies
            misses[varies] += np.square(offset[varies] / spread[varies])
        floors.append(-misses.sum() / max(ever_varies.sum(), 1) / len(folds))
    r2 = fit_bands(models, target, fitting, advance).r2.linear
    return replace(r2, scores=r2.scores - np.array(floors)[:, None])


def unique_rows(
    whole: LinearScores, reduced: LinearScores, residual: LinearScores, design: Design, folds: Folds
) -> pl.DataFrame:
    """Test what is lost in each reduced model. One of the two sides has a single model.

    A test of that loss rejects almost no true null, and misses small effects. So `p` is the smaller of its p
    and that of the `residual` correlation, which is about these participants.
    """
    unique = whole - reduced
    if isinstance(folds, TransferFolds):
        # Only the residual correlation has measured the training rows' noise.
        widened = Alignment(residual.scores, residual.influence).widened(unique.scores, unique.influence)
        unique = replace(unique, influence=widened)
    totals = np.broadcast_to(whole.mean, unique.mean.shape).copy()
    if np.isnan(unique.mean).any():
        return to_frame(total_r2=totals, reason=NOTHING_VARIES)
    columns = {"unique_r2": unique.mean, "total_r2": totals, "residual_r": residual.mean.clip(-1, 1)}
    if not design.n_draws:
        return to_frame(**columns)
    estimates = unique.estimates(design)
    p, p_best = p_beyond_controls(estimates, estimates.best)
    left = Estimates.of(residual.mean, residual.draws(design), replace(design.scheme, over="items"))
    over_layers = simultaneous_p_above(left.values / left.standard_error(), max_t(left), left.scheme)
    low, high = estimates.interval()
    return to_frame(
        **columns,
        ci_low=low,
        ci_high=high,
        p=np.minimum(p, left.p_above()),
        p_best=np.minimum(p_best, over_layers),
    )
