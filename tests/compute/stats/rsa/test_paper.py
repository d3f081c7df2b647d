"""The published scores, fed to the paper's test, against the published verdicts."""

from importlib.resources import files

import numpy as np
import polars as pl

from alignbase.compute.stats.rsa.paper import paper_difference_p

PAIRS = 180 * 179 // 2
SCORE_ROUNDING, P_ROUNDING = 0.005, 0.0005
MODEL = ["condition", "network", "model"]


def published(name):
    return pl.read_csv(files("alignbase.studies") / f"published/concepts_{name}.csv")


def textbook_p(r1, r2, n_pairs):
    """Twice the variance, as for two independent correlations."""
    return paper_difference_p(r1, r2, (n_pairs - 3) / 2 + 3)


def p_range(test, first, second):
    """The smallest and the largest p that two rounded scores allow."""
    high, low = np.maximum(first, second), np.minimum(first, second)
    smallest = test(high + SCORE_ROUNDING, low - SCORE_ROUNDING, PAIRS)
    largest = test(high - SCORE_ROUNDING, low + SCORE_ROUNDING, PAIRS)
    return smallest, np.where(high - low < 2.5 * SCORE_ROUNDING, 1, largest)


def table_2(test):
    """Checkable cells, and how many of them contradict the test."""
    best = published("layer_rsa").group_by(MODEL).agg(pl.col("rho").max())
    cells = published("model_pairs")
    for side in "ab":
        cells = cells.join(
            best.rename({"model": f"model_{side}", "rho": side}), [*MODEL[:2], f"model_{side}"]
        )
    first, second, p = cells.select("a", "b", "p").to_numpy().T
    smallest, largest = p_range(test, first, second)
    return len(p), ((p + P_ROUNDING < smallest) | (p - P_ROUNDING > largest)).sum()


def asterisks(test):
    """Asterisks that rounding leaves decidable, and how many of them contradict the test."""
    cells = published("layer_rsa").with_columns(
        best=pl.col("rho").max().over(MODEL), layers=pl.len().over(MODEL)
    )
    cells = cells.join(published("best_layers"), [*MODEL, "layer"], how="anti")
    smallest, largest = p_range(test, cells["best"].to_numpy(), cells["rho"].to_numpy())
    alpha, marked = 0.05 / (cells["layers"].to_numpy() - 1), cells["differs_from_best"].to_numpy()
    must, cannot = largest < alpha, smallest >= alpha
    return (must | cannot).sum(), ((must & ~marked) | (cannot & marked)).sum()


def test_the_difference_test_agrees_with_every_checkable_cell_of_table_2():
    assert table_2(paper_difference_p) == (171, 0)


def test_the_difference_test_agrees_with_every_decidable_asterisk():
    assert asterisks(paper_difference_p) == (852, 0)


def test_the_textbook_formula_contradicts_the_paper():
    assert (table_2(textbook_p)[1], asterisks(textbook_p)[1]) == (9, 23)
