"""The tests against chance on an atlas's regions, corrected over those regions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.analysis import Case, Result, analysis
from alignbase.compute.engine.arguments import StoredTables
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.pairings import Pairings

_FAMILY = "model", "input", "condition", "measure"


def _families(pairings: Pairings) -> Iterator[Case]:
    atlases = {
        (target.labels["condition"], target.labels["target"]): target.source.atlas
        for target in pairings.targets
    }
    families: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for result in pairings.results["score"]:
        if atlas := atlases[result.labels["condition"], result.labels["target"]]:
            families[atlas, *(result.labels[name] for name in _FAMILY)].append(result)
    for (atlas, *shared), results in families.items():
        if len(results) > 1:
            yield Case(
                {"atlas": atlas, **dict(zip(_FAMILY, shared, strict=True))},
                {"regions": StoredTables([result.finished for result in results], ["tests"])},
                relabel=partial(_named, [result.labels["target"] for result in results]),
            )


def _named(targets: Sequence[str], rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(target=pl.Series(targets).gather(rows["region"])).drop("region")


@analysis(
    "regions",
    version=1,
    title="Correcting over regions",
    tables=["region_tests"],
    cases=_families,
    after=["score"],
)
def regions(regions: list[Outputs]) -> Outputs:
    tested = pl.Series(
        [number for number, outputs in enumerate(regions) if len(outputs["tests"])], dtype=pl.Int64
    )
    if tested.is_empty():
        return {"region_tests": pl.DataFrame({"region": tested})}
    rows = stats.correct_over_regions(
        [stats.RegionTests.from_frame(regions[number]["tests"]) for number in tested]
    )
    return {"region_tests": rows.with_columns(region=tested.gather(rows["region"]))}
