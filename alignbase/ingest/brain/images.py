"""Volumes and surfaces as rows of channels, through nibabel."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from alignbase.errors import InputError
from alignbase.extras import require
from alignbase.ingest.brain.marks import side_in, side_of_path
from alignbase.ingest.brain.spaces import Structure, Surface
from alignbase.ingest.files import MAX_ARRAY_BYTES, check_claim, check_size, reading
from alignbase.labelled.cortex import Subcortex
from alignbase.labelled.grids import Grid
from alignbase.labelled.sides import SIDES

_MILLIMETRES = {"meter": 1000, "micron": 0.001}
_CORTICES = {"CORTEX_LEFT": "L", "CORTEX_RIGHT": "R", "CortexLeft": "L", "CortexRight": "R"}
_AFNI_SPACES = {"TLRC": 3, "MNI": 4}  # as NIfTI's codes
# A header, the values, and the affine that SPM may keep beside them.
_SPLIT_FORMATS = ((".img", ".img.gz", ".hdr", ".hdr.gz", ".mat"), (".HEAD", ".BRIK", ".BRIK.gz"))


@dataclass(frozen=True, eq=False)
class BrainImage:
    """A file's maps, which `rows` yields one by one. `regions` names the values of an atlas.

    `interval` is the seconds between the maps of a time series, where the header says.
    """

    path: Path
    space: Grid | Surface
    n_rows: int
    rows: Callable[[], Iterator[np.ndarray]]
    row_names: list[str] | None = None
    regions: Mapping[int, str] = field(default_factory=dict)
    interval: float | None = None

    @property
    def grid(self) -> Grid | None:
        return self.space if isinstance(self.space, Grid) else None

    @property
    def subcortex(self) -> Subcortex | None:
        return None if isinstance(self.space, Grid) else self.space.subcortex

    @property
    def side(self) -> str:
        """The hemisphere, if it holds one alone."""
        names = [] if isinstance(self.space, Grid) else list(self.space.structures)
        return names[0] if len(names) == 1 and names[0] in SIDES else ""

    @property
    def n_channels(self) -> int:
        return math.prod(self.space.shape) if isinstance(self.space, Grid) else len(self.space.names)

    def channels(self, columns: np.ndarray) -> np.ndarray:
        """Name some of the channels. A voxel goes by its number."""
        return columns if isinstance(self.space, Grid) else self.space.names[columns]

    def coordinates(self, columns: np.ndarray) -> dict[str, object]:
        """Name some of the channels, and place a volume's in millimetres."""
        places = zip("xyz", self.grid.places(columns), strict=True) if self.grid else ()
        return {"channel": self.channels(columns), **{axis: ("channel", values) for axis, values in places}}

    def matches(self, other: "BrainImage") -> bool:
        ours: Any = self.space
        return isinstance(other.space, type(ours)) and ours.matches(other.space)


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def image_parts(path: Path) -> list[Path]:
    """List the other files of an image that is split into a header and values."""
    for suffixes in _SPLIT_FORMATS:
        for suffix in filter(path.name.endswith, suffixes if is_image(path) else ()):
            parts = [path.with_name(path.name.removesuffix(suffix) + other) for other in suffixes]
            return [part for part in parts if part != path and part.exists()]
    return []


def hemispheres(paths: Sequence[Path]) -> list[str]:
    """Return "L", "R" or "" for each file, by its name or its header. A volume is of neither side."""
    if not all(map(is_image, paths)):
        return list(map(side_of_path, paths))
    if len(paths) < 2 or not open_image(paths[0]).side:
        return [""] * len(paths)
    return [side_in(path.name, sure=True) or open_image(path).side for path in paths]


def open_image(path: Path) -> BrainImage:
    if not is_image(path):
        raise InputError(f"{path} is not a brain image that alignbase reads: {', '.join(IMAGE_SUFFIXES)}.")
    require("brain", f"Reading {path.name}")
    opener = next(opener for suffix, opener in _OPENERS.items() if path.name.lower().endswith(suffix))
    with reading(path, "a brain image", MAX_ARRAY_BYTES):
        return opener(path)


def _rows(path: Path, values: Any) -> Iterator[np.ndarray]:
    """Yield the maps in the file's order, in which a compressed file is unpacked once."""
    slices = (slice(None),) * len(values.shape[:3])
    with reading(path, "a brain image"):
        for index in np.ndindex(values.shape[3:][::-1]):
            yield np.asarray(values[(*slices, *index[::-1])]).ravel()


