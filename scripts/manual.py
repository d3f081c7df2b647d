"""A MkDocs hook that generates the manual's reference of study keys, views and Python from the code.

A page's text from `<!-- generated: NAME -->` on is replaced by that reference. What stands there in the file
is a note for those who read it on a git host.
"""

import dataclasses
import inspect
import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

import alignbase
from alignbase.compute.runs.pipeline import declared_sections
from alignbase.ingest.study.study_file import study_keys, tables_in
from alignbase.queries.catalog import named_queries
from alignbase.schema.initialize import prepare
from alignbase.schema.warehouse import Warehouse

# Where the guide explains a key: by its path, or else by the class that declares it, or else by the default.
GUIDE_OF_KEY = {
    "items": "claims.md#facts-about-the-items",
    "inputs.timeline": "stories.md#timelines",
    "inputs.tier": "stories.md#timelines",
    "inputs.pauses": "stories.md#timelines",
    "inputs.resampling": "stories.md#method",
    "inputs.target": "judgements.md#lists-of-pairs",
    "models.columns": "claims.md#facts-about-the-items",
    "models.embeddings": "data.md#embeddings-and-responses",
    "models.tags": "sweeps.md#tags-as-columns",
    "models.seeds": "sweeps.md#making-a-sweep",
    "models.revisions": "sweeps.md#making-a-sweep",
    "targets.controls": "claims.md#controls",
    "targets.partition": "claims.md#controls",
    "targets.subset": "claims.md#facts-about-the-items",
    "targets.exclude_participants": "claims.md#facts-about-the-items",
    "targets.triplets": "judgements.md#triplets",
    "targets.task": "judgements.md#triplets",
    "targets.trained_on": "decoding.md#training-on-one-target-and-testing-on-another",
    "targets.serial": "designs.md#rows-in-order",
    "targets.pooling": "data.md#pooling-participants",
    "inference.groups": "designs.md#related-items",
    "inference.large_sample": "scale.md#many-items",
    "encoding.gap": "stories.md#method",
    "encoding.test_runs": "stories.md#method",
    "encoding.banded": "encoding.md#unique-variance",
}
GUIDE_OF_CLASS = {
    "ArrayFiles": "data.md",
    "AuditSettings": "shapes.md#the-study-file",
    "ContrastSpec": "claims.md#planned-contrasts",
    "DecodingSettings": "decoding.md",
    "DelaySpan": "stories.md#recordings",
    "EncodingSettings": "encoding.md",
    "FoldSettings": "encoding.md",
    "Inference": "statistics.md",
    "InputSpec": "data.md#stimuli",
    "ItemsSpec": "claims.md#facts-about-the-items",
    "ModelSettings": "models.md#settings",
    "ParticipantsSpec": "people.md#the-table-of-participants",
    "Predictor": "claims.md#controls",
    "RecordingSettings": "recordings.md",
    "RobustnessSpec": "claims.md#robustness",
    "SeriesSettings": "stories.md#recordings",
    "Side": "claims.md#planned-contrasts",
    "TrainedOn": "decoding.md#training-on-one-target-and-testing-on-another",
    "TrendSpec": "people.md#trends",
}
DEFAULT_GUIDE = "studies.md#the-keys"
TOML_TYPES = {str: "text", Path: "text", int: "integer", float: "number", bool: "boolean"}
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Fill in a page's reference. Files outside docs/ are not in the site, so links to them become paths."""
    markdown = re.sub(r"\[([^\]]+)\]\(\.\./([^)#]+)[^)]*\)", r"\1 (`\2`)", markdown)
    if marker := re.search(r"<!-- generated: (\w+) -->", markdown):
        return markdown[: marker.start()] + "\n\n".join(REFERENCES[marker[1]]()) + "\n"
    return markdown


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(table_cell, line))} |" for line in lines)


