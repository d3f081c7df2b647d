"""The figures of shape audits show the views' numbers and the right objects."""

import pytest
from matplotlib.collections import LineCollection

from alignbase import figures
from alignbase.errors import QueryError
from alignbase.queries.records import grouped
from alignbase.queries.wording import NOT_HUMAN
from tests.report.made_up import CATEGORIES, STRONG_AXIS, shade_of
from tests.report.made_up_audits import warehouse_with
from tests.report.reading import legend_of, look_of, panels, view, words


def ticks(panel):
    return {text.get_text(): text.get_position()[1] for text in panel.axes.get_yticklabels()}


@pytest.mark.parametrize("name", ["gate", *(f"shapes-figure-{number}" for number in range(1, 5))])
def test_every_figure_says_that_models_are_not_people(draw, name):
    assert NOT_HUMAN in words(draw(name))


def test_the_gate_equals_its_view(draw, warehouse):
    figure, rows = draw("gate"), view(warehouse, "gate")
    by_category, legend = {panel.title: panel for panel in panels(figure)}, legend_of(figure)
    assert {"expose", "withhold"} <= {row["gate"] for row in rows}
    assert sum(len(panel.points()) for panel in by_category.values()) == len(rows)
    for row in rows:
        panel = by_category[row["category"]]
        place = ticks(panel)[row["axis"]]
        (mark,) = [line for line in panel.axes.lines if line.get_xydata().tolist() == [[row["rho"], place]]]
        assert look_of(mark) == look_of(legend[row["gate"].capitalize()])
        assert panel.intervals(place) == [(row["ci_low"], row["ci_high"])]
        assert panel.bands() == [pytest.approx((row["null_median"], row["null_max"]))]
        tiers = [(at, name) for name, at in ticks(panel).items() if name in ("affective", "geometric")]
        assert max(each for each in tiers if each[0] < place)[1] == row["tier"]


def test_figure_1_runs_from_the_lowest_objects_to_the_highest(draw, warehouse):
    figure = draw("shapes-figure-1", axis=STRONG_AXIS, category=CATEGORIES[1])
    (strip,) = panels(figure)
    rows = view(warehouse, "object_agreement WHERE category = ? AND axis = ?", CATEGORIES[1], STRONG_AXIS)
    places = {shade_of(row["object"]): row["percentile"] for row in rows}
    pictures = sorted(strip.axes.images, key=lambda image: image.get_extent()[0])
    shown = [places[tuple(picture.get_array()[0, 0].tolist())] for picture in pictures]
    assert shown == sorted(places.values())[:3] + sorted(places.values())[-3:]
    poles = sorted((text.get_position()[0], text.get_text()) for text in strip.axes.texts)
    poles = [each for each in poles if not each[1].startswith("=")]
    assert [text for _, text in poles] == ["← plush", "…", "$cheap$ →"]


def test_figure_1_shows_each_categorys_best_affective_axis(draw, warehouse):
    text = words(draw("shapes-figure-1"))
    assert len(panels(draw("shapes-figure-1"))) == len(CATEGORIES)
    for category in CATEGORIES:
        best = view(warehouse, "gate WHERE category = ? AND tier = 'affective' ORDER BY rho DESC", category)[
            0
        ]
        assert f"{category}: {best['axis']}, convergence {best['rho']:.2f}, verdict: {best['gate']}" in text
    assert "Each category shows its affective axis of highest convergence." in text


def test_figure_1_names_the_objects_whose_pictures_are_gone(without_artifacts):
    text = words(figures.draw(without_artifacts, "shapes-figure-1", {"axis": [STRONG_AXIS]}))
    rows = view(without_artifacts, "shapes_figure_1 WHERE axis = ?", STRONG_AXIS)
    ends = [row for own in grouped(rows, "category", "pole").values() for row in own[:3]]
    assert len(ends) == 12 and all(row["object"] in text for row in ends)
    assert "Pictures are missing" in text


