"""The keys of a target that say how its continuous recording lies on a timeline."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from alignbase.ingest.study.fields import OR_ONE, Files, Name, Table, as_list, refuse

MAX_DELAYS = 500
MAX_DELAY_SECONDS = 60


def _as_names(given: Any) -> Any:
    """Let a run or a trigger code be a number."""
    if isinstance(given, dict):
        return {key: _as_names(value) for key, value in given.items()}
    if isinstance(given, list | tuple):
        return list(map(_as_names, given))
    return str(given) if type(given) is int else given


RunNames = Annotated[tuple[Name, ...], BeforeValidator(lambda given: _as_names(as_list(given)))]


class DelaySpan(Table):
    first: FiniteFloat = Field(description="The shortest delay.")
    last: FiniteFloat = Field(description="The longest. Every sample between them is a delay too.")


def _table_or_list(given: Any) -> Any:
    return given if isinstance(given, dict | DelaySpan) else as_list(given)


class SeriesSettings(Table):
    time_series: Files = Field((), description="Each participant's continuous images, MNE files or arrays.")
    delays: Annotated[tuple[FiniteFloat, ...] | DelaySpan, BeforeValidator(_table_or_list)] = Field(
        (), description="The seconds by which the response follows the stimulus."
    )
    interval: FiniteFloat | None = Field(
        None, gt=0, le=60, description="Seconds between samples. Default: the files'."
    )
    start: Annotated[tuple[FiniteFloat, ...] | dict[Name, FiniteFloat], BeforeValidator(_table_or_list)] = (
        Field((), description="The timeline's time at a run's first sample, or one for each run. Default: 0.")
    )
    runs: RunNames = Field(
        (), description="The timeline's run for each of a participant's. Default: by name."
    )
    run_lengths: Annotated[tuple[Annotated[int, Field(ge=1)], ...], OR_ONE] = Field(
        (), description="The samples in each run, where a file holds several."
    )
    trigger: Annotated[Name | dict[Name, Name] | None, BeforeValidator(_as_names)] = Field(
        None,
        description="The annotation or code at which a run begins, or one for each of the timeline's runs.",
    )
    repeats: bool = Field(False, description="Average the runs in which one stimulus was repeated.")
    high_pass: FiniteFloat | None = Field(
        None, gt=0, description="Remove drifts below this frequency, in Hz."
    )

    def delays_at(self, interval: float) -> list[float]:
        """List the delays for a recording with this interval, or raise ValueError."""
        return listed_delays(self.delays, interval)

    @model_validator(mode="after")
    def _series_keys_fit(self) -> Self:
        if not self.time_series:
            refuse(self, set(SeriesSettings.model_fields), "a target without `time_series`")
            return self
        if not self.delays:
            raise ValueError(
                "`time_series` need `delays`, in seconds: [2, 4, 6, 8] is usual for fMRI, [0] if the scans "
                "are already shifted, and { first = 0, last = 0.6 } for EEG"
            )
        check_delays(self.delays)
        if self.trigger:
            refuse(self, {"run_lengths"}, "runs that begin at a `trigger`")
        if isinstance(self.trigger, dict):
            refuse(self, {"runs"}, "a `trigger` for each run")
        return self


def check_delays(delays: tuple[float, ...] | DelaySpan) -> None:
    """Raise ValueError for delays that suit no recording."""
    ends = (delays.first, delays.last) if isinstance(delays, DelaySpan) else delays
    if not all(abs(delay) <= MAX_DELAY_SECONDS for delay in ends):
        raise ValueError(f"`delays` are in seconds, and at most {MAX_DELAY_SECONDS}")
    if isinstance(delays, DelaySpan) and delays.first > delays.last:
        raise ValueError("`delays` must have `first` before `last`")
    if not isinstance(delays, DelaySpan) and len(set(delays)) < len(delays):
        raise ValueError("`delays` has one delay twice")


def listed_delays(delays: tuple[float, ...] | DelaySpan, interval: float) -> list[float]:
    """Return the delays in rising order. Those of a span are multiples of the interval."""
    if isinstance(delays, DelaySpan):
        steps = range(round(delays.first / interval), round(delays.last / interval) + 1)
        count = len(steps)
        listed = [round(step * interval, 9) for step in steps[:MAX_DELAYS]]
    else:
        count = len(delays)
        listed = sorted(map(float, delays))
    if count > MAX_DELAYS:
        raise ValueError(
            f"there are {count:,} `delays`, and the limit is {MAX_DELAYS}. Set `decimate`, or list fewer"
        )
    return listed
