"""The keys with which a cross-validated analysis says which items are held out together."""

from typing import Self

from pydantic import Field, FiniteFloat, StrictInt, model_validator

from alignbase.ingest.study.fields import Name, Table, refuse
from alignbase.ingest.study.series_settings import RunNames

# A target has one set of folds, so every section that asks for them has these keys in common.
SHARED_KEYS = "folds", "groups", "split"


class FoldSettings(Table):
    folds: StrictInt | Name = Field(
        5, description="The number of folds, an `[items]` column of them, or `run` for time series."
    )
    groups: Name | None = Field(None, description="The same as `groups` under `[inference]`.")
    split: Name | None = Field(None, description="An `[items]` column of `train` and `test`, for `folds`.")
    gap: FiniteFloat | None = Field(
        None, ge=0, description="Seconds of a time series between training and test. Default: from the data."
    )
    test_runs: RunNames = Field((), description="The timeline's runs to test on, in place of `folds`.")

    @property
    def holds_out_runs(self) -> bool:
        """Whether the trials' runs are the folds, so that the same items are trained on and tested."""
        return False

    @property
    def columns(self) -> list[str]:
        """The columns of `[items]` that it names."""
        return [column for column in (self.folds, self.groups, self.split) if isinstance(column, str)]

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if self.split:
            refuse(self, {"folds"}, "a fixed `split`")
        if self.test_runs:
            refuse(self, {"folds"}, "fixed `test_runs`")
        if isinstance(self.folds, int) and self.folds < 2:
            raise ValueError("`folds` must be 2 or more. For one test set, name its column with `split`")
        return self
