"""The keys with which a cross-validated analysis says which items are held out together."""

from typing import Self

from pydantic import Field, StrictInt, model_validator

from alignbase.ingest.study.fields import Name, Table, refuse


class FoldSettings(Table):
    folds: StrictInt | Name = Field(5, description="The number of folds, or an `[items]` column of them.")
    groups: Name | None = Field(None, description="The same as `groups` under `[inference]`.")
    split: Name | None = Field(None, description="An `[items]` column of `train` and `test`, for `folds`.")

    @property
    def columns(self) -> list[str]:
        """The columns of `[items]` that it names."""
        return [column for column in (self.folds, self.groups, self.split) if isinstance(column, str)]

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if self.split:
            refuse(self, {"folds"}, "a fixed `split`")
        if isinstance(self.folds, int) and self.folds < 2:
            raise ValueError("`folds` must be 2 or more. For one test set, name its column with `split`")
        return self
