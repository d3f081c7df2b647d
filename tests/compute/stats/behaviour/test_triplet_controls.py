"""Triplets with controls, against a regression with a row for each option of each choice."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, rankdata, t

from alignbase.compute import stats
from alignbase.labelled.triplets import Triplets
from tests.compute.stats.support import SCORES_ONLY, World, random_triplets, rdms

TASKS = ["reference", "odd-one-out"]
BOOTSTRAP = stats.Resampling(0, 50, 0)


def choices(world, n_choices, task):
    """People pick the closest pair, by noisy distances."""
    shown = random_triplets(len(world.signal), n_choices, task)
    apart = squareform(pdist(world.signal))
    members = []
    for a, b, c in shown.members:
        answers = [(a, b, c), (a, c, b), (b, c, a)][: shown.n_options]
        members.append(min(answers, key=lambda answer: apart[answer[:2]] + world.rng.normal()))
    return Triplets(shown.items, np.array(members), task)


def controlled(model, controls, target, resampling=SCORES_ONLY):
    (rows,) = stats.controlled_choices([model], controls, target, stats.Design.of(target, resampling))
    return rows


def plain_partial(layer, controls, target):
    """Regress out the controls' ranks, and an intercept for each choice."""
    options = [
        tuple(sorted(pair))
        for a, b, c in target.members
        for pair in [(a, b), (a, c), (b, c)][: target.n_options]
    ]
    shown = sorted(set(options))

    def ranks(distances):
        square = squareform(distances)
        rank_of = dict(zip(shown, rankdata([square[pair] for pair in shown]), strict=True))
        return np.array([rank_of[pair] for pair in options])

    choice, option = np.divmod(np.arange(len(options)), target.n_options)
    held = np.column_stack([np.eye(len(target.members))[choice], *map(ranks, controls)])
    sides = np.column_stack([ranks(layer), option > 0])
    residuals = sides - held @ np.linalg.lstsq(held, sides)[0]
    return pearsonr(*residuals.T).statistic


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("n_choices", [30, 200])
def test_scores_equal_a_regression_with_an_intercept_for_each_choice(task, n_choices):
    """With ties, a control of two layers, and pairs that are shown often or never."""
    world = World(14)
    target = choices(world, n_choices, task)
    model = rdms(world.rdms(0.5).values, world.rdms(1).values.round())
    controls = [rdms(pdist(world.signal[:, :1] > 0, "hamming")), world.rdms(1, 2)]
    held = np.vstack([control.values for control in controls])
    rows = controlled(model, controls, target)
    for column, removed in (("score", held), ("plain_score", [])):
        expected = [plain_partial(layer, removed, target) for layer in model.values]
        np.testing.assert_allclose(rows[column], expected, atol=1e-10)


@pytest.mark.parametrize("task", TASKS)
def test_choices_that_share_few_items_have_the_error_of_independent_ones(task):
    target = random_triplets(500, 2000, task)
    model = World(500).rdms(*[10] * 20)
    rows = controlled(model, [World(500, seed=1).rdms(1)], target, stats.Resampling(0, 1000, 0))
    # Centring a choice's options leaves one value less than there are options.
    error = 1 / np.sqrt(2000 * (target.n_options - 1))
    width = (rows["ci_high"] - rows["ci_low"]).mean()
    assert 1 < width / (2 * t.ppf(0.975, 499) * error) < 1.2  # √3 without the correction


def test_repeated_and_constant_controls_remove_nothing_more():
    world = World(14)
    target = choices(world, 200, "odd-one-out")
    model = world.rdms(0.5, 1)
    control = world.rdms(1)
    once = controlled(model, [control], target, BOOTSTRAP)
    again = controlled(model, [control, rdms(control.values**2, np.ones(91))], target, BOOTSTRAP)
    np.testing.assert_allclose(once.select("score", "ci_low"), again.select("score", "ci_low"), atol=1e-6)


def test_where_nothing_is_left_or_known_there_is_a_reason():
    world = World(8)
    target = choices(world, 200, "odd-one-out")
    control = world.rdms(1)
    with_hole = np.where(np.arange(28) == 3, np.nan, world.rdms(1).values)
    model = rdms(np.exp(control.values), np.ones(28), with_hole, world.rdms(1).values)
    rows = controlled(model, [control], target, BOOTSTRAP)
    assert rows["score"].is_null().to_list() == rows["p"].is_null().to_list() == [True, True, True, False]
    for reason, words in zip(rows["reason"][:3], ("explain all", "constant", "no distance"), strict=True):
        assert words in reason
    rows = controlled(model, [rdms(with_hole)], target, BOOTSTRAP)
    assert rows["reason"].str.contains("a control has no distance").to_list() == [True] * 4
