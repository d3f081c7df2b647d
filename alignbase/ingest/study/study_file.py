"""Reading a study file, with errors that name the key."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError, create_model

from alignbase.errors import InputError, listing
from alignbase.hashing import hash_tables
from alignbase.ingest.study.python_models import split_objects
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.sweeps import expand_sweeps
from alignbase.studies import built_in_studies

MAX_STUDY_BYTES = 10_000_000
PATH_KEYS = {
    *("file", "rdms", "embeddings", "text_embeddings", "responses", "items", "meshes", "views", "vocabulary"),
    *("trials", "mask", "atlas", "atlas_labels"),
    *("id", "weights", "tokenizer", "detector", "regions", "module", "preprocess"),
    *("triplets", "ratings", "timeline", "time_series"),
}


@dataclass(frozen=True)
class Study:
    """A study file as read. Its paths are relative to `folder`. `objects` are those given in Python."""

    spec: StudySpec
    path: Path
    sha256: str = ""
    objects: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.path.parent


def leaves_folder(text: str) -> bool:
    """Whether text is a path that starts at a root, a home or a parent folder."""
    return bool(PureWindowsPath(text).anchor) or bool(re.match(r"(~\w*|\.\.)[/\\]", text))


def without_folders(settings: Any, key: str = "") -> Any:
    """Cut the paths in a study's settings that leave its folder, since they tell of people and machines."""
    if isinstance(settings, dict):
        return {name: without_folders(value, name) for name, value in settings.items()}
    if isinstance(settings, list):
        return [without_folders(value, key) for value in settings]
    if isinstance(settings, str) and key in PATH_KEYS and leaves_folder(settings):
        return f"…/{PureWindowsPath(settings).name}"
    return settings


def read_study(
    name_or_path: str | Path,
    sections: Sequence[Section[Any]] = (),
    checks: Sequence[Callable[[StudySpec], None]] = (),
    models: Mapping[str, Any] | None = None,
) -> Study:
    """Read a study file, or the built-in study of that name.

    `sections` and `checks` are the analyses'. `models` are those that were given in Python.
    """
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        studies = built_in_studies()
        if str(name_or_path) not in studies:
            raise InputError(f"There is no study file {path}. The built-in studies are {listing(studies)}.")
        path = studies[str(name_or_path)]
    if path.stat().st_size > MAX_STUDY_BYTES:
        raise InputError(f"{path} is over {MAX_STUDY_BYTES // 10**6} MB, too large for a study file.")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        hint = " In paths, write / for \\." if "\\" in str(error) or "hex" in str(error) else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from error
    objects: dict[str, Mapping[str, Any]] = {}
    sha256 = hash_tables(tables)
    if isinstance(own := tables.get("models", {}), dict) and (own or models):
        if twice := [name for name in models or () if name in own]:
            raise InputError(f"{path} has a model {listing(twice)} already. Give yours another name.")
        for name, given in (models or {}).items():
            own[name], objects[name] = split_objects(name, given)
        tables["models"] = expand_sweeps(own, path.absolute().parent)
    keys = study_keys(sections)
    try:
        spec = keys.model_validate(tables)
        for check in checks:
            check(spec)
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(problem, keys)}" for problem in error.errors())
        raise InputError(f"{path} cannot be used:{problems}") from error
    except ValueError as error:
        raise InputError(f"{path} cannot be used:\n  {error}.") from error
    return Study(spec, path.absolute(), sha256, objects)


def study_keys(sections: Sequence[Section[Any]]) -> type[StudySpec]:
    """Return the model of a study file that may have these sections."""
    fields: dict[str, Any] = {section.name: (section.annotation, section.default) for section in sections}
    return create_model("StudySpec", __base__=StudySpec, **fields)


def tables_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """Yield the kinds of table that a key's value can hold."""
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from tables_in(inner)


def _table_at(table: type[BaseModel], steps: Sequence[Any]) -> type[BaseModel]:
    """Follow a path of keys, which may hold places in lists and names of models, to the table at its end."""
    remaining = iter(steps)
    for step in remaining:
        if field := table.model_fields.get(step):
            if get_origin(field.annotation) is dict:
                next(remaining, None)
            table = next(tables_in(field.annotation), table)
    return table


def _describe(problem: Any, keys: type[StudySpec]) -> str:
    steps = [str(step + 1) if isinstance(step, int) else step for step in problem["loc"]]
    where = ".".join(steps)
    if problem["type"] == "extra_forbidden":
        known = [field.alias or key for key, field in _table_at(keys, steps[:-1]).model_fields.items()]
        if close := difflib.get_close_matches(steps[-1].lower(), known, n=1):
            return f"{where}: unknown key. Did you mean `{close[0]}`?"
        if len(steps) > 1 and steps[-1] in keys.model_fields:
            return f"{where}: unknown key here. Move it to the top of the file, above every [table]."
        return f"{where}: unknown key. The keys are {', '.join(known)}."
    if problem["type"] == "missing":
        return f"{where}: this key is needed."
    if problem["type"] == "string_pattern_mismatch":
        return f"{where}: a name is one line of text, not {problem['input']!r}."
    if problem["type"] == "value_error":
        return ": ".join(filter(None, [where, str(problem["ctx"]["error"])])) + "."
    if len(steps) == 1 and problem["type"] == "tuple_type":
        return f"{where}: write each one as [[{where}]], with double brackets, and a `name` key."
    return f"{where}: {problem['msg']}, not {problem['input']!r}."
