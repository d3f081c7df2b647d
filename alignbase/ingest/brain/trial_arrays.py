"""Responses in files of arrays: with labels of their own, or with a table or variables that label trials."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import xarray as xr

from alignbase.errors import InputError, listing
from alignbase.ingest.arrays.array_files import SUFFIXES, Array, Tree, fields_of, is_data, open_tree
from alignbase.ingest.arrays.axes import SPATIAL_AXES, axis_named
from alignbase.ingest.arrays.matrices import split_matrices
from alignbase.ingest.arrays.stacks import with_cells_stacked, with_part_names
from alignbase.ingest.arrays.variables import Variables, named_positions, select
from alignbase.ingest.brain.array_spaces import placed
from alignbase.ingest.brain.layout import Layout, Recording, as_run, joined_runs, only, timed, under_one_table
from alignbase.ingest.brain.pairing import by_participant, distinct_runs, paired
from alignbase.ingest.brain.responses import read_responses
from alignbase.ingest.brain.row_names import check_names_agree
from alignbase.ingest.brain.trials import Trials, read_trials
from alignbase.ingest.missing_codes import MissingCodes
from alignbase.ingest.tables.layouts import table_of_features
from alignbase.ingest.tables.spreadsheets import as_text


def read_arrays(paths: Sequence[Path], trials: Trials | None, layout: Layout) -> list[Recording]:
    """Read one participant's files, or one file that may hold several participants."""
    if len(paths) == 1:
        return _participants(paths[0], trials, layout)
    if not (trials and layout.tables):
        runs = distinct_runs(paths)
        parts = [only(path, _participants(path, trials, layout)) for path in paths]
        return [joined_runs(list(map(as_run, parts, runs)))]
    parts = []
    labels: list[str] = []
    for path in paths:
        found = _variables(path, trials, layout)
        parts.append(only(path, _unlabelled(path, found, layout)))
        labels += found.labels[0] if found.labels else []
    return [under_one_table(paths, parts, trials, labels)]


def _participants(path: Path, trials: Trials | None, layout: Layout) -> list[Recording]:
    """Read a file's participants. With several tables, each of them has one."""
    if not (layout.tables or layout.columns or layout.anatomy.files or layout.anatomy.mesh):
        return _self_labelled(path, layout)
    found = _variables(path, trials, layout)
    recordings = _unlabelled(path, found, layout)
    if not layout.tables:
        tables = list(_stored_trials(path, found, len(recordings), trials, layout.columns))
    elif trials:
        tables = [trials] * len(recordings)
    else:
        tables = _own_tables(path, [recording.name for recording in recordings], layout)
    labelled = []
    for number, (recording, table) in enumerate(zip(recordings, tables, strict=True)):
        if found.labels and "item" not in _variable_columns(layout):
            check_names_agree(table, found.labels[number % len(found.labels)], recording.where)
        labelled.append(replace(recording, array=table.label(recording.array, recording.where)))
    return labelled


def _self_labelled(path: Path, layout: Layout) -> list[Recording]:
    read = read_responses(
        path,
        items=layout.items,
        key=layout.key,
        axes=layout.axes,
        atlas=layout.network,
        missing=layout.missing,
        shared=layout.shared,
        alone=layout.alone,
        keep_runs=layout.keep_runs,
    )
    return [
        timed(Recording(str(path), array, name, dropped=array.attrs["dropped"]), layout.timing)
        for name, array in zip(read.names, read.arrays, strict=True)
    ]


def _own_tables(path: Path, names: Sequence[str], layout: Layout) -> list[Trials]:
    groups = (
        paired(names, by_participant(layout.tables), "trials", True, names) if names[1:] else [layout.tables]
    )
    if any(len(tables) > 1 for tables in groups):
        raise InputError(
            f"{path} holds all of a participant's trials, so it needs one `trials` table for each."
        )
    return [read_trials(tables[0], layout.columns) for tables in groups]


def _variable_columns(layout: Layout) -> dict[str, str]:
    """Return the `columns` that name variables of the file, as they do where there is no table."""
    return {} if layout.tables else {role: name for role, name in layout.columns.items() if name}


def _variables(path: Path, trials: Trials | None, layout: Layout) -> Variables:
    items = trials.items if trials else None
    if path.suffix.lower() not in SUFFIXES:
        blanks = MissingCodes(layout.missing).texts
        return table_of_features(path, layout.key, items, layout.axes or ["trial", "channel"], blanks)
    tree = open_tree(path)
    columns = _variable_columns(layout)
    top = tree if isinstance(tree, dict) else {}
    if top and not layout.key:
        tree = {name: node for name, node in top.items() if name not in columns.values()}
    is_labelled = bool(layout.tables or "item" in columns)
    found = select(path, tree, layout.key, items, "responses", needs_labels=not is_labelled)
    return with_cells_stacked(path, replace(found, beside=top | found.beside), layout.axes)


