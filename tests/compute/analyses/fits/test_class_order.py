"""Studies in which the time in a run could give the classes away, or pass for a model."""

from itertools import combinations

import numpy as np
import pytest
import xarray as xr

import alignbase
from alignbase.compute.stats.experiments.class_order import class_order_fault, order_kappa
from alignbase.compute.stats.experiments.placement import Placement
from alignbase.compute.stats.experiments.rows import Rows
from alignbase.compute.stats.experiments.trials import Experiment
from alignbase.errors import InputError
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
    methods = " ".join(lab("methods").stdout.split())
    assert "without any run of the same number" in methods and "training items" not in methods
    lab.write("words.csv", (lab.folder / "pictures.csv").read_text())
    lab.edit('name = "words"', 'name = "words"\nserial = false')
    assert f"on pictures: {STOP}" in lab.run(status=1).stderr


def test_kappa_equals_the_agreement_of_all_pairs_of_runs():
    orders = np.random.default_rng(0).choice(3, (5, 12), p=[0.6, 0.3, 0.1])
    agreement = np.mean([first == second for first, second in combinations(orders, 2)])
    chance = np.mean(orders.ravel()[:, None] == orders.ravel())
    found = order_kappa(orders.ravel(), np.repeat(range(5), 12))
    assert found == pytest.approx((agreement - chance) / (1 - chance))


def fault(*people, serial=None, holds_out_runs=True):
    """Each participant has a list of runs, in which every item is a class."""
    rows = [
        Rows([f"c{own}" for own in np.concatenate(orders)], run_column(orders), np.zeros((0, 0)))
        for orders in people
    ]
    return class_order_fault(
        Experiment.of(rows), {item: item for item in rows[0].items}, serial, holds_out_runs
    )


def run_column(orders):
    return np.repeat(range(len(orders)), list(map(len, orders)))


@pytest.mark.parametrize(
    "order",
    [
        lambda random, _: np.repeat([0, *random.permutation(7) + 1], 4),
        lambda random, _: np.concatenate([random.permutation(16) % 4, random.permutation(16) % 4 + 4]),
        lambda random, _: np.argsort(np.arange(20) + 2 * random.normal(size=20)),
        lambda _, run: BLOCKS[:: (-1) ** run],
    ],
    ids=["first block fixed", "two halves", "jittered", "mirrored"],
)
def test_classes_that_keep_their_times_in_changing_orders_are_found(order):
    random = np.random.default_rng(0)
    assert "at the same times in every run" in fault([order(random, run) for run in range(N_RUNS)])


def test_one_block_of_each_class_is_found_in_rows_that_are_said_to_be_in_order():
    assert fault([BLOCKS], serial=True) == "each class comes in one block of one run"
    assert fault([BLOCKS]) is None and fault([np.tile(BLOCKS, 3)], serial=True) is None


def test_one_interleaved_order_passes_if_items_are_held_out():
    orders = [np.random.default_rng(0).permutation(60) % 2] * 4
    assert fault(orders) == STOP and fault(orders, serial=True, holds_out_runs=False) is None


def test_one_participant_with_a_fixed_order_is_named():
    people = [shuffled_blocks(seed) for seed in range(8)]
    assert fault(*people) is None
    assert "participant number 3 " in fault(*people[:2], [BLOCKS] * N_RUNS, *people[2:])


@pytest.mark.parametrize("n_runs", [2, 3, 8])
def test_shuffled_trials_pass(n_runs):
    random = np.random.default_rng(0)
    assert sum(bool(fault([random.permutation(20) % 2 for _ in range(n_runs)])) for _ in range(100)) <= 2


def test_consistency_equals_the_mean_product_of_a_labels_trials_in_different_runs():
    random = np.random.default_rng(0)
    labels, runs = random.integers(-1, 3, 60), np.tile(range(3), 20)
    cosines = np.sqrt(2) * np.cos(np.pi * np.outer((np.arange(60) // 3 + 0.5) / 20, [1, 2, 3, 4]))
    found = Placement.of(labels, runs).consistency
    labels, runs, cosines = (own[labels >= 0] for own in (labels, runs, cosines))
    cosines -= np.array([cosines[runs == run].mean(axis=0) for run in runs])
    products = cosines @ cosines.T
    is_apart = runs[:, None] != runs
    means = [products[is_apart & np.outer(labels == own, labels == own)].mean() for own in labels]
    assert found == pytest.approx(np.mean(means))


THINGS = [f"thing{n}" for n in range(24)]
HALVES = np.repeat([0, 1], 12)


def two_blocks(n_runs=6):
    """The first twelve items always come before the others, and each block is shuffled."""
    random = np.random.default_rng(0)
    return [np.concatenate([random.permutation(12), 12 + random.permutation(12)]) for _ in range(n_runs)]


def in_memory(orders):
    labels = {"item": np.take(THINGS, np.concatenate(orders)), "run": run_column(orders).astype(str)}
    values = np.random.default_rng(0).normal(size=(len(labels["item"]), 10))
    trials = xr.DataArray(values, {key: ("trial", own) for key, own in labels.items()}, ("trial", "channel"))
    return alignbase.Embeddings(THINGS, ["one"], [trials], "participant")


def model_of(kinds):
    vectors = 3 * np.eye(2, 6)[kinds] + np.random.default_rng(1).normal(size=(len(kinds), 6)) / 2
    return alignbase.as_embeddings(vectors, THINGS)


def test_a_model_that_tells_early_from_late_items_stops_rsa_unless_the_order_means_nothing(lab):
    lab.write("facts.csv", "item,kind\n" + "".join(f"thing{n},{'ab'[k]}\n" for n, k in enumerate(HALVES)))
    lab.edit('[decoding]\nacross = "runs"\n', "")
    add_target(lab, "VT", two_blocks())
    assert "a drift within the runs would pass for a fit" in lab.run(status=1).stderr
    lab.extend("serial = false\n[decoding]")
    lab.run()
    assert "the classes were not checked against a drift" in " ".join(lab("methods").stdout.split())


def test_fits_in_memory_stop_too():
    with pytest.raises(InputError, match="would pass for a fit"):
        alignbase.encode(model_of(HALVES), in_memory(two_blocks(n_runs=2)))
    with pytest.raises(InputError, match="classes tend to come at the same times"):
        alignbase.decode(HALVES, in_memory(two_blocks()))
    assert alignbase.decode(HALVES, in_memory(two_blocks()), serial=False).best["chance"][0] == 0.5


@pytest.mark.parametrize(
    ("kinds", "orders"),
    [
        (np.arange(24) % 2, two_blocks()),
        (HALVES, [order[:: (-1) ** run] for run, order in enumerate(two_blocks())]),
        (HALVES, [np.delete(np.arange(24), range(run, 24, 12)) for run in range(12)]),
    ],
    ids=["a model that crosses the blocks", "counterbalanced", "sorted rows with lost trials"],
)
def test_models_that_no_drift_can_pass_for_are_fitted(kinds, orders):
    assert alignbase.encode(model_of(kinds), in_memory(orders)).best["p"][0] > 0.05
