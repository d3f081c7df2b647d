"""The study file: what models are shown, what they are compared with, and how."""

from collections import Counter
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from alignbase.errors import listing
from alignbase.ingest.study.audit_settings import AuditSettings
from alignbase.ingest.study.claims import ItemsSpec, Predictor
from alignbase.ingest.study.fields import OR_ONE, Distance, Name, OptionalMeasure, Table, check_names, refuse
from alignbase.ingest.study.fold_settings import SHARED_KEYS, FoldSettings
from alignbase.ingest.study.input_spec import InputSpec
from alignbase.ingest.study.model_spec import ModelSpec
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.crossnobis import WITH_NOISE, Dissimilarity, ResponseDistance
from alignbase.labelled.items import MIN_ITEMS
from alignbase.measures import declared_measures
from alignbase.measures.measure import Measure

_OF_AN_AUDIT = {"name", "description", "seed", "models", "inference", "audit"}
_FOLD_SECTIONS = "encoding", "decoding"


class Inference(Table):
    permutations: int = Field(10_000, ge=0, le=1_000_000, description="For each p-value; 0 skips them.")
    bootstrap: int = Field(1_000, ge=0, le=100_000, description="Draws for each interval; 0 skips them.")
    resample: Literal["items", "participants", "both"] | None = Field(
        None, description="What the bootstrap resamples."
    )
    measures: Annotated[tuple[OptionalMeasure, ...], OR_ONE] = Field(
        (), description="Measures to compute besides `spearman`."
    )
    neighbours: int = Field(10, ge=1, description="The k of `mutual-knn`.")
    groups: Name | None = Field(None, description="An `[items]` column. Items with one value are one unit.")
    large_sample: bool = Field(True, description="Use large-sample methods for RDMs of 500 items or more.")

    @field_validator("bootstrap")
    @classmethod
    def _has_a_spread(cls, draws: int) -> int:
        if draws == 1:
            raise ValueError("one draw gives no interval. Give 2 or more, or 0 to skip intervals")
        return draws

    def options(self, measure: Measure) -> dict[str, Any]:
        """Return the keys that a measure takes."""
        return {key: getattr(self, key) for key in measure.options}

    @property
    def min_items(self) -> int:
        """How many items every measure can be computed on."""
        measures = (declared_measures()[name] for name in self.measures)
        own = (measure.min_items(**self.options(measure)) for measure in measures if measure.min_items)
        return max([MIN_ITEMS, *own])


