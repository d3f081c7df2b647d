"""The study file's `[[trends]]`."""

import math

from pydantic import Field

from alignbase.compute.analyses.contrast_settings import Claim, Side, check_claims
from alignbase.compute.analyses.participant_facts import PARTICIPANTS
from alignbase.errors import listing
from alignbase.ingest.study.fields import Name, check_names
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec

# Spearman's ρ of fewer points has no interval.
MIN_POINTS = 4


class TrendSpec(Claim):
    of: Side = Field(description="The models, layers, targets and participants whose scores are taken.")
    variable: Name = Field(alias="with", description="A column of [participants], or a tag of the models.")

    def __str__(self) -> str:
        return f"trend {self.name!r}"

    def tagged(self, study: StudySpec) -> list[str]:
        """List its models that have the variable as a tag. Without any, it is a trend over participants."""
        return [name for name in self.of.models_in(study) if self.variable in study.models[name].tags]

    def sides_in(self, study: StudySpec) -> tuple[Side, ...]:
        tagged = tuple(self.tagged(study))
        return (self.of.model_copy(update={"model": tagged}) if tagged else self.of,)

    def columns_in(self, study: StudySpec) -> list[str]:
        return [*super().columns_in(study), *([] if self.tagged(study) else [self.variable])]


TRENDS: Section[tuple[TrendSpec, ...]] = Section("trends", tuple[TrendSpec, ...], ())


def check_trends(study: StudySpec) -> None:
    for trend in TRENDS.of(study):
        check_names(str(trend), trend.of.model, set(study.models))
        if trend.tagged(study):
            _check_tags(study, trend)
        elif not PARTICIPANTS.of(study):
            tags = sorted({tag for name in trend.of.models_in(study) for tag in study.models[name].tags})
            raise ValueError(
                f"{trend}: {trend.variable!r} is no tag of its models, which have {listing(tags) or 'none'}. "
                "For a fact about people, add `[participants]` with its `file`"
            )
    check_claims(study, TRENDS.of(study), "trends")


def _check_tags(study: StudySpec, trend: TrendSpec) -> None:
    amounts = {name: study.models[name].tags[trend.variable] for name in trend.tagged(study)}
    if untagged := [name for name in trend.of.models_in(study) if trend.of.model and name not in amounts]:
        raise ValueError(f"{trend} names {listing(untagged)}, without the tag {trend.variable!r}")
    for name, amount in amounts.items():
        if isinstance(amount, bool | str) or not math.isfinite(amount):
            raise ValueError(
                f"{trend}: the {trend.variable} of model {name!r} is {amount!r}, and a trend needs a number. "
                "Write one without quotation marks. Groups are compared by [[contrasts]]"
            )
    if len(amounts) < MIN_POINTS or len(set(amounts.values())) < 2:
        raise ValueError(
            f"{trend} needs {MIN_POINTS} models with the tag {trend.variable!r}, and not all with one value. "
            f"It has {listing(amounts)}"
        )