def _check_header(values: Any) -> None:
    file = Path(values.file_like)
    size = int(values.offset) + values.dtype.itemsize * math.prod(map(int, values.shape))
    check_claim(file, size, file.stat().st_size, is_deflated=file.suffix.lower() in (".gz", ".mgz"))


def _volume(path: Path) -> BrainImage:
    """Open NIfTI, Analyze, FreeSurfer's MGH or AFNI."""
    import nibabel
    from nibabel.brikhead import AFNIHeader

    if nibabel.Cifti2Image.path_maybe_image(path)[0]:
        return _cifti(path)
    image: Any = nibabel.load(path, keep_file_open=True)
    _check_header(image.dataobj)
    header = image.header
    shape = tuple(map(int, (*image.shape, 1, 1)[:3]))
    check_size(path, 64 * math.prod(shape), MAX_ARRAY_BYTES)
    if image.dataobj.dtype.kind not in "biuf":
        raise InputError(f"{path} must hold real numbers, but holds {image.dataobj.dtype}.")
    scale = 1.0
    code = 0
    names = None
    if isinstance(header, nibabel.Nifti1Header):
        scale = _MILLIMETRES.get(header.get_xyzt_units()[0], 1)
        code = int(header["sform_code"] or header["qform_code"])
        names = _spm_condition(header["descrip"].item().decode(errors="replace"))
    elif isinstance(header, AFNIHeader):
        code = _AFNI_SPACES.get(header.get_space(), 0)
        labels = header.get_volume_labels() or ["#"]
        names = None if labels[0].startswith("#") else labels  # AFNI's stand-ins are #0, #1...
    space: Grid | Surface = Grid(shape, np.diag([scale, scale, scale, 1]) @ image.affine, code)
    # FreeSurfer keeps a surface's values as a volume of vertices × 1 × 1.
    if shape[1:] == (1, 1) and (isinstance(image, nibabel.MGHImage) or side_of_path(path)):
        space = Surface.whole_mesh(side_of_path(path), shape[0])
    count = math.prod(map(int, image.shape[3:]))
    return BrainImage(
        path, space, count, lambda: _rows(path, image.dataobj), names, interval=_interval(header)
    )


def _interval(header: Any) -> float | None:
    """Read a volume's repetition time. A 1 without a unit is only what writers leave there by default."""
    import nibabel

    zooms = header.get_zooms()
    step = zooms[3] if len(zooms) > 3 else 0
    if isinstance(header, nibabel.freesurfer.mghformat.MGHHeader):
        return _seconds(step / 1000)
    unit = header.get_xyzt_units()[1] if isinstance(header, nibabel.Nifti1Header) else "unknown"
    if unit == "unknown" and step == 1:
        return None
    return _seconds(step / {"msec": 1e3, "usec": 1e6}.get(unit, 1))


def _seconds(step: float) -> float | None:
    """Undo float32's rounding. No scan takes a minute, so a step that long is in milliseconds."""
    seconds = float(f"{step / 1000 if step >= 60 else step:.7g}")
    return seconds if seconds >= 0.01 else None


def _spm_condition(description: str) -> list[str] | None:
    """Read "spm_spm:beta (0001) - Sn(1) face*bf(1)" as face. Motion and derivatives have no item."""
    if not description.startswith("spm_spm:beta"):
        return None
    found = re.search(r"Sn\(\d+\) (.+)\*bf\(1\)$", description)
    return [found[1] if found else "n/a"]


def stated_side(path: Path, gifti: Any) -> str:
    """Return a GIFTI file's hemisphere by its header or its name, or "" if neither says."""
    stated = [part.meta.get("AnatomicalStructurePrimary") for part in (gifti, *gifti.darrays)]
    sides = {_CORTICES.get(name, "") for name in stated} | {side_in(path.name, sure=True)}
    if sides >= {*SIDES}:
        raise InputError(f"{path} is of both the left and the right hemisphere, by its name and its header.")
    return max(sides) or side_of_path(path)


def _gifti(path: Path) -> BrainImage:
    import nibabel

    image: Any = nibabel.load(path)
    if image.get_arrays_from_intent("NIFTI_INTENT_POINTSET") or not image.darrays:
        raise InputError(f"{path} holds a surface's shape, and no values on it.")
    if any(array.ext_fname for array in image.darrays):
        raise InputError(f"{path} keeps its values in another file. Save it with nibabel, as one file.")
    side = stated_side(path, image)
    if image.get_arrays_from_intent("NIFTI_INTENT_NODE_INDEX"):
        raise InputError(f"{path} lists some vertices of a mesh of unknown size. Save it with all of them.")
    maps = np.vstack([np.atleast_2d(array.data.T) for array in image.darrays])
    names = [array.meta.get("Name", "") for array in image.darrays]
    return BrainImage(
        path,
        Surface.whole_mesh(side, maps.shape[1]),
        len(maps),
        lambda: iter(maps),
        names if all(names) and len(names) == len(maps) else None,
        image.labeltable.get_labels_as_dict(),
        _seconds(float(image.darrays[0].meta.get("TimeStep") or image.meta.get("TimeStep") or 0)),
    )


