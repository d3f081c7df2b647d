"""A row for each model and a panel for each target: best layers, participants and the two ablations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from matplotlib.axes import Axes

from alignbase.figures import style
from alignbase.figures.chart_data import ChartData, setting
from alignbase.figures.charts import Painter, chart
from alignbase.figures.lettering import label
from alignbase.figures.looks import BY_FAMILY
from alignbase.figures.many_models import MAX_MODELS
from alignbase.figures.sheet import Sheet, name_rows, starts_row
from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import ASTERISK

FAMILIES = {
    "contrastive": (style.BLUE, "Contrastive"),
    "vl-encoder": (style.GREEN, "Vision-language encoder"),
    "generative": (style.PINK, "Generative"),
    "vision": (style.SKY, "Vision only"),
    "language": (style.ORANGE, "Language only"),
    "speech": (style.RED, "Speech"),
    "baseline": (style.MUTED, "Baseline"),
    None: (style.GREY, "Family not stated"),
}
INTERVAL = "95% interval"
CHANCE = "Chance"
MEAN = "Mean of participants"


def _concepts_figure(number: int, remark: str) -> Callable[[Painter], Painter]:
    name, view = f"concepts-figure-{number}", f"concepts_figure_{number}"
    description = f"The concept paper's Figure {number}. {remark}"
    return chart(name, view, description, order=100 + number, report=["paper"], remark=remark)


@chart(
    "best-layer",
    "best_layer",
    "Each model's best layer on each target.",
    order=10,
    report=["computed"],
    measures=["" if measure is PRIMARY else name for name, measure in declared_measures().items()],
    options=["colour"],
)
def best_layers(sheet: Sheet, data: ChartData) -> None:
    _bars(sheet, data, _is_by_family(data))


@_concepts_figure(3, "Best layers in the sentence condition.")
@_concepts_figure(4, "Best layers in the picture condition.")
@_concepts_figure(6, "The word alone, against the picture condition.")
def papers_best_layers(sheet: Sheet, data: ChartData) -> None:
    _bars(sheet, data, by_family=True)


def _bars(sheet: Sheet, data: ChartData, by_family: bool) -> None:
    for axes, placed in model_panels(sheet, data, 0.17):
        for place, row in placed:
            colour, family = _colour(data, row, by_family)
            axes.barh(place, row["score"], 0.72, label=family, **style.fill(colour, data.published))
            interval(axes, place, row["ci_low"], row["ci_high"])
            if chance := row.get("chance"):
                axes.plot(
                    [chance] * 2,
                    [place - 0.5, place + 0.5],
                    color=style.INK,
                    lw=0.9,
                    ls=(0, (2, 1)),
                    label=CHANCE,
                )
    sheet.legend(*_family_names(data), INTERVAL, CHANCE)
    sheet.note("The best layer is in brackets.", data.omissions())
    if data.of_all_models:
        _groups(sheet, data, by_family)


def _groups(sheet: Sheet, data: ChartData, by_family: bool) -> None:
    """Draw every model's best score as a dot, in a row for each sweep, or else for each family."""
    rows = [
        row | {"group": (row.get("tags") or {}).get("sweep") or FAMILIES[_family(row)][1]}
        for row in data.all_models()
    ]
    if len(grouped(rows, "group")) > MAX_MODELS:
        rows = [row | {"group": FAMILIES[_family(row)][1]} for row in rows]
    for (condition, shown), members in grouped(rows, "condition", "input").items():
        sheet.subheading(", ".join(filter(None, ["all models", setting(condition, shown)])))
        groups, targets = grouped(members, "group"), grouped(members, "target").values()
        names = [f"{label(name)} ({len(grouped(each, 'model')):,})" for (name,), each in groups.items()]
        titles = [data.target_title(target[0]) for target in targets]
        for axes, target in zip(
            sheet.panels(titles, 0.3 * (len(groups) + 1), sharex=True), targets, strict=True
        ):
            for key, each in grouped(target, "group").items():
                place, scores = list(groups).index(key), [row["score"] for row in each]
                look = style.mark(FAMILIES[_family(each[0])][0] if by_family else style.GREY, "o", size=2.5)
                axes.plot(scores, spread(place, scores), alpha=0.6, **look)
                axes.plot([np.median(scores)] * 2, [place - 0.38, place + 0.38], color=style.INK, lw=1.2)
            name_rows(axes, {place: name * starts_row(axes) for place, name in enumerate(names)})
            axes.set_xlabel(data.measure_name)
    sheet.note("Each dot is a model at its best layer, and each line a group's median.")


