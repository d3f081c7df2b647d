"""A `[[targets]]` table of a study file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from alignbase.errors import listing
from alignbase.ingest.brain.participants import Pooling
from alignbase.ingest.series.formats import series_axes_problem
from alignbase.ingest.study.array_settings import ArrayFiles
from alignbase.ingest.study.claims import (
    PredictorSets,
)
from alignbase.ingest.study.fields import (
    Facts,
    Files,
    Name,
    OneOrMore,
    Table,
    check_names,
    refuse,
)
from alignbase.ingest.study.recording_settings import TIME_KEYS, RecordingSettings
from alignbase.ingest.study.series_settings import SeriesSettings
from alignbase.labelled.crossnobis import WITH_NOISE, ResponseDistance
from alignbase.labelled.triplets import TripletTask

_OF_TIME_SERIES = {
    *("name", "condition", "inputs", "exclude_participants", "allow_identical", "controls", "partition"),
    *(
        "key",
        "axes",
        "channels",
        "crop",
        "decimate",
        "mask",
        "mesh",
        "atlas",
        "atlas_labels",
        "regions",
        "resample_masks",
    ),
    *SeriesSettings.model_fields,
}


def _dotted(name: Any) -> Any:
    """Let a path into a struct be a list, as `key` is."""
    return ".".join(map(str, name)) if isinstance(name, list) else name


class TrainedOn(Table):
    target: Name = Field(description="A target, or another condition of this one.")
    condition: Name | None = Field(None, description="Its condition, if it has several.")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"target": given} if isinstance(given, str) else given


class TargetSpec(ArrayFiles, RecordingSettings, SeriesSettings):
    name: Name = Field(description="The brain region, or any other name.")
    condition: Name | None = Field(
        None, description="What the participants saw. Default: `default`, or for a model what it saw."
    )
    responses: Files = Field((), description="Each participant's arrays, brain images or epochs.")
    triplets: Files = Field((), description="Tables of people's choices among three items.")
    task: TripletTask | None = Field(
        None, description="What `triplets` asked people for. Default: as the header says."
    )
    columns: dict[str, Annotated[str, BeforeValidator(_dotted)]] = Field(
        {}, description="The files' own names for the columns of trials, triplets or a list of pairs."
    )
    distance: ResponseDistance | None = Field(
        None, description="The distance for RDMs. Default: the study's."
    )
    made_with: Name | None = Field(
        None, description="How ready-made `rdms` were made, such as `Euclidean distance`. For the record."
    )
    pooling: Pooling | None = Field(
        None, description="Whether each participant's RDM is scaled before the mean. Default: raw, checked."
    )
    allow_identical: bool = Field(False, description="Keep participants whose data are identical.")
    model: Name | None = Field(None, description="One of the study's models, to compare the others with.")
    input: Name | None = Field(
        None, description="Which of that model's inputs. Default: the one that the scored model saw."
    )
    layer: int | None = Field(None, ge=1, description="Which of that model's layers. Default: the last.")
    inputs: OneOrMore | None = Field(None, description="The inputs to score against it. Default: all.")
    serial: bool | None = Field(
        None, description="Whether the rows are in the order of presentation. Default: as the data show."
    )
    subset: dict[Name, Facts] = Field({}, description="Keep the items with these values in `[items]`.")
    exclude_participants: Facts = Field((), description="Participants to leave out, by name or part of it.")
    controls: PredictorSets = Field((), description="Models or targets to hold constant; or several lists.")
    partition: PredictorSets = Field((), description="Two or three of them to split the variance among.")
    time_unit: Name | None = Field(
        None, description="What figures and the report call the unit of its times."
    )
    trained_on: TrainedOn | None = Field(
        None, description="The target that its encoding models and decoders are trained on. Default: itself."
    )

    @property
    def names(self) -> tuple[str, ...]:
        """The targets that it makes, as far as the study file tells."""
        whole = (self.name,) if self.searchlight_mm or not self.has_regions else ()
        return (*whole, *self.regions)

    @model_validator(mode="after")
    def _responses_fit(self) -> Self:
        if not (self.responses or self.rdms):
            refuse(self, {"time_unit"}, "anything but `responses` or `rdms` over time")
        if self.time_series:
            return self
        if not self.responses:
            unused = set(RecordingSettings.model_fields) - (TIME_KEYS if self.rdms else set())
            refuse(self, unused, "ready-made `rdms`" if self.rdms else "`triplets` or a `model` target")
            refuse(self, {"trained_on"}, "a target without `responses`")
        if not self.rdms:
            refuse(self, {"made_with"}, "anything but ready-made `rdms`")
        if self.distance in WITH_NOISE:
            refuse(self, {"standardize"}, f"{self.distance}, whose `noise` weighs the channels")
        else:
            refuse(self, {"noise"}, "a `distance` other than crossnobis and mahalanobis")
        if self.distance != "crossnobis" or self.noise in (None, "identity"):
            refuse(self, {"noise_runs"}, "anything but crossnobis with diagonal or shrinkage `noise`")
        if self.trials:
            refuse(self, {"items"}, "a target with `trials`, which give the items")
        return self

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.rdms, self.responses, self.time_series, self.triplets, self.model))) != 1:
            raise ValueError("give exactly one of `rdms`, `responses`, `time_series`, `triplets` and `model`")
        for each in (*self.controls, *self.partition):
            if len(set(each)) < len(each):
                raise ValueError(f"{listing(map(str, each))} names one model or target twice")
        if any(len(each) not in (2, 3) for each in self.partition):
            raise ValueError("a `partition` takes two or three models")
        if self.time_series:
            self._check_time_series()
        else:
            self._check_items()
        return self

    def _check_time_series(self) -> None:
        refuse(self, self.model_fields_set - _OF_TIME_SERIES, "`time_series`")
        if self.atlas and not self.has_regions:
            raise ValueError("the `atlas` of `time_series` must be an image")
        if problem := series_axes_problem(self.axes):
            raise ValueError(problem)

    def _check_items(self) -> None:
        if self.triplets:
            unused = {
                "axes",
                "distance",
                "standardize",
                "pooling",
                "allow_identical",
                "partition",
            }
            refuse(self, unused, "`triplets`")
        else:
            refuse(self, {"task"}, "anything but `triplets`")
        if self.model or self.triplets:
            refuse(self, {"serial"}, "`triplets` or a `model` target")
        if self.model or (self.rdms and self.axes):
            refuse(self, {"columns"}, "a `model` target, or `rdms` with `axes`")
        if self.responses:
            check_names("`columns`", self.columns, {"item", "run", "file", "order"})
        if self.model:
            unused = {"items", "key", "axes", "missing", "atlas", "distance", "pooling", "allow_identical"}
            refuse(self, unused | {"standardize", "exclude_participants"}, "a `model` target")
        else:
            refuse(self, {"input", "layer"}, "a target that is not a `model`")
        self._check_layout("participant")
