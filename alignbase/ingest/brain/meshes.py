"""The files of a `mesh`: GIFTI or FreeSurfer surfaces, and the sulcal depth to shade them by."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.ingest.brain.images import BrainImage, is_image, open_image, stated_side
from alignbase.ingest.brain.marks import side_of_path
from alignbase.ingest.brain.spaces import Surface
from alignbase.ingest.brain.templates import FS_LR, TEMPLATES
from alignbase.ingest.files import MAX_ARRAY_BYTES, reading
from alignbase.labelled.cortex import OWN_MESH, Cortex, Hemisphere
from alignbase.labelled.sides import SIDES

Role = Literal["white", "pial", "folded", "inflated", "depth", "distorted"]
_ROLES: dict[Role, str] = {
    "distorted": "spher(e|ical)|flat|patch",
    "inflated": "(very|semi)?infl(ated)?",
    "depth": "sulc|curv(ature)?",
    "white": "white|(smooth)?wm|graywhite",
    "pial": "pial",
}
# No hemisphere is this short. One in metres or centimetres is.
_LEAST_MM = 5


def role_of(name: str) -> Role:
    """Tell what a file holds by a word in its name or header. Any other is a folded surface."""
    words = (
        role for role, word in _ROLES.items() if re.search(rf"(?<![a-z])({word})(?![a-z])", name.lower())
    )
    return next(words, "folded")


def mesh_side(path: Path) -> str:
    """Return a file's hemisphere, or "" for CIFTI, which has both."""
    if role_of(path.name) != "depth":
        return _read_surface(path).side
    return open_image(path).side if is_image(path) else side_of_path(path)


@dataclass(frozen=True, eq=False)
class _SurfaceFile:
    path: Path
    side: str
    role: Role
    coordinates: np.ndarray
    faces: np.ndarray


def _read_surface(path: Path) -> _SurfaceFile:
    require("brain", f"Reading {path.name}")
    import nibabel

    role = role_of(path.name)
    with reading(path, "a GIFTI or FreeSurfer surface", MAX_ARRAY_BYTES):
        if is_image(path):
            image: Any = nibabel.load(path)
            points, triangles = (image.get_arrays_from_intent(name) for name in ("pointset", "triangle"))
            if not (points and triangles):
                raise InputError(f"{path} holds no surface's shape. `mesh` takes files such as .surf.gii.")
            side = stated_side(path, image)
            coordinates = points[0].data
            faces = triangles[0].data
            stated = role_of(points[0].meta.get("GeometricType", ""))
            role = role if role in ("inflated", "distorted") or stated == "folded" else stated
        else:
            side = side_of_path(path)
            coordinates, faces = nibabel.freesurfer.read_geometry(path)
        if not (np.isfinite(coordinates).all() and 0 <= faces.min() <= faces.max() < len(coordinates)):
            raise InputError(f"{path} is damaged: its faces do not fit its vertices.")
    if not side:
        raise InputError(f"{path} does not say which hemisphere it is of. Put lh or rh in its name.")
    if role == "distorted":
        raise InputError(
            f"{path} is a sphere or a flat map, which distorts distances. Leave it out of `mesh`."
        )
    return _SurfaceFile(path, side, role, coordinates.astype(np.float32), faces.astype(np.int32))


