"""Sizing a grid of panels around its labels, which keep their size. Lengths are in inches.

Until the panels are placed, their figure is one inch square, so that positions in it are inches too.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text

from alignbase.figures.lettering import text_width, wrap
from alignbase.figures.sheet import PAD, has_names

_USUAL_WIDTH, _LOWEST, _MOST_GROWTH = 3.6, 0.7, 1.4


@dataclass(eq=False)
class PanelGrid:
    """`heights` and `usual_width` are what the chart asked for. `margins` go left, below, right, above."""

    panels: list[Axes]
    columns: int
    heights: np.ndarray
    usual_width: float
    narrowest: float
    keep_shape: bool
    is_colour_bar: bool = False
    width: float = 0
    stretch: float = 1
    lowest: float = 0
    margins: np.ndarray = field(init=False)
    _captions: dict[Text, str] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.margins = np.zeros((4, len(self.heights), self.columns))
        self.margins[0, :, 0] = 0 if self.is_colour_bar else 0.5

    def prepare(self) -> None:
        """Find the least size at which the labels of the drawn panels stay apart."""
        for axes in self.panels:
            self._captions |= {text: text.get_text() for text in (axes.title, axes.xaxis.label)}
            self.narrowest = max(self.narrowest, _length_for_names(axes.xaxis))
            needs = _length_for_names(axes.yaxis), text_width(axes.yaxis.label) - 0.1
            self.lowest = max(self.lowest, *needs, 0 if has_names(axes.yaxis) else _LOWEST)
        if self.keep_shape:
            height = _length_for_names(self.panels[0].yaxis)
            self.narrowest = max(self.narrowest, height * self.usual_width / self.heights.max())
        elif any(axes.texts for axes in self.panels):
            self.lowest = max(self.lowest, 0.85 * self.heights.min())

    @property
    def across(self) -> float:
        """The width of all that is not panel."""
        return (self.margins[::2].max(axis=1) + PAD).sum()

    @property
    def down(self) -> float:
        return (self.margins[1::2].max(axis=2) + PAD).sum()

    @property
    def least_width(self) -> float:
        return self.across + self.columns * self.narrowest

    def fit_width(self, page: float, *, fills: bool) -> None:
        widest = self.usual_width or _USUAL_WIDTH
        if fills and not self.is_colour_bar:
            widest = widest * _MOST_GROWTH if self.keep_shape else page
        self.width = max(min(widest, (page - self.across) / self.columns), self.narrowest)
        for text, whole in self._captions.items():
            text.set_text(wrap(whole, text, self.width + PAD))

    def row_heights(self, stretch: float) -> np.ndarray:
        """Return the panels' heights when they are stretched or squeezed as far as they can be."""
        if self.is_colour_bar:
            return self.heights
        if self.keep_shape:
            return self.heights * self._panel_width(stretch) / self.usual_width
        # A narrow plot of two quantities is not left tall.
        is_list = has_names(self.panels[0].yaxis)
        usual = self.heights if is_list else np.minimum(self.heights, 1.05 * self.width)
        return np.maximum(stretch * usual, np.minimum(self.lowest, self.heights))

    def row_ends(self) -> np.ndarray:
        """Return how far below the grid's top each row ends, with its labels."""
        return np.cumsum((self.margins[1::2].max(axis=2) + PAD).sum(axis=0) + self.row_heights(self.stretch))

    def measure(self, dpi: float) -> np.ndarray:
        """Return the margins that the labels take at the present size."""
        margins = np.zeros_like(self.margins)
        for number, (axes, box) in enumerate(self.boxes()):
            axes.set_position(box)
            outer = axes.get_tightbbox(for_layout_only=True)
            assert outer is not None
            past = np.subtract(outer.extents, axes.bbox.extents) * (-1, -1, 1, 1) / dpi
            margins[:, number // self.columns, number % self.columns] = np.maximum(past, 0)
        return margins

    def boxes(self) -> Iterator[tuple[Axes, tuple[float, float, float, float]]]:
        """Yield each panel's left, bottom, width and height, from the grid's top left corner."""
        left, right = self.margins[::2].max(axis=1) + PAD
        below, above = self.margins[1::2].max(axis=2) + PAD
        heights = self.row_heights(self.stretch)
        lefts = np.cumsum(left + self.width + right) - self.width - right
        bottoms = below - np.cumsum(above + heights + below)
        for number, axes in enumerate(self.panels):
            row, column = divmod(number, self.columns)
            yield axes, (lefts[column], bottoms[row], self._panel_width(self.stretch), heights[row])

    def _panel_width(self, stretch: float) -> float:
        return max(self.width * min(stretch, 1), self.narrowest) if self.keep_shape else self.width


def _length_for_names(axis: Axis) -> float:
    """Return the shortest axis on which its names do not touch."""
    if not has_names(axis):
        return 0
    scale, is_across = axis.get_transform(), axis is axis.axes.xaxis
    low, high = scale.transform(axis.get_view_interval())
    named = sorted(
        (scale.transform(np.array([tick.get_loc()]))[0], _extent(tick.label1, is_across))
        for tick in axis.get_major_ticks()
        if tick.label1.get_text()
    )
    lengths = [(a + b) / 2 * abs(high - low) / (end - start) for (start, a), (end, b) in pairwise(named)]
    return max(lengths, default=0)


def _extent(text: Text, is_across: bool) -> float:
    """Return how much of its axis a tick label takes."""
    height = (1.12 + 1.45 * text.get_text().count("\n")) * float(text.get_fontsize()) / 72
    if not is_across:
        return height
    angle = math.radians(text.get_rotation())
    return height / math.sin(angle) if angle else text_width(text) + 0.04
