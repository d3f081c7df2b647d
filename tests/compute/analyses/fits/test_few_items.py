"""Two or three conditions are classified across runs, and get no RSA."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from alignbase.report.findings import cautions
from alignbase.report.methods import methods
from alignbase.report.run import current_runs
from tests.compute.stats.decoding.test_decoding import PENALTY, classified
from tests.lab import Lab

NAMES = np.array(["face", "house", "tool"])
_RANDOM = np.random.default_rng(0)
# Unequal numbers of trials would bias the RDMs, and do not matter here.
CLASSES = np.concatenate([_RANDOM.permutation(np.repeat([0, 1, 2], [6, 4, 3])) for _ in range(6)])
RUNS = np.arange(78) // 13
TRIALS = _RANDOM.normal(size=(3, 20))[CLASSES] / 3 + _RANDOM.normal(size=(78, 20))
TARGET = '[[targets]]\nresponses = "trials.npy"\ntrials = "trials.csv"\ndistance = "euclidean"\n'
STUDY = f"""\
name = "few"
[inference]
bootstrap = 50
[items]
file = "facts.csv"
[models.Kind]
columns = "kind"
[decoding]
across = "runs"
penalty = {PENALTY}
{TARGET}name = "three"
{TARGET}name = "two"
subset = {{ kind = ["face", "house"] }}
"""


@pytest.fixture
def few(tmp_path):
    lab = Lab(tmp_path)
    lab.save("trials.npy", TRIALS)
    rows = zip(NAMES[CLASSES], RUNS, strict=True)
    lab.write("trials.csv", "item,run\n" + "".join(f"{name},{run}\n" for name, run in rows))
    lab.write("facts.csv", "item,kind\n" + "".join(f"{name},{name}\n" for name in NAMES))
    lab.write("study.toml", STUDY)
    return lab


def expected_accuracy(n_classes):
    kept = np.flatnonzero(n_classes > CLASSES)
    runs = [RUNS[kept] == run for run in range(6)]
    centred = TRIALS[kept]
    for run in runs:
        centred[run] -= centred[run].mean(axis=0)
    return balanced_accuracy_score(CLASSES[kept], classified(centred, CLASSES[kept], runs))


def test_accuracy_equals_scikit_learn_and_there_is_no_rsa(few):
    few.run()
    found = few.sql("SELECT target, measure, score FROM measure_scores WHERE study = 'few' ORDER BY target")
    assert found == [
        ("three", "classification", pytest.approx(expected_accuracy(3))),
        ("two", "classification", pytest.approx(expected_accuracy(2))),
    ]
    with few.warehouse.read() as connection:
        (run,) = current_runs(few.warehouse, connection, ["few"])
        assert list(cautions(run)) == [
            "There is no RSA score on three and two: comparing RDMs needs at least 4 items."
        ]
        assert "RDM" not in methods(run)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('across = "runs"\n', "", "only the items 'face', 'house', 'tool'; 4 are needed. To classify"),
        ("bootstrap = 50", 'measures = ["cka"]', "'three' has fewer than 4 items"),
        ('name = "two"', 'name = "two"\nserial = true', "Leave out its `serial`"),
    ],
)
def test_what_needs_more_items_is_refused(few, old, new, message):
    few.edit(old, new)
    assert message in few.fails("run", "study.toml")


def run_with_clear_signal(few, names):
    """Classify these trials of faces and houses, in runs of 20."""
    rows = (f"{name},{row // 20}\n" for row, name in enumerate(names))
    few.write("trials.csv", "item,run\n" + "".join(rows))
    noise = np.random.default_rng(0).normal(size=(len(names), 9))
    few.save("trials.npy", noise + 9 * (names == "face")[:, None])
    few.write("study.toml", STUDY.partition(TARGET)[0] + TARGET + 'name = "two"')
    few.run()


@pytest.mark.parametrize("orders", [["aa", "bb", "aa", "bb"], ["ab", "ba"]], ids=["whole runs", "two runs"])
def test_four_blocks_are_no_surer_than_four_choices(few, orders):
    names = np.repeat([{"a": "face", "b": "house"}[own] for own in "".join(orders)], 10)
    run_with_clear_signal(few, names)
    assert few.sql("SELECT accuracy, p FROM decoding_best_layer") == [pytest.approx((1, 1 / 16))]
    assert few.sql("SELECT unit, n_units FROM study_designs") == [("run", len(orders))]


def test_shuffled_trials_of_two_runs_count_one_by_one(few):
    names = np.random.default_rng(0).permuted(np.tile(["face", "house"], (2, 10)), axis=1).ravel()
    run_with_clear_signal(few, names)
    assert few.sql("SELECT accuracy, log2(p) FROM decoding_best_layer") == [pytest.approx((1, -40))]


def test_two_standardized_items_do_not_make_participants_copies(few):
    is_kept = CLASSES < 2
    for person in range(3):
        noise = np.random.default_rng(person + 1).normal(size=TRIALS.shape)
        few.save(f"sub-{person}.npy", (TRIALS + noise)[is_kept])
    rows = zip(NAMES[CLASSES[is_kept]], RUNS[is_kept], strict=True)
    few.write("trials.csv", "item,run\n" + "".join(f"{name},{run}\n" for name, run in rows))
    target = TARGET.replace("trials.npy", "sub-*.npy") + 'name = "two"\nstandardize = true'
    few.write("study.toml", STUDY.partition(TARGET)[0] + target)
    few.run()
    ((accuracy, high),) = few.sql("SELECT accuracy, ci_high FROM decoding_best_layer")
    assert 0.5 < accuracy < high
