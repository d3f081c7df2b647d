"""Planned contrasts, each with its interval and its three p-values."""

import textwrap
from typing import Any

from matplotlib.axes import Axes

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.scores import INTERVAL, interval
from alignbase.figures.sheet import Sheet, name_rows
from alignbase.measures.decoding import CLASSIFICATION
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import WHOM, p_value

_LOOKS = {
    True: ("p < 0.05 after Holm's correction", style.mark(style.BLUE, "o", size=6)),
    False: ("Not significant", style.mark(style.GREY, "s", size=6)),
    None: ("Not tested", style.mark(style.MUTED, "D", size=5)),
}
_COLUMNS = {"p": "p", "p_items": "p, items", "p_participants": "p, participants"}
_WIDTH_FOR_COLUMNS = 5.6  # inches


@chart(
    "contrasts",
    "contrasts",
    "The planned contrasts, with intervals.",
    order=42,
    report=["computed"],
)
def contrasts(sheet: Sheet, data: ChartData) -> None:
    tested = any(row[column] is not None for row in data.rows for column in _COLUMNS)
    is_wide = sheet.width >= _WIDTH_FOR_COLUMNS and sheet.options.axes is None
    for (statistic,), rows in grouped(data.rows, "statistic").items():
        names = [
            textwrap.fill(label(row["name"]), 36 if is_wide else 26)
            + f"\np: {'; '.join(p_value(row[column]) for column in _COLUMNS)}" * (tested and not is_wide)
            for row in rows
        ]
        lines = max(name.count("\n") for name in names) + 1
        (axes,) = sheet.panels([""], (0.1 + 0.13 * lines) * (len(rows) + 0.4), width=2.5)
        for place, row in enumerate(rows):
            value = row["difference"] if row["adjusted_difference"] is None else row["adjusted_difference"]
            if value is None:
                axes.text(0, place, " no result", size=6, color=style.MUTED, va="center")
                continue
            interval(axes, place, row["ci_low"], row["ci_high"])
            name, look = _LOOKS[None if row["p"] is None else row["significant"]]
            axes.plot(value, place, label=name, **look)
        if tested and is_wide:
            _p_columns(axes, rows)
        name_rows(axes, dict(enumerate(names)))
        what = "mean depth (0 to 1)" if statistic == "depth" else data.measure_name
        axes.set_xlabel(f"Difference in {what}, a − b")
    sheet.legend(*(name for name, _ in _LOOKS.values()), INTERVAL)
    sheet.note(
        _whom(data.rows) if tested else "",
        "Where runs are held out, new runs take the place of new items."
        * (tested and any(row["measure"] == CLASSIFICATION.name for row in data.rows)),
        "Differences are without the luck of picking layers."
        * any(row["adjusted_difference"] is not None for row in data.rows),
        "Intervals are not corrected." * any(row["ci_low"] is not None for row in data.rows),
    )


def _whom(rows: list[Record]) -> str:
    """Say what the p-values hold for."""
    resampled = [name for name in ("p_items", "p_participants") if any(row[name] is not None for row in rows)]
    if len(resampled) == 1 and all(row["se"] in (row["se_items"], row["se_participants"]) for row in rows):
        return f"The p-values are about {WHOM[resampled[0]]}."
    note = "The p-values are about new items and new participants, then items alone, then participants alone."
    if any(row["p"] is not None and None in (row["p_items"], row["p_participants"]) for row in rows):
        note += " Where one has a dash, the first does not hold for new ones on every target."
    return note


def _p_columns(axes: Axes, rows: list[Record]) -> None:
    beside: dict[str, Any] = {"xycoords": axes.get_yaxis_transform(), "textcoords": "offset points"}
    for step, (column, title) in enumerate(_COLUMNS.items()):
        for height, text in [(-0.7, title), *enumerate(p_value(row[column]) for row in rows)]:
            look: Any = {"va": "bottom" if height < 0 else "center", "ha": "center", "size": style.SIZE - 0.5}
            offset = 22 + 38 * step + 10 * (step > 1), 0
            axes.annotate(text, (1, height), offset, annotation_clip=False, **beside, **look)
