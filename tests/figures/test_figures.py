"""What all figures have in common, and the `plot` command."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import ft2font
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text
from PIL import Image

from alignbase import figures
from alignbase.errors import QueryError
from alignbase.figures.lettering import label
from alignbase.figures.style import FONT, house_style, render
from tests.lab import Lab
from tests.report.made_up import AUDIT, MODELS, SCRIPT, STUDY, TARGETS
from tests.report.reading import panels, words

CHARTS = figures.declared_charts()
# These need other studies, and are drawn in the tests of claims, encoding, recordings and sweeps.
ELSEWHERE = ("contrasts", "controls", "variance", "robustness", "searchlight", "time-courses", "banded-ridge")
ELSEWHERE += tuple(f"encoding-{each}" for each in ("layers", "channels", "map", "vs-rsa", "controls"))
ELSEWHERE += ("regions", "layer-map", "model-map")
ELSEWHERE += ("tags", "groups", "trends")
ELSEWHERE += (
    "reweighting",
    "layer-weights",
    "decoding-layers",
    "confusions",
    "time-generalization",
    "participant-courses",
)
ELSEWHERE += ("triplets",)  # in the tests of judgements
pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # such as a glyph that the font lacks


def cut_off(figure):
    """The texts that reach past the figure's edge."""
    with house_style():
        renderer = FigureCanvasAgg(figure).get_renderer()
        parts = [*figure.axes, *figure.texts, *figure.legends]
        boxes = {part: part.get_tightbbox(renderer) for part in parts}
    return [
        [text.get_text() for text in part.findobj(Text)]
        for part, box in boxes.items()
        if (box.min < -1).any() or (box.max > figure.bbox.max + 1).any()
    ]


@pytest.mark.parametrize("name", [name for name in CHARTS if name not in ELSEWHERE])
@pytest.mark.slow
def test_every_figure_draws_whole_in_every_format(draw, name):
    figure = draw(name)
    picture = Image.open(io.BytesIO(render(figure, "png", dpi=40)))
    assert picture.size == pytest.approx(40 * figure.get_size_inches(), abs=1)
    assert np.asarray(picture.convert("L")).min() < 128
    assert ElementTree.fromstring(render(figure, "svg", dpi=40)).tag == "{http://www.w3.org/2000/svg}svg"
    pdf = render(figure, "pdf", dpi=40)
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert cut_off(figure) == []


@pytest.mark.parametrize(
    "name", [name for name in CHARTS if "-figure-" in name and name != "shapes-figure-1"]
)
def test_a_papers_figure_sets_the_computed_above_the_published(draw, name):
    study, paper = (AUDIT, "shapes") if name.startswith("shapes") else (STUDY, "concepts")
    headings = list(dict.fromkeys(panel.heading for panel in panels(draw(name))))
    assert headings == [f"{study} (computed)", f"{paper} (published)"]
    for panel in panels(draw(name)):
        published = panel.heading.endswith("(published)")
        marks = [line for line in panel.axes.lines if line.get_marker() != "None"]
        hollow = [bool(bar.get_hatch()) for bar in panel.bars()]
        hollow += [line.get_markerfacecolor() == "white" for line in marks]
        assert set(hollow) == {published}


def test_other_figures_show_the_latest_study_or_else_the_paper(draw, only_published):
    assert draw("best-layer").get_label() == f"{STUDY} (computed)"
    assert draw("best-layer", source="published").get_label() == "concepts (published)"
    assert figures.draw(only_published, "best-layer", {}).get_label() == "concepts (published)"
    both = draw("best-layer", study=(STUDY, "concepts"), target="visual")
    assert both.get_label() == f"{STUDY} (computed), concepts (published)"


def test_names_are_drawn_as_they_are_written(draw):
    for name in ("best-layer", "layers", "participants", "compare"):
        text = words(draw(name))
        assert [each for each in (STUDY, *MODELS, *TARGETS) if each not in text] == []
    svg = ElementTree.fromstring(render(draw("best-layer"), "svg"))
    assert not [element for element in svg.iter() if element.tag.endswith("script")]


def test_a_right_to_left_name_leaves_what_follows_it_on_its_right():
    if not hasattr(ft2font, "__libraqm_version__"):
        pytest.skip("Matplotlib lays out right-to-left text from 3.11 on")
    font = get_font(findfont(FONT))
    placed = sorted(font._layout(f"{label('אב')} [3]", ft2font.LoadFlags.NO_HINTING), key=lambda x: x.x)
    assert "".join(each.char for each in placed).replace("\u200e", "") == "בא [3]"


