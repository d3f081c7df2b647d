"""The shape audit: objects, agreement among encoders, verdicts and summaries."""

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
    table,
    text,
)

_TIERS = ["geometric", "affective", "irrelevant"]
_VERDICTS = ["expose", "provisional", "withhold"]
_AXIS = ["category", "axis"]
_OBJECT = ["category", "object"]
_LABELS = {
    "category": "The category of objects",
    "axis": "The adjective pair, as positive-negative",
    "object": "The object's path in its category's folder, without the suffix",
    "encoder": "The model's name in the study",
    "encoder_a": "The encoder that comes first in the study",
    "encoder_b": "The encoder that comes later",
}


def _labels(*names: str) -> list[sa.Column[Any]]:
    return [text(name, _LABELS[name]) for name in names]


def _pair() -> list[sa.Column[Any]]:
    return [
        text("tier", "Geometric and irrelevant axes are the positive and negative controls", values=_TIERS),
        text("positive", "The adjective at the high end"),
        text("negative", "The adjective at the low end"),
        flag("shared_core", "Whether it is an affective axis that all categories have"),
    ]


def _convergence() -> sa.Column[Any]:
    return correlation("rho", "Convergence: Spearman's ρ across objects, averaged over encoder pairs")


table(
    "audit_encoders",
    "The encoders whose agreement an audit measured",
    job_key(),
    *_labels("encoder"),
    integer("features", "The size of its joint space", 1),
    key=["encoder"],
    references={"models": ["encoder=model"]},
)

table(
    "audit_objects",
    "Every object of the audited categories, used or not",
    *_labels(*_OBJECT),
    text(
        "status",
        "'used', or the kind of reason why not",
        values=["used", "unreadable", "duplicate", "not sampled"],
    ),
    text("reason", "Why it was left out", optional=True),
    artifact("views", "The hash of a Parquet file with its pictures, in columns view and png", optional=True),
    key=_OBJECT,
)

table(
    "audit_convergence",
    "How far encoders agree on each axis in each category, and the verdict on it",
    job_key(),
    *_labels(*_AXIS),
    text("prompt", "How the adjectives were worded", values=["bipolar", "single-pole", "template"]),
    *_pair(),
    integer("objects", "Objects ranked"),
    integer("encoders", "Encoders that ranked them", 1),
    _convergence(),
    correlation("ci_low", "The lower end of the 95% percentile interval from resampling objects"),
    correlation("ci_high", "The upper end of that interval"),
    integer("degenerate_draws", "Bootstrap draws in which convergence was undefined", optional=True),
    integer("controls", "The category's other irrelevant axes, which the default gate compares it with"),
    correlation("null_median", "The median convergence of those controls"),
    correlation("null_max", "The highest convergence among those controls"),
    probability("p", "(1 + controls that converge at least as well) / (1 + controls)"),
    text(
        "gate", "The default verdict; models agreeing is not human judgement", optional=True, values=_VERDICTS
    ),
    correlation("null_mean", "The paper's null: the mean of the irrelevant tier over all categories"),
    text("gate_paper", "The verdict by the paper's rule", optional=True, values=_VERDICTS),
    text("substitute", "For an axis that is not exposed, an exposed one of close meaning", optional=True),
    correlation("substitute_cosine", "The mean cosine between the two; if negative, the poles are swapped"),
    text("reason", "Why there is no convergence or no verdict", optional=True),
    added(
        correlation(
            "substitute_rho",
            "Spearman's ρ between the axis and its substitute across objects, averaged over encoders; "
            "negative if the poles are swapped, and empty if the order was never checked",
        )
    ),
    key=[*_AXIS, "prompt"],
    references={"audit_convergence": ["category", "substitute=axis", "prompt"]},
)

table(
    "audit_diagnostics",
    "What might explain each axis's convergence under bipolar prompts",
    job_key(),
    *_labels(*_AXIS),
    text(
        "tier",
        "Besides the three tiers: another category's axis ('foreign'), or a random direction",
        values=[*_TIERS, "foreign", "random"],
    ),
    _convergence(),
    number("reliability", "Corrected split-half reliability, averaged over encoders", 0, 1),
    number("corrected", "Convergence with each pair's ρ divided by √(r_e r_f); it can pass 1"),
    number(
        "alignment", "The share of the objects' variance, in the leading components, along the axis", 0, 1
    ),
    number("spread", "The standard deviation of the objects' scores, averaged over encoders", 0, 1),
    text("reason", "Why a figure is missing", optional=True),
    key=_AXIS,
)

table(
    "audit_encoder_pairs",
    "Each pair of encoders on each axis, under bipolar prompts",
    job_key(),
    *_labels(*_AXIS, "encoder_a", "encoder_b"),
    correlation("rho", "Spearman's ρ between the two encoders' scores, across objects"),
    key=[*_AXIS, "encoder_a", "encoder_b"],
    references={"audit_convergence": _AXIS, "audit_encoders": ["encoder_a=encoder"]},
)

table(
    "audit_reliability",
    "How well each encoder agrees with itself between two sets of views, under bipolar prompts",
    job_key(),
    *_labels(*_AXIS, "encoder"),
    correlation("split_half", "Spearman's r between scores from the odd and from the even views"),
    number("reliability", "2r / (1 + r), or 0 where r is not positive", 0, 1),
    key=[*_AXIS, "encoder"],
    references={"audit_convergence": _AXIS, "audit_encoders": ["encoder"]},
)

table(
    "audit_projections",
    "Where each encoder puts each object on each affective or geometric axis, under bipolar prompts",
    job_key(),
    *_labels(*_AXIS, "encoder", "object"),
    correlation("score", "The cosine between the object and the axis. Scales differ among encoders"),
    number("percentile", "The object's place in its category, from 0 (negative pole) to 100", 0, 100),
    key=[*_AXIS, "encoder", "object"],
    references={"audit_convergence": _AXIS, "audit_encoders": ["encoder"], "audit_objects": _OBJECT},
)

table(
    "audit_agreement",
    "How far encoders agree on one object's place on an axis",
    job_key(),
    *_labels(*_AXIS, "object"),
    number(
        "agreement", "1 − the mean gap between two encoders' percentiles / 100; about 2/3 by chance", 0, 1
    ),
    key=[*_AXIS, "object"],
    references={"audit_convergence": _AXIS, "audit_objects": _OBJECT},
)

table(
    "audit_summaries",
    "The figures of the analyses across axes, named as in published_figures",
    job_key(),
    text("analysis", "The analysis that the figure belongs to"),
    text("subject", "The tier, category, axis or encoder that it is about"),
    text("statistic", "What was measured"),
    number("value", "The figure"),
    text("reason", "Why there is no figure", optional=True),
    key=["analysis", "subject", "statistic"],
)

table(
    "published_encoders",
    "The encoders of the shape paper",
    *_labels("encoder"),
    integer("position", "Its place in the paper's tables", 1),
    text("weights", "The hub id of its weights"),
    key=["encoder"],
)

table(
    "published_axes",
    "The vocabulary of the shape paper",
    text("category", "The category that the pair is asked of; empty for all of them", optional=True),
    *_pair(),
    key=["category", "positive", "negative"],
)
