"""Models that turn stimuli into vectors.

`resolve` says exactly which model a study means, without loading it. `load` brings it into memory.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from alignbase.compute.models.pinned_model import PinnedModel
from alignbase.compute.models.resolve import registry, resolve_model
from alignbase.extras import require

__all__ = ["PinnedModel", "accelerator", "device_name", "load", "registry", "resolve_model"]


def accelerator(requested: str = "auto") -> str | None:
    """Return PyTorch's name for the requested GPU, or None for the CPU, which needs no PyTorch."""
    if requested == "cpu" or (requested == "auto" and not find_spec("torch")):
        return None
    require("models", "Choosing a device")
    from alignbase.compute.models.devices import choose_device

    return None if (device := choose_device(requested)).type == "cpu" else str(device)


def device_name(requested: str = "auto") -> str:
    """Describe the device that would be used, as "cpu" or "cuda:0 (NVIDIA H100)"."""
    if (name := accelerator(requested)) is None:
        return "cpu"
    from alignbase.compute.models.devices import choose_device, describe

    return describe(choose_device(name))


@contextmanager
def load(
    model: PinnedModel, *, device: str = "auto", trust: bool = False, hooks: Any = None
) -> Iterator[Any]:
    """Download and load a model as its `Encoder`, and free its memory on exit.

    `trust` lets the model run code of its own and come as a pickle. `hooks` replaces those for its `layers`.
    """
    if model.family == "baseline":
        from alignbase.compute.models.baselines import BaselineEncoder

        yield BaselineEncoder(model)
        return
    require("models", f"Running {model.id}")
    from alignbase.compute.models.devices import full_precision
    from alignbase.compute.models.loading import Loader, explained, quiet, release_memory, without_hub_kernels

    release_memory()
    encoder = None
    try:
        with quiet(), nullcontext() if trust else without_hub_kernels(model), ExitStack() as resources:
            resources.enter_context(full_precision())
            with explained(model):
                loader = Loader(model, device, trust, resources)
                loader.hooks = hooks or loader.hooks
                encoder = getattr(import_module(f"{__name__}.{model.method.module}"), model.method.encoder)(
                    loader
                )
            yield encoder
    finally:
        if encoder is not None:
            vars(encoder).clear()  # the caller's name for the encoder outlives the block
            loader.hooks.modules = {}
            loader.hooks.missing = None
        release_memory()
