"""The kinds of values that a study file's keys take."""

from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AllowInfNan,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StrictFloat,
    StrictInt,
    StringConstraints,
)

from alignbase.errors import listing
from alignbase.measures import declared_measures, optional_measures

Distance = Literal["cosine", "correlation", "euclidean"]
Name = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$", max_length=200)]
Fact = bool | int | float | str


def as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _one_of(known: Callable[[], Collection[str]]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known():
            raise ValueError(f"must be one of {listing(known(), 50)}, not {name!r}")
        return name

    return AfterValidator(check)


MeasureName = Annotated[str, _one_of(declared_measures)]
OptionalMeasure = Annotated[str, _one_of(optional_measures)]
OR_ONE = BeforeValidator(as_list)
OneOrMore = Annotated[tuple[Name, ...], OR_ONE]
Files = Annotated[tuple[str, ...], OR_ONE]
Facts = Annotated[tuple[Fact, ...], OR_ONE]
Codes = Annotated[tuple[StrictInt | Annotated[StrictFloat, AllowInfNan(False)] | str, ...], OR_ONE]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def refuse(table: BaseModel, keys: set[str], where: str) -> None:
    if given := sorted(keys & table.model_fields_set):
        raise ValueError(f"`{given[0]}` has no effect on {where}")


def check_names(where: str, names: Any, known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{where}: {name!r} is not one of {listing(sorted(known))}")
