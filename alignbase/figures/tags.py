"""Scores along one tag, such as the training step, with a line for each value of the other tags."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from alignbase.errors import QueryError, listing
from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, NothingToDrawError, setting
from alignbase.figures.charts import chart
from alignbase.figures.layers import level
from alignbase.figures.lettering import label
from alignbase.figures.looks import Look, kept_apart
from alignbase.figures.scores import INTERVAL
from alignbase.figures.sheet import Sheet, SpacedTicks, starts_row
from alignbase.ingest.files import natural_key
from alignbase.queries.records import Record, grouped
from alignbase.queries.tag_filter import tag_values
from alignbase.queries.wording import series

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_POINT = ("condition", "input", "target", "line", "place")


@dataclass(frozen=True)
class _TagAxis:
    """The tag's name, and the place of each of its values."""

    name: str
    places: dict[str, float]
    is_numeric: bool


@chart(
    "tags",
    "sweep_axes",
    "Scores by a tag, such as the training step, with seeds averaged.",
    order=22,
    report=["computed"],
    options=["by", "layer", "colour"],
    reads="best_layer",
    draws_each_model=False,
)
def by_tag(sheet: Sheet, data: ChartData) -> None:
    rows = _with_shared_tags(data, data.rows)
    axis = _tag_axis(data, rows)
    for layer in data.chosen_layers:
        scored = _at_layer(data, rows, layer)
        if not any(axis.name in row["tags"] for row in scored):
            raise QueryError(f"No model with the tag {axis.name!r} has a score in layer {layer}.")
        _draw(sheet, data, scored, axis, f"layer {layer}")
        if lacking := [model for (model,) in grouped(rows, "model").keys() - grouped(scored, "model").keys()]:
            sheet.note(f"No score in layer {layer}: {series(map(label, sorted(lacking, key=natural_key)))}.")
    if not data.chosen_layers:
        _draw(sheet, data, rows, axis, "")
        sheet.note("Each model is at its own best layer, so its score includes the luck of picking that.")
    sheet.note(data.omissions())


def _draw(sheet: Sheet, data: ChartData, rows: Sequence[Record], axis: _TagAxis, layer: str) -> None:
    """Draw a panel for each target and input, with at most as many lines as there are colours."""
    tagged = _name_lines([row for row in rows if axis.name in row["tags"]], axis)
    untagged = _name_baselines([row for row in rows if axis.name not in row["tags"]])
    settings = grouped(tagged, "condition", "input")
    beside = [row for row in untagged if (row["condition"], row["input"]) in settings]
    baselines = beside if len(grouped(beside, "line")) <= len(style.DASHES) else []
    points = list(grouped(tagged, *_POINT).values())
    averaged = [row for point in points if len(point) > 1 for row in point]
    members = "seeds" if all(row["is_seed"] for row in averaged) else "models"
    spread = f"Mean ± SD over {members}" if averaged else INTERVAL
    every = _line_looks(data, tagged, axis)
    for some in kept_apart(every, style.MAX_CURVES):
        looks = {line: style.mark(*every[line]) for line in some}
        shown = grouped((row for row in tagged if row["line"] in looks), "condition", "input")
        for (condition, given), own in sorted(shown.items()):
            sheet.subheading(", ".join(filter(None, [setting(condition, given), layer])))
            own += grouped(baselines, "condition", "input").get((condition, given), [])
            sheet.same_scale(_panels(sheet, data, own, axis, looks, spread), (condition, layer))
    sheet.legend(spread)
    counts = " to ".join(map(str, dict.fromkeys([min(map(len, points)), max(map(len, points))])))
    drawn = {row["model"] for row in baselines}
    left_out = [label(row["model"]) for row in untagged if row["model"] not in drawn]
    sheet.note(
        f"A point has {counts} {members}, drawn as dots. Their spread is on these items and participants."
        * bool(averaged),
        "Level lines are the models without the tag." * bool(baselines),
        f"Left out for lack of the tag: {series(left_out)}." * bool(left_out),
    )


