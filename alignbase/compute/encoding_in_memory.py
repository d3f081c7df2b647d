"""Encoding models of labelled arrays, with the statistics of a study but no warehouse."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.design_in_memory import ByItem, by_item, choose_design
from alignbase.compute.encoding_fit import EncodingFit
from alignbase.compute.in_memory import Arrays, complete, items_in_common
from alignbase.compute.series_in_memory import Delays, PreparedSeries, prepare_series
from alignbase.compute.stats.inference.resampling import DEFAULT_OVER, Over, Resampling
from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.distances import Distance
from alignbase.labelled.fit_inputs import FitInputs
from alignbase.labelled.folds import Folds
from alignbase.labelled.series import TimeSeries
from alignbase.labelled.timeline import EventVectors
from alignbase.labelled.trials import averaged

_SHOWN = ("layer", "score", "ci_low", "ci_high", "p", "gap", "p_gap", "reason")
_OF_ITEMS = {"groups", "split", "serial", "shared_items"}
_OF_SERIES = {"delays", "gap", "test_runs", "resampling"}


@dataclass(frozen=True)
class EncodingScores:
    """The result of `encode`.

    Attributes
    ----------
    layers : DataFrame
        Each layer's held-out `r`, averaged over folds, channels and participants, with its interval and p.
    best : DataFrame
        A row for the best layer, or none if no layer has a score. Its `p` and interval allow for picking it.
    participants : DataFrame
        A row for each layer and participant, with the columns of the table `encoding_fits`.
    channels : DataFrame
        A row for each participant, layer and channel, with the columns of the view `channel_scores`.
    predicted_rsa : DataFrame
        As `layers`, with Spearman's `rho` between the RDMs of the predicted and the measured responses.
        Empty if the folds hold out related items, and there are no `groups`; and for a time series.
    identification : DataFrame
        As `layers`, with the pairwise `accuracy` of the predicted patterns. Empty for a time series.
    controlled : DataFrame or None
        Each layer's unique R² beyond the `controls`, if there are any.
    delays, series : DataFrame or None
        For a time series: each layer's `r` at each `delay` alone, and its rows of `predicted_series`.
    """

    layers: pl.DataFrame
    best: pl.DataFrame
    participants: pl.DataFrame
    channels: pl.DataFrame
    predicted_rsa: pl.DataFrame
    identification: pl.DataFrame
    _inputs: Callable[[int], FitInputs] = field(repr=False)
    controlled: pl.DataFrame | None = None
    delays: pl.DataFrame | None = None
    series: pl.DataFrame | None = None

    def fit(self, layer: int | None = None) -> EncodingFit:
        """Return a layer's fit, with its predictions and weights. By default that of the best layer."""
        layer = layer or next(iter(self.best["layer"]), 1)
        if not 1 <= layer <= len(self.layers):
            raise InputError(f"The model has layers 1 to {len(self.layers)}, not {layer}.")
        return EncodingFit(self._inputs(layer))


