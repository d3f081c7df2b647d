"""The study's planned contrasts, as they are and in each variant of `[robustness]`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.claim_scores import (
    SCORED_BY,
    People,
    contrast_tests,
    load_members,
    stored_scores,
)
from alignbase.compute.analyses.contrast_members import MissingResultsError
from alignbase.compute.analyses.contrast_settings import CONTRASTS, ContrastSpec, check_contrasts
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.pairings import Pairings
from alignbase.errors import listing

_OWN_VALUES = {"side": pl.String, "participant": pl.Int64, "value": pl.Float64}


def _contrasts(pairings: Pairings) -> Iterator[Case]:
    """If results are missing a contrast still gets a row, so that the correction counts it."""
    stored = stored_scores(pairings)
    for test in contrast_tests(pairings):
        contrast = test.claim
        assert isinstance(contrast, ContrastSpec)
        labels = {
            "name": contrast.name,
            "variant": test.variant,
            "position": CONTRASTS.of(pairings.study).index(contrast) + 1,
            "a": str(contrast.a),
            "b": str(contrast.b),
            "statistic": contrast.statistic,
            "measure": test.measure.name,
        }
        try:
            sides = test.sides
            arguments = test.arguments(stored, sides.members)
        except MissingResultsError as missing:
            reason = f"{missing} has no results under {test.measure.name}"
            pairings.context.rows.add("planned_contrasts", **labels, reason=reason)
            continue
        if not test.variant and (unchosen := sides.unchosen):
            pairings.context.say(f"  The {contrast} leaves out {listing(unchosen)}")
        arguments |= {
            "n_first": Given(len(sides.by_side[0])),
            "statistic": Given(contrast.statistic),
            "paired_participants": Given(sides.paired_participants),
        }
        names = [name for side in sides.by_side for name in sides.names(side)]
        yield Case(labels, arguments, participants=names)


@analysis(
    "contrast",
    version=3,
    title="Contrasts",
    tables=["planned_contrasts", "contrast_values"],
    cases=_contrasts,
    section=CONTRASTS,
    check=check_contrasts,
    after=SCORED_BY,
)
def contrast(
    scores: list[Outputs],
    layers: list[list[int]],
    people: People | None,
    n_first: int,
    statistic: Any,
    paired_participants: int,
) -> Outputs:
    """The first `n_first` members are side a, and the others side b."""
    members = load_members(scores, layers, people)
    sides = {"a": members[:n_first], "b": members[n_first:]}
    row = stats.contrast(sides["a"], sides["b"], statistic).with_columns(
        paired_participants=paired_participants,
        compared=pl.lit("group scores" if people is None else "own scores"),
    )
    values = []
    if people is not None and "reason" not in row.columns:
        # The case lists everyone's name as side a has it, and then as side b does.
        n_people = 1 + max(number for group in people for _, number in group)
        for place, (side, own_members) in enumerate(sides.items()):
            by_person = _own_values(own_members, statistic)
            values += [(side, place * n_people + person + 1, value) for person, value in by_person.items()]
            row = row.with_columns(pl.lit(len(by_person)).alias(f"n_participants_{side}"))
    return {"planned_contrasts": row, "contrast_values": pl.DataFrame(values, _OWN_VALUES, orient="row")}


def _own_values(side: Sequence[Any], statistic: str) -> dict[int, float]:
    """Average each person's value over the members that they are in."""
    values = defaultdict(list)
    for member in side:
        for person, value in zip(member.people, member.own_values(statistic), strict=True):
            values[person].append(value)
    return {person: float(np.mean(own)) for person, own in values.items()}
