"""The study file's `[[contrasts]]`, and what they share with trends."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from alignbase.compute.analyses.participant_facts import PARTICIPANTS
from alignbase.errors import InputError, listing
from alignbase.ingest.study.fields import (
    OR_ONE,
    Fact,
    Facts,
    MeasureName,
    Name,
    OneOrMore,
    Table,
    check_names,
)
from alignbase.ingest.study.model_settings import Family
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.measures.measure import Measure


class Side(Table):
    model: OneOrMore = Field((), description="The models to average over.")
    family: Family | None = Field(None, description="The models of this family.")
    tags: dict[Name, Facts] = Field({}, description="The models that have these tags.")
    input: Name | None = Field(None, description="What they saw, if they saw several inputs.")
    target: OneOrMore = Field((), description="The targets to average over. Default: the only one.")
    condition: Name | None = Field(None, description="Their condition, if they have several.")
    participants: dict[Name, Annotated[Facts, Field(min_length=1)]] = Field(
        {}, description="The participants who have these facts. Default: all."
    )
    layers: Annotated[tuple[Annotated[int, Field(ge=1)] | Literal["early", "late"], ...], OR_ONE] = Field(
        (),
        validation_alias=AliasChoices("layers", "layer"),
        description="The layers to pick from. Default: all.",
    )

    def __str__(self) -> str:
        words = [", ".join(self.model) or " ".join(filter(None, ["the", self.family, "models"]))]
        if self.tags:
            words.append(f"with {_conditions(self.tags)}")
        layers = [f"layer {layer}" if isinstance(layer, int) else f"{layer} layers" for layer in self.layers]
        if details := ", ".join(filter(None, [self.input, *layers])):
            words.append(f"({details})")
        if where := ", ".join(filter(None, [*self.target, self.condition])):
            words.append(f"on {where}")
        if self.participants:
            words.append(f"in those with {_conditions(self.participants)}")
        return " ".join(words)

    def models_in(self, study: StudySpec) -> list[str]:
        """List the models that it names, and that have its tags."""
        return [
            name
            for name in dict.fromkeys(self.model or study.models)
            if name in study.models
            and all(study.models[name].tags.get(tag) in values for tag, values in self.tags.items())
        ]

    def targets_in(self, study: StudySpec) -> list[str]:
        return list(dict.fromkeys(self.target or study.target_names))

    def has_target(self, study: StudySpec, target: TargetSpec) -> bool:
        condition = target.condition or "default"
        return target.name in self.targets_in(study) and self.condition in (None, condition)


def _conditions(wanted: Mapping[str, Sequence[Fact]]) -> str:
    return ", ".join(f"{name} = {' or '.join(map(str, values))}" for name, values in wanted.items())


class Claim(Table):
    """What a contrast and a trend have in common. Its `str` names it in messages."""

    name: Name = Field(description="The claim, as it should be reported.")
    measure: MeasureName = Field(PRIMARY.name, description="How models are scored.")
    paired: bool | None = Field(None, description="Whether the targets' participants are the same people.")

    @abstractmethod
    def sides_in(self, study: StudySpec) -> tuple[Side, ...]: ...

    def targets_in(self, study: StudySpec) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for side in self.sides_in(study) for name in side.targets_in(study)))

    def columns_in(self, study: StudySpec) -> list[str]:
        """List the columns of `[participants]` that it uses."""
        return [column for side in self.sides_in(study) for column in side.participants]

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            name = str(self)
            raise InputError(f"{name[0].upper()}{name[1:]}: {str(error).removesuffix('.')}.") from error

    def measure_in(self, study: StudySpec) -> Measure:
        """Return its measure. Without one, targets of triplets and of time series take their own."""
        named = [target for target in study.targets if {*target.names} & {*self.targets_in(study)}]
        measures = declared_measures()
        for key, form in (
            ()
            if "measure" in self.model_fields_set
            else (("triplets", "triplets"), ("time_series", "channels"))
        ):
            if all(getattr(target, key) for target in named):
                return next(
                    measure for measure in measures.values() if measure.is_default and measure.target == form
                )
        return measures[self.measure]


class ContrastSpec(Claim):
    a: Side = Field(description="The side that is expected to be higher.")
    b: Side = Field(description="The other side.")
    statistic: Literal["score", "depth"] = Field("score", description="The best score, or the mean depth.")

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        if self.a == self.b:
            raise ValueError("`a` and `b` are the same")
        return self

    def __str__(self) -> str:
        return f"contrast {self.name!r}"

    def sides_in(self, study: StudySpec) -> tuple[Side, ...]:
        return self.a, self.b


CONTRASTS: Section[tuple[ContrastSpec, ...]] = Section("contrasts", tuple[ContrastSpec, ...], ())


def check_contrasts(study: StudySpec) -> None:
    check_claims(study, CONTRASTS.of(study), "contrasts")


def check_claims(study: StudySpec, claims: Sequence[Claim], section: str) -> None:
    for name, count in Counter(claim.name for claim in claims).items():
        if count > 1:
            raise ValueError(f"two {section} are called {name!r}")
    for claim in claims:
        where = str(claim)
        for side in claim.sides_in(study):
            if side.participants and not PARTICIPANTS.of(study):
                raise ValueError(f"{where} chooses `participants`: add `[participants]` with its `file`")
            check_names(where, side.model, set(study.models))
            check_names(where, side.target, study.target_names)
            check_names(where, filter(None, [side.input]), study.input_names)
            if not side.target and len(study.target_names) != 1:
                raise ValueError(
                    f"{where}: each side needs a `target`, one of {listing(sorted(study.target_names))}"
                )
            if not side.models_in(study):
                raise ValueError(f"{where}: no model has the tags of {str(side)!r}")
        measure = claim.measure_in(study)
        if measure.fitted_by and not getattr(study, measure.fitted_by):
            raise ValueError(f"{where} needs {measure.method}: add `[{measure.fitted_by}]`")
        for side in claim.sides_in(study) if measure.takes_vectors else ():
            # Which models are of a family is known only once they are found.
            if not side.family and any(study.models[name].rdms for name in side.models_in(study)):
                raise ValueError(f"{where}: {side} has ready-made RDMs, and {measure.name} needs vectors")
