from importlib.util import find_spec

import pytest
from jupyter_client.manager import start_new_kernel

pytestmark = pytest.mark.slow

CELL = """
import alignbase

results = alignbase.open("warehouse.duckdb")
assert results.run("study.toml", dry_run=True)["action"].to_list()[0] == "compute"
results.run("study.toml")
assert results.query("best-layer", study="small").height == 2
assert results.sql("FROM embeddings").height == 70
results.report("report.html", study="small")
results.plot("layers")
"""


def test_the_api_works_in_a_kernel_without_ipywidgets_and_shows_its_figure(unrun, monkeypatch):
    assert find_spec("ipywidgets") is None
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(unrun.folder))
    monkeypatch.setenv("IPYTHONDIR", str(unrun.folder))
    manager, client = start_new_kernel(cwd=unrun.folder)
    outputs = []
    try:
        reply = client.execute_interactive(
            CELL, output_hook=lambda message: outputs.append(message["content"]), timeout=300
        )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "IT picture: 4 participants × 14 items" in printed and "Warning" not in printed
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
