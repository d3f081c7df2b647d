"""Continuous recordings, and when their samples were taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

# Of an interval. Times that were saved as float32 or in milliseconds differ by less.
SAME_TIME = 1e-3


@dataclass(frozen=True)
class RecordedRun:
    """`n_samples` in a row. The first is at `start` seconds of the timeline's run `story`."""

    story: str
    start: float
    n_samples: int


@dataclass(frozen=True)
class Clock:
    """The samples of some runs, one run after another and `interval` seconds apart."""

    interval: float
    runs: tuple[RecordedRun, ...]

    def __len__(self) -> int:
        return sum(run.n_samples for run in self.runs)

    def runs_of(self, common: "Clock") -> list[int]:
        """Find the position here of each run of a clock that has fewer runs, or shorter ones."""
        keys = [(run.story, run.start) for run in self.runs]
        return [keys.index((run.story, run.start)) for run in common.runs]

    def samples_of(self, common: "Clock") -> np.ndarray:
        """Find the position here of each of its samples."""
        firsts = np.searchsorted(self.run, self.runs_of(common))
        return np.concatenate(
            [first + np.arange(run.n_samples) for first, run in zip(firsts, common.runs, strict=True)]
        )

    @cached_property
    def run(self) -> np.ndarray:
        """The position in `runs` of each sample's run."""
        return np.repeat(np.arange(len(self.runs)), [run.n_samples for run in self.runs])

    @cached_property
    def story(self) -> np.ndarray:
        """The name of each sample's run in the timeline."""
        return np.array([run.story for run in self.runs], dtype=object)[self.run]

    @cached_property
    def time(self) -> np.ndarray:
        """Each sample's time in its story, in seconds."""
        return np.concatenate([run.start + self.interval * np.arange(run.n_samples) for run in self.runs])


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """Several participants' recordings of one stimulus.

    Attributes
    ----------
    clock : Clock
    names : tuple of str
        The participants.
    values : ndarray of float32, shape (n_channels, n_samples)
        Everyone's channels, one participant after another, z-scored within each run.
    channels : DataFrame
        A row for each of those: the participant's `position` from 1, the `channel`'s name and its `x`, `y`
        and `z`. `noise` is the variance among repeats of a run. Channels with the same number under
        `counterpart` are one place in different participants.
    repeats : ndarray of int, shape (n_participants, n_runs)
        How many recordings were averaged for each run.
    """

    clock: Clock
    names: tuple[str, ...]
    values: np.ndarray
    channels: pl.DataFrame
    repeats: np.ndarray

    def __repr__(self) -> str:
        sizes = f"{len(self.names)} participants, {len(self.values):,} channels × {len(self.clock):,} samples"
        return f"<TimeSeries: {sizes}>"

    @cached_property
    def owner(self) -> np.ndarray:
        """The position in `names` of each channel's participant."""
        return self.channels["position"].to_numpy() - 1


def with_counterparts(channels: pl.DataFrame, spaces: Sequence[str]) -> pl.DataFrame:
    """Add the column `counterpart`. Channels correspond by name if all participants have one space."""
    if len(set(spaces)) > 1:
        return channels.with_columns(counterpart=pl.int_range(pl.len()))
    return channels.with_columns(counterpart=pl.col("channel").rank("dense").cast(pl.Int64) - 1)
