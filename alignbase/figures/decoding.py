"""Confusion matrices, and the matrix of training and testing times."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize

from alignbase.figures import style
from alignbase.figures.brain_maps import SCORE_COLOURS
from alignbase.figures.chart_data import ChartData
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.pairing_panels import pairing_panels
from alignbase.figures.sheet import Sheet
from alignbase.measures import declared_measures
from alignbase.queries.records import Record, grouped

_SHARE_COLOURS = "Blues"
_MOST_NAMED = 24
_MOST_NUMBERED = 8


@chart(
    "confusions", "confusion_matrices", "Which classes are taken for which.", order=37, report=["computed"]
)
def confusions(sheet: Sheet, data: ChartData) -> None:
    scale = Normalize(0, 100)
    n_classes = max(len(grouped(rows, "true_class")) for rows in grouped(data.rows, "model").values())
    side = float(np.clip(0.28 * n_classes, 1.3, 3.4))
    for axes, rows in pairing_panels(sheet, data, data.rows, side, most=2, width=side, keep_shape=True):
        names = [label(name) for (name,) in grouped(rows, "true_class")]
        shares = np.array([row["share"] for row in rows]).reshape(len(names), -1)
        edges = np.arange(len(names) + 1) - 0.5
        axes.pcolormesh(edges, edges, 100 * shares, cmap=_SHARE_COLOURS, norm=scale)
        for (down, across), share in np.ndenumerate(shares) if len(names) <= _MOST_NUMBERED else ():
            colour = "white" if share > 0.6 else style.INK
            axes.text(
                across,
                down,
                f"{share:.0%}"[:-1],
                size=7,
                color=colour,
                ha="center",
                va="center",
                in_layout=False,
            )
        shown = names if len(names) <= _MOST_NAMED else []
        axes.set_xticks(range(len(shown)), shown, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(shown)), shown)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set(xlabel="Predicted class", ylabel="True class")
    sheet.colour_bar(scale, _SHARE_COLOURS, "Percent of the true class")
    sheet.note(
        "Each row adds up to 100%, and participants count equally.",
        "Classes are in alphabetical order." if n_classes > _MOST_NAMED else "",
    )


@chart(
    "time-generalization",
    "generalization_peaks",
    "Each model's best layer, for every training time and testing time.",
    order=39,
    report=["computed"],
    measures=[name for name, measure in declared_measures().items() if measure.fitted_by],
)
def time_generalization(sheet: Sheet, data: ChartData) -> None:
    pairing = "model", "input", "condition", "target"
    cells = grouped(data.read("time_generalization", "is_best", measure=data.measure), *pairing)
    best = [row for row in data.rows if row["is_best"]]
    shown = [cell for row in best for cell in cells[tuple(row[name] for name in pairing)]]
    limit = max(abs(cell["score"] - cell["chance"]) for cell in shown) or 1
    chance, *others = {row["chance"] for row in best}
    middle = 0 if others else chance
    # An accuracy's bar ends at 0 and 1, and its colours stay symmetric about chance.
    low, high = np.clip([middle - limit, middle + limit], *((0, 1) if middle else (-1, 1)))
    scale = Normalize(low, high)
    colours = ListedColormap(
        colormaps[SCORE_COLOURS]((np.linspace(low, high, 256) - middle) / (2 * limit) + 0.5)
    )
    panels = pairing_panels(
        sheet, data, shown, 1.9, lambda row: f" [{row['layer']}]", width=1.9, keep_shape=True
    )
    for axes, rows in panels:
        _matrix(axes, rows, scale, colours, less=rows[0]["chance"] if others else 0)
        axes.set(
            xlabel=data.time_label(rows[0], "Testing time"), ylabel=data.time_label(rows[0], "Training time")
        )
    sheet.colour_bar(scale, colours, data.measure_name + (" above chance" if others else ""))
    found = [cell["p"] < 0.05 for cell in shown if cell["p"] is not None]
    test = "p < 0.05, corrected over cells and layers"
    sheet.note(
        "The layer with the highest cell is in brackets. White is chance.",
        f"A black line surrounds the cells where {test}." if any(found) else "",
        f"There is no cell where {test}." if found and not any(found) else "",
    )


def _matrix(axes: Axes, rows: list[Record], scale: Normalize, colours: ListedColormap, less: float) -> None:
    columns = "training_time", "testing_time", "score", "p"
    trained, tested, scores, p = np.array([[row[name] for name in columns] for row in rows], float).T
    times = np.union1d(trained, tested)
    places = np.searchsorted(times, trained), np.searchsorted(times, tested)
    values = np.full((len(times), len(times)), np.nan)
    values[places] = scores - less
    is_significant = np.zeros(values.shape, dtype=bool)
    is_significant[places] = p < 0.05
    half = np.diff(times) / 2 if len(times) > 1 else np.array([0.5])
    edges = np.concatenate(
        [[times[0] - half[0]], times[:-1] + half[: len(times) - 1], [times[-1] + half[-1]]]
    )
    axes.pcolormesh(edges, edges, values, cmap=colours, norm=scale, rasterized=True)
    padded = np.pad(is_significant, 1)
    down, across = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    axes.hlines(edges[down], edges[across], edges[across + 1], color=style.INK, linewidth=0.6)
    down, across = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    axes.vlines(edges[across], edges[down], edges[down + 1], color=style.INK, linewidth=0.6)
    axes.plot(edges[[0, -1]], edges[[0, -1]], ":", color=style.MUTED, linewidth=0.6)
    axes.set(xlim=edges[[0, -1]], ylim=edges[[0, -1]])
