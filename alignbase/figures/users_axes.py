"""Drawing into axes of the user's own figure, in the user's own fonts."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from alignbase.errors import QueryError
from alignbase.figures.lettering import families, wrap
from alignbase.figures.options import FigureOptions
from alignbase.figures.sheet import FOLLOWERS, Sheet, SpacedTicks, has_names, starts_row
from alignbase.figures.style import FAINT


class AxesSheet(Sheet):
    """A sheet that hands out the user's axes, in order. It draws no notes."""

    def __init__(self, options: FigureOptions) -> None:
        super().__init__(options)
        self._given = list(options.axes or ())
        self._theirs = {text: text.get_text() for axes in self._given for text in axes.findobj(Text)}
        self._study = self._setting = ""
        self._titles: list[tuple[str, str, str]] = []
        self._keys: dict[Axes, dict[str, Artist]] = {}
        self._shared: dict[tuple[Axes, str], list[Axes]] = {}
        self._colour_bars: list[Axes] = []
        self._since_colour_bar = 0

    def subheading(self, text: str) -> None:
        self._setting = text[:1].upper() + text[1:]

    def key(self, handles: Mapping[str, Artist]) -> None:
        if handles:
            self._keys.setdefault(self.drawn[-1], {}).update(handles)

    def colour_bar(
        self, scale: Normalize, colours: Colormap | str, title: str, ticks: Sequence[int] = ()
    ) -> None:
        panels, self._since_colour_bar = self.drawn[self._since_colour_bar :], len(self.drawn)
        # Axes of two grids cannot give up room together.
        beside = panels if len({axes.get_gridspec() for axes in panels}) == 1 else panels[-1]
        figure: Any = panels[-1].figure
        bar = figure.colorbar(ScalarMappable(scale, colours), ax=beside, label=fill(title, 32))
        bar.locator = FixedLocator(ticks) if ticks else SpacedTicks()
        self._colour_bars.append(bar.ax)

    def finish(self) -> Figure:
        for (_, direction), panels in self._shared.items():
            limits = [axes.get_xlim() if direction == "x" else axes.get_ylim() for axes in panels]
            for axes in panels if len(panels) > 1 else ():
                axes.set(**{f"{direction}lim": (np.min(limits), np.max(limits))})
        self._set_titles()
        for axes, handles in self._keys.items():
            _add_legend(axes, handles)
        for text in (text for axes in (*self.drawn, *self._colour_bars) for text in axes.findobj(Text)):
            if text.get_text() != self._theirs.get(text, ""):
                fonts = [*text.get_fontfamily(), *families(text.get_text())]
                text.set(usetex=False, parse_math=False, fontfamily=fonts)
        return _root(self.drawn[0])

    def _set_titles(self) -> None:
        """Say in each title what the headings would have: the study, and any setting that differs."""
        title, differs = self.options.title, len({setting for _, setting, _ in self._titles}) > 1
        if not differs and self._setting:
            self.unwritten_notes.insert(0, f"{self._setting}.")
        for number, (axes, (study, setting, own)) in enumerate(zip(self.drawn, self._titles, strict=True)):
            replaced = title is not None and len(self.drawn) == 1
            room, like = (
                max(axes.bbox.width / _root(axes).dpi * 0.8, 1.8),
                Text(size=rcParams["axes.titlesize"]),
            )
            like.set(usetex=False, fontfamily=families(study + setting + own))
            lines = [wrap(line, like, room) for line in (study, setting * differs, own * (not replaced))]
            lines.insert(0, title or "" if number == 0 else "")
            if any(lines):
                axes.set_title("\n".join(filter(None, lines)))

    def _heading(self, name: str, is_needed: bool) -> None:
        self._study, self._setting = name * is_needed, ""

    def _note(self, text: str) -> None:
        self.unwritten_notes.append(text)

    def _panels(
        self, titles: Sequence[str], height: Any, most: int, width: float, narrowest: float, keep_shape: bool
    ) -> list[Axes]:
        panels = self._given[len(self.drawn) :][: len(titles)]
        self._titles += [(self._study, self._setting, title) for title in titles]
        for number, axes in enumerate(panels):
            (FOLLOWERS.add if number and _is_next_in_row(panels[number - 1], axes) else FOLLOWERS.discard)(
                axes
            )
            axes.set_axisbelow(True)
            axes.tick_params(grid_color=FAINT, grid_linewidth=0.5)
        return panels

    def _share(self, axes: Axes, first: Axes, direction: str) -> None:
        self._shared.setdefault((first, direction), []).append(axes)
        if direction == "y" and not starts_row(axes):
            axes.tick_params(labelleft=False)


def listed_axes(given: object) -> list[Axes]:
    """Return one Axes, or a list, array or dictionary of them, as a list."""
    each = list(given.values()) if isinstance(given, Mapping) else given
    found = list(np.ravel(np.array(each, dtype=object)))
    if wrong := [axes for axes in found if not isinstance(axes, Axes) or axes.name != "rectilinear"]:
        raise QueryError(f"ax takes a plain Matplotlib Axes or several, not a {type(wrong[0]).__name__}.")
    if len(set(found)) < len(found) or len(set(map(_root, found))) > 1:
        raise QueryError("ax takes different axes of one figure, one for each panel.")
    return found


def check_sharing(given: Sequence[Axes], rehearsed: Sequence[Axes]) -> None:
    """Refuse axes that share an axis of names, since one panel's names would stand beside another's marks."""
    for direction in "xy":
        names = {}
        for axes, panel in zip(given, rehearsed, strict=True):
            if has_names(axis := getattr(panel, f"{direction}axis")):
                names[axes] = [(text.get_position(), text.get_text()) for text in axis.get_ticklabels()]
        for axes, own in names.items():
            others = getattr(axes, f"get_shared_{direction}_axes")().get_siblings(axes)
            if any(names.get(other) != own for other in others):
                raise QueryError(
                    f"Each panel has its own labels on the {direction} axis, so make the axes "
                    f"without share{direction}."
                )


def _root(axes: Axes) -> Figure:
    figure: Any = axes.figure
    return figure.figure


def _is_next_in_row(before: Axes, axes: Axes) -> bool:
    left, right = before.get_subplotspec(), axes.get_subplotspec()
    if left is None or right is None or left.get_gridspec() is not right.get_gridspec():
        return False
    return left.rowspan == right.rowspan and left.colspan.stop == right.colspan.start


def _add_legend(axes: Axes, handles: Mapping[str, Artist]) -> None:
    """Put the legend beside the axes if a layout engine will make room, and keep the keys that it had."""
    keys: dict[str, Any] = {}
    if old := axes.get_legend():
        keys = {text.get_text(): key for text, key in zip(old.get_texts(), old.legend_handles, strict=True)}
    keys |= handles
    beside: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1.02, 1),
        "borderaxespad": 0,
        "frameon": False,
    }
    place = beside if _root(axes).get_layout_engine() else {}
    axes.legend(list(keys.values()), list(keys), fontsize="small", **place)
