"""Weights that a checkpoint leaves unfilled, which are an error only for the layers that need them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from alignbase.compute.models.feature_axes import tensors_in
from alignbase.errors import ModelError


class MissingWeights(TorchFunctionMode):
    """Within this context, marks every tensor that is computed from the weights in `names`.

    The outputs of the `replaced` modules, for which the checkpoint has other weights, are marked too.
    `misfit` says in a sentence how the checkpoint differs from the network.
    """

    def __init__(
        self, network: torch.nn.Module, names: Sequence[str], replaced: Iterable[str], misfit: str
    ) -> None:
        super().__init__()
        self.names = names
        self._network = network
        self._misfit = misfit
        self._spoilt = WeakIdKeyDictionary()
        for name in replaced:
            network.get_submodule(name).register_forward_hook(lambda _, __, output: self._mark([output]))

    def __enter__(self) -> Any:
        # Looked up now, since moving a network to its device makes new buffers.
        weights = self._network.state_dict(keep_vars=True)
        self._mark([weights[name] for name in self.names])
        return super().__enter__()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if any(tensor in self._spoilt for tensor in tensors_in([*args, *kwargs.values()])):
            self._mark([args[0] if func is torch.Tensor.__setitem__ else result])
        return result

    def check(self, layer: str, values: torch.Tensor) -> None:
        if values in self._spoilt:
            raise self.error(f"Layer {layer!r}")

    def error(self, subject: str) -> ModelError:
        return ModelError(
            f"{self._misfit} {subject} depends on that. Name only earlier ones under `layers`, or give the "
            "network that was trained."
        )

    def _mark(self, values: Sequence[Any]) -> None:
        for tensor in tensors_in(values):
            self._spoilt[tensor] = True
