"""Pictures of a brain map, drawn by nilearn: slices of a volume, or views of the cortical surface.

nilearn places its own axes once, so it draws on figures of its own, which become pictures.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from PIL import Image

from alignbase.figures.style import DPI, INK
from alignbase.labelled.cortex import Cortex, Hemisphere
from alignbase.labelled.grids import MNI, Grid
from alignbase.labelled.sides import SIDES
from alignbase.queries.maps import BrainMap

WIDTH = 6.4
_NARROW = 4.5
_SLICES_HEIGHT = 2.0
# The field of view of MNI's templates, with a margin, from the lowest to the highest x, y and z.
_MNI_BOX = np.array([[-110, -145, -95], [110, 110, 125]])
# From left to right, as papers lay them out.
_VIEWS = (
    ("L", "lateral"),
    ("L", "medial"),
    ("L", "ventral"),
    ("R", "ventral"),
    ("R", "medial"),
    ("R", "lateral"),
)
# With the front at the bottom, the left hemisphere lies on the left, and the medial walls face each other.
_FROM_BELOW = (-90.0, -90.0)
_GYRUS, _SULCUS = 0.22, 0.42


@dataclass(frozen=True)
class Palette:
    """How values become colours. Classes, such as layers, are never averaged."""

    colours: Colormap
    scale: Normalize
    has_classes: bool = False


def lies_in_mni(found: BrainMap) -> bool:
    """Whether its header says so, and its voxels lie where that template has any."""
    places = found.space.places(found.channels).T
    return found.space.name == MNI and bool(((_MNI_BOX[0] <= places) & (places <= _MNI_BOX[1])).all())


def brain_pictures(found: BrainMap, palette: Palette, width: float) -> Iterator[Image.Image]:
    """Yield the picture of a map's scores. A CIFTI map has one of the cortex, and one of its voxels."""
    if isinstance(found.space, Cortex):
        if (found.channels < found.space.n_vertices).any():
            yield _surface_views(found.space, found, palette, width)
        if (voxels := found.subcortex()) and voxels.rows[:, 1].count():
            yield _slices(voxels, palette, width * 0.6)
    else:
        yield _slices(found, palette, width)


