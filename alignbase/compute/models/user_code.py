"""The user's own Python files as a model: their hash, and importing them apart from all else."""

import importlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import cache_from_source, module_from_spec, spec_from_file_location
from operator import attrgetter
from pathlib import Path
from typing import Any
from unittest.mock import patch

from alignbase.compute.models.user_files import UserFiles, files_of, is_installed, package_root
from alignbase.errors import ModelError
from alignbase.hashing import hash_file, hash_value

# Code that libraries write or download for themselves.
_GENERATED = re.compile(r"_remote_module_|torchinductor_|[/\\](transformers_modules|\.triton)[/\\]")
_listeners: list[set[str]] = []


@dataclass(frozen=True)
class UserCode:
    """Functions, each as a module's dotted name and a name in it, with the hash of every file behind them.

    `roots` are the folders that imports start from. `outside` has the name of each module or package that
    Python finds elsewhere, by its place. `namesakes` has the file of an entry whose module's name is
    another entry's, as with early/act.py and late/act.py. `added` has the folders that the code may put on
    `sys.path`, and `names_in_added` what it may import from them.
    """

    entries: Mapping[str, tuple[str, str]]
    roots: tuple[Path, ...]
    hashes: Mapping[Path, str]
    outside: Mapping[Path, str]
    namesakes: Mapping[str, Path]
    loads_by_call: bool
    added: tuple[Path, ...]
    names_in_added: frozenset[str]

    @classmethod
    def find(cls, references: Mapping[str, str], base: Path, arguments: Iterable[Any] = ()) -> "UserCode":
        """Follow each FILE.py:NAME, and any file among the `arguments`, to all that it may run."""
        base = base.resolve()
        entries = {}
        namesakes = {}
        first_of: dict[str, Path] = {}
        roots: list[Path] = []
        files: list[Path] = []
        for key, reference in references.items():
            file, name = _split(key, reference, base)
            root = _root_of(file, base)
            steps = file.relative_to(root).with_suffix("").parts
            entries[key] = ".".join(steps), name
            if first_of.setdefault(entries[key][0], file) != file:
                namesakes[key] = file
            roots += [root, file.parent]  # before the study's folder, which may have a utils.py too
            files += [file, *files_of(root, steps)]
        roots = list(dict.fromkeys([*roots, base]))
        texts = [argument for argument in arguments if isinstance(argument, str)]
        finder = UserFiles(roots, texts)
        for text in texts:
            files += finder.named_by_path([text], base)
        hashes = {file: hash_file(file) for file in finder.behind(files)}
        return cls(
            entries,
            tuple(roots),
            hashes,
            finder.outside,
            namesakes,
            finder.loads_by_call,
            tuple(finder.added),
            frozenset(finder.names_in_added),
        )

    @property
    def sha256(self) -> str:
        """Has each file's place as well as its bytes, but not where the project lies."""
        files = sorted((self._place(path), sha256) for path, sha256 in self.hashes.items())
        parts: list[Any] = [dict(self.entries), files]
        parts += [(key, self._place(file)) for key, file in self.namesakes.items()]
        if self.loads_by_call:  # Only vectors that passed the check of what ran may be reused.
            parts.append("checked")
        return hash_value(parts)

    @contextmanager
    def imported(self) -> Iterator[tuple[dict[str, Any], Callable[[], None]]]:
        """Import the files afresh, whatever a notebook or another model has imported under their names.

        Yields the functions, and a check that no file of the user's has run that is not among the hashes.
        """
        own = {*self.outside.values(), *self.names_in_added}
        for root in self.roots:
            below = (path.relative_to(root) for path in self.hashes if path.is_relative_to(root))
            own |= {path.parts[0].removesuffix(".py") for path in below}
        hidden = _take_modules(own)
        importlib.invalidate_caches()
        # Python takes bytecode as current if its file's size and second are the same.
        for path in self.hashes:
            with suppress(OSError):
                Path(cache_from_source(str(path))).unlink()
        try:
            with (
                patch.object(sys, "path", [*map(str, self.roots), *sys.path]),
                patch.object(sys, "dont_write_bytecode", True),
                _files_that_run() as executed,
            ):
                check = partial(self._check_all_are_hashed, executed, set(sys.path))
                yield {key: self._function(key) for key in self.entries}, check
        finally:
            _take_modules(own)
            sys.modules.update(hidden)

    def _function(self, key: str) -> Any:
        module_name, name = self.entries[key]
        if key in self.namesakes:
            spec = spec_from_file_location(module_name, self.namesakes[key])
            assert spec and spec.loader
            module = module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(module_name)
        return attrgetter(name)(module)

    def _place(self, path: Path) -> str:
        for place, name in self.outside.items():
            if path.is_relative_to(place):
                return f"{name}:{path.relative_to(place).as_posix()}"
        return Path(os.path.relpath(path, self.roots[0])).as_posix()

    def _check_all_are_hashed(self, executed: set[str], search_path: set[str]) -> None:
        modules = {_file_of(module): name for name, module in list(sys.modules.items())}
        # What was imported earlier from a folder that the code adds unforeseen does not run again.
        added = {Path(folder).resolve() for folder in sys.path if folder not in search_path} - {*self.added}
        reused = [
            file
            for file, name in modules.items()
            if file and any(Path(file).resolve() in files_of(folder, name.split(".")) for folder in added)
        ]
        hashed = {path.resolve() for path in self.hashes}
        for file in [*sorted(executed), *reused]:
            if _is_users(Path(file)) and Path(file).resolve() not in hashed:
                if file in executed and file in modules:
                    del sys.modules[modules[file]]  # or the next attempt would not see it run
                raise ModelError(
                    f"{Path(file).name} is imported by a computed name or from a computed folder, so a "
                    "change to it would go unseen. Import it by its name, from the model's or the study's "
                    "folder or from one on PYTHONPATH, or write its path in the code as one string."
                )


