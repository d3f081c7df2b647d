"""The sentences of Methods that searchlights and time courses share."""

import math
from collections.abc import Iterator

from alignbase.labelled.items import FEWER_PERMUTATIONS, PERMUTABLE_SHARE
from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import series
from alignbase.report.prose import every, n_orders, permuted
from alignbase.report.run import Run


def other_measures(rows: list[Record]) -> Iterator[str]:
    used = grouped(rows, "measure")
    others = [own for name, own in declared_measures().items() if (name,) in used and own is not PRIMARY]
    if others:
        yield f"The same was done with {series(own.description for own in others)}."
    if any(own.similarity and not own.similarity.is_centred for own in others):
        yield "The tests of a cosine left out the product of the two RDMs' means, which any model has."


def map_tests(run: Run, rows: list[Record], places: str) -> Iterator[str]:
    """Describe the tests of some rows, each of which has `controls`, `p` and `p_participants`."""
    controlled = [row for row in rows if row["controls"]]
    if names := every(row["controls"] for row in controlled):
        yield f"Partial Spearman correlations were computed in the same way, given {names}."
    n_draws = min(run.record["permutations"], FEWER_PERMUTATIONS)
    if tested := [row for row in rows if row["p"] is not None]:
        designs = run.designs_of(tested)
        yield (
            f"One-sided p-values for new items are those of the maximum over {places} and layers in "
            f"{n_orders(designs, n_draws)} permutations{permuted(designs)} [@nichols2002]."
        )
        if sparse := every(_sparse_models(run, tested)):
            yield f"Since {sparse} lacked many pairs, the items were resampled there, for the maximum t."
    if any(row["p_participants"] is not None for row in rows):
        yield (
            f"Those for new participants come from flipping the signs of the participants' scores, with the "
            f"maximum t over {places} and layers."
        )
    if any(row["p"] is not None for row in controlled):
        yield (
            "In the tests of partial correlations, any curved relation with the controls was removed too, "
            "and each score was divided by the ratio of its standard errors under resampled and permuted "
            "items."
        )


def _sparse_models(run: Run, rows: list[Record]) -> list[str]:
    sizes = run.sql(
        "SELECT model, min(n_pairs) AS n_pairs, n_items FROM rdm_hashes "
        "JOIN (SELECT run_id, model, input, count(*) AS n_items FROM items GROUP BY ALL) USING (run_id, "
        f"model, input) WHERE run_id = {run.id} GROUP BY model, n_items ORDER BY ALL"
    )
    used = grouped(rows, "model")
    return [
        row["model"]
        for row in sizes
        if (row["model"],) in used and row["n_pairs"] < PERMUTABLE_SHARE * math.comb(row["n_items"], 2)
    ]
