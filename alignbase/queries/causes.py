"""Explaining a difference between two runs by the files, settings or libraries that changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from alignbase.schema.ancestry import Ancestry, flattened
from alignbase.schema.rows import Tables

_SHOWN = 4


class Causes:
    def __init__(self, before: Tables, after: Tables) -> None:
        self._runs = before, after
        self._before, self._after = Ancestry(before), Ancestry(after)

    def of(self, key_before: str | None, key_after: str | None) -> str:
        """Explain a changed row, given the key of the job that computed it in each run."""
        if not (key_before and key_after):
            changes = [*self._study_changes, *self._files_behind(key_before, key_after)]
            return _joined(changes) or "the rows that the inputs give"
        old, new = set(self._before.behind([key_before])), set(self._after.behind([key_after]))
        return (
            _joined(self._job_changes(old - new, new - old))
            or _joined(self._recomputations(old & new))
            or _joined(self._study_changes)
            or "nothing on record: the stored rows were edited"
        )

    def _job_changes(self, old: set[str], new: set[str]) -> Iterator[str]:
        """Describe how two sets of jobs differ in files and settings. They need not pair up one to one."""
        (files_before, settings_before), (files_after, settings_after) = (
            _given(self._before, old),
            _given(self._after, new),
        )
        yield from (f"{name} {change}" for name, change in _file_changes(files_before, files_after))
        for name in sorted({*settings_before, *settings_after}):
            if settings_before[name] != settings_after[name]:
                yield f"{name}: {_values(settings_before[name])} → {_values(settings_after[name])}"

    def _files_behind(self, key_before: str | None, key_after: str | None) -> Iterator[str]:
        """Name the changed files behind a row that only one run has, or all of them if it has no job."""
        ancestry, key = (self._before, key_before) if key_before else (self._after, key_after)
        read = {row["file"] for job in ancestry.behind([key] if key else []) for row in ancestry.inputs[job]}
        return (f"{name} {change}" for name, change in self._moved_files if not key or name in read)

    @cached_property
    def _moved_files(self) -> list[tuple[str, str]]:
        before, after = (_given(run, set(run.jobs))[0] for run in (self._before, self._after))
        files = {name for run in self._runs for name in run["job_inputs"]["file"]}
        return [(name, change) for name, change in _file_changes(before, after) if name in files]

    def _recomputations(self, shared: set[str]) -> Iterator[str]:
        for key in sorted(shared):
            if self._before.outputs[key] != self._after.outputs[key]:
                old, new = self._before.jobs[key], self._after.jobs[key]
                moved = _joined(_changes(flattened(old["environment"]), flattened(new["environment"])))
                yield f"{old['kind']} recomputed from the same inputs ({moved or 'same library versions'})"

    @cached_property
    def _study_changes(self) -> list[str]:
        old, new = (set(run["models"]["model"]) for run in self._runs)
        changes = [f"model {name} added" for name in sorted(new - old)]
        changes += [f"model {name} removed" for name in sorted(old - new)]
        gaps = [set(run["failures"].select("model", "status").rows()) for run in self._runs]
        changes += [f"model {name} {status} before" for name, status in sorted(gaps[0] - gaps[1])]
        changes += [f"model {name} {status} now" for name, status in sorted(gaps[1] - gaps[0])]
        named = ("name", "description", *(f"models.{name}." for name in old ^ new))
        settings = [
            {path: value for path, value in flattened(document).items() if not path.startswith(named)}
            for document in (next(iter(run["studies"]["settings"]), None) for run in self._runs)
        ]
        return [*changes, *_changes(*settings)]


def _given(ancestry: Ancestry, keys: set[str]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Return the hashes of the files that the jobs read, and the values of their settings."""
    files: dict[str, set[str]] = defaultdict(set)
    settings: dict[str, set[str]] = defaultdict(set)
    for key in keys:
        job = ancestry.jobs[key]
        for row in ancestry.inputs[key]:
            # A design follows from the files and the settings, whose own changes say more.
            if not row["made_by"] and row["role"] != "design":
                files[row["file"] or f"the {row['role']}"].add(row["sha256"])
        given = flattened(job["parameters"]) | {"method version": job["method_version"]}
        # These follow from the files' names, and a file that came or went is reported as such.
        for name in given.keys() - {"names", "owners", "formats", "alone"}:
            settings[f"{job['kind']} {name}"].add(str(given[name]))
    return files, settings


def _file_changes(before: dict[str, set[str]], after: dict[str, set[str]]) -> Iterator[tuple[str, str]]:
    for name in sorted({*before, *after}):
        if not (before[name] and after[name]):
            moved, other_side = before[name] | after[name], before if after[name] else after
            if not any(moved <= hashes for hashes in other_side.values()):  # else only renamed
                yield name, "added" if after[name] else "removed"
        elif before[name] != after[name]:
            yield name, "changed"


def _changes(before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[str]:
    for name in sorted({*before, *after}):
        if before.get(name) != after.get(name):
            yield f"{name}: {before.get(name, 'none')} → {after.get(name, 'none')}"


def _values(values: set[str]) -> str:
    return ", ".join(sorted(value[:19] for value in values)) or "none"


def _joined(causes: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(causes))
    more = f"; and {len(distinct) - _SHOWN:,} more" if len(distinct) > _SHOWN else ""
    return "; ".join(distinct[:_SHOWN]) + more
