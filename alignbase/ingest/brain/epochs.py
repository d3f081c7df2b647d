"""Epochs of MNE, EEGLAB and FieldTrip as trials × channels × times, through MNE."""

import glob
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from alignbase.errors import InputError, listing
from alignbase.extras import require
from alignbase.ingest.arrays.array_files import open_tree
from alignbase.ingest.brain.layout import Layout, Recording, joined_runs, timed, under_one_table, where_of
from alignbase.ingest.brain.pairing import distinct_runs
from alignbase.ingest.brain.trials import Trials, has_item
from alignbase.ingest.files import MAX_ARRAY_BYTES, natural_key, reading
from alignbase.ingest.tables.spreadsheets import as_text
from alignbase.labelled.items import item_key

FIF_SUFFIXES = (".fif", ".fif.gz")
# Fewer codes may match the number of items by chance, and stand for something else.
_MIN_CODES = 5


def epoch_parts(path: Path) -> list[Path]:
    """List the files that are read after this one: the rest of MNE's split epochs, or EEGLAB's values."""
    if path.suffix.lower() == ".set":
        return [part for part in [path.with_suffix(".fdt")] if part.exists()]
    if not path.name.lower().endswith(FIF_SUFFIXES):
        return []
    head, split, tail = path.name.partition("split-01")
    pattern = (
        f"{glob.escape(head)}split-*{glob.escape(tail)}" if split else f"{glob.escape(path.stem)}-[0-9]*.fif"
    )
    return sorted(set(path.parent.glob(pattern)) - {path})


def fieldtrip_variable(path: Path, key: Sequence[str]) -> str | None:
    """Name the struct of FieldTrip's epochs that `key` names in a MATLAB file, or that is its only one."""
    found = [
        name
        for name, node in open_tree(path).items()
        if isinstance(node, dict) and {"time", "label"} <= node.keys() and isinstance(node.get("trial"), list)
    ]
    if not key and len(found) > 1:
        raise InputError(f"{path} holds several sets of epochs. Set `key` to one of {listing(found)}.")
    return next((name for name in found if list(key) in ([], [name], [name, "trial"])), None)


def read_epochs(paths: Sequence[Path], trials: Trials | None, layout: Layout) -> list[Recording]:
    """Read the good channels. Without `trials`, the metadata or else the events' names label the epochs."""
    files = [_open(path, layout.key) for path in paths]
    parts = []
    for path, epochs in zip(paths, files, strict=True):
        names = good_channels(path, epochs, layout.channels)
        coords = {"channel": names, "time": epochs.times}
        array = xr.DataArray(epochs.get_data(names), coords, ("trial", "channel", "time"))
        parts.append(timed(Recording(str(path), array), layout.timing))
    if trials is None:
        for number, run in enumerate(distinct_runs(paths)):
            own = _own_trials(paths[number], files[number], layout.columns).in_run(run)
            parts[number] = replace(parts[number], array=own.label(parts[number].array, own.where))
        return [joined_runs(parts)]
    labels = [label for epochs in files for label in _labels(epochs, layout.columns.get("item", "item"))]
    trials = _rows_of_epochs(where_of(paths), files, labels, trials)
    whole = under_one_table(paths, parts, trials, labels)
    _check_same_groups(whole.where, files, labels, trials)
    return [whole]


