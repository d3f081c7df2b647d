"""Numba's cache, where the package's own folder cannot be written."""

import os
import shutil
import subprocess
import sys

import pytest

import alignbase

PROGRAM = """
import numpy
from alignbase.compute import render
from alignbase.compute.stats.shapes import agreement
from alignbase.compute.stats.numerics import loops
print(loops.moments(numpy.arange(3.0), numpy.ones(3)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache folder with XDG_CACHE_HOME")
@pytest.mark.parametrize("home_is_writable", [True, False])
def test_compiled_loops_run_quietly_from_a_folder_that_takes_no_cache(tmp_path, home_is_writable):
    package, cache = tmp_path / "alignbase", tmp_path / "cache"
    shutil.copytree(alignbase.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__", "*.ply"))
    # A file in a folder's place stops even root, whom permissions do not.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    if not home_is_writable:
        cache.touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=environment | {"XDG_CACHE_HOME": str(cache), "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("(3.0, 3.0, 5.0)\n", "")
    assert any(tmp_path.rglob("*.nbi")) == home_is_writable
