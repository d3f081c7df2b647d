"""What each kind of model is shown of a timeline, or of a short clip."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from alignbase.compute.models.families import FILM, IMAGE, SOUND, TEXT, TIMELINE, WORDS
from alignbase.compute.models.pinned_model import PinnedModel
from alignbase.compute.models.timeline_baselines import LOUDNESS_STEP, position_events
from alignbase.errors import InputError
from alignbase.ingest.series.timelines import Timeline
from alignbase.ingest.sounds import sound_seconds
from alignbase.ingest.study.model_settings import ModelSettings
from alignbase.labelled.items import Stimulus
from alignbase.labelled.timeline import (
    DEFAULT_STEP,
    HEARD_SECONDS,
    MAX_EVENTS,
    SEEN_SECONDS,
    Events,
    event_labels,
)

# The most and the least that a speech model hears at once.
_LONGEST_WINDOW = 30
_SHORTEST_WINDOW = 0.06
_OF_WORDS = {"context", "stride", "lookahead", "surprisal"}
# A model's keys that have an effect on some stimuli only, if at all.
_TIMELINE_KEYS = {*_OF_WORDS, "step", "lookahead_seconds"}
_SINGLE_TEXT_KEYS = {"prompt", "lone_word_pooling", "leading_space"}


@dataclass(frozen=True, eq=False)
class Showing:
    """A model's `events`, a stimulus for each unless it is a timeline's baseline, and the `keys` it used.

    `kind` is one of "running text", "texts", "frames", "clips", "sound" and "baseline".
    """

    kind: str
    events: Events
    stimuli: Sequence[Stimulus] = ()
    keys: frozenset[str] = frozenset()


def showing(model: PinnedModel, timeline: Timeline) -> Showing | None:
    """Return None if the model can read nothing of the timeline."""
    if model.reads(TIMELINE):
        return _to_baseline(model, timeline)
    if not timeline.is_recorded:
        return _of_texts(model, timeline.events) if timeline.events.texts else None
    step = model.settings.step or DEFAULT_STEP
    if timeline.kind == "a film" and (model.reads(FILM) or model.reads(IMAGE)):
        frames = frames_of(timeline, step)
        kind = "clips" if model.reads(FILM) else "frames"
        return Showing(kind, frames, list(_seen(model, timeline, frames)), frozenset({"step"}))
    if timeline.has_sound and model.reads(SOUND):
        durations = list(map(sound_seconds, timeline.files))
        frames = frames_of(timeline, step, durations)
        stimuli = list(_heard(model, timeline, frames, durations))
        return Showing("sound", frames, stimuli, frozenset({"step", "lookahead_seconds"}))
    return None


def check_keys_used(
    name: str,
    given: ModelSettings,
    model: PinnedModel,
    timelines: Sequence[Showing],
    items: Sequence[Sequence[Stimulus]],
) -> None:
    """Refuse a model's key that has no effect on any of its timelines and lists of items."""
    used = {key for shown in timelines for key in shown.keys}
    for stimuli in items:
        used |= _SINGLE_TEXT_KEYS | ({"step"} if stimuli[0].image and stimuli[0].seconds else set())
    optional = _TIMELINE_KEYS | _SINGLE_TEXT_KEYS
    if model.reads(FILM) and not timelines:
        optional |= {"context_seconds"}
    for key in sorted(optional - used):
        if getattr(given, key) is not None:
            raise InputError(f"`{key}` has no effect on what the model {name!r} is shown. Leave it out.")


def frames_of(timeline: Timeline, step: float, durations: Sequence[float] = ()) -> Events:
    """Cut sounds or films into spans of `step` seconds."""
    durations = durations or timeline.events.offset.tolist()
    if sum(durations) / step > MAX_EVENTS:
        raise InputError(
            f"A `step` of {step:g} s cuts {timeline.files[0]} into over {MAX_EVENTS:,} frames. Make it "
            "longer."
        )
    return Events.frames(timeline.stories, durations, step)


