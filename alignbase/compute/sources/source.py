"""A model on one input, or a target, as analyses see it: its stored arrays and what can be made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from alignbase.compute import stats
from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.job import Job, Written
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.engine.transform import Transform
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.stored import ARRAY_TYPES, Labels, array_outputs, register
from alignbase.labelled.forms import Form
from alignbase.labelled.spaces import Space


class Transformed:
    """A transform of one source's arrays, with its parameters. It runs when `stored` is first asked for."""

    def __init__(
        self,
        context: RunContext,
        labels: Labels,
        given: StoredArrays,
        transform: Transform,
        **parameters: Any,
    ) -> None:
        self._context = context
        self._labels = labels
        self.form = next(transform.gives[form] for form in transform.gives if form in given.forms)
        # Lineage shows the z-scoring among the settings, though the arrays do it as they are loaded.
        shown = parameters | ({"standardize": True} if given.standardize else {})
        job = Job(
            transform.name, transform.version, shown, given.inputs("embeddings"), (given, labels, parameters)
        )
        self.task = Task(
            f"{transform.title} of {' on '.join(labels.values())}", partial(_apply, transform), [job]
        )

    @cached_property
    def stored(self) -> StoredArrays | None:
        """None in a dry run, and where the arrays that it needs are not here."""
        finished = self._context.scheduler.run_one(self.task)
        return register(self._context, self._labels, ARRAY_TYPES[self.form], [finished]) if finished else None


def _apply(transform: Transform, jobs: Sequence[Job], workspace: Workspace) -> Iterator[Written]:
    for job in jobs:
        given, labels, parameters = job.payload
        yield array_outputs(transform.function(given, workspace.store, labels, **parameters))


@dataclass(frozen=True, eq=False)
class Source:
    """`transformed` offers its data in further forms. `spaces` has each participant's, if any.

    `experiment` is what a target's rows show.
    """

    labels: Labels
    stored: StoredArrays
    transformed: tuple[Transformed, ...] = ()
    spaces: tuple[Space, ...] = ()
    experiment: "stats.Experiment | None" = None

    def __str__(self) -> str:
        return self.labels.get("target") or self.labels["model"]

    @property
    def forms(self) -> set[Form]:
        return self.stored.forms | {step.form for step in self.transformed}

    def offers(self, form: Form) -> bool:
        return form in self.forms

    def request(self, form: Form) -> "Request":
        """Ask for its data in one of its `forms`, as an argument of a `Case`."""
        return Request(self, form)

    def cut(self, **changes: Any) -> "Source":
        """Return the source with other `items`, one `layer`, or its layers taken as participants."""
        return replace(self, stored=replace(self.stored, **changes))


@dataclass(frozen=True, eq=False)
class Request:
    """A source's data in one form. The transforms of many requests run at once, before any is resolved."""

    source: Source
    form: Form

    @property
    def _step(self) -> Transformed | None:
        return next((step for step in self.source.transformed if step.form == self.form), None)

    @property
    def tasks(self) -> list[Task]:
        return [self._step.task] if self._step else []

    def resolve(self) -> StoredArrays | None:
        """Return the stored arrays, or None if their transform could not run."""
        own = self.source.stored
        if self._step is None:
            return replace(own, average=self.form == "embeddings" and "trial" in own.extra_dims)
        return self._step.stored and replace(
            self._step.stored, items=own.items, layer=own.layer, axis=own.axis, dependence=own.dependence
        )
