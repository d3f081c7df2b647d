"""Trials, searchlights and time courses."""

from collections import Counter
from collections.abc import Iterator

from alignbase.labelled.cortex import OWN_MESH
from alignbase.labelled.items import FEWER_PERMUTATIONS
from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import p_statement, peak_place, series
from alignbase.report.prose import (
    count,
    distance_name,
    every,
    fitted_target,
    highest,
    model_name,
    permuted,
    score,
    target_name,
    tied_with,
)
from alignbase.report.run import Run

ORDER = 17
_DECODED = "'decoding', 'classification'"
_NOISE = {
    "diagonal": "diagonal noise covariance",
    "shrinkage": "noise covariance with shrinkage [@schafer2005]",
}


def _test(run: Run, row: Record, over: str) -> str:
    if row["p"] is None:
        return ""
    but = ", but not over participants" * bool(row.get("participant"))
    return f" ({p_statement(row['p'], run.floors)}, corrected over {over} and its layers{but})"


def _given(row: Record) -> str:
    return fitted_target(row) + f", given {row['controls']}" * bool(row["controls"])


def findings(run: Run) -> Iterator[str]:
    spheres = run.read("measure_searchlight_peaks", "is_best")
    for rows in grouped(spheres, "condition", "target", "measure", "controls").values():
        top = (tied := highest(rows, "score"))[0]
        whose = " of any participant" if top["participant"] else ""
        unit, units = ("sphere", "spheres") if top["structure"] is None else ("patch", "patches")
        text = (
            f"In the searchlight of {_given(top)}, {model_name(top, spheres)} has the highest peak{whose}: "
            f"{_score_name(top)} = {score(top['score'])} {peak_place(top)}, in layer "
            f"{top['layer']}{_test(run, top, 'space')}."
        )
        if top["p"] is not None and top["participant"]:
            maps = grouped(rows, "model", "input")[top["model"], top["input"]]
            found = sum(bool(row["n_significant"]) for row in maps)
            text += f" It has significant {units} in {found} of {len(maps)} participants' maps."
        elif top["p"] is not None:
            text += (
                f" It is significant in {top['n_significant']:,} of {count(top['n_spheres'], unit, units)}."
            )
        yield text + tied_with(tied, spheres)
    peaks = run.read("time_peaks", "is_best AND score IS NOT NULL")
    for rows in grouped(peaks, "condition", "target", "measure", "controls").values():
        top = (tied := highest(rows, "score"))[0]
        text = (
            f"Over time on {_given(top)}, {model_name(top, peaks)} has the highest peak: "
            f"{_score_name(top)} = {score(top['score'])} at time {top['time']:g} in layer "
            f"{top['layer']}{_test(run, top, 'time')}."
        )
        if top["time_low"] is not None:
            text += f" The 95% interval of that time is {top['time_low']:g} to {top['time_high']:g}."
        yield text + tied_with(tied, peaks)
    for rows in grouped(run.read("time_comparisons"), "condition", "target", "measure").values():
        yield f"On {target_name(rows[0])}, by {_score_name(rows[0])}, {_leads(rows, peaks)}."


def _leads(comparisons: list[Record], among: list[Record]) -> str:
    leads = Counter(
        " is ahead of ".join(
            model_name({"model": row[f"model_{side}"], "input": row[f"input_{side}"]}, among)
            for side in ("ab" if row["adjusted_difference"] > 0 else "ba")
        )
        for row in comparisons
        if row["significant"]
    )
    if not leads:
        return "no difference between models was detected at any time"
    each = series(f"{lead} at {size}" for lead, size in leads.most_common())
    return f"the significant leads at the {len(grouped(comparisons, 'time'))} time points are: {each}"


