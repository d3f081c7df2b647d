"""A target's continuous recordings as stored arrays. An atlas makes a target of each region."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from alignbase.compute.engine.job import Finished, Job, Written
from alignbase.compute.engine.series_arguments import StoredSeries
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.sources.anatomy import (
    Owners,
    anatomy_outputs,
    anatomy_parameters,
    anatomy_roles,
    read_facts,
    regions_to_read,
    space_text,
)
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.readers import included, kept_participants, without_excluded
from alignbase.compute.sources.responses import output_of
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.target_files import TargetPart, labels_of, regions_of, title_of
from alignbase.errors import InputError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.brain.images import hemispheres
from alignbase.ingest.brain.kinds import without_parts
from alignbase.ingest.brain.marks import check_people, side_of_path
from alignbase.ingest.brain.pairing import by_participant, own_parts
from alignbase.ingest.series.clocks import check_fit, common_clock
from alignbase.ingest.series.formats import SeriesFormat, is_raw, series_parts
from alignbase.ingest.series.runs import PersonSeries, RunSettings, person_series, read_people
from alignbase.ingest.series.stories import are_numbered, named_alike, story_in, story_named
from alignbase.ingest.series.timelines import Timeline
from alignbase.ingest.study.series_settings import DelaySpan
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.parquet import BATCH_VALUES, as_lists
from alignbase.labelled.series import Clock, RecordedRun
from alignbase.labelled.timeline import Events

_VERSION = 2


def read_series_target(
    context: RunContext, spec: TargetSpec, timelines: Mapping[str, Timeline]
) -> Iterator[tuple[TargetSpec, Source]]:
    """Yield the target, or each of its regions. `timelines` are its inputs'. The first names its runs."""
    stories = next(iter(timelines.values())).stories
    events = {name: named_alike(own.events, stories, f"Input {name!r}") for name, own in timelines.items()}
    patterns = context.spec.inputs[next(iter(timelines))].timeline
    is_listed = len(next(iter(timelines.values())).files) == len(patterns)
    try:
        settings = _run_settings(spec, stories, list(events.values()), is_listed or are_numbered(stories))
    except InputError as error:
        raise InputError(f"Target {spec.name!r}: {error}.") from error
    jobs = _jobs(context, spec, settings)
    task = Task(f"Reading target {title_of(spec)}", _read, jobs)
    if len(finished := list(context.scheduler.run([task]).values())) < len(jobs):
        return
    finished = without_excluded(context, spec, finished)
    people = pl.concat(context.scheduler.read(own, "people") for own in finished)
    names = people["participant"].to_list()
    clocks = dict(zip(names, map(_clock_from, people["clock"]), strict=True))
    try:
        _check_people(spec, people)
        clock = common_clock(clocks, context.spec.shared_items)
        for name, timeline in timelines.items():
            check_fit(
                events[name],
                timeline.places,
                clock,
                spec.crop[1] if spec.crop else np.inf,
                timeline.is_recorded,
            )
    except InputError as error:
        raise InputError(f"Target {spec.name!r}: {error}") from error
    facts = read_facts(context, finished)
    for part in regions_of(context, spec, facts, least=1):
        stored = StoredSeries(
            Embeddings,
            tuple(read.input(part.output) for read in finished),
            "participant",
            tuple(names),
            (),
            clock=clock,
            own_clocks=tuple(clocks.values()),
            own_repeats=tuple(map(tuple, people["repeats"].to_list())),
            spaces=tuple(people["space"]),
        )
        _record(context, part, stored, finished)
        yield part.spec, Source(labels_of(part.spec), stored, atlas=part.atlas)
    _say_what_changed(context, spec, people, clocks, clock, stories)


