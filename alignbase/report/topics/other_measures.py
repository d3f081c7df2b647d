"""The scores under measures that have no topic of their own, and the leads that no other topic tells."""

from collections.abc import Iterator

from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import series
from alignbase.report.prose import MOST_TOLD, analysed, count, highest, scores_by_verdict, side_name
from alignbase.report.run import Run

ORDER = 19


def findings(run: Run) -> Iterator[str]:
    best = run.read("measure_best_layer")
    leads = grouped(
        run.read("comparisons_both_ways", "significant AND ci_low > 0"), "measure", "condition", "target"
    )
    for key, rows in grouped(best, "measure", "condition", "target").items():
        measure = declared_measures()[key[0]]
        own = leads.get(key, [])
        if measure is PRIMARY:  # whose leader has been set against every other model
            top = highest(rows, "score")[0]
            own = [
                row
                for row in own
                if all((row[f"model_{x}"], row[f"input_{x}"]) != (top["model"], top["input"]) for x in "ab")
            ]
        if not measure.has_own_table:
            yield (
                f"On {analysed(rows[0])}, the score is {scores_by_verdict(rows, best, 'score', run.floors)}."
            )
        if own:
            yield f"On {analysed(rows[0])}, for {run.whom(rows[0])}, {_leads(own, best)}."
    families = run.read("family_comparisons", "significant")
    for rows in grouped(families, "measure", "condition", "target").values():
        yield f"On {analysed(rows[0])}, for {run.whom(rows[0])}, {series(map(_family_lead, rows))}."


def _leads(rows: list[Record], among: list[Record]) -> str:
    clauses = [
        f"{side_name(own[0], 'a', among)} is significantly ahead of "
        f"{series(side_name(row, 'b', among) for row in own)}"
        for own in grouped(rows, "model_a", "input_a").values()
    ]
    if clauses[MOST_TOLD:]:
        clauses[MOST_TOLD:] = [f"{count(len(clauses) - MOST_TOLD, 'further model')} lead some other"]
    return "; ".join(clauses)


def _family_lead(row: Record) -> str:
    ahead, behind = (
        f"{row[f'family_{side}']} models"
        + (f" ({row[f'input_{side}']})" if row[f"input_{side}"] != "precomputed" else "")
        for side in ("ab" if row["ci_low"] > 0 else "ba")
    )
    return f"the {ahead} are significantly ahead of the {behind}"
