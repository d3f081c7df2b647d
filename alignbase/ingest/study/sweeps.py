"""One table of a study file that stands for many models: checkpoints, hub revisions or seeds."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from alignbase.errors import InputError, listing
from alignbase.ingest.files import distinct_names, natural_key
from alignbase.ingest.study.checkpoint_tags import checkpoint_tags
from alignbase.ingest.study.model_spec import ModelSpec

MAX_SWEEP = 2_000
_SUFFIX = re.compile(r"(\.(pth?|ckpt|safetensors|bin|tar|h5|hdf5|keras))+$")
# What a member adds to the model's name, its settings and its tags.
Member = tuple[str, dict[str, Any], dict[str, Any]]


def expand_sweeps(models: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Replace each sweep's table by one for each of its models, named SWEEP/MEMBER."""
    expanded: dict[str, Any] = {}
    for name, table in (each for entry in models.items() for each in _expand(*entry, folder)):
        if name in expanded:
            raise InputError(f"Two models are called {name!r}. A sweep names its models SWEEP/MEMBER.")
        expanded[name] = table
    return expanded


def _expand(name: str, table: Any, folder: Path) -> Iterator[tuple[str, Any]]:
    try:
        spec = ModelSpec.model_validate(table)
    except ValidationError:  # reported once, with the rest of the file's problems
        yield name, table
        return
    seeds: list[Member] = [(f"seed {seed}", {"seed": seed}, {"seed": seed}) for seed in spec.seeds]
    revisions = _members(
        spec.revisions, "revision", spec.revisions, checkpoint_tags(spec.revisions, spec.revisions)
    )
    sweeps = list(filter(None, [_checkpoints(name, spec, folder), revisions, seeds]))
    if len(combinations := list(product(*sweeps))) > MAX_SWEEP:
        raise InputError(f"Model {name!r} is a sweep of {len(combinations):,}. The limit is {MAX_SWEEP:,}.")
    for members in combinations:
        settings = {key: value for key, value in table.items() if key not in ("seeds", "revisions")}
        tags: dict[str, Any] = {"sweep": name} if members else {}
        tags |= {"untrained": True} if spec.untrained else {}
        for _, own_settings, own_tags in members:
            settings, tags = settings | own_settings, tags | own_tags
        if members and (twice := (tags.keys() & spec.tags.keys()) - {"sweep", "untrained"}):
            raise InputError(f"Model {name!r}: its sweep sets the tag {listing(sorted(twice))}. Remove it.")
        settings |= {"tags": tags | spec.tags} if tags else {}
        yield "/".join([name, *(part for part, _, _ in members)]), settings


def _checkpoints(name: str, spec: ModelSpec, folder: Path) -> list[Member]:
    key = "weights" if spec.weights else "id"
    pattern = str(Path(getattr(spec, key) or "").expanduser())
    if not glob.has_magic(pattern) or (folder / pattern).exists():
        return []
    found = sorted(glob.glob(pattern, root_dir=folder, recursive=True), key=natural_key)  # noqa: PTH207
    if not found:
        raise InputError(f"Model {name!r}: nothing matches {pattern}, which is relative to {folder}.")
    paths = [folder / each for each in found]
    # A folder's name has no suffix, whatever dots are in it.
    names = distinct_names([path / "_" if path.is_dir() else path for path in paths])
    names = (
        [paths[0].name] if names == ["_"] else [re.sub(r"\.(pth?|ckpt|safetensors)$", "", x) for x in names]
    )
    # Tags come from the folders too, which a name leaves out where the files' own names differ.
    shared = os.path.commonpath([path.absolute().parent for path in paths])
    below = [_SUFFIX.sub("", path.absolute().relative_to(shared).as_posix()) for path in paths]
    tags = checkpoint_tags(names, below, None if paths[0].is_dir() else _network(spec))
    return _members(names, key, [Path(file).as_posix() for file in found], tags)


def _network(spec: ModelSpec) -> str:
    """Return the words by which a study names the network that its state dicts fill."""
    chosen = [
        value for key, value in (spec.arguments or {}).items() if re.search("arch|model|name|backbone", key)
    ]
    return " ".join([Path(spec.module or spec.id or "").name, *map(str, chosen)])


def _members(
    names: Sequence[str], key: str, values: Sequence[str], tags: Sequence[dict[str, Any]]
) -> list[Member]:
    return [(name, {key: value}, own) for name, value, own in zip(names, values, tags, strict=True)]
