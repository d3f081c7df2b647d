"""What the report shows of a study. A figure or table that has no rows is left out."""

from collections.abc import Iterator

from alignbase.ingest.files import natural_key
from alignbase.measures import declared_measures
from alignbase.queries.records import Record
from alignbase.report.citations import cited
from alignbase.report.explorer import explorer
from alignbase.report.findings import cautions, findings
from alignbase.report.methods import methods
from alignbase.report.pictures import pictures
from alignbase.report.run import Run
from alignbase.report.tables import query_table, view_table
from alignbase.schema.sqltext import literal
from alignbase.schema.views import read_views

MAX_FILES = 200
_VERSUS = "Published beside computed"
_UNSCORED = "model", "input", "condition", "target", "measure", "layer", "reason"

_INPUT_FILES = """\
WITH of_targets AS (
    SELECT job_key, target FROM arrays WHERE run_id = {run_id} AND target IS NOT NULL
    UNION SELECT made_by, target FROM arrays JOIN job_inputs USING (run_id, job_key)
    WHERE run_id = {run_id} AND target IS NOT NULL
)
SELECT DISTINCT coalesce('of the target ' || target, file) AS file, sha256
FROM job_inputs LEFT JOIN of_targets USING (job_key)
WHERE run_id = {run_id} AND file IS NOT NULL AND role NOT SIMILAR TO '(picture|sound|film) .*'
ORDER BY ALL"""


def section(run: Run, *, follows_paper: bool) -> Record:
    """Gather a study's parts. One that bears a paper's name also gets that paper's figures and tables."""
    versus = "shapes_paper_vs_run" if run.is_audit else "concepts_paper_vs_run"
    has_peer = not run.published and (run.is_audit or run.is_of_concept_paper)
    tables = {
        "results": result_tables(run, follows_paper),
        "against_paper": [view_table(run, _VERSUS, versus, "computed IS NOT NULL")] if has_peer else [],
        "checks": [view_table(run, "Quality checks", "study_checks")],
        "provenance": _provenance(run),
    }
    return {
        "run": run,
        "description": run.record["description"],
        "cautions": list(cautions(run)),
        "findings": findings(run),
        "figures": list(pictures(run, follows_paper)),
        "explorer": explorer(run) if run.is_audit and not run.published else None,
        "methods": None if run.published else cited(methods(run)),
        "tables": {part: list(filter(None, found)) for part, found in tables.items()},
    }


def result_tables(run: Run, follows_paper: bool) -> Iterator[Record]:
    for view in sorted(read_views().values(), key=lambda view: natural_key(view.report)):
        if view.report:
            yield view_table(run, view.report.partition(" ")[2], view.name, view.report_where)
    if run.is_audit:
        yield view_table(run, "Objects left out", "objects", "status NOT IN ('used', 'not sampled')")
        if run.published:
            yield view_table(run, "Every published number", "shapes_figures")
        return
    yield view_table(run, "Layers without a score", "measure_scores", "score IS NULL", _UNSCORED)
    tabled = (literal(name) for name, measure in declared_measures().items() if measure.has_own_table)
    others = f"measure NOT IN ({', '.join(tabled)})"
    yield view_table(run, "Best layers by other measures", "measure_best_layer", others)
    for number in range(1, 12) if follows_paper else ():
        title = f"The paper's Table {number}" if run.published else f"This run, laid out as Table {number}"
        yield view_table(run, title, f"concepts_table_{number}")


def _provenance(run: Run) -> Iterator[Record]:
    yield view_table(run, "Failures", "study_failures")
    columns = "model", "family", "counterpart", "weights", "revision", "dtype", "details"
    yield view_table(run, "Models", "study_models", columns=columns)
    if run.published:
        yield view_table(run, "Encoders", "shapes_table_1")
    yield view_table(run, "Targets", "study_targets")
    yield query_table(
        run,
        "Input files",
        _INPUT_FILES.format(run_id=run.id),
        "What the run read, with the hash of its content. Participants' files go unnamed.",
        limit=MAX_FILES,
    )
    yield query_table(
        run,
        "Jobs",
        "SELECT kind, method_version, count(*) AS jobs, round(sum(seconds), 1) AS seconds\n"
        f"FROM jobs\nWHERE run_id = {run.id}\nGROUP BY ALL\nORDER BY ALL",
        "The jobs whose results the run uses, and how long they took when they were computed.",
    )
