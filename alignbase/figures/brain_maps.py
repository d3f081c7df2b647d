"""Searchlight and encoding maps, and which layer or model is best where."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
import polars as pl
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch

from alignbase.errors import MissingExtraError, QueryError
from alignbase.extras import require
from alignbase.figures.brain_pictures import WIDTH, Palette, brain_pictures, lies_in_mni
from alignbase.figures.chart_data import ChartData, NothingToDrawError, setting
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.sheet import PAD, Sheet
from alignbase.figures.style import COLOURS
from alignbase.labelled.cortex import OWN_MESH, Cortex
from alignbase.labelled.sides import SIDES
from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.maps import BrainMap, MapChoice, brain_map
from alignbase.queries.records import Record, grouped
from alignbase.queries.stored_arrays import LABELS
from alignbase.queries.wording import p_statement, peak_place, series, signed

SCORE_COLOURS = "RdBu_r"
_LAYER_COLOURS = "viridis"
_MOST_HEIGHT = 2.0
_KINDS = {"spearman": "searchlight", "encoding": "encoding models"}
_BY_SEARCHLIGHT = "p < 0.05, corrected over space and layers"
_BEST_LAYERS = MapChoice(value="best_layer")
TitledMaps = Sequence[tuple[str, BrainMap]]


@chart(
    "searchlight",
    "searchlight_peaks",
    "Each model's best layer in a searchlight.",
    order=38,
    report=["computed"],
    measures=["" if own is PRIMARY else name for name, own in declared_measures().items() if own.similarity],
)
def searchlight(sheet: Sheet, data: ChartData) -> None:
    if not (best := [row for row in data.rows if row["is_best"]]):
        raise NothingToDrawError("No sphere has a score.")
    symbol = "ρ = " if data.measure == PRIMARY.name else ""
    for rows in grouped(best, "condition", "target").values():
        people = list(grouped(rows, "participant"))
        maps = []
        for row in rows:
            # The report is mailed, so it does not name participants.
            who = f", participant {people.index((row['participant'],)) + 1}" if row["participant"] else ""
            given = f", given {label(row['controls'])}" if row["controls"] else ""
            title = f"{_name(row, rows)} [{row['layer']}]{given}{who}: {symbol}{signed(row['score'], 3)} "
            title += label(peak_place(row))
            title += "" if row["p"] is None else f", {p_statement(row['p'], data.floors)}"
            maps.append(
                (title, _read(data, row, data.measure, MapChoice(None, row["participant"], row["controls"])))
            )
        draw_scores(sheet, _target(rows[0]), maps, data.measure_name)
        sheet.note(*views_of(maps), "The best layer is in brackets.", _outline(maps, _BY_SEARCHLIGHT))
    unscored = (row for row in data.rows if row["reason"])
    sheet.note(*dict.fromkeys(f"No score for {label(row['model'])}: {row['reason']}." for row in unscored))


@chart(
    "encoding-map",
    "encoding_maps",
    "Where each model's best layer predicts.",
    order=35,
    report=["computed"],
)
def encoding(sheet: Sheet, data: ChartData) -> None:
    for rows in grouped(data.rows, "condition", "target").values():
        maps = [
            (f"{_name(row, rows)} [{row['layer']}]", _read(data, row, "encoding", MapChoice()))
            for row in rows
        ]
        draw_scores(sheet, _target(rows[0]), maps, "Held-out r")
        sheet.note(
            "The mean over participants." if rows[0]["n_participants"] > 1 else "",
            *views_of(maps),
            "The best layer is in brackets.",
            _outline(maps, _test(data, rows[0], "encoding")),
        )


@chart(
    "layer-map",
    "layer_maps",
    "Which of a model's layers is best where.",
    order=39,
    report=["computed"],
)
def best_layers(sheet: Sheet, data: ChartData) -> None:
    for (measure, *_), rows in grouped(data.rows, "measure", "condition", "target").items():
        for row in rows:
            found = _read(data, row, measure, _BEST_LAYERS)
            if not (shown := _where_significant(found, found.rows["best_layer"])):
                sheet.note(f"{_name(row, rows)}: there is no place where {_test(data, rows[0], measure)}.")
                continue
            colours = matplotlib.colormaps[_LAYER_COLOURS].resampled(row["n_layers"])
            palette = Palette(colours, Normalize(0.5, row["n_layers"] + 0.5), has_classes=True)
            maps = [(_name(row, rows), shown)]
            _draw(sheet, f"{_target(row)}, {_KINDS[measure]}", maps, palette)
            sheet.colour_bar(palette.scale, colours, "Best layer", ticks=_layer_ticks(row["n_layers"]))
            sheet.note(
                *views_of(maps, "the middle of the coloured voxels"),
                _coloured(found, _test(data, rows[0], measure)),
            )
    sheet.note("The best layer is not tested against the others.")


@chart(
    "model-map",
    "model_maps",
    "Which model is best where.",
    order=39,
    report=["computed"],
    options=["colour"],
)
def winners(sheet: Sheet, data: ChartData) -> None:
    for (measure, *_), rows in grouped(data.rows, "measure", "condition", "target").items():
        maps = [_read(data, row, measure, _BEST_LAYERS) for row in rows]
        scores = pl.concat(
            found.rows.select("channel", "significant", score=found.rows[:, 1], model=number)
            for number, found in enumerate(maps, 1)
        )
        top = scores.drop_nulls("score").sort("score", descending=True, maintain_order=True)
        top = top.unique("channel", keep="first").sort("channel")
        found = BrainMap(maps[0].space, top.select("channel", "score", "significant"))
        if not (shown := _where_significant(found, top["model"])):
            sheet.note(f"{_target(rows[0])}: there is no place where {_test(data, rows[0], measure)}.")
            continue
        colours = [data.looks[row["model"]].colour for row in rows]
        if len(set(colours)) < len(colours):
            colours = _distinct_colours(len(rows))
        palette = Palette(ListedColormap(colours), Normalize(0.5, len(rows) + 0.5), has_classes=True)
        _draw(sheet, f"{_target(rows[0])}, {_KINDS[measure]}", [("", shown)], palette)
        sheet.key({_name(row, rows): Patch(color=colour) for row, colour in zip(rows, colours, strict=True)})
        sheet.note(
            *views_of([("", shown)], "the middle of the coloured voxels"),
            _coloured(found, _test(data, rows[0], measure)),
        )
    sheet.note(
        "Each model has its best layer at each place, which favours those with many. "
        "The winner is not tested against the others."
    )


def _distinct_colours(count: int) -> list[str]:
    if count <= len(COLOURS):
        return list(COLOURS[:count])
    return list(map(matplotlib.colors.to_hex, matplotlib.colormaps["turbo"](np.linspace(0, 1, count))))


def _layer_ticks(n_layers: int) -> range:
    return range(1, n_layers + 1, 1 + (n_layers - 1) // 13)


def _where_significant(found: BrainMap, classes: pl.Series) -> BrainMap | None:
    """Keep the classes where the map is significant, or everywhere if it has no tests."""
    is_kept = pl.col("significant") if found.is_significant is not None else pl.lit(True)
    rows = found.rows.select(
        "channel", shown=pl.when(is_kept).then(classes), significant=pl.lit(None, pl.Boolean)
    )
    return BrainMap(found.space, rows) if rows["shown"].count() else None


def _test(data: ChartData, row: Record, measure: str) -> str:
    """Say what makes a place significant on a row's target."""
    if measure != "encoding":
        return _BY_SEARCHLIGHT
    groups = grouped(data.read("study_targets", "n_participants > 1"), "condition", "target")
    who = "most participants are" if (row["condition"], row["target"]) in groups else "the response is"
    return f"{who} predicted at a false discovery rate of 0.05"


