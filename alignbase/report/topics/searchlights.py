"""Searchlights: where each model fits, and how that was tested."""

import math
from collections.abc import Iterator

from alignbase.labelled.cortex import OWN_MESH
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import WHOM, p_statement, peak_place, series
from alignbase.report.map_methods import map_tests, other_measures
from alignbase.report.prose import MOST_TOLD, analysed, count, every, model_name, score, target_name
from alignbase.report.run import Run
from alignbase.report.target_methods import target_settings

ORDER = 17
NAMES_WHOLE_MASKS = False
_MOST_PLACES = 4


def findings(run: Run) -> Iterator[str]:
    peaks = run.read("reported_peaks", "score IS NOT NULL")
    for rows in grouped(peaks, "condition", "target", "measure", "controls").values():
        models = sorted(grouped(rows, "model", "input").values(), key=lambda own: -_top(own)["score"])
        clauses = [f"{model_name(own[0], peaks)} {_places(run, own)}" for own in models[:MOST_TOLD]]
        sentences = [f"In the searchlight of {analysed(rows[0])}: {'; '.join(clauses)}."]
        if rest := models[MOST_TOLD:]:
            found = sum(any(map(_is_significant, own)) for own in rest)
            sentences.append(f"Of {count(len(rest), 'further model')}, {found:,} have a significant peak.")
        if any(row["p_participants"] is not None for row in rows):
            over_people = [row for row in rows if _is_significant(row, "p_participants")]
            names = series(model_name(row, peaks) for row in over_people) or "no model"
            sentences.append(f"For {WHOM['p_participants']}, some place is significant for {names}.")
        yield " ".join(sentences)
    if tested := [row for row in peaks if row["p"] is not None]:
        but = ", but not over participants" if any(row["participant"] for row in tested) else ""
        yield f"A searchlight's p is corrected over space and the model's layers{but}."


def _top(rows: list[Record]) -> Record:
    return max(rows, key=lambda row: row["score"])


def _is_significant(row: Record, test: str = "p") -> bool:
    return row[test] is not None and row[test] < 0.05


def _places(run: Run, rows: list[Record]) -> str:
    """Tell one model's significant peaks that lie apart, in whichever layer, or else its highest."""
    top = _top(rows)
    unit, units = ("sphere", "spheres") if top["structure"] is None else ("patch", "patches")
    found = list(filter(_is_significant, rows))
    if not found:
        verdict = "" if top["p"] is None else f"has no significant {unit}, and "
        return f"{verdict}is highest {_peak(run, top)}"
    if top["participant"]:
        n_maps = len(grouped(rows, "participant"))
        extent = f"in {len(grouped(found, 'participant'))} of {n_maps} participants' maps"
        return f"is significant {extent}, and highest {_peak(run, _top(found))}"
    apart = _apart(run, found)
    told = [_peak(run, row) for row in apart[:_MOST_PLACES]]
    if apart[_MOST_PLACES:]:
        told.append(f"at {count(len(apart) - _MOST_PLACES, 'further place')}")
    first, *others = (own[0] for own in grouped(apart[:_MOST_PLACES], "layer").values())
    extents = [
        f"{first['n_significant']:,} of {count(top['n_spheres'], unit, units)} of layer {first['layer']}",
        *(f"{row['n_significant']:,} of layer {row['layer']}" for row in others),
    ]
    return f"is significant {every(told)}, in {every(extents)}"


def _apart(run: Run, peaks: list[Record]) -> list[Record]:
    """Keep the peaks that lie two radii from every higher one, since most layers peak at the same places."""
    on = peaks[0]["condition"], peaks[0]["target"]
    (target,) = grouped(run.read("study_targets"), "condition", "target")[on]
    radius = target_settings(run, target)["searchlight_mm"]
    kept: list[Record] = []
    for row in sorted(peaks, key=lambda row: -row["score"]):
        near = (other for other in kept if other["hemisphere"] == row["hemisphere"])
        if all(math.dist(_place(row), _place(other)) > 2 * radius for other in near):
            kept.append(row)
    return kept


def _place(row: Record) -> list[float]:
    return [row[axis] for axis in "xyz"]


def _peak(run: Run, row: Record) -> str:
    details = [f"{score(row['score'])} in layer {row['layer']}"]
    if row["p"] is not None:
        details.append(p_statement(row["p"], run.floors))
    return f"{peak_place(row)} ({', '.join(details)})"


def methods(run: Run) -> Iterator[str]:
    if not (peaks := run.read("measure_searchlight_peaks", "score IS NOT NULL")):
        return
    asked = [own for own in run.settings["targets"] if "searchlight_mm" in own]
    if radii := series(f"{own['searchlight_mm']:g}" for own in asked if not own.get("mesh")):
        yield (
            f"The searchlight [@kriegeskorte2006] scored each layer by Spearman's ρ in a sphere of radius "
            f"{radii} mm around each voxel, within the mask."
        )
    if radii := series(f"{own['searchlight_mm']:g}" for own in asked if own.get("mesh")):
        spaces = (row["space"] for row in peaks if row["structure"])
        meshes = series(
            "the study's own mesh" if own == OWN_MESH else f"the midthickness surface of {own}"
            for own in spaces
        )
        yield (
            f"The surface searchlight [@oosterhof2011] scored each layer by Spearman's ρ within {radii} mm "
            f"of each vertex, by the shortest path along the edges of {meshes}."
        )
        if run.sql(f"FROM recordings WHERE run_id = {run.id} AND json_exists(grid, 'structures') LIMIT 1"):
            yield "Subcortical voxels had spheres of that radius."
    if pooled := every(target_name(row) for row in peaks if not row["participant"] and run.has_group([row])):
        yield f"For {pooled}, the participants' maps were averaged."
    if apart := every(target_name(row) for row in peaks if row["participant"]):
        yield f"For {apart}, the participants' spaces differed, so each map was tested by itself."
    yield from other_measures(peaks)
    yield from map_tests(
        run, peaks, "spheres" if all(row["structure"] is None for row in peaks) else "places"
    )
