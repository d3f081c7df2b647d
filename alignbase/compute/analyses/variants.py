"""The study file's `[robustness]`, and a study's models and targets under each combination of its choices."""

import math
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, AliasChoices, Field, model_validator

from alignbase.compute.models import PinnedModel
from alignbase.compute.models.families import IMAGE
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.models import StudyModels
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.targets import prepare_sources
from alignbase.errors import InputError
from alignbase.ingest.brain.participants import Pooling as ParticipantPooling
from alignbase.ingest.study.fields import OR_ONE, Distance, OptionalMeasure, Table
from alignbase.ingest.study.model_settings import Pooling, grid_size, keeps_positions, known_pooling
from alignbase.ingest.study.sections import Section
from alignbase.ingest.study.spec import StudySpec
from alignbase.measures import declared_measures
from alignbase.measures.measure import Measure
from alignbase.schema.rows import RunRows

MAX_VARIANTS = 200
_POOLING_NAMES = {
    "target": "target tokens",
    "all": "all tokens",
    "first": "first token",
    "last": "last token",
    "flatten": "flattened",
}


def _varied_pooling(pooling: str) -> str:
    return known_pooling(pooling, (*get_args(Pooling), *get_args(ParticipantPooling)))


class RobustnessSpec(Table):
    distance: Annotated[tuple[Distance, ...], OR_ONE] = Field((), description="Distances for RDMs.")
    standardize: Annotated[tuple[bool, ...], OR_ONE] = Field((), description="Whether features are z-scored.")
    pooling: Annotated[tuple[Annotated[str, AfterValidator(_varied_pooling)], ...], OR_ONE] = Field(
        (), description="Poolings of tokens, of a picture's positions, or of participants."
    )
    measures: Annotated[tuple[OptionalMeasure, ...], OR_ONE] = Field(
        (), validation_alias=AliasChoices("measures", "measure"), description="Measures."
    )

    @property
    def n_variants(self) -> int:
        return math.prod(len(set(choices)) or 1 for _, choices in self)

    @property
    def changes_vectors(self) -> bool:
        """Whether a choice reaches a fit, which takes no RDMs."""
        return bool(self.standardize) or self.pools_models

    @property
    def pools_participants(self) -> bool:
        return any(pooling in get_args(ParticipantPooling) for pooling in self.pooling)

    @property
    def pools_models(self) -> bool:
        return any(pooling not in get_args(ParticipantPooling) for pooling in self.pooling)

    @model_validator(mode="after")
    def _some_variants(self) -> Self:
        if not 1 < self.n_variants <= MAX_VARIANTS:
            raise ValueError(
                f"its lists give {self.n_variants} variants, and from 2 to {MAX_VARIANTS} are needed"
            )
        return self


ROBUSTNESS: Section[RobustnessSpec | None] = Section("robustness", RobustnessSpec | None, None)


def _takes_distances(measure: Measure) -> bool:
    return measure.takes_distance or not measure.takes_vectors


def check_robustness(study: StudySpec) -> None:
    """A choice that changes no RDM would make every conclusion look robust."""
    robustness = ROBUSTNESS.of(study)
    if robustness is None:
        return
    reaches_models = any(not (model.rdms or model.has_own_distance) for model in study.models.values())
    for key in ("distance", "standardize"):
        reaches_targets = any(target.responses and getattr(target, key) is None for target in study.targets)
        if getattr(robustness, key) and not (reaches_models or reaches_targets):
            raise ValueError(f"the `{key}` of [robustness] has no effect, since it reaches no vectors")
    measures = [declared_measures()[name] for name in robustness.measures]
    if robustness.distance and measures and not any(map(_takes_distances, measures)):
        raise ValueError("the `distance` of [robustness] has no effect on its `measures`, which take no RDMs")
    if robustness.pools_models and all(model.is_precomputed for model in study.models.values()):
        raise ValueError(
            "the `pooling` of [robustness] has no effect on models whose vectors are precomputed"
        )


@dataclass(frozen=True)
class VariantChoices:
    """One entry from each list but `measures`. None leaves a choice as the study has it."""

    distance: Distance | None
    standardize: bool | None
    pooling: str | None

    def words(self) -> list[str]:
        z_scoring = {True: "z-scored", False: "as is", None: None}[self.standardize]
        return list(filter(None, [self.distance, z_scoring, self.pooling and _pooling_name(self.pooling)]))


