import numpy as np
import pytest
from scipy import stats as scipy_stats
from scipy.optimize import nnls
from scipy.spatial.distance import pdist

from alignbase.compute.stats import Design, Resampling, controlled_scores, partition_variance
from alignbase.compute.stats.rsa.partition import FOLDS
from alignbase.labelled.arrays import RDMs
from tests.compute.stats.support import SCORES_ONLY, World, members, rdms, reordered, thinned

BOOTSTRAP = Resampling(0, 60, 0, "items")


def controlled(models, controls, target, resampling):
    return controlled_scores(models, controls, target, Design.of(target, resampling))


def partitioned(models, names, target, resampling):
    return partition_variance(models, names, target, Design.of(target, resampling))


def plain_partial(layer, target, controls):
    shared = ~np.isnan([layer, target, *controls]).any(axis=0)
    first, second, *held = (scipy_stats.rankdata(each[shared]) for each in (layer, target, *controls))
    design = np.column_stack([np.ones(len(first)), *held])
    return np.corrcoef([side - design @ np.linalg.lstsq(design, side)[0] for side in (first, second)])[0, 1]


@pytest.fixture(scope="module")
def sides():
    world = World(24)
    animacy = rdms(pdist(world.signal[:, :1] > 0, "hamming"))
    return world.rdms(0.5, 1, 2), [animacy, world.rdms(1, 1.5)], world.rdms(*[1] * 5)


@pytest.mark.parametrize("holes", [False, True])
def test_scores_and_intervals_equal_a_regression_on_ranks_in_every_draw(sides, holes):
    model, controls, target = sides
    if holes:
        controls = [rdms(np.where(np.arange(276) % 7, controls[0].values, np.nan)), controls[1]]
    held, mean = np.vstack([each.values for each in controls]), target.values.mean(axis=0)
    (rows,) = controlled([model], controls, target, BOOTSTRAP)
    expected = [plain_partial(layer, mean, held) for layer in model.values]
    np.testing.assert_allclose(rows["score"], expected, atol=1e-10)
    draws = [
        plain_partial(
            reordered(model.values[1], items), reordered(mean, items), [reordered(x, items) for x in held]
        )
        for items in map(members, Design.of(target, BOOTSTRAP).item_counts)
    ]
    margin = scipy_stats.t.ppf(0.975, 23) * np.std(draws, ddof=1) * np.sqrt(24 / 23)
    assert (rows["ci_low"][1], rows["ci_high"][1]) == pytest.approx(
        (expected[1] - margin, expected[1] + margin), abs=1e-5
    )
    (best,) = rows.drop_nulls("p_best").to_dicts()
    assert best["score"] == rows["score"].max() and best["p_best"] >= best["p"]


def test_a_target_as_a_control_is_its_mean_rdm(sides):
    model, (_, people), target = sides
    group = RDMs(people.items, people.names, people.values, "participant")
    (rows,) = controlled([model], [group], target, SCORES_ONLY)
    assert rows["score"][0] == pytest.approx(
        plain_partial(model.values[0], target.values.mean(0), [people.values.mean(0)])
    )


def test_a_control_of_pure_noise_changes_nothing_beyond_chance():
    world = World(60)
    model, target = rdms(pdist(world.signal[:, :1] > 0, "hamming"), world.rdms(1).values), world.rdms(1, 1)
    changes = []
    for _ in range(40):
        (rows,) = controlled([model], [rdms(world.rng.random(1770))], target, SCORES_ONLY)
        changes.append(rows["score"] - rows["plain_score"])
    # A chance correlation with the control is about 1 / √1,770, and it enters squared.
    assert np.abs(changes).max() < 10 / 1770
    assert np.abs(np.mean(changes, axis=0)).max() < 1 / 1770


def test_repeated_and_constant_controls_remove_nothing_more(sides):
    model, controls, target = sides
    (once,), (again,) = (
        controlled([model], held, target, BOOTSTRAP)
        for held in (controls, [*controls, controls[0], rdms(np.ones(276))])
    )
    np.testing.assert_allclose(once.select("score", "ci_low"), again.select("score", "ci_low"), atol=1e-5)


