"""A study's models and targets as the cases of its analyses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from alignbase.compute.engine.analysis import Analysis, Case, Result
from alignbase.compute.engine.arguments import Argument, Several
from alignbase.compute.engine.job import NOT_HERE
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.source import Request, Source
from alignbase.compute.sources.targets import Target
from alignbase.errors import WarehouseError
from alignbase.ingest.study.fields import as_list
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.dependence import Confounds
from alignbase.labelled.forms import Form
from alignbase.measures import declared_measures
from alignbase.measures.decoding import CLASSIFICATION


@dataclass
class Pairings:
    """What an analysis's `cases` function is given. `results` has the finished cases of other analyses.

    `variants` keeps what `variants_of` has prepared, and `known` what else analyses work out only once. Those
    of a variant share the study's `results`, in which their fits have the labels `of_variant`.
    """

    context: RunContext
    models: list[Source]
    targets: list[Target]
    results: dict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    variants: dict[object, "Pairings"] = field(default_factory=dict)
    known: dict[object, Any] = field(default_factory=dict)
    of_variant: Mapping[str, Any] = field(default_factory=dict)

    @property
    def study(self) -> StudySpec:
        return self.context.spec

    def targets_with(self, form: Form) -> list[Target]:
        return [target for target in self.targets if target.source.offers(form)]

    def pairs(self, model_form: Form, target_form: Form) -> Iterator[tuple[Source, Target]]:
        """Yield each model with each target that it is set against, where both have these forms."""
        for target in self.targets_with(target_form):
            for model in target.models:
                if model.offers(model_form):
                    yield model, target

    def cases(self, analysis: Analysis) -> list[Case]:
        """Run the transforms that an analysis's cases ask for, and return those that have their arrays."""
        asked = list(analysis.cases(self))
        self.context.scheduler.run(
            [task for case in asked for request in _requests(case) for task in request.tasks]
        )
        cases = []
        for case in asked:
            if all(request.resolve() for request in _requests(case)):
                arguments = {role: _resolved(given) for role, given in case.arguments.items()}
                cases.append(replace(case, arguments=arguments))
            elif self.context.scheduler.executor:
                self.report_gap(analysis, case.labels)
        return cases

    def report_problem(self, labels: Mapping[str, Any], message: str) -> None:
        """Count a model as failed, unless it is a fact that is classified, or is constant within a subset."""
        if any(fit.labels.items() <= labels.items() for fit in self.results[CLASSIFICATION.name]):
            return
        own = [target for target in self.targets if target.labels.items() <= labels.items()]
        for held in {target.design.dependence.held for target in own} - {Confounds()}:
            message += (
                f" The design holds constant {' and '.join(held.names)}, which may be all that it tells."
            )
        if any(target.design.dependence.groups for target in own):
            message += " The design has groups, and a model that only tells those apart has nothing to score."
        if not (any(target.spec.subset for target in own) and self.study.models[labels["model"]].columns):
            gap = labels["model"], labels["input"]
            self.context.models.gaps.setdefault(gap, ("failed", f"Against {labels['target']}, {message}"))

    def report_gap(self, analysis: Analysis, labels: Mapping[str, Any]) -> None:
        """Stop where an unselected model's own results would leave the views. Record any other gap."""
        model = labels.get("model")
        was_stored = any(
            self.context.scheduler.earlier.rows(table, labels).height for table in analysis.tables[:1]
        )
        if was_stored and not (model and self.context.models.is_selected(model)):
            raise WarehouseError(
                f"The stored results of {model or 'the study'} must be computed again, from artifacts that "
                "are not here. Fetch those, or run the models that were left out. Nothing was stored."
            )
        self.report_missing_artifacts()

    def report_missing_artifacts(self) -> None:
        message = (
            "Its stored results stay, but new ones need its artifacts, which are not here. Run it again."
        )
        for source in self.models:
            if source.stored.parts[0].sha256 == NOT_HERE:
                gap = source.labels["model"], source.labels["input"]
                self.context.models.gaps.setdefault(gap, ("not computed", message))


def pairing_case(model: Source, target: Target, arguments: Mapping[str, Any], **labels: Any) -> Case:
    """Make the case of one model on one target, with their labels and names."""
    layers = model.stored.names
    if "measure" in labels:
        layers = tuple(declared_measures()[labels["measure"]].layer_names(layers))
    return Case({**model.labels, **target.labels, **labels}, arguments, layers, target.participants)


def _requests(case: Case) -> list[Request]:
    return [
        given
        for argument in case.arguments.values()
        for given in as_list(argument)
        if isinstance(given, Request)
    ]


def _resolved(given: Any) -> Argument | None:
    if isinstance(given, list):
        return Several(tuple(request.resolve() for request in given))
    return given.resolve() if isinstance(given, Request) else given
