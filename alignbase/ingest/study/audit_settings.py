"""The `[audit]` table of a study file."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from alignbase.ingest.study.fields import Codes, refuse

Direction = Literal["+x", "-x", "+y", "-y", "+z", "-z"]


class AuditSettings(BaseModel):
    """Which objects and which adjective pairs a shape audit covers. Paths are relative to the study file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    meshes: str | None = Field(
        None, description="A folder with one folder of meshes per category, or a ShapeNetCore root."
    )
    views: str | None = Field(
        None, description="In place of `meshes`: ready-made pictures, laid out as `category/object/view.png`."
    )
    categories: tuple[str, ...] | None = Field(
        None, min_length=1, description="The categories to audit. Default: every category in the folder."
    )
    vocabulary: str | None = Field(
        None,
        description="A table of adjective pairs, in columns `positive` and `negative`. Default: the paper's.",
    )
    ratings: str | None = Field(
        None, description="A table of people's scores for objects on axes, or of their choices between two."
    )
    missing: Codes | None = Field(
        None, description="What stands for no answer in `ratings`. Default: a blank, checked."
    )
    objects_per_category: int = Field(
        500, ge=1, le=20_000, description="A larger category is sampled down to this, with the study's seed."
    )
    up: Direction | None = Field(
        None, description="The meshes' up axis. Default: `+z` in ModelNet, otherwise `+y`."
    )
    front: Direction | None = Field(
        None,
        description="The axis that the meshes' fronts face. Default: `-z` in ShapeNetCore, otherwise `+z`, "
        "or `-y` when `up` is along z.",
    )
    image_size: int = Field(
        512, ge=32, le=2048, description="Width and height of a rendered view, in pixels."
    )
    skip_unreadable: bool = Field(
        False,
        description="Leave out unreadable objects and list them in `audit_objects`, instead of stopping.",
    )
    components: int = Field(20, ge=1, description="Principal components in the subspace alignment.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.meshes is not None and self.views is not None:
            raise ValueError("give `meshes` or `views`, not both")
        if not self.ratings:
            refuse(self, {"missing"}, "an audit without `ratings`")
        if self.meshes is None:
            refuse(self, {"up", "front", "image_size"}, "an audit without `meshes` to render")
        if self.meshes is None and self.views is None:
            refuse(self, {"skip_unreadable"}, "an audit without `meshes` or `views`")
        if self.front and self.up and self.front[1] == self.up[1]:
            raise ValueError(f"`front` ({self.front}) must be at a right angle to `up` ({self.up})")
        return self
