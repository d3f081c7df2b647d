import csv
import io
import itertools
import os
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest
from scipy.spatial.distance import pdist

from alignbase.schema import views
from tests.lab import COMMAND, ITEMS

HOSTILE = ["'; DROP TABLE scores; --", "<script>", "=1+1", "a_b%", "../x", 'x|"y" [red]']


@pytest.fixture(scope="module")
def hostile(finished, tmp_path_factory):
    lab = finished.copy(tmp_path_factory.mktemp("hostile") / "it's [a] *lab")
    for seed, name in enumerate([*HOSTILE, "aXbY"], 10):
        lab.add_model(name, seed)
    lab.run()
    return lab


def test_bare_query_lists_groups_that_fit_the_terminal_without_a_warehouse(unrun):
    rows = unrun.rows("query")
    assert list(rows[0]) == ["query", "view", "description", "group"]
    assert [(row["query"], row["group"]) for row in rows[:2]] == [
        ("best-layer", "Everyday"),
        ("layers", "Everyday"),
    ]
    assert {row["view"] for row in rows} == {
        name for name, view in views.read_views().items() if not view.internal
    }
    tables = [row["query"] for row in rows if row["query"].startswith("concepts-table")]
    assert tables == [f"concepts-table-{number}" for number in range(1, 12)]

    page = subprocess.check_output([*COMMAND, "query"], env=os.environ | {"COLUMNS": "80"}, text=True)
    assert re.findall(r"^(\S.*):$", page, re.MULTILINE) == list(dict.fromkeys(row["group"] for row in rows))
    assert re.findall(r"^  (\S+)", page, re.MULTILINE) == [row["query"] for row in rows]
    assert max(map(len, page.splitlines())) <= 80


def test_a_template_in_a_new_folder_is_listed_and_filtered_before_it_is_stored(
    finished, tmp_path, monkeypatch, request
):
    folder = shutil.copytree(views.VIEW_FOLDER, tmp_path / "views")
    (folder / "mine").mkdir()
    (folder / "mine/ranks.sql").write_text(
        "-- The $end model.\n-- view top: end=very best, order=DESC\n-- view bottom: end=worst, order=ASC\n"
        "SELECT model FROM best_layer WHERE study = 'small' ORDER BY rho $order LIMIT 1"
    )
    monkeypatch.setattr(views, "VIEW_FOLDER", folder)
    views.read_views.cache_clear()
    request.addfinalizer(views.read_views.cache_clear)
    assert [tuple(row.values()) for row in finished.rows("query")[-2:]] == [
        ("bottom", "bottom", "The worst model.", "mine"),
        ("top", "top", "The very best model.", "mine"),
    ]
    assert finished.rows("query", "bottom") == [{"model": "poor"}]
    assert "The values are 'good'." in finished.fails("query", "top", "--model", "god")


def test_every_listed_query_prints(finished):
    for row in finished.rows("query"):
        assert finished("query", row["query"]).stdout.count("\n") >= 2, row


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["best-layer", "--study", "small", "--model", "god"], "The values are 'good', 'poor'."),
        (["best-layer", "--model", "good", "--model", "por"], "has no model 'por'"),
        (["best-layer", "--model", "good", "--target", "visual"], "The values are 'IT'."),
        (["best-layer", "--category", "chair"], "cannot be filtered by category"),
        (["best-layer", "--correction", "fdr"], "nothing to correct"),
        (["best-layr"], "Did you mean 'best-layer'"),
        (["best-layer", "--format", "parquet"], "needs --output"),
        (["best-layer", "--output", "a.xlsx"], "No format is known"),
        (["best-layer", "--format", "csv", "--output", "warehouse.duckdb"], "would damage"),
    ],
)
def test_a_query_that_cannot_be_answered_says_why(finished, arguments, message):
    result = finished("query", *arguments, status=1)
    assert message in result.stderr
    assert result.stdout == ""


