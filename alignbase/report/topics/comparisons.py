"""Which models could be the best, and what the study can resolve."""

from collections.abc import Iterable, Iterator
from statistics import median

from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import WHOM
from alignbase.report.prose import every, one_of, score, target_name
from alignbase.report.run import Run

ORDER = 10
# Methods tell every kind of score first.
METHODS_ORDER = 17.5


def findings(run: Run) -> Iterator[str]:
    resolvable = grouped(
        run.read("planning", "measure = 'spearman'", "condition, target, resolvable"), "condition", "target"
    )
    leaders = grouped(run.read("leaders", "p_best IS NOT NULL"), "condition", "target")
    for target, rows in leaders.items():
        over = [name for name in ("_items", "_participants") if rows[0][f"could_be_best{name}"] is not None]
        names = {
            WHOM["p" + ending]: one_of([row for row in rows if row[f"could_be_best{ending}"]], rows)
            for ending in (["", *over] if len(over) == 2 else over or [""])
        }
        first, *others = dict.fromkeys(names.values())
        parts = "; ".join(f"for {whom}, {left}" for whom, left in names.items())
        left = f": {parts}" if others else f" {first}"
        text = f"On {target_name(rows[0])}, the best model by ρ could be{left}."
        if target in resolvable:
            typical = median(row["resolvable"] for row in resolvable[target])
            size = f"under about {score(typical)}" if typical < 1 else "as large as 1"
            text += f" A true difference {size} would often be missed."
        yield text
    if _is_out_though_level(run, leaders.values()):
        yield (
            "A model is ruled out as the best by one-sided tests against its own rivals, which are easier to "
            "pass. So it can be ruled out though no difference from the leader was detected."
        )


def _is_out_though_level(run: Run, targets: Iterable[list[Record]]) -> bool:
    """Whether some model is ruled out, though it does not differ significantly from its target's leader."""
    columns = "condition", "target", "model_a", "input_a", "model_b", "input_b"
    level = run.read("comparisons_both_ways", "measure = 'spearman' AND NOT significant", ", ".join(columns))
    pairs = grouped(level, *columns)
    return any(
        (top["condition"], top["target"], top["model"], top["input"], row["model"], row["input"]) in pairs
        for top, *others in targets
        for row in others
        if not row["could_be_best"]
    )


def methods(run: Run) -> Iterator[str]:
    tests = run.read(
        "measure_comparisons",
        "p IS NOT NULL",
        "condition, target, adjusted_difference, p_items, p_participants, n_tests",
    )
    if not tests:
        return
    has_layers = bool(run.read("measure_best_layer", "depth IS NOT NULL"))
    has_many = any(row["n_tests"] > 1 for row in tests)
    of_atlas = " and the regions of its atlas" if run.read("region_scores", "n_regions > 1") else ""
    yield (
        f"Models were compared{' at their best layers' * has_layers} by a paired bootstrap, two-sided"
        + f", with Holm's correction over the pairs of each target{of_atlas} [@holm1979]" * has_many
        + "."
    )
    if has_layers and tests[0]["adjusted_difference"] is not None:
        yield (
            "The selection bias of each best layer was first removed by data fission [@leiner2023], which "
            "estimates the score of the layer that such data would pick, a little under the true best."
        )
    if threefold := [row for row in tests if None not in (row["p_items"], row["p_participants"])]:
        where = every(map(target_name, threefold))
        which = "Each test" if len(threefold) == len(tests) else f"On {where}, each test"
        yield (
            f"{which} was made for {WHOM['p']} (p); for {WHOM['p_items']} (p_items); and for "
            f"{WHOM['p_participants']} (p_participants)."
        )
    yield (
        "A model was ruled out as the best if a rival was ahead of it in a one-sided test"
        + f", with Bonferroni's correction over its rivals{of_atlas and ' and any regions'}" * has_many
        + "."
    )
    if run.read("planning", columns="DISTINCT measure"):
        yield "Resolvable differences are those that one two-sided t test at 0.05 finds with 80% power."
