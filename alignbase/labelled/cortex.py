"""The cortical surface as a `Space`: a mesh for each hemisphere, and CIFTI's subcortical voxels.

The left hemisphere's vertices are numbered first, then the right's, then the voxels of each structure's grid.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alignbase.extras import require
from alignbase.hashing import hash_value
from alignbase.labelled.geodesics import GeodesicSearch
from alignbase.labelled.grids import Grid
from alignbase.labelled.sides import SIDES

CIFTI_CORTICES = {"L": "CORTEX_LEFT", "R": "CORTEX_RIGHT"}
OWN_MESH = "own mesh"


@dataclass(frozen=True, eq=False)
class Hemisphere:
    """One hemisphere's mesh.

    Attributes
    ----------
    coordinates : ndarray, shape (n_vertices, 3)
        The folded surface in millimetres, along which distances are measured.
    faces : ndarray of int, shape (n_faces, 3)
    inflated : ndarray, shape (n_vertices, 3), optional
        For figures alone.
    depth : ndarray, shape (n_vertices,), optional
        Above 0 in the sulci. For figures alone.
    """

    coordinates: np.ndarray
    faces: np.ndarray
    inflated: np.ndarray | None = None
    depth: np.ndarray | None = None


Hemispheres = Mapping[str, Hemisphere]


def hemispheres_frame(hemispheres: Hemispheres) -> pl.DataFrame:
    """Lay them out for the store, with a row for each array."""
    rows = [
        pl.DataFrame({"side": side, "name": name, "values": [pl.Series(array.ravel(), dtype=pl.Float64)]})
        for side, hemisphere in hemispheres.items()
        for name, array in vars(hemisphere).items()
        if array is not None
    ]
    return pl.concat(rows)


def read_hemispheres(path: Path) -> Hemispheres:
    """Read a stored `hemispheres_frame`."""
    found = {}
    for (side,), rows in pl.read_parquet(path, glob=False).group_by("side", maintain_order=True):
        arrays = {name: values.to_numpy() for name, values in zip(rows["name"], rows["values"], strict=True)}
        found[side] = Hemisphere(
            arrays["coordinates"].reshape(-1, 3),
            arrays["faces"].reshape(-1, 3).astype(np.int32),
            arrays["inflated"].reshape(-1, 3) if "inflated" in arrays else None,
            arrays.get("depth"),
        )
    return found


@dataclass(frozen=True, eq=False)
class Subcortex:
    """The grid of a CIFTI file's voxels, and the names of the structures that they belong to."""

    grid: Grid
    structures: tuple[str, ...]

    def matches(self, other: "Subcortex | None") -> bool:
        return other is not None and self.structures == other.structures and self.grid.matches(other.grid)


