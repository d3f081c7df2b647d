"""The first finding: what the models saw, and for whom the numbers below hold."""

from collections.abc import Iterator

from alignbase.queries.records import grouped
from alignbase.queries.wording import WHOM
from alignbase.report.prose import every, target_name
from alignbase.report.run import Run

ORDER = -1
TELLS_MANY_REGIONS = True
NAMES_WHOLE_MASKS = False
_VIEWS = "measure_best_layer", "time_peaks"


def findings(run: Run) -> Iterator[str]:
    rows = [
        row
        for view in _VIEWS
        for row in run.read(
            view, columns="DISTINCT input, condition, target, measure, p IS NOT NULL AS is_tested"
        )
    ]
    sentences = []
    inputs = {row["input"] for row in rows} - {"precomputed"}
    if len(inputs) == 1:
        sentences.append(f"The models' input is “{inputs.pop()}”.")
    if tested := [row for row in rows if row["is_tested"]]:
        whom = WHOM["p_items"] if run.has_group(rows) else "new items"
        if all(map(run.holds_out_runs, tested)):
            whom = run.in_its_units(tested[0], whom)
        sentences.append(f"The p of a score is one-sided, and holds for {whom}.")
    with_intervals = run.read(
        "measure_best_layer", "ci_low IS NOT NULL", "DISTINCT condition, target, measure"
    )
    with_intervals = [row for row in with_intervals if not run.holds_out_runs(row)]
    by_whom = grouped((row | {"whom": run.whom(row)} for row in with_intervals), "whom")
    if parts := "; ".join(
        f"for {whom}" + (f" on {every(sorted(map(target_name, own)))}" if len(by_whom) > 1 else "")
        for (whom,), own in sorted(by_whom.items())
    ):
        sentences.append(f"Intervals hold {parts}.")
    if series := every(sorted(target_name(row) for row in rows if run.is_series(row))):
        sentences.append(f"On {series}, a new item is a new stretch of the stimulus.")
    if any(map(run.holds_out_runs, rows)):
        sentences.append(
            "The decoders were trained and tested on the same items, in other runs. Their tests and "
            "intervals hold for new runs of these items, and say nothing of new items."
        )
    if sentences:
        yield " ".join(sentences)
