"""Encoding models, and their unique variances."""

from collections.abc import Iterator

from alignbase.queries.records import Record, grouped
from alignbase.queries.stored_arrays import transform_of
from alignbase.queries.wording import series
from alignbase.report.fold_methods import averaged_over, fold_scheme, held_out_unit, penalty_choice, whose
from alignbase.report.prose import (
    at_layer,
    count,
    every,
    fitted_target,
    highest,
    model_name,
    one_of,
    percent,
    resampled,
    score,
    scores_by_verdict,
    significance,
    target_name,
    tied_with,
    uncertainty,
    units,
)
from alignbase.report.run import Run

ORDER = 15


def findings(run: Run) -> Iterator[str]:
    best = run.read("encoding_best_layer")
    leaders = grouped(
        run.read("measure_leaders", "measure = 'encoding' AND p_best IS NOT NULL"), "condition", "target"
    )
    ranks = grouped(run.read("encoding_vs_rsa", "rsa_rank = 1"), "condition", "target")
    for target, rows in grouped(best, "condition", "target").items():
        top = (tied := highest(rows, "r"))[0]
        parts = [
            f"As an encoding model of {fitted_target(top)}, {model_name(top, best)} reaches"
            f"{' the highest score,' * (len(rows) > 1)} r = {score(top['r'])}{at_layer(top)}"
            f"{uncertainty(top, run.floors)}."
        ]
        if top["normalized_r"] is not None:
            parts.append(f"That is {percent(top['normalized_r'], 0)} of the noise ceiling.")
        pooled = f", counted over {top['n_participants']:,} participants" if top["n_participants"] > 1 else ""
        parts.append(
            f"It predicts {top['n_significant']:,} of {count(top['n_scored'], 'channel')} "
            f"significantly{pooled}." + tied_with(tied, best)
        )
        if top["identification"]:
            parts.append(
                f"Its predictions identify {percent(top['identification'], 1)} of pairs of items, where "
                "chance is 50%."
            )
        if others := [row for row in rows if row not in tied]:
            parts.append(f"Otherwise r is {scores_by_verdict(others, best, 'r', run.floors)}.")
        if target in leaders:
            left = [row for row in leaders[target] if row["could_be_best"]]
            parts.append(f"The best predictor could be {one_of(left, leaders[target])}.")
        if len(rows) > 1 and target in ranks and all(row["encoding_rank"] > 1 for row in ranks[target]):
            by_rsa = series(model_name(row, best) for row in ranks[target])
            parts.append(f"Of the encoding models, RSA ranks {by_rsa} first instead.")
        yield " ".join(parts)
    controlled = run.read("encoding_controlled", "is_best")
    for rows in grouped(controlled, "condition", "target", "controls").values():
        parts = [
            _unique(f"{model_name(row, controlled)}, layer {row['layer']}", row, row["p_best"])
            for row in rows
        ]
        yield f"On {fitted_target(rows[0])}, the held-out R² beyond {rows[0]['controls']} is {series(parts)}."
    for first, *others in grouped(run.read("banded_ridge"), "condition", "target", "models").values():
        if first["reason"]:
            yield f"On {target_name(first)}, there is no joint fit of {first['models']}: {first['reason']}."
        else:
            parts = [_unique(row["band"], row, row["p"]) for row in (first, *others)]
            yield (
                f"On {fitted_target(first)}, banded ridge regression on {first['models']} adds a held-out "
                f"R² of {percent(first['total_r2'], 2)}. The unique parts are {series(parts)}."
            )
    if controlled or run.read("banded_ridge", "total_r2 IS NOT NULL"):
        tests = ", and their tests hold for new items" if run.record["bootstrap"] else ""
        yield (
            f"These R² are gains over predicting the training mean{tests}. The "
            "tables' column r2 is set against each held-out fold's own mean instead, so it is lower."
        )


def _unique(name: str, row: Record, p: float | None) -> str:
    verdict = significance(p)
    if p is not None and p < 0.05 and row["unique_r2"] <= 0:
        verdict = "no gain, though what is left of it predicts significantly"
    return f"{percent(row['unique_r2'], 2)} for {name} ({verdict})"


