"""Time courses: when each model fits, when one is ahead of another, and how that was tested."""

from collections.abc import Iterator
from functools import partial

from alignbase.measures import declared_measures
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import WHOM, p_statement, series
from alignbase.report.map_methods import map_tests, other_measures
from alignbase.report.prose import MOST_TOLD, analysed, count, every, model_name, score, target_name
from alignbase.report.run import Run
from alignbase.report.time_leads import compared_over_time, lead_sentences

ORDER = 18
_COURSE = "model", "input", "condition", "target", "measure", "controls"


def findings(run: Run) -> Iterator[str]:
    peaks = run.read("time_peaks", "is_best AND score IS NOT NULL")
    spans = grouped(run.read("significant_times"), "test", *_COURSE)

    def spans_of(row: Record, test: str) -> list[Record]:
        return _joined(spans.get((test, *(row[name] for name in _COURSE)), []))

    for rows in grouped(peaks, "condition", "target", "measure", "controls").values():
        rows.sort(key=lambda row: -row["score"])
        told = rows[:MOST_TOLD]
        clauses = (f"{model_name(row, peaks)} {_course(run, row, spans_of(row, 'p'))}" for row in told)
        sentences = [f"Over time on {analysed(rows[0])}: {'; '.join(clauses)}."]
        if rest := rows[MOST_TOLD:]:
            found = sum(bool(spans_of(row, "p")) for row in rest)
            sentences.append(
                f"Of {count(len(rest), 'further model')}, {found:,} are significant at some time."
            )
        over_people = (
            f"{model_name(row, peaks)} {_when(run, own)}"
            for row in told
            if (own := spans_of(row, "p_participants"))
        )
        if text := "; ".join(over_people):
            sentences.append(f"For {WHOM['p_participants']}, the significant times are: {text}.")
        yield " ".join(sentences)
    if any(row["p"] is not None for row in peaks):
        yield (
            "A time course's p is corrected over time and the model's layers. Its first significant time "
            "is no onset."
        )
    yield from _leads(run, peaks)


def _joined(spans: list[Record]) -> list[Record]:
    """Join the layers' spans that overlap."""
    joined: list[Record] = []
    for row in sorted(spans, key=lambda row: row["first_time"]):
        if joined and row["first_time"] <= joined[-1]["last_time"]:
            joined[-1]["last_time"] = max(joined[-1]["last_time"], row["last_time"])
        else:
            joined.append(dict(row))
    return joined


def _when(run: Run, spans: list[Record]) -> str:
    def span(row: Record) -> str:
        last = run.time(row, row["last_time"])
        return (
            f"at {last}"
            if row["first_time"] == row["last_time"]
            else f"from {run.time(row, row['first_time'])} to {last}"
        )

    return series(map(span, spans), 6)


def _course(run: Run, peak: Record, spans: list[Record]) -> str:
    details = [f"{score(peak['score'])} in layer {peak['layer']}"]
    if peak["p"] is not None:
        details.append(p_statement(peak["p"], run.floors))
    if peak["time_low"] is not None:
        details.append(
            f"95% interval {run.time(peak, peak['time_low'])} to {run.time(peak, peak['time_high'])}"
        )
    text = f"peaks at {run.time(peak, peak['time'])} ({', '.join(details)})"
    if peak["p"] is None:
        return text
    return f"is significant {_when(run, spans) or 'at no time'}, and {text}"


def _leads(run: Run, peaks: list[Record]) -> Iterator[str]:
    leads = grouped(run.read("time_leads"), "condition", "target", "measure")
    for row in sorted(
        compared_over_time(run),
        key=lambda row: (row["condition"], row["target"], declared_measures()[row["measure"]].order),
    ):
        own = leads.get((row["condition"], row["target"], row["measure"]), [])
        told = lead_sentences(run, row, own, peaks, partial(_when, run))
        yield f"Model against model over time on {analysed(row)}. {told}"


def methods(run: Run) -> Iterator[str]:
    peaks = run.read("time_peaks")
    measures = declared_measures()
    if of_rdms := [row for row in peaks if measures[row["measure"]].similarity]:
        against = "the participants' mean RDM" if run.has_group(of_rdms) else "the RDM"
        yield (
            f"At each time point of {every(map(target_name, of_rdms))}, each layer was scored by Spearman's "
            f"ρ with {against}."
        )
        yield from other_measures(of_rdms)
        columns = "DISTINCT model, condition, target, controls, sign(COLUMNS('^p(_participants)?$'))"
        tests = sorted(run.read("time_courses", columns=columns), key=lambda row: row["controls"] or "")
        yield from map_tests(run, tests, "time points")
    if run.read("measure_time_courses", "ceiling_lower IS NOT NULL", "DISTINCT target"):
        yield (
            "Each time point had its own noise ceiling [@nili2014], for the mean of the participants' scores."
        )
    fits = {"encoding": "encoding models", "decoding": "decoders"}
    if fitted := series(fits[own] for row in peaks if (own := measures[row["measure"]].fitted_by)):
        yield f"The {fitted} were fitted and scored at each time point."
        if run.record["bootstrap"]:
            yield (
                "Their one-sided p-values are those of the bootstrap's maximum t over time points and layers."
            )
    if any(row["time_low"] is not None for row in peaks):
        yield f"Intervals of peak latencies are percentiles of {run.record['bootstrap']:,} bootstrap draws."
    if compared := run.read("time_comparisons", columns="DISTINCT n_tests"):
        correction = (
            ", with Bonferroni's correction over pairs" if any(row["n_tests"] > 1 for row in compared) else ""
        )
        yield (
            "Models were compared at their best layer of each time point, by the bootstrap's maximum t "
            f"over time{correction}."
        )
