"""Selecting a file's arrays by `key`, with the labels, names and coordinates stored beside them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import Array, Tree, is_data, texts
from alignbase.ingest.arrays.axes import Kind, axis_named
from alignbase.ingest.arrays.stored_labels import (
    label_variables,
    labels_in_structs,
    labels_of,
    part_names,
    that_fit,
)
from alignbase.ingest.files import in_series, reading
from alignbase.ingest.labels import LABEL_NAMES, check_item_count, same_items
from alignbase.labelled.items import MIN_ITEMS


@dataclass(frozen=True)
class Variables:
    """A file's selected `arrays` by name ("" if it has none), and the `names` of the matrices in them.

    `labels` has no list, one for all the matrices, or one for each. `beside` has the variables around the
    arrays. `axes` is set where the format fixes it.
    """

    arrays: dict[str, Array]
    labels: Sequence[list[str]] = ()
    names: list[str] | None = None
    unused_key: Sequence[str] = ()
    beside: dict[str, Tree] = field(default_factory=dict)
    axes: Sequence[str] = ()

    def coordinates(self, axis: str) -> list[Array]:
        """Return the vectors that are named for an axis, such as `times` or `ch_names`."""
        nodes = [node for name, node in self.beside.items() if axis_named(name) == axis]
        lists = [node for node in nodes if isinstance(node, list) and {*map(type, node)} == {str}]
        return [Array.of(np.char.strip(node)) for node in lists] + list(filter(_is_vector, nodes))


def _is_vector(node: Tree) -> bool:
    return isinstance(node, Array) and len(node.squeezed) <= 1


def _pattern(step: str) -> str:
    return ".*".join(map(re.escape, step.split("*")))


def matching(path: Path, names: Sequence[str], step: str) -> list[int]:
    """Return the positions of the names that one step of a key selects. `*` matches any text."""
    found = [position for position, name in enumerate(names) if name == step] or [
        position for position, name in enumerate(names) if re.fullmatch(_pattern(step), name, re.DOTALL)
    ]
    if not found:
        raise InputError(f"{path} has nothing called {step!r}. Set `key` to one of {listing(names, 40)}.")
    return found


def named_positions(path: Path, names: Sequence[str] | None, count: int, key: Sequence[str]) -> list[int]:
    """Return the positions in a stack of `count` matrices that the rest of a key selects."""
    if names is not None and len(names) != count:
        raise InputError(f"{path} has {len(names)} names for {count} matrices.")
    if len(key) > (names is not None):
        raise InputError(f"{path} has nothing inside it for the key {key[-1]!r} to select.")
    return matching(path, names, key[0]) if names and key else list(range(count))


def check_one_kind(path: Path, names: Sequence[str], listed: bool) -> None:
    """Refuse to treat unlike things, such as regions, as one set of participants or layers.

    Names that a file `listed` for a stack belong together, unless they vary as 'region | participant' does.
    """
    fields = zip(*(name.split("|") for name in names), strict=False)
    varying = [field for field in fields if len(set(field)) > 1]
    numbered = all(re.search(r"\d", name) for field in varying for name in field)
    if len(varying) > 1 or not (listed or numbered):
        raise InputError(
            f"{path} holds {listing(names, 40)}, which may not be one set of participants or layers. "
            'Set `key` to one of them or to a pattern with *; key = ["*"] takes them all.'
        )


def _is_toolbox_struct(node: Tree) -> bool:
    """Return whether a node is the MATLAB RSA toolbox's struct array of RDMs."""
    return isinstance(node, dict) and "RDM" in node and "name" in node


def _as_branch(path: Path, node: Tree) -> tuple[dict[str, Tree], bool]:
    """Return a node's children by name, and whether the file fixes their order."""
    if isinstance(node, list):
        return {str(number): child for number, child in enumerate(node, 1)}, True
    if not _is_toolbox_struct(node):
        return node, False
    # Other fields of text may be each RDM's labels.
    fields = {field: child for field, child in node.items() if field != "name" and not is_data(child)}
    matrices = node["RDM"] if isinstance(node["RDM"], list) else [node["RDM"]]
    names = texts(path, node["name"]) or [""] * len(matrices)
    if len(set(names)) < len(matrices):
        names = [f"{name} {number}".strip() for number, name in enumerate(names, 1)]
    return fields | dict(zip(names, matrices, strict=True)), True


