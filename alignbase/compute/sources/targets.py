"""What a study's models are compared with. Every file is read and matched before any model runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import polars as pl

from alignbase.compute.engine.arguments import Hashed
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.design_rows import record_design, say_designs
from alignbase.compute.sources.designs import Designer, folds_argument
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.few_items import RunsDesigner, marked
from alignbase.compute.sources.measuring import has_same_settings, is_new, target_load
from alignbase.compute.sources.model_sources import ModelInput, ModelSources
from alignbase.compute.sources.needs import TargetOutline
from alignbase.compute.sources.series_designs import SeriesDesigner
from alignbase.compute.sources.series_files import read_series_target
from alignbase.compute.sources.source import Request, Source
from alignbase.compute.sources.stimuli import load_stimuli, target_words
from alignbase.compute.sources.stored import Labels
from alignbase.compute.sources.target_files import read_target, selection
from alignbase.compute.sources.timelines import StudyTimeline, load_timeline
from alignbase.compute.sources.transfers import Transfer, find_transfer, item_links
from alignbase.compute.sources.workload import Workload
from alignbase.compute.stats.inference.design import Design
from alignbase.errors import InputError, listing
from alignbase.ingest.labels import absent, check_no_collision, mismatch_remedy
from alignbase.ingest.series.timelines import Timeline
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.dependence import Confounds
from alignbase.labelled.forms import Form
from alignbase.labelled.items import FEW_ITEMS_REMEDY, MIN_CLASSES, MIN_ITEMS, item_key
from alignbase.labelled.transfer import TransferFolds

Items = tuple[str, ...]


@dataclass(frozen=True)
class Target:
    """A target and its models, cut to the same items, whatever its data.

    Attributes
    ----------
    spec : TargetSpec
    source : Source
        Its RDMs, responses or triplets, or a model's layer.
    models : list of Source
        Those that are set against it. Their RDMs hold constant what the target's do.
    design : Design
        Deals the draws, permutations and folds of every test on it.
    folds : Hashed, optional
        The design's folds as a job's argument, where its responses are to be predicted.
    summary : str
        The design in words.
    confounds : Confounds
        What biases its mean responses.
    whole_model : Source, optional
        All layers of the model, where it is one of those.
    transfer : Transfer, optional
        What its fits are trained on, if it has `trained_on`.
    """

    spec: TargetSpec
    source: Source
    models: list[Source]
    design: Design
    folds: Hashed | None
    summary: str
    confounds: Confounds = field(default_factory=Confounds)
    whole_model: Source | None = None
    transfer: Transfer | None = None

    @property
    def labels(self) -> Labels:
        return self.source.labels

    @property
    def participants(self) -> tuple[str, ...]:
        return self.source.stored.names

    @property
    def people(self) -> tuple[str, ...]:
        """Those whom the design draws: the raters of pooled judgements, or else the `participants`."""
        return (self.source.stored.raters and self.design.raters) or self.participants

    @property
    def _other(self) -> Transfer | None:
        return self.transfer if self.transfer and self.transfer.pairing else None

    @property
    def fitted_items(self) -> tuple[str, ...]:
        """The rows of its fits: its own items, and then those of another target that it is trained on."""
        return self.source.stored.items + (self._other.source.stored.items if self._other else ())

    def fitted_responses(self, form: Form) -> Request:
        """Ask for the responses to the `fitted_items`. A fit z-scores them by itself."""
        own = self.source.cut(standardize=False)
        return (
            Request(own, form, self._other.source, self._other.pairing) if self._other else own.request(form)
        )

    def fitted_vectors(self, model: Source) -> Request:
        """Ask for a model's vectors for the `fitted_items`."""
        if self._other and not ("model" in model.labels and model.offers("embeddings")):
            raise InputError(
                f"Target {self.spec.name!r} has `trained_on`, so {model} needs to be a model with vectors."
            )
        return Request(
            model.cut(standardize=False), "embeddings", self._other.model_for(model) if self._other else None
        )


@dataclass(frozen=True)
class _Match:
    """A target before any model runs. It is read from files, as `source`, or else is a layer of `model`."""

    spec: TargetSpec
    labels: Labels
    source: Source | None
    model: ModelInput | None
    models: list[ModelInput]
    offered: Items = ()
    items: Items = ()


