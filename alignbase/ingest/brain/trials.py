"""Tables that give each row of a participant's responses its item and its run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path, PurePosixPath

import xarray as xr

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.brain.marks import runs_in
from alignbase.ingest.brain.pairing import is_series, run_labels
from alignbase.ingest.tables.long_tables import as_integer
from alignbase.ingest.tables.text_tables import read_table
from alignbase.labelled.items import MAX_ITEMS, item_key

_NO_ITEM = ("", "n/a", "#n/a")
_COUNTER = re.compile(r"(trial|volume|vol|beta|epoch)[ _.-]?(index|idx|number|num|nr|no|n)?", re.I)
_NO_RUN = r"|n/?a|nan|#.*[!?]|#n/a"


@dataclass(frozen=True)
class Trials:
    """Each row's item, which is "" for a row to leave out, and its run and file where those are known."""

    where: str
    items: Sequence[str]
    runs: Sequence[str] | None = None
    files: Sequence[str] | None = None

    @property
    def run_names(self) -> list[str]:
        """Each row's run in one spelling, or ""."""
        return list(map(_run, self.runs or [""] * len(self.items)))

    def take(self, rows: Sequence[int]) -> "Trials":
        return Trials(
            self.where,
            [self.items[row] for row in rows],
            self.runs and [self.runs[row] for row in rows],
            self.files and [self.files[row] for row in rows],
        )

    def in_run(self, run: str) -> "Trials":
        """Put the run of the rows' file before any runs of their own."""
        return replace(self, runs=[f"{run} {own}".strip() for own in self.runs or [""] * len(self.items)])

    def label(self, array: xr.DataArray, where: str) -> xr.DataArray:
        """Give the rows of an array their items and runs, and leave out those without an item."""
        if len(array) != len(self.items):
            remedy = ""
            if len(array) == sum(map(has_item, self.items)):
                remedy = " If its rows without an item are screens between trials, remove them."
            raise InputError(
                f"{where} has {len(array):,} trials, but {self.where} has {len(self.items):,} rows.{remedy}"
            )
        spelling: dict[str, str] = {}
        items = [spelling.setdefault(item_key(item), item.strip()) for item in self.items]
        kept = [row for row, item in enumerate(items) if has_item(item)]
        if not 0 < len(spelling) <= MAX_ITEMS or not kept:
            raise InputError(f"{self.where} must have from 1 to {MAX_ITEMS:,} items.")
        coords = {"item": ("trial", items)}
        if self.runs is not None and any(self.runs):
            if blank := [row + 1 for row in kept if re.fullmatch(_NO_RUN, self.runs[row].lower())]:
                raise InputError(f"{self.where} has no run for trial {listing(map(str, blank))}.")
            coords["run"] = "trial", self.run_names
        labelled = array.assign_coords(coords)
        return labelled.isel(trial=kept) if len(kept) < len(items) else labelled


def has_item(label: str) -> bool:
    return label.strip().lower() not in _NO_ITEM


def runs_of_files(files: Sequence[Path]) -> list[str]:
    """Return each file's run, as `Trials.run_names` spells it."""
    return list(map(_run, run_labels(files)))


def check_series(files: Sequence[Path], trials: Trials) -> None:
    """Refuse files whose order neither their numbers nor the table gives."""
    if trials.files is None and not is_series(files):
        raise InputError(
            f"{files[0]} and {len(files) - 1:,} other files are not a numbered series, so their order is "
            f"unknown. If they are regions or conditions, narrow the pattern. If they hold trials, give "
            f"`trials` a column `file` that names each row's file."
        )


def check_rows_fit_files(trials: Trials, files: Sequence[Path], counts: Sequence[int]) -> None:
    """Refuse a table that puts a row in another file or run than the files' own lengths do."""
    owners = [file for file, count in zip(files, counts, strict=True) for _ in range(count)]
    ours = list(map(str, owners))
    theirs = trials.files
    if not theirs:
        run_of = dict(zip(files, runs_of_files(files), strict=True))
        ours = [run_of[file] for file in owners]
        theirs = trials.run_names
    # Runs that are numbered otherwise than the files, such as odd and even, are the user's own.
    if len(ours) == len(theirs) and set(ours) == set(theirs):
        for row in (row for row, own in enumerate(ours) if own != theirs[row]):
            raise InputError(
                f"{trials.where} has {theirs[row]!r} as the {'file' if trials.files else 'run'} of trial "
                f"{row + 1}, which lies in {owners[row]}. Its rows must follow the files and their volumes."
            )


def _run(label: str) -> str:
    return re.sub(r"^(?:run[-_ ]?)?0*(\d+)(\.0*)?$", r"\1", item_key(label))


