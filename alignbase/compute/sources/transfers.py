"""A target's `trained_on`: finding the other target, pairing its people, and linking the items of both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.facts import StudyFacts
from alignbase.compute.sources.source import Source
from alignbase.errors import InputError, listing
from alignbase.ingest.brain.participants import PERSON_WORDS, identities, name_parts
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.dependence import merged, numbered
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import matches, positions, shared_keys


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
    labels = {
        part for side in (source, found) for label in side.labels.values() for part in name_parts(label)
    }
    return Transfer(found, _pairing(where, source.stored.names, found.stored.names, labels))


def _pairing(
    where: str, names: Sequence[str], others: Sequence[str], labels: set[str | int]
) -> tuple[int, ...]:
    """Pair people by their names, or by the parts that set those apart, as in sub-07_words and sub-07_pics.

    patient07 is not control07, but V1_07 is IT_07 if those words are among the targets' `labels`.
    """
    ours: list[object] = list(names)
    theirs: list[object] = list(others)
    if not set(ours) <= set(theirs):
        ours, theirs = (
            [_person(name, own, side, labels) for name, own in zip(side, identities(side), strict=True)]
            for side in (names, others)
        )
    if lone := [name for name, own in zip(names, ours, strict=True) if theirs.count(own) != 1]:
        raise InputError(
            f"{where} needs the same people, and {listing(lone)} cannot be paired with any of "
            f"{listing(others)}. Give each person one label on both sides, or use `exclude_participants`."
        )
    return tuple(map(theirs.index, ours))


def _person(name: str, identity: tuple[object, ...], side: Sequence[str], labels: set[str | int]) -> object:
    if len(side) == 1:  # nothing sets it apart, so only a label tells who it is
        parts = name_parts(name)
        return next((("sub", own) for word, own in pairwise(parts) if word in PERSON_WORDS), None)
    word, *rest = identity
    return ("sub" if word is None or word in labels or word in PERSON_WORDS else word, *rest)


def item_links(
    context: RunContext,
    facts: StudyFacts,
    sides: Sequence[Source],
    folds: Sequence[Folds],
    models: Sequence[Source],
) -> np.ndarray:
    """Return the `links` of `TransferFolds`, for the tested target and the one that is trained on.

    Both may be parts of one recording, so what a fold keeps apart in one is kept apart across the two.
    """
    links = [_same_items(context, facts, [side.stored.items for side in sides], folds, models)]
    tested, trained = (side.experiment for side in sides)
    assert tested is not None and trained is not None
    rows = [
        positions(own.items, side.stored.items) for own, side in zip((tested, trained), sides, strict=True)
    ]
    if tested.run_sets is not None:
        # Larger sets of runs have intercepts, which take their offsets off.
        sets = tested.run_sets[rows[0]]
        is_held_out_whole = [len(set(folds[0].group[sets == own])) == 1 for own in sets]
        runs = np.where(is_held_out_whole, tested.first_runs[rows[0]], -1)
        links.append(np.concatenate([runs, trained.first_runs[rows[1]]]))
    if folds[0].gap and tested.order is not None and trained.order is not None:
        ours = tested.order[rows[0]] / len(tested.items)
        theirs = trained.order[rows[1]] / len(trained.items)
        links.append(
            np.concatenate([np.arange(len(ours)), [np.abs(ours - place).argmin() for place in theirs]])
        )
    return np.array(links)


def _same_items(
    context: RunContext,
    facts: StudyFacts,
    items: Sequence[Sequence[str]],
    folds: Sequence[Folds],
    models: Sequence[Source],
) -> np.ndarray:
    """Number two targets' items so that the same item, copies and members of one group have one number."""
    labels = [label for own in items for label in own]
    groupings = [numbered(key for own in shared_keys(items) for key in own)]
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
