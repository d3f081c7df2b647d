"""Each participant's split-half reliability, where trials repeat."""

from collections.abc import Iterator

import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import GivenRecord
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.stats.inference.design import Design
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.crossnobis import Dissimilarity


def _with_trials(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets_with("trials"):
        if "trial" in target.source.stored.extra_dims:
            method = GivenRecord(pairings.study.dissimilarity(target.spec))
            design = GivenDesign(target.design.with_resampling(permutations=0, bootstrap=0))
            arguments = {"target": target.source.request("trials"), "method": method, "design": design}
            yield Case(target.labels, arguments, participants=target.participants)


@analysis("split-half", version=2, title="Reliability", tables=["split_halves"], cases=_with_trials)
def split_half(target: Embeddings, method: Dissimilarity, design: Design) -> Outputs:
    rows = [
        stats.split_half(trials, target.items, method, design.dependence).with_columns(participant=number)
        for number, trials in enumerate(target.arrays, 1)
    ]
    return {"split_halves": pl.concat(rows, how="diagonal_relaxed")}
