"""Each model's score, layer by layer, with baselines as level lines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from alignbase.errors import QueryError, listing
from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, setting
from alignbase.figures.charts import Painter, chart
from alignbase.figures.layer_axis import LayerAxis
from alignbase.figures.lettering import label
from alignbase.figures.looks import Look, kept_apart
from alignbase.figures.scores import CHANCE, INTERVAL
from alignbase.figures.sheet import Percentages, Sheet, starts_row
from alignbase.measures.decoding import DECODING
from alignbase.queries.records import Record, grouped
from alignbase.schema.sqltext import literal

# More bands than this hide each other.
MAX_BANDS = 3
CEILING = "Noise ceiling"
_BEST = "Best layer"
_OPTIONS = "x", "overlay", "baseline", "colour", "intervals"
_REPEATS = "Ceiling, from repeated triplets"
# Paul Tol's muted colours, so that a target is not taken for a model.
_TARGET_COLOURS = "#332288", "#CC6677", "#44AA99", "#B5A442", "#AA4499", "#117733", "#6699CC", "#661100"


@dataclass(frozen=True)
class _Curve:
    """A model's rows on one target. With `dashes`, it is a level line at its best score."""

    rows: list[Record]
    name: str
    look: Look
    dashes: Any = None


_Panel = tuple[str, list[_Curve]]


def _layer_chart(
    name: str, view: str, description: str, order: int, *report: str
) -> Callable[[Painter], Painter]:
    return chart(name, view, description, order=order, report=report, options=_OPTIONS)


@chart(
    "layers",
    "rsa_scores",
    "Each model's score, layer by layer.",
    order=20,
    report=["computed", "published"],
    options=[*_OPTIONS, "ceiling"],
)
@_layer_chart("triplets", "triplet_scores", "Each layer's accuracy on triplets.", 24, "computed")
@_layer_chart(
    "encoding-layers", "encoding_scores", "How well each layer predicts the channels.", 32, "computed"
)
@chart(
    "decoding-layers",
    "decoding_scores",
    "How well each layer is decoded from the channels.",
    order=37,
    report=["computed"],
    measures=[DECODING.name],
    options=_OPTIONS,
)
def layer_curves(sheet: Sheet, data: ChartData) -> None:
    """Draw a panel for each target and input, or with `--overlay` for each model and input."""
    axis, named = LayerAxis.of(sheet, data), _named_baselines(data)
    ordered = sorted(data.rows, key=lambda row: (row["position"], row["layer"]))
    if data.filters.get("ceiling"):
        ordered, named = (_participant_means(data, rows) for rows in (ordered, named))
        sheet.note("Each curve is the mean of the participants' scores, which the noise ceiling bounds.")
    arrange = _by_model if data.filters.get("overlay") else _by_target
    for condition, shown, rows, baselines in _settings(data, ordered, named):
        sheet.subheading(setting(condition, shown))
        for panels, key in arrange(data, axis, rows, baselines):
            narrowest = axis.narrowest([curve.rows for _, own in panels for curve in own if not curve.dashes])
            drawn = sheet.panels([title for title, _ in panels], 1.8, narrowest=narrowest)
            sheet.same_scale(drawn, condition)
            for axes, (_, curves) in zip(drawn, panels, strict=True):
                _draw(axes, curves, axis, data)
            sheet.key(key)
    sheet.legend(_BEST, INTERVAL, CEILING, CHANCE, _REPEATS)
    gaps = [row for row in ordered if row["score"] is None]
    sheet.note(
        "A gap is a layer without a score." * bool(gaps),
        *dict.fromkeys(f"No score: {row['reason']}." for row in gaps if row["reason"]),
        data.omissions(),
    )


