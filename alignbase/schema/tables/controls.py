"""Scores given controls, and partitions of variance."""

from alignbase.schema.tables.declare import correlation, integer, job_key, number, probability, table, text
from alignbase.schema.tables.rsa import MODEL, TARGET, interval, labels, layer

table(
    "controlled_layers",
    "Each layer's partial correlation with a target, given the target's controls",
    job_key(),
    *labels([*MODEL, *TARGET]),
    text("controls", "The models and targets whose ranks were regressed out of both sides"),
    layer(),
    correlation("score", "The partial Spearman correlation, or that with the choices on triplets"),
    correlation("plain_score", "The same correlation without the controls, on the same pairs"),
    *interval("this layer's partial correlation"),
    probability("p", "One-sided bootstrap p-value, not corrected over layers"),
    probability("p_best", "On the model's best layer: the same without the luck of picking it"),
    integer("n_pairs", "Pairs of items that the model, the target and the controls all have"),
    text("reason", "Why there is no score", optional=True),
    key=[*MODEL, *TARGET, "controls", "layer"],
    references={"scores": [*MODEL, *TARGET, "layer"]},
)

table(
    "variance_parts",
    "The held-out variance of a target's RDM that is unique to a model, or shared by several",
    job_key(),
    *labels(TARGET),
    text("models", "The two or three models that were fitted"),
    integer("position", "The part's place: unique parts first", 1),
    text("part", "Whose part it is"),
    integer("n_models", "How many models share it; 1 for a unique part", 1),
    number(
        "variance", "Its share of the variance of the target's ranks, on held-out items; it can be negative"
    ),
    *interval("the part"),
    text("reason", "Why there is no result", optional=True),
    key=[*TARGET, "models", "position"],
    references={"targets": TARGET},
)
