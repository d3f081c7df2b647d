"""Where a recording's channels lie. Searchlights and maps know no more of a grid or a mesh than this."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from alignbase.labelled.cortex import Cortex
from alignbase.labelled.grids import Grid

# Takes channels to centre on and a radius in millimetres. Gives each one's neighbours, itself included.
Neighbours = Callable[[np.ndarray, float], Sequence[Sequence[int]]]


class Space(Protocol):
    """A channel is known by its number in the space, from 0."""

    @property
    def name(self) -> str:
        """The template or the coordinates that it is in, such as MNI."""

    def matches(self, other: Any) -> bool:
        """Whether a channel's number means the same place in both."""

    def numbers(self, labels: np.ndarray) -> np.ndarray:
        """Turn the labels that a recording has for its channels into their numbers."""

    def places(self, channels: np.ndarray) -> np.ndarray:
        """Return the channels' coordinates in millimetres, shape (3, n_channels)."""

    def describe(self, channels: np.ndarray) -> pl.DataFrame:
        """Give each channel's `hemisphere`, `vertex` and `structure`, as far as the space knows them."""

    def neighbours_among(self, channels: np.ndarray) -> Neighbours:
        """Return a search whose results are positions in `channels`."""

    def image(self, channels: np.ndarray, values: np.ndarray) -> Any:
        """Return the values as an image, which is NaN in all other channels."""

    def to_json(self) -> str:
        """Describe it as an object, with its `kind` unless it is a grid."""


def read_space(text: str, artifact_path: Callable[[str], Path]) -> Space:
    """Read a result of `Space.to_json`. A mesh's shape is an artifact, which is found by its hash."""
    is_mesh = json.loads(text).get("kind") == "mesh"
    return Cortex.from_json(text, artifact_path) if is_mesh else Grid.from_json(text)