def test_data_formats_hold_the_same_full_precision_rows(finished, tmp_path):
    query = ("query", "best-layer", "--study", "small")
    expected = finished.sql("SELECT model, rho FROM best_layer WHERE study = 'small'")
    for suffix, read in (("csv", pl.read_csv), ("json", pl.read_json), ("parquet", pl.read_parquet)):
        assert finished(*query, "--output", tmp_path / f"rows.{suffix}").stdout == ""
        assert read(tmp_path / f"rows.{suffix}").select("model", "rho").rows() == expected


def test_printed_formats_keep_small_numbers_and_empty_cells(finished):
    statement = "SELECT 0.123456::DOUBLE AS rho, 1e-9 AS p_paper, NULL AS p"
    printed = {
        name: finished("sql", statement, "--format", name).stdout for name in ("table", "markdown", "latex")
    }
    assert printed["table"].splitlines()[2].split() == ["0.1235", "1.0e-09"]
    assert printed["markdown"].splitlines()[2] == "| 0.1235 | 1.0e-09 |  |"
    assert "rho & p\\_paper & p \\\\\n\\hline\n0.1235 & 1.0e-09 &  \\\\" in printed["latex"]


def test_names_stay_text_in_filters_and_paths(hostile):
    for name in HOSTILE:
        assert [row["model"] for row in hostile.rows("query", "best-layer", "--model", name)] == [name]
    assert {row["model"] for row in hostile.rows("sql", "SELECT DISTINCT model FROM embeddings")} >= set(
        HOSTILE
    )
    assert all(len(path.stem) == 64 for path in hostile.warehouse.artifacts.rglob("*") if path.is_file())
    assert [path.name for path in hostile.folder.parent.iterdir()] == [hostile.folder.name]


def test_names_stay_text_in_spreadsheets_pages_and_papers(hostile):
    def printed(form):
        return hostile("query", "models", "--study", "small", "--format", form).stdout

    names = {row["model"] for row in csv.DictReader(io.StringIO(printed("csv")))}
    assert names >= {*HOSTILE, "'=1+1"} - {"=1+1"}
    assert all(text in printed("markdown") for text in (r"\<script\>", r'x\|"y" \[red\]'))
    assert all(text in printed("latex") for text in (r"a\_b\%", r"\textless{}script"))
    assert all(name in printed("table") for name in HOSTILE)


