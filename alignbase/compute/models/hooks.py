"""Reading the outputs of a network's modules, by name or pattern."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import nn

from alignbase.compute.models.missing_weights import MissingWeights
from alignbase.errors import ModelError, listing

Layers = dict[str, torch.Tensor]
"""Each layer's name and its values, in order."""
Reduce = Callable[[str, torch.Tensor], torch.Tensor]
OUTPUT = "output"
_UNCHANGING = (nn.Identity, nn.Flatten, nn.modules.dropout._DropoutNd)


class Hooks:
    """Records the modules that `patterns` name, in the order in which they finish.

    `*` stands for any text within one part of a dotted name, and `**` for any text. A module's later calls
    in one pass are layers of their own: NAME#2, NAME#3... With `partly`, a pass may leave patterns out.
    Layers that are `left_out` are not recorded, and one that needs `missing` weights is an error.
    """

    def __init__(self, patterns: Sequence[str] | None, partly: bool = False) -> None:
        self.patterns, self.partly = tuple(patterns or ()), partly
        self.modules: dict[str, nn.Module] = {}
        self.left_out: set[str] = set()
        self.missing: MissingWeights | None = None

    def watch(self, network: nn.Module, blocks_by_default: bool = False) -> None:
        """Find the modules. Without patterns, there are none or else the network's `blocks`."""
        modules = callable_modules(network)
        for pattern in self.patterns:
            if not (found := [name for name in modules if _matches(pattern.partition("#")[0], name)]):
                raise ModelError(_no_such_layer(pattern, list(modules)))
            self.modules |= {name: modules[name] for name in found}
        if blocks_by_default and not self.patterns:
            self.modules = {name: modules[name] for name in list(blocks(network)) or [OUTPUT]}

    def run(self, forward: Callable[[], Layers], reduce: Reduce = lambda _, values: values) -> Layers:
        """Return the watched modules' outputs during `forward` or, without any, its own layers.

        Each output passes through `reduce` at once, so that only what is kept of it stays in memory.
        """
        if not self.modules:
            return {name: reduce(name, values) for name, values in forward().items()}
        layers: Layers = {}
        calls: Counter[str] = Counter()

        def record(module_name: str, _: nn.Module, __: Any, output: Any) -> None:
            calls[module_name] += 1
            name = f"{module_name}#{calls[module_name]}".removesuffix("#1")
            if (values := first_tensor(output)) is not None and self._is_wanted(name):
                if self.missing:
                    self.missing.check(name, values)
                # A later operation in place, as ReLU often is, would overwrite the output.
                kept = reduce(name, values)
                is_view = kept.untyped_storage().data_ptr() == values.untyped_storage().data_ptr()
                layers[name] = kept.clone() if is_view else kept

        # A TorchScript module refuses hooks, though they run whenever Python calls it.
        handles = [
            nn.Module.register_forward_hook(module, partial(record, name))
            for name, module in self.modules.items()
        ]
        try:
            with self.missing or nullcontext():
                forward()
        finally:
            for handle in handles:
                handle.remove()
        idle = [each for each in self.patterns if not any(_names(each, name) for name in layers)]
        if not layers or (idle and not self.partly):
            raise ModelError(
                f"No layer {listing(idle or self.modules)} gives numbers for these stimuli: its module is "
                "not called, or not so often. `alignbase layers` lists those that are."
            )
        return layers

    def _is_wanted(self, name: str) -> bool:
        if not self.patterns:
            return name not in self.left_out
        return any(_names(pattern, name) for pattern in self.patterns)


def callable_modules(network: nn.Module) -> dict[str, nn.Module]:
    """Name the modules as `named_modules` does, but none within TorchScript, and the whole "output"."""
    scripts = (module for module in network.modules() if isinstance(module, torch.jit.ScriptModule))
    unseen = {inner for script in scripts for inner in script.children()}
    modules = {name: x for name, x in network.named_modules(memo=unseen) if name and _has_forward(x)}
    return {OUTPUT: network} | modules


def blocks(network: nn.Module, prefix: str = "", seen: set[nn.Module] | None = None) -> Iterator[str]:
    """Name the network's parts, going into each list of modules and into whatever holds a stack of blocks."""
    if isinstance(network, torch.jit.ScriptModule):
        return
    seen = set() if seen is None else seen
    for name, child in network.named_children():
        if child in seen:
            continue
        seen.add(child)
        if type(child) in (nn.Sequential, nn.ModuleList, nn.ModuleDict) or any(
            map(_is_stack, child.modules())
        ):
            yield from blocks(child, f"{prefix}{name}.", seen)
        elif _has_forward(child) and not isinstance(child, _UNCHANGING):
            yield prefix + name


def _has_forward(module: nn.Module) -> bool:
    """A ModuleList or ModuleDict has none, but a class made from one may, as DenseNet's blocks do."""
    return getattr(module.forward, "__func__", None) is not nn.Module.forward


def _is_stack(module: nn.Module) -> bool:
    members = list(module.children()) if isinstance(module, nn.Sequential | nn.ModuleList) else []
    return len(members) > 1 and len(set(map(type, members))) == 1 and any(True for _ in members[0].children())


def first_tensor(output: Any) -> torch.Tensor | None:
    """Return a module's main output: the first floating-point tensor of a tuple, list or dict."""
    if torch.is_tensor(output):
        return output if output.is_floating_point() else None
    parts = (
        output.values() if isinstance(output, Mapping) else output if isinstance(output, tuple | list) else ()
    )
    return next((found for found in map(first_tensor, parts) if found is not None), None)


def _matches(pattern: str, name: str) -> bool:
    wild = {"**": ".*", "*": "[^.]*", "?": "[^.]"}
    expression = "".join(wild.get(part) or re.escape(part) for part in re.split(r"(\*\*|\*|\?)", pattern))
    return re.fullmatch(expression, name) is not None


def _names(pattern: str, layer: str) -> bool:
    """Whether a pattern names a layer: every call of its modules, or after # just one."""
    (wanted, _, call), (module, _, number) = pattern.partition("#"), layer.partition("#")
    return _matches(wanted, module) and call in ("", number or "1")


def _no_such_layer(pattern: str, names: list[str]) -> str:
    if any(_matches(f"{pattern}.*", name) for name in names):
        near = [f"{pattern}.*"]
    else:
        inner = [name for name in names if _matches(f"**.{pattern}", name)]
        near = inner[:6] or difflib.get_close_matches(pattern, names, n=6, cutoff=0.4)
    hint = f"Near it: {listing(near)}." if near else f"It has {listing(names)}."
    return f"The model has no layer {pattern!r}. {hint} `alignbase layers` lists them all."
