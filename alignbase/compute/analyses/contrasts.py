"""The study's planned contrasts, as they are and in each variant of `[robustness]`.

A contrast takes its members' stored scores. They are scored once more only under a measure that the study has
not listed, or where targets differ in their items or people, so that their draws must be paired.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from alignbase.compute import stats
from alignbase.compute.analyses.contrast_members import MissingResultsError, SideMember, Sides, find_sides
from alignbase.compute.analyses.contrast_settings import CONTRASTS, ContrastSpec, check_contrasts
from alignbase.compute.analyses.scoring import (
    FITS,
    SCORE_VERSION,
    measure_need,
    measures_of,
    resampling_cost,
    scoring_arguments,
)
from alignbase.compute.analyses.variants import ROBUSTNESS, variants_of, varied_measures
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given, StoredTables
from alignbase.compute.engine.cost import Cost
from alignbase.compute.engine.job import Finished, Outputs
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.errors import InputError
from alignbase.ingest.study.spec import StudySpec
from alignbase.measures.measure import Measure

_SCORED_BY = ("score", "variant-score", "contrast-score")


@dataclass(frozen=True)
class _Test:
    """One contrast under one measure, in the study as it is or in a `variant` with its own pairings."""

    contrast: ContrastSpec
    measure: Measure
    variant: str
    pairings: Pairings

    def sides(self) -> Sides:
        try:
            return find_sides(self.pairings, self.contrast, self.measure)
        except InputError as error:
            raise InputError(f"Contrast {self.contrast.name!r}: {error}.") from error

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


def _tests(pairings: Pairings) -> Iterator[_Test]:
    study = pairings.study
    for contrast in CONTRASTS.of(study):
        own = contrast.measure_in(study)
        yield _Test(contrast, own, "", pairings)
        for measure in varied_measures(study, own):
            for variant in variants_of(pairings, measure):
                yield _Test(contrast, measure, variant.name, variant.pairings)


def _scoring_key(case: Case) -> tuple[Any, ...]:
    """Tell scores apart by all that their draws depend on."""
    labels = (
        case.labels.get(name, "") for name in ("variant", "model", "input", "target", "condition", "measure")
    )
    return *labels, case.arguments["design"].design.with_resampling(permutations=0)


def _unscored_members(pairings: Pairings) -> Iterator[Case]:
    cases: dict[tuple[Any, ...], Case] = {}
    for test in _tests(pairings):
        try:
            sides = test.sides()
            needed = [
                test.scoring_case(member)
                for member in (*sides.a, *sides.b)
                if not test.is_scored_anyway(member)
            ]
        except MissingResultsError:
            continue
        cases |= {_scoring_key(case): case for case in needed}
    yield from cases.values()


def _needs(study: StudySpec) -> Iterator[Need]:
    for contrast in CONTRASTS.of(study):
        measure = contrast.measure_in(study)
        yield measure_need(
            f"The contrast {contrast.name!r}, by {measure.name},", measure, contrast.targets_in(study)
        )


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    """Only a contrast of several targets, or under another measure, may score anything."""
    depths = {model.name: len(model.widths) for model in target.models}
    robustness = ROBUSTNESS.of(study)
    for contrast in CONTRASTS.of(study):
        measure = contrast.measure_in(study)
        is_scored = measure in measures_of(study) and len(contrast.targets_in(study)) == 1
        sides = [side for side in (contrast.a, contrast.b) if target.name in side.targets_in(study)]
        n_layers = sum(depths.get(name, 0) for side in sides for name in side.models_in(study))
        if n_layers and measure.is_optional and not is_scored:
            remedy = "Remove it, or take a `subset` of the items"
            cost = resampling_cost(
                f"the contrast {contrast.name!r}", target, study, n_layers, n_layers, remedy
            )
            yield cost.repeated(0.3 * (1 + (robustness.n_variants if robustness else 0)))


@analysis(
    "contrast-score",
    version=SCORE_VERSION,
    title="Scores for contrasts",
    tables=[],
    cases=_unscored_members,
    cost=_cost,
    after=FITS,
    batch={"model": 1},
)
def score(
    scorer: Callable[..., Any], model: list[Any], target: Any, design: Design, advance: Advance
) -> list[Outputs]:
    return [{"layers": scores.to_frame()} for scores in scorer(model, target, design, advance)]


def _contrasts(pairings: Pairings) -> Iterator[Case]:
    """If results are missing a contrast still gets a row, so that the correction counts it."""
    scored = {
        _scoring_key(result.case): result.finished for name in _SCORED_BY for result in pairings.results[name]
    }
    for test in _tests(pairings):
        contrast = test.contrast
        labels = {
            "name": contrast.name,
            "variant": test.variant,
            "position": CONTRASTS.of(pairings.study).index(contrast) + 1,
            "a": str(contrast.a),
            "b": str(contrast.b),
            "statistic": contrast.statistic,
            "measure": test.measure.name,
        }
        try:
            sides = test.sides()
            jobs = [_stored_scores(scored, test, member) for member in (*sides.a, *sides.b)]
        except MissingResultsError as missing:
            reason = f"{missing} has no results under {test.measure.name}"
            pairings.context.rows.add("planned_contrasts", **labels, reason=reason)
            continue
        arguments = {
            "scores": StoredTables(jobs, ["layers"]),
            "layers": Given([member.layers for member in (*sides.a, *sides.b)]),
            "n_first": Given(len(sides.a)),
            "statistic": Given(contrast.statistic),
            "paired_participants": Given(sides.paired_participants),
        }
        yield Case(labels, arguments)


def _stored_scores(scored: dict[tuple[Any, ...], Finished], test: _Test, member: SideMember) -> Finished:
    if (finished := scored.get(_scoring_key(test.scoring_case(member)))) is None:
        raise MissingResultsError(member.model)
    return finished


@analysis(
    "contrast",
    version=3,
    title="Contrasts",
    tables=["planned_contrasts"],
    cases=_contrasts,
    section=CONTRASTS,
    check=check_contrasts,
    needs=_needs,
    after=_SCORED_BY,
)
def contrast(
    scores: list[Outputs], layers: list[list[int]], n_first: int, statistic: Any, paired_participants: int
) -> Outputs:
    """The first `n_first` members are side a, and the others side b."""
    members = [
        stats.Member(stats.LayerScores.from_frame(outputs["layers"]), own_layers)
        for outputs, own_layers in zip(scores, layers, strict=True)
    ]
    row = stats.contrast(members[:n_first], members[n_first:], statistic)
    return {"planned_contrasts": row.with_columns(paired_participants=paired_participants)}
