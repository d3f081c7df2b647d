"""A target's `trained_on`: finding the other target, pairing its people, and linking the items of both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.source import Source
from alignbase.errors import InputError, listing
from alignbase.ingest.brain.participants import identities
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.dependence import merged, numbered
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import matches, shared_keys


@dataclass(frozen=True)
class Transfer:
    """What a target's encoding models and decoders are trained on.

    Attributes
    ----------
    source : Source
        The other target's responses, or the target's own for a matrix of times.
    pairing : tuple of int, optional
        The position there of each of the target's participants. None if it is the target itself.
    models : sequence of Source
        Those that are set against the other target.
    """

    source: Source
    pairing: tuple[int, ...] | None
    models: Sequence[Source] = ()

    def model_for(self, model: Source) -> Source:
        """Find a model's vectors for the other target's items: on the same input, or else on its only one."""
        name = model.labels["model"]
        inputs = {own.labels["input"]: own for own in self.models if own.labels["model"] == name}
        if not (found := inputs.get(model.labels["input"])):
            if len(inputs) != 1:
                has = f"the inputs {listing(inputs)}" if inputs else "no input"
                raise InputError(
                    f"`trained_on` needs one input of {name!r} for {self.source}, and it has {has}."
                )
            (found,) = inputs.values()
        return found.cut(layer=model.stored.layer)


def find_transfer(
    context: RunContext, spec: TargetSpec, source: Source, sources: Sequence[Source]
) -> Transfer | None:
    """Find what a target is trained on, among those that have been read. A region trains on its namesake."""
    study = context.spec
    (whole,) = (
        own
        for own in study.targets
        if (own.name, own.condition) == (source.atlas or spec.name, spec.condition)
    )
    other = study.trained_target(whole)
    where = f"Target {spec.name!r}: `trained_on`"
    has_time = source.offers("epochs")
    if other is whole:
        if not has_time:
            raise InputError(
                f"{where} names the target itself, which has an effect only on responses over time."
            )
        return Transfer(source, None)
    theirs = [
        own
        for own in sources
        if (own.atlas or own.labels["target"], own.labels["condition"])
        == (other.name, other.condition or "default")
    ]
    if not theirs:  # in a dry run
        return None
    alike = (own for own in theirs if (own.atlas and own.labels["target"]) == (source.atlas and spec.name))
    if not (found := next(alike, None)):
        lacking = f"no region {spec.name!r}" if source.atlas else "only regions"
        raise InputError(
            f"{where} names {other.name!r}, which has {lacking}. Give both the same `atlas` and `regions`."
        )
    if found.offers("epochs") != has_time:
        raise InputError(f"{where} names {other.name!r}, and only one of the two changes over time.")
    return Transfer(found, _pairing(where, source.stored.names, found.stored.names))


def _pairing(where: str, names: Sequence[str], others: Sequence[str]) -> tuple[int, ...]:
    """Pair people by their names, or by the parts that set those apart, as in sub-07_words and 07_pics."""
    ours: list[object] = list(names)
    theirs: list[object] = list(others)
    if not set(ours) <= set(theirs):
        ours = [identity[1:] for identity in identities(names)]
        theirs = [identity[1:] for identity in identities(others)]
    if lone := [name for name, own in zip(names, ours, strict=True) if theirs.count(own) != 1]:
        raise InputError(
            f"{where} needs the same people, and {listing(lone)} cannot be paired with any of "
            f"{listing(others)}. Leave them out with `exclude_participants`."
        )
    return tuple(map(theirs.index, ours))


def item_links(
    context: RunContext,
    facts: StudyFacts,
    items: Sequence[Sequence[str]],
    folds: Sequence[Folds],
    models: Sequence[Source],
) -> np.ndarray:
    """Number two targets' items so that the same item, copies and members of one group have one number."""
    labels = [label for own in items for label in own]
    groupings = [numbered(key for own in shared_keys(items) for key in own)]
    groupings.append(
        numbered((side, group) for side, own in enumerate(folds) for group in own.group.tolist())
    )
    settings = context.spec.fold_settings
    column = context.spec.groups or (settings.folds if settings and folds[0].hide_groups else None)
    if isinstance(column, str):
        groupings.append(numbered(facts.labels(labels, column)))
    for pairs in _copies(context, models):
        originals = {copy: original for original, copy in pairs}
        named = list({label for pair in pairs for label in pair})
        places = [place for own in items for place in matches(named, own)]
        groupings.append(
            numbered(
                row if place is None else originals.get(named[place], named[place])
                for row, place in enumerate(places)
            )
        )
    return merged(groupings)


def _copies(context: RunContext, models: Sequence[Source]) -> Iterator[Sequence[tuple[str, str]]]:
    """Yield each model's pairs of an original and its copy. Items that merely share their facts are none."""
    for model in models:
        rdms = model.request("rdms").resolve()
        if rdms and rdms.copies and not context.spec.models[model.labels["model"]].columns:
            yield rdms.copies
