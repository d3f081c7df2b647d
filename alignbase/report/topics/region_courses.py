"""Time courses in the regions of an atlas, whose tests are not corrected over those regions."""

from collections.abc import Iterator

from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import series
from alignbase.report.names import isolated
from alignbase.report.prose import analysed, every, model_name, named_regions, score, side_name
from alignbase.report.run import Run

ORDER = 18.5
TELLS_MANY_REGIONS = True


def findings(run: Run) -> Iterator[str]:
    """Tell an atlas of many regions in one paragraph for each measure. Fewer are told one by one."""
    peaks = _of_large_atlases(run.read("time_peaks", "is_best AND score IS NOT NULL"))
    leads = _of_large_atlases(run.read("time_leads", "test = 'p'"))
    spans = _of_large_atlases(run.read("significant_times", "test = 'p'"))
    keys = "condition", "atlas", "measure", "controls"
    significant = grouped(spans, *keys, "model", "input")
    ahead = grouped((row | {"controls": None} for row in leads), *keys)
    for key, rows in grouped(peaks, *keys).items():
        models = (
            _model(run, own, significant.get((*key, *model), []), peaks)
            for model, own in grouped(rows, "model", "input").items()
        )
        compared = _leads(run, ahead.get(key, []), peaks)
        yield f"Over time in {analysed(rows[0])}: {'; '.join(models)}.{compared}"
    if atlases := _tested_atlases(run):
        yield (
            f"The tests over time are not corrected over the regions of {atlases}. So a model that fits "
            "nowhere is still significant at some time in up to 1 region of 20, on average."
        )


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
    spans = sorted(spans, key=lambda row: -row["score"])
    return f"{text} and significant at some time in {named_regions(spans)}"


def _leads(run: Run, leads: list[Record], among: list[Record]) -> str:
    clauses = series(
        f"{side_name(own[0], 'a', among)} is ahead of {side_name(own[0], 'b', among)} at some time in "
        f"{named_regions(own)}"
        for own in grouped(leads, "model_a", "input_a", "model_b", "input_b").values()
    )
    return f" For {run.whom(leads[0])}, {clauses}." if leads else ""


def _tested_atlases(run: Run) -> str:
    return every(run.atlases_of(run.read("time_peaks", "p IS NOT NULL", "DISTINCT condition, target")))


def methods(run: Run) -> Iterator[str]:
    if atlases := _tested_atlases(run):
        yield f"The tests over time were not corrected over the regions of {atlases}."
