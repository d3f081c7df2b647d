"""Scenarios for controls and contrasts on triplets."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist
from scipy.stats import zscore

from alignbase.compute import stats
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.triplets import Triplets
from benchmarks.simulation.judgements import choices_among, some_triplets
from benchmarks.simulation.study import Outcomes, Study, contrast_row

LAYERS = 4
TASKS = ("reference", "odd-one-out")
# Triplets for each item.
FEW = 5
MANY = 300
EVERYONE = [Triplets.names] * 2


def _controlled(study: Study, models: list[RDMs], control: RDMs, target: Triplets) -> list[pl.DataFrame]:
    return stats.controlled_choices(models, [control], target, study.design(target))


def _nothing_beyond_control(study: Study, per_item: int) -> Outcomes:
    """People choose by the control's distances alone."""
    space = study.remoteness() * study.features()
    control = study.labelled([space])
    noisy_copy = study.labelled([space + study.features() / 2 for _ in range(LAYERS)])
    # Without some noise, a monotone copy would have the control's own ranks, and so no score.
    curve = zscore(np.exp(zscore(pdist(space))))
    curved_copy = noisy_copy.with_values(curve + study.rng.normal(0, 0.3, noisy_copy.values.shape))
    models = {"a noisy copy": noisy_copy, "a curved copy": curved_copy, "unrelated": study.model(0, LAYERS)}
    for task in TASKS:
        target = choices_among(study, some_triplets(study, per_item), space, task)
        tables = dict(zip(models, _controlled(study, list(models.values()), control, target), strict=True))
        for name, rows in tables.items():
            yield f"{task}, a layer, {name}", "default", rows["p"][0]
            yield f"{task}, the best layer, {name}", "default", rows["p_best"].min()
        low, high = tables["unrelated"].select("ci_low", "ci_high").row(0)
        yield f"{task}, an unrelated interval misses 0", "default", float(low <= 0 <= high)


def few_triplets_with_controls(study: Study) -> Outcomes:
    yield from _nothing_beyond_control(study, FEW)


def many_triplets_with_controls(study: Study) -> Outcomes:
    yield from _nothing_beyond_control(study, MANY)


def _equal_sides(study: Study, per_item: int, task: str) -> Outcomes:
    """Two models are equally good on one target, and one of them is equally good on every target."""
    study = replace(study, measure="triplets")
    signal = study.features()
    far = study.remoteness()
    deep, flat = (study.model(signal, layers, np.sqrt(far)) for layers in (LAYERS, 1))
    shown = some_triplets(study, 3 * per_item // 2)
    third = len(shown) // 3
    first = choices_among(study, shown[: 2 * third], far * signal, task)
    second = choices_among(study, shown[third:], far * signal, task)
    yield "model against model", "default", contrast_row(*study.score([deep, flat], first))["p"]

    on_both = study.score_paired(deep, [first, second], EVERYONE)
    yield "two targets, half of the triplets the same", "default", contrast_row(*on_both)["p"]
    yield "the same, by depth", "default", contrast_row(*on_both, "depth")["p"]
    cut = study.n_items // 5
    overlapping = [first.select(first.items[cut:]), second.select(second.items[:-cut])]
    row = contrast_row(*study.score_paired(deep, overlapping, EVERYONE))
    yield "two targets, some of the items the same", "default", row["p"]


def few_triplet_contrasts(study: Study) -> Outcomes:
    yield from _equal_sides(study, FEW, "odd-one-out")


def many_triplet_contrasts(study: Study) -> Outcomes:
    yield from _equal_sides(study, MANY, "reference")


def triplet_claims_power(study: Study) -> Outcomes:
    """The control has half of the features that people choose by, and the model a noisy copy of all."""
    study = replace(study, measure="triplets")
    signal = study.features()
    known, _ = np.hsplit(signal, 2)
    model = study.model(1.5 * signal, LAYERS)
    for task in TASKS:
        target = choices_among(study, some_triplets(study, 50), signal, task)
        (rows,) = _controlled(study, [model], study.labelled([known]), target)
        yield f"{task}, a layer beyond the control", "default", rows["p"][0]
        yield f"{task}, a layer beyond the control", "mean", rows["score"][0]
        yield f"{task}, the best layer beyond the control", "default", rows["p_best"].min()
    guesses = choices_among(study, some_triplets(study, 50), signal / 3, target.task)
    row = contrast_row(*study.score_paired(model, [target, guesses], EVERYONE))
    yield "a target against a noisier one", "default", row["p"]
    yield "a target against a noisier one", "mean", row["difference"]
