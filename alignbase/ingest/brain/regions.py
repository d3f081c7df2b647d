"""Masks, atlases and meshes, on the channels of the responses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.brain.images import BrainImage, open_image
from alignbase.ingest.brain.marks import side_of_path
from alignbase.ingest.brain.meshes import MeshFiles
from alignbase.ingest.brain.spaces import Surface
from alignbase.ingest.files import MAX_TABLE_BYTES, reading
from alignbase.ingest.tables.text_tables import Row, read_table
from alignbase.labelled.grids import Grid
from alignbase.labelled.items import item_key
from alignbase.labelled.sides import SIDES

_BACKGROUND = (
    *("???", "unknown", "background", "medial_wall", "medial wall"),
    "background+freesurfer_defined_medial_wall",
)


@dataclass(frozen=True)
class Anatomy:
    """A participant's files of masks and atlases: one of each, or one for each hemisphere.

    `has_two_sides` is true where the responses come as a file for each hemisphere. With `reads_all`, channels
    outside the atlas are read too.
    """

    masks: Sequence[Path] = ()
    atlases: Sequence[Path] = ()
    labels: Path | None = None
    resample: bool = False
    has_two_sides: bool = False
    mesh: MeshFiles | None = None
    reads_all: bool = False

    @property
    def files(self) -> list[Path]:
        return [*self.masks, *self.atlases]

    @property
    def limits_channels(self) -> bool:
        return bool(self.masks or (self.atlases and not self.reads_all))

    def open(self, path: Path) -> BrainImage:
        """Open a mask or an atlas. On a `mesh`, a mask may be FreeSurfer's label, or an array of vertices."""
        if not (self.mesh and path.suffix.lower() in (".label", ".npy")):
            return open_image(path)
        side = side_of_path(path)
        if side not in self.mesh.cortex.sizes:
            raise InputError(f"{path} must be named after a hemisphere of {self.mesh}, with lh or rh.")
        values = _marked_vertices(path, self.mesh.cortex.sizes[side])
        return BrainImage(path, Surface.whole_mesh(side, len(values)), 1, lambda: iter([values]))

    def of(self, data: BrainImage) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return the columns of `data` to read, and the names of each region's channels."""
        if self.resample and not data.grid:
            raise InputError(f"`resample_masks` has no effect on {data.path}, which is no volume.")
        if self.mesh:
            self.mesh.check_fit(data)
        in_mask = np.full(data.n_channels, not self.masks)
        for image, values in self._placed(self.masks, data):
            in_mask |= _marked(image, values)
        in_atlas = np.full(data.n_channels, self.reads_all or not self.atlases)
        regions: dict[str, np.ndarray] = {}
        for image, values in self._placed(self.atlases, data):
            for name, inside in self._regions(image, values).items():
                in_atlas[inside] = True
                channels = data.channels(inside)
                regions[name] = np.concatenate([regions.get(name, channels[:0]), channels])
        columns = np.flatnonzero(in_mask & in_atlas)
        if not len(columns) and not self.has_two_sides:
            raise InputError(f"{self.files[0]} is empty: no voxel of {data.path} lies in it.")
        return columns, regions

    def _placed(self, paths: Sequence[Path], data: BrainImage) -> Iterator[tuple[BrainImage, np.ndarray]]:
        """Yield each file with its values at the channels of `data`. The other hemisphere's are skipped."""
        images = list(map(self.open, paths))
        sides = [image.side for image in images]
        if len(images) > 1 and sorted(sides) != sorted(SIDES):
            raise InputError(
                f"{paths[0]} and {paths[1]} both go with {data.path}. Give each a target of its own."
            )
        for image in images:
            if image.n_rows != 1:
                raise InputError(f"{image.path} holds {image.n_rows:,} maps, but a mask or an atlas is one.")
            is_other_side = {image.side, data.side} == {*SIDES}
            if is_other_side and (self.has_two_sides or len(images) > 1):
                continue
            values = np.nan_to_num(next(image.rows()))
            if isinstance(image.space, Grid) and isinstance(data.space, Grid):
                with reading(image.path, "a mask or an atlas"):
                    moved = _on_grid(values, image.space, data.space, self.resample)
                remedy = "If both are in one space, resample_masks = true takes each voxel's nearest."
            elif isinstance(image.space, Surface) and isinstance(data.space, Surface):
                _check_sides_known(image, data, self.has_two_sides or len(images) > 1)
                moved = _on_surface(values, image.space, data.space)
                remedy = "Use one that was made for the responses' hemisphere and mesh."
            else:
                moved = None
                remedy = "A volume needs a volume, and a surface a surface."
            if moved is None:
                raise InputError(
                    f"{image.path} is on another grid or mesh than {data.path}: it has {image.space}, and "
                    f"they have {data.space}. {remedy}"
                )
            yield image, moved

    def _regions(self, atlas: BrainImage, values: np.ndarray) -> dict[str, np.ndarray]:
        """List the columns of each named region. Without names, a region goes by its number."""
        numbers = np.rint(values).astype(np.int64)
        if (np.abs(values - numbers) > 0.01).any():
            raise InputError(
                f"{atlas.path} has values that are not whole numbers, so it is no atlas of regions."
            )
        if self.labels:
            names = _read_names(self.labels, atlas.path, int(numbers.max()))
        else:
            names = dict(atlas.regions) or {number: str(number) for number in np.unique(numbers).tolist()}
        # Each hemisphere's file has its own V1. CIFTI's names tell them apart themselves.
        is_of_pair = len(self.atlases) > 1 or (side_of_path(atlas.path) and atlas.path.suffix != ".nii")
        is_sided = is_of_pair and atlas.regions and not self.labels
        regions: dict[str, list[int]] = {}
        for number, name in names.items():
            if number > 0 and item_key(name) not in _BACKGROUND:
                regions.setdefault(f"{atlas.side} {name}".strip() if is_sided else name, []).append(number)
        inside = np.flatnonzero(numbers)
        return {name: inside[np.isin(numbers[inside], own)] for name, own in regions.items()}


