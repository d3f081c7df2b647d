"""Planned contrasts and trends."""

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
from alignbase.schema.tables.rsa import difference_tests, interval, labels

table(
    "planned_contrasts",
    "The study's contrasts, before any correction",
    job_key(),
    text("name", "The contrast's name in the study"),
    text("variant", "The variant of [robustness]; '' for the study as it is"),
    integer("position", "The contrast's place in the study file", 1),
    text("a", "The first side's models, layers and targets"),
    text("b", "The second side's"),
    text(
        "statistic", "The best 'score', or the mean 'depth' of the layers that fit", values=["score", "depth"]
    ),
    *labels(["measure"]),
    correlation("value_a", "The statistic, averaged over the first side"),
    correlation("value_b", "The statistic, averaged over the second side"),
    number("difference", "value_a minus value_b", -2, 2),
    *interval("the adjusted difference"),
    probability("p", "Two-sided bootstrap p-value, uncorrected"),
    *difference_tests(),
    integer("n_items", "The fewest items of any of its targets", 2, optional=True),
    integer(
        "n_participants", "The fewest participants of any of its targets that has several", 1, optional=True
    ),
    integer("paired_participants", "Participants who were taken to be in all of its targets", optional=True),
    text("reason", "Why there is no result", optional=True),
    added(
        text(
            "compared",
            "The targets' 'group scores', or the means of people's 'own scores'",
            optional=True,
            values=["group scores", "own scores"],
        )
    ),
    added(integer("n_participants_a", "The people whose own scores are the first side", 1, optional=True)),
    added(integer("n_participants_b", "The people whose own scores are the second side", 1, optional=True)),
    key=["name", "variant"],
)

table(
    "contrast_values",
    "Each person's value in the contrasts of own scores",
    job_key(),
    text("name", "The contrast's name in the study"),
    text("variant", "The variant of [robustness]; '' for the study as it is"),
    text("side", "The side of the contrast", values=["a", "b"]),
    text("participant", "The participant's name in the side's target"),
    number("value", "Their score at the side's best layer, or their own mean depth", -1, 1, optional=False),
    key=["name", "variant", "side", "participant"],
    references={"planned_contrasts": ["name", "variant"]},
)

table(
    "planned_trends",
    "The study's trends, before any correction",
    job_key(),
    text("name", "The trend's name in the study"),
    integer("position", "The trend's place in the study file", 1),
    text("side", "The models, layers, targets and participants whose scores it takes"),
    text("variable", "The column of [participants], or the tag of the models"),
    text("across", "What its points are", values=["participants", "models"]),
    *labels(["measure"]),
    correlation("rho", "Spearman's correlation of the scores with the variable"),
    correlation("ci_low", "The lower end of the 95% interval of rho"),
    correlation("ci_high", "The upper end of the 95% interval of rho"),
    probability("p", "Two-sided p-value, uncorrected"),
    probability("p_items", "Two-sided p-value, for new items only, uncorrected"),
    probability("p_participants", "Two-sided p-value, for new participants only, uncorrected"),
    integer("n", "The number of participants or models", 4, optional=True),
    integer("n_left_out", "Those who lack the variable, a score or one of the targets", optional=True),
    text("reason", "Why there is no result", optional=True),
    key=["name"],
)

table(
    "trend_values",
    "The points of each trend",
    job_key(),
    text("name", "The trend's name in the study"),
    text("point", "The participant or the model"),
    number("amount", "Its value of the trend's variable", optional=False),
    number(
        "score",
        "A person's own score, or a model's best score without the luck of picking layers",
        -2,
        1,
        optional=False,
    ),
    key=["name", "point"],
    references={"planned_trends": ["name"]},
)
