"""The scores that contrasts and trends take.

They are the study's stored scores where those serve. A member is scored once more under a measure that the
study has not listed, where the draws of several targets must be paired, or for each participant's own scores.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from alignbase.compute import stats
from alignbase.compute.analyses.contrast_members import MissingResultsError, SideMember, Sides, find_sides
from alignbase.compute.analyses.contrast_settings import CONTRASTS, Claim
from alignbase.compute.analyses.participant_facts import PARTICIPANTS, StudyPeople
from alignbase.compute.analyses.scoring import (
    FITS,
    SCORE_VERSION,
    VARIANT_FITS,
    measure_need,
    measures_of,
    own_scores_cost,
    resampling_cost,
    scoring_arguments,
)
from alignbase.compute.analyses.trend_settings import TRENDS
from alignbase.compute.analyses.variants import ROBUSTNESS, variants_of, varied_measures
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given, Hashed, StoredTables
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Finished, Input, Outputs
from alignbase.compute.sources.files import StudyFiles
from alignbase.compute.sources.needs import Need, TargetOutline
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.hashing import hash_value
from alignbase.ingest.study.spec import StudySpec
from alignbase.measures.measure import Measure

_OWN = "participant-score"
SCORED_BY = ("score", "variant-score", "contrast-score", _OWN)
StoredScores = Mapping[tuple[Any, ...], Finished]
# For each member, the position of each chosen participant in its target, and their number in all members.
People = Sequence[Sequence[tuple[int, int]]]


@dataclass(frozen=True)
class ClaimTest:
    """One claim under one measure, in the study as it is or in a `variant` with its own pairings."""

    claim: Claim
    measure: Measure
    variant: str
    pairings: Pairings

    @cached_property
    def sides(self) -> Sides:
        with self.claim.named_in_errors():
            return find_sides(self.pairings, self.claim, self.measure)

    def scoring_case(self, member: SideMember) -> Case:
        design = member.design.with_resampling(permutations=0)
        arguments = scoring_arguments(self.pairings, self.measure, member.model, member.target, design)
        if arguments is None:
            raise MissingResultsError(member.model)
        return pairing_case(
            member.model, member.target, arguments, measure=self.measure.name, variant=self.variant
        )

    def is_scored_anyway(self, member: SideMember) -> bool:
        study = self.pairings.study
        is_listed = self.measure in (varied_measures(study) if self.variant else measures_of(study))
        return is_listed and member.design == self.measure.design_for(member.target.design)

    def arguments(self, stored: StoredScores, members: Sequence[SideMember]) -> dict[str, Any]:
        """Return the `scores`, `layers` and `people` of some members, for `load_members`."""
        sides = self.sides
        jobs = []
        for member in members:
            if (job := stored.get(_scoring_key(self.scoring_case(member), sides.are_own_scores))) is None:
                raise MissingResultsError(member.model)
            jobs.append(job)
        people = [list(member.people.items()) for member in members] if sides.are_own_scores else None
        return {
            "scores": StoredTables(jobs, ["layers"]),
            "layers": Given([member.layers for member in members]),
            "people": Hashed(people, Input(hash_value(people), file=sides.file)),
        }


def load_members(scores: list[Outputs], layers: list[list[int]], people: People | None) -> list[Any]:
    """Return a `Member` for each stored result or, with `people`, a `GroupMember`."""
    members = []
    for place, outputs in enumerate(scores):
        if people is None:
            members.append(stats.Member(stats.LayerScores.from_frame(outputs["layers"]), layers[place]))
        else:
            everyone = stats.read_own_scores(outputs["layers"])
            group = {number: everyone[position] for position, number in people[place]}
            members.append(stats.GroupMember.of(group, layers[place]))
    return members


def contrast_tests(pairings: Pairings) -> Iterator[ClaimTest]:
    study = pairings.study
    for contrast in CONTRASTS.of(study):
        own = contrast.measure_in(study)
        yield ClaimTest(contrast, own, "", pairings)
        for measure in varied_measures(study, own):
            for variant in variants_of(pairings, measure):
                yield ClaimTest(contrast, measure, variant.name, variant.pairings)


def trend_tests(pairings: Pairings) -> Iterator[ClaimTest]:
    for trend in TRENDS.of(pairings.study):
        yield ClaimTest(trend, trend.measure_in(pairings.study), "", pairings)


def stored_scores(pairings: Pairings) -> StoredScores:
    return {
        _scoring_key(result.case, name == _OWN): result.finished
        for name in SCORED_BY
        for result in pairings.results[name]
    }


def _scoring_key(case: Case, are_own_scores: bool) -> tuple[Any, ...]:
    """Tell scores apart by all that their draws depend on."""
    labels = (
        case.labels.get(name, "") for name in ("variant", "model", "input", "target", "condition", "measure")
    )
    return *labels, case.arguments["design"].design.with_resampling(permutations=0), are_own_scores


def _unscored_members(pairings: Pairings, are_own_scores: bool) -> Iterator[Case]:
    cases: dict[tuple[Any, ...], Case] = {}
    for test in (*contrast_tests(pairings), *trend_tests(pairings)):
        try:
            members = test.sides.members if test.sides.are_own_scores == are_own_scores else []
            needed = [
                test.scoring_case(member)
                for member in members
                if are_own_scores or not test.is_scored_anyway(member)
            ]
        except MissingResultsError:
            continue
        cases |= {_scoring_key(case, are_own_scores): case for case in needed}
    yield from cases.values()


def _claims(study: StudySpec) -> list[Claim]:
    return [*CONTRASTS.of(study), *TRENDS.of(study)]


def _needs(study: StudySpec) -> Iterator[Need]:
    for claim in _claims(study):
        measure = claim.measure_in(study)
        targets = claim.targets_in(study)
        yield measure_need(f"The {claim}, by {measure.name},", measure, targets)
        if claim.columns_in(study):
            yield Need(
                f"The {claim}, with facts about people,",
                "several participants",
                lambda target: len(target.people) > 1,
                partial(_is_among, targets),
            )


def _is_among(names: Sequence[str], target: TargetOutline) -> bool:
    return target.spec.name in names


def _check_table_is_used(study: StudySpec) -> None:
    spec = PARTICIPANTS.of(study)
    columns = {column for claim in _claims(study) for column in claim.columns_in(study)}
    if spec and not columns:
        raise ValueError(
            "[participants] has no effect. It is for `participants` in a side of a contrast, and for a trend "
            "`with` one of its columns, which must not be a tag of the models as well"
        )
    for column in spec.missing.keys() - columns if spec and isinstance(spec.missing, dict) else ():
        raise ValueError(f"`missing` under [participants] has no effect on {column!r}, which no claim uses")


def _check_groups(study: StudySpec, files: StudyFiles, targets: Sequence[TargetOutline]) -> None:
    for claim in _claims(study):
        if columns := claim.columns_in(study):
            with claim.named_in_errors():
                table = StudyPeople.read(study, files, columns)
                for side in claim.sides_in(study):
                    for target in (target for target in targets if side.participants):
                        if side.has_target(study, target.spec):
                            table.chosen(target.spec, target.people, side.participants)


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    """Only a claim on several targets, under another measure or on some people may score anything."""
    depths = {model.name: len(model.widths) for model in target.models}
    robustness = ROBUSTNESS.of(study)
    for claim in _claims(study):
        measure = claim.measure_in(study)
        is_scored = measure in measures_of(study) and len(claim.targets_in(study)) == 1
        sides = [side for side in claim.sides_in(study) if target.name in side.targets_in(study)]
        n_layers = sum(
            depths.get(name, 0) for name in {name for side in sides for name in side.models_in(study)}
        )
        n_times = 1 + (robustness.n_variants if robustness and claim in CONTRASTS.of(study) else 0)
        remedy = "Remove it, or take a `subset` of the items"
        if not (n_layers and measure.is_optional) or measure.is_held_out:
            continue
        if claim.columns_in(study):
            yield own_scores_cost(f"the {claim}", target, study, measure, n_layers, remedy).repeated(n_times)
        elif not is_scored:
            cost = resampling_cost(f"the {claim}", target, study, n_layers, n_layers, remedy)
            yield cost.repeated(0.3 * n_times)


@analysis(
    "contrast-score",
    version=SCORE_VERSION,
    title="Scores for contrasts and trends",
    tables=[],
    cases=partial(_unscored_members, are_own_scores=False),
    needs=_needs,
    cost=_cost,
    after=[*FITS, *VARIANT_FITS.values()],
    batch={"model": 1},
)
def score(
    scorer: Callable[..., Any], model: list[Any], target: Any, design: Design, advance: Advance
) -> list[Outputs]:
    return [{"layers": scores.to_frame()} for scores in scorer(model, target, design, advance)]


@analysis(
    _OWN,
    version=SCORE_VERSION,
    title="Participants' own scores",
    tables=[],
    cases=partial(_unscored_members, are_own_scores=True),
    section=PARTICIPANTS,
    check=_check_table_is_used,
    check_targets=_check_groups,
    after=[*FITS, *VARIANT_FITS.values()],
    batch={"model": 1},
)
def score_participants(
    scorer: Callable[..., Any], model: list[Any], target: Any, design: Design, advance: Advance
) -> list[Outputs]:
    scored = stats.score_participants(scorer, model, target, design, advance)
    return [{"layers": stats.own_scores_frame(people)} for people in scored]