@chart(
    "participants",
    "participant_means",
    "Scores against single participants, their mean, and the noise ceiling that bounds it.",
    order=30,
    report=["computed"],
    measures=[PRIMARY.name],
    options=["colour"],
)
def participants(sheet: Sheet, data: ChartData) -> None:
    found = data.read("scores_by_participant", "is_best AND score IS NOT NULL", measure=data.measure)
    pairing = "model", "input", "condition", "target"
    people, by_family = grouped(found, *pairing), _is_by_family(data)
    for axes, placed in model_panels(sheet, data, 0.21):
        bounds = placed[0][1]["ceiling_lower"], placed[0][1]["ceiling_upper"]
        if None not in bounds:
            axes.axvspan(*bounds, zorder=0, label="Noise ceiling", **style.BAND)
        for place, row in placed:
            scores = [each["score"] for each in people.get(tuple(row[name] for name in pairing), [])]
            colour, family = _colour(data, row, by_family)
            axes.plot(
                scores, spread(place, scores), alpha=0.7, label=family, **style.mark(colour, "o", size=3)
            )
            interval(axes, place, row["ci_low"], row["ci_high"])
            axes.plot(row["participant_mean"], place, label=MEAN, **style.mark(style.INK, "D", size=4))
    sheet.legend(*_family_names(data))
    sheet.legend(MEAN, INTERVAL, "Noise ceiling")
    sheet.note("Each dot is a participant. The group's best layer is in brackets.", data.omissions())


@chart(
    "partial",
    "partial_correlations",
    "Each model's score before and after its counterpart is regressed out.",
    order=43,
    report=["computed"],
)
def partial(sheet: Sheet, data: ChartData) -> None:
    _counterparts(sheet, data, {})


@_concepts_figure(5, "Sentences, with each model's counterpart regressed out.")
def counterpart_ablation(sheet: Sheet, data: ChartData) -> None:
    _counterparts(sheet, data, {"Residual, the paper's method": ("partial_rho_paper", "", "")})


def _counterparts(sheet: Sheet, data: ChartData, more_bars: dict[str, tuple[str, str, str]]) -> None:
    rows = [row | {"model": f"{row['model']} ({row['counterpart']})"} for row in data.rows]
    bars = {"Plain score": ("rho", "", ""), **more_bars}
    if any(row["partial_rho"] is not None for row in rows):
        bars["Partial Spearman"] = "partial_rho", "partial_ci_low", "partial_ci_high"
    _grouped_bars(sheet, replace(data, rows=rows), bars, lambda row: "*" if row["significant"] else "")
    tested = any(row["p"] is not None for row in rows)
    sheet.note(
        "The counterpart is in brackets.",
        "* marks a partial Spearman that differs from the plain score (bootstrap p < 0.05, with Holm's "
        "correction)." * tested,
        *dict.fromkeys(f"No partial Spearman: {row['reason']}." for row in rows if row["reason"]),
    )


@_concepts_figure(7, "The picture condition, with and without the picture as input.")
def picture_ablation(sheet: Sheet, data: ChartData) -> None:
    def layers(row: Record) -> str:
        differs = row["p"] is not None and row["p"] < 0.05
        return f"[{row['layer_picture']}, {row['layer_word'] or '–'}]{'*' if differs else ''}"

    bars = {
        name: (f"rho_{shown}", f"ci_low_{shown}", f"ci_high_{shown}")
        for name, shown in (("Word and picture", "picture"), ("Word alone", "word"))
    }
    _grouped_bars(sheet, data, bars, layers)
    tested = any(row["p"] is not None for row in data.rows)
    sheet.note("The two best layers are in brackets.", ASTERISK * tested)


def interval(axes: Axes, place: float, low: float | None, high: float | None) -> None:
    # Not an error bar: a best layer's interval need not be centred on its score, or even hold it.
    if low is not None and high is not None:
        axes.plot([low, high], [place, place], color=style.INK, lw=0.8, solid_capstyle="butt", label=INTERVAL)


