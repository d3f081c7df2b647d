"""Each page's examples run in order, in a copy of the reader's folder."""

import os
import re
import signal
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import dask
import pytest

from alignbase.cli import main
from alignbase.compute.runs.pipeline import declared_sections
from alignbase.ingest.study.study_file import study_keys, tables_in
from alignbase.schema.tables import metadata
from scripts.command_reference import PAGE, reference
from tests.docs.pages import PAGES, REAL_TUTORIAL, blocks, run_block

WITH_EXAMPLES = [page for page in PAGES if page != REAL_TUTORIAL and blocks(page, "sh", "sql", "python")]
# SLURM's part is to run the job's script somewhere and to stop it on request.
SLURM = {
    "sbatch": 'setsid bash "$1" >>"$(dirname "$0")/log" 2>&1 &\necho $! >>"$(dirname "$0")/jobs"\n'
    'sleep 1\necho "Submitted batch job $!"',
    "scancel": 'kill -- "-$1"',
}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    folder = tmp_path / "slurm"
    folder.mkdir()
    for name, script in SLURM.items():
        (folder / name).write_text(f"#!/bin/bash\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    on_loopback = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with dask.config.set({"jobqueue.slurm.scheduler-options": on_loopback}):
        yield
    for job in (folder / "jobs").read_text().split() if (folder / "jobs").exists() else ():
        with suppress(ProcessLookupError):
            os.killpg(int(job), signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.usefixtures("git_identity", "slurm")
@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(page, reader, tmp_path, monkeypatch):
    lab, names = reader.copy(tmp_path / "reader"), {}
    monkeypatch.chdir(lab.folder)
    for language, code in blocks(page, "sh", "sql", "python", "toml"):
        run_block(lab, language, code, names)
    if page == "clusters.md":
        assert lab.rows("query", "best-layer", "--study", "small")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_the_study_files_are_valid(page):
    for _, code in blocks(page, "toml"):
        around = {"audit": {"meshes": "."}} if page == "shapes.md" else {"inputs": {"word": {"file": "."}}}
        assert (
            study_keys(declared_sections())
            .model_validate({"name": "example"} | around | tomllib.loads(code))
            .models
        )


def test_the_command_reference_is_current():
    assert all(command.help for command in main.commands.values())
    assert PAGE.read_text() == reference(), "run scripts/command_reference.py"


def keys_of(table):
    for key, field in table.model_fields.items():
        yield field.alias or key
        for inner in tables_in(field.annotation):
            yield from keys_of(inner)


def test_every_study_key_and_table_is_documented():
    manual = "".join(
        PAGES[page].read_text()
        for page in (
            "studies.md",
            "models.md",
            "shapes.md",
            "claims.md",
            "encoding.md",
            "decoding.md",
            "recordings.md",
            "stories.md",
            "surfaces.md",
        )
    )
    keys = set(keys_of(study_keys(declared_sections())))
    assert [key for key in sorted(keys) if not re.search(rf"`[\[{{ ]*{key}\b", manual)] == []
    assert [name for name in metadata.tables if f"`{name}`" not in PAGES["schema.md"].read_text()] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, _, anchor in re.findall(r"\]\((?!https:)([^)#]*)(#([^)]*))?\)", PAGES[page].read_text()):
        path = PAGES[page].parent / file if file else PAGES[page]
        assert path.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
