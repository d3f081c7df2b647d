"""Measures between a layer's RDM and the mean of the participants' RDMs."""

from typing import Any

from alignbase.compute import stats
from alignbase.compute.stats.rsa import similarity
from alignbase.measures.measure import Controlled, Measure, declare


def _declare(
    name: str,
    label: str,
    description: str,
    between: similarity.Similarity,
    in_maps: bool = False,
    **more: Any,
) -> Measure:
    return declare(
        Measure(
            name,
            label,
            description,
            model="rdms",
            target="rdms",
            scorer=lambda *arguments: stats.score_rdms(between, *arguments),
            ceiling=lambda *arguments: stats.noise_ceiling(between, *arguments),
            layer_pairs=lambda *arguments: stats.rdm_layer_pairs(between, *arguments),
            similarity=between if in_maps else None,
            has_large_sample_methods=between.has_large_sample_methods,
            order=10,
            **more,
        )
    )


# The papers' measure. The views whose names do not start with "measure" show it alone.
PRIMARY = _declare(
    "spearman",
    "Spearman's ρ",
    "Spearman's ρ",
    similarity.SPEARMAN,
    in_maps=True,
    is_default=True,
    controlled=Controlled(
        lambda *arguments: stats.controlled_scores(*arguments),
        "Spearman's ρ",
        "For controlled scores we regressed the ranks of the controls' RDMs out of each layer's and the "
        "target's, and correlated the residuals.",
    ),
    has_own_table=True,
)
_declare("pearson", "Pearson's r", "Pearson's r", similarity.PEARSON, in_maps=True)
_declare("tau-a", "Kendall's τa", "Kendall's τa", similarity.TAU_A, slowness=60)
_declare("rho-a", "Spearman's ρa", "Spearman's ρa [@schutt2023]", similarity.RHO_A)
_declare("cosine", "Cosine similarity", "the cosine between RDMs", similarity.COSINE)
_declare(
    "whitened-cosine",
    "Whitened cosine",
    "the whitened cosine between RDMs [@diedrichsen2021]",
    similarity.WHITENED_COSINE,
    in_maps=True,
)
_declare(
    "whitened-pearson",
    "Whitened Pearson's r",
    "the whitened Pearson correlation [@diedrichsen2021]",
    similarity.WHITENED_PEARSON,
    in_maps=True,
)
