"""Every layer of a model as an encoding model of every participant's channels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import xarray as xr
from scipy.stats import false_discovery_control

from alignbase.compute.stats.encoding.blocks import Fitting, ScaledBlock
from alignbase.compute.stats.encoding.cross_validation import channel_blocks_of, cross_validate
from alignbase.compute.stats.encoding.held_out import HeldOutScores
from alignbase.compute.stats.encoding.repeats import channel_ceilings
from alignbase.compute.stats.encoding.ridge import Features, RidgePath, Spectrum
from alignbase.compute.stats.encoding.totals import ChannelScores, HeldOut
from alignbase.compute.stats.encoding.training_noise import Alignment, channel_terms
from alignbase.compute.stats.numerics.frames import Frames, to_frame
from alignbase.compute.stats.numerics.parallel import Advance, no_progress
from alignbase.compute.stats.numerics.stacks import consecutive
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.folds import Split
from alignbase.labelled.significance import ALPHA
from alignbase.labelled.transfer import TransferFolds
from alignbase.labelled.trials import item_means


def layer_path(features: Features, split: Split, fitting: Fitting) -> RidgePath:
    groups = fitting.folds.training_groups(split)
    return RidgePath(
        Spectrum.of(features, split), groups, split.training_sets, fitting.penalties, fitting.device
    )


def fit_layers(
    layers: Sequence[Features],
    responses: Sequence[np.ndarray],
    fitting: Fitting,
    advance: Advance = no_progress,
    n_people: int | None = None,
) -> HeldOut:
    """Call `cross_validate` with a regression for each layer.

    The `responses` may be those of several times, each with `n_people` participants.
    """
    held_out = cross_validate([partial(layer_path, layer) for layer in layers], responses, fitting, advance)
    if isinstance(fitting.folds, TransferFolds):
        return _with_training_noise(held_out, layers, responses, fitting, n_people or len(responses))
    return held_out


def _with_training_noise(
    held_out: HeldOut,
    layers: Sequence[Features],
    responses: Sequence[np.ndarray],
    fitting: Fitting,
    n_people: int,
) -> HeldOut:
    folds = fitting.folds
    values = np.zeros((len(responses), len(layers)))
    influence = np.zeros((len(folds.tested_groups), *values.shape))
    p = [own.p.copy() for own in held_out.channels]
    for number, layer in enumerate(layers):
        paths = [layer_path(layer, split, fitting) for split in folds.splits]
        for person, own in enumerate(responses):
            for block in channel_blocks_of(own):
                with fitting.device.full_precision():
                    found = Alignment.of(
                        map(partial(_training_terms, own[:, block]), paths, folds.splits), folds
                    )
                values[person, number] += found.values.sum() / own.shape[1]
                influence[:, person, number] += found.influence.sum(axis=1) / own.shape[1]
                p[person][number, block] = np.maximum(p[person][number, block], found.p)

    def widened(scores: HeldOutScores) -> HeldOutScores:
        linear = scores.linear
        parts = [
            Alignment(values[people], influence[:, people]).widened(
                linear.scores[people] - scores.chance, linear.influence[:, people]
            )
            for people in consecutive([n_people] * (len(responses) // n_people))
        ]
        return replace(scores, linear=replace(linear, influence=np.concatenate(parts, axis=1)))

    return HeldOut(
        [replace(own, p=own_p) for own, own_p in zip(held_out.channels, p, strict=True)],
        r=widened(held_out.r),
        r2=held_out.r2,
        rsa=widened(held_out.rsa),
        identification=widened(held_out.identification),
    )


def _training_terms(responses: np.ndarray, path: RidgePath, split: Split) -> np.ndarray:
    block = ScaledBlock.of(split, responses)
    return channel_terms(path.hat_matrix(block.fitted), block.fitted, block.unit_responses(split)[0])


def false_discoveries(p: np.ndarray) -> np.ndarray:
    """Apply Benjamini and Hochberg's correction over all of the p-values that are not NaN."""
    q = np.full(p.shape, np.nan)
    if (is_scored := ~np.isnan(p)).any():
        q[is_scored] = false_discovery_control(p[is_scored])
    return q


