"""Decoding and identification against scikit-learn and loops over pairs."""

from itertools import combinations, permutations

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.preprocessing import StandardScaler

import alignbase
from alignbase.compute import stats
from alignbase.errors import InputError
from alignbase.labelled.arrays import Embeddings
from alignbase.labelled.folds import Folds, make_folds
from alignbase.labelled.transfer import stacked
from tests.compute.stats.support import World, embeddings

SIZE, PENALTY = 36, 20.0
FOLD = np.arange(SIZE) % 3
WORLD = World(SIZE)
RESPONSES = 3 + WORLD.features(1) @ WORLD.rng.normal(size=(6, 50)) + 2 * WORLD.rng.normal(size=(SIZE, 50))


def held_out_matches(inputs, outputs):
    """Each fold's correlations of true patterns (rows) with predicted ones, without the training mean."""
    for test in (fold == FOLD for fold in range(3)):
        mean = outputs[~test].mean(axis=0)
        predicted = Ridge(PENALTY).fit(inputs[~test], outputs[~test]).predict(inputs[test])
        yield np.corrcoef(outputs[test] - mean, predicted - mean)[: test.sum(), test.sum() :]


def pairwise(r):
    return np.mean([r[i, i] > r[i, j] for i, j in permutations(range(len(r)), 2)])


def two_versus_two(r):
    return np.mean([r[i, i] + r[j, j] > r[i, j] + r[j, i] for i, j in combinations(range(len(r)), 2)])


@pytest.mark.parametrize("width", [6, 400])
def test_accuracies_equal_a_loop_over_pairs(width):
    random = np.random.default_rng(1)
    vectors = 1 + WORLD.signal @ random.normal(size=(6, width)) + random.normal(size=(SIZE, width))
    found = alignbase.decode(
        embeddings(vectors), embeddings(RESPONSES), folds=FOLD, penalty=PENALTY, bootstrap=0
    )
    matches = list(held_out_matches(RESPONSES, vectors))
    expected = np.mean([[pairwise(r), pairwise(r.T), two_versus_two(r)] for r in matches], axis=0)
    assert found.participants["accuracy", "rank_accuracy", "two_vs_two"].row(0) == pytest.approx(expected)
    assert 0.5 < found.layers["accuracy"].item() == pytest.approx(expected[0])


def test_identification_equals_a_loop_over_pairs():
    features = WORLD.features(1)
    found = alignbase.encode(
        embeddings(features), embeddings(RESPONSES), folds=FOLD, penalty=PENALTY, bootstrap=0
    )
    expected = np.mean([pairwise(r) for r in held_out_matches(features, RESPONSES)])
    assert 0.6 < found.identification["accuracy"].item() == pytest.approx(expected)


def classified(responses, classes, tests):
    predicted = np.zeros(len(classes), int)
    for test in tests:
        indicators = StandardScaler().fit_transform(np.eye(classes.max() + 1)[classes[~test]])
        predicted[test] = (
            Ridge(PENALTY).fit(responses[~test], indicators).predict(responses[test]).argmax(axis=1)
        )
    return predicted


def test_unequal_classes_get_the_balanced_accuracy_and_its_chance_level():
    classes = np.digitize(WORLD.signal[:, 0], np.quantile(WORLD.signal[:, 0], [0.55, 0.8]))
    found = alignbase.decode(classes, embeddings(RESPONSES), folds=FOLD, penalty=PENALTY, bootstrap=0)
    predicted = classified(RESPONSES, classes, [fold == FOLD for fold in range(3)])
    assert found.best["accuracy", "chance"].row(0) == pytest.approx(
        (balanced_accuracy_score(classes, predicted), 1 / 3)
    )
    np.testing.assert_allclose(
        found.confusions["share"], confusion_matrix(classes, predicted, normalize="true").ravel()
    )


def test_trials_are_classified_with_each_run_held_out():
    random = np.random.default_rng(0)
    items = np.concatenate([random.permutation(6) for _ in range(5)])
    runs = np.arange(30) // 6
    trials = (
        random.normal(size=(3, 20))[items // 2]
        + 2 * random.normal(size=(30, 20))
        + 9 * random.normal(size=(5, 20))[runs]
    )
    coords = {"item": ("trial", items.astype(str)), "run": ("trial", runs.astype(str))}
    target = Embeddings(list("012345"), ["one"], [xr.DataArray(trials, coords, ("trial", "channel"))])
    tasks = stats.class_tasks_across_runs([0, 0, 1, 1, 2, 2], target, 6)
    _, frames = stats.decode(tasks, stats.DecoderSettings([PENALTY]), Folds.of_runs(5), 6)
    centred = trials - trials.reshape(5, 6, 20).mean(axis=1)[runs]
    predicted = classified(centred, items // 2, [runs == run for run in range(5)])
    assert frames["decoding_fits"]["accuracy"].item() == pytest.approx(
        balanced_accuracy_score(items // 2, predicted)
    )


def test_a_class_of_one_item_is_refused():
    with pytest.raises(InputError, match="no fold both tests and trains on 'alone'"):
        alignbase.decode(["alone", *"ab" * 17, "a"], embeddings(RESPONSES))


def test_a_class_that_is_never_tested_is_refused():
    split = ["test" if row % 3 and row < 12 else "train" for row in range(SIZE)]
    with pytest.raises(InputError, match="no fold both tests and trains on 'a'"):
        alignbase.decode(list("abc") * 12, embeddings(RESPONSES), split=split)


def trials_of(classes, runs, values, labels="01"):
    coords = {"item": ("trial", [labels[own] for own in classes]), "run": ("trial", list(map(str, runs)))}
    return Embeddings(list(labels), ["one"], [xr.DataArray(values, coords, ("trial", "channel"))])


def accuracy_across_runs(target, classes):
    tasks = stats.class_tasks_across_runs(classes, target, 2)
    return stats.decode(tasks, stats.DecoderSettings(), Folds.of_runs(6), 2)[1]["decoding_fits"][
        "accuracy"
    ].item()


def test_runs_of_one_class_keep_its_signal():
    classes = np.concatenate([np.arange(16) % 2, np.arange(32) // 8 % 2])
    random = np.random.default_rng(0)
    values = 3 * random.normal(size=(2, 20))[classes] + random.normal(size=(48, 20))
    assert accuracy_across_runs(trials_of(classes, np.arange(48) // 8, values), [0, 1]) == pytest.approx(1)


def test_a_run_under_another_spelling_is_held_out_of_both_targets():
    classes, runs = np.arange(48) % 2, np.arange(48) // 8
    noise = np.random.default_rng(0).normal(size=(48, 200))
    both = stacked(
        trials_of(classes, runs, noise), trials_of(classes, [f"block{run}" for run in runs], noise)
    )
    assert accuracy_across_runs(both, [0, 1, 0, 1]) < 0.7


def test_classifications_with_different_chance_levels_are_not_contrasted():
    target = embeddings(RESPONSES)
    folds = make_folds(target.items, list(FOLD))
    design = stats.Design.of(target, stats.Resampling(0, 50, 0), folds).for_held_out()
    sides = []
    for count in (2, 4):
        tasks = stats.class_tasks(np.arange(SIZE) % count, target, folds)
        sides.append(
            [
                stats.Member(
                    stats.decode(tasks, stats.DecoderSettings(), folds, SIZE)[0].layer_scores(design), [1]
                )
            ]
        )
    assert stats.contrast(*sides, "score")["reason"].item() == "its sides have different chance levels"
