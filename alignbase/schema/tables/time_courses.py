"""Scores, ceilings and comparisons over time."""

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
from alignbase.schema.tables.rsa import PAIRING, TARGET, interval, labels, layer

_CURVE = [*PAIRING, "controls", "layer"]
_SIDES = ["model_a", "input_a", "model_b", "input_b"]


def _time() -> sa.Column[Any]:
    return number("time", "The time, in the unit of the files: seconds for MNE's", optional=False)


def _point() -> list[sa.Column[Any]]:
    return [
        job_key(),
        *labels(PAIRING),
        text("controls", "The models and targets whose ranks were regressed out of both sides"),
        layer(),
        _time(),
        correlation("score", "The measure against the participants' mean RDM, or the held-out r or accuracy"),
        probability("p", "One-sided p-value over items, corrected over times and layers"),
    ]


table(
    "time_scores",
    "Each layer's score at each time",
    *_point(),
    *interval("the score at this time alone"),
    probability("p_participants", "p from flipping the signs of the participants' scores, corrected alike"),
    correlation("participant_mean", "The mean of the per-participant scores"),
    number("ceiling", "For encoding: the r that the true responses would reach, from repeated trials", 0, 1),
    text("reason", "Why there is no score", optional=True),
    added(probability("chance", "For an accuracy, that of an unrelated model")),
    key=[*_CURVE, "time"],
    references={"models": ["model"], "targets": TARGET},
)

table(
    "peak_times",
    "When each layer's score is highest",
    *_point(),
    number("time_low", "The lower end of the 95% bootstrap interval of that time"),
    number("time_high", "The upper end of the 95% bootstrap interval of that time"),
    integer("n_items", "Items compared", 2),
    key=_CURVE,
    references={"time_scores": _CURVE},
)

table(
    "participant_courses",
    "Each layer's score for each participant at each time",
    job_key(),
    *labels(PAIRING),
    text("controls", "The models and targets whose ranks were regressed out of both sides"),
    layer(),
    text("participant", "The participant's name, from the file or its name"),
    _time(),
    correlation("score", "The measure for this participant alone"),
    key=[*_CURVE, "participant", "time"],
    references={"time_scores": [*_CURVE, "time"]},
)

table(
    "time_ceilings",
    "Noise ceilings at each time. They bound the mean of per-participant scores",
    job_key(),
    *labels(TARGET),
    _time(),
    integer("n_participants", "The participants whose RDM varies at this time"),
    correlation("lower", "Each participant against the pooled others, averaged"),
    correlation("upper", "Each participant against all pooled, averaged"),
    added(labels(["measure"])[0], released_value="spearman"),
    key=[*TARGET, "measure", "time"],
    references={"targets": TARGET},
)

table(
    "course_comparisons",
    "Two models' best layers at each time, corrected over time but not over pairs of models",
    job_key(),
    *labels([*TARGET, "measure"]),
    *(text(name, f"The {'first' if name[-1] == 'a' else 'second'} {name[:-2]}") for name in _SIDES),
    _time(),
    number("difference", "The first score minus the second", -2, 2),
    number("adjusted_difference", "The difference without the luck of picking layers", -2, 2),
    *interval("the adjusted difference, for all times at once"),
    probability("p", "Two-sided bootstrap p-value, by the maximum t statistic over time"),
    probability("p_items", "The same for new items only"),
    probability("p_participants", "The same for new participants only"),
    key=[*TARGET, "measure", *_SIDES, "time"],
    references={"targets": TARGET},
)
