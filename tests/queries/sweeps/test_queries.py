"""Depth, tags as columns and filters, and means over seeds."""

import csv
import io
import json

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy import stats

import alignbase
from alignbase.errors import QueryError
from alignbase.schema.views import read_views
from tests.queries.sweeps.made_up import MODELS, TAGS

A, B, C, D = MODELS[:4]


def models_with(**wanted):
    return {name for name, tags in TAGS.items() if all(tags.get(tag) in wanted[tag] for tag in wanted)}


def test_depth_runs_from_0_to_1_and_is_empty_for_one_layer(results):
    layers = results.query("layers", study="swept", target="IT", model=[A, "Pixels"])
    assert layers["depth"].to_list() == [0, 0.5, 1, None]
    best = results.query("best-layer", study="swept").filter(pl.col("model") != "Pixels")
    assert best["depth"].to_list() == ((best["layer"] - 1) / 2).to_list()
    published = results.query("best-layer", source="published")
    assert published["depth"].is_between(0, 1).all()
    bert = published.filter(model="BERT")
    assert bert["depth"].to_list() == pytest.approx(((bert["layer"] - 1) / 12).to_list())


@pytest.mark.parametrize("name", ["best-layer", "layers", "models", "leaders", "participants"])
def test_each_tag_is_a_typed_column_and_the_rows_keep_their_order(results, name):
    rows = results.query(name, study="swept")
    assert list(rows.schema.items())[-6:] == [
        ("checkpoint", pl.String),
        ("data", pl.String),
        ("seed", pl.Int64),
        ("step", pl.Int64),
        ("sweep", pl.String),
        ("untrained", pl.Boolean),
    ]
    for model, *values in rows.select("model", *rows.columns[-6:]).rows():
        assert values == [TAGS[model].get(tag) for tag in rows.columns[-6:]]
    view = next(view.name for view in read_views().values() if view.query == name)
    plain = results.sql(f"FROM {view} WHERE study = 'swept'").drop("tags", strict=False)
    assert rows.select(rows.columns[:-6]).equals(plain)


def test_every_format_holds_the_tags(swept, tmp_path):
    query = "query", "best-layer", "--model", A, "--target", "IT"
    for suffix, read in (("csv", pl.read_csv), ("json", pl.read_json), ("parquet", pl.read_parquet)):
        swept(*query, "--output", tmp_path / f"rows.{suffix}")
        assert read(tmp_path / f"rows.{suffix}").select(list(TAGS[A])).to_dicts() == [TAGS[A]]
    head = "Model & data & seed & step & Input"
    assert head in swept(*query, "--format", "latex").stdout


def test_sql_reads_tags_by_name_and_gives_them_out_as_json(swept, results):
    statement = "SELECT model, tags FROM study_models WHERE tags['step']::INT > 5 AND tags['seed'] = '3'"
    texts = {tag: str(value) for tag, value in TAGS["faces3/epoch10"].items()}
    assert swept.rows("sql", statement) == [{"model": "faces3/epoch10", "tags": texts}]
    for text in (swept("sql", statement, "--format", "csv").stdout, results.sql(statement).write_csv()):
        assert [json.loads(row["tags"]) for row in csv.DictReader(io.StringIO(text))] == [texts]
    assert "data=faces, seed=3" in swept("sql", statement).stdout


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("seed=1", models_with(seed=[1])),
        (["seed=1", "seed=3.0", "step=1e1"], models_with(seed=[1, 3], step=[10])),
        ("untrained", models_with(untrained=[True])),
        ({"untrained": True, "seed": np.array([2])}, {"Untrained/seed 2"}),
        ({"data": "objects", "seed": range(2, 4)}, models_with(data=["objects"], seed=[2])),
        ({"step": [2, None]}, models_with(step=[2, None])),
    ],
)
def test_a_tag_filter_chooses_models(results, tag, expected):
    for name in ("best-layer", "leaders"):
        assert set(results.query(name, study="swept", tag=tag)["model"]) == expected


def test_a_tag_filter_reaches_pairs_arrays_and_lineage(swept, results):
    pairs = swept.rows("query", "compare", "--tag", "step=10", "--tag", "seed=1", "--target", "IT")
    assert [(row["model_a"], row["model_b"]) for row in pairs] == [("faces1/epoch10", "objects1/epoch10")]
    chosen = results.embeddings(tag={"step": 10, "seed": 3})
    assert np.array_equal(chosen.values, results.embeddings(model="faces3/epoch10").values)
    assert "faces3/epoch10" in swept("lineage", "--tag", "seed=3", "--tag", "step=10").stdout
    with pytest.raises(QueryError, match="None of these stored rdms has the tag 'seed=3'"):
        results.rdms(model=A, tag="seed=3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("layers --tag sed=1", "the tag 'sed'. The tags are 'checkpoint', 'data', 'seed', 'step',"),
        ("layers --tag step=2 --tag step=3", "The values are '2', '10';"),
        ("layers --tag seed=1 --study concepts", "No model has the tag 'seed'."),
        ("layers --tag seed=3 --tag data=objects", "with tag 'seed=3', 'data=objects' has no rows"),
        ("seed-means --tag seed=1", "has no rows"),
        ("ceilings --tag seed=1", "cannot be filtered by tag"),
        ("best-layer --by sed", "The tags are"),
        ("compare --by seed", "cannot be averaged by a tag"),
    ],
)
def test_a_tag_that_cannot_be_used_says_why(swept, arguments, message):
    assert message in swept.fails("query", *arguments.split())


