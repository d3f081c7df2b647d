"""The scores of an atlas's regions, painted on it."""

from collections.abc import Sequence

import numpy as np

from alignbase.figures import style
from alignbase.figures.brain_maps import draw_scores, reading_maps, views_of
from alignbase.figures.chart_data import ChartData, setting
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.sheet import Sheet
from alignbase.queries.maps import region_map
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import signed

_CORRECTED = "p < 0.05, corrected over regions and layers"


@chart(
    "regions",
    "region_scores",
    "Each model's best layer in each region of an atlas.",
    order=11,
    report=["computed"],
    options=["colour"],
    draws_each_region=False,
)
def regions(sheet: Sheet, data: ChartData) -> None:
    for (condition, atlas), rows in grouped(data.rows, "condition", "atlas").items():
        heading = ", ".join(filter(None, [f"Regions of {label(atlas)}", setting(condition)]))
        by_model = {_title(own, rows): own for own in grouped(rows, "model", "input").values()}
        with reading_maps():
            painted = {
                title: region_map(data.warehouse, data.connection, own) for title, own in by_model.items()
            }
        is_tested = any(row["p"] is not None for row in rows)
        if maps := [(title, found) for title, found in painted.items() if found]:
            draw_scores(sheet, heading, maps, data.measure_name)
            sheet.note(
                "Each region has the score of its best layer, on the first participant's channels.",
                *views_of(maps, "the highest region"),
                f"A black line surrounds the regions with {_CORRECTED}." if is_tested else "",
            )
            continue
        sheet.subheading(heading)
        _ranked(sheet, data, by_model)
        sheet.note(
            "Each point is a region's best layer. With a `mesh`, they are painted on the surface.",
            f"Filled ones have {_CORRECTED}." if is_tested else "",
        )


def _title(own: Sequence[Record], among: Sequence[Record]) -> str:
    top = max(own, key=lambda row: row["score"])
    shown = f", {label(top['input'])}" if len(grouped(among, "input")) > 1 else ""
    title = f"{label(top['model'])}{shown}: highest in {label(top['target'])} ({signed(top['score'], 3)})"
    if top["p"] is None:
        return title
    return f"{title}, significant in {sum(map(_is_significant, own)):,} of {len(own):,}"


def _is_significant(row: Record) -> bool:
    return row["p"] is not None and row["p"] < 0.05


def _ranked(sheet: Sheet, data: ChartData, by_model: dict[str, list[Record]]) -> None:
    panels = sheet.panels(list(by_model), 1.5, most=2, sharey=True)
    for axes, own in zip(panels, by_model.values(), strict=True):
        rows = sorted(own, key=lambda row: -row["score"])
        colour = data.looks[rows[0]["model"]].colour
        faces = [colour if _is_significant(row) else "none" for row in rows]
        scores = [row["score"] for row in rows]
        axes.scatter(
            np.arange(1, len(rows) + 1), scores, 10, facecolors=faces, edgecolors=colour, linewidths=0.5
        )
        axes.axhline(0, color=style.MUTED, linewidth=0.6)
        axes.set(xlabel="Regions, from the highest score", ylabel=data.measure_name)