def spread(place: float, dots: Sequence[float]) -> np.ndarray:
    """Jitter dots around a row's place, in golden-ratio steps, which never clump."""
    return place + 0.56 * ((0.5 + np.arange(len(dots)) * 0.618034) % 1 - 0.5)


def _grouped_bars(
    sheet: Sheet, data: ChartData, bars: dict[str, tuple[str, str, str]], suffix: Callable[[Record], str]
) -> None:
    """Draw up to three bars a model. `bars` names the columns of each one's score and interval."""
    step = 0.8 / len(bars)
    for axes, placed in model_panels(sheet, data, 0.14 * len(bars), suffix):
        for (place, row), (index, name) in product(placed, enumerate(bars)):
            (score, low, high), at = bars[name], place + step * (index + 0.5) - 0.4
            if row[score] is None:
                missing = " not reported" if data.published else " no score"
                axes.text(0, at, missing, size=6, color=style.MUTED, va="center")
            else:
                look = style.fill(style.SERIES[index][0], data.published)
                axes.barh(at, row[score], 0.9 * step, label=name, **look)
                interval(axes, at, row.get(low), row.get(high))
    sheet.legend(*bars, INTERVAL)


def model_panels(
    sheet: Sheet,
    data: ChartData,
    row_height: float,
    suffix: Callable[[Record], str] = lambda row: f"[{row['layer']}]",
) -> Iterator[tuple[Axes, list[tuple[float, Record]]]]:
    """Yield each target's axes and its rows' places. A condition's targets share names and scale."""
    for (condition,), rows in grouped(data.rows, "condition").items():
        inputs = {row.get("input") for row in rows}
        sheet.subheading(setting(condition, inputs.pop() if len(inputs) == 1 else None))
        names, places, headings = _places(rows)
        targets = grouped(rows, "target").values()
        titles = [data.target_title(target[0]) for target in targets]
        panels = sheet.panels(titles, row_height * (max(names) + 1.4), sharex=True)
        for axes, target in zip(panels, targets, strict=True):
            placed = [(places[row["model"], row.get("input")], row) for row in target]
            ticks = dict.fromkeys(names, "–") | {place: suffix(row) for place, row in placed}
            if starts_row(axes):
                ticks = {place: f"{name} {ticks[place]}".rstrip() for place, name in names.items()}
            name_rows(axes, ticks, headings if starts_row(axes) else dict.fromkeys(headings, ""))
            axes.set_xlabel(data.measure_name)
            yield axes, placed


def _places(
    rows: Sequence[Record],
) -> tuple[dict[float, str], dict[tuple[str, str | None], float], dict[float, str]]:
    """Return models' names by place, their places, and inputs' headings, with families kept together."""
    ordered = sorted(rows, key=lambda row: (list(FAMILIES).index(_family(row)), row.get("position", 0)))
    inputs = sorted(grouped(ordered, "input").items(), key=lambda group: group[0][0] or "")
    names, places, headings, place = {}, {}, {}, 0.0
    for (shown,), members in inputs:
        if len(inputs) > 1:
            headings[place] = f"input: {label(shown)}"
            place += 1
        for (model,) in grouped(members, "model"):
            names[place], places[model, shown] = label(model), place
            place += 1
        place += 0.4
    return names, places, headings


def _is_by_family(data: ChartData) -> bool:
    """Colour by family on request, and where models' own colours would repeat and look like groups."""
    if asked := data.filters.get("colour"):
        return list(asked) == [BY_FAMILY]
    models = {row["model"] for row in data.rows}
    return len({data.looks[model].colour for model in models}) < len(models)


def _colour(data: ChartData, row: Record, by_family: bool) -> tuple[str, str | None]:
    """Return a row's colour and its name in the legend. A model's own needs none, since the row is named."""
    return FAMILIES[_family(row)] if by_family else (data.looks[row["model"]].colour, None)


def _family(row: Record) -> str | None:
    return row.get("family") if row.get("family") in FAMILIES else None


def _family_names(data: ChartData) -> list[str]:
    """List the families for a legend, which needs none if no model states one."""
    return [name for _, name in FAMILIES.values()] if any(map(_family, data.rows)) else []
