import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.stats import linregress, norm, pearsonr, rankdata, spearmanr, t

from alignbase.compute.stats import Design, Resampling, partial_scores
from alignbase.compute.stats.inference.estimates import Estimates
from alignbase.compute.stats.inference.max_statistic import max_t, simultaneous_test
from alignbase.compute.stats.inference.scheme import BootstrapScheme
from tests.compute.stats.support import (
    SCORES_ONLY,
    World,
    first_row,
    members,
    plain_attenuation,
    rdms,
    reordered,
)

FEW_DRAWS = Resampling(0, 20, 0)


def joined(frames):
    """The partial score with both tests of its difference. What was not computed is None."""
    test, paper = (frames["comparisons"].filter(analysis=name) for name in ("partial-spearman", "partial"))
    paper = {"difference_paper": first_row(paper)["difference"], "p_paper": first_row(paper)["p_paper"]}
    return first_row(frames["partial_scores"]) | first_row(test) | paper


def partial(model, counterpart, target, resampling=SCORES_ONLY):
    return joined(*partial_scores([(model, counterpart)], target, Design.of(target, resampling)))


def least_squares(target, own, *controls, attenuation=1):
    """The plain and the partial score from their definitions, on the pairs that all have.

    `attenuation` is the factor by which noise in the target has shrunk its correlations with all others.
    """
    values = np.array([target, own, *controls])
    ranks = rankdata(values[:, ~np.isnan(values).any(axis=0)], axis=1).T
    predictors = np.column_stack([np.ones(len(ranks)), ranks[:, 2:]])
    residuals = ranks[:, :2] - predictors @ np.linalg.lstsq(predictors, ranks[:, :2])[0]
    left = residuals[:, 0].var()
    without_noise = left - (1 - attenuation**2) * ranks[:, 0].var()
    partial = pearsonr(*residuals.T).statistic * np.sqrt(left / without_noise)
    return pearsonr(*ranks[:, :2].T).statistic / attenuation, np.clip(partial, -1, 1)


def assert_equals_scipy(model, counterpart, target):
    mean = target.values.mean(axis=0) + 0 * model.values.sum(axis=0)
    shared = ~np.isnan(mean)
    layer, rival = (
        np.argmax([spearmanr(row[shared], mean[shared]).statistic for row in side.values])
        for side in (model, counterpart)
    )
    own, other, mean = model.values[layer, shared], counterpart.values[rival, shared], mean[shared]
    plain, rho = least_squares(mean, own, other)
    paper = spearmanr(own - linregress(other, own).slope * other, mean)
    gap = abs(np.arctanh(plain) - np.arctanh(paper.statistic))
    row = partial(model, counterpart, target)
    assert (row["layer"], row["counterpart_layer"]) == (layer + 1, rival + 1)
    found = [
        row[name] for name in ("score", "partial_rho", "difference", "partial_rho_paper", "difference_paper")
    ]
    assert found == pytest.approx(
        [plain, rho, plain - rho, paper.statistic, plain - paper.statistic], abs=1e-9
    )
    assert row["partial_p_paper"] == pytest.approx(paper.pvalue, rel=1e-6)
    assert row["p_paper"] == pytest.approx(2 * norm.sf(gap / np.sqrt(1.06 / (shared.sum() - 3))))


def test_real_partial_scores_equal_scipy(real):
    model, target = real
    assert_equals_scipy(rdms(model.values[:2]), rdms(model.values[2]), target)
    assert_equals_scipy(rdms(model.values[2]), rdms(model.values[:2]), target)


def test_animacy_in_it_owes_nothing_to_pixels_or_noise(images, real_data):
    models, target = images
    files = sorted((real_data / "images92/images").iterdir())
    pixels = pdist(
        [np.asarray(Image.open(file).convert("RGB"), float).ravel() for file in files], "correlation"
    )
    noise = np.random.default_rng(0).random(len(pixels))
    given_pixels, given_noise = (
        partial(rdms(models.values[0]), rdms(each), target) for each in (pixels, noise)
    )
    found = given_noise["score"], given_noise["partial_rho"], given_pixels["partial_rho"]
    assert found == pytest.approx((0.467, 0.467, 0.470), abs=5e-4)
    assert given_noise["partial_rho_paper"] < 0.43


def test_each_side_is_at_its_own_best_layer_on_the_shared_pairs():
    world = World(20)
    model, counterpart, target = world.rdms(3, 0.5, 2), world.rdms(3, 3, 1), world.rdms(1, 1)
    model.values[0, :9] = target.values[1, 100] = np.nan
    assert_equals_scipy(model, counterpart, target)