def _participant_means(data: ChartData, rows: list[Record]) -> list[Record]:
    """Put the participants' mean in the place of each row's score, beside its noise ceiling."""
    key = "model", "input", "condition", "target", "layer"
    means = grouped(data.read("measure_scores", measure=data.measure), *key)
    ceilings = grouped(
        data.read("noise_ceilings", "lower IS NOT NULL", measure=data.measure), "condition", "target"
    )
    if lacking := {row["target"] for row in rows if (row["condition"], row["target"]) not in ceilings}:
        raise QueryError(
            f"{listing(sorted(lacking))} has no noise ceiling by {data.measure_name}, which takes the RDMs "
            "of several participants. Choose other targets with --target."
        )
    shown = []
    for row in rows:
        (own,) = means[tuple(row[name] for name in key)]
        (ceiling,) = ceilings[row["condition"], row["target"]]
        interval = {"ci_low": own["participant_ci_low"], "ci_high": own["participant_ci_high"]}
        shown.append(
            row
            | interval
            | {"score": own["participant_mean"], "ceiling_band": (ceiling["lower"], ceiling["upper"])}
        )
    return shown


def _named_baselines(data: ChartData) -> list[Record]:
    """Read the rows of `--baseline`, which the filters of models and inputs do not hide."""
    if not (names := data.filters.get("baseline")):
        return []
    measure = {"measure": data.measure} if "measure" in data.rows[0] else {}
    targets = grouped(data.rows, "condition", "target")
    found = data.read(data.view, f"model IN ({', '.join(map(literal, names))})", **measure)
    rows = [row for row in found if (row["condition"], row["target"]) in targets and row["is_best"]]
    if absent := [name for name in names if (name,) not in grouped(rows, "model")]:
        known = listing(row["model"] for row in data.read("study_models"))
        raise QueryError(
            f"The baseline {listing(absent)} has no score on these targets of {data.study!r}. "
            f"The study's models are {known}."
        )
    return rows


def _settings(
    data: ChartData, rows: list[Record], named: list[Record]
) -> Iterator[tuple[str, str, list[Record], list[Record]]]:
    """Yield each condition and input, with the rows of its curves and those of its baselines.

    Models without depth are baselines, if they are few and there are deeper ones to set them against.
    """
    rows = [row for row in rows if row["model"] not in data.filters.get("baseline", ())]
    if not rows:
        raise QueryError("Every model here is a baseline, so there is no curve to draw.")
    for (condition,), own in sorted(grouped(rows, "condition").items()):
        deep_targets = {row["target"] for row in own if _is_deep(row)}
        flat = [row for row in own if not _is_deep(row) and row["is_best"]]
        is_few = len(grouped(flat, "model", "input")) <= len(style.DASHES)
        flat = [row for row in flat if is_few and row["target"] in deep_targets]
        as_levels = grouped(flat, "model", "input", "target")
        curves = [row for row in own if (row["model"], row["input"], row["target"]) not in as_levels]
        beside = grouped(curves, "input", "target")
        for (shown,), members in sorted(grouped(curves, "input").items()):
            # A baseline whose input has no curves, such as word length beside speech, joins the others.
            levels = [
                row for row in flat if row["input"] == shown or (row["input"], row["target"]) not in beside
            ]
            for each in grouped(
                (row for row in named if row["condition"] == condition), "model", "target"
            ).values():
                levels += [row for row in each if row["input"] == shown] or each
            targets = {row["target"] for row in members}
            yield condition, shown, members, [row for row in levels if row["target"] in targets]


def _is_deep(row: Record) -> bool:
    """Whether a model's layers follow one another. Those of pixels or Gabor filters are alternatives."""
    is_weightless = row["family"] == "baseline" and "untrained" not in (row["tags"] or {})
    return row["depth"] is not None and not is_weightless


def _baselines(rows: list[Record], shown: str) -> dict[str, tuple[list[Record], Any]]:
    """Return each baseline's rows and dashes, by its name."""
    found = {}
    for ((model, given), own), dashes in zip(grouped(rows, "model", "input").items(), cycle(style.DASHES)):
        name = label(model) + f", input: {label(given)}" * (given != shown)
        found[name + " (best layer)" * (own[0]["depth"] is not None)] = own, dashes
    return found


