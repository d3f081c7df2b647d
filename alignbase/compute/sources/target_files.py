"""A target's files as stored arrays. An atlas makes a target of each region."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alignbase.compute import stats
from alignbase.compute.engine.job import Finished
from alignbase.compute.engine.task import Task
from alignbase.compute.sources.anatomy import read_facts
from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.judgements import StoredRatings, read_triplet_target, resampled_raters
from alignbase.compute.sources.readers import read_files, reading_jobs, without_excluded
from alignbase.compute.sources.responses import output_of, read_response_files, response_jobs
from alignbase.compute.sources.source import Source, Transformed
from alignbase.compute.sources.stored import register
from alignbase.compute.transforms.distances import DISTANCES
from alignbase.errors import InputError, listing
from alignbase.ingest.brain.marks import check_not_one_persons, check_people
from alignbase.ingest.study.target_spec import TargetSpec
from alignbase.ingest.timing import check_same_times
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.labelled.crossnobis import WITH_NOISE
from alignbase.labelled.items import MANY_REGIONS
from alignbase.labelled.spaces import read_space


def read_target(context: RunContext, spec: TargetSpec) -> Iterator[tuple[TargetSpec, Source]]:
    """Yield the target, or each of its regions. A dry run that has not read them yet gets none."""
    if spec.triplets:
        if choices := read_triplet_target(context, spec, labels_of(spec)):
            people = len(choices.raters or choices.names)
            context.rows.add(
                "targets", **labels_of(spec), kind="triplets", n_participants=people, **selection(spec)
            )
            yield spec, Source(labels_of(spec), choices)
        return
    jobs = reading_jobs(context, spec) if spec.rdms else response_jobs(context, spec)
    task = Task(f"Reading target {title_of(spec)}", read_files if spec.rdms else read_response_files, jobs)
    if len(finished := list(context.scheduler.run([task]).values())) < len(jobs):
        return
    finished = without_excluded(context, spec, finished)
    if spec.rdms:
        stored = register(context, labels_of(spec), RDMs, finished)
        if "raters" in finished[0].outputs:
            stored = StoredRatings.of(context, stored, finished[0])
        is_list = "ratings" in finished[0].outputs
        n_raters = context.scheduler.read(finished[0], "ratings")["participant"].n_unique() if is_list else 0
        _check_participants(context, spec, stored.names, n_raters)
        context.say(f"  {title_of(spec)}: {stored}{_listed(context, finished[0])}")
        described = {
            "n_participants": len(stored.raters or stored.names),
            "detail": spec.made_with,
            **selection(spec),
        }
        context.rows.add("targets", **labels_of(spec), kind="rdms", **described)
        experiment = _experiment(context, finished)
        if spec.serial is not None and not experiment:
            raise InputError(f"Target {spec.name!r} is a list of pairs, so `serial` has no effect on it.")
        yield spec, Source(labels_of(spec), stored, experiment=experiment)
        return
    facts = read_facts(context, finished)
    _check_participants(context, spec, facts["participant"].unique(maintain_order=True).to_list())
    experiment = _experiment(context, finished)
    assert experiment is not None
    may_switch = context.spec.has_default_distance(spec) and experiment.biases(spec.serial)
    if may_switch and experiment.can_cross_validate:
        spec = spec.model_copy(update={"distance": "crossnobis"})
    # One voxel has no pattern.
    for part in regions_of(context, spec, facts, least=2):
        yield part.spec, replace(_responses(context, part, finished), experiment=experiment)


@dataclass(frozen=True, eq=False)
class TargetPart:
    """All of a target's channels, or one region of its `atlas`, with a row of `facts` for each participant.

    One of an atlas's many regions `is_quiet`, since the run tells of them together.
    """

    spec: TargetSpec
    facts: pl.DataFrame
    atlas: str | None = None
    is_quiet: bool = False

    @property
    def output(self) -> str:
        return output_of(self.facts["region"][0])

    @property
    def row(self) -> dict[str, object]:
        """Its columns of the table `targets`."""
        network = None if self.spec.has_regions else self.spec.atlas
        return {
            "detail": f"a region of {self.atlas}" if self.atlas else network,
            "atlas": self.atlas,
            "n_participants": len(self.facts),
            "dropped_voxels": self.facts["dropped"].sum(),
            **selection(self.spec),
        }


def regions_of(
    context: RunContext, spec: TargetSpec, facts: pl.DataFrame, least: int
) -> Iterator[TargetPart]:
    """Yield the target, or each of its regions, or for a searchlight both.

    A region that the study does not name is left out unless everyone has `least` voxels in it.
    """
    everyone = facts["participant"].unique(maintain_order=True).to_list()
    n_regions = facts["region"].filter(facts["region"] != "").n_unique()
    left_out = []
    for (region,), rows in facts.group_by("region", maintain_order=True):
        having = rows.filter(pl.col("n_channels") >= (least if region and not spec.regions else 1))[
            "participant"
        ]
        if (lacking := [name for name in everyone if name not in having]) and spec.regions:
            raise InputError(
                f"Target {spec.name!r}: the region {region!r} has no voxel with values in {listing(lacking)}."
            )
        if lacking:
            left_out.append(region)
        elif region:
            own = spec.model_copy(update={"name": region, "searchlight_mm": None})
            yield TargetPart(own, rows, spec.name, is_quiet=n_regions > MANY_REGIONS)
        else:
            yield TargetPart(spec, rows)
    enough, too_few = ("two voxels", "under two voxels") if least > 1 else ("a voxel", "no voxel")
    if left_out and len(left_out) == n_regions:
        raise InputError(
            f"Target {spec.name!r}: no region of the atlas has {enough} with values in everyone."
        )
    if n_regions > MANY_REGIONS:
        context.say(
            f"  {title_of(spec)}: {n_regions - len(left_out):,} regions of {len(everyone):,} participants"
        )
    if left_out:
        context.say(f"  {spec.name}: leaving out {listing(left_out)}, where someone has {too_few}")


def _check_participants(
    context: RunContext, spec: TargetSpec, names: Sequence[str], n_raters: int = 0
) -> None:
    """`n_raters` stand behind a list of pairs, which may be one RDM of their means."""
    where = f"Target {spec.name!r}"
    check_people(where, names)
    if "participant" not in spec.axes and not n_raters:
        place = os.path.commonpath(list(context.files.inputs(spec.rdms or spec.responses)))
        check_not_one_persons(where, os.path.relpath(place, context.files.folder), names)
    for key, count in (("pooling", n_raters or len(names)), ("allow_identical", len(names))):
        if getattr(spec, key) and count == 1 and not spec.exclude_participants:
            raise InputError(f"{where} has one RDM, so `{key}` has no effect on it. Leave it out.")


def _experiment(context: RunContext, finished: Sequence[Finished]) -> "stats.Experiment | None":
    """Gather the participants' rows, on the items that all have. A list of pairs has none."""
    frames = [context.scheduler.read(read, "rows") for read in finished if "rows" in read.outputs]
    people = [rows for frame in frames for rows in stats.Rows.from_frame(frame)]
    return stats.Experiment.of(people) if people else None


