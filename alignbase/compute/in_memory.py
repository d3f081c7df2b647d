"""Scoring labelled arrays directly, with the statistics of a study but no warehouse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import polars as pl

from alignbase.compute import stats
from alignbase.compute.design_in_memory import ByItem, by_item, choose_design
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.resampling import DEFAULT_OVER, Over, Resampling
from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.ingest.brain.participants import Pooling, ready_to_pool
from alignbase.ingest.labels import absent, check_no_collision
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.distances import Distance, compute_rdms, standardized
from alignbase.labelled.items import MIN_ITEMS, canonical_order
from alignbase.measures import optional_measure
from alignbase.measures.between_rdms import PRIMARY
from alignbase.measures.measure import Measure
from alignbase.schema.rows import schema_of

_LABELS = (
    *("run_id", "job_key", "model", "input", "condition", "target", "measure", "published_asterisk"),
    *("controls", "models", "position", "analysis", "model_a", "input_a", "model_b", "input_b"),
)
Arrays = Embeddings | RDMs


@dataclass(frozen=True)
class Scores:
    """The result of `score`. Its columns are those of the warehouse's tables, without their labels.

    Attributes
    ----------
    layers : DataFrame
        A row for each layer, with the columns of the table `scores`.
    best : DataFrame
        A row for the best layer, or none if no layer has a score. Its `p` and interval allow for picking it.
    participants : DataFrame
        The `score` of each `layer` against each `participant`.
    ceiling : DataFrame or None
        The noise ceiling, which bounds `participant_mean`, not `score`. None for a target with one RDM, and
        for measures between embeddings.
    controlled : DataFrame or None
        Each layer's partial Spearman correlation given the `controls`, if there are any.
    weights : DataFrame or None
        Each layer's `weight` in a "layer-mixture".
    """

    layers: pl.DataFrame
    best: pl.DataFrame
    participants: pl.DataFrame
    ceiling: pl.DataFrame | None
    controlled: pl.DataFrame | None = None
    weights: pl.DataFrame | None = None


def score(
    model: Embeddings | RDMs,
    target: Embeddings | RDMs,
    *,
    measure: str = PRIMARY.name,
    distance: Distance = "cosine",
    permutations: int = 10_000,
    bootstrap: int = 1_000,
    resample: Over = DEFAULT_OVER,
    neighbours: int = 10,
    seed: int = 0,
    shared_items: bool = False,
    pooling: Pooling | None = None,
    allow_identical: bool = False,
    standardize: bool = False,
    controls: Sequence[Embeddings | RDMs] = (),
    groups: ByItem | None = None,
    serial: bool | None = None,
) -> Scores:
    """Score each layer of a model against a target, with permutation tests and bootstrap intervals.

    The options are those of a study file, which gives the same numbers. Nothing is stored.

    Parameters
    ----------
    model : Embeddings or RDMs
        For each layer, a matrix of shape (n_items, n_features) or an RDM of shape (n_pairs,).
    target : Embeddings or RDMs
        The same for each participant. Its items are matched to the model's by label.
    measure : str
        "spearman", "pearson", "tau-a", "rho-a", "cosine", "whitened-cosine" or "whitened-pearson" compare
        each layer's RDM with the participants' mean RDM. "reweighted" and "layer-mixture" fit weights to it
        and score held-out items. "cka", "cka-debiased", "mutual-knn" and "procrustes" need `Embeddings` on
        both sides, and give the mean of the participants' scores.
    distance : str
        The distance that turns embeddings into RDMs: "cosine", "correlation" or "euclidean".
    permutations : int
        The number of permutations of the items. With 0, `p` is null.
    bootstrap : int
        The number of bootstrap draws. With 0, the intervals, `p_gap` and `held_out` are null.
    resample : str
        What the bootstrap draws: "items", "participants" or "both".
    neighbours : int
        The k of "mutual-knn".
    seed : int
        The seed of all permutations and draws.
    shared_items : bool
        Whether to score the items that both sides have. Otherwise, different items are an error.
    pooling : str, optional
        How the participants' RDMs are scaled before they are averaged, as under a study's `pooling` key. It
        is needed only if their scales differ widely.
    allow_identical : bool
        Whether two participants may have the same data.
    standardize : bool
        Whether to z-score each feature of all embeddings and responses over the items.
    controls : sequence of Embeddings or RDMs
        What to hold constant in `controlled`: all of the layers of each, or the mean of its participants.
    groups : mapping or sequence, optional
        Each item's group: by label, or in the order of `target.items`. A group is the unit of every test.
    serial : bool, optional
        Whether the target's rows are in the order of presentation. Tests then keep that order.

    Returns
    -------
    Scores
        Polars frames for the layers, the best layer, the participants and the noise ceiling.
    """
    chosen = optional_measure(measure)
    controls = [controls] if isinstance(controls, Arrays) else controls
    if controls and not chosen.controlled:
        raise InputError(f"Controls are for the measure {PRIMARY.name!r}, not {measure!r}.")
    options = distance, standardize, shared_items, pooling, allow_identical, groups, serial
    resampling = Resampling(permutations, bootstrap, seed, resample)
    (layers, *held), people, design = _prepare([model, *controls], target, chosen, resampling, *options)
    (scores,) = chosen.score([layers], people, design, **_options(chosen, neighbours, distance))
    tables = stats.score_tables(scores)
    ceiling = None
    if chosen.ceiling and len(people.names) > 1:
        ceiling = complete("ceilings", chosen.ceiling(people, design))
    controlled = None
    if chosen.controlled and held:
        controlled = complete("controlled_layers", *chosen.controlled([layers], held, people, design))

    curve = complete(
        "scores", tables["scores"].with_columns(layer_name=pl.Series(chosen.layer_names(layers.names)))
    )
    curve.insert_column(5, curve.drop_in_place("reason"))  # after the counts
    best = curve.select("layer", "layer_name", "score").join(
        complete("best_layers", tables["best_layers"]), on="layer"
    )
    single = tables["participant_scores"]
    single = single.with_columns(participant=pl.Series(people.names).gather(single["participant"] - 1))
    weights = None
    if chosen.joins_layers:
        weights = stats.layer_weights(layers, people, design).with_columns(layer_name=pl.Series(layers.names))
    return Scores(curve, best, complete("participant_scores", single), ceiling, controlled, weights)


def _options(measure: Measure, neighbours: int, distance: Distance) -> dict[str, Any]:
    if neighbours < 1:
        raise InputError(f"neighbours must be 1 or more, not {neighbours}")
    options = {key: value for key, value in {"neighbours": neighbours}.items() if key in measure.options}
    return options | ({"distance": distance} if measure.takes_distance else {})


def compare(
    a: Arrays,
    b: Arrays,
    target: Arrays,
    *,
    measure: str = PRIMARY.name,
    bootstrap: int = 1_000,
    resample: Over = DEFAULT_OVER,
    neighbours: int = 10,
    seed: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Test whether one model's best layer fits a target better than another's.

    Parameters
    ----------
    a, b, target : Embeddings or RDMs
        Two models and a target, as for `score`.
    measure, bootstrap, resample, neighbours, seed, **options
        As for `score`. The options are `distance`, `standardize`, `shared_items`, `pooling`,
        `allow_identical`, `groups` and `serial`.

    Returns
    -------
    DataFrame
        One row, for `a` less `b`, with the columns of the table `comparisons`. No p is corrected.
    """
    chosen = optional_measure(measure)
    models, people, design = _prepare(
        [a, b], target, chosen, Resampling(0, bootstrap, seed, resample), **options
    )
    first, second = chosen.score(
        models, people, design, **_options(chosen, neighbours, options.get("distance", "cosine"))
    )
    return complete("comparisons", stats.compare_models([first], [second]))


