"""Files and maps that are named after their items, which a table's order must not overrule."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from alignbase.errors import InputError
from alignbase.ingest.brain.marks import PARTICIPANT, RUN
from alignbase.ingest.brain.pairing import own_parts
from alignbase.ingest.brain.participants import name_parts
from alignbase.ingest.brain.trials import Trials, check_rows_fit_files, check_series, has_item, runs_of_files
from alignbase.ingest.labels import file_stems
from alignbase.labelled.items import item_key

# The number after such a word counts a model's estimates, as in SPM's beta_0001 and FSL's cope1.
_COUNTED = (
    *("beta", "betas", "con", "spmt", "spmf", "cope", "varcope", "pe", "tstat", "zstat"),
    *("trial", "vol", "volume", "map", "frame", "column"),
)

Words = tuple[str | int, ...]


def items_in(names: Sequence[str], items: Sequence[str]) -> list[str]:
    """Return the item that each name holds, as beta_stim7 holds stim7, or "". Empty unless most hold one."""
    distinct = list({item_key(item): item for item in items if has_item(item)}.values())
    spellings: dict[Words, set[str]] = defaultdict(set)
    for item, stem in zip(distinct, file_stems(distinct), strict=True):
        spellings[name_parts(item)].add(item)
        spellings[name_parts(stem)].add(item)
    known = {words: own.pop() for words, own in spellings.items() if len(own) == 1}
    matches = {name: _matches(name, known) for name in names}
    # What all of the names hold, such as the task's name, sets none apart.
    everywhere = set.intersection(*matches.values()) if matches else set()
    found = []
    for name in names:
        candidates = matches[name] - everywhere
        longest = [words for words in candidates if len(words) == max(map(len, candidates))]
        found.append(known[longest[0]] if len(longest) == 1 else "")
    held = [item for item in found if item]
    # Numbers in names are items only if they are the very same numbers.
    is_chance = all(item.strip().isdecimal() for item in held) and (not all(found) or {*held} != {*distinct})
    return [] if is_chance or 2 * len(held) <= sum(map(has_item, names)) else found


def _matches(name: str, known: dict[Words, str]) -> set[Words]:
    words = name_parts(RUN.sub("_", PARTICIPANT.sub("_", name)))
    found = set()
    for start in range(len(words)):
        is_count = isinstance(words[start], int) and (
            words[start - 1] in _COUNTED if start else name[0] == "#"
        )
        if not is_count:
            found |= {words[start:stop] for stop in range(start + 1, len(words) + 1)} & known.keys()
    return found


def check_names_agree(trials: Trials, names: Sequence[str], where: str) -> None:
    """Refuse a table that gives a row another item than the row's own name holds."""
    if len(names) != len(trials.items):
        return
    for row, (own, given) in enumerate(zip(items_in(names, trials.items), trials.items, strict=False)):
        if own and has_item(given) and item_key(own) != item_key(given):
            raise InputError(
                f"{where} names its trials in another order than the rows of {trials.where}: trial "
                f"{row + 1} is {names[row]!r}, and its row has {given!r}. Put the rows in that order or, "
                "for a file of each trial, name the files in a column `file`."
            )


def following_names(
    trials: Trials, files: Sequence[Path], counts: Sequence[int], map_names: Sequence[str]
) -> Trials:
    """Give each map the row of the item that it or its file is named after. Else rows go by position."""

    def per_row(values: Sequence[str]) -> list[str]:
        return [value for value, count in zip(values, counts, strict=True) for _ in range(count)]

    names = map_names
    if not (items := items_in(names, trials.items)) and trials.files is None:
        names = per_row(own_parts(files))
        items = items_in(names, trials.items)
        if not items and len(files) == len(trials.items):
            check_names_agree(_as_numbers(trials), names, str(files[0]))
    named = _named_rows(trials, items, per_row(runs_of_files(files)))
    if named is not None:
        if trials.files:
            check_rows_fit_files(trials, files, counts)
        return trials.take(named)
    check_names_agree(trials, names, str(files[0]))
    # Names that hold their rows' items leave no doubt about the order.
    if not (items and all(items)):
        check_series(files, trials)
    check_rows_fit_files(trials, files, counts)
    return trials


def _as_numbers(trials: Trials) -> Trials:
    """Leave only the numbers of items such as stim1 and stim2, which files may have after another word."""
    words = {re.sub(r"\d+", "0", item, count=1) for item in trials.items if has_item(item)}
    numbers = [found[0] if (found := re.search(r"\d+", item)) else "" for item in trials.items]
    return replace(trials, items=numbers) if len(words) == 1 else trials


def _named_rows(trials: Trials, items: Sequence[str], runs: Sequence[str]) -> list[int] | None:
    """Return a row of the table for each of the named `items`, if that takes no guess."""
    if not items or not all(items) or any(item.strip().isdecimal() for item in items):
        return None
    listed_runs = trials.run_names
    if set(runs) != {run for run, item in zip(listed_runs, trials.items, strict=True) if has_item(item)}:
        runs = [""] * len(items)
    rows: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, item in enumerate(trials.items):
        if has_item(item):
            rows[item_key(item), listed_runs[row] if any(runs) else ""].append(row)
    keys = list(zip(map(item_key, items), runs, strict=True))
    is_unclear = any(len({listed_runs[row] for row in own}) > 1 for own in rows.values())
    if is_unclear or Counter(keys) != {key: len(own) for key, own in rows.items()}:
        return None
    return [rows[key].pop(0) for key in keys]
