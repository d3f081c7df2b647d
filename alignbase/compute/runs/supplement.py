"""Writing one study as a small warehouse of its own, to be published with a paper."""

import json
import shutil
import tempfile
from pathlib import Path

import polars as pl

from alignbase.compute.runs.anonymous import anonymous
from alignbase.errors import WarehouseError, listing
from alignbase.labelled.cortex import OWN_MESH
from alignbase.schema.artifacts import artifact_path, hash_on_disk
from alignbase.schema.rows import Tables, among, insert_run, load_tables
from alignbase.schema.warehouse import Warehouse, copy_database

# The outputs that hold scores for each place, or say where the regions lie.
_MAPS = "map", "participant_maps", "regions", "channels"


def write_supplement(warehouse: Warehouse, study: str, path: Path) -> int:
    """Write a study's current run without names, paths or raw data. Count the files of maps beside it."""
    supplement = Warehouse(path)
    if supplement.exists() or supplement.artifacts.exists():
        raise WarehouseError(
            f"{path} or {supplement.artifacts.name} exists already. Remove it, or choose another name."
        )
    with warehouse.read() as connection:
        runs = dict(
            connection.execute("SELECT study, run_id FROM current_runs WHERE source = 'computed'").fetchall()
        )
        if study not in runs:
            raise WarehouseError(f"There is no computed study {study!r}. The studies are {listing(runs)}.")
        # A study that repeats a paper is set beside that paper's numbers.
        papers = connection.execute(
            "SELECT run_id FROM current_runs WHERE source = 'published' AND study IN "
            "(SELECT paper FROM paper_vs_run WHERE study = ? AND computed IS NOT NULL) ORDER BY run_id",
            [study],
        ).fetchall()
        published = [load_tables(connection, among([run_id])) for (run_id,) in papers]
        own = anonymous(load_tables(connection, among([runs[study]])))
    maps = [sha256 for sha256 in _maps(own) if hash_on_disk(warehouse.artifacts, sha256) == sha256]
    try:
        with tempfile.TemporaryDirectory(dir=supplement.path.parent) as folder:
            draft, finished = (Warehouse(Path(folder) / name) for name in ("draft.duckdb", "finished.duckdb"))
            with draft.write() as connection:
                for tables in (*published, own):
                    insert_run(connection, tables)
                copy_database(connection, finished.path)
            for sha256 in maps:
                (copy := artifact_path(finished.artifacts, sha256)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(artifact_path(warehouse.artifacts, sha256), copy)
            if maps:
                finished.artifacts.rename(supplement.artifacts)
            finished.path.rename(supplement.path)
    except OSError as error:
        raise WarehouseError(f"Could not write {path}: {error}") from error
    return len(maps)


def _maps(tables: Tables) -> list[str]:
    """List the artifacts that are results, for the figures. A participant's own mesh is their anatomy."""
    spaces = (json.loads(text) for text in tables["recordings"]["grid"].drop_nulls().unique())
    templates = [space["artifact"] for space in spaces if space.get("artifact") and space["name"] != OWN_MESH]
    return sorted({*tables["artifacts"].filter(pl.col("name").is_in(_MAPS))["sha256"], *templates})
