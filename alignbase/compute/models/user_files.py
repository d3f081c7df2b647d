"""Which of the user's Python files lie behind some code, found by reading it. Nothing is run."""

import ast
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.metadata import PathDistribution
from pathlib import Path

from alignbase.errors import ModelError

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
# These count as installed even in a checkout, since they cannot be imported a second time.
_FRAMEWORKS = ("alignbase", "numpy", "torch", "torchvision", "transformers")
_IMPORTING = ("import_module", "__import__", "run_module")
_LOADING = re.compile(rb"importlib|runpy|__import__|hub\.load|\bexec\(")
_ADDS_TO_PATH = re.compile(rb"\bsys\.path\b|addsitedir|from sys import .*\bpath\b")
_MOST_STEPS = 4  # of a path that is written in parts


def is_installed(file: Path) -> bool:
    """Whether a file belongs to Python or to an installed package. An editable install is the user's."""
    if any(map(file.is_relative_to, _LIBRARY_FOLDERS)) or {"site-packages", "dist-packages"} & {*file.parts}:
        return True
    for folder in filter(file.is_relative_to, filter(None, sys.path)):
        if _installed_in(folder).intersection(file.relative_to(folder).parts[:1]):
            return True
    folders = (getattr(sys.modules.get(name), "__path__", ()) for name in _FRAMEWORKS)
    return any(file.is_relative_to(folder) for own in folders for folder in own)


@cache
def _installed_in(folder: str) -> set[str]:
    """Name what `pip install --target` has put into a folder."""
    packages = (PathDistribution(record) for record in Path(folder).glob("*.dist-info"))
    return {file.parts[0] for package in packages for file in package.files or ()}


def package_root(file: Path) -> Path:
    """Return the folder that holds a file's outermost package, or else the file."""
    root = file.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return root


def files_of(root: Path, steps: Sequence[str]) -> list[Path]:
    """Return the files that importing a dotted name from `root` would run."""
    stems = [root.joinpath(*steps[:end]) for end in range(1, len(steps) + 1)]
    return [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()]


