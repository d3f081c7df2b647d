"""Model against model over time, on one target or in the regions of an atlas."""

from collections.abc import Callable

from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import WHOM
from alignbase.report.prose import MOST_TOLD, count, side_name
from alignbase.report.run import Run

_Where = Callable[[list[Record]], str]


def compared_over_time(run: Run) -> list[Record]:
    """Return the targets and measures with tests between models, and whether each `has_three` of them."""
    columns = "DISTINCT condition, target, measure, p_participants + p_items IS NOT NULL AS has_three"
    return run.read("time_comparisons", "p IS NOT NULL", columns)


def lead_sentences(
    run: Run, compared: Record, leads: list[Record], among: list[Record], where: _Where
) -> str:
    """Say for each test which models are ahead, or that no difference was detected.

    `compared` is a row of `compared_over_time`, and `leads` are the rows of `time_leads` to be told.
    `where` words when or where one model is ahead of another, given those of the rows that say so.
    """
    has_three = compared["has_three"]
    by_whom: dict[str, list[str]] = {}
    for test in WHOM if has_three else ["p"]:
        text = _pairs([row for row in leads if row["test"] == test], among, where)
        whom = run.in_its_units(compared, WHOM[test]) if has_three else run.whom(compared)
        by_whom.setdefault(text, []).append(whom)
    if has_three and len(by_whom) == 1:
        by_whom = {text: [run.in_its_units(compared, "new items, new participants or both")]}
    return " ".join(f"For {', and for '.join(whom)}, {text}." for text, whom in by_whom.items())


def _pairs(leads: list[Record], among: list[Record], where: _Where) -> str:
    clauses = [
        f"{side_name(own[0], 'a', among)} is ahead of {side_name(own[0], 'b', among)} {where(own)}"
        for own in grouped(leads, "model_a", "input_a", "model_b", "input_b").values()
    ]
    if rest := clauses[MOST_TOLD:]:
        clauses[MOST_TOLD:] = [count(len(rest), "further pair differs", "further pairs differ")]
    return "; ".join(clauses) or "no difference was detected"