class StudySpec(Table):
    """The keys that all analyses share. Each analysis adds its own `Section`."""

    name: Name = Field(description="A new run replaces what the views show under this name.")
    description: str | None = Field(None, description="Shown in the report.")
    seed: int = Field(0, ge=0, lt=2**32, description="The seed of every random draw.")
    distance: Distance = Field("cosine", description="The distance for RDMs that are computed here.")
    standardize: bool | None = Field(None, description="Z-score each feature and channel over the items.")
    shared_items: bool = Field(
        False, description="Score on the items that a target and all its models hold, instead of stopping."
    )
    items: ItemsSpec | None = None
    inputs: dict[Name, InputSpec] = Field({})
    models: dict[Name, ModelSpec] = Field(min_length=1)
    targets: tuple[TargetSpec, ...] = ()
    inference: Inference = Inference()
    audit: AuditSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _complete_sections(cls, tables: Any) -> Any:
        """Time series imply `[encoding]`, since nothing else can be done with them."""
        targets = tables.get("targets") if isinstance(tables, dict) else None
        has_series = isinstance(targets, list) and any(
            isinstance(own, dict) and own.get("time_series") for own in targets
        )
        if has_series and "encoding" in cls.model_fields:
            tables = {"encoding": {}} | tables
        return _with_shared_folds(tables) if isinstance(tables, dict) else tables

    @property
    def timelines(self) -> list[str]:
        """The inputs that are timelines."""
        return [name for name, shown in self.inputs.items() if shown.timeline]

    @property
    def has_only_time_series(self) -> bool:
        return bool(self.targets) and all(target.time_series for target in self.targets)

    def takes_input(self, target: TargetSpec, name: str) -> bool:
        """Whether the models of an input are set against a target. Timelines are for time series alone."""
        return (target.inputs is None or name in target.inputs) and (name in self.timelines) == bool(
            target.time_series
        )

    @property
    def fold_sections(self) -> list[str]:
        """The names of the sections that ask for cross-validation."""
        return [name for name in _FOLD_SECTIONS if getattr(self, name, None)]

    @property
    def fold_settings(self) -> FoldSettings | None:
        """The first of those sections. All have the same folds."""
        return next((getattr(self, name) for name in self.fold_sections), None)

    @property
    def holds_out_runs(self) -> bool:
        """Whether it classifies trials across runs."""
        return bool(self.fold_settings and self.fold_settings.holds_out_runs)

    def trained_target(self, target: TargetSpec) -> TargetSpec:
        """Return the target that `trained_on` names. Raise ValueError unless that is just one."""
        assert target.trained_on is not None
        name = target.trained_on.target
        condition = target.trained_on.condition
        found = [own for own in self.targets if own.name == name and condition in (None, own.condition)]
        if len(found) > 1 and name != target.name:
            found = [own for own in found if own.condition == target.condition] or found
        if not (found or condition):
            found = [own for own in self.targets if (own.name, own.condition) == (target.name, name)]
        where = f"the `trained_on` of target {target.name!r}"
        if len(found) > 1:
            conditions = listing(own.condition or "default" for own in found)
            raise ValueError(
                f'{where} has the conditions {conditions}: write {{ target = "…", condition = "…" }}'
            )
        if not (found and found[0].responses):
            known = (
                " ".join(filter(None, [own.name, own.condition])) for own in self.targets if own.responses
            )
            raise ValueError(f"{where} must name a target with `responses`. Those are {listing(known)}")
        return found[0]

    @property
    def fact_columns(self) -> list[str]:
        """The columns of `[items]` that models and subsets are made of."""
        return [
            *(column for model in self.models.values() for column in model.columns),
            *(column for target in self.targets for column in target.subset if column != "item"),
        ]

    @property
    def groups(self) -> str | None:
        """The `[items]` column of related items, which either section may name."""
        return self.inference.groups or (self.fold_settings.groups if self.fold_settings else None)

    @property
    def target_names(self) -> set[str]:
        return {name for target in self.targets for name in target.names}

    @property
    def input_names(self) -> set[str]:
        """The inputs, with those that precomputed models are said to have seen."""
        precomputed = (model for model in self.models.values() if model.is_precomputed)
        return {*self.inputs, *(name for model in precomputed for name in self.precomputed_inputs(model))}

    @property
    def computes_rdms(self) -> bool:
        """Whether any RDM comes from vectors, so that a distance or z-scoring can change it."""
        has_vectors = any(not model.rdms and not model.has_own_distance for model in self.models.values())
        return has_vectors or any(target.responses for target in self.targets)

    def distance_of(self, arrays: ModelSpec | TargetSpec) -> ResponseDistance:
        """Return the distance between a model's or a target's vectors."""
        return arrays.distance or ("euclidean" if _is_facts(arrays) else self.distance)

    def has_default_distance(self, target: TargetSpec) -> bool:
        """Whether the study leaves open how a target's responses become distances."""
        return not (target.distance or "distance" in self.model_fields_set or self.is_standardized(target))

    def is_standardized(self, arrays: ModelSpec | TargetSpec) -> bool:
        """Whether a model's or a target's vectors are z-scored before their distances are taken."""
        if arrays.standardize is not None or _is_facts(arrays):
            return bool(arrays.standardize)
        return bool(self.standardize) and arrays.distance not in WITH_NOISE

    def dissimilarity(self, target: TargetSpec) -> Dissimilarity:
        distance = self.distance_of(target)
        noise = target.noise or ("shrinkage" if distance == "mahalanobis" else "identity")
        return Dissimilarity(distance, noise, target.noise_runs)

    def precomputed_inputs(self, model: ModelSpec) -> tuple[str, ...]:
        """What a precomputed model is said to have seen."""
        if model.columns and len(self.inputs) > 1:
            return model.inputs or ("items",)
        return model.inputs or tuple(self.inputs) or ("precomputed",)

    def check_predictors(self, key: str, target: TargetSpec, predictors: list[Predictor]) -> None:
        """Raise ValueError unless each of a target's controls or bands names a model, or another target."""
        where = f"the `{key}` of target {target.name!r}"
        triplets = {other.name for other in self.targets if other.triplets}
        for predictor in predictors:
            may_be_itself = target.has_regions or predictor.condition
            others = self.target_names if may_be_itself else self.target_names - {target.name}
            for name, known in (
                (predictor.name, {*self.models, *others}),
                (predictor.model, set(self.models)),
                (predictor.target, others),
                (predictor.input, self.input_names),
            ):
                check_names(where, filter(None, [name]), known)
            if predictor.name not in self.models and (predictor.target or predictor.name) in triplets:
                raise ValueError(f"{where}: {str(predictor)!r} has `triplets`, which give no distances")

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        if self.audit is not None:
            refuse(self, self.model_fields_set - _OF_AN_AUDIT, "a study with an `[audit]`")
            for name, model in self.models.items():
                _check_audit_model(name, model, self.audit)
            return self
        self._check_models()
        self._check_targets()
        self._check_timelines()
        if not self.computes_rdms:
            refuse(
                self,
                {"distance", "standardize"},
                "a study whose RDMs are ready-made, or have a distance of their own",
            )
        if self.fact_columns and not self.items:
            raise ValueError("`columns` and `subset` need a table of facts: add `[items]` with its `file`")
        has_folds = self.fold_settings and self.fold_settings.columns
        if self.items and not (self.fact_columns or self.groups or has_folds):
            raise ValueError("`[items]` has no effect, since no key names a column of it. Leave it out")
        if self.inference.groups and not self.items:
            raise ValueError(f"`[inference]` names the column {self.groups!r}: add `[items]` with its `file`")
        if self.fold_settings and self.fold_settings.groups not in (None, self.groups):
            raise ValueError("two sections have different `groups`. Give them once, under `[inference]`")
        return self

    def _check_models(self) -> None:
        for name, model in self.models.items():
            refuse(model, {"text_embeddings"}, "a study without an `[audit]`")
            if not model.is_precomputed:
                if not self.inputs:
                    raise ValueError(f"model {name!r} has nothing to read: add an `[inputs.NAME]` table")
                check_names(f"the `inputs` of model {name!r}", model.inputs or (), set(self.inputs))
            elif model.inputs is None and len(self.inputs) > 1 and not model.columns:
                raise ValueError(f"say with `inputs` which input the files of model {name!r} stand for")

    def _check_timelines(self) -> None:
        for target in self.targets:
            if target.time_series and not self.timelines:
                raise ValueError(
                    f"target {target.name!r} has `time_series`: add an `[inputs.NAME]` with its `timeline`"
                )
            for name in filter(None, [*(target.inputs or ()), target.input]):
                if (name in self.timelines) != bool(target.time_series):
                    raise ValueError(
                        f"target {target.name!r} names the input {name!r}, but `time_series` go with a "
                        "`timeline`, and with nothing else"
                    )
        for name, model in self.models.items():
            inputs = (
                {*self.precomputed_inputs(model)}
                if model.is_precomputed
                else {*(model.inputs or self.inputs)}
            )
            if (model.rdms or model.columns) and inputs & {*self.timelines}:
                raise ValueError(
                    f"model {name!r} is on a timeline, so give it `embeddings` with a row for each event"
                )
            if model.is_precomputed and not inputs & {*self.timelines}:
                refuse(model, {"step"}, f"model {name!r}, which is on no timeline")
        if self.has_only_time_series:
            where = "time series, which have no RDMs and no items"
            refuse(self, {"distance", "items"}, where)
            for model in self.models.values():
                refuse(model, {"counterpart"} | (set() if model.has_own_distance else {"distance"}), where)

    def _check_targets(self) -> None:
        from_files = {
            name
            for target in self.targets
            if not (target.model or target.time_series)
            for name in target.names
        }
        for name, shown in self.inputs.items():
            check_names(f"the `target` of input {name!r}", filter(None, [shown.target]), from_files)
        for target in self.targets:
            named = filter(None, [*(target.inputs or ()), target.input])
            check_names(f"the inputs of target {target.name!r}", named, self.input_names)
            check_names(
                f"the `model` of target {target.name!r}", filter(None, [target.model]), set(self.models)
            )
            if target.trained_on and self.trained_target(target) and not self.fold_settings:
                raise ValueError("`trained_on` has no effect without `[encoding]` or `[decoding]`")
        labels = Counter((target.name, target.condition, target.input) for target in self.targets)
        for (name, *_), count in labels.items():
            if count > 1:
                raise ValueError(f"two targets are called {name!r}; give each its own `name` or `condition`")