@dataclass(frozen=True, eq=False)
class Cortex:
    """The meshes that a recording's vertices lie on.

    Attributes
    ----------
    name : str
        The template, or `OWN_MESH`.
    sizes : mapping of str to int
        The vertices of "L", of "R", or of both in that order.
    topology : str
        A hash of the faces. People who were registered to one mesh share it, whatever their own folds.
    load : callable
        Gives the `Hemispheres`, which only distances and figures need.
    subcortex : Subcortex, optional
    artifact : str
        The hash of the stored hemispheres.
    """

    name: str
    sizes: Mapping[str, int]
    topology: str
    load: Callable[[], Hemispheres] = field(repr=False)
    subcortex: Subcortex | None = None
    artifact: str = ""

    @classmethod
    def of(cls, hemispheres: Hemispheres, name: str = OWN_MESH) -> "Cortex":
        ordered = {side: hemispheres[side] for side in SIDES if side in hemispheres}
        sizes = {side: len(hemisphere.coordinates) for side, hemisphere in ordered.items()}
        topology = hash_value([hemisphere.faces.ravel().tolist() for hemisphere in ordered.values()])
        return cls(name, sizes, topology, lambda: ordered)

    def __str__(self) -> str:
        return " and ".join(f"a {SIDES[side]} mesh of {size:,} vertices" for side, size in self.sizes.items())

    @property
    def hemispheres(self) -> Hemispheres:
        return self.load()

    @property
    def n_vertices(self) -> int:
        return sum(self.sizes.values())

    @property
    def _starts(self) -> dict[str, int]:
        return {side: self.sizes.get("L", 0) if side == "R" else 0 for side in self.sizes}

    def matches(self, other: Any) -> bool:
        if not (isinstance(other, Cortex) and (self.sizes, self.topology) == (other.sizes, other.topology)):
            return False
        return self.subcortex.matches(other.subcortex) if self.subcortex else other.subcortex is None

    def numbers(self, labels: np.ndarray) -> np.ndarray:
        """Number channels such as L:120, CORTEX_LEFT:120 and THALAMUS_LEFT:40_52_38."""
        parts = pl.Series(labels.astype(str)).str.extract_groups(r"^(?:(.*):)?(\d+)(?:_(\d+)_(\d+))?$")
        owners, first, second, third = parts.struct.unnest().get_columns()
        starts = self._starts | {CIFTI_CORTICES[side]: start for side, start in self._starts.items()}
        within = first.cast(pl.Int64)
        if self.subcortex:
            _, height, depth = self.subcortex.grid.shape
            for number, structure in enumerate(self.subcortex.structures):
                starts[structure] = self.n_vertices + number * self.subcortex.grid.size
            voxels = (within * height + second.cast(pl.Int64)) * depth + third.cast(pl.Int64)
            within = voxels.fill_null(within)
        # A file that names no side is of the only one.
        owners = owners.fill_null(next(iter(self.sizes)))
        return (owners.replace_strict(starts, return_dtype=pl.Int64) + within).to_numpy()

    def vertices(self, channels: np.ndarray, side: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of one hemisphere's channels, and their vertices in its mesh."""
        shifted = channels - self._starts[side]
        positions = np.flatnonzero((shifted >= 0) & (shifted < self.sizes[side]))
        return positions, shifted[positions]

    def voxels(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the positions of the subcortical channels, their structures' numbers, and their voxels."""
        positions = np.flatnonzero(channels >= self.n_vertices)
        size = self.subcortex.grid.size if self.subcortex else 1
        structures, voxels = np.divmod(channels[positions] - self.n_vertices, size)
        return positions, structures, voxels

    @cached_property
    def _coordinates(self) -> np.ndarray:
        return np.vstack([hemisphere.coordinates for hemisphere in self.hemispheres.values()])

    def places(self, channels: np.ndarray) -> np.ndarray:
        places = self._coordinates.take(channels, axis=0, mode="clip").T.astype(float)
        if self.subcortex:
            positions, _, voxels = self.voxels(channels)
            places[:, positions] = self.subcortex.grid.places(voxels)
        return places

    def describe(self, channels: np.ndarray) -> pl.DataFrame:
        structures = np.full(len(channels), "", dtype=object)
        vertices = np.full(len(channels), -1)
        for side in self.sizes:
            positions, vertices_of_side = self.vertices(channels, side)
            structures[positions] = CIFTI_CORTICES[side]
            vertices[positions] = vertices_of_side
        if self.subcortex:
            positions, numbers, _ = self.voxels(channels)
            structures[positions] = np.array(self.subcortex.structures, dtype=object)[numbers]
        names = pl.Series(structures, dtype=pl.String)
        return pl.DataFrame(
            {
                "hemisphere": names.str.extract("_(L|R)(?:EFT|IGHT)$"),
                "vertex": pl.Series(vertices).replace(-1, None),
                "structure": names,
            }
        )

    @cached_property
    def _geodesics(self) -> GeodesicSearch:
        faces = [own.faces + self._starts[side] for side, own in self.hemispheres.items()]
        return GeodesicSearch(self._coordinates, np.vstack(faces))

    def neighbours_among(
        self, channels: np.ndarray
    ) -> Callable[[np.ndarray, float], Sequence[Sequence[int]]]:
        """Return a search along the surface for vertices, and in spheres for voxels."""
        on_surface = np.flatnonzero(channels < self.n_vertices)
        position_of = np.full(self.n_vertices, -1)
        position_of[channels[on_surface]] = on_surface
        in_volume, _, voxels = self.voxels(channels)
        spheres = self.subcortex.grid.neighbours_among(voxels) if self.subcortex else None
        geodesics = self._geodesics

        def within(centres: np.ndarray, radius: float) -> Sequence[Sequence[int]]:
            found: dict[int, Any] = {}
            rows = np.flatnonzero(centres < self.n_vertices)
            for row, vertices in zip(rows.tolist(), geodesics.within(centres[rows], radius), strict=True):
                positions = position_of[vertices]
                found[row] = positions[positions >= 0]
            rows, _, centre_voxels = self.voxels(centres)
            if spheres and len(rows):
                members = spheres(centre_voxels, radius)
                found |= {row: in_volume[own] for row, own in zip(rows.tolist(), members, strict=True)}
            return [found[row] for row in range(len(centres))]

        return within

    def by_hemisphere(self, channels: np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
        """Spread values over each hemisphere's whole mesh, with NaN in all other vertices."""
        spread = {side: np.full(size, np.nan, np.float32) for side, size in self.sizes.items()}
        for side, painted in spread.items():
            positions, vertices = self.vertices(channels, side)
            painted[vertices] = values[positions]
        return spread

    def image(self, channels: np.ndarray, values: np.ndarray) -> Any:
        """Return nilearn's `SurfaceImage` of the vertices' values, on the folded surface."""
        require("brain", "A brain map")
        from nilearn.surface import InMemoryMesh, SurfaceImage

        meshes = {
            SIDES[side]: InMemoryMesh(own.coordinates.astype(np.float32), own.faces.copy())
            for side, own in self.hemispheres.items()
        }
        data = {SIDES[side]: own for side, own in self.by_hemisphere(channels, values).items()}
        return SurfaceImage(meshes, data)

    def to_json(self) -> str:
        names = "name", "sizes", "topology", "artifact"
        stored = {"kind": "mesh"} | {name: getattr(self, name) for name in names}
        if self.subcortex:
            stored |= {"grid": self.subcortex.grid.to_json(), "structures": self.subcortex.structures}
        return json.dumps(stored)

    @classmethod
    def from_json(cls, text: str, artifact_path: Callable[[str], Path]) -> "Cortex":
        stored = json.loads(text)
        subcortex = None
        if "grid" in stored:
            subcortex = Subcortex(Grid.from_json(stored["grid"]), tuple(stored["structures"]))
        load = cache(lambda: read_hemispheres(artifact_path(stored["artifact"])))
        return cls(stored["name"], stored["sizes"], stored["topology"], load, subcortex, stored["artifact"])
