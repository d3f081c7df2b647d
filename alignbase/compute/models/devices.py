"""Which device a model runs on, and how exactly it multiplies there."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from alignbase.errors import ModelError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(f"The device {name!r} is not available. Use --device auto, or cpu.") from error


def describe(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep float32 products at 23 bits, and then leave the caller's switches as they were.

    TF32 keeps 10. It is PyTorch's default for convolutions on CUDA, and training code often turns it on for
    the rest, or even bfloat16.
    """
    cudnn = torch.backends.cudnn
    matmul_before = _older_switch(torch.get_float32_matmul_precision, default="highest")
    cudnn_before = _older_switch(lambda: cudnn.allow_tf32, default=True)
    with ExitStack() as undo:
        for operation in _operations():
            undo.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        undo.callback(torch.set_float32_matmul_precision, matmul_before)
        undo.callback(setattr, cudnn, "allow_tf32", cudnn_before)
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32 = False
        for operation in _operations():
            operation.fp32_precision = "ieee"
        yield


def _operations() -> list[Any]:
    """The switches that PyTorch 2.9 added, which overrule the two older ones."""
    if not hasattr(torch.backends, "fp32_precision"):
        return []
    cudnn: Any = torch.backends.cudnn
    onednn: Any = torch.backends.mkldnn
    return [torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn, onednn.matmul, onednn.conv, onednn.rnn]


def _older_switch(read: Callable[[], Any], default: Any) -> Any:
    """PyTorch refuses to read an older switch where a newer one contradicts it."""
    try:
        return read()
    except RuntimeError:
        return default
