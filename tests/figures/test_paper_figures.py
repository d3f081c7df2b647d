"""Figures for a paper: titles, sizes, captions, the user's own axes, colours and the axes of layers."""

import re
import shutil
from functools import cache
from itertools import combinations

import duckdb
import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import alignbase
from alignbase.errors import QueryError
from alignbase.figures.looks import Look, assign_looks, kept_apart
from alignbase.figures.options import inches
from alignbase.figures.style import house_style
from tests.figures.test_figures import cut_off
from tests.lab import Lab
from tests.report.made_up import MODELS, SCRIPT, STUDY, TARGETS
from tests.report.reading import collisions, key_under, legend_of, lines_of, look_of, panels, view, words

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FIRST, LAST = "$x^$", "Модель"
FOUR = ["BERT", "CLIP", "ALIGN", "LXMERT"]  # too many for two rows in a low figure
ONE_PANEL = {"target": "noise", "input": "word"}
GONE = "The run lacks results for Gone."


@pytest.fixture(scope="module")
def plot(warehouse):
    return alignbase.open(warehouse.path).plot


@pytest.fixture(scope="module")
def scores(warehouse):
    @cache
    def scores(model, target="noise", given="word"):
        where = "model = ? AND target = ? AND input = ? AND condition = 'picture' AND source = 'computed'"
        return view(warehouse, f"rsa_scores WHERE {where} ORDER BY layer", model, target, given)

    return scores


def points(rows, across="layer"):
    return [[row[across], row["rho"]] for row in rows]


def bold(figure):
    return [text.get_text() for text in figure.texts if text.get_weight() == "bold"]


def test_a_title_replaces_the_study_unless_it_is_published_or_one_of_several(plot):
    setting = "Condition: picture, input: word"
    assert bold(plot("best-layer", title="$5 & <b>", **ONE_PANEL)) == ["$5 & <b>", setting]
    assert bold(plot("best-layer", title="", **ONE_PANEL)) == [setting]
    assert bold(plot("shapes-figure-2", title="", source="published")) == ["shapes (published)"]
    both = plot("concepts-figure-6", title="Words", target="visual")
    assert bold(both) == ["Words", f"{STUDY} (computed)", setting, "concepts (published)", setting]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (3, (3, None)),
        ((7, 2.5), (7, 2.5)),
        (np.array([7, 2]), (7, 2)),
        ("7X2.5", (7, 2.5)),
        ("127mm", (5, None)),
        (" 12.7 × 5.08 cm ", (5, 2)),
        (("127mm", "2in"), (5, 2)),
    ],
)
def test_sizes_are_read_as_people_write_them(size, expected):
    assert inches(size) == pytest.approx(expected)


@pytest.mark.parametrize(
    "size", ["", "wide", "3,5", "7x", "-3", "0", "7x0", "7x3x2", "3pt", (), np.nan, "85"]
)
def test_other_sizes_are_refused(size):
    with pytest.raises(QueryError, match="write 85mm" if size == "85" else "A size is"):
        inches(size)


@pytest.mark.parametrize(
    ("name", "size", "filters"),
    [
        ("layers", "85mm", {"condition": "picture", "input": "word"}),
        ("layers", "180x70mm", {"condition": "picture", "input": "word"}),
        ("concepts-figure-3", "85x190mm", {"source": "published"}),
        ("compare", "85mm", {"source": "published", "target": "visual", "condition": "sentence"}),
        ("layers", "180x55mm", {"source": "published", "input": "sentence", "overlay": True, "model": FOUR}),
        ("rdm", "85mm", {"target": "noise"}),
        ("shapes-figure-4", "85mm", {"source": "published"}),
    ],
)
def test_a_figure_has_the_size_asked_for_with_its_text_whole_and_apart(plot, name, size, filters):
    figure = plot(name, size=size, **filters)
    sides = [float(side) / 25.4 for side in size.removesuffix("mm").split("x")]
    assert list(figure.get_size_inches()[: len(sides)]) == pytest.approx(sides)
    assert cut_off(figure) == collisions(figure) == []
    assert {text.get_fontsize() for text in figure.texts} <= {7.5, 8, 9.5}
    assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 5.5
    assert figure.get_tightbbox().y0 < 0.2  # no gap is left below


