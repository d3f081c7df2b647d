"""A `[models.NAME]` table of a study file."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from alignbase.ingest.study.array_settings import ArrayFiles
from alignbase.ingest.study.fields import (
    OR_ONE,
    Distance,
    Fact,
    Files,
    Name,
    OneOrMore,
    refuse,
)
from alignbase.ingest.study.model_settings import ModelSettings, Seed


class ModelSpec(ModelSettings, ArrayFiles):
    inputs: OneOrMore | None = Field(None, description="Default: every input that the model can read.")
    counterpart: Name | None = Field(
        None, description="Another of the study's models, to compare with and to regress out."
    )
    embeddings: Files = Field((), description="Files of precomputed embeddings, or a word-vector file.")
    text_embeddings: Files = Field(
        (), description="In an audit, beside `embeddings`: a labelled file with each adjective's embedding."
    )
    distance: Distance | None = Field(None, description="The distance for RDMs. Default: the study's.")
    columns: OneOrMore = Field((), description="Columns of `[items]` that make up the model.")
    tags: dict[Name, Fact] = Field({}, description="Facts about the model, to filter, group and plot by.")
    seeds: Annotated[tuple[Seed, ...], OR_ONE] = Field((), description="A model for each of these seeds.")
    revisions: OneOrMore = Field((), description="A model for each of these hub revisions.")

    @property
    def has_own_distance(self) -> bool:
        """Whether its few features have no direction, so that the study's `distance` does not suit it."""
        return bool(self.columns) or self.id == "word-length"

    @property
    def is_precomputed(self) -> bool:
        return bool(self.embeddings or self.rdms or self.columns)

    def settings(self) -> ModelSettings:
        return ModelSettings(**{name: getattr(self, name) for name in ModelSettings.model_fields})

    @model_validator(mode="before")
    @classmethod
    def _lengths_differ_by_subtraction(cls, table: Any) -> Any:
        is_length = isinstance(table, dict) and table.get("id") == "word-length"
        return {"distance": "euclidean"} | table if is_length else table

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.id, self.module, self.embeddings, self.rdms, self.columns))) != 1:
            raise ValueError("give exactly one of `id`, `embeddings`, `rdms`, `columns` and `module`")
        if self.seeds:
            refuse(self, {"seed"}, "a model with `seeds`")
            if not (self.untrained or self.project):
                raise ValueError("`seeds` are for `untrained` or `project`")
        if self.revisions:
            refuse(self, {"revision"}, "a model with `revisions`")
        if self.is_precomputed:
            refuse(
                self,
                {*ModelSettings.model_fields, "revisions"} - {"family", "step"},
                "a model without an `id`",
            )
            if not self.embeddings:
                refuse(self, {"step"}, "a model of `rdms` or `columns`")
        if not (self.embeddings or self.rdms):
            refuse(self, {"items", "key", "axes"}, "a model with an `id`, a `module` or `columns`")
            refuse(self, {"missing"}, "a model without files. For its `columns`, set it under `[items]`")
        self._check_layout("layer")
        return self
