"""Measures of a decoder's predictions for held-out items."""

from alignbase.compute import stats
from alignbase.measures.measure import Measure, declare


def _declare(name: str, label: str, description: str) -> Measure:
    return declare(
        Measure(
            name,
            label,
            description,
            model="embeddings",
            target="trials",
            scorer=lambda fits, _, design, advance: stats.score_fits(fits, design, advance),
            bounds=(0, 1),
            chance=None,
            is_default=True,
            fitted_by="decoding",
            fits=(name,),
            method="decoding",
            has_own_table=True,
            order=35,
        )
    )


DECODING = _declare("decoding", "Pairwise accuracy", "the pairwise accuracy of decoding")
CLASSIFICATION = _declare("classification", "Balanced accuracy", "the balanced accuracy of classification")
