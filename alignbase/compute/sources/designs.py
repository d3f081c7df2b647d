"""Building each target's design, once, and handing it to jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from alignbase.compute import stats
from alignbase.compute.engine.arguments import Argument, Hashed, StoredArrays
from alignbase.compute.engine.job import NOT_HERE, Input
from alignbase.compute.engine.store import Store
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.source import Source
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.inference.resampling import DEFAULT_OVER, Resampling
from alignbase.errors import InputError
from alignbase.hashing import hash_value
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.dependence import Confounds, lie_mostly_within
from alignbase.labelled.folds import Folds
from alignbase.labelled.forms import Form
from alignbase.labelled.items import LARGE_FROM, MAX_ITEMS, matches
from alignbase.labelled.raters import Raters
from alignbase.labelled.transfer import TransferFolds
from alignbase.measures import declared_measures
from alignbase.measures.measure import Measure

# The forms that can lack pairs of items.
_OF_PAIRS: tuple[Form, ...] = ("rdms", "movies", "triplets")


def resampling_of(study: StudySpec) -> Resampling:
    asked = study.inference
    large_from = LARGE_FROM if asked.large_sample else MAX_ITEMS + 1
    over = asked.resample or DEFAULT_OVER
    return Resampling(asked.permutations, asked.bootstrap, study.seed, over, large_from=large_from)


def check_holds_constant(measure: Measure, confounds: Confounds, target: str) -> None:
    """Refuse a measure between vectors on a target whose mean responses are biased."""
    if measure.target == "embeddings" and confounds:
        raise InputError(
            f"The measure {measure.name} compares the items' mean responses, and cannot hold constant "
            f"{' and '.join(confounds.names)} of the target {target!r}. Remove the measure."
        )


def folds_argument(context: RunContext, facts: StudyFacts, folds: Folds) -> Hashed:
    """Make folds a job's argument."""
    settings = context.spec.fold_settings
    assert settings is not None
    content = _content_of(folds)
    if isinstance(folds, TransferFolds):
        content += [_content_of(folds.source), folds.links.tolist()]
    file = facts.file if settings.columns or context.spec.groups else None
    return Hashed(folds, Input(hash_value(content), file=file))


def _content_of(folds: Folds) -> list[Any]:
    return [
        folds.fold.tolist(),
        folds.group.tolist(),
        folds.group_names,
        asdict(folds.confounds),
        folds.gap,
        folds.hide_groups,
    ]


@dataclass(frozen=True, eq=False)
class ChosenDesign:
    """A target's design, with what it was chosen from.

    `grouped_by` is the `[items]` column of its groups, and `folds` the design's as a job's argument.
    """

    design: Design
    evidence: "stats.Evidence"
    choice: "stats.Choice"
    grouped_by: str | None
    folds: Hashed | None