@pytest.mark.parametrize("over", ["items", "participants", "both"])
def test_inference_equals_a_bootstrap_that_ranks_and_fits_each_draw(over):
    """With ties, missing pairs, a choice of layers, and a control that is constant in many draws."""
    world, resampling = World(16), Resampling(0, 25, 0, over)
    model, control, target = world.rdms(1, 1), rdms(world.rdms(1, 1).values.round()), world.rdms(1, 1, 1, 1)
    rare = pdist(np.eye(16)[:, :1])
    target.values[0, :5] = np.nan
    design = Design.of(target, resampling)
    row = joined(*partial_scores([(model, control, rdms(rare))], target, design))
    layer, rival = row["layer"] - 1, row["counterpart_layer"] - 1

    def scores(items, people):
        mean = target.values[people].mean(axis=0) + 0 * target.values[0]
        choices = [(layer, rival), (1 - layer, rival), (layer, 1 - rival)]
        sides = [(mean, model.values[own], control.values[other], rare) for own, other in choices]
        factor = 1 if people is everyone else plain_attenuation("spearman", target.values, resampling)
        return [
            least_squares(*(reordered(side, items) for side in each), attenuation=factor) for each in sides
        ]

    every_item, everyone = np.arange(16), np.arange(4)
    items = list(map(members, design.item_counts))
    people = list(map(members, design.participant_counts))
    kinds = {
        "items": (items, [everyone] * 25),
        "participants": ([every_item] * 25, people),
        "both": (items, people),
    }
    draws = {kind: np.array([*map(scores, *kinds[kind])]) for kind in (kinds if over == "both" else [over])}
    values = np.array(scores(every_item, everyone))
    scheme = BootstrapScheme(over, n_items=16, n_participants=4, n_draws=25)
    plain, rho = (
        Estimates.of(values[:, column], {kind: drawn[..., column] for kind, drawn in draws.items()}, scheme)
        for column in (0, 1)
    )
    level, fall = (simultaneous_test(family[:1], max_t(family)) for family in (rho, plain - rho))
    expected = {
        "partial_rho": values[0, 1],
        "partial_ci_low": max(level.low[0], -1),
        "partial_ci_high": min(level.high[0], 1),
        "ci_low": fall.low[0],
        "ci_high": fall.high[0],
        "p": fall.p[0],
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert row["partial_rho_p"] >= level.p[0] / 2 - 1e-5


def test_a_curved_relation_through_the_counterpart_is_in_the_interval_but_not_significant():
    """Of the counterpart's three levels, only the highest raises the model's and the target's distances."""
    rng, resampling = np.random.default_rng(0), Resampling(0, 100, 0, "items")
    levels = rng.integers(3, size=780)
    sides = *(3 * (levels == 2) + rng.normal(size=(2, 780))), levels.astype(float)
    draws = [
        least_squares(*(reordered(side, items) for side in sides))[1]
        for items in map(members, Design.of(rdms(sides[0]), resampling).item_counts)
    ]
    error = np.std(draws, ddof=1) * np.sqrt(40 / 39)
    row = partial(rdms(sides[1]), rdms(levels), rdms(sides[0]), resampling)
    interval = t.interval(0.95, 39, row["partial_rho"], error)
    assert (row["partial_ci_low"], row["partial_ci_high"]) == pytest.approx(interval, abs=1e-4)

    ranks = rankdata(sides[:2], axis=1).T
    off_line, off_levels = (
        ranks - predictors @ np.linalg.lstsq(predictors, ranks)[0]
        for predictors in (np.vander(rankdata(levels), 2), np.eye(3)[levels])
    )
    within_levels = off_levels.prod(axis=1).sum() / np.linalg.norm(off_line, axis=0).prod()
    assert row["partial_rho_p"] == pytest.approx(t.sf(within_levels / error, 39), rel=1e-3)
    assert row["partial_ci_low"] > 0
    assert row["partial_rho_p"] > 0.05


@pytest.mark.parametrize("n_items", [3, 4, 5])
def test_very_few_items_give_a_score_or_a_reason(n_items):
    for seed in range(5):
        world = World(n_items, seed)
        row = partial(world.rdms(2, 2), world.rdms(2, 2), world.rdms(2, 2), FEW_DRAWS)
        assert (
            (row["reason"] is None) == (row["partial_rho"] is not None) == (row["partial_rho_p"] is not None)
        )


def test_a_repeated_control_changes_nothing():
    world = World(12)
    model, control, target = world.rdms(1), world.rdms(1), world.rdms(1, 1)
    once, twice = partial_scores(
        [(model, control), (model, control, control)], target, Design.of(target, FEW_DRAWS)
    )
    assert joined(twice) == pytest.approx(dict(joined(once)), abs=1e-6)


@pytest.mark.parametrize("change", [np.copy, lambda values: 3 * values + 1, np.exp, np.reciprocal])
@pytest.mark.parametrize("side", ["model", "target"])
def test_a_counterpart_in_the_same_order_leaves_no_score_but_a_reason(side, change):
    world = World(12)
    sides = {"model": world.rdms(1), "target": world.rdms(1)}
    row = partial(sides["model"], rdms(change(sides[side].values)), sides["target"], FEW_DRAWS)
    assert f"explains all of the order of the {side}" in row["reason"]
    assert [row[name] for name in ("partial_rho", "partial_rho_p", "difference", "p")] == [None] * 4


def test_a_layer_that_is_not_picked_may_equal_the_counterpart():
    world = World(12)
    model, target = world.rdms(1, 1), world.rdms(1, 1)
    worse = np.argmin([spearmanr(row, target.values.mean(axis=0)).statistic for row in model.values])
    row = partial(model, rdms(model.values[worse]), target, FEW_DRAWS)
    assert row["partial_ci_low"] < row["partial_rho"] < row["partial_ci_high"]


def test_constant_layers_are_skipped_and_a_constant_counterpart_has_a_reason():
    world, constant = World(12), np.ones(66)
    model, target = rdms(constant, world.rdms(1).values), world.rdms(1, 1)
    row = partial(model, rdms(constant, constant, world.rdms(1).values), target, FEW_DRAWS)
    assert (row["layer"], row["counterpart_layer"]) == (2, 3)
    assert 0 < row["p"] <= 1
    assert "no layer of the counterpart" in partial(model, rdms(constant), target)["reason"]