def test_where_nothing_is_left_or_known_there_is_a_reason(sides):
    model, _, target = sides
    (rows,) = controlled([model], [rdms(model.values[1] ** 2)], target, BOOTSTRAP)
    assert rows["score"].is_null().to_list() == rows["p"].is_null().to_list() == [False, True, False]
    assert "of the layer's RDM" in rows["reason"][1]
    for control, reason in (
        (target.values.mean(axis=0), "of the target's RDM"),
        (np.full(276, np.nan), "too few"),
    ):
        (rows,) = controlled([model], [rdms(control)], target, BOOTSTRAP)
        assert rows["reason"].str.contains(reason).to_list() == [True] * 3


def test_a_models_rows_do_not_depend_on_the_others(sides):
    model, controls, target = sides
    other, resampling = rdms(np.where(np.arange(276) % 5, model.values[0], np.nan)), Resampling(0, 30, 0)
    together = controlled([rdms(model.values[2]), other, model], controls, target, resampling)
    assert together[2].equals(*controlled([model], controls, target, resampling))
    assert together[1]["n_pairs"].to_list() == [220]


def plain_r2(predictors, target, folds):
    """Fit each pair's own regression, on the pairs that touch neither of its items' folds."""
    x, y = scipy_stats.rankdata(predictors, axis=1).T, scipy_stats.rankdata(target)
    first, second = (folds[side] for side in np.triu_indices(len(folds), 1))
    errors = np.zeros(2)
    for pair, held_out in enumerate(zip(first, second, strict=True)):
        train = ~np.isin(first, held_out) & ~np.isin(second, held_out)
        centre, level = x[train].mean(axis=0), y[train].mean()
        weights = nnls(x[train] - centre, y[train] - level)[0]
        errors += np.square(y[pair] - level - np.array([(x[pair] - centre) @ weights, 0]))
    return 1 - errors[0] / errors[1]


def test_parts_equal_the_commonality_analysis_of_plain_held_out_fits(sides):
    a, (b, c), target = sides
    folds = Design.of(target, SCORES_ONLY).random_folds(FOLDS)
    mean = target.values.mean(axis=0)

    def r2(*models):
        return plain_r2(np.vstack([each.values for each in models]), mean, folds)

    two = partitioned([a, b], "AB", target, SCORES_ONLY)
    assert dict(two.select("part", "variance").rows()) == pytest.approx(
        {
            "unique to A": r2(a, b) - r2(b),
            "unique to B": r2(a, b) - r2(a),
            "shared by A and B": r2(a) + r2(b) - r2(a, b),
        },
        abs=1e-8,
    )
    three, whole = (
        dict(partitioned([a, b, c], "ABC", target, SCORES_ONLY).select("part", "variance").rows()),
        r2(a, b, c),
    )
    assert sum(three.values()) == pytest.approx(whole)
    assert three["unique to C"] == pytest.approx(whole - r2(a, b), abs=1e-8)
    assert three["shared by A and C"] == pytest.approx(r2(a, b) + r2(b, c) - r2(b) - whole, abs=1e-8)


def test_on_a_sparse_list_the_upper_end_of_a_part_is_that_of_its_root_squared():
    world = World(60)
    models = [world.rdms(0.3), world.rdms(3)]
    complete = world.rdms(0.3)
    sparse = thinned(complete, np.arange(0, 1770, 5))
    part, low, high = partitioned(models, "AB", sparse, BOOTSTRAP)["variance", "ci_low", "ci_high"].row(0)
    margin_of_root = (part - low) / (2 * np.sqrt(part))
    assert high == pytest.approx((np.sqrt(part) + margin_of_root) ** 2)
    part, low, high = partitioned(models, "AB", complete, BOOTSTRAP)["variance", "ci_low", "ci_high"].row(0)
    assert high - part == pytest.approx(part - low)


def test_many_unrelated_layers_win_no_variance():
    found = []
    for seed in range(10):
        world, other = World(30, seed), World(30, 100 + seed)
        junk = rdms(*(pdist(other.rng.normal(size=(30, 2))) for _ in range(30)))
        found.append(partitioned([world.rdms(1), junk], "AB", world.rdms(1, 1), SCORES_ONLY)["variance"])
    real, unrelated, _ = np.mean(found, axis=0)
    assert unrelated < 0 < 0.1 < real


def test_too_few_items_give_a_reason():
    world = World(9)
    rows = partitioned([world.rdms(1), world.rdms(1)], "AB", world.rdms(1), BOOTSTRAP)
    assert rows["reason"].str.contains("needs 10 items").to_list() == [True] * 3