class Designer:
    """Works out the design of one target, on the `items` that are to be scored.

    All that the study and the target's own files rule out is refused at once, before any model runs. Only
    copies and the order of the rows need the models. `source` is None for a target that is a model's layer.
    """

    def __init__(
        self,
        context: RunContext,
        facts: StudyFacts,
        spec: TargetSpec,
        source: Source | None,
        items: tuple[str, ...],
    ) -> None:
        self._context = context
        self._facts = facts
        self._spec = spec
        self._store = context.scheduler.workspace.store
        self._observed = _StoredObservations(source.cut(items=items), self._store) if source else None
        experiment = source.experiment if source else None
        self._evidence = stats.Evidence(items, experiment, spec.serial, spec.distance == "crossnobis")
        self._grouped_by = context.spec.groups or self._folds_of_related_items()
        if self._grouped_by:
            groups = facts.labels(items, self._grouped_by)
            is_within = bool(self._observed and self._observed.has_most_pairs_within(groups))
            self._evidence = replace(
                self._evidence,
                groups=groups,
                compares_within=is_within,
                groups_are_folds=not context.spec.groups,
            )
        choice, _ = self._choose(self._evidence)
        for name in context.spec.inference.measures if source and source.offers("embeddings") else ():
            check_holds_constant(declared_measures()[name], choice.confounds, spec.name)
        n_units = len(items) if choice.dependence.units is None else choice.dependence.units.max() + 1
        for name in context.spec.inference.measures if not source or source.offers("rdms") else ():
            declared_measures()[name].check_units(n_units, f"The target {spec.name!r}")

    @property
    def looks_for_copies(self) -> bool:
        """A list of pairs or of triplets was chosen by someone, and its near-twins are there on purpose."""
        observed = self._observed
        return observed is None or observed.sparse_degrees() is None or observed.shares_few_pairs

    def finish(self, target: Source, models: Sequence[Source]) -> ChosenDesign:
        """Make the design, given the target's arrays and those of its models, all cut to the items."""
        evidence = replace(self._evidence, copies=self._copies(models) if self.looks_for_copies else ())
        choice, folds = self._choose(evidence)
        self._check_order(evidence, choice, models)
        observed = self._observed or _StoredObservations(target, self._store)
        resampling = resampling_of(self._context.spec)
        names = list(map(str, evidence.groups or ()))
        design = Design.of(observed, resampling, folds, choice.dependence, names)
        return ChosenDesign(
            design,
            evidence,
            choice,
            self._grouped_by,
            folds_argument(self._context, self._facts, folds) if folds else None,
        )

    def _choose(self, evidence: "stats.Evidence") -> "tuple[stats.Choice, Folds | None]":
        try:
            choice = stats.choose(evidence)
        except InputError as error:
            raise InputError(f"Target {self._spec.name!r}: {error}.") from error
        settings = self._context.spec.fold_settings
        if not (settings and self._spec.responses):
            return choice, None
        if settings.holds_out_runs:
            return choice, self._run_folds(evidence)
        items = evidence.items
        folds = (
            settings.folds if isinstance(settings.folds, int) else self._facts.labels(items, settings.folds)
        )
        split = self._facts.labels(items, settings.split) if settings.split else None
        try:
            return choice, choice.folds(items, folds, evidence.groups, split, self._context.spec.seed)
        except InputError as error:
            section, *_ = self._context.spec.fold_sections
            can_hold_out_runs = "encoding" not in self._context.spec.fold_sections
            hint = ' To classify the trials of few items, set across = "runs".' if can_hold_out_runs else ""
            raise InputError(f"`[{section}]` on target {self._spec.name!r}: {error}.{hint}") from error

    def _run_folds(self, evidence: "stats.Evidence") -> Folds:
        assert evidence.experiment is not None
        n_runs = [len(set(rows.runs.tolist())) for rows in evidence.experiment.people]
        if min(n_runs) < 2:
            raise InputError(
                f'Target {self._spec.name!r}: across = "runs" needs two runs or more of each participant. '
                "Give its `trials` a column `run`."
            )
        return Folds.of_runs(max(n_runs))

    def _folds_of_related_items(self) -> str | None:
        """Name the column of folds if it holds out whole categories, which are then groups."""
        settings = self._context.spec.fold_settings
        if not (settings and isinstance(settings.folds, str) and self._spec.responses) or self._spec.serial:
            return None
        assert self._observed is not None
        stored = self._observed.source.stored
        means = replace(stored, average="trial" in stored.extra_dims, standardize=False)
        folds = self._facts.labels(stored.items, settings.folds)
        return settings.folds if stats.hold_related_items(folds, means.load_parts(self._store)) else None

    def _rdms(self, models: Sequence[Source]) -> Iterator[tuple[Source, StoredArrays]]:
        for model in models:
            if stored := model.request("rdms").resolve():
                yield model, stored

    def _copies(self, models: Sequence[Source]) -> list[tuple[int, int]]:
        """Gather the copies that any model shows. Items that merely share their facts are none."""
        specs = self._context.spec.models
        found = set()
        for model, stored in self._rdms(models):
            if stored.copies and not specs[model.labels["model"]].columns:
                found |= set(stored.copies)
        labels = list({label for pair in found for label in pair})
        place = dict(zip(labels, matches(self._evidence.items, labels), strict=True))
        # Two copies of an item that is not scored are still copies of each other.
        first_scored: dict[str, int] = {}
        pairs = []
        for original, copy in sorted(found):
            for position in (place[original], place[copy]):
                if position is not None and first_scored.setdefault(original, position) != position:
                    pairs.append((first_scored[original], position))
        return pairs

    def _check_order(
        self, evidence: "stats.Evidence", choice: "stats.Choice", models: Sequence[Source]
    ) -> None:
        inputs: dict[str, list[StoredArrays]] = {}
        for model, stored in self._rdms(models):
            if stored.parts[0].sha256 != NOT_HERE:
                inputs.setdefault(str(model), []).append(stored)

        def layers() -> dict[str, Iterator[np.ndarray]]:
            return {name: self._layers(own) for name, own in inputs.items()}

        if name := stats.drifting_model(evidence, choice, layers()):
            raise InputError(
                f"In the target {self._spec.name!r}, items that are alike in the model {name!r} tend to "
                "come at the same times in every run, so a drift within the runs would pass for a fit. If "
                "the rows were only sorted, or you have removed such drift, give the target "
                "`serial = false`."
            )
        if not (name := stats.serial_model(evidence, choice, layers())):
            return
        both = f"the target {self._spec.name!r} and the model {name!r}"
        if_presented = stats.why_not_serial(evidence, choice) or "add `serial = true` to the target"
        if choice.confounds.order and evidence.experiment and evidence.experiment.can_cross_validate:
            if_presented = 'give the target `distance = "crossnobis"`, and no `serial`'
        raise InputError(
            f"Neighbouring rows are alike in both {both}, so tests that take the items as independent would "
            "find a fit where there is none. If the rows are in the order of presentation, "
            f"{if_presented}. If they are related in sets, such as passages, name those with "
            "`groups` under `[inference]`. If they were only sorted, set `serial = false`."
        )

    def _layers(self, inputs: Sequence[StoredArrays]) -> Iterator[np.ndarray]:
        for stored in inputs:
            yield from cast(RDMs, stored.load(self._store)).values


