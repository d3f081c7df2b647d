"""The difference that a larger or a smaller study would resolve."""

import numpy as np
from matplotlib.ticker import NullLocator

from alignbase.errors import MissingExtraError
from alignbase.extras import require
from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, NothingToDrawError, setting
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.sheet import Sheet, starts_row
from alignbase.queries.records import grouped

_NOW = "This study"


@chart(
    "planning",
    "planning",
    "The difference that other numbers of items and participants would resolve.",
    order=49,
    report=["computed"],
)
def curves(sheet: Sheet, data: ChartData) -> None:
    try:
        require("analysis", "Planning")
    except MissingExtraError as error:
        raise NothingToDrawError(str(error)) from error
    from alignbase.power import Pilot

    groups = list(
        grouped(
            (row | {"own": row["target"] or row["comparison"]} for row in data.rows), "condition", "own"
        ).values()
    )
    titles = [
        "\n".join(filter(None, [label(first["own"]), setting(first["condition"])])) for first, *_ in groups
    ]
    sheet.subheading(f"By {data.measure_name}")
    factors = {1: "As many participants", 2: "Twice as many", 4: "4 times as many"}
    for axes, rows in zip(sheet.panels(titles, 1.6), groups, strict=True):
        pilots = [Pilot.of(row) for row in rows]
        now, people = pilots[0].n_items, pilots[0].n_participants
        sizes = np.unique(np.geomspace(max(now // 2, 4), 16 * now, 30).astype(int))
        for (factor, name), (colour, _) in zip(factors.items(), style.SERIES, strict=False):
            if factor == 1 or pilots[0].se_participants is not None:
                found = [
                    np.median([each.resolvable(size, factor * people) for each in pilots]) for size in sizes
                ]
                axes.plot(sizes, found, color=colour, linestyle=("-", "--", ":")[factor // 2], label=name)
        axes.plot(
            now, np.median([row["resolvable"] for row in rows]), label=_NOW, **style.mark(style.INK, "o")
        )
        axes.set(xscale="log", xlabel=f"Items (participants now: {people})", ylim=(0, None))
        axes.set_ylabel("Resolvable difference" * starts_row(axes))
        axes.set_xticks([now, 4 * now, 16 * now], [f"{factor * now:,}" for factor in (1, 4, 16)])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid()
    sheet.legend(*factors.values(), _NOW)
    sheet.note(
        "The true difference that one two-sided test at 0.05 finds 80% of the time; a target's is the "
        "median over its pairs of models."
    )