def methods(run: Run) -> Iterator[str]:
    for own in run.settings["targets"]:
        yield from _reading(own)
    if run.read("target_reliability", "n_participants > 0"):
        yield "Split-half reliability is Spearman's ρ between the RDMs of odd and even runs, or of repeats."
    orders = min(run.record["permutations"], FEWER_PERMUTATIONS)
    if peaks := run.read("searchlight_peaks", "rho IS NOT NULL"):
        places = "spheres" if all(row["structure"] is None for row in peaks) else "places"
        yield from _searchlights(run, peaks)
        yield from _correction(orders, places, permuted(run.designs_of(peaks)))
    if run.read("time_peaks", "measure = 'spearman'"):
        yield "At each time point, each layer was scored by Spearman's ρ with the participants' mean RDM."
        yield from _correction(orders, "time points", permuted(run.designs_of(run.read("time_peaks"))))
    mapped = run.read("measure_searchlight_peaks", columns="DISTINCT measure") + run.read(
        "time_peaks", columns="DISTINCT measure"
    )
    others = [
        own
        for name, own in declared_measures().items()
        if {"measure": name} in mapped and own.similarity and own is not PRIMARY
    ]
    if others:
        yield f"The same was done with {series(own.description for own in others)}."
    if any(not own.similarity.is_centred for own in others if own.similarity):
        yield "The tests of a cosine left out the product of the two RDMs' means, which any model has."
    if run.read("time_peaks", f"measure IN ({_DECODED})"):
        yield (
            "Decoders were fitted and scored at each time point."
            + " Their p-values are those of the bootstrap's maximum t over time points and layers."
            * bool(run.record["bootstrap"])
        )
    if run.read("time_peaks", "measure = 'encoding'"):
        yield (
            "Encoding models were fitted and scored at each time point."
            + " Their p-values are those of the bootstrap's maximum t over time points and layers."
            * bool(run.record["bootstrap"])
        )
    if run.read("time_peaks", "time_low IS NOT NULL"):
        yield f"Intervals of peak latencies are percentiles of {run.record['bootstrap']:,} bootstrap draws."
    if run.read("time_comparisons"):
        yield (
            "Models were compared at their best layer of each time point, by the bootstrap's maximum t over "
            "time, with Bonferroni's correction over pairs."
        )


def _searchlights(run: Run, peaks: list[Record]) -> Iterator[str]:
    asked = [own for own in run.settings["targets"] if "searchlight_mm" in own]
    if radii := series(f"{own['searchlight_mm']:g}" for own in asked if not own.get("mesh")):
        yield (
            f"The searchlight [@kriegeskorte2006] scored each layer by Spearman's ρ in a sphere of radius "
            f"{radii} mm around each voxel, within the mask. Where participants shared a grid, their scores "
            "were averaged."
        )
    if radii := series(f"{own['searchlight_mm']:g}" for own in asked if own.get("mesh")):
        meshes = series(
            "the study's own mesh"
            if row["space"] == OWN_MESH
            else f"the midthickness surface of {row['space']}"
            for row in peaks
            if row["structure"]
        )
        yield (
            f"The surface searchlight [@oosterhof2011] scored each layer by Spearman's ρ within {radii} mm "
            f"of each vertex, by the shortest path along the edges of {meshes}. Where participants shared a "
            "mesh, their scores were averaged."
        )
        if run.sql(f"FROM recordings WHERE run_id = {run.id} AND json_exists(grid, 'structures') LIMIT 1"):
            yield "Subcortical voxels had spheres of that radius."


def _correction(orders: int, places: str, of_what: str) -> Iterator[str]:
    if orders:
        yield (
            f"Its one-sided p-values are those of the maximum over {places} and layers in up to {orders:,} "
            f"permutations{of_what} [@nichols2002]."
        )


def _reading(own: Record) -> Iterator[str]:
    name = own["name"]
    if own.get("distance") in ("crossnobis", "mahalanobis"):
        noise = own.get("noise") or ("shrinkage" if own["distance"] == "mahalanobis" else "identity")
        distance = distance_name(own["distance"])
        is_apart = own["distance"] == "crossnobis" and own["noise_runs"] == "other"
        whence = "the runs other than the two being multiplied" if is_apart else "all trials"
        yield (
            f"For {name}, the {distance} [@walther2016] weighed all channels alike."
            if noise == "identity"
            else f"For the {distance} [@walther2016] of {name}, a {_NOISE[noise]} "
            f"was estimated from {whence}."
        )
    if own.get("channels"):
        yield f"Of {name}, the sensors {every(own['channels'])} were read."
    if "smooth" in own:
        yield f"{name} was smoothed by a sliding mean of width {own['smooth']:g}."
    if "crop" in own:
        yield f"{name} was cropped to the times from {own['crop'][0]:g} to {own['crop'][1]:g}."
    if "window" in own:
        yield f"{name} was averaged over the times from {own['window'][0]:g} to {own['window'][1]:g}."
    if own.get("decimate", 1) > 1:
        yield f"Each {own['decimate']} successive time points of {name} were averaged."
    if own.get("resample_masks"):
        yield f"The masks or atlases of {name} were moved to the responses' grid by nearest neighbours."


def _score_name(row: Record) -> str:
    measure = declared_measures()[row["measure"]]
    return "ρ" if measure is PRIMARY else measure.description.partition(" [@")[0]