@dataclass(frozen=True)
class _StoredObservations:
    """A target's data, which are loaded only if they may be sparse."""

    source: Source
    store: Store

    @property
    def items(self) -> tuple[str, ...]:
        return self.source.stored.items

    @property
    def names(self) -> tuple[str, ...]:
        return self.source.stored.names

    @property
    def raters(self) -> Raters | None:
        return self._loaded and self._loaded.raters

    def sparse_degrees(self) -> np.ndarray | None:
        return self._loaded and self._loaded.sparse_degrees()

    @property
    def shares_few_pairs(self) -> bool:
        """Whether its participants have RDMs of their own, which are averaged pair by pair."""
        return bool(self.raters) and len(self.names) > 1

    def has_most_pairs_within(self, groups: Sequence[str]) -> bool:
        """Whether it lacks nearly all pairs but those within these groups."""
        if self._loaded is None or self.source.offers("triplets"):
            return False
        return lie_mostly_within(self._loaded.values, groups, is_sparse=self.sparse_degrees() is not None)

    @cached_property
    def _loaded(self) -> Any:
        stored = self.source.request(next(filter(self.source.offers, _OF_PAIRS))).resolve()
        if stored is None or stored.is_complete or stored.parts[0].sha256 == NOT_HERE:
            return None
        return stored.load(self.store)


@dataclass(frozen=True, eq=False)
class GivenDesign(Argument):
    """A design as a job's argument. Its folds are left out, since only a fit depends on them."""

    design: Design

    def parameters(self, role: str) -> dict[str, Any]:
        return {"resampling": asdict(self.design.resampling)}

    def inputs(self, role: str) -> dict[str, Input]:
        return {role: Input(hash_value(self.design.to_json()))}

    def load(self, store: Store) -> Design:
        # A copy, so that its draws are freed with the job.
        return replace(self.design, folds=None)