def _unlabelled(path: Path, found: Variables, layout: Layout) -> list[Recording]:
    """Split the variables, each of which may have its own number of trials, into participants."""
    parts = [replace(found, labels=[])]
    if (count := len(found.arrays)) > 1:
        found = with_part_names(path, found, count, layout.axes)
        names = found.names if len(found.names or ()) == count else None
        arrays = list(zip(names or found.arrays, found.arrays.values(), strict=True))
        chosen = named_positions(path, names, count, found.unused_key)
        parts = [Variables(dict([arrays[position]]), beside=found.beside) for position in chosen]
    recordings = [recording for part in parts for recording in _split(path, part, layout)]
    return [
        timed(replace(recording, name=recording.name or str(number)), layout.timing)
        for number, recording in enumerate(recordings, 1)
    ]


def _split(path: Path, found: Variables, layout: Layout) -> Iterator[Recording]:
    """Split one variable, whose rows are only numbered so far."""
    (array,) = found.arrays.values()
    own = [dim.lower() if dim.lower() in SPATIAL_AXES else axis_named(dim) for dim in array.dims]
    stated = layout.axes or (own if own and all(own) else ["trial", "channel"])
    axes = ["trial" if axis == "item" else axis for axis in stated]
    if "participant" in axes and len(axes) > len(array.shape):
        axes.remove("participant")
    shape = array.shape if len(array.shape) == len(axes) else array.squeezed
    if len(shape) != len(axes) or "trial" not in axes:
        remedy = "Name its dimensions with `axes`, one of them 'trial'."
        if len(array.shape) == 1:
            remedy = "Stack the vectors of all trials into one array of trials × channels."
        raise InputError(f"{path} has shape {array}. {remedy}")
    rows = ["row"] * shape[axes.index("trial")]
    codes = MissingCodes(layout.missing)
    matrices = split_matrices(path, found, rows, axes, "responses", True, codes=codes)
    codes.check()
    for matrix in matrices:
        values = xr.DataArray(matrix.values.drop_vars(["item", "trial"]))
        yield placed(Recording(matrix.where, values, matrix.name), path, axes, shape, layout.anatomy)


def _stored_trials(
    path: Path, found: Variables, count: int, given: Trials | None, columns: Mapping[str, str]
) -> Iterator[Trials]:
    """Label each participant's trials by the variables in `columns`, by `items`, or by the file's labels."""
    if columns.get("item"):
        where = f"its variable {columns['item']!r}"
        items = _labels(path, found.beside, columns["item"], count)
    elif given:
        where = given.where
        items = [list(given.items)] * count
    elif len(found.labels) in (1, count):
        where = "its list of labels"
        items = [found.labels[number % len(found.labels)] for number in range(count)]
    else:
        raise InputError(f"{path} does not say what its rows are. Set `trials` to a table of their items.")
    runs = _labels(path, found.beside, columns["run"], count) if columns.get("run") else [[]] * count
    for own_items, own_runs in zip(items, runs, strict=True):
        if own_runs and len(own_runs) != len(own_items):
            raise InputError(f"{path}: {where} and {columns['run']!r} differ in length.")
        yield Trials(where, own_items, own_runs or None)


def _field(path: Path, branch: dict[str, Tree], name: str) -> Tree:
    """Find a variable by its name or, within structs, by the end of it."""
    fields = fields_of(branch)
    dotted = name if name in fields else name.replace("/", ".")
    # One variable may be reached from several levels.
    ending = {id(node): full for full, node in fields.items() if full.endswith(f".{dotted}")}
    found = [dotted] if dotted in fields else list(ending.values())
    if len(found) != 1:
        problem = "several variables" if found else "no variable"
        raise InputError(
            f"{path} has {problem} {name!r} for `columns`. It has {listing(found or fields, 30)}."
        )
    return fields[found[0]]


def _labels(path: Path, beside: dict[str, Tree], name: str, count: int) -> list[list[str]]:
    """Read a variable with a label for each trial: one for all participants, or a cell for each."""
    if isinstance(node := _field(path, beside, name), InputError):
        raise node
    is_cells = isinstance(node, list) and all(isinstance(cell, list) or is_data(cell) for cell in node)
    if is_cells and len(node) != count:
        raise InputError(f"{path}: {name!r} has {len(node)} cells, for {count} participants.")

    def texts(part: Tree) -> list[str]:
        if isinstance(part, list):
            return [text for cell in part for text in texts(cell) or [""]]
        values = part.load(path).ravel().tolist() if isinstance(part, Array) else [part]
        return ["" if value is None or value != value else as_text(value) for value in values]

    return list(map(texts, node)) if is_cells else [texts(node)] * count
