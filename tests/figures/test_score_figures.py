"""The figures of alignment studies show the views' numbers, each beside the right name."""

import shutil

import duckdb
import numpy as np
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from alignbase import figures
from alignbase.errors import QueryError
from alignbase.schema.warehouse import Warehouse
from tests.report.made_up import ITEMS, MODELS, SCRIPT, SPARSE, STUDY, TARGETS
from tests.report.reading import legend_of, lines_of, panel_of, panels, view, words

FIRST = next(iter(MODELS))
COMPUTED = "source = 'computed'"


def interval_of(row, low="ci_low", high="ci_high"):
    return [] if row[low] is None else [(row[low], row[high])]


def assert_best_layers(figure, rows, score="rho"):
    assert sum(len(panel.bars()) for panel in panels(figure)) == len(rows) > 0
    for row in rows:
        panel = panel_of(figure, row)
        place, brackets = panel.row(row["model"], row["input"])
        (bar,) = panel.bars(place)
        assert (bar.get_x(), bar.get_width(), brackets) == (0, row[score], f"[{row['layer']}]")
        assert panel.intervals(place) == interval_of(row)
        left, right = panel.axes.get_xlim()
        assert all(left <= value <= right for value in (0, row[score], *np.ravel(interval_of(row))))


@pytest.mark.parametrize("source", ["computed", "published"])
def test_best_layers_equal_the_view(draw, warehouse, source):
    assert_best_layers(
        draw("best-layer", source=source), view(warehouse, "best_layer WHERE source = ?", source)
    )


@pytest.mark.parametrize("number", [3, 4, 6])
def test_the_papers_bar_figures_equal_their_views(draw, warehouse, number):
    assert_best_layers(draw(f"concepts-figure-{number}"), view(warehouse, f"concepts_figure_{number}"))


def test_filters_choose_the_bars(draw, warehouse):
    rows = view(
        warehouse, "best_layer WHERE model IN (?, '_a') AND input = 'word' AND target = 'noise'", FIRST
    )
    assert_best_layers(draw("best-layer", model=(FIRST, "_a"), input="word", target="noise"), rows)


def test_another_measure_is_named_on_the_scale(sparse):
    figure = figures.draw(sparse, "best-layer", {"measure": ["pearson"]})
    assert_best_layers(figure, view(sparse, "measure_best_layer WHERE measure = 'pearson'"), "score")
    assert {panel.axes.get_xlabel() for panel in panels(figure)} == {"Pearson's r"}
    assert "interval" not in words(figure)


def test_bars_take_their_familys_colour_in_the_legend(draw):
    figure = draw("best-layer", colour="family", target="noise")
    panel, legend = panels(figure)[0], legend_of(figure)
    for model, family in ((FIRST, "Generative"), (SCRIPT, "Language only"), ("_a", "Family not stated")):
        (bar,) = panel.bars(panel.row(model, "word")[0])
        assert bar.get_facecolor() == legend[family].get_facecolor()
    assert len({to_hex(bar.get_facecolor()) for bar in panel.bars()}) == 3


def test_a_conditions_targets_share_one_scale(draw):
    of_pictures = [panel for panel in panels(draw("best-layer")) if panel.stated("condition") == "picture"]
    assert len(of_pictures) == 3
    assert len({panel.axes.get_xlim() for panel in of_pictures}) == 1


@pytest.mark.parametrize("name", ["best-layer", "layers", "participants", "compare"])
def test_missing_models_and_unreliable_targets_are_pointed_out(draw, name):
    assert "The run lacks results for Gone." in words(draw(name))
    assert {panel.target for panel in panels(draw(name)) if panel.title != panel.target} == {"noise"}


def test_models_that_the_paper_gives_no_numbers_for_are_named(draw):
    assert "no numbers for ALIGN, CLIP and GloVe" in words(draw("concepts-figure-4"))


def test_figure_6_says_that_it_is_the_word_alone_that_the_paper_lacks(draw):
    assert "VisualBERT in the picture condition with the word alone as input." in words(
        draw("concepts-figure-6")
    )
    assert "word alone" not in words(draw("concepts-figure-4"))