def _line_looks(data: ChartData, tagged: Sequence[Record], axis: _TagAxis) -> dict[str, Look]:
    """Give each line the look that it has without filters, and none the colour of a baseline."""
    rows = _with_shared_tags(data, data.read("measure_best_layer", measure=data.measure))
    untagged = grouped(_name_baselines([row for row in rows if axis.name not in row["tags"]]), "line")
    reserved = {_level_colour(data, own) for own in untagged.values() if len(untagged) <= len(style.DASHES)}
    colours = [colour for colour in style.COLOURS if colour not in reserved]
    whole = _name_lines([row for row in rows if axis.name in row["tags"]], _tag_axis(data, rows, axis.name))
    turns = {row["model"]: turn for turn, own in enumerate(grouped(whole, "line").values()) for row in own}
    lines = {line: turns[own[0]["model"]] for (line,), own in grouped(tagged, "line").items()}
    if len(set(lines.values())) < len(lines):  # the filters have split a line
        lines = {line: turn for turn, line in enumerate(lines)}
    looks = {}
    for line, turn in lines.items():
        laps, colour = divmod(turn, len(colours))
        looks[line] = Look(colours[colour], style.MARKERS[(colour + laps) % len(style.MARKERS)])
    return looks


def _level_colour(data: ChartData, rows: Sequence[Record]) -> str:
    """A baseline that is one model has that model's colour."""
    return data.looks[rows[0]["model"]].colour if len(grouped(rows, "model")) == 1 else style.INK


def _with_shared_tags(data: ChartData, scores: Sequence[Record]) -> list[Record]:
    """Give each row the tags that it shares with its model's other seeds, in the order of the study file."""
    data.queries.append(
        f"SELECT model, input, shared_tags, reason FROM seed_groups WHERE run_id = {data.rows[0]['run_id']}"
    )
    seeds = {(model, given): rest for model, given, *rest in data.connection.sql(data.queries[-1]).fetchall()}
    rows = []
    for row in sorted(scores, key=lambda row: row["position"]):
        tags = row["tags"] or {}
        shared, reason = seeds.get((row["model"], row["input"]), (tags, "no seed"))
        if "step" in shared:
            shared = {name: value for name, value in shared.items() if name != "checkpoint"}
        rows.append(row | {"tags": tags, "shared": shared, "is_seed": reason is None})
    return rows


def _tag_axis(data: ChartData, rows: Sequence[Record], by: str = "") -> _TagAxis:
    names = {name for row in rows for name in row["tags"]}
    known = {
        name: values for name, values in tag_values(data.connection, [data.study]).items() if name in names
    }
    if not known:
        raise NothingToDrawError(
            f"These models of {data.study!r} have no tags. Give them `tags`, or name another --study."
        )
    swept = [row["tag"] for row in data.read("sweep_axes") if row["tag"] in known]
    usual = swept or ["step"] * ("step" in known) or [name for name in known if name != "seed"] or ["seed"]
    name, *others = [by] if by else data.filters.get("by") or usual
    if others:
        raise QueryError(f"Choose the tag to plot by, with --by: {listing(known, 60)}.")
    if name not in known:
        raise QueryError(f"None of these models has the tag {name!r}. Their tags are {listing(known, 60)}.")
    used = dict.fromkeys(row["tags"][name] for row in rows if name in row["tags"])
    numbers = {value: number for value in used if (number := known[name][value]) is not None}
    if len(numbers) == len(used) and name != "seed":  # a seed's size means nothing
        return _TagAxis(name, numbers, True)
    return _TagAxis(name, {value: place for place, value in enumerate(used)}, False)


