"""The design of a continuous recording, and its models' features at its samples."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import cast

from alignbase.compute import stats
from alignbase.compute.engine.arguments import Hashed
from alignbase.compute.engine.job import Input
from alignbase.compute.engine.series_arguments import StoredSeries
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.designs import resampling_of
from alignbase.compute.sources.source import Source, Transformed
from alignbase.compute.sources.timelines import times_hash
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.transforms.delays import DELAYS
from alignbase.errors import InputError
from alignbase.hashing import canonical_json, hash_value
from alignbase.ingest.series.stories import named_alike, story_named
from alignbase.ingest.series.timelines import Timeline
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.delays import default_resampler
from alignbase.labelled.time_folds import TimeFolds, gap_in_samples, make_time_folds


class SeriesDesigner:
    """Makes the folds at once, so that a recording that is too short is refused before any model runs.

    `timelines` are its inputs'. The first names its runs.
    """

    def __init__(
        self, context: RunContext, spec: TargetSpec, source: Source, timelines: Mapping[str, Timeline]
    ) -> None:
        self._context = context
        self._spec = spec
        self._source = source
        self._stories = next(iter(timelines.values())).stories
        stored = cast(StoredSeries, source.stored)
        self._clock = clock = stored.clock
        settings = context.spec.fold_settings
        assert settings is not None
        series = stored.load(context.scheduler.workspace.store)
        self._ceiling = stats.ceiling_kind(series)
        try:
            self._delays = spec.delays_at(clock.interval)
            if settings.gap is None:
                gap = stats.default_gap(series, self._delays)
            else:
                gap = gap_in_samples(settings.gap, clock.interval)
            test_runs = [story_named(name, self._stories) for name in settings.test_runs]
            self._folds = make_time_folds(clock, gap, settings.folds, test_runs)
        except (InputError, ValueError) as error:
            raise InputError(f"Target {spec.name!r}: {error}.") from error
        self.design = Design.of_series(len(stored.names), resampling_of(context.spec), self._folds)

    @property
    def folds(self) -> Hashed:
        """The folds as a job's argument."""
        folds = self._folds
        content = [folds.fold.tolist(), folds.group.tolist(), folds.gap, asdict(self._clock)]
        return Hashed(folds, Input(hash_value(content)))

    def delayed(self, model: Source) -> Source:
        """Offer a model's features at the target's samples and delays."""
        assert model.events is not None
        name = model.labels["input"]
        events = named_alike(model.events, self._stories, f"Input {name!r}")
        resampling = default_resampler(events, self._clock.interval)
        if self._context.spec.models[model.labels["model"]].id != "position":
            resampling = self._context.spec.inputs[name].resampling or resampling
        step = Transformed(
            self._context,
            model.labels,
            model.stored,
            DELAYS,
            events=Hashed(events, Input(times_hash(events))),
            clock=Hashed(self._clock, Input(hash_value(asdict(self._clock)))),
            delays=self._delays,
            resampling=resampling,
        )
        return replace(model, transformed=(step,))

    def record(self) -> str:
        """Add the target's rows of `designs` and `series_targets`, and return the design in words."""
        folds = self._folds
        clock = self._clock
        labels = {**self._source.labels, "job_key": self._source.stored.parts[0].made_by}
        summary = _summary(folds)
        self._context.rows.add(
            "designs",
            **labels,
            unit="stretch",
            n_units=len(folds.tested_groups),
            n_items=len(clock),
            n_copies=0,
            compared_pairs="all",
            permuted="nothing",
            cross_validated=False,
            n_folds=len(folds),
            n_held_out_units=len(folds.tested_groups),
            gap=folds.gap,
            intercepts=len(clock.runs),
            summary=summary,
        )
        self._context.rows.add(
            "series_targets",
            **labels,
            interval=clock.interval,
            n_samples=len(clock),
            n_runs=len(clock.runs),
            delays=canonical_json(self._delays),
            gap_seconds=folds.gap_seconds,
            whole_runs=folds.are_whole_runs,
            high_pass=self._spec.high_pass,
            ceiling_from=self._ceiling,
        )
        return summary


def _summary(folds: TimeFolds) -> str:
    n_stretches = len(folds.tested_groups)
    units = f"{len(folds.clock):,} samples, tested as {n_stretches} stretches of time."
    if len(folds) == 1:
        return f"{units} Encoding has 1 test set of whole runs."
    if folds.are_whole_runs:
        return f"{units} Encoding has {len(folds)} folds of whole runs."
    return f"{units} Encoding has {len(folds)} contiguous folds, with a gap of {folds.gap_seconds:g} s."
