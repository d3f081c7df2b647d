"""Which conclusions hold in every variant."""

from collections.abc import Iterator

from alignbase.measures import declared_measures
from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import series
from alignbase.report.names import isolated
from alignbase.report.prose import count, every, model_name, target_name
from alignbase.report.run import Run

ORDER = 40
TELLS_MANY_REGIONS = True
_MOST = 8


def findings(run: Run) -> Iterator[str]:
    scores = grouped(run.read("robustness", "rho IS NOT NULL"), "condition", "target")
    # Contrasts on triplets and on RDMs can differ in their number of variants.
    conclusions = run.read("robust_conclusions")
    one_by_one = (row for row in conclusions if "large_atlas" not in row)
    for (condition, target, size), rows in grouped(one_by_one, "condition", "target", "n_variants").items():
        clauses = {
            f"{'both' if size == 2 else f'all {size}'} variants support": [
                x for x in rows if x["holds_in_all"]
            ],
            "those variants that could test them support": [
                x for x in rows if x["untested_in"] and not x["fails_in"]
            ],
            "only some variants support": [x for x in rows if x["fails_in"]],
        }
        said = (f"{start} {series(map(_conclusion, own), _MOST)}" for start, own in clauses.items() if own)
        about = f"On {target_name(rows[0])}" if rows[0]["target"] else "Of the contrasts"
        yield f"{about}, {'; '.join(said)}.{_unvaried(scores.get((condition, target), []))}"
    of_atlases = (row | {"where": target_name(row)} for row in conclusions if "large_atlas" in row)
    yield from map(_in_regions, grouped(of_atlases, "where").values())
    if scores:
        yield from _scope(run, [row for rows in scores.values() for row in rows])


def _in_regions(rows: list[Record]) -> str:
    """Count the conclusions on an atlas's regions, and name those that fail in some variant."""
    n_holding = sum(bool(row["holds_in_all"]) for row in rows)
    text = f"In {rows[0]['where']}, every variant supports {n_holding:,} of {count(len(rows), 'conclusion')}"
    failing = grouped((row for row in rows if row["fails_in"]), "conclusion")
    parts = [
        f"“{conclusion}” ({series((isolated(row['target']) for row in own), 6)})"
        for (conclusion,), own in failing.items()
    ]
    return text + (f"; only some support {series(parts, _MOST)}." if parts else ".")


def _scope(run: Run, scores: list[Record]) -> Iterator[str]:
    """Say what the variants cover, and what they do not."""
    labels = series(declared_measures()[row["measure"]].label for row in scores if not row["fitted_by"])
    sentences = [f"Unless a conclusion names a fit, the variants test it by {labels}."] if labels else []
    varied = run.sql(
        f"SELECT name FROM planned_contrasts WHERE run_id = {run.id} AND variant <> '' AND reason IS NULL"
    )
    others = [
        f"the contrast “{row['name']}”"
        for row in run.read("contrasts")
        if {"name": row["name"]} not in varied
    ]
    if not any(row["fitted_by"] for row in scores):
        fits = {"encoding_best_layer": "the encoding models", "decoding_best_layer": "the decoders"}
        others += [name for view, name in fits.items() if run.read(view)]
    maps = {"searchlight_peaks": "the searchlights", "time_peaks": "the time courses", "trends": "the trends"}
    others += [name for view, name in maps.items() if run.read(view)]
    if others:
        sentences.append(f"No variant tests {series(others, len(others), 'or')}.")
    if atlases := every(run.atlases_of(scores)):
        sentences.append(f"The variants' tests are not corrected over the regions of {atlases}.")
    if sentences:
        yield " ".join(sentences)


def _conclusion(row: Record) -> str:
    return f"“{row['conclusion']}”" + f" ({row['n_holding']} of {row['n_tested']})" * (
        not row["holds_in_all"]
    )


def _unvaried(scores: list[Record]) -> str:
    """Name the models whose score is one computation repeated, as where all RDMs came ready-made."""
    same = [
        model_name(rows[0], scores)
        for rows in grouped(scores, "model", "input").values()
        if len(rows) > 1 and len(grouped(rows, "rho")) == 1
    ]
    return f" No variant changes the score of {series(same)}." if same else ""


def _method(row: Record) -> str:
    """Name the kind of analysis behind a row's measure, without its citation."""
    return declared_measures()[row["measure"]].method.partition(" [@")[0]


def methods(run: Run) -> Iterator[str]:
    if not (rows := run.read("robustness")):
        return
    contrasts = run.sql(
        f"FROM planned_contrasts WHERE run_id = {run.id} AND variant <> '' AND reason IS NULL"
    )
    for method in sorted(set(map(_method, rows))):
        own = [row for row in rows if _method(row) == method]
        names = dict.fromkeys(row["variant"] for row in own)
        what = ["best layers"]
        if run.record["bootstrap"] and len(grouped(own, "model", "input")) > 1:
            what.append("comparisons")
        if method in map(_method, contrasts):
            what.append("contrasts")
        yield (
            f"For robustness, the {series(what)} by {method} were computed again in {len(names)} "
            f"variants ({'; '.join(names)}), each with its own corrections."
        )
    if atlases := every(run.atlases_of(rows)):
        yield f"The variants' tests were not corrected over the regions of {atlases}."
    asked = run.settings["robustness"]
    scored = grouped(rows, "model")
    fixed = [
        x for x, own in run.settings["models"].items() if (own["rdms"] or own["columns"]) and (x,) in scored
    ]
    fixed += [own["name"] for own in run.settings["targets"] if own["rdms"]]
    if fixed and (asked.get("distance") or asked.get("standardize")):
        yield f"The RDMs of {every(fixed)} took no other distance or z-scoring."
