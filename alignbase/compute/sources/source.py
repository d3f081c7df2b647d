"""A model on one input, or a target, as analyses see it: its stored arrays and what can be made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.arguments import Hashed, StackedArrays, StoredArrays
from alignbase.compute.engine.job import Job, Written
from alignbase.compute.engine.task import Task, Workspace
from alignbase.compute.engine.transform import Transform
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.stored import ARRAY_TYPES, Labels, array_outputs, register
from alignbase.labelled.forms import Form
from alignbase.labelled.spaces import Space
from alignbase.labelled.timeline import Events


class Transformed:
    """A transform of one source's arrays, with its parameters. It runs when `stored` is first asked for.

    A parameter that is too long for lineage is `Hashed`.
    """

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
        self._given = given
        self._transform = transform
        self.form = next(transform.gives[form] for form in transform.gives if form in given.forms)
        hashed = {name: value for name, value in parameters.items() if isinstance(value, Hashed)}
        shown = {name: value for name, value in parameters.items() if name not in hashed}
        # Lineage shows the z-scoring among the settings, though the arrays do it as they are loaded.
        shown |= {"standardize": True} if given.standardize else {}
        inputs = given.inputs("embeddings") | {name: value.content for name, value in hashed.items()}
        arguments = parameters | {name: value.value for name, value in hashed.items()}
        job = Job(transform.name, transform.version, shown, inputs, (given, labels, arguments))
        self.task = Task(
            f"{transform.title} of {' on '.join(labels.values())}", partial(_apply, transform), [job]
        )

    @cached_property
    def stored(self) -> StoredArrays | None:
        """None in a dry run, and where the arrays that it needs are not here."""
        if not (finished := self._context.scheduler.run_one(self.task)):
            return None
        if describe := self._transform.describe:
            return describe(self._given, finished)
        return register(self._context, self._labels, ARRAY_TYPES[self.form], [finished])


def _apply(transform: Transform, jobs: Sequence[Job], workspace: Workspace) -> Iterator[Written]:
    for job in jobs:
        given, labels, parameters = job.payload
        made = transform.function(given, workspace.store, labels, **parameters)
        yield made if transform.describe else array_outputs(made)


@dataclass(frozen=True, eq=False)
class Source:
    """`transformed` offers its data in further forms. `spaces` has each participant's, for a searchlight.

    `experiment` is what a target's rows show, and `events` when the rows of a model on a timeline happen.
    `atlas` names the target of the study file, if this is one of its regions. `atlases` has the `region` of
    each `channel` for each part of `stored`, to name a searchlight's peaks.
    A target that `is_only_classified` has too few items to be compared, and offers only its trials.
    """

    labels: Labels
    stored: StoredArrays
    transformed: tuple[Transformed, ...] = ()
    spaces: tuple[Space, ...] = ()
    experiment: "stats.Experiment | None" = None
    events: Events | None = None
    atlas: str | None = None
    atlases: tuple[pl.DataFrame, ...] = ()
    is_only_classified: bool = False

    def __str__(self) -> str:
        return self.labels.get("target") or self.labels["model"]

    @property
    def forms(self) -> set[Form]:
        if self.is_only_classified:
            return self.stored.forms & {"trials", "epochs"}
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
    """A source's data in one form. The transforms of many requests run at once, before any is resolved.

    The vectors of a `trained` source come after its own, with the `pairing` of `stacked`.
    """

    source: Source
    form: Form
    trained: Source | None = None
    pairing: tuple[int, ...] | None = None

    @property
    def _step(self) -> Transformed | None:
        return next((step for step in self.source.transformed if step.form == self.form), None)

    @property
    def tasks(self) -> list[Task]:
        return [self._step.task] if self._step else []

    def resolve(self) -> StoredArrays | None:
        """Return the stored arrays, or None if their transform could not run."""
        own = self.source.stored
        if self.trained:
            return StackedArrays.of(own, replace(self.trained.stored, standardize=False), self.pairing)
        if self._step is None:
            return replace(own, average=self.form == "embeddings" and "trial" in own.extra_dims)
        cuts = {
            name: getattr(own, name) for name in ("items", "layer", "axis", "dependence", "own_confounds")
        }
        return self._step.stored and replace(self._step.stored, **cuts)
