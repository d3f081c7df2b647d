"""Declaring an analysis."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Finished, Outputs
from alignbase.ingest.study.sections import Section

Function = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    """One job of an analysis.

    Attributes
    ----------
    labels : mapping
        The columns that all of its rows share.
    arguments : mapping
        For each parameter of the function: an `Argument`, a `Request` for arrays, or a list of requests.
    layers, participants : sequence of str
        The names for the numbers in its rows. Jobs know only numbers, so a new name computes nothing.
    relabel : callable, optional
        Puts any other names into its rows.
    """

    labels: Mapping[str, Any]
    arguments: Mapping[str, Any]
    layers: Sequence[str] = ()
    participants: Sequence[str] = ()
    relabel: Callable[[pl.DataFrame], pl.DataFrame] | None = None


@dataclass(frozen=True)
class Result:
    """A finished case, for analyses that build on others."""

    case: Case
    finished: Finished

    @property
    def labels(self) -> Mapping[str, Any]:
        return self.case.labels


@dataclass(frozen=True)
class Analysis:
    """A function that is called for each of some cases, and all else that a run must know of it.

    The function returns a Polars frame for each of its tables. Other frames are only stored. The engine keys
    each job by its arguments, and adds the case's labels and the `job_key` to the rows.

    Attributes
    ----------
    name : str
        The kind of its jobs.
    version : int
        Raise it whenever its results may change.
    title : str
        What the progress line calls it.
    tables : sequence of str
        The tables that it fills.
    cases : callable
        Takes the study's `Pairings`, and gives each `Case`.
    section : Section, optional
        Its own table in the study file.
    check : callable, optional
        Takes the study as soon as its file is read, and raises ValueError for keys that do not fit together.
    needs : callable, optional
        Takes the study, and gives a `Need` for each key that asks for this analysis. Once the targets are
        read, a key that none of them suits is refused.
    check_targets : callable, optional
        Takes the study, its files and each `TargetOutline`, and raises InputError before any model runs.
    cost : callable, optional
        Takes a `TargetLoad` and the study, and gives each `Cost` on that target.
    after : sequence of str
        The analyses whose results `cases` reads.
    batch : mapping of str to float
        Parameters that take a list, one entry for each of several cases, and how many copies of their RDMs
        the function holds. It then also takes `advance`, for its progress, and gives each case's frames.
    heavy : bool
        Whether each case is a task of its own. The function then also takes `advance`. If it takes `device`
        too, it gets that as the user gave it, and claims a cluster's GPU.
    problem : callable, optional
        Takes a case's labels and tables, and says why its model counts as failed, if it does.
    kind : str
        The name of another analysis whose jobs these are too, so that an equal case is computed once.
    """

    name: str
    function: Function
    version: int
    title: str
    tables: Sequence[str]
    cases: Callable[[Any], Iterable[Case]]
    section: Section[Any] | None = None
    check: Callable[[Any], None] | None = None
    needs: Callable[[Any], Iterable[Any]] | None = None
    check_targets: Callable[[Any, Any, Any], None] | None = None
    cost: Callable[[Any, Any], Iterable[Cost]] | None = None
    after: Sequence[str] = ()
    batch: Mapping[str, float] = field(default_factory=dict)
    heavy: bool = False
    problem: Callable[[Mapping[str, Any], Outputs], str | None] | None = None
    kind: str = ""

    @property
    def takes_device(self) -> bool:
        return "device" in inspect.signature(self.function).parameters


DECLARED: dict[str, Analysis] = {}


def analysis(name: str, **declaration: Any) -> Callable[[Function], Function]:
    """Declare a function as an analysis. The keywords are the attributes of `Analysis`."""

    def declare(function: Function) -> Function:
        DECLARED[name] = Analysis(name, function, **declaration)
        return function

    return declare