def test_figure_2_equals_its_view(draw, warehouse):
    computed, published = panels(draw("shapes-figure-2"))
    means = [each.get_segments()[0] for each in computed.axes.collections if isinstance(each, LineCollection)]
    for tier in view(warehouse, "tiers WHERE source = 'computed'"):
        place = ticks(computed)[f"{tier['tier'].capitalize()} ({tier['instances']})"]
        rows = view(warehouse, "convergence WHERE prompt = 'bipolar' AND tier = ?", tier["tier"])
        assert [x for x, _ in computed.points(place)] == sorted(row["rho"] for row in rows)
        assert [x for (x, top), (_, bottom) in means if top < place < bottom] == [tier["convergence"]]
    bars = {name: published.bars(place)[0].get_width() for name, place in ticks(published).items()}
    assert bars == {"Geometric": 0.441, "Affective": 0.364, "Irrelevant": 0.135}


def test_figure_2_draws_no_mean_of_axes_that_a_filter_hides(draw):
    figure = draw("shapes-figure-2", category="chair")
    (panel,) = panels(figure)
    assert panel.points() and not panel.axes.collections and "mean of" not in words(figure)


def test_figure_3_equals_its_view(draw, warehouse):
    figure = draw("shapes-figure-3")
    legend = legend_of(figure)
    columns = {"shared_core": "Shared core", "affective": "All affective"}
    columns |= {"geometric": "Geometric", "irrelevant": "Irrelevant"}
    for panel, source in zip(panels(figure), ("computed", "published"), strict=True):
        rows = {row["category"]: row for row in view(warehouse, "shapes_figure_3 WHERE source = ?", source)}
        assert set(ticks(panel)) == set(rows) - {"min", "max", "shared core vs full vocabulary"}
        for category, place in ticks(panel).items():
            row = rows[category]
            for column, name in columns.items():
                marker = legend[name].get_marker() if name in legend else "^"
                assert [x for x, _ in panel.points(place, marker)] == [row[column]] * (
                    row[column] is not None
                )
            assert panel.intervals(place) == [(row["ci_low"], row["ci_high"])] * (source == "computed")


def test_figure_4_equals_its_view(draw, warehouse):
    *computed, published = panels(draw("shapes-figure-4"))
    assert len(computed) == 4
    for panel in computed:
        tier = panel.title.partition(",")[0].lower()
        rows = view(warehouse, "shapes_figure_4 WHERE source = 'computed' AND tier = ?", tier)
        assert panel.points() == sorted((100 * row["alignment"], row["rho"]) for row in rows)
        assert panel.title.endswith(f"ρ = {rows[0]['tier_spearman']:.2f}".replace("-", "−"))
    bars = {name: published.bars(place)[0].get_width() for name, place in ticks(published).items()}
    assert bars == {"Geometric": 0.78, "Affective": 0.72, "Irrelevant": 0.24, "Random": -0.04}


@pytest.mark.parametrize("name", ["gate", "shapes-figure-2", "shapes-figure-3", "shapes-figure-4"])
def test_an_audit_of_too_few_objects_says_why_nothing_is_drawn(sparse, name):
    with pytest.raises(QueryError, match=r"no convergence to draw: too few objects"):
        figures.draw(sparse, name, {})


def test_the_gate_says_why_it_leaves_out_a_small_category(tmp_path_factory):
    figure = figures.draw(warehouse_with(tmp_path_factory, "many"), "gate", {"study": ["many"]})
    assert [panel.title for panel in panels(figure)] == ["chair", "table"]
    assert "Verdicts are missing for stool: too few objects: 3" in words(figure)
    figure = figures.draw(warehouse_with(tmp_path_factory, "many"), "shapes-figure-3", {"study": ["many"]})
    assert "There is no convergence for stool: too few objects: 3" in words(figure)


def test_figure_1_marks_ties_and_draws_no_object_over_another(tmp_path_factory):
    filters = {"study": ["many"], "category": ["table"]}
    figure = figures.draw(warehouse_with(tmp_path_factory, "many"), "shapes-figure-1", filters)
    for strip in panels(figure):
        assert len({x.get_position() for x in strip.axes.texts if x.get_text().startswith("table")}) == 6
    assert "=3, of 2" in words(figure) and "tie for second place" in words(figure)
