import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

os.environ["DVC_NO_ANALYTICS"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores already, and threads that spin waiting for each other slow them down.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("SLURM_CPUS_ON_NODE", "1")  # the one such variable that DuckDB reads
DATA = Path(os.environ["ALIGNBASE_DATA"]).resolve() if os.environ.get("ALIGNBASE_DATA") else None
ROOT = Path(__file__).parents[1]
pytest_plugins = ["tests.fixtures.labs", "tests.fixtures.showing"]
# The files of these folders share costly runs, so one worker takes them all. Others go to any worker.
GROUPS = {
    "compute/analyses/claims": "claims",
    "compute/analyses/encoding": "encoding",
    "compute/analyses/fits": "fits",
    "figures": "showing",
    "queries/sweeps": "sweeps",
    "queries/test_gate_export.py": "showing",
    "report/test_planted.py": "planted",
    "report/test_supplement.py": "planted",
    "report": "showing",
    "studies/concepts": "concepts",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        path = item.path.relative_to(ROOT / "tests")
        own = "-".join(path.with_suffix("").parts)
        group = next((name for folder, name in GROUPS.items() if path.is_relative_to(folder)), own)
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="module", autouse=True)
def libraries_set_aside():
    """Keep what is imported by now out of garbage collections, of which each model's unloading makes one."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def real_data():
    """The folder of real fMRI data and stimuli. Where it is promised, its absence is a failure."""
    if DATA is None:
        pytest.skip("needs real data: set ALIGNBASE_DATA to a folder laid out as docs/data.md describes")
    assert (DATA / "pereira").is_dir(), f"ALIGNBASE_DATA={DATA} holds no pereira folder"
    return DATA


@pytest.fixture(scope="session", autouse=True)
def isolated_environment():
    """A test reaches the user's data or warehouse only by asking for it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("ALIGNBASE_DATA", raising=False)
        patch.delenv("ALIGNBASE_DB", raising=False)
        yield


@pytest.fixture
def git_identity(tmp_path, monkeypatch):
    """Git and DVC without the user's settings, and with DVC's update check off."""
    settings = tmp_path / "settings"
    settings.mkdir()
    (settings / "git").write_text("[user]\nname = test\nemail = test@example.org\n")
    (settings / "config").write_text("[core]\nanalytics = false\ncheck_update = false\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings / "git"))
    monkeypatch.setenv("DVC_GLOBAL_CONFIG_DIR", str(settings))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(settings / "cache"))
