"""Scores with and without their controls, and partitions of variance."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, setting
from alignbase.figures.charts import chart
from alignbase.figures.layer_axis import LayerAxis
from alignbase.figures.layers import level, level_interval
from alignbase.figures.lettering import label
from alignbase.figures.scores import INTERVAL, interval
from alignbase.figures.sheet import Sheet, name_rows, starts_row
from alignbase.measures import controlled_measure
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import signed

_PLAIN, _GIVEN = "Without controls", "Given the controls"
_DOTTED: dict[str, Any] = {
    "color": style.GREY,
    "linestyle": ":",
    "linewidth": 1,
    "marker": "x",
    "markersize": 3,
}


@chart(
    "controls",
    "controlled_scores",
    "Each layer's score, given the controls.",
    order=44,
    report=["computed"],
    options=["x", "colour"],
)
def controlled_layers(sheet: Sheet, data: ChartData) -> None:
    for axes, axis, curve in controlled_panels(sheet, data, "rho", controlled_measure(data.measure).label):
        plain = np.array([row["plain_rho"] for row in curve], dtype=float)
        if axis.has_place_for(curve):
            axes.plot(axis.places(curve), plain, label=_PLAIN, **_DOTTED)
        elif not np.isnan(plain[0]):
            level(axes, plain[0], color=style.GREY, linestyle=":", linewidth=1)
        axes.plot([], [], color=style.INK, label=_GIVEN)
    sheet.legend(_PLAIN, _GIVEN, INTERVAL)
    sheet.note(
        *dict.fromkeys(f"A gap: {row['reason']}." for row in data.rows if row["reason"]), data.omissions()
    )


def controlled_panels(
    sheet: Sheet, data: ChartData, column: str, unit: str
) -> Iterator[tuple[Axes, LayerAxis, list[Record]]]:
    """Draw a column's curve in a panel for each model and set of controls, and yield those."""
    axis = LayerAxis.of(sheet, data)
    for (condition, _), rows in grouped(axis.described(data), "condition", "target").items():
        target = "Target " + data.target_title(rows[0]).replace("\n", " ")
        sheet.subheading(", ".join(filter(None, [target, setting(condition)])))
        found = grouped(rows, "model", "input", "controls").values()
        curves = sorted(found, key=lambda curve: (len(curve) == 1, curve[0]["position"]))
        several = len(grouped(rows, "input")) > 1
        titles = [
            label(first["model"])
            + f", {label(first['input'])}" * several
            + f"\ngiven {label(first['controls'])}"
            for first, *_ in curves
        ]
        panels = sheet.panels(titles, 1.25, narrowest=axis.narrowest(curves), sharey=True)
        for axes, curve in zip(panels, curves, strict=True):
            colour, marker = data.looks[curve[0]["model"]]
            scores, low, high = np.array([(x[column], x["ci_low"], x["ci_high"]) for x in curve], float).T
            has_intervals = not np.isnan(low).all()
            if axis.has_place_for(curve):
                axes.plot(axis.places(curve), scores, marker=marker, color=colour, markersize=3, zorder=3)
                axes.vlines(axis.places(curve), low, high, color=colour, alpha=0.3, linewidth=3)
            elif not np.isnan(scores[0]):
                level(axes, scores[0], color=colour, linewidth=1.1)
                if has_intervals:
                    level_interval(axes, 0, low[0], high[0], colour)
            if has_intervals:
                axes.plot([], [], color=style.MUTED, alpha=0.3, linewidth=3, label=INTERVAL)
            axes.axhline(0, color=style.MUTED, linewidth=0.6, zorder=1)
            axis.frame(axes, [curve])
            axes.set_ylabel(unit * starts_row(axes))
            yield axes, axis, curve


@chart(
    "variance",
    "variance_partitions",
    "Unique and shared variance, on held-out items.",
    order=46,
    report=["computed"],
)
def variance_parts(sheet: Sheet, data: ChartData) -> None:
    for (condition, _), rows in grouped(data.rows, "condition", "models").items():
        sheet.subheading(setting(condition))
        targets = list(grouped(rows, "target").values())
        titles = [
            data.target_title(first)
            + (f"\nR² = {signed(first['total'], 3)} in all" if first["total"] is not None else "")
            for first, *_ in targets
        ]
        names = [textwrap.fill(label(row["part"]), 32 if sheet.width > 4 else 24) for row in targets[0]]
        height = (0.08 + 0.12 * (max(name.count("\n") for name in names) + 1)) * (len(names) + 0.4)
        for axes, parts in zip(sheet.panels(titles, height, sharex=True), targets, strict=True):
            for place, row in enumerate(parts):
                name, colour = ("Unique", style.BLUE) if row["n_models"] == 1 else ("Shared", style.ORANGE)
                if row["variance"] is not None:
                    axes.barh(place, row["variance"], 0.66, label=name, **style.fill(colour, False))
                    interval(axes, place, row["ci_low"], row["ci_high"])
            name_rows(axes, {place: name * starts_row(axes) for place, name in enumerate(names)})
            axes.set_xlabel("Share of the variance")
    sheet.legend("Unique", "Shared", INTERVAL)
    reasons = dict.fromkeys(f"No result: {row['reason']}." for row in data.rows if row["reason"])
    sheet.note("The parts are measured on held-out items, so they can be negative.", *reasons)