def is_library(module: str | None) -> bool:
    """Whether an imported module belongs to Python, or to an installed package."""
    if module in sys.builtin_module_names:
        return True
    file = _file_of(sys.modules.get(module or ""))
    return module != "__main__" and file is not None and is_installed(Path(file))


def _is_users(file: Path) -> bool:
    if is_installed(file) or _GENERATED.search(str(file)) or not file.is_file():
        return False
    from torch import hub

    return not file.is_relative_to(hub.get_dir())


def _file_of(module: Any) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else None


@contextmanager
def _files_that_run() -> Iterator[set[str]]:
    """Collect the file of all code that Python executes, be it by import, runpy or a loader."""
    _listen()
    executed: set[str] = set()
    _listeners.append(executed)
    try:
        yield executed
    finally:
        _listeners[:] = [other for other in _listeners if other is not executed]


@cache
def _listen() -> None:
    """Add the hook once, since it cannot be removed."""

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            for executed in _listeners:
                executed.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(on_event)


def _split(key: str, reference: str, base: Path) -> tuple[Path, str]:
    if not (parts := re.fullmatch(r"(.+\.py):([\w.]+)", reference)):
        raise ModelError(f'`{key}` must be a file and a name in it, as in "net.py:make", not {reference!r}.')
    if not (file := (base / Path(parts[1]).expanduser()).resolve()).is_file():
        raise ModelError(f"`{key}` names {file}, which does not exist.")
    return file, parts[2]


def _root_of(file: Path, base: Path) -> Path:
    """Return the folder from which a file is imported."""
    root = package_root(file)
    is_relative = re.search(rb"(?m)^\s*from\s+\.", file.read_bytes())
    if is_relative and root == file.parent and root.is_relative_to(base):
        return base  # a package without __init__.py
    return root


def _take_modules(packages: set[str]) -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}