def read_trials(path: Path, columns: Mapping[str, str], files: Sequence[Path] = ()) -> Trials:
    """Read a table for these files. Its rows count in their order, unless a column gives another."""
    optional = ["run", "file", "order"] if "order" in columns else ["run", "file"]
    try:
        rows = read_table(path, required=["item"], optional=optional, columns=columns, with_others=True)
    except ColumnsError as error:
        raise ColumnsError(
            f'{error} Name yours in the target, as in columns = {{ item = "stim_file" }}.'
        ) from error
    cells = {name: [row[name] for row in rows] for name in rows[0].cells}
    others = {name: own for name, own in cells.items() if name not in ("item", *optional)}
    trials = Trials(str(path), cells["item"], cells.get("run"), cells.get("file"))
    if "file" not in columns and not _are_names_of(trials.items, files):
        naming = (own for own in (trials.files or (), *others.values()) if _are_names_of(own, files))
        trials = replace(trials, files=next(naming, trials.files))
    if columns.get("order"):
        if (order := _order_by(cells["order"], trials)) is None:
            raise InputError(
                f"{path}: {columns['order']!r} must give each trial of a run a number of its own."
            )
        return trials.take(order)
    if "order" not in columns and not (trials.files and files[1:]):
        for name in filter(_COUNTER.fullmatch, others):
            if (order := _order_by(others[name], trials)) and order != sorted(order):
                raise InputError(
                    f"The rows of {path} are not in the order of its column {name!r}. If the responses are, "
                    f'set order = "{name}" in `columns`. If they follow the rows, set order = "".'
                )
    return trials


def _order_by(cells: Sequence[str], trials: Trials) -> list[int] | None:
    """Sort the rows by whole numbers, which may begin anew in each run. Give None if they are none such."""
    if not all(as_integer(cell).isdecimal() for cell in cells):
        return None
    runs = trials.run_names if len(set(cells)) < len(cells) else [""] * len(cells)
    # Runs with names, unlike those with numbers, have no order but the table's.
    ranks = {run: int(run) if run.isdecimal() else rank for rank, run in enumerate(dict.fromkeys(runs))}
    keys = [(ranks[run], int(as_integer(cell))) for run, cell in zip(runs, cells, strict=True)]
    return sorted(range(len(keys)), key=keys.__getitem__) if len(set(keys)) == len(keys) else None


def _stem(name: str) -> str:
    return re.split(r"[/\\]", name)[-1].split(".")[0]


def _are_names_of(cells: Sequence[str], files: Sequence[Path]) -> bool:
    """Whether a column names most of these files. Bare numbers could be anything."""
    stems = {_stem(file.name) for file in files}
    named = {stem for stem in map(_stem, cells) if not stem.isdecimal()}
    return len(stems) > 1 and 2 * len(named & stems) > len(files)


def with_their_trials(
    files: Sequence[Path], tables: Sequence[Path], columns: Mapping[str, str]
) -> list[tuple[list[Path], Trials]]:
    """Match one participant's files with their tables: one table for all, or one for each run."""
    if len(tables) == 1:
        ours, theirs = (runs_in("/".join(each[0].parts[-2:])) for each in (files, tables))
        if len(set(run_labels(files))) == 1 and any(theirs.get(word, x) != x for word, x in ours.items()):
            raise InputError(f"{files[0]} and {tables[0]} are of different runs.")
        return [_in_order(files, read_trials(tables[0], columns, files), columns)]
    by_run: dict[str, list[Path]] = {}
    for run, file in zip(run_labels(files), files, strict=True):
        by_run.setdefault(run, []).append(file)
    table_of = dict(zip(run_labels(tables), tables, strict=True))
    if by_run.keys() != table_of.keys() or len(table_of) < len(tables):
        raise InputError(
            f"{files[0]} is among files of the runs {listing(by_run)}, but its {len(tables)} `trials` tables "
            f"are of {listing(table_of)}. Name both by their run, as in run-01, or give one table for all."
        )
    parts = []
    for run, own in by_run.items():
        parts.append(_in_order(own, read_trials(table_of[run], columns, own).in_run(run), columns))
    return parts


def _in_order(files: Sequence[Path], trials: Trials, columns: Mapping[str, str]) -> tuple[list[Path], Trials]:
    """Put the files in the order of the table's column `file`, if it has one."""
    # Beside one file of responses, a column that happens to be called file holds the stimuli.
    if trials.files is None or (len(files) == 1 and not columns.get("file")):
        return list(files), replace(trials, files=None)
    by_name: dict[str, list[Path]] = {}
    for file in files:
        by_name.setdefault(_stem(file.name), []).append(file)
    owners: list[Path] = []
    for name in trials.files:
        written = PurePosixPath(name.replace("\\", "/"))
        found = by_name.get(_stem(name), [])
        folders = tuple(part for part in written.parent.parts if part != "..")
        if len(found) > 1:
            found = [x for x in found if x.name == written.name] or found
        if len(found) > 1:
            found = [x for x in found if x.parent.parts[len(x.parent.parts) - len(folders) :] == folders]
        if len(found) != 1:
            raise InputError(
                f"{trials.where}: {name!r} matches {len(found)} of the participant's `responses`."
            )
        owners += found
    ordered = [file for file, _ in groupby(owners)]  # a file with several trials has a row for each
    if len(set(ordered)) < len(ordered):
        raise InputError(f"{trials.where} names a file in rows that are not next to each other.")
    return ordered, replace(trials, files=list(map(str, owners)))