def _coloured(found: BrainMap, test: str) -> str:
    if found.is_significant is None:
        return "There are no tests, so every place is coloured."
    return f"Places are coloured where {test}."


def _outline(maps: TitledMaps, test: str) -> str:
    tested = [found.is_significant for _, found in maps if found.is_significant is not None]
    if any(marks.any() for marks in tested):
        return f"A black line surrounds the places where {test}."
    return f"There is no place where {test}." if tested else ""


def views_of(maps: TitledMaps, through: str = "the highest voxel") -> Iterator[str]:
    """Say how the maps are seen."""
    first = maps[0][1]
    if isinstance(first.space, Cortex):
        sides = [SIDES[side] for side in first.space.sizes]
        shape = "folded" if next(iter(first.space.hemispheres.values())).inflated is None else "inflated"
        order = "Lateral, medial and ventral" if sides[0] == "left" else "Ventral, medial and lateral"
        other = ", then those of the right in reverse" if sides[1:] else ""
        yield f"{order} views of the {shape} {sides[0]} hemisphere{other}. Sulci are dark."
    if not isinstance(first.space, Cortex) or first.subcortex():
        yield f"Slices pass through {through}."


def _space_words(maps: TitledMaps) -> str:
    names = []
    for _, found in maps:
        name = found.space.name
        if isinstance(found.space, Cortex):
            names.append("on the study's own mesh" if name == OWN_MESH else f"on {name}")
        else:
            names.append("in MNI space" if lies_in_mni(found) else "in the responses' own space")
    return series(names, last="or")


