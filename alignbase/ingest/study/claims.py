"""What a study file says about its claims: facts about items, controls, contrasts and robustness."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from alignbase.ingest.brain.participants import Pooling as ParticipantPooling
from alignbase.ingest.study.fields import (
    OR_ONE,
    Codes,
    Distance,
    EncodingMeasure,
    Facts,
    Measure,
    Name,
    OneOrMore,
    Table,
    as_list,
)
from alignbase.ingest.study.model_settings import Family, Pooling, known_pooling

MAX_VARIANTS = 200


class ItemsSpec(Table):
    file: str = Field(description="A table with a row of facts for each item.")
    column: str = Field("item", min_length=1, description="The header of the items' labels.")
    categorical: OneOrMore = Field((), description="Columns whose numbers are codes for categories.")
    continuous: OneOrMore = Field((), description="Columns whose small whole numbers are amounts.")
    missing: dict[Name, Codes] | Codes | None = Field(
        None, description="What stands for no value, in all columns or by column. Default: a blank, checked."
    )

    @property
    def described_columns(self) -> list[str]:
        """The columns that its keys name."""
        with_codes = list(self.missing) if isinstance(self.missing, dict) else []
        return [*self.categorical, *self.continuous, *with_codes]

    def missing_in(self, column: str) -> Codes | None:
        return self.missing.get(column) if isinstance(self.missing, dict) else self.missing

    @model_validator(mode="after")
    def _one_kind_each(self) -> Self:
        for column in set(self.categorical) & set(self.continuous):
            raise ValueError(f"{column!r} is listed as both `categorical` and `continuous`")
        return self


class Predictor(Table):
    """A control, or a part of a partition: a model's layers, or a target's mean RDM."""

    name: Name | None = Field(None, description="A model or else a target.")
    model: Name | None = Field(None, description="A model.")
    input: Name | None = Field(None, description="Its input. Default: the scored model's, or its only one.")
    layer: int | None = Field(None, ge=1, description="One of its layers. Default: all.")
    target: Name | None = Field(None, description="A target, in place of a model.")
    condition: Name | None = Field(None, description="Its condition, if it has several.")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        is_mixed = (self.target and (self.input or self.layer)) or (self.model and self.condition)
        if sum(map(bool, (self.name, self.model, self.target))) != 1 or is_mixed:
            raise ValueError("give a name, { model, input, layer } or { target, condition }")
        return self

    def __str__(self) -> str:
        details = [self.input, self.condition, self.layer and f"layer {self.layer}"]
        named = " ".join(map(str, filter(None, details)))
        return f"{self.name or self.model or self.target} ({named})".removesuffix(" ()")


def _as_sets(given: Any) -> Any:
    """A flat list is one set."""
    given = as_list(given)
    return (
        list(map(as_list, given))
        if any(isinstance(each, list | tuple) for each in given)
        else [given] * bool(given)
    )


PredictorSets = Annotated[
    tuple[Annotated[tuple[Predictor, ...], Field(min_length=1)], ...], BeforeValidator(_as_sets)
]


class Side(Table):
    model: OneOrMore = Field((), description="The models to average over.")
    family: Family | None = Field(None, description="The models of this family.")
    tags: dict[Name, Facts] = Field({}, description="The models that have these tags.")
    input: Name | None = Field(None, description="What they saw, if they saw several inputs.")
    target: OneOrMore = Field((), description="The targets to average over. Default: the only one.")
    condition: Name | None = Field(None, description="Their condition, if they have several.")
    layers: Annotated[tuple[Annotated[int, Field(ge=1)] | Literal["early", "late"], ...], OR_ONE] = Field(
        (),
        validation_alias=AliasChoices("layers", "layer"),
        description="The layers to pick from. Default: all.",
    )

    def __str__(self) -> str:
        tags = [f"{name} = {' or '.join(map(str, values))}" for name, values in self.tags.items()]
        who = ", ".join(self.model) or f"the {self.family or ''} models".replace("  ", " ")
        who += f" with {', '.join(tags)}" * bool(tags)
        layers = ", ".join(
            f"layer {each}" if isinstance(each, int) else f"{each} layers" for each in self.layers
        )
        details, where = ", ".join(filter(None, [self.input, layers])), [*self.target, self.condition]
        return f"{who} ({details})".removesuffix(" ()") + f" on {', '.join(filter(None, where))}" * any(where)


class ContrastSpec(Table):
    name: Name = Field(description="The claim, as it should be reported.")
    a: Side = Field(description="The side that is expected to be higher.")
    b: Side = Field(description="The other side.")
    statistic: Literal["score", "depth"] = Field("score", description="The best score, or the mean depth.")
    measure: Literal[Measure, EncodingMeasure] = Field("spearman", description="How models are scored.")
    paired: bool | None = Field(None, description="Whether the targets' participants are the same people.")

    @property
    def is_encoding(self) -> bool:
        return self.measure in get_args(EncodingMeasure)

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        if self.a == self.b:
            raise ValueError("`a` and `b` are the same")
        return self


def _varied_pooling(pooling: str) -> str:
    return known_pooling(pooling, (*get_args(Pooling), *get_args(ParticipantPooling)))


class RobustnessSpec(Table):
    distance: Annotated[tuple[Distance, ...], OR_ONE] = Field((), description="Distances for RDMs.")
    standardize: Annotated[tuple[bool, ...], OR_ONE] = Field((), description="Whether features are z-scored.")
    pooling: Annotated[tuple[Annotated[str, AfterValidator(_varied_pooling)], ...], OR_ONE] = Field(
        (), description="Poolings of tokens, of a picture's positions, or of participants."
    )
    measures: Annotated[tuple[Measure, ...], OR_ONE] = Field(
        (), validation_alias=AliasChoices("measures", "measure"), description="Measures."
    )

    @model_validator(mode="after")
    def _some_variants(self) -> Self:
        count = 1
        for _, choices in self:
            count *= len(set(choices)) or 1
        if not 1 < count <= MAX_VARIANTS:
            raise ValueError(f"its lists give {count} variants, and from 2 to {MAX_VARIANTS} are needed")
        return self
