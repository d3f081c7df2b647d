"""The study's planned trends: scores against a fact about the participants, or a tag of the models."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.claim_scores import (
    SCORED_BY,
    ClaimTest,
    People,
    StoredScores,
    load_members,
    stored_scores,
    trend_tests,
)
from alignbase.compute.analyses.contrast_members import MissingResultsError
from alignbase.compute.analyses.participant_facts import PARTICIPANTS, StudyPeople
from alignbase.compute.analyses.trend_settings import MIN_POINTS, TRENDS, TrendSpec, check_trends
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given, Hashed
from alignbase.compute.engine.job import Input, Outputs
from alignbase.compute.sources.files import StudyFiles
from alignbase.compute.sources.needs import TargetOutline
from alignbase.compute.sources.pairings import Pairings
from alignbase.errors import InputError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.study.spec import StudySpec


def _check_amounts(study: StudySpec, files: StudyFiles, targets: Sequence[TargetOutline]) -> None:
    for trend in TRENDS.of(study) if PARTICIPANTS.of(study) else ():
        with trend.named_in_errors():
            table = StudyPeople.read(study, files, trend.columns_in(study), [trend.variable])
            if not trend.tagged(study):
                amounts = table.facts.amounts(trend.variable)
                own = [target for target in targets if trend.of.has_target(study, target.spec)]
                rows = [set(table.rows(target.spec, target.people)) for target in own]
                chosen = set(np.flatnonzero(table.facts.matching(trend.of.participants))).intersection(*rows)
                _check_points(trend, amounts[list(chosen)])
            elif table.facts.has(trend.variable):
                raise InputError(
                    f"{trend.variable!r} is both a tag of the models and a column of {table.facts.path}. "
                    "Rename one of them"
                )


def _check_points(trend: TrendSpec, amounts: np.ndarray) -> None:
    known = amounts[~np.isnan(amounts)]
    if len(known) < MIN_POINTS or np.ptp(known) == 0:
        raise InputError(
            f"it needs {MIN_POINTS} participants who are in all of its targets and have a value of "
            f"{trend.variable!r}, and not all the same one. There are {len(known)}"
        )


def _trends(pairings: Pairings) -> Iterator[Case]:
    """If results are missing a trend still gets a row, so that the correction counts it."""
    study = pairings.study
    stored = stored_scores(pairings)
    for position, test in enumerate(trend_tests(pairings), 1):
        trend = test.claim
        assert isinstance(trend, TrendSpec)
        labels = {
            "name": trend.name,
            "position": position,
            "side": str(trend.of),
            "variable": trend.variable,
            "across": "models" if trend.tagged(study) else "participants",
            "measure": test.measure.name,
        }
        try:
            arguments, amounts = (_models if trend.tagged(study) else _participants)(test, trend, stored)
        except MissingResultsError as missing:
            reason = f"{missing} has no results under {test.measure.name}"
            pairings.context.rows.add("planned_trends", **labels, reason=reason)
            continue
        if left_out := [name for name, amount in amounts if amount is None]:
            pairings.context.say(f"  The {trend} leaves out {listing(left_out)}")
        values = [amount for _, amount in amounts]
        arguments["amounts"] = Hashed(values, Input(hash_value(values), file=test.sides.file))
        yield Case(labels, arguments, relabel=partial(_named, [name for name, _ in amounts]))


# Each point's name and amount. One that is left out has no amount.
_Amounts = list[tuple[str, float | None]]


def _models(test: ClaimTest, trend: TrendSpec, stored: StoredScores) -> tuple[dict[str, Any], _Amounts]:
    study = test.pairings.study
    members = test.sides.members
    models = [member.model.labels["model"] for member in members]
    names = list(dict.fromkeys(models))
    amounts: _Amounts = [(name, float(study.models[name].tags[trend.variable])) for name in names]
    amounts += [
        (name, None)
        for name in trend.of.models_in(study)
        if name not in names and trend.of.family in (None, test.pairings.context.models.family(name))
    ]
    return test.arguments(stored, members) | {"models": Given(list(map(names.index, models)))}, amounts


def _participants(test: ClaimTest, trend: TrendSpec, stored: StoredScores) -> tuple[dict[str, Any], _Amounts]:
    sides = test.sides
    assert sides.table is not None
    by_row = sides.table.facts.amounts(trend.variable)
    amounts: _Amounts = []
    for person, name in enumerate(sides.names(sides.members)):
        amount = by_row[sides.rows[person]]
        is_in_all = all(person in member.people.values() for member in sides.members)
        amounts.append((name, float(amount) if is_in_all and not np.isnan(amount) else None))
    return test.arguments(stored, sides.members) | {"models": Given(None)}, amounts


def _named(names: Sequence[str], frame: pl.DataFrame) -> pl.DataFrame:
    if "point" not in frame.columns:
        return frame
    return frame.with_columns(point=pl.Series(names, dtype=pl.String).gather(frame["point"]))


@analysis(
    "trend",
    version=1,
    title="Trends",
    tables=["planned_trends", "trend_values"],
    cases=_trends,
    section=TRENDS,
    check=check_trends,
    check_targets=_check_amounts,
    after=SCORED_BY,
)
def trend(
    scores: list[Outputs],
    layers: list[list[int]],
    people: People | None,
    models: list[int] | None,
    amounts: list[float | None],
) -> Outputs:
    """With `models`, which numbers each member's, the `amounts` are the models'. Otherwise the people's."""
    members = load_members(scores, layers, people)
    if models is None:
        found = stats.trend_over_participants(members, np.array(amounts, dtype=float))
    else:
        by_model: list[list[Any]] = [[] for _ in set(models)]
        for model, member in zip(models, members, strict=True):
            by_model[model].append(member)
        found = stats.trend_over_models(by_model, np.array(amounts, dtype=float))
    row = found["trend"]
    if "n" in row.columns:
        row = row.with_columns(n_left_out=len(amounts) - pl.col("n"))
    return {"planned_trends": row, "trend_values": found["points"]}