def _annotation(path: Path) -> BrainImage:
    """Open a FreeSurfer parcellation, whose vertices hold the colours of their regions."""
    from nibabel.freesurfer import read_annot

    check_claim(path, 8 * int(np.fromfile(path, ">u4", 1)[0]), path.stat().st_size)
    colours, table, names = read_annot(path, orig_ids=True)
    # 0 is the background of an atlas, so the table's first region goes last.
    numbers = [len(names), *range(1, len(names))]
    number_of = dict(zip(table[:, 4].tolist(), numbers, strict=True)) | {0: 0}
    values = np.array([number_of.get(colour, 0) for colour in colours.tolist()])
    regions = {number: name.decode() for number, name in zip(numbers, names, strict=True)}
    space = Surface.whole_mesh(side_of_path(path), len(values))
    return BrainImage(path, space, 1, lambda: iter([values]), None, regions)


def _cifti(path: Path) -> BrainImage:
    from nibabel import Nifti2Header, cifti2
    from nibabel.arrayproxy import ArrayProxy
    from nibabel.openers import ImageOpener

    # nibabel.load refuses a voxel size of 0, which CIFTI does not use and the HCP's atlases have.
    with ImageOpener(path) as stream:
        header = Nifti2Header.from_fileobj(stream, check=False)
    values = ArrayProxy(str(path), header)
    _check_header(values)
    (content,) = (
        part.get_content() for part in header.extensions if isinstance(part, cifti2.Cifti2Extension)
    )
    maps = content.get_axis(0)
    places = content.get_axis(1)
    shape = len(maps), len(places)
    if values.shape[4:] != shape:
        raise InputError(f"{path} has the shape {values.shape[4:]}, but its header describes {shape}.")
    if isinstance(places, cifti2.BrainModelAxis):
        space = _brain_models(places)
    else:
        parcels = np.array(places.name, dtype=str)
        space = Surface(parcels, {"parcels": Structure(None, parcels, np.arange(len(parcels)))})
    names = list(map(str, maps.name)) if hasattr(maps, "name") and all(maps.name) else None
    regions = {key: name for key, (name, _) in maps.label[0].items()} if hasattr(maps, "label") else {}

    def rows() -> Iterator[np.ndarray]:
        with reading(path, "a brain image"):
            yield from np.asarray(values).reshape(shape)

    is_timed = isinstance(maps, cifti2.SeriesAxis) and maps.unit == "SECOND"
    return BrainImage(path, space, len(maps), rows, names, regions, _seconds(maps.step) if is_timed else None)


def _brain_models(axis: Any) -> Surface:
    owners = np.char.replace(axis.name.astype(str), "CIFTI_STRUCTURE_", "")
    structures = {}
    for full_name, size in axis.nvertices.items():
        name = full_name.removeprefix("CIFTI_STRUCTURE_")
        columns = np.flatnonzero(owners == name)
        structures[_CORTICES.get(name, name)] = Structure(int(size), axis.vertex[columns], columns)
    subcortex = None
    if len(columns := np.flatnonzero(axis.volume_mask)):
        grid = Grid(tuple(map(int, axis.volume_shape)), axis.affine, 0)
        subcortex = Subcortex(grid, tuple(np.unique(owners[columns]).tolist()))
        structures["voxels"] = Structure(
            grid, np.ravel_multi_index(axis.voxel[columns].T, grid.shape), columns
        )
    voxels = ["_".join(map(str, voxel)) for voxel in axis.voxel.tolist()]
    places = np.where(axis.surface_mask, axis.vertex.astype(str), voxels)
    return Surface(np.char.add(np.char.add(owners, ":"), places), structures, subcortex)


_OPENERS: dict[str, Callable[[Path], BrainImage]] = {
    **dict.fromkeys((".nii", ".nii.gz", ".img", ".img.gz", ".hdr", ".mgh", ".mgz"), _volume),
    **dict.fromkeys((".head", ".brik", ".brik.gz"), _volume),
    **dict.fromkeys((".gii", ".gii.gz"), _gifti),
    ".annot": _annotation,
}
IMAGE_SUFFIXES = tuple(_OPENERS)
