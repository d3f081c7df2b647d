"""From a model's vector for each event to its features at a recording's samples, at each delay."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from alignbase.compute.engine.job import Finished, Written
from alignbase.compute.engine.series_arguments import StoredInTime
from alignbase.compute.engine.store import Store
from alignbase.compute.engine.transform import Transform
from alignbase.labelled.delays import Resampler, delay_weights, delayed
from alignbase.labelled.parquet import matrix_batches
from alignbase.labelled.series import Clock
from alignbase.labelled.timeline import Events


def _delayed(
    stored: StoredInTime,
    store: Store,
    labels: Mapping[str, str],
    events: Events,
    clock: Clock,
    delays: Sequence[float],
    resampling: Resampler,
) -> Written:
    weights = delay_weights(events, clock, delays, resampling)
    layers = (delayed(values, weights) for values in stored.load(store))
    return {"delayed": matrix_batches(("" for _ in stored.names), layers)}


def _describe(given: StoredInTime, finished: Finished) -> StoredInTime:
    return replace(given, parts=(finished.input("delayed"),), form="delayed")


DELAYS = Transform(
    "delay-features",
    version=2,
    title="Delayed features",
    gives={"events": "delayed"},
    function=_delayed,
    describe=_describe,
)
