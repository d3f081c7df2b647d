import html
import re

import numpy as np
import pytest

from alignbase.queries.wording import p_value
from tests.figures.test_figures import cut_off
from tests.report.reading import collisions, look_of, panels, words

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("name", ["leaders", "contrasts", "controls", "variance", "robustness", "planning"])
def test_nothing_is_cut_off(results, name):
    assert cut_off(results.plot(name)) == []


def test_marks_stand_at_the_views_numbers(results):
    (panel,) = panels(results.plot("leaders", target="IT"))
    for row in results.query("leaders", target="IT").to_dicts():
        place, _ = panel.row(row["model"])
        assert panel.points(place, "o" if row["could_be_best"] else "X") == [(row["rho"], place)]
    (panel,) = panels(results.plot("variance"))
    assert [bar.get_width() for bar in panel.bars()] == results.query("variance-partitions")[
        "variance"
    ].to_list()
    depth, scores = panels(results.plot("contrasts"))
    drawn = [*depth.intervals(0), *(each for place in range(3) for each in scores.intervals(place))]
    assert drawn == results.query("contrasts").select("ci_low", "ci_high").rows()
    panel = panels(results.plot("controls", model="poor"))[0]
    rows = results.query("controlled-scores", model="poor").filter(controls="Animacy")
    assert panel.title == "poor given Animacy"
    assert panel.points(marker="x") == rows.select("layer", "plain_rho").rows()
    assert set(panel.points()) - set(panel.points(marker="x")) == set(rows.select("layer", "rho").rows())
    (panel,) = panels(results.plot("planning", target="IT"))
    assert panel.points() == [(30, np.median(results.query("planning", target="IT")["resolvable"]))]


def test_controls_go_by_depth_in_the_models_own_colour(results):
    given = panels(results.plot("controls", model="poor", x="depth"))[0].axes.lines[0]
    plain = panels(results.plot("layers", model="poor", target="IT"))[0].axes.lines[0]
    assert (given.get_xdata().tolist(), look_of(given)) == ([0, 1], look_of(plain))


@pytest.mark.parametrize("name", ["contrasts", "robustness"])
def test_wide_figures_fit_one_column(results, name):
    figure = results.plot(name, size="85mm")
    assert cut_off(figure) == collisions(figure) == []
    if name == "contrasts":
        for row in results.query("contrasts").select("p", "p_items", "p_participants").rows():
            assert f"p: {'; '.join(map(p_value, row))}" in words(figure)


def test_the_robustness_figure_gives_each_score_and_rank_in_its_cell(results):
    figure = results.plot("robustness", target="IT")
    (panel,) = panels(figure)
    cells = {text.get_position(): text.get_text() for text in panel.axes.texts}
    across, down = (
        [x.get_text().replace("\n", ", ") for x in axis.get_ticklabels()]
        for axis in (panel.axes.xaxis, panel.axes.yaxis)
    )
    for row in results.query("robustness", target="IT").to_dicts():
        expected = f"{row['rho']:.3f} ({row['rank']})".replace("-", "−")
        assert cells[across.index(row["variant"]), down.index(row["model"])] == expected
    assert "A dash" not in words(figure)


@pytest.mark.usefixtures("without_figures")
def test_the_report_words_each_claim_and_its_method(results, tmp_path):
    results.report(tmp_path / "a.html", study="claims")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "deeper <b>" not in page
    text = html.unescape(
        " ".join(re.findall(r"<li>(.*?)</li>", page) + re.findall(r'class="methods">(.*?)</p>', page))
    )
    unique = results.query("variance-partitions")["variance"][0]
    expected = [
        "“IT is deeper <b>” holds",
        "“Late layers fit V1” is reversed",
        "for new participants, with these items",
        "On IT, the best model by ρ could be: for new items and new participants, deep",
        "On IT, given Animacy, the partial ρ is significant for deep",
        f"{unique:.1%} is unique to deep",
        "“deep scores highest” (2 of 4)",
        "Animacy (the stimulus variable animate)",
        "animals kept the items with animate = 1",
        "data fission",
        "over the 4 planned",
        "in 4 variants",
    ]
    assert [each for each in expected if each not in text] == []
