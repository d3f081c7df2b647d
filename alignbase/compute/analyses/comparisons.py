"""Model against model, and family against family, from their scores on one target under one measure."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.model_pairs import ComparedTables, Families, all_models
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.pairings import Pairings

COMPARISON_VERSION = 8


def _targets(pairings: Pairings) -> Iterator[Case]:
    return all_models(pairings, pairings.results["score"], ComparedTables("scores", "layers", "comparisons"))


@analysis(
    "compare",
    version=COMPARISON_VERSION,
    title="Comparisons",
    tables=["comparisons"],
    cases=_targets,
    after=["score"],
)
def compare(scores: list[Outputs], families: Families) -> Outputs:
    models = [stats.LayerScores.from_frame(outputs["layers"]) for outputs in scores]
    rows = [stats.compare_all([[model] for model in models]).with_columns(analysis=pl.lit("models"))]
    members: dict[tuple[int, int], list[int]] = defaultdict(list)
    for number, (shown, family) in enumerate(families):
        if family is not None:
            members[shown, family].append(number)
    family_numbers = pl.Series([family for _, family in members])
    if family_numbers.n_unique() > 1:
        found = stats.compare_all([[models[number] for number in numbers] for numbers in members.values()])
        found = found.filter(family_numbers.gather(found["first"]) != family_numbers.gather(found["second"]))
        first_members = pl.Series([numbers[0] for numbers in members.values()])
        sides = {side: first_members.gather(found[side]) for side in ("first", "second")}
        rows.append(found.with_columns(**sides, analysis=pl.lit("families")))
    return {"comparisons": pl.concat(rows, how="diagonal_relaxed")}
