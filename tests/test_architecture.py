"""The imports and names that docs/architecture.md rules out."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from alignbase.measures import declared_measures

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in ROOT.glob("alignbase/**/*.py")
}
DATABASE = ("duckdb", "schema.warehouse", "schema.record")
ABOVE_COMPUTE = ("queries", "figures", "report", "cli", "api")
RUNNING = ("compute.sources", "compute.analyses", "compute.runs")
SCORING = tuple(f"compute.stats.{name}" for name in ("rsa", "encoding", "maps", "behaviour", "shapes"))
FORBIDDEN = {
    "labelled": ("measures", "ingest", "compute", "schema", *ABOVE_COMPUTE),
    "measures": ("ingest", "compute.models", "compute.engine", *RUNNING, "schema", *ABOVE_COMPUTE),
    "ingest": ("compute", "schema", "duckdb", *ABOVE_COMPUTE),
    "compute.models": ("compute.engine", *RUNNING, "schema", "duckdb", *ABOVE_COMPUTE),
    "compute.stats": ("measures", "compute.engine", *RUNNING, "schema", "duckdb", *ABOVE_COMPUTE),
    "compute.engine": ("compute.stats", *RUNNING, *DATABASE, *ABOVE_COMPUTE),
    "compute.transforms": ("compute.stats", *RUNNING, *DATABASE, *ABOVE_COMPUTE),
    "compute.sources": (*SCORING, "compute.analyses", "compute.runs", *DATABASE, *ABOVE_COMPUTE),
    "compute.analyses": ("compute.runs", *DATABASE, *ABOVE_COMPUTE),
    "compute.runs": ("compute.stats", *ABOVE_COMPUTE),
    "schema": ("compute", *ABOVE_COMPUTE),
    "queries": ("torch", "transformers", "compute", *ABOVE_COMPUTE[1:]),
    "figures": ("torch", "transformers", "compute", *ABOVE_COMPUTE[2:]),
    "report": ("torch", "transformers", "compute", *ABOVE_COMPUTE[3:]),
}


def imports(module):
    """Also those within functions, and those for type checking alone."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else node.module


@pytest.mark.parametrize("package", FORBIDDEN)
def test_data_flows_one_way(package):
    modules = [module for module in MODULES if module.startswith(f"alignbase.{package}")]
    found = [(module, name.removeprefix("alignbase.")) for module in modules for name in imports(module)]
    assert found
    assert [(module, name) for module, name in found if name.startswith(FORBIDDEN[package])] == []


def test_no_import_runs_in_a_circle():
    order = TopologicalSorter(
        {module: set(imports(module)) & set(MODULES) for module in MODULES}
    ).static_order()
    assert set(order) == set(MODULES)


def test_a_class_name_means_one_thing():
    names = Counter(
        node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_a_design_resamples_or_permutes():
    """The audit has no targets, and so no design. Trials are shuffled to find out what the design is."""
    drawing = {
        module.removeprefix("alignbase.compute.stats.")
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if module.startswith("alignbase.compute.stats.") and ".shapes" not in module
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") in ("multinomial", "permuted", "shuffle")
    }
    assert drawing == {"inference.design", "inference.exchange", "inference.units", "experiments.trials"}


def test_no_code_outside_the_measures_tests_a_measure_by_its_name():
    names = set(declared_measures()) - {"cosine", "triplets", "encoding"}  # also a distance, a form and a key
    found = [
        (module, node.lineno)
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare)
        and any(isinstance(part, ast.Constant) and part.value in names for part in ast.walk(node))
        and "shapes" not in module
    ]
    assert found == []


def test_the_code_in_the_guide_is_the_source():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("alignbase/**/*.py"))
    blocks = re.findall(
        r"```py\n(.*?)```", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert blocks and [block for block in blocks if block not in source] == []
