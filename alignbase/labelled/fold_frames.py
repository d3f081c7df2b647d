"""How a fit's folds are laid out in Parquet, so that its weights and predictions can be computed again."""

import json
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl

from alignbase.labelled.dependence import Confounds
from alignbase.labelled.folds import Folds
from alignbase.labelled.series import Clock, RecordedRun
from alignbase.labelled.time_folds import TimeFolds
from alignbase.labelled.transfer import TransferFolds


def folds_frame(folds: Folds, items: Sequence[str]) -> pl.DataFrame:
    """Give a row for each of a fit's items. Those of a `trained_on` target come last, with a `link`."""
    if isinstance(folds, TransferFolds):
        rows = pl.concat(
            [_rows(folds).with_columns(is_own=True), _rows(folds.source).with_columns(is_own=False)]
        )
        return rows.with_columns(item=pl.Series(items), link=pl.Series(folds.links.T))
    return _rows(folds).with_columns(is_own=True, item=pl.Series(items))


def _rows(folds: Folds) -> pl.DataFrame:
    size = len(folds.fold)
    columns = {
        "fold": folds.fold,
        "group": folds.group,
        "run_set": folds.confounds.run_sets or [None] * size,
        "place": folds.confounds.order or [None] * size,
        "gap": [folds.gap] * size,
    }
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.Int64))


def folds_from(frame: pl.DataFrame) -> Folds:
    """Read a result of `folds_frame`. The groups have lost their names."""
    own, *source = map(_folds, frame.partition_by("is_own"))
    return TransferFolds.of(own, source[0], frame["link"].to_numpy().T) if source else own


def _folds(rows: pl.DataFrame) -> Folds:
    confounds = Confounds(
        run_sets=tuple(rows["run_set"].drop_nulls()), order=tuple(rows["place"].drop_nulls())
    )
    return Folds(rows["fold"].to_numpy(), rows["group"].to_numpy(), (), confounds, rows["gap"][0])


def time_folds_frame(folds: TimeFolds, own_clocks: Sequence[Clock]) -> pl.DataFrame:
    """Give one row, with the common clock and then each participant's own."""
    clocks = json.dumps([asdict(clock) for clock in (folds.clock, *own_clocks)])
    return pl.DataFrame(
        {"fold": [folds.fold.tolist()], "group": [folds.group.tolist()], "gap": folds.gap, "clocks": clocks}
    )


def time_folds_from(frame: pl.DataFrame) -> tuple[TimeFolds, list[Clock]]:
    """Read a result of `time_folds_frame`."""
    row = frame.row(0, named=True)
    common, *own_clocks = (
        Clock(clock["interval"], tuple(RecordedRun(**run) for run in clock["runs"]))
        for clock in json.loads(row["clocks"])
    )
    return TimeFolds(
        np.array(row["fold"]), np.array(row["group"]), (), gap=row["gap"], clock=common
    ), own_clocks
