"""Checking item labels, and matching them to a file's rows."""

import re
from collections.abc import Sequence
from pathlib import Path

from alignbase.errors import InputError, listing
from alignbase.labelled.items import MAX_ITEMS, candidates, item_key, matches, short_forms

# What people call the column or variable that holds item labels, the most explicit first.
LABEL_NAMES = (
    *("items", "item", "labels", "label", "words", "word", "concepts", "concept", "keyconcept"),
    *("stimuli", "stimulus", "conditions", "condition", "conds", "ids", "id"),
)
PAIR_LIST = (
    "A list of pairs is read as `rdms`, without `axes`, from a table with a header such as i, j, distance."
)


def check_item_count(path: Path, count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"{path} has more than {MAX_ITEMS:,} items, which is the limit.")


def checked_labels(path: Path, labels: Sequence[str], repeats: bool = False) -> tuple[str, ...]:
    """Strip the labels, and refuse empty ones and two of one item. With `repeats`, one may recur as it is."""
    check_item_count(path, len(labels))
    stripped, seen = tuple(label.strip() for label in labels), dict[str, str]()
    for position, label in enumerate(stripped, 1):
        if not (key := item_key(label)):
            raise InputError(f"{path}: item {position} has no label.")
        if key in seen and not (repeats and seen[key] == label):
            raise InputError(
                f"{path}: {seen[key]!r} and {label!r} are the same item, since case and outer spaces "
                "do not count. Each item needs one label of its own."
                + (' For trials of responses, set axes = ["trial", "channel"].' if seen[key] == label else "")
            )
        seen[key] = label
    return stripped


def same_items(first: Sequence[str], second: Sequence[str]) -> bool:
    return not absent(first, second) and not absent(second, first)


def absent(labels: Sequence[str], among: Sequence[str]) -> list[str]:
    return [label for label, place in zip(labels, matches(among, labels), strict=True) if place is None]


def check_no_collision(where: str, first: Sequence[str], second: Sequence[str]) -> None:
    """Refuse a label in either list that could mean several files in the other."""
    for labels, others in ((first, second), (second, first)):
        found = candidates(others, labels)
        for label in labels:
            if len(places := found[item_key(label)]) > 1:
                raise InputError(
                    f"{where}: {label!r} could be any of {listing(others[place] for place in places)}. "
                    "Give each item a label of its own, and write it alike on both sides."
                )


def mismatch_remedy(target: Sequence[str], model: Sequence[str], needed: int) -> str:
    """Say what to do about different items. Scoring the shared ones is advised only if there are enough."""
    n_shared = len(target) - len(absent(target, model))
    if n_shared >= needed:
        return "To score the items that all share, put shared_items = true atop the study file."
    bare_target = [short_forms(label)[-1] for label in target]
    bare_model = [short_forms(label)[-1] for label in model]
    if len(target) - len(absent(bare_target, bare_model)) > n_shared:
        return "Their files are in different folders. If they are the same, remove the folders on one side."
    return f"They share {n_shared or 'none'}, too few to score. Label the items alike on both sides."


def file_stems(labels: Sequence[str]) -> list[str]:
    """Strip the folder and suffix from labels that are paths, such as pictures/otter.png."""
    return [re.sub(r"^(?:.*[/\\])?(.+)\.[A-Za-z]\w{1,3}$", r"\1", label.strip()) for label in labels]


def is_counter(labels: Sequence[str]) -> bool:
    """Return whether these are 0, 1, 2... or 1, 2, 3..., as pandas and R number rows and columns."""
    return any(all(label == str(number) for number, label in enumerate(labels, first)) for first in (0, 1))


def row_labels(
    path: Path, own: Sequence[str] | None, items: Sequence[str] | None, repeats: bool
) -> tuple[str, ...]:
    """Return the labels of a file's rows: its own, which must agree with `items`, or else `items`."""
    if own is None and items is None:
        raise InputError(
            f"{path} has no item labels in a place where they are looked for. "
            "Set `items` to a file that lists its rows in order."
        )
    labels = checked_labels(path, (items or ()) if own is None else own, repeats)
    if own is None or items is None:
        return labels
    if is_counter(labels) and len(labels) == len(items):
        may_be_ids = all(item.strip().isdecimal() for item in items) and absent(items, labels) != list(items)
        # Trials' items repeat, so the distinct numbers of the rows are not their ids.
        if is_counter(items) or not may_be_ids or len(set(items)) < len(items):
            return checked_labels(path, items, repeats)
        raise InputError(
            f"{path} numbers its rows in order, and `items` gives some of those numbers to other rows. "
            "If the file's numbers are item ids, leave `items` out; if not, save the file without them."
        )
    if set(map(item_key, labels)) == set(map(item_key, items)):
        return labels
    if not repeats:
        check_no_collision(str(path), labels, items)
    if set(map(item_key, stems := file_stems(labels))) == set(map(item_key, items)):
        return tuple(stems)
    if not same_items(labels, items):
        sides = (("the file", absent(labels, items)), ("`items`", absent(items, labels)))
        details = "".join(f" Only in {side}: {listing(only)}." for side, only in sides if only)
        raise InputError(f"{path} has labels of its own, and they differ from `items`.{details}")
    return labels


def common_items(files: Sequence[tuple[Path | str, Sequence[str]]], shared: bool) -> list[str]:
    """Return the items common to the files, in the first one's order. Unless `shared`, they must agree."""
    first_path, first = files[0]
    kept = list(first)
    for path, labels in files[1:]:
        if not shared and not same_items(first, labels):
            sides = ((path, absent(first, labels)), (first_path, absent(labels, first)))
            details = "".join(f" {side} lacks {listing(lacking)}." for side, lacking in sides if lacking)
            raise InputError(f"The files have different items.{details}")
        missing = set(absent(kept, labels))
        kept = [item for item in kept if item not in missing]
        if not kept:
            raise InputError(f"{path} shares no item with the files before it, such as {first_path}.")
    return kept
