import pytest

import alignbase
from tests.ingest.brain.made_up import create


@pytest.fixture(scope="session")
def finished_lab(tmp_path_factory):
    """The study after its run. Tests that change anything take `lab`."""
    lab = create(tmp_path_factory.mktemp("recordings"))
    lab.run()
    return lab


@pytest.fixture(scope="session")
def results(finished_lab):
    return alignbase.open(finished_lab.warehouse.path)


@pytest.fixture
def lab(finished_lab, tmp_path):
    return finished_lab.copy(tmp_path / "lab")
