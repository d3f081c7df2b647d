"""The paper's study, from a ShapeNetCore root to every view, with tiny models of the real architectures."""

import csv
import re
import tomllib

import duckdb
import polars as pl
import pytest

from alignbase.compute.models import registry
from alignbase.compute.runs.options import RunOptions
from alignbase.compute.runs.runner import run_study
from alignbase.errors import DataUnavailableError
from alignbase.ingest.meshes.collection import SHAPENET_SYNSETS
from alignbase.ingest.study.spec import StudySpec
from alignbase.ingest.study.study_file import Study, read_study
from alignbase.schema.initialize import prepare
from alignbase.schema.quality import CHECK_FOLDER
from alignbase.schema.rows import load_tables
from alignbase.schema.views import VIEW_FOLDER
from alignbase.schema.warehouse import Warehouse
from alignbase.studies import BUILT_IN
from tests.conftest import ROOT
from tests.ingest.meshes.shapes import write, write_chairs
from tests.tiny_models import REGISTRY_ARCHITECTURES

VIEWS = sorted(path.stem for path in (VIEW_FOLDER / "shapes").glob("*.sql"))
PUBLISHED = {
    (row["analysis"], row["subject"], row["statistic"]): float(row["value"])
    for row in csv.DictReader((BUILT_IN / "published/shapes_figures.csv").read_text().splitlines())
}
PAPER_VIEWS = [f"shapes_table_{n}" for n in range(1, 8)] + [f"shapes_figure_{n}" for n in range(1, 6)]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory, checkpoint):
    folder = tmp_path_factory.mktemp("shapes")
    for seed, synset in enumerate(SHAPENET_SYNSETS):
        write_chairs(folder / synset, 10, seed)
        for path in (folder / synset).iterdir():
            write(
                folder / f"ShapeNetCore.v2/{synset}/{path.stem}/models/model_normalized.obj",
                path.read_bytes(),
            )
    tables = tomllib.loads((BUILT_IN / "shapes.toml").read_text())
    tables["audit"]["image_size"], tables["inference"]["bootstrap"] = 32, 50
    for name, model in tables["models"].items():
        # The paper's CLIP and OpenCLIP share an architecture; the latter runs through open_clip here.
        model["weights"] = str(
            checkpoint("open_clip" if name == "OpenCLIP" else REGISTRY_ARCHITECTURES[name])
        )
    warehouse = Warehouse(folder / "warehouse.duckdb")
    result = run_study(warehouse, Study(StudySpec(**tables), folder), RunOptions(data=folder, quiet=True))
    assert not result.failures
    return warehouse


@pytest.fixture(scope="module")
def sql(warehouse):
    """A bare client, with no extensions to fall back on."""

    def sql(query):
        with duckdb.connect(
            warehouse.path, read_only=True, config={"autoload_known_extensions": False}
        ) as client:
            return client.sql(query).pl()

    return sql


def figures(sql, source):
    rows = sql(
        f"SELECT analysis, subject, statistic, value FROM shapes_figures WHERE source = '{source}'"
    ).rows()
    return {row[:3]: row[3] for row in rows}


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_is_filled_and_described(sql, view):
    rows = sql(f"FROM {view}")
    computed = rows.filter(source="computed") if "source" in rows.columns else rows
    assert computed.height and set(computed["study"]) == {"shapes"}
    assert {column.name for column in computed if column.is_null().all()} <= {
        "reason",
        "substitute",
        "substitute_cosine",
        "substitute_rho",
        "substitute_poles",
        "poles_swapped",
    }
    assert (
        sql(
            f"SELECT column_name FROM duckdb_columns() WHERE table_name = '{view}' AND comment IS NULL"
        ).rows()
        == []
    )


def test_every_published_figure_is_served_and_computed(sql):
    assert figures(sql, "published") == PUBLISHED
    computed = figures(sql, "computed")
    compared = sql("FROM shapes_paper_vs_run")
    assert compared.height == len(PUBLISHED) == 111
    for _, *key, published, ours, difference, _ in compared.rows():
        assert (published, ours) == (PUBLISHED[*key], computed[*key])
        assert difference == pytest.approx(ours - published)
    (setup,) = set(compared["setup_differences"])
    assert "encoders: " in setup and "objects: 100 (paper: 4950)" in setup
    assert "categories" not in setup and "vocabulary" not in setup


@pytest.mark.parametrize(
    ("analysis", "view"),
    [
        *[(name, name) for name in ("tiers", "tier_tests", "subspace", "specificity")],
        ("axes", "axis_ranking"),
        ("categories", "shapes_figure_3"),
        ("reliability", "shapes_table_2"),
        ("orthogonality", "shapes_table_3"),
        ("held_out", "shapes_table_4"),
        ("prompts", "shapes_table_5"),
        ("encoder_pairs", "shapes_table_6"),
        ("gate", "shapes_figure_5"),
    ],
)
def test_an_analysis_view_gives_back_all_its_published_figures(sql, analysis, view):
    rows = sql(f"SELECT * EXCLUDE (study, source) FROM {view} WHERE source = 'published'").rows()
    found = [(row[0], cell) for row in rows for cell in row if isinstance(cell, int | float)]
    expected = [(key[1], value) for key, value in PUBLISHED.items() if key[0] == analysis]
    assert sorted(found) == sorted(
        ("overall" if view == "specificity" else name, value) for name, value in expected
    )


