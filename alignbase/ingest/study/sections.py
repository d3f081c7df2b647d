"""A table of the study file that belongs to one analysis."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Section(Generic[Settings]):
    """The table `[name]`, as pydantic checks it against `annotation`. A study without it has `default`."""

    name: str
    annotation: Any
    default: Settings

    def of(self, study: Any) -> Settings:
        return getattr(study, self.name, self.default)