def prepare_sources(context: RunContext) -> tuple[list[Source], list[Target]]:
    """Read and extract the study's models and targets."""
    inputs = context.spec.inputs
    stimuli = {
        name: load_stimuli(context, name, shown.file, shown.columns)
        for name, shown in inputs.items()
        if shown.file
    }
    timelines = {name: load_timeline(context, name, inputs[name]) for name in context.spec.timelines}
    facts = StudyFacts(context)
    read: list[tuple[TargetSpec, Source | None]] = []
    for spec in context.spec.targets:
        if spec.time_series:
            read += read_series_target(context, spec, _timelines_of(context, spec, timelines))
        elif spec.model:
            read.append((spec, None))
        else:
            read += [(own, marked(context, facts, own, source)) for own, source in read_target(context, spec)]
    from_files = [(spec, source) for spec, source in read if source]
    # A dry run may not have read them all.
    if context.check and context.scheduler.executor:
        context.check([_outline(context, spec, source) for spec, source in read])
    transfers = {
        tuple(source.labels.values()): find_transfer(context, spec, source, [own for _, own in from_files])
        for spec, source in from_files
        if spec.trained_on
    }
    for name, shown in inputs.items():
        if shown.target:
            words = [
                item
                for spec, source in from_files
                if spec.name == shown.target
                for item in source.stored.items
            ]
            stimuli[name] = target_words(context, name, shown.target, words)
    target_items = [item for _, source in from_files for item in source.stored.items]
    models = ModelSources(context, stimuli, timelines, facts, target_items)
    matches = [
        match if spec.time_series else _with_items(context, facts, match, models.items)
        for spec, source in read
        for match in _matches(context, spec, source, models.items)
    ]
    names = [(match.labels["target"], match.labels["condition"]) for match in matches]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two targets are called {repeated[0][0]!r} in the condition {repeated[0][1]!r}.")
    series_designers = {
        place: SeriesDesigner(
            context, match.spec, match.source, _timelines_of(context, match.spec, timelines)
        )
        for place, match in enumerate(matches)
        if match.source and match.spec.time_series
    }
    if context.admit:
        context.admit(_workload(context, models, matches))
    # Their RDMs show copies and other units among participants, which are refused before any model runs.
    context.scheduler.run([step.task for _, source in from_files for step in source.transformed])
    designers = [
        series_designers.get(place) or _designer(context, facts, match) for place, match in enumerate(matches)
    ]
    sources = models.extract()
    of_items = {model: source for model, source in sources.items() if not source.events}
    # The models' RDMs show copies among the items.
    compared = {model for match in matches for model in match.models}
    requests = {model: source.request("rdms") for model, source in of_items.items() if model in compared}
    context.scheduler.run([task for request in requests.values() for task in request.tasks])
    for model, source in of_items.items():
        rdms = requests[model].resolve() if model in requests else None
        _add_items(
            context, source.labels, source.stored.items, source.stored.items, rdms.copies if rdms else ()
        )
    made = (
        _series_target(match, designer, sources)
        if isinstance(designer, SeriesDesigner)
        else _target(context, match, designer, sources)
        for match, designer in zip(matches, designers, strict=True)
    )
    by_labels = {tuple(target.labels.values()): target for target in made if target}
    targets = [
        _with_transfer(context, facts, target, transfer, by_labels[tuple(transfer.source.labels.values())])
        if (transfer := transfers.get(labels))
        else target
        for labels, target in by_labels.items()
    ]
    say_designs(context, ((str(target.source), target.summary) for target in targets))
    return list(sources.values()), targets


def _with_transfer(
    context: RunContext, facts: StudyFacts, target: Target, transfer: Transfer, other: Target
) -> Target:
    """Give a target the folds that train on the `other`, and add its row of `transfers`."""
    settings = context.spec.fold_settings
    assert settings and target.design.folds and other.design.folds
    sides = target.design.folds, other.design.folds
    row = {
        **target.labels,
        "trained_target": other.labels["target"],
        "trained_condition": other.labels["condition"],
    }
    target = replace(target, transfer=replace(transfer, source=other.source, models=other.models))
    if not transfer.pairing or settings.holds_out_runs:
        context.rows.add("transfers", **row)
        return target
    sources = [target.source, other.source]
    try:
        folds = TransferFolds.of(
            *sides, item_links(context, facts, sources, sides, [*target.models, *other.models])
        )
    except InputError as error:
        raise InputError(f"Target {target.spec.name!r}, trained on {other.spec.name!r}: {error}.") from error
    context.rows.add("transfers", **row, n_linked=folds.n_linked)
    return replace(target, folds=folds_argument(context, facts, folds))


