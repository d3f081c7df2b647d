"""Arrays have no grid or mesh of their own, and take that of their `mesh`, mask or atlas."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.axes import SPATIAL_AXES
from alignbase.ingest.brain.images import BrainImage
from alignbase.ingest.brain.layout import Recording
from alignbase.ingest.brain.marks import side_in, side_of_path
from alignbase.ingest.brain.regions import Anatomy
from alignbase.ingest.brain.spaces import Surface


def placed(
    recording: Recording, path: Path, axes: Sequence[str], shape: Sequence[int], anatomy: Anatomy
) -> Recording:
    """Keep the channels in the mask or atlas, and name them as it does. The file's array had this `shape`."""
    if not (anatomy.files or anatomy.mesh):
        return recording
    if anatomy.resample and not (anatomy.masks and anatomy.atlases):
        raise InputError(
            f"`resample_masks` has no effect on {path}, which has no grid but that of {anatomy.files[0]}."
        )
    side = side_in(recording.name) or side_of_path(path)
    if anatomy.mesh:
        template = _on_mesh(recording, path, side, anatomy)
    else:
        template = _as_mask(recording, side, anatomy, axes, shape)
    if set(axes) & set(SPATIAL_AXES) and not template.grid:
        raise InputError(f"{recording.where} has the axes x, y and z, which a surface has not.")
    columns, regions = anatomy.of(replace(template, path=path))
    array = recording.array.isel(channel=columns).assign_coords(template.coordinates(columns))
    return replace(recording, array=array, grid=template.grid, regions=regions, subcortex=template.subcortex)


def _as_mask(
    recording: Recording, side: str, anatomy: Anatomy, axes: Sequence[str], shape: Sequence[int]
) -> BrainImage:
    """Return the mask or atlas, with the space that the array's columns then have."""
    images = list(map(anatomy.open, anatomy.masks or anatomy.atlases))
    template = next((image for image in images if image.side == side), images[0])
    if template.grid:
        _check_volume(recording.where, axes, shape, template)
    elif set(axes) & set(SPATIAL_AXES):
        raise InputError(f"{recording.where} has the axes x, y and z, but {template.path} is a surface.")
    elif template.side != side and (side or len(images) > 1) and _has_meshes(template):
        # One hemisphere's vertices, or without a side a mesh that the pair of masks will refuse.
        template = replace(template, space=Surface.whole_mesh(side, recording.array.shape[1]))
    if recording.array.shape[1] != template.n_channels:
        raise InputError(
            f"{recording.where} has {recording.array.shape[1]:,} channels, but {template.path} has "
            f"{template.n_channels:,}, on {template.space}. It needs a column for each of those, or else a "
            "`mesh`, or a file for each hemisphere's whole mesh, with lh and rh in their names."
        )
    return template


def _on_mesh(recording: Recording, path: Path, side: str, anatomy: Anatomy) -> BrainImage:
    """Find which vertices the columns are, by their number."""
    assert anatomy.mesh is not None
    counts = []
    for space in _layouts(side, anatomy):
        if len(space.names) == recording.array.shape[1]:
            return BrainImage(path, space, 0, lambda: iter(()))
        counts.append(f"{len(space.names):,}")
    raise InputError(
        f"{recording.where} has {recording.array.shape[1]:,} channels, but {anatomy.mesh} has "
        f"{anatomy.mesh.cortex}, so it needs {' or '.join(dict.fromkeys(counts))}. If it lacks the medial "
        "wall or other vertices, give those that it has as `mask`. If it is one hemisphere, put lh or rh in "
        "its name."
    )


def _layouts(side: str, anatomy: Anatomy) -> Iterator[Surface]:
    """Yield what an array of one hemisphere, or else of the left and then the right, may hold."""
    assert anatomy.mesh is not None
    sizes = anatomy.mesh.cortex.sizes
    if side and side not in sizes:
        raise InputError(f"The data have a {side} hemisphere, but {anatomy.mesh} has only {listing(sizes)}.")
    # A CIFTI file goes first, since it may have the right cortex before the left.
    for image in map(anatomy.open, () if side else anatomy.files):
        if isinstance(image.space, Surface) and len(image.space.structures) > 1:
            yield image.space
    sizes = {side: sizes[side]} if side else sizes
    whole = Surface.of_vertices(sizes, {own: np.arange(size) for own, size in sizes.items()})
    yield whole
    if anatomy.masks:
        masked, _ = replace(anatomy, atlases=()).of(BrainImage(anatomy.masks[0], whole, 0, lambda: iter(())))
        yield Surface.of_vertices(sizes, _vertices_at(whole, masked))
    cortex = {own: anatomy.mesh.without_medial_wall(own) for own in sizes}
    if listed := {own: vertices for own, vertices in cortex.items() if vertices is not None}:
        yield Surface.of_vertices(sizes, listed)


def _vertices_at(space: Surface, columns: np.ndarray) -> Mapping[str, np.ndarray]:
    return {side: own.places[np.isin(own.columns, columns)] for side, own in space.structures.items()}


def _has_meshes(image: BrainImage) -> bool:
    return isinstance(image.space, Surface) and "parcels" not in image.space.structures


def _check_volume(where: str, axes: Sequence[str], shape: Sequence[int], mask: BrainImage) -> None:
    """Refuse spatial axes that do not fit the mask's grid, or that would fit it backwards too."""
    spatial = [at for at, axis in enumerate(axes) if axis in ("channel", "feature", *SPATIAL_AXES)]
    is_named = "x" in axes
    if is_named:
        spatial.sort(key=lambda at: axes[at])
    lengths = [shape[at] for at in spatial if shape[at] > 1]
    needed = [length for length in mask.grid.shape if length > 1] if mask.grid else []
    fits_backwards = len(needed) > 1 and lengths[::-1] == needed
    if lengths == needed and (is_named or not fits_backwards):
        return

    def spelled(order: str) -> str:
        names = dict(zip(spatial, order, strict=False))
        return json.dumps([names.get(at, axis) for at, axis in enumerate(axes)])

    size = " × ".join(map(str, shape))
    if lengths == needed:
        raise InputError(
            f"{where} is {size}, which fits {mask.path} both forwards and backwards. Give the order in "
            f"`axes`: {spelled('xyz')} as GLMsingle and nibabel have it, or {spelled('zyx')} as in NSD's "
            "HDF5 files and others that MATLAB's h5write left."
        )
    remedy = "Name its three spatial axes 'x', 'y' and 'z' in `axes`, in the order that it has them."
    if len(spatial) == 1:
        remedy = (
            "A flat list of voxels does not say where they lie. Save it as volumes or, if the mask has been "
            "applied already, leave the mask out."
        )
    elif fits_backwards and not is_named:
        remedy = f"If its axes run backwards, as MATLAB's h5write leaves them, set axes = {spelled('zyx')}."
    raise InputError(f"{where} is {size}, but {mask.path} has {mask.space}. {remedy}")