def test_a_size_too_small_is_refused_with_one_that_fits(plot):
    filters = {"source": "published", "target": "visual"}
    with pytest.raises(QueryError, match=r"would overlap at 1x1 inches") as error:
        plot("concepts-figure-3", size=(1, 1), **filters)
    width, height = map(float, re.search(r"It fits (\S+)x(\S+) inches", str(error.value)).groups())
    figure = plot("concepts-figure-3", size=(width, height), **filters)
    assert cut_off(figure) == collisions(figure) == []
    with pytest.raises(QueryError, match=f"It fits {width:g}x{height:g} inches"):
        plot("concepts-figure-3", size=(width, height - 0.1), **filters)


def test_the_command_writes_the_size_and_prints_the_notes_that_it_leaves_out(warehouse, tmp_path):
    lab, chosen = (
        Lab(tmp_path),
        ("--target", "visual", "--condition", "sentence", "--x", "depth", "--overlay"),
    )
    command = "--db", warehouse.path, "plot", "layers", *chosen, "--title", "", "--no-notes"
    printed = lab(*command, "--size", "6x6", "-o", "a.svg").stdout
    assert printed == f"{GONE}\n"
    svg = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert 'width="432pt" height="432pt"' in svg and "Relative depth" in svg and "input: word" in svg
    assert [each for each in ("Gone", "computed") if each in svg] == []
    assert "It fits" in lab.fails(*command, "--size", "20mm")
    assert [path.name for path in tmp_path.iterdir()] == ["a.svg"]


def test_a_setting_that_holds_for_the_whole_figure_goes_with_the_notes(plot, capsys):
    assert plot("best-layer", title="", notes=False, **ONE_PANEL).texts == []
    assert (
        capsys.readouterr().out == f"Condition: picture, input: word. The best layer is in brackets. {GONE}\n"
    )


def test_saving_from_python_gives_the_size_and_the_fonts_that_journals_take(plot, tmp_path):
    figure = plot("shapes-figure-2", source="published", size=(3, 2.5))
    figure.savefig(tmp_path / "a.pdf")
    figure.savefig(tmp_path / "a.png", dpi=100)
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()
    assert Image.open(tmp_path / "a.png").size == (300, 250)


def test_a_panel_goes_into_the_users_axes_and_nothing_else_changes(plot, scores, capsys):
    with matplotlib.rc_context({"font.size": 13}):
        figure = Figure((9, 3))
        ours, theirs = figure.subplots(1, 2)
        ours.legend(ours.plot([2], [0.1], "k*"), ["Mine"])
        before = dict(matplotlib.rcParams), theirs.get_position().bounds
        assert plot("layers", ax=ours, title="A", **ONE_PANEL) is figure
        assert (dict(matplotlib.rcParams), theirs.get_position().bounds) == before
    figure.draw_without_rendering()  # FIRST would fail as mathematics
    assert (figure.axes, figure.texts, figure.legends) == ([ours, theirs], [], [])
    assert list(figure.get_size_inches()) == [9, 3] and not theirs.has_data()
    assert (ours.get_title(), ours.xaxis.label.get_fontsize()) == ("A", 13)
    lines = lines_of(ours, legend_of(ours))
    assert lines.keys() == {"Mine", *MODELS}
    assert lines[FIRST][0].get_xydata().tolist() == points(scores(FIRST))
    assert capsys.readouterr().out == f"Condition: picture, input: word. {GONE}\n"


