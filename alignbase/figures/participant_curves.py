"""Each participant's curve, over layers and over time, with their mean and the ceiling that bounds it."""

import numpy as np
from matplotlib.axes import Axes

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData
from alignbase.figures.charts import chart
from alignbase.figures.layer_axis import LayerAxis
from alignbase.figures.layers import CEILING
from alignbase.figures.pairing_panels import pairing_panels
from alignbase.figures.scores import CHANCE, INTERVAL, MEAN
from alignbase.figures.sheet import Sheet, starts_row
from alignbase.queries.records import Record, grouped

_PAIRING = "model", "input", "condition", "target"
_ONE = "One participant"


def _column(rows: list[Record], name: str) -> np.ndarray:
    return np.array([row.get(name) for row in rows], float)


def _curves(
    axes: Axes, data: ChartData, rows: list[Record], places: np.ndarray, own: list[Record], along: str
) -> None:
    """Draw the `own` scores of each participant at the places of the group's `rows`, and their mean."""
    colour = data.looks[rows[0]["model"]].colour
    position = {row[along]: number for number, row in enumerate(rows)}
    people = grouped(own, "participant")
    scores = np.ma.masked_all((len(people), len(rows)))
    for curve, of_person in zip(scores, people.values(), strict=True):
        curve[[position[row[along]] for row in of_person]] = np.ma.masked_invalid(_column(of_person, "score"))
    marker = "o" if len(rows) == 1 else ""
    axes.plot(places, scores.T, color=colour, alpha=0.35, linewidth=0.6, marker=marker, markersize=2)
    axes.plot([], [], color=style.MUTED, alpha=0.6, linewidth=0.6, label=_ONE)
    axes.plot(
        places, scores.mean(axis=0), color=style.INK, linewidth=1.4, marker=marker, markersize=4, label=MEAN
    )
    chance = rows[0].get("chance")
    axes.axhline(chance or 0, color=style.MUTED, linewidth=0.6, zorder=1, label=CHANCE if chance else None)
    axes.set_ylabel(data.measure_name if starts_row(axes) else "")


@chart(
    "participant-layers",
    "rsa_scores",
    "Each participant's score layer by layer, with their mean and the noise ceiling that bounds it.",
    order=31,
    options=["x", "colour"],
)
def over_layers(sheet: Sheet, data: ChartData) -> None:
    axis = LayerAxis.of(sheet, data)
    own = grouped(data.read("scores_by_participant", measure=data.measure), *_PAIRING)
    means = grouped(data.read("measure_scores", measure=data.measure), *_PAIRING)
    ceilings = grouped(
        data.read("noise_ceilings", "lower IS NOT NULL", measure=data.measure), "condition", "target"
    )
    for axes, (first, *_) in pairing_panels(sheet, data, data.rows, 1.6, sharey=True):
        key = tuple(first[name] for name in _PAIRING)
        rows = means[key]
        places = np.nan_to_num(axis.places(rows))
        _curves(axes, data, rows, places, own.get(key, []), "layer")
        low, high = _column(rows, "participant_ci_low"), _column(rows, "participant_ci_high")
        if not np.isnan(low).all():
            axes.vlines(places, low, high, color=style.INK, linewidth=0.7, label=INTERVAL)
        for ceiling in ceilings.get((first["condition"], first["target"]), []):
            axes.axhspan(ceiling["lower"], ceiling["upper"], zorder=0, label=CEILING, **style.BAND)
        axis.frame(axes, [rows])
    sheet.legend(_ONE, MEAN, INTERVAL, CEILING, CHANCE)
    sheet.note(data.omissions())


@chart(
    "participant-courses",
    "time_courses",
    "Each participant's score over time, in the group's best layer.",
    order=39,
    options=["colour"],
)
def over_time(sheet: Sheet, data: ChartData) -> None:
    curve = *_PAIRING, "controls"
    own = grouped(data.read("time_courses_by_participant", "is_best", measure=data.measure), *curve)
    best = [row for row in data.rows if row["is_best"]]
    for axes, rows in pairing_panels(
        sheet, data, best, 1.6, lambda row: f" [{row['layer']}]", most=2, sharey=True
    ):
        times = _column(rows, "time")
        _curves(axes, data, rows, times, own.get(tuple(rows[0][name] for name in curve), []), "time")
        lower, upper = _column(rows, "ceiling_lower"), _column(rows, "ceiling_upper")
        if not np.isnan(lower).all():
            axes.fill_between(times, lower, upper, zorder=0, label=CEILING, **style.BAND)
        axes.set_xlabel(data.time_label(rows[0]))
        axes.margins(x=0.01)
        axes.grid(axis="y")
    sheet.legend(_ONE, MEAN, CEILING, CHANCE)
    sheet.note(
        "The layer with the group's highest peak is in brackets.",
        "This run has no participants' curves. Run the study again for them." if not own else "",
        data.omissions(),
    )