def partition_variance(
    models: Mapping[str, Arrays],
    target: Arrays,
    *,
    bootstrap: int = 1_000,
    resample: Over = DEFAULT_OVER,
    seed: int = 0,
    **options: Any,
) -> pl.DataFrame:
    """Split the variance of a target's RDM into what is unique to each model and what they share.

    Parameters
    ----------
    models : mapping of str to Embeddings or RDMs
        Two or three models by name. All of the layers of each are predictors.
    target : Embeddings or RDMs
        As for `score`.
    bootstrap, resample, seed, **options
        As for `compare`.

    Returns
    -------
    DataFrame
        A row for each `part`, with its `variance` on held-out items and its interval.
    """
    if not isinstance(models, Mapping) or len(models) not in (2, 3):
        raise InputError("A partition takes two or three models, as a dictionary by name.")
    resampling = Resampling(0, bootstrap, seed, resample)
    sides, people, design = _prepare(list(models.values()), target, PRIMARY, resampling, **options)
    return complete("variance_parts", stats.partition_variance(sides, list(models), people, design))


def _prepare(
    models: Sequence[Arrays],
    target: Arrays,
    measure: Measure,
    resampling: Resampling,
    distance: Distance = "cosine",
    standardize: bool = False,
    shared_items: bool = False,
    pooling: Pooling | None = None,
    allow_identical: bool = False,
    groups: ByItem | None = None,
    serial: bool | None = None,
) -> tuple[list[Any], Any, Design]:
    """Check the arrays, and return them on their common items as the measure takes them, and the design."""
    require("analysis", "Scoring")
    for name, given, known in (
        ("distance", distance, get_args(Distance)),
        ("pooling", pooling or "raw", get_args(Pooling)),
    ):
        if given not in known:
            raise InputError(f"{name} must be one of {listing(known)}, not {given!r}.")
    items = items_in_common(models, target, shared_items)
    # As in a study, features and participants are scaled on all of their items.
    whole = [side.select(canonical_order(side.items)) for side in (*models, target)]
    *layers, people = (
        standardized(side) if standardize and isinstance(side, Embeddings) else side for side in whole
    )
    own_groups = None if groups is None else by_item("groups", groups, target, items)
    if measure.target == "rdms":
        if measure.takes_vectors and not all(isinstance(model, Embeddings) for model in layers):
            raise InputError(f"{measure.name} needs the model's embeddings, not RDMs.")
        pooled = ready_to_pool("The target", _rdms(people, distance), pooling, allow_identical).select(items)
        rdms = [_rdms(model.select(items), distance) for model in layers]
        dependence = choose_design(items, rdms, target, own_groups, serial).dependence
        of_models = dependence.for_rdms(is_target=False)
        design = Design.of(pooled, resampling, dependence=dependence)
        measure.check_units(design.independent.size, "The target")
        return (
            [model.select(items) for model in layers]
            if measure.takes_vectors
            else [model.with_values(of_models.adjusted(model.values)) for model in rdms],
            pooled.with_values(dependence.adjusted(pooled.values)),
            design,
        )
    for side in (*layers, people):
        if not isinstance(side, Embeddings):
            raise InputError(f"{measure.name} compares embeddings or responses, not RDMs.")
        side.require_matrices(measure.name)
    ready_to_pool("The target", _rdms(people, "euclidean"), "raw", allow_identical)
    vectors = [model.select(items) for model in layers]
    choice = choose_design(items, vectors, target, own_groups, serial)
    if choice.confounds:
        raise InputError(f"{measure.name} cannot hold constant {' and '.join(choice.confounds.names)}.")
    people = people.select(items)
    return vectors, people, Design.of(people, resampling, dependence=choice.dependence)