def _marked_vertices(path: Path, size: int) -> np.ndarray:
    from nibabel.freesurfer import read_label

    with reading(path, "a mask of vertices", MAX_TABLE_BYTES):
        if path.suffix.lower() == ".npy":
            return np.load(path).astype(float).ravel()
        vertices = np.atleast_1d(read_label(path))
    if vertices.max() >= size:
        raise InputError(f"{path} has the vertex {vertices.max():,}, but the mesh has {size:,} vertices.")
    return np.isin(np.arange(size), vertices).astype(float)


def _check_sides_known(image: BrainImage, data: BrainImage, has_two_sides: bool) -> None:
    """Refuse a mesh without a side where there are two to choose from, since both may be of one size."""
    meshes = {own.path: own.space.structures for own in (image, data) if isinstance(own.space, Surface)}
    if has_two_sides or any({*structures} >= {*SIDES} for structures in meshes.values()):
        for path in (path for path, structures in meshes.items() if "" in structures):
            raise InputError(f"{path} does not say which hemisphere it is of. Put lh or rh in its name.")


def _on_grid(values: np.ndarray, source: Grid, target: Grid, resample: bool) -> np.ndarray | None:
    """Turn a volume to lie as `target` does and, with `resample`, move it there. Give None if it is not."""
    from nibabel import Nifti2Image, orientations, processing

    image = Nifti2Image(values.astype(np.float64).reshape(source.shape), source.affine)
    turn = orientations.ornt_transform(*map(orientations.io_orientation, (source.affine, target.affine)))
    image = image.as_reoriented(turn)
    if not target.matches(Grid(image.shape, image.affine, 0)):
        if not resample:
            return None
        image = processing.resample_from_to(
            image, (target.shape, target.affine), order=0, mode="grid-constant"
        )
    return np.asarray(image.dataobj).ravel()


def _on_surface(values: np.ndarray, source: Surface, target: Surface) -> np.ndarray | None:
    """Carry values over by vertex, with 0 where `source` has none. Give None if the meshes differ."""
    shared = source.in_common(target)
    if not shared or not all(ours.has_whole_of(theirs) for ours, theirs in shared):
        return None
    moved = np.zeros(len(target.names))
    for ours, theirs in shared:
        _, origins, ends = np.intersect1d(ours.places, theirs.places, return_indices=True)
        moved[theirs.columns[ends]] = values[ours.columns[origins]]
    return moved


def _marked(mask: BrainImage, values: np.ndarray) -> np.ndarray:
    # Scaling in the header can leave a 1 at 0.99999.
    if len(kinds := np.unique(values[values != 0].round(4))) > 1:
        raise InputError(
            f"{mask.path} has {len(kinds):,} values besides 0, from {kinds[0]:g} to {kinds[-1]:g}, but a "
            "mask has one. Threshold a map of probabilities first, and give an atlas as `atlas`."
        )
    return values != 0


def _lookup_table(path: Path) -> list[Row]:
    """Read a table like FreeSurfer's, without a header: a number, a name and perhaps R, G, B, A."""
    if path.suffix.lower() not in (".txt", ".lut", ".ctab"):
        return []
    with reading(path, "a table", MAX_TABLE_BYTES):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    rows = []
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            if not (found := re.fullmatch(r"(\d+)\s+(\S.*?)((\s+\d+){4})?", text)):
                return []
            rows.append(Row(number, {"index": found[1], "name": found[2]}))
    return rows


def _read_names(path: Path, atlas: Path, highest: int) -> dict[int, str]:
    rows = _lookup_table(path) or read_table(path, required=["index", "name"])
    for row in rows:
        if not (row["index"].removesuffix(".0").isdecimal() and row["name"]):
            raise InputError(f"{path}, line {row.line}: a region needs a whole `index` and a `name`.")
    names = {int(float(row["index"])): row["name"] for row in rows}
    if len(names) < len(rows):
        raise InputError(f"{path} gives one `index` to two regions.")
    if item_key(names.get(0, _BACKGROUND[0])) not in _BACKGROUND and highest not in names:
        raise InputError(
            f"{path} numbers its regions from 0, but in {atlas} 0 is the background, and {highest} has no "
            "name. Give each region the `index` that it has in the image."
        )
    return names


def chosen_regions(
    atlas: Mapping[str, np.ndarray], wanted: Mapping[str, Sequence[str]]
) -> dict[str, np.ndarray]:
    """Join the atlas's regions as a study's `regions` says. Without that, each stands alone.

    V1 stands for "L V1" and "R V1", where the atlas has no region of that very name.
    """

    def parts(name: str) -> list[np.ndarray]:
        spellings = [name] if name in atlas else [f"{side} {name}" for side in SIDES]
        return [atlas[spelling] for spelling in spellings if spelling in atlas]

    if unknown := [name for names in wanted.values() for name in names if not parts(name)]:
        raise InputError(f"The atlas has no region {listing(unknown)}. It has {listing(atlas, 200)}.")
    joined = {
        region: np.unique(np.concatenate([part for name in names for part in parts(name)]))
        for region, names in wanted.items()
    }
    return joined or dict(atlas)
