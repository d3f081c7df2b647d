"""What happens when in a story or a film."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MAX_EVENTS = 5_000_000
# What a model is shown by default: the tokens before a word, the seconds between frames, and those that it
# hears or sees before each.
DEFAULT_CONTEXT = 64
DEFAULT_STEP = 0.5
HEARD_SECONDS = 8
SEEN_SECONDS = 2
# The architectures that see a clip whole. Other models of vision see single frames.
VIDEO_NETWORKS = ("timesformer", "videomae", "vivit", "vjepa2")


def event_labels(count: int) -> list[str]:
    """Number events from 1, with zeros in front so that the labels sort in the timeline's order."""
    width = len(str(count))
    return [f"{number:0{width}}" for number in range(1, count + 1)]


@dataclass(frozen=True, eq=False)
class Events:
    """Words, segments or frames, in the order in which their vectors are given.

    Attributes
    ----------
    stories : tuple of str
        The names of the timeline's runs. Each has a clock of its own.
    story : ndarray of int, shape (n_events,)
        The position in `stories` of each event's run.
    onset, offset : ndarray, shape (n_events,)
        In seconds. Within a run, the onsets do not fall.
    texts : tuple of str
        What was said or seen. Empty if the timeline has no text.
    are_levels : bool
        Whether a vector describes a state that lasts, as a frame's does, so that it is averaged over time.
    """

    stories: tuple[str, ...]
    story: np.ndarray
    onset: np.ndarray
    offset: np.ndarray
    texts: tuple[str, ...] = ()
    are_levels: bool = False

    def __len__(self) -> int:
        return len(self.onset)

    @classmethod
    def frames(cls, stories: Sequence[str], durations: Sequence[float], step: float) -> "Events":
        """Cut each run into spans of `step` seconds. A shorter rest is left out, unless it is the whole."""
        counts = [max(int(duration / step + 1e-6), 1) for duration in durations]
        story = np.repeat(np.arange(len(counts)), counts)
        onset = np.concatenate([np.arange(count) * step for count in counts])
        offset = np.minimum(onset + step, np.array(durations)[story])
        return cls(tuple(stories), story, onset, offset, are_levels=True)

    @property
    def word_counts(self) -> np.ndarray:
        """The words in each event. One without text counts as one."""
        return np.array([len(text.split()) for text in self.texts]) if self.texts else np.ones(len(self), int)

    @property
    def are_words(self) -> bool:
        return bool(self.texts) and bool(np.median(self.word_counts) == 1)

    @property
    def ends(self) -> np.ndarray:
        """When each run's last event ends, shape (n_stories,)."""
        ends = np.full(len(self.stories), -np.inf)
        np.maximum.at(ends, self.story, self.offset)
        return ends

    def words(self) -> "Events":
        """Spread each event's words evenly over it."""
        counts = self.word_counts
        event = np.repeat(np.arange(len(self)), counts)
        place = np.arange(len(event)) - np.repeat(np.cumsum(counts) - counts, counts)
        duration = ((self.offset - self.onset) / counts)[event]
        onset = self.onset[event] + place * duration
        order = np.lexsort((onset, self.story[event]))
        texts = [word for text in self.texts for word in text.split()]
        return Events(
            self.stories,
            self.story[event][order],
            onset[order],
            (onset + duration)[order],
            tuple(texts[row] for row in order) if texts else (),
        )


@dataclass(frozen=True, eq=False)
class EventVectors:
    """A model's vectors for the events of a timeline.

    Attributes
    ----------
    events : Events
    names : tuple of str
        The layers.
    values : tuple of ndarray, each (n_events, n_features)
    """

    events: Events
    names: tuple[str, ...]
    values: tuple[np.ndarray, ...]

    def __repr__(self) -> str:
        return f"<EventVectors: {len(self.names)} layers × {len(self.events):,} events>"
