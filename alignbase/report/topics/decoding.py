"""Decoding and classification, fits that are trained on another target, and the matrix of times."""

from collections.abc import Iterator

from alignbase.measures import declared_measures
from alignbase.measures.decoding import CLASSIFICATION, DECODING
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import p_statement, series
from alignbase.report.fold_methods import fold_scheme, held_out_unit, penalty_choice, whose
from alignbase.report.prose import (
    at_layer,
    count,
    every,
    fitted_target,
    model_name,
    one_of,
    percent,
    resampled,
    score,
    target_name,
    units,
)
from alignbase.report.run import Run

ORDER = 16


def findings(run: Run) -> Iterator[str]:
    best = run.read("decoding_best_layer")
    leaders = grouped(
        run.read("measure_leaders", f"measure = '{DECODING.name}' AND p_best IS NOT NULL"),
        "condition",
        "target",
    )
    for (measure, *target), rows in grouped(best, "measure", "condition", "target").items():
        source = fitted_target(rows[0])
        if run.holds_out_runs(rows[0]):
            source += ", in held-out runs of the same items"
        if measure == CLASSIFICATION.name:
            parts = (
                f"the {row['n_classes']} classes of {model_name(row, best)} is {_accuracy(row)}, where "
                f"chance is {percent(row['chance'], 1)}"
                for row in rows
            )
            yield f"From {source}, the balanced accuracy for {'; for '.join(parts)}."
            continue
        each = series(f"{_accuracy(row)} for {model_name(row, best)}{at_layer(row)}" for row in rows)
        text = f"From {source}, the pairwise accuracy of decoding is {each}. Chance is 50%."
        if rivals := leaders.get(tuple(target)):
            left = [row for row in rivals if row["could_be_best"]]
            text += f" The best decoded could be {one_of(left, rivals)}."
        yield text
    peaks = run.read("generalization_peaks", "is_best")
    for (measure, *_), rows in grouped(peaks, "measure", "condition", "target").items():
        parts = (f"{model_name(row, peaks)} {_matrix(run, row)}" for row in rows)
        yield (
            f"Across training and testing times on {fitted_target(rows[0])}, by "
            f"{declared_measures()[measure].description}, {'; '.join(parts)}."
        )


def _accuracy(row: Record) -> str:
    details = []
    if row["ci_low"] is not None:
        details.append(f"95% interval {percent(row['ci_low'], 1)} to {percent(row['ci_high'], 1)}")
    if row["p"] is not None:
        details.append(p_statement(row["p"]))
    return percent(row["accuracy"], 1) + (f" ({', '.join(details)})" if details else "")


def _matrix(run: Run, row: Record) -> str:
    value = percent(row["score"], 1) if row["chance"] else score(row["score"])
    text = (
        f"peaks at {value} in layer {row['layer']}, trained at {run.time(row, row['training_time'])} and "
        f"tested at {run.time(row, row['testing_time'])}"
    )
    if row["p"] is None:
        return text
    if not row["n_significant"]:
        return f"{text}, and is significant in no cell"
    text += f", and is significant in {row['n_significant']:,} of {count(row['n_cells'], 'cell')}"
    lag = run.time(row, row["longest_lag"] or 0).removeprefix("time ")
    return text + (f", whose times differ by up to {lag}" if row["longest_lag"] else "")


def methods(run: Run) -> Iterator[str]:
    best = run.read("decoding_best_layer")
    timed = run.read("time_peaks", f"measure IN ('{DECODING.name}', '{CLASSIFICATION.name}')")
    if best or timed:
        yield from _decoders(run, best + timed)
    if any(row["p"] is not None for row in best):
        asked = run.settings["decoding"]
        is_by_run = asked["across"] == "runs"
        drawn = (
            "runs"
            if is_by_run
            else units([{"unit": held_out_unit(asked, own)} for own in run.designs_of(best)])
        )
        yield (
            f"Intervals of accuracies come from {run.record['bootstrap']:,} bootstrap draws of influence "
            f"values over {resampled(best, drawn)}, and one-sided p-values from draws over {drawn} alone."
        )
        if "split" not in asked:
            yield "Since the folds train on each other, that variance was doubled."
    yield from _transfers(run)


def _decoders(run: Run, rows: list[Record]) -> Iterator[str]:
    asked = run.settings["decoding"]
    designs = run.designs_of(rows)
    if asked["across"] == "runs":
        scheme = "on single trials, with each run held out in turn"
        chosen = "by leaving out whole runs"
    else:
        scheme = fold_scheme(asked, rows, designs)
        chosen = penalty_choice(asked, designs)
    yield (
        f"Decoders were ridge regressions from {whose(run, rows)} channels in "
        f"{every(map(target_name, rows))}, {scheme}."
    )
    unchecked = (own["name"] for own in run.settings["targets"] if own.get("serial") is False)
    if (names := every(unchecked)) and any(row["measure"] == CLASSIFICATION.name for row in rows):
        yield (
            f"The order of the rows of {names} was declared to mean nothing, so the classes were not checked "
            "against a drift within runs."
        )
    if asked.get("standardize"):
        yield f"Their channels and outputs were z-scored on the training {asked['across']}."
    if len(asked["penalty"]) == 1:
        yield f"Their penalty was fixed at {asked['penalty'][0]:g}."
    else:
        yield f"One penalty for all outputs was chosen within the training {asked['across']}, {chosen}."
    by_measure = grouped(rows, "measure")
    if vectors := by_measure.get((DECODING.name,)):
        yield (
            f"They predicted the vectors of {every(row['model'] for row in vectors)} [@pereira2018]. "
            "Pairwise accuracy is how often an item's vector correlated more with its own prediction than "
            "with that of another item of the fold, with the training mean taken off both; chance is one "
            "half."
        )
    if classes := by_measure.get((CLASSIFICATION.name,)):
        yield (
            f"For {every(row['model'] for row in classes)}, they predicted each class's z-scored indicator, "
            "and the highest gave the class. Balanced accuracy is the mean of the classes' recalls; chance "
            "is one over the number of classes."
        )


def _transfers(run: Run) -> Iterator[str]:
    trained = run.with_atlases(run.sql(f"FROM trained_targets WHERE run_id = {run.id} ORDER BY ALL"))
    if pairs := every(
        f"on {row['trained_on']} for {target_name(row)}"
        if "large_atlas" not in row
        else f"on their namesakes for {target_name(row)}"
        for row in trained
    ):
        across = run.settings.get("decoding", {}).get("across", "items")
        left_out = (
            "any run of the same number" if across == "runs" else "the held-out items or their relatives"
        )
        yield (
            f"The fits were trained {pairs}, without {left_out}, and each side was centred on its own mean. "
            f"Their variance was the larger of that over the tested and that over the training {across}."
        )
    if cells := run.read("generalization_peaks"):
        yield (
            f"On {every(map(target_name, cells))}, the fit of each time point was also tested at every other "
            "[@king2014]"
            + (", with the bootstrap's maximum t over cells and layers" if cells[0]["p"] is not None else "")
            + "."
        )
