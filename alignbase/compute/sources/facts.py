"""The study's table of facts about the items: the models, subsets, groups and folds that are made of it."""

from collections.abc import Sequence
from functools import cached_property

from alignbase.compute.engine.job import Input, Job
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.files import shown_path
from alignbase.errors import InputError, listing
from alignbase.hashing import hash_value
from alignbase.ingest.labels import absent
from alignbase.ingest.study.model_spec import ModelSpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.ingest.tables.item_facts import ItemFacts, read_item_facts
from alignbase.labelled.items import MIN_CLASSES, MIN_ITEMS, canonical_order, positions

_VERSION = 1


class StudyFacts:
    """Reads the table at once, so that a wrong file or column shows even before anything draws on it."""

    def __init__(self, context: RunContext) -> None:
        spec = context.spec
        self._context = context
        if spec.items:
            columns = [*spec.fact_columns, *spec.items.described_columns]
            self._table = read_item_facts(context.files.locate_one(spec.items.file), spec.items, columns)

    def model_job(self, model: ModelSpec, items: Sequence[str]) -> Job:
        """Return the job that stores a model's columns, for those of the study's `items` that have them."""
        needed = MIN_CLASSES if self._context.spec.holds_out_runs else MIN_ITEMS
        vectors = self._table.model(model.columns, items, rescale=model.distance is None, needed=needed)
        vectors = vectors.select(canonical_order(vectors.items))
        content = hash_value([vectors.items, vectors.values[0].tolist()])
        file = Input(content, file=self.file)
        return Job("read-columns", _VERSION, {"columns": model.columns}, {"facts": file}, vectors)

    def subset(self, target: TargetSpec, items: Sequence[str]) -> tuple[str, ...]:
        """Return those of a target's items that meet every condition of its `subset`."""
        kept = list(items)
        for column, values in target.subset.items():
            if column != "item":
                kept = self._table.matching(kept, column, values)
            elif unknown := absent(labels := list(map(str, values)), items):
                raise InputError(f"Target {target.name!r} has no item {listing(unknown)} for its `subset`.")
            else:
                named = {items[place] for place in positions(items, labels)}
                kept = [item for item in kept if item in named]
        return tuple(kept)

    def labels(self, items: Sequence[str], column: str) -> list[str]:
        """Return each item's value in a column of groups or folds, as a name even if it is a number."""
        return self._named_columns.labels(items, column)

    def classes(self, items: Sequence[str], columns: Sequence[str]) -> list[str] | None:
        """Name each item's class under a model's columns, if all of those are categorical."""
        return self._table.classes(items, columns)

    @property
    def file(self) -> str:
        return shown_path(self._table.path, self._table.spec.file)

    @cached_property
    def _named_columns(self) -> ItemFacts:
        spec = self._context.spec
        columns = list(
            filter(None, {spec.groups, *(spec.fold_settings.columns if spec.fold_settings else ())})
        )
        as_names = self._table.spec.model_copy(update={"categorical": sorted(columns), "continuous": ()})
        return read_item_facts(self._table.path, as_names, sorted(columns))
