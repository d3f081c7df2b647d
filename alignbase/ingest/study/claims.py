"""What a study file says of its items' facts, and of the models and targets that it uses as predictors."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from alignbase.ingest.study.fields import Codes, Name, OneOrMore, Table, as_list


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
