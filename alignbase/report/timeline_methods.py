"""The sentences of the methods paragraph that say what models were shown of a timeline."""

import json
from collections.abc import Iterator

from alignbase.labelled.timeline import DEFAULT_CONTEXT, DEFAULT_STEP, HEARD_SECONDS, SEEN_SECONDS
from alignbase.queries.records import Record, grouped
from alignbase.report.preparation import preparation
from alignbase.report.prose import count, every
from alignbase.report.run import Run

_WORD_POOLING = {"first": "its first token", "last": "its last token"}


def timeline_sentences(run: Run, models: list[Record], scores: list[Record]) -> Iterator[str]:
    """`models` are rows of `study_models`, and `scores` those on time series."""
    jobs = run.sql(
        "SELECT arrays.kind, model, input, parameters FROM arrays JOIN jobs USING (run_id, job_key) "
        f"WHERE run_id = {run.id} AND arrays.kind IN ('timeline', 'events') ORDER BY input, model"
    )
    jobs = [job | json.loads(job["parameters"]) for job in jobs]
    scored = grouped(scores, "model", "input")
    for job in jobs:
        if job["kind"] == "timeline" and any(shown == job["input"] for _, shown in scored):
            runs = f" in {job['runs']} runs" if 1 < job["runs"] < job["events"] else ""
            yield f"The timeline {job['input']} had {count(job['events'], job['noun'])}{runs}."
    details = {row["model"]: json.loads(row["details"]) for row in models if row["details"]}
    users: dict[str, list[str]] = {}
    for job in jobs:
        if (job["model"], job["input"]) in scored and job["model"] in details:
            for clause in _clauses(job.get("shown"), details[job["model"]]):
                users.setdefault(clause, []).append(job["model"])
    for clause, names in users.items():
        yield f"For {every(names)}, {clause}."


def _clauses(shown: str | None, model: Record) -> Iterator[str]:
    step = model.get("step", DEFAULT_STEP)
    if shown == "running text":
        yield _context(model)
    elif shown == "texts":
        yield "each event's text was read alone"
        yield from preparation(model, {"texts": 1, "pictures": 0})
    elif shown == "frames":
        yield f"a frame was taken every {step:g} s"
        yield from preparation(model, {"texts": 0, "pictures": 1})
    elif shown == "clips":
        before = model.get("context_seconds", SEEN_SECONDS)
        yield f"each {step:g} s of film was seen with the {before:g} s before it, and its tokens averaged"
    elif shown == "sound":
        later = model.get("lookahead_seconds")
        yield (
            f"the frames were averaged over each {step:g} s of sound, which was heard with the "
            f"{model.get('context_seconds', HEARD_SECONDS):g} s before it and "
            + (f"up to {later:g} s after" if later else "nothing after")
        )


def _context(model: Record) -> str:
    context = model.get("context", DEFAULT_CONTEXT)
    before = f"at least {count(context, 'token')} before it"
    if (stride := model.get("stride", 1)) > 1:
        before += f" (and up to {stride:,} more, in shared windows)"
    later = (
        f"at least {count(model['lookahead'], 'later token')}" if model.get("lookahead") else "no later word"
    )
    taken = _WORD_POOLING.get(model["pooling"], "the mean over its tokens")
    what = "surprisal was summed over its tokens" if model.get("surprisal") else f"vector was {taken}"
    return f"each event's {what}, given {before} and {later}"
