"""What a study found, in a few sentences. Each restates rows of the views and adds no test of its own."""

from collections.abc import Iterator

from alignbase.labelled.items import MIN_ITEMS
from alignbase.measures import measure_label
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import failure_name, series
from alignbase.report import audit, topics
from alignbase.report.prose import highest, model_name, target_name
from alignbase.report.run import Run

# Views with a row for each layer that was to be scored, and their column of scores.
_SCORES = {"measure_scores": "score", "searchlight_peaks": "rho", "measure_time_courses": "score"}


def findings(run: Run) -> list[str]:
    if run.is_audit:
        return list(audit.findings(run))
    if run.published:
        return list(_published_best(run))
    return list(topics.sentences("findings", run)) or ["No model has a score on any target."]


def cautions(run: Run) -> Iterator[str]:
    """Yield the warnings that stand above the findings."""
    scored = grouped(run.read("measure_best_layer", columns="model, input"), "model", "input")
    failures = [x | {"in_part": (x["model"], x["input"]) in scored} for x in run.read("study_failures")]
    for (status, in_part), rows in grouped(failures, "status", "in_part").items():
        what = "Some results are missing" if in_part else "There are no results"
        yield (
            f"{what} for {series(map(failure_name, rows))} ({status}). The study's list of failures says why."
        )
    if not (run.published or run.is_audit):
        if needed := series(_missing_predictors(run, failures)):
            yield f"Controls, partitions and joint fits are left out where they need the missing {needed}."
        yield from _without_scores(run)
        if few := series(target_name(row) for row in run.designs if run.is_only_classified(row)):
            yield f"There is no RSA score on {few}: comparing RDMs needs at least {MIN_ITEMS} items."
        if unknown := series(map(target_name, run.read("time_units", "time_unit IS NULL"))):
            yield f"The unit of time of {unknown} is not known. A target's key time_unit names it."
        unscored = run.read("partial_correlations", "reason IS NOT NULL")
        for (reason,), rows in grouped(unscored, "reason").items():
            yield f"There is no partial Spearman for {series(row['model'] for row in rows)}: {reason}."
    for row in run.read("run_history", f"status = 'invalid' AND run_id > {run.id}")[-1:]:
        yield (
            f"A later run, number {row['run_id']}, failed its quality checks. These are run {run.id}'s "
            "results."
        )


def _missing_predictors(run: Run, failures: list[Record]) -> list[str]:
    """Name the models that have no RDMs, though the study uses them as controls or as parts of one fit."""
    lists = [own.get(key, []) for own in run.settings["targets"] for key in ("controls", "partition")]
    lists.append(run.settings.get("encoding", {}).get("banded", []))
    named = {each.get("model") or each.get("name") for sets in lists for one in sets for each in one}
    made = grouped(
        run.sql(f"SELECT DISTINCT model, input FROM rdm_hashes WHERE run_id = {run.id}"), "model", "input"
    )
    return [x["model"] for x in failures if x["model"] in named and (x["model"], x["input"]) not in made]


def _without_scores(run: Run) -> Iterator[str]:
    """Name the models that did not fail, and yet are missing from some ranking."""
    pairings = [
        row
        for view, column in _SCORES.items()
        for row in run.sql(
            "SELECT model, input, condition, target, any_value(measure) AS measure, "
            f"count({column}) AS n, min(reason) AS reason "
            f"FROM (FROM {view} UNION ALL BY NAME SELECT NULL AS measure, NULL AS reason) "
            f"WHERE {run.condition} GROUP BY model, input, condition, target, measure ORDER BY ALL"
        )
    ]
    empty = (row for row in pairings if not row["n"])
    for (*_, measure, reason), rows in grouped(empty, "condition", "target", "measure", "reason").items():
        by = f" by {measure_label(measure)}" if measure not in (None, PRIMARY.name) else ""
        yield (
            f"On {target_name(rows[0])}, there is no score{by} for "
            f"{series(model_name(row, pairings) for row in rows)}{f': {reason}' if reason else ''}."
        )
    known = {
        row["model"]
        for row in [*pairings, *run.read("study_failures"), *run.settings["targets"]]
        if "model" in row
    }
    idle = series(row["model"] for row in run.read("study_models") if row["model"] not in known)
    if idle and pairings:
        yield f"No target was set against {idle}."


def _published_best(run: Run) -> Iterator[str]:
    models = [row["model"] for row in run.read("study_models")]
    for rows in grouped(run.read("best_layer"), "condition", "target").values():
        tied = highest(rows, "rho")
        absent = series(model for model in models if (model,) not in grouped(rows, "model"))
        yield (
            f"On {target_name(rows[0])}, the highest score in the paper's tables is "
            f"ρ = {tied[0]['rho']:.2f}, for {series(row['model'] for row in tied)}"
            + (" alike." if len(tied) > 1 else ".")
            + (f" They have none for {absent}." if absent else "")
        )
