"""Reading the state dicts in a checkpoint file, without running any of its code."""

import argparse
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from alignbase.errors import ModelError

State = Mapping[str, torch.Tensor]
_REMEDY = "Save just the weights, with torch.save(model.state_dict(), FILE)."


def read_state_dicts(path: Path) -> dict[str, State]:
    """Return every dict of tensors in a file, by the dotted keys that lead to it."""
    try:
        content = load_file(path) if path.suffix == ".safetensors" else _unpickle(path)
    except (OSError, MemoryError):
        raise
    except Exception as error:  # an unpickler may raise anything
        raise ModelError(
            f"{path.name} is damaged, or holds objects that cannot be read without running code. {_REMEDY}"
        ) from error
    if not (states := dict(_state_dicts(content))):
        raise ModelError(f"{path.name} holds no state dict, and a pickled network is not read. {_REMEDY}")
    return states


def _unpickle(path: Path) -> Any:
    """Training runs save paths, NumPy's numbers and settings beside the weights. Those get stand-ins."""
    allowed: list[Any] = [argparse.Namespace]
    if zipfile.is_zipfile(path):  # PyTorch cannot list the classes in files from before its version 1.6
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        allowed = [(_stand_in_for(name), name) for name in names]
    with torch.serialization.safe_globals(allowed):
        return torch.load(path, map_location="cpu", weights_only=True)


def _stand_in_for(name: str) -> type:
    """Make a class that keeps nothing. The loader fills only plain containers, so those stand for others."""

    class StandIn:
        def __new__(cls, *arguments: Any) -> Any:
            if name.lower().endswith(("dict", "munch", "cfgnode")):
                return OrderedDict()
            return [] if name == "collections.deque" else super().__new__(cls)

        def __setstate__(self, state: Any) -> None:
            pass

    return StandIn


def _state_dicts(content: Any, key: str = "") -> Iterator[tuple[str, State]]:
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if not isinstance(content, Mapping):
        return
    tensors = {
        name: part for name, part in content.items() if isinstance(name, str) and torch.is_tensor(part)
    }
    if 2 * len(tensors) > len(content):  # the rest may be an epoch, or a module's extra state
        yield key, tensors
    for name, part in content.items():
        yield from _state_dicts(part, f"{key}.{name}".lstrip("."))
