"""A methods paragraph, from the settings and rows of the run. What did not run is not mentioned."""

import math
from collections.abc import Iterator

from alignbase.labelled.items import FEWER_PERMUTATIONS
from alignbase.measures import declared_measures
from alignbase.measures.between_rdms import PRIMARY
from alignbase.measures.measure import RSA, Measure
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import series
from alignbase.report import audit, topics
from alignbase.report.credits import credits
from alignbase.report.model_methods import extraction, model_rdms, model_words, preprocessing
from alignbase.report.prose import count, every, n_orders, permuted, resampled, target_name, units
from alignbase.report.run import Run
from alignbase.report.target_methods import model_targets, selection, target_rdms
from alignbase.report.timeline_methods import timeline_sentences


def methods(run: Run) -> str:
    """Return the paragraph, with its citations as marks for `citations.cited`."""
    return " ".join([*(audit.methods(run) if run.is_audit else _alignment(run)), *credits(run)])


def _alignment(run: Run) -> Iterator[str]:
    whole = run.read("measure_scores", "score IS NOT NULL")
    others = run.read("time_peaks", "score IS NOT NULL") + run.read("searchlight_peaks", "is_best")
    if not (found := whole + [{"measure": PRIMARY.name} | row for row in others]):
        yield "No model was scored against a target."
        return
    scored, on = grouped(found, "model"), grouped(found, "condition", "target")
    models = [row for row in run.read("study_models") if (row["model"],) in scored]
    targets = [row for row in run.read("study_targets") if (row["condition"], row["target"]) in on]
    used = (measure.method for measure in sorted(map(_measure, found), key=lambda measure: measure.order))
    timed = [row for row in found if run.is_series(row)]
    of_items = [row for row in found if not run.is_series(row)]
    sizes = [
        _sizes(rows, "n_items", noun) for rows, noun in ((of_items, "items"), (timed, "samples")) if rows
    ]
    yield (
        f"We compared {every(model_words(run, row) for row in models)} with "
        f"{count(len(targets), 'target')} by {series(used)}, on {series(sizes)}."
    )
    if len(inputs := sorted({row["input"] for row in found} - {"precomputed"})) > 1:
        yield f"The models' inputs were {every(f'“{name}”' for name in inputs)}, each scored by itself."
    for row in (as_targets := list(model_targets(run, targets))):
        shown = f" on the {row['input']} input" * (row["input"] != "precomputed")
        yield f"The target {target_name(row)} was layer {row['layer']} of {model_words(run, row)}{shown}."
    models = list(({row["model"]: row for row in [*models, *as_targets]}).values())
    yield from timeline_sentences(run, models, timed)
    yield from preprocessing(run, models, found + as_targets)
    yield from extraction(run, models, found + as_targets)
    yield from _layer_counts(run)
    yield from selection(targets)
    with_rdms = [row for row in found if not _measure(row).fitted_by]
    if with_rdms:
        yield from model_rdms(run, models)
        on = grouped((row for row in with_rdms if _measure(row).method == RSA), "condition", "target")
        yield from target_rdms(run, [row for row in targets if (row["condition"], row["target"]) in on])
    if scores := [row for row in whole if _measure(row).method == RSA]:
        yield from _scoring(run, targets, scores)
        yield from _inference(run, scores)
    yield from topics.sentences("methods", run)


def _layer_counts(run: Run) -> Iterator[str]:
    """Say among how many layers each best one was picked."""
    rows = run.sql(
        "SELECT model, max(layer) AS n FROM (FROM measure_scores UNION ALL BY NAME FROM time_peaks) "
        f"WHERE {run.condition} GROUP BY model HAVING n > 1 ORDER BY min(position)"
    )
    if sizes := [f"{n} for {every(x['model'] for x in own)}" for (n,), own in grouped(rows, "n").items()]:
        yield f"The number of layers was {'; '.join(sizes)}."


def _sizes(rows: list[Record], column: str, noun: str) -> str:
    """Write a column's value, with the targets where they differ in it."""
    groups: dict[str, list[str]] = {}
    for own in grouped(rows, "condition", "target").values():
        least, most = (pick(row[column] for row in own) for pick in (min, max))
        size = f"{least:,}" + f" to {most:,}" * (most > least)
        groups.setdefault(size, []).append(target_name(own[0]))
    return every(f"{size} {noun}" + f" for {every(on)}" * (len(groups) > 1) for size, on in groups.items())


