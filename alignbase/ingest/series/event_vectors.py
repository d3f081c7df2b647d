"""Precomputed vectors, one for each event of a timeline."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.axes import axis_named
from alignbase.ingest.arrays.word_vectors import is_word_vectors, read_word_vectors
from alignbase.ingest.brain.pairing import own_parts
from alignbase.ingest.files import distinct_names
from alignbase.ingest.series.matrices import is_table, read_number_table, read_variables
from alignbase.ingest.series.stories import same_stories, story_in
from alignbase.ingest.tables.numeric_tables import as_number, is_number
from alignbase.ingest.tables.spreadsheets import WORKBOOKS
from alignbase.ingest.tables.text_tables import read_table
from alignbase.labelled.items import item_key
from alignbase.labelled.timeline import Events, EventVectors

_EDGE_MARKS = '.,;:!?"“”‘’()[]—–…'
_TIMES = ("onset", "offset", "duration", "start", "end", "time", "run")
# Tools differ in whether they count a last, shorter frame, and pad a little at the ends.
_SPARE_FRAMES = 2
# Two aligners differ by less.
_SAME_ONSET_SECONDS = 1


def read_event_vectors(
    paths: Sequence[Path],
    events: Events,
    is_event: np.ndarray,
    key: Sequence[str] = (),
    axes: Sequence[str] = (),
) -> EventVectors:
    """Read a model's layers: from one file, a file for each layer or for each run, or a file of word vectors.

    Parameters
    ----------
    paths : sequence of Path
    events : Events
    is_event : ndarray of bool
        Whether each row of the timeline is no pause. A file for all runs may have rows for the pauses.
    key, axes : sequence of str
        As in a study file.

    Returns
    -------
    EventVectors
    """
    if len(paths) == 1 and is_word_vectors(paths[0]):
        if axes:
            raise InputError(f"{paths[0]} has a word and its vector on each line, so `axes` has no effect.")
        return EventVectors(events, ("1",), (_looked_up(paths[0], events, key),))
    names = own_parts(paths)
    layers: dict[str, np.ndarray] = {}
    if len(paths) > 1 and len(events.stories) > 1 and all(story_in(name, events.stories) for name in names):
        for path, story in zip(paths, same_stories(names, events.stories, str(paths[0].parent)), strict=True):
            rows = np.flatnonzero(events.story == story)
            _check_onsets(path, key, events.onset[rows], np.ones(len(rows), bool))
            own = _layers(path, key, axes, np.ones(len(rows), bool), events.are_levels)
            layers = layers or {
                name: np.empty((len(events), x.shape[1]), np.float32) for name, x in own.items()
            }
            if [(name, x.shape[1]) for name, x in own.items()] != [
                (name, x.shape[1]) for name, x in layers.items()
            ]:
                raise InputError(f"{path} has other layers or numbers of features than {paths[0]}.")
            for name, values in own.items():
                layers[name][rows] = values
    else:
        for path, file_name in zip(paths, distinct_names(paths), strict=True):
            _check_onsets(path, key, events.onset, is_event)
            own = _layers(path, key, axes, is_event, events.are_levels)
            for name, values in own.items():
                layers[name if len(paths) == 1 else file_name if len(own) == 1 else f"{file_name}/{name}"] = (
                    values
                )
    return EventVectors(events, tuple(layers), tuple(layers.values()))


def _check_onsets(path: Path, key: Sequence[str], onsets: np.ndarray, is_event: np.ndarray) -> None:
    """Refuse a table whose own onsets, in whatever unit, do not follow the timeline's."""
    if not (is_table(path) and key) or path.suffix.lower() in WORKBOOKS:
        return
    rows = read_table(path, required=[], optional=["onset", "start"])
    cells = [row["onset"] or row["start"] for row in rows]
    cells = list(compress(cells, is_event)) if len(cells) == len(is_event) else cells
    if len(cells) != len(onsets) or not (all(map(is_number, cells)) and onsets.std()):
        return
    own = np.array(list(map(as_number, cells)))
    scaled = (own - own.mean()) * onsets.std() / (own.std() or 1) + onsets.mean()
    if np.abs(scaled - onsets).max() > _SAME_ONSET_SECONDS:
        raise InputError(f"{path} has onsets that do not follow the timeline's. Put its rows in that order.")