def _name(row: Record, among: Sequence[Record]) -> str:
    shown = f", {label(row['input'])}" if len(grouped(among, "input")) > 1 else ""
    return f"{label(row['model'])}{shown}"


def _target(row: Record) -> str:
    trained = f"trained on {label(row['trained_on'])}" if row.get("trained_on") else ""
    return ", ".join(filter(None, [f"Target {label(row['target'])}", setting(row["condition"]), trained]))


@contextmanager
def reading_maps() -> Iterator[None]:
    """Turn what keeps a map from being read into a reason that the report can quote."""
    try:
        require("brain", "A brain map")
        yield
    except (QueryError, MissingExtraError) as error:
        raise NothingToDrawError(str(error).partition(" Choose a participant")[0]) from error


def _read(data: ChartData, row: Record, measure: str, choice: MapChoice) -> BrainMap:
    filters = {name: [row[name]] for name in LABELS} | {"measure": [measure]}
    with reading_maps():
        return brain_map(data.warehouse, data.connection, filters, choice)


def draw_scores(sheet: Sheet, heading: str, maps: TitledMaps, unit: str) -> None:
    """Draw maps of scores on one scale, with one colour bar."""
    with reading_maps():
        limit = max(float(np.nanmax(np.abs(found.values()))) for _, found in maps) or 1
    palette = Palette(matplotlib.colormaps[SCORE_COLOURS], Normalize(-limit, limit))
    _draw(sheet, heading, maps, palette)
    sheet.colour_bar(palette.scale, palette.colours, unit)


def _draw(sheet: Sheet, heading: str, maps: TitledMaps, palette: Palette) -> None:
    sheet.subheading(f"{heading}, {_space_words(maps)}")
    # A picture is made at about its final size, since it has lettering of its own.
    width = min(WIDTH, max(sheet.width - 2 * PAD, 2.5))
    for title, found in maps:
        for number, picture in enumerate(brain_pictures(found, palette, width)):
            height = min(_MOST_HEIGHT, width * picture.height / picture.width) * (0.6 if number else 1)
            titles = ["" if number else title]
            (axes,) = sheet.panels(titles, height, width=width, narrowest=0.8 * width, keep_shape=True)
            axes.imshow(picture, origin="upper")
            axes.set_anchor("W")
            axes.set_axis_off()
