"""A brain map as NIfTI, GIFTI or CIFTI files."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from alignbase.errors import QueryError
from alignbase.extras import require
from alignbase.labelled.cortex import CIFTI_CORTICES, Cortex
from alignbase.labelled.sides import SIDES
from alignbase.queries.maps import BrainMap

_GIFTI = ".func.gii"
_CIFTI = ".dscalar.nii"
MAP_SUFFIXES = (".nii", ".nii.gz", _GIFTI, _CIFTI)


def map_files(found: BrainMap, value: str | None, path: Path) -> dict[Path, bytes]:
    """Give the content of each file to write. GIFTI holds one hemisphere, so x.func.gii may become two."""
    require("brain", "A brain map")
    name = path.name.lower()
    title = value or found.rows.columns[1]
    space = found.space
    if name.endswith((_GIFTI, _CIFTI)):
        if not isinstance(space, Cortex):
            raise QueryError("This map is a volume, so its file must end in .nii or .nii.gz.")
        if name.endswith(_CIFTI):
            return {path: _cifti(space, found.channels, found.values(value), title).to_bytes()}
        spread = space.by_hemisphere(found.channels, found.values(value))
        sides = {side: own for side, own in spread.items() if len(space.vertices(found.channels, side)[0])}
        if not sides:
            raise QueryError(
                f"This map has only subcortical voxels, so its file must end in .nii or {_CIFTI}."
            )
        stem = path.name[: -len(_GIFTI)]
        paths = {side: path.with_name(f"{stem}.{side}{_GIFTI}") if len(sides) > 1 else path for side in sides}
        return {paths[side]: _gifti(space, side, values, title).to_bytes() for side, values in sides.items()}
    if not (volume := found.subcortex() if isinstance(space, Cortex) else found):
        raise QueryError(f"This map lies on a mesh, so its file must end in {_GIFTI} or {_CIFTI}.")
    image = volume.image(value)
    image.header["descrip"] = f"{title}; space: {volume.space.name}"
    content = image.to_bytes()
    return {path: gzip.compress(content, mtime=0) if name.endswith(".gz") else content}


def left_out_of(found: BrainMap, path: Path) -> str | None:
    """Say what part of a CIFTI map this kind of file cannot hold."""
    if path.name.lower().endswith(_CIFTI) or not found.subcortex():
        return None
    part = "subcortical voxels" if path.name.lower().endswith(_GIFTI) else "vertices"
    return f"The map's {part} are left out. A file that ends in {_CIFTI} holds all of it."


def _gifti(space: Cortex, side: str, values: np.ndarray, title: str) -> Any:
    from nibabel import gifti

    meta = gifti.GiftiMetaData(AnatomicalStructurePrimary=f"Cortex{SIDES[side].title()}", Space=space.name)
    array = gifti.GiftiDataArray(values, datatype="float32", meta=gifti.GiftiMetaData(Name=title))
    return gifti.GiftiImage(meta=meta, darrays=[array])


def _cifti(space: Cortex, channels: np.ndarray, values: np.ndarray, title: str) -> Any:
    """The channels ascend, so each structure's lie together, as CIFTI needs."""
    from nibabel import cifti2

    places = space.describe(channels)
    voxels = np.full((len(channels), 3), -1)
    volume = {}
    if space.subcortex:
        grid = space.subcortex.grid
        positions, _, numbers = space.voxels(channels)
        voxels[positions] = np.column_stack(np.unravel_index(numbers, grid.shape))
        volume = {"affine": grid.affine, "volume_shape": grid.shape}
    models = cifti2.BrainModelAxis(
        ("CIFTI_STRUCTURE_" + places["structure"]).to_list(),
        voxel=voxels,
        vertex=places["vertex"].fill_null(-1).to_numpy(),
        nvertices={f"CIFTI_STRUCTURE_{CIFTI_CORTICES[side]}": size for side, size in space.sizes.items()},
        **volume,
    )
    maps = cifti2.ScalarAxis([title], [{"Space": space.name}])
    image = cifti2.Cifti2Image(values[None].astype(np.float32), (maps, models))
    image.nifti_header.set_intent("ConnDenseScalar")
    return image
