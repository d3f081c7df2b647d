"""Where a recording's channels lie. Searchlights and maps know no more of a grid or a mesh than this."""

import json
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from alignbase.labelled.grids import Grid

# Takes channels to centre on and a radius in millimetres. Gives each one's neighbours, itself included.
Neighbours = Callable[[np.ndarray, float], Sequence[Sequence[int]]]


class Space(Protocol):
    """A channel is known by its number in the space, from 0."""

    def matches(self, other: Any) -> bool:
        """Whether a channel's number means the same place in both."""

    def places(self, channels: np.ndarray) -> np.ndarray:
        """Return the channels' coordinates in millimetres, shape (3, n_channels)."""

    def neighbours_among(self, channels: np.ndarray) -> Neighbours:
        """Return a search whose results are ascending positions in `channels`."""

    def image(self, channels: np.ndarray, values: np.ndarray) -> Any:
        """Return the values as an image, which is NaN in all other channels."""

    def to_json(self) -> str:
        """Describe it as an object, with the `kind` under which `KINDS` has it unless it is a grid."""


KINDS: dict[str, Callable[[str], Space]] = {"grid": Grid.from_json}


def read_space(text: str) -> Space:
    """Read a result of `Space.to_json`."""
    return KINDS[json.loads(text).get("kind", "grid")](text)