def complete(table: str, frame: pl.DataFrame) -> pl.DataFrame:
    """Give a frame all of the table's columns and types, except those that only a warehouse fills."""
    empty = pl.DataFrame(schema=schema_of(table)).drop(_LABELS, strict=False)
    return pl.concat([empty, frame], how="diagonal_relaxed").cast(empty.schema)


def _rdms(side: Embeddings | RDMs, distance: Distance) -> RDMs:
    return side if isinstance(side, RDMs) else compute_rdms(side, distance)


def items_in_common(models: Sequence[Arrays], target: Arrays, shared: bool) -> tuple[str, ...]:
    """Return the items to score, in canonical order. Unless `shared`, all sides must have the same."""
    if not all(isinstance(side, Arrays) for side in (*models, target)):
        raise InputError("Arrays need labels: wrap each in alignbase.as_embeddings or alignbase.as_rdms.")
    items = canonical_order(target.items)
    for model in models:
        check_no_collision("The model and the target", target.items, model.items)
        only = {"target": absent(target.items, model.items), "model": absent(model.items, target.items)}
        if any(only.values()) and not shared:
            details = "".join(f" Only the {side} has {listing(own)}." for side, own in only.items() if own)
            if len(target.items) - len(only["target"]) >= MIN_ITEMS:
                details += " shared_items=True scores those that both have."
            raise InputError(f"The items differ.{details}")
        items = tuple(absent(items, only["target"]))
    if len(items) < MIN_ITEMS:
        raise InputError(f"There are {len(items)} items to score; {MIN_ITEMS} are needed.")
    return items
