"""Items, RDM hashes, alignment scores and their tests."""

from typing import Any

import sqlalchemy as sa

from alignbase.schema.tables.declare import (
    added,
    artifact,
    correlation,
    flag,
    integer,
    job_key,
    number,
    probability,
    renamed,
    table,
    text,
)

MODEL = ["model", "input"]
TARGET = ["condition", "target"]
PAIRING = [*MODEL, *TARGET, "measure"]

_LABELS = {
    "model": "The model's name in the study",
    "input": "What the model saw",
    "condition": "What the participants saw",
    "target": "The brain region or model that models are compared with",
    "measure": "How the two are compared; 'spearman' is the papers' measure",
}


def labels(names: list[str], *, optional: bool = False) -> list[sa.Column[Any]]:
    return [text(name, _LABELS[name], optional=optional) for name in names]


def layer() -> sa.Column[Any]:
    return integer("layer", "The layer, counted from 1, the embedding output", 1)


def interval(of: str, prefix: str = "") -> list[sa.Column[Any]]:
    return [
        number(f"{prefix}ci_low", f"The lower end of the 95% bootstrap interval of {of}"),
        number(f"{prefix}ci_high", f"The upper end of the 95% bootstrap interval of {of}"),
    ]


def difference_tests() -> list[sa.Column[Any]]:
    """Declare the columns that `difference_test` fills, besides `p` and the interval."""
    columns = []
    for ending, whom in (("", ""), ("_items", "items"), ("_participants", "participants")):
        over = f", for new {whom} only" * bool(whom)
        columns += [
            number(
                f"adjusted_difference{ending}",
                f"The difference without the luck of picking layers{over}",
                -2,
                2,
            ),
            number(f"se{ending}", f"Its bootstrap standard error{over}", 0),
        ]
        columns += [probability(f"p{ending}", f"Two-sided p-value{over}, uncorrected")] * bool(whom)
    return [
        *columns,
        number(
            "pair_share", "The share of the variance over items that falls with the number of pairs", 0, 1
        ),
        number("resolvable", "The true difference that one planned test finds 80% of the time", 0),
    ]


table(
    "targets",
    "What the models of each run are compared with",
    *labels(TARGET),
    text("kind", "What it was read from", values=["rdms", "responses", "time_series", "triplets", "model"]),
    text("distance", "The distance of its RDMs; empty where they came ready-made", optional=True),
    integer("n_participants", "Its number of RDMs, or of the raters whose judgements are pooled", 1),
    integer("dropped_voxels", "Voxels left out for having no values, over all participants", optional=True),
    text("detail", "The atlas, the model and layer, or what ready-made RDMs were made with", optional=True),
    added(text("subset", "The facts by which its items were chosen", optional=True)),
    added(integer("n_excluded", "Participants that the study file excludes", 1, optional=True)),
    added(text("noise", "The noise covariance of a crossnobis or Mahalanobis distance", optional=True)),
    added(text("atlas", "The target of the study file whose atlas has this region", optional=True)),
    key=TARGET,
)

table(
    "items",
    "The items of each model's input and of each target",
    *labels([*MODEL, *TARGET], optional=True),
    text("item", "The item's label as written"),
    text("item_key", "The label as matched: without case or outer space"),
    flag("used", "False for a target's item that was left out because some model lacks it"),
    added(text("copy_of", "Another of a model's items whose vectors are the same, or nearly", optional=True)),
    key=[*MODEL, *TARGET, "item_key"],
    references={"models": ["model"], "targets": TARGET},
    results=False,
)

table(
    "arrays",
    "Which artifact holds the stimuli of an input, or the embeddings or RDMs of a model or target",
    job_key(),
    text(
        "kind",
        "What the artifact holds",
        values=["stimuli", "embeddings", "rdms", "movies", "triplets", "timeline", "events", "time_series"],
    ),
    *labels([*MODEL, *TARGET], optional=True),
    artifact("artifact", "The hash of the Parquet file"),
    added(integer("position", "Its place among a target's files", 1, optional=True)),
    key=["kind", *MODEL, *TARGET, "position"],
    results=False,
)

table(
    "rdm_hashes",
    "One row for each RDM: a model's layer, or a target's participant",
    job_key(),
    *labels([*MODEL, *TARGET], optional=True),
    integer("position", "The layer, or the participant's place", 1),
    text("name", "The layer's or participant's name"),
    text("sha256", "The hash of its items and values, whatever the file's format or order"),
    integer("n_pairs", "Pairs that have a value"),
    key=[*MODEL, *TARGET, "position"],
    references={"models": ["model"], "targets": TARGET},
    results=False,
)

table(
    "pairings",
    "What each run set out to score. The quality checks hold the scores against this",
    *labels(PAIRING),
    integer("n_layers", "The model's number of layers", 1),
    key=PAIRING,
    references={"models": ["model"], "targets": TARGET},
    results=False,
)

