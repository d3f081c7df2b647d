"""The reference that scripts/manual.py generates when the manual is built."""

import re

import alignbase
from alignbase.compute.runs.pipeline import declared_sections
from alignbase.ingest.study.study_file import study_keys
from alignbase.schema.views import read_views
from scripts import manual
from tests.docs.pages import PAGES


def built(page):
    return manual.on_page_markdown(PAGES[page].read_text())


def test_every_key_is_listed_with_its_type_and_default():
    page = built("reference-keys.md")
    tables = dict(manual.tables_below(study_keys(declared_sections()), ()))
    keys = [field.alias or name for table in tables for name, field in table.model_fields.items()]
    assert sorted(re.findall(r"^\| \[`(\w+)`\]", page, re.MULTILINE)) == sorted(keys)
    assert "| [`permutations`](statistics.md) | integer, ≥ 0, ≤ 1,000,000 | `10000` |" in page
    assert "make docs" not in page


def test_every_link_to_the_guide_belongs_to_a_key():
    tables = list(manual.tables_below(study_keys(declared_sections()), ()))
    paths = {".".join([*path, name]) for table, path in tables for name in table.model_fields}
    assert set(manual.GUIDE_OF_KEY) <= paths
    assert set(manual.GUIDE_OF_CLASS) <= {base.__name__ for table, _ in tables for base in table.__mro__}


def test_every_view_is_listed_with_its_columns():
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", built("reference-views.md"), re.M | re.S))
    assert set(sections) == {name for name, view in read_views().items() if not view.internal}
    assert f"| **`rho`** | DOUBLE | {read_views()['best_layer'].comments['rho']} |" in sections["best_layer"]


def test_every_public_name_and_method_is_listed():
    page = built("reference-python.md")
    assert sorted(re.findall(r"^## `alignbase\.(\w+)`", page, re.MULTILINE)) == sorted(alignbase.__all__)
    methods = {name for name, member in vars(alignbase.Results).items() if callable(member)}
    listed = set(re.findall(r"^### `Results\.(\w+)`", page, re.MULTILINE))
    assert {name for name in methods if not name.startswith("_")} <= listed
    assert "- `difference` (float): The smallest" in page
