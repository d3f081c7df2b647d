"""Fitted RSA: reweighted layers beside the plain ones, and the weights of a layer mixture."""

import numpy as np

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData
from alignbase.figures.charts import chart
from alignbase.figures.layer_axis import LayerAxis
from alignbase.figures.pairing_panels import pairing_panels
from alignbase.figures.scores import INTERVAL
from alignbase.figures.sheet import Percentages, Sheet, starts_row
from alignbase.measures.fitted_rsa import REWEIGHTED

_REWEIGHTING = "Reweighted features", "The plain model, on the same pairs"
_MIXTURE = "A mixture of layers", "The best single layer, on the same pairs"
_RANGE = "Range over the folds"


@chart(
    "reweighting",
    "fitted_rsa_scores",
    "Each layer's score with fitted weights, beside its plain score.",
    order=26,
    report=["computed"],
    measures=[REWEIGHTED.name],
    options=["x", "colour"],
)
def reweighting(sheet: Sheet, data: ChartData) -> None:
    axis = LayerAxis.of(sheet, data)
    is_mixture = data.measure != REWEIGHTED.name
    fitted_label, plain_label = _MIXTURE if is_mixture else _REWEIGHTING
    for axes, rows in pairing_panels(sheet, data, data.rows, 1.5, sharey=True):
        colour = data.looks[rows[0]["model"]].colour
        places = np.nan_to_num(axis.places(rows))
        fitted, plain, low, high = (
            np.array([row[name] for row in rows], float) for name in ("r", "plain_r", "ci_low", "ci_high")
        )
        if len(rows) > 1:
            axes.fill_between(places, low, high, color=colour, alpha=0.13, linewidth=0)
        else:
            axes.vlines(places, low, high, color=colour, alpha=0.3, linewidth=4)
        axes.plot(places, fitted, "o-", color=colour, linewidth=1.1, markersize=3)
        axes.plot(
            places,
            plain,
            "o--",
            color=style.MUTED,
            linewidth=0.9,
            markersize=3,
            mfc="white",
            label=plain_label,
        )
        axes.plot([], [], "o-", color=style.INK, linewidth=1.1, markersize=3, label=fitted_label)
        if not np.isnan(low).all():
            axes.fill([], [], facecolor=style.MUTED, alpha=0.2, linewidth=0, label=INTERVAL)
        axes.axhline(0, color=style.MUTED, linewidth=0.6, zorder=1)
        axis.frame(axes, [rows])
        if is_mixture:
            axes.set(xticks=[], xlabel="All layers")
        axes.set_ylabel("Held-out r" if starts_row(axes) else "")
    sheet.legend(fitted_label, plain_label, INTERVAL)
    sheet.note("Both items of every scored pair were held out of the fit.", data.omissions())


@chart(
    "layer-weights",
    "layer_weights",
    "Each layer's share in the mixture that fits best.",
    order=27,
    report=["computed"],
    options=["x", "colour"],
)
def layer_weights(sheet: Sheet, data: ChartData) -> None:
    axis = LayerAxis.of(sheet, data)
    deep = [row for row in data.rows if row["depth"] is not None]
    for axes, rows in pairing_panels(sheet, data, deep or data.rows, 1.3, sharey=True):
        places = np.nan_to_num(axis.places(rows))
        weight, lowest, highest = (
            np.array([row[name] for row in rows], float) for name in ("weight", "lowest", "highest")
        )
        step = np.diff(places).min(initial=1)
        axes.bar(places, weight, 0.75 * step, **style.fill(data.looks[rows[0]["model"]].colour, False))
        axes.vlines(places, lowest, highest, color=style.INK, linewidth=0.8, label=_RANGE)
        axis.frame(axes, [rows])
        axes.yaxis.set_major_formatter(Percentages())
        axes.set_ylabel("Weight" if starts_row(axes) else "")
    sheet.legend(_RANGE)
    sheet.note(
        "The bars are from the fit to all items. Layers that are alike can stand in for each other.",
        "Models with one layer are left out." if deep and len(deep) < len(data.rows) else "",
    )
