"""Decoding across runs, where the time in a run could give the classes away."""

from itertools import combinations

import numpy as np
import pytest

from alignbase.compute.stats.experiments.class_order import order_kappa
from tests.lab import Lab

N_RUNS = 8
STUDY = """\
name = "order"
[inference]
permutations = 19
bootstrap = 100
[items]
file = "facts.csv"
[models.Kind]
columns = "kind"
[decoding]
across = "runs"
"""
BLOCKS = np.repeat([0, 1, 2, 3], 5)
STOP = "the runs have the classes in much the same order"


def shuffled_blocks(seed):
    random = np.random.default_rng(seed)
    return [np.repeat(random.permutation(4), 5) for _ in range(N_RUNS)]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.write("facts.csv", "item,kind\nthing0,a\nthing1,a\nthing2,b\nthing3,b\n")
    lab.write("study.toml", STUDY)
    return lab


def add_target(lab, name, orders, keys=""):
    """Responses that drift alike in every run, and say nothing of the items."""
    random = np.random.default_rng(0)
    direction = random.normal(size=30)
    drift = np.vstack([np.outer(np.linspace(-1, 1, len(order)), direction) for order in orders])
    lab.save(f"{name}.npy", drift + random.normal(size=drift.shape))
    rows = (f"thing{item},{run}\n" for run, order in enumerate(orders) for item in order)
    lab.write(f"{name}.csv", "item,run\n" + "".join(rows))
    lab.extend(f'[[targets]]\nname = "{name}"\nresponses = "{name}.npy"\ntrials = "{name}.csv"\n{keys}')


@pytest.mark.parametrize(
    "orders",
    [
        [BLOCKS] * N_RUNS,
        [np.repeat([0, 1, 2, 3] * 2, 3)] * N_RUNS,
        [np.arange(4)] * N_RUNS,
        [np.delete(BLOCKS, range(run, 20, 9)) for run in range(N_RUNS)],
        [BLOCKS, np.repeat([1, 0, 3, 2], 5)] * (N_RUNS // 2),
    ],
    ids=["blocks", "alternating", "betas", "lost trials", "other items of the same classes"],
)
def test_one_order_of_the_classes_stops_the_run(lab, orders):
    add_target(lab, "VT", orders)
    assert STOP in lab.run(status=1).stderr


@pytest.mark.parametrize(
    "orders",
    [shuffled_blocks(0), [BLOCKS, BLOCKS[::-1]] * (N_RUNS // 2)],
    ids=["shuffled", "counterbalanced"],
)
def test_a_drift_is_not_decoded_in_changing_orders(lab, orders):
    add_target(lab, "VT", orders)
    lab.run()
    assert lab.sql("SELECT p > 0.05 FROM decoding_best_layer") == [(True,)]


def test_the_order_counts_among_the_decoded_items(lab):
    lab.write("facts.csv", "item,kind\n" + "".join(f"thing{n},{kind}\n" for n, kind in enumerate("aabbc")))
    orders = [np.insert(BLOCKS, 20 * (run % 2), [4] * 40) for run in range(N_RUNS)]
    add_target(lab, "VT", orders, 'subset = { kind = ["a", "b"] }')
    assert STOP in lab.run(status=1).stderr


def test_a_transfer_stops_only_if_both_targets_repeat_an_order(lab):
    add_target(lab, "words", shuffled_blocks(0))
    add_target(lab, "pictures", [BLOCKS] * N_RUNS, 'trained_on = "words"')
    lab.run()
    assert lab.sql("SELECT p > 0.05 FROM decoding_best_layer WHERE target = 'pictures'") == [(True,)]
    lab.write("words.csv", (lab.folder / "pictures.csv").read_text())
    lab.edit('name = "words"', 'name = "words"\nserial = false')
    assert f"on pictures: {STOP}" in lab.run(status=1).stderr


def test_kappa_equals_the_agreement_of_all_pairs_of_runs():
    orders = np.random.default_rng(0).choice(3, (5, 12), p=[0.6, 0.3, 0.1])
    agreement = np.mean([first == second for first, second in combinations(orders, 2)])
    chance = np.mean(orders.ravel()[:, None] == orders.ravel())
    found = order_kappa(orders.ravel(), np.repeat(range(5), 12))
    assert found == pytest.approx((agreement - chance) / (1 - chance))