def test_published_figures_come_back_before_any_audit_has_run(tmp_path):
    prepare(fresh := Warehouse(tmp_path / "warehouse.duckdb"))
    with fresh.read() as connection:
        rows = connection.sql("SELECT * EXCLUDE (setup_differences) FROM shapes_paper_vs_run").fetchall()
    assert sorted(rows) == sorted((None, *key, value, None, None) for key, value in PUBLISHED.items())


def test_published_figures_stand_in_the_right_columns(sql):
    def published(columns, view, condition):
        return sql(f"SELECT {columns} FROM {view} WHERE source = 'published' AND {condition}").row(0)

    assert published("split_half", "shapes_table_2", "category = 'jar'") == (0.89,)
    assert published("affective_within, affective_geometric", "shapes_table_3", "subject = 'Qwen'") == (
        0.15,
        0.11,
    )
    assert published("geometric, affective, irrelevant, gap", "shapes_table_5", "prompt = 'template'") == (
        0.54,
        0.44,
        0.21,
        0.23,
    )
    assert published("shared_core, affective, geometric", "shapes_figure_3", "category = 'jar'") == (
        0.51,
        0.53,
        0.47,
    )
    assert published("tier_mean", "shapes_figure_2", "tier = 'affective'") == (0.364,)
    assert published("tier_spearman", "shapes_figure_4", "tier = 'affective'") == (0.72,)
    assert published("own, elsewhere", "specificity", "true") == (0.35, 0.28)


def test_the_study_has_the_papers_encoders_and_vocabulary(sql):
    named = [
        (name, registry()[model.id]["weights"]) for name, model in read_study("shapes").spec.models.items()
    ]
    assert sql("SELECT encoder, weights FROM shapes_table_1 WHERE source = 'published'").rows() == named
    vocabulary = sql("SELECT * EXCLUDE (study) FROM shapes_table_7")
    published, computed = (
        vocabulary.filter(source=source).drop("source") for source in ("published", "computed")
    )
    assert published.height == 105 and published.equals(computed)


def test_gate_rates_and_extremes_follow_from_the_finer_views(sql):
    verdicts = sql("FROM convergence WHERE prompt = 'bipolar'")
    assert verdicts.height == 348
    for rule, tier, judged, share in sql("SELECT rule, tier, judged, share FROM gate_rates").rows():
        found = verdicts.filter(tier=tier)[rule]
        assert (judged, share) == (len(found), pytest.approx((found == "expose").mean()))
    scores = sql("FROM object_projections WHERE category = 'jar' AND axis = 'tall-short'")
    means = scores.group_by("object").agg(pl.col("percentile").mean())["percentile"]
    ends = sql(
        "SELECT adjective, percentile FROM shapes_figure_1 "
        "WHERE category = 'jar' AND axis = 'tall-short' AND place = 1"
    )
    assert dict(ends.rows()) == pytest.approx({"tall": means.max(), "short": means.min()})


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("DELETE FROM audit_convergence WHERE prompt = 'template'", "a prompt is missing"),
        ("DELETE FROM audit_objects WHERE object = '3'", "objects differ from audit_objects"),
        ("DELETE FROM audit_encoders WHERE encoder = 'Qwen'", "encoders differ from audit_encoders"),
        ("UPDATE audit_convergence SET gate = NULL", "needs either a verdict or a reason"),
        ("UPDATE audit_convergence SET ci_low = ci_high, ci_high = ci_low", "the interval is reversed"),
        ("UPDATE audit_convergence SET gate = 'expose'", "exposed without standing out"),
        ("DELETE FROM audit_encoder_pairs WHERE encoder_a = 'FLAVA'", "an encoder pair is missing"),
        ("UPDATE audit_convergence SET rho = rho + 0.001", "rho is not the mean over encoder pairs"),
        ("DELETE FROM audit_projections WHERE object = '3'", "projections are missing"),
    ],
)
def test_the_audits_own_check_sees_damage(warehouse, damage, found):
    with warehouse.read() as connection:
        tables = load_tables(connection, "true")
    with duckdb.connect() as copy:
        for name, frame in tables.items():
            copy.from_arrow(frame.to_arrow()).create(name)
        copy.execute(damage)
        assert set(copy.sql((CHECK_FOLDER / "audit_adds_up.sql").read_text()).pl()["found"]) - {
            "consistent"
        } == {found}


def test_the_docs_lead_from_every_table_and_figure_of_the_paper_to_its_view():
    page = (ROOT / "docs/shapes.md").read_text(encoding="utf-8")
    section = page.split("## From the paper to the views")[1].split("\n## ")[0]
    rows = {cells[1].strip(): cells[2] for line in section.splitlines() if len(cells := line.split("|")) > 3}
    for view in PAPER_VIEWS:
        assert f"`{view}`" in rows[view.removeprefix("shapes_").replace("_", " ").capitalize()]
    assert sorted(set(re.findall(r"`(\w+)`", " ".join(rows.values())))) == VIEWS


def test_the_paper_study_asks_for_shapenet(tmp_path):
    with pytest.raises(DataUnavailableError, match=r"ShapeNetCore\.v2.*--data"):
        run_study(Warehouse(tmp_path / "w.duckdb"), read_study("shapes"), RunOptions())
