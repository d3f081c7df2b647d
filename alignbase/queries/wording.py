"""Words that figures, tables, the report and the gate's export share."""

import math
from collections.abc import Iterable

from alignbase.labelled.sides import SIDES
from alignbase.queries.records import Record

NOT_HUMAN = "Agreement among models is not human judgement."
ASTERISK = "* marks two scores that differ (bootstrap p < 0.05, with Holm's correction)."
WHOM = {
    "p": "new items and new participants",
    "p_items": "new items, with these participants",
    "p_participants": "new participants, with these items",
}


def series(words: Iterable[object], limit: int = 12, last: str = "and") -> str:
    """Join words as 'a, b and c', without repeats."""
    texts = list(dict.fromkeys(map(str, words)))
    if len(texts) > limit:
        texts = [*texts[: limit - 1], f"{len(texts) - limit + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def failure_name(row: Record) -> str:
    return row["model"] + (f" on the {row['input']} input" if row["input"] else "")


def signed(number: float, decimals: int = 2) -> str:
    """Format a number with a true minus sign."""
    return f"{number:z.{decimals}f}".replace("-", "−")


def peak_place(row: Record) -> str:
    """Say where a row of `searchlight_peaks` lies, as in "in V1, at left vertex 120"."""
    place = f"({', '.join(signed(row[axis], 0) for axis in 'xyz')}) mm"
    if row["vertex"] is not None:
        place = f"{SIDES[row['hemisphere']]} vertex {row['vertex']}, {place}"
    region = row["region"] or (row["structure"] if row["vertex"] is None else None)
    return f"in {region}, at {place}" if region else f"at {place}"


def p_floors(run: Record) -> list[float]:
    """List the least p-values that a run's draws allow. Maps and ceilings take at most 1,000 permutations."""
    permutations = run["permutations"] or 0
    draws = {permutations, min(permutations, 1000), min(max(permutations, 199), 1000), run["bootstrap"]}
    return [1 / (each + 1) for each in draws if each]


def is_floor(p: float, floors: Iterable[float]) -> bool:
    return any(math.isclose(p, floor, rel_tol=1e-6) for floor in floors)


def p_value(p: float | None, floors: Iterable[float] = ()) -> str:
    """Format a p-value. One that no draw reached is only a bound, which more draws could lower."""
    if p is None:
        return "–"
    if p < 0.001 - 1e-9:
        return "< 0.001"
    if is_floor(p, floors):
        bound = math.ceil(1000 * p - 1e-4) / 1000
        return f"{'≤' if is_floor(p, [bound]) else '<'} {bound:g}"
    # A value under 0.05 must not be rounded up to it.
    return f"{math.floor(p * 1e4) / 1e4:.4f}" if 0.0495 <= p < 0.0505 else f"{p:.3f}"


def p_statement(p: float, floors: Iterable[float] = ()) -> str:
    text = p_value(p, floors)
    return f"p {'= ' * text[0].isdigit()}{text}"