def test_a_tag_may_have_any_name_and_value(retagged):
    odd = {
        "rho": 1,
        "Model": "=1+1",
        "tag_rho": 2,
        "bold": "x",
        "a='b\"": "'; --=",
        "id": "007",
        "lr": 0.00025,
    }
    lab = retagged({A: odd | {"seed": 2**60}, B: {"lr": 1, "id": 7, "seed": 2**60 + 1}})
    results = alignbase.open(lab.warehouse.path)
    (row,) = results.query("best-layer", target="IT", tag="a='b\"='; --=").to_dicts()
    assert (row["model"], row["rho"]) == lab.sql(f"SELECT model, rho FROM best_layer WHERE model = '{A}'")[0]
    assert dict(list(row.items())[-8:]) == {
        "tag_Model": "=1+1",
        "a='b\"": "'; --=",
        "tag_bold": "x",
        "id": "007",
        "lr": 0.00025,
        "tag_tag_rho": 1,
        "seed": 2**60,
        "tag_rho": 2,
    }
    for tag, model in (("id=007", [A, B]), ("id=7", [B]), (f"seed={2**60}", [A]), ("lr=2.5e-4", [A])):
        assert results.query("models", tag=tag)["model"].to_list() == model
    assert "0.00025" in lab("query", "best-layer", "--model", A).stdout
    assert "'=1+1" in lab("query", "best-layer", "--format", "csv").stdout
    assert results.query("best-layer", by=list(odd), target="IT")["n_models"].sort().to_list() == [1, 1, 11]


def test_by_averages_the_models_of_each_value(results):
    rows = results.query("best-layer", study="swept")
    means = results.query("best-layer", by=["data", "step"])
    assert means.filter(target="IT")["step"].to_list() == [2, 10, 2, 10, None]
    for row in means.to_dicts():
        own = models_with(data=[row["data"]], step=[row["step"]])
        scores = rows.filter(pl.col("model").is_in(own), target=row["target"])["rho"].to_numpy()
        assert [row[name] for name in ("n_models", "mean", "sd", "lowest", "highest")] == pytest.approx(
            [len(own), scores.mean(), scores.std(ddof=1), scores.min(), scores.max()]
        )
    layers = results.query("layers", by="step", tag="step=", target="IT")
    assert layers.select("layer", "depth", "n_models").rows() == [
        (1, 0, 2),
        (1, None, 1),
        (2, 0.5, 2),
        (3, 1, 2),
    ]


@pytest.mark.parametrize(
    ("name", "source", "count"), [("seed-means", "best-layer", 10), ("seed-layers", "layers", 30)]
)
def test_means_over_seeds_equal_scipys(results, name, source, count):
    means, rows = results.query(name), results.query(source, study="swept")
    assert len(means) == count
    for row in means.to_dicts():
        own = models_with(data=[row["data"]], step=[row["step"]]) - {"Pixels"}
        assert set(row["models"].split(", ")) == own
        seeds = rows.filter(pl.col("model").is_in(own), target=row["target"])
        if name == "seed-layers":
            seeds = seeds.filter(layer=row["layer"])
        else:
            assert [row["adjusted_mean"], row["held_out"], row["depth"]] == pytest.approx(
                seeds.select("adjusted_rho", "held_out", "depth").mean().row(0)
            )
            assert row["layers"] == ", ".join(map(str, seeds.sort("position")["layer"]))
        scores = seeds["rho"].to_numpy()
        assert [
            row[each] for each in ("n_seeds", "mean", "sd", "seed_ci_low", "seed_ci_high")
        ] == pytest.approx(
            [len(own), scores.mean(), scores.std(ddof=1), *stats.ttest_1samp(scores, 0).confidence_interval()]
        )


def test_the_t_quantiles_equal_scipys():
    with duckdb.connect() as connection:
        connection.execute("CREATE TABLE model_tags AS SELECT 'seed' AS tag FROM range(500)")
        seeds, t = np.transpose(connection.sql(read_views()["t_quantiles"].sql).fetchall())
    assert seeds.tolist() == list(range(2, 502))
    assert t == pytest.approx(stats.t.ppf(0.975, seeds - 1), abs=1e-5)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({A: {"seed": 1}, B: {"seed": 2}, C: {"seed": 1, "wide": "yes"}}, [([A, B], ""), ([C], "")]),
        ({A: {"seed": 1}, B: {"seed": 2}, C: {"seed": 1}}, [([A, B, C], "the same seed")]),
        ({A: {"seed": 1}, "Pixels": {"seed": 2}}, [([A, "Pixels"], "number of layers")]),
        # Sweeps stay apart, unless each is one seed's.
        ({A: {"sweep": "x", "seed": 1}, B: {"sweep": "y", "seed": 1}}, [([A], ""), ([B], "")]),
        (
            {name: {"sweep": "xxyy"[at], "seed": at} for at, name in enumerate([A, B, C, D])},
            [([A, B], ""), ([C, D], "")],
        ),
        (
            {name: {"sweep": name, "checkpoint": name, "step": 1, "seed": name} for name in (A, B)},
            [([A, B], "")],
        ),
        ({name: {"checkpoint": name, "seed": name} for name in (A, B)}, [([A], ""), ([B], "")]),
    ],
)
def test_only_runs_of_one_model_are_averaged(retagged, tags, expected):
    lab = retagged(tags)
    layers = [row for row in lab.rows("query", "seed-layers", "--target", "IT") if row["layer"] == 1]
    for rows in (lab.rows("query", "seed-means", "--target", "IT"), layers):
        for row, (models, reason) in zip(rows, expected, strict=True):
            assert row["models"] == ", ".join(models)
            assert reason in row["reason"] if reason else row["reason"] is None
            assert (row["mean"] is None) == bool(reason)
            assert (row["seed_ci_low"] is None) == (bool(reason) or len(models) == 1)
