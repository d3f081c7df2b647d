"""What predicts a continuous recording without understanding it: word rate, position and loudness."""

import numpy as np

from alignbase.ingest.series.timelines import Timeline
from alignbase.ingest.sounds import read_samples
from alignbase.labelled.timeline import Events

LOUDNESS_STEP = 0.01
# Loudness grows as about this power of the sound pressure (Stevens).
_LOUDNESS_POWER = 0.6
_STEPS_AT_ONCE = 6000
_DECAY_SECONDS = 100
# Position goes on before the first event and after the last, so that it does not mark them.
_MARGIN_SECONDS = 600


def position_events(timeline: Timeline) -> Events:
    """Cut each run into seconds, from well before its first event."""
    events = timeline.events
    begins = _begins(events) - _MARGIN_SECONDS
    frames = Events.frames(events.stories, events.ends + _MARGIN_SECONDS - begins, 1)
    shift = begins[frames.story]
    return Events(events.stories, frames.story, frames.onset + shift, frames.offset + shift, are_levels=True)


def _begins(events: Events) -> np.ndarray:
    return events.onset[np.unique(events.story, return_index=True)[1]]


def word_rate(_: Timeline, words: Events) -> dict[str, np.ndarray]:
    """Count each word as 1. Resampling makes a rate of that."""
    return {"words": np.ones((len(words), 1))}


def position(timeline: Timeline, seconds: Events) -> dict[str, np.ndarray]:
    """With t the seconds since a run's first event: t over the longest run's length, and e^(−t/100)."""
    begins = _begins(timeline.events)
    elapsed = np.maximum(seconds.onset + 0.5 - begins[seconds.story], 0)
    ramp = elapsed / max((timeline.events.ends - begins).max(), 1)
    return {"position": np.column_stack([ramp, np.exp(-elapsed / _DECAY_SECONDS)])}


def loudness(timeline: Timeline, frames: Events) -> dict[str, np.ndarray]:
    """Take the root mean square of the sound in each frame, to the power 0.6."""
    values = np.zeros(len(frames))
    for story, file in enumerate(timeline.files):
        own = np.flatnonzero(frames.story == story)
        for rows in np.split(own, range(_STEPS_AT_ONCE, len(own), _STEPS_AT_ONCE)):
            start = frames.onset[rows[0]]
            samples, rate = read_samples(file, start, frames.offset[rows[-1]])
            first, last = (
                (np.rint(times[rows] * rate).astype(np.int64) - round(start * rate)).clip(0, len(samples))
                for times in (frames.onset, frames.offset)
            )
            energy = np.append(0, np.cumsum(np.square(samples, dtype=np.float64)))
            values[rows] = (energy[last] - energy[first]) / np.maximum(last - first, 1)
    return {"loudness": values[:, None] ** (_LOUDNESS_POWER / 2)}
