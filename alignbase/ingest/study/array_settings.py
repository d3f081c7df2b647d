"""The keys with which models and targets describe their files of arrays."""

from pydantic import Field

from alignbase.ingest.arrays.axes import Kind, axes_problem
from alignbase.ingest.arrays.rdms import Order, Values
from alignbase.ingest.study.fields import (
    Codes,
    Files,
    OneOrMore,
    Table,
    refuse,
)


class ArrayFiles(Table):
    rdms: Files = Field((), description="Files of ready-made RDMs: a path, a pattern or a list of them.")
    items: str | None = Field(None, description="Row labels, one a line, for files that carry none.")
    key: OneOrMore = Field((), description="Which array of a JSON, `.npz` or `.mat` file; a list if nested.")
    axes: tuple[str, ...] = Field((), description="A name for each dimension of the files' arrays.")
    values: Values | None = Field(None, description="What `rdms` hold. Default: dissimilarities, checked.")
    order: Order | None = Field(
        None, description="The triangle in condensed `rdms`. Default: upper, checked."
    )
    missing: Codes | None = Field(
        None, description="What stands for no answer in the files. Default: a blank, checked."
    )
    standardize: bool | None = Field(None, description="Z-score each feature. Default: as the study says.")

    def _check_layout(self, stack: str) -> None:
        if self.rdms:
            refuse(self, {"atlas", "distance", "standardize"}, "ready-made `rdms`")
        else:
            refuse(self, {"values", "order"}, "anything but `rdms`")
        kind: Kind = "rdms" if self.rdms else "embeddings" if stack == "layer" else "responses"
        if problem := axes_problem(self.axes, kind, [stack]):
            raise ValueError(problem)
