import pytest

from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import compute, open_context
from alignbase.ingest.study.study_file import read_study
from alignbase.schema.warehouse import Warehouse
from tests import tiny_models


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a tiny model of an architecture, built on first use."""
    root = tmp_path_factory.mktemp("audit_models")
    return lambda name: root / name if (root / name).exists() else tiny_models.build(name, root / name)


@pytest.fixture
def audit(tmp_path):
    """Run a study's jobs without the quality checks, which take seconds. Gives the context and the tables."""

    def audit(text, **options):
        (tmp_path / "study.toml").write_text(f'name = "test"\n[inference]\nbootstrap = 20\n[audit]\n{text}')
        study, warehouse = read_study(tmp_path / "study.toml"), Warehouse(tmp_path / "warehouse.duckdb")
        with open_context(warehouse, study, RunOptions(quiet=True, **options)) as context:
            return context, compute(context)

    return audit
