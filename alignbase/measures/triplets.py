"""The share of people's choices among three items that a layer's distances predict."""

from alignbase.compute import stats
from alignbase.measures.measure import Measure, declare

declare(
    Measure(
        "triplets",
        "Accuracy on triplets",
        "accuracy on triplets",
        model="rdms",
        target="triplets",
        scorer=lambda *arguments: stats.score_triplets(*arguments),
        bounds=(0, 1),
        chance=None,
        is_default=True,
        controlled=lambda *arguments: stats.controlled_choices(*arguments),
        method="accuracy on triplets",
        has_own_table=True,
        order=40,
    )
)
