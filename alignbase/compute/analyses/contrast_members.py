"""Finding the models, layers, targets and people of a claim's sides, and pairing the targets' designs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from alignbase.compute.analyses.contrast_settings import Claim, Side
from alignbase.compute.analyses.participant_facts import StudyPeople
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.stats.inference.design import Design, paired_designs
from alignbase.errors import InputError, listing
from alignbase.ingest.brain.participants import identities, name_parts
from alignbase.measures.measure import Measure


class MissingResultsError(Exception):
    """A model of the claim has no results in this run."""


@dataclass(frozen=True)
class SideMember:
    """One model on one target, with the `layers` that count and its `design`, paired with the others.

    `people` has the positions in the target of the participants who count, each with the number
    that this person has in every member.
    """

    model: Source
    target: Target
    layers: list[int]
    design: Design
    people: dict[int, int]


@dataclass(frozen=True)
class Sides:
    """The members of each side of a claim.

    Attributes
    ----------
    by_side : list of list of SideMember
    are_own_scores : bool
        Whether they take their participants' own scores, in place of the group's.
    table : StudyPeople, optional
        The facts about the participants, if the claim uses any.
    rows : dict of int to int
        Each person's row there, by their number.
    """

    by_side: list[list[SideMember]]
    are_own_scores: bool
    table: StudyPeople | None
    rows: dict[int, int]

    @property
    def members(self) -> list[SideMember]:
        return [member for side in self.by_side for member in side]

    @property
    def paired_participants(self) -> int:
        """How many participants are in all members."""
        groups = [set(member.people.values()) for member in self.members]
        return len(set.intersection(*groups)) if any(len(group) > 1 for group in groups) else 0

    @property
    def file(self) -> str | None:
        return self.table.file if self.table else None

    @property
    def unchosen(self) -> list[str]:
        """The participants of its targets whom no side keeps."""
        kept: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for member in self.members:
            kept[member.target.people].update(member.people)
        return [name for people, own in kept.items() for place, name in enumerate(people) if place not in own]

    def names(self, preferred: Sequence[SideMember]) -> list[str]:
        """Name all people in the order of their numbers, as the `preferred` members do if they have them."""
        names = (
            {
                person: member.target.people[position]
                for member in reversed([*preferred, *self.members])
                for position, person in member.people.items()
            }
            if self.are_own_scores
            else {}
        )
        return [names[person] for person in sorted(names)]


def find_sides(pairings: Pairings, claim: Claim, measure: Measure) -> Sides:
    """Raise InputError if the study is ambiguous, and MissingResultsError if a model has no such scores."""
    study = pairings.study
    found = [(side, list(_members(pairings, side))) for side in claim.sides_in(study)]
    targets = list({id(target): target for _, members in found for _, target in members}.values())
    for target in targets:
        if not target.source.offers(measure.target):
            raise MissingResultsError(target.source)
    people = _participants(targets, claim.paired)
    designs = paired_designs([measure.design_for(target.design) for target in targets], people)
    place_of = {id(target): place for place, target in enumerate(targets)}
    columns = claim.columns_in(study)
    table = StudyPeople.read(study, pairings.context.files, columns) if columns else None

    numbers: dict[Hashable, int] = {}
    by_side: list[list[SideMember]] = []
    for side, members in found:
        by_side.append([])
        for model, target in members:
            labels = people[place_of[id(target)]]
            chosen: Sequence[int] = range(len(labels))
            if table and side.participants:
                chosen = table.chosen(target.spec, target.people, side.participants)
            own = {position: numbers.setdefault(labels[position], len(numbers)) for position in chosen}
            by_side[-1].append(
                SideMember(model, target, _layers(model, side, measure), designs[place_of[id(target)]], own)
            )

    if not table and not (all(map(_rises_with_group, targets)) and _are_other_people(by_side)):
        return Sides(by_side, False, None, {})
    by_side = [[_with_unpaired_participants(member) for member in side] for side in by_side]
    in_table = [
        member
        for (side, _), members in zip(found, by_side, strict=True)
        for member in members
        if side.participants or len(found) == 1
    ]
    return Sides(by_side, True, table, _rows(table, in_table) if table else {})


def _rises_with_group(target: Target) -> bool:
    """A model's layer is nobody's, and the accuracy on triplets is the same for few raters as for many."""
    return not (target.spec.model or target.spec.triplets)


def _are_other_people(sides: Sequence[Sequence[SideMember]]) -> bool:
    """Whether the sides differ in whose data they average, so that the groups' sizes would not cancel."""
    groups = [[frozenset(member.people.values()) for member in side] for side in sides]
    first, *others = (
        {group: Fraction(count, len(side)) for group, count in Counter(side).items()} for side in groups
    )
    has_group = any(len(group) > 1 for side in groups for group in side)
    return has_group and any(shares != first for shares in others)


def _with_unpaired_participants(member: SideMember) -> SideMember:
    """Own scores are drawn over items alone, so they serve every claim that has these items."""
    return replace(member, design=replace(member.design, participants=member.target.design.participants))


def _rows(table: StudyPeople, members: Sequence[SideMember]) -> dict[int, int]:
    """Find each person's row. The table and the pairing of targets must agree on who is who."""
    by_person: dict[int, tuple[int, str]] = {}
    by_row: dict[int, tuple[int, str]] = {}
    for member in members:
        target = member.target
        rows = table.rows(target.spec, target.people)
        for position, person in member.people.items():
            row = rows[position]
            name = f"{target.people[position]!r} of {target.spec.name!r}"
            other_row, other = by_person.setdefault(person, (row, name))
            if other_row != row:
                raise InputError(
                    f"{other} is paired with {name}, but {table.facts.path} has a row for each. Set "
                    "paired = false if they are two people"
                )
            other_person, other = by_row.setdefault(row, (person, name))
            if other_person != person:
                raise InputError(
                    f"{other} and {name} are not paired, but both are {table.facts.ids[row]!r} in "
                    f"{table.facts.path}. Set paired = true if they are one person, or else name them apart"
                )
    return {person: row for person, (row, _) in by_person.items()}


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


def _layers(model: Source, side: Side, measure: Measure) -> list[int]:
    """Return the layers that count. With an odd number, the middle one is neither early nor late."""
    if measure.joins_layers and side.layers:
        raise InputError(f"{measure.name} takes all of a model's layers, so leave out `layers`")
    count = len(measure.layer_names(model.stored.names))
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
