"""Scores over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, setting
from alignbase.figures.charts import chart
from alignbase.figures.layers import CEILING, MAX_BANDS
from alignbase.figures.lettering import label
from alignbase.figures.looks import Look, kept_apart
from alignbase.figures.scores import CHANCE, INTERVAL
from alignbase.figures.sheet import Sheet
from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.records import Record, grouped

_PEAK, _FOUND = "95% interval of the peak's time", "p < 0.05, corrected over times and layers"
_CURVE = ("model", "input", "condition", "target", "controls")


@chart(
    "time-courses",
    "time_courses",
    "Each model's best layer over time.",
    order=39,
    report=["computed"],
    measures=[
        "" if own is PRIMARY else name
        for name, own in declared_measures().items()
        if own.similarity or own.fitted_by
    ],
    options=["colour"],
)
def time_courses(sheet: Sheet, data: ChartData) -> None:
    peaks = grouped(data.read("time_peaks", "is_best", measure=data.measure), *_CURVE)
    best = [row for row in data.rows if row["is_best"]]
    for (condition, _, controls), rows in grouped(best, "condition", "target", "controls").items():
        title = data.target_title(rows[0]).replace("\n", " ") + (
            f", given {label(controls)}" if controls else ""
        )
        curves, several = grouped(rows, *_CURVE), len(grouped(rows, "input")) > 1
        looks = {key: data.looks[key[0]] for key in curves}
        for some in kept_apart(looks, len(style.COLOURS) if data.filters.get("model") else style.MAX_CURVES):
            (axes,) = sheet.panels([", ".join(filter(None, [title, setting(condition)]))], 2, width=4.8)
            keys = {}
            for number, key in enumerate(some):
                _curve(axes, curves[key], peaks[key][0], number, looks[key], len(some) <= MAX_BANDS)
                first = curves[key][0]
                name = label(first["model"]) + f", {label(first['input'])}" * several + f" [{first['layer']}]"
                keys[name] = Line2D([], [], color=looks[key].colour, marker=looks[key].marker)
            _frame(axes, [curves[key] for key in some], len(some), data.measure_name)
            axes.set_xlabel(data.time_label(rows[0]))
            sheet.key(keys)
            if any(row["ceiling_lower"] is not None for row in rows):
                (below,) = sheet.panels([f"{title}, mean of the participants' scores"], 1.4, width=4.8)
                _participant_means(below, [(curves[key], looks[key]) for key in some], data.measure_name)
                below.set_xlabel(data.time_label(rows[0]))
    sheet.legend(_PEAK, _FOUND, INTERVAL, CEILING, CHANCE)
    sheet.note(
        "The layer with the highest peak is in brackets.",
        "The first significant time is no estimate of the onset."
        * any(row["p"] is not None and row["p"] < 0.05 for row in best),
        data.omissions(),
    )


def _participant_means(axes: Axes, curves: list[tuple[list[Record], Look]], unit: str) -> None:
    """Draw the score that the noise ceiling bounds."""
    for rows, (colour, _) in curves:
        columns = "time", "participant_mean", "ceiling_lower", "ceiling_upper"
        times, means, lower, upper = np.array([[row[name] for name in columns] for row in rows], float).T
        axes.plot(times, means, color=colour, linewidth=1.1)
    axes.fill_between(times, lower, upper, zorder=0, label=CEILING, **style.BAND)
    _frame(axes, [rows], 0, unit)


def _curve(axes: Axes, rows: list[Record], peak: Record, number: int, look: Look, banded: bool) -> None:
    colour, shape = look
    points = [(row["time"], row["score"], row["ci_low"], row["ci_high"], row["p"]) for row in rows]
    times, scores, low, high, p = np.array(points, dtype=float).T
    if banded and not np.isnan(low).all():
        axes.fill_between(times, low, high, color=colour, alpha=0.13, linewidth=0)
        axes.fill([], [], facecolor=style.MUTED, alpha=0.2, linewidth=0, label=INTERVAL)
    axes.plot(peak["time"], peak["score"], zorder=3, **style.mark(colour, shape, size=5))
    if peak["time_low"] is not None:
        # Above the curves, where it cannot be taken for one of them.
        reach = [[max(peak["time"] - peak["time_low"], 0)], [max(peak["time_high"] - peak["time"], 0)]]
        bar: dict[str, Any] = {"fmt": shape, "markersize": 3, "capsize": 2, "linewidth": 0.8}
        above = axes.get_xaxis_transform()
        axes.errorbar(peak["time"], 0.97 - 0.05 * number, xerr=reach, color=colour, transform=above, **bar)
        axes.plot([], [], "|-", color=style.MUTED, linewidth=0.8, label=_PEAK)
    if (found := p < 0.05).any():
        height = np.full(found.sum(), 0.025 + 0.035 * number)
        axes.plot(
            times[found], height, transform=axes.get_xaxis_transform(), **style.mark(colour, "s", size=2.8)
        )
        axes.plot([], [], label=_FOUND, **style.mark(style.MUTED, "s", size=2.8))
    axes.plot(times, scores, color=colour, linewidth=1.1)


def _frame(axes: Axes, curves: list[list[Record]], n_curves: int, unit: str) -> None:
    rows = curves[0]
    times, ceiling = np.array([(row["time"], row.get("ceiling")) for row in rows], dtype=float).T
    if not np.isnan(ceiling).all():
        axes.plot(times, ceiling, "--", color=style.MUTED, linewidth=0.9, label=CEILING)
    for chance in {own[0].get("chance") for own in curves}:
        axes.axhline(
            chance or 0, color=style.MUTED, linewidth=0.6, zorder=1, label=CHANCE if chance else None
        )
    if times[0] < 0 < times[-1]:
        axes.axvline(0, color=style.MUTED, linewidth=0.6, zorder=1)
    low, high = axes.get_ylim()
    strip = n_curves * (high - low)
    axes.set(ylabel=unit, ylim=(low - 0.045 * strip, high + 0.06 * strip))
    axes.margins(x=0.01)
    axes.grid(axis="y")
