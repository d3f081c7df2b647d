"""A run's rows without participants' names, and without the paths of the user's files."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from alignbase.compute.runs.personal_names import (
    name_pattern,
    participant_numbers,
    people_by_target,
    personal_words,
    picks_of_single_people,
)
from alignbase.errors import WarehouseError
from alignbase.hashing import canonical_json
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
    "models": ["model", "weights"],
    "scores": ["layer_name"],
    "model_tags": ["value"],
    "targets": ["condition", "target"],
    "planned_contrasts": ["name"],
    "planned_trends": ["name"],
}
# What a job that read a timeline says of it. Other texts of such jobs may be names.
_FACTS = {"noun"}


def anonymous(tables: Tables) -> Tables:
    """Number the participants, with one number for a person on all targets, and withhold every path."""
    settings = json.loads(tables["studies"]["settings"].item() or "{}")
    people = people_by_target(tables)
    numbers = participant_numbers(people)
    personal = list(personal_words(people, settings))
    picked: list[str] = []
    for values in picks_of_single_people(tables, settings):
        picked += map(str, values)
        values[:] = [WITHHELD] * len(values)
    names = name_pattern([*personal, *picked])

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
    tables |= {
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
    labels = (tables[name][column].drop_nulls() for name, columns in _LABELS.items() for column in columns)
    _check_texts(chain(*labels, _texts_in(shown_settings)), name_pattern(personal))
    return tables


def _changed(table: pl.DataFrame, columns: Iterable[str], change: Callable[[str], str]) -> pl.DataFrame:
    for column in columns:
        texts = table[column].drop_nulls().unique().to_list()
        table = table.with_columns(pl.col(column).replace({text: change(text) for text in texts}))
    return table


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


def _check_texts(texts: Iterable[str], names: re.Pattern[str]) -> None:
    for text in texts:
        if found := names.search(text):
            raise WarehouseError(
                f"{text!r} holds {found[0]!r}, which is a participant's name. Change it, and "
                "run the study again. A new name computes nothing."
            )


def _texts_in(value: Any) -> Iterator[str]:
    """Yield the texts among some settings' values."""
    if isinstance(value, dict | list):
        for own in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(own)
    elif isinstance(value, str):
        yield value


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
    return shown


def _jobs(jobs: pl.DataFrame) -> pl.DataFrame:
    """A job that read files keeps only its numbers. Its other settings are the study's."""

    def numbers_of(parameters: str) -> str:
        return canonical_json(
            {
                key: own
                for key, own in json.loads(parameters).items()
                if isinstance(own, int | float) or key in _FACTS
            }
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
