"""Encoding models of stories and films."""

import json
from collections.abc import Iterator

from alignbase.queries.records import Record, grouped
from alignbase.queries.stored_arrays import transform_of
from alignbase.queries.wording import series
from alignbase.report.fold_methods import averaged_over, whose
from alignbase.report.prose import count, every, highest, model_name, resampled, score, target_name
from alignbase.report.run import Run
from alignbase.report.target_methods import target_settings

ORDER = 16
METHODS_ORDER = 14
_RESAMPLED = {
    "lanczos": "by a three-lobed Lanczos filter over the events' middles",
    "overlap": "by each event's overlap with a sample",
    "onset": "as impulses at the events' onsets",
}
_CEILINGS = {
    "repeats": "the root of the share of its variance that is the same in all repeats",
    "inter-subject correlation": "its correlation with the other participants' mean, which a model can beat",
}


def findings(run: Run) -> Iterator[str]:
    best = run.read("series_best_layer")
    delays = grouped(
        run.read("encoding_delays", "is_best AND r IS NOT NULL"), "model", "input", "condition", "target"
    )
    for rows in grouped(best, "condition", "target").values():
        top = highest(rows, "r")[0]
        if top["detrended_r"] is not None and top["r"] - top["detrended_r"] > max(top["r"] / 4, 0.01):
            yield (
                f"On {target_name(top)}, part of the best score rests on slow drifts: without each fold's "
                f"linear trend, {model_name(top, best)} has r = {score(top['detrended_r'])}."
            )
        own = delays.get((top["model"], top["input"], top["condition"], top["target"]), [])
        if len(own) > 1:
            peak = highest(own, "r")[0]
            yield (
                f"On {target_name(top)}, the single delay at which {model_name(top, best)} predicts best is "
                f"{peak['delay']:g} s (r = {score(peak['r'])})."
            )


def methods(run: Run) -> Iterator[str]:
    if not (best := run.read("series_best_layer")):
        return
    scored = grouped(best, "condition", "target")
    targets = run.sql(
        "SELECT * EXCLUDE (job_key) FROM series_targets JOIN targets USING (run_id, condition, target) "
        "JOIN (SELECT run_id, condition, target, n_folds, n_units FROM designs) "
        f"USING (run_id, condition, target) WHERE run_id = {run.id} ORDER BY condition, target"
    )
    targets = [row for row in run.with_atlases(targets) if (row["condition"], row["target"]) in scored]
    yield from _recordings(run, targets)
    yield from _resampling(run, best, targets)
    yield from _fitting(run, best, targets)
    yield from _testing(run, best, targets)


def _recordings(run: Run, targets: list[Record]) -> Iterator[str]:
    for rows in grouped(targets, "n_participants", "n_samples", "interval", "n_runs", "high_pass").values():
        first = rows[0]
        settings = target_settings(run, first)
        averaged = (
            f", each the mean of {settings['decimate']} recorded ones" if settings.get("decimate") else ""
        )
        drifts = (
            f" lost its drifts below {first['high_pass']:g} Hz (a cosine basis), and"
            if first["high_pass"]
            else ""
        )
        yield (
            f"For {every(map(target_name, rows))}, {count(first['n_participants'], 'participant')} had "
            f"{first['n_samples']:,} samples {first['interval']:g} s apart{averaged}, in "
            f"{count(first['n_runs'], 'run')}. Within each run, each channel{drifts} was z-scored."
        )
        if settings.get("repeats"):
            yield "A participant's repeats of one run were averaged."
        if starts := _starts(settings.get("start")):
            yield f"A run's first sample was taken at {starts} s of its timeline."


def _starts(given: list[float] | dict[str, float] | None) -> str:
    times = given.values() if isinstance(given, dict) else given or ()
    return series((f"{time:g}" for time in times), last="or")


