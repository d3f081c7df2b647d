import shutil
from functools import cache

import pytest

from alignbase import figures
from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.pipeline import load_study
from alignbase.compute.runs.runner import run_study
from alignbase.report import write_report
from alignbase.schema.initialize import prepare
from alignbase.schema.warehouse import Warehouse
from tests.conftest import DATA
from tests.showing.browsing import find_chromium, launch
from tests.showing.made_up import write_alignment, write_audit, write_sparse


def _run(folder, *studies):
    warehouse = Warehouse(folder / "warehouse.duckdb")
    for path in studies:
        run_study(warehouse, load_study(path), RunOptions(quiet=True, offline=True))
    return warehouse


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory):
    """A made-up audit and, run after it, a made-up alignment study. Tests only read it."""
    folder = tmp_path_factory.mktemp("secret folder")
    return _run(folder, write_audit(folder), write_alignment(folder))


@pytest.fixture(scope="session")
def sparse(tmp_path_factory):
    """An audit of too few objects, without pictures, and a study that lacks much."""
    folder = tmp_path_factory.mktemp("sparse")
    return _run(folder, write_audit(folder, objects=3, pictures=False), write_sparse(folder))


@pytest.fixture(scope="session")
def without_artifacts(warehouse, tmp_path_factory):
    return Warehouse(shutil.copy(warehouse.path, tmp_path_factory.mktemp("secret copy")))


@pytest.fixture(scope="session")
def only_published(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("published") / "warehouse.duckdb")
    prepare(warehouse)
    return warehouse


@pytest.fixture(scope="session")
def draw(warehouse):
    """A figure of `warehouse`, drawn once for all tests. A filter is a name or a tuple of names."""
    return cache(lambda name, **filters: figures.draw(warehouse, name, filters))


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """The file of a report on a warehouse's named studies, written once for all tests."""

    @cache
    def report(warehouse, *studies):
        path = tmp_path_factory.mktemp("report") / "report.html"
        write_report(warehouse, path, studies)
        return path

    return report


@pytest.fixture(scope="module")
def browser():
    """One for each module, since Playwright's event loop would be in the way of other folders' tests."""
    if find_chromium() is None:
        assert DATA is None, "ALIGNBASE_DATA promises a full test run, but Chromium is not installed"
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, launch(playwright) as browser:
        yield browser
