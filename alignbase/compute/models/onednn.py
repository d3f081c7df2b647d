"""Layers as oneDNN runs them fastest. On AMD processors, PyTorch's default product has half the speed."""

from collections import Counter
from typing import Any

import torch
from torch.nn.functional import linear
from transformers.pytorch_utils import Conv1D


def use_onednn(network: Any) -> Any:
    """Change in place how a network's float32 layers multiply on the CPU. Only rounding differs."""
    if not (torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()):
        return network
    if _is_convolutional(network) and all(each.is_cpu for each in network.parameters()):
        network.to(memory_format=torch.channels_last)  # or each convolution reorders its input and output
    for module in network.modules():
        faster = _REPLACEMENTS.get(type(module))
        if faster and module.weight.is_cpu and module.weight.dtype == torch.float32:
            module.__class__ = faster
            if faster is _Conv1D:  # the same values, laid out so that the transpose needs no copy
                module.weight.data = module.weight.data.T.contiguous().T
    return network


def _is_convolutional(network: Any) -> bool:
    kinds = Counter(map(type, network.modules()))
    return kinds[torch.nn.Conv2d] > kinds[torch.nn.Linear] + 1 and not kinds[torch.nn.Conv3d]


def _product(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    # oneDNN takes 2 to 5 axes. An expert of a mixture may get no tokens.
    if not 2 <= inputs.ndim <= 5 or not inputs.numel():
        return linear(inputs, weight, bias)
    return linear(inputs.to_mkldnn(), weight, bias).to_dense()


class _Linear(torch.nn.Linear):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _product(inputs, self.weight, self.bias)


class _Conv1D(Conv1D):
    """GPT-2's linear layer, which keeps its weight transposed."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _product(inputs, self.weight.T, self.bias)


_REPLACEMENTS: dict[type, type] = {torch.nn.Linear: _Linear, Conv1D: _Conv1D}
