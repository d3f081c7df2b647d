"""The last finding: a count of all significant tests, each of which some table shows."""

from collections.abc import Iterator
from typing import NamedTuple

from alignbase.queries.wording import series
from alignbase.report.run import Run

ORDER = 100
TELLS_MANY_REGIONS = True


class Tests(NamedTuple):
    """A view's tests: what they are called, and the column that is under 0.05 where one is significant."""

    view: str
    name: str
    p: str = "p"
    where: str = "true"


TESTS = (
    Tests("measure_best_layer", "models at their best layers"),
    Tests("measure_scores", "single layers (not corrected over layers)", where="depth IS NOT NULL"),
    Tests("fitted_rsa_scores", "gains from fitting weights", "p_gain"),
    Tests("measure_comparisons", "comparisons of models"),
    Tests("family_comparisons", "comparisons of families"),
    Tests("partial_correlations", "scores without a counterpart", "partial_p"),
    Tests("partial_correlations", "changes from removing it"),
    Tests("controlled_scores", "layers given controls"),
    Tests("encoding_controlled", "layers' unique variances"),
    Tests("banded_ridge", "bands' unique variances"),
    Tests("contrasts", "contrasts"),
    Tests("trends", "trends"),
    Tests("measure_searchlight_peaks", "searchlight peaks"),
    Tests("measure_time_courses", "layers at single times"),
    Tests("time_comparisons", "comparisons at single times"),
    Tests("time_generalization", "pairs of a training and a testing time"),
    Tests("robustness", "scores in variants"),
)


def findings(run: Run) -> Iterator[str]:
    counts = []
    for tests in TESTS:
        (row,) = run.read(
            tests.view, tests.where, f"count({tests.p}) AS n, count(*) FILTER ({tests.p} < 0.05) AS found"
        )
        if row["n"]:
            counts.append(f"{row['found']:,} of {row['n']:,} {tests.name}")
    if counts:
        yield (
            f"Over all targets and measures, the significant tests are {series(counts, len(counts))}. The "
            "tables show them."
        )
