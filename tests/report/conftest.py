import pytest

from tests.report.planted import create


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    lab = create(tmp_path_factory.mktemp("private folder"))
    lab.run()
    return lab
