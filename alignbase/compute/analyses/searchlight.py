"""The searchlight: a group's map where the participants' spaces agree, and otherwise each one's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import polars as pl

from alignbase.compute import stats
from alignbase.compute.analyses.scoring import mapped_measures, similarity_of
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.arguments import Argument, Given, GivenRecord
from alignbase.compute.engine.cost import GB, Cost
from alignbase.compute.engine.job import Outputs
from alignbase.compute.engine.store import Store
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


@dataclass(frozen=True, eq=False)
class _GivenSpaces(Argument):
    """Each participant's space, or one for all. A mesh's text holds the hash of its shape."""

    texts: Sequence[str]

    def parameters(self, role: str) -> dict[str, Any]:
        return {role: self.texts}

    def load(self, store: Store) -> list[Space]:
        return [read_space(text, store.path) for text in self.texts]


@dataclass(frozen=True)
class _Mapped:
    """Those who get one map: the whole group, under the name "", or one participant."""

    name: str
    source: Source
    design: Design

    @property
    def spaces(self) -> _GivenSpaces:
        texts = [space.to_json() for space in self.source.spaces]
        return _GivenSpaces(texts if len(set(texts)) > 1 else texts[:1])

    def located(self, peaks: pl.DataFrame) -> pl.DataFrame:
        """Name the space, and each peak's region. Where people's atlases differ, that is the most common."""
        space = self.source.spaces[0]
        peaks = peaks.with_columns(space=pl.lit(space.name))
        if not self.source.atlases:
            return peaks.drop("voxel")
        return peaks.join(self._regions, on="voxel", how="left", maintain_order="left").drop("voxel")

    @cached_property
    def _regions(self) -> pl.DataFrame:
        atlases = pl.concat(self.source.atlases)
        regions = atlases.group_by("channel").agg(pl.col("region").mode().min())
        return regions.select("region", voxel=self.source.spaces[0].numbers(regions["channel"].to_numpy()))


def _mapped(pairings: Pairings, target: Target) -> Iterator[_Mapped]:
    source = target.source
    design = target.design.with_resampling(bootstrap=0)
    if all(map(source.spaces[0].matches, source.spaces)):
        yield _Mapped("", source, design)
        return
    if len(source.stored.parts) < len(target.participants):
        raise InputError(
            f"The participants of {str(source)!r} differ in their grids, so each needs own files."
        )
    pairings.context.say(
        f"  {source}: the participants' grids or meshes differ, so each gets a map, and the group none"
    )
    for number, name in enumerate(target.participants):
        own = slice(number, number + 1)
        alone = replace(source, spaces=source.spaces[own], atlases=source.atlases[own])
        alone = alone.cut(parts=source.stored.parts[own], all_names=(name,))
        yield _Mapped(name, alone, design.for_one_participant())


def _cases(pairings: Pairings) -> Iterator[Case]:
    for target in pairings.targets:
        for mapped in _mapped(pairings, target) if target.spec.searchlight_mm else ():
            for model, measure in product(target.models, mapped_measures(pairings.study)):
                controlled = control_sets(pairings, target, model) if measure.controlled else ()
                for name, controls in (("", []), *controlled):
                    arguments = {
                        "model": model.request("rdms"),
                        "controls": [control.request("rdms") for control in controls],
                        "target": mapped.source.request("trials"),
                        "spaces": mapped.spaces,
                        "radius": Given(target.spec.searchlight_mm),
                        "method": GivenRecord(pairings.study.dissimilarity(target.spec)),
                        "design": GivenDesign(mapped.design),
                        "measure": Given(measure.name),
                    }
                    labels = {"participant": mapped.name, "controls": name, "measure": measure.name}
                    yield Case({**model.labels, **target.labels, **labels}, arguments, relabel=mapped.located)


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
    ).repeated(len(mapped_measures(study)) + len(target.outline.spec.controls))


@analysis(
    "searchlight",
    version=4,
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
    spaces: list[Space],
    radius: float,
    method: Dissimilarity,
    design: Design,
    measure: str,
    advance: Advance,
) -> list[Outputs]:
    light = stats.Searchlight(spaces[0], radius, method, spaces if len(spaces) > 1 else ())
    return stats.searchlight_maps(model, controls, target, light, design, advance, similarity_of(measure))
