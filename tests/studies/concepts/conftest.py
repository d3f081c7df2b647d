import shutil
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner
from huggingface_hub import constants

from alignbase.cli import main
from alignbase.ingest.downloads import public_data
from alignbase.studies import BUILT_IN
from tests.studies.concepts.made_up import Data, write_data, write_hub_cache

FEWER_DRAWS = "\n[inference]\npermutations = 50\nbootstrap = 30\n"


@dataclass(frozen=True)
class Workplace:
    """A folder with a warehouse, beside the data and the models that its studies use."""

    folder: Path
    data: Data | None = None
    hub: Path | None = None
    snapshots: dict | None = None

    def command(self, *arguments):
        arguments = ["--db", self.folder / "warehouse.duckdb", *arguments]
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def run(self, *options, **changes):
        """Run the shipped study file with fewer draws. `changes` are lines to add to a model's table."""
        text = (BUILT_IN / "concepts.toml").read_text() + FEWER_DRAWS
        for model in ("IDEFICS2", "LLaVA"):  # 4-bit weights need a package that may be absent
            changes[model] = f'quantize = "none"\n{changes.get(model, "")}'
        for model, lines in changes.items():
            text = text.replace(f"[models.{model}]\n", f"[models.{model}]\n{lines}\n")
        (self.folder / "concepts.toml").write_text(text)
        with self._offline():
            data = ("--data", self.data.folder, "--offline")
            return self.command("run", self.folder / "concepts.toml", *data, "--device", "cpu", *options)

    def sql(self, query):
        """Rows from a bare client, with no extensions to fall back on."""
        settings = {"autoload_known_extensions": False}
        with duckdb.connect(self.folder / "warehouse.duckdb", read_only=True, config=settings) as client:
            return client.sql(query).pl().to_dicts()

    @contextmanager
    def _offline(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(constants, "HF_HUB_CACHE", str(self.hub))
            patch.setattr(constants, "HF_HUB_OFFLINE", True)
            patch.setenv("ALIGNBASE_CACHE", str(self.folder / "cache"))
            # The made-up files stand where the published ones would.
            unchecked = [
                replace(entry, sha256=None) for entry in public_data.read_registry(public_data.SOURCES)
            ]
            patch.setattr(public_data, "read_registry", lambda path: unchecked)
            yield


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    place = Workplace(tmp_path_factory.mktemp("published"))
    assert place.command("init").exit_code == 0
    return place


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The `concepts` study, run once."""
    root = tmp_path_factory.mktemp("concepts")
    (root / "work").mkdir()
    place = Workplace(root / "work", write_data(root / "data"), root / "hub", write_hub_cache(root / "hub"))
    result = place.run()
    assert result.exit_code == 0, result.output
    return place


@pytest.fixture
def own_copy(finished, tmp_path):
    """The finished study with its data and models, for a test to change."""
    root = shutil.copytree(finished.folder.parent, tmp_path / "copy")
    snapshots = {
        name: root / path.relative_to(finished.hub.parent) for name, path in finished.snapshots.items()
    }
    return Workplace(root / "work", replace(finished.data, folder=root / "data"), root / "hub", snapshots)