def test_a_users_counterpart_is_drawn_without_the_paper(draw, warehouse):
    figure, rows = draw("partial"), view(warehouse, f"partial_correlations WHERE {COMPUTED}")
    assert sum(len(panel.bars()) for panel in panels(figure)) == 2 * len(rows) > 0
    for row in rows:
        panel = panel_of(figure, row)
        place, _ = panel.row(f"{row['model']} ({row['counterpart']})", row["input"])
        assert [bar.get_width() for bar in panel.bars(place)] == [row["rho"], row["partial_rho"]]
    assert "paper" not in words(figure) and "language-only" not in words(draw("concepts-figure-5"))
    assert "computed" not in figures.declared_charts()["concepts-figure-5"].report


def test_figure_5_equals_its_view(draw, warehouse):
    figure, rows = draw("concepts-figure-5"), view(warehouse, "concepts_figure_5")
    assert sum(len(panel.bars()) for panel in panels(figure)) == 2 * 15 + 3
    legend = legend_of(figure)
    for row in rows:
        panel = panel_of(figure, row)
        place, star = panel.row(f"{row['model']} ({row['counterpart']})")
        bars, scores = panel.bars(place), [row["rho"], row["partial_rho_paper"], row["partial_rho"]]
        assert [bar.get_width() for bar in bars] == [score for score in scores if score is not None]
        assert panel.intervals(place) == interval_of(row, "partial_ci_low", "partial_ci_high")
        assert star == "*" * bool(row["significant"])
        if row["source"] == "published":
            assert row["reason"] in words(figure)
            assert bars[1].get_edgecolor() == legend["Residual, the paper's method"].get_edgecolor()


def test_figure_7_equals_its_view(draw, warehouse):
    figure, rows = draw("concepts-figure-7"), view(warehouse, "concepts_figure_7")
    assert {row["source"] for row in rows} == {"computed", "published"}
    for row in rows:
        panel = panel_of(figure, row)
        place, brackets = panel.row(row["model"])
        scores = [row[name] for name in ("rho_picture", "rho_word") if row[name] is not None]
        assert [bar.get_width() for bar in panel.bars(place)] == scores
        assert panel.intervals(place) == [
            ends for of in ("picture", "word") for ends in interval_of(row, f"ci_low_{of}", f"ci_high_{of}")
        ]
        star = "*" * (row["p"] is not None and row["p"] < 0.05)
        assert brackets == f"[{row['layer_picture']}, {row['layer_word'] or '–'}]{star}"
    assert words(figure).count("not reported") == sum(row["rho_word"] is None for row in rows)


def curves(figure):
    """By condition, input, target and the legend's name: the panel, the curve and its best layer's mark."""
    return {
        (panel.stated("condition"), panel.stated("input"), panel.target, model): (panel, *lines)
        for panel in panels(figure)
        for model, lines in lines_of(panel.axes).items()
    }


@pytest.mark.parametrize("source", ["computed", "published"])
def test_layer_curves_equal_the_view(draw, warehouse, source):
    drawn = curves(draw("layers", source=source))
    rows = view(warehouse, "rsa_scores WHERE source = ?", source)
    levels = [row for row in rows if row["depth"] is None]
    rows = [row for row in rows if row not in levels]
    for row in levels:
        _, line = drawn.pop((row["condition"], row["input"], row["target"], row["model"]))
        assert line.get_xydata().tolist() == [[0, row["rho"]], [1, row["rho"]]]
    assert bool(levels) == (source == "computed")
    assert sum(len(curve.get_xdata()) for _, curve, _ in drawn.values()) == len(rows)
    for row in rows:
        _, curve, best = drawn[row["condition"], row["input"], row["target"], row["model"]]
        point = [row["layer"], row["rho"]]
        assert point in curve.get_xydata().tolist()
        assert (best.get_xydata().tolist() == [point]) == row["is_best"]
        assert (curve.get_linestyle() == "-") == (source == "computed")


def test_a_layer_curves_band_is_each_layers_interval(draw, warehouse):
    figure = draw("layers", model=FIRST, input="word", target="noise")
    (panel,) = panels(figure)
    (band,) = [each for each in panel.axes.collections if isinstance(each, PolyCollection)]
    rows = view(warehouse, "rsa_scores WHERE model = ? AND input = 'word' AND target = 'noise'", FIRST)
    ends = {(row["layer"], row[end]) for row in rows for end in ("ci_low", "ci_high")}
    assert set(map(tuple, band.get_paths()[0].vertices)) == ends


