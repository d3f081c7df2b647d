"""The package as users get it. These tests reach the package index."""

import shutil
import subprocess
import sys
import venv
import zipfile

import duckdb
import pytest

from alignbase.schema.warehouse import schema_versions
from tests.lab import Lab

pytestmark = pytest.mark.slow

PROJECT_FILES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore")


@pytest.fixture
def repository(request, tmp_path, git_identity):
    root, copy = request.config.rootpath, Lab(tmp_path / "repository")
    for name in ("alignbase", "reference"):
        shutil.copytree(root / name, copy.folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.folder / ".dvc").mkdir()
    for name in (*PROJECT_FILES, "warehouse.duckdb.dvc", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(root / name, copy.folder / name)
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        copy.shell("git", *command)
    return copy


def test_the_wheel_holds_every_file_of_the_package(repository):
    repository.shell(sys.executable, "-m", "build", "--wheel")
    (wheel,) = (repository.folder / "dist").iterdir()
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("alignbase/")}
    on_disk = (path for path in (repository.folder / "alignbase").rglob("*") if path.is_file())
    assert packed == {path.relative_to(repository.folder).as_posix() for path in on_disk}


def test_from_a_git_url_without_extras_queries_work_and_the_rest_names_its_extra(repository, lab, request):
    venv.create(lab.folder / "venv")
    pins, python = request.config.rootpath / "constraints.txt", lab.folder / "venv/bin/python"
    install = ("install", "--no-compile", "--constraint", pins, f"git+{repository.folder.as_uri()}")
    lab.shell(sys.executable, "-m", "pip", "--python", python, *install)

    def installed(*arguments):
        command = [lab.folder / "venv/bin/alignbase", *arguments]
        return subprocess.run(command, cwd=lab.folder, capture_output=True, text=True, check=False)

    assert installed("--db", "new.duckdb", "init").returncode == 0
    assert "VisualBERT" in installed("--db", "new.duckdb", "query", "concepts-table-3").stdout
    assert installed("sql", "SELECT count(*) FROM embeddings", "--format", "csv").stdout.split()[1] == "70"
    for command in (
        "query",
        "status",
        "digest",
        "diff 3",
        "lineage --model good",
        "export rdms --target IT -o it.npz",
    ):
        assert installed(*command.split()).returncode == 0, command
    needs = {"run study.toml": "analysis", "demo": "models,plot", "plot layers": "plot", "snapshot": "dvc"}
    for command, extra in needs.items():
        assert f"pip install '.[{extra}]'" in installed(*command.split()).stderr, command


def test_the_reference_warehouse_is_pulled_and_queried_in_a_fresh_clone(repository, tmp_path):
    repository.shell("git", "clone", ".", tmp_path / "clone")
    clone = Lab(tmp_path / "clone")
    clone.shell(sys.executable, "-m", "dvc", "pull")
    assert clone.warehouse.path.stat().st_size < 5_000_000
    studies = {row["study"] for row in clone.rows("query", "studies")}
    assert studies == {"concepts", "shapes", "concepts-lite", "images92", "shapes-lite"}
    assert clone.rows("query", "best-layer", "--study", "concepts-lite", "--model", "BERT")
    clone("validate", "--all-runs")
    for (table,) in clone.sql("SELECT table_name FROM duckdb_tables()"):
        paths = f"""SELECT count(*) FROM "{table}" AS t WHERE regexp_matches(t::VARCHAR, '[ "'':]/\\w+/')"""
        assert clone.sql(paths) == [(0,)], table
    with duckdb.connect(clone.warehouse.path, read_only=True) as bare:
        assert bare.execute("FROM alembic_version").fetchall() == [(schema_versions()[-1],)], "make reference"


def test_a_push_in_a_clone_puts_nothing_in_the_git_tree(repository, finished, tmp_path):
    def dvc(*arguments):
        command = [sys.executable, "-m", "dvc", *arguments]
        return subprocess.run(command, cwd=repository.folder, capture_output=True, text=True, check=False)

    shutil.copy(finished.warehouse.path, repository.folder)
    shutil.copytree(finished.warehouse.artifacts, repository.warehouse.artifacts)
    repository("snapshot")
    dvc("push")
    assert repository.shell("git", "status", "--porcelain", "--ignored", "reference") == ""
    dvc("remote", "add", "--default", "--local", "mine", tmp_path / "mine")
    assert dvc("push").returncode == 0
    pushed = {path.read_bytes() for path in (tmp_path / "mine").rglob("*") if path.is_file()}
    assert finished.warehouse.path.read_bytes() in pushed
    assert repository.shell("git", "status", "--porcelain", "--ignored", "reference") == ""
