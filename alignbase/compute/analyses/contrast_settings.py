"""The study file's `[[contrasts]]`."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from alignbase.errors import listing
from alignbase.ingest.study.fields import OR_ONE, Facts, MeasureName, Name, OneOrMore, Table, check_names
from alignbase.ingest.study.model_settings import Family
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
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
    layers: Annotated[tuple[Annotated[int, Field(ge=1)] | Literal["early", "late"], ...], OR_ONE] = Field(
        (),
        validation_alias=AliasChoices("layers", "layer"),
        description="The layers to pick from. Default: all.",
    )

    def __str__(self) -> str:
        words = [", ".join(self.model) or " ".join(filter(None, ["the", self.family, "models"]))]
        if self.tags:
            tags = (f"{name} = {' or '.join(map(str, values))}" for name, values in self.tags.items())
            words.append(f"with {', '.join(tags)}")
        layers = [f"layer {layer}" if isinstance(layer, int) else f"{layer} layers" for layer in self.layers]
        if details := ", ".join(filter(None, [self.input, *layers])):
            words.append(f"({details})")
        if where := ", ".join(filter(None, [*self.target, self.condition])):
            words.append(f"on {where}")
        return " ".join(words)

    def models_in(self, study: StudySpec) -> list[str]:
        """List the models that it names, and that have its tags."""
        return [
            name
            for name in dict.fromkeys(self.model or study.models)
            if all(study.models[name].tags.get(tag) in values for tag, values in self.tags.items())
        ]

    def targets_in(self, study: StudySpec) -> list[str]:
        return list(dict.fromkeys(self.target or study.target_names))


class ContrastSpec(Table):
    name: Name = Field(description="The claim, as it should be reported.")
    a: Side = Field(description="The side that is expected to be higher.")
    b: Side = Field(description="The other side.")
    statistic: Literal["score", "depth"] = Field("score", description="The best score, or the mean depth.")
    measure: MeasureName = Field(PRIMARY.name, description="How models are scored.")
    paired: bool | None = Field(None, description="Whether the targets' participants are the same people.")

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        if self.a == self.b:
            raise ValueError("`a` and `b` are the same")
        return self

    def targets_in(self, study: StudySpec) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.a.targets_in(study), *self.b.targets_in(study)]))

    def measure_in(self, study: StudySpec) -> Measure:
        """Return its measure. Without one, targets of triplets take their own."""
        named = [target for target in study.targets if {*target.names} & {*self.targets_in(study)}]
        measures = declared_measures()
        if "measure" not in self.model_fields_set and all(target.triplets for target in named):
            return next(
                measure
                for measure in measures.values()
                if measure.is_default and measure.target == "triplets"
            )
        return measures[self.measure]


CONTRASTS: Section[tuple[ContrastSpec, ...]] = Section("contrasts", tuple[ContrastSpec, ...], ())


def check_contrasts(study: StudySpec) -> None:
    contrasts = CONTRASTS.of(study)
    for name, count in Counter(contrast.name for contrast in contrasts).items():
        if count > 1:
            raise ValueError(f"two contrasts are called {name!r}")
    for contrast in contrasts:
        where = f"contrast {contrast.name!r}"
        for side in (contrast.a, contrast.b):
            check_names(where, side.model, set(study.models))
            check_names(where, side.target, study.target_names)
            check_names(where, filter(None, [side.input]), study.input_names)
            if not side.target and len(study.target_names) != 1:
                raise ValueError(
                    f"{where}: each side needs a `target`, one of {listing(sorted(study.target_names))}"
                )
            if not side.models_in(study):
                raise ValueError(f"{where}: no model has the tags of {str(side)!r}")
        measure = contrast.measure_in(study)
        if measure.fitted_by and not getattr(study, measure.fitted_by):
            raise ValueError(f"{where} needs {measure.method}: add `[{measure.fitted_by}]`")
        for side in (contrast.a, contrast.b) if measure.takes_vectors else ():
            # Which models are of a family is known only once they are found.
            if not side.family and any(study.models[name].rdms for name in side.models_in(study)):
                raise ValueError(f"{where}: {side} has ready-made RDMs, and {measure.name} needs vectors")