def test_a_layer_without_a_score_is_a_gap_and_not_a_zero(sparse):
    figure = figures.draw(sparse, "layers", {"model": ["flat"], "target": ["brain"]})
    ((_, curve, _),) = curves(figure).values()
    assert np.isnan(curve.get_ydata()).tolist() == [False, True, False]
    assert "A gap is a layer without a score" in words(figure)


def test_participants_and_their_mean_stand_beside_the_ceiling(draw, warehouse):
    figure, rows = draw("participants"), view(warehouse, "participant_means")
    people = view(warehouse, "scores_by_participant WHERE is_best")
    ceilings = {(row["condition"], row["target"]): row for row in view(warehouse, "noise_ceilings")}
    assert sum(len(panel.points(marker="D")) for panel in panels(figure)) == len(rows) > 0
    for row in rows:
        panel, ceiling = panel_of(figure, row), ceilings[row["condition"], row["target"]]
        place, brackets = panel.row(row["model"], row["input"])
        pairing = "model", "input", "condition", "target"
        own = sorted(each["score"] for each in people if all(each[name] == row[name] for name in pairing))
        assert [x for x, _ in panel.points(place, "o")] == own
        assert [x for x, _ in panel.points(place, "D")] == [pytest.approx(np.mean(own))]
        assert (panel.intervals(place), brackets) == (interval_of(row), f"[{row['layer']}]")
        assert panel.bands() == [pytest.approx((ceiling["lower"], ceiling["upper"]))]


@pytest.mark.parametrize("name", ["best-layer", "layers", *(f"concepts-figure-{n}" for n in range(3, 8))])
def test_scores_against_the_group_mean_get_no_ceiling(draw, name):
    assert "ceiling" not in words(draw(name)).lower()
    assert [band for panel in panels(draw(name)) for band in panel.bands()] == []


def cell_of(panel, row):
    """The place of a pair in a matrix, and the sign that makes its difference row minus column."""
    across = [text.get_text() for text in panel.axes.get_xticklabels()]
    down = [text.get_text() for text in panel.first.get_yticklabels()]
    order = [across[0], *down]
    assert order[:-1] == across
    sides = [row[f"model_{x}"] + ("" if panel.stated("input") else f", {row[f'input_{x}']}") for x in "ab"]
    first, second = map(order.index, sides)
    return min(first, second), max(first, second) - 1, np.sign(first - second)


def test_the_matrix_holds_row_minus_column(draw, warehouse):
    figure, rows = draw("compare"), view(warehouse, f"model_comparisons WHERE {COMPUTED}")
    assert {row["significant"] for row in rows} == {True, False}
    assert sum(panel.axes.collections[0].get_array().count() for panel in panels(figure)) == len(rows)
    for row in rows:
        panel = panel_of(figure, row)
        across, down, sign = cell_of(panel, row)
        assert panel.axes.collections[0].get_array()[down, across] == sign * row["difference"]
        (text,) = [text.get_text() for text in panel.axes.texts if text.get_position() == (across, down)]
        assert float(text.strip("*").replace("−", "-")) == pytest.approx(sign * row["difference"], abs=0.005)
        assert text.endswith("*") == row["significant"]


def test_the_published_matrix_holds_the_papers_verdicts(draw, warehouse):
    figure = draw("compare", source="published")
    legend = legend_of(figure)
    names = {True: "Differ by the paper's test", False: "Do not", None: "Too rounded to tell"}
    rows = view(warehouse, "model_comparisons WHERE source = 'published'")
    assert sum(len(panel.axes.patches) for panel in panels(figure)) == len(rows) == 270
    for row in rows:
        panel = panel_of(figure, row)
        place = cell_of(panel, row)[:2]
        (cell,) = [each for each in panel.axes.patches if np.allclose(each.get_center(), place)]
        key = legend[names[row["significant_paper"]]]
        assert (cell.get_hatch(), cell.get_facecolor()) == (key.get_hatch(), key.get_facecolor())


def test_untested_differences_are_not_shown_as_insignificant(sparse):
    text = words(figures.draw(sparse, "compare", {}))
    assert "The differences were not tested." in text and "*" not in text


