"""A figure that is filled from the top, and whose text keeps its size. Lengths are in inches.

The panels give way to a size that the user asks for. Without one, the figure grows to fit.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from alignbase.errors import QueryError
from alignbase.figures.lettering import families, label, text_width, wrap
from alignbase.figures.options import FigureOptions
from alignbase.figures.panel_grid import PanelGrid
from alignbase.figures.sheet import FOLLOWERS, NARROWEST, PAD, Sheet, SpacedTicks, even_size, starts_row
from alignbase.figures.style import MUTED, SIZE, NotebookFigure

_HANDLE, _BETWEEN_KEYS = 2.1 * SIZE / 72, 1.5 * SIZE / 72  # as the house style spaces a legend
_MAX_COLUMNS, _MAX_PASSES = 8, 8


class Part(NamedTuple):
    """A placed figure's "setting" or "note", with its text, or a "key" or a row of "panels", from the top."""

    kind: str
    top: float = 0
    bottom: float = 0
    text: str = ""


class FigureSheet(Sheet):
    """A sheet with at most `max_columns` panels in a row. If `packed`, more than the chart would have."""

    def __init__(self, options: FigureOptions, max_columns: int = _MAX_COLUMNS, packed: bool = False) -> None:
        super().__init__(options)
        self.figure = NotebookFigure((1, 1), dpi=110)
        FigureCanvasAgg(self.figure)
        self.grids: list[PanelGrid] = []
        self._max_columns, self._line = max_columns, max(self.width - 2 * PAD, NARROWEST)
        self._blocks: list[tuple[Text | Legend | PanelGrid, float]] = []  # each with the space above it
        self._settings: list[Text | None] = []  # None for one that comes after some panels
        self._keys: Mapping[str, Artist] = {}  # of the last legend
        self._n_studies, self._packed = 0, packed
        self._words: dict[Text, Part] = {}
        self.parts: list[Part] = []
        if options.title:
            self._text("\n".join(map(label, options.title.splitlines())), PAD, size=SIZE + 1.5, weight="bold")

    def subheading(self, text: str) -> None:
        text = text[:1].upper() + text[1:]
        if written := self._text(text, 0.1, weight="bold"):
            self._words[written] = Part("setting", text=text)
            self._settings.append(None if self.grids else written)

    def key(self, handles: Mapping[str, Artist]) -> None:
        if not handles:
            return
        if isinstance(before := self._blocks[-1][0], Legend):  # the two become one if that saves a row
            both = {**self._keys, **handles}
            first, second, joined = (self._key_layout(list(each))[1] for each in (self._keys, handles, both))
            if joined < first + second and len(both) == len(self._keys) + len(handles):
                handles = both
                self._blocks.pop()
                before.remove()
        self._keys, (names, rows) = handles, self._key_layout(list(handles))
        columns = math.ceil(len(names) / rows)
        legend = self.figure.legend(list(handles.values()), names, loc="lower left", ncols=columns)
        self._blocks.append((legend, 0.04))

    def colour_bar(
        self, scale: Normalize, colours: Colormap | str, title: str, ticks: Sequence[int] = ()
    ) -> None:
        (axes,) = self._panels([title], 0.08, 1, 3.4, NARROWEST, keep_shape=False)
        self.grids[-1].is_colour_bar = True
        bar = self.figure.colorbar(ScalarMappable(scale, colours), cax=axes, orientation="horizontal")
        bar.locator = FixedLocator(ticks) if ticks else SpacedTicks()
        axes.spines["outline"].set_visible(False)

    def arrange(self) -> None:
        """Size the panels. Their ticks change with their size, and so do the margins, so it takes turns."""
        if (
            self.options.caption
            and len(self._settings) == self._n_studies == 1
            and (setting := self._settings[0])
        ):
            # It holds for the whole figure, so it belongs in the caption.
            self.unwritten_notes.insert(0, setting.get_text().replace("\n", " ") + ".")
            self._blocks = [each for each in self._blocks if each[0] is not setting]
            setting.remove()
        for text in self.figure.findobj(Text):
            text.set_fontfamily(families(text.get_text()))
        for grid in self.grids:
            grid.prepare()
        self._size_panels()
        for turn in range(_MAX_PASSES):
            measured = [grid.measure(self.figure.dpi) for grid in self.grids]
            if turn and all(
                (new <= grid.margins + 0.01).all() for grid, new in zip(self.grids, measured, strict=True)
            ):
                break
            for grid, new in zip(self.grids, measured, strict=True):
                grid.margins = np.maximum(grid.margins, new) if turn > 1 else new
            self._align()
            self._size_panels()

    def height(self, stretch: float) -> float:
        return PAD + sum(above + self._size(block, stretch)[1] for block, above in self._blocks)

    def place(self) -> None:
        """Size the figure and put everything in its place, once, so that saving it moves nothing."""
        stretch = self.grids[0].stretch if self.grids else 1
        sizes = [self._size(block, stretch) for block, _ in self._blocks]
        width = self.options.width or max(across for across, _ in sizes)
        top = height = self.options.height or self.height(stretch)
        self.figure.set_size_inches(width, height)
        for (block, above), (_, down) in zip(self._blocks, sizes, strict=True):
            top -= above
            if isinstance(block, PanelGrid):
                for axes, box in block.boxes():
                    axes.set_position(tuple(np.add(box, (0, top, 0, 0)) / (width, height, width, height)))
            else:
                move = block.set_position if isinstance(block, Text) else block.set_bbox_to_anchor
                move((PAD / width, (top - down) / height))
            self.parts += self._parts_of(block, height - top, height - top + down)
            top -= down

    def _parts_of(self, block: Text | Legend | PanelGrid, top: float, bottom: float) -> list[Part]:
        if isinstance(block, Text):
            return [self._words[block]] if block in self._words else []
        if isinstance(block, Legend):
            return [Part("key", top - 0.02, bottom + 0.02)]
        kind = "key" if block.is_colour_bar else "panels"
        return [Part(kind, top + start, top + end) for start, end in pairwise([0, *block.row_ends()])]

    def _key_layout(self, names: list[str]) -> tuple[list[str], int]:
        """Return a legend's names, wrapped, and the fewest rows in which they fit."""
        like = Text(fontfamily=families("".join(names)))
        names = [wrap(name, like, self._line - _HANDLE) for name in names]
        widths = np.array([text_width(like, name) + _HANDLE + _BETWEEN_KEYS for name in names])
        for rows in range(1, len(names) + 1):
            columns = np.array_split(widths, math.ceil(len(names) / rows))
            if sum(map(max, columns)) - _BETWEEN_KEYS <= self._line:
                break
        return names, rows

    def _align(self) -> None:
        """Give grids of one kind the same side margins, so that their panels stand above each other."""
        kinds: dict[object, list[PanelGrid]] = {}
        for grid in self.grids:
            kinds.setdefault((grid.columns, grid.usual_width), []).append(grid)
        for alike in kinds.values():
            sides = np.max([grid.margins[::2].max(axis=1, keepdims=True) for grid in alike], axis=0)
            for grid in alike:
                grid.margins[::2] = sides

    def _size_panels(self) -> None:
        for grid in self.grids:
            grid.fit_width(self.width, fills=self.options.width is not None)
        if self.options.height is None:
            return
        fixed = self.height(0) - sum(grid.row_heights(0).sum() for grid in self.grids)
        low, high = 0.0, 1000.0
        while high - low > 1e-4:
            middle = (low + high) / 2
            fits = fixed + sum(grid.row_heights(middle).sum() for grid in self.grids) <= self.options.height
            low, high = (middle, high) if fits else (low, middle)
        for grid in self.grids:
            grid.stretch = low

    def _heading(self, name: str, is_needed: bool) -> None:
        self._n_studies += 1
        if self.options.title is None or is_needed:
            size = SIZE + (1.5 if self.options.title is None else 0.5)
            self._text(name, 0.2 if self.grids else PAD, size=size, weight="bold")

    def _note(self, text: str) -> None:
        if self.options.caption:
            self.unwritten_notes.append(text)
        elif written := self._text(text, 0.05, size=SIZE - 0.5, color=MUTED):
            self._words[written] = Part("note", text=text)

    def _panels(
        self, titles: Sequence[str], height: Any, most: int, width: float, narrowest: float, keep_shape: bool
    ) -> list[Axes]:
        if self.options.in_pieces and not keep_shape:
            most = 1
        fitting = max(1, int((self.width - 0.4) / (narrowest + 2 * PAD)))
        columns = even_size(len(titles), min(fitting if self._packed else most, fitting, self._max_columns))
        each = np.broadcast_to(height, len(titles))
        heights = np.array([each[start : start + columns].max() for start in range(0, len(titles), columns)])
        panels = [self.figure.add_axes((0, 0, 1, 1)) for _ in titles]
        for number, (axes, title) in enumerate(zip(panels, titles, strict=True)):
            axes.set_title(title, x=0, y=1, ha="left")
            if number % columns:
                FOLLOWERS.add(axes)
        self.grids.append(PanelGrid(panels, columns, heights, width, narrowest, keep_shape))
        is_after_key = bool(self._blocks) and isinstance(self._blocks[-1][0], Legend)
        self._blocks.append((self.grids[-1], 0.12 * is_after_key))
        return panels

    def _share(self, axes: Axes, first: Axes, direction: str) -> None:
        if axes is not first:
            (axes.sharex if direction == "x" else axes.sharey)(first)
            axes.autoscale(axis="x" if direction == "x" else "y")  # sharing took over the first's limits
        if direction == "y":
            axes.tick_params(labelleft=starts_row(axes))

    def _text(self, text: str, above: float, **look: Any) -> Text | None:
        if text:
            written = self.figure.text(0, 0, "", look, va="bottom", fontfamily=families(text))
            written.set_text(wrap(text, written, self._line))
            self._blocks.append((written, above))
            return written
        return None

    def _size(self, block: Text | Legend | PanelGrid, stretch: float) -> tuple[float, float]:
        if isinstance(block, PanelGrid):
            return block.across + block.columns * block.width, block.down + block.row_heights(stretch).sum()
        box = block.get_window_extent()
        return box.width / self.figure.dpi + 2 * PAD, box.height / self.figure.dpi


