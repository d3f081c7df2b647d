"""What a study's models are compared with. Every file is read and matched before any model runs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from alignbase.compute.engine.arguments import Hashed
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.judgements import StoredTriplets
from alignbase.compute.sources.measuring import has_same_settings, is_new, target_load
from alignbase.compute.sources.model_sources import ModelInput, ModelSources
from alignbase.compute.sources.source import Labels, Source
from alignbase.compute.sources.stimuli import load_stimuli, target_words
from alignbase.compute.sources.target_files import read_target, selection
from alignbase.compute.sources.workload import TargetLoad, Workload
from alignbase.errors import InputError, listing
from alignbase.ingest.labels import absent, check_no_collision, mismatch_remedy
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.arrays import RDMs
from alignbase.labelled.items import MIN_ITEMS, item_key

Items = tuple[str, ...]
_Read = Source | StoredTriplets


@dataclass(frozen=True)
class Target:
    """A target and its models, cut to the same items.

    `whole_model` is set where it is a model's layer, and `folds` where its responses are to be predicted.
    """

    spec: TargetSpec
    source: Source
    models: list[Source]
    whole_model: Source | None = None
    folds: Hashed | None = None


@dataclass(frozen=True)
class TripletTarget:
    """People's choices and their models, cut to the same items."""

    choices: StoredTriplets
    models: list[Source]


@dataclass(frozen=True)
class _Match:
    spec: TargetSpec
    labels: Labels
    source: ModelInput | _Read
    models: list[ModelInput]
    offered: Items
    items: Items
    folds: Hashed | None


def prepare_sources(context: RunContext) -> tuple[list[Source], list[Target], list[TripletTarget]]:
    """Read and extract the study's models and targets."""
    inputs = context.spec.inputs
    stimuli = {name: load_stimuli(context, name, x.file, x.columns) for name, x in inputs.items() if x.file}
    facts = StudyFacts(context)
    read: list[tuple[TargetSpec, _Read | None]] = [
        each
        for spec in context.spec.targets
        for each in ([(spec, None)] if spec.model else read_target(context, spec))
    ]
    for name, target in ((name, x.target) for name, x in inputs.items() if x.target):
        words = [item for spec, each in read if each and spec.name == target for item in _items(each)]
        stimuli[name] = target_words(context, name, target, words)
    models = ModelSources(
        context,
        {name: stimuli[name] for name in inputs},
        facts,
        [item for _, each in read if each for item in _items(each)],
    )
    matches = [
        _match(context, facts, spec, *found, models.items)
        for spec, source in read
        for found in _sources(spec, source, models.items)
    ]
    names = [(match.labels["target"], match.labels["condition"]) for match in matches]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two targets are called {repeated[0][0]!r} in the condition {repeated[0][1]!r}.")
    if context.admit:
        context.admit(_workload(context, models, matches))
    # Their RDMs show copies and other units among participants, which are refused before any model runs.
    context.scheduler.run([task for _, each in read if isinstance(each, Source) for task in each.tasks(RDMs)])
    sources = models.extract()
    for source in sources.values():
        _add_items(context, source.labels, source.stored.items, source.stored.items)
    found = [_target(context, match, sources) for match in matches]
    return (
        list(sources.values()),
        [each for each in found if isinstance(each, Target)],
        [each for each in found if isinstance(each, TripletTarget)],
    )


def _workload(context: RunContext, models: ModelSources, matches: Sequence[_Match]) -> Workload:
    (loads, new), targets, is_same = models.loads(), [], has_same_settings(context)
    for match in matches:
        size, source = len(match.items), match.source
        every = {each: loads[each] for each in match.models if each in loads}
        is_old = is_same and not (
            is_new(context, source.stored) if isinstance(source, Source) else source in new
        )
        left = [load for each, load in every.items() if each in new or not is_old]
        if isinstance(source, StoredTriplets):
            count = math.comb(size, 2)
            targets.append(TargetLoad(match.spec.name, size, 1, count, left, len(every), is_triplets=True))
        elif left or not is_old:
            read = source if isinstance(source, Source) else None
            targets.append(target_load(context, match.spec, read, size, left, len(every)))
    fresh = [job for task in context.scheduler.planned for job in task.jobs if job.kind != "read-stimuli"]
    stored = context.rows.table("artifacts").filter(pl.col("job_key").is_in([job.key for job in fresh]))
    return Workload([loads[each] for each in loads if each in new], targets, bytes_read=sum(stored["bytes"]))


def _items(read: _Read) -> Items:
    return read.stored.items if isinstance(read, Source) else read.items


