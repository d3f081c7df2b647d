"""The manual's pages, and running their examples as a reader would."""

import re
import shlex

from tests.conftest import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# It needs no weights, so test_tutorial.py runs it as it stands and compares its output.
REAL_TUTORIAL = "tutorial-lab.md"
# tests/warehouse/test_installing.py covers these, which act on a clone of the project.
ON_THE_PROJECT = ("pip install", "dvc pull")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def run_block(lab, language, code, names):
    """Run one block in the lab's folder, and return what its commands print. `names` are Python's globals."""
    if language == "sh":
        return "".join(run_line(lab, line) for line in code.splitlines())
    if language == "toml":
        if named := re.match(r"# (\S+\.toml)\n", code):
            lab.write(named[1], code)
    elif language == "sql":
        assert lab.rows("sql", code), code
    else:
        exec(code, names)
    return ""


def run_line(lab, line):
    """Return a command's standard output or, from `alignbase run`, its progress."""
    words = shlex.split(line, comments=True)
    if not words or line.startswith(ON_THE_PROJECT):
        return ""
    if words[0] == "make":
        assert lab.shell("make", "--dry-run", "--directory", ROOT, *words[1:])
        return ""
    if words[0] == "alignbase" and not {"|", ">"} & set(words):
        result = lab(*words[1:])
        assert result.output and "has no rows yet" not in result.stderr, line
        return result.stderr if words[1] == "run" else result.stdout
    return lab.shell("bash", "-euo", "pipefail", "-c", line)