def test_sql_comes_from_a_file_or_standard_input(lab):
    statement = "CREATE TEMP TABLE step AS FROM best_layer; -- a note\nSELECT count(*) AS n FROM step;"
    (lab.folder / "mine.sql").write_text(statement, encoding="utf-8-sig")
    assert lab.rows("sql", "--file", "mine.sql") == lab.rows("sql", "mine.sql") == [{"n": 50}]
    assert lab("sql", "--format", "csv", stdin=statement).stdout == "n\n50\n"


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM scores",
        "SELECT 1; DROP VIEW best_layer",
        "CREATE TABLE mine AS SELECT 1; SELECT 1",
        "COPY (SELECT 1) TO 'warehouse.duckdb'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO 'warehouse.duckdb'",
        "USE memory; DETACH warehouse; ATTACH 'warehouse.duckdb' AS w; DELETE FROM w.scores",
        "FROM enable_profiling(format = 'json', save_location = 'profile.json'); SELECT 1",
        "SELECT 'ρ'; SELECT 'ρρ', * FROM system.main.\"Enable_Logging\" /**/ (storage_path='x'); SELECT 1",
        "FROM query('FROM enable_' || 'logging(storage_path = ''logs'')'); SELECT 1",
        "CREATE PERSISTENT SECRET mine (TYPE http, BEARER_TOKEN 'x'); SELECT 1",
    ],
)
def test_sql_writes_no_file(lab, statement, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    before = lab.files(), set(lab.folder.iterdir())
    assert "read-only" in lab.fails("sql", statement)
    assert (lab.files(), set(lab.folder.iterdir())) == before


def test_artifact_views_are_found_however_they_are_spelled_and_only_when_needed(lab):
    for source in ("main.embeddings", '/* all */ "Embeddings"', "(embeddings CROSS JOIN range(1))"):
        assert lab.rows("sql", f"SELECT count(*) AS n FROM {source}") == [{"n": 70}]
    shutil.rmtree(lab.warehouse.artifacts)
    assert lab.rows("sql", "SELECT 'from embeddings, enable_logging()' AS stimuli, 1 AS query")


def test_no_failures_is_said_as_such(finished):
    for filters in ([], ["--study", "small"]):
        assert finished("query", "failures", *filters).stderr == "No model failed or was left out.\n"
    assert "has no study 'smal'" in finished.fails("query", "failures", "--study", "smal")


@pytest.mark.parametrize(
    "name",
    ["items.txt", "brain/p1.npy", "study.toml", "copy of good.npy", "other.db", "other.db-artifacts/jobs/x"],
)
def test_output_overwrites_no_input_and_no_warehouse(lab, name):
    shutil.copy(lab.folder / "good.npy", lab.folder / "copy of good.npy")
    shutil.copy(lab.warehouse.path, lab.folder / "other.db")
    (lab.folder / "other.db-artifacts/jobs").mkdir(parents=True)
    lab.write("other.db-artifacts/jobs/x", "{}")
    lab.write("items.txt", "edited since the run")
    before = (lab.folder / name).read_bytes()
    assert "Choose another file" in lab.fails("query", "best-layer", "--format", "csv", "--output", name)
    assert (lab.folder / name).read_bytes() == before


@pytest.mark.parametrize(
    "command", ["query layers -o a.csv", "query layers -o a.parquet", "export rdms --target IT -o a.npz"]
)
def test_output_keeps_a_files_mode(lab, command):
    path = lab.folder / command.split()[-1]
    path.touch(0o640)
    lab(*command.split())
    assert (path.stat().st_mode & 0o777, path.stat().st_size > 0) == (0o640, True)


def test_artifact_views_give_the_arrays(finished_with_model):
    lab, layer = finished_with_model, finished_with_model.load("good.npy")[1]
    where = "WHERE model = 'good' AND layer = 2"
    assert {row["item"]: row["vector"] for row in lab.rows("sql", f"FROM embeddings {where}")} == dict(
        zip(ITEMS, layer.tolist(), strict=True)
    )
    cells = {
        (row["item_a"], row["item_b"]): row["dissimilarity"]
        for row in lab.rows("sql", f"FROM rdm_cells {where}")
    }
    assert cells == pytest.approx(
        dict(zip(itertools.combinations(ITEMS, 2), pdist(layer, "cosine"), strict=True))
    )
    assert lab.rows("sql", "SELECT text FROM stimuli WHERE item = 'dog' AND input = 'sentence'") == [
        {"text": "the dog was in"}
    ]
    assert b"the dog was in" not in lab.warehouse.path.read_bytes()


def test_published_and_computed_rows_are_never_compared(finished):
    assert finished.sql("SELECT count(p), count(job_key) FROM best_layer WHERE source = 'published'") == [
        (0, 0)
    ]
    assert finished.sql("SELECT model_a, model_b FROM model_comparisons WHERE source = 'computed'") == [
        ("good", "poor")
    ]


def test_paper_vs_run_lists_both_papers(finished):
    rows = dict(finished.sql("SELECT paper, count(published) FROM paper_vs_run GROUP BY paper"))
    assert rows["shapes"] == 111
    assert rows["concepts"] > 2 * 1110


def test_a_query_imports_nothing_heavy(finished):
    script = (
        "import sys; from alignbase.cli import main; main(['query', 'best-layer'], standalone_mode=False);"
        "print(sorted({'torch', 'pandas', 'polars', 'numpy', 'sqlalchemy', 'matplotlib'} & set(sys.modules)))"
    )
    assert finished.shell(sys.executable, "-c", script).endswith("[]\n")


def test_a_reader_that_leaves_early_causes_no_traceback(finished):
    with finished.start("sql", "FROM range(200000)", "--format", "csv", stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


def test_piped_rows_are_utf_8_in_any_locale(finished):
    process = finished.start(
        "sql",
        "SELECT 'ρ' AS a",
        "--format",
        "csv",
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        text=False,
    )
    assert process.communicate()[0].decode().split() == ["a", "ρ"]
