import sys

import pytest

from tests.lab import Lab, noisy

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("git_identity")]


def dvc(lab, *arguments):
    return lab.shell(sys.executable, "-m", "dvc", *arguments)


@pytest.mark.parametrize("cache", ["copy", "hardlink", "symlink"])
def test_snapshot_push_pull_and_going_back(lab, tmp_path, cache):
    (tmp_path / "settings" / "config").write_text(
        f"[core]\nanalytics = false\ncheck_update = false\nremote = store\n[cache]\ntype = {cache}\n"
        f"['remote \"store\"']\nurl = {tmp_path / 'remote'}\n"
    )
    lab("snapshot", "--init", "-m", "First")
    first = lab.digest()
    assert lab.warehouse.path.is_symlink() == (cache == "symlink")
    assert "up to date" in lab.run().stderr
    assert dvc(lab, "status", "--json").strip() == "{}"

    lab.save("poor.npy", noisy([3, 4], seed=20))
    lab.run()
    lab("gc", "--keep", 1)
    lab("snapshot", "-m", "Second")
    second = lab.digest()
    dvc(lab, "push", "--all-commits")

    lab.shell("git", "checkout", "HEAD~1")
    dvc(lab, "checkout")
    assert lab.digest() == first != second
    lab("validate")

    lab.shell("git", "checkout", "-")
    lab.shell("git", "clone", ".", tmp_path / "clone")
    clone = Lab(tmp_path / "clone")
    assert "`dvc pull` fetches it" in clone.fails("query", "best-layer")
    dvc(clone, "pull")
    assert clone.digest() == second
    assert clone.rows("sql", "SELECT count(*) AS n FROM embeddings") == [{"n": 5 * 14}]


def test_snapshot_sets_nothing_up_unasked_and_refuses_a_failing_warehouse(lab):
    assert "--init" in lab.fails("snapshot")
    lab.change("UPDATE ceilings SET lower = 7")
    assert "No snapshot was taken" in lab.fails("snapshot", "--init")
    assert not [*lab.folder.glob("*.dvc"), *lab.folder.glob(".git")]


def test_snapshot_in_a_subfolder_commits_only_its_own_files(lab, tmp_path):
    root = Lab(tmp_path)
    root.shell("git", "init")
    root.shell("git", "add", "lab/study.toml")
    lab("snapshot", "--init", "-m", "--not an option")
    assert root.shell("git", "ls-tree", "-r", "--name-only", "HEAD").split() == [
        *(".dvc/.gitignore", ".dvc/config", ".dvcignore"),
        *("lab/.gitignore", "lab/warehouse.artifacts.dvc", "lab/warehouse.duckdb.dvc"),
    ]
    assert root.shell("git", "diff", "--cached", "--name-only") == "lab/study.toml\n"
