import pytest

import alignbase
from tests.compute.analyses.claims.made_up import BASE, create


@pytest.fixture(scope="session")
def claims(tmp_path_factory):
    """The study after its run. Tests that change anything take `lab` or `plain`."""
    lab = create(tmp_path_factory.mktemp("claims"))
    lab.run()
    return lab


@pytest.fixture(scope="session")
def results(claims):
    return alignbase.open(claims.warehouse.path)


@pytest.fixture
def lab(claims, tmp_path):
    return claims.copy(tmp_path / "lab")


@pytest.fixture
def plain(lab):
    """The same files, with a study that has no claims and ends inside the target IT."""
    lab.write("study.toml", BASE)
    return lab
