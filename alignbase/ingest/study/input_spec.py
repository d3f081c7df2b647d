"""An `[inputs.NAME]` table of a study file."""

from typing import Self

from pydantic import Field, model_validator

from alignbase.ingest.study.fields import Files, Name, OneOrMore, Table, refuse
from alignbase.labelled.delays import Resampler


class InputSpec(Table):
    file: str | None = Field(
        None,
        description="A stimulus table, a list of words (`.txt`), or a folder of pictures, sounds or clips.",
    )
    target: Name | None = Field(None, description="In place of `file`: a target whose items are the words.")
    timeline: Files = Field(
        (), description="In place of `file`: TextGrids, tables of onsets, sounds or films."
    )
    columns: dict[str, str] | None = Field(
        None,
        description="The file's names for `item`, `text`, `image`, `audio`, `film` and a target's marks.",
    )
    tier: Name | None = Field(None, description="A TextGrid's tier. Default: that of the words.")
    pauses: OneOrMore | None = Field(
        None, description="The labels that are no words. Default: `sp` and its like."
    )
    resampling: Resampler | None = Field(
        None, description="How events become samples. Default: as their durations suggest."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.file, self.target, self.timeline))) != 1:
            raise ValueError("give exactly one of `file`, `target` and `timeline`")
        if self.target:
            refuse(self, {"columns"}, "an input that takes a `target`'s words")
        if not self.timeline:
            refuse(self, {"tier", "pauses", "resampling"}, "an input without a `timeline`")
        return self
