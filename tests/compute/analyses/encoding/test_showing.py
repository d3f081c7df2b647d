import html
import re

import numpy as np
import pytest

import alignbase
from tests.compute.analyses.encoding.made_up import FACTS
from tests.figures.test_figures import cut_off
from tests.report.reading import panels, words

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    "name", ["encoding-layers", "encoding-channels", "encoding-vs-rsa", "encoding-controls", "banded-ridge"]
)
@pytest.mark.slow
def test_nothing_is_cut_off(results, name):
    assert cut_off(results.plot(name)) == []


def test_marks_stand_at_the_views_numbers(results):
    pairing = {"model": "deep", "target": "V1"}
    rows = results.query("encoding-scores", **pairing)
    (panel,) = panels(results.plot("encoding-layers", **pairing))
    assert set(panel.points()) == set(rows["layer", "r"].rows())
    (ceiling,) = (line for line in panel.axes.lines if line.get_label() == "Noise ceiling")
    assert (ceiling.get_ydata()[0], panel.axes.get_ylabel()) == (rows["ceiling"][0], "Held-out r")
    ranks = results.query("encoding-vs-rsa", target="IT")
    drawn = [
        [bar.get_width() for bar in each.bars()]
        for each in panels(results.plot("encoding-vs-rsa", target="IT"))
    ]
    assert drawn == [ranks[name].to_list() for name in ("rho", "r", "predicted_rho")]
    (panel,) = panels(results.plot("banded-ridge", target="IT"))
    assert [bar.get_width() for bar in panel.bars()] == results.query("banded-ridge", target="IT")[
        "unique_r2"
    ].to_list()
    (panel,) = panels(results.plot("encoding-controls", model="deep"))
    assert panel.points() == results.query("encoding-controlled", model="deep")["layer", "unique_r2"].rows()


def test_every_scored_channel_is_drawn(results):
    best = results.query("encoding-best-layer", model="deep").to_dicts()
    figure = results.plot("encoding-channels", model="deep")
    once, repeated = panels(figure)
    counts = [patch.get_data().values.sum() for patch in once.axes.patches]
    assert counts == [best[0]["n_scored"], best[0]["n_significant"]]
    assert np.ma.sum(repeated.axes.collections[0].get_array()) == best[1]["n_scored"]
    assert "no item has repeated trials" in words(figure)


def _prose(results, path):
    results.report(path, study="fits")
    page = path.read_text(encoding="utf-8")
    return html.unescape(
        " ".join(re.findall(r"<li>(.*?)</li>", page) + re.findall(r'class="methods">(.*?)</p>', page))
    )


@pytest.mark.usefixtures("without_figures")
def test_the_report_words_the_results_and_their_method(results, tmp_path):
    text, best = _prose(results, tmp_path / "a.html"), results.query("encoding-best-layer").row(0, named=True)
    expected = [
        f"As an encoding model of IT, deep reaches the highest score, r = {best['r']:.3f} at layer 2",
        f"It predicts {best['n_significant']} of 129 channels significantly",
        "of the noise ceiling",
        "The best predictor could be deep.",
        "the held-out R² beyond shape is",
        "for noise (not significant)",
        "by representational similarity analysis (Kriegeskorte et al., 2008) and encoding models",
        "in 5 random folds",
        "by generalised cross-validation",
        "Repeated trials were averaged",
    ]
    assert [each for each in expected if each not in text] == []


@pytest.mark.usefixtures("without_figures")
def test_the_methods_give_a_fixed_split_and_penalty(plain, tmp_path):
    plain.edit('"sub-*_IT.npz"', '"sub-*_V1.npz"\naxes = ["trial", "channel"]')
    plain.extend('split = "part"\npenalty = 5' + FACTS)
    plain.run()
    text = _prose(alignbase.open(plain.warehouse.path), tmp_path / "a.html")
    assert "on a fixed set of 15 items" in text and "fixed at 5" in text
    assert [x for x in ("No model", "doubled") if x in text] == []


def test_the_methods_say_that_groups_were_drawn(plain):
    plain.extend('groups = "story"' + FACTS)
    plain.run()
    text = alignbase.open(plain.warehouse.path).methods()
    assert "draws over both groups of items and participants" in text and "each held-out group's" in text
