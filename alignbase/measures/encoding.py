"""Measures of an encoding model's predictions for held-out items."""

from typing import Any

from alignbase.compute import stats
from alignbase.measures.measure import Measure, declare


def _declare(name: str, label: str, description: str, **more: Any) -> Measure:
    return declare(
        Measure(
            name,
            label,
            description,
            model="embeddings",
            scorer=lambda fits, _, design, advance: stats.score_fits(fits, design, advance),
            is_default=True,
            fitted_by="encoding",
            method="encoding models",
            order=30,
            **more,
        )
    )


HELD_OUT_R = _declare(
    "encoding",
    "Held-out r",
    "the held-out r",
    target="channels",
    fits=("encoding", "series-encoding"),
    has_own_table=True,
)
PREDICTED_RSA = _declare(
    "encoding-rsa",
    "ρ of predicted RDMs",
    "Spearman's ρ of the predicted RDMs",
    target="trials",
    fits=("encoding",),
    is_secondary=True,
    suits=lambda design: not (design.folds and design.folds.hide_groups),
)
IDENTIFICATION = _declare(
    "identification",
    "Identification accuracy",
    "the identification accuracy",
    target="trials",
    fits=("encoding",),
    is_secondary=True,
    bounds=(0, 1),
    chance=None,
)