def _surface_views(cortex: Cortex, found: BrainMap, palette: Palette, width: float) -> Image.Image:
    values = cortex.by_hemisphere(found.channels, found.values())
    significant = found.is_significant
    outlined = cortex.by_hemisphere(
        found.channels, np.zeros(len(found.channels)) if significant is None else significant
    )
    views = [
        _view(cortex.hemispheres[side], side, view, values[side], outlined[side] == 1, palette, WIDTH / 4)
        for side, view in _VIEWS
        if side in cortex.sizes
    ]
    # A narrow figure has a row for each hemisphere.
    rows = [views[:3], views[3:]] if width < _NARROW and len(views) > 3 else [views]
    gap = views[0].width // 25
    height = max(view.height for view in views)
    size = max(sum(view.width + gap for view in row) for row in rows) - gap, len(rows) * height
    picture = Image.new("RGB", size, "white")
    for number, row in enumerate(rows):
        left = 0
        for view in row:
            picture.paste(view, (left, number * height + (height - view.height) // 2), view)
            left += view.width + gap
    return picture


def _view(
    hemisphere: Hemisphere,
    side: str,
    view: str,
    values: np.ndarray,
    is_significant: np.ndarray,
    palette: Palette,
    inches: float,
) -> Image.Image:
    from nilearn import plotting

    shape = hemisphere.coordinates if hemisphere.inflated is None else hemisphere.inflated
    mesh = [shape.astype(float), hemisphere.faces]
    depth = _concavity(hemisphere) if hemisphere.depth is None else hemisphere.depth
    figure = Figure((inches, inches))
    axes = figure.add_axes((0, 0, 1, 1), projection="3d", proj_type="ortho")
    plotting.plot_surf(
        mesh,
        values,
        bg_map=np.where(depth > 0, _SULCUS, _GYRUS),
        hemi=SIDES[side],
        view=_FROM_BELOW if view == "ventral" else view,
        cmap=palette.colours if palette.has_classes else _faint_near_zero(palette.colours),
        vmin=palette.scale.vmin,
        vmax=palette.scale.vmax,
        avg_method="median" if palette.has_classes else "mean",
        colorbar=False,
        axes=axes,
    )
    if is_significant.any():
        plotting.plot_surf_contours(mesh, is_significant.astype(int), levels=[1], colors=[INK], axes=axes)
    figure.savefig(stream := io.BytesIO(), dpi=DPI, transparent=True)
    picture = Image.open(stream)
    return picture.crop(picture.getbbox())


def _faint_near_zero(colours: Colormap) -> Colormap:
    """Let the sulci show through the weak scores, in the middle of a symmetric scale."""
    steps = np.linspace(0, 1, 256)
    rgba = colours(steps)
    rgba[:, 3] = np.minimum(0.5 + 3 * np.abs(steps - 0.5), 1)
    return ListedColormap(rgba)


def _concavity(hemisphere: Hemisphere) -> np.ndarray:
    """Stand in for the sulcal depth: how far each vertex's neighbours lie outside it, along the normal."""
    corners = hemisphere.coordinates[hemisphere.faces]
    normals = np.zeros_like(hemisphere.coordinates)
    pulls = np.zeros_like(hemisphere.coordinates)
    of_faces = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    np.add.at(normals, hemisphere.faces, of_faces[:, None])
    np.add.at(pulls, hemisphere.faces, corners.mean(axis=1, keepdims=True) - corners)
    return np.einsum("ij,ij->i", normals, pulls)


def _slices(found: BrainMap, palette: Palette, width: float) -> Image.Image:
    """Cut through the highest voxel, or for classes through the middle of those that are coloured."""
    from nibabel.affines import from_matvec
    from nilearn import image, plotting

    grid = found.space
    assert isinstance(grid, Grid)
    values = found.values()
    places = grid.places(found.channels[~np.isnan(values)]).T
    closeness = -np.linalg.norm(places - np.median(places, axis=0), axis=1)
    peak = places[np.argmax(closeness if palette.has_classes else values[~np.isnan(values)])].tolist()
    # A single slice can be seen from one side only.
    flat = [int(np.abs(grid.affine[:3, axis]).argmax()) for axis, size in enumerate(grid.shape) if size == 1]
    mode, cuts = ("xyz"[flat[0]], [peak[flat[0]]]) if flat else ("ortho", peak)
    # nilearn leaves 0 transparent, so it stands for the outside, and a score of 0 is moved off it.
    shown = _volume(found, np.where(np.abs(values) < 1e-5, 1e-5, values))
    background: dict[str, Any] = {}
    if not lies_in_mni(found):
        background["bg_img"] = _volume(found, np.ones(len(values))) if np.isnan(values).any() else None
    figure = Figure((width, _SLICES_HEIGHT if flat else _SLICES_HEIGHT * width / WIDTH))
    display = plotting.plot_stat_map(
        shown,
        cut_coords=cuts,
        display_mode=mode,
        figure=figure,
        cmap=palette.colours,
        vmin=palette.scale.vmin,
        vmax=palette.scale.vmax,
        colorbar=False,
        black_bg=False,
        draw_cross=False,
        annotate=False,
        resampling_interpolation="nearest",
        **background,
    )
    if found.is_significant is not None and found.is_significant.any():
        # A margin closes the line at the image's edge.
        padded = np.pad(_volume(found, found.is_significant).get_fdata(), 1)
        marked = image.new_img_like(shown, padded, grid.affine @ from_matvec(np.eye(3), [-1, -1, -1]))
        display.add_contours(marked, levels=[0.5], colors=INK, linewidths=0.8)
    display.annotate(size=7)
    figure.savefig(stream := io.BytesIO(), dpi=DPI, bbox_inches="tight", pad_inches=0.02)
    return Image.open(stream)


def _volume(found: BrainMap, values: np.ndarray) -> Any:
    volume = found.space.image(found.channels, values)
    np.nan_to_num(volume.dataobj, copy=False)
    return volume
