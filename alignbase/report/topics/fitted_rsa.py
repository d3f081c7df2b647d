"""Feature-reweighted RSA and layer mixtures."""

from collections.abc import Iterator

from alignbase.labelled.items import pair_fold_counts
from alignbase.measures import declared_measures
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import p_statement, series
from alignbase.report.prose import (
    at_layer,
    every,
    model_name,
    percent,
    resampled,
    score,
    target_name,
    uncertainty,
    units,
)
from alignbase.report.run import Run

ORDER = 12
_PAIRING = "model", "input", "condition", "target"


def findings(run: Run) -> Iterator[str]:
    best = run.read("fitted_rsa_best_layer")
    weights = grouped(run.read("layer_weights", "weight > 0 AND depth IS NOT NULL"), *_PAIRING)
    for (measure, *_), rows in grouped(best, "measure", "condition", "target").items():
        joins_layers = declared_measures()[measure].joins_layers
        parts = []
        for row in rows:
            own = weights.get(tuple(row[name] for name in _PAIRING), []) if joins_layers else []
            parts.append(
                f"{model_name(row, best)} reaches r = {score(row['r'])}{at_layer(row)}{uncertainty(row)}"
                f"{_heaviest(own)}, against {score(row['plain_r'])} {_plain(joins_layers)}{_gain(row)}"
            )
        how = "a mixture of each model's layers" if joins_layers else "reweighted features"
        yield f"On held-out pairs of {target_name(rows[0])}, with {how}, {'; '.join(parts)}."


def _plain(joins_layers: bool) -> str:
    return "for its best single layer" if joins_layers else "without reweighting"


def _heaviest(weights: list[Record]) -> str:
    if not weights:
        return ""
    top = max(weights, key=lambda row: row["weight"])
    return f", with {percent(top['weight'], 0)} of the weight on layer {top['layer']}"


def _gain(row: Record) -> str:
    if row["p_gain"] is None:
        return ""
    return (
        f" (a significant gain, {p_statement(row['p_gain'])})"
        if row["p_gain"] < 0.05
        else " (no significant gain)"
    )


def methods(run: Run) -> Iterator[str]:
    if not (best := run.read("fitted_rsa_best_layer")):
        return
    measures = [
        measure for name, measure in declared_measures().items() if (name,) in grouped(best, "measure")
    ]
    designs = run.designs_of(best)
    methods = series(measure.description for measure in measures)
    yield f"Weights were fitted to {every(map(target_name, best))} by {methods}."
    if any(not measure.joins_layers for measure in measures):
        yield (
            "For reweighting, the target's distances were regressed on each feature's squared differences by "
            "ridge regression, with the weights shrunk toward those of the plain model and the penalty "
            "chosen by nested cross-validation. Weights could be negative."
        )
    if any(measure.joins_layers for measure in measures):
        yield "The mixture regressed them on the layers' z-scored RDMs, by non-negative least squares."
    yield (
        f"The {units(designs)} were held out in {series(map(_folds, designs), last='or')}. A score is "
        "Pearson's r on the pairs whose items were both held out, within each fold and averaged over folds."
    )
    if any(row["p"] is not None for row in best):
        yield (
            f"Its interval comes from {run.record['bootstrap']:,} bootstrap draws over "
            f"{resampled(best, units(designs))} of the jackknife's influence values, and its one-sided p "
            f"from draws over {units(designs)} alone. The variance of what is fitted was doubled, since "
            "folds train on each other."
        )


def _folds(design: Record) -> str:
    n_folds, repeats = pair_fold_counts(design["n_units"], design["n_items"])
    if design["unit"] == "stretch":
        return f"{n_folds} contiguous folds with gaps"
    return f"{n_folds} random folds" + (f", dealt {repeats} times" if repeats > 1 else "")
