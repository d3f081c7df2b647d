"""The searchlight: a group's map where the participants' spaces agree, and otherwise each one's."""

from collections.abc import Iterator
from dataclasses import dataclass

from alignbase.compute import stats
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Given, GivenRecord
from alignbase.compute.engine.cost import GB, Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.models.memory import usable_cores
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.pairings import Pairings
from alignbase.compute.sources.predictors import control_sets
from alignbase.compute.sources.source import Source
from alignbase.compute.sources.targets import Target
from alignbase.compute.sources.workload import TargetLoad
from alignbase.compute.stats.inference.design import Design
from alignbase.compute.stats.numerics.parallel import Advance
from alignbase.errors import InputError
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.crossnobis import Dissimilarity
from alignbase.labelled.spaces import Space, read_space


@dataclass(frozen=True)
class _Mapped:
    """Those who get one map: the whole group, under the name "", or one participant."""

    name: str
    source: Source
    space: Space
    design: Design


def _mapped(pairings: Pairings, target: Target) -> list[_Mapped]:
    source = target.source
    design = target.design.with_resampling(bootstrap=0)
    if all(map(source.spaces[0].matches, source.spaces)):
        return [_Mapped("", source, source.spaces[0], design)]
    if len(source.stored.parts) < len(target.participants):
        raise InputError(
            f"The participants of {str(source)!r} differ in their grids, so each needs own files."
        )
    pairings.context.say(
        f"  {source}: the participants' grids differ, so each gets a map, and the group none"
    )
    return [
        _Mapped(name, source.cut(parts=(part,), all_names=(name,)), space, design.for_one_participant())
        for name, part, space in zip(target.participants, source.stored.parts, source.spaces, strict=True)
    ]


def _cases(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets:
        for mapped in _mapped(pairings, target) if target.spec.searchlight_mm else ():
            for model in target.models:
                for name, controls in (("", []), *control_sets(pairings, target, model)):
                    arguments = {
                        "model": model.request("rdms"),
                        "controls": [control.request("rdms") for control in controls],
                        "target": mapped.source.request("trials"),
                        "space": Given(mapped.space.to_json()),
                        "radius": Given(target.spec.searchlight_mm),
                        "method": GivenRecord(pairings.study.dissimilarity(target.spec)),
                        "design": GivenDesign(mapped.design),
                    }
                    labels = {**model.labels, **target.labels, "participant": mapped.name, "controls": name}
                    yield Case(labels, arguments)


def _cost(target: TargetLoad, study: StudySpec) -> Iterator[Cost]:
    if not (target.outline.spec.searchlight_mm and target.n_layers):
        return
    pairs = target.n_possible_pairs
    n_spheres = target.n_channels / target.n_participants
    ranking = target.n_channels * (1.5e-5 + 5e-8 * pairs)
    permuting = 2e-11 * pairs * n_spheres * min(study.inference.permutations, 1000) * target.n_layers
    n_scores = target.n_channels * target.n_layers
    yield Cost(
        f"the searchlight on {target.name}",
        seconds=(ranking + permuting) / usable_cores(),
        memory=0.1 * GB + 16 * pairs * target.n_layers + 8 * target.n_values + 40 * n_scores,
        disk=4 * n_scores + 20 * n_spheres * target.n_layers,
        remedy="Take fewer items, or a smaller `mask`.",
    ).repeated(1 + len(target.outline.spec.controls))


@analysis(
    "searchlight",
    version=2,
    title="Searchlight",
    tables=["map_peaks"],
    cases=_cases,
    cost=_cost,
    batch={"model": 100},  # for the maps, which outweigh a model's RDMs
)
def searchlight(
    model: list[RDMs],
    controls: list[RDMs],
    target: Embeddings,
    space: str,
    radius: float,
    method: Dissimilarity,
    design: Design,
    advance: Advance,
) -> list[Outputs]:
    light = stats.Searchlight(read_space(space), radius, method)
    return stats.searchlight_maps(model, controls, target, light, design, advance)