def _by_target(
    data: ChartData, axis: LayerAxis, rows: list[Record], baselines: list[Record]
) -> Iterator[tuple[list[_Panel], dict[str, Artist]]]:
    """Yield rows of panels in which colour stands for the model, each with its key."""
    models = {model: own for (model,), own in grouped(rows, "model").items()}
    levels = _baselines(baselines, rows[0]["input"])
    alike: dict[tuple[str, ...], dict[str, Look]] = {}
    # Models of like depth go together, so that short curves are not squeezed by long ones.
    for model in sorted(models, key=lambda model: models[model][-1]["layer"]):
        curve = next(iter(grouped(models[model], "target").values()))
        alike.setdefault(axis.names(curve), {})[model] = data.looks[model]
    most = len(style.COLOURS) if data.filters.get("model") else style.MAX_CURVES
    groups = [
        sorted(some, key=list(models).index) for each in alike.values() for some in kept_apart(each, most)
    ]
    for some in sorted(groups, key=lambda some: list(models).index(some[0])):
        lines = {label(model): (models[model], None) for model in some}
        panels: dict[str, list[_Curve]] = {}
        for name, (own, dashes) in (lines | levels).items():
            for (target,), curve in grouped(own, "target").items():
                if not dashes or target in panels:
                    level = dashes or (None if axis.has_place_for(curve) else "-")
                    panels.setdefault(target, []).append(
                        _Curve(curve, name, data.looks[curve[0]["model"]], level)
                    )
        titled = [(data.target_title(curves[0].rows[0]), curves) for _, curves in sorted(panels.items())]
        every = sorted(
            (curve for curves in panels.values() for curve in curves), key=lambda x: bool(x.dashes)
        )
        yield titled, {curve.name: Line2D([], [], **_line(curve, data.published)) for curve in every}


def _by_model(
    data: ChartData, axis: LayerAxis, rows: list[Record], baselines: list[Record]
) -> Iterator[tuple[list[_Panel], dict[str, Artist]]]:
    """Yield rows of panels in which colour stands for the target, each with its key."""
    if data.filters.get("colour"):
        raise QueryError("With --overlay, colours stand for targets. Leave --colour out.")
    order = [target for (target,) in grouped(data.read("study_targets"), "target")]
    targets = {target: own[0] for (target,), own in sorted(grouped(rows, "target").items())}
    count, levels = len(_TARGET_COLOURS), _baselines(baselines, rows[0]["input"])
    turns = [order.index(target) % count for target in targets]
    turns = turns if len(set(turns)) == len(turns) else [turn % count for turn in range(len(turns))]
    looks = {
        target: Look(_TARGET_COLOURS[at], style.MARKERS[at])
        for target, at in zip(targets, turns, strict=True)
    }
    for some in kept_apart(looks, count):
        panels, key = [], dict[str, Artist]()
        for (model,), own in grouped((row for row in rows if row["target"] in some), "model").items():
            curves, drawn = [], grouped(own, "target")
            for (target,), curve in sorted(drawn.items()):
                name = data.target_title(targets[target]).replace("\n", " ")
                curves.append(_Curve(curve, name, looks[target], None if axis.has_place_for(curve) else "-"))
                key.setdefault(name, Line2D([], [], **_line(curves[-1], data.published)))
            for name, (of_baseline, dashes) in levels.items():
                beside = [row for row in of_baseline if (row["target"],) in drawn]
                curves += [_Curve([row], name, looks[row["target"]], dashes) for row in beside]
            panels.append((label(model), curves))
        for name, (_, dashes) in levels.items():
            key[name] = Line2D([], [], color=style.MUTED, linestyle=dashes, linewidth=1.1)
        yield panels, key


def _line(curve: _Curve, published: bool) -> dict[str, Any]:
    if curve.dashes:
        return {"color": curve.look.colour, "linestyle": curve.dashes, "linewidth": 1.1}
    line = {"linestyle": (0, (3, 1.2)) if published else "-", "linewidth": 1.1}
    return style.mark(*curve.look, published, 5.5) | line


