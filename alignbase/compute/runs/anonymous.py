"""A run's rows without participants' names, and without the paths of the user's files."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from alignbase.errors import WarehouseError
from alignbase.hashing import canonical_json
from alignbase.ingest.brain.participants import identities
from alignbase.ingest.brain.templates import template_named
from alignbase.ingest.downloads.public_data import SOURCES, read_registry
from alignbase.ingest.study.study_file import PATH_KEYS
from alignbase.schema.rows import Tables

WITHHELD = "…"
# The keys of a model that hold a hub's id, or else a file whose own name says which weights these were.
_WEIGHT_KEYS = {"id", "weights", "tokenizer", "detector", "module", "preprocess"}
# Besides paths, these may name people.
_PRIVATE_KEYS = {*PATH_KEYS, "mesh", "key", "exclude_participants"} - _WEIGHT_KEYS
# The columns of sentences that alignbase wrote, which may quote a name.
_SENTENCES = {"reason", "summary", "detail", "a", "b", "side"}
# The columns of words that the user chose. A name in one of them is for the user to change.
_LABELS = {
    "runs": ["study"],
    "studies": ["description"],
    "models": ["model"],
    "model_tags": ["value"],
    "targets": ["condition", "target"],
    "planned_contrasts": ["name"],
    "planned_trends": ["name"],
}
_SHORTEST_NAME = 3


def anonymous(tables: Tables) -> Tables:
    """Number the participants, with one number for a person on all targets, and withhold every path."""
    settings = json.loads(tables["studies"]["settings"].item() or "{}")
    people = _people(tables)
    numbers = _numbers(people)
    names = _pattern([*_personal_words(people), *_named_in(settings)])
    _check_labels(tables, names)

    def without_names(text: str) -> str:
        return names.sub(WITHHELD, text)

    public = {f"data:{entry.path.partition('/')[0]}/" for entry in read_registry(SOURCES)} | {"published/"}

    def unless_public(path: str) -> str:
        return path if path.startswith(tuple(public)) else WITHHELD

    tables = {name: _with_numbers(name, table, numbers, tables) for name, table in tables.items()}
    for name, table in tables.items():
        tables[name] = _changed(table, _SENTENCES & set(table.columns), without_names)
    local = tables["models"].filter(
        pl.col("revision").is_null() | pl.col("revision").str.starts_with("sha256:")
    )
    shown_settings = _settings(settings, set(local["model"]), unless_public)
    is_local = pl.col("model").is_in(local["model"].to_list())
    is_built_in = pl.col("study_file").str.starts_with("the built-in ")
    return tables | {
        "runs": tables["runs"].with_columns(
            study_file=pl.when(is_built_in).then("study_file"), artifacts_kept=False
        ),
        "studies": tables["studies"].with_columns(settings=pl.lit(canonical_json(shown_settings))),
        "models": pl.concat(
            [
                tables["models"].filter(~is_local),
                _changed(_changed(local, ["weights"], _file_name), ["details"], _without_folders),
            ]
        ),
        "failures": tables["failures"].with_columns(
            message=pl.lit("The message is withheld, since it may name files.")
        ),
        "jobs": _jobs(tables["jobs"]),
        "job_inputs": _changed(tables["job_inputs"], ["file"], unless_public),
    }


def _changed(table: pl.DataFrame, columns: Iterable[str], change: Callable[[str], str]) -> pl.DataFrame:
    for column in columns:
        texts = table[column].drop_nulls().unique().to_list()
        table = table.with_columns(pl.col(column).replace({text: change(text) for text in texts}))
    return table


def _people(tables: Tables) -> list[list[str]]:
    """List each target's participants."""
    named = pl.concat(
        [
            tables["recordings"].select("condition", "target", "position", name="participant"),
            tables["rdm_hashes"].drop_nulls("target").select("condition", "target", "position", "name"),
        ]
    ).sort("condition", "target", "position")
    return [
        own["name"].unique(maintain_order=True).to_list() for own in named.partition_by("condition", "target")
    ]


def _numbers(people: list[list[str]]) -> dict[str, str]:
    by_identity: dict[object, int] = {}
    numbers: dict[str, str] = {}
    for names in people:
        own: list[object] = list(identities(names))
        if len(set(own)) < max(len(names), 2):  # nothing in the names sets them apart
            own = list(names)
        for name, identity in zip(names, own, strict=True):
            if name not in numbers:
                numbers[name] = str(by_identity.setdefault(identity, len(by_identity) + 1))
    return numbers


