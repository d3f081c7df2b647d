"""LaTeX and Markdown tables, and the choice of columns."""

import pytest

import alignbase
from alignbase.queries.paper_tables import _cells
from alignbase.queries.wording import p_floors, p_value

OWN = "query", "best-layer", "--study", "small"


def cells(text):
    head, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in text.splitlines())
    return [dict(zip(head, row, strict=True)) for row in rows]


def test_a_table_has_the_chosen_columns_under_readable_heads(finished):
    chosen = "--columns", "model=Network,layer,rho", "--columns", "ci_low,ci_high,p"
    good, poor = finished.rows(*OWN)
    assert good["p"] == pytest.approx(1 / 201) and poor["p"] > 0.01
    for shown, row, p in zip(
        cells(finished(*OWN, *chosen, "--format", "markdown").stdout.replace("−", "-")),
        (good, poor),
        ("< 0.005", f"{poor['p']:.3f}"),
        strict=True,
    ):
        assert list(shown.items()) == [
            ("Network", row["model"]),
            ("Layer", str(row["layer"])),
            ("ρ", f"{row['rho']:.3f}"),
            ("95% CI", f"[{row['ci_low']:.3f}, {row['ci_high']:.3f}]"),
            ("p", p),
        ]
    latex = finished(*OWN, *chosen, "--format", "latex", "--decimals", 2).stdout
    assert r"Network & Layer & $\rho$ & 95\% CI & p \\" in latex and latex.isascii()
    assert f"& {good['rho']:.2f} &" in latex and r"\textless{} 0.005 \\" in latex


def test_an_intervals_ends_have_the_same_digits():
    rows = [{"ci_low": 0.0026, "ci_high": 0.019}]
    assert [next(_cells(name, rows, {}, None)) for name in rows[0]] == ["0.003", "0.019"]


def test_by_default_it_leaves_out_what_says_nothing(finished):
    heads = list(cells(finished(*OWN, "--format", "markdown").stdout)[0])
    assert heads[:4] == ["Model", "Input", "Condition", "Target"] and not [x for x in heads if "pairs" in x]
    assert "Study" in cells(finished(*OWN, "--all-columns", "--format", "markdown").stdout)[0]


def test_published_numbers_keep_their_digits_and_are_marked_among_computed_ones(finished):
    printed = finished("query", "best-layer", "--columns", "model,rho", "--format", "markdown")
    rows = cells(printed.stdout)
    assert {"Model": "VisualBERT", "ρ": "0.1", "Source": "published"} in rows
    assert {len(row["ρ"].partition(".")[2]) for row in rows if row["Source"] == "computed"} == {3}
    assert "differ in study, input, condition and target" in printed.stderr


def test_other_formats_take_columns_and_keep_their_digits(finished):
    rows = finished.rows(*OWN, "--columns", 'rho=a "b",model')
    assert rows == [{'a "b"': row["rho"], "model": row["model"]} for row in finished.rows(*OWN)]
    assert finished(*OWN, "--columns", "n_pairs").stdout.split() == ["n_pairs", "-------", "91", "91"]


@pytest.mark.parametrize("form", ["table", "latex"])
def test_a_wrong_column_names_the_near_ones(finished, form):
    assert "no column 'roh'. Did you mean 'rho'" in finished.fails(*OWN, "--columns", "roh", "--format", form)


@pytest.mark.parametrize(
    ("permutations", "p", "text"),
    [
        (10_000, 1 / 10_001, "< 0.001"),
        (10_000, 1 / 1001, "< 0.001"),
        (999, 0.001, "≤ 0.001"),
        (999, 0.002, "0.002"),
        (99, 0.01, "≤ 0.01"),
        (100, 1 / 101, "< 0.01"),
        (9999, 0.01, "0.010"),
        (10_000, 0.04999, "0.0499"),
    ],
)
def test_only_a_p_that_no_draw_reached_is_a_bound(permutations, p, text):
    assert p_value(p, p_floors({"permutations": permutations, "bootstrap": 0})) == text


def test_python_gives_the_commands_text(finished):
    results = alignbase.open(finished.warehouse.path)
    table = results.table("best-layer", study="small", columns={"model": "A, or B", "rho": ""})
    printed = finished(*OWN, "--columns", "model=Network,rho", "--format", "latex").stdout
    assert table == printed.replace("Network", "A, or B")
    assert results.methods(format="bibtex") == finished("methods", "--format", "bibtex").stdout
    with pytest.warns(UserWarning, match="differ in study"):
        results.table("best-layer", columns=["model", "rho"])
    with pytest.raises(alignbase.AlignbaseError, match="not 'csv'"):
        results.table("best-layer", format="csv")