def _designer(context: RunContext, facts: StudyFacts, match: _Match) -> Designer:
    if match.source and match.source.is_only_classified:
        return RunsDesigner(context, facts, match.spec, match.source, match.items)
    return Designer(context, facts, match.spec, match.source, match.items)


def _timelines_of(
    context: RunContext, spec: TargetSpec, timelines: Mapping[str, StudyTimeline]
) -> dict[str, Timeline]:
    return {name: own.timeline for name, own in timelines.items() if context.spec.takes_input(spec, name)}


def _series_target(match: _Match, designer: SeriesDesigner, sources: Mapping[ModelInput, Source]) -> Target:
    assert match.source is not None
    models = [designer.delayed(sources[model]) for model in match.models if model in sources]
    return Target(match.spec, match.source, models, designer.design, designer.folds, designer.record())


def _outline(context: RunContext, spec: TargetSpec, source: Source | None) -> TargetOutline:
    if source:
        stored = source.stored
        people = stored.raters or stored.names
        return TargetOutline(
            spec, source.forms, len(stored.names), bool(stored.raters), people, source.is_only_classified
        )
    assert spec.model is not None
    forms: set[Form] = {"rdms"} if context.spec.models[spec.model].rdms else {"rdms", "embeddings"}
    return TargetOutline(spec, forms, n_participants=1)


def _workload(context: RunContext, models: ModelSources, matches: Sequence[_Match]) -> Workload:
    loads, new = models.loads()
    has_new_settings = not has_same_settings(context)
    targets = []
    for match in matches:
        is_changed = has_new_settings or (
            is_new(context, match.source.stored) if match.source else match.model in new
        )
        paired = [model for model in match.models if model in loads]
        left = [loads[model] for model in paired if is_changed or model in new]
        if left or is_changed:
            outline = _outline(context, match.spec, match.source)
            targets.append(target_load(context, outline, match.source, len(match.items), left, len(paired)))
    fresh = [job for task in context.scheduler.planned for job in task.jobs if job.kind != "read-stimuli"]
    stored = context.rows.table("artifacts").filter(pl.col("job_key").is_in([job.key for job in fresh]))
    return Workload(
        [loads[model] for model in loads if model in new], targets, bytes_read=sum(stored["bytes"])
    )


def _matches(
    context: RunContext, spec: TargetSpec, source: Source | None, items: Mapping[ModelInput, Items]
) -> Iterator[_Match]:
    """Yield each target that one entry of the study makes, with the models that are set against it."""
    allowed = [model for model in items if context.spec.takes_input(spec, model.input)]
    if source:
        yield _Match(spec, source.labels, source, None, allowed)
    candidates = [model for model in items if model.model == spec.model]
    of_items = [model for model in candidates if model.input not in context.spec.timelines]
    if candidates and not of_items:
        raise InputError(f"Target {spec.name!r}: model {spec.model!r} is on a timeline, and so has no RDMs.")
    chosen = [model for model in of_items if spec.input in (None, model.input)]
    if candidates and not chosen:
        raise InputError(f"Target {spec.name!r}: model {spec.model!r} has no input {spec.input!r}.")
    if len(chosen) > 1 and spec.condition:
        raise InputError(f"Target {spec.name!r} has a `condition`, so it needs an `input` as well.")
    for model in chosen:
        paired = [
            other for other in allowed if other != model and (len(chosen) == 1 or other.input == model.input)
        ]
        yield _Match(
            spec, {"target": spec.name, "condition": spec.condition or model.input}, None, model, paired
        )


