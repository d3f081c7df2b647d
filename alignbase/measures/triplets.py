"""The share of people's choices among three items that a layer's distances predict."""

from alignbase.compute import stats
from alignbase.measures.measure import Controlled, Measure, declare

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
        controlled=Controlled(
            lambda *arguments: stats.controlled_choices(*arguments),
            "Correlation with choices",
            "On triplets, a controlled score is the partial correlation between an option's being passed "
            "over and the rank of its distance in the layer, given its ranks in the controls, all centred "
            "within each choice.",
        ),
        method="accuracy on triplets",
        has_own_table=True,
        order=40,
    )
)