def _resampling(run: Run, best: list[Record], targets: list[Record]) -> Iterator[str]:
    steps = run.sql(
        "SELECT DISTINCT model, json_extract_string(parameters, 'resampling') AS resampling "
        "FROM encoding_fits JOIN job_inputs USING (run_id, job_key) "
        "JOIN (SELECT run_id, job_key AS made_by, kind, parameters FROM jobs) USING (run_id, made_by) "
        f"WHERE run_id = {run.id} AND kind = 'delay-features' ORDER BY ALL"
    )
    for (resampling,), rows in grouped(steps, "resampling").items():
        models = every(row["model"] for row in rows)
        yield f"The features of {models} were resampled to the samples' times {_RESAMPLED[resampling]}."
    by_delays = grouped(targets, "delays")
    for (text,), rows in by_delays.items():
        delays = json.loads(text)
        listed = f"{len(delays)} delays from {delays[0]:g} to {delays[-1]:g}"
        if len(delays) <= 8:
            listed = f"{'delays' if delays[1:] else 'a delay'} of {every(f'{delay:g}' for delay in delays)}"
        where = f" for {every(map(target_name, rows))}" if len(by_delays) > 1 else ""
        yield f"They were taken at {listed} s{where}, and never across the edge of a timeline's run."


def _folds(target: Record, asked: Record) -> str:
    if asked["test_runs"]:
        return f"tested on the held-out run{'s' * (len(asked['test_runs']) > 1)} {every(asked['test_runs'])}"
    if target["whole_runs"]:
        return f"in {target['n_folds']} folds of whole runs"
    gap = target["gap_seconds"]
    return f"in {target['n_folds']} contiguous folds, without training on the {gap:g} s on each side"


def _fitting(run: Run, best: list[Record], targets: list[Record]) -> Iterator[str]:
    asked = run.settings["encoding"]
    for (folds,), rows in grouped((row | {"folds": _folds(row, asked)} for row in targets), "folds").items():
        yield (
            f"Each layer predicted each channel of {every(map(target_name, rows))} by ridge regression with "
            f"an intercept for each run, {folds}."
        )
    models = {row["model"]: run.settings["models"][row["model"]] for row in best}
    is_scaled = {
        name: asked.get("standardize", transform_of(run.settings, own)[1]) for name, own in models.items()
    }
    if scaled := every(name for name in models if is_scaled[name]):
        yield f"The features of {scaled} were z-scored on the training samples."
    if len(asked["penalty"]) == 1:
        yield f"The penalty was fixed at {asked['penalty'][0]:g}."
    else:
        among = f" among {every(f'{penalty:g}' for penalty in asked['penalty'])}" if asked["penalty"] else ""
        yield f"Each channel's penalty was chosen{among} on stretches held out of the training samples."
    yield (
        "A layer's score is Pearson's r between the predicted and the measured series within each fold, "
        f"averaged over {averaged_over(run, best)}."
    )
    for (kind,), rows in grouped((row for row in targets if row["ceiling_from"]), "ceiling_from").items():
        yield f"In {every(map(target_name, rows))}, a channel's noise ceiling is {_CEILINGS[kind]}."


def _testing(run: Run, best: list[Record], targets: list[Record]) -> Iterator[str]:
    sizes = series(sorted({row["n_units"] for row in targets}), last="or")
    doubled = (
        ""
        if run.settings["encoding"]["test_runs"]
        else ", with the variance doubled since folds train on each other"
    )
    yield (
        f"Tests on time series take {sizes} contiguous stretches of the held-out time as their "
        f"units{doubled}. Channels were tested by Student's t over those stretches, with the false discovery "
        f"rate [@benjamini1995] controlled over {whose(run, best)} channels and layers. A score counts as "
        "above 0 only if it stays so without each fold's linear trend, which slow drifts give away."
    )
    if any(row["p"] is not None for row in best):
        yield (
            f"Intervals and comparisons come from {run.record['bootstrap']:,} bootstrap draws over "
            f"{resampled(best, 'stretches')}, so that a new item is a new stretch of the stimulus. A "
            "score's one-sided p comes from draws over stretches alone, and a best layer's is that of the "
            "maximum over layers."
        )
    unique = run.read("encoding_controlled", "unique_r2 IS NOT NULL") + run.read(
        "banded_ridge", "unique_r2 IS NOT NULL"
    )
    if any(run.is_series(row) for row in unique):
        yield (
            "Unique variance in a time series is the held-out R² that a banded ridge regression "
            "[@nunezelizalde2019] loses without one model. Each channel averaged over weightings of the "
            "models and over penalties, by their errors on held-out stretches and a prior learnt from all "
            "channels. Held-out features were kept within their training range."
        )