def _draw(axes: Axes, curves: Sequence[_Curve], axis: LayerAxis, data: ChartData) -> None:
    """Draw the curves, with gaps at layers without a score."""
    lines, levels = [x for x in curves if not x.dashes], [x for x in curves if x.dashes]
    banded = len(lines) <= MAX_BANDS or bool(data.filters.get("intervals"))
    # Where a colour comes twice, the markers have to be read.
    dots = 3.6 if len({curve.look.colour for curve in lines}) < len(lines) else 0 if data.published else 2.4
    for curve in lines:
        points = [(row["score"], row["ci_low"], row["ci_high"]) for row in curve.rows]
        places, (scores, low, high) = axis.places(curve.rows), np.array(points, dtype=float).T
        look, best = _line(curve, data.published), np.array([row["is_best"] for row in curve.rows])
        axes.plot(places, scores, label=curve.name, **look)[0].set_markersize(dots)
        axes.plot(places[best], scores[best], **look, zorder=3)[0].set_linestyle("none")
        if banded and len(places) > 1:
            axes.fill_between(places, low, high, color=curve.look.colour, alpha=0.13, linewidth=0)
        elif banded:
            axes.vlines(places, low, high, color=curve.look.colour, alpha=0.3, linewidth=4)
    for number, curve in enumerate(levels):
        row = max(curve.rows, key=lambda row: row["is_best"])
        if row["score"] is not None:
            level(axes, row["score"], label=curve.name, **_line(curve, data.published))
        if banded and row["ci_low"] is not None:
            level_interval(axes, number, row["ci_low"], row["ci_high"], curve.look.colour)
    # Empty marks give the legend keys that belong to no one model.
    if any(len(curve.rows) > 1 for curve in lines):
        axes.plot([], [], label=_BEST, **style.mark(style.MUTED, "o", data.published, 6))
    if banded and any(row["ci_low"] is not None for curve in curves for row in curve.rows):
        axes.fill([], [], facecolor=style.MUTED, alpha=0.2, linewidth=0, label=INTERVAL)
    _bounds(axes, curves)
    axis.frame(axes, [curve.rows for curve in lines])
    name = f"{data.measure_name}, mean of participants" if data.filters.get("ceiling") else data.measure_name
    axes.set_ylabel(name if starts_row(axes) else "")


def level(axes: Axes, score: float, **look: Any) -> None:
    """Draw a line across the panel. `axhline` alone leaves no margin around one that is just in view."""
    axes.axhline(score, **{"zorder": 1.8, **look})
    axes.update_datalim([(0, score)], updatex=False)
    axes.autoscale(axis="y")


def level_interval(axes: Axes, number: int, low: float, high: float, colour: str) -> None:
    """Draw a level line's interval at the panel's right edge, since a band would hide the curves."""
    across = [0.985 - 0.03 * number] * 2
    look: dict[str, Any] = {"color": colour, "alpha": 0.3, "linewidth": 3, "solid_capstyle": "butt"}
    axes.add_line(Line2D(across, [low, high], transform=axes.get_yaxis_transform(), **look))
    axes.update_datalim([(0, low), (0, high)], updatex=False)


def _bounds(axes: Axes, curves: Sequence[_Curve]) -> None:
    """Draw zero or chance, and each target's ceiling: in its colour, if there are several."""
    targets = {curve.rows[0]["target"]: curve for curve in curves}
    for curve in targets.values():
        row, colour = curve.rows[0], curve.look.colour if len(targets) > 1 else style.MUTED
        chances = {own.rows[0].get("chance") for own in curves if own.rows[0]["target"] == row["target"]}
        for chance in filter(None, chances):
            level(axes, chance, color=colour, linewidth=0.7, label=CHANCE, zorder=1)
            axes.yaxis.set_major_formatter(Percentages())
        if row.get("n_repeated"):
            band: dict[str, Any] = {"color": colour, "alpha": 0.22, "linewidth": 1, "zorder": 1}
            axes.axhspan(row["ceiling_lower"], row["ceiling_upper"], label=_REPEATS, **band)
        if row.get("ceiling_band"):
            # The outline tells it from an interval in the legend.
            low, high = row["ceiling_band"]
            axes.axhspan(low, high, fc=(colour, 0.22), ec=colour, lw=0.5, ls=":", zorder=0, label=CEILING)
        if row.get("ceiling") is not None:
            level(axes, row["ceiling"], color=colour, linewidth=2.5, alpha=0.4, label=CEILING, zorder=1)
    if row.get("chance") is None:
        axes.axhline(0, color=style.MUTED, linewidth=0.6, zorder=1)
