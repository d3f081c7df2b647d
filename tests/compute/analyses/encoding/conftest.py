import pytest

import alignbase
from tests.compute.analyses.encoding.made_up import BASE, create


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """The study after its run. Tests that change anything take `lab` or `plain`."""
    lab = create(tmp_path_factory.mktemp("encoding"))
    lab.run()
    return lab


@pytest.fixture(scope="session")
def results(fitted):
    return alignbase.open(fitted.warehouse.path)


@pytest.fixture
def lab(fitted, tmp_path):
    return fitted.copy(tmp_path / "lab")


@pytest.fixture
def plain(lab):
    """The same files, with a study of one target that ends inside an empty [encoding]."""
    lab.write("study.toml", BASE + "[encoding]")
    return lab
