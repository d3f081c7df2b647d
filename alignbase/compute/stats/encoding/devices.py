"""Where the products with the channels are computed."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from alignbase.compute.models import accelerator


@dataclass(frozen=True)
class Device:
    """Moves float32 arrays to where they are multiplied, and back. By default they stay with NumPy.

    Attributes
    ----------
    put, get : callable
    full_precision : callable
        Gives the context in which float32 products keep all their bits.
    is_thread_safe : bool
        Whether several threads may use the device at once. PyTorch's MPS backend has one unguarded queue.
    """

    put: Callable[[np.ndarray], Any] = np.asarray
    get: Callable[[Any], np.ndarray] = np.asarray
    full_precision: Callable[[], AbstractContextManager[None]] = nullcontext
    is_thread_safe: bool = True

    @classmethod
    def named(cls, requested: str) -> "Device":
        """Return the GPU that `--device` means, or else the CPU."""
        return cls.of_torch(name) if (name := accelerator(requested)) else cls()

    @classmethod
    def of_torch(cls, name: str) -> "Device":
        import torch

        from alignbase.compute.models.devices import full_precision

        return cls(
            put=lambda array: torch.from_numpy(array).to(name),
            get=lambda tensor: tensor.cpu().numpy(),
            full_precision=full_precision,
            is_thread_safe=torch.device(name).type != "mps",
        )