def test_a_character_that_no_font_has_is_spelled_out():
    assert label("a\U0010fffd") == "a\\U0010fffd"
    assert label("a\nb") == "a\\nb"


@pytest.mark.parametrize("form", figures.FORMATS)
def test_the_same_figure_has_the_same_bytes_whatever_the_users_settings(warehouse, tmp_path, form):
    filters = {"target": ["noise"]}
    figures.save(figures.draw(warehouse, "best-layer", filters), tmp_path / f"a.{form}")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        figures.save(figures.draw(warehouse, "best-layer", filters), tmp_path / f"b.{form.upper()}")
    assert (tmp_path / f"a.{form}").read_bytes() == (tmp_path / f"b.{form.upper()}").read_bytes()


@pytest.mark.parametrize(
    ("name", "filters", "message"),
    [
        ("best-layers", {}, "There is no figure 'best-layers'. Did you mean 'best-layer'"),
        ("best-layer", {"model": "Nobody"}, "has no model 'Nobody'. The values are"),
        ("best-layer", {"model": ("_a", "Nobody")}, "has no model 'Nobody'"),
        ("best-layer", {"model": ("_a", "CLIP")}, "has no model 'CLIP'"),
        ("best-layer", {"category": "chair"}, "cannot be filtered by category"),
        ("best-layer", {"layer": "2"}, "--layer is for the figures rdm and tags, not for best-layer"),
        ("compare", {"colour": "_a=red"}, "--colour is for the figures .*, not for compare"),
        ("best-layer", {"colour": "_a=reddish"}, "--colour takes MODEL=COLOUR"),
        ("layers", {"colour": "Nobody=red"}, "no model 'Nobody' to colour"),
        ("layers", {"x": "width"}, "--x is layer, depth or name"),
        ("layers", {"x": "name", "source": "published"}, "does not name its layers"),
        ("layers", {"baseline": "Gone"}, "'Gone' has no score on these targets"),
        ("layers", {"baseline": "_a", "model": "_a"}, "no curve to draw"),
        ("best-layer", {"measure": "cka"}, "has no measure 'cka'"),
        ("gate", {"study": STUDY}, "gate has no rows of the study"),
        ("compare", {"model": "_a", "input": "sentence"}, "No two models match"),
        ("rdm", {"source": "published"}, "not among its published figures"),
        ("rdm", {"model": "_a", "layer": "2"}, "'_a' has the layers 1 to 1, and no layer 2"),
        ("rdm", {"layer": "last"}, "A layer is a whole number"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_reason(draw, name, filters, message):
    with pytest.raises(QueryError, match=message):
        draw(name, **filters)


@pytest.mark.parametrize("name", ["participants", "gate", "shapes-figure-1"])
def test_a_figure_that_needs_a_run_says_so(only_published, name):
    with pytest.raises(QueryError, match=f"{name} has nothing to show"):
        figures.draw(only_published, name, {})


def test_plot_writes_a_file_and_says_of_which_study(warehouse, tmp_path):
    lab = Lab(tmp_path)
    result = lab("--db", warehouse.path, "plot", "best-layer", "--model", SCRIPT, "--target", "noise")
    assert (result.stdout, result.stderr) == ("", f"Wrote best-layer.png, of {STUDY} (computed)\n")
    assert round(Image.open(tmp_path / "best-layer.png").info["dpi"][0]) == 300
    assert [line.split()[0] for line in lab("plot").stdout.splitlines()[2:]] == list(CHARTS)


def test_plot_leaves_no_file_when_it_fails(warehouse, tmp_path):
    lab = Lab(tmp_path)
    plot = "--db", warehouse.path, "plot", "best-layer"
    assert "ends in .png, .svg or .pdf, and a.jpg does not" in lab.fails(*plot, "-o", "a.jpg")
    assert "has no model 'Nobody'" in lab.fails(*plot, "--model", "Nobody")
    assert "would damage a warehouse" in lab.fails(*plot, "-o", warehouse.artifacts / "a.png")
    assert "no warehouse" in lab.fails("plot", "best-layer")
    assert list(tmp_path.iterdir()) == []


def test_drawing_needs_neither_a_display_nor_the_analysis_libraries(only_published):
    script = (
        "import sys, alignbase; alignbase.open(sys.argv[1]).plot('shapes-figure-2');"
        "print({'matplotlib.pyplot', 'torch', 'scipy', 'numba', 'pydantic'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, only_published.path], text=True)
    assert printed == "set()\n"
