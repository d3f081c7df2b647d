"""The whole audit: from embeddings to the rows of every result table."""

from collections.abc import Iterable

import polars as pl

from alignbase.compute.stats.shapes.category import AuditOptions, Category, measure_category
from alignbase.compute.stats.shapes.gate import add_substitutes, add_verdicts
from alignbase.compute.stats.shapes.summaries import AuditResults, summarise
from alignbase.ingest.tables.vocabulary import Vocabulary


def analyse(
    categories: Iterable[Category], vocabulary: Vocabulary, options: AuditOptions
) -> dict[str, pl.DataFrame]:
    """Run the shape audit's statistics on the embeddings of all categories.

    Parameters
    ----------
    categories : iterable of Category
        All have the same encoders. They are read one at a time, so a generator saves memory.
    vocabulary : dict of str to tuple of Axis
        Each category's pairs of adjectives.
    options : AuditOptions
        The seed, and the numbers of draws and of components.

    Returns
    -------
    dict of str to DataFrame
        The rows of each `audit_*` table of results.

    References
    ----------
    Bux, Rios, Scholtes and Menzel. arXiv 2608.25876.
    """
    measured = {}
    encoders = []
    for category in categories:
        measured[category.name] = measure_category(category, vocabulary, options)
        encoders = list(category.encoders)
    parts = list(measured.values())
    frames = {name: pl.concat(part.frames[name] for part in parts) for name in parts[0].frames}
    cosines = pl.concat(part.cosines for part in parts)

    key = ["category", "axis"]
    bipolar = frames["convergence"].filter(prompt="bipolar")
    results = AuditResults(
        encoders=encoders,
        vocabulary=vocabulary,
        convergence=frames["convergence"],
        axes=frames["diagnostics"].join(
            bipolar.select(*key, "shared_core"), on=key, how="left", maintain_order="left"
        ),
        pairs=frames["encoder_pairs"].join(
            bipolar.drop_nulls("rho").select(*key, "tier"), on=key, maintain_order="left"
        ),
        cosines=cosines,
        core_intervals={name: part.core_interval for name, part in measured.items()},
    )
    similarity = {name: part.similarity for name, part in measured.items()}
    frames |= {
        "convergence": add_substitutes(add_verdicts(frames["convergence"]), similarity),
        "summaries": summarise(results),
    }
    return {f"audit_{name}": frame for name, frame in frames.items()}
