"""Continuous recordings. Their scores are in the tables of encoding models."""

from alignbase.schema.tables.declare import correlation, flag, integer, job_key, number, table, text
from alignbase.schema.tables.rsa import MODEL, TARGET, labels, layer

table(
    "series_targets",
    "The samples, delays and folds of each target that is a time series",
    job_key(),
    *labels(TARGET),
    number("interval", "The seconds between samples", 0, optional=False),
    integer("n_samples", "The samples that all participants have", 1),
    integer("n_runs", "The runs, with repeats counted once", 1),
    text("delays", "The delays in seconds, as a JSON list"),
    number(
        "gap_seconds", "The time on each side of a held-out sample that is not trained on", 0, optional=False
    ),
    flag("whole_runs", "Whether every fold holds out whole runs"),
    number("high_pass", "The frequency in Hz below which drifts were removed", 0),
    text(
        "ceiling_from",
        "What its noise ceilings come from",
        optional=True,
        values=["repeats", "inter-subject correlation"],
    ),
    key=TARGET,
    references={"targets": TARGET},
    results=False,
)

table(
    "delay_fits",
    "How well each layer predicts a time series at each delay alone",
    job_key(),
    *labels([*MODEL, *TARGET]),
    layer(),
    number("delay", "The seconds by which the response follows the stimulus", optional=False),
    correlation("r", "Pearson's r within each fold, averaged over folds, channels and participants"),
    key=[*MODEL, *TARGET, "layer", "delay"],
    references={"encoding_fits": [*MODEL, *TARGET, "layer"]},
)