def _at_layer(data: ChartData, rows: Sequence[Record], layer: int) -> list[Record]:
    """Swap each row's best layer for this one, and drop the rows that have no score there."""
    keys = "model", "input", "condition", "target"
    found = grouped(
        data.read("measure_scores", f"layer = {layer} AND score IS NOT NULL", measure=data.measure), *keys
    )
    return [
        scored | {name: row[name] for name in ("tags", "shared", "is_seed")}
        for row in rows
        for scored in found.get(tuple(row[name] for name in keys), [])
    ]


def _name_lines(rows: Sequence[Record], axis: _TagAxis) -> list[Record]:
    """Give each row its `place`, and its `line`, which is named by the other tags that tell lines apart."""
    places = [axis.places[row["tags"][axis.name]] for row in rows]

    def keys(names: Sequence[str]) -> list[tuple[str | None, ...]]:
        return [tuple(row["shared"].get(name) for name in names) for row in rows]

    def n_points(names: Sequence[str]) -> int:
        return len(set(zip(keys(names), places, strict=True)))

    names = sorted({name for row in rows for name in row["shared"]} - {axis.name})
    for name in names.copy():
        rest, n_values = [other for other in names if other != name], len(set(keys([name])))
        # A tag whose every value has one place would cut lines into points, as `epoch` beside `step`.
        follows_axis = n_points([name]) == n_values and n_points(rest) == n_points(names)
        if n_values == 1 or follows_axis:
            names = rest
    # The name of a sweep is not needed where other tags say as much.
    rest = [name for name in names if name != "sweep"]
    names = rest if len(set(keys(rest))) == len(set(keys(names))) else names
    named = [
        row | {"place": place, "line": _describe(dict(zip(names, key, strict=True)))}
        for row, place, key in zip(rows, places, keys(names), strict=True)
    ]
    return sorted(named, key=lambda row: natural_key(row["line"]))


def _describe(tags: dict[str, str | None]) -> str:
    named = ", ".join(f"{label(name)} = {label(value)}" for name, value in tags.items() if value is not None)
    return named or " or ".join(f"no {label(name)}" for name in list(tags)[:1])


def _name_baselines(rows: Sequence[Record]) -> list[Record]:
    """Name each model that lacks the tag, and the seeds of one model alike."""
    groups: dict[object, list[Record]] = {}
    for row in rows:
        groups.setdefault(tuple(row["shared"].items()) if row["is_seed"] else row["model"], []).append(row)
    sweeps = [own[0]["shared"].get("sweep") for own in groups.values()]
    named = []
    for own, sweep in zip(groups.values(), sweeps, strict=True):
        models = [label(model) for (model,) in grouped(own, "model")]
        together = label(sweep) if sweep and sweeps.count(sweep) == 1 else _describe(own[0]["shared"])
        named += [row | {"line": together * (len(models) > 1) or series(models, 3)} for row in own]
    return named


def _panels(
    sheet: Sheet,
    data: ChartData,
    rows: Sequence[Record],
    axis: _TagAxis,
    looks: dict[str, dict[str, Any]],
    spread: str,
) -> list[Axes]:
    targets = [own for _, own in sorted(grouped(rows, "target").items())]
    panels = sheet.panels([data.target_title(own[0]) for own in targets], 1.8)
    flat = grouped((row for row in rows if "place" not in row), "line")
    baselines: dict[str, dict[str, Any]] = {
        line: {"color": _level_colour(data, own), "linestyle": dashes, "linewidth": 0.9}
        for ((line,), own), dashes in zip(flat.items(), style.DASHES, strict=False)
    }
    for axes, own in zip(panels, targets, strict=True):
        for (line,), points in grouped((row for row in own if "place" in row), "line").items():
            shift = 0 if axis.is_numeric else 0.7 * ((list(looks).index(line) + 0.5) / len(looks) - 0.5)
            _line(axes, points, looks[line], shift, axis.is_numeric, spread)
        for (line,), point in grouped((row for row in own if "place" not in row), "line").items():
            mean, low, high = _summary(point, spread)
            level(axes, mean, zorder=1.5, **baselines[line])
            if len(point) > 1 and spread != INTERVAL:
                axes.axhspan(low, high, color=style.MUTED, alpha=0.12, linewidth=0)
        _frame(axes, axis)
        axes.set_ylabel(data.measure_name * starts_row(axes))
    drawn = {row["line"] for row in rows if "place" in row}
    keys = [(line, look) for line, look in looks.items() if line and line in drawn] + list(baselines.items())
    sheet.key({line: Line2D([], [], **look) for line, look in keys})
    return panels