def _by_parts(cells: list[Tree], beside: dict[str, Tree], key: list[str]) -> tuple[list[Tree], list[str]]:
    """Let a key choose a cell by a list such as roi_names, or a row or column of a table of cells."""
    widths = {len(cell) if isinstance(cell, list) else 0 for cell in cells}
    if len(widths) == 1 and widths != {len(cells)} and part_names(beside, *widths):
        cells = list(map(list, zip(*cells, strict=True)))
    _, names = part_names(beside, len(cells)) or ("", [])
    if key and key[0] in names:
        key = [str(names.index(key[0]) + 1), *key[1:]]
    return cells, key


def _vectors_by_label(path: Path, branch: dict[str, Tree]) -> Variables | None:
    """Stack a JSON object that maps each item to its vector. Return None for any other."""
    vectors = {
        name: node.source
        for name, node in branch.items()
        if isinstance(node, Array) and isinstance(node.source, np.ndarray) and len(node.shape) == 1
    }
    if len(vectors) < MIN_ITEMS or any(is_data(node) for name, node in branch.items() if name not in vectors):
        return None
    size = len(next(iter(vectors.values())))
    if odd := [name for name in branch if len(vectors.get(name, ())) != size]:
        raise InputError(
            f"{path}: each item needs a vector of {size:,} numbers, but {listing(odd)} has none."
        )
    return Variables({"": Array.of(np.stack(list(vectors.values())))}, [list(branch)])


def select(
    path: Path,
    tree: Tree,
    key: Sequence[str],
    items: Sequence[str] | None,
    kind: Kind,
    needs_labels: bool = True,
) -> Variables:
    """Follow `key` down the tree, and on through every node that has a single child with numbers in it.

    Unless it `needs_labels`, it gives none where several variables could be them.
    """
    if isinstance(tree, dict) and ("pattern_descriptors" in tree or "obs_descriptors" in tree):
        return _from_rsatoolbox(path, tree, key, items)
    labels: list[list[str]] = []
    beside: dict[str, Tree] = {}
    names, name, rest = None, "", list(key)
    while not isinstance(tree, Array):
        if isinstance(tree, InputError):
            raise tree
        if not isinstance(tree, dict | list):
            raise InputError(f"{path} holds no matrix of numbers.")
        if (
            kind != "rdms"
            and not rest
            and isinstance(tree, dict)
            and (found := _vectors_by_label(path, tree))
        ):
            return found
        if isinstance(tree, list):
            tree, rest = _by_parts(tree, beside, rest)
        branch, ordered = _as_branch(path, tree)
        variables = label_variables(path, branch, items)
        if "names" in branch and "names" not in variables:
            names = texts(path, branch["names"])
        data = [
            name for name, child in branch.items() if name not in (*variables, "names") and is_data(child)
        ]
        beside |= branch
        if kind != "rdms":  # a condensed RDM is a vector too, and may be called time
            axes = {name: axis_named(name) for name in data if _is_vector(branch[name]) and name not in rest}
            data = [name for name in data if axes.get(name) not in ("channel", "time", "run")] or data
        # A part that cannot be read counts only if it is asked for, is all there is, or is one of a series.
        series = {re.sub(r"\d+", "0", name) for name in data}
        for part, child in branch.items():
            if isinstance(child, InputError) and (
                re.fullmatch(_pattern(rest[0]), part)
                if rest
                else not data or re.sub(r"\d+", "0", part) in series
            ):
                raise child
        if not data:
            raise InputError(f"{path} holds no matrix of numbers.")
        data = data if ordered else in_series(data)
        # A key need not spell out the variable that holds a named stack or the one struct array.
        optional = names is not None or (len(data) == 1 and _is_toolbox_struct(branch[data[0]]))
        everything, chosen = data, bool(rest) and (not optional or rest[0] in data)
        if chosen:
            data = [data[position] for position in matching(path, data, rest.pop(0))]
            if names and len(names) == len(everything) > 1:
                names = [names[everything.index(name)] for name in data]
        if variables:
            fitting = that_fit(variables, [branch[name] for name in data])
            labels = labels_of(path, fitting, everything, data, needs_labels)
        elif len(labels) == len(everything) > 1:
            labels = [labels[everything.index(name)] for name in data]
        if len(data) == 1:
            name, tree = data[0] if chosen or ordered else "", branch[data[0]]
            continue
        if not all(isinstance(branch[name], Array) for name in data):
            _, choices = (isinstance(tree, list) and part_names(beside, len(data))) or ("", data)
            raise InputError(
                f"{path} holds several things. Add one of these to `key`: {listing(choices, 40)}."
            )
        if kind != "embeddings" and not chosen and names is None:
            check_one_kind(path, data, listed=False)
        arrays = {name: branch[name] for name in data}
        break
    else:
        arrays = {name: tree}
    return Variables(arrays, labels or labels_in_structs(path, beside, items, arrays), names, rest, beside)


