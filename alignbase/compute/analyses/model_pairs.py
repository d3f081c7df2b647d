"""Gathering a target's models into one job that compares them all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, Literal, NamedTuple

import polars as pl

from alignbase.compute.engine.analysis import Case, Result
from alignbase.compute.engine.arguments import Given, StoredTables
from alignbase.compute.sources.pairings import Pairings

_NO_FAMILY = ("precomputed", "unknown", "baseline")
# For each model in a job, whose key holds no names: the number of its input, and that of its family if any.
Families = Sequence[tuple[int, int | None]]


class _Rival(NamedTuple):
    """A model on an input, with its family if that is to be compared with others."""

    model: str
    input: str
    family: str | None


class _Side(NamedTuple):
    """One side of a stored comparison."""

    analysis: Literal["models", "families"]
    name: str
    input: str


@dataclass(frozen=True)
class ComparedTables:
    """The table of the models' `scores`, their `output` that is compared, and that of `comparisons`."""

    scores: str
    output: str
    comparisons: str


def all_models(pairings: Pairings, results: Iterable[Result], tables: ComparedTables) -> Iterator[Case]:
    """Yield a case for each set of results that differ only in their model and input.

    Its function takes `scores` and `families`, and numbers the `first` and `second` model of each row.
    """
    groups: dict[tuple[tuple[str, Any], ...], list[Result]] = defaultdict(list)
    for result in results:
        shared = tuple(
            (name, label) for name, label in result.labels.items() if name not in ("model", "input")
        )
        groups[shared].append(result)
    for shared, group in groups.items():
        named = [(result.labels["model"], result.labels["input"]) for result in group]
        rivals = _rivals(named, pairings.context.models.family)
        if not all(result.finished.outputs for result in group):
            group, rivals = _keep_stored(pairings, tables, dict(shared), group, rivals)
        if len(group) > 1:
            inputs = [rival.input for rival in rivals]
            families = [rival.family for rival in rivals]
            numbers = [
                (inputs.index(rival.input), rival.family and families.index(rival.family)) for rival in rivals
            ]
            arguments = {
                "scores": StoredTables([result.finished for result in group], [tables.output]),
                "families": Given(numbers),
            }
            yield Case(dict(shared), arguments, relabel=partial(_named, rivals))


def _rivals(models: Iterable[tuple[str, str]], family: Callable[[str], str]) -> list[_Rival]:
    return [
        _Rival(name, shown, None if family(name) in _NO_FAMILY else family(name)) for name, shown in models
    ]


def _named(rivals: Sequence[_Rival], rows: pl.DataFrame) -> pl.DataFrame:
    """Name the sides of each row. A family goes by the number of its first member."""
    names, inputs, families = (pl.Series(column, dtype=pl.String) for column in zip(*rivals, strict=True))
    is_family = rows.get_column("analysis", default=pl.repeat("", rows.height, eager=True)) == "families"
    for end, numbers in (("a", rows["first"]), ("b", rows["second"])):
        model = families.gather(numbers).zip_with(is_family, names.gather(numbers))
        rows = rows.with_columns(model.alias(f"model_{end}"), inputs.gather(numbers).alias(f"input_{end}"))
    return rows.drop("first", "second")


def _keep_stored(
    pairings: Pairings,
    tables: ComparedTables,
    labels: Mapping[str, Any],
    group: list[Result],
    rivals: list[_Rival],
) -> tuple[list[Result], list[_Rival]]:
    """Keep the stored rows of unchanged sides that lack their artifacts. Return those to compare now."""
    scheduler = pairings.context.scheduler
    earlier = scheduler.earlier
    scored = earlier.rows(tables.scores, labels).unique(["model", "input"])
    stored = earlier.rows(tables.comparisons, labels)
    earlier_families = dict(earlier.tables["models"]["model", "family"].rows())
    then = _sides(
        _rivals(scored["model", "input"].rows(), earlier_families.__getitem__), scored["job_key"].to_list()
    )
    now = _sides(rivals, [scheduler.earlier_key(result.finished) for result in group])
    lacking = [rival for rival, result in zip(rivals, group, strict=True) if not result.finished.outputs]
    absent = _sides(lacking, [""] * len(lacking)).keys()

    still_true = {}
    for position, row in enumerate(stored.iter_rows(named=True)):
        pair = frozenset(
            _Side(row.get("analysis", "models"), row[f"model_{end}"], row[f"input_{end}"]) for end in "ab"
        )
        if all(side in now and then.get(side) == now[side] for side in pair):
            still_true[pair] = position
    has_families = "analysis" in stored.columns
    wanted = {
        frozenset((a, b))
        for a, b in combinations(now, 2)
        if a.analysis == b.analysis and (a.analysis == "models" or (has_families and a.name != b.name))
    }
    is_covered = wanted <= still_true.keys()
    wanted = {pair for pair in wanted if is_covered or pair & absent}
    if not wanted <= still_true.keys():
        pairings.report_missing_artifacts()
    kept = stored[sorted(still_true[pair] for pair in wanted & still_true.keys())]
    scheduler.keep(kept["job_key"].unique())
    scheduler.rows.add(tables.comparisons, kept)

    here = []
    its_rivals = []
    for result, rival in zip(group, rivals, strict=True):
        if result.finished.outputs and not is_covered:
            here.append(result)
            # A family's mean needs all of its members.
            is_whole = ("families", rival.family, rival.input) not in absent
            its_rivals.append(rival if is_whole else rival._replace(family=None))
    return here, its_rivals


def _sides(rivals: Sequence[_Rival], keys: Sequence[str]) -> dict[_Side, set[tuple[str, str]]]:
    """Name each model and each family on an input, with the keys of the jobs that scored its members."""
    sides = defaultdict(set)
    for rival, key in zip(rivals, keys, strict=True):
        sides[_Side("models", rival.model, rival.input)].add((rival.model, key))
        if rival.family:
            sides[_Side("families", rival.family, rival.input)].add((rival.model, key))
    return dict(sides)
