"""A co-author who has only the report learns the planted truth, and misses no significant result."""

import io
import re
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from alignbase.figures import declared_charts
from alignbase.figures.style import render
from alignbase.report import pictures
from alignbase.report.findings import findings
from alignbase.report.methods import methods
from alignbase.report.run import current_runs
from alignbase.report.sections import result_tables
from alignbase.report.topics.tally import TESTS
from alignbase.schema.tables import metadata
from alignbase.schema.views import read_views
from tests.report.planted import MEANING_AT, OUTLINE_AT, SHAPE_AT, VOXEL_MM

pytestmark = pytest.mark.slow

# The columns that tell a test's row from all others, if a view has them.
NAMES = (
    *("name", "model", "input", "condition", "target", "measure", "controls", "layer", "rank", "variant"),
    *("model_a", "model_b", "family_a", "family_b", "models", "band"),
)
# Views whose tests are rows of a tallied view, or are no claims about a model.
TOLD_OTHERWISE = {
    "noise_ceilings": "a target's reliability",
    **dict.fromkeys(["axis_validity", "validity_trend", "gate", "convergence"], "an audit"),
    **dict.fromkeys(["specificity", "subspace", "tier_tests"], "an audit"),
}


@pytest.fixture(scope="module")
def run(planted):
    with planted.warehouse.read() as connection:
        yield current_runs(planted.warehouse, connection, ["planted"])[0]


@pytest.fixture(scope="module")
def told(run):
    return findings(run)


def finding(told, start):
    (text,) = (text for text in told if text.startswith(start))
    return text


def test_each_model_is_placed_where_it_was_planted_in_whichever_layer(told):
    shape, meaning, size = finding(told, "In the searchlight of brain, by Spearman's ρ: ").split("; ")

    def blocks(clause):
        places = re.findall(r"at \((\d+), .*? in layer (\d)", clause)
        starts = np.array([SHAPE_AT, OUTLINE_AT, MEANING_AT])
        return [
            (starts[np.abs(starts + 0.5 - int(x) / VOXEL_MM) < 1].item(), int(layer)) for x, layer in places
        ]

    assert "Shape is significant" in shape and blocks(shape) == [(SHAPE_AT, 2), (OUTLINE_AT, 1)]
    assert meaning.startswith("Meaning is significant") and blocks(meaning) == [(MEANING_AT, 1)]
    assert size.startswith("Size has no significant sphere")
    assert blocks(finding(told, "In the map of the held-out r").split("; ")[0]) == [(SHAPE_AT, 2)]


def test_each_model_and_each_lead_is_timed(told):
    courses = finding(told, "Over time on EEG, by Spearman's ρ: ")
    assert "Shape is significant from 0.05 s to 0.15 s, and peaks at 0.1 s" in courses
    assert "Meaning is significant from 0.35 s to 0.45 s, and peaks at 0.4 s" in courses
    leads = finding(told, "Model against model over time on EEG, by Spearman's ρ.")
    assert "Shape is ahead of Meaning from 0.05 s to 0.15 s" in leads
    assert "Meaning is ahead of Shape from 0.35 s to 0.45 s" in leads


def test_claims_say_what_they_cover(told):
    text = " ".join(told)
    assert [own for own in told if own.startswith("On brain")] == []
    expected = [
        "On the whole mask of brain, given Size, the partial ρ is",
        "of 864 channels significantly, counted over 6 participants",
        "These R² are gains over predicting the training mean",
        "The maps and time courses of encoding models on brain and EEG take no controls",
        "No variant tests the contrast “Shape predicts better”, the encoding models",
    ]
    assert [own for own in expected if own not in text] == []


def test_methods_name_what_ran_and_hold_nothing_conditional(run):
    text = methods(run)
    expected = [
        "The controls on EEG and brain were Size",
        "the models Shape, Meaning were fitted together",
        "“Shape predicts better” (Held-out r, Shape on brain against Meaning on brain)",
        "flipping the signs",
        "ratio of its standard errors",
        "Each time point had its own noise ceiling",
        "in 199 permutations",
    ]
    assert [own for own in expected if own not in text] == []
    assert re.findall(r"\b(?:[Ww]here|unless|up to|or else|facts)\b", text) == []


def shown_rows(run):
    for table in filter(None, result_tables(run, follows_paper=False)):
        columns = re.match(r"(?s)SELECT (.*?)\nFROM", table["sql"])[1]
        yield from run.sql(table["sql"].replace(columns, "*", 1))


def shows(row, test):
    """Whether a table's row is this test, or a span of times that holds it."""
    if "time" in test and "first_time" in row:
        sides = [{own.get("model_a"), own.get("model_b")} for own in (row, test)]
        names = [name for name in NAMES if name in test and not name.startswith("model_")]
        is_alike = sides[0] == sides[1] and all(row.get(name) == test[name] for name in names)
        return is_alike and row["test"] == "p" and row["first_time"] <= test["time"] <= row["last_time"]
    if "testing_time" in test:
        return row.get("n_significant") and all(row.get(name) == test[name] for name in NAMES if name in test)
    same = all(row.get(name, test[name]) == test[name] for name in NAMES if name in test)
    return same and any(row.get(name) == test["tested"] for name in ("p", "p_gain", "partial_p"))


def assert_all_is_counted_and_shown(run):
    rows, tally = list(shown_rows(run)), findings(run)[-1]
    seen = set()
    for tests in TESTS:
        significant = run.read(tests.view, f"{tests.where} AND {tests.p} < 0.05", f"*, {tests.p} AS tested")
        if significant:
            seen.add(tests.view)
            assert re.search(rf"\b{len(significant):,} of [\d,]+ {re.escape(tests.name)}", tally)
            assert [test for test in significant if not any(shows(row, test) for row in rows)] == []
    return seen


def test_every_significant_test_is_counted_and_shown(run):
    assert len(assert_all_is_counted_and_shown(run)) == 10


def test_every_table_of_tests_is_tallied():
    """A new analysis fails this until its tests are counted."""
    views = read_views()

    def stored(name):
        sources = views[name].sources
        return {own for source in sources for own in (stored(source) if source in views else {source})}

    with_tests = {name for name, table in metadata.tables.items() if "p" in table.columns}
    reached = {
        table for name in (*(tests.view for tests in TESTS), *TOLD_OTHERWISE) for table in stored(name)
    }
    # The variants' comparisons are told as conclusions.
    assert with_tests - reached == {"variant_comparisons"}


def test_a_map_has_the_colours_that_plot_gives(run):
    chart, filters = declared_charts()["encoding-map"], {"model": ["Shape"]}
    sheet, _ = chart.draw_in_pieces(run.warehouse, run.connection, filters, pictures.WIDTH)
    panel = next(piece for piece in pictures._pieces(sheet) if piece["kind"] == "panels")
    shown = np.asarray(Image.open(io.BytesIO(b64decode(panel["address"].partition(",")[2]))).convert("RGB"))
    drawn = np.asarray(Image.open(io.BytesIO(render(sheet.figure, "png", 220))).convert("RGB"))
    assert any(np.array_equal(shown, drawn[top : top + len(shown)]) for top in range(len(drawn)))
    assert len(np.unique(shown.reshape(-1, 3), axis=0)) > 256