@dataclass(frozen=True)
class Variant:
    name: str
    choices: VariantChoices
    pairings: Pairings

    @property
    def labels(self) -> dict[str, Any]:
        return asdict(self.choices) | {"variant": self.name}


def varied_measures(study: StudySpec, own: Measure | None = None) -> list[Measure]:
    """Return the measures under which `[robustness]` varies the default ones, or else a contrast's `own`.

    Its list stands in for a measure that could be on it. Any other is varied in the remaining choices.
    """
    robustness = ROBUSTNESS.of(study)
    if robustness is None:
        return []
    listed = [declared_measures()[name] for name in dict.fromkeys(robustness.measures)]
    has_other_choices = robustness.n_variants > max(len(listed), 1)
    varied = []
    for measure in (
        [own] if own else (measure for measure in declared_measures().values() if measure.is_default)
    ):
        if measure.is_optional:
            varied += listed or [measure]
        elif not measure.fitted_by:
            varied += [measure] if has_other_choices else []
        elif (
            robustness.changes_vectors
            and getattr(study, measure.fitted_by)
            and (own or not measure.is_secondary)
        ):
            varied.append(measure)
    return varied


def variants_of(pairings: Pairings, measure: Measure) -> list[Variant]:
    """Return each variant under one measure.

    All read the same files and share every extraction, except that each pooling of a model needs its own.
    """
    robustness = ROBUSTNESS.of(pairings.study)
    assert robustness is not None
    poolings = [
        own for own in robustness.pooling if not (measure.fitted_by and own in get_args(ParticipantPooling))
    ]
    lists: Any = robustness.distance if _takes_distances(measure) else (), robustness.standardize, poolings
    variants = []
    for chosen in product(*(dict.fromkeys(values or [None]) for values in lists)):
        choices = VariantChoices(*chosen)
        if choices not in pairings.variants:
            context = _varied(pairings.context, choices)
            pairings.variants[choices] = Pairings(
                context, *prepare_sources(context), pairings.results, of_variant={"choices": choices}
            )
        words = (
            [*choices.words(), measure.name] if robustness.measures or measure.fitted_by else choices.words()
        )
        variants.append(Variant(", ".join(words), choices, pairings.variants[choices]))
    return variants


def _varied(context: RunContext, choices: VariantChoices) -> RunContext:
    """Return a context whose study has these choices, and whose rows and messages go nowhere."""
    spec = context.spec
    models = context.models
    of_vectors = {"distance": choices.distance, "standardize": choices.standardize}
    chosen = {key: value for key, value in of_vectors.items() if value is not None}
    changes: dict[str, Any] = chosen | {
        "models": {
            name: model if model.has_own_distance else model.model_copy(update=chosen)
            for name, model in spec.models.items()
        }
    }
    for section in spec.fold_sections if choices.standardize is not None else ():
        changes[section] = getattr(spec, section).model_copy(update={"standardize": choices.standardize})
    pinned = dict(models.pinned)
    if choices.pooling in get_args(ParticipantPooling):
        changes["targets"] = tuple(
            target.model_copy(update={"pooling": choices.pooling}) for target in spec.targets
        )
    elif choices.pooling:
        pinned |= _repooled(models, choices.pooling)
    spec = spec.model_copy(update=changes)
    failed = {name: cause for (name, shown), cause in models.failures.items() if shown is None}
    varied = replace(models, spec=spec, pinned=pinned, gaps={}, given_up={**models.given_up, **failed})
    return replace(
        context, spec=spec, models=varied, rows=RunRows(), say=lambda _: None, check=None, admit=None
    )


def _repooled(models: StudyModels, pooling: str) -> dict[str, PinnedModel]:
    """Return the models that can take this pooling, set to it. Only pictures have positions to keep."""
    repooled = {}
    for name, model in models.pinned.items():
        if model.family != "baseline" and (model.reads(IMAGE) or not keeps_positions(pooling)):
            settings = model.settings.model_copy(update={"pooling": pooling})
            repooled[name] = replace(model, settings=settings, sentence=None)
    if keeps_positions(pooling) and not repooled and not models.gaps:
        raise InputError(
            f"[robustness] has the pooling {pooling!r}, and the study runs no network that reads pictures. "
            "Remove it from the list."
        )
    return repooled


def _pooling_name(pooling: str) -> str:
    if side := grid_size(pooling):
        return f"{side} × {side} grid"
    return _POOLING_NAMES.get(pooling, f"{pooling} RDMs")
