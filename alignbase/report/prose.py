"""Numbers and lists as they are written in sentences."""

import math
from collections.abc import Iterable, Sequence

from alignbase.measures import declared_measures
from alignbase.queries.records import Record
from alignbase.queries.wording import WHOM, p_statement, series, signed
from alignbase.report.names import isolated

# Scores that differ by less are the same but for float32 rounding.
_TIE = 1e-6
_UNITS = {"item": "items", "group": "groups of items", "stretch": "stretches of items"}
# A sentence tells this many models one by one, and counts the rest.
MOST_TOLD = 8


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def every(words: Iterable[object]) -> str:
    """Join words as `series` does, however many there are. Methods leave none out."""
    texts = list(words)
    return series(texts, len(texts))


def score(value: float) -> str:
    return signed(value, 3)


def percent(share: float, digits: int) -> str:
    return f"{signed(100 * share, digits)}%"


def significance(p: float | None) -> str:
    return "untested" if p is None else "significant" if p < 0.05 else "not significant"


def highest(rows: Sequence[Record], column: str) -> list[Record]:
    """Return the row with the highest value, or all that tie for it."""
    top = max(row[column] for row in rows)
    return [row for row in rows if top - row[column] <= _TIE]


def target_name(row: Record) -> str:
    name = isolated(row["target"])
    if atlas := row.get("large_atlas"):
        name = f"the {atlas['n_regions']:,} regions of {isolated(atlas['atlas'])}"
    elif row.get("whole_mask"):
        name = f"the whole mask of {name}"
    return name if row["condition"] == "default" else f"{name} ({row['condition']} condition)"


def named_regions(rows: Sequence[Record]) -> str:
    """Count some rows' regions, and name the first."""
    names = list(dict.fromkeys(isolated(row["target"]) for row in rows))
    return f"{count(len(names), 'region')} ({series(names, 6)})" if names else "no region"


def fitted_target(row: Record) -> str:
    """Name a row's target, with any other that its fit was trained on."""
    if not row.get("trained_on"):
        return target_name(row)
    source = "their namesakes" if "large_atlas" in row else isolated(row["trained_on"])
    return f"{target_name(row)}, trained on {source}"


def analysed(row: Record) -> str:
    """Name a row's target, measure and any controls, as in "EEG, by Spearman's ρ, given Size"."""
    measure = declared_measures()[row["measure"]]
    name = measure.description.partition(" [@")[0]
    if "{" in name:  # it has options
        name = measure.label
    return f"{fitted_target(row)}, by {name}" + (f", given {row['controls']}" if row.get("controls") else "")


def distance_name(distance: str) -> str:
    return f"{distance.capitalize() if distance in ('euclidean', 'mahalanobis') else distance} distance"


def at_layer(row: Record) -> str:
    """Write ' at layer N', or nothing for a model that has only one."""
    return "" if row.get("depth", 0) is None else f" at layer {row['layer']}"


def uncertainty(row: Record, floors: Iterable[float] = ()) -> str:
    """Write ' (95% interval …, p = …)', leaving out what the row lacks."""
    parts = []
    if row["ci_low"] is not None:
        parts.append(f"95% interval {score(row['ci_low'])} to {score(row['ci_high'])}")
    if row["p"] is not None:
        parts.append(p_statement(row["p"], floors))
    return f" ({', '.join(parts)})" if parts else ""


def three_p(row: Record) -> str:
    """Write each p of a difference with whom it is about."""
    over = {name: WHOM[name] for name in ("p_items", "p_participants") if row[name] is not None}
    if len(over) == 2:
        over = {"p": WHOM["p"], **over}
    elif row["se"] == row["se_items"]:  # `p` is `p_items`, corrected over other tests
        over = {"p": WHOM["p_items"]}
    elif row["p"] not in (row[name] for name in over):  # a contrast of a group with a single RDM
        over = {
            "p": "new items, and new participants where a target has several" * ("p_items" in over),
            **over,
        }
    return "; ".join(p_statement(row[name]) + f" for {whom}" * bool(whom) for name, whom in over.items())


def model_name(row: Record, among: Sequence[Record]) -> str:
    """Name a row's model, with its input if `among` has several."""
    own = {other["input"] for other in among if other["model"] == row["model"]}
    named = {other["input"] for other in among} - {"precomputed"}
    has_several = len(own) > 1 or (len(named) > 1 and row["input"] in named)
    return isolated(row["model"]) + (f" ({row['input']})" if has_several else "")


def side_name(row: Record, side: str, among: Sequence[Record]) -> str:
    """Name the model on side "a" or "b" of a comparison."""
    return model_name({"model": row[f"model_{side}"], "input": row[f"input_{side}"]}, among)


def scores_by_verdict(
    rows: Sequence[Record], among: Sequence[Record], column: str, floors: Iterable[float]
) -> str:
    """Write "significant for A (0.3 at layer 2, p = 0.01), and not significant for B (0.1)"."""
    verdicts: dict[str, list[str]] = {"significant": [], "not significant": [], "untested": []}
    for row in rows:
        verdict = significance(row["p"])
        test = f", {p_statement(row['p'], floors)}" if verdict == "significant" else ""
        verdicts[verdict].append(f"{model_name(row, among)} ({score(row[column])}{at_layer(row)}{test})")
    return ", and ".join(f"{verdict} for {series(names)}" for verdict, names in verdicts.items() if names)


def tied_with(tied: Sequence[Record], among: Sequence[Record]) -> str:
    """Write a sentence on the models that tie with the first, or nothing."""
    first, *others = dict.fromkeys(model_name(row, among) for row in tied)
    return f" {series(others)} {'tie' if others[1:] else 'ties'} with {first}." if others else ""


def one_of(left: Sequence[Record], rows: Sequence[Record]) -> str:
    """Name the models that are `left` among the rows, by the shorter list."""
    out = [model_name(row, rows) for row in rows if row not in left]
    if len(out) < len(left) - 1:
        return f"any but {series(out)}" if out else "either" if len(rows) == 2 else f"any of the {len(rows)}"
    return series((model_name(row, rows) for row in left), last="or")


def resampled(rows: Sequence[Record], items: str = "items") -> str:
    """Name what the bootstrap drew for these best layers, with their targets where that differs."""
    units: dict[str, list[str]] = {}
    for row in rows:
        if unit := row["resampled_over"]:
            words = unit.replace("both", "both items and participants").replace("items", items)
            units.setdefault(words, []).append(target_name(row))
    return ", and over ".join(unit + f" for {every(on)}" * (len(units) > 1) for unit, on in units.items())


def units(designs: Sequence[Record]) -> str:
    """Name what some targets' tests take as independent, as in "groups of items"."""
    kinds = [name for unit, name in _UNITS.items() if any(design["unit"] == unit for design in designs)]
    if len(kinds) > 1:
        return f"each target's units ({series(kinds, last='or')})"
    return kinds[0] if kinds else "items"


def permuted(designs: Sequence[Record]) -> str:
    """End the words "permutations", unless a design's own sentence says what they move."""
    return " of the items" if all(design["permuted"] == "items" for design in designs) else ""


def n_orders(designs: Sequence[Record], permutations: int) -> str:
    """Count a test's permutations. Where few items have no more orders than that, all are tried."""
    counts = {
        f"all {math.factorial(design['n_items']):,}"
        if math.factorial(min(design["n_items"], 20)) <= permutations + 1 and design["permuted"] == "items"
        else f"{permutations:,}"
        for design in designs
    }
    return " or ".join(sorted(counts))
