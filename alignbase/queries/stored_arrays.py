"""Which artifacts hold the arrays of the current runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from alignbase.errors import QueryError
from alignbase.schema.artifacts import artifact_path, intact_path
from alignbase.schema.warehouse import Connection

LABELS = ("study", "model", "input", "condition", "target")
_JOB = "run_id, job_key, model, input, condition, target"
# The rows of the jobs that have each output of a fit.
_FITS = {
    "channels": (
        f"(SELECT {_JOB} FROM encoding_fits UNION SELECT {_JOB} FROM time_scores WHERE measure = 'encoding')"
    ),
    "traces": f"(SELECT DISTINCT {_JOB} FROM delay_fits)",
}


@dataclass(frozen=True)
class StoredArray:
    """An array's labels and Parquet files. With a `distance`, they hold embeddings to compute RDMs from."""

    labels: dict[str, Any]
    artifacts: list[str]
    is_kept: bool
    distance: Any = None
    standardize: bool = False

    @property
    def axis(self) -> Literal["layer", "participant"]:
        return "participant" if self.labels["target"] else "layer"

    def is_available(self, folder: Path) -> bool:
        """A copy without its artifacts may still have some, as a published study has its maps."""
        return self.is_kept or all(own and artifact_path(folder, own).exists() for own in self.artifacts)

    def paths(self, folder: Path) -> list[Path]:
        if not self.is_available(folder):
            raise QueryError(
                f"This warehouse was copied without its arrays. A run of {self.labels['study']!r} on its "
                "data makes them."
            )
        return [intact_path(folder, sha256, self.labels["study"]) for sha256 in self.artifacts]


def transform_of(study: Mapping[str, Any], own: Mapping[str, Any]) -> tuple[str, bool]:
    """Return `StudySpec.distance_of` and `is_standardized` for a model's or target's `own` stored keys."""
    given = {**({"distance": "euclidean"} if own.get("columns") else study), **own}
    return given["distance"], given.get("standardize", False) and given["distance"] not in (
        "crossnobis",
        "mahalanobis",
    )


def stored_arrays(connection: Connection, kind: str) -> list[StoredArray]:
    """List the current runs' arrays of one kind: "stimuli", "timeline", "embeddings" or "rdms"."""
    rows = connection.execute(
        f"SELECT {', '.join(LABELS)}, kind, list(artifact ORDER BY position), artifacts_kept, settings "
        "FROM current_runs JOIN arrays USING (run_id) JOIN runs USING (run_id, study) "
        "JOIN studies USING (run_id) GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    found: dict[tuple[str, ...], StoredArray] = {}
    for *names, its_kind, artifacts, is_kept, settings in rows:
        labels = dict(zip(LABELS, names, strict=True))
        if its_kind == kind or (kind, its_kind) == ("embeddings", "events"):
            # "rdms" sorts after "embeddings", so stored RDMs replace the entry below
            found[tuple(names)] = StoredArray(labels, artifacts, is_kept)
        elif (kind, its_kind) == ("rdms", "embeddings") and labels["model"]:
            study = json.loads(settings)
            transform = transform_of(study, study["models"][labels["model"]])
            found[tuple(names)] = StoredArray(labels, artifacts, is_kept, *transform)
    return list(found.values())


def stored_outputs(connection: Connection, name: str) -> list[StoredArray]:
    """List the current runs' files of one kind: "channels", "traces", "map" or "participant_maps"."""
    labels = [*LABELS, *(() if name in _FITS else ("participant", "controls", "measure"))]
    rows = connection.execute(
        f"SELECT DISTINCT {', '.join(labels)}, sha256, artifacts_kept FROM current_runs "
        f"JOIN {_FITS.get(name, 'map_peaks')} USING (run_id) "
        "JOIN runs USING (run_id, study) "
        "LEFT JOIN (FROM artifacts WHERE name = ?) USING (run_id, job_key) ORDER BY ALL",
        [name],
    ).fetchall()
    return [
        StoredArray(dict(zip(labels, names, strict=True)), [sha256], bool(is_kept and sha256))
        for *names, sha256, is_kept in rows
    ]
