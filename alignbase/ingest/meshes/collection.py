"""Find a collection's objects, by category, and sample them with a seed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from alignbase.errors import InputError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.meshes.mesh_files import MESH_SUFFIXES
from alignbase.ingest.study.audit_settings import AuditSettings
from alignbase.labelled.items import item_key

SHAPENET_SYNSETS = {
    "03001627": "chair",
    "04379243": "table",
    "03636649": "lamp",
    "04256520": "sofa",
    "02933112": "cabinet",
    "02871439": "bookshelf",
    "02876657": "bottle",
    "03593526": "jar",
    "03046257": "clock",
    "02958343": "car",
}
_OTHER_NAMES = (
    SHAPENET_SYNSETS | {f"{name}s": name for name in SHAPENET_SYNSETS.values()} | {"bookshelves": "bookshelf"}
)
_SHAPENET_MESH = "models/model_normalized.obj"
_MODELNET_MESH = re.compile(r"(train|test)/\w+_\d{4}\.off", re.IGNORECASE)
_PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"})
# Leaving these out in silence would audit only part of a folder.
_OTHER_MESH_SUFFIXES = frozenset(
    {".gltf", ".fbx", ".dae", ".3ds", ".3mf", ".blend", ".usdz", ".step", ".stp"}
)


@dataclass(frozen=True)
class Shape:
    """One object: its mesh file, or its ready-made views in name order. `problem` says why it is unusable."""

    category: str
    name: str
    files: tuple[Path, ...]
    problem: str | None = None


@dataclass(frozen=True)
class Collection:
    """The sampled objects of each audited category, in name order, and those that the sample left.

    `available` names every category found.
    """

    shapes: dict[str, tuple[Shape, ...]]
    unsampled: tuple[Shape, ...]
    available: tuple[str, ...]
    up: str = "+y"
    front: str = "+z"


def find_collection(settings: AuditSettings, root: Path, seed: int) -> Collection:
    """List the objects that `settings` selects under `root`. No file is opened."""
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder. It should hold one folder for each category.")
    folders = [entry for entry in _entries(root) if entry.is_dir()]
    shapenet = {entry for entry in folders if settings.meshes and _is_synset(entry)}
    found: dict[str, Path] = {}
    for entry in folders:
        name = category_name(entry.name)
        if found.setdefault(name, entry) != entry:
            raise InputError(
                f"{root}: folders {found[name].name!r} and {entry.name!r} are the same category."
            )

    shapes = {}
    unsampled: list[Shape] = []
    layouts = set()
    for category in choose_categories(settings, found, root):
        if found[category] in shapenet:
            members = _shapenet_objects(category, found[category])
            layouts.add("ShapeNetCore")
        else:
            members = (_meshes if settings.meshes else _pictures)(category, found[category])
            layouts |= {
                "ModelNet" if _MODELNET_MESH.fullmatch(shape.name + shape.files[0].suffix) else "other"
                for shape in members
            }
        if members:
            shapes[category], others = sample(members, settings.objects_per_category, seed)
            unsampled += others
        elif settings.categories:
            raise InputError(f"{found[category]}: {_layout(settings)}")
    if not shapes:
        raise InputError(f"{root}: {_layout(settings)}")
    return Collection(shapes, tuple(unsampled), tuple(found), *_orientation(settings, layouts, root))


def _orientation(settings: AuditSettings, layouts: set[str], root: Path) -> tuple[str, str]:
    """The up and front axes: those given, or else those that the collection's layout is known to have."""
    if len(layouts) > 1 and "ModelNet" in layouts and not settings.up:
        raise InputError(
            f"{root} mixes ModelNet's files (such as train/table_0001.off), which have z up, "
            "with other meshes. Set `up`."
        )
    if len(layouts) > 1 and "ShapeNetCore" in layouts and not settings.front:
        raise InputError(
            f"{root} mixes ShapeNetCore with other folders, which face another way. Set `front`."
        )
    up = settings.up or ("+z" if "ModelNet" in layouts else "+y")
    front = settings.front or ("-y" if "z" in up else "-z" if "ShapeNetCore" in layouts else "+z")
    if front[1] == up[1]:
        raise InputError(
            f"{root}: `front` ({front}) must be at a right angle to up, here {up}. Set `up` too."
        )
    return up, front


