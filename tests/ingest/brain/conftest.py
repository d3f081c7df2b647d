import pytest

from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import load_study, open_context
from alignbase.compute.sources.target_files import read_target
from tests.ingest.brain.made_up import BASE, create


@pytest.fixture
def files(tmp_path):
    return create(tmp_path)


@pytest.fixture
def read(files):
    """Read a target from its keys, as a run would: each region's responses, or with `rdms` its RDMs."""

    def read(keys, rdms=False, top=""):
        files.write("study.toml", f'{top}\n{BASE}[[targets]]\nname = "T"\n{keys}')
        study = load_study(files.folder / "study.toml")
        with open_context(files.warehouse, study, RunOptions(quiet=True)) as context:
            found = {}
            for spec, source in read_target(context, study.spec.targets[0]):
                made = source.request("movies" if source.offers("movies") else "rdms").resolve()
                found[spec.name] = (made if rdms else source.stored).load(context.scheduler.workspace.store)
                found[spec.name].names = source.stored.names
        return found.get("T", found)

    return read
