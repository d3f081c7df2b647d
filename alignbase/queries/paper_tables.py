"""A query as a table for a paper, in LaTeX or Markdown."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from alignbase.errors import QueryError, listing
from alignbase.measures.between_rdms import PRIMARY
from alignbase.queries.catalog import Query
from alignbase.queries.columns import Columns, chosen_columns, readable_head, without_columns
from alignbase.queries.formats import FOR_READING, TextTable, display
from alignbase.queries.records import Record, records
from alignbase.queries.tag_columns import flat_rows
from alignbase.queries.wording import p_floors, p_value, series, signed
from alignbase.schema.warehouse import Connection

FOR_PAPERS = ("latex", "markdown")
DECIMALS, MAX_DECIMALS = 3, 12
# What tells rows apart, and the values that a table need not repeat in every row.
_LABELS = (
    "study",
    "input",
    "condition",
    "target",
    "measure",
    "category",
    "prompt",
    "controls",
    "variant",
    "statistic",
)
_GOES_WITHOUT_SAYING = {
    "source": "computed",
    "condition": "default",
    "input": "precomputed",
    "statistic": "score",
}
_CONCEPT_PAPERS_TESTS = ("p_paper", "paper_disagrees", "partial_rho_paper")
_P_VALUE = re.compile(r"(^|_)p($|_)")


@dataclass(frozen=True)
class PaperTable:
    text: str
    warning: str
    note: str
    n_rows: int


@dataclass(frozen=True)
class _Column:
    name: str
    head: str
    cells: list[str]
    numeric: bool


def _worth_printing(query: Query, columns: Sequence[str], rows: Sequence[Record]) -> dict[str, str]:
    """Choose the columns that say something. The concept paper's tests belong only beside its numbers."""
    is_of_paper = query.view.folder.name == "concepts" or any(x.get("source") == "published" for x in rows)

    def is_idle(name: str) -> bool:
        if name in _CONCEPT_PAPERS_TESTS and not is_of_paper:
            return True
        values = {display(row[name]) for row in rows}
        return values <= {"", _GOES_WITHOUT_SAYING.get(name)} or (name == "study" and len(values) == 1)

    return {name: "" for name in columns if not (rows and is_idle(name))}


def paper_table(
    connection: Connection,
    query: Query,
    form: str,
    given: Columns = (),
    by: Sequence[str] = (),
    decimals: int | None = None,
    every_column: bool = False,
) -> PaperTable:
    """Format the `given` columns of a query, or by default those of its main ones that say something."""
    if form not in FOR_PAPERS:
        raise QueryError(f"A table's format is {listing(FOR_PAPERS)}, not {form!r}.")
    if decimals is not None and decimals not in range(MAX_DECIMALS + 1):
        raise QueryError(f"A table has from 0 to {MAX_DECIMALS} decimals, not {decimals!r}.")
    whole = flat_rows(connection, query, by, printed=True)
    rows, main = records(whole.relation), flat_rows(connection, query, by, brief=True).relation.columns
    chosen = chosen_columns(given, whole.relation.columns) or (
        dict.fromkeys(whole.relation.columns, "") if every_column else _worth_printing(query, main, rows)
    )
    varying = [name for name in ("source", *_LABELS) if len({row.get(name) for row in rows}) > 1]
    if "source" in varying:  # A paper's numbers must not pass for computed ones.
        chosen = {**chosen, "source": chosen.get("source", "")}
    runs = records(connection.sql("FROM current_runs JOIN studies USING (run_id)"))
    floors = {run["study"]: p_floors(run) for run in runs if run["source"] == "computed"}
    own = {*query.relation.columns, "n_models", "mean", "sd", "lowest", "highest"}
    if "rho" in chosen and any(row.get("measure", PRIMARY.name) != PRIMARY.name for row in rows):
        chosen["rho"] = chosen["rho"] or "Score"
    columns = [
        _Column(
            name,
            head or (readable_head(name) if name in own else display(name)),
            list(_cells(name, rows, floors, decimals)) if name in own else [display(x[name]) for x in rows],
            any(type(row[name]) in (int, float, Decimal) for row in rows),
        )
        for name, head in chosen.items()
        if name != "bold"
    ]
    columns = list(_with_intervals(columns, chosen))
    # The concept paper's tables name their bold cells, and have a dash where a model has no such layer.
    cells = [
        [
            (each.cells[at] or "-" * ("bold" in row), each.name in row.get("bold", "").split(", "))
            for each in columns
        ]
        for at, row in enumerate(rows)
    ]
    stream = io.StringIO()
    FOR_READING[form](TextTable([x.head for x in columns], [x.numeric for x in columns], cells), stream)
    hidden = series(name for name in varying if name not in chosen)
    warning = f"The rows differ in {hidden}, which the table does not show." if hidden else ""
    note = without_columns(whole.note, set(whole.relation.columns) - set(chosen))
    return PaperTable(stream.getvalue(), warning, note, len(rows))


def _cells(
    name: str, rows: Sequence[Record], floors: Mapping[str, list[float]], decimals: int | None
) -> Iterator[str]:
    """Format a column. Published numbers keep the digits that they were printed with."""
    is_printed = [name == "published" or row.get("source") == "published" for row in rows]
    values = [row[name] for row in rows]
    # The two ends of an interval get the same digits.
    ends = name.replace("ci_high", "ci_low"), name.replace("ci_low", "ci_high")
    computed = [row for row, printed in zip(rows, is_printed, strict=True) if not printed]
    numbers = [row[end] for row in computed for end in ends if type(row.get(end)) is float]
    decimals = _decimals(numbers) if decimals is None else decimals
    for row, value, printed in zip(rows, values, is_printed, strict=True):
        if type(value) is not float:
            yield display(value)
        elif printed:
            yield display(value).replace("-", "−")
        elif _P_VALUE.search(name) or _P_VALUE.search(row.get("statistic", "") * (name == "computed")):
            yield p_value(value, floors.get(row.get("study", ""), ()))
        else:
            yield signed(value, decimals)


def _decimals(numbers: Sequence[float]) -> int:
    """Return 3, or more where that would leave no number two digits, or 0 for whole numbers over 1."""
    largest = max((abs(each) for each in numbers if math.isfinite(each)), default=0)
    if largest > 1 and all(each.is_integer() for each in numbers):
        return 0
    return min(max(DECIMALS, 1 - math.floor(math.log10(largest))), 6) if largest > 1e-9 else DECIMALS


def _with_intervals(columns: Sequence[_Column], heads: Mapping[str, str]) -> Iterator[_Column]:
    """Join each interval's two ends, where they are neighbours."""
    left = list(columns)
    while left:
        low = left.pop(0)
        if not ("ci_low" in low.name and left and left[0].name == low.name.replace("ci_low", "ci_high")):
            yield low
            continue
        high = left.pop(0)
        head = heads[low.name] or heads[high.name] or low.head.replace("CI low", "95% CI")
        cells = [f"[{a}, {b}]" if a and b else "" for a, b in zip(low.cells, high.cells, strict=True)]
        yield _Column(low.name, head, cells, True)
