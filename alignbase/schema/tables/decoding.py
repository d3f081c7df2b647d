"""Decoding. Its tests are in `scores`, under the measures 'decoding' and 'classification'."""

from alignbase.schema.tables.declare import integer, job_key, probability, table, text
from alignbase.schema.tables.rsa import MODEL, PAIRING, TARGET, labels, layer

table(
    "decoding_fits",
    "How well each participant's channels predict each layer's vectors, or the classes, on held-out items",
    job_key(),
    *labels(PAIRING),
    layer(),
    text("participant", "The participant's name, from the file or its name"),
    integer("position", "The participant's place", 1),
    probability("accuracy", "For vectors the pairwise accuracy, and for classes the balanced accuracy"),
    probability("chance", "The accuracy of an unrelated model"),
    probability(
        "rank_accuracy", "The share of a fold's other vectors that a decoded one matches less than its own"
    ),
    probability(
        "two_vs_two", "The share of pairs in which the right assignment matches better than the swap"
    ),
    integer("n_classes", "The number of classes", 1, optional=True),
    integer("n_channels", "The participant's channels", 1),
    integer("n_folds", "The number of folds; 1 for a fixed split", 1),
    integer("n_held_out", "The items that were predicted, or across runs the trials", 2),
    integer(
        "n_groups", "The groups of related items among those, or the runs, which are what is resampled", 2
    ),
    key=[*PAIRING, "layer", "participant"],
    references={"scores": [*PAIRING, "layer"]},
)

table(
    "confusions",
    "How often each class of held-out items is taken for each",
    job_key(),
    *labels([*MODEL, *TARGET]),
    text("true_class", "The items' class"),
    text("predicted_class", "The class that was decoded"),
    probability("share", "The share of the true class's items, averaged over participants"),
    integer("n", "Their number, summed over participants"),
    key=[*MODEL, *TARGET, "true_class", "predicted_class"],
    references={"decoding_fits": [*MODEL, *TARGET]},
)
