"""Finding the item labels among a file's variables."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import Array, Tree, fields_of, is_data, texts
from alignbase.ingest.brain.marks import REGION
from alignbase.ingest.labels import LABEL_NAMES, absent, file_stems, same_items

# How variables of labels begin, as in Meadows's stimuli_NAME or Net2Brain's stimuli_name.
_LABEL_PREFIXES = (*LABEL_NAMES, "stim", "stims", "cond", "image", "images", "file", "files", "filenames")
# The words in the name of a list that tells parts of one participant apart, as TDT's roi_names does.
_PARTS = re.compile(r"(roi|region|area|parcel|mask|network|hemi|hemisphere|session|run)s?")


def _words(name: str) -> list[str]:
    return re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", name) or [name]


def label_variables(
    path: Path, branch: dict[str, Tree], items: Sequence[str] | None
) -> dict[str, list[list[str]]]:
    """Find the variables that label rows, likeliest first. Each is one list, or a list for each matrix."""
    known, agreeing, unreadable = {}, {}, []
    ranks = {name: rank for rank, name in enumerate(LABEL_NAMES)}
    for name in sorted(branch, key=lambda name: ranks.get(name.lower(), len(ranks))):
        child, is_exact = branch[name], name.lower() in ranks
        is_named = is_exact or _words(name)[0].lower() in _LABEL_PREFIXES
        if isinstance(child, InputError) and (is_named or _words(name)[-1].lower() in ranks):
            unreadable.append(child)
        if not is_exact and (is_data(child) or not isinstance(child, list)):
            continue
        whole = texts(path, child)
        parts = child if whole is None and isinstance(child, list) else []
        lists = [whole] if whole else [texts(path, part) or [] for part in parts]
        if not lists or min(map(len, lists)) < 2:
            continue
        first = lists[0]
        if _agree(items, first):
            agreeing[name] = lists
        elif is_exact or (is_named and 2 * len(set(first)) > len(first) == len(items or first)):
            known[name] = lists
    if unreadable and not agreeing and not known:
        raise unreadable[0]  # rows must not be matched by position in place of the file's own labels
    return agreeing | known


def labels_in_structs(
    path: Path, beside: dict[str, Tree], items: Sequence[str] | None, arrays: dict[str, Array]
) -> list[list[str]]:
    """Find the `items` in a struct beside the arrays, as CoSMoMVPA's sa.labels."""
    listed = {
        name: [node]
        for name, node in fields_of(beside).items()
        if "." in name and _is_texts(node) and _fits(node, arrays.values()) and _agree(items, node)
    }
    return labels_of(path, listed, list(arrays), list(arrays), needed=False) if listed else []


def part_names(beside: dict[str, Tree], count: int) -> tuple[str, list[str]] | None:
    """Find a variable that names `count` regions, hemispheres or sessions, and return it with those names."""
    for variable, node in (beside | fields_of(beside)).items():
        if _is_texts(node) and len(set(node)) == len(node) == count > 1:
            own = variable.removesuffix(".name").rpartition(".")[2]  # roi(1).name is a region's
            if any(_PARTS.fullmatch(word.lower()) for word in _words(own)) or all(
                map(REGION.fullmatch, node)
            ):
                return variable, [name.strip() for name in node]
    return None


def _is_texts(node: Tree) -> bool:
    return isinstance(node, list) and all(isinstance(text, str) for text in node)


def _agree(items: Sequence[str] | None, labels: Sequence[str]) -> bool:
    """Whether most of the items are among the labels."""
    return bool(
        items and any(2 * len(absent(items, own)) < len(items) for own in (labels, file_stems(labels)))
    )


def _fits(labels: Sequence[str], nodes: Iterable[Tree]) -> bool:
    lengths = {length for node in nodes if isinstance(node, Array) for length in node.shape}
    return bool({len(labels), math.comb(len(labels), 2)} & lengths)


def that_fit(variables: dict[str, list[list[str]]], nodes: Sequence[Tree]) -> dict[str, list[list[str]]]:
    """Leave out the lists that are as long as no dimension of the arrays, unless that is all of them."""
    fitting = {name: lists for name, lists in variables.items() if any(_fits(own, nodes) for own in lists)}
    return fitting or variables


def labels_of(
    path: Path,
    variables: dict[str, list[list[str]]],
    data: Sequence[str],
    chosen: Sequence[str],
    needed: bool,
) -> list[list[str]]:
    """Return the labels of the `chosen` arrays among `data`, each of which may have its own variable."""
    first, *others = variables
    if len(variables[first]) == len(data) > 1:
        return [variables[first][data.index(name)] for name in chosen]
    rivals = [name for name in others if variables[name] != variables[first]]
    if not rivals:
        return variables[first]

    def own_words(name: str, among: Iterable[str]) -> set[str]:
        return set(_words(name)) - set.intersection(*(set(_words(each)) for each in among))

    labels = []
    for name in chosen:
        # rdm_2 goes with labels_2, and rdmutv_calm_owl with stimuli_calm_owl.
        shared = {each: len(own_words(each, variables) & set(_words(name))) for each in variables}
        best = [each for each in variables if shared[each] == max(shared.values())]
        tied = [each for each in best[1:] if variables[each] != variables[best[0]]]
        is_reordered = any(same_items(variables[each][0], variables[best[0]][0]) for each in tied)
        if is_reordered and not needed:
            return []
        if is_reordered and best[0].lower() not in LABEL_NAMES:
            raise InputError(
                f"{path}: {name!r} could be labelled by any of {listing(best)}. Keep one or, for "
                f'`responses`, choose one, as in columns = {{ item = "{best[0]}" }}.'
            )
        labels += variables[best[0]]
    return labels
