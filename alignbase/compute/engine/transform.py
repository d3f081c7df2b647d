"""Declaring a transform."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from alignbase.compute.engine.arguments import StoredArrays
from alignbase.compute.engine.job import Finished
from alignbase.labelled.forms import Form


@dataclass(frozen=True)
class Transform:
    """A cached step from a model's or a target's arrays to other arrays. It runs when those are first needed.

    Attributes
    ----------
    name : str
        The kind of its jobs.
    version : int
        Raise it whenever its results may change.
    title : str
        What the progress line calls its result.
    gives : mapping of str to str
        For each `Form` that it takes, the one that it makes of it.
    function : callable
        Takes the `StoredArrays`, the `Store`, their labels and the step's parameters as keywords.
    describe : callable, optional
        For a function that lays out its own outputs. Takes the arrays that it was given and its finished job,
        and gives the new `StoredArrays`.
    """

    name: str
    version: int
    title: str
    gives: Mapping[Form, Form]
    function: Callable[..., Any]
    describe: Callable[[Any, Finished], StoredArrays] | None = None
