"""The planned trends."""

from collections.abc import Iterator

from alignbase.measures import measure_label
from alignbase.queries.records import Record
from alignbase.queries.wording import WHOM, p_statement
from alignbase.report.prose import count, every, score
from alignbase.report.run import Run

ORDER = 21


def findings(run: Run) -> Iterator[str]:
    for row in run.read("trends"):
        if row["reason"]:
            yield f"The trend “{row['name']}” has no result: {row['reason']}."
            continue
        points = count(row["n"], row["across"].removesuffix("s"))
        if row["n_left_out"]:
            points += f" ({row['n_left_out']:,} left out)"
        values = (
            f"across {points}, {measure_label(row['measure'])} for {row['side']} has a rank correlation of "
            f"{score(row['rho'])} with {row['variable']}"
        )
        if row["p"] is None:
            yield f"The trend “{row['name']}” was not tested: {values}."
            continue
        interval = f"95% interval {score(row['ci_low'])} to {score(row['ci_high'])}"
        yield f"The trend “{row['name']}” {_verdict(row)}: {values} ({interval}; {_p_values(run, row)})."


def _verdict(row: Record) -> str:
    if row["significant"]:
        return "is significant and rises" if row["rho"] > 0 else "is significant and falls"
    return "is not significant after Holm's correction" if row["n_tests"] > 1 else "is not significant"


def _p_values(run: Run, row: Record) -> str:
    if row["across"] == "participants":
        whom = (
            ["p_participants"]
            if run.settings["inference"].get("resample") == "participants"
            else ["p", "p_participants"]
        )
        return "; ".join(f"{p_statement(row[name])} for {WHOM[name]}" for name in whom)
    resampled = [name for name in ("p_items", "p_participants") if row[name] is not None]
    return f"{p_statement(row['p'])} for new models, and {WHOM[resampled[0] if len(resampled) == 1 else 'p']}"


def methods(run: Run) -> Iterator[str]:
    if names := every(f"“{row['name']}”" for row in run.read("trends", "p IS NULL AND reason IS NULL")):
        yield f"For {names}, we computed Spearman's correlation with the planned variable, without a test."
    if not (rows := run.read("trends", "p IS NOT NULL")):
        return
    planned = rows[0]["n_tests"]
    correction = f", with Holm's correction over the {planned} planned [@holm1979]" if planned > 1 else ""
    yield f"We tested {count(len(rows), 'planned trend')} by Spearman's correlation, two-sided{correction}."
    if names := _across(rows, "participants"):
        yield (
            f"In {names}, each participant's own score was taken at the layer with the best mean over all of "
            "them, which was picked without regard to the variable."
        )
    if names := _across(rows, "models"):
        yield (
            f"In {names}, each model's score was that of its best layer, corrected for selection bias, and "
            "the models were taken as a sample."
        )
    if _across(rows, "models") or run.settings["inference"].get("resample") != "participants":
        yield (
            "Scores that come from the same data are not independent, so the variance of the correlation "
            "included the part that they share, which was estimated by the bootstrap."
        )


def _across(rows: list[Record], points: str) -> str:
    return every(f"“{row['name']}”" for row in rows if row["across"] == points)