def methods(run: Run) -> Iterator[str]:
    best = [row for row in run.read("encoding_best_layer") if not run.is_series(row)]
    if fitted := best + run.read("time_peaks", "measure = 'encoding'"):
        yield from _fitting(run, fitted)
    if best:
        yield from _testing(run, best)
    for (controls,), rows in grouped(
        run.read("encoding_controlled", "unique_r2 IS NOT NULL"), "controls"
    ).items():
        yield f"On {every(map(target_name, rows))}, each layer was also fitted together with {controls}."
    for (models,), rows in grouped(run.read("banded_ridge", "unique_r2 IS NOT NULL"), "models").items():
        yield f"On {every(map(target_name, rows))}, the models {models} were fitted together."
    if any(
        run.read(view, "p IS NOT NULL AND residual_r IS NOT NULL")
        for view in ("encoding_controlled", "banded_ridge")
    ):
        yield (
            "To test a model's unique variance, the other models were regressed out of its features and of "
            "the responses within the training data, and the held-out correlation between what was left of "
            "the responses and its prediction was tested against 0, one-sided, apart from the other models' "
            "own predictions. The smaller of that p and the p of the R² itself is reported."
        )


def _fitting(run: Run, fitted: list[Record]) -> Iterator[str]:
    asked = run.settings["encoding"]
    designs = run.designs_of(fitted)
    yield (
        f"As encoding models, each layer of {every(row['model'] for row in fitted)} predicted each "
        f"channel of {every(map(target_name, fitted))} by ridge regression with an intercept, "
        f"{fold_scheme(asked, fitted, designs)}."
    )
    if by_runs := every(target_name(design) for design in designs if (design["intercepts"] or 1) > 1):
        yield f"For {by_runs}, each set of runs had an intercept of its own."
    own = {row["model"]: run.settings["models"][row["model"]] for row in fitted}
    default = {name: transform_of(run.settings, x)[1] or len(x["columns"]) > 1 for name, x in own.items()}
    if scaled := [name for name in own if asked.get("standardize", default[name])]:
        yield f"The features of {every(scaled)} were z-scored on the training items."
    if len(asked["penalty"]) == 1:
        yield f"The penalty was fixed at {asked['penalty'][0]:g}."
    else:
        how = penalty_choice(asked, designs)
        among = f" among {every(f'{each:g}' for each in asked['penalty'])}" if asked["penalty"] else ""
        yield f"Each channel's penalty was chosen{among} within the training items, {how}."
    yield (
        "A layer's score is Pearson's r between predicted and measured responses within each fold, averaged "
        f"over {averaged_over(run, fitted)}."
    )
    if in_order := every(target_name(design) for design in designs if design["gap"]):
        yield f"For {in_order}, both first lost their linear trend over the fold."


def _testing(run: Run, best: list[Record]) -> Iterator[str]:
    asked = run.settings["encoding"]
    held_out = [{"unit": held_out_unit(asked, design)} for design in run.designs_of(best)]
    unit = series((design["unit"] for design in held_out), last="or")
    drawn = units(held_out)
    yield (
        f"Channels were tested against the spread over {drawn} and that of permuted items, with the false "
        f"discovery rate [@benjamini1995] controlled over {whose(run, best)} channels and layers."
    )
    if any(row["ceiling"] is not None for row in best):
        yield (
            "Repeated trials were averaged. A channel's noise ceiling is the root of the share of those "
            "means' variance that is due neither to trial noise nor to the runs' offsets."
        )
    if run.read("measure_best_layer", "measure = 'encoding-rsa'"):
        yield (
            "For RSA on the predictions, the RDMs of the predicted and the measured responses were "
            "correlated within each fold."
        )
    if any(row["identification"] for row in best):
        yield (
            "Identification accuracy is how often a held-out item's pattern correlated more with its own "
            "prediction than with that of another item of the fold, with the training mean taken off both."
        )
    if any(row["p"] is not None for row in best):
        crossed = ", whose variance is doubled for r and R² since folds train on each other"
        yield (
            f"Intervals and comparisons of encoding scores come from {run.record['bootstrap']:,} bootstrap "
            f"draws over {resampled(best, drawn)}. A score's one-sided p comes from draws over {drawn} "
            "alone, and a best layer's is that of the maximum over layers. Such a draw reweights each "
            f"held-out {unit}'s influence on the score{crossed * ('split' not in asked)}."
        )
    unique = run.read("encoding_controlled", "unique_r2 IS NOT NULL") + run.read(
        "banded_ridge", "unique_r2 IS NOT NULL"
    )
    if not all(map(run.is_series, unique)):
        yield (
            "Unique variance is the held-out R² that a banded ridge regression [@nunezelizalde2019] loses "
            "without one model. Each channel averaged over weightings of the models' kernels and over "
            "penalties, by their evidence in the training items and a prior learnt there from a sample of "
            "about 1,000 channels at most."
        )