def encode(
    model: Embeddings | EventVectors,
    target: Embeddings | TimeSeries,
    *,
    folds: int | str | ByItem = 5,
    groups: ByItem | None = None,
    split: ByItem | None = None,
    serial: bool | None = None,
    penalty: float | Sequence[float] | None = None,
    standardize: bool = False,
    controls: Sequence[Arrays | EventVectors] = (),
    distance: Distance = "cosine",
    bootstrap: int = 1_000,
    resample: Over = DEFAULT_OVER,
    seed: int = 0,
    shared_items: bool = False,
    device: str = "auto",
    delays: Delays | None = None,
    gap: float | None = None,
    test_runs: Sequence[object] | str = (),
    resampling: str | None = None,
) -> EncodingScores:
    """Predict every channel of a target from every layer of a model, by cross-validated ridge regression.

    The options are those of a study's `[encoding]`, which gives the same numbers. Nothing is stored.

    Parameters
    ----------
    model : Embeddings or EventVectors
        For each layer, a matrix of shape (n_items or n_events, n_features).
    target : Embeddings or TimeSeries
        For each participant, a matrix of shape (n_items or n_trials, n_channels). Items are matched by label.
    folds : int, mapping or sequence
        The number of folds, or each item's fold: by label, or in the order of `target.items`. For a time
        series, the number or "run".
    groups : mapping or sequence, optional
        Each item's group. A group stays in one fold, and is resampled as a whole.
    split : mapping or sequence, optional
        "train" or "test" for each item, in place of `folds`.
    serial : bool, optional
        Whether the target's rows are in the order of presentation. Folds are then contiguous, with gaps.
    penalty : float or sequence of float, optional
        scikit-learn's `alpha`, or those that each channel chooses from. By default they follow the features.
    standardize : bool
        Whether to z-score the features, on each fold's training items.
    controls : sequence of Embeddings or RDMs
        What to fit beside each layer for `controlled`. Each is a band.
    distance : str
        The distance between predicted responses, for `predicted_rsa`.
    bootstrap, resample, seed, shared_items
        As for `score`. The seed also deals the folds. Without a bootstrap there is no `p` for a layer.
    device : str
        Where the products are computed: "auto", "cpu", "cuda" or "mps". A time series is fitted on the CPU.
    delays : sequence of float, or dict
        For a time series: the seconds from the stimulus to the response, or their "first" and "last".
    gap, test_runs, resampling
        For a time series, as in a study file.

    Returns
    -------
    EncodingScores
    """
    if not isinstance(model, Embeddings | EventVectors):
        raise InputError("An encoding model needs embeddings: wrap the features in alignbase.as_embeddings.")
    penalties = listed_penalties(penalty)
    if distance not in get_args(Distance):
        raise InputError(f"distance must be one of {listing(get_args(Distance))}, not {distance!r}.")
    models = [model, *([controls] if isinstance(controls, Arrays | EventVectors) else controls)]
    asked = Resampling(0, bootstrap, seed, resample)
    of_items = {"groups": groups, "split": split, "serial": serial, "shared_items": shared_items or None}
    of_series = {
        "delays": delays,
        "gap": gap,
        "test_runs": np.ravel(np.asarray(test_runs)).tolist() or None,
        "resampling": resampling,
    }
    options = _given({"folds": folds, "standardize": standardize} | of_items | of_series, target)
    if isinstance(target, TimeSeries):
        return _encode_series(
            prepare_series(models, target, **options), model.names, target, penalties, asked
        )
    (layers, *held), people, dealt = prepare_items(models, target, seed=seed, **options)
    fitting = stats.Fitting(dealt, penalties, distance, device=stats.Device.named(device))
    design = stats.Design.of(people, asked, dealt).for_held_out()
    held_out, frames = stats.encode_layers(layers, people, fitting)
    controlled = stats.beyond_controls(layers, held, people, fitting, design) if held else None
    predicted = layer_curve(stats.score_tables(held_out.rsa.layer_scores(design)), model.names)
    identified = replace(held_out.identification.layer_scores(design), bounds=(0, 1))

    def inputs(layer: int) -> FitInputs:
        return FitInputs(layer, len(layers), layers[layer - 1].values, people, dealt, standardize, penalties)

    return replace(
        _scores(held_out.r.layer_scores(design), frames, controlled, model.names, target.names, inputs),
        predicted_rsa=predicted.rename({"score": "rho"}).filter(not dealt.hide_groups),
        identification=layer_curve(stats.score_tables(identified), model.names).rename({"score": "accuracy"}),
    )


def listed_penalties(penalty: float | Sequence[float] | None) -> list[float]:
    penalties = np.atleast_1d(() if penalty is None else penalty).astype(float)
    if not (np.isfinite(penalties) & (penalties > 0)).all():
        raise InputError(f"penalty must be above 0, not {penalty!r}.")
    return penalties.tolist()


def _given(options: Mapping[str, Any], target: object) -> dict[str, Any]:
    """Keep the options that were given, and refuse those that are for the other kind of target."""
    given = {name: value for name, value in options.items() if value is not None}
    is_series = isinstance(target, TimeSeries)
    for name in sorted(given.keys() & (_OF_ITEMS if is_series else _OF_SERIES)):
        raise InputError(
            f"`{name}` has no effect on "
            f"{'a time series' if is_series else 'a target that is no time series'}."
        )
    return given


def _encode_series(
    prepared: PreparedSeries,
    names: Sequence[str],
    target: TimeSeries,
    penalties: list[float],
    asked: Resampling,
) -> EncodingScores:
    own, *others = prepared.bands

    def inputs(layer: int) -> FitInputs:
        features = own.layer(layer - 1)
        settings = features.standardize, penalties, prepared.delays, own.resampling
        return FitInputs(layer, len(names), features.values, target, prepared.folds, *settings)

    folds = prepared.folds
    design = stats.Design.of_series(len(target.names), asked, folds).for_held_out()
    layers = list(own) if others else iter(own)
    held_out, frames = stats.encode_series(layers, len(names), target, folds, prepared.delays, penalties)
    controlled = None
    if others:
        controlled = stats.series_beyond_controls(
            layers, len(names), list(map(list, others)), target, folds, design
        )
    scores = _scores(held_out.layer_scores(design), frames, controlled, names, target.names, inputs)
    series = (
        frames["traces"]
        .with_columns(_participant(target.names))
        .select("layer", pl.exclude("layer", "position"))
    )
    return replace(scores, delays=frames["delay_fits"], series=series)


def _participant(names: Sequence[str]) -> pl.Expr:
    return pl.lit(pl.Series(names)).gather(pl.col("position") - 1).alias("participant")


