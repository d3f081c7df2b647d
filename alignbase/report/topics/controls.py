"""Scores given controls, and partitions of variance."""

from collections.abc import Iterator

from alignbase.measures import controlled_measure
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.records import grouped
from alignbase.queries.wording import series
from alignbase.report.prose import at_layer, every, model_name, percent, score, significance, target_name
from alignbase.report.run import Run

ORDER = 30


def findings(run: Run) -> Iterator[str]:
    best = run.read("controlled_scores", "is_best")
    for rows in grouped(best, "condition", "target", "controls").values():
        verdicts: dict[str, list[str]] = {}
        for row in sorted(rows, key=lambda row: -row["rho"]):
            verdicts.setdefault(significance(row["p_best"]), []).append(
                f"{model_name(row, best)} (ρ = {score(row['rho'])}{at_layer(row)})"
            )
        parts = (f"{verdict} for {series(names)}" for verdict, names in verdicts.items())
        is_idle = all(abs(row["rho"] - row["plain_rho"]) < 1e-9 for row in rows)
        yield (
            f"On {target_name(rows[0])}, given {rows[0]['controls']}, the partial ρ is {'; '.join(parts)}."
            + " The controls are constant here, so nothing was removed." * is_idle
        )
    pairings = grouped(run.read("controlled_scores"), "condition", "target", "controls", "model", "input")
    lacking = [rows[0] for rows in pairings.values() if not any(row["is_best"] for row in rows)]
    for (*_, controls, reason), rows in grouped(lacking, "condition", "target", "controls", "reason").items():
        who = series(model_name(row, best + lacking) for row in rows)
        yield f"On {target_name(rows[0])}, given {controls}, there is no score for {who}: {reason}."
    for rows in grouped(run.read("variance_partitions"), "condition", "target", "models").values():
        first = rows[0]
        if first["reason"]:
            yield (
                f"On {target_name(first)}, there is no partition among {first['models']}: {first['reason']}."
            )
            continue
        unique = [
            f"{percent(row['variance'], 1)} is {row['part']}"
            + (
                f" (95% interval {percent(row['ci_low'], 1)} to {percent(row['ci_high'], 1)})"
                if row["ci_low"] is not None
                else ""
            )
            for row in rows
            if row["n_models"] == 1
        ]
        yield (
            f"On {target_name(first)}, {first['models']} together explain {percent(first['total'], 1)} of "
            f"the held-out variance: {series(unique)}."
        )


def methods(run: Run) -> Iterator[str]:
    rows = run.read("controlled_scores", "rho IS NOT NULL")
    measures = {row["measure"] for row in rows}
    if any(run.read(view, "controls IS NOT NULL") for view in ("time_peaks", "searchlight_peaks")):
        measures.add(PRIMARY.name)
    if measures:
        yield from (controlled_measure(name).description for name in sorted(measures))
        yield from _controls(run)
        if any(row["p"] is not None for row in rows):
            yield (
                "The one-sided bootstrap tests of whole targets allow for a curved relation with the "
                "controls and, for the best layer, for its picking."
            )
    if parts := run.read("variance_partitions", "variance IS NOT NULL"):
        among = "; ".join(dict.fromkeys(f"{row['models']} on {target_name(row)}" for row in parts))
        yield (
            f"Variance was partitioned ({among}) by non-negative regression of the target's ranks on those "
            "of each subset of the models' layers, in up to 10 folds, each pair being predicted by a fit "
            "that saw neither of its items."
        )
        if any(row["ci_low"] is not None for row in parts):
            yield "The parts' intervals come from a bootstrap of the held-out errors, without fitting again."


def _controls(run: Run) -> Iterator[str]:
    views = "controlled_scores", "time_peaks", "searchlight_peaks"
    rows = [
        row
        for view in views
        for row in run.read(view, "controls IS NOT NULL", "DISTINCT controls, condition, target")
    ]
    sets = (
        {
            "name": name,
            "sets": "; and, in a separate analysis, ".join(sorted({row["controls"] for row in own})),
        }
        for (name,), own in grouped((row | {"name": target_name(row)} for row in rows), "name").items()
    )
    for (controls,), own in sorted(grouped(sets, "sets").items()):
        yield f"The controls on {every(sorted(row['name'] for row in own))} were {controls}."
    asked = [
        control for own in run.settings["targets"] for together in own["controls"] for control in together
    ]
    whole = {control.get("name") or control.get("model") for control in asked if "layer" not in control}
    deep = run.sql(
        f"SELECT DISTINCT model FROM rdm_hashes WHERE run_id = {run.id} AND position > 1 ORDER BY 1"
    )
    if names := every(row["model"] for row in deep if row["model"] in whole - {None}):
        yield f"All layers of {names} entered as controls."
    whole |= {control.get("target") for control in asked}
    if names := every(
        own["name"] for own in run.settings["targets"] if own["name"] in whole - set(run.settings["models"])
    ):
        yield f"The targets {names} entered by their mean RDMs."
