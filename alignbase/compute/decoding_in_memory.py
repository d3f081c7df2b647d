"""Decoding from labelled arrays, with the statistics of a study but no warehouse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from alignbase.compute import stats
from alignbase.compute.design_in_memory import ByItem, by_item
from alignbase.compute.encoding_in_memory import layer_curve, listed_penalties, prepare_items
from alignbase.compute.in_memory import complete
from alignbase.compute.stats.inference.resampling import DEFAULT_OVER, Over, Resampling
from alignbase.errors import InputError
from alignbase.labelled.arrays import Embeddings


@dataclass(frozen=True)
class DecodingScores:
    """The result of `decode`.

    Attributes
    ----------
    layers : DataFrame
        Each layer's `accuracy`, averaged over participants, with its interval, its p and the `chance` level.
    best : DataFrame
        A row for the best layer. Its `p` and interval allow for picking it.
    participants : DataFrame
        A row for each layer and participant, with the columns of the table `decoding_fits`.
    confusions : DataFrame or None
        For classes: the `share` of each `true_class` that was taken for each `predicted_class`.
    """

    layers: pl.DataFrame
    best: pl.DataFrame
    participants: pl.DataFrame
    confusions: pl.DataFrame | None = None


def decode(
    model: Embeddings | ByItem,
    target: Embeddings,
    *,
    penalty: float | Sequence[float] | None = None,
    standardize: bool = False,
    bootstrap: int = 1_000,
    resample: Over = DEFAULT_OVER,
    seed: int = 0,
    **options: Any,
) -> DecodingScores:
    """Predict each layer's vectors, or the items' classes, from a target's channels.

    The options are those of a study's `[decoding]`, which gives the same numbers. Nothing is stored.

    Parameters
    ----------
    model : Embeddings, mapping or sequence
        For each layer, a matrix of shape (n_items, n_features). Or each item's class: by label, or in the
        order of `target.items`.
    target : Embeddings
        For each participant, a matrix of shape (n_items or n_trials, n_channels).
    penalty : float or sequence of float, optional
        scikit-learn's `alpha`, or those that each layer chooses from. By default they follow the channels.
    standardize : bool
        Whether to z-score the channels and the features, on each fold's training items.
    bootstrap, resample, seed, **options
        As for `encode`. The options are `folds`, `groups`, `split`, `serial` and `shared_items`.

    Returns
    -------
    DecodingScores
    """
    settings = stats.DecoderSettings(listed_penalties(penalty), standardize)
    models = [model] if isinstance(model, Embeddings) else []
    bands, people, folds = prepare_items(models, target, standardize=standardize, seed=seed, **options)
    classes: list[str] = []
    if bands:
        tasks = stats.vector_tasks(bands[0], people, folds)
    else:
        labels = list(map(str, by_item("model", model, target, people.items)))
        classes = sorted(set(labels))
        try:
            stats.check_classes(labels, folds)
        except InputError as error:
            raise InputError(f"These classes cannot be decoded: {error}.") from error
        experiment = stats.Experiment.of(list(map(stats.Rows.of_responses, target.arrays)))
        of_items = dict(zip(people.items, labels, strict=True))
        if fault := stats.class_order_fault(experiment, of_items, options.get("serial")):
            raise InputError(
                f"These classes cannot be decoded: {fault}, so a drift would pass for "
                "them. If the rows were only sorted, or you have removed such drift, pass serial=False."
            )
        tasks = stats.class_tasks(list(map(classes.index, labels)), people, folds)
    held_out, frames = stats.decode(tasks, settings, folds, len(people.items))
    design = stats.Design.of(people, Resampling(0, bootstrap, seed, resample), folds).for_held_out()
    scores = held_out.layer_scores(design)
    scores.bounds = (0, 1)
    tables = stats.score_tables(scores)
    curve = layer_curve(tables, models[0].names if models else ["classes"])
    curve = curve.rename({"score": "accuracy"}).with_columns(chance=held_out.chance)
    best = complete("best_layers", tables["best_layers"]).rename({"adjusted_score": "adjusted_accuracy"})
    fits = complete("decoding_fits", frames["decoding_fits"].drop("position"))
    confusions = frames.get("confusions")
    if confusions is not None:
        sides = ("true_class", "predicted_class")
        confusions = confusions.with_columns(
            pl.Series(side, classes).gather(confusions[side]) for side in sides
        )
    return DecodingScores(
        curve,
        curve.select("layer", "layer_name", "accuracy", "chance").join(best, on="layer"),
        fits.with_columns(
            participant=pl.Series(people.names).gather(frames["decoding_fits"]["position"] - 1)
        ),
        confusions,
    )
