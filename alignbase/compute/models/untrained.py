"""Initial weights under which every block of an untrained network changes its input."""

import re

import torch
from torch import nn

_SHUT = 1e-2  # Layer scales start at 1e-6 to 1e-2 to shut a branch, and otherwise at 0.1 or 1.
_GAINS = re.compile(r"gamma|gain|lambda|alpha|gate|resweight|scale")
_NO_GAINS = re.compile(r"bias|log|temp|tau|eps|token|embed|pos(?!t)")
_NORMS = (nn.modules.batchnorm._NormBase, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)
_PRODUCTS = (nn.Linear, nn.modules.conv._ConvNd)


@torch.no_grad()
def open_residual_branches(network: nn.Module) -> None:
    """Undo, in place, the initialisations that make a block an identity until it is trained.

    A gain that starts at or near 0 (a branch's last normalisation, a layer scale) becomes 1. A convolution or
    linear layer that starts at 0 gets PyTorch's default random weights.
    """
    for module in network.modules():
        for name, weight in module.named_parameters(recurse=False):
            if _NO_GAINS.search(name) or isinstance(module, nn.PReLU) or not _is_shut(weight):
                continue
            if isinstance(module, _PRODUCTS) and name == "weight":
                if not weight.any():  # any other constant is a filter, such as a blur
                    nn.init.kaiming_uniform_(weight, a=5**0.5)
            # Any other weight of zeros is added to something, as a class token or Gemma's 1 + weight is.
            elif isinstance(module, _NORMS) or _GAINS.search(name) or weight.any():
                weight.fill_(1)


def _is_shut(weight: torch.Tensor) -> bool:
    if not weight.is_floating_point() or not weight.numel():
        return False
    low, high = weight.aminmax()
    return bool(low == high and 0 <= high <= _SHUT)
