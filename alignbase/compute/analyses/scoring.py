"""What the analyses that score layers share: the arguments of a measure, and the cost of its resampling."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from alignbase.compute.engine.arguments import Argument, StoredFrame
from alignbase.compute.engine.cost import BYTES_A_SECOND, DOUBLE_OPERATIONS_A_SECOND, GB, Cost
from alignbase.compute.engine.store import Store
from alignbase.compute.models.memory import usable_cores
from alignbase.compute.sources.designs import GivenDesign, check_holds_constant
from alignbase.compute.sources.needs import Need
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.rsa.similarity import Similarity
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.items import LARGE_FROM
from alignbase.labelled.wide import SPILLED_BYTES
from alignbase.measures import declared_measures
from alignbase.measures.measure import Measure

SCORE_VERSION = 9
# The analyses that fit what some measure scores.
FITS = tuple({fit for measure in declared_measures().values() for fit in measure.fits})
# The same in the variants of `[robustness]`.
VARIANT_FITS = {fit: f"variant-{fit}" for fit in FITS}


@dataclass(frozen=True, eq=False)
class GivenMeasure(Argument):
    """A measure with the study's options for it. A job gets its `use`, such as "score", ready to call."""

    name: str
    options: dict[str, Any]
    use: str

    @classmethod
    def of(cls, measure: Measure, study: StudySpec, use: str, **options: Any) -> "GivenMeasure":
        return cls(measure.name, study.inference.options(measure) | options, use)

    def parameters(self, role: str) -> dict[str, Any]:
        return {
            "measure": self.name,
            "measure version": declared_measures()[self.name].version,
            **self.options,
        }

    def load(self, store: Store) -> Any:
        return partial(getattr(declared_measures()[self.name], self.use), **self.options)


def measures_of(study: StudySpec) -> list[Measure]:
    """Return the default measures, and those that the study lists."""
    listed = study.inference.measures
    return [
        measure for measure in declared_measures().values() if measure.is_default or measure.name in listed
    ]


def mapped_measures(study: StudySpec) -> list[Measure]:
    """Return those of `measures_of` that searchlights and time courses take."""
    return [measure for measure in measures_of(study) if measure.similarity]


def similarity_of(name: str) -> Similarity:
    similarity = declared_measures()[name].similarity
    assert similarity is not None
    return similarity


def measure_need(key: str, measure: Measure, targets: tuple[str, ...] = ()) -> Need:
    """Say what a measure needs of some target, or else of all the `targets` that the key names."""
    named = (lambda target: target.spec.name in targets) if targets else None
    return Need.of_form(key, measure.target, named, measure.takes_vectors)


def scoring_arguments(
    pairings: Pairings, measure: Measure, model: Source, target: Target, design: Design | None = None
) -> dict[str, Any] | None:
    """Return the `scorer`, `model`, `target` and `design` of one pairing, or None if it has no such score.

    The design is by default the target's, as it applies to the measure.
    """
    if not (measure.suits(target.design) and target.source.offers(measure.target)):
        return None
    if measure.fitted_by:
        labels = {**model.labels, **target.labels, **pairings.of_variant}
        names = [VARIANT_FITS[name] if pairings.of_variant else name for name in measure.fits]
        fits = (fit for name in names for fit in pairings.results[name] if fit.labels == labels)
        if not (fit := next(fits, None)):
            return None
        data: dict[str, Any] = {"model": StoredFrame(fit.finished, measure.name), "target": []}
    elif model.offers(measure.model):
        check_holds_constant(measure, target.confounds, target.spec.name)
        data = {"model": model.request(measure.model), "target": target.source.request(measure.target)}
    else:
        return None
    study = pairings.study
    options = (
        {"distance": study.distance_of(study.models[model.labels["model"]])} if measure.takes_distance else {}
    )
    return data | {
        "scorer": GivenMeasure.of(measure, study, "score", **options),
        "design": GivenDesign(design or measure.design_for(target.design)),
    }


