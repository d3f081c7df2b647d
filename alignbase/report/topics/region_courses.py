"""Time courses in the regions of an atlas, whose tests are not corrected over those regions."""

from collections.abc import Iterator
from typing import Any

from alignbase.queries.records import Record, grouped
from alignbase.report.names import isolated
from alignbase.report.prose import analysed, every, model_name, named_regions, score
from alignbase.report.run import Run
from alignbase.report.time_leads import compared_over_time, lead_sentences

ORDER = 18.5
TELLS_MANY_REGIONS = True


def findings(run: Run) -> Iterator[str]:
    """Tell an atlas of many regions in one paragraph for each measure. Fewer are told one by one."""
    peaks = _of_large_atlases(run.read("time_peaks", "is_best AND score IS NOT NULL"))
    spans = _of_large_atlases(run.read("significant_times", "test = 'p'"))
    keys = "condition", "atlas", "measure", "controls"
    significant = grouped(spans, *keys, "model", "input")
    compared = _without_controls(compared_over_time(run), keys)
    leads = _without_controls(run.read("time_leads"), keys)
    for key, rows in grouped(peaks, *keys).items():
        models = (
            _model(run, own, significant.get((*key, *model), []), peaks)
            for model, own in grouped(rows, "model", "input").items()
        )
        text = f"Over time in {analysed(rows[0])}: {'; '.join(models)}."
        if key in compared:
            fullest = max(compared[key], key=lambda row: row["has_three"])
            text += " " + lead_sentences(run, fullest, leads.get(key, []), peaks, _where)
        yield text
    if atlases := _tested_atlases(run):
        errors = []
        if run.atlases_of(_tested_courses(run)):
            errors.append("a model that fits nowhere is still significant")
        if run.atlases_of(compared_over_time(run)):
            errors.append("models that fit equally well still differ")
        yield (
            f"The tests over time are not corrected over the regions of {atlases}. So at some time in up to "
            f"1 region of 20, on average, {', and '.join(errors)}."
        )


def _without_controls(rows: list[Record], keys: tuple[str, ...]) -> dict[tuple[Any, ...], list[Record]]:
    """Group rows on comparisons of models, which take no controls, under the keys of the scores."""
    return grouped((row | {"controls": None} for row in _of_large_atlases(rows)), *keys)


def _of_large_atlases(rows: list[Record]) -> list[Record]:
    return [row | {"atlas": row["large_atlas"]["atlas"]} for row in rows if "large_atlas" in row]


def _model(run: Run, peaks: list[Record], spans: list[Record], among: list[Record]) -> str:
    top = max(peaks, key=lambda row: row["score"])
    text = (
        f"{model_name(top, among)} is highest in {isolated(top['target'])} at {run.time(top, top['time'])} "
        f"({score(top['score'])} in layer {top['layer']})"
    )
    if top["p"] is None:
        return text
    if not spans:
        return f"{text} but not significant in any region at any time"
    spans = sorted(spans, key=lambda row: -row["score"])
    return f"{text} and significant {_where(spans)}"


def _where(spans: list[Record]) -> str:
    return f"at some time in {named_regions(spans)}"


def _tested_courses(run: Run) -> list[Record]:
    return run.read("time_peaks", "p IS NOT NULL", "DISTINCT condition, target")


def _tested_atlases(run: Run) -> str:
    return every(run.atlases_of([*_tested_courses(run), *compared_over_time(run)]))


def methods(run: Run) -> Iterator[str]:
    if atlases := _tested_atlases(run):
        yield f"The tests over time were not corrected over the regions of {atlases}."