def _open(path: Path, key: Sequence[str]) -> Any:
    require("brain", f"Reading {path.name}")
    import mne

    with reading(path, "epochs", MAX_ARRAY_BYTES), mne.use_log_level("error"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about sensors' places and the events' order
        if path.suffix.lower() == ".set":
            _check_eeglab(path)
            return mne.read_epochs_eeglab(path)
        if path.suffix.lower() != ".mat":
            return mne.read_epochs(path)
        epochs = mne.read_epochs_fieldtrip(path, None, fieldtrip_variable(path, key))
        if epochs.metadata is not None:
            count = epochs.metadata.shape[1]
            names = [f"trialinfo{n}" for n in range(1, count + 1)] if count > 1 else ["trialinfo"]
            epochs.metadata = epochs.metadata.set_axis(names, axis=1)
        return epochs


def _check_eeglab(path: Path) -> None:
    """Refuse a file whose values are not beside it, or that has too little for MNE."""
    tree = open_tree(path)
    eeg = tree.get("EEG", tree)
    if isinstance(eeg.get("data"), InputError):
        raise eeg["data"]
    if "data" in eeg and "chanlocs" not in eeg:
        key = '["EEG", "data"]' if "EEG" in tree else '"data"'
        raise InputError(
            f"{path} lacks EEGLAB's `chanlocs`. Read it as an array, with key = {key}, `times` and "
            'axes = ["channel", "time", "trial"].'
        )


def good_channels(path: Path, epochs: Any, chosen: Sequence[str]) -> list[str]:
    """Name the good channels that are `chosen` by name or type, or else those of the one type of data."""
    from mne import pick_types
    from mne.io.constants import FIFF

    kinds = dict(zip(epochs.ch_names, epochs.get_channel_types(), strict=True))
    for sensor in epochs.info["chs"]:  # MNE takes FieldTrip's reference sensors for magnetometers
        if sensor["coil_type"] in (FIFF.FIFFV_COIL_MAGNES_REF_MAG, FIFF.FIFFV_COIL_MAGNES_REF_GRAD):
            kinds[sensor["ch_name"]] = "ref_meg"
    if unknown := [name for name in chosen if name not in (*kinds, *kinds.values())]:
        raise InputError(
            f"{path} has no channel or type {listing(unknown)}. Its types are "
            f"{listing(dict.fromkeys(kinds.values()))}."
        )
    of_brain = dict.fromkeys(("meg", "eeg", "csd", "seeg", "ecog", "dbs", "fnirs"), True)
    found = {kinds[epochs.ch_names[number]] for number in pick_types(epochs.info, exclude=[], **of_brain)}
    # Without their places, FieldTrip's electrodes have no type.
    wanted = chosen or sorted(found - {"ref_meg"}) or ["misc"]
    if len(wanted) > 1 and not chosen:
        raise InputError(
            f"{path} has channels of the types {listing(wanted)}, whose units differ. Set `channels` to one, "
            "or list several and put them on one scale with `noise` or `standardize`."
        )
    names = [
        name for name, kind in kinds.items() if {name, kind} & {*wanted} and name not in epochs.info["bads"]
    ]
    if not names:
        raise InputError(
            f"{path} has no channel of {listing(wanted)} that is not marked as bad. Set `channels`."
        )
    return names


def _rows_of_epochs(where: str, files: Sequence[Any], labels: Sequence[str], trials: Trials) -> Trials:
    """Find each epoch's row in a log of all events, of those that epochs were cut for, or of the kept ones.

    MNE's `drop_log` has an entry for each event, and `selection` gives each epoch's place in it.
    """
    reasons: list[tuple[str, ...]] = []
    events: list[int] = []
    for epochs in files:
        events += (len(reasons) + epochs.selection).tolist()
        reasons += epochs.drop_log
    if len(trials.items) == len(events) and events == sorted(events):
        return trials
    cut = [event for event, own in enumerate(reasons) if "IGNORED" not in own]
    logs = {len(listed): listed for listed in (list(range(len(reasons))), cut, sorted(events))}
    if len(trials.items) not in logs:
        raise InputError(
            f"{where} has {len(events):,} trials, but {trials.where} has {len(trials.items):,} rows. A table "
            f"needs a row for each kept epoch, for each of the {len(cut):,} that were cut, or for each of "
            f"the {len(reasons):,} events."
        )
    in_time = trials.take(np.searchsorted(logs[len(trials.items)], events).tolist())
    if len(trials.items) > len(events):
        return in_time
    # The epochs were sorted, and the table may have been written before that or after.
    fitting = [table for table in (in_time, trials) if _has_labels(table.items, labels)]
    if len(fitting) == 1:
        return fitting[0]
    if in_time.items == trials.items or (_is_sorted(in_time.items) and not _is_sorted(trials.items)):
        return in_time
    raise InputError(
        f"The epochs of {where} are not in the order in which they were recorded, so the rows of "
        f"{trials.where} could be in either. Save each epoch's `item` in the metadata, and leave `trials` "
        "out; or save epochs[epochs.selection.argsort()], and give the rows in the order of presentation."
    )


def _check_same_groups(where: str, files: Sequence[Any], labels: Sequence[str], trials: Trials) -> None:
    """Refuse a table if the epochs have a code or a word for each item, but at other places.

    Epochs that were joined or built anew keep no other trace of having been sorted.
    """
    rows = [row for row, item in enumerate(trials.items) if has_item(item)]
    items = [item_key(trials.items[row]) for row in rows]
    counts = Counter(items)
    fits = []
    codes = [labels[row] for row in rows]
    if _MIN_CODES <= len(counts) < len(items) and sorted(Counter(codes).values()) == sorted(counts.values()):
        fits.append(len(set(zip(items, codes, strict=True))) == len(counts))
    for name in () if files[0].metadata is None else files[0].metadata:
        column = [cell for epochs in files for cell in _labels(epochs, name)]
        words = [item_key(column[row]) for row in rows]
        if Counter(words) == counts and not all(map(str.isdecimal, words)):
            fits.append(words == items)
    if fits and not any(fits):
        raise InputError(
            f"The events or metadata of {where} have the items in another order than {trials.where}. Give "
            "the rows in the epochs' order or, to go by the epochs alone, leave `trials` out."
        )


def _has_labels(items: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether the items are the epochs' own labels, or each repeated item always has the same one."""
    keys = list(map(item_key, items))
    is_consistent = len(set(zip(keys, labels, strict=True))) == len(set(keys))
    return keys == list(map(item_key, labels)) or (is_consistent and 2 * len(set(keys)) <= len(keys))


def _is_sorted(items: Sequence[str]) -> bool:
    """Whether each item's repeats stand together or, without repeats, the items are in order."""
    keys = list(map(item_key, items))
    if 2 * len(set(keys)) <= len(keys):
        return len(list(groupby(keys))) == len(set(keys))
    return keys in (sorted(keys), sorted(keys, key=natural_key))


def _column(epochs: Any, name: str) -> list[str] | None:
    if epochs.metadata is None or name not in epochs.metadata:
        return None
    return ["" if cell is None or cell != cell else as_text(cell) for cell in epochs.metadata[name].tolist()]


def _labels(epochs: Any, column: str) -> list[str]:
    """Return a column of the metadata or, without it, the events' names."""
    events = {code: name for name, code in epochs.event_id.items()}
    return _column(epochs, column) or [events[code] for code in epochs.events[:, 2]]


def _own_trials(path: Path, epochs: Any, columns: Mapping[str, str]) -> Trials:
    metadata = {} if epochs.metadata is None else epochs.metadata
    if unknown := [name for name in columns.values() if name and name not in metadata]:
        raise InputError(
            f"The metadata of {path} has no column {listing(unknown)}. It has {listing(metadata) or 'none'}."
        )
    items = _labels(epochs, columns.get("item", "item"))
    return Trials(str(path), items, _column(epochs, columns.get("run", "run")))