def test_several_axes_get_one_scale_and_titles_that_tell_them_apart(plot):
    grid = Figure((12, 3)).subplots(1, 2)
    plot("concepts-figure-6", ax=grid, target="visual")
    assert [axes.get_title().split("\n")[0] for axes in grid] == [
        f"{STUDY} (computed)",
        "concepts (published)",
    ]
    column = Figure().subplots(2)
    plot("layers", ax=column, target="noise")
    assert [axes.get_title().split("\n")[0][-7:].split()[-1] for axes in column] == ["picture", "word"]
    assert column[0].get_ylim() == column[1].get_ylim()


def test_a_colour_bar_stands_beside_the_users_axes(plot):
    axes = Figure().subplots()
    _, bar = plot("compare", ax=axes, **ONE_PANEL).axes
    assert bar.get_position().x0 > axes.get_position().x1
    assert bar.get_ylim() == axes.collections[0].get_clim()


@pytest.mark.parametrize(
    ("name", "shape", "arguments", "message"),
    [
        (
            "best-layer",
            {},
            {"input": "word", "condition": "picture"},
            r"3 panels .*, and ax has 1.*by target \([^)]*\)\.$",
        ),
        ("layers", {}, {"overlay": True, "input": "word", "condition": "picture"}, r"narrow it by model \("),
        ("best-layer", {"ncols": 2}, ONE_PANEL, r"1 panel here .* has 2\. Give an Axes for each panel\.$"),
        ("best-layer", {}, {"size": 3, **ONE_PANEL}, "Leave size out"),
        ("best-layer", {"subplot_kw": {"polar": True}}, ONE_PANEL, "not a PolarAxes"),
        # The first panel would show the second's best layers.
        ("best-layer", {"ncols": 2, "sharey": True}, {"target": TARGETS}, "without sharey"),
    ],
)
def test_unfit_axes_are_refused_and_left_empty(plot, name, shape, arguments, message):
    figure = Figure()
    with pytest.raises(QueryError, match=message):
        plot(name, ax=figure.subplots(**shape), **arguments)
    assert not any(axes.has_data() for axes in figure.axes)


def test_a_model_has_one_colour_in_every_figure_whatever_the_filters(draw, plot):
    whole = panels(draw("layers"))[-1].axes
    looks = {name: look_of(key) for name, key in key_under(whole).items() if name in MODELS}
    assert len({colour for colour, _ in looks.values()}) == len(MODELS)
    assert look_of(plot("layers", model=LAST, target="noise").axes[0].lines[0]) == looks[LAST]
    bars, dots = (panels(draw(name))[0] for name in ("best-layer", "participants"))
    for model, (colour, _) in looks.items():
        assert [to_hex(bar.get_facecolor()) for bar in bars.bars(bars.row(model, "word")[0])] == [colour]
        place = dots.row(model, "word")[0]
        own = [x for x in dots.axes.lines if x.get_marker() == "o" and abs(x.get_ydata()[0] - place) < 0.5]
        assert [look_of(line)[0] for line in own] == [colour]
    pinned = key_under(plot("layers", colour={LAST: (1, 0, 0)}, **ONE_PANEL).axes[0])
    assert (look_of(pinned[LAST]), look_of(pinned[FIRST])) == (("#ff0000", looks[LAST][1]), looks[FIRST])


def test_a_model_has_its_colour_in_another_study_too(warehouse, tmp_path):
    path = shutil.copy(warehouse.path, tmp_path)
    with duckdb.connect(path) as connection:
        for table in ("models", "pairings", "scores", "best_layers"):
            connection.execute(f"UPDATE {table} SET model = 'BERT' WHERE model = ?", [LAST])
    chosen = {"target": "visual", "condition": "picture", "input": "word"}
    figure = alignbase.open(path).plot("layers", study=[STUDY, "concepts"], **chosen)
    ours, papers = (key_under(axes) for axes in figure.axes)
    assert look_of(ours["BERT"]) == look_of(papers["BERT"])