class UserFiles:
    """Follows imports, and paths that end in .py, from some files to all that they may run.

    Imports are looked for in the `roots`, then where Python would find them, as on PYTHONPATH or in an
    editable install. `outside` has the folder of each module or package that was found in that way.
    They are also looked for in the `added` folders, which are all that the code may put on `sys.path`.
    `loads_by_call` tells whether any file has other means to run code than import statements.
    """

    def __init__(self, roots: Sequence[Path], arguments: Sequence[str] = ()) -> None:
        self.roots = roots
        self.arguments = arguments
        self.outside: dict[Path, str] = {}
        self.added: list[Path] = []
        self.names_in_added: set[str] = set()
        self.loads_by_call = False

    def behind(self, files: Iterable[Path]) -> list[Path]:
        """Return these files and all that they lead to."""
        given = list(files)
        waiting = list(given)
        found: dict[Path, None] = {}
        while waiting:
            if (file := waiting.pop()) in found:
                continue
            found[file] = None
            source = file.read_bytes()
            self.loads_by_call |= bool(_LOADING.search(source))
            try:
                tree = ast.parse(source, file.name)
            except (SyntaxError, ValueError) as error:
                if file in given:
                    raise ModelError(f"{file.name} is not valid Python: {error}.") from error
                continue  # it may never be run, and says so itself if it is
            if _ADDS_TO_PATH.search(source) and self.add_folders(_strings(tree), file.parent):
                waiting += found  # whose imports may lead into those folders too
                found.clear()
                self.outside.clear()
            waiting += self._imported(tree, file)
            waiting += self.named_by_path(_strings(tree), file.parent)
        return list(found)

    def named_by_module(self, name: str) -> list[Path]:
        """Return the user's files that importing a dotted name would run."""
        top, *steps = name.split(".")
        files = [file for folder in self.added for file in files_of(folder, [top, *steps])]
        if top in sys.stdlib_module_names or top in _FRAMEWORKS:
            files = []
        elif files:
            self.names_in_added.add(top)
        if in_roots := [file for root in self.roots for file in files_of(root, [top, *steps])]:
            return files + in_roots
        for place in _places_of(top):
            if place.resolve().parent in self.added:  # so that the key is the same in a notebook
                continue
            self.outside[place] = top
            if place.is_file():
                files.append(place)
            else:
                files += [*filter(Path.is_file, [place / "__init__.py"]), *files_of(place, steps)]
        return files

    def named_by_path(self, strings: Sequence[str], folder: Path) -> Iterator[Path]:
        """Yield the Python files that some code's strings name."""
        ends = [index for index, string in enumerate(strings) if string.endswith(".py")]
        for file in self._paths(strings, ends, folder):
            if os.path.isfile(file) and not is_installed(file.resolve()):  # noqa: PTH113
                yield file.resolve()

    def add_folders(self, strings: Sequence[str], folder: Path) -> bool:
        """Note the folders that code in `folder` could add to `sys.path`, and return whether any is new.

        One too many only lets more edits run the model again. One too few is caught when its file runs.
        """
        strings = [".", *strings, *self.arguments]
        paths = self._paths(strings, range(len(strings)), folder)
        folders = dict.fromkeys(path.resolve() for path in paths if os.path.isdir(path))  # noqa: PTH112
        new = [path for path in folders if path not in self.added and not is_installed(path)]
        self.added += new
        return bool(new)

    def _paths(self, strings: Sequence[str], ends: Iterable[int], folder: Path) -> Iterator[Path]:
        """Read each string at `ends` as a path, alone and with those before it, as in `HERE / "a" / "b"`."""
        starts = dict.fromkeys([folder, *folder.parents[:2], *self.roots, Path.cwd()])
        for last in ends:
            for first in range(max(last + 1 - _MOST_STEPS, 0), last + 1):
                written = "/".join(strings[first : last + 1])
                # A leading slash may follow a folder's name, as in f"{HERE}/b.py".
                for path in (os.path.expanduser(written), written.lstrip("/")):  # noqa: PTH111
                    yield from (start / path for start in starts)

    def _imported(self, tree: ast.AST, file: Path) -> Iterator[Path]:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from self.named_by_module(alias.name)
            elif isinstance(node, ast.ImportFrom):
                for name in (f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names):
                    if not node.level:
                        yield from self.named_by_module(name)
                    elif node.level <= len(file.parents):
                        yield from files_of(file.parents[node.level - 1], name.split("."))
            elif isinstance(node, ast.Call) and node.args and _called(node) in _IMPORTING:
                yield from self._imported_by_call(node.args[0], file)

    def _imported_by_call(self, name: ast.expr, file: Path) -> Iterator[Path]:
        if isinstance(name, ast.Constant) and isinstance(name.value, str) and not name.value.startswith("."):
            yield from self.named_by_module(name.value)
        elif (root := package_root(file)) != file.parent:  # a registry, which may take any of its package
            yield from sorted((root / file.relative_to(root).parts[0]).rglob("*.py"))


def _places_of(name: str) -> list[Path]:
    """Return the file or the folders of a top-level module, unless it is installed.

    The finders are asked directly, since `find_spec` would answer with whatever is imported under that name.
    """
    if name in sys.stdlib_module_names or name in _FRAMEWORKS or not name.isidentifier():
        return []
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    if (spec := next(filter(None, specs), None)) is None:
        return []
    places = [Path(place).absolute() for place in spec.submodule_search_locations or [spec.origin or ""]]
    has_source = spec.submodule_search_locations is not None or str(spec.origin).endswith(".py")
    return [place for place in places if has_source and not is_installed(place)]


def _called(call: ast.Call) -> str | None:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)


def _strings(tree: ast.AST) -> list[str]:
    """Return the strings of some code in the order in which they are written."""
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    nodes.sort(key=lambda node: (node.lineno, node.col_offset))
    return [node.value for node in nodes if isinstance(node.value, str)]
