"""Which models could be the best on each target."""

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData
from alignbase.figures.charts import chart
from alignbase.figures.scores import INTERVAL, interval, model_panels
from alignbase.figures.sheet import Sheet

_LOOKS = {
    True: ("Could be the best", style.mark(style.BLUE, "o", size=6)),
    False: ("Ruled out by a rival", style.mark(style.GREY, "X", size=6)),
    None: ("Not tested", style.mark(style.MUTED, "s")),
}


@chart(
    "leaders", "leaders", "The models that could be the best on each target.", order=35, report=["computed"]
)
def leaders(sheet: Sheet, data: ChartData) -> None:
    for axes, placed in model_panels(sheet, data, 0.17):
        for place, row in placed:
            name, look = _LOOKS[row["could_be_best"]]
            interval(axes, place, row["ci_low"], row["ci_high"])
            axes.plot(row["score"], place, label=name, **look)
    sheet.legend(*(name for name, _ in _LOOKS.values()), INTERVAL)
    tested = any(row["could_be_best"] is not None for row in data.rows)
    sheet.note(
        "The best layer is in brackets.",
        "The tests are paired, so a model can be ruled out though intervals overlap." * tested,
        data.omissions(),
    )
