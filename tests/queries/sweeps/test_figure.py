"""The figure of scores by a tag."""

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex

import alignbase
from alignbase.errors import QueryError
from alignbase.figures import declared_charts
from tests.figures.test_figures import cut_off
from tests.queries.sweeps.made_up import MODELS
from tests.report.reading import key_under, lines_of, look_of, panels, words

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def curves(figure, target="IT"):
    """The points of each line that the legend names."""
    (axes,) = [panel.axes for panel in panels(figure) if panel.target == target]
    return {name: line.get_xydata() for name, (line, *_) in lines_of(axes).items()}


def spreads(axes):
    return [(low, high) for bars in axes.collections for (_, low), (_, high) in bars.get_segments()]


def test_lines_are_the_means_over_seeds_with_their_sd_and_baselines(results):
    figure, means = results.plot("tags"), results.query("seed-means", target="IT")
    lines = curves(figure)
    assert list(lines) == ["data = faces", "data = objects", "Untrained", "Pixels"]
    for data in ("faces", "objects"):
        assert lines[f"data = {data}"] == pytest.approx(
            means.filter(data=data).select("step", "mean").to_numpy()
        )
    trained = means.drop_nulls("step").select(
        low=pl.col("mean") - pl.col("sd"), high=pl.col("mean") + pl.col("sd")
    )
    assert spreads(figure.axes[0]) == pytest.approx(trained.to_numpy())
    levels = [line.get_ydata()[0] for line in figure.axes[0].lines if line.get_zorder() == 1.5]
    pixels = results.query("best-layer", model="Pixels", target="IT")["rho"].item()
    assert levels == pytest.approx([means.filter("untrained")["mean"].item(), pixels])
    assert "Mean ± SD over seeds" in words(figure) and "A point has 2 to 3 seeds" in words(figure)
    assert cut_off(figure) == []


def test_a_line_keeps_its_look_under_filters_and_a_baseline_has_its_models_colour(results):
    whole, part = results.plot("tags", target="IT"), results.plot("tags", target="IT", tag="data=objects")
    key = key_under(whole.axes[0])
    assert look_of(key["data = objects"]) in map(look_of, part.axes[0].lines)
    (bar,) = panels(results.plot("best-layer", model="Pixels", target="IT"))[0].bars()
    colours = [look_of(key[name])[0] for name in ("Pixels", "data = faces", "data = objects")]
    assert colours[0] == to_hex(bar.get_facecolor()) and len(set(colours)) == 3


def test_the_one_tag_that_varies_is_the_default_and_puts_the_figure_in_the_report(results, retagged):
    assert results.sql("SELECT tag FROM sweep_axes").rows() == [("step",)]
    lab = retagged({name: {"size": at, "seed": at, "kind": "same"} for at, name in enumerate(MODELS[:3])})
    assert lab.sql("SELECT tag FROM sweep_axes") == [("size",)]
    assert alignbase.open(lab.warehouse.path).plot("tags", target="IT").axes[0].get_xlabel() == "size"
    chart = declared_charts()["tags"]
    assert (chart.view, list(chart.report)) == ("sweep_axes", ["computed"])


def test_a_text_tag_at_a_fixed_layer(results):
    figure = results.plot("tags", by="data", layer=2, tag="data")
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == ["faces", "objects"]
    means = results.query("seed-layers", target="V1").filter(layer=2)
    lines = curves(figure, "V1")
    assert list(lines) == ["step = 2", "step = 10"]
    assert lines["step = 10"][:, 1] == pytest.approx(means.filter(step=10)["mean"].to_numpy())
    assert "luck" not in words(figure)


def test_single_models_have_their_own_intervals(results):
    tag = {"seed": 1, "data": "faces"}
    figure = results.plot("tags", tag=tag, target="IT")
    rows = results.query("best-layer", tag=tag, target="IT").sort("step")
    assert spreads(figure.axes[0]) == pytest.approx(rows.select("ci_low", "ci_high").to_numpy())
    assert "95% interval" in words(figure) and "SD" not in words(figure)


def test_models_that_are_no_seeds_are_not_called_so(retagged):
    lab = retagged({name: {"kind": "ab"[at % 2]} for at, name in enumerate(MODELS[:4])})
    text = words(alignbase.open(lab.warehouse.path).plot("tags", target="IT"))
    assert "SD over models" in text and "seeds" not in text
    assert f"Left out for lack of the tag: {MODELS[4]}," in text


def test_many_lines_are_all_in_view_on_a_logarithmic_axis(retagged):
    sizes = [0, 10, 100, 1000, 100_000] * 3
    lab = retagged({name: {"size": sizes[at], "line": min(at, 8)} for at, name in enumerate(MODELS)})
    figure = alignbase.open(lab.warehouse.path).plot("tags", by="size", target="IT")
    assert len(figure.axes) == 2
    for axes in figure.axes:
        assert axes.get_xscale() == "symlog"
        points = np.concatenate([line.get_xydata() for line in axes.lines if line.get_marker() != "None"])
        assert all(axes.viewLim.contains(*point) for point in points)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "stp"}, "None of these models has the tag 'stp'. Their tags are"),
        ({"tag": "untrained"}, "Choose the tag to plot by"),
        ({"study": "concepts"}, "have no tags"),
        ({"layer": 4}, "has a score in layer 4"),
    ],
)
def test_what_cannot_be_drawn_is_refused(results, arguments, message):
    with pytest.raises(QueryError, match=message):
        results.plot("tags", **arguments)


def test_the_command_draws_by_a_tag_and_filters_other_figures(swept, tmp_path):
    swept("plot", "tags", "--by", "seed", "--tag", "step=10", "-o", tmp_path / "seeds.svg")
    assert "data = objects" in (tmp_path / "seeds.svg").read_text(encoding="utf-8")
    swept("plot", "layers", "--tag", "seed=3", "--target", "IT", "-o", tmp_path / "layers.svg")
    text = (tmp_path / "layers.svg").read_text(encoding="utf-8")
    assert [name for name in MODELS if name in text] == ["faces3/epoch2", "faces3/epoch10"]
    assert "for the figure tags" in swept.fails("plot", "layers", "--by", "step")


def test_a_baseline_on_another_input_is_named(retagged):
    lab = retagged({name: {"size": at} for at, name in enumerate(MODELS[:-1])})
    for table in ("pairings", "scores", "best_layers"):
        lab.change(f"UPDATE {table} SET input = 'picture' WHERE model = 'Pixels'")
    text = words(alignbase.open(lab.warehouse.path).plot("tags", target="IT"))
    assert "Left out for lack of the tag: Pixels." in text and "Level lines" not in text