def category_name(written: str) -> str:
    """Return a category's name, with synsets and plurals of the paper's ten mapped to those."""
    return _OTHER_NAMES.get(item_key(written), item_key(written))


def choose_categories(settings: AuditSettings, available: Iterable[str], source: object) -> list[str]:
    """The categories that `settings` names, by name or synset, or else all; in name order."""
    names = sorted(available)
    if settings.categories is None:
        return names
    chosen = sorted({category_name(name) for name in settings.categories})
    if missing := [name for name in chosen if name not in names]:
        raise InputError(f"{source} has no category {listing(missing)}. It has: {listing(names) or 'none'}.")
    return chosen


def sample(shapes: Sequence[Shape], size: int, seed: int) -> tuple[tuple[Shape, ...], list[Shape]]:
    """Split objects into a sample and the rest by a seeded hash of their names.

    So a new file changes one member of the sample at most.
    """
    by_name: dict[str, Shape] = {}
    for shape in shapes:
        if (twin := by_name.setdefault(item_key(shape.name), shape)) is not shape:
            raise InputError(f"{twin.files[0]} and {shape.files[0]} would be the same object. Keep one.")
    drawn = sorted(by_name, key=lambda name: hash_value([seed, by_name[name].category, name]))
    chosen = tuple(by_name[name] for name in sorted(drawn[:size]))
    return chosen, [by_name[name] for name in sorted(drawn[size:])]


def _layout(settings: AuditSettings) -> str:
    if settings.meshes:
        return (
            "found no meshes. Expected category/object.obj (or .off, .ply, .stl, .glb), or ShapeNetCore v2."
        )
    return "found no pictures. Expected category/object/view.png (or another common picture format)."


def _entries(folder: Path) -> list[Path]:
    """A folder's contents, without what archivers and file managers leave in it."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def _files(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Every file below a folder, following links unless they lead back up."""
    if folder.resolve() in above:
        return []
    above |= {folder.resolve()}
    return [
        file for entry in _entries(folder) for file in (_files(entry, above) if entry.is_dir() else [entry])
    ]


def _is_synset(folder: Path) -> bool:
    is_numbered = len(folder.name) == 8 and folder.name.isdigit()
    return is_numbered and any((entry / _SHAPENET_MESH).is_file() for entry in folder.iterdir())


def _shapenet_objects(category: str, folder: Path) -> list[Shape]:
    return [
        Shape(category, entry.name, (entry / _SHAPENET_MESH,)) for entry in _entries(folder) if entry.is_dir()
    ]


def _meshes(category: str, folder: Path) -> list[Shape]:
    named = [(file.relative_to(folder).with_suffix("").as_posix(), file) for file in _files(folder)]
    shapes = [Shape(category, name, (file,)) for name, file in named if file.suffix.lower() in MESH_SUFFIXES]
    exported = {shape.name for shape in shapes}
    others = {name: file for name, file in named if file.suffix.lower() in _OTHER_MESH_SUFFIXES}
    return shapes + [
        Shape(
            category,
            name,
            (file,),
            f"{file.suffix} files are not read; export it as OBJ, OFF, PLY, STL or GLB",
        )
        for name, file in others.items()
        if name not in exported
    ]


def _pictures(category: str, folder: Path) -> list[Shape]:
    views: dict[str, list[Path]] = {}
    for file in _files(folder):
        if file.suffix.lower() in _PICTURE_SUFFIXES:
            if file.parent == folder:
                raise InputError(
                    f"{file}: put each object's views in a folder of its own: category/object/view.png."
                )
            views.setdefault(file.parent.relative_to(folder).as_posix(), []).append(file)
    counts = Counter(map(len, views.values()))
    usual = max(counts, key=lambda count: (counts[count], count), default=0)
    return [
        Shape(
            category,
            name,
            tuple(files),
            None if len(files) == usual else f"it has {len(files)} views, and most objects have {usual}",
        )
        for name, files in views.items()
    ]