def table_cell(text: str) -> str:
    """Put text on one line, and escape what Markdown would take for a cell's end or for HTML."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [part.replace("|", r"\|").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def keys_reference() -> Iterator[str]:
    """Yield a section for each kind of table in a study file. One that several keys take is listed once."""
    study = study_keys(declared_sections())
    places: dict[type[BaseModel], list[tuple[str, ...]]] = {}
    for table, path in tables_below(study, ()):
        places.setdefault(table, []).append(path)
    for table, paths in places.items():
        yield f"## {table_title(study, paths)}"
        rows = [key_row(table, paths[0], name) for name in table.model_fields]
        yield markdown_table(["Key", "Type", "Default", "Meaning"], rows)


def tables_below(
    table: type[BaseModel], path: tuple[str, ...]
) -> Iterator[tuple[type[BaseModel], tuple[str, ...]]]:
    yield table, path
    for name, field in table.model_fields.items():
        for inner in tables_in(field.annotation):
            yield from tables_below(inner, (*path, name))


def table_title(study: type[BaseModel], paths: Sequence[tuple[str, ...]]) -> str:
    if not paths[0]:
        return "At the top of the file"
    if len(paths[0]) > 1:
        return "Within " + ", ".join(f"`{'.'.join(path)}`" for path in paths)
    (name,) = paths[0]
    container = get_origin(study.model_fields[name].annotation)
    return {dict: f"`[{name}.NAME]`", tuple: f"`[[{name}]]`"}.get(container, f"`[{name}]`")


def key_row(table: type[BaseModel], path: tuple[str, ...], name: str) -> list[str]:
    field = table.model_fields[name]
    inner = next(tables_in(field.annotation), None)
    declaring = [base for base in table.__mro__ if name in getattr(base, "model_fields", ())]
    owners = [inner] if inner and not path else reversed(declaring)
    by_class = (GUIDE_OF_CLASS[owner.__name__] for owner in owners if owner.__name__ in GUIDE_OF_CLASS)
    guide = GUIDE_OF_KEY.get(".".join([*path, name])) or next(by_class, DEFAULT_GUIDE)
    bounds = [
        f"{sign} {getattr(constraint, bound):,}"
        for constraint in field.metadata
        for bound, sign in BOUNDS.items()
        if hasattr(constraint, bound)
    ]
    return [
        f"[`{field.alias or name}`]({guide})",
        ", ".join([toml_type(field.annotation), *bounds]),
        toml_default(field),
        field.description or ("A table, whose keys are listed below." if inner else ""),
    ]


def toml_type(annotation: Any) -> str:
    """Describe a Python type as the TOML value that it stands for."""
    origin = get_origin(annotation)
    arguments = [argument for argument in get_args(annotation) if argument not in (NoneType, ...)]
    if origin is Annotated:
        return toml_type(arguments[0])
    if origin is Literal:
        return " or ".join(f"`{json.dumps(value)}`" for value in arguments)
    if origin in (Union, UnionType):
        kinds = dict.fromkeys(map(toml_type, arguments))
        return (", or " if any(kind.startswith("list") for kind in kinds) else " or ").join(kinds)
    if origin in (tuple, list):
        entry = toml_type(arguments[0])
        count = f"{len(arguments)} × " if len(arguments) > 1 else ""
        return f"list of {count}({entry})" if " or " in entry else f"list of {count}{entry}"
    if origin is dict or any(tables_in(annotation)):
        return "table"
    return TOML_TYPES.get(annotation, "any")


def toml_default(field: FieldInfo) -> str:
    if field.is_required():
        return "Required"
    default = field.get_default(call_default_factory=True)
    if default in (None, (), {}) or isinstance(default, BaseModel):
        return ""
    return f"`{json.dumps(default)}`"


def views_reference() -> Iterator[str]:
    """Yield a section for each view. Its columns' types and comments are read from a new warehouse."""
    columns: dict[str, list[tuple[str, str, str]]] = {}
    with TemporaryDirectory() as folder:
        warehouse = Warehouse(Path(folder) / "warehouse.duckdb")
        prepare(warehouse)
        with warehouse.read() as connection:
            found = connection.execute(
                "SELECT table_name, column_name, data_type, comment FROM duckdb_columns() "
                "ORDER BY column_index"
            ).fetchall()
    for relation, column, data_type, comment in found:
        columns.setdefault(relation, []).append((column, data_type, comment or ""))
    for title, views in groupby(named_queries(), key=lambda titled: titled[0]):
        yield f"## {title}"
        for _, view in views:
            yield f"### `{view.name}`"
            yield f"{view.description} {view.note}".strip()
            yield f"Print it with `alignbase query {view.query}`."
            rows = [
                [f"**`{column}`**" if column in view.show or not view.show else f"`{column}`", *rest]
                for column, *rest in columns[view.name]
            ]
            yield markdown_table(["Column", "Type", "Meaning"], rows)


def python_reference() -> Iterator[str]:
    """Yield a section for each public name, functions first, with the documented members of each class."""
    public = {name: getattr(alignbase, name) for name in alignbase.__all__}
    for name in sorted(public, key=lambda name: (inspect.isclass(public[name]), name)):
        yield f"## `alignbase.{name}`"
        if inspect.isclass(public[name]):
            yield from class_reference(public[name])
        else:
            yield signature_block(name, public[name])
            yield from docstring_blocks(public[name])


def class_reference(cls: type) -> Iterator[str]:
    yield from docstring_blocks(cls)
    if dataclasses.is_dataclass(cls) and "Attributes\n" not in (cls.__doc__ or ""):
        yield "Attributes: " + ", ".join(f"`{field.name}`" for field in dataclasses.fields(cls)) + "."
    for name, member in vars(cls).items():
        is_attribute = isinstance(member, property | cached_property)
        if name.startswith("_") or not (is_attribute or inspect.isroutine(member)) or not member.__doc__:
            continue
        yield f"### `{cls.__name__}.{name}`"
        if not is_attribute:
            yield signature_block(name, getattr(cls, name))
        yield from docstring_blocks(member)


def signature_block(name: str, function: Callable[..., Any]) -> str:
    """Write a signature with its defaults. Annotations are left out, since most name private aliases."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = textwrap.fill(f"{name}{inspect.Signature(parameters)}", width=100, subsequent_indent="    ")
    return f"```text\n{text}\n```"


def docstring_blocks(documented: Any) -> Iterator[str]:
    """Turn a numpydoc docstring into Markdown, with a list for its parameters, attributes and results."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(documented) or "", flags=re.M)
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield f"**{title}**"
        if title not in ("Parameters", "Attributes", "Returns", "Raises"):
            yield body.strip()
            continue
        entries = []
        for head, description in re.findall(r"^(\S.*)\n?((?: +.*\n?)*)", body, flags=re.M):
            names, _, kind = head.partition(" : ")
            entry = f"- `{names}` ({kind})" if kind else f"- `{names}`"
            entries.append(f"{entry}: {' '.join(description.split())}" if description else entry)
        yield "\n".join(entries)


REFERENCES = {"keys": keys_reference, "views": views_reference, "python": python_reference}
