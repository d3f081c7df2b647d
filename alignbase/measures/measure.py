"""The record that declares a measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from alignbase.errors import InputError
from alignbase.labelled.forms import Form

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from alignbase.compute.stats.inference.design import Design
    from alignbase.compute.stats.inference.layer_scores import LayerScores
    from alignbase.compute.stats.rsa.similarity import Similarity

RSA = "representational similarity analysis [@kriegeskorte2008rsa]"
FITTED_RSA = "fitted RSA"
# The name of the one layer of a measure that `joins_layers`.
ALL_LAYERS = "all layers"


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
    min_units : int
        The fewest independent items, groups or stretches that it can score.
    takes_distance : bool
        Whether its scorer also takes the models' own `distance`.
    joins_layers : bool
        Whether it gives one score for all of a model's layers together.
    is_default : bool
        Whether it runs on every target that has its form, without being listed under `measures`.
    is_secondary : bool
        Whether it is a further score of a fit, which `[robustness]` varies only for a contrast.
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
    similarity : Similarity, optional
        What searchlights and time courses score by, if they take it.
    has_large_sample_methods : bool
    operations : callable, optional
        For a measure that fits weights: takes the items and a layer's width, and counts that layer's work.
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
    min_units: int = 0
    takes_distance: bool = False
    joins_layers: bool = False
    is_default: bool = False
    is_secondary: bool = False
    fitted_by: str = ""
    fits: tuple[str, ...] = ()
    ceiling: "Callable[..., pl.DataFrame] | None" = None
    layer_pairs: "Callable[..., np.ndarray] | None" = None
    controlled: Controlled | None = None
    similarity: "Similarity | None" = None
    has_large_sample_methods: bool = False
    operations: Callable[[int, int], float] | None = None
    slowness: float = 1
    suits: "Callable[[Design], bool]" = lambda _: True
    method: str = RSA
    remark: str = ""
    has_own_table: bool = False
    order: int = 100

    @property
    def is_optional(self) -> bool:
        """Whether it needs no section of its own, so that a study can ask for it by name."""
        return self.target in ("rdms", "embeddings") and not self.fitted_by

    @property
    def takes_vectors(self) -> bool:
        """Whether it is of no use to a model that has only ready-made RDMs."""
        return self.model != "rdms"

    @property
    def is_held_out(self) -> bool:
        """Whether it scores a fit on held-out items, so that more items would raise the score itself."""
        return bool(self.fitted_by) or self.method == FITTED_RSA

    def layer_names(self, names: Sequence[str]) -> Sequence[str]:
        """Name its scores of a model that has these layers."""
        return [ALL_LAYERS] if self.joins_layers else names

    def check_units(self, n_units: int, target: str) -> None:
        """Refuse a target that has too few independent items, groups or stretches."""
        if n_units < self.min_units:
            raise InputError(
                f"{target} has {n_units} independent items or groups, and the folds of {self.name} need "
                f"{self.min_units}. Choose another measure."
            )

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
