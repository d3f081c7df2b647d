import pytest

import alignbase
from tests.compute.analyses.fits.made_up import BASE, create


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """The study after its run. Tests that change anything take `lab` or `plain`."""
    lab = create(tmp_path_factory.mktemp("fits"))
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
    """The same files, with encoding models alone. The study ends inside the target `photos`."""
    lab.write("study.toml", BASE + "[inference]\npermutations = 0\nbootstrap = 100\n")
    return lab
