"""An atlas's regions, of which there may be hundreds."""

from collections.abc import Iterator

from alignbase.labelled.items import FEWER_PERMUTATIONS, MANY_REGIONS
from alignbase.measures import declared_measures, measure_label
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import p_statement, series
from alignbase.report.names import isolated
from alignbase.report.prose import (
    at_layer,
    every,
    fitted_target,
    model_name,
    named_regions,
    percent,
    score,
    side_name,
)
from alignbase.report.run import Run

ORDER = 5
TELLS_MANY_REGIONS = True


def findings(run: Run) -> Iterator[str]:
    """Yield one paragraph for each atlas whose regions are too many to tell one by one."""
    scores = run.read("region_scores", f"n_regions > {MANY_REGIONS}")
    for rows in grouped(scores, "condition", "atlas").values():
        sentences = []
        for (measure,), of_measure in grouped(rows, "measure").items():
            models = (_model(run, own, of_measure) for own in grouped(of_measure, "model", "input").values())
            sentences.append(
                f"In {fitted_target(of_measure[0])}, by {measure_label(measure)}: {'; '.join(models)}."
            )
        if any(row["p"] is not None for row in rows):
            sentences.append("Each p is corrected over the regions and the model's layers.")
        yield " ".join(
            [*sentences, *_comparisons(run, rows), *_controlled(run, rows), *_joint_fits(run, rows)]
        )


def _model(run: Run, own: list[Record], among: list[Record]) -> str:
    top = max(own, key=lambda row: row["score"])
    test = "" if top["p"] is None else f", {p_statement(top['p'], run.floors)}"
    peak = f"{score(top['score'])}{at_layer(top)}{test}"
    text = f"{model_name(top, among)} is highest in {isolated(top['target'])} ({peak})"
    if top["p"] is None:
        return text
    found = [row for row in own if row["p"] is not None and row["p"] < 0.05]
    if not found:
        return f"{text} and significant in none"
    return f"{text} and significant in {named_regions(found)}"


def _on_regions(run: Run, view: str, where: str, regions: list[Record]) -> list[Record]:
    targets = grouped(regions, "condition", "target")
    return [row for row in run.read(view, where) if (row["condition"], row["target"]) in targets]


def _comparisons(run: Run, regions: list[Record]) -> Iterator[str]:
    if not (tests := _on_regions(run, "comparisons_both_ways", "p IS NOT NULL", regions)):
        return
    ahead = [row for row in tests if row["significant"] and row["adjusted_difference"] > 0]
    leads = []
    for (measure, *_), own in grouped(ahead, "measure", "model_a", "input_a", "model_b", "input_b").items():
        first, second = (side_name(own[0], side, regions) for side in "ab")
        leads.append(f"{first} is ahead of {second} in {named_regions(own)} by {measure_label(measure)}")
    found = series(leads) or "no difference between models was detected"
    yield f"After Holm's correction over pairs of models and regions, {found}."


def _controlled(run: Run, regions: list[Record]) -> Iterator[str]:
    for view, what in (("controlled_scores", "the partial ρ"), ("encoding_controlled", "the held-out R²")):
        tests = _on_regions(run, view, "p_best IS NOT NULL", regions)
        for (controls,), rows in grouped(tests, "controls").items():
            found = (
                f"for {model_name(own[0], regions)} in "
                + named_regions([row for row in own if row["p_best"] < 0.05])
                for own in grouped(rows, "model", "input").values()
            )
            yield f"Given {controls}, {what} is significant {series(found)}."


def _joint_fits(run: Run, regions: list[Record]) -> Iterator[str]:
    bands = _on_regions(run, "banded_ridge", "p IS NOT NULL", regions)
    for (models,), rows in grouped(bands, "models").items():
        found = (
            f"for {band} in {named_regions([row for row in own if row['p'] < 0.05])}"
            for (band,), own in grouped(rows, "band").items()
        )
        yield f"In banded ridge regression on {models}, the unique R² is significant {series(found)}."
    parts = _on_regions(run, "variance_partitions", "n_models = 1 AND variance IS NOT NULL", regions)
    for (models,), rows in grouped(parts, "models").items():
        tops = (max(own, key=lambda row: row["variance"]) for own in grouped(rows, "part").values())
        found = (
            f"{percent(top['variance'], 1)} is {top['part']} (in {isolated(top['target'])})" for top in tops
        )
        yield f"In the partition of the RDMs' variance among {models}, at most {series(found)}."


def methods(run: Run) -> Iterator[str]:
    if not (tested := run.read("region_scores", "n_regions > 1 AND p IS NOT NULL")):
        return
    atlases = every(isolated(row["atlas"]) for row in tested)
    n_orders = min(run.record["permutations"], FEWER_PERMUTATIONS)
    draws = series(
        "the bootstrap's draws for held-out scores"
        if declared_measures()[row["measure"]].is_held_out
        else f"{n_orders:,} permutations"
        for row in tested
    )
    yield (
        f"Over the regions of {atlases}, the tests against chance were corrected by the maximum of the "
        f"standardised statistic [@nichols2002], in {draws}."
    )
    views = "controlled_scores", "encoding_controlled", "banded_ridge"
    if any(_on_regions(run, view, "p IS NOT NULL", tested) for view in views):
        yield "Tests beyond controls and of unique variance have Bonferroni's correction over them."