def _run_settings(
    spec: TargetSpec, stories: Sequence[str], timelines: Sequence[Events], are_in_order: bool
) -> RunSettings:
    def by_story(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {story_named(name, stories): value for name, value in given.items()}

    runs = [story_named(name, stories) for name in spec.runs]
    if runs and len(stories) == 1:
        raise InputError("`runs` has no effect, since the timeline has one run")
    ends: list[float] = []
    if spec.trigger:
        longest = spec.delays.last if isinstance(spec.delays, DelaySpan) else max(spec.delays)
        ends = [
            max(own.ends[own.stories.index(story)] for own in timelines) + max(longest, 0)
            for story in stories
        ]
    return RunSettings(
        stories,
        start=by_story(spec.start),
        runs=runs,
        trigger=by_story(spec.trigger),
        ends=ends,
        are_in_order=are_in_order,
        **spec.model_dump(include={"interval", "run_lengths", "repeats", "crop", "decimate", "high_pass"}),
    )


def _by_participant(
    paths: Sequence[Path], sides: Sequence[str], stories: Sequence[str]
) -> tuple[dict[str, list[Path]], dict[Path, str | None]]:
    """Group files by participant, and find the story, which is a run, that each is named after."""
    story_of: dict[Path, str | None] = dict.fromkeys(paths)
    renamed = {}
    for path, part in zip(paths, own_parts(paths), strict=True):
        folder = path.absolute().parents[part.count("/")]
        if len(stories) > 1 and (mention := story_in(part, stories)):
            story_of[path] = stories[mention.story]
            if mention.span:
                part = f"{part[: mention.span[0]]}run-{mention.story + 1}{part[mention.span[1] :]}"
        renamed[folder / part] = path
    groups = by_participant(list(renamed), sides)
    # By the real names, which `runs` and `start` follow.
    return {
        name: sorted((renamed[path] for path in own), key=list(paths).index) for name, own in groups.items()
    }, story_of


def _jobs(context: RunContext, spec: TargetSpec, settings: RunSettings) -> list[Job]:
    files = context.files.inputs(spec.time_series)
    beside = {part for path in files if is_raw(path) for part in series_parts(path)}
    paths = [path for path in without_parts(list(files)) if path not in beside]
    sides = dict(zip(paths, [""] * len(paths) if is_raw(paths[0]) else hemispheres(paths), strict=True))
    groups, story_of = _by_participant(paths, list(sides.values()), settings.stories)
    names, excluded = included(spec, list(groups))

    anatomies = Owners(context, list(groups), names, files).anatomies(spec)
    parameters = spec.model_dump(
        mode="json", include={"key", "axes", "channels", "regions", "resample_masks"}
    )
    parameters |= asdict(settings) | excluded | {"alone": len(groups) == 1}
    jobs = []
    for name, anatomy in zip(names, anatomies, strict=True):
        own = groups[name]
        roles = {"file": own, **anatomy_roles(anatomy)}
        read = {f"{role} {n}": path for role, of_role in roles.items() for n, path in enumerate(of_role, 1)}
        for role, path in list(read.items()):
            read |= {f"{role}, part {n}": part for n, part in enumerate(series_parts(path), 2)}
        content = {role: files.get(path) or context.files.input(path) for role, path in read.items()}
        marks = [
            ["".join(path.suffixes).lower(), side_of_path(path), story_of.get(path)] for path in read.values()
        ]
        given = SeriesFormat(spec.key, spec.axes, spec.channels, anatomy, bool(spec.trigger))
        payload = own, [sides[path] for path in own], [story_of[path] for path in own], given, settings
        hashes = {path: content[role].sha256 for role, path in read.items()}
        own_parameters = parameters | {"name": name, "files": hash_value(marks)} | anatomy_parameters(anatomy)
        jobs.append(Job("read-time-series", _VERSION, own_parameters, content, payload, hashes))
    return jobs


def _read(jobs: Sequence[Job], _: Workspace) -> Iterator[Written]:
    return map(_read_participants, jobs)


def _read_participants(job: Job) -> Written:
    """Leave the channels of each region, a row of facts for each participant, and one for each and region."""
    paths, sides, stories, given, settings = job.payload
    found = list(read_people(paths, sides, stories, given).items())
    names = [job.parameters["name"]]
    if len(found) > 1:
        names = [name if job.parameters["alone"] else f"{names[0]} {name}" for name, _ in found]
    kept, account = kept_participants(job, names)
    if not kept:
        return account
    people = {names[place]: person_series(names[place], found[place][1], settings) for place in kept}
    first = next(iter(people.values()))
    regions = regions_to_read(job, given.anatomy, first.regions)
    outputs: dict[str, Any] = account | {"people": pl.concat(map(_person_row, people, people.values()))}
    outputs |= anatomy_outputs(given.anatomy, first.regions, regions, first.channels["channel"])
    facts = []
    for region, inside in regions.items():
        is_inside = (
            pl.lit(True) if inside is None else pl.col("channel").is_in(list(map(str, inside.tolist())))
        )
        channels = [person.channels.filter(is_inside) for person in people.values()]
        if all(map(len, channels)):
            outputs[output_of(region)] = _channel_batches(list(people.values()), channels)
        facts += [
            {
                "region": region,
                "participant": name,
                "n_channels": len(own),
                "dropped": person.n_dropped if inside is None else len(inside) - len(own),
                "grid": space_text(given.anatomy, person.grid, person.subcortex),
            }
            for (name, person), own in zip(people.items(), channels, strict=True)
        ]
    return outputs | {"recordings": pl.DataFrame(facts, infer_schema_length=None)}


def _person_row(name: str, person: PersonSeries) -> pl.DataFrame:
    row = {
        "participant": name,
        "clock": json.dumps(asdict(person.clock)),
        "repeats": [person.repeats],
        "space": person.space,
        "n_dropped": person.n_dropped,
        "n_censored": person.n_censored,
        "stated_interval": person.stated_interval,
        # Equal in copies, also where one was saved with fewer digits.
        "fingerprint": hash_value(np.sign(person.rows(person.channels["column"].to_numpy()[:4])).tolist()),
    }
    return pl.DataFrame(row, schema_overrides={"stated_interval": pl.Float64})


def _clock_from(text: str) -> Clock:
    stored = json.loads(text)
    return Clock(stored["interval"], tuple(RecordedRun(**run) for run in stored["runs"]))


def _channel_batches(
    people: Sequence[PersonSeries], channels: Sequence[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    for position, (person, own) in enumerate(zip(people, channels, strict=True), 1):
        for some in own.iter_slices(max(BATCH_VALUES // len(person.clock), 1)):
            vectors = as_lists("vector", person.rows(some["column"].to_numpy()))
            yield some.drop("column").with_columns(vectors, position=pl.lit(position, pl.Int64))


def _check_people(spec: TargetSpec, people: pl.DataFrame) -> None:
    check_people("its files", people["participant"].to_list())
    twins = people.filter(
        pl.col("fingerprint") == pl.col("fingerprint").filter(pl.col("fingerprint").is_duplicated()).first()
    )
    if len(twins) and not spec.allow_identical:
        raise InputError(
            f"the participants {listing(twins['participant'])} have identical data, so one person would "
            "count twice. Leave out the copy, or set allow_identical = true."
        )
    if spec.repeats and max(map(max, people["repeats"].to_list())) == 1:
        raise InputError("`repeats` has no effect, since no participant has a run twice. Leave it out.")


def _record(
    context: RunContext, part: TargetPart, stored: StoredSeries, finished: Sequence[Finished]
) -> None:
    facts = part.facts
    labels = labels_of(part.spec)
    for position, read in enumerate(finished, 1):
        found = {"job_key": read.key, "kind": "time_series", "artifact": read.sha256(part.output)}
        context.rows.add("arrays", **found, **labels, position=position)
    context.rows.add("targets", **labels, kind="time_series", **part.row)
    sizes = {"n_trials": len(stored.clock), "n_runs": len(stored.clock.runs)}
    context.rows.add(
        "recordings", facts.drop("region", "dropped").with_row_index("position", 1), **labels, **sizes
    )
    ends = dict.fromkeys(f"{count:,}" for count in facts["n_channels"].sort().gather([0, -1]))
    if not part.is_quiet:
        context.say(f"  {title_of(part.spec)}: {stored} ({' to '.join(ends)} channels)")


def _say_what_changed(
    context: RunContext,
    spec: TargetSpec,
    people: pl.DataFrame,
    clocks: Mapping[str, Clock],
    clock: Clock,
    stories: Sequence[str],
) -> None:
    notes = []
    if stated := people["stated_interval"].drop_nulls().to_list():
        notes.append(f"taking an interval of {spec.interval:g} s, where the files say {stated[0]:g}")
    if longer := [name for name, own in clocks.items() if len(own) > len(clock)]:
        notes.append(f"cutting {listing(longer)} to the samples that all have")
    if unrecorded := [story for story in stories if story not in clock.story]:
        who = "not everyone" if any({*unrecorded} & {*own.story} for own in clocks.values()) else "nobody"
        notes.append(f"leaving out the run {listing(unrecorded)}, which {who} has")
    if n_dropped := people["n_dropped"].sum():
        notes.append(f"leaving out {n_dropped:,} channels in all that are constant or NaN in some run")
    if n_censored := people["n_censored"].sum():
        notes.append(f"setting {n_censored:,} samples that are NaN or marked as bad to their run's mean")
    for note in notes:
        context.say(f"  {title_of(spec)}: {note}")