def encode_layers(
    layers: Sequence[Features], target: Embeddings, fitting: Fitting, advance: Advance = no_progress
) -> tuple[HeldOut, Frames]:
    """Predict every channel from every layer, by cross-validated ridge regression.

    Parameters
    ----------
    layers : sequence of Features
        Each of shape (n_items, n_features), on the target's items.
    target : Embeddings
        Each participant's responses, shape (n_items or n_trials, n_channels).
    fitting : Fitting
        The folds and the penalties.
    advance : callable
        Called with each share of the work as it is finished. The shares add up to 1.

    Returns
    -------
    held_out : HeldOut
        What the inference needs.
    frames : dict of DataFrame
        "channels" has a row for each participant, layer and channel, and "encoding_fits" one for each
        participant and layer. `q` controls false discoveries over all of a participant's channels and layers.
    """
    means = [item_means(array, target.items) for array in target.arrays]
    held_out = fit_layers(layers, means, fitting, advance)
    channels = []
    fits = []
    for person, array in enumerate(target.arrays):
        r = held_out.channels[person].r
        ceiling = channel_ceilings(array, target.items, means[person], fitting.folds)
        ceiling[np.isnan(r).all(axis=0)] = np.nan
        channels.append(channel_frame(array, person, held_out.channels[person], ceiling))
        known = ceiling[~np.isnan(ceiling)]
        fits.append(
            to_frame(
                layer=np.arange(len(layers)) + 1,
                participant=person + 1,
                position=person + 1,
                r=held_out.r.linear.scores[person],
                r2=held_out.r2.linear.scores[person],
                ceiling=known.mean() if len(known) else np.nan,
                n_channels=r.shape[1],
                n_scored=(~np.isnan(r)).sum(axis=1),
                n_significant=(channels[-1]["q"].to_numpy() < ALPHA).reshape(r.shape).sum(axis=1),
                n_folds=len(fitting.folds),
                n_held_out=np.count_nonzero(fitting.folds.fold >= 0),
                n_groups=len(fitting.folds.tested_groups),
            )
        )
    return held_out, {"channels": pl.concat(channels), "encoding_fits": pl.concat(fits)}


def channel_frame(
    array: xr.DataArray, person: int, found: ChannelScores, ceiling: np.ndarray
) -> pl.DataFrame:
    """Lay out one participant's scores, in which a channel's time points are adjacent."""
    times = array["time"].to_numpy() if "time" in array.dims else [np.nan]
    numbers = vars(found) | {"q": false_discoveries(found.p)}
    layer, column = np.indices(found.r.shape).reshape(2, -1)
    scores = to_frame(
        position=np.full(found.r.size, person + 1),
        layer=layer + 1,
        time=np.take(times, column % len(times)),
        **{name: values.ravel() for name, values in numbers.items()},
        ceiling=ceiling[column],
    )
    return _identity(array)[column // len(times)].hstack(scores)


def channel_identities(target: Embeddings) -> pl.DataFrame:
    """List every participant's channels, with their names and places."""
    return pl.concat(map(_identity, target.arrays))


def _identity(array: xr.DataArray) -> pl.DataFrame:
    """Return each channel's name, or else its column from 1, and its place where the file gave one."""
    size = array.shape[1]
    names = array[array.dims[1]].to_numpy().tolist() if array.dims[1] in array.coords else range(1, size + 1)
    places = {x: array[x].to_numpy() if x in array.coords else np.full(size, np.nan) for x in "xyz"}
    return to_frame(channel=pl.Series(names).cast(pl.String), **places).cast(dict.fromkeys("xyz", pl.Float64))
