"""Heat maps: each target's RDM beside those of models' layers."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from alignbase.errors import AlignbaseError, QueryError
from alignbase.figures.chart_data import ChartData, NothingToDrawError, setting
from alignbase.figures.charts import chart
from alignbase.figures.lettering import label
from alignbase.figures.sheet import Sheet, starts_row
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.items import item_key
from alignbase.queries.arrays import load_rdms
from alignbase.queries.records import Record, grouped, records
from alignbase.queries.wording import signed
from alignbase.schema.sqltext import literal

MAX_ITEMS_DRAWN = 1000
MAX_LABELS = 30
_COLOURS = "viridis"
_SIDE, _LABEL_SIZE = 2.75, 5.5
_MISSING = "The RDMs are missing from the artifacts folder. A run of the study on its data rebuilds them."


@chart(
    "rdm",
    "best_layer",
    "Each target's RDM, beside that of the model that scores highest on it.",
    order=50,
    report=["computed"],
    options=["layer"],
)
def heat_maps(sheet: Sheet, data: ChartData) -> None:
    """Draw each target with the models that the filter names, or else with its highest-scoring one."""
    if data.published:
        raise NothingToDrawError(
            "The paper's RDMs are not among its published figures. Run a study to get some."
        )
    # The user's size leaves room for fewer names.
    side = min(_SIDE, sheet.width / 2 - 0.4, (sheet.options.height or 7) / 2)
    thinned, max_labels = 1, max(2, int(MAX_LABELS * side / _SIDE))
    for (condition, _), rows in grouped(data.rows, "condition", "target").items():
        sheet.subheading(setting(condition))
        maps = [_target(data, rows[0])]
        for row in rows if data.filters.get("model") else [max(rows, key=lambda row: row["score"])]:
            maps += _layers(data, row)
        scored = _scored_items(data, rows[0])
        items = [item for item in maps[0][1].items if item_key(item) in scored]
        step = -(-len(items) // MAX_ITEMS_DRAWN)
        items, thinned = items[::step], max(thinned, step)
        ticks = range(0, len(items), -(-len(items) // max_labels))
        names = [label(items[tick]) for tick in ticks]
        panels = sheet.panels([title for title, _ in maps], _SIDE, most=2, width=_SIDE, keep_shape=True)
        for axes, (_, rdm) in zip(panels, maps, strict=True):
            _paint(axes, rdm.select(items))
            axes.tick_params(labelsize=_LABEL_SIZE, length=1.5, pad=1.5, labelleft=starts_row(axes))
            axes.set_xticks(ticks, names, rotation=90)
            axes.set_yticks(ticks, names)
    sheet.colour_bar(Normalize(0, 100), _COLOURS, "Dissimilarity, as a percentile within each RDM")
    if thinned > 1:
        sheet.note(f"Of so many items, only one in {thinned} is drawn.")


def _paint(axes: Axes, rdm: RDMs) -> None:
    """Draw an RDM as percentiles: Spearman's ρ compares ranks, and one outlier cannot wash them out."""
    ranks = pl.Series(rdm.values[0], nan_to_null=True).rank().to_numpy()
    percentiles = 100 * (ranks - 1) / max(np.isfinite(ranks).sum() - 1, 1)
    square = RDMs(rdm.items, rdm.names, percentiles[None]).square()
    np.fill_diagonal(square, np.nan)
    axes.imshow(square, cmap=_COLOURS, vmin=0, vmax=100, interpolation="none", origin="upper")
    axes.spines[:].set_visible(False)


def _scored_items(data: ChartData, row: Record) -> set[str]:
    """Return the items that the target shares with all of its models, drawn or not."""
    found = data.connection.execute(
        "SELECT item FROM items WHERE used AND run_id = ? AND condition = ? AND target = ?",
        [row["run_id"], row["condition"], row["target"]],
    )
    return {item_key(item) for (item,) in found.fetchall()}


def _target(data: ChartData, row: Record) -> tuple[str, RDMs]:
    labels, title = {"condition": row["condition"], "target": row["target"]}, data.target_title(row)
    (target,) = data.read("study_targets", **labels)
    if target["kind"] == "model":
        (source,) = records(
            data.connection.sql(
                f"SELECT model, input, position FROM rdm_hashes WHERE run_id = {target['run_id']} "
                f"AND model || ' on ' || input || ', layer ' || position = {literal(target['detail'])}"
            )
        )
        layers = _load(data, model=source["model"], input=source["input"])
        return f"{title}\n{label(target['detail'])}", _one(layers, source["position"])
    people = _load(data, **labels)
    mean = RDMs(people.items, ("mean",), people.values.mean(axis=0, keepdims=True))
    pooled = f"mean of {len(people.names)} participants" if len(people.names) > 1 else "one RDM"
    return f"{title}\n{pooled}", mean


def _layers(data: ChartData, row: Record) -> Iterator[tuple[str, RDMs]]:
    layers = _load(data, model=row["model"], input=row["input"])
    for layer in data.chosen_layers or [row["layer"]]:
        if not 1 <= layer <= len(layers.names):
            raise QueryError(
                f"{row['model']!r} has the layers 1 to {len(layers.names)}, and no layer {layer}."
            )
        score = f", its best: {data.measure_name} = {signed(row['score'], 3)}"
        best = score if layer == row["layer"] else ""
        yield f"{label(row['model'])}, input: {label(row['input'])}\nlayer {layer}{best}", _one(layers, layer)


def _one(rdms: RDMs, layer: int) -> RDMs:
    return RDMs(rdms.items, rdms.names[layer - 1 : layer], rdms.values[layer - 1 : layer].copy())


def _load(data: ChartData, **labels: str) -> RDMs:
    filters = {name: [value] for name, value in {"study": data.study, **labels}.items()}
    try:
        return load_rdms(data.warehouse, filters)
    except AlignbaseError as error:
        raise NothingToDrawError(_MISSING) from error
