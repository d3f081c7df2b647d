"""Handles on a model's vectors in time and on continuous recordings, and how those lie in Parquet."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.job import Input
from alignbase.compute.engine.store import Store
from alignbase.hashing import hash_value
from alignbase.labelled.forms import Form
from alignbase.labelled.parquet import read_matrices, stored_rows
from alignbase.labelled.series import Clock, TimeSeries, with_counterparts
from alignbase.labelled.wide import stack_rows


@dataclass(frozen=True, kw_only=True)
class StoredInTime(StoredArrays):
    """A model's layers in the store, with a row for each event or, once they are delayed, for each sample."""

    form: Form

    def __str__(self) -> str:
        return f"{len(self.names):,} layer{'s' * (len(self.names) > 1)}"

    @property
    def forms(self) -> set[Form]:
        return {self.form}

    def inputs(self, role: str) -> dict[str, Input]:
        chosen = {f"layer of the {role}": Input(hash_value(self.layer))} if self.layer else {}
        return {role: self.parts[0], **chosen}

    def load(self, store: Store) -> "LazyLayers":
        return LazyLayers(self, store)


@dataclass(frozen=True)
class LazyLayers(Iterable[np.ndarray]):
    """Reads one layer at a time, of shape (n_rows, n_features)."""

    stored: StoredInTime
    store: Store

    def __len__(self) -> int:
        return len(self.stored.names)

    def __iter__(self) -> Iterator[np.ndarray]:
        return read_matrices(self.store.path(self.stored.parts[0].sha256), self.stored.layer)


@dataclass(frozen=True, kw_only=True)
class StoredSeries(StoredArrays):
    """Continuous recordings in the store, with a row for each channel, cut to a common `clock`.

    Each participant has a clock, a number of repeats for each of its runs, and a `PersonSeries.space`.
    """

    clock: Clock
    own_clocks: tuple[Clock, ...]
    own_repeats: tuple[tuple[int, ...], ...]
    spaces: tuple[str, ...]

    def __str__(self) -> str:
        runs = f" in {len(self.clock.runs)} runs" if len(self.clock.runs) > 1 else ""
        people = f"{len(self.names):,} participant{'s' * (len(self.names) > 1)}"
        return f"{people} × {len(self.clock):,} samples of {self.clock.interval:g} s{runs}"

    @property
    def forms(self) -> set[Form]:
        return {"time_series", "channels"}

    def inputs(self, role: str) -> dict[str, Input]:
        layout = [list(map(asdict, (self.clock, *self.own_clocks))), self.own_repeats, self.spaces]
        parts = {f"{role} {number}": part for number, part in enumerate(self.parts, 1)}
        return parts | {f"clock of the {role}": Input(hash_value(layout))}

    def load(self, store: Store) -> TimeSeries:
        """Number the participants from 1, so that names affect no result."""
        tables = [store.scan(part.sha256).drop("vector").collect() for part in self.parts]
        n_before = np.cumsum([0, *(table["position"].n_unique() for table in tables)])[:-1].tolist()
        channels = pl.concat(
            table.with_columns(pl.col("position") + n) for table, n in zip(tables, n_before, strict=True)
        )
        kept = [own.samples_of(self.clock) for own in self.own_clocks]
        rows = (row for part in self.parts for row in stored_rows(store.path(part.sha256), "vector"))
        cut = (row[kept[position - 1]] for row, position in zip(rows, channels["position"], strict=True))
        repeats = [
            [counts[run] for run in own.runs_of(self.clock)]
            for own, counts in zip(self.own_clocks, self.own_repeats, strict=True)
        ]
        return TimeSeries(
            self.clock,
            tuple(str(number) for number in range(1, len(self.names) + 1)),
            stack_rows(cut, len(channels), store.folder),
            with_counterparts(channels, self.spaces),
            np.array(repeats),
        )
