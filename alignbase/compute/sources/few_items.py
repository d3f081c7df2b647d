"""Targets of two or three items. Their trials can be classified across runs, but their RDMs say nothing."""

from collections.abc import Sequence
from dataclasses import replace

from alignbase.compute import stats
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.designs import ChosenDesign, Designer
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.source import Source
from alignbase.errors import InputError
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import MIN_ITEMS


def marked(context: RunContext, facts: StudyFacts, spec: TargetSpec, source: Source) -> Source:
    """Return a target's source, as one that `is_only_classified` if it has too few items for more."""
    if not (spec.responses and context.spec.holds_out_runs):
        return source
    if len(facts.subset(spec, source.stored.items)) >= MIN_ITEMS:
        return source
    for key in ("controls", "searchlight_mm", "serial"):
        if getattr(spec, key):
            raise InputError(
                f"Target {spec.name!r} has fewer than {MIN_ITEMS} items, and so can only be classified. "
                f"Leave out its `{key}`, which needs more."
            )
    return replace(source, is_only_classified=True)


class RunsDesigner(Designer):
    """The design of a target that `is_only_classified`: its runs are the folds.

    What would bias its RDMs, such as unequal numbers of trials, is neither held constant nor refused.
    """

    def __init__(
        self, context: RunContext, facts: StudyFacts, spec: TargetSpec, source: Source, items: tuple[str, ...]
    ) -> None:
        super().__init__(context, facts, spec, replace(source, is_only_classified=False), items)

    def finish(self, target: Source, models: Sequence[Source]) -> ChosenDesign:
        """Leave out the models, whose copies and order matter only to tests over items."""
        return super().finish(target, [])

    def _choose(self, evidence: "stats.Evidence") -> "tuple[stats.Choice, Folds | None]":
        return stats.Choice(), self._run_folds(evidence)
