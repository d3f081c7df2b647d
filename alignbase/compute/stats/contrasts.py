"""Planned contrasts between models, layers and targets, on draws that pair what the targets share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from alignbase.compute.stats.differences import difference_test, layer_estimates
from alignbase.compute.stats.encoding.contributions import Contributions
from alignbase.compute.stats.frames import Frames, to_frame
from alignbase.compute.stats.intervals import Estimates
from alignbase.compute.stats.kernels import score_arrays
from alignbase.compute.stats.resampling import Resampling
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.items import shared_keys

Unit = Literal["items", "participants"]
Scored = RDMs | Embeddings | Contributions


@dataclass(frozen=True)
class Member:
    """One model on one target, as a part of a contrast's side.

    Parameters
    ----------
    model : RDMs or Embeddings
        On the target's items. An encoding model's `Contributions` stand for both it and its target.
    target : int
        The target's place in the contrast's list.
    layers : sequence of int
        The layers that count, from 1.
    """

    model: Scored
    target: int
    layers: Sequence[int]


@dataclass(frozen=True)
class _GivenDraws(Resampling):
    counts: dict[str, np.ndarray] = field(default_factory=dict)

    def bootstrap_counts(self, unit: Unit, size: int) -> np.ndarray:
        return self.counts[unit]


def paired_counts(
    resampling: Resampling, unit: Unit, groups: Sequence[Sequence[Hashable]]
) -> list[np.ndarray]:
    """Draw from the union of several groups of items or participants, so that shared ones are paired.

    Parameters
    ----------
    resampling : Resampling
        The number of draws and their seed.
    unit : str
        "items" or "participants".
    groups : sequence of sequence
        Each group's labels. A group of one is not resampled.

    Returns
    -------
    list of ndarray, each (n_draws, n_labels)
        How often each draw holds each of a group's labels. No draw leaves a group empty.
    """
    union = dict.fromkeys(label for group in groups if len(group) > 1 for label in group)
    places = {label: place for place, label in enumerate(union)}
    columns = [[places[label] for label in group] for group in groups if len(group) > 1]
    stream, counts = (
        resampling.stream(unit, len(union)),
        np.zeros((resampling.bootstrap, len(union)), np.float32),
    )
    while np.any(empty := np.any([~counts[:, each].any(axis=1) for each in columns], axis=0)):
        counts[empty] = stream.multinomial(len(union), np.full(len(union), 1 / len(union)), empty.sum())
    drawn = (np.ascontiguousarray(counts[:, each]) for each in columns)
    return [next(drawn) if len(group) > 1 else np.ones((len(counts), 1), np.float32) for group in groups]


def contrast(
    a: Sequence[Member],
    b: Sequence[Member],
    targets: Sequence[Scored],
    participants: Sequence[Sequence[Hashable]],
    statistic: Literal["score", "depth"],
    measure: str,
    resampling: Resampling,
) -> pl.DataFrame:
    """Test the mean of a statistic over the members of one side against its mean over the other's.

    Parameters
    ----------
    a, b : sequence of Member
        The two sides.
    targets : sequence of RDMs or Embeddings
        Items that several have are paired by label.
    participants : sequence of sequence
        A label for each participant of each target. Those with equal labels are paired.
    statistic : str
        "score" is the best score among a member's layers. "depth" is their mean relative depth, from 0 for
        the model's first layer to 1 for its last, with the layers' positive scores as weights.
    measure : str
        One of `RDM_MEASURES` or `EMBEDDING_MEASURES`.
    resampling : Resampling
        The bootstrap's settings.

    Returns
    -------
    DataFrame
        One row of the table `planned_contrasts`, for `a` less `b`, with the tests of `difference_test`.
    """
    members = [*a, *b]
    items = shared_keys([target.items for target in targets])
    scored = _score(members, targets, {"items": items, "participants": participants}, measure, resampling)
    tables = [each["scores"].drop_nulls("score") for each in scored]
    n_people = min((len(each) for each in participants if len(each) > 1), default=1)
    row = {"n_items": min(each["scores"]["n_items"][0] for each in scored), "n_participants": n_people}
    row["paired_participants"] = len(set.intersection(*map(set, participants))) if n_people > 1 else 0
    if any(len(table) < (2 if statistic == "depth" else 1) for table in tables):
        needed = "fewer than two layers" if statistic == "depth" else "no layer"
        return to_frame(**row, reason=f"a model has {needed} with a score")
    depths = [
        (table["layer"].to_numpy() - 1) / max(len(member.model.names) - 1, 1)
        for table, member in zip(tables, members, strict=True)
    ]
    values = [
        _mean_depth(depth, table["score"].to_numpy())
        if statistic == "depth"
        else table["score"].to_numpy().max()
        for table, depth in zip(tables, depths, strict=True)
    ]
    first, second = np.mean(values[: len(a)]), np.mean(values[len(a) :])
    columns: dict[str, object] = {"value_a": first, "value_b": second, "difference": first - second}
    if resampling.bootstrap:
        design = resampling.design(min(map(len, items)), n_people)
        layers = [layer_estimates(each, design) for each in scored]
        if statistic == "depth":
            layers = list(map(_depth_estimates, depths, layers))
        columns |= difference_test(
            layers[: len(a)], layers[len(a) :], resampling.bootstrap_counts("items", len(set().union(*items)))
        )
        if min(map(len, participants)) == 1 and design.over == "both":  # one person says nothing of others
            del columns["p_participants"]
    return to_frame(**row, **columns)


def _score(
    members: Sequence[Member],
    targets: Sequence[Scored],
    labels: dict[Unit, Sequence[Sequence[Hashable]]],
    measure: str,
    resampling: Resampling,
) -> list[Frames]:
    """Score each member's layers, on the paired draws."""
    counts = {unit: paired_counts(resampling, unit, groups) for unit, groups in labels.items()}
    scored = {}
    for place, target in enumerate(targets):
        its_counts: dict[str, np.ndarray] = {unit: each[place] for unit, each in counts.items()}
        settings = _GivenDraws(
            0, resampling.bootstrap, resampling.seed, "both", resampling.neighbours, its_counts
        )
        own = [number for number, member in enumerate(members) if member.target == place]
        results = score_arrays([members[number].model for number in own], target, measure, settings)
        for number, frames in zip(own, results, strict=True):
            wanted = pl.col("layer").is_in(list(members[number].layers))
            scored[number] = {name: frames[name].filter(wanted) for name in ("scores", "draws")}
    return [scored[number] for number in range(len(members))]


def _mean_depth(depths: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Weigh the layers along the last axis. Where no score is positive, they all weigh the same."""
    weights = np.maximum(scores, 0) + 1e-12
    return (weights * depths).sum(axis=-1) / weights.sum(axis=-1)


def _depth_estimates(depths: np.ndarray, layers: Estimates) -> Estimates:
    draws = _mean_depth(depths, layers.values + layers.errors.transpose(0, 2, 1))
    return Estimates.of(_mean_depth(depths, layers.values[None]), draws[..., None], layers.design)
