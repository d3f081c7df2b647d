"""Measures between a layer's vectors and each participant's responses."""

from collections.abc import Callable
from typing import Any

from alignbase.compute import stats
from alignbase.measures.measure import Measure, declare


def _declare(
    name: str, label: str, description: str, kernel: "Callable[..., stats.Kernel]", **more: Any
) -> None:
    declare(
        Measure(
            name,
            label,
            description,
            model="embeddings",
            target="embeddings",
            scorer=lambda *arguments, **options: kernel(**options).score(*arguments),
            layer_pairs=lambda *arguments, **options: kernel(**options).layer_pairs(*arguments),
            order=20,
            **more,
        )
    )


_declare("cka", "Linear CKA", "linear centred kernel alignment [@kornblith2019]", lambda: stats.CKA)
_declare(
    "cka-debiased",
    "Debiased linear CKA",
    "debiased linear centred kernel alignment [@kornblith2019; @song2012]",
    lambda: stats.DEBIASED_CKA,
)
_declare(
    "mutual-knn",
    "Mutual k-NN overlap",
    "the overlap of each item's {neighbours} nearest neighbours [@huh2024]",
    lambda neighbours: stats.mutual_neighbours(neighbours),
    bounds=(0, 1),
    options=("neighbours",),
    min_items=lambda neighbours: neighbours + 2,
)
_declare(
    "procrustes",
    "Procrustes similarity",
    "Procrustes similarity",
    lambda: stats.PROCRUSTES,
    bounds=(0, 1),
    remark="For Procrustes similarity they permute the fit before rotation, a lower bound.",
)
