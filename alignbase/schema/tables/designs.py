"""What the tests on each target take as independent."""

from alignbase.schema.tables.declare import flag, integer, job_key, table, text
from alignbase.schema.tables.rsa import TARGET, labels

table(
    "designs",
    "The units, permutations and folds of each target, and what is held constant",
    job_key(),
    *labels(TARGET),
    text(
        "unit",
        "What the tests take as independent. Classification across runs always takes runs",
        values=["item", "group", "stretch", "run"],
    ),
    integer("n_units", "The number of those units", 1),
    integer("n_items", "The items that were scored", 1),
    text("grouped_by", "The column of [items] that gives the groups", optional=True),
    integer("n_copies", "The items that are one stimulus with another"),
    text(
        "compared_pairs", "The pairs of items that count", values=["all", "between groups", "within groups"]
    ),
    text("permuted", "What the permutation tests move"),
    text(
        "held_constant",
        "What was taken out of the target's RDMs and, but for the lag, the models'",
        optional=True,
    ),
    flag("cross_validated", "Whether its distances multiply only responses from different runs"),
    integer("n_folds", "The folds of its encoding models", 1, optional=True),
    integer("n_held_out_units", "The items, groups or stretches that those folds test", 2, optional=True),
    integer("gap", "The items on each side of a held-out one that are not trained on", optional=True),
    integer("intercepts", "The intercepts of a fit: one for each set of runs", 1, optional=True),
    text("reason", "What the trials show that would bias plain distances", optional=True),
    text("summary", "All of this in words"),
    key=TARGET,
    references={"targets": TARGET},
    results=False,
)