def scoring_costs(target: TargetLoad, study: StudySpec, measure: Measure) -> Iterator[Cost]:
    """Estimate one measure on one target, with the intervals and comparisons that follow from its draws."""
    if measure.target not in target.outline.forms or (
        measure.fitted_by and not getattr(study, measure.fitted_by)
    ):
        return
    n_draws = study.inference.bootstrap
    squared_depths = sum(depth**2 for depth in target.depths)
    a_draw = 4e-6 * target.n_layers + 1.5e-7 * squared_depths + 1e-7 * target.n_models**2
    yield Cost(
        "intervals and comparisons",
        seconds=0.04 * len(target.models) + n_draws * a_draw,
        memory=0.2 * GB + 7_000 * target.n_models**2,
        disk=12 * n_draws * target.n_layers + 400 * target.n_models**2 + 2e4 * len(target.models),
    )
    is_complete = target.n_pairs == target.n_possible_pairs
    is_large = study.inference.large_sample and target.n_items >= LARGE_FROM and is_complete
    if measure.has_large_sample_methods and is_large:
        yield _large_sample_cost(target)
    elif measure.operations:
        widths = [width for model in target.models for width in model.widths]
        yield Cost(
            f"{measure.name} on {target.name}",
            seconds=sum(
                0.05 + measure.operations(target.n_items, width) / DOUBLE_OPERATIONS_A_SECOND
                for width in widths
            ),
            memory=0.5 * GB + 16 * target.n_possible_pairs * (target.n_participants + target.deepest + 6),
            remedy="Leave it out of `measures`, or `project` the layers.",
        )
    elif measure.is_optional:
        remedy = "Take a `subset` of the items" if measure.is_default else "Leave it out of `measures`"
        cost = resampling_cost(
            f"{measure.name} on {target.name}", target, study, target.n_layers, target.deepest, remedy
        )
        yield cost.repeated(max(measure.slowness, 1 if is_complete else 3))


def _large_sample_cost(target: TargetLoad) -> Cost:
    pairs = target.n_pairs
    people = target.n_participants
    layers = target.n_layers
    threads = max(min(usable_cores(), int(1.6e8 // pairs)), 1)  # as many as its budget of memory allows
    n_ranked = layers + 4 * people + 4
    n_passes = (layers + 1) * (2 * people + 6)
    seconds = pairs * (7e-8 * n_ranked + 2.5e-9 * n_passes) / threads
    seconds += 8 * pairs * (layers + 2 * people) / (3 * BYTES_A_SECOND) + 3e-5 * target.n_items * layers
    rdms_and_ranks = 8 * pairs * (target.deepest + people) + 4 * pairs * (2 * people + 2)
    is_spilled = 4 * pairs > SPILLED_BYTES
    return Cost(
        f"the scores on {target.name}",
        seconds,
        memory=pairs * (45 + 24 * threads) + (0 if is_spilled else rdms_and_ranks),
        scratch=rdms_and_ranks,
        remedy="Take a `subset` of the items, or fewer layers or participants.",
    )


def own_scores_cost(
    step: str, target: TargetLoad, study: StudySpec, measure: Measure, layers: int, remedy: str
) -> Cost:
    """Estimate the scores of some layers against each participant alone, with their draws of items."""
    asked = study.inference
    if measure.has_large_sample_methods and asked.large_sample and target.n_items >= LARGE_FROM:
        a_pair = 8e-8 * (layers + 4)
    else:
        a_pair = asked.bootstrap * (4e-9 + 1.2e-9 * layers) * measure.slowness
    seconds = target.n_participants * (0.01 + target.n_pairs * a_pair / usable_cores())
    drawn_bytes = 4 * asked.bootstrap * layers * target.n_participants
    return Cost(step, seconds, memory=6 * drawn_bytes, disk=drawn_bytes, remedy=f"{remedy}.")


def resampling_cost(
    step: str, target: TargetLoad, study: StudySpec, layers: float, deepest: int, remedy: str
) -> Cost:
    """Estimate the permutations and draws of some layers' RDMs, of which `deepest` must be held at once."""
    pairs = target.n_pairs
    people = target.n_participants
    asked = study.inference
    rdm_bytes = 8 * target.n_possible_pairs
    n_batches = math.ceil(rdm_bytes * layers / max(2**28, rdm_bytes * deepest))
    permuting = asked.permutations * (1.5e-9 * n_batches + 3e-11 * layers)
    drawing = asked.bootstrap * (n_batches * 2e-9 * people + 1.2e-9 * layers)
    if people > 1:
        drawing += asked.bootstrap * n_batches * 6e-8  # ranking each draw's mean RDM
        permuting += min(asked.permutations, 1000) * 2e-9 * people  # the noise ceiling
    beyond_cache = 1 + max(math.log10(max(pairs, 1) / 16_000), 0)
    at_once = max(deepest, min(layers, 2**28 / rdm_bytes))
    memory = (rdm_bytes + 22 * pairs) * (at_once + people) + min(3000 * pairs, 2**28) * usable_cores()
    memory += at_once * (16 * asked.permutations + 100 * asked.bootstrap)
    seconds = pairs * beyond_cache * (permuting + drawing) / usable_cores()
    return Cost(step, seconds, memory if layers else 0, remedy=f"{remedy}.")