def selection(spec: TargetSpec) -> dict[str, object]:
    subset = (f"{column} = {' or '.join(map(str, values))}" for column, values in spec.subset.items())
    return {"subset": ", ".join(subset) or None, "n_excluded": len(spec.exclude_participants) or None}


def title_of(spec: TargetSpec) -> str:
    return " ".join(filter(None, [spec.name, spec.condition]))


def labels_of(spec: TargetSpec) -> dict[str, str]:
    return {"target": spec.name, "condition": spec.condition or "default"}


def _listed(context: RunContext, read: Finished) -> str:
    """Word what was done with a list of pairs, as in " (998 pairs from 999 ratings)"."""
    if "ratings" not in read.outputs:
        return ""
    rows = context.scheduler.read(read, "ratings")
    n_self, is_averaged = context.scheduler.read(read, "pair_list").row(0)
    n_unanswered = context.scheduler.read(read, "left_out").item()
    parts = [f"{rows['pair'].n_unique():,} pairs from {rows['count'].sum():,} ratings"]
    if is_averaged:
        n_raters = rows["participant"].n_unique()
        parts.append(f"averaged over {n_raters:,} raters of different pairs{resampled_raters(context)}")
    if n_self:
        parts.append(f"without {n_self:,} of an item with itself")
    if n_unanswered:
        parts.append(f"without {n_unanswered:,} rows that have no items or no answer")
    return f" ({', '.join(parts)})"


def _responses(context: RunContext, part: TargetPart, finished: Sequence[Finished]) -> Source:
    spec = part.spec
    facts = part.facts
    labels = labels_of(spec)
    method = context.spec.dissimilarity(spec)
    stored = register(context, labels, Embeddings, finished, part.output)
    stored = replace(stored, standardize=context.spec.is_standardized(spec))
    if not part.is_quiet:
        context.say(f"  {title_of(spec)}: {stored}{_sizes(facts)}")
    if "time" in stored.extra_dims:
        check_same_times(
            [(f"Participant {name!r}", np.array(x)) for name, x in facts["participant", "times"].rows()]
        )
    if spec.searchlight_mm and (facts["grid"].null_count() or "time" in stored.extra_dims):
        raise InputError(
            f"Target {spec.name!r}: a searchlight needs volumes, or vertices and their `mesh`, without time."
        )
    parameters = {
        "distance": method.distance,
        "pooling": spec.pooling,
        "allow_identical": spec.allow_identical,
    }
    has_noise = method.distance in WITH_NOISE
    distances = Transformed(
        context,
        labels,
        stored,
        DISTANCES,
        **parameters,
        **{"noise": (method.noise, method.noise_runs)} if has_noise else {},
    )
    noise = method.noise if has_noise else None
    context.rows.add("targets", **labels, kind="responses", distance=method.distance, noise=noise, **part.row)
    context.rows.add(
        "recordings", facts.drop("region", "times", "dropped").with_row_index("position", 1), **labels
    )
    source = Source(labels, stored, (distances,), atlas=part.atlas)
    if not spec.searchlight_mm:
        return source
    spaces = tuple(read_space(text, context.scheduler.workspace.store.path) for text in facts["grid"])
    atlases = [context.scheduler.read(read, "atlas") for read in finished if "atlas" in read.outputs]
    return replace(source, spaces=spaces, atlases=tuple(atlases))


def _sizes(facts: pl.DataFrame) -> str:
    """Word what each participant has, as in " (35 to 40 rows, 7 to 8 runs, 1,946 channels)"."""
    sizes = {
        noun: facts[f"n_{x}"].drop_nulls()
        for noun, x in (("rows", "trials"), ("runs", "runs"), ("channels", "channels"))
    }
    sizes["times"] = pl.Series([len(each) for each in facts["times"].drop_nulls()])
    ranges = {
        noun: dict.fromkeys(f"{n:,}" for n in x.sort().gather([0, -1])) for noun, x in sizes.items() if len(x)
    }
    return f" ({', '.join(' to '.join(ends) + f' {noun}' for noun, ends in ranges.items())})"
