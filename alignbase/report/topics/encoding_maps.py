"""Where each encoding model predicts best."""

from collections.abc import Iterator

import polars as pl

from alignbase.errors import AlignbaseError
from alignbase.queries.maps import BrainMap, MapChoice, brain_map
from alignbase.queries.records import Record, grouped
from alignbase.queries.stored_arrays import LABELS
from alignbase.queries.wording import peak_place, series
from alignbase.report.prose import MOST_TOLD, count, every, fitted_target, model_name, score, target_name
from alignbase.report.run import Run

ORDER = 15.5
NAMES_WHOLE_MASKS = False
_MOST_LAYERS = 3


def findings(run: Run) -> Iterator[str]:
    mapped = run.read("encoding_maps")
    for rows in grouped(mapped, "condition", "target").values():
        try:
            clauses = [f"{model_name(row, mapped)} {_peaks(_read(run, row))}" for row in rows[:MOST_TOLD]]
        except AlignbaseError:  # The figure of these maps says why there are none.
            continue
        significant = "in most participants" if run.has_group(rows) else "at a false discovery rate of 0.05"
        yield (
            f"In the map of the held-out r on {fitted_target(rows[0])}: {'; '.join(clauses)}. A place counts "
            f"as predicted if it is significant {significant}."
        )
    timed = run.read("time_peaks", "measure = 'encoding'")
    controlled = run.read("encoding_controlled") + run.read("time_peaks", "controls IS NOT NULL")
    with_controls = grouped(controlled, "condition", "target")
    if names := every(
        target_name(row) for row in mapped + timed if (row["condition"], row["target"]) in with_controls
    ):
        yield f"The maps and time courses of encoding models on {names} take no controls."


def _read(run: Run, row: Record) -> BrainMap:
    filters = {name: [row[name]] for name in LABELS} | {"measure": ["encoding"]}
    return brain_map(run.warehouse, run.connection, filters, MapChoice(value="best_layer"))


def _peaks(found: BrainMap) -> str:
    """Tell the highest place of each layer, among the predicted places at which that layer is the best."""
    rows = found.rows.drop_nulls("r").sort("r", "channel", descending=[True, False])
    predicted = rows.filter(pl.col("significant"))
    if predicted.is_empty():
        return "is significant at no place" + "".join(
            f", and is highest {_peak(found, row)}" for row in rows.head(1).to_dicts()
        )
    tops = predicted.unique("best_layer", keep="first", maintain_order=True).to_dicts()
    places = series((_peak(found, row) for row in tops[:_MOST_LAYERS]), last="and then")
    return f"predicts {len(predicted):,} of {count(len(rows), 'place')}, best {places}"


def _peak(found: BrainMap, row: Record) -> str:
    channel = found.channels[found.channels == row["channel"]]
    place = dict.fromkeys(("vertex", "region", "structure")) | dict(
        zip("xyz", found.space.places(channel)[:, 0], strict=True)
    )
    place |= next(iter(found.space.describe(channel).to_dicts()), {})
    return f"{peak_place(place)} ({score(row['r'])} in layer {row['best_layer']})"