def _summary(point: Sequence[Record], spread: str) -> tuple[float, float, float]:
    """Return a point's mean and the ends of its spread. A figure never mixes SDs with intervals."""
    scores = np.array([row["score"] for row in point])
    if spread == INTERVAL and len(point) == 1:
        low, high = np.array([point[0]["ci_low"], point[0]["ci_high"]], dtype=float)
        return scores[0], low, high
    sd = scores.std(ddof=1) if len(scores) > 1 else np.nan
    return scores.mean(), scores.mean() - sd, scores.mean() + sd


def _line(
    axes: Axes, rows: Sequence[Record], look: dict[str, Any], shift: float, is_joined: bool, spread: str
) -> None:
    points = sorted(grouped(rows, "place").items())
    places = np.array([place for (place,), _ in points]) + shift
    means, low, high = np.array([_summary(point, spread) for _, point in points]).T
    dots = [(row["place"] + shift, row["score"]) for _, point in points if len(point) > 1 for row in point]
    if dots:
        axes.plot(*np.transpose(dots), alpha=0.6, **style.mark(look["color"], ".", size=4.5))
    if np.isfinite(low).any():
        axes.vlines(places, low, high, color=look["color"], alpha=0.25, linewidth=3.5)
        axes.plot([], [], color=style.MUTED, alpha=0.3, linewidth=3.5, label=spread)
    axes.plot(places, means, zorder=3, **look)[0].set_linestyle("-" if is_joined else "none")


def _frame(axes: Axes, axis: _TagAxis) -> None:
    places = np.unique(list(axis.places.values()))
    positive = places[places > 0]
    if not axis.is_numeric:
        names = list(map(label, axis.places))
        is_crowded = len(names) * max(map(len, names)) > 22
        slant: dict[str, Any] = (
            {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        )
        axes.set_xticks(places, names, **slant)
        axes.set_xlim(-0.6, len(names) - 0.4)
    elif places[0] >= 0 and len(positive) > 2 and _is_geometric(positive):
        _logarithmic(axes, positive, has_zero=places[0] == 0)
    else:
        is_whole = bool((places % 1 == 0).all())
        axes.xaxis.set_major_locator(SpacedTicks(integer=is_whole, min_n_ticks=1))
    axes.set_xlabel(label(axis.name))
    axes.axhline(0, color=style.MUTED, linewidth=0.6, zorder=1)
    axes.grid(axis="y")


def _logarithmic(axes: Axes, positive: np.ndarray, *, has_zero: bool) -> None:
    """Mark up to five powers of ten, in plain text: the house style does not parse Matplotlib's own TeX."""
    low, high = np.log10(positive[[0, -1]])
    powers = range(math.ceil(low), math.floor(high) + 1, math.ceil((high - low) / 4))
    ticks = {10.0**power: "10" + str(power).translate(_RAISED) for power in powers}
    margin = 10 ** (0.05 * (high - low))
    if has_zero:
        axes.set_xscale("symlog", linthresh=positive[0], linscale=0.2 * (high - low))
        ticks[0] = "0"
    else:
        axes.set_xscale("log")
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xticks([], minor=True)
    axes.set_xlim(-0.25 * positive[0] if has_zero else positive[0] / margin, positive[-1] * margin)


def _is_geometric(places: np.ndarray) -> bool:
    """Whether sorted values span two decades, with most of them crowded at the low end."""
    return bool(places[-1] >= 100 * places[0] and np.median(places) < 0.15 * places[-1])