@dataclass(frozen=True)
class MeshFiles:
    """One participant's files of a `mesh`, which may be those of a `template`."""

    paths: Sequence[Path]
    template: str | None = None

    def __str__(self) -> str:
        return f"the mesh {self.template}" if self.template else f"the mesh of {self.paths[0]}"

    @cached_property
    def cortex(self) -> Cortex:
        surfaces = [_read_surface(path) for path in self.paths if role_of(path.name) != "depth"]
        if not surfaces:
            raise InputError(f"`mesh` has no surface's shape, only {self.paths[0]}.")
        hemispheres = {}
        for side in dict.fromkeys(surface.side for surface in surfaces):
            hemispheres[side] = self._hemisphere([own for own in surfaces if own.side == side])
        return Cortex.of(hemispheres, self.template or OWN_MESH)

    def _hemisphere(self, surfaces: Sequence[_SurfaceFile]) -> Hemisphere:
        first = surfaces[0]
        for other in surfaces[1:]:
            if not np.array_equal(other.faces, first.faces):
                raise InputError(
                    f"{first.path} and {other.path} are not one mesh: they have {len(first.coordinates):,} "
                    f"and {len(other.coordinates):,} vertices, in other faces."
                )
        inflated = [surface for surface in surfaces if surface.role == "inflated"]
        folded = [surface for surface in surfaces if surface.role != "inflated"]
        if not folded:
            raise InputError(
                f"{first.path} is inflated, which distorts distances. Add the hemisphere's midthickness "
                "surface to `mesh`, or its white and pial ones."
            )
        is_pair = sorted(surface.role for surface in folded) == ["pial", "white"]
        if len(inflated) > 1 or (len(folded) > 1 and not is_pair):
            raise InputError(
                f"`mesh` has {listing(surface.path.name for surface in surfaces)} for one hemisphere. It "
                "takes one folded surface, or the white and the pial one, and perhaps an inflated one."
            )
        coordinates = np.mean([surface.coordinates for surface in folded], axis=0)
        if (length := np.ptp(coordinates, axis=0).max()) < _LEAST_MM:
            raise InputError(
                f"{folded[0].path} is {length:.3g} long. Its coordinates must be in millimetres."
            )
        depth = self._depth(first.side, len(coordinates))
        return Hemisphere(coordinates, first.faces, inflated[0].coordinates if inflated else None, depth)

    @property
    def _depth_files(self) -> list[Path]:
        return [path for path in self.paths if role_of(path.name) == "depth"]

    def _depth(self, side: str, size: int) -> np.ndarray | None:
        if not (paths := [path for path in self._depth_files if mesh_side(path) in (side, "")]):
            return None
        if len(paths) > 1:
            raise InputError(f"`mesh` has {listing(path.name for path in paths)} to shade by. Give one.")
        if is_image(paths[0]):
            values = _on_whole_mesh(open_image(paths[0]), side)
        else:
            from nibabel.freesurfer import read_morph_data

            with reading(paths[0], "FreeSurfer's sulc or curv", MAX_ARRAY_BYTES):
                values = read_morph_data(paths[0]).astype(np.float32)
        if len(values) != size:
            raise InputError(f"{paths[0]} has {len(values):,} {SIDES[side]} vertices, and {self} {size:,}.")
        return values

    def without_medial_wall(self, side: str) -> np.ndarray | None:
        """List a hemisphere's vertices of the cortex, where the template has one standard list."""
        if self.template != FS_LR:
            return None
        space = open_image(self._depth_files[0]).space
        assert isinstance(space, Surface)
        return space.structures[side].places

    def check_fit(self, data: BrainImage) -> None:
        """Refuse data that do not lie on these meshes."""
        sizes = self.cortex.sizes
        if not isinstance(data.space, Surface) or "parcels" in data.space.structures:
            raise InputError(f"{data.path} has {data.space}, and no vertices for a `mesh`.")
        for name, structure in data.space.structures.items():
            if not isinstance(structure.whole, int):
                continue
            if not name and len(sizes) > 1:
                raise InputError(
                    f"{data.path} does not say which hemisphere it is of. Put lh or rh in its name."
                )
            if sizes.get(name or next(iter(sizes))) != structure.whole:
                fitting = [template for template, size in TEMPLATES.items() if size == structure.whole]
                hint = f" {fitting[0]} has as many as the data." if fitting and name in sizes else ""
                raise InputError(f"{data.path} has {data.space}, but {self} has {self.cortex}.{hint}")


def _on_whole_mesh(image: BrainImage, side: str) -> np.ndarray:
    if not (isinstance(image.space, Surface) and side in image.space.structures):
        raise InputError(f"{image.path} has no values on a {SIDES[side]} mesh.")
    structure = image.space.structures[side]
    assert isinstance(structure.whole, int)
    values = np.zeros(structure.whole, np.float32)
    values[structure.places] = next(image.rows())[structure.columns]
    # The HCP's CIFTI files have the sulci below 0.
    return -values if len(image.space.structures) > 1 else values