def _with_items(
    context: RunContext, facts: StudyFacts, match: _Match, items: Mapping[ModelInput, Items]
) -> _Match:
    """Find one set of items for all of a target's models, so that their scores can be compared."""
    target = match.spec
    own = facts.subset(
        target, match.source.stored.items if match.source else items[cast(ModelInput, match.model)]
    )
    needed = MIN_ITEMS if target.rdms or target.triplets else context.spec.inference.min_items
    if match.source and match.source.is_only_classified:
        needed = MIN_CLASSES
    left_out: set[str] = set()
    for model in match.models:
        where = f"Target {target.name!r} and model {model.model!r} on {model.input!r}"
        check_no_collision(where, own, items[model])
        lacking = absent(own, items[model])
        extra = [] if target.subset else absent(items[model], own)
        shares_too_few = len(own) - len(lacking) < needed <= len(own)
        if shares_too_few or ((lacking or extra) and not context.spec.shared_items):
            sides = (("the target", lacking), ("the model", extra))
            sentences = [f"{where} have different items."]
            sentences += [f"Only {side} has {listing(only)}." for side, only in sides if only]
            if context.spec.models[model.model].columns:
                sentences.append("An item with a blank in its `columns` is not in the model.")
            raise InputError(" ".join([*sentences, mismatch_remedy(own, items[model], needed)]))
        left_out |= set(lacking)
    shared = tuple(item for item in own if item not in left_out)
    if len(shared) < needed:
        remedy = " Lower `neighbours`, the k of mutual-knn." if needed > MIN_ITEMS else ""
        if target.responses and MIN_CLASSES <= len(own) < MIN_ITEMS and not context.spec.holds_out_runs:
            remedy = f" {FEW_ITEMS_REMEDY}"
        raise InputError(
            f"Target {target.name!r} has {len(shared)} items to score; {needed} are needed.{remedy}"
        )
    if left_out:
        context.say(f"  Target {target.name}: leaving out {listing(sorted(left_out))}")
    if target.subset:
        context.say(f"  {target.name}: a subset of {len(shared):,} items")
    return replace(match, offered=own, items=shared)


def _target(
    context: RunContext, match: _Match, designer: Designer, sources: Mapping[ModelInput, Source]
) -> Target | None:
    """Return None for a layer of a model that has no results."""
    whole_model = None
    if match.source:
        source = match.source.cut(items=match.items)
    elif match.model and match.model in sources:
        whole_model = replace(sources[match.model], labels=match.labels).cut(items=match.items)
        source = _one_layer(context, match.spec, match.model, whole_model)
    else:
        return None
    _add_items(context, match.labels, match.offered, match.items)
    models = [sources[model].cut(items=match.items) for model in match.models if model in sources]
    chosen = designer.finish(source, models)
    of_target, of_models = (chosen.design.dependence.for_rdms(is_target) for is_target in (True, False))
    return Target(
        match.spec,
        source.cut(dependence=of_target),
        [model.cut(dependence=of_models) for model in models],
        chosen.design,
        chosen.folds,
        record_design(context, source, chosen),
        chosen.choice.confounds,
        whole_model and whole_model.cut(dependence=of_target),
    )


def _one_layer(context: RunContext, spec: TargetSpec, model: ModelInput, whole: Source) -> Source:
    """Take a model's layer as a target's one participant."""
    n_layers = len(whole.stored.names)
    layer = spec.layer or n_layers
    if layer > n_layers:
        raise InputError(f"Target {spec.name!r} asks for layer {layer} of {n_layers}.")
    context.rows.add(
        "targets",
        **whole.labels,
        kind="model",
        distance=context.spec.distance_of(context.spec.models[model.model]) if whole.transformed else None,
        detail=f"{model.model} on {model.input}, layer {layer}",
        n_participants=1,
        **selection(spec),
    )
    return whole.cut(layer=layer, axis="participant")


def _add_items(
    context: RunContext, labels: Labels, items: Items, used: Items, copies: Sequence[tuple[str, str]] = ()
) -> None:
    originals = {copy: original for original, copy in copies}
    frame = pl.DataFrame({"item": items, "item_key": list(map(item_key, items))})
    frame = frame.with_columns(copy_of=pl.Series(list(map(originals.get, items)), dtype=pl.String))
    is_used = pl.col("item_key").is_in(list(map(item_key, used)))
    context.rows.add("items", frame.with_columns(used=is_used), **labels)
