"""People's judgements as targets: triplets, and lists of pairs."""

from collections.abc import Iterator

from alignbase.labelled.raters import SHARE_FEW_PAIRS
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import p_statement, series
from alignbase.report.prose import (
    at_layer,
    count,
    every,
    highest,
    model_name,
    one_of,
    score,
    target_name,
    tied_with,
)
from alignbase.report.run import Run

ORDER = 5
_TASKS = {
    "reference": "which of two items was more like a third",
    "odd-one-out": "which of three items was the odd one out",
}
_WHOM = {
    "items": "new items with these raters, who were not resampled",
    "participants": "new raters on these items, since the raters were resampled",
    "both": "new items and new raters, since both were resampled",
}


def _pooled_raters(run: Run) -> list[Record]:
    """List the targets that pool several raters' judgements, with what their bootstrap drew."""
    return run.sql(
        "SELECT condition, target, kind, coalesce(n_raters, n_participants) AS n_raters, "
        "max(resampled_over) AS resampled_over FROM targets "
        "LEFT JOIN rated_pairs USING (run_id, condition, target) "
        "JOIN best_layers USING (run_id, condition, target) "
        f"WHERE run_id = {run.id} AND (averaged OR kind = 'triplets' AND n_participants > 1) "
        "GROUP BY ALL ORDER BY condition, target"
    )


def findings(run: Run) -> Iterator[str]:
    for rows in grouped(run.read("triplet_best_layer"), "condition", "target").values():
        top = (tied := highest(rows, "accuracy"))[0]
        yield (
            f"On {target_name(top)}, {model_name(top, rows)} predicts {top['accuracy']:.1%} of people's "
            f"choices{at_layer(top)}{_uncertainty(top)}, where guessing gives {top['chance']:.1%}."
            f"{tied_with(tied, rows)} " + "".join(_rivals(run, rows, tied)) + _ceiling(top)
        )
    for row in _pooled_raters(run):
        if row["resampled_over"]:
            yield (
                f"{target_name(row)} has {row['n_raters']:,} raters, and its intervals and comparisons hold "
                f"for {_WHOM[row['resampled_over']]}."
            )
    for row in run.read("pair_lists", "reliability = 0"):
        yield f"The raters of {target_name(row)} do not agree, so scores on it say little."
    for row in run.read("pair_lists", "reliability > 0"):
        yield (
            f"The mean ratings of {target_name(row)} have a reliability of {score(row['reliability'])}, so "
            f"the true model would reach a ρ of about {score(row['ceiling'])}."
        )


def _uncertainty(row: Record) -> str:
    if row["p"] is None:
        return ""
    return f" (95% interval {row['ci_low']:.1%} to {row['ci_high']:.1%}, {p_statement(row['p'])})"


def _rivals(run: Run, rows: list[Record], tied: list[Record]) -> Iterator[str]:
    if others := series(
        f"{row['accuracy']:.1%} for {model_name(row, rows)}" for row in rows if row not in tied
    ):
        yield f"The best layers of the others give {others}. "
    leaders = run.read("measure_leaders", "measure = 'triplets' AND p_best IS NOT NULL")
    if own := grouped(leaders, "condition", "target").get((rows[0]["condition"], rows[0]["target"])):
        yield f"The best model could be {one_of([row for row in own if row['could_be_best']], own)}. "


def _ceiling(row: Record) -> str:
    if not row["n_repeated"]:
        return "No triplet was shown twice, so there is no ceiling."
    return (
        f"By the {count(row['n_repeated'], 'triplet')} shown more than once, the ceiling lies between "
        f"{row['ceiling_lower']:.1%} and {row['ceiling_upper']:.1%}."
    )


def methods(run: Run) -> Iterator[str]:
    yield from _lists(run)
    yield from _uneven(run)
    yield from _sparse(run)
    yield from _triplets(run)
    yield from _raters(run)


def _lists(run: Run) -> Iterator[str]:
    for row in run.read("pair_lists"):
        text = (
            f"For {target_name(row)} we read {count(row['n_ratings'], 'rating')} of {row['n_pairs']:,} pairs"
        )
        if row["n_raters"] > 1:
            text += f" by {row['n_raters']:,} participants"
        if row["n_self_pairs"]:
            text += f", without {count(row['n_self_pairs'], 'pair')} of an item with itself"
        yield f"{text}."
        if row["averaged"]:
            yield "They rated different pairs, so each pair's mean over its raters was taken as one RDM."


def _raters(run: Run) -> Iterator[str]:
    for (over,), rows in grouped(_pooled_raters(run), "resampled_over").items():
        raters = every(f"{row['n_raters']:,} raters of {target_name(row)}" for row in rows)
        if over == "items":
            yield f"The {raters} were not resampled, so results hold for these raters."
        elif over == "participants":
            yield f"The {raters} were resampled in place of the items, so intervals hold for these items."
        elif over == "both":
            yield (
                f"The {raters} were resampled as participants. Intervals and comparisons take the variance "
                "over items plus that over raters, less that of each rater's judgements of each item, which "
                "both hold [@cameron2011]."
            )


def _triplets(run: Run) -> Iterator[str]:
    if not (best := run.read("triplet_best_layer")):
        return
    for row, *_ in grouped(best, "condition", "target").values():
        yield f"{target_name(row)} has {count(row['n_judgements'], 'choice')} of {_TASKS[row['task']]}."
    yield "A layer's accuracy is the share of those choices that its closest pair gives; ties share credit."
    if best[0]["p"] is not None:
        yield (
            "Its variance over items is clustered by each of the three. One-sided tests against chance hold "
            "for new items with these participants. Tests and 95% intervals of best layers allow for the "
            "picking of the layer."
        )
    if any(row["n_repeated"] for row in best):
        yield (
            "Ceilings are how often a choice on a repeated triplet is the most common of its other choices "
            "(lower) and of all of them (upper)."
        )


def _uneven(run: Run) -> Iterator[str]:
    uneven = (row for row in run.read("study_designs") if SHARE_FEW_PAIRS in row["summary"])
    if names := every(map(target_name, uneven)):
        yield (
            f"The participants of {names} had under half of their pairs in common. So each pair was averaged "
            "over those who had it, after each participant's least-squares offset was taken off, and single "
            "participants were scored on their own pairs."
        )


def _sparse(run: Run) -> Iterator[str]:
    rated = run.sql(
        f"SELECT condition, target, min(n_pairs) AS n FROM rdm_hashes WHERE run_id = {run.id} GROUP BY ALL"
    )
    n_rated = {(row["condition"], row["target"]): row["n"] for row in rated}
    rows = run.read("best_layer", "4 * n_pairs < n_items * (n_items - 1)")
    on_lists = [
        row
        for row in rows
        if 4 * n_rated[row["condition"], row["target"]] < row["n_items"] * (row["n_items"] - 1)
    ]
    # Only a model of ready-made RDMs can be the side that lacks the pairs.
    ready_made = [row for row in rows if run.settings["models"][row["model"]]["rdms"]]
    names = [
        target_name(row) if row in on_lists else f"the model {row['model']}"
        for row in (*on_lists, *ready_made)
        if row["resampled_over"] in ("items", "both")
    ]
    if names:
        yield (
            f"For {every(names)}, with under half of the items' pairs, the bootstrap's variance was "
            "corrected for counting single pairs' noise three times [@aronow2015]."
        )
    if any(row["p"] is not None and row in on_lists for row in ready_made):
        yield "Where a model lacks pairs too, its p comes from the bootstrap."