def _with_numbers(name: str, table: pl.DataFrame, numbers: dict[str, str], tables: Tables) -> pl.DataFrame:
    def numbered(column: str) -> pl.Expr:
        # An empty name stands for the group.
        return pl.col(column).replace_strict(
            numbers | {"": ""}, default=pl.when(pl.col(column).is_not_null()).then(pl.lit(WITHHELD))
        )

    if name == "rdm_hashes":
        return table.with_columns(
            name=pl.when(pl.col("target").is_null()).then("name").otherwise(numbered("name"))
        )
    if name == "trend_values":
        of_people = tables["planned_trends"].filter(across="participants")["name"].to_list()
        return table.with_columns(
            point=pl.when(pl.col("name").is_in(of_people)).then(numbered("point")).otherwise("point")
        )
    return table.with_columns(numbered("participant")) if "participant" in table.columns else table


def _personal_words(people: list[list[str]]) -> Iterator[str]:
    """Yield the names in groups, and the words that set each apart. A lone RDM is named after its file."""
    for names in people:
        if len(names) > 1:
            yield from names
            yield from (
                " ".join(map(str, own))
                for _, *own in identities(names)
                if all(isinstance(part, str) for part in own)
            )


def _named_in(settings: dict[str, Any]) -> Iterator[str]:
    """Yield the people whom the study file excludes or selects."""
    for target in settings.get("targets", ()):
        yield from map(str, target["exclude_participants"])
    for side in _sides(settings):
        yield from map(str, side.get("participants", {}).get(_id_column(settings), ()))


def _id_column(settings: dict[str, Any]) -> str:
    return settings.get("participants", {}).get("column", "participant_id")


def _sides(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from (contrast[side] for contrast in settings.get("contrasts", ()) for side in "ab")
    yield from (trend["of"] for trend in settings.get("trends", ()))


def _pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Match any of the names as a whole word. Numbers and names as short as S1 would match too much."""
    words = {name for name in names if len(name) >= _SHORTEST_NAME and not name.isdecimal()}
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)


def _check_labels(tables: Tables, names: re.Pattern[str]) -> None:
    for table, columns in _LABELS.items():
        for text in (text for column in columns for text in tables[table][column].drop_nulls()):
            if found := names.search(text):
                raise WarehouseError(
                    f"{text!r} holds {found[0]!r}, which is a participant's name. Change it in the study "
                    "file, and run the study again. A new name computes nothing."
                )


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name


def _without_folders(details: str) -> str:
    own = json.loads(details)
    return canonical_json(own | {key: _file_name(own[key]) for key in _WEIGHT_KEYS & own.keys()})


def _settings(settings: dict[str, Any], local_models: set[str], unless_public: Callable[[str], str]) -> Any:
    def withheld(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            # The keys of these tables are the user's own words, and their values no paths.
            is_facts = key in ("columns", "tags", "subset", "regions", "participants") and "file" not in value
            return value if is_facts else {name: withheld(own, name) for name, own in value.items()}
        if isinstance(value, list):
            return [withheld(own, key) for own in value]
        if key == "exclude_participants" or (key == "arguments" and isinstance(value, str)):
            return WITHHELD
        is_private = (
            key in _PRIVATE_KEYS and isinstance(value, str) and not (key == "mesh" and template_named(value))
        )
        return unless_public(value) if is_private else value

    shown = withheld(settings, "")
    for name, own in shown.get("models", {}).items():
        own |= {key: _file_name(own[key]) for key in _WEIGHT_KEYS & own.keys() if name in local_models}
        own |= {"arguments": WITHHELD} if "arguments" in own else {}
    for side in _sides(shown):
        chosen = side.get("participants", {})
        if (column := _id_column(settings)) in chosen:
            chosen[column] = [WITHHELD] * len(chosen[column])
    return shown


def _jobs(jobs: pl.DataFrame) -> pl.DataFrame:
    """A job that read files keeps only its numbers. Its other settings are the study's."""

    def numbers_of(parameters: str) -> str:
        return canonical_json(
            {key: own for key, own in json.loads(parameters).items() if isinstance(own, int | float)}
        )

    def without_arguments(parameters: str) -> str:
        return canonical_json({key: own for key, own in json.loads(parameters).items() if key != "arguments"})

    has_read = pl.col("kind").str.starts_with("read-")
    return pl.concat(
        [
            _changed(jobs.filter(has_read), ["parameters"], numbers_of),
            _changed(jobs.filter(~has_read), ["parameters"], without_arguments),
        ]
    )
