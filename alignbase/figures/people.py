"""People's own scores by group, and the points of each trend."""

import textwrap
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.sheet import Sheet
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import p_statement, signed

_SIDES = {"a": (style.BLUE, "o"), "b": (style.ORANGE, "s")}
_GROUP = "Whole group"
_PANEL: dict[str, Any] = {"height": 1.7, "width": 1.9, "narrowest": 1.5}  # inches
_GOLDEN = (np.sqrt(5) - 1) / 2
# Amounts that span so many times their least, such as numbers of parameters, get a logarithmic axis.
_LOG_FROM = 50


@chart(
    "groups",
    "contrast_participants",
    "Each person's own score, in the contrasts between different people.",
    order=43,
    report=["computed"],
)
def groups(sheet: Sheet, data: ChartData) -> None:
    tests = {row["name"]: row for row in data.read("contrasts")}
    contrasts = grouped(data.rows, "name")
    panels = sheet.panels([_title(tests[name]) for (name,) in contrasts], **_PANEL)
    for axes, rows in zip(panels, contrasts.values(), strict=True):
        sides = grouped(rows, "side")
        for place, ((side,), people) in enumerate(sides.items()):
            values = sorted(person["value"] for person in people)
            # Neighbours in value get places far apart.
            offsets = 0.4 * ((np.arange(len(values)) * _GOLDEN + 0.5) % 1 - 0.5)
            axes.plot(place + offsets, values, alpha=0.8, **style.mark(*_SIDES[side], size=3.5))
            level = people[0]["side_value"]
            axes.plot([place - 0.3, place + 0.3], [level, level], color=style.INK, label=_GROUP)
        names = _short_names([people[0]["description"] for people in sides.values()])
        sizes = map(len, sides.values())
        axes.set_xticks([0, 1], [f"{name}\nn = {size}" for name, size in zip(names, sizes, strict=True)])
        axes.set_xlim(-0.6, 1.6)
        axes.tick_params(axis="x", length=0)
        axes.set_ylabel("Mean depth (0 to 1)" if rows[0]["statistic"] == "depth" else data.measure_name)
    sheet.legend(_GROUP)
    sheet.note(
        "Each point is one person. A score is at the best layer of that person's group.", _corrected(tests)
    )


@chart("trends", "trend_points", "The points of each planned trend.", order=44, report=["computed"])
def trends(sheet: Sheet, data: ChartData) -> None:
    tests = {row["name"]: row for row in data.read("trends")}
    by_trend = grouped(data.rows, "name")
    panels = sheet.panels([_title(tests[name]) for (name,) in by_trend], **_PANEL)
    for axes, rows in zip(panels, by_trend.values(), strict=True):
        amounts = [row["amount"] for row in rows]
        look = (style.BLUE, "o") if rows[0]["across"] == "participants" else (style.GREEN, "D")
        axes.plot(amounts, [row["score"] for row in rows], alpha=0.8, **style.mark(*look, size=3.5))
        if 0 < _LOG_FROM * min(amounts) <= max(amounts) and 4 * np.median(amounts) < max(amounts):
            _log_axis(axes)
        axes.set_xlabel(textwrap.fill(label(rows[0]["variable"]), 30))
        axes.set_ylabel(f"Score: {data.measure_name}")
    notes = {
        "participants": "A circle is one person, at the layer that is best for all.",
        "models": "A diamond is one model, at its best layer.",
    }
    sheet.note(*(notes[across] for (across,) in grouped(data.rows, "across")), _corrected(tests))


def _log_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(numticks=5))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))


def _title(test: Record) -> str:
    results = [f"ρ = {signed(test['rho'], 2)}"] if "rho" in test else []
    if test["p"] is not None:
        results.append(p_statement(test["p"]))
    return "\n".join(filter(None, [textwrap.fill(label(test["name"]), 28), ", ".join(results)]))


def _corrected(tests: dict[str, Record]) -> str:
    is_corrected = any(row["p"] is not None and row["n_tests"] > 1 for row in tests.values())
    return "The p-values have Holm's correction." if is_corrected else ""


def _short_names(descriptions: list[str]) -> list[str]:
    """Leave out the words with which both sides begin, but not the name before an equals sign."""
    words = [description.replace(" = ", "\0").split(" ") for description in descriptions]
    n_shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*words, strict=False))))
    kept = (" ".join(own[min(n_shared, min(map(len, words)) - 1) :]) for own in words)
    return [textwrap.fill(label(name.replace("\0", " = ")), 12) for name in kept]
