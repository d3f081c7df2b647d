"""Names for the states that a vision network reports, whose first is not always its embedding output."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from alignbase.compute.models.base import Layers, named
from alignbase.compute.models.hooks import first_tensor
from alignbase.compute.models.picture_pooling import PIXELS

# A stem's module in timm's `feature_info`: act1, stem.conv, layer0, features.norm0, or no name at all.
_TIMM_STEM = re.compile(r"$|stem|(layer|level)0|(features\.)?(act|bn|norm|conv)", re.IGNORECASE)


def hidden_states(network: Any, inputs: Mapping[str, torch.Tensor]) -> Layers:
    """Run a model of transformers. Its first state is the embedding output if its first block reads it."""
    first_input: list[torch.Tensor | None] = []

    def note(_: torch.nn.Module, args: Any, kwargs: Any) -> None:
        if not first_input:
            first_input.append(first_tensor([args, kwargs]))

    lists = [module for module in network.modules() if isinstance(module, torch.nn.ModuleList)]
    blocks = [block for members in lists for block in members.children()]
    handles = [block.register_forward_pre_hook(note, with_kwargs=True) for block in blocks]
    try:
        states = network(**inputs, output_hidden_states=True).hidden_states
    finally:
        for handle in handles:
            handle.remove()
    if PIXELS in inputs and _is_same(states[0], inputs[PIXELS]):
        return {"pixels": states[0]} | _numbered("block", states[1:])
    if not first_input or first_input[0] is None or _is_same(states[0], first_input[0]):
        return named(states)
    return _numbered("block", states)


def timm_stages(network: Any, states: Sequence[torch.Tensor]) -> Layers:
    """Name what a timm network's `forward_intermediates` gives."""
    maps = list(getattr(network, "feature_info", ()))
    has_stem = len(maps) == len(states) and _TIMM_STEM.match(maps[0]["module"]) is not None
    return stages(states, has_stem)


def stages(states: Sequence[torch.Tensor], has_stem: bool) -> Layers:
    if has_stem:
        return {"stem": states[0]} | _numbered("stage", states[1:])
    return _numbered("stage", states)


def _numbered(kind: str, states: Sequence[torch.Tensor]) -> Layers:
    return {f"{kind} {number}": state for number, state in enumerate(states, 1)}


def _is_same(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one is other or torch.equal(one, other.to(one.device))
