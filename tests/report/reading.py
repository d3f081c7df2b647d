"""Reading a figure as a person would: by its labels, and by where its marks stand."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from alignbase.figures.style import SIZE, house_style


def view(warehouse, source, *parameters):
    """The rows of `SELECT * FROM source`, as dictionaries."""
    with warehouse.read() as connection:
        cursor = connection.execute(f"SELECT * FROM {source}", parameters)
        columns = [column[0] for column in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]


def words(figure):
    """All of a figure's text, with its notes' lines joined again."""
    texts = [*figure.texts, *(text for text in figure.findobj(Text) if text not in figure.texts)]
    return " ".join(text.get_text().replace("\n", " ") for text in texts if text.get_visible())


@dataclass
class Panel:
    """`heading` and `setting` are the nearest bold lines above it; `first` begins its row."""

    axes: Axes
    first: Axes
    heading: str
    setting: str

    @property
    def title(self):
        return self.axes.get_title().replace("\n", " ")

    @property
    def target(self):
        return self.title.removesuffix(" (no reliable signal)")

    def stated(self, kind):
        """What the setting gives as the condition or the input, if it does."""
        parts = (part.partition(": ") for part in self.setting.split(", "))
        return {name.lower(): value for name, _, value in parts}.get(kind)

    def row(self, name, shown=None):
        """The place of a named row, and what this panel has in brackets for it."""
        under, found = self.stated("input") or "precomputed", []  # the name that figures leave unsaid
        for place, text in sorted(_ticks(self.first).items()):
            if text.startswith("input: "):
                under = text.removeprefix("input: ")
            elif (text == name or text.startswith((f"{name} [", f"{name} *"))) and shown in (None, under):
                found.append(place)
        (place,) = found
        return place, _ticks(self.axes)[place].removeprefix(name).strip()

    def bars(self, place=None):
        """From the top."""
        bars = [bar for container in self.axes.containers for bar in container if isinstance(bar, Rectangle)]
        near = [bar for bar in bars if place is None or abs(bar.get_center()[1] - place) < 0.5]
        return sorted(near, key=lambda bar: bar.get_y())

    def intervals(self, place):
        lines = [line for line in self._data_lines() if line.get_marker() == "None"]
        near = [line for line in lines if abs(line.get_ydata()[0] - place) < 0.5]
        return [tuple(line.get_xdata()) for line in sorted(near, key=lambda line: line.get_ydata()[0])]

    def points(self, place=None, marker=None):
        """The x and y of each, in ascending order."""
        lines = [line for line in self._data_lines() if line.get_marker() != "None"]
        points = [xy for line in lines if marker in (None, line.get_marker()) for xy in line.get_xydata()]
        return sorted((x, y) for x, y in points if place is None or abs(y - place) < 0.5)

    def bands(self):
        """The left and right edge of each band that runs down the whole panel."""
        upright = self.axes.get_xaxis_transform()
        bands = [patch for patch in self.axes.patches if patch.get_data_transform() == upright]
        return [(band.get_x(), band.get_x() + band.get_width()) for band in bands]

    def _data_lines(self):
        return [line for line in self.axes.lines if line.get_transform() == self.axes.transData]


def panels(figure):
    """Every panel, in reading order. Colour bars are left out."""
    bold = [text for text in figure.texts if text.get_weight() == "bold"]
    every = [axes for axes in figure.axes if not hasattr(axes, "_colorbar")]
    found = []
    for axes in every:
        top = axes.get_position().y1
        heading, setting = "", ""
        for text in (text for text in bold if text.get_position()[1] > top):
            heading, setting = (text.get_text(), "") if text.get_size() > SIZE else (heading, text.get_text())
        first = next(other for other in every if np.isclose(other.get_position().y1, top))
        found.append(Panel(axes, first, heading, setting))
    return found


def panel_of(figure, row):
    """The one panel of a view's row, by its study, source, target and condition."""
    (panel,) = [
        panel
        for panel in panels(figure)
        if panel.heading == f"{row['study']} ({row['source']})"
        and panel.target == row["target"]
        and panel.stated("condition") in (None, row.get("condition", panel.stated("condition")))
    ]
    return panel


def legend_of(parent):
    """Each legend entry's handle, by its text. `parent` is a figure or an axes."""
    legends = [parent.get_legend()] if isinstance(parent, Axes) else parent.legends
    return {
        text.get_text(): handle
        for legend in legends
        for text, handle in zip(legend.get_texts(), legend.legend_handles, strict=True)
    }


def key_under(axes):
    """The entries of the first legend below a panel."""
    figure, bottom = axes.figure, axes.bbox.y0
    legend = next(each for each in figure.legends if each.get_bbox_to_anchor().y0 < bottom)
    return {x.get_text(): key for x, key in zip(legend.get_texts(), legend.legend_handles, strict=True)}


def lines_of(axes, key=None):
    """The lines that look like each entry of the panel's legend: a curve and its best layer, or a level."""
    found = {}
    for name, handle in (key or key_under(axes)).items():
        if isinstance(handle, Line2D):
            alike = [x for x in axes.lines if look_of(x) == look_of(handle) and len(x.get_xdata())]
            is_level = handle.get_marker() == "None"
            if lines := [x for x in alike if not is_level or _stroke(x) == _stroke(handle)]:
                found[name] = lines
    return found


def collisions(figure):
    """The pairs of texts that overlap once the figure is drawn. Slanted ones are left out."""
    with house_style():
        FigureCanvasAgg(figure).draw()
        texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
        for axes in figure.axes:
            texts += [axes.title, *axes.texts]
            for side, axis in enumerate((axes.xaxis, axes.yaxis) if axes.axison else ()):
                low, high = sorted(axis.get_view_interval())
                texts += [
                    axis.label,
                    *(x for x in axis.get_ticklabels() if low <= x.get_position()[side] <= high),
                ]
        shown = [text for text in texts if text.get_text() and text.get_rotation() % 90 == 0]
        boxes = [(text.get_text(), text.get_window_extent().padded(-0.6)) for text in shown]
    return [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]


def look_of(line):
    return to_hex(line.get_color()), line.get_marker()


def _stroke(line):
    return line.get_linestyle(), line.get_linewidth()


def _ticks(axes):
    return {tick.get_position()[1]: tick.get_text() for tick in axes.get_yticklabels()}
