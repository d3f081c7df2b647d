"""Finding the models, layers and targets of a contrast's sides, and pairing the targets' designs."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from alignbase.compute.analyses.contrast_settings import ContrastSpec, Side
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.stats.inference.design import Design, paired_designs
from alignbase.errors import InputError, listing
from alignbase.ingest.brain.participants import identities, name_parts
from alignbase.measures.measure import Measure


class MissingResultsError(Exception):
    """A model of the contrast has no results in this run."""


@dataclass(frozen=True)
class SideMember:
    """One model on one target, with the `layers` that count and its `design`, paired with the others."""

    model: Source
    target: Target
    layers: list[int]
    design: Design


@dataclass(frozen=True)
class Sides:
    """The members of both sides, and how many participants are in all of their targets."""

    a: list[SideMember]
    b: list[SideMember]
    paired_participants: int


def find_sides(pairings: Pairings, contrast: ContrastSpec, measure: Measure) -> Sides:
    """Raise InputError if the study is ambiguous, and MissingResultsError if a model has no such scores."""
    found = [(side, list(_members(pairings, side))) for side in (contrast.a, contrast.b)]
    targets = list({id(target): target for _, members in found for _, target in members}.values())
    for target in targets:
        if not target.source.offers(measure.target):
            raise MissingResultsError(target.source)
    people = _participants(targets, contrast.paired)
    designs = paired_designs([measure.design_for(target.design) for target in targets], people)
    design_by_target = dict(zip(map(id, targets), designs, strict=True))
    a, b = (
        [
            SideMember(model, target, _layers(model, side), design_by_target[id(target)])
            for model, target in members
        ]
        for side, members in found
    )
    has_group = any(len(labels) > 1 for labels in people)
    return Sides(a, b, len(set.intersection(*map(set, people))) if has_group else 0)


def _members(pairings: Pairings, side: Side) -> Iterator[tuple[Source, Target]]:
    models = pairings.context.models
    names = [
        name
        for name in side.models_in(pairings.study)
        if side.family is None or models.family(name) in (side.family, "unknown")
    ]
    if not names:
        raise InputError(f"no model is of the family {side.family!r}")
    for target_name in side.targets_in(pairings.study):
        target = _target(pairings, side, target_name)
        for name in names:
            inputs = {
                model.labels["input"]: model for model in target.models if model.labels["model"] == name
            }
            has_gap = any(model == name and shown not in inputs for model, shown in models.gaps)
            is_unread = not (inputs or pairings.context.scheduler.executor)  # in a dry run
            if side.input not in inputs and (has_gap or is_unread):
                raise MissingResultsError(name)
            if not inputs:
                raise InputError(f"{name!r} is not scored against {target_name!r}")
            if (side.input not in inputs) if side.input else len(inputs) > 1:
                raise InputError(f"set `input` to one of {listing(inputs)} for {name!r}")
            yield inputs[side.input or next(iter(inputs))], target


def _target(pairings: Pairings, side: Side, name: str) -> Target:
    conditions = {
        target.labels["condition"]: target for target in pairings.targets if target.spec.name == name
    }
    if not conditions:
        raise MissingResultsError(name)
    if (side.condition not in conditions) if side.condition else len(conditions) > 1:
        raise InputError(f"set `condition` to one of {listing(conditions)} for {name!r}")
    return conditions[side.condition or next(iter(conditions))]


def _layers(model: Source, side: Side) -> list[int]:
    """Return the layers that count. With an odd number, the middle one is neither early nor late."""
    count = len(model.stored.names)
    halves = {"early": range(1, count // 2 + 1), "late": range((count + 1) // 2 + 1, count + 1)}
    layers = sorted(
        {layer for named in side.layers for layer in (halves[named] if isinstance(named, str) else [named])}
    )
    if side.layers and (not layers or layers[-1] > count):
        raise InputError(f"{str(model)!r} has only {count} {'layers' if count > 1 else 'layer'}")
    return layers or list(range(1, count + 1))


def _participants(targets: Sequence[Target], paired: bool | None) -> list[list[Hashable]]:
    """Label the targets' participants, with one label for those who are taken to be the same person.

    sub-07_V1 and sub-07_IT are, as are V1_07 and IT_07. patient07 and control07 are only if `paired` says so.
    """
    groups: list[list[Hashable]] = []
    for place, target in enumerate(targets):
        alike = [other for other in targets if {*other.people} & {*target.people}]
        ignored = {part for other in alike for label in other.labels.values() for part in name_parts(label)}
        labels: list[Hashable] = [
            (None if paired or word in ignored else word, *rest) for word, *rest in identities(target.people)
        ]
        if len(alike) > 1 and any(other.source.stored.raters for other in alike):
            labels = list(target.people)  # a crowd's names have no pattern
        is_apart = paired is False or len(set(labels)) < len(labels)
        groups.append([(place, number) for number in range(len(labels))] if is_apart else labels)
    if paired and not set.intersection(*map(set, groups)):
        examples = listing((target.people[0] for target in targets), 4)
        raise InputError(f"the participants cannot be paired by their names, such as {examples}")
    return groups
