"""Reading what a study shows its models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from alignbase.compute.engine.job import Input, Job, Outputs
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.files import DATA_PREFIX, shown_path
from alignbase.errors import InputError
from alignbase.hashing import hash_value
from alignbase.ingest.images import check_still
from alignbase.ingest.tables.stimuli import SOUND_COLUMNS, read_stimuli, word_stimuli
from alignbase.labelled.items import Stimulus, StimulusKind, item_key, short_forms

_VERSION = 2
_COLUMNS = {"item": str, "text": str, "start": int, "end": int, "image_sha256": str}
_TIMED_COLUMNS = {
    "sound": {"audio_sha256": str, "onset": float, "offset": float},
    "film": {"film_sha256": str, "onset": float, "offset": float},
}


class UnreadTargetError(Exception):
    """A dry run has not read the target whose items are an input's words."""


@dataclass(frozen=True)
class Stimuli:
    """An input's stimuli in canonical order, with the hash of them all and of each picture or sound."""

    rows: list[Stimulus]
    content: Input
    files: dict[Path, str]

    @property
    def items(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(stimulus.item for stimulus in self.rows))

    @property
    def kinds(self) -> set[StimulusKind]:
        return {stimulus.kind for stimulus in self.rows}


def load_stimuli(context: RunContext, name: str, pattern: str, columns: Mapping[str, str] | None) -> Stimuli:
    def in_public_data(file: str) -> Path:
        return context.files.locate_one(str(PurePosixPath(pattern).parent / file))

    path = context.files.locate_one(pattern)
    locate = in_public_data if pattern.startswith(DATA_PREFIX) else None
    tables = [shown.columns or {} for shown in context.spec.inputs.values() if shown.file == pattern]
    if any(table.get("audio") for table in tables) and not (columns or {}).get("audio"):
        columns = {**dict.fromkeys(SOUND_COLUMNS, ""), **(columns or {})}  # another input hears them
    stimuli = read_stimuli(path, columns, locate=locate)
    # Here, and not only when a model runs, so that no stored vector of a first frame is used again.
    for picture in dict.fromkeys(stimulus.image for stimulus in stimuli if stimulus.image):
        check_still(picture)
    return _stored(context, name, stimuli, shown_path(path, pattern))


def target_words(context: RunContext, name: str, target: str, items: Sequence[str]) -> Stimuli:
    """Show a target's items as words. The word of pictures/otter.jpg is otter."""
    if not items:
        raise UnreadTargetError(target)
    if all(short_forms(item)[-1].isdecimal() for item in items):
        raise InputError(
            f"Input {name!r} takes the words of the target {target!r}, but its items are numbers. "
            "Give the target the list of words as `items`."
        )
    words = [short_forms(item)[-1] for item in items]
    return _stored(context, name, word_stimuli(list({item_key(word): word for word in words}.values())), None)


def _stored(context: RunContext, name: str, stimuli: list[Stimulus], source: str | None) -> Stimuli:
    files = {each.file: context.files.input(each.file).sha256 for each in stimuli if each.file}
    stimuli.sort(
        key=lambda x: (
            item_key(x.item),
            x.text or "",
            x.span or (),
            files[x.file] if x.file else "",
            x.seconds or (),
        )
    )
    rows: list[tuple[object, ...]] = [
        (x.item, x.text, *(x.span or (None, None)), x.image and files[x.image])
        + ((files[played], *(x.seconds or (None, None))) if (played := x.audio or x.film) else ())
        for x in stimuli
    ]
    noun = "sound" if stimuli[0].audio else "film" if stimuli[0].film else "picture"
    content = Input(hash_value(rows), file=source)
    frame = pl.DataFrame(rows, schema=_COLUMNS | _TIMED_COLUMNS.get(noun, {}), orient="row")
    # On record for the report's methods, since the database holds no stimuli.
    holds = {"texts": frame["text"].count(), "pictures": frame["image_sha256"].count()}
    holds["marked"] = sum(bool(x.text and x.span and x.span != (0, len(x.text))) for x in stimuli)
    holds |= {f"{noun}s": len(rows), "spans": frame["onset"].count()} if noun in _TIMED_COLUMNS else {}
    inputs = {f"{noun} {n}": context.files.input(file) for n, file in enumerate(sorted(files), 1)}
    job = Job("read-stimuli", _VERSION, holds, {"stimuli": content} | inputs, frame)
    if finished := context.scheduler.run_one(Task(f"Reading input {name}", _store, [job])):
        artifact = finished.sha256("stimuli")
        context.rows.add("arrays", job_key=job.key, kind="stimuli", input=name, artifact=artifact)
    loaded = Stimuli(stimuli, content, files)
    context.say(f"  {name}: {len(rows):,} stimuli of {len(loaded.items):,} items")
    return loaded


def _store(jobs: Sequence[Job], _: Workspace) -> Iterator[Outputs]:
    return ({"stimuli": job.payload} for job in jobs)
