import numpy as np
import pytest
from rsatoolbox.rdm import RDMs as PeerRDMs
from rsatoolbox.rdm import compare
from rsatoolbox.util.inference_util import extract_variances
from scipy.stats import t

from alignbase.compute.stats import Design, Resampling, score_tables
from tests.compute.stats.support import (
    PEER_NAMES,
    RDM_MEASURES,
    World,
    layer_scores,
    members,
    plain_attenuation,
    plain_score,
    rdms,
    reordered,
    scored,
    sized_design,
)

KINDS = ("both", "participants", "items")


def resamples(resampling, target, kind):
    """The items and the participants of each draw."""
    n_items, n_people = len(target.items), len(target.names)
    design = Design.of(target, resampling)
    for items, people in zip(design.item_counts, design.participant_counts, strict=True):
        yield (
            np.arange(n_items) if kind == "participants" else members(items),
            np.arange(n_people) if kind == "items" else members(people),
        )


def peer_margin(draws, over, target):
    """Half of a 95% interval, by rsatoolbox's variance. `draws` maps each kind to draws × layers."""
    sizes = {"n_pattern": len(target.items), "n_rdm": len(target.names)}
    if over == "both":
        covariance = np.array([np.cov(draws[kind].T) for kind in KINDS])
    else:
        covariance = np.cov(draws[over].T)
        del sizes["n_rdm" if over == "items" else "n_pattern"]
    variance = extract_variances(covariance, nc_included=False, **sizes)[0]
    return t.ppf(0.975, min(sizes.values()) - 1) * np.sqrt(variance)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_real_draws_equal_rsatoolbox(real, measure):
    model, target = real
    resampling = Resampling(0, 3, seed=1)
    (scores,) = layer_scores([model], target, measure, resampling)
    for kind in KINDS:
        expected = []
        for items, people in resamples(resampling, target, kind):
            sides = PeerRDMs(model.values), PeerRDMs(target.values[people].mean(axis=0))
            expected.append(
                compare(*(s.subsample_pattern("index", items) for s in sides), PEER_NAMES[measure])
            )
        factor = 1 if kind == "items" else plain_attenuation(measure, target.values, resampling)
        np.testing.assert_allclose(scores.draws[kind] * factor, np.array(expected)[..., 0], atol=1e-6)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_draws_with_ties_and_holes_equal_brute_force(measure):
    world, resampling = World(12), Resampling(0, 20, seed=2)
    model, target = rdms(world.rdms(1, 2).values.round()), rdms(world.rdms(1, 1, 1).values.round())
    model.values[0, :5] = target.values[1, 30] = np.nan
    holes = 0 * target.values.sum(axis=0)
    (scores,) = layer_scores([model], target, measure, resampling)
    for kind in KINDS:
        expected = [
            [
                plain_score(
                    measure,
                    reordered(layer, items),
                    reordered(target.values[people].mean(axis=0) + holes, items),
                )
                for layer in model.values
            ]
            for items, people in resamples(resampling, target, kind)
        ]
        factors = [plain_attenuation(measure, target.values + 0 * x, resampling) for x in model.values]
        found = scores.draws[kind] * (1 if kind == "items" else factors)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_error_over_noisy_participants_is_that_of_new_groups_of_them():
    """The plain bootstrap of the mean RDM gives about 0.75 of it."""
    world, found = World(30), []
    model = world.rdms(0.5)
    for seed in range(150):
        resampling = Resampling(0, 100, seed, "participants")
        (layer,) = layer_scores([model], world.rdms(*[6] * 12), resampling=resampling)
        found.append((layer.values[0], layer.draws["participants"].var(ddof=1) * 12 / 11))
    scores, variances = np.transpose(found)
    assert np.sqrt(variances.mean()) / scores.std() == pytest.approx(1, abs=0.13)


@pytest.mark.parametrize("over", KINDS)
def test_real_intervals_use_the_variance_of_rsatoolbox(real, over):
    model, target = real
    tables = scored(model, target, resampling=Resampling(0, 200, 0, over))
    (every_kind,) = layer_scores([model], target, resampling=Resampling(0, 200, 0))
    margin = peer_margin(every_kind.draws, over, target)
    scores = tables["scores"]
    np.testing.assert_allclose(scores["ci_low"], scores["score"] - margin, atol=1e-6)
    np.testing.assert_allclose(scores["ci_high"], scores["score"] + margin, atol=1e-6)
    assert tables["best_layers"]["resampled_over"][0] == over


