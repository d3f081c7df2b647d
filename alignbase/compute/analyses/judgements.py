"""How well people agree with each other in their judgements: on triplets, and on lists of pairs."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given, Hashed, StoredTables
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Input, Outputs
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.resampling import Resampling
from alignbase.compute.stats.numerics.frames import to_frame
from alignbase.hashing import hash_value
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.items import positions
from alignbase.labelled.triplets import Triplets


def _triplets(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets_with("triplets"):
        yield Case(target.labels, {"choices": target.source.request("triplets")})


def _triplets_cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    """Estimate all passes over the choices: for the ceiling, each layer's accuracy, and its controls."""
    if "triplets" in target.outline.forms:
        n_choices = target.n_pairs
        n_controls = sum(map(len, target.outline.spec.controls))
        has_raters = target.outline.has_raters
        a_layer = 0.01 + n_choices * ((3e-7 if has_raters else 9e-8) + 2e-7 * n_controls)
        yield Cost(
            f"the triplets of {target.name}",
            seconds=4.5e-6 * n_choices + a_layer * target.n_layers,
            memory=((400 if has_raters else 200) + 24 * n_controls * target.deepest) * n_choices
            + 16 * target.n_possible_pairs * target.deepest,
            remedy="Take a `subset` of the items.",
        )


@analysis(
    "triplet-ceiling",
    version=1,
    title="Noise ceilings",
    tables=["triplet_ceilings"],
    cases=_triplets,
    cost=_triplets_cost,
)
def ceiling(choices: Triplets) -> Outputs:
    return {"triplet_ceilings": stats.triplet_ceiling(choices).with_columns(task=pl.lit(choices.task))}


def _pair_lists(pairings: Pairings) -> Iterator[Case]:
    store = pairings.context.scheduler.workspace.store
    for target in pairings.targets:
        stored = target.source.stored
        read = store.find(stored.parts[0].made_by or "")
        if read and "ratings" in read.outputs:
            arguments = {
                "read": StoredTables([read], ["ratings", "items", "pair_list"]),
                "items": Hashed(stored.items, Input(hash_value(stored.items))),
                "seed": Given(pairings.study.seed),
            }
            yield Case(target.labels, arguments)


@analysis("rater-agreement", version=1, title="Reliability", tables=["rated_pairs"], cases=_pair_lists)
def rater_agreement(read: list[Outputs], items: list[str], seed: int) -> Outputs:
    (tables,) = read
    is_used = np.zeros(len(tables["items"]), dtype=bool)
    is_used[positions(tables["items"]["item"].to_list(), items)] = True
    is_used_pair = np.outer(is_used, is_used)[~np.tri(len(is_used), dtype=bool)]
    rows = tables["ratings"].filter(is_used_pair[tables["ratings"]["pair"].to_numpy()])
    _, pair = np.unique(rows["pair"].to_numpy(), return_inverse=True)
    _, rater = np.unique(rows["participant"].to_numpy(), return_inverse=True)
    stream = Resampling(0, 0, seed).stream("raters", 0)
    row = to_frame(
        n_ratings=rows["count"].sum(),
        n_raters=rows["participant"].n_unique(),
        n_pairs=rows["pair"].n_unique(),
        reliability=stats.split_half_reliability(pair, rater, rows["value"].to_numpy(), stream),
    )
    return {"rated_pairs": row.hstack(tables["pair_list"])}
