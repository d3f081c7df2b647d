"""The views give back what the concept paper prints, and the manual says where."""

import csv
import re

import pytest

from alignbase.queries.catalog import find_view
from alignbase.schema.views import read_views
from alignbase.studies import BUILT_IN
from tests.conftest import ROOT

COLUMNS = {
    (3, 4, 5): ["CLIP", "ALIGN", "LXMERT", "VisualBERT", "BERT"],
    (6, 7, 8): ["LLaVA", "IDEFICS2", "Llama3", "Mistral"],
    (9, 10, 11): ["LXMERT", "VisualBERT", "BERT", "LLaVA", "IDEFICS2", "Llama3", "Mistral"],
}
COMPARISONS = [
    "Model against model",
    "Layer against the best layer",
    "Score against the shuffled baseline",
    "Model against its counterpart",
    "Family against family",
    "Score against its partial correlation",
    "Model against model, on the word alone",
    "Word with the picture against the word alone",
]


def printed(name):
    """A published file, as text."""
    return list(csv.DictReader((BUILT_IN / f"published/concepts_{name}.csv").read_text().splitlines()))


def where(row):
    return row["condition"], row.get("network") or row["target"], row["model"]


def test_tables_3_to_11_hold_all_1110_cells_with_asterisks_and_bold(published):
    best = {where(row): row["layer"] for row in printed("best_layers")}
    expected = {
        (row["table"], row["layer"], row["model"]): (
            f"{row['rho']} ({row['p']}){'*' if row['differs_from_best'].lower() in ('true', '1') else ''}",
            best[where(row)] == row["layer"],
        )
        for row in printed("layer_rsa")
    }
    found = {}
    for numbers, models in COLUMNS.items():
        for number in numbers:
            rows = published.sql(f"FROM concepts_table_{number}")
            assert list(rows[0]) == ["study", "source", "layer", *models, "bold"]
            assert [row["layer"] for row in rows] == list(range(1, 15 if number < 6 else 34))
            found |= {
                (str(number), str(row["layer"]), model): (row[model], model in row["bold"].split(", "))
                for row in rows
                for model in models
                if row[model] is not None
            }
    assert found == expected
    assert len(found) == 1110


def test_a_table_prints_as_in_the_paper(published):
    lines = published.command("query", "concepts-table-3", "--format", "markdown").stdout.splitlines()
    assert lines[2].endswith(
        r"1 | -0.06 (0.0)\* | -0.0 (0.58)\* | 0.07 (0.0) | **0.1 (0.0)** | 0.01 (0.13) |"
    )
    assert lines[-1].endswith(r"14 | - | - | 0.03 (0.0)\* | - | - |")


def test_table_2_holds_all_270_cells_in_the_papers_order(published):
    expected = {}
    for row in printed("model_pairs"):
        cells = expected.setdefault((row["model_a"], row["model_b"]), {})
        cells[f"{row['network']}_{row['condition']}"] = float(row["p"])
    found = [tuple(row.items())[2:] for row in published.sql("FROM concepts_table_2")]
    assert found == [(("model_a", a), ("model_b", b), *cells.items()) for (a, b), cells in expected.items()]
    assert sum(map(len, expected.values())) == 270


def test_figures_3_and_4_hold_all_48_best_layers(published):
    scores = {(*where(row), row["layer"]): float(row["rho"]) for row in printed("layer_rsa")}
    expected = {
        where(row): (int(row["layer"]), scores[*where(row), row["layer"]]) for row in printed("best_layers")
    }
    rows = published.sql(
        "SELECT *, 'sentence' AS condition FROM concepts_figure_3 "
        "UNION ALL SELECT *, 'picture' FROM concepts_figure_4"
    )
    assert {where(row): (row["layer"], row["rho"]) for row in rows} == expected
    assert len(rows) == 48
    assert {row["p"] for row in rows} == {None}


def test_figure_5_holds_the_authors_values(published):
    columns = "target, model, counterpart, rho, partial_rho_paper, partial_p_paper"
    found = [tuple(row.values()) for row in published.sql(f"SELECT {columns} FROM concepts_figure_5")]
    expected = [tuple(row.values()) for row in printed("partial")]
    assert sorted(found) == sorted((*row[:3], *map(float, row[3:])) for row in expected)
    assert len(found) == 15


def test_what_the_paper_does_not_print_stays_empty(published):
    assert {row["model"] for row in published.sql("FROM concepts_figure_6")} == {"BERT", "Llama3", "Mistral"}
    assert {row["rho_word"] for row in published.sql("FROM concepts_figure_7")} == {None}
    assert published.sql("FROM concepts_word_pairs") == []


def test_table_1_lists_every_region(published):
    rows = published.sql("FROM concepts_table_1")
    found = {(row["network"], region) for row in rows for region in row["regions"].split("; ")}
    assert found == {tuple(row.values()) for row in printed("regions")}


def test_the_views_reach_the_conclusions_of_the_papers_text(published):
    def verdicts(condition, network):
        rows = published.sql(
            f"FROM concepts_counterparts WHERE condition = '{condition}' AND target = '{network}'"
        )
        return {row["model"]: row["significant_paper"] and row["difference"] > 0 for row in rows}

    for network in ("languageLH", "visual"):
        better = {model for model, verdict in verdicts("sentence", network).items() if verdict}
        assert better == {"LXMERT", "VisualBERT"}
    rows = published.sql(
        "FROM concepts_families WHERE condition = 'sentence' AND family_b = 'vl-encoder' "
        "AND family_a <> 'language' AND lower_paper = pairs"
    )
    assert {(row["family_a"], row["target"]) for row in rows} == {
        ("contrastive", "languageLH"),
        ("contrastive", "visual"),
        ("generative", "languageLH"),
    }


@pytest.fixture(scope="module")
def guide():
    """Each row of the manual's table from the paper to the views."""
    manual = (ROOT / "docs/concepts.md").read_text(encoding="utf-8")
    section = manual.partition("## From the paper to the views")[2].partition("\n## ")[0]
    rows = [line.split(" | ") for line in section.splitlines() if line.startswith("| ")][2:]
    return {row[0].removeprefix("| "): re.findall(r"`(\w+)`", row[1]) for row in rows}


def test_the_manual_leads_from_each_part_of_the_paper_to_its_view(guide):
    numbered = [f"Table {number}" for number in range(1, 12)] + [f"Figure {number}" for number in range(3, 8)]
    for part in numbered:
        assert guide[part][0] == "concepts_" + part.lower().replace(" ", "_")
    assert guide["Figure 1"] == guide["Figure 2"] == []  # diagrams
    assert all(guide[comparison] for comparison in COMPARISONS)


def test_the_manual_names_every_view_and_only_views_that_exist(guide):
    named = {find_view(name).name for names in guide.values() for name in names}
    offered = {name for name, view in read_views().items() if not view.internal}
    assert {name for name in offered if name.startswith("concepts_")} <= named <= offered
