"""A panel for each model, in rows under each target."""

from collections.abc import Callable, Iterator
from typing import Any

from matplotlib.axes import Axes

from alignbase.figures.chart_data import ChartData
from alignbase.figures.lettering import label
from alignbase.figures.sheet import Sheet
from alignbase.queries.records import Record, grouped


def pairing_panels(
    sheet: Sheet,
    data: ChartData,
    rows: list[Record],
    height: float,
    suffix: Callable[[Record], str] = lambda _: "",
    **layout: Any,
) -> Iterator[tuple[Axes, list[Record]]]:
    """Yield each model's panel with its rows. `suffix` ends a title, and `layout` is for `Sheet.panels`."""
    for (*_, controls), of_target in grouped(rows, "condition", "target", "controls").items():
        sheet.subheading(
            data.target_heading(of_target[0]) + (f", given {label(controls)}" if controls else "")
        )
        models = list(grouped(of_target, "model", "input").values())
        has_inputs = len(grouped(of_target, "input")) > 1
        titles = [
            label(first["model"]) + (f", {label(first['input'])}" if has_inputs else "") + suffix(first)
            for first, *_ in models
        ]
        yield from zip(sheet.panels(titles, height, **layout), models, strict=True)
