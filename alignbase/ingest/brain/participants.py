"""Naming participants, and checking their RDMs for copies and unequal scales before they are averaged."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, TypeVar, cast

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.labelled.arrays import RDMMovies, RDMs
from alignbase.labelled.distances import SAME_DISTANCE
from alignbase.labelled.items import MIN_ITEMS
from alignbase.labelled.wide import each_row, spill_folder, stack_rows

Pooling = Literal["raw", "normalised", "normalized"]
Pooled = TypeVar("Pooled", bound=RDMs | RDMMovies)

PERSON_WORDS = {"sub", "subj", "subject", "participant", "s", "p"}
# Among real participants, spreads differ up to about 4 times from the median.
_MAX_SPREAD_RATIO = 10
# As a share of an RDM's spread: what saving it as text or float32 may change.
_SAME_VALUE = 1e-3


def name_parts(name: object) -> tuple[str | int, ...]:
    """Split a name into words and numbers, so that sub-07, Sub_7 and sub07 are the same."""
    return tuple(int(x) if x.isdecimal() else x for x in re.findall(r"\d+|[^\W\d_]+", str(name).casefold()))


def identities(names: Sequence[str]) -> list[tuple[object, ...]]:
    """Return the part of each name that sets it apart, after the word that leads up to it, or None.

    sub-07_IT, among others like it, gives ("sub", 7).
    """
    parts = list(map(name_parts, names))

    def common(sequences: Sequence[Sequence[object]]) -> int:
        return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False))))

    start = common(parts)
    tail = common([each[start:][::-1] for each in parts])
    word = parts[0][start - 1] if start else None
    cores = [each[start : len(each) - tail] for each in parts]
    return [
        (word if isinstance(word, str) and core and isinstance(core[0], int) else None, *core)
        for core in cores
    ]


def named(names: Sequence[str], wanted: object) -> str | None:
    """Return the participant whose name is `wanted` or holds it, as sub-07_IT holds sub-07."""
    parts = name_parts(wanted)

    def holds(name: str) -> bool:
        own = name_parts(name)
        return bool(parts) and any(own[start : start + len(parts)] == parts for start in range(len(own)))

    by_identity = [
        name for name, own in zip(names, identities(names), strict=True) if parts and own[1:] == parts
    ]
    found = [name for name in names if name == wanted] or by_identity or list(filter(holds, names))
    if len(found) > 1:
        raise InputError(f"`exclude_participants` has {wanted!r}, which could be {listing(found)}.")
    return next(iter(found), None)


def ready_to_pool(where: str, rdms: Pooled, pooling: Pooling | None, allow_identical: bool = False) -> Pooled:
    """Return a target's RDMs as they are to be averaged: raw, or each divided by its standard deviation."""
    rows = RDMs(rdms.items, rdms.names, rdms.values.reshape(len(rdms.names), -1))
    spreads = _spreads(rows)
    if not allow_identical:
        _check_distinct(where, rows, spreads)
    # Fewer items are only classified, and the spread of their few distances is mostly chance.
    if pooling is None and len(rdms.items) >= MIN_ITEMS:
        _check_scales(where, rows, spreads)
    if pooling in (None, "raw"):
        return rdms
    divided = (row / (spread or 1) for row, spread in zip(each_row(rows.values), spreads, strict=True))
    scaled = stack_rows(divided, len(spreads), spill_folder(rows.values))
    return cast(Pooled, rdms.with_values(scaled.reshape(rdms.values.shape)))


def _check_distinct(where: str, rdms: RDMs, spreads: np.ndarray) -> None:
    """Refuse an RDM that is another participant's, or the mean of all others, to within rounding."""
    sample = np.array([row[:: max(1, len(row) // 256)].copy() for row in each_row(rdms.values)])
    means = []
    for row, spread in enumerate(spreads):
        tolerance = {"rtol": 0, "atol": _SAME_VALUE * spread, "equal_nan": True}
        if len(spreads) > 2 and spread and _is_mean(sample, row, _SAME_VALUE * spread):
            means.append(rdms.names[row])
        for other in np.flatnonzero(np.isclose(sample[:row], sample[row], **tolerance).all(axis=1)):
            # The one distance of two items has no spread, and is the same only in a copy.
            can_tell = spread or (sample.shape[1] == 1 and abs(sample[row, 0]) > 0)
            if can_tell and np.allclose(rdms.values[other], rdms.values[row], **tolerance):
                raise InputError(
                    f"{where}: the participants {rdms.names[other]!r} and {rdms.names[row]!r} have identical "
                    "data, so one person would count twice. Leave out the copy or, if two people "
                    "really gave the same answers, set allow_identical = true."
                )
    if means:
        raise InputError(
            f"{where}: {means[0]!r} is the mean of the other participants, and would count as one more. "
            "Name it in `exclude_participants` or, if it is a person, set allow_identical = true."
        )


def _is_mean(rows: np.ndarray, row: int, tolerance: float) -> bool:
    complete = rows[:, np.isfinite(rows).all(axis=0)]
    return bool(complete.size and np.abs(complete[row] - complete.mean(axis=0)).max() <= tolerance)


def _check_scales(where: str, rdms: RDMs, spreads: np.ndarray) -> None:
    ranked = [row for row in np.argsort(spreads) if spreads[row]]
    if not ranked:
        return
    for small, large in ((ranked[(len(ranked) - 1) // 2], ranked[-1]), (ranked[0], ranked[len(ranked) // 2])):
        if (ratio := spreads[large] / spreads[small]) > _MAX_SPREAD_RATIO:
            raise InputError(
                f"{where}: the distances of {rdms.names[large]!r} vary {ratio:,.0f} times as much as those "
                f"of {rdms.names[small]!r}, as if in other units, and would dominate the mean RDM. Set "
                'pooling = "normalised" to weigh all participants alike, or pooling = "raw" to keep this.'
            )


def _spreads(rdms: RDMs) -> np.ndarray:
    """Return each RDM's standard deviation, or 0 where it is no more than float32 rounding."""
    spreads = np.zeros(len(rdms.names))
    for row, values in enumerate(each_row(rdms.values)):
        known = values[np.isfinite(values)]
        if len(known) and np.ptp(known) > SAME_DISTANCE * np.abs(known).max():
            spreads[row] = known.std()
    return spreads
