"""The tutorial on a lab's own files runs in an empty folder, and prints what its page shows."""

import pytest

from tests.docs.pages import REAL_TUTORIAL, blocks, run_block
from tests.lab import Lab


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("ALIGNBASE_DATA", str(real_data))
    monkeypatch.setenv("ALIGNBASE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    lab = Lab(tmp_path)
    names = {}
    command = printed = ""
    for language, code in blocks(REAL_TUTORIAL, "sh", "python", "toml", "text"):
        if language != "text":
            command = code
            printed = run_block(lab, language, code, names)
        elif command.startswith("alignbase run"):  # the page leaves out the lines that hold timings
            assert set(code.splitlines()) <= set(printed.splitlines())
        else:
            assert printed == code, command
    for name in ("searchlight.png", "objects.nii.gz", "report.html"):
        assert (tmp_path / name).stat().st_size