def test_no_test_is_spoken_of_where_none_ran(sparse):
    text = words(figures.draw(sparse, "leaders", {}))
    assert "Not tested" in text and "tests" not in text


def test_the_colours_of_a_matrix_reach_as_far_as_the_scores_whatever_the_filters(draw, warehouse):
    scores = [row["rho"] for row in view(warehouse, f"best_layer WHERE {COMPUTED}")]
    span = max(scores) - min(0, *scores)
    for figure in (draw("compare"), draw("compare", target="noise", input="picture")):
        scales = {(x.axes.collections[0].norm.vmin, x.axes.collections[0].norm.vmax) for x in panels(figure)}
        assert scales == {(-span, span)}


def test_a_hundredth_is_pale_even_where_the_scores_are_no_larger(sparse, tmp_path):
    copy = Warehouse(shutil.copy(sparse.path, tmp_path))
    with duckdb.connect(copy.path) as connection:
        connection.execute("UPDATE scores SET score = score / 100")
    mesh = panels(figures.draw(copy, "compare", {"target": ["brain"]}))[0].axes.collections[0]
    assert min(*mesh.to_rgba(0.01), *mesh.to_rgba(-0.01)) > 0.8


def assert_heat_map(panel, condensed, items):
    shown = [text.get_text() for text in panel.first.get_yticklabels()]
    assert [text.get_text() for text in panel.axes.get_xticklabels()] == shown
    assert sorted(shown) == sorted(items)
    order = [items.index(item) for item in shown]
    expected = squareform(100 * (rankdata(condensed) - 1) / (len(condensed) - 1))[np.ix_(order, order)]
    np.testing.assert_allclose(panel.axes.images[0].get_array().filled(0), expected, atol=1e-9)


def test_heat_maps_are_the_files_rdms_under_their_labels(draw, warehouse):
    target, model = panels(draw("rdm", target=TARGETS[0]))
    best = max(view(warehouse, "best_layer WHERE target = ?", TARGETS[0]), key=lambda row: row["rho"])
    assert target.title == f"{TARGETS[0]} mean of 12 participants"
    assert_heat_map(target, np.load(warehouse.path.with_name("t0.npz"))["rdms"].mean(axis=0), ITEMS)
    assert model.title.startswith(f"{best['model']}, input: {best['input']} layer {best['layer']}, its best")
    assert model.title.endswith(f" = {best['rho']:.3f}")
    layers = np.load(warehouse.path.with_name(f"m{list(MODELS).index(best['model'])}.npz"))["layers"]
    assert_heat_map(model, pdist(layers[best["layer"] - 1], "cosine"), ITEMS)


def test_heat_maps_of_chosen_layers(draw, warehouse):
    _, *maps = panels(draw("rdm", target="noise", model=SCRIPT, input="word", layer=("3", "1")))
    layers = np.load(warehouse.path.with_name("m1.npz"))["layers"]
    for panel, layer in zip(maps, (3, 1), strict=True):
        assert f"layer {layer}" in panel.title
        assert_heat_map(panel, pdist(layers[layer - 1], "cosine"), ITEMS)


def test_heat_maps_hold_just_the_items_that_were_scored(sparse):
    target, _ = panels(figures.draw(sparse, "rdm", {"target": ["peer"], "model": ["flat"]}))
    assert target.title.startswith("peer whole on precomputed, layer 1")
    layer = np.load(sparse.path.with_name("whole.npz"))["layers"][0]
    assert_heat_map(target, pdist(layer[1:], "cosine"), ITEMS[1:])


def test_heat_maps_need_the_artifacts_and_other_figures_do_not(without_artifacts, warehouse):
    with pytest.raises(QueryError, match="missing from the artifacts folder"):
        figures.draw(without_artifacts, "rdm", {})
    rows = view(warehouse, f"best_layer WHERE {COMPUTED} AND target = 'noise'")
    assert_best_layers(figures.draw(without_artifacts, "best-layer", {"target": ["noise"]}), rows)


def test_each_study_has_its_own_heading(sparse, draw):
    assert {panel.heading for panel in panels(draw("layers"))} == {f"{STUDY} (computed)"}
    assert {panel.heading for panel in panels(figures.draw(sparse, "layers", {}))} == {f"{SPARSE} (computed)"}