def test_no_two_models_of_a_study_look_alike():
    rng = np.random.default_rng(0)
    studies = [rng.choice(40, size, replace=False) for size in (3, 5, 5, 6, 7, 7)] + [range(40)]
    members = {f"m{at}": [n for n, own in enumerate(studies) if at in own] for at in range(40)}
    looks = assign_looks(members, {model: turn for turn, model in enumerate(members)})
    assert len(set(looks.values())) == 40
    for own in studies[:-1]:
        assert all(looks[f"m{a}"].colour != looks[f"m{b}"].colour for a, b in combinations(own, 2))


def test_curves_of_one_colour_go_to_different_panels_where_there_are_several():
    looks = {"a": Look("red", "o"), "b": Look("red", "s"), "c": Look("blue", "o"), "d": Look("green", "o")}
    assert kept_apart(looks, 4) == [["a", "b", "c", "d"]]
    assert kept_apart(looks, 3) == [["a", "c"], ["b", "d"]]
    assert kept_apart({"a": looks["a"], "twin": looks["a"]}, 4) == [["a"], ["twin"]]


def test_depth_runs_from_0_to_1_in_every_model(plot, scores):
    (axes,) = plot("layers", x="depth", **ONE_PANEL).axes
    for model in (FIRST, SCRIPT, LAST):
        expected = np.c_[np.linspace(0, 1, MODELS[model]), [row["rho"] for row in scores(model)]]
        assert lines_of(axes)[model][0].get_xydata() == pytest.approx(expected)
    assert axes.get_xlabel() == "Relative depth"


def test_each_layers_name_stands_under_its_score(plot, scores):
    found = {}
    for axes in plot("layers", x="name", **ONE_PANEL).axes:
        names = {text.get_position()[0]: text.get_text() for text in axes.get_xticklabels()}
        ((model, (curve, _)),) = (each for each in lines_of(axes).items() if each[0] != "_a")
        found[model] = [[names[x], y] for x, y in curve.get_xydata()]
    assert found == {model: points(scores(model), "layer_name") for model in (FIRST, SCRIPT, LAST)}


def test_overlaid_targets_share_a_panel_with_their_baselines(plot, scores):
    figure = plot("layers", overlay=True, model=[FIRST, "_a"], input="word", target=TARGETS)
    (panel,) = panels(figure)
    assert panel.title == FIRST
    levels = {look_of(x)[0]: x.get_ydata()[0] for x in panel.axes.lines if x.get_linestyle() == "--"}
    for target, name in zip(TARGETS, (TARGETS[0], "noise (no reliable signal)"), strict=True):
        curve, _ = lines_of(panel.axes)[name]
        assert curve.get_xydata().tolist() == points(scores(FIRST, target))
        assert levels[look_of(curve)[0]] == scores("_a", target)[0]["rho"]


def test_any_model_is_a_baseline_on_request_whatever_the_filters(plot, scores):
    figure = plot("layers", model=FIRST, input="picture", target=TARGETS[0], baseline=[SCRIPT, LAST])
    lines = lines_of(figure.axes[0])
    for name, rows in (
        (f"{SCRIPT} (best layer)", scores(SCRIPT, TARGETS[0], "picture")),
        (f"{LAST}, input: word (best layer)", scores(LAST, TARGETS[0])),
    ):
        assert lines[name][0].get_ydata()[0] == max(row["rho"] for row in rows)
    low, high = figure.axes[0].get_ylim()
    assert all(low < line.get_ydata()[0] < high for line, *_ in lines.values())


def test_a_lone_model_of_one_layer_is_a_point(plot, scores):
    figure = plot("layers", model="_a", target="noise")
    assert set(panels(figure)[0].points()) == {(1, scores("_a")[0]["rho"])}
    assert "Best layer" not in words(figure)


def test_a_notebooks_backend_that_starts_while_drawing_stays_interactive():
    with matplotlib.rc_context({"interactive": False, "font.size": 13}):
        with house_style():
            matplotlib.interactive(True)
        assert (matplotlib.is_interactive(), matplotlib.rcParams["font.size"]) == (True, 13)
