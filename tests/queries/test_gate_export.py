import json
import shutil

import duckdb
import numpy as np
import pytest
from scipy.stats import spearmanr

from alignbase.queries.wording import NOT_HUMAN
from alignbase.schema.warehouse import Warehouse
from tests.lab import Lab
from tests.report.made_up import AUDIT, ENCODERS, STRONG_AXIS, WEAK_AXIS
from tests.report.made_up_audits import warehouse_with
from tests.report.reading import view


@pytest.fixture
def export(tmp_path):
    def export(warehouse, *options):
        printed = Lab(tmp_path)("--db", warehouse.path, "export", "gate", *options).stdout
        return json.loads(printed, parse_constant=pytest.fail)

    return export


def axes_of(document):
    (study,) = document["studies"]
    return {(each["category"], axis["axis"]): axis for each in study["categories"] for axis in each["axes"]}


def test_the_document_equals_the_view(export, warehouse):
    document, rows = export(warehouse), view(warehouse, "gate")
    assert (document["format"], document["format_version"]) == ("alignbase-gate", 1)
    assert document["note"] == NOT_HUMAN
    (study,) = document["studies"]
    assert (study["study"], study["source"], study["run_id"]) == (AUDIT, "computed", rows[0]["run_id"])
    assert tuple(encoder["name"] for encoder in study["encoders"]) == ENCODERS
    assert [category["objects"] for category in study["categories"]] == [24, 24]
    axes = axes_of(document)
    assert list(axes) == [(row["category"], row["axis"]) for row in rows]
    columns = {"verdict": "gate", "verdict_paper": "gate_paper", "convergence": "rho"}
    for row, axis in zip(rows, axes.values(), strict=True):
        assert (axis.pop("substitute") or {}).get("axis") == row["substitute"]
        assert axis.pop("only_as_substitute") is False
        assert len(axis.pop("unbeaten_controls")) == round(row["p"] * (row["controls"] + 1)) - 1
        assert axis == {key: row[columns.get(key, key)] for key in axis}
        assert {*columns, "positive", "negative", "ci_low", "ci_high"} <= set(axis)


def test_a_substitute_says_when_its_poles_are_swapped(export, warehouse):
    weak = axes_of(export(warehouse))["chair", WEAK_AXIS]
    assert weak["verdict"] != "expose"

    def scores(axis):
        rows = view(warehouse, "object_projections WHERE category = 'chair' ORDER BY encoder, object")
        return np.reshape([row["score"] for row in rows if row["axis"] == axis], (len(ENCODERS), -1))

    pairs = zip(scores(WEAK_AXIS), scores(STRONG_AXIS), strict=True)
    assert weak["substitute"] == {
        "axis": STRONG_AXIS,
        "cosine": pytest.approx(-0.5),
        "rho": pytest.approx(np.mean([spearmanr(*pair).statistic for pair in pairs])),
        "poles_swapped": True,
        "poles": "swapped: plush for <s>dear",
    }


@pytest.mark.parametrize("query", ["gate", "shapes-figure-5"])
def test_a_printed_substitute_says_so_too(warehouse, tmp_path, query):
    printed = Lab(tmp_path)(
        "--db", warehouse.path, "query", query, "--category", "chair", "--axis", WEAK_AXIS
    )
    assert "swapped: plush for <s>dear" in printed.stdout


def test_a_stored_substitute_whose_order_was_never_checked_is_not_offered(export, warehouse, tmp_path):
    old = Warehouse(shutil.copy(warehouse.path, tmp_path / "old.duckdb"))
    with duckdb.connect(old.path) as connection:
        connection.execute("UPDATE audit_convergence SET substitute_rho = NULL")
    weak = axes_of(export(old))["chair", WEAK_AXIS]
    assert weak["substitute"] is None and "run the study again" in weak["reason"]


def test_filters_narrow_it_and_a_file_holds_the_same(export, warehouse, tmp_path):
    options = "--category", "chair", "--axis", STRONG_AXIS
    document = export(warehouse, *options)
    assert list(axes_of(document)) == [("chair", STRONG_AXIS)]
    Lab(tmp_path)("--db", warehouse.path, "export", "gate", *options, "--output", "gate.json")
    assert json.loads((tmp_path / "gate.json").read_text(encoding="utf-8")) == document


def test_a_filtered_document_holds_the_substitutes_that_it_points_to(export, warehouse):
    whole = axes_of(export(warehouse))
    assert axes_of(export(warehouse, "--category", "chair", "--axis", WEAK_AXIS)) == {
        ("chair", WEAK_AXIS): whole["chair", WEAK_AXIS],
        ("chair", STRONG_AXIS): whole["chair", STRONG_AXIS] | {"only_as_substitute": True},
    }


def test_unbeaten_controls_are_those_that_count_against_an_axis_ties_included(export, tmp_path_factory):
    warehouse, ties = warehouse_with(tmp_path_factory, "twins"), 0
    controls = view(
        warehouse, "convergence WHERE study = 'twins' AND prompt = 'bipolar' AND tier = 'irrelevant'"
    )
    for (category, _), axis in axes_of(export(warehouse, "--study", "twins")).items():
        # With 10 objects and two encoders, every ρ is a whole number of 165ths.
        own = round(165 * axis["convergence"])
        rivals = sorted((-round(165 * x["rho"]), x["axis"]) for x in controls if x["category"] == category)
        named = [f"{each['positive']}-{each['negative']}" for each in axis["unbeaten_controls"]]
        assert named == [name for level, name in rivals if -level >= own]
        assert axis["p"] == pytest.approx((1 + len(named)) / (1 + axis["controls"]))
        ties += any(-level == own for level, _ in rivals)
    assert ties


def test_an_axis_without_a_verdict_gives_the_reason(export, sparse):
    axes = axes_of(export(sparse)).values()
    assert {(axis["verdict"], axis["convergence"], axis["substitute"]) for axis in axes} == {(None,) * 3}
    assert all("too few objects" in axis["reason"] for axis in axes)


def test_nothing_to_export_is_an_error(warehouse, only_published, tmp_path):
    lab = Lab(tmp_path)
    assert "no shape audit to export" in lab.fails("--db", only_published.path, "export", "gate")
    assert "no category 'sofa'" in lab.fails("--db", warehouse.path, "export", "gate", "--category", "sofa")