def fitted_sheet(paint: Callable[[Sheet], None], asked: FigureOptions) -> FigureSheet:
    """Paint a figure, with fewer panels in a row until they fit. A size that cannot hold it is refused."""
    options, max_columns, packed = asked, _MAX_COLUMNS, False
    while True:
        sheet = FigureSheet(options, max_columns, packed)
        paint(sheet)
        sheet.arrange()
        crowded = [grid for grid in sheet.grids if grid.least_width > sheet.width + 0.001]
        if (columns := max((grid.columns for grid in crowded), default=1)) > 1:
            max_columns = columns - 1
        elif crowded and asked.width:
            # The error names a size that has been tried.
            width = _rounded_up(max(grid.least_width for grid in crowded))
            options, max_columns = replace(options, width=width), _MAX_COLUMNS
        elif options.height and sheet.height(0) > options.height + 0.001:
            if packed:
                options = replace(options, height=_rounded_up(sheet.height(0)))
            packed = True
        elif options is not asked and not asked.in_pieces:
            raise QueryError(_too_small(asked, options))
        else:
            sheet.place()
            return sheet


def _rounded_up(length: float) -> float:
    return math.ceil(length * 10) / 10


def _too_small(asked: FigureOptions, enough: FigureOptions) -> str:
    def written(options: FigureOptions) -> str:
        sides = [side for side in (options.width, options.height) if side]
        metric = "x".join(str(math.ceil(25.4 * side - 1e-6)) for side in sides)
        return f"{'x'.join(f'{round(side, 2):g}' for side in sides)} inches ({metric}mm)"

    remedies = ["filter it"]
    if enough.height != asked.height:
        remedies += ["leave the notes out (--no-notes)"] * (not asked.caption) + ["give the width alone"]
    return (
        f"The figure's labels would overlap at {written(asked)}. It fits {written(enough)}. "
        f"Or else {', or '.join(remedies)}."
    )
