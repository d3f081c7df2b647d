"""Measures that fit weights to some items' distances, and score the pairs of the other items."""

from collections.abc import Callable
from typing import Any

from alignbase.compute import stats
from alignbase.compute.stats.rsa.similarity import PEARSON
from alignbase.labelled.items import UNITS_IN_A_PAIR_FOLD
from alignbase.measures.measure import FITTED_RSA, Measure, declare


def _declare(name: str, label: str, description: str, scorer: Callable[..., Any], **more: Any) -> Measure:
    return declare(
        Measure(
            name,
            label,
            description,
            target="rdms",
            scorer=scorer,
            ceiling=lambda *arguments: stats.noise_ceiling(PEARSON, *arguments),
            min_units=3 * UNITS_IN_A_PAIR_FOLD,
            method=FITTED_RSA,
            has_own_table=True,
            order=25,
            **more,
        )
    )


def _reweighting_operations(n_items: int, width: int) -> float:
    """Count those of 15 fits, which are repeated among few items, by the cheaper of the two solvers."""
    by_gram = (2 * n_items + 1000) * width**2 + 4 * n_items**2 * width
    return 15 * min(400 / n_items + 1, 5) * min(by_gram, 100 * n_items**2 * width)


REWEIGHTED = _declare(
    "reweighted",
    "Reweighted r",
    "feature-reweighted RSA [@kaniuth2022]",
    lambda *arguments, **options: stats.score_reweighted(*arguments, **options),
    model="embeddings",
    takes_distance=True,
    operations=_reweighting_operations,
)
LAYER_MIXTURE = _declare(
    "layer-mixture",
    "r of the layer mixture",
    "a mixture of the layers' RDMs [@khalighrazavi2014]",
    lambda *arguments: stats.score_layer_mixtures(*arguments),
    model="rdms",
    joins_layers=True,
    operations=lambda n_items, _: 2000 * n_items**2,
)