def _scoring(run: Run, targets: list[Record], scores: list[Record]) -> Iterator[str]:
    on = grouped(scores, "condition", "target")
    pooled = {row["n_participants"] > 1 for row in targets if (row["condition"], row["target"]) in on}
    against = "the target's" if pooled == {False} else "the mean of the participants' RDMs"
    against += ", or the target's only one" * (len(pooled) > 1)
    spearman = [row for row in scores if _measure(row) is PRIMARY]
    sparse = [row for row in spearman if row["n_pairs"] != math.comb(row["n_items"], 2)]
    if sparse:
        shares = (
            f"{_sizes(rows, 'n_pairs', 'of')} {math.comb(rows[0]['n_items'], 2):,} for {target_name(rows[0])}"
            for rows in grouped(spearman, "condition", "target").values()
        )
        yield (
            f"A layer's score is Spearman's ρ between its RDM and {against}, on the pairs of items that "
            f"both have ({'; '.join(dict.fromkeys(shares))})."
        )
    elif spearman:
        yield f"A layer's score is Spearman's ρ between the upper triangles of its RDM and of {against}."
    if measures := [_described(run, row) for row in scores if _measure(row) is not PRIMARY]:
        yield f"Layers were{' also' * bool(spearman)} scored by {series(measures)}."
    if True in pooled and (
        names := series(measure.label for measure in map(_measure, scores) if measure.takes_vectors)
    ):
        yield f"For {names}, a group's score is the mean of its participants' scores."
    pairings = grouped(
        run.read("measure_scores", columns="measure, model, input, condition, target"), "measure"
    )
    fewer = (
        _measure(rows[0]) for rows in pairings.values() if len(rows) < len(pairings.get((PRIMARY.name,), ()))
    )
    if names := series(measure.label for measure in fewer if measure.method == RSA):
        yield f"Ready-made RDMs have no features, and so no score by {names}."


def _measure(row: Record) -> Measure:
    return declared_measures()[row["measure"]]


def _described(run: Run, row: Record) -> str:
    return _measure(row).description.format(**run.settings["inference"])


def _where(run: Run, rows: list[Record]) -> str:
    return every(f"{target_name(row)} ({_described(run, row)})" for row in rows)


def _inference(run: Run, scores: list[Record]) -> Iterator[str]:
    permutations, draws = run.record["permutations"], run.record["bootstrap"]
    best = [row for row in run.read("measure_best_layer") if _measure(row).method == RSA]
    large = [row for row in best if row["inference"] == "large-sample"]
    ordinary = [row for row in best if row["inference"] != "large-sample"]
    has_layers = any(row["depth"] is not None for row in best)
    restricted = grouped((row for row in run.designs if row["permuted"] != "items"), "condition", "target")
    if permutations and (own := [row for row in large if (row["condition"], row["target"]) in restricted]):
        yield (
            f"On {_where(run, own)}, one-sided p-values come from {min(permutations, FEWER_PERMUTATIONS):,} "
            "permutations [@mantel1967]."
        )
    if permutations and (
        own := [row for row in large if (row["condition"], row["target"]) not in restricted]
    ):
        yield (
            f"On {_where(run, own)}, one-sided p-values come from {permutations:,} draws of the permutation "
            "null, in which the items' mean distances were permuted and the rest of each RDM entered by its "
            "moments [@kaziaoual1995]."
        )
    if large and draws:
        yield (
            f"On {_where(run, large)}, 95% intervals come from {draws:,} bootstrap draws over "
            f"{resampled(large, units(run.designs_of(large)))}, linearised by each item's influence function "
            "and the jackknife over participants."
        )
    if permutations and (tested := [row for row in ordinary if row["p"] is not None]):
        orders = n_orders(run.designs_of(tested), permutations)
        yield (
            f"{'Other one' if large else 'One'}-sided p-values come from {orders} "
            f"permutations{permuted(run.designs_of(tested))} [@mantel1967]"
            + "; a best layer's is that of the maximum over the model's layers" * has_layers
            + "."
        )
        yield from filter(None, dict.fromkeys(_measure(row).remark for row in tested))
    if draws and (over := resampled(ordinary, units(run.designs_of(ordinary)))):
        yield (
            f"The {'other ' * bool(large)}95% intervals come from {draws:,} bootstrap draws over {over} "
            "[@schutt2023]" + "; those of best layers allow for the picking of the layer" * has_layers + "."
        )
    untested = {
        "p-values": all(row["p"] is None for row in scores),
        "intervals": all(row["ci_low"] is None for row in scores),
    }
    if skipped := [name for name, is_skipped in untested.items() if is_skipped]:
        yield f"No resampling {' or '.join(skipped)} were computed for the scores."
    if run.read("noise_ceilings", "lower IS NOT NULL"):
        yield (
            "Noise ceilings [@nili2014] compare each participant with the pooled others (lower) and with all "
            "pooled (upper), and bound the mean of per-participant scores."
        )
    if run.read("noise_ceilings", "p IS NOT NULL"):
        yield "The participants' agreement was tested by permuting each one's items."
