"""A hash of what a live Python object would compute: its weights, its attributes and its own code."""

import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
import torch

from alignbase.compute.models.user_code import is_library
from alignbase.compute.models.user_files import UserFiles, files_of
from alignbase.hashing import hash_file


def fingerprint(value: Any) -> str:
    """Hash a value. Code from installed packages goes by its name, and the user's by its bytecode.

    A notebook's code has no file to hash. What cannot be looked into goes by its repr, which at worst differs
    each time.
    """
    hasher = hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}
    stack = [value]
    while stack:
        if isinstance(part := stack.pop(), str | bytes | int | float | complex | None):
            hasher.update(f"{part!r},".encode())
        elif isinstance(part, torch.Tensor) and not torch.nn.parameter.is_lazy(part):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(part.detach().cpu().to_dense().contiguous().reshape(-1).view(torch.uint8).numpy())
        elif isinstance(part, np.ndarray) and not part.dtype.hasobject:
            hasher.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        elif id(part) in seen:
            hasher.update(f"@{seen[id(part)][0]}".encode())
        else:
            if not isinstance(part, tuple):  # whether equal tuples are one object is up to the compiler
                seen[id(part)] = len(seen), part
            parts = list(_parts(part))
            hasher.update(f"{type(part).__qualname__}({len(parts)}".encode())
            stack += parts
    return hasher.hexdigest()


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from (part for entry in value.items() for part in entry)
    elif isinstance(value, list | tuple | np.ndarray):
        yield from value
    elif isinstance(value, set | frozenset):
        yield from sorted(value, key=repr)
    elif isinstance(value, torch.jit.ScriptModule | torch.jit.ScriptFunction):  # whose state is not Python's
        yield hashlib.sha256(_archive(value)).hexdigest()
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not is_library(value.__name__) and str(file := vars(value).get("__file__")).endswith(".py"):
            yield from _hashes(UserFiles([]), [Path(str(file))])  # for what `getattr` takes from it
    elif isinstance(value, FunctionType | type) and is_library(value.__module__):
        yield f"{value.__module__}.{value.__qualname__}"
        yield from _closure(value)
        members = vars(value).values() if isinstance(value, type) else ()
        yield [x for x in members if isinstance(x, FunctionType) and _is_patch(x)]
    elif isinstance(value, FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__, *_closure(value))
        names = sorted(set(_names(value.__code__)))
        yield from _referenced(value.__globals__, names, set())
        yield from _referenced(sys.modules, [x for x in names if not is_library(x)], set())  # imports within
        for held in _closure(value):
            if isinstance(held, ModuleType) and not is_library(held.__name__):
                yield from _referenced(vars(held), names, set())
        yield from _files_read_when_called(value)
    elif isinstance(value, type):
        yield value.__bases__
        yield {
            name: x
            for name, x in vars(value).items()
            if not name.startswith("_abc") and (callable(x) or name[:2] != "__")
        }
    else:
        yield from (type(value), getattr(value, "__dict__", None) or _state(value))


def _archive(script: Any) -> bytes:
    try:
        return script.save_to_buffer()
    except RuntimeError:  # it calls back into Python, so no stored result can be known to be its own
        return uuid4().bytes


def _files_read_when_called(function: FunctionType) -> Iterator[str]:
    """Hash the files that a function imports or names by a path, which need not have been loaded yet."""
    finder = UserFiles([])
    file = Path(function.__globals__.get("__file__") or "notebook").absolute()
    names = list(_names(function.__code__))
    constants = [function.__globals__.get(name) for name in names]
    constants += [constant for code in _code_within(function.__code__) for constant in code.co_consts]
    strings = [str(constant) for constant in constants if isinstance(constant, str | Path)]
    if {"sys", "path"} <= {*names}:
        finder.add_folders(strings, file.parent)
    files = []
    for code in _code_within(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        # An import follows the two constants that give its level and the names that it takes.
        for level, taken, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname != "IMPORT_NAME":
                continue
            for name in (f"{step.argval}.{name}".strip(".") for name in taken.argval or [""]):
                if level.argval:
                    files += files_of(file.parents[level.argval - 1], name.split("."))
                else:
                    files += finder.named_by_module(name)
    files += finder.named_by_path([string for string in strings if string != str(file)], file.parent)
    yield from _hashes(finder, files)


def _hashes(finder: UserFiles, files: list[Path]) -> Iterator[str]:
    return map(hash_file, finder.behind(filter(Path.is_file, files)))


def _is_patch(method: FunctionType) -> bool:
    return not is_library(method.__globals__.get("__name__")) and not is_library(method.__module__)


def _state(value: Any) -> Any:
    try:
        return value.__reduce_ex__(2)
    except Exception:  # an object's own pickling may raise anything
        return repr(value)


def _closure(function: Any) -> Iterator[Any]:
    return (
        cell.cell_contents
        for cell in getattr(function, "__closure__", None) or ()
        if "empty" not in repr(cell)
    )


def _code_within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_within(constant)


def _names(code: CodeType) -> Iterator[str]:
    return (name for inner in _code_within(code) for name in inner.co_names)


def _referenced(namespace: Mapping[str, Any], names: list[str], seen: set[str]) -> Iterator[Any]:
    """The globals that a function names, also within the user's modules, as in `blocks.activation`."""
    for value in (namespace[name] for name in names if name in namespace):
        yield value
        if isinstance(value, ModuleType) and not is_library(value.__name__) and value.__name__ not in seen:
            yield from _referenced(vars(value), names, seen | {value.__name__})
