"""A target's masks, atlases and meshes: whose files are whose, and what the reading jobs leave of them."""

import glob
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from alignbase.compute.engine.job import Finished, Input, Job, Outputs
from alignbase.compute.sources.context import RunContext
from alignbase.errors import InputError
from alignbase.ingest.brain.images import hemispheres
from alignbase.ingest.brain.kinds import without_parts
from alignbase.ingest.brain.meshes import MeshFiles, mesh_side, role_of
from alignbase.ingest.brain.pairing import by_participant, paired
from alignbase.ingest.brain.regions import Anatomy, chosen_regions
from alignbase.ingest.brain.templates import FS_LR, MNI_2_MM, template_files
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.labelled.cortex import Subcortex, hemispheres_frame
from alignbase.labelled.grids import Grid


@dataclass(frozen=True)
class Owners:
    """Pairs the files of a target's keys with the `included` participants, who are among `everyone`.

    `files` gathers all that were found, as jobs' inputs.
    """

    context: RunContext
    everyone: Sequence[str]
    included: Sequence[str]
    files: dict[Path, Input]

    def find(self, patterns: Sequence[str]) -> list[Path]:
        found = self.context.files.inputs(patterns)
        self.files.update(found)
        return without_parts(list(found))

    def pair(
        self, key: str, patterns: Sequence[str], paths: Sequence[Path], sides: Callable[..., Sequence[str]]
    ) -> list[list[Path]]:
        """Return each included participant's files among the `paths`. `sides` finds their hemispheres."""
        if not paths:
            return [[] for _ in self.included]
        is_pattern = len(patterns) > 1 or glob.has_magic(patterns[0])
        return paired(self.everyone, by_participant(paths, sides(paths)), key, is_pattern, self.included)

    def anatomies(self, spec: TargetSpec) -> list[Anatomy]:
        """Return each included participant's masks, atlases and mesh."""
        atlas = [spec.atlas] if spec.atlas and spec.has_regions else []
        masks = self.pair("mask", spec.mask, self.find(spec.mask), hemispheres)
        atlases = self.pair("atlas", atlas, self.find(atlas), hemispheres)
        labels = None
        if spec.atlas_labels:
            labels = self.context.files.locate_one(spec.atlas_labels)
            self.files[labels] = self.context.files.input(labels, spec.atlas_labels)
        shared = Anatomy(labels=labels, resample=spec.resample_masks, reads_all=bool(spec.searchlight_mm))
        return [
            replace(shared, masks=own_masks, atlases=own_atlases, mesh=mesh)
            for own_masks, own_atlases, mesh in zip(masks, atlases, self._meshes(spec), strict=True)
        ]

    def _meshes(self, spec: TargetSpec) -> Sequence[MeshFiles | None]:
        if not spec.mesh:
            return [None] * len(self.included)
        if spec.template:
            paths = template_files(spec.template, self.context.files.data.offline)
            return [MeshFiles(paths, spec.template)] * len(self.included)
        # White and pial surfaces differ in their names as participants' files do.
        by_role: dict[str, list[Path]] = {}
        for path in self.find(spec.mesh):
            by_role.setdefault(role_of(path.name), []).append(path)
        found = [
            self.pair("mesh", spec.mesh, paths, lambda own: list(map(mesh_side, own)))
            for paths in by_role.values()
        ]
        return [MeshFiles([path for paths in own for path in paths]) for own in zip(*found, strict=True)]


def anatomy_roles(anatomy: Anatomy) -> dict[str, Sequence[Path]]:
    """List its files by their roles among a job's inputs."""
    labels = [anatomy.labels] if anatomy.labels else []
    roles = {"mask": anatomy.masks, "atlas": anatomy.atlases, "labels": labels}
    return roles | ({"mesh": anatomy.mesh.paths} if anatomy.mesh else {})


def anatomy_parameters(anatomy: Anatomy) -> dict[str, object]:
    """Return what a job's result depends on, besides the content and the sides of the files."""
    parameters: dict[str, object] = {"reads_all": True} if anatomy.reads_all and anatomy.atlases else {}
    if anatomy.mesh:
        parameters["mesh"] = anatomy.mesh.template or [role_of(path.name) for path in anatomy.mesh.paths]
    return parameters


def regions_to_read(
    job: Job, anatomy: Anatomy, atlas: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray | None]:
    """Name each target that the files make, with its channels. All of them together go by ""."""
    if not anatomy.atlases:
        return {"": None}
    wanted = {name: list(map(str, parts)) for name, parts in job.parameters["regions"].items()}
    if not (regions := chosen_regions(atlas, wanted)):
        raise InputError(f"{anatomy.atlases[0]} has no named region.")
    return {"": None, **regions} if anatomy.reads_all else {**regions}


def anatomy_outputs(
    anatomy: Anatomy,
    atlas: Mapping[str, np.ndarray],
    regions: Mapping[str, np.ndarray | None],
    read: pl.Series,
) -> Outputs:
    """Keep the `mesh`, the whole `atlas`, and the `read` channels of the `regions` that are targets."""
    outputs = {}
    if anatomy.mesh:
        outputs["mesh"] = hemispheres_frame(anatomy.mesh.cortex.hemispheres)
    if anatomy.atlases:
        outputs["regions"] = _channels_by_region(regions).filter(
            pl.col("channel").is_in(read.cast(pl.String).implode())
        )
    if anatomy.atlases and anatomy.reads_all:
        outputs["atlas"] = _channels_by_region(atlas)
    return outputs


def _channels_by_region(regions: Mapping[str, np.ndarray | None]) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame({"channel": pl.Series(channels.tolist()).cast(pl.String)}).with_columns(
            region=pl.lit(name)
        )
        for name, channels in regions.items()
        if channels is not None
    )


def space_text(anatomy: Anatomy, grid: Grid | None, subcortex: Subcortex | None) -> str | None:
    """Describe a participant's space for the column `grid`. `read_facts` adds where a mesh is stored."""
    if anatomy.mesh:
        # CIFTI has no code for the space, but fs_LR's standard voxels are MNI's.
        if subcortex and anatomy.mesh.template == FS_LR and subcortex.grid.matches(MNI_2_MM):
            subcortex = replace(subcortex, grid=MNI_2_MM)
        return replace(anatomy.mesh.cortex, subcortex=subcortex).to_json()
    return grid.to_json() if grid else None


def read_facts(context: RunContext, finished: Sequence[Finished]) -> pl.DataFrame:
    """Gather the reading jobs' rows for each participant and region."""
    frames = []
    for read in finished:
        facts = context.scheduler.read(read, "recordings")
        if "mesh" in read.outputs:
            stored = {"artifact": read.sha256("mesh")}
            texts = {text: json.dumps(json.loads(text) | stored) for text in facts["grid"].unique()}
            facts = facts.with_columns(pl.col("grid").replace(texts))
        frames.append(facts)
    return pl.concat(frames, how="diagonal_relaxed")