table(
    "scores",
    "Each layer's score against each target",
    job_key(),
    *labels(PAIRING),
    layer(),
    text("layer_name", "The layer's name in the model", optional=True),
    correlation("score", "The measure against the mean of the participants' RDMs"),
    text("reason", "Why there is no score", optional=True),
    integer("n_items", "Items compared", 2),
    integer("n_pairs", "Pairs of items that both sides have a value for", optional=True),
    *interval("the score"),
    probability("p", "One-sided p-value from permuting items, or for encoding from the bootstrap"),
    probability("p_paper", "The p-value by the concept paper's test, which treats pairs as independent"),
    correlation("baseline", "The score with the items shuffled once, as a baseline"),
    correlation("participant_mean", "The mean of the per-participant scores"),
    *interval("the mean of per-participant scores", "participant_"),
    number("gap", "The best layer's score minus this layer's", -1e-9, 2),
    *interval("the gap", "gap_"),
    probability("p_gap", "Resampling p-value of the gap, corrected for the number of layers"),
    probability("p_gap_paper", "The p-value of the gap by the concept paper's test, uncorrected"),
    flag("published_asterisk", "Whether the paper marks the layer as differing from the best", optional=True),
    integer("degenerate_draws", "Bootstrap draws in which the score was undefined", optional=True),
    added(probability("chance", "For an accuracy, that of an unrelated model")),
    added(correlation("plain_score", "For fitted RSA, the plain model's score on the same held-out pairs")),
    *map(added, interval("the score less plain_score", "gain_")),
    added(probability("p_gain", "One-sided bootstrap p-value of that gain, corrected over layers")),
    key=[*PAIRING, "layer"],
    references={"pairings": PAIRING},
)

table(
    "best_layers",
    "Each model's best layer for each target",
    job_key(),
    *labels(PAIRING),
    layer(),
    probability("p", "The p-value of the maximum over layers; empty on published rows"),
    *interval("the best score, allowing for the picking of the layer"),
    correlation("held_out", "The score of the layer picked on some items, on the others"),
    text("resampled_over", "What the bootstrap resampled: items, participants or both", optional=True),
    added(correlation("adjusted_score", "The best score without the luck of picking its layer")),
    added(
        flag("large_sample", "True where large-sample methods took the place of resampling", optional=True)
    ),
    key=PAIRING,
    references={"scores": [*PAIRING, "layer"]},
)

table(
    "participant_scores",
    "Each layer's score against each participant",
    job_key(),
    *labels(PAIRING),
    layer(),
    text("participant", "The participant's name, from the file or its name"),
    correlation("score", "The measure against this participant's RDM"),
    key=[*PAIRING, "layer", "participant"],
    references={"scores": [*PAIRING, "layer"]},
)

table(
    "comparisons",
    "Tests of the difference between two scores, before any correction",
    job_key(),
    text(
        "analysis",
        "Two models at their best layers, two families, or a plain score against its partial_rho "
        "('partial-spearman') or its partial_rho_paper ('partial')",
        values=["models", "families", "partial-spearman", "partial"],
    ),
    *labels([*TARGET, "measure"]),
    text("model_a", "The first model or family"),
    text("input_a", "What it saw"),
    text("model_b", "The second model or family, or the counterpart that was regressed out"),
    text("input_b", "What it saw"),
    number("difference", "The first score minus the second", -2, 2),
    *interval("the difference"),
    probability("p", "Two-sided bootstrap p-value, uncorrected; empty on published rows"),
    probability("p_paper", "The p-value by the concept paper's test, uncorrected"),
    *map(added, difference_tests()),
    key=["analysis", *TARGET, "measure", "model_a", "input_a", "model_b", "input_b"],
    references={"targets": TARGET},
)

table(
    "partial_scores",
    "A model's Spearman score after its counterpart's RDM is regressed out",
    job_key(),
    *labels([*MODEL, *TARGET]),
    text("counterpart", "The model that was regressed out"),
    integer("layer", "The model's best layer", 1, optional=True),
    integer("counterpart_layer", "The counterpart's best layer", 1, optional=True),
    correlation("score", "The plain score"),
    renamed(
        "partial_score",
        correlation(
            "partial_rho_paper",
            "The score by the concept paper's method: distances are regressed out of the model alone",
        ),
    ),
    renamed(
        "partial_p",
        probability(
            "partial_p_paper_bootstrap",
            "Bootstrap p-value of partial_rho_paper; only in runs of version 0.1.0",
        ),
    ),
    probability("partial_p_paper", "The p-value of partial_rho_paper by the concept paper's test"),
    text("reason", "Why there is no partial_rho", optional=True),
    added(
        correlation(
            "partial_rho", "Partial Spearman: the counterpart's ranks are regressed out of both sides"
        )
    ),
    *map(added, interval("partial_rho", "partial_")),
    added(probability("partial_rho_p", "One-sided bootstrap p-value of partial_rho, uncorrected")),
    key=[*MODEL, *TARGET],
    references={"models": ["model"], "targets": TARGET},
)

table(
    "ceilings",
    "Noise ceilings. They bound the mean of per-participant scores, not the score against the group mean",
    job_key(),
    *labels([*TARGET, "measure"]),
    integer("n_participants", "The target's number of RDMs", 1),
    correlation("lower", "Each participant against the pooled others, averaged"),
    correlation("upper", "Each participant against all pooled, averaged"),
    probability("p", "Permutation p-value of the participants' agreement"),
    flag("reliable", "Whether participants agree more than by chance", optional=True),
    key=[*TARGET, "measure"],
    references={"targets": TARGET},
)

table(
    "layer_pair_scores",
    "Every layer of a model against every layer of a target that is itself a model",
    job_key(),
    *labels(PAIRING),
    layer(),
    integer("target_layer", "The target model's layer", 1),
    correlation("score", "The measure between the two layers"),
    key=[*PAIRING, "layer", "target_layer"],
    references={"pairings": PAIRING},
)
