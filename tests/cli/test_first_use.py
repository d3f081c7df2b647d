import os
import shlex

import pytest

from alignbase.ingest.study import study_file
from alignbase.studies import built_in_studies
from tests.lab import COMMAND, STUDY, Lab


def test_own_files_and_one_model_reach_a_figure_in_three_commands(unrun):
    unrun.add_bert()
    own = ("--stimuli", "sentences.csv", "--rdms", "brain/*.npy", "--items", "items.txt", "--model", "bert")
    unrun("new", 'studies/my "first" study', *own)
    unrun("run", 'studies/my "first" study.toml')
    unrun("plot", "layers", "--output", "layers.png")
    assert (unrun.folder / "layers.png").read_bytes().startswith(b"\x89PNG")
    assert unrun.sql("SELECT study, model FROM best_layer WHERE source = 'computed'") == [
        ('my "first" study', "bert")
    ]


def test_new_takes_a_tables_own_headers_and_writes_nothing_without_them(unrun):
    unrun.write("own.csv", 'Concept,"The ""sentence"""\ncat,a cat was in\ndog,a dog was in\n')
    new, item, text = (
        ("new", "mine", "--stimuli", "own.csv"),
        "--column=item=Concept",
        '--column=text=The "sentence"',
    )
    assert "Its columns are 'Concept'" in unrun.fails(*new)
    assert "--column ROLE=HEADER" in unrun.fails(*new, item, text)
    assert "'itm=Concept' is not" in unrun(*new, "--column=itm=Concept", status=2).stderr
    assert not (unrun.folder / "mine.toml").exists()
    unrun(*new, item, text, "--column=word=Concept")
    columns = study_file.read_study(unrun.folder / "mine.toml").spec.inputs["stimuli"].columns
    assert columns == {"item": "Concept", "text": 'The "sentence"', "word": "Concept"}


@pytest.mark.real_weights
def test_the_starter_runs_as_it_is(tmp_path):
    lab = Lab(tmp_path)
    lab("new")
    lab.run("--offline")
    assert lab.sql("SELECT model, n_items FROM best_layer WHERE source = 'computed'") == [("gpt2", 180)]


def test_new_overwrites_nothing_and_checks_its_files(unrun):
    unrun.write("words.txt", "mine")
    assert "study.toml exists already" in unrun.fails("new")
    assert "words.txt exists already" in unrun.fails("new", "other")
    assert "No file matches" in unrun.fails("new", "other", "--stimuli", "items.txt", "--rdms", "none/*.npy")
    assert "needs --stimuli" in unrun.fails("new", "other", "--rdms", "brain/*.npy")
    unquoted = ("--stimuli", "items.txt", "--rdms", "brain/p1.npy", "brain/p2.npy")
    for file in ([], ["other"]):
        assert "quote patterns" in unrun("new", *file, *unquoted, status=2).stderr
    assert not (unrun.folder / "other.toml").exists()
    assert (unrun.folder / "study.toml").read_text() == STUDY


@pytest.mark.parametrize(
    ("name", "shipped"),
    [
        ("demo-words", "published/lancaster_180_words.csv"),
        ("images92", "images92_items.txt"),
        ("shapes-lite", "meshes/chair"),
    ],
)
def test_a_built_in_study_is_copied_with_its_files(tmp_path, name, shipped):
    Lab(tmp_path)("new", "mine", "--from", name)
    copied, original = study_file.read_study(tmp_path / "mine.toml").spec, study_file.read_study(name).spec
    assert copied.model_dump() == original.model_dump() | {"name": "mine"}
    assert (tmp_path / shipped).exists()


def test_bash_completes_commands_queries_and_studies(finished):
    def completed(*words):
        script = (
            f"{finished('completion', 'bash').stdout}\nCOMP_WORDS=(alignbase {' '.join(words)}); "
            f'COMP_CWORD={len(words)}; _alignbase_completion alignbase; echo "${{COMPREPLY[@]}}"'
        )
        path = f"PATH={os.path.dirname(COMMAND[0])}:{os.environ['PATH']}"  # noqa: PTH120
        return finished.shell("env", path, "bash", "-c", script).split()

    assert completed("lin") == ["lineage"]
    assert completed("query", "best") == ["best-layer"]
    assert completed("run", "s") == ["shapes-lite", "shapes", "study.toml"]


def test_status_gives_studies_and_disk_use(finished):
    lines = finished("status").stdout.splitlines()
    assert lines[2].split()[:3] == ["small", "computed", "3"]
    assert lines[-2].split()[:2] == [f"{finished.warehouse.path.stat().st_size / 1e6:.1f}", "MB"]


def quick_demo(lab, monkeypatch, name):
    """Put the lab's own study in place of one of the demo's. No public data is at hand."""
    lab.edit('"small"', f'"{name}"')
    monkeypatch.setattr(
        study_file, "built_in_studies", lambda: built_in_studies() | {name: lab.folder / "study.toml"}
    )
    monkeypatch.setenv("ALIGNBASE_CACHE", str(lab.folder / "cache"))


def test_the_demo_ends_with_a_table_a_figure_and_a_command_that_works(unrun, monkeypatch):
    quick_demo(unrun, monkeypatch, "demo-fmri")
    unrun.edit('"IT"', '"languageLH"')
    unrun.extend('[[targets]]\nname = "visual"\nrdms = "brain/p1.npy"\nitems = "items.txt"')
    result = unrun("--db", "my results.duckdb", "demo", "--offline")
    assert [line.split()[:2] for line in result.stdout.splitlines()[2:]] == [
        [target, model] for target in ("visual", "languageLH") for model in ("good", "poor")
    ]
    assert "ratings" not in result.stderr
    assert (unrun.folder / "demo-fmri.png").read_bytes().startswith(b"\x89PNG")
    assert "of demo-fmri" in unrun(*shlex.split(result.stderr.splitlines()[-1])[1:]).stderr


def test_the_demo_falls_back_on_ratings_and_overwrites_no_file(unrun, monkeypatch):
    quick_demo(unrun, monkeypatch, "demo-words")
    unrun.edit('"IT"', '"ratings"')
    unrun.write("demo-words.png", "mine")
    for _ in range(2):
        notes = unrun("demo", "--offline").stderr
        assert "Wrote demo-words-2.png" in notes
    (line,) = [line for line in notes.splitlines() if line.startswith("Using word ratings")]
    assert "--data" in line
    assert "mean ratings" in notes
    assert (unrun.folder / "demo-words.png").read_text() == "mine"


@pytest.mark.real_weights
@pytest.mark.slow
def test_bert_reaches_its_independently_computed_score_on_the_shipped_ratings(tmp_path):
    lab = Lab(tmp_path)
    lab("run", "demo-words", "--offline", "--only", "BERT")
    assert lab.sql("SELECT rho, n_items FROM best_layer WHERE target = 'ratings'") == [
        (pytest.approx(0.114, abs=0.0005), 180)
    ]
