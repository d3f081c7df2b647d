"""Models against their counterparts, and the concept paper's own tests for a study of that paper's data."""

from collections import Counter
from collections.abc import Iterator

from alignbase.queries.records import grouped
from alignbase.report.prose import count, every
from alignbase.report.run import Run

ORDER = 12


def findings(run: Run) -> Iterator[str]:
    tested = run.read("counterpart_comparisons", "p IS NOT NULL")
    for (model, counterpart), rows in grouped(tested, "model", "counterpart").items():
        signs = Counter(row["ci_low"] > 0 for row in rows if row["significant"])
        yield (
            f"In {count(len(rows), 'comparison')} of ρ with its counterpart {counterpart}, {model} is "
            f"significantly ahead in {signs[True] or 'none'} and behind in {signs[False] or 'none'}."
        )
    for rows in grouped(
        run.read("partial_correlations", "partial_p IS NOT NULL"), "model", "counterpart"
    ).values():
        left = sum(row["partial_p"] < 0.05 for row in rows)
        changed = sum(bool(row["significant"]) for row in rows)
        yield (
            f"With {rows[0]['counterpart']} regressed out, the ρ of {rows[0]['model']} is significant in "
            f"{left} of {count(len(rows), 'test')}, and changes significantly in {changed or 'none'}."
        )
    if run.is_of_concept_paper:
        tests = run.read("model_comparisons", "paper_disagrees IS NOT NULL", "paper_disagrees")
        if disputed := sum(row["paper_disagrees"] for row in tests):
            yield (
                "On these scores the concept paper's test, which treats pairs of items as independent, would "
                f"conclude otherwise in {disputed:,} of {count(len(tests), 'comparison')} between models."
            )


def methods(run: Run) -> Iterator[str]:
    if partial := run.read("partial_correlations", "partial_rho IS NOT NULL"):
        pairs = every(f"{row['model']} given {row['counterpart']}" for row in partial)
        yield (
            f"For partial Spearman correlations ({pairs}, at their best layers) we regressed the ranks of "
            "the counterpart's RDM out of the model's and the target's, and correlated the residuals."
        )
    if run.is_of_concept_paper and run.read("partial_correlations", "partial_rho_paper IS NOT NULL"):
        yield (
            "We also repeated the published ablation [@bavaresco], which regresses the counterpart's "
            "distances out of the model's alone and scores the residuals."
        )
