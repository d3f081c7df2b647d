"""Encoding models: the spread over channels, their ranks beside RSA's, and their unique variances."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from alignbase.errors import QueryError
from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, NothingToDrawError, setting
from alignbase.figures.charts import chart
from alignbase.figures.controls import controlled_panels
from alignbase.figures.layers import CEILING
from alignbase.figures.lettering import label
from alignbase.figures.scores import INTERVAL, interval
from alignbase.figures.sheet import Percentages, Sheet, name_rows, starts_row
from alignbase.queries.channels import channel_scores
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import signed

_PAIRING = ("model", "input", "condition", "target")
_ALL, _FOUND = "All channels", "Above 0, at a false discovery rate of 0.05"
_BINS = 48


def _name(row: Record, among: list[Record]) -> str:
    return label(row["model"]) + f", {label(row['input'])}" * (len(grouped(among, "input")) > 1)


@chart(
    "encoding-channels",
    "encoding_best_layer",
    "The spread of the best layer's r over the channels, against their noise ceilings.",
    order=34,
    report=["computed"],
)
def channels(sheet: Sheet, data: ChartData) -> None:
    filters = {**data.filters, "study": [data.study]}
    try:
        scores = channel_scores(data.warehouse, data.connection, filters)
    except QueryError as error:
        raise NothingToDrawError(str(error)) from error
    found = scores.filter("r IS NOT NULL").select(*_PAIRING, "r", "q", "ceiling").pl()
    by_pairing = found.partition_by(_PAIRING, as_dict=True, include_key=False)
    for rows in grouped(data.rows, "condition", "target").values():
        sheet.subheading(data.target_heading(rows[0]))
        parts = [by_pairing[tuple(row[name] for name in _PAIRING)].to_numpy().T for row in rows]
        low, high = min(0, *(r.min() for r, _, _ in parts)), max(0.1, *(r.max() for r, _, _ in parts))
        titles = [f"{_name(row, rows)} [{row['layer']}]\nmean r = {signed(row['r'], 3)}" for row in rows]
        panels = sheet.panels(titles, 1.5, sharex=True, sharey=True)
        if rows[0]["ceiling"] is None:
            for axes, (r, q, _) in zip(panels, parts, strict=True):
                _histogram(axes, r, q, np.linspace(low, high, _BINS + 1))
            sheet.note(f"There is no noise ceiling: {rows[0]['ceiling_reason']}.")
            continue
        # An inter-subject correlation can be negative.
        least_ceiling = min(0, *(np.nanmin(ceiling) for _, _, ceiling in parts))
        edges = np.linspace(least_ceiling, 1, _BINS + 1), np.linspace(low, 1, _BINS + 1)
        counts = [np.histogram2d(ceiling, r, edges)[0].T for r, _, ceiling in parts]
        scale = PowerNorm(0.5, 0, max(4, np.max(counts)))
        for axes, cells in zip(panels, counts, strict=True):
            axes.pcolormesh(*edges, np.ma.masked_equal(cells, 0), norm=scale, cmap="viridis", rasterized=True)
            axes.plot([0, 1], [0, 1], "--", color=style.MUTED, linewidth=0.9, label=f"r = {CEILING.lower()}")
            axes.axhline(0, color=style.MUTED, linewidth=0.6)
            axes.set(xlabel=CEILING, ylabel="Held-out r" * starts_row(axes))
        sheet.colour_bar(scale, "viridis", "Channels")
    sheet.legend(_ALL, _FOUND, f"r = {CEILING.lower()}")
    is_pooled = any(row["n_participants"] > 1 for row in data.rows)
    pooled = "All participants' channels are pooled." if is_pooled else ""
    sheet.note(pooled, "The best layer is in brackets.", data.omissions())


def _histogram(axes: Axes, r: np.ndarray, q: np.ndarray, edges: np.ndarray) -> None:
    found = [] if np.isnan(q).all() else [(r[q < 0.05], style.BLUE, _FOUND)]
    for values, colour, name in ((r, style.GREY, _ALL), *found):
        axes.stairs(np.histogram(values, edges)[0], edges, fill=True, color=colour, label=name)
    axes.axvline(0, color=style.INK, linewidth=0.6)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel="Held-out r", ylabel="Channels" * starts_row(axes))


@chart(
    "encoding-vs-rsa",
    "encoding_vs_rsa",
    "Each model's score by RSA, as an encoding model, and by RSA on its predictions.",
    order=36,
    options=["colour"],
    report=["computed"],
)
def beside_rsa(sheet: Sheet, data: ChartData) -> None:
    columns = {
        "RSA": ("rho", "rsa_rank", "Spearman's ρ"),
        "Encoding": ("r", "encoding_rank", "Held-out r"),
        "RSA on predictions": ("predicted_rho", "predicted_rank", "Spearman's ρ"),
    }
    for rows in grouped(data.rows, "condition", "target").values():
        sheet.subheading(data.target_heading(rows[0]))
        panels = sheet.panels(list(columns), 0.18 * (len(rows) + 0.4))
        for axes, (score, rank, unit) in zip(panels, columns.values(), strict=True):
            names = {}
            for place, row in enumerate(rows):
                names[float(place)] = f"{_name(row, rows) * starts_row(axes)} ({row[rank] or '–'})".strip()
                if row[score] is not None:
                    axes.barh(place, row[score], 0.72, **style.fill(data.looks[row["model"]].colour, False))
            name_rows(axes, names)
            axes.set_xlabel(unit if any(row[rank] for row in rows) else "No score")
    sheet.note("Each bar is a model's best layer by that method. Its rank is in parentheses, and is no test.")


def _unique_bar(axes: Axes, place: float, row: Record, colour: str) -> None:
    if row["unique_r2"] is not None:
        axes.barh(place, row["unique_r2"], 0.66, **style.fill(colour, False))
        interval(axes, place, row["ci_low"], row["ci_high"])
    axes.xaxis.set_major_formatter(Percentages())


def _unique_notes(sheet: Sheet, data: ChartData) -> None:
    sheet.legend(INTERVAL)
    reasons = dict.fromkeys(f"No result: {row['reason']}." for row in data.rows if row["reason"])
    sheet.note("R² is measured on held-out data, so a part can be negative.", *reasons)


@chart(
    "encoding-controls",
    "encoding_controlled",
    "The variance that each layer explains beyond the controls.",
    order=47,
    report=["computed"],
    options=["x", "colour"],
)
def beyond_controls(sheet: Sheet, data: ChartData) -> None:
    for axes, _, _ in controlled_panels(sheet, data, "unique_r2", "Unique R²"):
        axes.yaxis.set_major_formatter(Percentages())
    _unique_notes(sheet, data)


@chart(
    "banded-ridge",
    "banded_ridge",
    "The variance that only one of several models explains.",
    order=48,
    options=["colour"],
    report=["computed"],
)
def banded(sheet: Sheet, data: ChartData) -> None:
    for (condition, _), rows in grouped(data.rows, "condition", "models").items():
        sheet.subheading(setting(condition))
        targets = list(grouped(rows, "target").values())
        titles = [
            label(first["target"])
            + ("" if first["reason"] else f"\nR² = {signed(100 * first['total_r2'], 2)}% in all")
            for first, *_ in targets
        ]
        panels = sheet.panels(titles, 0.2 * (len(targets[0]) + 0.4), sharex=True)
        for axes, bands in zip(panels, targets, strict=True):
            for place, row in enumerate(bands):
                look = data.looks.get(row["band"]) or data.looks.get(row["band"].rpartition(" (")[0])
                _unique_bar(axes, place, row, look.colour if look else style.GREY)
            name_rows(axes, {place: label(row["band"]) * starts_row(axes) for place, row in enumerate(bands)})
            axes.set_xlabel("Unique R²")
    _unique_notes(sheet, data)