def _to_baseline(model: PinnedModel, timeline: Timeline) -> Showing | None:
    if model.id == "position":
        return Showing("baseline", position_events(timeline))
    if model.id == "word-rate":
        return None if timeline.is_recorded else Showing("baseline", timeline.events.words())
    if not timeline.has_sound:
        return None
    frames = frames_of(
        timeline, model.settings.step or LOUDNESS_STEP, list(map(sound_seconds, timeline.files))
    )
    return Showing("baseline", frames, keys=frozenset({"step"}))


def _of_texts(model: PinnedModel, events: Events) -> Showing | None:
    """A sentence-transformers model takes each segment alone, as in training, unless it has a `context`."""
    labels = event_labels(len(events))
    takes_segments_alone = model.sentence and not events.are_words and model.settings.context is None
    if not model.reads(WORDS) or takes_segments_alone:
        alone = list(map(Stimulus, labels, events.texts))
        return Showing("texts", events, alone, frozenset(_SINGLE_TEXT_KEYS)) if model.reads(TEXT) else None
    if model.settings.pooling == "all":
        raise InputError(
            f'{model.id}: a word in its story has no pooling "all". Choose "target", "first" or "last".'
        )
    stimuli: dict[int, Stimulus] = {}
    for number in range(len(events.stories)):
        rows = np.flatnonzero(events.story == number).tolist()
        story = tuple(events.texts[row] for row in rows)
        stimuli |= {
            row: Stimulus(labels[row], story[place], story=story, position=place)
            for place, row in enumerate(rows)
        }
    return Showing("running text", events, [stimuli[row] for row in range(len(events))], frozenset(_OF_WORDS))


def _spans(frames: Events) -> Iterator[tuple[str, int, float, float]]:
    columns = frames.story.tolist(), frames.onset.tolist(), frames.offset.tolist()
    return zip(event_labels(len(frames)), *columns, strict=True)


def _seen(model: PinnedModel, timeline: Timeline, frames: Events) -> Iterator[Stimulus]:
    """A video network's clip ends with its frame, so that it sees nothing later."""
    before = SEEN_SECONDS if model.settings.context_seconds is None else model.settings.context_seconds
    for label, story, onset, offset in _spans(frames):
        if model.reads(FILM):
            yield Stimulus(label, film=timeline.files[story], seconds=(max(onset - before, 0), offset))
        else:
            yield Stimulus(label, image=timeline.files[story], seconds=(onset, offset))


def _heard(
    model: PinnedModel, timeline: Timeline, frames: Events, durations: Sequence[float]
) -> Iterator[Stimulus]:
    """A window ends with its frame. With a lookahead, as many frames share one as that allows."""
    settings = model.settings
    step = settings.step or DEFAULT_STEP
    before = HEARD_SECONDS if settings.context_seconds is None else settings.context_seconds
    stride = step * (1 + math.floor((settings.lookahead_seconds or 0) / step + 1e-9))
    if before + stride > _LONGEST_WINDOW:
        raise InputError(
            f"{model.id} hears {_LONGEST_WINDOW} s at once, which `context_seconds`, `step` and "
            "`lookahead_seconds` must share. Make one shorter."
        )
    for label, story, onset, offset in _spans(frames):
        begin = stride * math.floor(onset / stride + 1e-9)
        stop = min(max(begin + stride, _SHORTEST_WINDOW), durations[story])
        start = max(min(begin - before, stop - _SHORTEST_WINDOW), 0)
        yield Stimulus(
            label, audio=timeline.files[story], seconds=(onset, min(offset, stop)), window=(start, stop)
        )


def as_frames(model: PinnedModel, stimuli: Sequence[Stimulus]) -> list[Stimulus]:
    """Give a model of pictures each clip's frames, about `step` apart. Their vectors are then averaged."""
    shown = []
    for stimulus in stimuli:
        if not (stimulus.film and stimulus.seconds) or model.reads(FILM):
            shown.append(stimulus)
            continue
        start, stop = stimulus.seconds
        edges = np.linspace(
            start, stop, max(round((stop - start) / (model.settings.step or DEFAULT_STEP)), 1) + 1
        )
        spans = zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
        shown += [Stimulus(stimulus.item, image=stimulus.film, seconds=span) for span in spans]
    return shown