def _layers(
    path: Path, key: Sequence[str], axes: Sequence[str], is_event: np.ndarray, are_frames: bool
) -> dict[str, np.ndarray]:
    if is_table(path):
        table = read_number_table(path, key)
        if not key and (times := [name for name in table.headings or () if name.lower() in _TIMES]):
            raise InputError(
                f"{path} has the column {listing(times)}. Name the features' columns with `key`."
            )
        arrays = {"": table.values}
    else:
        arrays = {}
        for name, node in read_variables(path, key).items():
            cells = node if isinstance(node, list) else [node]
            arrays |= {
                f"{name}/{n}" if cells[1:] else name: cell.load(path) for n, cell in enumerate(cells, 1)
            }
    layers: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        where = f"{path}, {name!r}" if name else str(path)
        stack = stacked_layers(where, array, axes, is_event, are_frames)
        layers |= {
            f"{name}/{n}".strip("/") if stack[1:] or not name else name: x for n, x in enumerate(stack, 1)
        }
    return layers


def stacked_layers(
    where: str, array: np.ndarray, axes: Sequence[str], is_event: np.ndarray, are_frames: bool = False
) -> list[np.ndarray]:
    """Split an array of ([n_layers,] n_events, n_features), or as `axes` say, into layers of float32."""
    n_events = np.count_nonzero(is_event)
    if not axes and array.ndim == 2 and len(array) == 1:  # MATLAB's row
        array = array[0]
    named = [axis_named(axis) for axis in axes] or ["layer", "item", "feature"][3 - max(array.ndim, 2) :][
        : array.ndim
    ]
    shape = " × ".join(map(str, array.shape))
    if len(named) != array.ndim or named.count("item") != 1:
        raise InputError(f"{where} is {shape}. Name its dimensions with `axes`, with 'item' for the events.")
    leading = [named.index(axis) for axis in ("layer", "item") if axis in named]
    array = np.moveaxis(array, leading, range(len(leading)))
    stack = array if "layer" in named else array[None]
    n_rows = stack.shape[1]
    if are_frames and abs(n_rows - n_events) <= _SPARE_FRAMES:
        stack = stack[:, np.minimum(np.arange(n_events), n_rows - 1)]
    elif n_rows == len(is_event) != n_events:
        stack = stack[:, is_event]
    elif n_rows != n_events:
        what = "frames of this `step`" if are_frames else "events"
        pauses = f" and {len(is_event) - n_events:,} pauses" if len(is_event) > n_events else ""
        raise InputError(
            f"{where} is {shape}, but the timeline has {n_events:,} {what}{pauses}. It needs a row for "
            "each, in their order. If its dimensions are in another order, name them with `axes`."
        )
    layers = [layer.reshape(n_events, -1).astype(np.float32) for layer in stack]
    for layer in layers:
        for row in np.flatnonzero(~np.isfinite(layer).all(axis=1)):
            raise InputError(
                f"{where} has a missing or infinite value for event {row + 1:,}. Put a number there."
            )
    return layers


def _looked_up(path: Path, events: Events, key: Sequence[str]) -> np.ndarray:
    """Average the vectors of each event's words. Where the file has none of them, the vector is 0."""
    if not events.texts:
        raise InputError(f"{path} holds word vectors, but the timeline has no text.")
    words = [[word.strip(_EDGE_MARKS) for word in text.split()] for text in events.texts]
    wanted = list(dict.fromkeys(word for own in words for word in own if word))
    found, vectors = read_word_vectors(path, wanted, key)
    row_of = {item_key(word): row for row, word in enumerate(found)}
    values = np.zeros((len(events), vectors.shape[1]), np.float32)
    for event, own in enumerate(words):
        if rows := [row_of[item_key(word)] for word in own if item_key(word) in row_of]:
            values[event] = vectors[rows].mean(axis=0)
    if 2 * np.count_nonzero(values.any(axis=1)) < len(events):
        lacking = listing(word for word in wanted if item_key(word) not in row_of)
        raise InputError(f"{path} lacks most of the timeline's words, such as {lacking}.")
    return values