def _sources(
    spec: TargetSpec, read: _Read | None, items: Mapping[ModelInput, Items]
) -> Iterator[tuple[Labels, ModelInput | _Read, list[ModelInput]]]:
    """Yield the labels, the source and the models of each target that one entry of the study makes."""
    allowed = [each for each in items if spec.inputs is None or each.input in spec.inputs]
    if read:
        yield read.labels, read, allowed
    candidates = [each for each in items if each.model == spec.model]
    sources = [each for each in candidates if spec.input in (None, each.input)]
    if candidates and not sources:
        raise InputError(f"Target {spec.name!r}: model {spec.model!r} has no input {spec.input!r}.")
    if len(sources) > 1 and spec.condition:
        raise InputError(f"Target {spec.name!r} has a `condition`, so it needs an `input` as well.")
    for source in sources:
        paired = [
            each for each in allowed if each != source and (len(sources) == 1 or each.input == source.input)
        ]
        yield {"target": spec.name, "condition": spec.condition or source.input}, source, paired


def _match(
    context: RunContext,
    facts: StudyFacts,
    target: TargetSpec,
    labels: Labels,
    source: ModelInput | _Read,
    paired: list[ModelInput],
    items: Mapping[ModelInput, Items],
) -> _Match:
    """Find one set of items for all of a target's models, so that their scores can be compared."""
    own = facts.subset(target, items[source] if isinstance(source, ModelInput) else _items(source))
    if isinstance(source, Source) and "time" in source.stored.extra_dims and target.partition:
        raise InputError(
            f"Target {target.name!r} changes over time, so it needs a `window` for its `partition`."
        )
    needed = MIN_ITEMS if target.rdms or target.triplets else context.spec.inference.min_items
    left_out: set[str] = set()
    for each in paired:
        where = f"Target {target.name!r} and model {each.model!r} on {each.input!r}"
        check_no_collision(where, own, items[each])
        lacking = absent(own, items[each])
        extra = [] if target.subset else absent(items[each], own)
        shares_too_few = len(own) - len(lacking) < needed <= len(own)
        if shares_too_few or ((lacking or extra) and not context.spec.shared_items):
            sides = (("the target", lacking), ("the model", extra))
            sentences = [f"{where} have different items."]
            sentences += [f"Only {side} has {listing(only)}." for side, only in sides if only]
            if context.spec.models[each.model].columns:
                sentences.append("An item with a blank in its `columns` is not in the model.")
            raise InputError(" ".join([*sentences, mismatch_remedy(own, items[each], needed)]))
        left_out |= set(lacking)
    shared = tuple(item for item in own if item not in left_out)
    if len(shared) < needed:
        remedy = " Lower `neighbours`, the k of mutual-knn." if needed > MIN_ITEMS else ""
        raise InputError(
            f"Target {target.name!r} has {len(shared)} items to score; {needed} are needed.{remedy}"
        )
    if left_out:
        context.say(f"  Target {target.name}: leaving out {listing(sorted(left_out))}")
    if target.subset:
        context.say(f"  {target.name}: a subset of {len(shared):,} items")
    return _Match(target, labels, source, paired, own, shared, facts.folds(target, shared))


def _target(
    context: RunContext, match: _Match, sources: Mapping[ModelInput, Source]
) -> Target | TripletTarget | None:
    models = [sources[each].cut(items=match.items) for each in match.models if each in sources]
    if not isinstance(match.source, ModelInput):
        _add_items(context, match.labels, match.offered, match.items)
        if isinstance(match.source, StoredTriplets):
            return TripletTarget(replace(match.source, items=match.items), models)
        return Target(match.spec, match.source.cut(items=match.items), models, folds=match.folds)
    if (whole := sources.get(match.source)) is None:
        return None
    n_layers = len(whole.stored.names)
    if (layer := match.spec.layer or n_layers) > n_layers:
        raise InputError(f"Target {match.spec.name!r} asks for layer {layer} of {n_layers}.")
    distance = whole.distances and whole.distances.task.jobs[0].parameters["distance"]
    detail = f"{match.source.model} on {match.source.input}, layer {layer}"
    context.rows.add(
        "targets",
        **match.labels,
        kind="model",
        distance=distance,
        detail=detail,
        n_participants=1,
        **selection(match.spec),
    )
    _add_items(context, match.labels, match.offered, match.items)
    source = Source(match.labels, whole.stored, whole.distances).cut(items=match.items)
    return Target(match.spec, source.cut(layer=layer, axis="participant"), models, source)


def _add_items(context: RunContext, labels: Labels, items: Items, used: Items) -> None:
    frame = pl.DataFrame({"item": items, "item_key": list(map(item_key, items))})
    is_used = pl.col("item_key").is_in(list(map(item_key, used)))
    context.rows.add("items", frame.with_columns(used=is_used), **labels)