def layer_curve(tables: Mapping[str, pl.DataFrame], layers: Sequence[str]) -> pl.DataFrame:
    layer_name = pl.lit(pl.Series(layers)).gather(pl.col("layer") - 1).alias("layer_name")
    return complete("scores", tables["scores"]).select(*_SHOWN, layer_name)


def _scores(
    r: "stats.LayerScores",
    frames: Mapping[str, pl.DataFrame],
    controlled: pl.DataFrame | None,
    layers: Sequence[str],
    people: Sequence[str],
    inputs: Callable[[int], FitInputs],
) -> EncodingScores:
    tables = stats.score_tables(r)
    curve = layer_curve(tables, layers)
    best = complete("best_layers", tables["best_layers"]).rename({"adjusted_score": "adjusted_r"})
    normalized = (pl.col("r") / pl.when(pl.col("ceiling") > 0).then("ceiling")).alias("normalized_r")
    fits, channels = (
        frames[name].select(
            "layer", _participant(people), pl.exclude("layer", "participant", "position"), normalized
        )
        for name in ("encoding_fits", "channels")
    )
    return EncodingScores(
        curve.rename({"score": "r"}),
        curve.select("layer", "layer_name", r="score").join(best, on="layer"),
        fits,
        channels,
        curve.rename({"score": "rho"}).clear(),
        curve.rename({"score": "accuracy"}).clear(),
        inputs,
        None if controlled is None else complete("controlled_fits", controlled),
    )


def banded_ridge(
    models: Mapping[str, Arrays | EventVectors],
    target: Embeddings | TimeSeries,
    *,
    bootstrap: int = 1_000,
    resample: Over = DEFAULT_OVER,
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> pl.DataFrame:
    """Fit several models together, with a penalty for each model and channel, and give each one's unique R².

    Parameters
    ----------
    models : mapping of str to Embeddings, RDMs or EventVectors
        Two or more models by name. All of the layers of each are one band.
    target, bootstrap, resample, seed, device, **options
        As for `encode`. The options are `folds`, `groups`, `split`, `serial`, `standardize` and
        `shared_items`, or for a time series `delays`, `gap`, `test_runs` and `resampling`.

    Returns
    -------
    DataFrame
        A row for each `band`, with the held-out `unique_r2`, its interval and p, and the `total_r2`.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Banded ridge takes two or more models, as a dictionary by name.")
    asked = Resampling(0, bootstrap, seed, resample)
    options = _given(options, target)
    if isinstance(target, TimeSeries):
        prepared = prepare_series(list(models.values()), target, **options)
        design = stats.Design.of_series(len(target.names), asked, prepared.folds).for_held_out()
        rows = stats.series_unique_to_each(list(map(list, prepared.bands)), target, prepared.folds, design)
    else:
        bands, people, dealt = prepare_items(list(models.values()), target, seed=seed, **options)
        design = stats.Design.of(people, asked, dealt).for_held_out()
        rows = stats.unique_to_each(
            bands, people, stats.Fitting(dealt, device=stats.Device.named(device)), design
        )
    return complete("banded_fits", rows.drop("position").with_columns(band=pl.Series(list(models))))


def prepare_items(
    models: Sequence[Any],
    target: Embeddings,
    folds: int | ByItem = 5,
    groups: ByItem | None = None,
    split: ByItem | None = None,
    serial: bool | None = None,
    standardize: bool = False,
    seed: int = 0,
    shared_items: bool = False,
) -> tuple[list[Any], Embeddings, Folds]:
    """Check the arrays, and return the bands, the responses and the folds, on their common items."""
    require("analysis", "An encoding model")
    if any(isinstance(model, EventVectors) for model in models):
        raise InputError(
            "Vectors with times need a time series: wrap the recording in alignbase.as_time_series."
        )
    items = items_in_common(models, target, shared_items)
    if not isinstance(target, Embeddings) or "time" in target.dims:
        raise InputError("The target must be responses of shape (items or trials, channels).")
    for model in models:
        if isinstance(model, Embeddings):
            model.require_matrices("A model")

    if split is not None and not (isinstance(folds, int) and folds == 5):
        raise InputError("`folds` has no effect on a fixed `split`.")
    own_folds = int(folds) if isinstance(folds, int | np.integer) else by_item("folds", folds, target, items)
    own_groups = None if groups is None else by_item("groups", groups, target, items)
    own_split = None if split is None else by_item("split", split, target, items)
    people = target.select(items)
    if own_groups is None and not serial and isinstance(own_folds, list):
        own_groups = own_folds if stats.hold_related_items(own_folds, [averaged(people)]) else None
    layers = [model.select(items) for model in models]
    dealt = choose_design(items, layers, target, own_groups, serial, is_fitted=True).folds(
        items, own_folds, own_groups, own_split, seed
    )
    dealt = replace(dealt, hide_groups=own_groups is own_folds)
    return [stats.band(model, standardize) for model in layers], people, dealt
