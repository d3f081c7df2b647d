"""The record that declares a measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from alignbase.labelled.forms import Form

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from alignbase.compute.stats.inference.design import Design
    from alignbase.compute.stats.inference.layer_scores import LayerScores

RSA = "representational similarity analysis [@kriegeskorte2008rsa]"


@dataclass(frozen=True)
class Controlled:
    """A measure's partial correlation, with some controls held constant.

    Attributes
    ----------
    scorer : callable
        Takes models, controls, a target and its design, and gives each model's rows of `controlled_layers`.
    label : str
        What an axis calls it.
    description : str
        A sentence on it, for Methods.
    """

    scorer: "Callable[..., list[pl.DataFrame]]"
    label: str
    description: str

    def __call__(self, *arguments: Any) -> "list[pl.DataFrame]":
        return self.scorer(*arguments)


@dataclass(frozen=True)
class Measure:
    """One way to score a layer against a target. All that differs between measures is here.

    Attributes
    ----------
    name : str
        What study files and the column `measure` call it.
    label : str
        What an axis calls it.
    description : str
        What Methods calls it. It may cite works as [@key], and hold its `options` in braces.
    model, target : str
        The `Form` in which it takes each.
    scorer : callable
        Takes a list of models, the target, its `Design`, a callback for progress and the `options`, and gives
        each model's `LayerScores`.
    version : int
        Raise it whenever its results may change.
    bounds : tuple of float
        The least and the largest possible score, within −1 and 1.
    chance : float or None
        The score of an unrelated model. None if it depends on the target, so that the scorer sets it.
    options : tuple of str
        The keys of `[inference]` that it takes.
    min_items : callable, optional
        Takes the `options`, and gives the fewest items that it can score.
    is_default : bool
        Whether it runs on every target that has its form, without being listed under `measures`.
    fitted_by : str
        The section of a study file that asks for what it scores to be fitted.
    fits : tuple of str
        The analyses that fit it. Each model is then such an analysis's output of this measure's name, and the
        target is None.
    ceiling : callable, optional
        Takes a target and its design, and gives its row of `ceilings`.
    layer_pairs : callable, optional
        Takes two models and the `options`, and gives the scores of all their layers against each other.
    controlled : Controlled, optional
        How a target's `controls` are held constant under it.
    has_large_sample_methods : bool
    slowness : float
        Its resampling's time, over that of Spearman's.
    suits : callable
        Whether a target's `Design` allows it. If not, it is left out.
    method : str
        The kind of analysis that Methods files it under.
    remark : str
        A sentence on its permutation test, for Methods.
    has_own_table : bool
        Whether a view of its own gives its best layers in the report.
    order : int
        Its place in lists.
    """

    name: str
    label: str
    description: str
    model: Form
    target: Form
    scorer: "Callable[..., list[LayerScores]]"
    version: int = 1
    bounds: tuple[float, float] = (-1, 1)
    chance: float | None = 0
    options: tuple[str, ...] = ()
    min_items: Callable[..., int] | None = None
    is_default: bool = False
    fitted_by: str = ""
    fits: tuple[str, ...] = ()
    ceiling: "Callable[..., pl.DataFrame] | None" = None
    layer_pairs: "Callable[..., np.ndarray] | None" = None
    controlled: Controlled | None = None
    has_large_sample_methods: bool = False
    slowness: float = 1
    suits: "Callable[[Design], bool]" = lambda _: True
    method: str = RSA
    remark: str = ""
    has_own_table: bool = False
    order: int = 100

    @property
    def is_optional(self) -> bool:
        """Whether it compares RDMs or vectors as they are, so that a study can ask for it by name."""
        return self.target in ("rdms", "embeddings") and not self.fitted_by

    @property
    def takes_vectors(self) -> bool:
        """Whether it is of no use to a model that has only ready-made RDMs."""
        return self.model != "rdms"

    def design_for(self, design: "Design") -> "Design":
        """Return a target's design as it applies to this measure."""
        if self.fitted_by:
            return design.for_held_out()
        return design.for_vectors() if self.target == "embeddings" else design

    def score(
        self,
        models: Sequence[Any],
        target: Any,
        design: "Design",
        advance: Callable[[float], None] = lambda _: None,
        **options: Any,
    ) -> "list[LayerScores]":
        """Score several models against a target, under its `design_for` this measure."""
        return [
            replace(scores, bounds=self.bounds, chance=scores.chance if self.chance is None else self.chance)
            for scores in self.scorer(models, target, design, advance, **options)
        ]


DECLARED: list[Measure] = []


def declare(measure: Measure) -> Measure:
    DECLARED.append(measure)
    return measure
