"""Fits that are trained on one target, or at one time, and tested on another."""

from alignbase.schema.tables.declare import correlation, integer, job_key, number, probability, table, text
from alignbase.schema.tables.rsa import PAIRING, TARGET, labels, layer

table(
    "transfers",
    "The targets whose encoding models and decoders are trained on another",
    *labels(TARGET),
    text("trained_condition", "The condition that they are trained on"),
    text("trained_target", "The target that they are trained on; itself for a matrix of times alone"),
    integer(
        "n_linked", "Its items that the other has too, or relatives of; empty across runs", optional=True
    ),
    key=TARGET,
    references={"targets": TARGET},
)

table(
    "generalization_cells",
    "Each layer's held-out score for every training time and testing time",
    job_key(),
    *labels(PAIRING),
    layer(),
    number("training_time", "The time of the responses that the fit was trained on", optional=False),
    number("testing_time", "The time of the held-out responses", optional=False),
    correlation("score", "The held-out r, or the accuracy"),
    probability("chance", "The score of an unrelated model"),
    probability("p", "One-sided bootstrap p-value over items, corrected over all cells and layers"),
    key=[*PAIRING, "layer", "training_time", "testing_time"],
    references={"transfers": TARGET, "models": ["model"]},
)
