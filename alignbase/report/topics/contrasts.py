"""The planned contrasts."""

from collections.abc import Iterator

from alignbase.measures import measure_label
from alignbase.queries.records import Record, grouped
from alignbase.report.prose import count, every, score, three_p
from alignbase.report.run import Run

ORDER = 20


def findings(run: Run) -> Iterator[str]:
    for row in run.read("contrasts"):
        if row["reason"]:
            yield f"The contrast “{row['name']}” has no result: {row['reason']}."
            continue
        what = "the mean depth" if row["statistic"] == "depth" else measure_label(row["measure"])
        values = (
            f"{what} is {score(row['value_a'])} for {row['a']} and {score(row['value_b'])} for {row['b']}"
        )
        if row["compared"] == "own scores":
            others = count(row["n_participants_b"], "participant")
            values += f", from the own scores of {row['n_participants_a']:,} and of {others}"
        if row["p"] is None:
            yield f"The contrast “{row['name']}” was not tested: {values}."
            continue
        verdict = (
            "is not significant" + " after Holm's correction" * (row["n_tests"] > 1)
            if not row["significant"]
            else "holds"
            if row["ci_low"] > 0
            else "is reversed"
        )
        yield (
            f"The contrast “{row['name']}” {verdict}: {values}. The adjusted difference is "
            f"{score(row['adjusted_difference'])} (95% interval {score(row['ci_low'])} to "
            f"{score(row['ci_high'])}; {run.in_its_units(row, three_p(row))})."
        )


def methods(run: Run) -> Iterator[str]:
    if rows := run.read("contrasts", "p IS NULL AND reason IS NULL"):
        described = "; ".join(map(_described, rows))
        yield f"We computed {count(len(rows), 'planned contrast')} without a test: {described}."
    if not (rows := run.read("contrasts", "p IS NOT NULL")):
        return
    planned = rows[0]["n_tests"]
    correction = f", with Holm's correction over the {planned} planned [@holm1979]" if planned > 1 else ""
    yield (
        f"We tested {count(len(rows), 'planned contrast')} by a two-sided bootstrap t test, corrected for "
        f"the selection of layers{correction}: {'; '.join(map(_described, rows))}."
    )
    has_means = run.sql(
        f"FROM jobs WHERE run_id = {run.id} AND kind = 'contrast' AND json_array_length(parameters, "
        "'layers') > 2"
    )
    if has_means:
        yield "Each side was the mean of its models and targets, which were taken as fixed."
    yield from _kinds_of_score(rows)
    if drawn := {
        "runs" if run.holds_out_runs(row) else "items" for row in rows if row["p_items"] is not None
    }:
        yield f"Draws of the {' and '.join(sorted(drawn))} that the sides share were paired."
    sizes = grouped((row for row in rows if row["paired_participants"]), "paired_participants")
    if sizes:
        names = {size: every(f"“{row['name']}”" for row in own) for (size,), own in sizes.items()}
        shared = "; ".join(f"{size} in {own}" for size, own in names.items())
        yield f"Draws of the participants that the sides share were paired ({shared})."
    if any(row["statistic"] == "depth" for row in rows):
        yield (
            "A model's mean depth runs from 0 for its first layer to 1 for its last, with the layers' "
            "scores above chance as weights."
        )


def _described(row: Record) -> str:
    what = "the mean depth" if row["statistic"] == "depth" else measure_label(row["measure"])
    return f"“{row['name']}” ({what}, {row['a']} against {row['b']})"


def _kinds_of_score(rows: list[Record]) -> Iterator[str]:
    own = [row for row in rows if row["compared"] == "own scores"]
    if not own:
        return
    names = every(f"“{row['name']}”" for row in own)
    yield (
        f"In {names}, a side was the mean of its participants' own scores, since a score against a group's "
        "mean rises with the size of the group."
    )
    if any(row["se_participants"] is not None for row in own):
        yield (
            "The variance over participants was estimated in each group separately, with Welch's degrees of "
            "freedom [@welch1947]."
        )
    if len(own) < len(rows):
        yield "The other contrasts compared the groups' scores."
