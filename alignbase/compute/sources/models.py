"""A study's models: which are to run, on which weights, and which have no results."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alignbase.compute.engine.earlier_run import EarlierRun
from alignbase.compute.models import PinnedModel, resolve_model
from alignbase.compute.sources.files import DATA_PREFIX, StudyFiles
from alignbase.errors import DataUnavailableError, InputError, ModelError
from alignbase.files import hide_folders
from alignbase.hashing import canonical_json
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.study_file import without_folders
from alignbase.schema.rows import RunRows


@dataclass
class StudyModels:
    """A model keeps its revision in the `earlier` run unless it is selected and `keep_revisions` is off.

    `given_up` has the cause for each model that failed before, in an earlier pass over the study. `objects`
    has what was given in Python. With `keep_files`, a model's local files must be those of the earlier run.
    """

    spec: StudySpec
    files: StudyFiles
    say: Callable[[str], None]
    earlier: EarlierRun
    keep_revisions: bool
    only: Sequence[str]
    given_up: Mapping[str, str]
    objects: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    keep_files: bool = False
    pinned: dict[str, PinnedModel] = field(default_factory=dict)
    gaps: dict[tuple[str, str | None], tuple[str, str]] = field(default_factory=dict)

    @property
    def failures(self) -> dict[tuple[str, str | None], str]:
        """The cause for each model, or input of one, that failed."""
        return {gap: message for gap, (status, message) in self.gaps.items() if status == "failed"}

    def is_selected(self, name: str) -> bool:
        names = {name, self.spec.models[name].tags.get("sweep")}
        return (not self.only or bool(names & {*self.only})) and name not in self.given_up

    def is_unchanged(self, name: str, keys: Iterable[str]) -> bool:
        """Whether the earlier run had the model, with the same values for these keys."""
        settings = json.loads(next(iter(self.earlier.tables["studies"]["settings"]), "{}"))
        before = without_folders(settings).get("models", {}).get(name)
        now = without_folders(self.spec.models[name].model_dump(mode="json"))
        return before is not None and all((before.get(key) or None) == (now[key] or None) for key in keys)

    def pin(self, name: str) -> PinnedModel | None:
        """Pin a model with an `id` or a `module` to its weights, without loading it. None if that fails."""
        if name in self.pinned:
            return self.pinned[name]
        settings = self.spec.models[name].settings()
        if str(settings.regions).startswith(DATA_PREFIX):
            settings = settings.model_copy(
                update={"regions": self._public_regions(name, str(settings.regions))}
            )
        known: dict[str, Any] = {}
        if self.is_unchanged(name, ("id", "weights", "revision")):
            known = self.earlier.rows("models", {"model": name}).row(0, named=True)
        try:
            self.pinned[name] = resolve_model(
                settings,
                self.files.folder,
                seed=self.spec.seed,
                known_revision=known.get("revision"),
                known_details=json.loads(known.get("details") or "null"),
                prefer_known=self.keep_revisions or not self.is_selected(name),
                objects=self.objects.get(name)
                or self.objects.get(str(self.spec.models[name].tags.get("sweep"))),
            )
        except ModelError as error:
            self.record_gap(name, None, str(error))
            return None
        if self.keep_files and self.is_selected(name):
            self._refuse_changed_files(name, known)
        return self.pinned[name]

    def family(self, name: str) -> str:
        model = self.spec.models[name]
        if model.untrained:
            return "baseline"
        if name in self.pinned:
            return self.pinned[name].family
        return model.family or ("precomputed" if model.is_precomputed else "unknown")

    def counterpart(self, name: str) -> str | None:
        """Return the counterpart that the study names, or else the study's model that the registry names."""
        models = self.spec.models
        registered = self.pinned[name].counterpart if name in self.pinned else None
        matches = (
            other
            for other, model in models.items()
            if registered and model.id == registered and model.untrained == models[name].untrained
        )
        return models[name].counterpart or next(matches, None)

    def record_gap(self, name: str, input_name: str | None, cause: str | None = None) -> None:
        """Record that a model, or one of its inputs, has no results."""
        if cause := cause if self.is_selected(name) else self.given_up.get(name):
            self.gaps[name, input_name] = "failed", cause
        elif not self.is_selected(name):
            self.gaps[name, input_name] = "not computed", "Left out by --only."

    def add_rows(self, rows: RunRows) -> None:
        for position, (name, model) in enumerate(self.spec.models.items(), 1):
            row = {"family": self.family(name), "counterpart": self.counterpart(name)}
            if pinned := self.pinned.get(name):
                row |= {"weights": pinned.id, "revision": pinned.revision, "dtype": pinned.dtype}
                row["details"] = canonical_json(pinned.details)
            else:
                files = ", ".join(Path(file).name for file in model.embeddings or model.rdms)
                row["weights"] = (
                    without_folders(model.id or model.module, "id") or files or ", ".join(model.columns)
                )
            rows.add("models", model=name, position=position, **row)
            for tag, value in model.tags.items():
                number = float(value) if type(value) in (int, float) else None
                text = value if isinstance(value, str) else json.dumps(value)
                rows.add("model_tags", model=name, tag=tag, value=text, number=number)
        for (name, input_name), (status, message) in self.gaps.items():
            rows.add("failures", model=name, input=input_name, status=status, message=hide_folders(message))

    def _refuse_changed_files(self, name: str, recorded: Mapping[str, Any]) -> None:
        """The hub keeps old revisions, but of a local file there is only what it holds now."""
        if not recorded.get("details"):
            return
        model = self.pinned[name]
        before = json.loads(recorded["details"]) | {"revision": recorded["revision"]}
        now = model.details | {"revision": model.revision}
        parts = {
            "source_sha256": "code" if model.code and not model.objects else None,
            "revision": f"checkpoint {model.weights.name}" if model.weights.hashes else None,
            "tokenizer_revision": "tokenizer",
            "detector_revision": "detector",
            "regions_sha256": "file of region features",
        }
        for key, part in parts.items():
            if part and key in before and key in now and before[key] != now[key]:
                raise InputError(
                    f"Model {name!r}: its {part} is not the one that run {self.earlier.run_id} recorded. "
                    "Put that one back, or run without --revisions-of to use what is there now."
                )

    def _public_regions(self, name: str, pattern: str) -> Path | None:
        """Inputs that need no region features can do without the file."""
        try:
            return self.files.locate_one(pattern)
        except DataUnavailableError as error:
            self.say(f"  {name} has no region features: {error}")
            return None
