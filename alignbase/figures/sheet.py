"""What a chart draws on: a figure of its own (`page.py`), or a user's axes (`users_axes.py`)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Colormap, Normalize
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator

from alignbase.figures.options import FigureOptions
from alignbase.figures.style import MUTED

PAGE, PAD, NARROWEST = 7.0, 0.07, 1.0  # inches

# The panels that have one of their own kind on the left, whose labels serve for them too.
FOLLOWERS: WeakSet[Axes] = WeakSet()


class Sheet(ABC):
    """Each call adds something after the last. `width` is the inches that there are for it."""

    def __init__(self, options: FigureOptions) -> None:
        self.options, self.width = options, options.width or PAGE
        self.drawn: list[Axes] = []
        self.unwritten_notes: list[str] = []
        self._since_heading = 0
        self._scales: dict[Hashable, Axes] = {}

    def heading(self, name: str, *, is_needed: bool) -> None:
        """Begin a study. Under a title of the user's, its name is given only if it `is_needed`."""
        self._since_heading, self._scales = len(self.drawn), {}
        self._heading(name, is_needed)

    def note(self, *sentences: str) -> None:
        if text := " ".join(filter(None, sentences)):
            self._note(text)

    def legend(self, *names: str) -> None:
        """Add a legend of those of `names` that label something drawn since the last heading."""
        drawn = (axes.get_legend_handles_labels() for axes in self.drawn[self._since_heading :])
        keys = {name: key for handles, labels in drawn for key, name in zip(handles, labels, strict=True)}
        self.key({name: keys[name] for name in names if name in keys})

    def same_scale(self, panels: Sequence[Axes], group: Hashable) -> None:
        """Give panels the vertical scale of all others in this study's `group`."""
        for axes in panels:
            self._share(axes, self._scales.setdefault(group, axes), "y")

    def panels(
        self,
        titles: Sequence[str],
        height: Any,
        *,
        most: int = 3,
        width: float = 0,
        narrowest: float = NARROWEST,
        keep_shape: bool = False,
        sharex: bool = False,
        sharey: bool = False,
    ) -> list[Axes]:
        """Add a panel for each title, in rows of up to `most`.

        Lengths are in inches, and give way to the size that the user asks for. `height` is one number, or
        one for each panel. Without `width`, panels share the page. `keep_shape` keeps `height` to `width`.
        """
        panels = self._panels(titles, height, most, width, narrowest, keep_shape)
        for axes in panels:
            axes.xaxis.set_major_locator(SpacedTicks())
            axes.yaxis.set_major_locator(SpacedTicks())
            if sharex:
                self._share(axes, panels[0], "x")
            if sharey:
                self._share(axes, panels[0], "y")
        self.drawn += panels
        return panels

    @abstractmethod
    def subheading(self, text: str) -> None: ...

    @abstractmethod
    def key(self, handles: Mapping[str, Artist]) -> None:
        """Add a legend of these names."""

    @abstractmethod
    def colour_bar(
        self, scale: Normalize, colours: Colormap | str, title: str, ticks: Sequence[int] = ()
    ) -> None: ...

    @abstractmethod
    def _heading(self, name: str, is_needed: bool) -> None: ...

    @abstractmethod
    def _note(self, text: str) -> None: ...

    @abstractmethod
    def _panels(
        self, titles: Sequence[str], height: Any, most: int, width: float, narrowest: float, keep_shape: bool
    ) -> list[Axes]: ...

    @abstractmethod
    def _share(self, axes: Axes, first: Axes, direction: str) -> None: ...


class SpacedTicks(MaxNLocator):
    """Round numbers, as many as the axis has room for at its final size."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(steps=[1, 2, 5, 10], **settings)

    def tick_values(self, vmin: float, vmax: float) -> Any:
        axis: Any = self.axis
        is_across, box = axis is axis.axes.xaxis, axis.axes.bbox
        points = 72 * (box.width if is_across else box.height) / axis.axes.figure.dpi
        ems = points / axis.majorTicks[0].label1.get_fontsize()
        for count in range(8, 1, -1):
            self.set_params(nbins=count)
            ticks = super().tick_values(vmin, vmax)
            longest = max(len(f"{tick:.6g}") for tick in np.round(ticks, 12))
            if (ticks[1] - ticks[0]) * ems >= (0.6 * longest + 1.2 if is_across else 2.4) * abs(vmax - vmin):
                break
        return ticks


class Percentages(Formatter):
    """Shares as percentages, without needless zeros."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{round(100 * x, 9):zg}%".replace("-", "−")


def even_size(count: int, most: int) -> int:
    """Return the size that splits `count` things evenly into the fewest groups of at most `most`."""
    return math.ceil(count / math.ceil(count / most))


def name_rows(axes: Axes, names: dict[float, str], headings: dict[float, str] | None = None) -> None:
    """Label the vertical axis as a list that reads from the top, and mark zero on the horizontal one."""
    ticks = names | (headings or {})
    axes.set_yticks(list(ticks), list(ticks.values()))
    for text in axes.get_yticklabels()[len(names) :]:
        text.set(color=MUTED, style="italic")
    axes.set_ylim(max(ticks) + 0.7, min(ticks) - 0.7)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    axes.axvline(0, color=MUTED, linewidth=0.6)
    axes.use_sticky_edges = False


def starts_row(axes: Axes) -> bool:
    return axes not in FOLLOWERS


def has_names(axis: Axis) -> bool:
    """Whether a chart gave the axis its tick labels."""
    return isinstance(axis.get_major_formatter(), FuncFormatter)
