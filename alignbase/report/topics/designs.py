"""What the tests on each target take as independent, and what is held constant."""

from collections.abc import Iterator

from alignbase.measures import declared_measures
from alignbase.measures.measure import Measure
from alignbase.queries.records import Record, grouped
from alignbase.report.prose import count, every, target_name
from alignbase.report.run import Run

ORDER = 0
TELLS_MANY_REGIONS = True
NAMES_WHOLE_MASKS = False


def _scored(run: Run) -> list[Record]:
    """Return the designs of the targets that some model has a score on, and whose items are tested."""
    views = "measure_best_layer", "time_peaks", "searchlight_peaks"
    designs = run.designs_of(
        row for view in views for row in run.read(view, columns="DISTINCT condition, target")
    )
    return [design for design in designs if not run.is_only_classified(design)]


def findings(run: Run) -> Iterator[str]:
    """A reader must know of any design that changes what a score or a test means."""
    changed = (row for row in _scored(run) if row["unit"] != "item" or row["held_constant"] or row["reason"])
    for (summary,), rows in grouped(changed, "summary").items():
        yield f"The design of {every(map(target_name, rows))}: {summary}"


def methods(run: Run) -> Iterator[str]:
    designs = [design for design in _scored(run) if not run.is_series(design)]
    if independent := [row for row in designs if row["unit"] == "item"]:
        of = f" of {every(map(target_name, independent))}" if len(independent) < len(designs) else ""
        yield f"The items{of} were taken to be independent."
    for rows in grouped(designs, "summary").values():
        yield from _design(every(map(target_name, rows)), rows[0], _measures_on(run, rows))


def _measures_on(run: Run, designs: list[Record]) -> list[Measure]:
    targets = {(design["condition"], design["target"]) for design in designs}
    rows = run.read("measure_best_layer", columns="DISTINCT condition, target, measure")
    names = {row["measure"] for row in rows if (row["condition"], row["target"]) in targets}
    return [measure for name, measure in declared_measures().items() if name in names]


def _design(names: str, design: Record, measures: list[Measure]) -> Iterator[str]:
    n_items = count(design["n_items"], "item")
    if design["unit"] == "stretch":
        yield f"The {n_items} of {names} were in order, and were resampled as {design['n_units']} stretches."
        if design["grouped_by"]:
            yield f"Their groups by {design['grouped_by']} were kept whole."
    elif design["unit"] == "group":
        by = f" by {design['grouped_by']}" if design["grouped_by"] else ""
        yield f"The {n_items} of {names} were resampled as {count(design['n_units'], 'group')}{by}."
    if design["n_copies"]:
        yield (
            f"Of them, {design['n_copies']:,} had the same vectors as another in some model, or nearly, and "
            "were grouped with it."
        )
    has_groups = design["compared_pairs"] != "all"
    if any(measure.target == "triplets" for measure in measures):
        if has_groups:
            yield f"The choices of {names} that had exactly two items of one group were left out."
        return
    if has_groups:
        yield f"The RDMs of {names} were compared only on the pairs of items {design['compared_pairs']}."
        if any(measure.target == "embeddings" for measure in measures):
            yield "The measures between vectors kept all pairs."
    if design["reason"]:
        remedy = ", so its distances were cross-validated over runs" if design["cross_validated"] else ""
        yield f"In {names}, {design['reason']}{remedy}."
    if design["held_constant"]:
        yield (
            f"To hold constant {design['held_constant']} in {names}, we classed the pairs of items "
            "accordingly, and gave every class the same mean in the participants' RDMs."
        )
        if design["held_constant"] != "the lag":
            but = ", except for the lag" if design["held_constant"].endswith("the lag") else ""
            yield f"We did the same in the models' RDMs{but}."
    if design["permuted"] != "items":
        moved = design["permuted"] if design["unit"] == "stretch" else f"of {design['permuted']}"
        yield f"The permutations for {names} were {moved}."
