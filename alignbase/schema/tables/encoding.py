"""Encoding models. Their tests are in `scores`, under the measures 'encoding' and 'encoding-rsa'."""

from typing import Any

import sqlalchemy as sa

from alignbase.schema.tables.declare import (
    added,
    correlation,
    integer,
    job_key,
    number,
    probability,
    table,
    text,
)
from alignbase.schema.tables.rsa import MODEL, TARGET, interval, labels, layer


def _unique_variance(of: str) -> list[sa.Column[Any]]:
    return [
        number("unique_r2", f"The held-out R² that is lost without {of}; it can be negative"),
        number("total_r2", "The held-out R² that all together add to predicting the training mean"),
        *interval("unique_r2"),
        probability(
            "p", "One-sided bootstrap p-value, uncorrected: the smaller of unique_r2's and residual_r's"
        ),
        text("reason", "Why there is no result", optional=True),
        added(
            correlation("residual_r", f"The held-out r of {of}, with the others regressed out of both sides")
        ),
    ]


table(
    "encoding_fits",
    "How well each layer predicts each participant's channels, on held-out items",
    job_key(),
    *labels([*MODEL, *TARGET]),
    layer(),
    text("participant", "The participant's name, from the file or its name"),
    integer("position", "The participant's place", 1),
    correlation("r", "Pearson's r within each fold, averaged over folds and channels"),
    number("r2", "R² within each fold, averaged over folds and channels; it can be far below 0", high=1),
    number("ceiling", "The mean r that the true responses would reach; empty without repeated trials", 0, 1),
    integer("n_channels", "The participant's channels", 1),
    integer("n_scored", "Those that have a score. A constant channel has none"),
    integer(
        "n_significant", "Those with r above 0, at a false discovery rate of 0.05 over channels and layers"
    ),
    integer("n_folds", "The number of folds; 1 for a fixed split", 1),
    integer("n_held_out", "The items that were predicted", 3),
    integer("n_groups", "The groups of related items among those, which are what is resampled", 2),
    added(correlation("detrended_r", "For a time series, r without each fold's linear trend")),
    key=[*MODEL, *TARGET, "layer", "participant"],
    references={"scores": [*MODEL, *TARGET, "layer"]},
)

table(
    "controlled_fits",
    "What each layer adds to a banded ridge regression on a target's controls",
    job_key(),
    *labels([*MODEL, *TARGET]),
    text("controls", "The models and targets that were fitted beside the layer"),
    layer(),
    *_unique_variance("the layer"),
    probability("p_best", "On the model's best layer: p without the luck of picking it"),
    key=[*MODEL, *TARGET, "controls", "layer"],
    references={"encoding_fits": [*MODEL, *TARGET, "layer"]},
)

table(
    "banded_fits",
    "What each of several models adds to a banded ridge regression on the others",
    job_key(),
    *labels(TARGET),
    text("models", "The models that were fitted together"),
    integer("position", "The band's place among them", 1),
    text("band", "One of them"),
    *_unique_variance("this band"),
    key=[*TARGET, "models", "position"],
    references={"targets": TARGET},
)
