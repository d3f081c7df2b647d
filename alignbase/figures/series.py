"""Encoding models of time series: their delays, and their predictions."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from alignbase.errors import QueryError
from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, NothingToDrawError, setting
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.looks import kept_apart
from alignbase.figures.sheet import Sheet
from alignbase.queries.channels import predicted_series
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import signed

_MEASURED = "Measured"
_PREDICTED = "Predicted"
# More samples than this would merge into a band.
_MOST_SAMPLES = 600
_MOST_MARKED_DELAYS = 12


def _name(row: Record, among: list[Record]) -> str:
    shown = f", {label(row['input'])}" if len(grouped(among, "input")) > 1 else ""
    return f"{label(row['model'])}{shown} [{row['layer']}]"


def _title(row: Record) -> str:
    return ", ".join(filter(None, [label(row["target"]), setting(row["condition"])]))


@chart(
    "encoding-delays",
    "encoding_delays",
    "How well each model's best layer predicts a time series at each delay alone.",
    order=37,
    report=["computed"],
    options=["colour"],
)
def delays(sheet: Sheet, data: ChartData) -> None:
    best = [row for row in data.rows if row["is_best"]]
    if not best:
        raise NothingToDrawError("No model has a score on a time series.")
    targets = list(grouped(best, "condition", "target").values())
    looks = {key: data.looks[key[0]] for key in grouped(best, "model", "input")}
    for some in kept_apart(looks, len(style.COLOURS) if data.filters.get("model") else style.MAX_CURVES):
        panels = sheet.panels(
            [_title(rows[0]) for rows in targets], 1.9, width=3.2 * (len(targets) == 1), sharey=True
        )
        keys = {}
        for axes, rows in zip(panels, targets, strict=True):
            for key, curve in grouped(rows, "model", "input").items():
                if key in some:
                    colour, shape = looks[key]
                    points = np.array([(row["delay"], row["r"]) for row in curve], float).T
                    marker = shape if len(curve) <= _MOST_MARKED_DELAYS else ""
                    (line,) = axes.plot(*points, color=colour, linewidth=1.1, marker=marker, markersize=4)
                    name = _name(curve[0], best)
                    keys[name if len(targets) == 1 else name.rpartition(" [")[0]] = line
            axes.axhline(0, color=style.MUTED, linewidth=0.6, zorder=1)
            axes.set(xlabel="Delay (s)", ylabel="Held-out r")
            axes.grid(axis="y")
        sheet.key(keys)
    sheet.note(
        "Each point is a fit with that delay alone, in the layer that is best with all delays together"
        + (" (in brackets)." if len(targets) == 1 else "."),
        data.omissions(),
    )


@chart(
    "predicted-series",
    "series_best_layer",
    "The predicted against the measured time series, on held-out samples.",
    order=38,
    report=["computed"],
    options=["colour"],
)
def predictions(sheet: Sheet, data: ChartData) -> None:
    is_cut = False
    for rows in grouped(data.rows, "condition", "target").values():
        for row in rows if data.filters.get("model") else [max(rows, key=lambda row: row["r"])]:
            try:
                samples = predicted_series(data.warehouse, data.connection, row)
            except QueryError as error:
                raise NothingToDrawError(str(error)) from error
            shown = samples.filter(pl.col("run") == samples["run"][0]).head(_MOST_SAMPLES)
            is_cut |= len(shown) < len(samples)
            sheet.subheading(f"{_name(row, rows)} on {_title(row)}: mean r = {signed(row['r'], 3)}")
            first = samples.row(0, named=True)
            titles = {
                "mean_": "Mean of all channels",
                "": f"One participant's channel {label(first['channel'])}",
            }
            if row["n_channels"] == 1:
                del titles["mean_"]
            heads = [
                f"{title}, r = {signed(_mean_r(samples, prefix), 2)}" for prefix, title in titles.items()
            ]
            for axes, prefix in zip(
                sheet.panels(heads, 1.05, most=1, width=5.8, sharex=True), titles, strict=True
            ):
                _traces(axes, shown, prefix, data.looks[row["model"]].colour)
            axes.set_xlabel(
                f"Time in {label(first['run'])} (s)" if samples["run"].n_unique() > 1 else "Time (s)"
            )
            sheet.key(
                {
                    _MEASURED: Line2D([], [], color=style.GREY),
                    _PREDICTED: Line2D([], [], color=data.looks[row["model"]].colour),
                }
            )
    sheet.note(
        "Each series is z-scored within each fold, and dotted lines part the folds.",
        "The single channel was picked as the best in the first fold, so it is no typical one.",
        "Only the first samples are drawn, but r is that of all." if is_cut else "",
    )


def _mean_r(samples: pl.DataFrame, prefix: str) -> float:
    by_fold = samples.group_by("fold").agg(r=pl.corr(f"{prefix}measured", f"{prefix}predicted"))
    return float(np.nan_to_num(by_fold["r"].to_numpy()).mean())


def _traces(axes: Axes, samples: pl.DataFrame, prefix: str, colour: str) -> None:
    for number, fold in enumerate(samples.partition_by("fold", maintain_order=True)):
        for name, line_colour, width in (("measured", style.GREY, 0.8), ("predicted", colour, 1.0)):
            values = fold[prefix + name].to_numpy()
            axes.plot(fold["time"], values / (values.std() or 1), color=line_colour, linewidth=width)
        if number:
            axes.axvline(fold["time"][0], color=style.MUTED, linewidth=0.6, linestyle=":")
    axes.set_ylabel("z")
    axes.margins(x=0.005)
