"""The report's figures, cut into their panels so that they fit a phone and break between pages."""

import base64
import io
import re
import shlex
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from alignbase.figures import declared_charts
from alignbase.figures.chart_data import NothingToDrawError
from alignbase.figures.charts import Chart
from alignbase.figures.many_regions import targets_in
from alignbase.figures.page import FigureSheet
from alignbase.figures.style import render
from alignbase.measures import measure_label
from alignbase.queries.catalog import Filters, build_query
from alignbase.queries.records import Record
from alignbase.report.run import Run

# In inches. At this width a figure has its true size on a phone, and two panels fit across a printed page.
WIDTH = 3.4
LEAST_POINTS = 7
_DPI = 220
_MAX_WEBP_SIDE = 16_383


def pictures(run: Run, follows_paper: bool) -> Iterator[Record]:
    """Draw the charts that are declared for such a study, with the paper's own figures first."""
    kinds = {run.record["source"], "paper" if follows_paper else None}
    charts = [chart for chart in declared_charts().values() if kinds.intersection(chart.report)]
    if follows_paper and not run.is_audit:
        charts.sort(key=lambda chart: "paper" not in chart.report)
    for chart in charts:
        for measure in chart.measures:
            labels = {"study": run.study, "source": run.record["source"], "measure": measure}
            filters = {name: [value] for name, value in labels.items() if value}
            query = build_query(run.connection, chart.view, filters)
            if not query.relation.limit(1).fetchall():
                continue
            targets = targets_in(run.connection, query.sql)
            if not (targets.regions and chart.draws_each_region):
                yield _picture(run, chart, filters)
            elif targets.others:  # An atlas of many regions has one figure.
                yield _picture(run, chart, filters | {"target": sorted(targets.others)})


def _caption(run: Run, chart: Chart, filters: Filters) -> str:
    text = chart.description
    if not run.published:
        text = re.sub(
            r"^The (\w+ paper's Figure \d+)\. (.*)\.$", r"\2, in this run. It is laid out as the \1.", text
        )
    if not run.record["bootstrap"]:
        text = text.replace(", with intervals", "")
    if len(chart.measures) > 1:
        text += f" Measure: {measure_label(filters.get('measure', ['spearman'])[0])}."
    return text


def _picture(run: Run, chart: Chart, filters: Filters) -> Record:
    """Return a figure as the page needs it, or the reason why it is `missing`."""
    options = [word for name, values in filters.items() for value in values for word in (f"--{name}", value)]
    command = shlex.join(["alignbase", "plot", chart.name, *options])
    described = {"chart": chart, "caption": _caption(run, chart, filters), "command": command}
    try:
        sheet, queries = chart.draw_in_pieces(run.warehouse, run.connection, filters, WIDTH)
    except NothingToDrawError as error:
        return described | {"missing": str(error)}
    pieces = [piece for piece in _pieces(sheet) if piece.get("text", "") not in _sentences(chart.description)]
    return described | {"pieces": pieces, "queries": queries}


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) ", text)


def _pieces(sheet: FigureSheet) -> Iterator[Record]:
    """Yield a figure's words as text, and each row of panels and each key as a picture."""
    figure = sheet.figure
    whole = Image.open(io.BytesIO(render(figure, "png", _DPI))).convert("RGB")
    inches = figure.get_size_inches()[0]
    pixels = whole.width / inches
    has_scale = any(grid.is_colour_bar for grid in sheet.grids) or any(axes.images for axes in figure.axes)
    least_width = round(inches * max(LEAST_POINTS / _smallest_type(figure), 1), 3)
    for part in sheet.parts:
        if part.text:
            yield {"kind": part.kind, "text": part.text}
        else:
            picture = whole.crop((0, round(part.top * pixels), whole.width, round(part.bottom * pixels)))
            yield {
                "kind": part.kind,
                "inches": least_width,
                "size": picture.size,
                "address": _address(picture, has_scale),
            }


def _smallest_type(figure: Figure) -> float:
    sizes = (text.get_fontsize() for text in figure.findobj(Text) if text.get_visible() and text.get_text())
    return float(min(sizes, default=LEAST_POINTS))


def _address(picture: Image.Image, keeps_colours: bool) -> str:
    """Encode a picture as a data URL. Where no colour stands for a number, 256 of them keep it small."""
    if not keeps_colours:
        picture = picture.quantize(256, Image.Quantize.FASTOCTREE)
        # Averaged with the edges of letters, the background would be a shade darker than the page.
        palette = picture.getpalette() or []
        background = 3 * int(np.asarray(picture)[0, 0])
        picture.putpalette([*palette[:background], 255, 255, 255, *palette[background + 3 :]])
    form = "webp" if max(picture.size) <= _MAX_WEBP_SIDE else "png"
    picture.save(stream := io.BytesIO(), form, lossless=True, method=1, quality=20)
    return f"data:image/{form};base64,{base64.b64encode(stream.getvalue()).decode()}"