def _descriptors(path: Path, group: dict[str, Tree]) -> dict[str, list[str]]:
    """Return rsatoolbox's descriptors, without the index that it adds itself."""
    return {name: values for name, node in group.items() if name != "index" and (values := texts(path, node))}


def _movies(
    path: Path, rdms: Array, labels: Sequence[list[str]], times: list[str], others: dict[str, list[str]]
) -> Variables:
    """Sort rsatoolbox's RDMs into a movie for each combination of their other descriptors."""
    rows: dict[str, list[int]] = {}
    owners = [values for values in others.values() if len(set(values)) < len(times)]
    for row in range(len(times)):
        rows.setdefault(" | ".join(values[row] for values in owners), []).append(row)
    courses = {tuple(times[row] for row in own) for own in rows.values()}
    if len(courses) > 1 or len(set(times)) * len(rows) != len(times):
        raise InputError(f"{path} has RDMs over time, but not one of each participant at each time.")
    if len(rows) > 1:
        check_one_kind(path, list(rows), listed=all(name.startswith(("sub", "part")) for name in others))
    with reading(path, "RDMs over time"):
        beside = {"times": Array.of(np.array(courses.pop(), dtype=float))}
    movies = Array.of(rdms.load(path)[np.array(list(rows.values()))])
    names = list(rows) if len(rows) > 1 else None
    return Variables({"": movies}, labels, names, (), beside, ["participant", "time", "pair"])


def _from_rsatoolbox(path: Path, tree: Tree, key: Sequence[str], items: Sequence[str] | None) -> Variables:
    is_rdms = "pattern_descriptors" in tree
    described = _descriptors(path, tree["pattern_descriptors" if is_rdms else "obs_descriptors"])
    distinct = {name: values for name, values in described.items() if len(set(values)) == len(values)}
    candidates = (
        [values for values in distinct.values() if items and same_items(values, items)]
        or [described[name] for name in LABEL_NAMES if name in described][:1]
        or list(distinct.values())
    )
    if len(candidates) > 1 and not all(labels == candidates[0] for labels in candidates):
        raise InputError(f"{path} could be labelled by any of {listing(distinct)}. Call one of them 'item'.")
    labels = candidates[:1]

    if is_rdms:
        described = _descriptors(path, tree["rdm_descriptors"])
        varying = {name: values for name, values in described.items() if len(set(values)) > 1}
        if not key and (times := [name for name in varying if axis_named(name) == "time"]):
            return _movies(path, tree["dissimilarities"], labels, varying.pop(times[0]), varying)
        if "name" in varying or not varying:
            names = described.get("name", [])
        else:
            names = [" | ".join(fields) for fields in zip(*varying.values(), strict=True)]
            if not key:
                check_one_kind(
                    path, names, listed=all(name.startswith(("sub", "part", "layer")) for name in varying)
                )
        return Variables({"": tree["dissimilarities"]}, labels, names or None, key, {}, ["layer", "pair"])
    array, beside = tree["measurements"], tree["channel_descriptors"] | tree.get("time_descriptors", {})
    beside |= {name: node for name, node in tree["obs_descriptors"].items() if axis_named(name) == "run"}
    if not isinstance(layers := beside.get("layer"), list):
        array = replace(array, dims=("trial", "channel", "time")[: len(array.shape)])
        return Variables({"": array}, labels, None, key, beside)
    check_item_count(path, array.shape[0])
    values = array.load(path)
    arrays = {layer: Array.of(values[:, np.equal(layers, layer)]) for layer in dict.fromkeys(layers)}
    return Variables(arrays, labels, list(arrays), key)
