"""A run's time, memory and disk. A run that cannot fit is refused before any model runs."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from alignbase.compute import models
from alignbase.compute.analyses import declared_analyses
from alignbase.compute.engine.cost import BYTES_A_SECOND, GB, Cost
from alignbase.compute.models.memory import memory_limit, usable_cores
from alignbase.compute.models.sizes import model_size
from alignbase.compute.sources.workload import ModelLoad, Workload
from alignbase.compute.transforms.distances import distances_cost
from alignbase.errors import WarehouseError
from alignbase.ingest.files import size_in_words
from alignbase.ingest.study.spec import StudySpec

_START_SECONDS = 7
_START_BYTES = 0.55 * GB
_TORCH_SECONDS = 8
_TORCH_BYTES = 0.7 * GB
_CORE_OPERATIONS_A_SECOND = 85e9
_GPU_OPERATIONS_A_SECOND = 10e12


@dataclass(frozen=True)
class RunEstimate:
    steps: Sequence[Cost]

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

    @property
    def memory(self) -> float:
        return _START_BYTES + max(step.memory for step in self.steps)

    @property
    def disk(self) -> float:
        return sum(step.disk for step in self.steps)

    def refusal(self, folder: Path, *, is_local: bool = True) -> str | None:
        """Say why the run cannot fit in this process's memory, or on the disk of `folder`, if it cannot."""
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        on_disk = self.disk + max(step.scratch for step in self.steps)
        if is_local and self.memory > (limit := memory_limit()):
            what = "memory"
            needed = self.memory
            step = max(self.steps, key=lambda cost: cost.memory)
        elif on_disk > (limit := shutil.disk_usage(existing).free):
            what = "disk"
            needed = on_disk
            step = max(self.steps, key=lambda cost: cost.disk + cost.scratch)
        else:
            return None
        return (
            f"This run needs about {size_in_words(int(needed))} of {what}, and has {size_in_words(limit)}. "
            f"Most goes to {step.step}. {step.remedy} --ignore-estimate runs it as it is."
        )


def estimate(workload: Workload, spec: StudySpec, device: str, is_local: bool = True) -> RunEstimate:
    """Estimate what is left of a run, with the reading of its files."""
    read = workload.bytes_read
    steps = [Cost("reading files", _START_SECONDS + 3 * read / BYTES_A_SECOND, disk=1e6 + read)]
    steps.append(Cost("rendering", 0.25 * workload.n_meshes, disk=2e5 * workload.n_meshes))
    if running := [load for load in workload.models if load.stimuli and load.model]:
        has_torch = any(load.model and load.model.family != "baseline" for load in running)
        # A cluster's GPUs cannot be seen from here.
        on_gpu = has_torch and bool(
            models.accelerator() if device == "auto" and is_local else device not in ("auto", "cpu")
        )
        steps.append(Cost("loading PyTorch", _TORCH_SECONDS * has_torch))
        steps += [_extraction(load, on_gpu) for load in running]
    if workload.targets:
        steps += [
            distances_cost(model.name, model.n_items, model.widths)
            for model in workload.models
            if not model.is_timed
        ]
    for target in workload.targets:
        if target.is_new and target.n_values and not target.n_delays:
            steps.append(distances_cost(target.name, target.n_items, target.widths))
        for analysis in declared_analyses().values():
            steps += analysis.cost(target, spec) if analysis.cost else ()
    return RunEstimate(steps)


def admit(workload: Workload, spec: StudySpec, device: str, folder: Path, is_local: bool) -> None:
    """Refuse a run that cannot fit. What it has read is on the disk already."""
    if refusal := estimate(replace(workload, bytes_read=0), spec, device, is_local).refusal(
        folder, is_local=is_local
    ):
        raise WarehouseError(refusal)


def _extraction(load: ModelLoad, on_gpu: bool) -> Cost:
    """Weights that do not fit fail their model alone, as it is loaded, so they never stop the run here."""
    assert load.model is not None
    size = model_size(load.model, load.stimuli)
    weights = size.parameters * (0.6 if load.model.quantize else 4 if load.model.dtype == "float32" else 2)
    stored = 4 * load.n_items * sum(size.widths) * (0.6 if load.model.settings.pooling == "flatten" else 0.93)
    seconds = size.operations / (
        _GPU_OPERATIONS_A_SECOND if on_gpu else _CORE_OPERATIONS_A_SECOND * usable_cores()
    )
    seconds += 1.5 * bool(weights) + weights / GB + 3 * stored / BYTES_A_SECOND
    seconds += 0.004 * sum(stimulus.file is not None for stimulus in load.stimuli)
    memory = _TORCH_BYTES * bool(weights) + (0 if on_gpu else min(1.3 * weights, memory_limit() / 2))
    remedy = 'Give it fewer `layers`, pooling = "4x4" or `project`.'
    return Cost(f"the vectors of {load.name}", seconds, memory, stored, stored, remedy)