def _with_shared_folds(tables: dict[str, Any]) -> dict[str, Any]:
    """Give each section that asks for folds the keys on them that the other has."""
    sections = {name: tables[name] for name in _FOLD_SECTIONS if isinstance(tables.get(name), dict)}
    if any(section.get("across") == "runs" for section in sections.values()):
        return tables
    shared: dict[str, Any] = {}
    for key, section in product(SHARED_KEYS, sections.values()):
        if key in section and shared.setdefault(key, section[key]) != section[key]:
            raise ValueError(
                f"[encoding] and [decoding] share their folds, but differ in `{key}`. Give it once"
            )
    return tables | {name: shared | section for name, section in sections.items()}


def _is_facts(arrays: ModelSpec | TargetSpec) -> bool:
    """Whether it is a model of `[items]` columns, which the study's distance and z-scoring do not reach."""
    return isinstance(arrays, ModelSpec) and bool(arrays.columns)


def _check_audit_model(name: str, model: ModelSpec, audit: AuditSettings) -> None:
    unused = {"rdms", "inputs", "distance", "counterpart", "pooling", "lone_word_pooling", "prompt"}
    refuse(
        model,
        unused | {"columns", "standardize", "layers", "project", "module"},
        f"model {name!r} in an `[audit]`",
    )
    if bool(model.embeddings) != bool(model.text_embeddings):
        raise ValueError(f"model {name!r} needs both `embeddings` and `text_embeddings`, or else an `id`")
    if model.id and not (audit.meshes or audit.views):
        raise ValueError(f"model {name!r} has nothing to look at: set `meshes` or `views` under `[audit]`")
