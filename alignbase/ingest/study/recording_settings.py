"""The keys of a target that say how its trials, images, epochs and time points are read and compared."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from alignbase.errors import listing
from alignbase.ingest.brain.images import IMAGE_SUFFIXES, is_image
from alignbase.ingest.brain.templates import TEMPLATES, template_named
from alignbase.ingest.study.fields import Facts, Files, Name, OneOrMore, Table, as_list, refuse
from alignbase.ingest.timing import Timing
from alignbase.labelled.noise import Noise

MAX_RADIUS_MM = 50
Span = tuple[FiniteFloat, FiniteFloat]
TIME_KEYS = {"times", "crop", "window", "smooth", "decimate"}


def _by_name(given: Any) -> Any:
    return given if isinstance(given, dict) else {str(name): name for name in as_list(given)}


class RecordingSettings(Table):
    trials: Files = Field((), description="Tables with the `item` and `run` of each row of the responses.")
    noise: Noise | None = Field(None, description="The noise covariance for crossnobis and Mahalanobis.")
    noise_runs: Literal["other", "all"] = Field(
        "other", description="The runs that crossnobis takes it from."
    )
    mask: Files = Field((), description="Images that mark the voxels or vertices to read.")
    atlas: str | None = Field(None, description="An image of regions, or a network in Pereira's files.")
    atlas_labels: str | None = Field(None, description="A table with each region's `index` and `name`.")
    regions: Annotated[dict[Name, Facts], BeforeValidator(_by_name)] = Field(
        {}, description="The atlas's regions to take, or names for unions of them. Default: all."
    )
    resample_masks: bool = Field(False, description="Move masks and atlases to the responses' grid.")
    mesh: Files = Field((), description="The vertices' mesh: a name such as fsaverage5, or surface files.")
    searchlight_mm: float | None = Field(None, gt=0, le=MAX_RADIUS_MM, description="A searchlight's radius.")
    channels: OneOrMore = Field((), description="The types or names of the sensors to take from epochs.")
    times: Span | None = Field(None, description="The first and last time, for files that give none.")
    crop: Span | None = Field(None, description="The span of time to keep.")
    window: Span | None = Field(None, description="A span of time to average, which leaves no time axis.")
    smooth: FiniteFloat | None = Field(None, gt=0, description="The width of a sliding mean over time.")
    decimate: int | None = Field(None, ge=1, description="Average each run of this many time points.")

    @property
    def has_regions(self) -> bool:
        """Whether its `atlas` is an image, each of whose regions becomes a target."""
        return bool(self.atlas and is_image(Path(self.atlas)))

    @property
    def template(self) -> str | None:
        """The standard mesh that `mesh` names, if it does."""
        return template_named(self.mesh[0]) if len(self.mesh) == 1 else None

    @property
    def timing(self) -> Timing:
        return Timing(**{key: getattr(self, key) for key in TIME_KEYS})

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        for name in () if self.template else self.mesh:
            if not re.search(r"[./\\*]", name):
                raise ValueError(
                    f"`mesh` is one of {listing(TEMPLATES)}, or else surface files, not {name!r}"
                )
        if not self.has_regions:
            refuse(
                self,
                {"atlas_labels", "regions"},
                f"a target whose `atlas` is not an image: {', '.join(IMAGE_SUFFIXES)}",
            )
        if not (self.mask or self.has_regions):
            refuse(self, {"resample_masks"}, "a target without a `mask` or an `atlas`")
        if self.window:
            refuse(self, {"crop", "smooth", "decimate"}, "the mean over a `window`")
        for key in ("times", "crop", "window"):
            if (span := getattr(self, key)) and span[0] > span[1]:
                raise ValueError(f"`{key}` must give the earlier time first")
        if not all(self.regions.values()):
            raise ValueError("each of the `regions` needs a name from the atlas")
        return self
