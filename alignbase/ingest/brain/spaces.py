"""Where an image's channels lie: on a volume's grid, or on the vertices of meshes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from alignbase.labelled.cortex import Subcortex
from alignbase.labelled.grids import Grid
from alignbase.labelled.sides import SIDES


@dataclass(frozen=True, eq=False)
class Structure:
    """The channels `columns` lie at `places` of a `whole`: a grid, or a mesh of that many vertices.

    Parcels have names for places, and no whole.
    """

    whole: Grid | int | None
    places: np.ndarray
    columns: np.ndarray

    def has_whole_of(self, other: "Structure") -> bool:
        if isinstance(self.whole, Grid) and isinstance(other.whole, Grid):
            return self.whole.matches(other.whole)
        return self.whole == other.whole


@dataclass(frozen=True, eq=False)
class Surface:
    """Channels with `names`, in `structures`. A hemisphere is "L" or "R", or "" if the file does not say."""

    names: np.ndarray
    structures: Mapping[str, Structure]
    subcortex: Subcortex | None = None

    @staticmethod
    def whole_mesh(side: str, size: int) -> "Surface":
        return Surface.of_vertices({side: size}, {side: np.arange(size)})

    @staticmethod
    def of_vertices(sizes: Mapping[str, int], vertices: Mapping[str, np.ndarray]) -> "Surface":
        """Lay out some vertices of each hemisphere, one hemisphere after the other."""
        structures = {}
        start = 0
        for side, own in vertices.items():
            structures[side] = Structure(sizes[side], own, start + np.arange(len(own)))
            start += len(own)
        return Surface(np.concatenate([vertex_names(*entry) for entry in vertices.items()]), structures)

    def __str__(self) -> str:
        parts = []
        for name, structure in self.structures.items():
            if isinstance(structure.whole, int):
                parts.append(
                    f"a {SIDES.get(name, name)} mesh of {structure.whole:,} vertices".replace("  ", " ")
                )
            else:
                parts.append(str(structure.whole or f"{len(structure.places):,} parcels"))
        return " and ".join(parts)

    def matches(self, other: "Surface") -> bool:
        return (
            np.array_equal(self.names, other.names)
            and self.structures.keys() == other.structures.keys()
            and all(ours.has_whole_of(theirs) for ours, theirs in self.in_common(other))
        )

    def in_common(self, other: "Surface") -> list[tuple[Structure, Structure]]:
        """Pair the structures that both have. A mesh without a side goes with the other's only hemisphere."""
        both = (self.structures, other.structures)
        if any("" in own for own in both) and all(len(own) == 1 and {*own} <= {"", *SIDES} for own in both):
            return list(zip(self.structures.values(), other.structures.values(), strict=True))
        return [
            (own, other.structures[name]) for name, own in self.structures.items() if name in other.structures
        ]


def vertex_names(side: str, vertices: np.ndarray) -> np.ndarray:
    return np.char.add(f"{side}:" if side else "", vertices.astype(str))