@pytest.mark.parametrize("measure", RDM_MEASURES)
@pytest.mark.parametrize("over", KINDS)
def test_the_interval_of_the_mean_of_participants_scores_equals_rsatoolbox(measure, over):
    world, resampling = World(16), Resampling(0, 20, 0, over)
    model, target = rdms(world.rdms(1, 2).values.round()), world.rdms(0.5, 1, 2, 3, 3)
    draws = {
        kind: np.array(
            [
                compare(
                    *(
                        PeerRDMs(v).subsample_pattern("index", items)
                        for v in (model.values, target.values[people])
                    ),
                    PEER_NAMES[measure],
                ).mean(axis=1)
                for items, people in resamples(resampling, target, kind)
            ]
        )
        for kind in (KINDS if over == "both" else [over])
    }
    scores = scored(model, target, measure, resampling)["scores"]
    expected = scores["participant_mean"] - peer_margin(draws, over, target)
    np.testing.assert_allclose(scores["participant_ci_low"], expected, atol=1e-6)


def test_a_single_rdm_is_resampled_over_items_whatever_was_asked():
    world = World(12)
    tables = scored(world.rdms(1), world.rdms(1), resampling=Resampling(0, 50, 0, "participants"))
    assert tables["best_layers"]["resampled_over"][0] == "items"
    assert tables["scores"]["ci_low"][0] < tables["scores"]["ci_high"][0]


@pytest.mark.parametrize("measure", ["spearman", "pearson", "tau-a", "rho-a"])
def test_degenerate_draws_are_counted_and_score_zero(measure):
    odd_one_out = np.r_[np.ones(5), np.zeros(10)]
    target, resampling = World(6).rdms(1), Resampling(0, 300, 0)
    (scores,) = layer_scores([rdms(odd_one_out)], target, measure, resampling)
    tables = score_tables(scores)
    plain = np.array(
        [
            plain_score(measure, reordered(odd_one_out, items), reordered(target.values[0], items))
            for items, _ in resamples(resampling, target, "items")
        ]
    )
    assert tables["scores"]["degenerate_draws"][0] == np.isnan(plain).sum() > 50
    np.testing.assert_allclose(scores.draws["items"][:, 0], plain, atol=1e-6)
    as_zero = np.nan_to_num(plain)
    (errors,) = scores.estimates(scores.scored).main_errors
    np.testing.assert_allclose(errors, as_zero - as_zero.mean(), atol=1e-6)
    assert np.isfinite(tables["scores"].select("ci_low", "ci_high").row(0)).all()


def test_draws_hold_as_many_items_as_there_are_and_favour_none():
    counts = sized_design(Resampling(0, 4000, 0), 10).item_counts
    assert (counts.sum(axis=1) == 10).all()
    np.testing.assert_allclose(counts.mean(axis=0), 1, atol=0.06)


@pytest.mark.parametrize("measure", RDM_MEASURES)
def test_the_held_out_score_is_picked_on_one_half_and_taken_on_the_other(measure):
    world, resampling = World(15), Resampling(0, 2, 0)
    model, target = world.rdms(1, 1, 1), world.rdms(1, 1)

    def on(half):
        items, mean = np.flatnonzero(half), target.values.mean(axis=0)
        return np.array(
            [plain_score(measure, reordered(row, items), reordered(mean, items)) for row in model.values]
        )

    halves = Design.of(target, resampling).split_halves()
    expected = np.mean([on(1 - half)[on(half).argmax()] for half in halves])
    held_out = scored(model, target, measure, resampling)["best_layers"]["held_out"][0]
    assert held_out == pytest.approx(expected, abs=1e-6)


def test_the_held_out_score_gains_nothing_from_many_useless_layers():
    best, held_out = [], []
    for seed in range(30):
        tables = scored(
            World(24, seed).rdms(*[1e3] * 30), World(24, seed + 100).rdms(1), "spearman", Resampling(0, 2, 0)
        )
        best.append(tables["scores"]["score"].max())
        held_out.append(tables["best_layers"]["held_out"][0])
    assert np.mean(best) > 0.15
    assert abs(np.mean(held_out)) < 0.03
